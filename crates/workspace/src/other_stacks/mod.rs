//! The stacks beside the one that runs: their outputs, and what they use of it.

mod cache;
pub(crate) mod links;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use async_trait::async_trait;
use futures::{StreamExt, stream};
use plumb_core::evidence::Answer;
use plumb_core::guard::users::{self, OtherStack};
use plumb_core::guard::{Guard, Level, unreadable};
use plumb_core::{Diagnostic, Properties, Snapshot, Urn, deletes};
use plumb_engine::deployment::{Assets, OtherStacks};
use plumb_state::codes::STACK_NOT_FOUND;
use plumb_state::{Session, StackName};

use self::cache::{Cache, Held};
use self::links::Links;
use crate::run::runner::Peers;
use crate::{Result, Stack};

/// How many states are read at once.
const CONCURRENCY: usize = 32;

/// States that take the place of the backend's. `None` stands for a stack that is to count for nothing.
pub(crate) type States = BTreeMap<StackName, Option<Arc<Snapshot>>>;

/// What a run of the engine reads besides its own state.
pub(crate) struct Neighbourhood {
    pub plugins: plumb_plugin::Host,
    pub stack: Stack,
    /// The state that the run starts from.
    pub own: Snapshot,
    pub peers: Option<Arc<dyn Peers>>,
}

#[async_trait]
impl Assets for Neighbourhood {
    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        self.plugins.hash_assets(properties).await
    }
}

#[async_trait]
impl OtherStacks for Neighbourhood {
    async fn all(&self) -> Result<Vec<OtherStack>> {
        let in_hand = self.peers.as_ref().map(|peers| peers.states()).unwrap_or_default();
        self.stack.others(&self.own, in_hand).await
    }

    async fn outputs(&self, name: &str) -> Result<Properties> {
        let backend = self.stack.stored.backend();
        let other = self.stack.sibling(backend.resolve_reference(name, self.stack.name()).await?);
        match &self.peers {
            Some(peers) => peers.outputs(&other, name).await,
            None => other.stored_outputs(name).await,
        }
    }
}

impl Stack {
    /// Another stack of its backend.
    pub(crate) fn sibling(&self, name: StackName) -> Self {
        Self::new(&self.workspace, self.stored.backend().stack(name))
    }

    /// What a reference reads, which calls the stack `as_written`.
    pub(crate) async fn stored_outputs(&self, as_written: &str) -> Result<Properties> {
        let (mut outputs, _) = self.stored.read().await?.reference_outputs(self.workspace.keyring()).await?;
        for output in outputs.values_mut() {
            output.rewrite(&mut |value| {
                if value.is_secret() && value.is_unknown() {
                    *value = unreadable::placeholder(as_written);
                }
            });
        }
        Ok(outputs)
    }

    /// The stacks of the backend that stand on this one, that may hold an object of its state `own`, or that cannot be
    /// read. It needs no key.
    pub(crate) async fn others(&self, own: &Snapshot, in_hand: States) -> Result<Vec<OtherStack>> {
        let backend = self.stored.backend();
        let stamps = backend.stamps(self.name().organization()).await?;
        let cache = &Cache::open(self, &stamps);
        let stored =
            stamps.into_iter().filter(|(name, _)| name != self.name() && !in_hand.contains_key(name));
        let load = |(name, stamp): (StackName, Option<String>)| async move {
            let found = cache.load(&self.sibling(name.clone()), stamp).await;
            (name, found)
        };
        let mut all: BTreeMap<_, _> =
            stream::iter(stored).map(load).buffer_unordered(CONCURRENCY).collect().await;
        all.retain(|_, found| !found.as_ref().is_err_and(|error| error.code == STACK_NOT_FOUND));
        for (name, snapshot) in in_hand.into_iter().filter(|(name, _)| name != self.name()) {
            all.extend(snapshot.map(|snapshot| (name, Ok((Links::of(&snapshot), Held::Snapshot(snapshot))))));
        }
        tracing::debug!("{}: looking at {} other stacks", self.name(), all.len());

        let links = all.iter().filter_map(|(name, found)| Some((name, &found.as_ref().ok()?.0)));
        let (sources, ids) = (&self.with_downstream(links), &id_finder(own));
        let describe = |(name, found): (StackName, Result<(Links, Held)>)| async move {
            let other = self.sibling(name);
            let (links, held) = match found {
                Ok(found) => found,
                Err(error) => {
                    let (name, references) = (other.title(), Vec::new());
                    return Some(OtherStack { name, snapshot: Err(error), references, declared: false });
                }
            };
            let read = links.read(&other).filter(|(_, name)| sources.contains(name) && name != other.name());
            let references: Vec<_> = read.map(|(urn, _)| urn.clone()).collect();
            let declared = links.declared(&other).any(|name| name == *self.name());
            let wanted = ids.as_ref().filter(|_| references.is_empty() && !declared);
            let snapshot = held.snapshot_with(&other, wanted).await.transpose()?;
            Some(OtherStack { name: other.title(), snapshot, references, declared })
        };
        let described: Vec<_> = stream::iter(all).map(describe).buffered(CONCURRENCY).collect().await;
        Ok(described.into_iter().flatten().collect())
    }

