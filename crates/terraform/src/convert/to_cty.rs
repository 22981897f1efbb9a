//! A program's properties as a provider's value.

use std::collections::BTreeSet;

use plumb_core::path::Segment;
use plumb_core::value::json::{decode, parse_bounded};
use plumb_core::value::{MAX_DEPTH, ReferenceId};
use plumb_core::{CollectMap, Diagnostic, Properties, PropertyPath, Value};
use serde_json::{Map, Value as Json, json};

use crate::codes;
use crate::cty::{Cty, Number};
use crate::schema::{Field, Form, Type};

/// Why a value does not fit its type. It never quotes the value, which may be secret.
struct Misfit {
    /// From the value outwards.
    path: Vec<Segment>,
    reason: String,
}

impl Misfit {
    fn new(reason: impl Into<String>) -> Self {
        Self { path: Vec::new(), reason: reason.into() }
    }

    fn under(mut self, segment: Segment) -> Self {
        self.path.push(segment);
        self
    }
}

/// `properties` as a value of the object type `ty`. Keys that start with `__` are bookkeeping, and pass.
pub fn to_cty(ty: &Type, properties: &Properties) -> Result<Cty, Diagnostic> {
    object(ty.fields(), properties).map_err(|Misfit { path, reason }| {
        let path = PropertyPath(path.into_iter().rev().collect());
        let path = path.outermost_secret(properties).unwrap_or(path);
        Diagnostic::error(codes::TERRAFORM_TYPE_MISMATCH, format!("`{path}` {reason}"))
            .at_path(path)
            .remedy("write it as the provider's schema has it: see `plumb package get-schema`")
    })
}

/// [`to_cty`] for a provider's settings, in which SDKs and stack config write all but strings as JSON text.
pub fn settings_to_cty(ty: &Type, settings: &Properties) -> Result<Cty, Diagnostic> {
    let mut settings = settings.clone();
    settings.retain(|key, _| !matches!(key.as_str(), "version" | "pluginDownloadURL"));
    for field in ty.fields().iter().filter(|field| !matches!(field.ty, Type::String)) {
        let Some(setting) = settings.get_mut(&field.property).map(Value::unwrapped_mut) else { continue };
        match setting.as_str() {
            Some("") => *setting = Value::Null,
            Some(text) => {
                let json =
                    parse_bounded(text.as_bytes(), MAX_DEPTH).ok().filter(|json: &Json| !json.is_number());
                if let Some(parsed) = json.and_then(|json| decode(json, None).ok()) {
                    *setting = parsed;
                }
            }
            None => {}
        }
        // A schema may not say that a block appears once, though all write it so: azurerm's `features {}`.
        if field.form == Form::Block && matches!(field.ty, Type::List(_)) && setting.as_object().is_some() {
            *setting = vec![std::mem::take(setting)].into();
        }
    }
    to_cty(ty, &settings)
}

fn object(fields: &[Field], properties: &Properties) -> Result<Cty, Misfit> {
    let is_known = |key: &str| key.starts_with("__") || fields.iter().any(|field| field.property == key);
    if let Some((key, _)) = properties.iter().find(|(key, value)| !value.is_null() && !is_known(key)) {
        return Err(Misfit::new("is not in the provider's schema").under(Segment::Key(key.clone())));
    }
    let entries = fields.iter().map(|own| {
        let value = field(own, properties.get(&own.property).unwrap_or(&Value::Null));
        Ok((own.name.clone(), value.map_err(|misfit| misfit.under(Segment::Key(own.property.clone())))?))
    });
    entries.collect_map::<Result<_, _>>().map(Cty::Map)
}

fn field(field: &Field, value: &Value) -> Result<Cty, Misfit> {
    let collection = if matches!(field.ty, Type::Set(_)) { Cty::Set } else { Cty::List };
    match (field.form, &field.ty, value.unwrapped()) {
        (Form::Block | Form::LoneBlock, Type::List(_) | Type::Set(_), Value::Null) => {
            Ok(collection(Vec::new()))
        }
        (Form::Block, Type::Map(_), Value::Null) => Ok(Cty::Map([].into())),
        (Form::Group, ty, Value::Null) => object(ty.fields(), &Properties::new()),
        (Form::LoneBlock, _, Value::Unknown) => Ok(Cty::Unknown),
        (Form::LoneBlock, _, lone) => Ok(collection(vec![convert(field.shown_type(), lone)?])),
        (_, ty, value) => convert(ty, value),
    }
}

