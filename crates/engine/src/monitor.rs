//! What a program asks of the engine. The gRPC monitor is a thin layer over [`Monitor`].

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
pub use plumb_core::alias::{Alias, AliasParent, AliasSpec};
use plumb_core::migration::Rewrite;
use plumb_core::package::Parameterization;
use plumb_core::resource::{CustomTimeouts, HookBindings};
use plumb_core::schema::Schema;
use plumb_core::urn::package_of;
use plumb_core::{Diagnostic, Package, Properties, ProviderRef, Resource, SourcePosition, Urn, Value};
use semver::Version;
use tokio_util::sync::CancellationToken;

use crate::event::Events;
use crate::provider::Traced;
use crate::view::{ViewSource, ViewStep};

/// A user's program, in any language.
#[async_trait]
pub trait Program: Send + Sync {
    /// Runs the program to its end. When `stop` fires, the program is to be ended, and this is to return.
    async fn run(&self, monitor: Arc<dyn Monitor>, stop: CancellationToken) -> Result<(), Failure>;

    /// The plugin that the program's SDKs ask for under this package name, for requests that give no version.
    async fn required_package(&self, _name: &str) -> Option<Package> {
        None
    }

    /// The project's `runtime`, such as `nodejs` or `yaml`. `None` for a program that may be in any language.
    fn runtime(&self) -> Option<&str> {
        None
    }
}

/// Why a program, or one of its requests, failed.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The cause is on the event stream already, and must not be told again.
    Reported,
    /// The cause has still to be told.
    New(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::New(diagnostic)
    }
}

/// One value of a stack's config, as programs get it: structured values are JSON text.
#[derive(Clone, PartialEq)]
pub struct ConfigValue {
    /// The value, decrypted.
    pub text: String,
    /// The stack stores it encrypted.
    pub secret: bool,
    /// The stack stores it as text, and not as a number, flag, list or map.
    pub quoted: bool,
}

/// What a program is told of the run.
#[derive(Clone)]
pub struct RunInfo {
    /// The stack's organization.
    pub organization: String,
    /// The project's name.
    pub project: String,
    /// The stack's name.
    pub stack: String,
    /// By `<namespace>:<key>`, decrypted.
    pub config: BTreeMap<String, ConfigValue>,
    /// The run changes nothing.
    pub preview: bool,
    /// How many provider calls may change objects at once.
    pub parallel: usize,
    /// Somebody reads debug messages.
    pub debug: bool,
}

/// Which plugin a request wants, if it has no provider of its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PluginChoice {
    /// The plugin's version.
    pub version: Option<Version>,
    /// Where the plugin is, if not in the usual place.
    pub download_url: Option<String>,
    /// SHA-256 of the plugin's archive, by `<os>-<arch>`.
    pub checksums: BTreeMap<String, Vec<u8>>,
    /// What a package reference stands for. It overrides the other fields.
    pub package: Option<Package>,
}

impl PluginChoice {
    /// The extension package that the request's token belongs to, if it does to one.
    pub fn extension(&self) -> Option<&Arc<Parameterization>> {
        self.package.as_ref()?.extension.as_ref()
    }

    /// The package whose provider serves `token`: its own, or the one that its own extends.
    pub fn provider_package<'a>(&'a self, token: &'a str) -> &'a str {
        let extended = self.package.as_ref().filter(|package| package.extension.is_some());
        extended.map_or_else(|| package_of(token), Package::name)
    }
}

/// The options that a transform may change. An option that is `None` is inherited or left at its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResourceOptions {
    /// What must exist first.
    pub depends_on: Vec<Urn>,
    /// The provider to use in place of the default one.
    pub provider: Option<ProviderRef>,
    /// The providers for a component's descendants, by package.
    pub providers: BTreeMap<String, ProviderRef>,
    /// The plugin of the default provider, if that is used.
    pub plugin: PluginChoice,
    /// See [`Resource::protect`].
    pub protect: Option<bool>,
    /// See [`Resource::retain_on_delete`].
    pub retain_on_delete: Option<bool>,
    /// A replacement deletes the old object first.
    pub delete_before_replace: Option<bool>,
    /// See [`Resource::deleted_with`].
    pub deleted_with: Option<Urn>,
    /// See [`Resource::replace_with`].
    pub replace_with: Vec<Urn>,
    /// See [`Resource::ignore_changes`].
    pub ignore_changes: Vec<String>,
    /// See [`Resource::replace_on_changes`].
    pub replace_on_changes: Vec<String>,
    /// A change of this value replaces the object. Null where there is none.
    pub replacement_trigger: Value,
    /// See [`Resource::additional_secret_outputs`].
    pub additional_secret_outputs: Vec<String>,
    /// See [`Resource::hide_diff`].
    pub hide_diff: Vec<String>,
    /// The names that the state may know the resource by.
    pub aliases: Vec<Alias>,
    /// See [`Resource::custom_timeouts`].
    pub custom_timeouts: CustomTimeouts,
    /// The id of an object to take over in place of a create.
    pub import_id: Option<String>,
    /// See [`Resource::hooks`].
    pub hooks: HookBindings,
}

