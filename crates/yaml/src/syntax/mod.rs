//! From text to a template: `tree` reads the YAML, `expr` its expressions, and `template` its declarations.

pub(crate) mod expr;
pub(crate) mod interpolation;
mod record;
pub(crate) mod template;
pub(crate) mod tree;
