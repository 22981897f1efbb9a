//! Where each member of a package goes, and which sides of each type are needed.

use regex::Regex;
use serde_json::Value;

use super::Problem;
use crate::model::{Doc, Function, Item, Module, Package, Property, Returns, Type};
use crate::names::{is_among, pascal, snake};
use crate::{Language, go, nodejs, python, rust};

/// Up to this many resources and functions load quickly enough as a whole.
pub const SMALL: usize = 60;

pub struct Layout<'a> {
    format: Option<Regex>,
    renamed: &'a Value,
    reserved: &'static [&'static str],
}

impl<'a> Layout<'a> {
    pub fn new(meta: &Value, languages: &'a Value, language: Language) -> Result<Self, Problem> {
        let format = meta["moduleFormat"].as_str().map(Regex::new).transpose();
        let format = format.map_err(|_| "`meta.moduleFormat` is not a regular expression")?;
        let (for_node, for_python) =
            (&languages["nodejs"]["moduleToPackage"], &languages["python"]["moduleNameOverrides"]);
        let (renamed, reserved) = match language {
            Language::Nodejs => (for_node, nodejs::RESERVED_MODULES),
            Language::Python => (for_python, python::RESERVED_MODULES),
            Language::Go => (&languages["go"]["moduleToPackage"], go::RESERVED_MODULES),
            Language::Rust => (for_python, rust::RESERVED_MODULES),
        };
        Ok(Self { format, renamed, reserved })
    }

    pub fn item(&self, token: &str, doc: Doc) -> Result<Item, Problem> {
        let [_, module, name] = token.split(':').collect::<Vec<_>>()[..] else {
            return Err("its token is not of the form `package:module:Name`".into());
        };
        Ok(Item {
            token: token.to_owned(),
            name: pascal(name),
            module: self.module(module),
            group: None,
            doc,
        })
    }

    fn module(&self, written: &str) -> Module {
        let matched = self.format.as_ref().and_then(|format| format.captures(written)?.get(1));
        let path = matched.map_or(written, |matched| matched.as_str());
        let path = self.renamed[path].as_str().unwrap_or(path);
        // An API group such as `networking.k8s.io` goes by its first label.
        let parts = path.split('/').filter_map(|part| part.split('.').next()).filter(|part| !part.is_empty());
        let parts = parts
            .enumerate()
            .filter(|part| *part != (0, "index"))
            .map(|(_, part)| snake(&part.to_lowercase()));
        parts.map(|name| if is_among(&name, self.reserved) { name + "_" } else { name }).collect()
    }
}

/// A Terraform provider has one module for thousands of resources. Their first words stand in for modules:
/// `S3Bucket`, `getS3Object` and their types are all in the group `s3`.
pub fn split_root(package: &mut Package) {
    let callable = package.items().take(package.resources.len() + package.functions.len());
    if callable.filter(|item| item.module.is_empty()).count() <= SMALL {
        return;
    }
    let resources = package.resources.iter_mut().skip(1).map(|resource| &mut resource.item);
    let functions = package.functions.iter_mut().map(|function| &mut function.item);
    let items = resources.chain(functions).chain(package.types.iter_mut().map(|named| &mut named.item));
    for item in items.filter(|item| item.module.is_empty()) {
        let name = snake(&item.name);
        item.group = name.split('_').find(|word| !["", "get"].contains(word)).map(str::to_owned);
    }
}

/// Marks each type as an input, an output or both, by what leads to it.
pub fn mark_sides(package: &mut Package) {
    const INPUT: bool = true;
    fn reach(of: &Type, side: bool, found: &mut Vec<(usize, bool)>) {
        // In Rust one enum stands for a union on both sides.
        let mut in_union = false;
        of.walk(&mut |part| match part {
            Type::Union(_) => in_union = true,
            Type::Named(index) if in_union => found.extend([(*index, INPUT), (*index, !INPUT)]),
            Type::Named(index) => found.push((*index, side)),
            _ => {}
        });
    }
    fn reach_all(properties: &[Property], side: bool, found: &mut Vec<(usize, bool)>) {
        properties.iter().for_each(|property| reach(&property.of, side, found));
    }
    let mut found = Vec::new();
    for resource in &package.resources {
        reach_all(&resource.inputs, INPUT, &mut found);
        reach_all(&resource.outputs, !INPUT, &mut found);
    }
    let methods = package.resources.iter().flat_map(|resource| &resource.methods);
    for Function { inputs, returns, .. } in package.functions.iter().chain(methods) {
        reach_all(inputs, INPUT, &mut found);
        match returns {
            Returns::Object(outputs) => reach_all(outputs, !INPUT, &mut found),
            Returns::Single(of) => reach(of, !INPUT, &mut found),
        }
    }
    let mut unvisited = 0..package.types.len();
    loop {
        while let Some((index, side)) = found.pop() {
            let named = &mut package.types[index];
            if !std::mem::replace(
                if side == INPUT { &mut named.is_input } else { &mut named.is_output },
                true,
            ) {
                reach_all(named.properties(), side, &mut found);
            }
        }
        // A type that nothing here uses is there for other packages, or for free-form fields.
        let Some(unused) =
            unvisited.find(|&index| !package.types[index].is_input && !package.types[index].is_output)
        else {
            break;
        };
        found.extend([(unused, INPUT), (unused, !INPUT)]);
    }
}
