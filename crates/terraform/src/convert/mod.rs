//! Between a program's values and a provider's.

mod delta;
mod from_cty;
mod state;
mod to_cty;

pub use from_cty::{from_cty, mark_sensitive};
use plumb_core::PropertyPath;
pub use state::{Reach, State, StoredState, is_stored, stored_reach};
pub use to_cty::{settings_to_cty, to_cty};

use crate::schema::{Form, Type};
use crate::wire::AttributePath;
use crate::wire::attribute_path::step::Selector;

/// The program's path for a provider's, as far as the schema can follow it.
pub fn property_path(ty: &Type, path: &AttributePath) -> PropertyPath {
    let (mut ty, mut at, mut lone) = (ty, PropertyPath::default(), false);
    for selector in path.steps.iter().filter_map(|step| step.selector.as_ref()) {
        (at, ty, lone) = match (selector, ty) {
            (Selector::Attribute(name), _) => match ty.field(name) {
                Some(field) => (at.key(&field.property), &field.ty, field.form == Form::LoneBlock),
                None => break,
            },
            (Selector::Index(_), Type::List(element) | Type::Set(element)) if lone => (at, &**element, false),
            (Selector::Index(index), Type::List(element)) => (at.index(*index as usize), &**element, false),
            (Selector::Key(key), Type::Map(element)) => (at.key(key), &**element, false),
            _ => break,
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::example::{attribute_path, server};

    #[test]
    fn a_providers_path_is_given_in_the_programs_names() {
        let shown = |path| property_path(&server().ty, &attribute_path(path)).to_string();
        assert_eq!(shown("boot_disk.0.size_gb"), "bootDisk.sizeGb");
        assert_eq!(shown("volume.2.size_gb"), "volumes[2].sizeGb");
        assert_eq!(shown("labels.:a-b"), r#"labels["a-b"]"#);
        assert_eq!(shown("rule.1.port"), "rules");
    }
}
