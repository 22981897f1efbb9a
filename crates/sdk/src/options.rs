//! How a resource is managed, apart from its inputs.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use crate::error::Result;
use crate::hook::{ErrorHook, Hook, Hooks};
use crate::input::{Input, Node};
use crate::resource::{Handle, ProviderResource, Resource};
use crate::transform::{Transform, Transformed};
use crate::wire;

/// The options of a resource. Methods for lists add to them. Property paths are written as the provider
/// spells them: `spec.template.metadata.labels`, `tags["a.b"]`, `rules[*].port`.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) parent: Option<Handle>,
    pub(crate) depends_on: Vec<Handle>,
    pub(crate) depends_on_outputs: Vec<Node>,
    pub(crate) provider: Option<Handle>,
    pub(crate) providers: Vec<Handle>,
    pub(crate) protect: Option<bool>,
    pub(crate) retain_on_delete: Option<bool>,
    pub(crate) delete_before_replace: Option<bool>,
    pub(crate) deleted_with: Option<Handle>,
    pub(crate) replace_with: Vec<Handle>,
    pub(crate) ignore_changes: Vec<String>,
    pub(crate) replace_on_changes: Vec<String>,
    pub(crate) replacement_trigger: Option<Node>,
    pub(crate) secret_outputs: Vec<String>,
    pub(crate) hide_diffs: Vec<String>,
    pub(crate) aliases: Vec<Alias>,
    pub(crate) timeouts: Option<wire::CustomTimeouts>,
    pub(crate) import: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) plugin_download_url: Option<String>,
    pub(crate) transforms: Vec<Transform>,
    pub(crate) hooks: Hooks,
}

