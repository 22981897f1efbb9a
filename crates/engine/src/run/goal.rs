//! From a registration to a goal: inheritance, transforms, the provider, and the place in the old state.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use plumb_core::guard::{Guard, stringified};
use plumb_core::urn::package_of;
use plumb_core::value::Output;
use plumb_core::{
    Diagnostic, Properties, ProviderRef, Resource, Role, SourcePosition, Urn, Value, alias, codes,
};

use super::book::{Book, Fate, Formers, Node};
use super::{Done, Run, Stop};
use crate::monitor::{Alias, Kind, Registered, Registration, ResourceOptions, Transform};

/// How many of a parent's unmatched aliases its children try.
const MOST_DECLARED_FORMERS: usize = 8;

/// What a resource passes on to its children.
#[derive(Default)]
pub(super) struct Heritage {
    provider: Option<ProviderRef>,
    providers: BTreeMap<String, ProviderRef>,
    protect: Option<bool>,
    retain_on_delete: Option<bool>,
    deleted_with: Option<Urn>,
    /// Its own, then its ancestors', going up.
    transforms: Vec<Arc<dyn Transform>>,
}

impl Heritage {
    fn of(options: &ResourceOptions, transforms: Vec<Arc<dyn Transform>>) -> Arc<Self> {
        Arc::new(Self {
            provider: options.provider.clone(),
            providers: options.providers.clone(),
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            deleted_with: options.deleted_with.clone(),
            transforms,
        })
    }
}

/// A resource as the program wants it.
pub(super) struct Goal {
    /// With the program's own inputs.
    pub resource: Resource,
    /// The URN under which the old state would have it.
    pub old_urn: Urn,
    pub targeted: bool,
    pub delete_before_replace: Option<bool>,
    pub source: Option<SourcePosition>,
}

impl Goal {
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        locate(diagnostic, &self.resource.urn, self.source.as_ref())
    }
}

/// Adds the resource and its line to a diagnostic that names none.
pub(super) fn locate(mut diagnostic: Diagnostic, urn: &Urn, source: Option<&SourcePosition>) -> Diagnostic {
    if diagnostic.urn.get_or_insert_with(|| urn.clone()) == urn && diagnostic.source.is_none() {
        diagnostic.source = source.cloned();
    }
    diagnostic
}

impl Stop {
    pub(super) fn located(self, urn: &Urn, source: Option<&SourcePosition>) -> Self {
        if let Self::Failed(diagnostic) = self { Self::Failed(locate(diagnostic, urn, source)) } else { self }
    }
}

impl Run {
    pub(super) async fn register_resource(&self, mut registration: Registration) -> Done<Registered> {
        let Registration { parent, type_token, name, source, .. } = &registration;
        let (urn, source) =
            (self.urn_for(parent.as_ref(), type_token, name, source.as_ref())?, source.clone());
        let registered = async {
            let parent = self.inherit_options(&mut registration)?;
            let transforms = self.transform(&urn, &mut registration, &parent).await?;
            let heritage = Heritage::of(&registration.options, transforms);
            if registration.kind == Kind::Remote {
                return self.construct(&urn, registration).await;
            }
            let aliases = std::mem::take(&mut registration.options.aliases);
            let delete_before_replace = registration.options.delete_before_replace;
            let resource = self.wanted(urn.clone(), registration).await?;
            let goal = self.place(resource, &aliases, heritage, source.clone())?;
            self.pursue(Goal { delete_before_replace, ..goal }).await
        };
        registered.await.map_err(|stop| stop.located(&urn, source.as_ref()))
    }

    pub(super) fn urn_for(
        &self,
        parent: Option<&Urn>,
        kind: &str,
        name: &str,
        source: Option<&SourcePosition>,
    ) -> Done<Urn> {
        let invalid = |message: String| {
            Diagnostic::error(codes::INVALID_REGISTRATION, message).at_source(source.cloned())
        };
        if kind.is_empty() || kind.contains("::") || kind.contains('$') {
            return Err(invalid(format!("`{kind}` is not a resource type"))
                .remedy("write it as package:module:Name")
                .into());
        }
        let urn = Urn::new(&self.info.stack, &self.info.project, parent, kind, name);
        if let Some(finding) = stringified::in_text("a resource's name", name) {
            let finding = finding
                .at_source(source.cloned())
                .remedy("a name must be a plain string, known before any resource is made");
            if self.book.lock().old_ids(&urn).is_empty() {
                self.raise(Guard::StringifiedOutputs, finding)?;
            } else {
                self.warn(Guard::StringifiedOutputs, finding);
            }
        }
        Ok(urn)
    }

