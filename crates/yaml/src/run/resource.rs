//! Registers or reads a resource, and keeps its outputs for those that refer to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use plumb_core::schema::ResourceSchema;
use plumb_core::urn::STACK_REFERENCE;
use plumb_core::value::{Reference, ReferenceId};
use plumb_core::{Properties, ProviderRef, Urn, Value, props};
use plumb_engine::monitor::{
    Alias, AliasParent, AliasSpec, Failure, Invocation, Kind, Lookup, Registered, Registration, StepResult,
};
use plumb_engine::provider::Traced;

use super::evaluate::Scope;
use super::marks::{Marks, distinct, noun};
use super::options::{Given, provider_ref};
use super::{located, shapes};
use crate::fault::Position;
use crate::syntax::expr::Token;
use crate::syntax::template::{Body, Resource};

const GET_RESOURCE: &str = "pulumi:pulumi:getResource";

/// What is known of a resource once the engine has answered.
#[derive(Default)]
pub(super) struct Outputs {
    values: Properties,
    /// Otherwise, an output that is left out is unknown.
    is_complete: bool,
    /// By package: those that an invoke inherits with this resource as its parent.
    providers: BTreeMap<String, ProviderRef>,
}

impl Outputs {
    /// Those of the stack or the component that is being run.
    pub(super) fn of_root(providers: BTreeMap<String, ProviderRef>) -> Self {
        Self { providers, ..Self::default() }
    }

    pub(super) fn get(&self, name: &str) -> &Value {
        self.values.get(name).unwrap_or(if self.is_complete { &Value::Null } else { &Value::Unknown })
    }
}

impl<'a> Scope<'_, 'a> {
    /// Gives a reference to the resource.
    pub(super) async fn declare(
        &self,
        key: &str,
        at: Position,
        resource: &'a Resource,
    ) -> Result<Value, Failure> {
        let resolved = self.run.catalog.resource(&resource.token);
        let kind = if resolved.schema.is_component { Kind::Remote } else { Kind::Custom };
        let mut registration =
            self.registration(kind, &resolved.token, resource.name.as_deref().unwrap_or(key), at);
        registration.options.plugin = resolved.plugin.clone();
        registration.options.provider = self.default_provider(&resource.token);
        let properties = self.optional(resource.properties.as_ref()).await?;
        registration.inputs = inputs(properties, &resolved.schema).map_err(|found| {
            at.bad_value(
                format!("the properties of `{key}` must be a map, not {found}"),
                "write them as `name: value` lines",
            )
        })?;
        shapes::walk(
            &mut registration.inputs,
            &resolved.schema.inputs,
            resolved.types.as_deref(),
            &|value, shape| {
                self.run.quoted.fit(value, shape);
                shapes::drop_typed_nulls(value, shape);
            },
        );
        for (name, expr) in &resource.options {
            let value = if *name == "import" { self.text_value(expr).await } else { self.value(expr).await };
            Given::new(name, expr.at, value?).apply(&mut registration)?;
        }
        apply_schema(&mut registration, &resolved.schema);
        self.name_as_child(&mut registration);
        let id = match &resource.get_id {
            Some(id) => Some(self.text_value(id).await?),
            None if resolved.token == STACK_REFERENCE => {
                Some(registration.inputs.entry("name".into()).or_insert_with(|| key.into()).clone())
            }
            None => None,
        };
        self.submit(registration, id, at).await
    }

    /// A component's resource has the component's name before its own. Pulumi once left that out.
    fn name_as_child(&self, registration: &mut Registration) {
        if self.run.inputs.is_none() {
            return;
        }
        let prefixed = |name: &str| format!("{}-{name}", self.run.root.name());
        let own = std::mem::take(&mut registration.name);
        let is_taken = self.run.loaded.template.declarations.iter().any(|sibling| match &sibling.body {
            Body::Resource(resource) => prefixed(resource.name.as_deref().unwrap_or(&sibling.name)) == own,
            _ => false,
        });
        registration.name = prefixed(&own);
        let parent = AliasParent::Urn(self.run.root.clone());
        let former = Alias::Spec(AliasSpec { name: Some(own), parent, ..AliasSpec::default() });
        registration.options.aliases.extend((!is_taken).then_some(former));
    }

    /// The resource behind `fn::stackReference`, which is read once for each stack.
    pub(super) async fn stack_reference(&self, stack: &str, at: Position) -> Result<Value, Failure> {
        let mut known = self.run.stack_references.lock().await;
        if let Some(reference) = known.get(stack) {
            return Ok(reference.clone());
        }
        let mut registration = self.registration(Kind::Custom, STACK_REFERENCE, stack, at);
        registration.inputs = props! { "name": stack };
        let reference = self.submit(registration, Some(stack.into()), at).await?;
        Ok(known.entry(stack.to_owned()).or_insert(reference).clone())
    }

    fn registration(&self, kind: Kind, token: &str, name: &str, at: Position) -> Registration {
        Registration {
            parent: Some(self.run.root.clone()),
            source: Some(at.in_file(&self.run.loaded.file)),
            ..Registration::new(kind, token, name)
        }
    }

    /// Registers the resource or, if there is an id, reads it.
    async fn submit(
        &self,
        mut registration: Registration,
        id: Option<Value>,
        at: Position,
    ) -> Result<Value, Failure> {
        trace_dependencies(&mut registration);
        let (kind, monitor) = (registration.kind, self.run.monitor);
        let mut providers =
            registration.parent.as_ref().map(|parent| self.providers_of(parent)).unwrap_or_default();
        providers.extend(registration.options.providers.clone());
        providers
            .extend(registration.options.provider.iter().map(|own| (own.package().to_owned(), own.clone())));
        let answer = match id {
            Some(id) => monitor.look_up(lookup(registration, id, at)?).await,
            None => monitor.register(registration).await,
        };
        let Registered { urn, id, outputs, result } = answer.map_err(|failure| located(failure, at))?;
        let is_complete = result == StepResult::Done && !monitor.info().preview;
        self.run
            .outputs
            .lock()
            .insert(urn.clone(), Arc::new(Outputs { values: outputs.values, is_complete, providers }));
        let id = match id {
            Some(id) => ReferenceId::Known(id),
            None if kind == Kind::Remote => ReferenceId::None,
            None => ReferenceId::Unknown,
        };
        let marks = Marks { dependencies: vec![urn.clone()], ..Marks::default() };
        Ok(marks.put(Value::Reference(Box::new(Reference { urn, id, package_version: None }))))
    }

    /// The outputs of one of the program's resources, or of one that a component has handed out.
    pub(super) async fn outputs_of(&self, urn: &Urn) -> Result<Arc<Outputs>, Failure> {
        if let Some(outputs) = self.run.outputs.lock().get(urn) {
            return Ok(outputs.clone());
        }
        let arguments = Traced { values: props! { "urn": urn }, ..Traced::default() };
        let found = self
            .run
            .monitor
            .invoke(Invocation { token: GET_RESOURCE.into(), arguments, ..Invocation::default() })
            .await?;
        let values = found.and_then(|found| found.get("state")?.as_object().cloned());
        let is_complete = values.is_some() && !self.run.monitor.info().preview;
        Ok(Arc::new(Outputs { values: values.unwrap_or_default(), is_complete, providers: BTreeMap::new() }))
    }

    pub(super) fn providers_of(&self, urn: &Urn) -> BTreeMap<String, ProviderRef> {
        self.run.outputs.lock().get(urn).map(|outputs| outputs.providers.clone()).unwrap_or_default()
    }

    /// The provider that is marked `defaultProvider` for the token's package.
    pub(super) fn default_provider(&self, token: &Token) -> Option<ProviderRef> {
        let index = self
            .run
            .graph
            .default_providers
            .get(token.package())
            .filter(|_| token.provided_package().is_none())?;
        if let Value::Reference(reference) = self.run.values[*index].get()?.unwrapped() {
            provider_ref(reference)
        } else {
            None
        }
    }
}

