//! The record of past updates, each with its checkpoint, and the backups.

use std::ops::Range;

use bytes::Bytes;
use jiff::Timestamp;

use super::StoredStack;
use crate::checkpoint::{Compression, corrupt, expand};
use crate::stack::version_not_found as missing;
use crate::{Result, State, Update};

const ENTRY: &str = ".history.json";
const CHECKPOINT: &str = ".checkpoint.json";

impl StoredStack {
    pub async fn history(&self, range: Range<usize>) -> Result<Vec<Update>> {
        let numbered = (1..).zip(self.history_keys().await?).collect::<Vec<_>>();
        let (versions, keys): (Vec<usize>, Vec<_>) =
            numbered.into_iter().rev().skip(range.start).take(range.len()).unzip();
        let objects = self.store().get_all(keys.clone()).await?;
        let found = versions.into_iter().zip(keys).zip(objects);
        let entries = found.filter_map(|((version, key), object)| {
            let entry = expand(object?.bytes).and_then(|text| Ok(serde_json::from_slice(&text)?));
            Some(entry.map(|entry| Update { version, ..entry }).map_err(|cause| {
                corrupt(&self.store().locate(&key), cause).remedy("mend the file, or delete it")
            }))
        });
        entries.collect()
    }

    pub async fn read_version(&self, version: usize) -> Result<State> {
        let keys = self.history_keys().await?;
        let entry = version.checked_sub(1).and_then(|index| keys.get(index)).ok_or_else(|| {
            missing(format!("the stack has no version {version}: its history has {} entries", keys.len()))
        })?;
        let (stem, extension) = entry.rsplit_once(ENTRY).unwrap_or_default();
        let key = format!("{stem}{CHECKPOINT}{extension}");
        let place = self.store().locate(&key);
        let object = self.store().get(&key).await?.ok_or_else(|| missing(format!("{place} is missing")))?;
        State::parse(object.bytes.into(), &place)
    }

    /// Oldest first.
    async fn history_keys(&self) -> Result<Vec<String>> {
        self.keys_ending(self.name().history_folder(), ENTRY).await
    }

    /// Every earlier checkpoint that is kept, the newest of each kind first.
    pub(crate) async fn archived_keys(&self) -> Result<Vec<String>> {
        let backups = self.keys_ending(self.name().backup_folder(), ".json").await?;
        let history = self.keys_ending(self.name().history_folder(), CHECKPOINT).await?;
        let previous = Compression::ALL.map(|kind| self.checkpoint_key(kind) + ".bak");
        Ok(previous.into_iter().chain(backups.into_iter().rev()).chain(history.into_iter().rev()).collect())
    }

    async fn keys_ending(&self, folder: String, ending: &str) -> Result<Vec<String>> {
        let files = self.store().children(&folder).await?.into_iter();
        let wanted = files.filter(|file| Compression::strip(&file.name).ends_with(ending));
        Ok(wanted.map(|file| format!("{folder}/{}", file.name)).collect())
    }

    /// Keeps copies of a checkpoint that was just written: a backup and, for an update, its history entry.
    pub(crate) async fn archive(&self, checkpoint: &Bytes, update: Option<Update>) -> Result<()> {
        let archive = Archive::new(self, checkpoint.clone());
        let record = async {
            let Some(update) = update else { return Ok(()) };
            archive.put_version().await?;
            archive.put_entry(update).await
        };
        futures::try_join!(record, archive.put_backups()).map(drop)
    }

    pub(crate) async fn copy_history_to(&self, target: &StoredStack) -> Result<()> {
        let (from, to) = (self.name().history_folder(), target.name().history_folder());
        for file in self.store().children(&from).await? {
            if let Some((_, ending)) = file.name.rsplit_once('-')
                && let Some(object) = self.store().get(&format!("{from}/{}", file.name)).await?
            {
                self.store()
                    .overwrite(&format!("{to}/{}-{ending}", target.name().stack()), object.bytes)
                    .await?;
            }
        }
        Ok(())
    }
}

/// The copies of one checkpoint, which share a time.
pub(crate) struct Archive<'a> {
    stack: &'a StoredStack,
    checkpoint: Bytes,
    time: Timestamp,
}

impl<'a> Archive<'a> {
    pub fn new(stack: &'a StoredStack, checkpoint: Bytes) -> Self {
        Self { stack, checkpoint, time: Timestamp::now() }
    }

    fn history_key(&self, ending: &str) -> String {
        let (name, extension) = (self.stack.name(), self.stack.settings().compression.extension());
        format!("{}/{}-{}{ending}{extension}", name.history_folder(), name.stack(), self.time.as_nanosecond())
    }

    /// The history's copy. It is no version of the stack until it has its entry.
    pub async fn put_version(&self) -> Result<()> {
        self.stack.store().overwrite(&self.history_key(CHECKPOINT), self.checkpoint.clone()).await
    }

    pub async fn withdraw_version(&self) -> Result<()> {
        self.stack.store().delete(&self.history_key(CHECKPOINT)).await
    }

    /// Follows [`Self::put_version`], so that an entry is never there without its checkpoint.
    pub async fn put_entry(&self, update: Update) -> Result<()> {
        let end_time = if update.end_time == 0 { self.time.as_second() } else { update.end_time };
        let entry = serde_json::json!(Update { end_time, version: 0, ..update }).to_string();
        let entry = self.stack.settings().compression.compress(entry.into());
        self.stack.store().overwrite(&self.history_key(ENTRY), entry).await
    }

    pub async fn put_backups(&self) -> Result<()> {
        let (name, settings) = (self.stack.name(), self.stack.settings());
        let (stamp, extension) = (self.time.as_nanosecond(), settings.compression.extension());
        let mut keys = Vec::new();
        if settings.backups {
            keys.push(format!("{}/{}.{stamp}.json{extension}", name.backup_folder(), name.stack()));
        }
        if settings.retain_checkpoints {
            keys.push(format!("{}{extension}.{stamp}", name.checkpoint_key()));
        }
        let copies = keys.iter().map(|key| self.stack.store().overwrite(key, self.checkpoint.clone()));
        futures::future::try_join_all(copies).await.map(drop)
    }
}