/// What sort of resource a program registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One with an object, which a provider manages.
    Custom,
    /// A component that the program itself fills.
    Component,
    /// A component that a provider constructs.
    Remote,
}

/// A resource that the program wants.
#[derive(Clone)]
pub struct Registration {
    /// Its sort.
    pub kind: Kind,
    /// Its type, as `package:module:Name`.
    pub type_token: String,
    /// Its name, unique for its type and its ancestors' types.
    pub name: String,
    /// The resource that it is declared under.
    pub parent: Option<Urn>,
    /// May hold `Value::Output`s.
    pub inputs: Properties,
    /// If empty, every input counts as depending on all of `options.depends_on`.
    pub property_dependencies: BTreeMap<String, Vec<Urn>>,
    /// Its own options, before any are inherited.
    pub options: ResourceOptions,
    /// They apply to this resource and to its descendants.
    pub transforms: Vec<Arc<dyn Transform>>,
    /// They rewrite the stored entries of this resource and of its descendants, in order, before any is diffed.
    pub migrations: Vec<Arc<dyn Migration>>,
    /// The user's own line.
    pub source: Option<SourcePosition>,
}

impl Registration {
    /// A registration with no parent, inputs or options.
    pub fn new(kind: Kind, type_token: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            kind,
            type_token: type_token.into(),
            name: name.into(),
            parent: None,
            inputs: Properties::new(),
            property_dependencies: BTreeMap::new(),
            options: ResourceOptions::default(),
            transforms: Vec::new(),
            migrations: Vec::new(),
            source: None,
        }
    }
}

/// The answer to a registration or a lookup.
#[derive(Clone, Debug)]
pub struct Registered {
    /// The resource's name.
    pub urn: Urn,
    /// `None` for a component, and while the id is unknown.
    pub id: Option<String>,
    /// In a preview, an output that is left out is unknown.
    pub outputs: Traced,
    /// Whether its step succeeded.
    pub result: StepResult,
}

/// With `--continue-on-error`, a registration is answered even if its step did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepResult {
    /// The step succeeded, or none was needed.
    Done,
    /// The step failed, and that has been told.
    Failed,
    /// Not tried, because something that it depends on failed.
    Skipped,
    /// Not created, because the run is limited to other resources. Its outputs are unknown.
    Untargeted,
}

/// A `.get()`: reads an object that the stack does not manage.
#[derive(Clone, Debug, Default)]
pub struct Lookup {
    /// The object's type.
    pub type_token: String,
    /// Its name in this stack.
    pub name: String,
    /// `None` while the id is unknown.
    pub id: Option<String>,
    /// The resource that it is declared under.
    pub parent: Option<Urn>,
    /// What the provider needs besides the id.
    pub properties: Properties,
    /// Only `depends_on`, `provider`, `plugin` and `additional_secret_outputs` apply.
    pub options: ResourceOptions,
    /// The user's own line.
    pub source: Option<SourcePosition>,
}

/// A call of a provider's function, or of a resource's method.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// The function or method.
    pub token: String,
    /// What it is given.
    pub arguments: Traced,
    /// The provider to use in place of the default one.
    pub provider: Option<ProviderRef>,
    /// Without a `provider`, a function goes to the one that this resource passes on to its children.
    pub parent: Option<Urn>,
    /// A function is not called, and its result is unknown, unless these and all inside them have been created.
    pub depends_on: Vec<Urn>,
    /// The plugin of the default provider, if that is used.
    pub plugin: PluginChoice,
    /// The user's own line.
    pub source: Option<SourcePosition>,
}

/// A program's function that rewrites resources before the engine sees them.
#[async_trait]
pub trait Transform: Send + Sync {
    /// May change `inputs`, in which dependencies appear as `Value::Output`s, and `options`.
    async fn apply(&self, registration: &mut Registration) -> Result<(), Diagnostic>;
}

/// A program's function that rewrites calls of providers' functions.
#[async_trait]
pub trait InvokeTransform: Send + Sync {
    /// May change the arguments and the provider.
    async fn apply(&self, invocation: &mut Invocation) -> Result<(), Diagnostic>;
}

