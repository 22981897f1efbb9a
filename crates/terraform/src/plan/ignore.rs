//! Prior state as configuration: for `ignoreChanges`, and for the inputs of an imported object.

use std::collections::BTreeSet;

use plumb_core::CollectMap;
use plumb_core::path::Segment;

use crate::cty::Cty;
use crate::schema::{Field, Form, Type};

/// `value` without what a program cannot set. Optional fields that are empty stay only if `with_empty`.
pub fn inputs_of(ty: &Type, value: &Cty, with_empty: bool) -> Cty {
    keep_fields(ty, value, &|field, value| {
        field.is_input() && (with_empty || field.is_required() || !value.is_zero())
    })
}

/// `value` with a null for each field, at any depth, that does not pass `keep`.
pub(super) fn keep_fields(ty: &Type, value: &Cty, keep: &impl Fn(&Field, &Cty) -> bool) -> Cty {
    let each = |element, items: &[Cty]| items.iter().map(|item| keep_fields(element, item, keep)).collect();
    match (ty, value) {
        (Type::Object(object), Cty::Map(_)) => {
            let kept = |field: &Field| match value.get(&field.name) {
                own if keep(field, own) => keep_fields(&field.ty, own, keep),
                _ => Cty::Null,
            };
            Cty::Map(object.fields.iter().map(|field| (field.name.clone(), kept(field))).collect_map())
        }
        (Type::Map(element), Cty::Map(entries)) => Cty::Map(
            entries.iter().map(|(key, entry)| (key.clone(), keep_fields(element, entry, keep))).collect_map(),
        ),
        (Type::List(element), Cty::List(items)) => Cty::List(each(element, items)),
        (Type::Set(element), Cty::Set(items)) => Cty::Set(each(element, items)),
        _ => value.clone(),
    }
}

/// Makes `config` agree with `prior` at `path`, which is in the program's names.
///
/// A path into a set or a dynamic value is left alone: their parts cannot be paired. The engine has already
/// given those the old inputs.
pub fn keep_prior(ty: &Type, path: &[Segment], prior: &Cty, config: &mut Cty) {
    let Some((segment, rest)) = path.split_first() else {
        *config = inputs_of(ty, prior, true);
        return;
    };
    let matches_key =
        |key: &str| matches!(segment, Segment::Any) || matches!(segment, Segment::Key(own) if own == key);
    if matches!(ty, Type::Map(_)) && config.is_null() && !prior.entries().is_empty() && rest.is_empty() {
        *config = Cty::Map([].into());
    }
    match (ty, config) {
        (Type::Object(object), Cty::Map(entries)) => {
            for field in object.fields.iter().filter(|field| matches_key(&field.property)) {
                if let Some(entry) = entries.get_mut(&field.name) {
                    keep_prior_field(field, rest, prior.get(&field.name), entry);
                }
            }
        }
        (Type::Map(element), Cty::Map(entries)) => {
            let keys: BTreeSet<_> = entries.keys().chain(prior.entries().keys()).cloned().collect();
            for key in keys.into_iter().filter(|key| matches_key(key)) {
                let mut entry = entries.remove(&key).unwrap_or_default();
                keep_prior(element, rest, prior.get(&key), &mut entry);
                entries.extend((!entry.is_null()).then_some((key, entry)));
            }
        }
        (Type::List(element), Cty::List(items)) => {
            for (index, (prior, item)) in prior.items().iter().zip(items).enumerate() {
                if [Segment::Any, Segment::Index(index)].contains(segment) {
                    keep_prior(element, rest, prior, item);
                }
            }
        }
        _ => {}
    }
}

fn keep_prior_field(field: &Field, path: &[Segment], prior: &Cty, config: &mut Cty) {
    match config {
        // The provider keeps what it computed anyway, and state never holds a write-only value.
        Cty::Null if field.is_computed() => {}
        _ if field.write_only => {}
        Cty::List(items) | Cty::Set(items) if field.form == Form::LoneBlock && !path.is_empty() => {
            if let (Some(prior), Some(item)) = (prior.items().first(), items.first_mut()) {
                keep_prior(field.shown_type(), path, prior, item);
            }
        }
        _ => keep_prior(&field.ty, path, prior, config),
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::{Properties, PropertyPath, props};

    use super::*;
    use crate::schema::example::{server, value};

    fn assert_kept(path: &str, config: &Properties, expected: &Properties) {
        let prior = value(&props! {
            "name": "old", "zone": "z", "labels": { "a": "1", "b": "2" }, "rules": [{ "port": 1, "id": "r" }],
            "bootDisk": { "sizeGb": 9, "device": "d" }, "volumes": [{ "sizeGb": 5 }],
        });
        let mut config = value(config);
        keep_prior(&server().ty, &PropertyPath::parse_or_key(path).0, &prior, &mut config);
        assert_eq!(config, value(expected), "{path}");
    }

    #[test]
    fn a_property_takes_its_prior_value_less_what_was_computed() {
        assert_kept("rules", &props! {}, &props! { "rules": [{ "port": 1 }] });
        assert_kept("bootDisk", &props! {}, &props! { "bootDisk": { "sizeGb": 9 } });
        assert_kept("zone", &props! {}, &props! {});
        assert_kept("weight", &props! { "weight": 1 }, &props! {});
    }

    #[test]
    fn paths_reach_into_maps_lists_and_lone_blocks() {
        assert_kept(
            "labels.a",
            &props! { "labels": { "c": "3" } },
            &props! { "labels": { "a": "1", "c": "3" } },
        );
        assert_kept("labels.a", &props! {}, &props! { "labels": { "a": "1" } });
        assert_kept(
            "labels.*",
            &props! { "labels": { "c": "3" } },
            &props! { "labels": { "a": "1", "b": "2" } },
        );
        assert_kept("bootDisk.sizeGb", &props! { "bootDisk": {} }, &props! { "bootDisk": { "sizeGb": 9 } });
        assert_kept(
            "volumes[*].sizeGb",
            &props! { "volumes": [{}, {}] },
            &props! { "volumes": [{ "sizeGb": 5 }, {}] },
        );
    }

    #[test]
    fn elements_of_a_set_are_never_paired_by_position() {
        assert_kept(
            "rules[0].port",
            &props! { "rules": [{ "port": 2 }] },
            &props! { "rules": [{ "port": 2 }] },
        );
    }
}
