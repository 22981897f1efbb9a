//! The proposed new state: the configuration, with the prior values of what the provider computes.

use std::collections::BTreeMap;

use plumb_core::CollectMap;

use super::ignore::keep_fields;
use crate::cty::Cty;
use crate::schema::{Field, Form, Source, Type};

/// A provider plans no change exactly when this equals `prior`, so every computed value must find its way back.
pub fn proposed_state(ty: &Type, prior: &Cty, config: &Cty) -> Cty {
    match (ty, config) {
        (Type::Object(object), Cty::Map(_)) => each_field(&object.fields, |field| {
            proposed_field(field, prior.get(&field.name), config.get(&field.name))
        }),
        (Type::Map(element), Cty::Map(entries)) => Cty::Map(
            entries
                .iter()
                .map(|(key, entry)| (key.clone(), proposed_state(element, prior.get(key), entry)))
                .collect_map(),
        ),
        (Type::List(element), Cty::List(items)) => {
            let priors = prior.items().iter().chain(std::iter::repeat(&Cty::Null));
            Cty::List(priors.zip(items).map(|(prior, item)| proposed_state(element, prior, item)).collect())
        }
        (Type::Set(element), Cty::Set(items)) => Cty::Set(proposed_set(element, prior.items(), items)),
        _ => config.clone(),
    }
}

fn each_field(fields: &[Field], value: impl Fn(&Field) -> Cty) -> Cty {
    Cty::Map(fields.iter().map(|field| (field.name.clone(), value(field))).collect_map())
}

fn proposed_field(field: &Field, prior: &Cty, config: &Cty) -> Cty {
    if field.write_only {
        Cty::Null
    } else if field.is_computed() && config.is_null() {
        // A value that only the program could have given shows that it has now been taken away.
        let was_configured =
            field.source == Source::Either && field.form == Form::Nested && holds_input(&field.ty, prior);
        if was_configured { Cty::Null } else { prior.clone() }
    } else if field.form == Form::Attribute {
        config.clone()
    } else {
        proposed_state(&field.ty, prior, config)
    }
}

fn holds_input(ty: &Type, value: &Cty) -> bool {
    match ty.element() {
        Some(element) => {
            value.items().iter().chain(value.entries().values()).any(|item| holds_input(element, item))
        }
        None => ty.fields().iter().any(|field| match value.get(&field.name) {
            Cty::Null => false,
            inner => !field.is_computed() || field.form == Form::Nested && holds_input(&field.ty, inner),
        }),
    }
}

/// Elements have no identity, so each takes the first prior one that it could have produced.
fn proposed_set(element: &Type, priors: &[Cty], items: &[Cty]) -> Vec<Cty> {
    let mut unclaimed = BTreeMap::<Cty, Vec<&Cty>>::new();
    for prior in priors {
        unclaimed.entry(without_computed(element, prior).canonical()).or_default().push(prior);
    }
    let propose = |item: &Cty| {
        let candidates = unclaimed.entry(without_computed(element, item).canonical()).or_default();
        match candidates.iter().position(|prior| proposed_state(element, prior, item).same(prior)) {
            Some(position) => candidates.remove(position).clone(),
            None => proposed_state(element, &Cty::Null, item),
        }
    };
    items.iter().map(propose).collect()
}

fn without_computed(ty: &Type, value: &Cty) -> Cty {
    keep_fields(ty, value, &|field, _| !field.is_computed() && !field.write_only)
}

#[cfg(test)]
mod tests {
    use plumb_core::{Properties, props};

    use super::*;
    use crate::convert::from_cty;
    use crate::schema::example::{server, value};

    fn propose(prior: &Properties, config: &Properties) -> Properties {
        let ty = server().ty;
        from_cty(&ty, &proposed_state(&ty, &value(prior), &value(config)))
    }

    #[test]
    fn computed_values_stay_and_removed_inputs_go() {
        let prior = props! { "serverId": "i", "arn": "a", "zone": "z", "weight": 1, "name": "old" };
        let expected = props! { "serverId": "i", "arn": "a", "zone": "z", "name": "new", "rules": [] };
        assert_eq!(propose(&prior, &props! { "name": "new", "tokenWo": "t" }), expected);
    }

    #[test]
    fn lists_are_matched_by_position() {
        let prior = props! { "volumes": [{ "sizeGb": 1, "device": "a" }], "bootDisk": { "device": "b" } };
        let proposed =
            propose(&prior, &props! { "volumes": [{ "sizeGb": 2 }, { "sizeGb": 1 }], "bootDisk": {} });
        let expected = props! {
            "volumes": [{ "sizeGb": 2, "device": "a" }, { "sizeGb": 1 }], "bootDisk": { "device": "b" }, "rules": [],
        };
        assert_eq!(proposed, expected);
    }

    #[test]
    fn sets_are_matched_by_what_the_program_gave() {
        let (tcp, udp) = (
            props! { "port": 53, "protocol": "tcp", "id": "t" },
            props! { "port": 53, "protocol": "udp", "id": "u" },
        );
        let prior = [("rules".into(), vec![tcp.into(), udp.into()].into())].into();
        let config = props! { "rules": [{ "port": 80 }, { "port": 53, "protocol": "udp" }, { "port": 53 }] };
        let expected = props! { "rules": [
            { "port": 80 }, { "port": 53, "protocol": "udp", "id": "u" }, { "port": 53, "protocol": "tcp", "id": "t" },
        ] };
        assert_eq!(propose(&prior, &config), expected);
    }

    #[test]
    fn a_computed_nested_attribute_is_dropped_only_if_the_program_had_set_it() {
        let field = Field { source: Source::Either, ..server().ty.field("volume").unwrap().clone() };
        let stays =
            |prior: Properties| !proposed_field(&field, value(&prior).get("volume"), &Cty::Null).is_null();
        assert!(stays(props! { "volumes": [{ "device": "a" }] }));
        assert!(!stays(props! { "volumes": [{ "device": "a", "sizeGb": 1 }] }));
    }
}
