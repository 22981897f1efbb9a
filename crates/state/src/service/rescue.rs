//! What this machine keeps of an update until the service has all of it.
//!
//! The file names the update and its process, so that a later run can free the stack of a holder that is dead. Once
//! the service has failed, it also holds the run's state, which the next run delivers.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plumb_core::{Diagnostic, Snapshot};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::update::Announced;
use super::writer::put_checkpoint;
use super::{Service, stack_path};
use crate::checkpoint::{Crypter, Decoding, Encoding, unwritable};
use crate::holder::{Holder, Liveness};
use crate::rescue::{self, failed};
use crate::store::write_durably;
use crate::{Key, Result, SecretsProvider, StackName, State, Update, UpdateResult, blocking, codes};

const EXTENSION: &str = "update";
/// The key of an update's `environment` that names the run whose state it stores.
pub(super) const RUN: &str = "plumb.run";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Kept {
    /// The version of this format.
    plumb_update: u8,
    /// Its id is the run's.
    holder: Holder,
    /// The service's id of the update.
    update: String,
    /// The service cannot encrypt during an outage. So the secrets of `state` are under a key of this run's own,
    /// which the service encrypted beforehand.
    encrypted_key: Option<String>,
    /// An export.
    state: Option<Box<RawValue>>,
}

pub(super) struct Rescue {
    path: PathBuf,
    kept: Kept,
    /// Stands in for a key of the service.
    crypter: Option<Crypter>,
}

fn folder(service: &Service, name: &StackName) -> PathBuf {
    rescue::folder(&service.settings, name, &format!("{}{}", service.url(), stack_path(name)))
}

impl Rescue {
    /// Notes an update that is about to start.
    pub async fn new(service: &Service, name: &StackName, run: &str, update: &Announced) -> Self {
        let (holder, update) = (Holder::this_process(run, None), update.id.clone());
        let kept = Kept { plumb_update: 1, holder, update, encrypted_key: None, state: None };
        let rescue =
            Self { path: folder(service, name).join(format!("{run}.{EXTENSION}")), kept, crypter: None };
        // Without the file, a stack that this run leaves held needs `plumb cancel`.
        let _ = rescue.save().await;
        rescue
    }

    /// The service's id of the update.
    pub fn update(&self) -> &str {
        &self.kept.update
    }

    /// Makes sure that results can be kept under `key` without the network.
    pub async fn prepare(&mut self, key: &Key) -> Result<()> {
        if key.local().is_none() {
            let bytes = rand::random();
            self.kept.encrypted_key = key.encrypt_all(vec![hex::encode(bytes)]).await?.pop();
            self.crypter = Some(Crypter::new(Ok(Key::standing_in(key.provider().clone(), bytes).into())));
        }
        Ok(())
    }

    pub async fn keep(&mut self, snapshot: Snapshot, encoding: &Encoding) -> Result<&Path> {
        let frame = encoding.frame.clone();
        let write = move |crypter: &Crypter| frame.clone().write_deployment(&snapshot, crypter, true);
        let text = self.crypter.as_ref().unwrap_or(&encoding.crypter).run(write).await?;
        self.kept.state = Some(serde_json::from_slice(&text).map_err(unwritable)?);
        self.save().await.map(|()| self.path.as_path())
    }

    /// The service has this run's state, so that only the lock is left to see to.
    pub fn forget_state(&mut self) {
        self.kept.state = None;
    }

    /// Ends the run. The file stays if it holds results, or if the stack may still be held.
    pub async fn close(mut self, is_stack_free: bool) {
        if is_stack_free && self.kept.state.is_none() {
            let _ = fs::remove_file(&self.path);
        } else {
            self.kept.holder.give_up();
            let _ = self.save().await;
        }
    }

    async fn save(&self) -> Result<()> {
        let (path, text) = (self.path.clone(), serde_json::to_vec(&self.kept).map_err(unwritable)?);
        blocking(move || write_durably(&path, &mut &*text).map(drop).map_err(|cause| failed(&path, cause)))
            .await
    }
}

