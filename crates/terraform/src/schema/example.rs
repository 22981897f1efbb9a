//! One resource type with a field of every form, for the tests of the pure rules.

use plumb_core::Properties;

use super::{Field, Form, Kind, Object, Source, Type};
use crate::convert;
use crate::cty::Cty;
use crate::naming::Namer;
use crate::wire::AttributePath;
use crate::wire::attribute_path::Step;
use crate::wire::attribute_path::step::Selector;

fn attribute(name: &str, ty: &str, source: Source) -> Field {
    Field { source, ..Field::new(name, Type::parse(ty.as_bytes()).unwrap()) }
}

fn block(name: &str, form: Form, collection: fn(Box<Type>) -> Type, fields: Vec<Field>) -> Field {
    Field { form, ..Field::new(name, collection(Type::Object(Object::new(fields)).into())) }
}

pub fn server() -> Kind {
    let text = |name, source| attribute(name, r#""string""#, source);
    let number = |name, source| attribute(name, r#""number""#, source);
    let rule = vec![
        number("port", Source::Required),
        text("protocol", Source::Either),
        text("id", Source::Provider),
    ];
    let disk = vec![number("size_gb", Source::Optional), text("device", Source::Provider)];
    let fields = vec![
        text("id", Source::Either),
        text("name", Source::Required),
        text("zone", Source::Either),
        text("arn", Source::Provider),
        number("weight", Source::Optional),
        attribute("public", r#""bool""#, Source::Optional),
        attribute("labels", r#"["map","string"]"#, Source::Optional),
        attribute("alias", r#"["set","string"]"#, Source::Optional),
        attribute("extra", r#""dynamic""#, Source::Optional),
        Field { sensitive: true, ..text("password", Source::Optional) },
        Field { write_only: true, ..text("token_wo", Source::Optional) },
        block("rule", Form::Block, Type::Set, rule),
        block("boot_disk", Form::LoneBlock, Type::List, disk.clone()),
        block("volume", Form::Nested, Type::List, disk),
    ];
    let mut kind = Kind::new("lab_server", 0, Object::new(fields));
    kind.rename_reserved(&Namer::new("lab", [].into_iter()));
    kind
}

/// A configuration or a state of [`server`].
pub fn value(properties: &Properties) -> Cty {
    convert::to_cty(&server().ty, properties).unwrap()
}

/// Reads `boot_disk.0.size_gb`, or `labels.:key` for a map's element.
pub fn attribute_path(text: &str) -> AttributePath {
    let selector = |step: &str| match (step.parse(), step.strip_prefix(':')) {
        (Ok(index), _) => Selector::Index(index),
        (_, Some(key)) => Selector::Key(key.into()),
        _ => Selector::Attribute(step.into()),
    };
    AttributePath { steps: text.split('.').map(|step| Step { selector: Some(selector(step)) }).collect() }
}
