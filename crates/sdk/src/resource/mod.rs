//! Resources, as a program holds them.

mod request;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;

pub(crate) use request::{resolve_fields, source_position};
use serde_json::{Value, json};

use crate::context::context;
use crate::data::mismatch;
use crate::error::{Error, Failed};
use crate::input::{Node, Traced};
use crate::options::Options;
use crate::output::Output;
use crate::package::Package;
use crate::promise::Promise;
use crate::{invoke, marks, wire};

const PROVIDER_PREFIX: &str = "pulumi:providers:";

/// A resource or a component. All of them are `Copy`.
pub trait Resource {
    /// What identifies the resource. A type that wraps a [`Component`](crate::Component) returns that one's.
    fn handle(&self) -> Handle;

    /// The resource's URN.
    fn urn(&self) -> Output<String> {
        self.handle().output(|state| state.urn.as_str().into()).cast()
    }
}

impl<R: Resource> Resource for &R {
    fn handle(&self) -> Handle {
        R::handle(self)
    }
}

/// A resource that is a provider.
pub trait ProviderResource: Resource {}

impl<P: ProviderResource> ProviderResource for &P {}

/// Who makes a resource.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An object that a provider manages.
    Custom,
    /// A component that the program fills.
    Component,
    /// A component that a provider fills.
    Remote,
}

/// What the schema says of a type of resource.
#[derive(Clone, Copy)]
pub struct ResourceType<'a> {
    /// The package that has the type.
    pub package: &'static Package,
    /// As in `package:module:Name`.
    pub token: &'a str,
    /// Who makes it.
    pub kind: Kind,
    /// The outputs that are always secret.
    pub secret_outputs: &'static [&'static str],
    /// The inputs whose change always replaces it.
    pub replace_on_changes: &'static [&'static str],
    /// The tokens that the type has had.
    pub aliases: &'static [&'static str],
}

impl<'a> ResourceType<'a> {
    pub(crate) fn bare(token: &'a str, kind: Kind) -> Self {
        Self {
            package: Package::ANY,
            token,
            kind,
            secret_outputs: &[],
            replace_on_changes: &[],
            aliases: &[],
        }
    }
}

