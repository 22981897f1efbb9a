//! Signing with a storage account's key.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::RequestBuilder;
use ring::hmac;

use crate::Attempt;

/// The headers that are signed by their place, whether they are sent or not.
const PLACED: &str = "content-encoding content-language content-length content-md5 content-type date \
    if-modified-since if-match if-none-match if-unmodified-since range";

pub struct SharedKey {
    account: String,
    key: hmac::Key,
}

impl SharedKey {
    pub fn new(account: &str, key: &[u8]) -> Self {
        Self { account: account.to_owned(), key: hmac::Key::new(hmac::HMAC_SHA256, key) }
    }

    /// Signs a request that is otherwise complete.
    pub fn sign(&self, request: RequestBuilder) -> Attempt<RequestBuilder> {
        let (client, request) = request.build_split();
        let request = request.map_err(plumb_base::http::cause)?;
        let headers =
            request.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap_or("")));
        let headers: BTreeMap<_, _> = headers.filter(|header| *header != ("content-length", "0")).collect();
        let own = headers.iter().filter(|(name, _)| name.starts_with("x-ms-"));
        let query: BTreeMap<_, _> = request.url().query_pairs().collect();

        let mut lines = vec![request.method().to_string()];
        lines.extend(PLACED.split(' ').map(|name| headers.get(name).copied().unwrap_or("").to_owned()));
        lines.extend(own.map(|(name, value)| format!("{name}:{value}")));
        lines.push(format!("/{}{}", self.account, request.url().path()));
        lines.extend(query.iter().map(|(name, value)| format!("{name}:{value}")));
        let signature = BASE64_STANDARD.encode(hmac::sign(&self.key, lines.join("\n").as_bytes()));
        let value = format!("SharedKey {}:{signature}", self.account);
        Ok(RequestBuilder::from_parts(client, request).header("authorization", value))
    }
}
