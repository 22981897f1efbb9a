//! Programs as lists of resources, each registered as soon as those that it refers to have been.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use plumb_core::value::UNKNOWN_STRING;
use plumb_core::{Diagnostic, Properties, ProviderRef, Urn, Value, codes};
use plumb_engine::monitor::{
    Alias, AliasSpec, Failure, Kind, Lookup, Registered, Registration, ResourceOptions,
};
use plumb_engine::{Monitor, Program};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Debug, PartialEq)]
enum Link {
    Input(&'static str),
    Parent,
    Provider,
    Providers,
    DependsOn,
    DeletedWith,
    ReplaceWith,
    /// The resource is made inside an `apply` on the other, which runs only once that has an id.
    Within,
    /// The input takes the other's output of the same name. As in some SDKs, one that is missing reads as null.
    Output(&'static str),
}

#[derive(Clone)]
pub struct Spec {
    pub registration: Registration,
    links: Vec<(Link, String)>,
    /// Reads the object with this id.
    get: Option<String>,
}

pub fn urn(kind: &str, name: &str) -> Urn {
    Urn::new("dev", "app", None, kind, name)
}

pub fn thing_urn(name: &str) -> String {
    urn("lab:index:Thing", name).to_string()
}

pub fn resource(kind: Kind, type_token: &str, name: &str) -> Spec {
    Spec { registration: Registration::new(kind, type_token, name), links: Vec::new(), get: None }
}

/// With a generated name.
pub fn thing(name: &str) -> Spec {
    resource(Kind::Custom, "lab:index:Thing", name)
}

/// With a fixed name.
pub fn named(name: &str) -> Spec {
    thing(name).set("name", name)
}

pub fn group(name: &str) -> Spec {
    resource(Kind::Component, "app:index:Group", name)
}

pub fn provider(name: &str) -> Spec {
    resource(Kind::Custom, "pulumi:providers:lab", name)
}

impl Spec {
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.registration.inputs.insert(key.into(), value.into());
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut ResourceOptions)) -> Self {
        change(&mut self.registration.options);
        self
    }

    pub fn delete_first(self) -> Self {
        self.with(|options| options.delete_before_replace = Some(true))
    }

    pub fn get(self, id: &str) -> Self {
        Self { get: Some(id.into()), ..self }
    }

    fn link(mut self, link: Link, to: &str) -> Self {
        self.links.push((link, to.into()));
        self
    }

    /// Sets the input `key` to the id of the resource called `to`.
    pub fn id_of(self, key: &'static str, to: &str) -> Self {
        self.link(Link::Input(key), to)
    }

    pub fn parent(self, to: &str) -> Self {
        self.link(Link::Parent, to)
    }

    pub fn provider(self, to: &str) -> Self {
        self.link(Link::Provider, to)
    }

    pub fn providers(self, to: &str) -> Self {
        self.link(Link::Providers, to)
    }

    pub fn depends_on(self, to: &str) -> Self {
        self.link(Link::DependsOn, to)
    }

    pub fn deleted_with(self, to: &str) -> Self {
        self.link(Link::DeletedWith, to)
    }

    pub fn within(self, to: &str) -> Self {
        self.link(Link::Within, to)
    }

    pub fn output_of(self, key: &'static str, to: &str) -> Self {
        self.link(Link::Output(key), to)
    }

    pub fn was_called(self, name: &str) -> Self {
        self.with(|options| {
            options.aliases.push(Alias::Spec(AliasSpec { name: Some(name.into()), ..Default::default() }))
        })
    }

    pub fn replace_with(self, to: &str) -> Self {
        self.link(Link::ReplaceWith, to)
    }
}

type Answer = Shared<BoxFuture<'static, Result<Registered, Failure>>>;
type Prelude = Arc<dyn Fn(&dyn Monitor) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Listing {
    pub specs: Vec<Spec>,
    /// Runs before any resource is registered.
    pub prelude: Option<Prelude>,
    /// Fails after all have been.
    pub throws: bool,
}

impl<const N: usize> From<[Spec; N]> for Listing {
    fn from(specs: [Spec; N]) -> Self {
        Self { specs: specs.into(), ..Self::default() }
    }
}

async fn register(
    monitor: Arc<dyn Monitor>,
    spec: Spec,
    links: Vec<(Link, Answer)>,
) -> Result<Registered, Failure> {
    let mut registration = spec.registration;
    for (link, answer) in links {
        let Registered { urn, id, outputs, .. } = answer.await?;
        let reference = ProviderRef { urn: urn.clone(), id: id.as_deref().unwrap_or(UNKNOWN_STRING).into() };
        let options = &mut registration.options;
        match link {
            Link::Input(key) => {
                registration.inputs.insert(key.into(), id.map_or(Value::Unknown, Value::from));
                registration.property_dependencies.insert(key.into(), vec![urn]);
            }
            Link::Output(key) => {
                registration.inputs.insert(key.into(), outputs.values.get(key).cloned().unwrap_or_default());
                registration.property_dependencies.insert(key.into(), vec![urn]);
            }
            Link::Within if id.is_none() => {
                return Ok(Registered {
                    urn,
                    id,
                    outputs,
                    result: plumb_engine::monitor::StepResult::Skipped,
                });
            }
            Link::Within => {}
            Link::Parent => registration.parent = Some(urn),
            Link::Provider => options.provider = Some(reference),
            Link::Providers => drop(options.providers.insert("lab".into(), reference)),
            Link::DependsOn => {
                registration.property_dependencies.entry("name".into()).or_default();
                options.depends_on.push(urn);
            }
            Link::DeletedWith => options.deleted_with = Some(urn),
            Link::ReplaceWith => options.replace_with.push(urn),
        }
    }
    let Registration { type_token, name, parent, options, .. } = registration.clone();
    match spec.get {
        Some(id) => {
            monitor
                .look_up(Lookup {
                    type_token,
                    name,
                    id: Some(id),
                    parent,
                    options,
                    properties: registration.inputs,
                    source: None,
                })
                .await
        }
        None => monitor.register(registration).await,
    }
}

#[async_trait]
impl Program for Listing {
    /// Exports each resource's id under its name.
    async fn run(&self, monitor: Arc<dyn Monitor>, _: CancellationToken) -> Result<(), Failure> {
        self.prelude.iter().for_each(|prelude| prelude(&*monitor));
        let root =
            monitor.register(Registration::new(Kind::Component, "pulumi:pulumi:Stack", "app-dev")).await?.urn;
        let mut by_name: HashMap<String, Answer> = HashMap::new();
        let mut answers = Vec::new();
        for mut spec in self.specs.clone() {
            spec.registration.parent = Some(root.clone());
            let links = spec.links.iter().map(|(link, to)| (link.clone(), by_name[to].clone())).collect();
            let name = spec.registration.name.clone();
            let answer = register(monitor.clone(), spec, links).boxed().shared();
            by_name.insert(name, answer.clone());
            answers.push(answer);
        }
        let mut outputs = Properties::new();
        for (spec, answer) in self.specs.iter().zip(join_all(answers).await) {
            let Registered { urn, id, .. } = answer?;
            match spec.registration.kind {
                Kind::Component => monitor.register_outputs(urn, Properties::new()).await?,
                _ => drop(outputs.insert(urn.name().into(), id.map_or(Value::Unknown, Value::from))),
            }
        }
        if self.throws {
            return Err(Diagnostic::error(codes::LOG, "boom").into());
        }
        monitor.register_outputs(root, outputs).await?;
        monitor.finish().await;
        Ok(())
    }
}
