//! Signature version 4.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reqwest::header::HeaderValue;
use reqwest::{Request, RequestBuilder};
use ring::digest::{SHA256, digest};
use ring::hmac;

use super::Service;
use crate::{Attempt, escape};

#[derive(Clone)]
pub struct Credentials {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

pub(super) fn signed(
    request: RequestBuilder,
    credentials: &Credentials,
    service: Service,
    region: &str,
) -> Attempt<RequestBuilder> {
    let (client, request) = request.build_split();
    let mut request = request.map_err(plumb_base::http::cause)?;
    sign(&mut request, credentials, service.name, region, Timestamp::now())?;
    Ok(RequestBuilder::from_parts(client, request))
}

/// Signs the body, the host and all headers. A path must be escaped as [`escape`] does it.
pub fn sign(
    request: &mut Request,
    credentials: &Credentials,
    service: &str,
    region: &str,
    now: Timestamp,
) -> Attempt<()> {
    let hash = |bytes: &[u8]| hex::encode(digest(&SHA256, bytes));
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let payload = hash(request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
    set(request, "x-amz-date", &time)?;
    if service == "s3" {
        set(request, "x-amz-content-sha256", &payload)?;
    }
    if let Some(token) = &credentials.token {
        set(request, "x-amz-security-token", token)?;
    }

    let url = request.url();
    let mut query: Vec<_> = url.query_pairs().map(|(name, value)| (escape(&name), escape(&value))).collect();
    query.sort();
    let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let host = format!("{}{port}", url.host_str().unwrap_or_default());
    let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap_or("")));
    let headers: BTreeMap<_, _> = headers.chain([("host", host.as_str())]).collect();
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{}\n", value.trim())).collect();
    let names = headers.into_keys().collect::<Vec<_>>().join(";");
    let canonical = [request.method().as_str(), url.path(), &query.join("&"), &lines, &names, &payload];

    let scope = [&time[..8], region, service, "aws4_request"];
    let credential = scope.join("/");
    let message =
        format!("AWS4-HMAC-SHA256\n{time}\n{credential}\n{}", hash(canonical.join("\n").as_bytes()));
    let mac = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let key = scope.into_iter().fold(format!("AWS4{}", credentials.secret).into_bytes(), mac);
    let (id, signature) = (&credentials.id, hex::encode(mac(key, &message)));
    let fields = format!("Credential={id}/{credential}, SignedHeaders={names}, Signature={signature}");
    set(request, "authorization", &format!("AWS4-HMAC-SHA256 {fields}"))
}

fn set(request: &mut Request, name: &'static str, value: &str) -> Attempt<()> {
    let value = HeaderValue::from_str(value);
    let value = value.map_err(|_| "the credentials hold a line break or another control character")?;
    request.headers_mut().insert(name, value);
    Ok(())
}