fn convert(ty: &Type, value: &Value) -> Result<Cty, Misfit> {
    let misfit = || Misfit::new(format!("must be {}, not {}", describe_type(ty), describe_value(value)));
    Ok(match (ty, value.unwrapped()) {
        (_, Value::Null) => Cty::Null,
        (_, Value::Unknown) => Cty::Unknown,
        (Type::Dynamic, value) => {
            let (type_json, inner) = infer(value)?;
            Cty::Dynamic(type_json.to_string(), inner.into())
        }
        // Scalars convert as they do in a Terraform configuration.
        (Type::Bool, Value::Bool(flag)) => Cty::Bool(*flag),
        (Type::Bool, Value::String(text)) => Cty::Bool(text.parse().map_err(|_| misfit())?),
        (Type::Number, Value::Number(number)) => Cty::Number(Number::from_f64(*number).ok_or_else(misfit)?),
        (Type::Number, Value::String(text)) => Cty::Number(Number::parse(text).ok_or_else(misfit)?),
        (Type::String, Value::String(text)) => text.as_str().into(),
        (Type::String, Value::Bool(flag)) => Cty::String(flag.to_string()),
        (Type::String, Value::Number(number)) => {
            Number::from_f64(*number).ok_or_else(misfit)?.as_str().into()
        }
        (Type::String, Value::Reference(reference)) => match &reference.id {
            ReferenceId::Known(id) => id.as_str().into(),
            ReferenceId::Unknown => Cty::Unknown,
            ReferenceId::None => return Err(misfit()),
        },
        (Type::List(element), Value::Array(items)) => {
            Cty::List(each(items, |_, item| convert(element, item))?)
        }
        (Type::Set(element), Value::Array(items)) => {
            let (mut items, mut seen) = (each(items, |_, item| convert(element, item))?, BTreeSet::new());
            items.retain(|item| !item.is_wholly_known() || seen.insert(item.canonical()));
            Cty::Set(items)
        }
        (Type::Tuple(types), Value::Array(items)) if types.len() == items.len() => {
            Cty::List(each(items, |index, item| convert(&types[index], item))?)
        }
        (Type::Map(element), Value::Object(entries)) => {
            Cty::Map(each_entry(entries, |entry| convert(element, entry))?)
        }
        (Type::Object(own), Value::Object(properties)) => object(&own.fields, properties)?,
        _ => return Err(misfit()),
    })
}

/// A value of no declared type, with the type that Pulumi gives it: a list where the elements agree.
fn infer(value: &Value) -> Result<(Json, Cty), Misfit> {
    Ok(match value.unwrapped() {
        Value::Null => ("dynamic".into(), Cty::Null),
        Value::Unknown => ("dynamic".into(), Cty::Unknown),
        Value::Bool(flag) => ("bool".into(), Cty::Bool(*flag)),
        Value::Number(_) => ("number".into(), convert(&Type::Number, value)?),
        Value::Array(items) => {
            let (types, items): (Vec<_>, Vec<_>) = each(items, |_, item| infer(item))?.into_iter().unzip();
            let common =
                types.first().filter(|first| *first != "dynamic" && types.iter().all(|ty| ty == *first));
            (
                common.map_or_else(|| json!(["tuple", types]), |element| json!(["list", element])),
                Cty::List(items),
            )
        }
        Value::Object(entries) => {
            let inferred: Vec<_> = each_entry(entries, infer)?;
            let pairs = inferred.into_iter().map(|(key, (ty, entry))| ((key.clone(), ty), (key, entry)));
            let (types, entries): (Map<_, _>, _) = pairs.unzip();
            (json!(["object", types]), Cty::Map(entries))
        }
        _ => ("string".into(), convert(&Type::String, value)?),
    })
}

fn each<T>(items: &[Value], convert: impl Fn(usize, &Value) -> Result<T, Misfit>) -> Result<Vec<T>, Misfit> {
    let convert = |(index, item)| convert(index, item).map_err(|misfit| misfit.under(Segment::Index(index)));
    items.iter().enumerate().map(convert).collect()
}

fn each_entry<T, All: FromIterator<(String, T)>>(
    entries: &Properties,
    convert: impl Fn(&Value) -> Result<T, Misfit>,
) -> Result<All, Misfit> {
    let convert = |(key, entry): (&String, _)| match convert(entry) {
        Ok(converted) => Ok((key.clone(), converted)),
        Err(misfit) => Err(misfit.under(Segment::Key(key.clone()))),
    };
    entries.iter().map(convert).collect()
}

