//! A provider's plan as the engine's diff.

use std::collections::{BTreeMap, BTreeSet};

use plumb_core::diff::{ChangeKind, Diff, PropertyChange};
use plumb_core::{CollectMap, PropertyPath};

use crate::convert::property_path;
use crate::cty::Cty;
use crate::schema::{Field, Form, Type};
use crate::wire::AttributePath;
use crate::wire::attribute_path::step::Selector;

/// One place in an object: as it is, as the provider plans it, and as the program wrote it.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub prior: &'a Cty,
    pub planned: &'a Cty,
    pub config: &'a Cty,
}

struct Found {
    path: PropertyPath,
    kind: ChangeKind,
    /// It only follows from other changes, like the new id of a replacement.
    is_derived: bool,
}

impl<'a> Change<'a> {
    /// `requires_replace` is the provider's list, which may name paths that do not change.
    pub fn to_diff(self, ty: &Type, requires_replace: &[AttributePath]) -> Diff {
        let mut found = Vec::new();
        self.compare(ty, &PropertyPath::default(), &mut found);
        let mut causes = Vec::new();
        for path in requires_replace {
            let (own, at) = (self.part(|whole| follow(whole, path)), property_path(ty, path));
            if is_write_only(ty, &at) {
                // It is in neither state, so only the provider knows that it changed.
                found.push(Found { path: at.clone(), kind: ChangeKind::Update, is_derived: false });
                causes.push(at);
            } else if !own.prior.same(own.planned) {
                causes.push(at);
            }
        }
        let replaces =
            |found: &Found| causes.iter().any(|cause| cause.covers(&found.path) || found.path.covers(cause));
        let (derived, mut shown): (Vec<_>, Vec<_>) = found.into_iter().partition(|found| found.is_derived);
        // Derived changes are shown only where nothing else explains the plan, as when a certificate is due.
        if !shown.iter().any(replaces) && derived.iter().any(replaces) {
            shown.extend(derived.into_iter().filter(replaces));
        } else if shown.is_empty() {
            shown = derived;
        }
        let change = |found: &Found| PropertyChange {
            kind: found.kind,
            replaces: replaces(found),
            against_inputs: false,
        };
        Diff::from_changes(shown.iter().map(|found| (found.path.clone(), change(found))).collect_map())
    }

