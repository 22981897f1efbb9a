//! Names, literals and docstrings in Python.

use std::collections::BTreeMap;

use crate::model::{Doc, Property};
use crate::names::{Scope, snake};

pub const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except exec \
    finally for from global if import in is lambda nonlocal not or pass print raise return try while with yield";
/// What every generated file imports.
const IMPORTS: &str = "MYPY _builtins _enum _root _t _te _utilities pulumi";

pub const RESERVED_MODULES: &[&str] = &[KEYWORDS, IMPORTS, "config outputs"];
pub const RESERVED_ITEMS: &[&str] = RESERVED_MODULES;
pub const RESERVED_FIELDS: &[&str] = &[KEYWORDS, IMPORTS];
pub const RESERVED_PARAMETERS: &[&str] = &[KEYWORDS, IMPORTS, "opts"];
pub const RESERVED_ON_RESOURCES: &[&str] = &[
    KEYWORDS,
    IMPORTS,
    "_name _protect _provider _providers _type _version get get_provider opts resource_name",
];

/// A property with its name in Python.
pub type Field<'a> = (String, &'a Property);

/// Names properties. A key that is both an input and an output of a resource gets one name.
pub struct FieldNames {
    pub scope: Scope,
    by_key: BTreeMap<String, String>,
}

impl FieldNames {
    pub fn reserving(reserved: &'static [&'static str]) -> Self {
        Self { scope: Scope::reserving(reserved), by_key: BTreeMap::new() }
    }

    pub fn of<'a>(&mut self, properties: &'a [Property]) -> Vec<Field<'a>> {
        let mut name = |key: &String| {
            self.by_key.entry(key.clone()).or_insert_with(|| self.scope.claim(&snake(key))).clone()
        };
        properties.iter().map(|property| (name(&property.key), property)).collect()
    }
}

pub fn boolean(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

/// A docstring on lines of its own, preceded by a line break. Empty if there is nothing to say.
pub fn docstring(doc: &Doc, indent: &str) -> String {
    let deprecation = doc.deprecation.iter().map(|message| format!("\n\nDeprecated: {message}"));
    let text = deprecation.fold(doc.text.clone(), |text, line| text + &line);
    if text.is_empty() {
        return text;
    }
    let text = text
        .trim_start()
        .replace('\\', r"\\")
        .replace("\"\"\"", r#"\"\"\""#)
        .replace('\n', &format!("\n{indent}"));
    format!("\n{indent}\"\"\"\n{indent}{text}\n{indent}\"\"\"")
}
