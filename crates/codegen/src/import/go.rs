//! Resources as the constructors of a Go SDK take them.

use plumb_core::schema::Shape;
use plumb_core::urn::package_of;
use plumb_core::{Resource, Value};

use super::{Place, Writer};
use crate::go::Literal;
use crate::names::quote;

impl Writer<'_> {
    /// `None` if there is no SDK whose types fit the inputs.
    pub(super) fn typed_go(&mut self, resource: &Resource, variable: &str) -> Option<String> {
        let token = resource.urn.type_token();
        let layout = self.layouts.iter().find(|layout| layout.package.name == package_of(token))?;
        // Writing a secret claims a config key, so the fit is tried first.
        Literal::new(layout, &mut |_, _| String::new()).resource(token, &resource.inputs)?;
        let mut untyped = |value: &Value, keys: &[String]| {
            let (label, input) = (format!("{variable} {}", keys.join(" ")), String::new());
            self.value(
                value,
                &Place { schema: None, shape: Shape::Any, label, input, depth: 0, is_root: false },
            )
        };
        let mut literal = Literal::new(layout, &mut untyped);
        let (new, arguments) = literal.resource(token, &resource.inputs)?;
        let mut imports = literal.imports;
        self.imports.append(&mut imports);
        self.typed.insert(resource.urn.clone());
        let (name, options) = (quote(resource.urn.name()), self.go_options(resource));
        Some(format!(
            "{variable}, err := {new}(ctx, {name}, {arguments}{options})\nif err != nil {{\n\treturn err\n}}\n_ = {variable}\n"
        ))
    }

    pub(super) fn go_options(&self, resource: &Resource) -> String {
        self.options(resource).iter().map(|(key, value)| format!(", pulumi.{key}({value})")).collect()
    }

    pub(super) fn go_imports(&self) -> String {
        let lines: String =
            self.imports.iter().map(|(name, path)| format!("\t{name} {}\n", quote(path))).collect();
        if lines.is_empty() { lines } else { format!("import (\n{lines})\n\n") }
    }
}