    fn part(self, select: impl Fn(&'a Cty) -> &'a Cty) -> Self {
        Self { prior: select(self.prior), planned: select(self.planned), config: select(self.config) }
    }

    fn item(self, index: usize) -> Self {
        self.part(|list| list.items().get(index).unwrap_or(&Cty::Null))
    }

    fn compare(self, ty: &Type, at: &PropertyPath, found: &mut Vec<Found>) {
        if self.prior.same(self.planned) {
            return;
        }
        let before = found.len();
        match (ty, self.prior, self.planned) {
            (Type::Object(object), Cty::Map(_), Cty::Map(_)) => {
                object.fields.iter().for_each(|field| self.compare_field(field, at, found));
            }
            (Type::Map(element), Cty::Map(prior), Cty::Map(planned)) => {
                for key in prior.keys().chain(planned.keys()).collect::<BTreeSet<_>>() {
                    self.part(|map| map.get(key)).compare(element, &at.key(key), found);
                }
            }
            (Type::List(element), Cty::List(prior), Cty::List(planned)) => {
                for index in 0..prior.len().max(planned.len()) {
                    self.item(index).compare(element, &at.index(index), found);
                }
            }
            (Type::Set(_), Cty::Set(_), Cty::Set(_)) => {
                let changes = self.set_changes().into_iter().flatten();
                found.extend(changes.map(|(index, kind)| Found {
                    path: at.index(index),
                    kind,
                    is_derived: false,
                }));
            }
            _ => {}
        }
        if found.len() == before && !at.0.is_empty() {
            found.push(self.as_a_whole(at));
        }
    }

    fn compare_field(self, field: &Field, at: &PropertyPath, found: &mut Vec<Found>) {
        let (own, at, before) =
            (self.part(|object| object.get(&field.name)), at.key(&field.property), found.len());
        if field.form == Form::LoneBlock && *own.planned != Cty::Unknown {
            own.item(0).compare(field.shown_type(), &at, found);
        } else {
            // The keys of a sensitive map are secret too.
            own.compare(if field.sensitive { &Type::Dynamic } else { &field.ty }, &at, found);
        }
        if field.is_computed() && own.config.is_null() {
            found[before..].iter_mut().for_each(|found| found.is_derived = true);
        }
    }

    fn as_a_whole(self, at: &PropertyPath) -> Found {
        let kind = match (self.prior, self.planned) {
            (Cty::Null, _) => ChangeKind::Add,
            (_, Cty::Null) => ChangeKind::Delete,
            _ => ChangeKind::Update,
        };
        let is_noise = self.prior.is_zero() && self.planned.is_zero();
        let is_left_out = self.config.is_null()
            || matches!(self.config, Cty::List(items) | Cty::Set(items) if items.is_empty());
        Found {
            path: at.clone(),
            kind,
            is_derived: is_left_out && (is_noise || *self.planned == Cty::Unknown),
        }
    }

    /// A removed element is given by its place in the state, and an added one by its place in the program.
    /// `None` means that an added one cannot be traced to the program.
    fn set_changes(self) -> Option<BTreeMap<usize, ChangeKind>> {
        let places =
            |set: &Cty| set.items().iter().map(Cty::canonical).zip(0..).collect::<BTreeMap<_, usize>>();
        let (prior, planned, written) = (places(self.prior), places(self.planned), places(self.config));
        let removed = prior.iter().filter(|(item, _)| !planned.contains_key(item));
        let mut changes: BTreeMap<_, _> =
            removed.map(|(_, index)| (*index, ChangeKind::Delete)).collect_map();
        for added in planned.keys().filter(|item| !prior.contains_key(item)) {
            let source =
                || written.iter().find(|(config, _)| could_give(config, added)).map(|(_, index)| index);
            let index = written.get(added).or_else(source)?;
            changes.entry(*index).and_modify(|kind| *kind = ChangeKind::Update).or_insert(ChangeKind::Add);
        }
        Some(changes)
    }
}

/// The value at `path`, or the set or unknown that the path leads into.
fn follow<'a>(whole: &'a Cty, path: &AttributePath) -> &'a Cty {
    path.steps.iter().filter_map(|step| step.selector.as_ref()).fold(whole, |value, selector| {
        let value = if let Cty::Dynamic(_, inner) = value { inner } else { value };
        match (value, selector) {
            (Cty::Set(_) | Cty::Unknown, _) => value,
            (_, Selector::Attribute(key) | Selector::Key(key)) => value.get(key),
            (_, Selector::Index(index)) => value.items().get(*index as usize).unwrap_or(&Cty::Null),
        }
    })
}

fn is_write_only(ty: &Type, path: &PropertyPath) -> bool {
    ty.fields().iter().any(|field| field.write_only && path.root_key() == Some(&field.property))
}

