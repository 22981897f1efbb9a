//! What the program has registered in this run: under which names, with which options, and how each has ended.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use plumb_core::deletes::Gap;
use plumb_core::journal::EntryId;
use plumb_core::step::Step;
use plumb_core::targets::{Scope, Selection, UrnSet};
use plumb_core::value::UNKNOWN_STRING;
use plumb_core::{Diagnostic, Properties, ProviderRef, Resource, Role, Severity, Urn, alias, codes};
use tokio::sync::Notify;

use super::state::State;
use crate::deployment::Options;
use crate::monitor::{Alias, Transform};

/// How many of a parent's unmatched aliases its children try.
const MOST_CANDIDATES: usize = 8;

/// How far a registration has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Running,
    Done,
    Replaced,
    /// It was not created or read, as the run is limited to other resources.
    LeftOut,
    /// Its step failed, or was skipped because of another's failure.
    Failed,
}

/// What a resource passes on to its children.
#[derive(Default)]
pub(super) struct InheritedOptions {
    pub provider: Option<ProviderRef>,
    pub providers: BTreeMap<String, ProviderRef>,
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    pub deleted_with: Option<Urn>,
    /// Its own, then its ancestors', going up.
    pub transforms: Vec<Arc<dyn Transform>>,
    /// A provider builds it, in a language that may not be the program's.
    pub is_remote: bool,
    /// `--adopt` names it or one of its ancestors.
    pub adopts: bool,
    /// The inputs of the chart or group of manifests that it is or lies in, if the SDK has shown them.
    pub shown_inputs: Option<Arc<Properties>>,
}

struct Node {
    stage: Stage,
    entry: Option<EntryId>,
    inherited: Arc<InheritedOptions>,
    old_name: OldName,
    /// A component's step, until its outputs have come.
    open_step: Option<Arc<Step>>,
}

enum OldName {
    /// The state has it under this other URN.
    Found(Urn),
    /// The URNs that its aliases name.
    Candidates(Vec<Urn>),
}

/// Where a registration stands in the old state.
pub(super) struct Claim {
    pub old_urn: Urn,
    pub is_targeted: bool,
}

pub(super) struct Registry {
    state: Arc<State>,
    replace: UrnSet,
    adopt: UrnSet,
    /// The old Kubernetes resources by their URN without API versions.
    unversioned: OnceLock<HashMap<Urn, Vec<Urn>>>,
    concluded: Notify,
    inner: Mutex<Inner>,
}

struct Inner {
    scope: Scope,
    nodes: HashMap<Urn, Node>,
    /// The old URNs that a registration has taken under an alias, with its own.
    aliased: HashMap<Urn, Urn>,
    children: HashMap<Urn, Vec<Urn>>,
    /// The URNs that views have taken, with their owners.
    views: HashMap<Urn, Urn>,
    /// The first thing that the program has had to do without.
    gap: Option<Gap>,
    /// A preview has given the program a value that is unknown, so it may register more in the update.
    gave_unknowns: bool,
}

impl Registry {
    pub fn new(options: &Options, state: Arc<State>) -> Result<Self, Diagnostic> {
        let prior = state.prior();
        let scope = Scope {
            targets: Selection::new(
                UrnSet::parse(&options.targets, prior)?,
                options.target_dependents,
                prior,
            ),
            excludes: Selection::new(
                UrnSet::parse(&options.excludes, prior)?,
                options.exclude_dependents,
                prior,
            ),
        };
        let nodes = HashMap::with_capacity(prior.len());
        Ok(Self {
            replace: UrnSet::parse(&options.replace, prior)?,
            // It names what is new, which may take the name of an old resource of another type.
            adopt: UrnSet::parse(&options.adopt, &[])?,
            unversioned: OnceLock::new(),
            concluded: Notify::new(),
            inner: Mutex::new(Inner {
                scope,
                nodes,
                aliased: HashMap::new(),
                children: HashMap::new(),
                views: HashMap::new(),
                gap: None,
                gave_unknowns: false,
            }),
            state,
        })
    }

