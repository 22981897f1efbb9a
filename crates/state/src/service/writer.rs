//! Sends the state of a running update: as journal entries where the service takes them, and else whole.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use plumb_core::journal::{Ledger, Record};
use plumb_core::package::Parameterization;
use plumb_core::snapshot::OperationKind;
use plumb_core::{Diagnostic, Resource, Snapshot};
use reqwest::Method;
use serde::Serialize;
use serde_json::value::RawValue;

use super::client::HICCUP;
use super::entries::{Entry, Place, Replica};
use super::rescue::Rescue;
use super::update::{Lease, Running, of_lease};
use super::{Service, notes};
use crate::Result;
use crate::checkpoint::{Crypter, Encoding, Sealed, unwritable};
use crate::queue::{self, BatchWriter};

const ENTRIES_IN_BATCH: usize = 100;
/// How long records that nobody waits for may stay in memory, where each write is the whole state.
const WHOLE_LINGER: Duration = Duration::from_secs(5);

pub(super) struct Writer {
    service: Service,
    lease: Arc<Lease>,
    pub encoding: Encoding,
    pub ledger: Ledger,
    form: Form,
    pub rescue: Rescue,
    /// The results that the service has not taken.
    pub unsaved: Vec<Arc<Resource>>,
    /// After one failure nothing is sent until the end of the run.
    failure: Option<Diagnostic>,
}

enum Form {
    /// With the last one that the service took.
    Checkpoints(Option<Snapshot>),
    Entries(Box<Outbox>),
}

struct Outbox {
    replica: Replica,
    /// What the service is to have in place of its export, before any other entry.
    new_base: Option<Snapshot>,
    /// Entries that are still to be encrypted.
    unwritten: Vec<Entry>,
    /// The JSON of those that the service has not taken. One that is sent twice has the same number.
    unsent: Vec<String>,
    /// How many of those must share a request.
    inseparable: usize,
    sequence: u64,
}

impl Writer {
    /// `base` is the service's state, unless `is_new` says that it, or the key of `encoding`, has still to be sent.
    pub fn new(
        service: &Service,
        running: &Running,
        base: &Snapshot,
        encoding: Encoding,
        is_new: bool,
        rescue: Rescue,
    ) -> Self {
        let form = if running.has_journal {
            // The service never lets go of a pending create of its export.
            let is_unfit = is_new || !base.pending.is_empty();
            Form::Entries(Box::new(Outbox {
                replica: Replica::new(base),
                new_base: is_unfit.then(|| Snapshot { pending: Vec::new(), ..base.clone() }),
                unwritten: Vec::new(),
                unsent: Vec::new(),
                inseparable: 1 + base.pending.len(),
                sequence: 0,
            }))
        } else {
            Form::Checkpoints(None)
        };
        let (service, lease) = (service.clone(), running.lease.clone());
        Self {
            service,
            lease,
            encoding,
            ledger: Ledger::new(base),
            form,
            rescue,
            unsaved: Vec::new(),
            failure: None,
        }
    }

    /// Leaves the service with exactly `snapshot`, which is the replay of the records.
    pub async fn finish(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Form::Entries(outbox) = &mut self.form {
            outbox.replica.align(snapshot, &self.ledger);
        }
        let patience = self.service.client.patience;
        self.send(|_| snapshot.clone(), if self.failure.is_some() { HICCUP.min(patience) } else { patience })
            .await
    }

    async fn send(&mut self, snapshot: impl FnOnce(&Ledger) -> Snapshot, patience: Duration) -> Result<()> {
        match &mut self.form {
            Form::Entries(outbox) => {
                outbox.write(&self.service, &self.encoding).await?;
                outbox.send(&self.lease, patience).await
            }
            Form::Checkpoints(last) => {
                let snapshot = snapshot(&self.ledger);
                if last.take().as_ref() != Some(&snapshot) {
                    let body = self.service.encode(snapshot.clone(), &self.encoding).await?;
                    put_checkpoint(&self.lease, body, patience).await?;
                }
                *last = Some(snapshot);
                Ok(())
            }
        }
    }
}

pub(super) async fn put_checkpoint(lease: &Lease, body: Vec<u8>, patience: Duration) -> Result<()> {
    let request = lease.request(Method::PATCH, "checkpoint").zipped(body).repeat_for(patience);
    request.send().await.map(drop).map_err(of_lease)
}

#[async_trait]
impl BatchWriter for Writer {
    fn is_remote(&self) -> bool {
        true
    }

    fn linger(&self) -> Duration {
        if matches!(self.form, Form::Entries(_)) { queue::LINGER } else { WHOLE_LINGER }
    }

