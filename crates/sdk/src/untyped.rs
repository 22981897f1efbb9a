//! Resources and functions that need no generated package.

use std::borrow::Borrow;

use serde_json::Value;

use crate::data::Map;
use crate::error::Error;
use crate::input::{Input, Node};
use crate::invoke::{self, InvokeOptions};
use crate::options::Options;
use crate::output::Output;
use crate::package::Package;
use crate::resource::{Handle, Kind, Resource, ResourceType};

/// A resource of any type. The engine checks its inputs against the provider's schema; the compiler cannot.
#[derive(Clone, Copy)]
pub struct CustomResource(Handle);

impl CustomResource {
    /// Declares a resource. Its inputs are usually a [`map!`](crate::map).
    #[track_caller]
    pub fn new(type_token: &str, name: impl Into<String>, inputs: impl Input<Map<Value>>) -> Self {
        Self::with_options(type_token, name, inputs, Options::new())
    }

    /// As [`new`](Self::new), with options.
    #[track_caller]
    pub fn with_options(
        type_token: &str,
        name: impl Into<String>,
        inputs: impl Input<Map<Value>>,
        options: impl Borrow<Options>,
    ) -> Self {
        let Node::Record(inputs) = inputs.into_node() else {
            panic!("the names of a resource's inputs cannot come from an Output: use `plumb::map!`");
        };
        Self(Handle::register(
            ResourceType::bare(type_token, Kind::Custom),
            name.into(),
            inputs,
            options.borrow(),
        ))
    }

    /// The id that the provider gave the object.
    pub fn id(&self) -> Output<String> {
        self.0.id()
    }

    /// An output, by the provider's name for it. [`Output::cast`] gives it a type.
    pub fn output(&self, key: &str) -> Output<Value> {
        self.0.property(key)
    }
}

impl Resource for CustomResource {
    fn handle(&self) -> Handle {
        self.0
    }
}

/// Calls any function of a provider.
#[track_caller]
pub fn invoke(
    token: &str,
    arguments: impl Input<Map<Value>>,
    options: impl Borrow<InvokeOptions>,
) -> Output<Value> {
    invoke::function(Package::ANY, token, arguments.into_node(), options.borrow())
}

/// The outputs of another stack. Those that are secret there are secret here.
#[derive(Clone, Copy)]
pub struct StackReference(Handle);

impl StackReference {
    /// Reads a stack by its name, or by `organization/project/stack`.
    #[track_caller]
    pub fn new(stack: impl Into<String>) -> Self {
        let (of, stack) = (ResourceType::bare("pulumi:pulumi:StackReference", Kind::Custom), stack.into());
        let inputs = [("name".to_owned(), Node::Plain(stack.as_str().into()))].into();
        Self(Handle::read(of, stack.clone(), Node::Plain(stack.into()), inputs, &Options::new()))
    }

    /// An output of the stack, if it has it.
    pub fn get<T>(&self, name: &str) -> Output<Option<T>> {
        self.0.property("outputs").field(name).cast()
    }

    /// An output of the stack, which it must have.
    #[track_caller]
    pub fn require<T>(&self, name: &str) -> Output<T> {
        let absent =
            Error::new(format!("the referenced stack has no output `{name}`: see `plumb stack output`"));
        self.get::<Value>(name).try_map(|value| value.ok_or(absent)).cast()
    }
}

impl Resource for StackReference {
    fn handle(&self) -> Handle {
        self.0
    }
}
