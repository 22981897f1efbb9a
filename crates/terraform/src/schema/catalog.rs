//! A package's types by their tokens. Each is decoded when it is first used.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use plumb_core::guard::fields::nearest_spelling;
use plumb_core::schema::{Fields, ResourceSchema, Schema, Shape};
use plumb_core::{CollectMap, Diagnostic, codes as core_codes};
use prost::Message;
use prost::bytes::Bytes;

use super::{Field, Object, Source, Type, decode};
use crate::codes;
use crate::naming::{Namer, camel_case};
use crate::wire::{self, Protocol};

/// A resource type, a data source, or the provider's settings.
pub struct Kind {
    /// Terraform's name: `random_pet`.
    pub name: String,
    /// The version of the state's layout.
    pub version: i64,
    /// Always an object.
    pub ty: Type,
    pub description: String,
    pub deprecated: bool,
}

impl Kind {
    pub(super) fn new(name: &str, version: i64, object: Object) -> Self {
        Self {
            name: name.to_owned(),
            version,
            ty: Type::Object(object),
            description: String::new(),
            deprecated: false,
        }
    }

    /// The attribute that holds the resource's id, if it has one that is always set and may be shown.
    pub fn id_field(&self) -> Option<&Field> {
        self.ty
            .field("id")
            .filter(|id| matches!(id.ty, Type::String) && id.source != Source::Optional && !id.sensitive)
    }

    /// The attribute that gets a generated name when the program gives none.
    pub fn name_field(&self) -> Option<&Field> {
        self.ty.field("name").filter(|name| matches!(name.ty, Type::String) && name.is_input())
    }

    /// Finds other property names for `id`, `urn` and `pulumi`. A plain computed `id` is the resource's own.
    pub(super) fn rename_reserved(&mut self, namer: &Namer) {
        let Type::Object(object) = &mut self.ty else { return };
        for position in 0..object.fields.len() {
            let field = &object.fields[position];
            if field.name == "id" && !field.is_input() && matches!(field.ty, Type::String) {
                continue;
            }
            let mut substitutes = namer.substitutes(&self.name, &field.name).into_iter();
            if let Some(free) = substitutes.find(|name| object.field(name).is_none()) {
                object.fields[position].property = camel_case(&free);
            }
        }
    }
}

struct Entry {
    name: String,
    encoded: Bytes,
    kind: OnceLock<Option<Kind>>,
    shape: OnceLock<Arc<ResourceSchema>>,
}

impl Entry {
    fn new(name: String, encoded: &Bytes) -> Self {
        Self { name, encoded: encoded.clone(), kind: OnceLock::new(), shape: OnceLock::new() }
    }
}

pub struct Catalog {
    pub protocol: Protocol,
    pub capabilities: wire::ServerCapabilities,
    namer: Namer,
    settings: Entry,
    meta: Entry,
    resources: BTreeMap<String, Entry>,
    data_sources: BTreeMap<String, Entry>,
}

impl Catalog {
    /// Only the types whose names pass `wanted` get tokens.
    pub fn new(
        package: &str,
        protocol: Protocol,
        schemas: &wire::Schemas,
        wanted: impl Fn(&str) -> bool,
    ) -> Self {
        let namer = Namer::new(package, schemas.resources.keys().map(String::as_str));
        let entries = |tokens: BTreeMap<String, String>, encoded: &BTreeMap<String, Bytes>| {
            let entries =
                tokens.into_iter().map(|(token, name)| (token, Entry::new(name.clone(), &encoded[&name])));
            entries.collect_map()
        };
        let resources = schemas.resources.keys().map(String::as_str).filter(|name| wanted(name));
        let data_sources = schemas.data_sources.keys().map(String::as_str).filter(|name| wanted(name));
        Self {
            protocol,
            capabilities: schemas.capabilities.unwrap_or_default(),
            settings: Entry::new(package.to_owned(), &schemas.provider),
            meta: Entry::new(package.to_owned(), &schemas.provider_meta),
            resources: entries(namer.resource_tokens(resources), &schemas.resources),
            data_sources: entries(namer.function_tokens(data_sources), &schemas.data_sources),
            namer,
        }
    }

    pub fn package(&self) -> &str {
        &self.namer.package
    }

    pub fn settings(&self) -> Result<&Kind, Diagnostic> {
        self.kind(&self.settings, |_| {})
    }

    /// Whether the provider expects a `provider_meta` value with each call.
    pub fn takes_meta(&self) -> bool {
        !self.meta.encoded.is_empty()
    }