/// A program's function that rewrites stored entries.
#[async_trait]
pub trait Migration: Send + Sync {
    /// `old` starts with the entry of the resource that is being registered as `urn`. `None` changes nothing.
    async fn apply(&self, urn: &Urn, old: &[Resource]) -> Result<Option<Rewrite>, Diagnostic>;
}

/// What a hook is told. `new` has no outputs before the operation, and is absent for a delete.
#[derive(Clone, Copy, Debug)]
pub struct HookCall<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// Its entry before the operation.
    pub old: Option<&'a Resource>,
    /// Its entry as it is to be, or has become.
    pub new: Option<&'a Resource>,
}

/// A program's function that runs before or after an operation.
#[async_trait]
pub trait Hook: Send + Sync {
    /// The error is the hook's own message.
    async fn run(&self, call: HookCall<'_>) -> Result<(), String>;
}

/// A program's function that runs when an operation fails.
#[async_trait]
pub trait ErrorHook: Send + Sync {
    /// Says whether to try again. `operation` is `create`, `update` or `delete`; the newest error comes first.
    async fn run(&self, call: HookCall<'_>, operation: &str, errors: &[String]) -> Result<bool, String>;
}

/// A hook as the program registers it. Resources name the ones that they use.
#[derive(Clone)]
pub enum NamedHook {
    /// Runs before or after an operation.
    Lifecycle {
        /// The function.
        hook: Arc<dyn Hook>,
        /// It runs in a preview too.
        in_preview: bool,
        /// Its failure is only a warning.
        ignore_errors: bool,
    },
    /// Runs when an operation fails.
    Error(Arc<dyn ErrorHook>),
}

/// The engine, as programs and component providers see it.
///
/// Each request runs to its end even if its future is dropped. A registration that fails has been reported
/// and fails the run. A failed invoke or call is `Failure::New`, as the program may catch it.
#[async_trait]
pub trait Monitor: Send + Sync {
    /// What the program is told of the run.
    fn info(&self) -> &RunInfo;

    /// Where logs and output go. An error diagnostic that is sent here fails the run.
    fn events(&self) -> &Events;

    /// Answers when the resource's step is done. The program registers the root stack itself, as a component.
    async fn register(&self, registration: Registration) -> Result<Registered, Failure>;

    /// Gives a component, or the stack, its outputs.
    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> Result<(), Failure>;

    /// Reads an object that the stack does not manage.
    async fn look_up(&self, lookup: Lookup) -> Result<Registered, Failure>;

    /// `None` means that the result is unknown in this preview.
    async fn invoke(&self, invocation: Invocation) -> Result<Option<Properties>, Failure>;

    /// Calls a method of a resource.
    async fn call(&self, invocation: Invocation) -> Result<Traced, Failure>;

    /// The schema of a package, without making a default provider for it.
    async fn schema(&self, package: &Package) -> Result<Option<Arc<dyn Schema>>, Failure>;

    /// The whole schema of a package, in Pulumi's JSON format, if it can be had.
    async fn schema_json(&self, _package: &Package) -> Option<String> {
        None
    }

    /// A provider says that its create or update of `urn` now only waits. That no longer counts against
    /// `--parallel`, or enough of them could keep out the very resource that they wait for.
    fn only_waits(&self, _urn: &Urn) {}

    /// The entries that the run started from.
    fn old_state(&self) -> Vec<Arc<Resource>> {
        Vec::new()
    }

    /// The old entries directly under a component that has been registered, whatever it was called then.
    fn stored_children(&self, _parent: &Urn) -> Vec<Arc<Resource>> {
        Vec::new()
    }

    /// Whether `--adopt` names this resource or one of its ancestors: its create may take over an existing object.
    fn adopts(&self, _urn: &Urn) -> bool {
        false
    }

    /// Whether the SDK has shown the engine the inputs of the chart that this resource lies in, with their secret marks.
    fn knows_chart_inputs(&self, _urn: &Urn) -> bool {
        false
    }

    /// The views of the object `id` of a resource, which its provider is given back with each call.
    fn views_of(&self, _owner: &Urn, _id: &str) -> Vec<Arc<Resource>> {
        Vec::new()
    }

    /// A provider says what a call that is about to answer has done to the views of a resource.
    fn report_views(&self, _owner: &Urn, _source: ViewSource, _steps: Vec<ViewStep>) {}

    /// Applies to every resource that is registered from now on.
    fn add_transform(&self, transform: Arc<dyn Transform>);

    /// Applies to every function call from now on.
    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>);

    /// Fails if the name is taken.
    fn add_hook(&self, name: String, hook: NamedHook) -> Result<(), Diagnostic>;

    /// Says that the program has succeeded and registers no more. If it has hooks, deletes start then, while
    /// those can still be called, and this answers when all steps are done. If not, deletes wait for its exit.
    async fn finish(&self);
}