fn describe_type(ty: &Type) -> String {
    match ty {
        Type::Bool => "true or false".into(),
        Type::Number => "a finite number".into(),
        Type::String => "a string".into(),
        Type::List(_) | Type::Set(_) => "a list".into(),
        Type::Tuple(types) => format!("a list of {}", types.len()),
        Type::Map(_) | Type::Object(_) | Type::Dynamic => "an object".into(),
    }
}

fn describe_value(value: &Value) -> &'static str {
    match value.unwrapped() {
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "this number",
        Value::String(_) => "this string",
        Value::Bytes(_) => "a string that is not UTF-8",
        Value::Array(_) => "this list",
        Value::Object(_) => "an object",
        Value::Asset(_) | Value::Archive(_) => "an asset or archive: Terraform providers take paths",
        _ => "a resource",
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::*;
    use crate::schema::example::{server, value};

    fn state_json(properties: &Properties, name: &str) -> String {
        serde_json::to_string(value(properties).get(name)).unwrap()
    }

    #[test]
    fn blocks_that_are_left_out_are_empty_and_attributes_null() {
        let config = value(&props! {});
        assert_eq!(config.get("rule"), &Cty::Set(Vec::new()));
        assert_eq!(config.get("boot_disk"), &Cty::List(Vec::new()));
        assert_eq!(config.entries()["volume"], Cty::Null);
    }

    #[test]
    fn a_lone_block_gets_its_list_back() {
        let json = state_json(&props! { "bootDisk": { "sizeGb": 8 } }, "boot_disk");
        assert_eq!(json, r#"[{"device":null,"size_gb":8}]"#);
    }

    #[test]
    fn scalars_convert_and_sets_lose_their_duplicates() {
        let properties =
            props! { "weight": "9007199254740993", "public": "true", "aliases": [1.5, true, "1.5"] };
        assert_eq!(state_json(&properties, "weight"), "9007199254740993");
        assert_eq!(state_json(&properties, "public"), "true");
        assert_eq!(state_json(&properties, "alias"), r#"["1.5","true"]"#);
        let unknowns = [("aliases".into(), vec![Value::Unknown, Value::Unknown].into())].into();
        assert_eq!(value(&unknowns).get("alias").items().len(), 2);
    }

    #[test]
    fn a_dynamic_value_keeps_its_keys_and_gets_a_type() {
        assert_eq!(
            state_json(&props! { "extra": { "aB": [1, 2], "c": [null, "x"] } }, "extra"),
            r#"{"value":{"aB":[1,2],"c":[null,"x"]},"type":["object",{"aB":["list","number"],"c":["tuple",["dynamic","string"]]}]}"#
        );
    }

    #[test]
    fn a_misfit_names_its_property_and_no_secret() {
        let message = |properties: Properties| to_cty(&server().ty, &properties).unwrap_err().message.clone();
        assert_eq!(
            message(props! { "rules": [{ "port": "ssh" }] }),
            "`rules[0].port` must be a finite number, not this string"
        );
        assert_eq!(message(props! { "bootDisk": [{}] }), "`bootDisk` must be an object, not this list");
        assert_eq!(
            message(props! { "bootDisk": { "size": 1 } }),
            "`bootDisk.size` is not in the provider's schema"
        );
        let hidden = [("labels".into(), Value::secret(props! { "hidden": [] }))].into();
        assert_eq!(message(hidden), "`labels` must be a string, not this list");
    }

    #[test]
    fn a_repeated_block_of_settings_may_be_one_object() {
        let Type::Object(mut object) = server().ty else { panic!("a resource is an object") };
        object
            .fields
            .iter_mut()
            .filter(|field| field.name == "volume")
            .for_each(|field| field.form = Form::Block);
        let settings = settings_to_cty(&Type::Object(object), &props! { "volumes": "{}" }).unwrap();
        assert_eq!(settings.get("volume").items().len(), 1);
    }

    #[test]
    fn settings_may_be_json_text() {
        let folded = props! { "version": "1.0.0", "name": "[1]", "weight": "2", "bootDisk": "{\"sizeGb\":8}", "labels": "" };
        let plain = props! { "name": "[1]", "weight": 2, "bootDisk": { "sizeGb": 8 } };
        assert_eq!(settings_to_cty(&server().ty, &folded).unwrap(), value(&plain));
    }
}
