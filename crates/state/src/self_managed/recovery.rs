//! Joins a checkpoint and the journals that were found beside it. None of this needs a key.

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use plumb_core::Diagnostic;

use super::StoredStack;
use super::checkpoint::StoredCheckpoint;
use super::journal::format::SET_ASIDE;
use super::journal::{self, Found, Segments, rescue};
use super::lock::{Lock, Predecessor};
use crate::checkpoint::{Crypter, Decoding, Frame};
use crate::rescue::{failed, with_export};
use crate::stack::lock_lost;
use crate::store::write_durably;
use crate::traits::UnfitJournal;
use crate::{Result, State, Update, UpdateResult, blocking, codes};

/// How often a read is made anew, when a run that ends meanwhile may be what spoilt it.
const ATTEMPTS: usize = 3;
/// How long a seal is kept against a writer that may only be paused.
const SEAL_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How many earlier checkpoints are searched for the one that a journal extends.
const SEARCH_DEPTH: usize = 200;

/// The state that `journal` makes of `checkpoint`, or `None` if it has nothing to add.
async fn extend(checkpoint: &StoredCheckpoint, journal: &Found) -> Result<Option<State>> {
    if journal.contents.is_blank() {
        return Ok(None);
    }
    if checkpoint.parsed.as_ref().is_ok_and(|parsed| parsed.frame.folded.as_ref() == Some(&journal.id)) {
        return Ok(None);
    }
    journal.contents.damage.clone().map_or(Ok(()), Err)?;
    if journal.contents.checkpoint != checkpoint.digest().await {
        let message = format!("{} extends a checkpoint that has since been replaced", journal.origin);
        return Err(Diagnostic::error(codes::JOURNAL_MISMATCH, message)
            .note("a run of Plumb did not finish, and the state was then changed without it, as after `pulumi cancel`")
            .note("both are kept; the journal may know of resources that the checkpoint lacks")
            .remedy(SET_ASIDE));
    }
    Ok(Some(State::new(checkpoint.parsed.clone()?, journal.contents.records.clone())))
}

/// Reads without a lock.
pub(crate) async fn read(stack: &StoredStack) -> Result<State> {
    for _ in 1..ATTEMPTS {
        if let Ok(state) = read_once(stack).await? {
            return Ok(state);
        }
    }
    read_once(stack).await?
}

/// The inner error is a journal's.
async fn read_once(stack: &StoredStack) -> Result<Result<State>> {
    // Journals come first: one that is folded meanwhile is then found in the checkpoint.
    let mut journals = Vec::new();
    for segments in journal::list(stack).await?.iter().filter(|segments| !segments.is_spent()) {
        journals.push(segments.read(stack).await?);
    }
    let checkpoint = stack.find_checkpoint().await?.ok_or_else(|| stack.not_found())?;
    let mut state = State::new(checkpoint.parsed.clone()?, Vec::new());
    for journal in &journals {
        match extend(&checkpoint, journal).await {
            Ok(extended) => state = extended.unwrap_or(state),
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Ok(state))
}

/// The work of whoever has just taken a lock: afterwards the checkpoint is whole, no journal is left, and no
/// earlier holder can write.
pub(crate) struct Recovery<'a> {
    pub stack: &'a StoredStack,
    pub lock: &'a Lock,
    pub unfit: UnfitJournal,
    pub notices: Vec<Diagnostic>,
}

