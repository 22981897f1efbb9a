//! Reads a schema in Pulumi's JSON format into the model.

mod layout;
mod spec;
mod text;

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use layout::Layout;
pub use layout::SMALL;
use percent_encoding::percent_decode_str;
use plumb_core::Diagnostic;
use plumb_core::package::parse_version;
use semver::Version;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use spec::{
    FunctionSpec, MemberSpec, Members, PackageSpec, ParameterizationSpec, Properties, PropertySpec,
    VariantSpec,
};

use crate::model::{
    Base, Function, Named, Package, Preset, Property, Resource, Returns, Role, Shape, Type, Variant,
};
use crate::names::pascal;
use crate::{Language, codes};

type Problem = String;

/// Which package a schema describes.
pub struct Identity {
    /// Safe in a path and in an identifier.
    pub name: String,
    pub version: Option<Version>,
    /// It adds types to another package's provider.
    pub is_extension: bool,
}

/// Reads no more than a schema's name and version.
pub fn identify(schema: &str) -> Result<Identity, Diagnostic> {
    with_spec(schema, |spec| identity(&spec))
}

pub fn read(schema: &str, language: Language) -> Result<Package, Diagnostic> {
    let mut package = with_spec(schema, |spec| package(spec, language))?;
    layout::split_root(&mut package);
    layout::mark_sides(&mut package);
    Ok(package)
}

fn with_spec<T>(
    schema: &str,
    read: impl FnOnce(PackageSpec<'_>) -> Result<T, Problem>,
) -> Result<T, Diagnostic> {
    let spec = serde_json::from_str(plumb_base::text::without_bom(schema)).map_err(|error| error.to_string());
    spec.and_then(read).map_err(|problem| {
        Diagnostic::error(codes::UNUSABLE_SCHEMA, format!("the schema cannot be used: {problem}"))
            .remedy("mend the schema, or tell the provider's authors")
    })
}

fn identity(spec: &PackageSpec<'_>) -> Result<Identity, Problem> {
    let name = spec.name.clone();
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    if !is_plain || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return Err(format!(
            "its `name` is {name:?}, and must be a letter followed by letters, digits, `-` or `_`"
        ));
    }
    let version = spec.version.as_deref().filter(|text| !text.is_empty());
    let version =
        version.map(|text| parse_version(text).ok_or(format!("{text:?} is not a version"))).transpose()?;
    Ok(Identity { name, version, is_extension: spec.extension.is_some() })
}

fn package(spec: PackageSpec<'_>, language: Language) -> Result<Package, Problem> {
    let Identity { name, version, .. } = identity(&spec)?;
    let mut resources = vec![(format!("pulumi:providers:{name}"), spec.provider.unwrap_or_default())];
    for (token, member) in &spec.resources {
        resources.push((token.clone(), parse(member).map_err(|problem| within(token, problem))?));
    }
    resources.retain(|(_, resource)| !resource.is_overlay);
    let methods: HashSet<_> =
        resources.iter().flat_map(|(_, resource)| resource.methods.values().cloned()).collect();
    let reader = Reader {
        layout: Layout::new(&spec.meta, &spec.language, language)?,
        type_indexes: spec.types.keys().map(String::as_str).zip(0..).collect(),
        resource_indexes: resources.iter().map(|(token, _)| token.clone()).zip(0..).collect(),
        types: &spec.types,
        functions: &spec.functions,
    };

    let types = spec
        .types
        .iter()
        .map(|(token, member)| reader.named(token, member).map_err(|problem| within(token, problem)));
    let resources = resources
        .into_iter()
        .map(|(token, spec)| reader.resource(&token, spec).map_err(|problem| within(&token, problem)));
    let functions = spec.functions.keys().filter(|token| !methods.contains(*token));
    Ok(Package {
        types: types.collect::<Result<_, _>>()?,
        resources: resources.collect::<Result<_, _>>()?,
        functions: functions
            .filter_map(|token| reader.function(token).transpose())
            .collect::<Result<_, _>>()?,
        config: reader.properties(spec.config.unwrap_or_default().variables, &BTreeSet::new())?,
        go_path: (spec.language["go"]["importBasePath"].as_str().map(str::to_owned))
            .filter(|_| spec.parameterization.is_none()),
        base: spec.parameterization.map(base).transpose()?,
        description: text::clean(spec.description),
        download_url: spec.download_url.filter(|url| !url.is_empty()),
        name,
        version,
    })
}