    /// Finds the resource in the old state, and takes its names so that no other registration can.
    pub fn claim(
        &self,
        resource: &Resource,
        aliases: &[Alias],
        inherited: Arc<InheritedOptions>,
    ) -> Result<Claim, Diagnostic> {
        let mut inner = self.inner.lock();
        let old_name = self.find_old_name(&inner, resource, aliases);
        let (former, candidates) = match &old_name {
            OldName::Found(former) => (Some(former.clone()), Vec::new()),
            OldName::Candidates(candidates) => (None, candidates.clone()),
        };
        inner.take_names(&resource.urn, former.as_ref())?;
        inner.nodes.insert(
            resource.urn.clone(),
            Node { stage: Stage::Running, entry: None, inherited, old_name, open_step: None },
        );
        if let Some(parent) = &resource.parent {
            inner.children.entry(parent.clone()).or_default().push(resource.urn.clone());
        }
        let is_targeted = inner.scope.admit(resource, former.as_ref());
        let old_urn = former.unwrap_or_else(|| resource.urn.clone());
        let unclaimed = candidates.iter().filter(|other| !inner.nodes.contains_key(other));
        [&resource.urn].into_iter().chain(unclaimed).for_each(|other| self.state.gather(other, &old_urn));
        Ok(Claim { old_urn, is_targeted })
    }

    /// The URN under which [`Self::claim`] would find the resource.
    pub fn find(&self, resource: &Resource, aliases: &[Alias]) -> Urn {
        match self.find_old_name(&self.inner.lock(), resource, aliases) {
            OldName::Found(former) => former,
            OldName::Candidates(_) => resource.urn.clone(),
        }
    }

    /// Whether a registration has taken this URN, as its own or under an alias.
    pub fn is_claimed(&self, urn: &Urn) -> bool {
        let inner = self.inner.lock();
        inner.nodes.contains_key(urn) || inner.aliased.contains_key(urn)
    }

    /// What referred to a URN that a migration has removed now follows it, so no new resource can take it.
    pub fn retire(&self, successors: &BTreeMap<Urn, Urn>) {
        self.inner.lock().aliased.extend(successors.clone());
    }

    /// What has been registered directly under `parent`.
    pub fn children(&self, parent: &Urn) -> Vec<Urn> {
        self.inner.lock().children.get(parent).cloned().unwrap_or_default()
    }

    /// Says whether the URN was free.
    pub fn reserve_for_view(&self, urn: &Urn, owner: &Urn) -> bool {
        let mut inner = self.inner.lock();
        !inner.nodes.contains_key(urn)
            && inner.views.entry(urn.clone()).or_insert_with(|| owner.clone()) == owner
    }

    /// Whether the objects of `resources`, and those inside the components among them, exist. Waits for their steps.
    pub async fn are_created(&self, resources: &[Urn]) -> bool {
        let mut unseen = resources.to_vec();
        while let Some(urn) = unseen.pop() {
            loop {
                let concluded = self.concluded.notified();
                match self.stage(&urn) {
                    Some(Stage::Running) => concluded.await,
                    _ => break,
                }
            }
            match self.current(&urn) {
                Some(component) if component.role == Role::Component => unseen.extend(self.children(&urn)),
                Some(resource) if !matches!(resource.id_str(), "" | UNKNOWN_STRING) => {}
                None if self.stage(&urn).is_none() => {}
                Some(_) | None => return false,
            }
        }
        true
    }

    fn find_old_name(&self, inner: &Inner, resource: &Resource, aliases: &[Alias]) -> OldName {
        let (urn, parent) = (&resource.urn, resource.parent.as_ref());
        let mut sure = alias::declared(urn, parent, aliases);
        let mut possible = Vec::new();
        match parent.and_then(|parent| Some((parent, &inner.nodes.get(parent)?.old_name))) {
            Some((parent, OldName::Found(former))) => {
                sure.extend(alias::inherited(urn, &sure, parent, former))
            }
            Some((parent, OldName::Candidates(formers))) => {
                possible
                    .extend(formers.iter().flat_map(|former| alias::inherited(urn, &sure, parent, former)));
            }
            None => {}
        }
        let is_new = self.state.live(urn).is_none();
        if is_new {
            let versions = [urn].into_iter().chain(&sure).flat_map(|urn| self.other_versions(urn));
            let free = |other: &Urn| {
                !inner.nodes.contains_key(other) && !inner.aliased.contains_key(other) && other != urn
            };
            sure.extend(versions.filter(free).collect::<Vec<_>>());
        }
        // A run that was cut short may have renamed the parent and not yet this child, which then points at the new name.
        let is_left_behind =
            |former: &&Urn| self.state.live(former).is_some_and(|old| old.resource.parent.as_ref() == parent);
        let found = || {
            sure.iter()
                .find(|former| self.state.live(former).is_some())
                .or_else(|| possible.iter().find(is_left_behind))
        };
        match is_new.then(found).flatten() {
            Some(former) => OldName::Found(former.clone()),
            None => OldName::Candidates(sure.into_iter().chain(possible).take(MOST_CANDIDATES).collect()),
        }
    }

