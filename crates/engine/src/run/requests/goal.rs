//! From a registration to a goal: inheritance, transforms, the provider, and the place in the old state.

use std::collections::HashSet;
use std::sync::Arc;

use plumb_core::guard::{Guard, hidden, stringified};
use plumb_core::package::Parameterization;
use plumb_core::value::Output;
use plumb_core::{
    CollectMap, Diagnostic, Properties, ProviderRef, Resource, Role, SourcePosition, Urn, Value, alias, codes,
};

use super::Requests;
use crate::deployment::{Declared, Operation};
use crate::monitor::{Kind, Lookup, Registered, Registration, Transform};
use crate::run::registry::{Claim, InheritedOptions};
use crate::run::steps::{Goal, Steps};
use crate::run::{Done, Stop};

impl Requests {
    pub(super) async fn register_resource(&self, mut registration: Registration) -> Done<Registered> {
        let (urn, source) = (self.urn_for(&registration)?, registration.source.clone());
        let registered = async {
            let parent = self.inherit_options(&mut registration)?;
            let inherited = self.transform(&urn, &mut registration, &parent).await?;
            if registration.kind == Kind::Remote {
                return self.construct(&urn, registration).await;
            }
            self.steps.converge(self.goal(urn.clone(), registration, inherited, |wanted| wanted).await?).await
        };
        registered.await.map_err(|stop| stop.located(&urn, source.as_ref()))
    }

    pub(super) async fn read_resource(&self, lookup: Lookup) -> Done<Registered> {
        let Lookup { type_token, name, id, parent, properties, options, source } = lookup;
        let mut registration = Registration {
            parent,
            inputs: properties,
            options,
            source: source.clone(),
            ..Registration::new(Kind::Custom, type_token, name)
        };
        let urn = self.urn_for(&registration)?;
        let read = async {
            let parent = self.inherit_options(&mut registration)?;
            let external = |wanted| Resource {
                role: Role::External,
                protect: false,
                retain_on_delete: false,
                deleted_with: None,
                ..wanted
            };
            self.steps
                .read_external(self.goal(urn.clone(), registration, parent, external).await?, id.as_deref())
                .await
        };
        read.await.map_err(|stop: Stop| stop.located(&urn, source.as_ref()))
    }

    /// `adjust` has the last word on the entry, before its names are claimed.
    async fn goal(
        &self,
        urn: Urn,
        mut registration: Registration,
        inherited: Arc<InheritedOptions>,
        adjust: impl FnOnce(Resource) -> Resource,
    ) -> Done<Goal> {
        let aliases = std::mem::take(&mut registration.options.aliases);
        let declared = Declared {
            aliases: alias::declared(&urn, registration.parent.as_ref(), &aliases),
            delete_before_replace: registration.options.delete_before_replace,
        };
        self.steps.checker.note_options(&urn, &declared);
        let (migrations, source) =
            (std::mem::take(&mut registration.migrations), registration.source.clone());
        let runtime = self.runtime_under(registration.parent.as_ref()).map(str::to_owned);
        let resource = adjust(self.wanted(urn, registration).await?);
        if !migrations.is_empty() {
            Box::pin(self.migrate(&resource, &aliases, &migrations)).await?;
        }
        let Claim { old_urn, is_targeted } = self.steps.registry.claim(&resource, &aliases, inherited)?;
        Ok(Goal { resource, old_urn, is_targeted, declared, source, runtime })
    }

    fn urn_for(&self, registration: &Registration) -> Done<Urn> {
        let Steps { config, progress, state, .. } = &self.steps;
        let Registration { type_token: kind, name, .. } = registration;
        let (parent, source) = (registration.parent.as_ref(), registration.source.as_ref());
        let invalid = |message: String| {
            Diagnostic::error(codes::INVALID_REGISTRATION, message).at_source(source.cloned())
        };
        if kind.is_empty() || kind.contains("::") || kind.contains('$') {
            return Err(invalid(format!("`{kind}` is not a resource type"))
                .remedy("write it as package:module:Name")
                .into());
        }
        let urn = Urn::new(&config.info.stack, &config.info.project, parent, kind, name);
        if let Some(finding) = stringified::in_text("a resource's name", name, self.runtime_under(parent)) {
            let finding = finding
                .at_source(source.cloned())
                .remedy("a name must be a plain string, known before any resource is made");
            if state.old_ids(&urn).is_empty() {
                progress.raise(Guard::StringifiedOutputs, finding)?;
            } else {
                progress.warn(Guard::StringifiedOutputs, finding);
            }
        }
        Ok(urn)
    }

