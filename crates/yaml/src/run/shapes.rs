//! A resource's inputs, beside the shapes that its schema gives them.

use plumb_core::schema::{Fields, Schema, Shape};
use plumb_core::{Properties, Value};

/// Shows `visit` each part of `fields` that has a shape, without its marks, before the parts inside it.
pub(super) fn walk(
    fields: &mut Properties,
    shapes: &Fields,
    types: Option<&dyn Schema>,
    visit: &impl Fn(&mut Value, &Shape),
) {
    for (key, field) in fields {
        shapes.get(key).inspect(|shape| walk_value(field, shape, types, visit));
    }
}

fn walk_value(
    value: &mut Value,
    shape: &Shape,
    types: Option<&dyn Schema>,
    visit: &impl Fn(&mut Value, &Shape),
) {
    let named =
        if let Shape::Named(token) = shape { types.and_then(|types| types.named(token)) } else { None };
    let (shape, value) = (named.as_deref().unwrap_or(shape), value.unwrapped_mut());
    visit(value, shape);
    match (shape, value) {
        (Shape::List(shape), Value::Array(items)) => {
            items.iter_mut().for_each(|item| walk_value(item, shape, types, visit));
        }
        (Shape::Map(shape), Value::Object(entries)) => {
            entries.values_mut().for_each(|entry| walk_value(entry, shape, types, visit));
        }
        (Shape::Object(shapes), Value::Object(fields)) => walk(fields, shapes, types, visit),
        _ => {}
    }
}

/// A field that is null is left out, as in Pulumi's runtime. In free-form data, such as a chart's values, it has a meaning.
pub(super) fn drop_typed_nulls(value: &mut Value, shape: &Shape) {
    match (shape, value) {
        (Shape::Map(inner), _) if **inner == Shape::Any => {}
        (Shape::Object(_) | Shape::Map(_), Value::Object(fields)) => {
            fields.retain(|_, field| !field.is_null())
        }
        (Shape::OneOf(_), Value::Object(fields)) => drop_nulls(fields),
        _ => {}
    }
}

/// Leaves out each field that is null, at any depth.
pub(super) fn drop_nulls(fields: &mut Properties) {
    fields.retain(|_, field| !field.is_null());
    for field in fields.values_mut() {
        field.rewrite(&mut |value| {
            if let Value::Object(fields) = value {
                fields.retain(|_, field| !field.is_null());
            }
        });
    }
}
