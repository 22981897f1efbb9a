//! Requests that a provider answers with no step: functions, methods and remote components.

use std::sync::Arc;

use plumb_core::deletes::Gap;
use plumb_core::guard::{Guard, unreadable};
use plumb_core::urn::package_of;
use plumb_core::value::{self, ReferenceId, UNKNOWN_STRING};
use plumb_core::{Diagnostic, Properties, ProviderRef, Urn, Value, codes};

use super::Requests;
use crate::monitor::{Invocation, PluginChoice, Registered, Registration, StepResult};
use crate::provider::{ConstructRequest, Constructed, Provider, Traced};
use crate::run::builtin::stack_reference;
use crate::run::check::stringified_outputs;
use crate::run::registry::Stage;
use crate::run::slow::waiting_for;
use crate::run::steps::{Steps, answer, locate};
use crate::run::{Done, Stop};

impl Requests {
    /// The provider for a request, or `None` if that provider has not been made in this run.
    async fn callee(
        &self,
        reference: &ProviderRef,
        plugin: &PluginChoice,
        user: &Urn,
    ) -> Done<Option<Arc<dyn Provider>>> {
        let Steps { progress, registry, providers, .. } = &self.steps;
        let is_absent = matches!(registry.stage(&reference.urn), Some(Stage::Failed | Stage::LeftOut));
        let provider = match providers.instance(reference) {
            Err(_) if is_absent => return Ok(None),
            instance => providers.ready(&*instance?, user).await.inspect_err(|stop| {
                if matches!(stop, Stop::Blocked) {
                    progress.fail(Stop::Blocked);
                }
            })?,
        };
        if let Some(extension) = plugin.extension() {
            provider.extend(extension).await?;
        }
        Ok(Some(provider))
    }

    async fn vet_arguments(&self, invocation: &mut Invocation) -> Done {
        let arguments = &mut invocation.arguments.values;
        self.take_in(arguments).await?;
        unreadable::refuse(arguments)?;
        let place = |(guard, finding): (Guard, Diagnostic)| {
            (
                guard,
                finding
                    .at_source(invocation.source.clone())
                    .note(format!("in the arguments of {}", invocation.token)),
            )
        };
        self.steps.progress.raise_all(
            stringified_outputs(arguments, None, self.runtime_under(None)).into_iter().map(place),
            true,
        )
    }

    /// The program gets no result for `token`. In a preview that is the ordinary unknown.
    fn note_no_result(&self, token: &str) {
        match self.steps.config.is_preview() {
            true => self.steps.registry.note_unknowns(),
            false => self.steps.registry.note_gap(Gap::NotCalled(token.to_owned())),
        }
    }

    /// The provider that the parent of a function call passes on.
    fn inherited_provider(&self, invocation: &Invocation) -> Option<ProviderRef> {
        let inherited = self.steps.registry.inherited_options(invocation.parent.as_ref()?)?;
        let package = invocation.plugin.provider_package(&invocation.token);
        let own = inherited.provider.as_ref().filter(|provider| provider.package() == package);
        own.or(inherited.providers.get(package)).cloned()
    }

    pub(super) async fn invoke_function(&self, mut invocation: Invocation) -> Done<Option<Properties>> {
        let Steps { progress, executor, registry, .. } = &self.steps;
        if package_of(&invocation.token) == "pulumi" {
            return self.invoke_builtin(&invocation.token, &invocation.arguments.values).await.map(Some);
        }
        invocation.provider = invocation.provider.take().or_else(|| self.inherited_provider(&invocation));
        for transform in executor.callbacks.invoke_transforms() {
            transform.apply(&mut invocation).await?;
        }
        invocation.arguments.values.values_mut().for_each(|argument| argument.lower_outputs(&mut Vec::new()));
        self.vet_arguments(&mut invocation).await?;
        let Invocation { token, arguments, provider, plugin, source, depends_on, .. } = invocation;
        let reference = self.choose_provider(&token, provider, &plugin).await?;
        let may_run = depends_on.is_empty()
            || progress.unless_halted(registry.are_created(&depends_on)).await.ok_or(Stop::Told)?;
        let callee = self
            .callee(&reference, &plugin, &reference.urn)
            .await?
            .filter(|_| may_run && !value::contains_unknown(&arguments.values));
        let result = match callee {
            // A function changes nothing, so a run that halts need not wait for it.
            Some(callee) => {
                let call =
                    waiting_for(|| format!("the function {token}"), callee.invoke(&token, &arguments.values));
                progress.unless_halted(call).await.ok_or(Stop::Told)?
            }
            None => Ok(None),
        };
        let result = result.map_err(|error| error.diagnostic.at_source(source))?;
        match &result {
            Some(result) => progress.events.hide_secrets_of(result),
            None => self.note_no_result(&token),
        }
        Ok(result)
    }