    /// Applies the options that the parent passes on, and returns them.
    fn inherit_options(&self, registration: &mut Registration) -> Done<Arc<InheritedOptions>> {
        let parent = match &registration.parent {
            Some(parent) => self.options_of(parent)?,
            None => Arc::default(),
        };
        let options = &mut registration.options;
        let package = &*options.plugin.provider_package(&registration.type_token).to_owned();
        let fits =
            |provider: &&ProviderRef| registration.kind == Kind::Component || provider.package() == package;
        options.provider = options.provider.take().or_else(|| parent.provider.as_ref().filter(fits).cloned());
        for (package, provider) in &parent.providers {
            options.providers.entry(package.clone()).or_insert_with(|| provider.clone());
        }
        if registration.kind != Kind::Component && options.provider.is_none() {
            options.provider = options.providers.get(package).cloned();
        }
        options.protect = options.protect.or(parent.protect);
        options.retain_on_delete = options.retain_on_delete.or(parent.retain_on_delete);
        options.deleted_with = options.deleted_with.take().or_else(|| parent.deleted_with.clone());
        Ok(parent)
    }

    fn options_of(&self, parent: &Urn) -> Done<Arc<InheritedOptions>> {
        let Steps { config, state, registry, .. } = &self.steps;
        match registry.inherited_options(parent) {
            Some(inherited) => Ok(inherited),
            None if config.options.keep_unregistered && state.live(parent).is_some() => Ok(Arc::default()),
            None => Err(Diagnostic::error(
                codes::INVALID_REGISTRATION,
                format!("the parent {parent} is not a resource of this stack"),
            )
            .remedy("pass a resource that the program has made")
            .into()),
        }
    }

    /// Runs the transforms, and returns what the resource passes on to its children.
    async fn transform(
        &self,
        urn: &Urn,
        registration: &mut Registration,
        parent: &InheritedOptions,
    ) -> Done<Arc<InheritedOptions>> {
        let callbacks = &self.steps.executor.callbacks;
        let mut transforms = std::mem::take(&mut registration.transforms);
        let (mut is_remote, shown_inputs) = (parent.is_remote, self.shown_inputs(registration, parent));
        if registration.kind == Kind::Remote {
            callbacks.park(urn, (transforms.clone(), std::mem::take(&mut registration.migrations)));
        } else if let Some((parked, migrations)) = callbacks.unpark(urn) {
            transforms.extend(parked);
            registration.migrations.extend(migrations);
            is_remote = true;
        }
        transforms.extend(parent.transforms.iter().cloned());
        self.apply_transforms(urn, registration, &[&transforms[..], &callbacks.stack_transforms()].concat())
            .await?;
        let options = &registration.options;
        Ok(Arc::new(InheritedOptions {
            provider: options.provider.clone(),
            providers: options.providers.clone(),
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            deleted_with: options.deleted_with.clone(),
            transforms,
            is_remote,
            adopts: parent.adopts || self.steps.registry.is_to_be_adopted(urn),
            shown_inputs,
        }))
    }

    fn shown_inputs(
        &self,
        registration: &mut Registration,
        parent: &InheritedOptions,
    ) -> Option<Arc<Properties>> {
        if ![hidden::CHART, hidden::GROUP].contains(&&*registration.type_token) {
            return parent.shown_inputs.clone();
        }
        let Some(given) = registration.inputs.remove(hidden::GIVEN) else {
            return Some(&registration.inputs).filter(|own| !own.is_empty()).map(|own| Arc::new(own.clone()));
        };
        registration.property_dependencies.remove(hidden::GIVEN);
        let given = given.as_object()?.clone();
        self.steps.progress.events.hide_secrets_of(&given);
        Some(Arc::new(given))
    }