    /// This stack and all that read it, through any number of others. Each may pass its values on.
    fn with_downstream<'a>(
        &self,
        all: impl Iterator<Item = (&'a StackName, &'a Links)>,
    ) -> BTreeSet<StackName> {
        let mut readers: BTreeMap<StackName, Vec<StackName>> = BTreeMap::new();
        for (name, links) in all {
            for upstream in links.needs(&self.sibling(name.clone())) {
                readers.entry(upstream).or_default().push(name.clone());
            }
        }
        let (mut found, mut open) = (BTreeSet::new(), vec![self.name().clone()]);
        while let Some(name) = open.pop() {
            open.extend(readers.remove(&name).into_iter().flatten());
            found.insert(name);
        }
        found
    }

    /// The references of `other` that name this stack itself, and not one that passes its values on.
    pub(crate) fn references_in(&self, other: &OtherStack) -> Vec<Urn> {
        let (Ok(state), Some(reader)) = (&other.snapshot, self.by_title(&other.name)) else {
            return Vec::new();
        };
        let links = Links::of(state);
        links.read(&reader).filter(|(_, name)| name == self.name()).map(|(urn, _)| urn.clone()).collect()
    }

    /// The stack of its organization with that [`Self::title`].
    fn by_title(&self, title: &str) -> Option<Self> {
        let full = match title.matches('/').count() {
            1 => format!("{}/{title}", self.name().organization()),
            _ => title.to_owned(),
        };
        Some(self.sibling(self.stored.backend().parse_name(&full, None).ok()?))
    }

    /// Fails if another stack uses one of this stack's objects or outputs.
    pub(crate) async fn check_unused(&self, session: &Session) -> Result<()> {
        // A state that cannot be read shows no users, and must still be removable.
        let own = async { session.state()?.snapshot(None).await }.await.unwrap_or_default();
        let objects: Vec<_> =
            own.resources.iter().map(|own| &**own).filter(|own| deletes::owns_object(own)).collect();
        let has_outputs = own.root_stack().is_some_and(|root| !root.outputs.is_empty());
        let guard = Guard::OtherStacks;
        if objects.is_empty() && !has_outputs {
            return Ok(());
        }
        let level: Level = self.setting(guard.config_key(), "`on`, `warn` or `off`")?.unwrap_or_default();
        if level == Level::Off {
            return Ok(());
        }
        let takes_outputs = |other: &OtherStack| {
            let mut sources =
                other.entries().flat_map(|entry| entry.property_dependencies.values().flatten());
            let references = self.references_in(other);
            has_outputs && sources.any(|urn| references.contains(urn))
        };
        let takes_objects = |other: &OtherStack| {
            let answers = users::uses(&own.resources, &objects, std::slice::from_ref(other));
            answers.iter().any(|answer| !matches!(answer, Answer::No(_)))
        };
        let mut found = self.others(&own, States::new()).await?;
        found.retain(|other| other.is_downstream() && (takes_outputs(other) || takes_objects(other)));
        let names: Vec<_> = found.into_iter().map(|other| other.name).collect();
        let message = format!("the stack {} is used by {}", self.title(), names.join(", "));
        let finding = Diagnostic::error(plumb_core::codes::IN_USE, message)
            .remedy("destroy or update the stacks that use it first");
        match guard.grade(level, finding).filter(|_| !names.is_empty()) {
            Some(error) if error.is_error() => Err(error),
            warning => {
                warning.iter().for_each(|warning| self.workspace.notice(warning));
                Ok(())
            }
        }
    }
}

/// Finds in a state's text the ids of the objects of `own`: a stack that holds such an object, or a child of one, has it
/// there, or has encrypted ids. `None` if a search cannot rule that out.
fn id_finder(own: &Snapshot) -> Option<AhoCorasick> {
    let ids = own.resources.iter().filter(|resource| resource.has_object()).map(|resource| resource.id_str());
    // JSON has only one way to write these.
    let is_plain = |id: &str| id.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte));
    let is_sure = own.pending.is_empty() && ids.clone().all(is_plain);
    let ids = ids.chain([plumb_core::encrypted_parts::OUTPUT]);
    AhoCorasick::builder().ascii_case_insensitive(true).build(ids).ok().filter(|_| is_sure)
}