    /// The old URNs that differ from `urn` at most in the API versions of Kubernetes types.
    fn other_versions(&self, urn: &Urn) -> Vec<Urn> {
        let Some(wanted) = urn.without_api_versions() else { return Vec::new() };
        let all = self.unversioned.get_or_init(|| {
            let mut all: HashMap<Urn, Vec<Urn>> = HashMap::new();
            for old in self.state.prior() {
                old.urn
                    .without_api_versions()
                    .into_iter()
                    .for_each(|key| all.entry(key).or_default().push(old.urn.clone()));
            }
            all
        });
        all.get(&wanted).cloned().unwrap_or_default()
    }

    /// Notes how a registration has ended. `open_step` is that of a component, whose outputs are still to come.
    pub fn conclude(&self, urn: &Urn, entry: Option<EntryId>, stage: Stage, open_step: Option<Arc<Step>>) {
        if let Some(node) = self.inner.lock().nodes.get_mut(urn) {
            (node.entry, node.stage, node.open_step) = (entry, stage, open_step);
        }
        self.concluded.notify_waiters();
        match stage {
            Stage::Failed => self.note_gap(Gap::Failed(urn.clone())),
            Stage::LeftOut => self.note_gap(Gap::LeftOut(urn.clone())),
            Stage::Running | Stage::Done | Stage::Replaced => {}
        }
    }

    /// The step and the entry of a component that waits for its outputs. It is given out once.
    pub fn take_open_step(&self, urn: &Urn) -> Option<(Arc<Step>, EntryId)> {
        self.inner.lock().nodes.get_mut(urn).and_then(|node| node.open_step.take().zip(node.entry))
    }

    pub fn stage(&self, urn: &Urn) -> Option<Stage> {
        self.inner.lock().nodes.get(urn).map(|node| node.stage)
    }

    /// The first of the resources that `resource` needs that has ended in `stage`.
    pub fn dependency_in(&self, resource: &Resource, stage: Stage) -> Option<Urn> {
        let inner = self.inner.lock();
        resource.all_edges().find(|urn| inner.nodes.get(urn).is_some_and(|node| node.stage == stage)).cloned()
    }

    pub fn entry_id(&self, urn: &Urn) -> Option<EntryId> {
        self.inner.lock().nodes.get(urn)?.entry
    }

    /// A registered resource as it is now.
    pub fn current(&self, urn: &Urn) -> Option<Arc<Resource>> {
        Some(self.state.entry(self.entry_id(urn)?)?.resource)
    }

    /// The entries of all registered resources, in the state's order.
    pub fn registered_entries(&self) -> Vec<Arc<Resource>> {
        let registered: HashSet<_> = self.inner.lock().nodes.values().filter_map(|node| node.entry).collect();
        self.state
            .entries()
            .into_iter()
            .filter(|entry| registered.contains(&entry.id))
            .map(|entry| entry.resource)
            .collect()
    }

    pub fn root_stack(&self) -> Option<Urn> {
        self.inner.lock().nodes.keys().find(|urn| urn.is_root_stack()).cloned()
    }

    pub fn inherited_options(&self, urn: &Urn) -> Option<Arc<InheritedOptions>> {
        self.inner.lock().nodes.get(urn).map(|node| node.inherited.clone())
    }

    /// The URN under which the old state has a registered resource.
    pub fn old_urn(&self, urn: &Urn) -> Urn {
        match self.inner.lock().nodes.get(urn) {
            Some(Node { old_name: OldName::Found(former), .. }) => former.clone(),
            _ => urn.clone(),
        }
    }

