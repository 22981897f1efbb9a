//! When two objects are one, and when they cannot exist side by side. Terraform's schemas say neither.

use plumb_core::{Properties, Value};
use plumb_engine::provider::Stored;

use crate::convert::MISSING_ID;

/// The checked input that lists the properties which were not given but generated.
pub const GENERATED: &str = "__defaults";

/// Ids that every object of a type has.
const PLACEHOLDERS: [&str; 3] = [MISSING_ID, "none", "-"];
/// Outputs that tell objects of one id apart: a table's id is only its name, and a file's its content.
const LOCATIONS: [&str; 4] = ["arn", "filename", "region", "selfLink"];
/// Inputs that two objects cannot share.
const UNIQUE: [&str; 2] = ["filename", "name"];

/// Whether two entries with one id stand for one object.
pub fn same_object(one: Stored<'_>, other: Stored<'_>) -> bool {
    if PLACEHOLDERS.contains(&one.id) {
        let mut keys = one.outputs.keys().chain(other.outputs.keys()).filter(|key| !key.starts_with("__"));
        return keys.all(|key| agree(one.outputs, other.outputs, key) == Some(true));
    }
    LOCATIONS.iter().all(|key| agree(one.outputs, other.outputs, key) != Some(false))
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
    fn an_id_is_an_identity_unless_it_is_a_placeholder_or_the_places_differ() {
        let same = |id, one: Properties, other: Properties| {
            same_object(
                Stored { id, inputs: &one, outputs: &one },
                Stored { id, inputs: &other, outputs: &other },
            )
        };
        assert!(same("bucket", props! { "policy": "a", "region": "r" }, props! { "policy": "b" }));
        assert!(!same("table", props! { "region": "east" }, props! { "region": "west" }));
        assert!(!same(MISSING_ID, props! { "size": 1 }, props! { "size": 1, "zone": "a" }));
        assert!(same(MISSING_ID, props! { "size": 1, "__meta": "" }, props! { "size": 1 }));
    }

    #[test]
    fn only_a_name_that_the_program_keeps_collides() {
        let old = props! { "name": "a" };
        assert!(would_collide(&old, &props! { "name": "a" }));
        assert!(!would_collide(&old, &props! { "name": "b" }));
        assert!(!would_collide(&old, &props! { "name": "a", "__defaults": ["name"] }));
    }
}
