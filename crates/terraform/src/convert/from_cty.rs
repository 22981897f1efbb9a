//! A provider's value as a program's properties.

use plumb_core::{Properties, Value};

use crate::cty::Cty;
use crate::schema::{Field, Form, Type};

/// The properties of `value`, an object of type `ty`. Nulls are left out, and sensitive fields are secret.
pub fn from_cty(ty: &Type, value: &Cty) -> Properties {
    let mut properties = object(ty.fields(), value);
    mark_sensitive(ty, &mut properties);
    properties
}

fn object(fields: &[Field], value: &Cty) -> Properties {
    let property = |field: &Field| {
        let shown = match value.get(&field.name) {
            Cty::List(items) | Cty::Set(items) if field.form == Form::LoneBlock => items.first()?,
            whole => whole,
        };
        (!shown.is_null()).then(|| (field.property.clone(), convert(field.shown_type(), shown)))
    };
    fields.iter().filter_map(property).collect()
}

fn convert(ty: &Type, value: &Cty) -> Value {
    let element = ty.element().unwrap_or(&Type::Dynamic);
    match (value, ty) {
        (Cty::Null, _) => Value::Null,
        (Cty::Unknown, _) => Value::Unknown,
        (Cty::Bool(flag), _) => Value::Bool(*flag),
        // A program's numbers are doubles. One that a double would round stays exact as text.
        (Cty::Number(number), _) => number.to_f64().map_or_else(|| number.as_str().into(), Value::Number),
        (Cty::String(text), _) => text.as_str().into(),
        (Cty::List(items), Type::Tuple(types)) => {
            Value::Array(types.iter().zip(items).map(|(ty, item)| convert(ty, item)).collect())
        }
        (Cty::List(items) | Cty::Set(items), _) => {
            Value::Array(items.iter().map(|item| convert(element, item)).collect())
        }
        (Cty::Map(_), Type::Object(own)) => Value::Object(object(&own.fields, value)),
        (Cty::Map(entries), _) => {
            Value::Object(entries.iter().map(|(key, entry)| (key.clone(), convert(element, entry))).collect())
        }
        (Cty::Dynamic(_, inner), _) => convert(&Type::Dynamic, inner),
    }
}

/// Makes a secret of each property that the schema calls sensitive or write-only, at any depth.
pub fn mark_sensitive(ty: &Type, properties: &mut Properties) {
    for field in ty.fields() {
        match properties.get_mut(&field.property).filter(|value| !value.is_null()) {
            Some(value) if field.is_secret() => *value = Value::secret(std::mem::take(value)),
            Some(value) => mark_within(field.shown_type(), value),
            None => {}
        }
    }
}

fn mark_within(ty: &Type, value: &mut Value) {
    match (ty.element(), value) {
        (None, Value::Object(properties)) => mark_sensitive(ty, properties),
        (Some(element), Value::Object(entries)) => {
            entries.values_mut().for_each(|entry| mark_within(element, entry))
        }
        (Some(element), Value::Array(items)) => items.iter_mut().for_each(|item| mark_within(element, item)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::*;
    use crate::schema::example::{server, value};

    #[test]
    fn properties_survive_a_round_trip() {
        let properties = props! {
            "serverId": "i-1", "weight": 0.1, "labels": { "a_b": "c" }, "aliases": ["b", "a"],
            "extra": { "keep_me": [1, null] }, "rules": [{ "port": 22, "id": "r" }],
            "bootDisk": {}, "volumes": [{ "sizeGb": "9007199254740993" }],
        };
        assert_eq!(from_cty(&server().ty, &value(&properties)), properties);
    }

    #[test]
    fn sensitive_and_write_only_fields_are_secret() {
        let properties =
            from_cty(&server().ty, &value(&props! { "password": "a", "tokenWo": "b", "name": "c" }));
        let secret: Vec<_> =
            properties.iter().filter(|(_, value)| value.is_secret()).map(|(key, _)| key).collect();
        assert_eq!(secret, ["password", "tokenWo"]);
    }
}
