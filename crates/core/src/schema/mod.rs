//! What Plumb needs to know of a package's schema: which fields exist, and where.

mod index;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use index::SchemaIndex;

/// The structure of a value. Scalar types are the provider's to check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// Anything goes, at any depth.
    Any,
    /// A string, or an enum of strings.
    Text,
    /// Anything else that has no fields: a number, boolean, asset or reference.
    Leaf,
    /// A list whose items have this shape.
    List(Box<Shape>),
    /// An object with keys of the user's choosing.
    Map(Box<Shape>),
    /// An object with these fields and no others.
    Object(Fields),
    /// The shape that [`Schema::named`] gives for this token. Recursive types need it.
    Named(String),
    /// A union.
    OneOf(Vec<Shape>),
}

/// The fields of an object, by name.
pub type Fields = BTreeMap<String, Shape>;

/// What the schema says of one resource type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceSchema {
    /// What a program may set.
    pub inputs: Fields,
    /// The names of what the provider reports.
    pub outputs: Vec<String>,
    /// Outputs that are always secret.
    pub secret_outputs: Vec<String>,
    /// Inputs that the provider takes and, by design, never reports back.
    pub write_only: Vec<String>,
    /// Inputs that the schema itself says can also be declared as resources of their own.
    pub also_standalone: Vec<String>,
    /// The provider builds it from other resources.
    pub is_component: bool,
    /// This and the next three are what a generated SDK applies by itself, and YAML programs take from here.
    pub secret_inputs: Vec<String>,
    /// Types that the resource had before.
    pub aliases: Vec<String>,
    /// Properties whose change replaces the object.
    pub replace_on_changes: Vec<String>,
    /// Inputs that always have the same value.
    pub constants: BTreeMap<String, String>,
}

/// A package's schema. Each look-up costs only the part that it names.
pub trait Schema: Send + Sync {
    /// `pulumi:providers:<package>` gives the provider's own settings.
    fn resource(&self, token: &str) -> Option<Arc<ResourceSchema>>;
    /// The type that a [`Shape::Named`] stands for.
    fn named(&self, token: &str) -> Option<Arc<Shape>>;
    /// Whether the package has this function.
    fn has_function(&self, token: &str) -> bool;

    /// Whether a function's result is one value, which the wire carries in an object with a single field.
    fn returns_bare_value(&self, _token: &str) -> bool {
        false
    }

    /// Every resource type, to suggest a spelling after an error.
    fn resource_tokens(&self) -> Vec<String> {
        Vec::new()
    }
}
