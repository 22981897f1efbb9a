//! Keeps an update of a parent from deleting the children that other resources manage, in this stack or another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::guard::inline::{self, Foreign};
use plumb_core::guard::pairs::{IamClaim, Pair};
use plumb_core::guard::{Guard, Level, fields};
use plumb_core::schema::Shape;
use plumb_core::urn::package_of;
use plumb_core::{Diagnostic, Properties, PropertyPath, Resource, Role, Urn, Value, codes};

use super::Done;
use super::config::Config;
use super::neighbours::Neighbours;
use super::progress::Progress;
use super::read::Reader;
use super::state::{Entry, State};
use super::steps::Job;
use crate::provider::Effect;

pub(super) struct Owners {
    config: Arc<Config>,
    progress: Arc<Progress>,
    state: Arc<State>,
    reader: Arc<Reader>,
    neighbours: Arc<Neighbours>,
    iam_claims: Mutex<HashMap<String, Vec<(Urn, IamClaim)>>>,
    /// The parents and properties whose mix with standalone children has been told.
    told_mixes: Mutex<HashSet<(Urn, String)>>,
}

/// A standalone child whose parent also sets the matching inline property, in which no id tells the two apart.
pub(super) struct Mix<'a> {
    pub pair: &'a Pair,
    child: Arc<Resource>,
    /// The program has not changed the inline property.
    is_unchanged: bool,
}

/// The parts of a parent that standalone children own.
#[derive(Default)]
pub(super) struct Shared<'a> {
    pub foreign: Vec<Foreign>,
    pub mixes: Vec<Mix<'a>>,
}

impl<'a> Shared<'a> {
    pub fn unchanged(&self) -> impl Iterator<Item = &Mix<'a>> {
        self.mixes.iter().filter(|mix| mix.is_unchanged)
    }
}

/// An update's request, widened so that it drops no child.
pub(super) struct Widened {
    pub inputs: Properties,
    /// The parent as it is now, which the request is to be measured against.
    pub live: Properties,
}

/// The resources that may live inside a parent.
#[derive(Default)]
struct Children {
    known: Vec<Arc<Resource>>,
    /// Another stack, or a child's id in it, cannot be read. So any element that the parent has not declared may be
    /// that stack's.
    may_be_more: bool,
}

impl Owners {
    pub fn new(
        config: &Arc<Config>,
        progress: &Arc<Progress>,
        state: &Arc<State>,
        reader: &Arc<Reader>,
        neighbours: &Arc<Neighbours>,
    ) -> Self {
        Self {
            config: config.clone(),
            progress: progress.clone(),
            state: state.clone(),
            reader: reader.clone(),
            neighbours: neighbours.clone(),
            iam_claims: Mutex::default(),
            told_mixes: Mutex::default(),
        }
    }

    /// Whether the inputs of `new` are of a kind that can drop a child.
    fn can_drop_children(&self, new: &Resource) -> bool {
        let of_objects = |items: &[Value]| items.iter().all(|item| item.as_object().is_some());
        let is_such =
            |list: &PropertyPath| list.get(&new.inputs).and_then(Value::as_array).is_some_and(of_objects);
        new.has_object()
            && (self.config.pairs.is_parent(new.urn.type_token())
                || inline::lists(&new.inputs).iter().any(is_such))
    }

    async fn children(&self, old: &Entry, new: &Resource) -> Children {
        if !self.can_drop_children(new) {
            return Children::default();
        }
        let others = self.neighbours.cached().await;
        let elsewhere = others.possible_children(&old.resource);
        let hidden = others.hidden_children(&old.resource);
        let mut unreadable = elsewhere.iter().filter(|child| child.masked_id().is_some()).chain(&hidden);
        let may_be_more = others.has_unreadable()
            || unreadable.any(|child| package_of(child.urn.type_token()) == package_of(new.urn.type_token()));
        let mut known = [self.state.possible_children(old), elsewhere, hidden].concat();
        known.retain(|child| child.role == Role::Managed);
        Children { known, may_be_more }
    }

