//! What generated crates and this crate's macros are built on. It changes with the generator, and is no API.

use std::collections::BTreeMap;

use serde_json::Value;

pub use crate::data::mismatch;
pub use crate::format::{Argument, PlainArgument, Template, Text};
pub use crate::input::Node;
pub use crate::invoke::{function, method};
pub use crate::package::{Base, Package};
pub use crate::resource::{Kind, ResourceType};
pub use crate::view::Object;

/// The fields that have been set on some arguments.
#[derive(Clone, Default)]
pub struct Fields(pub BTreeMap<String, Node>);

impl Fields {
    pub fn new() -> Self {
        Self::default()
    }

    /// A plain `None` leaves the field as it was, which may be its default.
    pub fn set(mut self, key: &str, value: Node) -> Self {
        if !matches!(value, Node::Plain(Value::Null)) {
            self.0.insert(key.to_owned(), value);
        }
        self
    }

    pub fn set_secret(self, key: &str, value: Node) -> Self {
        match value {
            Node::Plain(Value::Null) => self,
            value => self.set(key, Node::Secret(Box::new(value))),
        }
    }

    pub fn into_node(self) -> Node {
        Node::Record(self.0)
    }

    /// The fields of what a constructor was given.
    #[track_caller]
    pub fn of(arguments: Node) -> BTreeMap<String, Node> {
        match arguments {
            Node::Record(fields) => fields,
            _ => panic!(
                "a resource's arguments cannot be an Output or `None` as a whole: set its fields from outputs"
            ),
        }
    }
}

/// A field's default: the first of these environment variables that is set, or else the schema's JSON.
pub fn default(variables: &[&str], is_text: bool, json: &str) -> Node {
    let parse = |text: String| {
        if is_text { Some(text.into()) } else { serde_json::from_str(&text.to_lowercase()).ok() }
    };
    let from_environment =
        variables.iter().find_map(|name| std::env::var(name).ok().filter(|text| !text.is_empty()));
    Node::Plain(
        from_environment.and_then(parse).or_else(|| serde_json::from_str(json).ok()).unwrap_or_default(),
    )
}

/// The result of a function that returns one value, which the protocol wraps in an object.
#[track_caller]
pub fn single(result: crate::Output<Value>) -> crate::Output<Value> {
    result.map(|result: Value| crate::marks::children(&result).next().cloned()).cast()
}

/// Lets `$given` be given for each of the wanted types.
#[doc(hidden)]
#[macro_export]
macro_rules! accept {
    ($generics:tt $given:ty => $($wanted:ty),+; |$this:ident| $node:expr) => {
        $($crate::accept!(@one $generics $given => $wanted; |$this| $node);)+
    };
    (@one [$($generics:tt)*] $given:ty => $wanted:ty; |$this:ident| $node:expr) => {
        impl<$($generics)*> $crate::Input<$wanted> for $given {
            #[inline]
            fn into_node(self) -> $crate::generated::Node {
                let $this = self;
                $node
            }
        }
    };
}

/// Makes `$name<S>(S)` the type of an object that resources report.
#[doc(hidden)]
#[macro_export]
macro_rules! object {
    ($name:ident $(=> $arguments:ty)?) => {
        impl $crate::generated::Object for $name {
            type Over<_S> = $name<_S>;

            fn over<_S>(source: _S) -> $name<_S> {
                $name(source)
            }
        }

        impl $crate::Data for $name {
            type Optional = Option<Self>;

            #[inline]
            fn decode(value: &$crate::Value) -> ::core::result::Result<Self, String> {
                $crate::generated::known(value).map($name)
            }
        }

        $crate::accept!([] $name => $crate::Value $(, $arguments)?; |this| $crate::generated::Node::Plain(this.0.0));
    };
}

pub fn known(value: &Value) -> Result<crate::Known, String> {
    if value.is_object() { Ok(crate::Known(value.clone())) } else { Err(mismatch("an object", value)) }
}

