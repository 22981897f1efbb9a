//! Keeps an update of a parent from deleting the children that other resources manage.

use std::sync::Arc;

use plumb_core::guard::inline::{self, Foreign};
use plumb_core::guard::pairs::{IamClaim, Pair};
use plumb_core::guard::{Guard, Level, fields};
use plumb_core::journal::EntryId;
use plumb_core::schema::Shape;
use plumb_core::{Diagnostic, Properties, PropertyPath, Resource, Role, Severity, Status, Value, codes};

use super::converge::{Job, Old};
use super::goal::Goal;
use super::{Done, Run};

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

impl Run {
    fn dependents_of(&self, entry: EntryId) -> Vec<Arc<Resource>> {
        let dependents = self.graph().dependents(entry.0);
        let book = self.book.lock();
        let present = dependents.iter().filter_map(|&index| book.ledger.get(EntryId(index)));
        present.filter(|resource| resource.status != Status::AwaitingReplacement).cloned().collect()
    }

    fn is_childs_id(&self, parent: &Resource, id: &str) -> bool {
        let holders = self.book.lock().holders_of(id);
        holders.iter().any(|(_, holder)| holder.role == Role::Managed && inline::is_child_of(holder, parent))
    }

    /// What the guard has to work around when `live` is the parent's state. `declared` is what the program wrote.
    pub(super) fn shared_parts(
        &self,
        old: &Old,
        new: &Resource,
        declared: &Properties,
        live: &Properties,
    ) -> Shared<'_> {
        match self.settings.level(Guard::TwoOwners) {
            Level::On => self.find_shared_parts(old, new, declared, live),
            Level::Warn | Level::Off => Shared::default(),
        }
    }

    fn find_shared_parts(
        &self,
        old: &Old,
        new: &Resource,
        declared: &Properties,
        live: &Properties,
    ) -> Shared<'_> {
        let foreign = inline::foreign_elements(&new.inputs, live, |id| self.is_childs_id(&old.resource, id));
        let mut mixes = Vec::new();
        if self.settings.pairs.is_parent(new.urn.type_token()) {
            let parent = Resource { ignore_changes: new.ignore_changes.clone(), ..(*old.resource).clone() };
            for child in self.dependents_of(old.entry) {
                for pair in self.settings.pairs.mixes(&parent, declared, &child) {
                    let path = pair.path();
                    if !pair.warn_only && !inline::has_ids(&path, live) {
                        let values = path.get(&old.resource.inputs).zip(path.get(&new.inputs));
                        let is_unchanged = values.is_some_and(|(old, new)| old.same_content(new));
                        mixes.push(Mix { pair, child: child.clone(), is_unchanged });
                    }
                }
            }
        }
        Shared { foreign, mixes }
    }

    /// Reads a parent before its update. Returns the request to send if the program's own would drop a child.
    pub(super) async fn widen(&self, job: &Job<'_>, old: &Old, new: &Resource) -> Done<Option<Widened>> {
        let level = self.settings.level(Guard::TwoOwners);
        if level == Level::Off || !new.has_object() || !self.may_hold_children(old, new) {
            return Ok(None);
        }
        let live = match self.read(&*job.provider, &old.resource).await {
            Ok(Some(live)) => live.outputs,
            // The update will meet the same trouble, and the stored state is the best that is known.
            Ok(None) | Err(_) => old.resource.outputs.clone(),
        };
        let Shared { foreign, mixes } = self.find_shared_parts(old, new, &job.goal.resource.inputs, &live);
        if let Some(mix) = mixes.iter().find(|mix| !mix.is_unchanged) {
            self.raise(Guard::TwoOwners, job.goal.locate(would_drop(mix)))?;
        }
        for Foreign { list, id, .. } in &foreign {
            let fate =
                if level == Level::On { "is kept in the request" } else { "will be deleted by this update" };
            let id = if list.crosses_secret(&live) { "an element" } else { id };
            let message = format!("`{list}` does not list {id}, which another resource manages; it {fate}");
            let finding = Diagnostic::warning(codes::TWO_OWNERS, message).at_path(list.clone());
            self.warn(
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

    fn may_hold_children(&self, old: &Old, new: &Resource) -> bool {
        let sets_list = || {
            let of_objects = |items: &[Value]| items.iter().all(|item| item.as_object().is_some());
            inline::lists(&new.inputs)
                .iter()
                .any(|list| list.get(&new.inputs).and_then(Value::as_array).is_some_and(of_objects))
        };
        let has_known_child = || {
            !inline::foreign_elements(&new.inputs, &old.resource.outputs, |id| {
                self.is_childs_id(&old.resource, id)
            })
            .is_empty()
        };
        (self.settings.pairs.is_parent(new.urn.type_token()) || sets_list())
            && (!self.graph().dependents(old.entry.0).is_empty() || has_known_child())
    }

    /// Warns when a resource is a standalone child of a parent that lists such children inline.
    pub(super) fn warn_of_mixes(&self, goal: &Goal) {
        let child = &goal.resource;
        let mut warnings = Vec::new();
        if self.settings.pairs.is_child(child.urn.type_token()) {
            let mut book = self.book.lock();
            let parents: Vec<_> = child.edges().filter_map(|urn| book.current(urn).cloned()).collect();
            for parent in parents {
                for pair in self.settings.pairs.mixes(&parent, &parent.inputs, child) {
                    if book.told_mixes.insert((parent.urn.clone(), pair.property.clone())) {
                        warnings.push(
                            pair.diagnostic(&parent).note(format!("one of them is `{}`", child.urn.name())),
                        );
                    }
                }
            }
        }
        if let Some(claim) = IamClaim::of(child) {
            let mut book = self.book.lock();
            let claims = book.iam_claims.entry(claim.target.clone()).or_default();
            if let Some((rival, _)) = claims.iter().find(|(_, other)| claim.fights(other)) {
                let message = format!("this resource and `{}` each undo what the other grants", rival.name());
                let remedy = "use one policy, or one binding for each role, or only members, on one target";
                warnings.push(goal.locate(Diagnostic::warning(codes::TWO_OWNERS, message).remedy(remedy)));
            }
            claims.push((child.urn.clone(), claim));
        }
        warnings.into_iter().for_each(|warning| self.warn(Guard::TwoOwners, warning));
    }
}

fn would_drop(mix: &Mix) -> Diagnostic {
    let (property, child) = (&mix.pair.property, mix.child.urn.name());
    Diagnostic::new(
        Severity::Error,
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