    /// Applies the options that the parent passes on, and returns them.
    pub(super) fn inherit_options(&self, registration: &mut Registration) -> Done<Arc<Heritage>> {
        let parent = match &registration.parent {
            Some(parent) => self.heritage_of(parent)?,
            None => Arc::default(),
        };
        let options = &mut registration.options;
        let package = package_of(&registration.type_token);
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

    fn heritage_of(&self, parent: &Urn) -> Done<Arc<Heritage>> {
        let book = self.book.lock();
        match book.nodes.get(parent) {
            Some(node) => Ok(node.heritage.clone()),
            None if self.options.keep_unregistered && book.live(parent).is_some() => Ok(Arc::default()),
            None => Err(Diagnostic::error(
                codes::INVALID_REGISTRATION,
                format!("the parent {parent} is not a resource of this stack"),
            )
            .remedy("pass a resource that the program has made")
            .into()),
        }
    }

    /// Runs the transforms, and returns those that apply to the children too.
    async fn transform(
        &self,
        urn: &Urn,
        registration: &mut Registration,
        parent: &Heritage,
    ) -> Done<Vec<Arc<dyn Transform>>> {
        let mut chain = std::mem::take(&mut registration.transforms);
        let of_stack = {
            let mut extensions = self.extensions.lock();
            if registration.kind == Kind::Remote {
                extensions.parked.insert(urn.clone(), chain.clone());
            } else if let Some(parked) = extensions.parked.remove(urn) {
                chain.extend(parked);
            }
            extensions.transforms.clone()
        };
        chain.extend(parent.transforms.iter().cloned());
        let Registration { inputs, property_dependencies, options, kind, .. } = registration;
        if property_dependencies.is_empty() && *kind != Kind::Remote && !options.depends_on.is_empty() {
            *property_dependencies =
                inputs.keys().map(|key| (key.clone(), options.depends_on.clone())).collect();
        }
        if (chain.is_empty() && of_stack.is_empty()) || urn.is_default_provider() {
            return Ok(chain);
        }
        // A transform may move values about, so each must carry its own dependencies.
        for (key, dependencies) in std::mem::take(property_dependencies) {
            if let Some(value) = inputs.get_mut(&key).filter(|_| !dependencies.is_empty()) {
                *value = Value::Output(Box::new(Output { value: std::mem::take(value), dependencies }));
            }
        }
        for transform in chain.iter().chain(&of_stack) {
            // A run that halts stops the program, and with it the transforms in flight. That is no second failure.
            self.halt.run_until_cancelled(transform.apply(registration)).await.ok_or(Stop::Told)??;
        }
        Ok(chain)
    }

    /// The entry that a registration asks for.
    pub(super) async fn wanted(&self, urn: Urn, registration: Registration) -> Done<Resource> {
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
        self.events.hide_secrets_of(&inputs);
        self.hash_assets(&mut inputs).await?;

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
        Ok(Resource {
            inputs,
            parent: registration.parent,
            provider,
            dependencies: options.depends_on,
            property_dependencies,
            deleted_with: options.deleted_with,
            replace_with: options.replace_with,
            protect: options.protect.unwrap_or_default(),
            retain_on_delete: options.retain_on_delete.unwrap_or_default(),
            additional_secret_outputs: options.additional_secret_outputs,
            ignore_changes: options.ignore_changes,
            replace_on_changes: options.replace_on_changes,
            replacement_trigger: options.replacement_trigger,
            custom_timeouts: options.custom_timeouts,
            import_id: options.import_id.filter(|_| kind == Kind::Custom),
            hooks: options.hooks,
            hide_diff: options.hide_diff,
            source_position: registration.source.as_ref().and_then(SourcePosition::to_stored),
            ..Resource::new(urn, if kind == Kind::Custom { Role::Managed } else { Role::Component })
        })
    }

    pub(super) async fn hash_assets(&self, properties: &mut Properties) -> Done {
        let mut is_asset = |value: &Value| matches!(value, Value::Asset(_) | Value::Archive(_));
        if properties.values().any(|value| value.any(&mut is_asset)) {
            self.surroundings.hash_assets(properties).await?;
        }
        Ok(())
    }

    /// Finds the resource in the old state, and takes its names so that no other registration can.
    pub(super) fn place(
        &self,
        resource: Resource,
        aliases: &[Alias],
        heritage: Arc<Heritage>,
        source: Option<SourcePosition>,
    ) -> Done<Goal> {
        let mut book = self.book.lock();
        let formers = find_former(&book, &resource, aliases);
        let former = if let Formers::Found(former) = &formers { Some(former.clone()) } else { None };
        let declared = if let Formers::Declared(declared) = &formers { declared.clone() } else { Vec::new() };
        let node = Node { fate: Fate::Busy, entry: None, heritage, formers, open: None };
        book.claim(&resource.urn, former.as_ref(), node)?;
        let targeted = book.scope.admit(&resource, former.as_ref());
        let old_urn = former.unwrap_or_else(|| resource.urn.clone());
        book.gather(&resource.urn, &old_urn);
        for other in &declared {
            if !book.nodes.contains_key(other) {
                book.gather(other, &old_urn);
            }
        }
        Ok(Goal { resource, old_urn, targeted, delete_before_replace: None, source })
    }
}

fn deduplicate(urns: &mut Vec<Urn>) {
    if urns.len() > 1 {
        let mut seen = HashSet::with_capacity(urns.len());
        urns.retain(|urn| seen.insert(urn.clone()));
    }
}

fn find_former(book: &Book, resource: &Resource, aliases: &[Alias]) -> Formers {
    let (urn, parent) = (&resource.urn, resource.parent.as_ref());
    let mut sure = alias::declared(urn, parent, aliases);
    let mut possible = Vec::new();
    if let Some((parent, node)) = parent.and_then(|parent| book.nodes.get_key_value(parent)) {
        match &node.formers {
            Formers::Found(former) => sure.extend(alias::inherited(urn, &sure, parent, former)),
            Formers::Declared(formers) => {
                possible
                    .extend(formers.iter().flat_map(|former| alias::inherited(urn, &sure, parent, former)));
            }
        }
    }
    // A run that was cut short may have renamed the parent and not yet this child, which then points at the new name.
    let is_left_behind =
        |former: &&Urn| book.live(former).is_some_and(|(_, old)| old.parent.as_ref() == parent);
    let found = (sure.iter().find(|former| book.live(former).is_some()))
        .or_else(|| possible.iter().find(is_left_behind));
    match found.filter(|_| book.live(urn).is_none()) {
        Some(former) => Formers::Found(former.clone()),
        None => Formers::Declared(sure.into_iter().chain(possible).take(MOST_DECLARED_FORMERS).collect()),
    }
}