/// Ends each update that a dead run of this machine has left, and delivers its results. Needs no passphrase.
/// Returns what the user should be told.
pub(super) async fn recover(service: &Service, name: &StackName) -> Result<Vec<Diagnostic>> {
    let (mut notices, judge) = (Vec::new(), Holder::this_process("", None));
    for (path, text) in rescue::files(folder(service, name), EXTENSION).await? {
        let kept: Option<Kept> = serde_json::from_slice(&text).ok();
        let Some(kept) = kept.filter(|kept| kept.plumb_update == 1) else {
            let message =
                format!("{} cannot be read, and may hold results of an earlier run", path.display());
            notices.push(
                Diagnostic::warning(codes::JOURNAL_SET_ASIDE, message).remedy("upgrade Plumb, or delete it"),
            );
            continue;
        };
        let is_dead = matches!(kept.holder.liveness(&judge, true), Liveness::Dead);
        if is_dead && service.cancel_update(name, &kept.update).await? {
            notices.push(Diagnostic::info(
                codes::RUN_RECOVERED,
                "cancelled the update of a run that did not finish",
            ));
        }
        // A run that may be alive is over once the stack is free.
        if is_dead || kept.state.is_some() && service.info(name).await?.holder().is_none() {
            let mut rescue = Rescue { path, kept, crypter: None };
            notices.extend(rescue.deliver(service, name).await?);
            rescue.forget_state();
            rescue.close(true).await;
        }
    }
    Ok(notices)
}

impl Rescue {
    async fn deliver(&mut self, service: &Service, name: &StackName) -> Result<Option<Diagnostic>> {
        let Some(body) = self.deliverable(service, name).await? else { return Ok(None) };
        let run = self.kept.holder.id().unwrap_or_default().to_owned();
        let last = service.updates(name, 0..1).await?.pop();
        let Some(last) = last.filter(|last| last.environment.get(RUN) == Some(&run)) else {
            return self.set_aside(&body).map(Some);
        };
        let message = "delivered the results that an earlier run could not save";
        let update = Update { kind: "update".into(), message: message.into(), ..last };
        let (announced, _) = Announced::new(service, name, &update, false).await?;
        (self.kept.holder, self.kept.update) = (Holder::this_process(&run, None), announced.id.clone());
        self.kept.holder.give_up();
        self.save().await?;
        let running = announced.start(false).await?;
        let notice = if running.version == last.version + 1 {
            let delivered = put_checkpoint(&running.lease, body, service.client.patience).await;
            delivered.map(|()| Diagnostic::info(codes::RUN_RECOVERED, message))
        } else {
            self.set_aside(&body)
        };
        let completed = running.complete(UpdateResult::Failed).await;
        notice.and_then(|notice| completed.map(|()| Some(notice)))
    }

    /// The kept state as the service takes it, with its secrets under the stack's key.
    async fn deliverable(&self, service: &Service, name: &StackName) -> Result<Option<Vec<u8>>> {
        let Some(text) = &self.kept.state else { return Ok(None) };
        let state = State::parse(text.get().into(), &self.path.display().to_string())?;
        let (decoding, crypter) = match (&self.kept.encrypted_key, state.secrets_provider()) {
            (Some(encrypted), Some(provider @ SecretsProvider::Service { .. })) => {
                let key = service.key_named(name, provider.clone());
                let digits = key.decrypt_all(vec![encrypted.clone()]).await?.concat();
                let bytes = hex::decode(digits).ok().and_then(|bytes| bytes.try_into().ok());
                let own =
                    Key::standing_in(provider.clone(), bytes.ok_or_else(|| service.client.unexpected())?);
                (Decoding::Decrypted(Crypter::new(Ok(Arc::new(own)))), Crypter::new(Ok(Arc::new(key))))
            }
            _ => (Decoding::Verbatim, Crypter::without_key()),
        };
        let encoding = Encoding { frame: state.frame().clone(), crypter };
        service.encode(state.decode_aside(decoding).await?, &encoding).await.map(Some)
    }

    fn set_aside(&self, export: &[u8]) -> Result<Diagnostic> {
        let path = self.path.with_extension("json");
        write_durably(&path, &mut &*export).map_err(|cause| failed(&path, cause))?;
        let message = "the stack was changed before an earlier run's last results could be delivered";
        Ok(rescue::with_export(Diagnostic::warning(codes::JOURNAL_SET_ASIDE, message), &path))
    }
}
