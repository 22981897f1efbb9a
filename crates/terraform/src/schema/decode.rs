//! Reads the schema of one type from the provider's own bytes.

use prost::Message;
use prost::bytes::Bytes;

use super::{Field, Form, Object, Source, Type};
use crate::wire::{self, Nesting, Protocol};

pub fn block(block: &wire::Block, protocol: Protocol) -> Option<Object> {
    let attributes = block.attributes.iter().map(|bytes| attribute(bytes, protocol));
    let blocks = block.blocks.iter().map(|nested| nested_block(nested, protocol));
    attributes.chain(blocks).collect::<Option<_>>().map(Object::new)
}

fn attribute(bytes: &Bytes, protocol: Protocol) -> Option<Field> {
    let head = wire::Attribute::decode(bytes.clone()).ok()?;
    let (nested, write_only) = match protocol {
        Protocol::V5 => (None, wire::AttributeTail5::decode(bytes.clone()).ok()?.write_only),
        Protocol::V6 => {
            wire::AttributeTail6::decode(bytes.clone()).map(|tail| (tail.nested, tail.write_only)).ok()?
        }
    };
    let (ty, form) = match nested {
        None => (Type::parse(&head.r#type)?, Form::Attribute),
        Some(nested) => {
            let fields = nested.attributes.iter().map(|bytes| attribute(bytes, protocol));
            (nest(Object::new(fields.collect::<Option<_>>()?), nested.nesting())?, Form::Nested)
        }
    };
    let source = match (head.required, head.optional, head.computed) {
        (true, ..) => Source::Required,
        (_, _, false) => Source::Optional,
        (_, true, true) => Source::Either,
        (_, false, true) => Source::Provider,
    };
    let wire::Attribute { name, description, sensitive, deprecated, .. } = head;
    Some(Field { source, form, sensitive, write_only, deprecated, description, ..Field::new(&name, ty) })
}

fn nested_block(nested: &wire::NestedBlock, protocol: Protocol) -> Option<Field> {
    let empty = wire::Block::default();
    let inner = nested.block.as_ref().unwrap_or(&empty);
    Some(Field {
        source: if nested.min_items > 0 { Source::Required } else { Source::Optional },
        form: match nested.nesting() {
            Nesting::Group => Form::Group,
            Nesting::List | Nesting::Set if nested.max_items == 1 => Form::LoneBlock,
            _ => Form::Block,
        },
        deprecated: inner.deprecated,
        description: inner.description.clone(),
        ..Field::new(&nested.name, nest(block(inner, protocol)?, nested.nesting())?)
    })
}

fn nest(object: Object, nesting: Nesting) -> Option<Type> {
    let object = Type::Object(object);
    match nesting {
        Nesting::Single | Nesting::Group => Some(object),
        Nesting::List => Some(Type::List(object.into())),
        Nesting::Set => Some(Type::Set(object.into())),
        Nesting::Map => Some(Type::Map(object.into())),
        Nesting::Invalid => None,
    }
}
