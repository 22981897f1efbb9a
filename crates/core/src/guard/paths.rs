//! Nothing is silently dropped: the paths in a resource's options are checked against its schema.

use super::fields::nearest_spelling;
use crate::path::Segment;
use crate::schema::{ResourceSchema, Schema, Shape};
use crate::{Diagnostic, Properties, PropertyPath, codes};

/// The warning for a `path`, given to `option`, that names no field of the resource.
pub fn stray(
    schema: &dyn Schema,
    resource: &ResourceSchema,
    option: &str,
    path: &str,
    inputs: &Properties,
) -> Option<Diagnostic> {
    let parsed = PropertyPath::parse_or_key(path);
    let root = parsed.root_key()?;
    if root.starts_with(['#', '_']) || root == "id" || parsed.get(inputs).is_some() {
        return None;
    }
    let (word, nearest) = match resource.inputs.get(root) {
        Some(shape) => first_stray(schema, shape.clone(), &parsed.0[1..])?,
        None if resource.outputs.iter().any(|output| output == root) => return None,
        None => {
            let known = resource.inputs.keys().chain(&resource.outputs).map(String::as_str);
            (root, nearest_spelling(root, known).map(str::to_owned))
        }
    };
    let remedy = nearest.map_or("correct the path, or remove it".into(), |nearest| {
        format!("did you mean `{nearest}`? Paths use the schema's spelling")
    });
    let message = format!("`{path}` in `{option}` has no effect, as there is no field `{word}`");
    Some(Diagnostic::warning(codes::IGNORE_CHANGES, message).remedy(remedy))
}

/// The first key of `rest` that the object it leads into lacks, with its nearest spelling there.
fn first_stray<'a>(
    schema: &dyn Schema,
    mut shape: Shape,
    rest: &'a [Segment],
) -> Option<(&'a str, Option<String>)> {
    for segment in rest {
        if let Shape::Named(token) = &shape {
            shape = (*schema.named(token)?).clone();
        }
        shape = match (shape, segment) {
            (Shape::Object(mut fields), Segment::Key(key)) => match fields.remove(key) {
                Some(inner) => inner,
                None => {
                    return Some((
                        key,
                        nearest_spelling(key, fields.keys().map(String::as_str)).map(str::to_owned),
                    ));
                }
            },
            (Shape::List(inner), Segment::Index(_) | Segment::Any) | (Shape::Map(inner), _) => *inner,
            _ => return None,
        };
    }
    None
}