    /// What a diff has to overlook in the stored parent. `declared` is what the program wrote.
    pub async fn shared(&self, old: &Entry, new: &Resource, declared: &Properties) -> Shared<'_> {
        match self.progress.level(Guard::TwoOwners) {
            Level::On => self.find_shared(
                &old.resource,
                new,
                declared,
                &old.resource.outputs,
                &self.children(old, new).await,
            ),
            Level::Warn | Level::Off => Shared::default(),
        }
    }

    /// What this stack's own children have in a parent that has just been read as `live`.
    pub fn shared_in_stack(&self, old: &Entry, live: &Properties) -> Shared<'_> {
        let parent = &old.resource;
        if self.progress.level(Guard::TwoOwners) != Level::On || !self.can_drop_children(parent) {
            return Shared::default();
        }
        let children = Children { known: self.state.possible_children(old), may_be_more: false };
        self.find_shared(parent, parent, &parent.inputs, live, &children)
    }

    fn find_shared(
        &self,
        old: &Resource,
        new: &Resource,
        declared: &Properties,
        live: &Properties,
        children: &Children,
    ) -> Shared<'_> {
        let inside = children
            .known
            .iter()
            .filter(|child| child.role == Role::Managed && inline::is_child_of(child, old));
        let mut ids: HashSet<String> = inside.map(|child| child.id_str().to_lowercase()).collect();
        if children.may_be_more {
            let declared_before =
                |foreign: &Foreign| inline::is_declared(&foreign.list, &old.inputs, &foreign.element);
            let undeclared = inline::foreign_elements(&new.inputs, live, |_| true)
                .into_iter()
                .filter(|foreign| !declared_before(foreign));
            ids.extend(undeclared.map(|foreign| foreign.id.to_lowercase()));
        }
        let foreign = inline::foreign_elements(&new.inputs, live, |id| ids.contains(&id.to_lowercase()));
        let mut mixes = Vec::new();
        if self.config.pairs.is_parent(new.urn.type_token()) {
            let parent = Resource { ignore_changes: new.ignore_changes.clone(), ..old.clone() };
            for child in &children.known {
                for pair in self.config.pairs.mixes(&parent, declared, child) {
                    let path = pair.path();
                    if !pair.warn_only && !inline::has_ids(&path, live) {
                        let values = path.get(&old.inputs).zip(path.get(&new.inputs));
                        let is_unchanged = values.is_some_and(|(old, new)| old.same_content(new));
                        mixes.push(Mix { pair, child: child.clone(), is_unchanged });
                    }
                }
            }
        }
        Shared { foreign, mixes }
    }

    /// Reads a parent before its update. Returns the request to send if the program's own would drop a child.
    pub async fn widen(&self, job: &Job<'_>, old: &Entry, new: &Resource) -> Done<Option<Widened>> {
        let level = self.progress.level(Guard::TwoOwners);
        let children = if level == Level::Off { Children::default() } else { self.children(old, new).await };
        if children.known.is_empty() && !children.may_be_more {
            return Ok(None);
        }
        let declared = &job.goal.resource.inputs;
        let live = match self.reader.read(&*job.provider, &old.resource).await {
            Ok(Some(live)) => live.state.outputs,
            // Such a provider goes by the stored state too, and so drops only what that shows.
            Err(error) if error.effect == Effect::Unsupported => old.resource.outputs.clone(),
            failed => {
                let cause = failed
                    .err()
                    .map_or("the provider does not find it".into(), |error| error.diagnostic.message.clone());
                self.progress.raise(Guard::TwoOwners, job.goal.locate(unreadable(&cause)))?;
                return Ok(None);
            }
        };
        let Shared { foreign, mixes } = self.find_shared(&old.resource, new, declared, &live, &children);
        if let Some(mix) = mixes.iter().find(|mix| !mix.is_unchanged) {
            self.progress.raise(Guard::TwoOwners, job.goal.locate(would_drop(mix)))?;
        }
        for Foreign { list, id, .. } in &foreign {
            let result =
                if level == Level::On { "is kept in the request" } else { "will be deleted by this update" };
            let id = if list.crosses_secret(&live) { "an element" } else { id };
            let message = format!("`{list}` does not list {id}, which another resource manages; it {result}");
            let finding = Diagnostic::warning(codes::TWO_OWNERS, message).at_path(list.clone());
            self.progress.warn(
                Guard::TwoOwners,
                job.goal.locate(finding.remedy("declare the children all inline or all standalone")),
            );
        }
        if level != Level::On || foreign.is_empty() && mixes.is_empty() {
            return Ok(None);
        }

        let schema = job.provider.schema().await;
        let resource_schema = schema.as_ref().and_then(|schema| schema.resource(new.urn.type_token()));
        let as_input = |path: &PropertyPath, value: &mut Value| {
            if let (Some(schema), Some(resource)) = (&schema, &resource_schema) {
                fields::reduce_to(
                    &**schema,
                    &fields::shape_at(&**schema, &resource.inputs, path).unwrap_or(Shape::Any),
                    value,
                );
            }
        };
        let mut inputs = new.inputs.clone();
        for mut foreign in foreign {
            as_input(&foreign.list.index(0), &mut foreign.element);
            inline::keep(&mut inputs, foreign);
        }
        for path in mixes.iter().map(|mix| mix.pair.path()) {
            if let Some(mut whole) = path.extract(&live) {
                as_input(&path, &mut whole);
                path.set(&mut inputs, whole);
            }
        }
        Ok(Some(Widened { inputs, live }))
    }

    /// The warnings for a resource that fights with one that `registered` finds, or with a sibling, over the same thing.
    pub fn mixes_of(
        &self,
        child: &Resource,
        registered: impl Fn(&Urn) -> Option<Arc<Resource>>,
    ) -> Vec<Diagnostic> {
        let (pairs, mut warnings) = (&self.config.pairs, Vec::new());
        if pairs.is_child(child.urn.type_token()) {
            for parent in child.edges().filter_map(registered) {
                for pair in pairs.mixes(&parent, &parent.inputs, child) {
                    if self.told_mixes.lock().insert((parent.urn.clone(), pair.property.clone())) {
                        warnings.push(
                            pair.diagnostic(&parent).note(format!("one of them is `{}`", child.urn.name())),
                        );
                    }
                }
            }
        }
        if let Some(claim) = IamClaim::of(child) {
            let mut all = self.iam_claims.lock();
            let claims = all.entry(claim.target.clone()).or_default();
            if let Some((rival, _)) = claims.iter().find(|(_, other)| claim.fights(other)) {
                let message = format!("this resource and `{}` each undo what the other grants", rival.name());
                let remedy = "use one policy, or one binding for each role, or only members, on one target";
                warnings.push(Diagnostic::warning(codes::TWO_OWNERS, message).remedy(remedy));
            }
            claims.push((child.urn.clone(), claim));
        }
        warnings
    }
}

fn unreadable(cause: &str) -> Diagnostic {
    Diagnostic::error(
        codes::TWO_OWNERS,
        format!("the resource cannot be read, so it is not updated: {cause}"),
    )
    .note("the update sets a list, which could drop a child that another resource manages")
    .remedy("run the command again; if the object is gone, run `plumb refresh` first")
}

fn would_drop(mix: &Mix) -> Diagnostic {
    let (property, child) = (&mix.pair.property, mix.child.urn.name());
    Diagnostic::error(
        codes::TWO_OWNERS,
        format!("changing `{property}` would delete the standalone `{child}`"),
    )
    .at_path(mix.pair.path())
    .note("the elements have no ids, so Plumb cannot tell which of them to keep")
    .remedy(format!(
        "remove `{property}` and declare each element as a resource of its own; \
             or remove the standalone resources in one update, and change `{property}` in the next"
    ))
}