/// Spreads the marks of a computed `properties` over its fields. The error says what it is, if not a map.
fn inputs(properties: Value, schema: &ResourceSchema) -> Result<Properties, &'static str> {
    let mut marks = Marks::default();
    let mut fields = match properties {
        Value::Object(fields) => fields,
        computed => match marks.peel(&computed) {
            Value::Null => Properties::new(),
            Value::Object(fields) => fields.clone(),
            Value::Unknown => schema.inputs.keys().map(|name| (name.clone(), Value::Unknown)).collect(),
            other => return Err(noun(other)),
        },
    };
    for (name, field) in &mut fields {
        let secret = (marks.secret || schema.secret_inputs.contains(name)) && !field.is_null();
        *field = Marks { secret, unknown: false, dependencies: marks.dependencies.clone() }
            .put(std::mem::take(field));
    }
    Ok(fields)
}

/// Does what a generated SDK does for each resource of a type.
fn apply_schema(registration: &mut Registration, schema: &ResourceSchema) {
    let Registration { inputs, options, .. } = registration;
    inputs.extend(schema.constants.iter().map(|(name, constant)| (name.clone(), constant.as_str().into())));
    for (own, implied) in [
        (&mut options.additional_secret_outputs, &schema.secret_outputs),
        (&mut options.replace_on_changes, &schema.replace_on_changes),
    ] {
        own.retain(|name| !implied.contains(name));
        own.extend_from_slice(implied);
    }
    let old_type =
        |token: &String| Alias::Spec(AliasSpec { type_token: Some(token.clone()), ..AliasSpec::default() });
    options.aliases.extend(schema.aliases.iter().map(old_type));
}

/// Moves the dependencies from the inputs to the registration. A remote component gets them in both places.
fn trace_dependencies(registration: &mut Registration) {
    let Registration { kind, inputs, property_dependencies, options, .. } = registration;
    for (name, input) in inputs.iter_mut() {
        let mut dependencies = Vec::new();
        if *kind == Kind::Remote {
            input.clone().lower_outputs(&mut dependencies);
        } else {
            input.lower_outputs(&mut dependencies);
        }
        if !input.is_null() || !dependencies.is_empty() {
            options.depends_on.extend_from_slice(&dependencies);
            property_dependencies.insert(name.clone(), distinct(dependencies));
        }
    }
    options.depends_on = distinct(std::mem::take(&mut options.depends_on));
    inputs.retain(|_, input| !input.is_null());
}

fn lookup(registration: Registration, mut id: Value, at: Position) -> Result<Lookup, Failure> {
    let Registration { type_token, name, parent, inputs, mut options, source, .. } = registration;
    id.lower_outputs(&mut options.depends_on);
    options.depends_on = distinct(options.depends_on);
    let id = match id.unwrapped() {
        Value::String(id) => Some(id.clone()),
        Value::Unknown => None,
        other => {
            let message = format!("the id of `{name}` must be text, not {}", noun(other));
            return Err(at.bad_value(message, "put it in quotes").into());
        }
    };
    Ok(Lookup { type_token, name, id, parent, properties: inputs, options, source })
}
