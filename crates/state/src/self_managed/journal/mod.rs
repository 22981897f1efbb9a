//! Journals in a store. Each is a run of numbered segments, which make its text when they are joined.
//!
//! A segment is only ever created, never replaced. So whoever creates the next one, empty, seals the journal:
//! its writer can add nothing more.

pub(crate) mod format;
pub(crate) mod rescue;
pub(crate) mod writer;

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;

use self::format::Contents;
use super::StoredStack;
use crate::Result;
use crate::store::Condition;

const EXTENSION: &str = "journal";

/// The segments of one journal, as they were listed.
#[derive(Default)]
pub(crate) struct Segments {
    pub id: String,
    numbers: Vec<u64>,
    /// The number of the empty segment, and when it was written.
    seal: Option<(u64, Timestamp)>,
}

/// A journal that has been read.
pub(crate) struct Found {
    pub id: String,
    /// Where it is, for messages.
    pub origin: String,
    /// Whether it comes from this machine and not from the store.
    pub is_rescued: bool,
    pub text: Bytes,
    pub contents: Contents,
}

impl Found {
    fn new(id: String, place: &str, text: Bytes) -> Self {
        let origin = format!("the journal {place}");
        Self { id, contents: Contents::parse(&text, &origin), origin, is_rescued: false, text }
    }
}

fn segment_key(stack: &StoredStack, id: &str, number: u64) -> String {
    format!("{}/{id}.{number:08}.{EXTENSION}", stack.name().journal_folder())
}

pub(crate) async fn list(stack: &StoredStack) -> Result<Vec<Segments>> {
    let mut journals = BTreeMap::<String, Segments>::new();
    for file in stack.store().children(&stack.name().journal_folder()).await? {
        let parts =
            file.name.strip_suffix(EXTENSION).and_then(|stem| stem.strip_suffix('.')?.split_once('.'));
        let Some((id, Ok(number))) = parts.map(|(id, number)| (id, number.parse::<u32>())) else { continue };
        let segments =
            journals.entry(id.into()).or_insert_with(|| Segments { id: id.into(), ..Segments::default() });
        if file.is_empty {
            segments.seal = Some((number.into(), file.modified));
        } else {
            segments.numbers.push(number.into());
        }
    }
    Ok(journals.into_values().collect())
}

impl Segments {
    /// Whether only the seal is left.
    pub fn is_spent(&self) -> bool {
        self.numbers.is_empty()
    }

    pub fn sealed_at(&self) -> Option<Timestamp> {
        self.seal.map(|(_, time)| time)
    }

    /// Ends the journal, taking in the segments that its writer adds meanwhile.
    pub async fn seal(&mut self, stack: &StoredStack) -> Result<()> {
        while self.seal.is_none() {
            let next = self.numbers.last().map_or(0, |last| last + 1);
            let (key, patience) = (segment_key(stack, &self.id, next), stack.settings().patience);
            match stack.store().put_surely(&key, Bytes::new(), Condition::Absent, patience).await? {
                Some(_) => self.seal = Some((next, Timestamp::now())),
                None => self.numbers.push(next),
            }
        }
        Ok(())
    }

    /// A segment that is missing shows as damage, by the gap in the numbers of the lines.
    pub async fn read(&self, stack: &StoredStack) -> Result<Found> {
        let objects = stack.store().get_all(self.keys(stack)).await?;
        let parts: Vec<_> = objects.into_iter().flatten().map(|object| object.bytes).collect();
        let place = stack.store().locate(&format!("{}/{}.*", stack.name().journal_folder(), self.id));
        Ok(Found::new(self.id.clone(), &place, parts.concat().into()))
    }

    /// Leaves the seal, which must outlast a writer that is only paused.
    pub async fn delete(&self, stack: &StoredStack) -> Result<()> {
        stack.store().delete_all(self.keys(stack)).await
    }

    pub async fn delete_seal(&self, stack: &StoredStack) -> Result<()> {
        let keys = self.seal.map(|(number, _)| segment_key(stack, &self.id, number));
        stack.store().delete_all(keys.into_iter().collect()).await
    }

    fn keys(&self, stack: &StoredStack) -> Vec<String> {
        self.numbers.iter().map(|&number| segment_key(stack, &self.id, number)).collect()
    }
}