fn base(spec: ParameterizationSpec) -> Result<Base, Problem> {
    let parameter = BASE64_STANDARD.decode(spec.parameter.unwrap_or_default());
    let parameter = parameter.map_err(|_| "`parameterization.parameter` is not base64")?;
    Ok(Base {
        name: spec.base_provider.name,
        version: spec.base_provider.version.unwrap_or_default(),
        parameter,
    })
}

fn parse<T: DeserializeOwned>(member: &RawValue) -> Result<T, Problem> {
    serde_json::from_str(member.get()).map_err(|error| format!("{error} of its definition"))
}

fn within(place: &str, problem: Problem) -> Problem {
    format!("in {place:?}: {problem}")
}

struct Reader<'a> {
    layout: Layout<'a>,
    type_indexes: HashMap<&'a str, usize>,
    resource_indexes: HashMap<String, usize>,
    types: &'a Members<'a>,
    functions: &'a Members<'a>,
}

impl Reader<'_> {
    fn resource(&self, token: &str, spec: MemberSpec) -> Result<Resource, Problem> {
        let mut item = self.layout.item(token, text::doc(spec.description, spec.deprecation_message))?;
        let role = match (token.starts_with("pulumi:providers:"), spec.is_component) {
            (true, _) => Role::Provider,
            (_, true) => Role::Component,
            _ => Role::Custom,
        };
        if role == Role::Provider {
            (item.name, item.module) = ("Provider".to_owned(), Vec::new());
        }
        let mut outputs = self.properties(spec.properties, &spec.required)?;
        outputs.retain(|output| output.key != "urn" && (output.key != "id" || role == Role::Component));
        let mut methods = Vec::new();
        for (name, token) in &spec.methods {
            let Some(mut method) = self.function(token)? else { continue };
            method.item.name = pascal(name);
            method.inputs.retain(|input| input.key != "__self__");
            methods.push(method);
        }
        let aliases = spec.aliases.iter().filter_map(|alias| alias["type"].as_str().or(alias.as_str()));
        let inputs = self.properties(spec.input_properties, &spec.required_inputs)?;
        Ok(Resource { item, role, inputs, outputs, aliases: aliases.map(str::to_owned).collect(), methods })
    }

    fn function(&self, token: &str) -> Result<Option<Function>, Problem> {
        let read = || {
            let spec: FunctionSpec = parse(self.functions.get(token).ok_or("there is no such function")?)?;
            let inputs = spec.inputs.unwrap_or_default();
            let function = Function {
                item: self.layout.item(token, text::doc(spec.description, spec.deprecation_message))?,
                inputs: self.properties(inputs.properties, &inputs.required)?,
                returns: spec
                    .outputs
                    .map_or(Ok(Returns::Object(Vec::new())), |outputs| self.returns(&outputs))?,
            };
            Ok(Some(function).filter(|_| !spec.is_overlay))
        };
        read().map_err(|problem| within(token, problem))
    }

    fn returns(&self, spec: &RawValue) -> Result<Returns, Problem> {
        let as_type: PropertySpec = parse(spec)?;
        let referred =
            as_type.reference.as_deref().and_then(|reference| self.types.get(&type_token(reference)?));
        let object: MemberSpec = parse(referred.copied().unwrap_or(spec))?;
        let is_other = as_type.additional_properties.is_some()
            || !as_type.one_of.is_empty()
            || (as_type.reference.is_some() && referred.is_none());
        if is_other || object.kind.as_deref().is_some_and(|kind| kind != "object") {
            return Ok(Returns::Single(self.type_of(&as_type)?));
        }
        Ok(Returns::Object(self.properties(object.properties, &object.required)?))
    }

    fn named(&self, token: &str, spec: &RawValue) -> Result<Named, Problem> {
        let spec: MemberSpec = parse(spec)?;
        let shape = match (spec.variants, spec.kind.as_deref()) {
            (Some(variants), kind) => {
                let of = kind.and_then(scalar).ok_or("an enum must be of strings, numbers or booleans")?;
                let variants =
                    variants.into_iter().map(|spec| variant(spec, &of)).collect::<Result<_, _>>()?;
                Shape::Enum(of, variants)
            }
            (None, None | Some("object")) => Shape::Object(self.properties(spec.properties, &spec.required)?),
            (None, Some(_)) => return Err("a named type must be an object or an enum".into()),
        };
        let item = self.layout.item(token, text::doc(spec.description, spec.deprecation_message))?;
        Ok(Named { item, shape, is_input: false, is_output: false })
    }

    fn properties(&self, specs: Properties, required: &BTreeSet<String>) -> Result<Vec<Property>, Problem> {
        let property = |(key, spec): (String, PropertySpec)| {
            let of = self.type_of(&spec).map_err(|problem| within(&key, problem))?;
            let is_constant = !spec.constant.is_null();
            let value = if is_constant { spec.constant } else { spec.default };
            let variables = spec.default_info.unwrap_or_default().environment;
            let has_preset = !value.is_null() || !variables.is_empty();
            Ok(Property {
                required: required.contains(&key),
                key,
                of,
                doc: text::doc(spec.description, spec.deprecation_message),
                secret: spec.secret,
                plain: spec.plain,
                replaces: spec.replace_on_changes,
                preset: has_preset.then(|| Box::new(Preset { variables, value, is_constant })),
            })
        };
        specs.into_iter().map(property).collect()
    }

    fn type_of(&self, spec: &PropertySpec) -> Result<Type, Problem> {
        if let Some(reference) = &spec.reference {
            // Published schemas refer to types that they lack, such as an ARN, and give a plain type beside it.
            let found = self.referred(reference).or_else(|| scalar(spec.kind.as_deref()?));
            return found.ok_or_else(|| format!("{reference:?} refers to nothing in the schema"));
        }
        if !spec.one_of.is_empty() {
            return spec
                .one_of
                .iter()
                .map(|member| self.type_of(member))
                .collect::<Result<_, _>>()
                .map(union);
        }
        let inner = |spec: &Option<Box<PropertySpec>>, otherwise| {
            spec.as_ref().map_or(Ok(otherwise), |spec| self.type_of(spec)).map(Box::new)
        };
        match spec.kind.as_deref() {
            None => Ok(Type::Any),
            Some("array") => inner(&spec.items, Type::Any).map(Type::List),
            Some("object") => inner(&spec.additional_properties, Type::String).map(Type::Map),
            Some(kind) => scalar(kind).ok_or_else(|| format!("{kind:?} is not a type")),
        }
    }

    fn referred(&self, reference: &str) -> Option<Type> {
        match reference {
            "pulumi.json#/Asset" => Some(Type::Asset),
            "pulumi.json#/Archive" => Some(Type::Archive),
            "#/provider" => Some(Type::Resource(0)),
            // Free-form JSON, or a member of another package.
            _ if !reference.starts_with('#') => Some(Type::Any),
            _ => match reference.strip_prefix("#/resources/") {
                Some(token) => self.resource_indexes.get(&unescape(token)).copied().map(Type::Resource),
                None => self.type_indexes.get(&*type_token(reference)?).copied().map(Type::Named),
            },
        }
    }
}