    pub fn is_in_scope(&self, urn: &Urn) -> bool {
        self.inner.lock().scope.includes(urn)
    }

    pub fn is_excluded(&self, urn: &Urn) -> bool {
        self.inner.lock().scope.excludes.contains(urn)
    }

    pub fn is_to_be_replaced(&self, urn: &Urn) -> bool {
        self.replace.contains(urn)
    }

    pub fn is_to_be_adopted(&self, urn: &Urn) -> bool {
        self.adopt.contains(urn) || self.inherited_options(urn).is_some_and(|inherited| inherited.adopts)
    }

    pub fn note_gap(&self, gap: Gap) {
        self.inner.lock().gap.get_or_insert(gap);
    }

    pub fn gap(&self) -> Option<Gap> {
        self.inner.lock().gap.clone()
    }

    pub fn note_unknowns(&self) {
        self.inner.lock().gave_unknowns = true;
    }

    pub fn gave_unknowns(&self) -> bool {
        self.inner.lock().gave_unknowns
    }

    fn unmatched(&self, inner: &Inner, flag: &str, set: &UrnSet) -> Vec<(bool, Diagnostic)> {
        let known = self.state.prior().iter().map(|old| &old.urn).chain(inner.nodes.keys());
        let describe = |given: String| {
            let error = Diagnostic::error(codes::TARGET, format!("the stack has no resource {given}"));
            (
                given.contains('*'),
                error
                    .note(format!("it is given to `{flag}`"))
                    .remedy("`plumb stack --show-urns` lists the URNs"),
            )
        };
        set.unmatched(known).into_iter().map(describe).collect()
    }

    /// What the flags name and the stack does not have. A pattern may match nothing, unless it is to adopt.
    pub fn unmatched_flags(&self) -> Vec<Diagnostic> {
        let inner = self.inner.lock();
        let Scope { targets, excludes } = &inner.scope;
        let lenient =
            [("--target", &targets.named), ("--exclude", &excludes.named), ("--replace", &self.replace)];
        let lenient = lenient.into_iter().flat_map(|(flag, set)| self.unmatched(&inner, flag, set));
        let graded = lenient.map(
            |(is_pattern, error)| if is_pattern { error.with_severity(Severity::Warning) } else { error },
        );
        graded
            .chain(self.unmatched(&inner, "--adopt", &self.adopt).into_iter().map(|(_, error)| error))
            .collect()
    }

    /// An exclusion that matches nothing is most likely a slip, and what it was to spare would go.
    pub fn check_excludes(&self) -> Result<(), Diagnostic> {
        let inner = self.inner.lock();
        match self.unmatched(&inner, "--exclude", &inner.scope.excludes.named).into_iter().next() {
            Some((_, error)) => {
                Err(error.note("it may have been meant to spare something, so nothing is deleted"))
            }
            None => Ok(()),
        }
    }

    /// Transforms hold the monitor, which holds this.
    pub fn release_transforms(&self) {
        self.inner.lock().nodes.clear();
    }
}

impl Inner {
    fn take_names(&mut self, urn: &Urn, former: Option<&Urn>) -> Result<(), Diagnostic> {
        let duplicate = |message: String, remedy: &str| {
            Err(Diagnostic::error(codes::DUPLICATE_URN, message).remedy(remedy))
        };
        let drop_alias = "remove the alias, or give one of the resources another name";
        if self.nodes.contains_key(urn) || self.views.contains_key(urn) {
            return duplicate(
                format!("Duplicate resource URN {urn}"),
                "give one of the two resources another name",
            );
        }
        if let Some(other) = self.aliased.get(urn) {
            return duplicate(format!("{urn} is registered, but is also an alias of {other}"), drop_alias);
        }
        if let Some(former) = former {
            if let Some(other) =
                self.aliased.get(former).or(self.nodes.get_key_value(former).map(|(urn, _)| urn))
            {
                return duplicate(format!("the alias {former} is taken already, by {other}"), drop_alias);
            }
            self.aliased.insert(former.clone(), urn.clone());
        }
        Ok(())
    }
}
