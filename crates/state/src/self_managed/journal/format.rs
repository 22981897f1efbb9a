//! The text of a journal, version 1. docs/journal.md describes it.

use std::sync::Arc;

use bytes::Bytes;
use plumb_core::journal::{Change, EntryId, OperationId, Record};
use plumb_core::snapshot::OperationKind;
use plumb_core::value::json::parse_bounded;
use plumb_core::{Diagnostic, Status};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Crypter, Decoding, MAX_JSON_DEPTH, Sealed, StoredResource, without_values};
use crate::{Result, codes};

const VERSION: u64 = 1;
pub(crate) const SET_ASIDE: &str =
    "run `plumb cancel --set-journal-aside`, which keeps the journal and exports what can be read of it";

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(rename = "plumbJournal")]
    version: u64,
    #[serde(default)]
    checkpoint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredChange<R> {
    Begin {
        operation: OperationId,
        kind: OperationKind,
        resource: R,
    },
    End {
        operation: OperationId,
    },
    Put {
        entry: EntryId,
        resource: R,
    },
    Keep {
        entry: EntryId,
    },
    Edit {
        entry: EntryId,
        resource: R,
    },
    Mark {
        entry: EntryId,
        #[serde(with = "StoredStatus")]
        status: Status,
    },
    Remove {
        entry: EntryId,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status", rename_all = "camelCase")]
enum StoredStatus {
    Live,
    Condemned,
    AwaitingReplacement,
}

/// The first line of a journal that extends the checkpoint with this digest.
pub(crate) fn header_line(checkpoint: String) -> Vec<u8> {
    let mut line = Vec::new();
    push_line(
        &mut line,
        0,
        serde_json::json!(Header { version: VERSION, checkpoint }).to_string().as_bytes(),
    );
    line
}

pub(crate) fn push_line(text: &mut Vec<u8>, number: u64, json: &[u8]) {
    let number = format!("{number} ");
    let mut checksum = flate2::Crc::new();
    checksum.update(number.as_bytes());
    checksum.update(json);
    for part in [format!("{:08x} ", checksum.sum()).as_bytes(), number.as_bytes(), json, b"\n"] {
        text.extend_from_slice(part);
    }
}

/// The JSON of a line, if its checksum and its number are right.
fn open_line(line: &[u8], number: usize) -> Option<&[u8]> {
    let (stated, covered) = line.strip_suffix(b"\n")?.split_at_checked(9)?;
    let mut checksum = flate2::Crc::new();
    checksum.update(covered);
    let is_intact = stated == format!("{:08x} ", checksum.sum()).as_bytes();
    covered.strip_prefix(format!("{number} ").as_bytes()).filter(|_| is_intact)
}

/// What can be read of a journal.
#[derive(Default)]
pub(crate) struct Contents {
    /// The digest of the checkpoint that it extends.
    pub checkpoint: String,
    /// The JSON of each record, up to the damage if there is any.
    pub records: Vec<Bytes>,
    pub damage: Option<Diagnostic>,
}

impl Contents {
    pub fn parse(text: &Bytes, origin: &str) -> Self {
        let mut contents = Self::default();
        contents.damage = contents.read(text, origin).err();
        contents
    }

    fn read(&mut self, text: &Bytes, origin: &str) -> Result<()> {
        let mut lines = text.split_inclusive(|&byte| byte == b'\n').enumerate().peekable();
        while let Some((number, line)) = lines.next() {
            // A write that is cut short leaves no end of line or, after a power cut, unwritten blocks of zeros.
            let is_torn = || !line.ends_with(b"\n") || line.windows(2).any(|pair| pair == [0, 0]);
            match open_line(line, number) {
                Some(json) if number == 0 => self.checkpoint = read_header(json, origin)?,
                Some(json) => self.records.push(text.slice_ref(json)),
                None if lines.peek().is_none() && is_torn() => {}
                None => return Err(damaged(format!("{origin} is damaged at line {}", number + 1))),
            }
        }
        Ok(())
    }

    pub fn is_blank(&self) -> bool {
        self.records.is_empty() && self.damage.is_none()
    }
}

fn read_header(json: &[u8], origin: &str) -> Result<String> {
    match serde_json::from_slice(json).map_err(|_| damaged(format!("{origin} has no header")))? {
        Header { version: VERSION, checkpoint } => Ok(checkpoint),
        Header { version, .. } => Err(Diagnostic::error(
            codes::UNSUPPORTED_STATE,
            format!("{origin} has version {version}, and this release of Plumb reads version {VERSION}"),
        )
        .remedy("run `plumb cancel` with the release that wrote it, or upgrade Plumb")),
    }
}

pub(crate) fn damaged(message: String) -> Diagnostic {
    Diagnostic::error(plumb_core::codes::BROKEN_JOURNAL, message).remedy(SET_ASIDE)
}

pub(crate) fn encode_record(record: &Record, crypter: &Crypter) -> Result<Vec<u8>> {
    let changes = record.0.iter().map(|change| match *change {
        Change::Begin { operation, kind, ref resource } => {
            StoredChange::Begin { operation, kind, resource: Sealed(resource, Some(crypter)) }
        }
        Change::End { operation } => StoredChange::End { operation },
        Change::Put { entry, ref resource } => {
            StoredChange::Put { entry, resource: Sealed(resource, Some(crypter)) }
        }
        Change::Keep { entry } => StoredChange::Keep { entry },
        Change::Edit { entry, ref resource } => {
            StoredChange::Edit { entry, resource: Sealed(resource, Some(crypter)) }
        }
        Change::Mark { entry, status } => StoredChange::Mark { entry, status },
        Change::Remove { entry } => StoredChange::Remove { entry },
    });
    serde_json::to_vec(&changes.collect::<Vec<_>>()).map_err(|cause| {
        Diagnostic::error(codes::BAD_SECRET, format!("cannot write a journal record: {cause}"))
    })
}

pub(crate) fn decode_record(json: &[u8], decoding: &Decoding) -> Result<Record> {
    let changes: Vec<StoredChange<StoredResource>> = parse_bounded(json, MAX_JSON_DEPTH)
        .map_err(|cause| damaged(format!("a journal record cannot be read: {}", without_values(&cause))))?;
    let decode = |resource: StoredResource| decoding.resource(resource).map(Arc::new);
    let changes = changes.into_iter().map(|change| {
        Ok(match change {
            StoredChange::Begin { operation, kind, resource } => {
                Change::Begin { operation, kind, resource: decode(resource)? }
            }
            StoredChange::End { operation } => Change::End { operation },
            StoredChange::Put { entry, resource } => Change::Put { entry, resource: decode(resource)? },
            StoredChange::Keep { entry } => Change::Keep { entry },
            StoredChange::Edit { entry, resource } => Change::Edit { entry, resource: decode(resource)? },
            StoredChange::Mark { entry, status } => Change::Mark { entry, status },
            StoredChange::Remove { entry } => Change::Remove { entry },
        })
    });
    changes.collect::<Result<_>>().map(Record)
}