/// Whether `planned` has all that `config` sets.
fn could_give(config: &Cty, planned: &Cty) -> bool {
    match (config, planned) {
        (Cty::Null, _) => true,
        (Cty::Map(entries), Cty::Map(_)) => {
            entries.iter().all(|(key, entry)| could_give(entry, planned.get(key)))
        }
        (Cty::List(items), Cty::List(others)) => {
            items.len() == others.len()
                && items.iter().zip(others).all(|(item, other)| could_give(item, other))
        }
        _ => config == planned,
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::{Properties, props};

    use super::*;
    use crate::schema::example::{attribute_path, server, value};

    /// `unknown` names the attributes that the plan leaves open.
    fn diff(
        prior: &Properties,
        planned: &Properties,
        config: &Properties,
        unknown: &[&str],
        replace: &[&str],
    ) -> Vec<String> {
        let mut planned = value(planned);
        unknown.iter().for_each(|name| planned.set(name, Cty::Unknown));
        let replace: Vec<_> = replace.iter().map(|path| attribute_path(path)).collect();
        let diff = Change { prior: &value(prior), planned: &planned, config: &value(config) }
            .to_diff(&server().ty, &replace);
        let changes = diff.detailed.unwrap().into_iter();
        changes
            .map(|(path, change)| {
                format!("{:?} {path}{}", change.kind, if change.replaces { "!" } else { "" })
            })
            .collect()
    }

    #[test]
    fn a_set_in_another_order_is_no_change() {
        let (prior, planned) = (props! { "aliases": ["a", "b"] }, props! { "aliases": ["b", "a"] });
        assert!(diff(&prior, &planned, &planned, &[], &["alias"]).is_empty());
    }

    #[test]
    fn changes_are_given_at_their_deepest_path() {
        let prior = props! { "labels": { "a": "1", "b": "2" }, "bootDisk": { "sizeGb": 1 }, "weight": 1 };
        let new = props! { "labels": { "a": "0", "b": "2" }, "bootDisk": { "sizeGb": 2 }, "volumes": [{}] };
        assert_eq!(
            diff(&prior, &new, &new, &["arn"], &["boot_disk.0.size_gb", "name"]),
            ["Update bootDisk.sizeGb!", "Update labels.a", "Add volumes", "Delete weight"]
        );
    }

    #[test]
    fn a_replacement_is_blamed_on_the_input_and_not_on_the_new_id() {
        let (prior, new) = (props! { "name": "a", "serverId": "i", "zone": "z" }, props! { "name": "b" });
        assert_eq!(diff(&prior, &new, &new, &["id", "zone"], &["name", "id", "zone"]), ["Update name!"]);
    }

    #[test]
    fn a_providers_own_renewal_is_a_replacement() {
        let (prior, new) = (props! { "arn": "a", "serverId": "i" }, props! { "weight": 1 });
        assert_eq!(diff(&prior, &new, &new, &["id", "arn"], &["arn"]), ["Update arn!", "Add weight"]);
        assert_eq!(diff(&prior, &prior, &props! {}, &["arn"], &[]), ["Update arn"]);
        assert_eq!(diff(&prior, &prior, &props! {}, &[], &["token_wo"]), ["Update tokenWo!"]);
    }

    #[test]
    fn a_new_block_replaces_only_if_the_named_part_of_it_is_set() {
        let replaces = |new: Properties| diff(&props! {}, &new, &new, &[], &["boot_disk.0.size_gb"]);
        assert_eq!(replaces(props! { "bootDisk": { "sizeGb": 1 } }), ["Add bootDisk!"]);
        assert_eq!(replaces(props! { "bootDisk": {} }), ["Add bootDisk"]);
    }

    #[test]
    fn a_path_into_a_dynamic_value_replaces_only_if_it_changed() {
        let prior = props! { "extra": { "name": "a", "size": 1 } };
        let replaces = |new: Properties| diff(&prior, &new, &new, &[], &["extra.name"]);
        assert_eq!(replaces(props! { "extra": { "name": "a", "size": 2 } }), ["Update extra"]);
        assert_eq!(replaces(props! { "extra": { "name": "b", "size": 1 } }), ["Update extra!"]);
    }

    #[test]
    fn set_elements_are_given_by_their_place_in_the_state_or_the_program() {
        let prior = props! { "rules": [{ "port": 1, "id": "a" }, { "port": 2, "id": "b" }] };
        let planned = props! { "rules": [{ "port": 3, "protocol": "tcp" }, { "port": 2, "id": "b" }] };
        let config = props! { "rules": [{ "port": 2 }, { "port": 3 }] };
        assert_eq!(diff(&prior, &planned, &config, &[], &[]), ["Delete rules[0]", "Add rules[1]"]);
        assert_eq!(
            diff(&prior, &planned, &props! { "rules": [{ "port": 9 }] }, &[], &["rule"]),
            ["Update rules!"]
        );
    }
}