    pub fn resource_kind(&self, token: &str) -> Result<&Kind, Diagnostic> {
        self.kind(self.find(&self.resources, "resource", token)?, |kind| kind.rename_reserved(&self.namer))
    }

    pub fn data_source_kind(&self, token: &str) -> Result<&Kind, Diagnostic> {
        self.kind(self.find(&self.data_sources, "function", token)?, |_| {})
    }

    /// Each resource type's token, and Terraform's name for it.
    pub fn resource_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.resources.iter().map(|(token, entry)| (token.as_str(), entry.name.as_str()))
    }

    pub(super) fn function_tokens(&self) -> impl Iterator<Item = &str> {
        self.data_sources.keys().map(String::as_str)
    }

    fn find<'a>(
        &self,
        among: &'a BTreeMap<String, Entry>,
        what: &str,
        token: &str,
    ) -> Result<&'a Entry, Diagnostic> {
        among.get(token).ok_or_else(|| {
            let message = format!("the Terraform provider of `{}` has no {what} `{token}`", self.package());
            fn member(token: &str) -> &str {
                token.rsplit(':').next().unwrap_or_default()
            }
            let meant = nearest_spelling(member(token), among.keys().map(|known| member(known)));
            let nearest = among.keys().find(|known| Some(member(known)) == meant);
            let error = Diagnostic::error(codes::UNKNOWN_TERRAFORM_TYPE, message)
                .remedy(format!("`plumb package get-schema {}` lists its tokens", self.package()));
            nearest
                .into_iter()
                .fold(error, |error, near| error.note(format!("the nearest spelling is `{near}`")))
        })
    }

    fn kind<'a>(&self, entry: &'a Entry, finish: impl FnOnce(&mut Kind)) -> Result<&'a Kind, Diagnostic> {
        let decode = || {
            let schema = wire::Schema::decode(entry.encoded.clone()).ok()?;
            let block = schema.block.unwrap_or_default();
            let mut kind = Kind::new(&entry.name, schema.version, decode::block(&block, self.protocol)?);
            (kind.description, kind.deprecated) = (block.description, block.deprecated);
            finish(&mut kind);
            Some(kind)
        };
        entry.kind.get_or_init(decode).as_ref().ok_or_else(|| {
            Diagnostic::error(
                core_codes::INVALID_SCHEMA,
                format!("the schema of `{}` is unreadable", entry.name),
            )
            .remedy("try another version of the provider")
        })
    }
}

impl Schema for Catalog {
    fn resource(&self, token: &str) -> Option<Arc<ResourceSchema>> {
        let (entry, kind) = if token.strip_prefix("pulumi:providers:") == Some(self.package()) {
            (&self.settings, self.settings().ok()?)
        } else {
            (self.resources.get(token)?, self.resource_kind(token).ok()?)
        };
        Some(entry.shape.get_or_init(|| Arc::new(resource_schema(kind.ty.fields()))).clone())
    }

    /// Terraform's types cannot be recursive, so every shape is given in place.
    fn named(&self, _token: &str) -> Option<Arc<Shape>> {
        None
    }

    fn has_function(&self, token: &str) -> bool {
        self.data_sources.contains_key(token)
    }

    fn resource_tokens(&self) -> Vec<String> {
        self.resources.keys().cloned().collect()
    }
}

fn resource_schema(fields: &[Field]) -> ResourceSchema {
    let properties = |test: fn(&Field) -> bool| {
        fields.iter().filter(|field| test(field)).map(|field| field.property.clone()).collect()
    };
    ResourceSchema {
        inputs: input_shapes(fields),
        outputs: properties(|_| true),
        secret_outputs: properties(Field::is_secret),
        secret_inputs: properties(|field| field.is_secret() && field.is_input()),
        write_only: properties(|field| field.write_only),
        ..ResourceSchema::default()
    }
}

fn input_shapes(fields: &[Field]) -> Fields {
    let inputs = fields.iter().filter(|field| field.is_input());
    inputs.map(|field| (field.property.clone(), shape(field.shown_type()))).collect_map()
}

fn shape(ty: &Type) -> Shape {
    match ty {
        Type::String => Shape::Text,
        Type::Bool | Type::Number => Shape::Leaf,
        Type::Dynamic | Type::Tuple(_) => Shape::Any,
        Type::List(element) | Type::Set(element) => Shape::List(shape(element).into()),
        Type::Map(element) => Shape::Map(shape(element).into()),
        Type::Object(object) => Shape::Object(input_shapes(&object.fields)),
    }
}
