//! A package as the generators need it: references resolved, text cleaned, and every member given a place.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::CollectMap;
use semver::Version;
use serde_json::{Value, json};

pub struct Package {
    pub name: String,
    pub version: Option<Version>,
    pub description: String,
    pub download_url: Option<String>,
    /// The import path of its published Go SDK.
    pub go_path: Option<String>,
    pub base: Option<Base>,
    pub config: Vec<Property>,
    /// The provider comes first.
    pub resources: Vec<Resource>,
    pub functions: Vec<Function>,
    pub types: Vec<Named>,
}

/// The general plugin that serves a parameterized package.
pub struct Base {
    pub name: String,
    pub version: String,
    pub parameter: Vec<u8>,
}

/// The names of nested modules, in lower case. Empty for the package's root.
pub type Module = Vec<String>;

/// What resources, functions and types have in common.
pub struct Item {
    pub token: String,
    /// The last part of the token, as an identifier in Pascal case.
    pub name: String,
    pub module: Module,
    /// Set in a root module that is too large to be loaded whole: the first word of the name.
    pub group: Option<String>,
    pub doc: Doc,
}

#[derive(Clone, Default)]
pub struct Doc {
    pub text: String,
    pub deprecation: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Provider,
    Custom,
    Component,
}

pub struct Resource {
    pub item: Item,
    pub role: Role,
    pub inputs: Vec<Property>,
    /// Without the URN, and without the id of a resource that has one anyway.
    pub outputs: Vec<Property>,
    pub aliases: Vec<String>,
    pub methods: Vec<Function>,
}

pub struct Function {
    pub item: Item,
    pub inputs: Vec<Property>,
    pub returns: Returns,
}

pub enum Returns {
    Object(Vec<Property>),
    /// The provider wraps it in an object of one field.
    Single(Type),
}

pub struct Named {
    pub item: Item,
    pub shape: Shape,
    pub is_input: bool,
    pub is_output: bool,
}

pub enum Shape {
    Object(Vec<Property>),
    Enum(Type, Vec<Variant>),
}

pub struct Variant {
    pub name: String,
    pub value: Value,
    pub doc: Doc,
}

#[derive(Clone)]
pub struct Property {
    pub key: String,
    pub of: Type,
    pub doc: Doc,
    pub required: bool,
    pub secret: bool,
    /// Takes no outputs.
    pub plain: bool,
    pub replaces: bool,
    pub preset: Option<Box<Preset>>,
}

/// What an input is when it is not given.
#[derive(Clone)]
pub struct Preset {
    /// They come before the value.
    pub variables: Vec<String>,
    pub value: Value,
    pub is_constant: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Any,
    Asset,
    Archive,
    List(Box<Type>),
    Map(Box<Type>),
    /// An index into [`Package::types`].
    Named(usize),
    /// An index into [`Package::resources`].
    Resource(usize),
    /// Two or more distinct members, none of them a union or `Any`.
    Union(Vec<Type>),
}

impl Type {
    /// Visits this type and those that it is written with. It does not look into named types.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match self {
            Self::List(inner) | Self::Map(inner) => inner.walk(visit),
            Self::Union(members) => members.iter().for_each(|member| member.walk(visit)),
            _ => {}
        }
    }
}

impl Property {
    pub fn must_be_given(&self) -> bool {
        self.required && self.preset.is_none()
    }

    pub fn constant(&self) -> Option<&Value> {
        self.preset.as_ref().filter(|preset| preset.is_constant).map(|preset| &preset.value)
    }
}

pub fn keys_where(properties: &[Property], test: impl Fn(&Property) -> bool) -> Vec<&str> {
    properties.iter().filter(|property| test(property)).map(|property| property.key.as_str()).collect()
}

impl Resource {
    pub fn secret_outputs(&self) -> Vec<&str> {
        keys_where(&self.outputs, |output| output.secret)
    }

    pub fn replace_on_changes(&self) -> Vec<&str> {
        let keys: BTreeSet<_> = [&self.inputs, &self.outputs]
            .into_iter()
            .flat_map(|side| keys_where(side, |each| each.replaces))
            .collect();
        keys.into_iter().collect()
    }
}

impl Named {
    pub fn properties(&self) -> &[Property] {
        match &self.shape {
            Shape::Object(properties) => properties,
            Shape::Enum(..) => &[],
        }
    }

    pub fn is_enum(&self) -> bool {
        matches!(self.shape, Shape::Enum(..))
    }
}

impl Package {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        let resources = self.resources.iter().map(|resource| &resource.item);
        resources
            .chain(self.functions.iter().map(|function| &function.item))
            .chain(self.types.iter().map(|named| &named.item))
    }

    /// Whether values of a type are text, so that one from the environment or the config is not JSON.
    pub fn is_text(&self, of: &Type) -> bool {
        match of {
            Type::Named(index) => matches!(self.types[*index].shape, Shape::Enum(Type::String, _)),
            Type::Union(members) => members.iter().any(|member| self.is_text(member)),
            _ => matches!(of, Type::String | Type::Any),
        }
    }

    /// The version that a package manager is told.
    pub fn release(&self) -> Version {
        self.version
            .as_ref()
            .map_or(Version::new(0, 0, 0), |full| Version::new(full.major, full.minor, full.patch))
    }

    /// How an SDK tells a language host, and its own support code, which plugin it needs.
    pub fn plugin_manifest(&self) -> Value {
        let mut manifest = json!({ "resource": true, "name": self.name, "version": self.version, "server": self.download_url });
        if let Some(base) = &self.base {
            let value = BASE64_STANDARD.encode(&base.parameter);
            manifest["parameterization"] =
                json!({ "name": self.name, "version": self.version, "value": value });
            (manifest["name"], manifest["version"]) = (json!(base.name), json!(base.version));
        }
        manifest
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, value.clone()))
            .collect_map()
    }
}

/// These modules and all of their ancestors, each with the names of its children.
pub fn module_tree<'a>(
    modules: impl IntoIterator<Item = &'a Module>,
) -> BTreeMap<&'a [String], BTreeSet<&'a str>> {
    let mut tree = BTreeMap::from([(&[][..], BTreeSet::new())]);
    for module in modules {
        tree.entry(module).or_default();
        for (depth, child) in module.iter().enumerate() {
            tree.entry(&module[..depth]).or_default().insert(child.as_str());
        }
    }
    tree
}
