//! What a provider says of its types, with Pulumi's name beside each of Terraform's.

mod catalog;
mod decode;
#[cfg(test)]
pub mod example;
pub mod index;
mod package;

use plumb_core::value::MAX_DEPTH;
use plumb_core::value::json::parse_bounded;
use serde_json::Value as Json;

pub use catalog::{Catalog, Kind};

use crate::naming::{camel_case, plural};

#[derive(Clone, Debug)]
pub enum Type {
    Bool,
    Number,
    String,
    /// Each value brings its own type.
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Object),
}

/// A block, a nested attribute or a plain object type.
#[derive(Clone, Debug, Default)]
pub struct Object {
    /// Sorted by name.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// Terraform's name: `cors_rule`.
    pub name: String,
    /// The program's name: `corsRules`.
    pub property: String,
    pub ty: Type,
    pub source: Source,
    pub form: Form,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
    pub description: String,
}

/// Who gives a field its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Required,
    Optional,
    /// The provider, unless the program does.
    Either,
    Provider,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One value to the provider, whatever it holds.
    Attribute,
    /// An attribute whose own attributes may be computed.
    Nested,
    /// Empty, not null, when left out, if it is a collection.
    Block,
    /// A list or set of at most one block, which a program writes without the list.
    LoneBlock,
    /// A block that is there even when left out.
    Group,
}

impl Type {
    /// Reads a type in cty's JSON notation.
    pub fn parse(json: &[u8]) -> Option<Self> {
        Self::from_json(&parse_bounded(json, 2 * MAX_DEPTH).ok()?)
    }

    fn from_json(json: &Json) -> Option<Self> {
        let (kind, inner) =
            json.as_str().map_or((json[0].as_str(), &json[1]), |kind| (Some(kind), &Json::Null));
        let element = || Self::from_json(inner).map(Box::new);
        Some(match kind? {
            "bool" => Self::Bool,
            "number" => Self::Number,
            "string" => Self::String,
            "dynamic" => Self::Dynamic,
            "list" => Self::List(element()?),
            "set" => Self::Set(element()?),
            "map" => Self::Map(element()?),
            "tuple" => Self::Tuple(inner.as_array()?.iter().map(Self::from_json).collect::<Option<_>>()?),
            "object" => {
                let fields =
                    inner.as_object()?.iter().map(|(name, ty)| Some(Field::new(name, Self::from_json(ty)?)));
                Self::Object(Object::new(fields.collect::<Option<_>>()?))
            }
            _ => return None,
        })
    }

    /// The type of a collection's elements.
    pub fn element(&self) -> Option<&Type> {
        if let Self::List(element) | Self::Set(element) | Self::Map(element) = self {
            Some(element)
        } else {
            None
        }
    }

    /// The fields of an object. Other types have none.
    pub fn fields(&self) -> &[Field] {
        if let Self::Object(object) = self { &object.fields } else { &[] }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        if let Self::Object(object) = self { object.field(name) } else { None }
    }

    pub fn has_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic)
            || self.element().is_some_and(Self::has_dynamic)
            || self.fields().iter().any(|field| field.ty.has_dynamic())
    }
}

impl Object {
    /// Gives each field its property name: a list's is a plural, unless a sibling has that name.
    pub fn new(mut fields: Vec<Field>) -> Self {
        fields.sort_by(|left, right| left.name.cmp(&right.name));
        let mut object = Self { fields };
        for position in 0..object.fields.len() {
            let field = &object.fields[position];
            let is_list = matches!(field.shown_type(), Type::List(_) | Type::Set(_));
            let many = is_list.then(|| plural(&field.name)).filter(|many| object.field(many).is_none());
            object.fields[position].property = camel_case(many.as_ref().unwrap_or(&field.name));
        }
        object
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        let position = self.fields.binary_search_by(|field| field.name.as_str().cmp(name)).ok()?;
        self.fields.get(position)
    }
}

impl Field {
    /// An optional attribute. [`Object::new`] gives it its property name.
    fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.to_owned(),
            property: String::new(),
            ty,
            source: Source::Optional,
            form: Form::Attribute,
            sensitive: false,
            write_only: false,
            deprecated: false,
            description: String::new(),
        }
    }

    /// The type as a program writes it.
    pub fn shown_type(&self) -> &Type {
        self.ty.element().filter(|_| self.form == Form::LoneBlock).unwrap_or(&self.ty)
    }

    pub fn is_required(&self) -> bool {
        self.source == Source::Required
    }

    pub fn is_input(&self) -> bool {
        self.source != Source::Provider
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.source, Source::Either | Source::Provider)
    }

    pub fn is_secret(&self) -> bool {
        self.sensitive || self.write_only
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_named_in_the_plural_unless_that_name_is_taken() {
        let json =
            br#"["object",{"cors_rule":["list","string"],"tag":["set","string"],"tags":["map","string"]}]"#;
        let ty = Type::parse(json).unwrap();
        let properties: Vec<_> = ty.fields().iter().map(|field| field.property.as_str()).collect();
        assert_eq!(properties, ["corsRules", "tag", "tags"]);
    }

    #[test]
    fn what_is_no_type_is_refused() {
        for json in [r#""float""#, r#"["list"]"#, r#""list""#, "[]", "{", r#"["object",[]]"#] {
            assert!(Type::parse(json.as_bytes()).is_none(), "{json}");
        }
    }
}
