//! The process that holds a lock, as a lock file has it, and the rule for when it may be replaced.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use plumb_process::liveness;
use serde::{Deserialize, Serialize};

/// Pulumi's four fields, which it must be able to read, and ours.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Holder {
    pid: i64,
    username: String,
    hostname: String,
    timestamp: Timestamp,
    plumb: Option<PlumbFields>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PlumbFields {
    /// Also the id of the holder's journal.
    id: String,
    pid_space: Option<String>,
    /// Absent if the lock never expires.
    lease_seconds: Option<u64>,
    /// Makes each write differ from the last, as S3 tells versions apart by their content.
    renewals: u64,
    /// The holder has given up. It left the lock to keep Pulumi from a checkpoint that is not up to date.
    abandoned: bool,
}

pub(crate) enum Liveness {
    /// It will never write again.
    Dead,
    /// It holds the lock for this long after its last renewal.
    Leased(Duration),
    /// It may be running.
    Unknown,
}

impl Holder {
    pub fn this_process(id: &str, lease: Option<Duration>) -> Self {
        Self {
            pid: std::process::id().into(),
            username: whoami::username().unwrap_or_default(),
            hostname: whoami::hostname().unwrap_or_default(),
            timestamp: Timestamp::now(),
            plumb: Some(PlumbFields {
                id: id.to_owned(),
                pid_space: liveness::pid_space(),
                lease_seconds: lease.map(|lease| lease.as_secs()),
                ..PlumbFields::default()
            }),
        }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn to_bytes(&self) -> bytes::Bytes {
        serde_json::json!(self).to_string().into()
    }

    pub fn id(&self) -> Option<&str> {
        self.plumb.as_ref().map(|fields| fields.id.as_str())
    }

    pub fn renew(&mut self) {
        self.plumb.iter_mut().for_each(|fields| fields.renewals += 1);
    }

    pub fn give_up(&mut self) {
        self.plumb.iter_mut().for_each(|fields| fields.abandoned = true);
    }

    /// `is_on_own_disk` says that the lock lies where only this machine writes.
    pub fn liveness(&self, judge: &Holder, is_on_own_disk: bool) -> Liveness {
        let (Some(fields), Some(ours)) = (&self.plumb, &judge.plumb) else { return Liveness::Unknown };
        let has_ended = match (&fields.pid_space, &ours.pid_space) {
            _ if self.hostname != judge.hostname => false,
            (Some(theirs), Some(ours)) if theirs == ours => liveness::has_ended(self.pid),
            // On a shared disk, another boot may be another machine of the same name.
            (Some(theirs), Some(ours)) => {
                is_on_own_disk && liveness::is_of_earlier_boot(theirs, ours, self.timestamp.as_second())
            }
            _ => false,
        };
        if fields.abandoned || has_ended {
            return Liveness::Dead;
        }
        fields
            .lease_seconds
            .map_or(Liveness::Unknown, |seconds| Liveness::Leased(Duration::from_secs(seconds)))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tool = if self.plumb.is_some() { "Plumb" } else { "Pulumi" };
        let (user, host) = (self.username.escape_debug(), self.hostname.escape_debug());
        write!(f, "created by {user}@{host} (pid {}) with {tool} at {:.0}", self.pid, self.timestamp)?;
        match self.plumb.as_ref().and_then(|fields| fields.lease_seconds) {
            Some(seconds) => write!(f, "; it expires {seconds} s after its holder stops"),
            None => Ok(()),
        }
    }
}