    async fn invoke_builtin(&self, token: &str, arguments: &Properties) -> Done<Properties> {
        let invalid = |message: String| Diagnostic::error(codes::INVALID_REGISTRATION, message);
        match token {
            "pulumi:pulumi:readStackOutputs" => Ok(stack_reference(&self.neighbours, arguments).await?),
            "pulumi:pulumi:getResource" => {
                let urn: Urn = arguments.get("urn").and_then(Value::as_str).unwrap_or_default().parse()?;
                let current = self.steps.registry.current(&urn);
                let resource = current.as_ref();
                if self.steps.registry.stage(&urn).is_none() {
                    return Err(invalid(format!("unknown resource {urn}")).into());
                }
                let provider =
                    resource.and_then(|resource| resource.provider.as_ref()).map(ToString::to_string);
                Ok(Properties::from([
                    ("urn".into(), urn.as_str().into()),
                    ("id".into(), resource.map_or("", |resource| resource.id_str()).into()),
                    ("provider".into(), provider.unwrap_or_default().into()),
                    (
                        "state".into(),
                        resource.map(|resource| resource.outputs.clone()).unwrap_or_default().into(),
                    ),
                ]))
            }
            _ => Err(invalid(format!("Plumb does not support the function {token}"))
                .remedy("export what is needed as stack outputs, and read them with a StackReference")
                .into()),
        }
    }

    pub(super) async fn call_method(&self, mut invocation: Invocation) -> Done<Traced> {
        self.vet_arguments(&mut invocation).await?;
        let Invocation { token, arguments, provider, plugin, source, .. } = invocation;
        // A provider's own method goes to that very provider.
        let own = match arguments.values.get("__self__").map(Value::unwrapped) {
            Some(Value::Reference(this)) if this.urn.is_provider() => {
                let id = if let ReferenceId::Known(id) = &this.id { id } else { UNKNOWN_STRING };
                Some(ProviderRef { urn: this.urn.clone(), id: id.into() })
            }
            _ => None,
        };
        let package =
            token.strip_prefix(plumb_core::urn::PROVIDER_TYPE_PREFIX).and_then(|rest| rest.split('/').next());
        let reference = self.choose_provider(package.unwrap_or(&token), own.or(provider), &plugin).await?;
        let Some(callee) = self.callee(&reference, &plugin, &reference.urn).await? else {
            self.note_no_result(&token);
            return Ok(Traced::default());
        };
        let result =
            callee.call(&token, arguments).await.map_err(|error| error.diagnostic.at_source(source))?;
        self.steps.progress.events.hide_secrets_of(&result.values);
        Ok(result)
    }

    /// The provider registers the component and its children while this call is open, so it holds no lock and no slot.
    pub(super) async fn construct(&self, urn: &Urn, registration: Registration) -> Done<Registered> {
        let Steps { progress, state, registry, checker, .. } = &self.steps;
        let Registration {
            type_token,
            name,
            parent,
            mut inputs,
            property_dependencies,
            mut options,
            source,
            ..
        } = registration;
        let reference = self.choose_provider(&type_token, options.provider.clone(), &options.plugin).await?;
        if let Some(given) = &options.provider {
            options.providers.insert(given.package().to_owned(), given.clone());
        }
        let Some(callee) = self.callee(&reference, &options.plugin, urn).await? else {
            // Its children cannot be known, and so must not be taken for unwanted.
            registry.note_gap(Gap::LeftOut(urn.clone()));
            return Ok(answer(urn.clone(), None, StepResult::Skipped));
        };
        self.take_in(&mut inputs).await?;
        unreadable::refuse(&inputs)?;
        let old = state.live(urn).map(|old| old.resource);
        let place = |(guard, finding): (Guard, Diagnostic)| (guard, locate(finding, urn, source.as_ref()));
        progress.raise_all(
            stringified_outputs(&inputs, old.as_deref(), self.runtime_under(parent.as_ref()))
                .into_iter()
                .map(place),
            true,
        )?;
        // The state does not say what an existing component was given, so it gets the benefit of the doubt.
        progress.raise_all(
            checker.stray_fields(&*callee, urn, &inputs, None).await.into_iter().map(place),
            old.is_none(),
        )?;

        if value::contains_unknown(&inputs) && old.is_some() {
            self.note_no_result(&type_token);
        }
        let request = ConstructRequest {
            type_token,
            name,
            parent,
            inputs,
            input_dependencies: property_dependencies,
            options,
        };
        let Constructed { urn, outputs } =
            callee.construct(request).await.map_err(|error| match progress.is_halted() {
                // A child's failure has been told, and comes back here as the component's.
                true => Stop::Told,
                false => error.into(),
            })?;
        progress.events.hide_secrets_of(&outputs.values);
        Ok(Registered { urn, id: None, outputs, result: StepResult::Done })
    }
}
