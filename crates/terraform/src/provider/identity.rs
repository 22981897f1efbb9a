//! When two objects are one, and when they cannot exist side by side. Terraform's schemas say neither.

use plumb_core::{Properties, Value};
use plumb_engine::provider::{Identity, Stored};

use crate::schema::Kind;

/// The checked input that lists the properties which were not given but generated.
pub const GENERATED: &str = "__defaults";

/// Providers whose objects exist only in the state.
const LOGICAL: [&str; 4] = ["null", "random", "time", "tls"];
/// Outputs that name an object together with its place.
const ADDRESSES: [&str; 2] = ["arn", "selfLink"];
/// Inputs that two objects cannot share.
const UNIQUE: [&str; 2] = ["filename", "name"];

/// `provider` is the provider's own name.
pub fn identity(provider: &str, kind: &Kind, object: Stored<'_>) -> Identity {
    let text = |key: &str| object.outputs.get(key).filter(|value| !value.is_secret())?.as_str();
    // An `arn` that the program gives is another object's. A version of a secret has that secret's, and its own id.
    let own_arn =
        text("arn").filter(|arn| !arn.is_empty() && kind.ty.field("arn").is_some_and(|arn| !arn.is_input()));
    match (provider, own_arn, text("filename")) {
        _ if LOGICAL.contains(&provider) => Identity::Unshared,
        // A file's id is the hash of its content.
        ("local", _, Some(path)) => Identity::Key(format!("file {}", path.trim_start_matches("./"))),
        (_, Some(arn), _) => Identity::Key(format!("{arn} {}", object.id)),
        _ => Identity::Unknown,
    }
}

/// Whether two sets of outputs have one address. `None` if they do not show one.
pub fn is_same_place(one: &Properties, other: &Properties) -> Option<bool> {
    ADDRESSES.iter().find_map(|key| agree(one, other, key))
}

/// Whether a replacement with these inputs would collide with the old object, or overwrite it and then be deleted.
pub fn would_collide(old_outputs: &Properties, inputs: &Properties) -> bool {
    let generated = inputs.get(GENERATED).and_then(Value::as_array).unwrap_or_default();
    let mut given = UNIQUE.iter().filter(|key| !generated.contains(&Value::from(**key)));
    given.any(|key| agree(old_outputs, inputs, key) == Some(true))
}

/// `None` unless both have the property.
fn agree(one: &Properties, other: &Properties, key: &str) -> Option<bool> {
    Some(one.get(key)?.same_content(other.get(key)?))
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::*;

    #[test]
    fn only_a_name_that_the_program_keeps_collides() {
        let old = props! { "name": "a" };
        assert!(would_collide(&old, &props! { "name": "a" }));
        assert!(!would_collide(&old, &props! { "name": "b" }));
        assert!(!would_collide(&old, &props! { "name": "a", "__defaults": ["name"] }));
    }
}
