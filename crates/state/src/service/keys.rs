//! A stack's key, which never leaves the service.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use plumb_core::Diagnostic;
use serde::Deserialize;
use serde_json::json;

use super::client::{Client, Failure};
use super::{Capabilities, stack_path};
use crate::{Result, StackName, codes};

/// The most secrets in one request.
const BATCH: usize = 1000;
/// How many requests are in flight where the service takes no batches.
const CONCURRENCY: usize = 16;

pub(crate) struct ServiceKey {
    client: Arc<Client>,
    stack: StackName,
    takes_batches: bool,
}

impl ServiceKey {
    pub(super) fn new(client: Arc<Client>, stack: StackName, capabilities: Capabilities) -> Self {
        Self { client, stack, takes_batches: capabilities.batch_encrypt }
    }

    pub async fn encrypt_all(&self, plaintexts: Vec<String>) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Batch {
            ciphertexts: Vec<String>,
        }
        let encoded: Vec<_> = plaintexts.iter().map(|text| BASE64_STANDARD.encode(text)).collect();
        if !self.takes_batches {
            return Ok(self.one_by_one("encrypt", ["plaintext", "ciphertext"], encoded).await?);
        }
        let mut ciphertexts = Vec::new();
        for batch in encoded.chunks(BATCH) {
            let request = self.request("batch-encrypt").zipped(json!({ "plaintexts": batch }).to_string());
            let answer: Batch = request.answer().await?;
            if answer.ciphertexts.len() != batch.len() {
                return Err(self.client.unexpected().into());
            }
            ciphertexts.extend(answer.ciphertexts);
        }
        Ok(ciphertexts)
    }

    pub async fn decrypt_all(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        let mut plaintexts = Vec::new();
        for batch in ciphertexts.chunks(BATCH) {
            plaintexts.extend(self.decrypt_batch(batch).await.map_err(|failure| match failure.status {
                Some(400) => self.undecryptable(),
                _ => failure.into(),
            })?);
        }
        let decode = |text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
        plaintexts.into_iter().map(|text| decode(text).ok_or_else(|| self.undecryptable())).collect()
    }

    async fn decrypt_batch(&self, batch: &[String]) -> Result<Vec<String>, Failure> {
        #[derive(Deserialize)]
        struct Batch {
            plaintexts: HashMap<String, String>,
        }
        let request = self.request("batch-decrypt").zipped(json!({ "ciphertexts": batch }).to_string());
        let Some(Batch { plaintexts }) = request.find().await? else {
            return self.one_by_one("decrypt", ["ciphertext", "plaintext"], batch.to_vec()).await;
        };
        let found = batch.iter().map(|text| plaintexts.get(text).cloned()).collect::<Option<_>>();
        found.ok_or_else(|| self.client.unexpected())
    }

    async fn one_by_one(
        &self,
        route: &'static str,
        [given, wanted]: [&'static str; 2],
        texts: Vec<String>,
    ) -> Result<Vec<String>, Failure> {
        let calls = stream::iter(texts).map(|text| async move {
            let answer: serde_json::Value = self.request(route).json(json!({ given: text })).answer().await?;
            answer[wanted].as_str().map(str::to_owned).ok_or_else(|| self.client.unexpected())
        });
        calls.buffered(CONCURRENCY).try_collect().await
    }

    fn request(&self, route: &str) -> super::client::Request<'_> {
        self.client.post(format!("{}/{route}", stack_path(&self.stack))).repeat_for(self.client.patience)
    }

    fn undecryptable(&self) -> Diagnostic {
        let message = format!("cannot decrypt a secret: it is damaged, or is not one of {}", self.stack);
        Diagnostic::error(codes::BAD_SECRET, message)
            .remedy("set it again with `plumb config set --secret`, or restore it from an earlier version")
    }
}