/// Declares builder methods that each make one change.
macro_rules! setters {
    ($this:ident; $($(#[$doc:meta])+ $name:ident($($argument:ident: $type:ty),*) $change:block)+) => {$(
        $(#[$doc])+
        pub fn $name(mut self, $($argument: $type),*) -> Self {
            let $this = &mut self;
            $change
            self
        }
    )+};
}
pub(crate) use setters;

pub(crate) fn strings(texts: impl IntoIterator<Item = impl Into<String>>) -> impl Iterator<Item = String> {
    texts.into_iter().map(Into::into)
}

fn duration(timeout: Duration) -> String {
    format!("{}s", timeout.as_secs_f64())
}

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    setters! { options;
        /// The parent, in place of the enclosing component or the stack.
        parent(parent: impl Resource) { options.parent = Some(parent.handle()); }
        /// Waits for a resource. For a component, that means all that it holds so far.
        depends_on(resource: impl Resource) { options.depends_on.push(resource.handle()); }
        /// Waits for the resources that an output comes from.
        depends_on_output(output: impl Input<Value>) { options.depends_on_outputs.push(output.into_node()); }
        /// The provider of this resource, and of its descendants in the same package.
        provider(provider: impl ProviderResource) { options.provider = Some(provider.handle()); }
        /// Adds to the providers that descendants use for their packages.
        child_provider(provider: impl ProviderResource) { options.providers.push(provider.handle()); }
        /// Refuses to delete the resource.
        protect(protect: bool) { options.protect = Some(protect); }
        /// Leaves the object in place when the resource is deleted.
        retain_on_delete(retain: bool) { options.retain_on_delete = Some(retain); }
        /// Deletes the old object before its replacement is made.
        delete_before_replace(delete_first: bool) { options.delete_before_replace = Some(delete_first); }
        /// Skips the delete when that resource is deleted too.
        deleted_with(container: impl Resource) { options.deleted_with = Some(container.handle()); }
        /// Replaces this resource whenever that one is replaced.
        replace_with(resource: impl Resource) { options.replace_with.push(resource.handle()); }
        /// Keeps the old values at these paths.
        ignore_changes(paths: impl IntoIterator<Item = impl Into<String>>) {
            options.ignore_changes.extend(strings(paths));
        }
        /// Replaces the resource when a value at these paths changes.
        replace_on_changes(paths: impl IntoIterator<Item = impl Into<String>>) {
            options.replace_on_changes.extend(strings(paths));
        }
        /// Replaces the resource when this value changes.
        replacement_trigger(value: impl Input<Value>) { options.replacement_trigger = Some(value.into_node()); }
        /// Makes these outputs secret.
        additional_secret_outputs(keys: impl IntoIterator<Item = impl Into<String>>) {
            options.secret_outputs.extend(strings(keys));
        }
        /// Leaves the details of changes at these paths out of the display.
        hide_diffs(paths: impl IntoIterator<Item = impl Into<String>>) { options.hide_diffs.extend(strings(paths)); }
        /// Adds an earlier identity, so that a resource that was renamed or moved is kept.
        alias(alias: Alias) { options.aliases.push(alias); }
        /// How long a create may take.
        create_timeout(timeout: Duration) { options.timeouts.get_or_insert_default().create = duration(timeout); }
        /// How long an update may take.
        update_timeout(timeout: Duration) { options.timeouts.get_or_insert_default().update = duration(timeout); }
        /// How long a delete may take.
        delete_timeout(timeout: Duration) { options.timeouts.get_or_insert_default().delete = duration(timeout); }
        /// Adopts the object with this id in place of creating one.
        import(id: impl Into<String>) { options.import = Some(id.into()); }
        /// The version of the plugin, in place of the one that the SDK was generated from.
        version(version: impl Into<String>) { options.version = Some(version.into()); }
        /// Where the plugin is downloaded from.
        plugin_download_url(url: impl Into<String>) { options.plugin_download_url = Some(url.into()); }
        /// Rewrites this resource and its descendants before the engine plans them.
        transform(transform: impl Fn(&mut Transformed) -> Result + 'static) {
            options.transforms.push(Rc::new(transform));
        }
        /// Runs a hook before the resource is created.
        before_create(hook: Hook) { options.hooks.add(|names| &mut names.before_create, hook.0); }
        /// Runs a hook after the resource is created.
        after_create(hook: Hook) { options.hooks.add(|names| &mut names.after_create, hook.0); }
        /// Runs a hook before the resource is updated.
        before_update(hook: Hook) { options.hooks.add(|names| &mut names.before_update, hook.0); }
        /// Runs a hook after the resource is updated.
        after_update(hook: Hook) { options.hooks.add(|names| &mut names.after_update, hook.0); }
        /// Runs a hook before the resource is deleted.
        before_delete(hook: Hook) { options.hooks.add(|names| &mut names.before_delete, hook.0); }
        /// Runs a hook after the resource is deleted.
        after_delete(hook: Hook) { options.hooks.add(|names| &mut names.after_delete, hook.0); }
        /// Asks a hook whether to try again when an operation fails.
        on_error(hook: ErrorHook) { options.hooks.add(|names| &mut names.on_error, hook.0); }
    }
}

/// An earlier identity of a resource. What is not given is as the resource has it now.
#[derive(Clone, Default)]
#[must_use]
pub struct Alias {
    pub(crate) urn: Option<String>,
    pub(crate) spec: wire::AliasSpec,
    pub(crate) parent: Option<Handle>,
}

impl Alias {
    /// The resource's present identity, to be changed by the other methods.
    pub fn new() -> Self {
        Self::default()
    }

    /// The whole of an earlier URN.
    pub fn urn(urn: impl Into<String>) -> Self {
        Self { urn: Some(urn.into()), ..Self::default() }
    }

    setters! { alias;
        /// The earlier name.
        name(name: impl Into<String>) { alias.spec.name = name.into(); }
        /// The earlier type.
        type_token(token: impl Into<String>) { alias.spec.type_token = token.into(); }
        /// The earlier name of the stack.
        stack(stack: impl Into<String>) { alias.spec.stack = stack.into(); }
        /// The earlier name of the project.
        project(project: impl Into<String>) { alias.spec.project = project.into(); }
        /// The earlier parent.
        parent(parent: impl Resource) { (alias.parent, alias.spec.no_parent) = (Some(parent.handle()), None); }
        /// The resource had no parent but the stack.
        no_parent() { (alias.parent, alias.spec.no_parent) = (None, Some(true)); }
    }
}