/// Makes `$name(Handle)` a resource, given its `TYPE`.
#[doc(hidden)]
#[macro_export]
macro_rules! resource {
    ($name:ident($arguments:ty)) => {
        impl $name {
            /// Declares the resource.
            #[track_caller]
            pub fn new(name: impl ::core::convert::Into<String>, args: impl $crate::Input<$arguments>) -> Self {
                Self::with_options(name, args, $crate::Options::new())
            }

            /// Declares the resource, with options.
            #[track_caller]
            pub fn with_options(
                name: impl ::core::convert::Into<String>,
                args: impl $crate::Input<$arguments>,
                options: impl ::core::borrow::Borrow<$crate::Options>,
            ) -> Self {
                let inputs = $crate::generated::Fields::of(args.into_node());
                Self($crate::Handle::register(Self::TYPE, name.into(), inputs, options.borrow()))
            }

            /// The resource's URN.
            #[inline]
            pub fn urn(&self) -> $crate::Output<String> {
                $crate::Resource::urn(self)
            }
        }

        impl $crate::Resource for $name {
            #[inline]
            fn handle(&self) -> $crate::Handle {
                self.0
            }
        }

        impl $crate::Data for $name {
            type Optional = Option<Self>;

            #[inline]
            fn decode(value: &$crate::Value) -> ::core::result::Result<Self, String> {
                $crate::Handle::from_reference(Self::TYPE, value).map(Self)
            }
        }

        $crate::accept!([] $name => $name, $crate::Value; |this| this.0.reference());
    };
}

/// Gives a resource what only those with an object behind them have.
#[doc(hidden)]
#[macro_export]
macro_rules! custom_resource {
    ($name:ident) => {
        impl $name {
            /// Reads an object that the stack does not manage.
            #[track_caller]
            pub fn get(
                name: impl ::core::convert::Into<String>,
                id: impl $crate::Input<String>,
                options: impl ::core::borrow::Borrow<$crate::Options>,
            ) -> Self {
                let known = ::core::default::Default::default();
                Self($crate::Handle::read(Self::TYPE, name.into(), id.into_node(), known, options.borrow()))
            }

            /// The id that the provider gave the object.
            #[inline]
            pub fn id(&self) -> $crate::Output<String> {
                self.0.id()
            }
        }
    };
}

/// Ties the variants of an enum to their values.
#[doc(hidden)]
#[macro_export]
macro_rules! enumeration {
    ($name:ident: $($underlying:ty),+; $($variant:ident = $value:expr),*) => {
        impl $crate::generated::Text for $name {}

        impl $crate::Data for $name {
            type Optional = Option<Self>;

            #[inline]
            fn decode(value: &$crate::Value) -> ::core::result::Result<Self, String> {
                $(if *value == $value {
                    return ::core::result::Result::Ok(Self::$variant);
                })*
                ::core::result::Result::Ok(Self::Unlisted(value.clone()))
            }
        }

        $crate::accept!([] $name => $name, $crate::Value $(, $underlying)+; |this| {
            $crate::generated::Node::Plain(match this {
                $($name::$variant => $crate::Value::from($value),)*
                $name::Unlisted(value) => value,
            })
        });
    };
}

/// Makes an enum of one-field variants readable as the first variant that fits.
#[doc(hidden)]
#[macro_export]
macro_rules! union {
    ($name:ident: $($variant:ident if $test:expr),+) => {
        impl $crate::generated::Text for $name {}

        impl $crate::Data for $name {
            type Optional = Option<Self>;

            #[inline]
            fn decode(value: &$crate::Value) -> ::core::result::Result<Self, String> {
                $(if $crate::generated::has_constants(value, $test)
                    && let ::core::result::Result::Ok(member) = $crate::Data::decode(value)
                {
                    return ::core::result::Result::Ok(Self::$variant(member));
                })+
                ::core::result::Result::Err($crate::generated::mismatch(stringify!($name), value))
            }
        }

        $crate::accept!([] $name => $crate::Value; |this| match this {
            $($name::$variant(member) => $crate::Input::<$crate::Value>::into_node(member),)+
        });
    };
}

/// Whether an object has these values, given as JSON, at these keys. They tell a union's members apart.
pub fn has_constants(value: &Value, constants: &[(&str, &str)]) -> bool {
    constants
        .iter()
        .all(|(key, json)| serde_json::from_str(json).is_ok_and(|constant: Value| value[key] == constant))
}
