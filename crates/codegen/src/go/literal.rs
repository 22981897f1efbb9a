//! A resource and its inputs as Go code, for the published SDK of its package or a generated one.

use std::collections::BTreeMap;

use plumb_core::{Properties, Value};

use super::layout::{Base, Layout, fields};
use super::{import_path, package_name};
use crate::Language;
use crate::model::{Module, Named, Property, Shape, Type};
use crate::names::quote;

/// Writes a value that has no type of its own here, or a secret, given the keys that lead to it.
pub type Untyped<'a> = &'a mut dyn FnMut(&Value, &[String]) -> String;

pub struct Literal<'a, 'u> {
    layout: &'a Layout<'a>,
    untyped: Untyped<'u>,
    keys: Vec<String>,
    /// The paths of the packages that the code uses, by their names in it.
    pub imports: BTreeMap<String, String>,
}

fn block(open: String, members: Vec<String>) -> String {
    let lines: String =
        members.iter().map(|member| format!("\n\t{},", member.replace('\n', "\n\t"))).collect();
    format!("{open}{{{lines}{}}}", if lines.is_empty() { "" } else { "\n" })
}

impl Layout<'_> {
    /// What a program calls a module. With its package's name first, it is no module of another package.
    fn alias(&self, module: &Module) -> String {
        package_name(self.package, &Module::new()) + &module.concat()
    }

    /// The names that a program's variables must not hide.
    pub fn aliases(&self) -> impl Iterator<Item = String> {
        self.scopes.keys().map(|module| self.alias(module))
    }
}

impl<'a, 'u> Literal<'a, 'u> {
    pub fn new(layout: &'a Layout<'a>, untyped: Untyped<'u>) -> Self {
        Self { layout, untyped, keys: Vec::new(), imports: BTreeMap::new() }
    }

    /// The constructor and its arguments. `None` if the schema lacks the type, or a value does not fit it.
    pub fn resource(&mut self, token: &str, inputs: &Properties) -> Option<(String, String)> {
        let mut resources = self.layout.package.resources.iter().zip(&self.layout.resources);
        let (resource, names) = resources.find(|(resource, _)| resource.item.token == token)?;
        let module = &resource.item.module;
        let name = format!("&{}Args", self.qualified(module, &names.own));
        Some((self.qualified(module, &names.new), self.object(name, &resource.inputs, inputs, module)?))
    }

    fn qualified(&mut self, module: &Module, name: &str) -> String {
        let package = self.layout.package;
        let root = package.go_path.clone().unwrap_or_else(|| Language::Go.dependency(&package.name));
        let alias = self.layout.alias(module);
        self.imports.insert(alias.clone(), import_path(&root, module));
        format!("{alias}.{name}")
    }

    fn object(
        &mut self,
        name: String,
        properties: &[Property],
        given: &Properties,
        from: &Module,
    ) -> Option<String> {
        let (fields, mut members) = (fields(properties).0, Vec::new());
        for (key, value) in given.iter().filter(|(key, value)| !key.starts_with("__") && !value.is_null()) {
            let (field, property) =
                fields.iter().find(|(_, property)| property.key == *key && !property.plain)?;
            members.push(format!("{field}: {}", self.member(key, value, &property.of, from)?));
        }
        Some(block(name, members))
    }

    fn member(&mut self, key: &str, value: &Value, ty: &Type, from: &Module) -> Option<String> {
        self.keys.push(key.to_owned());
        let text = self.value(value, ty, from);
        self.keys.pop();
        text
    }

    fn named(&mut self, index: usize) -> String {
        self.qualified(&self.layout.package.types[index].item.module, &self.layout.types[index])
    }

    fn value(&mut self, value: &Value, ty: &Type, from: &Module) -> Option<String> {
        let (go, types) = (self.layout.of(ty, from), &self.layout.package.types);
        let mut collection = |inner: &Type| match inner {
            Type::Named(index) => self.named(*index) + go.layers[0],
            _ => go.stem(true, |_| String::new()),
        };
        Some(match (ty, value) {
            (Type::Any | Type::Union(_), _) => (self.untyped)(value, &self.keys),
            (Type::String | Type::Number | Type::Boolean, Value::Secret(_)) => {
                (self.untyped)(value, &self.keys)
            }
            (Type::List(inner) | Type::Map(inner), _) if go.base == Base::Any && **inner != Type::Any => {
                return None;
            }
            (Type::List(inner), Value::Array(items)) => {
                let name = collection(inner);
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(at, item)| self.member(&at.to_string(), item, inner, from));
                block(name, items.collect::<Option<_>>()?)
            }
            (Type::Map(inner), Value::Object(entries)) => {
                let name = collection(inner);
                let entry = |(key, entry): (&String, _)| {
                    Some(format!("{}: {}", quote(key), self.member(key, entry, inner, from)?))
                };
                block(name, entries.iter().map(entry).collect::<Option<_>>()?)
            }
            (Type::Named(index), _) => match (&types[*index], value) {
                (Named { shape: Shape::Enum(of, _), .. }, _) => {
                    format!("{}({})", self.named(*index), scalar(value, of)?)
                }
                (Named { shape: Shape::Object(properties), item, .. }, Value::Object(given))
                    if go.base != Base::Any =>
                {
                    let name = format!("&{}Args", self.named(*index));
                    self.object(name, properties, given, &item.module)?
                }
                _ => return None,
            },
            _ => format!("{}({})", go.stem(true, |_| String::new()), scalar(value, ty)?),
        })
    }
}

fn scalar(value: &Value, ty: &Type) -> Option<String> {
    let fits = match (ty, value) {
        (Type::Integer, Value::Number(number)) => number.fract() == 0.0,
        (Type::Number, Value::Number(number)) => number.is_finite(),
        _ => matches!((ty, value), (Type::String, Value::String(_)) | (Type::Boolean, Value::Bool(_))),
    };
    fits.then(|| value.to_masked_json().to_string())
}