impl Recovery<'_> {
    pub async fn run(&mut self) -> Result<StoredCheckpoint> {
        for _ in 0..ATTEMPTS {
            if let Some(checkpoint) = self.attempt().await? {
                return Ok(checkpoint);
            }
            self.lock.held.confirm().await?;
        }
        Err(lock_lost())
    }

    /// Gives `None` if the last holder wrote its checkpoint meanwhile.
    async fn attempt(&mut self) -> Result<Option<StoredCheckpoint>> {
        let stack = self.stack;
        let (mut listed, mut checkpoint, rescued) =
            futures::try_join!(journal::list(stack), stack.find_checkpoint(), rescue::find(stack))?;
        let mut journals = Vec::new();
        for segments in listed.iter_mut().filter(|segments| !segments.is_spent()) {
            // A holder that was itself displaced must not seal the journal of its successor.
            self.lock.held.confirm().await?;
            segments.seal(stack).await?;
            journals.push(segments.read(stack).await?);
            checkpoint = stack.find_checkpoint().await?;
        }
        let mut checkpoint = checkpoint.ok_or_else(|| stack.not_found())?;
        let mut is_fenced = !self.lock.predecessors.contains(&Predecessor::Displaced);
        for journal in with_rescued(journals, rescued) {
            // What only this machine knows never blocks the stack.
            let unfit = if journal.is_rescued { UnfitJournal::SetAside } else { self.unfit };
            match (self.replay(&checkpoint, &journal).await, unfit) {
                (Ok(None), _) => {}
                (Ok(Some(text)), _) => {
                    let Some(folded) = self.fold(&checkpoint, text, &journal).await? else { return Ok(None) };
                    (checkpoint, is_fenced) = (folded, true);
                }
                (Err(error), UnfitJournal::Refuse) => return Err(error),
                (Err(error), UnfitJournal::SetAside) => self.set_aside(&journal, &checkpoint, &error).await?,
            }
            // Before the next fold, after which the checkpoint would no longer name this journal.
            if let Some(segments) = listed.iter().find(|segments| segments.id == journal.id) {
                segments.delete(stack).await?;
            }
            rescue::remove(stack, &journal.id)?;
        }
        self.delete_seals(&listed).await?;
        if is_fenced { Ok(Some(checkpoint)) } else { self.fence(checkpoint).await }
    }

    /// The text of the checkpoint that takes in `journal`.
    async fn replay(&self, checkpoint: &StoredCheckpoint, journal: &Found) -> Result<Option<Bytes>> {
        match extend(checkpoint, journal).await? {
            Some(state) => self.rewrite(&state, Some(journal.id.clone())).await.map(Some),
            // The checkpoint may hold only the part of a rescued journal that had reached the store.
            None if journal.is_rescued && !journal.contents.is_blank() => Err(Diagnostic::error(
                codes::JOURNAL_MISMATCH,
                "the stack was recovered without this run's last results",
            )),
            None => Ok(None),
        }
    }

    async fn rewrite(&self, state: &State, folded: Option<String>) -> Result<Bytes> {
        let snapshot = state.decode_aside(Decoding::Verbatim).await?;
        let (frame, name) = (Frame { folded, ..state.frame().clone() }, self.stack.name().clone());
        blocking(move || frame.write_checkpoint(&name, &snapshot, &Crypter::without_key()))
            .await
            .map(Bytes::from)
    }

    async fn fold(
        &mut self,
        old: &StoredCheckpoint,
        text: Bytes,
        journal: &Found,
    ) -> Result<Option<StoredCheckpoint>> {
        let message =
            format!("recovered {} records of a run that did not finish", journal.contents.records.len());
        let update = Update { result: UpdateResult::Failed, ..Update::new("update", &message) };
        let Some(folded) = self.stack.replace_checkpoint(old, text).await? else { return Ok(None) };
        self.stack.archive(&folded.bytes, Some(update)).await?;
        self.notices.push(Diagnostic::info(codes::RUN_RECOVERED, message));
        Ok(Some(folded))
    }

    /// Gives the checkpoint a new version, on which the displaced holder's conditional write fails.
    async fn fence(&self, checkpoint: StoredCheckpoint) -> Result<Option<StoredCheckpoint>> {
        // Nobody can have been updating a checkpoint that cannot be read.
        let Ok(parsed) = checkpoint.parsed.clone() else { return Ok(Some(checkpoint)) };
        let folded = parsed.frame.folded.clone();
        let Ok(text) = self.rewrite(&State::new(parsed, Vec::new()), folded).await else {
            return Ok(Some(checkpoint));
        };
        self.stack.replace_checkpoint(&checkpoint, text).await
    }

    async fn delete_seals(&self, listed: &[Segments]) -> Result<()> {
        // Across a network, the last write of a dead process may still be on its way.
        let is_local = self.stack.store().as_folder().is_some();
        for segments in listed {
            let is_dead =
                is_local && self.lock.predecessors.contains(&Predecessor::Dead { id: segments.id.clone() });
            if is_dead
                || segments.sealed_at().is_some_and(|time| Timestamp::now().duration_since(time) > SEAL_LIFE)
            {
                segments.delete_seal(self.stack).await?;
            }
        }
        Ok(())
    }

    async fn set_aside(
        &mut self,
        journal: &Found,
        current: &StoredCheckpoint,
        why: &Diagnostic,
    ) -> Result<()> {
        let (stack, store) = (self.stack, self.stack.store());
        let key = format!("{}/{}.journal", stack.name().backup_folder(), journal.id);
        store.overwrite(&key, journal.text.clone()).await?;
        let message = format!("{} was not applied, and is now at {}", journal.origin, store.locate(&key));
        let notice = Diagnostic::warning(codes::JOURNAL_SET_ASIDE, message).note(why.message.clone());
        let notice = match self.export(journal, current).await? {
            Some(export) => {
                let path = rescue::folder(stack).join(format!("{}.json", journal.id));
                write_durably(&path, &mut &*export).map_err(|cause| failed(&path, cause))?;
                with_export(notice, &path)
            }
            None => notice
                .remedy("look in it for resources that the state lacks, and adopt them with `plumb import`"),
        };
        self.notices.push(notice);
        Ok(())
    }

    /// The state that the readable part of `journal` describes, if its checkpoint can still be found.
    async fn export(&self, journal: &Found, current: &StoredCheckpoint) -> Result<Option<Vec<u8>>> {
        let mut keys = self.stack.archived_keys().await?.into_iter().take(SEARCH_DEPTH);
        let mut candidate = current.clone();
        while candidate.digest().await != journal.contents.checkpoint {
            let Some(key) = keys.next() else { return Ok(None) };
            if let Some(object) = self.stack.store().get(&key).await? {
                candidate = StoredCheckpoint::new(current.place.clone(), object.bytes, key).await;
            }
        }
        let Ok(base) = candidate.parsed else { return Ok(None) };
        Ok(State::new(base, journal.contents.records.clone()).export(None).await.ok())
    }
}

/// A rescued journal stands in for the store's shorter copy.
fn with_rescued(mut journals: Vec<Found>, rescued: Vec<Found>) -> Vec<Found> {
    for local in rescued {
        match journals.iter_mut().find(|stored| stored.id == local.id) {
            Some(stored) if stored.contents.records.len() < local.contents.records.len() => *stored = local,
            Some(_) => {}
            None => journals.push(local),
        }
    }
    journals
}