/// The identity of a declared resource.
#[derive(Clone, Copy)]
pub struct Handle(&'static Declared);

struct Declared {
    kind: Kind,
    token: String,
    /// The providers for this resource and its descendants, by package.
    providers: BTreeMap<String, Handle>,
    children: RefCell<Vec<Handle>>,
    state: Promise<State>,
}

/// What the engine answered.
#[derive(Default)]
pub(crate) struct State {
    pub urn: String,
    /// Unknown until the object exists, and null for a component.
    pub id: Value,
    outputs: Value,
    dependencies: BTreeMap<String, wire::Urns>,
    /// Whether an output that is left out is unknown, not absent.
    partial: bool,
}

/// The package whose provider serves a token.
pub(crate) fn package_of(token: &str) -> &str {
    token.strip_prefix(PROVIDER_PREFIX).unwrap_or_else(|| token.split(':').next().unwrap_or_default())
}

impl Handle {
    #[doc(hidden)]
    #[track_caller]
    pub fn register(
        of: ResourceType<'_>,
        name: String,
        inputs: BTreeMap<String, Node>,
        options: &Options,
    ) -> Self {
        let request = request::Declaration::new(of, name, options, Some(Location::caller()));
        Self::declare(request, |request| request.register(inputs))
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn read(
        of: ResourceType<'_>,
        name: String,
        id: Node,
        known: BTreeMap<String, Node>,
        options: &Options,
    ) -> Self {
        let request = request::Declaration::new(of, name, options, Some(Location::caller()));
        Self::declare(request, |request| request.read(id, known))
    }

    pub(crate) fn root(name: String) -> Self {
        let of = ResourceType::bare("pulumi:pulumi:Stack", Kind::Component);
        let request = request::Declaration::new(of, name, &Options::new(), None);
        Self::declare(request, |request| request.register(BTreeMap::new()))
    }

    fn declare<F>(request: request::Declaration, send: impl FnOnce(request::Declaration) -> F) -> Self
    where
        F: Future<Output = Result<State, Failed>> + 'static,
    {
        let (kind, token, parent) = (request.kind, request.token.clone(), request.options.parent);
        let handle = Self::new(kind, token, request.providers.clone(), Promise::spawn(send(request)));
        parent.inspect(|parent| parent.0.children.borrow_mut().push(handle));
        handle
    }

    fn new(kind: Kind, token: String, providers: BTreeMap<String, Self>, state: Promise<State>) -> Self {
        Self(Box::leak(Box::new(Declared { kind, token, providers, children: RefCell::default(), state })))
    }

    /// The resource that a reference in some output stands for.
    #[doc(hidden)]
    pub fn from_reference(of: ResourceType<'_>, reference: &Value) -> Result<Self, String> {
        let urn = reference["urn"].as_str().ok_or_else(|| mismatch("a resource", reference))?.to_owned();
        let id = reference.get("id").map(|id| if id == "" { marks::unknown() } else { id.clone() });
        let state = Promise::spawn(async move {
            let found = invoke::built_in("pulumi:pulumi:getResource", json!({ "urn": urn })).await?;
            let (outputs, partial) = (found["state"].clone(), context().settings.preview);
            Ok(State { urn, id: id.unwrap_or_default(), outputs, partial, ..State::default() })
        });
        Ok(Self::new(of.kind, of.token.to_owned(), BTreeMap::new(), state))
    }

    pub(crate) async fn state(self) -> Result<&'static State, Failed> {
        self.0.state.get().await
    }

    fn output(self, part: fn(&State) -> Value) -> Output<Value> {
        Output::spawn(async move {
            let state = self.state().await?;
            Ok(Traced { value: part(state), dependencies: [state.urn.clone()].into() })
        })
    }

    #[doc(hidden)]
    pub fn id(self) -> Output<String> {
        self.output(|state| state.id.clone()).cast()
    }

    #[doc(hidden)]
    pub fn property(self, key: &str) -> Output<Value> {
        let key = key.to_owned();
        Output::spawn(async move {
            let state = self.state().await?;
            let absent = || if state.partial { marks::unknown() } else { Value::Null };
            let others = state.dependencies.get(&key).into_iter().flat_map(|others| &others.urns);
            let dependencies = others.chain([&state.urn]).cloned().collect();
            Ok(Traced { value: state.outputs.get(&key).cloned().unwrap_or_else(absent), dependencies })
        })
    }

    /// This resource as the value of a property.
    #[doc(hidden)]
    pub fn reference(self) -> Node {
        Node::Pending(self.output(|state| {
            let mut reference = json!({ marks::SIGNATURE: marks::REFERENCE, "urn": state.urn });
            if !state.id.is_null() {
                reference["id"] = if marks::is_unknown(&state.id) { "".into() } else { state.id.clone() };
            }
            reference
        }))
    }

    pub(crate) fn package(self) -> &'static str {
        package_of(&self.0.token)
    }

    /// The provider that this resource hands down for a package. A provider is its own.
    pub(crate) fn provider_for(self, package: &str) -> Option<Self> {
        let is_it = self.0.token.strip_prefix(PROVIDER_PREFIX) == Some(package);
        if is_it { Some(self) } else { self.0.providers.get(package).copied() }
    }

    /// Fails the program if this provider cannot serve a token: falling back to the default provider could
    /// mean another account.
    pub(crate) fn check_serves(self, token: &str, location: &Location<'_>) {
        let (given, wanted) = (self.package(), package_of(token));
        if given != wanted {
            let message = format!("`{token}` needs a provider of `{wanted}`, and was given one of `{given}`");
            context().fail(Error::at(location, message));
        }
    }

    /// What it means to depend on these: a component stands for what it holds at this moment.
    pub(crate) fn expand(resources: &[Self]) -> Vec<Self> {
        let (mut found, mut left) = (Vec::new(), resources.to_vec());
        while let Some(resource) = left.pop() {
            if resource.0.kind == Kind::Component {
                left.extend(resource.0.children.borrow().iter());
            } else {
                found.push(resource);
            }
        }
        found
    }
}

pub(crate) async fn urns_of(
    resources: impl IntoIterator<Item = &Handle>,
) -> Result<BTreeSet<String>, Failed> {
    let mut urns = BTreeSet::new();
    for resource in resources {
        urns.insert(resource.state().await?.urn.clone());
    }
    Ok(urns)
}

/// How requests name a provider. Empty means the default one.
pub(crate) async fn provider_reference(provider: Option<Handle>) -> Result<String, Failed> {
    let Some(provider) = provider else { return Ok(String::new()) };
    let state = provider.state().await?;
    Ok(format!("{}::{}", state.urn, state.id.as_str().unwrap_or_default()))
}