fn unescape(token: &str) -> String {
    percent_decode_str(token).decode_utf8_lossy().into_owned()
}

fn type_token(reference: &str) -> Option<String> {
    reference.strip_prefix("#/types/").map(unescape)
}

fn scalar(kind: &str) -> Option<Type> {
    match kind {
        "string" => Some(Type::String),
        "integer" => Some(Type::Integer),
        "number" => Some(Type::Number),
        "boolean" => Some(Type::Boolean),
        _ => None,
    }
}

fn union(members: Vec<Type>) -> Type {
    let flat = members
        .into_iter()
        .flat_map(|member| if let Type::Union(inner) = member { inner } else { vec![member] });
    let mut members = Vec::from_iter(flat.collect::<BTreeSet<_>>());
    match members.len() {
        _ if members.contains(&Type::Any) => Type::Any,
        1 => members.remove(0),
        _ => Type::Union(members),
    }
}

fn variant(spec: VariantSpec, of: &Type) -> Result<Variant, Problem> {
    let value = spec.value;
    let fits = match of {
        Type::String => value.is_string(),
        Type::Integer => value.is_i64(),
        Type::Number => value.is_number(),
        _ => value.is_boolean(),
    };
    if !fits {
        return Err(format!("the value {value} is not of the enum's type"));
    }
    let name = spec.name.unwrap_or_else(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let name = if name == "*" { "Asterisk".to_owned() } else { name };
    Ok(Variant { name, value, doc: text::doc(spec.description, spec.deprecation_message) })
}
