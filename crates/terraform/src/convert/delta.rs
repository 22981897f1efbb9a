//! `__pulumi_raw_state_delta`: what turns outputs back into a provider's own state, without its schema.
//!
//! A newer provider upgrades state in the layout that the older one wrote, and that one's schema is gone
//! by then. The format is Pulumi's, so either tool can upgrade what the other stored. A delta has one key:
//!
//! | key | the output is |
//! |---|---|
//! | none | the same in both: a scalar, or a list of them |
//! | `obj` | an object, with deltas by property (`ps`), and names that are not plain snake case (`renamed`) |
//! | `map`, `arr` | a map or a list, with deltas by key or index (`el`) |
//! | `plu` | the only element (`i`) of a list, or absent for an empty one |
//! | `num` | a number's digits |
//! | `replace` | not enough: `raw` is the state |

use std::collections::BTreeSet;

use plumb_core::{CollectMap, Properties, Value};

use crate::cty::{Cty, Number};
use crate::naming::snake_case;
use crate::schema::{Field, Form, Type};

fn node<const N: usize>(kind: &str, parts: [(&str, Option<Value>); N]) -> Value {
    let parts = parts.into_iter().filter_map(|(key, part)| Some((key.to_owned(), part?)));
    Value::Object([(kind.to_owned(), Value::Object(parts.collect()))].into())
}

fn table(entries: impl Iterator<Item = (String, Option<Value>)>) -> Option<Value> {
    let entries: Properties = entries.filter_map(|(key, entry)| Some((key, entry?))).collect();
    (!entries.is_empty()).then(|| entries.into())
}

/// The delta from the outputs that `value` gives. Parts that repeat data are secret, as that data may be.
pub fn describe(ty: &Type, value: &Cty) -> Option<Value> {
    let element = ty.element().unwrap_or(&Type::Dynamic);
    match (value, ty) {
        (Cty::Number(number), _) if number.to_f64().is_none() => Some(node("num", [])),
        (Cty::Dynamic(..), _) | (Cty::List(_), Type::Tuple(_)) => {
            Some(Value::secret(node("replace", [("raw", serde_json::to_value(value).ok().map(Value::from))])))
        }
        (Cty::List(items) | Cty::Set(items), _) => {
            let deltas =
                items.iter().enumerate().map(|(index, item)| (index.to_string(), describe(element, item)));
            table(deltas).map(|deltas| node("arr", [("el", Some(deltas))]))
        }
        (Cty::Map(_), Type::Object(object)) => Some(describe_object(&object.fields, value)),
        (Cty::Map(entries), _) => {
            let deltas = table(entries.iter().map(|(key, entry)| (key.clone(), describe(element, entry))));
            Some(node("map", [("el", deltas.map(Value::secret))]))
        }
        _ => None,
    }
}

fn describe_object(fields: &[Field], object: &Cty) -> Value {
    let present =
        fields.iter().map(|field| (field, object.get(&field.name))).filter(|(_, value)| !value.is_null());
    let renamed = present.clone().map(|(field, _)| {
        (
            field.property.clone(),
            (snake_case(&field.property) != field.name).then(|| field.name.as_str().into()),
        )
    });
    let deltas = present.map(|(field, value)| {
        let delta = match field.form {
            Form::LoneBlock => Some(node(
                "plu",
                [("i", value.items().first().and_then(|lone| describe(field.shown_type(), lone)))],
            )),
            _ => describe(&field.ty, value),
        };
        (field.property.clone(), delta)
    });
    node("obj", [("renamed", table(renamed)), ("ps", table(deltas))])
}

fn part<'a>(delta: &'a Value, key: &str) -> &'a Value {
    delta.as_object().and_then(|parts| parts.get(key)).unwrap_or(&Value::Null)
}