    async fn write(&mut self, records: Vec<Record>) -> Result<()> {
        records.iter().try_for_each(|record| self.ledger.apply(record))?;
        if let Form::Entries(outbox) = &mut self.form {
            outbox.replica.follow(&records, &self.ledger);
        }
        if self.failure.is_none() {
            self.failure = self.send(Ledger::snapshot, self.service.client.patience).await.err();
        }
        let Some(failure) = self.failure.clone() else { return Ok(()) };
        self.unsaved.extend(queue::results(&records));
        // If this fails too, the end of the run tries again and reports it.
        let _ = self.rescue.keep(self.ledger.snapshot(), &self.encoding).await;
        Err(failure)
    }
}

impl Outbox {
    async fn write(&mut self, service: &Service, encoding: &Encoding) -> Result<()> {
        self.unwritten.extend(self.replica.take());
        if let Some(base) = &self.new_base {
            #[derive(serde::Deserialize)]
            struct Body<'a> {
                #[serde(borrow)]
                deployment: &'a RawValue,
            }
            let body = service.encode(base.clone(), encoding).await?;
            let Body { deployment } = serde_json::from_slice(&body).map_err(unwritable)?;
            let entry = WireEntry { new_snapshot: Some(deployment), ..WireEntry::new(NEW_BASE, 1, 0) };
            self.unsent.push(serde_json::to_string(&entry).map_err(unwritable)?);
            (self.new_base, self.sequence) = (None, 1);
        }
        let (entries, first) = (self.unwritten.clone(), self.sequence + 1);
        let write = move |crypter: &Crypter| {
            (first..).zip(&entries).map(|(sequence, entry)| encode(entry, sequence, crypter)).collect()
        };
        let written: Vec<String> = encoding.crypter.run(write).await?;
        self.sequence += written.len() as u64;
        self.unsent.extend(written);
        self.unwritten.clear();
        Ok(())
    }

    async fn send(&mut self, lease: &Lease, patience: Duration) -> Result<()> {
        let mut most = ENTRIES_IN_BATCH;
        while !self.unsent.is_empty() {
            let count = most.max(self.inseparable).min(self.unsent.len());
            let body = format!(r#"{{"entries":[{}]}}"#, self.unsent[..count].join(","));
            match lease
                .request(Method::PATCH, "journalentries")
                .zipped(body)
                .repeat_for(patience)
                .send()
                .await
            {
                Err(failure) if failure.status == Some(413) && count > self.inseparable => most = count / 2,
                sent => {
                    sent.map_err(of_lease)?;
                    self.unsent.drain(..count);
                    self.inseparable = 1;
                }
            }
        }
        Ok(())
    }
}

const BEGIN: u8 = 0;
const SUCCESS: u8 = 1;
const OUTPUTS: u8 = 4;
const NEW_BASE: u8 = 5;
const EXTENSION: u8 = 8;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct WireEntry<'a> {
    version: u8,
    kind: u8,
    #[serde(rename = "sequenceID")]
    sequence: u64,
    #[serde(rename = "operationID")]
    id: u64,
    remove_old: Option<usize>,
    remove_new: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<Sealed<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<WireOperation<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new_snapshot: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extension_ref: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extension: Option<&'a Parameterization>,
}

#[derive(Serialize)]
struct WireOperation<'a> {
    resource: Sealed<'a>,
    #[serde(rename = "type")]
    kind: OperationKind,
}

impl WireEntry<'_> {
    fn new(kind: u8, sequence: u64, id: u64) -> Self {
        Self { version: 1, kind, sequence, id, ..Self::default() }
    }
}

fn encode(entry: &Entry, sequence: u64, crypter: &Crypter) -> Result<String> {
    let (kind, id, resource, place): (_, _, Option<&Arc<Resource>>, _) = match entry {
        Entry::Begin { id, resource, .. } => (BEGIN, id, Some(resource), None),
        Entry::End { id } => (SUCCESS, id, None, None),
        Entry::Append { id, resource, replaces } => (SUCCESS, id, Some(resource), *replaces),
        Entry::Replace { id, resource, place } => (OUTPUTS, id, Some(resource), Some(*place)),
        Entry::Remove { id, place } => (SUCCESS, id, None, Some(*place)),
        Entry::Extension { .. } => (EXTENSION, &0, None, None),
    };
    let packed = resource.map(|resource| notes::pack(resource, crypter)).transpose()?;
    let (sealed, mut wire) =
        (packed.as_deref().map(|packed| Sealed(packed, Some(crypter))), WireEntry::new(kind, sequence, *id));
    match entry {
        Entry::Begin { kind, .. } => {
            wire.operation = sealed.map(|resource| WireOperation { resource, kind: *kind })
        }
        Entry::Extension { key, extension } => {
            (wire.extension_ref, wire.extension) = (Some(key.as_str()), Some(&**extension))
        }
        _ => wire.state = sealed,
    }
    match place {
        Some(Place::Exported(index)) => wire.remove_old = Some(index),
        Some(Place::Appended(id)) => wire.remove_new = Some(id),
        None => {}
    }
    serde_json::to_string(&wire).map_err(unwritable)
}
