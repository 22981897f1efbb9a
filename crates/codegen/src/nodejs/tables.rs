//! What `support/runtime.js` is told of each resource and function.

use std::collections::{BTreeSet, HashMap};

use plumb_core::CollectMap;
use serde_json::{Value, json};

use super::declarations::{method_names, visible_outputs};
use crate::model::{Function, Package, Property, Resource, Returns, Role, Type, keys_where};

pub struct Tables<'a> {
    package: &'a Package,
    /// The input types that have a default, themselves or in an object that they hold.
    with_presets: BTreeSet<usize>,
}

pub fn base_class(role: Role) -> &'static str {
    match role {
        Role::Provider => "ProviderResource",
        Role::Custom => "CustomResource",
        Role::Component => "ComponentResource",
    }
}

/// Joins two tables. The runtime takes a missing entry for an empty one.
fn joined(mut table: Value, extras: Value) -> Value {
    let extras = extras.as_object().into_iter().flatten();
    extras
        .filter(|(_, value)| **value != json!([]) && **value != false)
        .for_each(|(key, value)| table[key] = value.clone());
    table
}

impl<'a> Tables<'a> {
    pub fn new(package: &'a Package) -> Self {
        let (mut holders, mut found) = (HashMap::<usize, Vec<usize>>::new(), Vec::new());
        for (index, named) in package.types.iter().enumerate().filter(|(_, named)| named.is_input) {
            for property in named.properties() {
                found.extend(property.preset.as_ref().map(|_| index));
                if let Type::Named(held) = property.of {
                    holders.entry(held).or_default().push(index);
                }
            }
        }
        let mut with_presets = BTreeSet::new();
        while let Some(index) = found.pop() {
            with_presets.insert(index);
            found.extend(holders.remove(&index).unwrap_or_default());
        }
        Self { package, with_presets }
    }

    /// The defaults of nested objects, by their tokens.
    pub fn presets(&self) -> Value {
        let types = self.with_presets.iter().map(|index| &self.package.types[*index]);
        types.map(|named| (&named.item.token, self.presets_of(named.properties()))).collect_map()
    }

    fn presets_of(&self, properties: &[Property]) -> Value {
        let preset = |property: &Property| {
            let (preset, is_text) = (property.preset.as_ref()?, self.package.is_text(&property.of));
            let table = json!({ "key": property.key, "variables": preset.variables, "value": preset.value });
            Some(joined(table, json!({ "isText": is_text, "isConstant": preset.is_constant })))
        };
        let nested = |property: &Property| match property.of {
            Type::Named(index) if self.with_presets.contains(&index) => {
                Some(json!([property.key, self.package.types[index].item.token]))
            }
            _ => None,
        };
        json!({
            "presets": Value::from_iter(properties.iter().filter_map(preset)),
            "nested": Value::from_iter(properties.iter().filter_map(nested)),
        })
    }

    fn callable(&self, token: &str, inputs: &[Property]) -> Value {
        let table = joined(
            json!({ "token": token, "inputs": keys_where(inputs, |_| true) }),
            self.presets_of(inputs),
        );
        joined(table, json!({ "required": keys_where(inputs, Property::must_be_given) }))
    }

    pub fn function(&self, function: &Function) -> Value {
        let is_single = matches!(function.returns, Returns::Single(_));
        joined(self.callable(&function.item.token, &function.inputs), json!({ "isSingle": is_single }))
    }

    pub fn resource(&self, resource: &Resource) -> Value {
        let mut table = self.callable(&resource.item.token, &resource.inputs);
        table["outputs"] = visible_outputs(resource).map(|output| output.key.as_str()).collect();
        let methods = resource.methods.iter().zip(method_names(resource));
        let extras = json!({
            "base": base_class(resource.role),
            "secretInputs": keys_where(&resource.inputs, |input| input.secret),
            "secretOutputs": resource.secret_outputs(),
            "replaceOnChanges": resource.replace_on_changes(),
            "aliases": resource.aliases,
            "methods": Value::from_iter(methods.map(|(method, name)| joined(self.function(method), json!({ "name": name })))),
        });
        joined(table, extras)
    }
}