/// The state that `output` came from. `None` means that one of the two was edited, and they no longer fit.
pub fn recover(delta: &Value, output: &Value) -> Option<Cty> {
    let (kind, parts) = delta.as_object().and_then(|delta| delta.iter().next()).unzip();
    let parts = parts.unwrap_or(&Value::Null);
    Some(match (kind.map(String::as_str), output.unwrapped()) {
        (Some("replace"), output) if part(parts, "raw").is_null() && !output.is_null() => return None,
        (Some("replace"), _) => verbatim(part(parts, "raw"))?,
        (Some("plu"), Value::Null) => Cty::List(Vec::new()),
        (Some("plu"), lone) => Cty::List(vec![recover(part(parts, "i"), lone)?]),
        (_, Value::Null) => Cty::Null,
        (Some("num"), Value::String(digits)) => Cty::Number(Number::parse(digits)?),
        (Some("arr") | None, Value::Array(items)) => {
            let item = |(index, item): (usize, _)| recover(part(part(parts, "el"), &index.to_string()), item);
            Cty::List(items.iter().enumerate().map(item).collect::<Option<_>>()?)
        }
        (Some("map"), Value::Object(entries)) => {
            let entry = |(key, entry): (&String, _)| {
                Some((key.clone(), recover(part(part(parts, "el"), key), entry)?))
            };
            Cty::Map(entries.iter().map(entry).collect_map::<Option<_>>()?)
        }
        (Some("obj"), Value::Object(properties)) => recover_object(parts, properties)?,
        (None, Value::Object(_)) | (Some(_), _) => return None,
        (None, scalar) => verbatim(scalar)?,
    })
}

fn recover_object(parts: &Value, properties: &Properties) -> Option<Cty> {
    let (deltas, ignored) = (part(parts, "ps"), part(parts, "ignored").as_array().unwrap_or_default());
    let keys = properties.keys().chain(deltas.as_object().into_iter().flatten().map(|(key, _)| key));
    let keys =
        keys.filter(|key| !key.starts_with("__") && !ignored.iter().any(|own| own.as_str() == Some(key)));
    let attribute = |key: &String| {
        let name = part(part(parts, "renamed"), key).as_str().map_or_else(|| snake_case(key), str::to_owned);
        Some((name, recover(part(deltas, key), properties.get(key).unwrap_or(&Value::Null))?))
    };
    let keys: BTreeSet<_> = keys.collect();
    keys.into_iter().map(attribute).collect::<Option<_>>().map(Cty::Map)
}

fn verbatim(value: &Value) -> Option<Cty> {
    Some(match value.unwrapped() {
        Value::Null => Cty::Null,
        Value::Bool(flag) => Cty::Bool(*flag),
        Value::Number(number) => Cty::Number(Number::from_f64(*number)?),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Cty::List(items.iter().map(verbatim).collect::<Option<_>>()?),
        Value::Object(entries) => Cty::Map(
            entries
                .iter()
                .map(|(key, entry)| Some((key.clone(), verbatim(entry)?)))
                .collect_map::<Option<_>>()?,
        ),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use plumb_core::props;
    use serde_json::json;

    use super::*;
    use crate::schema::example::{server, value};

    fn recovered(delta: &Value, outputs: Properties) -> Option<serde_json::Value> {
        recover(delta, &outputs.into()).map(|state| serde_json::to_value(state).unwrap())
    }

    #[test]
    fn state_is_recovered_without_its_schema() {
        let outputs = props! {
            "serverId": "i-1", "weight": "9007199254740993", "labels": { "aB": "c" }, "aliases": ["x"],
            "extra": { "aB": 1 }, "rules": [{ "port": 22 }], "bootDisk": { "sizeGb": 8 },
        };
        let delta = describe(&server().ty, &value(&outputs)).unwrap();
        let state = json!({
            "id": "i-1", "weight": 9_007_199_254_740_993_u64, "labels": { "aB": "c" }, "alias": ["x"],
            "extra": { "value": { "aB": 1 }, "type": ["object", { "aB": "number" }] },
            "rule": [{ "port": 22 }], "boot_disk": [{ "size_gb": 8 }],
        });
        assert_eq!(recovered(&delta, outputs), Some(state));
    }

    #[test]
    fn a_delta_shows_no_data() {
        let delta = describe(&server().ty, &value(&props! { "extra": "hunter2" })).unwrap();
        assert!(!delta.to_masked_json().to_string().contains("hunter2"));
    }

    #[test]
    fn pulumis_nulls_are_read_and_do_not_hide_an_edit() {
        let delta =
            props! { "obj": { "ignored": ["id"], "ps": { "aB": { "replace": { "raw": null } } } } }.into();
        assert_eq!(recovered(&delta, props! { "id": "x", "cD": 1 }), Some(json!({ "a_b": null, "c_d": 1 })));
        assert_eq!(recovered(&delta, props! { "aB": 1 }), None);
        assert_eq!(recovered(&delta, props! { "cD": {} }), None);
    }
}