    async fn apply_transforms(
        &self,
        urn: &Urn,
        registration: &mut Registration,
        transforms: &[Arc<dyn Transform>],
    ) -> Done {
        let Registration { inputs, property_dependencies, options, kind, .. } = registration;
        if property_dependencies.is_empty() && *kind != Kind::Remote && !options.depends_on.is_empty() {
            *property_dependencies =
                inputs.keys().map(|key| (key.clone(), options.depends_on.clone())).collect_map();
        }
        if transforms.is_empty() || urn.is_default_provider() {
            return Ok(());
        }
        // A transform may move values about, so each must carry its own dependencies.
        for (key, dependencies) in std::mem::take(property_dependencies) {
            if let Some(value) = inputs.get_mut(&key).filter(|_| !dependencies.is_empty()) {
                *value = Value::Output(Box::new(Output { value: std::mem::take(value), dependencies }));
            }
        }
        for transform in transforms {
            // A run that halts stops the program, and with it the transforms in flight. That is no second failure.
            self.steps.progress.unless_halted(transform.apply(registration)).await.ok_or(Stop::Told)??;
        }
        Ok(())
    }

    /// The entry that a registration asks for.
    async fn wanted(&self, urn: Urn, registration: Registration) -> Done<Resource> {
        let Registration { kind, mut inputs, mut property_dependencies, mut options, .. } = registration;
        for (key, value) in &mut inputs {
            let mut found = Vec::new();
            value.lower_outputs(&mut found);
            if !found.is_empty() {
                property_dependencies.entry(key.clone()).or_default().append(&mut found);
            }
        }
        options.replacement_trigger.lower_outputs(&mut options.depends_on);
        property_dependencies.values_mut().for_each(deduplicate);
        options.depends_on.extend(property_dependencies.values().flatten().cloned());
        deduplicate(&mut options.depends_on);
        self.take_in(&mut inputs).await?;

        let provider = match (kind, urn.provided_package()) {
            (Kind::Custom, None) => {
                Some(self.choose_provider(urn.type_token(), options.provider, &options.plugin).await?)
            }
            (Kind::Custom, Some(package)) => {
                self.package_for(package, &options.plugin, &inputs).await.store(&mut inputs);
                None
            }
            _ => None,
        };
        let extension = provider.as_ref().zip(options.plugin.extension());
        Ok(Resource {
            extension_ref: extension
                .map(|(provider, extension)| self.store_extension(provider, extension))
                .transpose()?,
            inputs,
            parent: registration.parent,
            provider,
            dependencies: options.depends_on,
            property_dependencies: property_dependencies.into_iter().collect(),
            deleted_with: options.deleted_with,
            replace_with: options.replace_with,
            protect: options.protect.unwrap_or_default(),
            retain_on_delete: options.retain_on_delete.unwrap_or_default(),
            additional_secret_outputs: options.additional_secret_outputs,
            ignore_changes: options.ignore_changes,
            replace_on_changes: options.replace_on_changes,
            replacement_trigger: options.replacement_trigger,
            custom_timeouts: options.custom_timeouts.into(),
            import_id: options.import_id.filter(|_| kind == Kind::Custom),
            hooks: options.hooks.into(),
            hide_diff: options.hide_diff.into(),
            source_position: registration.source.as_ref().and_then(SourcePosition::to_stored),
            ..Resource::new(urn, if kind == Kind::Custom { Role::Managed } else { Role::Component })
        })
    }

    /// Puts an extension package into its provider's entry, so that a run without the program has it. Gives its key.
    fn store_extension(&self, provider: &ProviderRef, extension: &Arc<Parameterization>) -> Done<String> {
        let Steps { config, state, registry, providers, .. } = &self.steps;
        let key = providers.note_extension(extension);
        if let Some(entry) =
            registry.entry_id(&provider.urn).filter(|_| config.operation == Operation::Update)
        {
            state.edit(entry, |old| {
                let mut new = Some(old).filter(|old| !old.extensions.contains_key(&key))?.clone();
                new.extensions.insert(key.clone(), extension.clone());
                Some(new)
            })?;
        }
        Ok(key)
    }
}

fn deduplicate(urns: &mut Vec<Urn>) {
    if urns.len() > 1 {
        let mut seen = HashSet::with_capacity(urns.len());
        urns.retain(|urn| seen.insert(urn.clone()));
    }
}
