//! What the engine asks of a provider, whether it is a Pulumi plugin, a Terraform plugin or built in.
//!
//! Values cross this boundary whole: with secret marks, unknowns and references. An implementation that
//! must take a mark off puts it back on the answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use plumb_core::autonaming::Autonaming;
use plumb_core::diff::Diff;
use plumb_core::package::Parameterization;
use plumb_core::schema::Schema;
use plumb_core::{Diagnostic, Package, Properties, ProviderRef, Urn, codes};

use crate::event::Events;
use crate::monitor::{Monitor, ResourceOptions, RunInfo};

/// How many of a state's providers are started before anything has asked for them.
pub const MOST_STARTED_EARLY: usize = 8;

/// Starts providers.
#[async_trait]
pub trait ProviderHost: Send + Sync {
    /// A new, unconfigured provider of `package`. It logs, and registers components' children, through `monitor`.
    async fn launch(
        &self,
        package: &Package,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<Arc<dyn Provider>, Diagnostic>;

    /// Says that [`Self::launch`] is about to be asked for `package`, in a run with this config and these events. A host
    /// whose providers are slow to start may start one now. A failure, and all that the provider says, is left for that call:
    /// `events` cannot mask the state's secrets until then.
    fn expect(&self, _package: &Package, _run: &RunInfo, _events: &Events) {}

    /// The variables that it adds to the environment of a provider of `package`.
    fn variables(&self, _package: &Package, _run: &RunInfo) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// What a provider's call gives.
pub type ProviderResult<T> = Result<T, ProviderError>;

/// A call that failed.
#[derive(Clone, Debug, PartialEq)]
pub struct ProviderError {
    /// What it has left behind. Claim [`Effect::None`] only with proof.
    pub effect: Effect,
    /// The engine adds the resource and its source line where they are missing.
    pub diagnostic: Diagnostic,
}

/// What a failed call did to the object.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// The provider knows that the call changed nothing.
    None,
    /// The provider passed on an error without saying what the call left behind. The engine looks for itself.
    Unstated,
    /// There was no answer, or only a time-out: the call may have taken effect.
    Unknown,
    /// The object exists, in this state, but is not ready.
    Partial(Box<Partial>),
    /// The provider does not have this call.
    Unsupported,
}

/// An object that exists, and may not be ready.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partial {
    /// The object.
    pub state: ObjectState,
    /// Why it is not ready.
    pub reasons: Vec<String>,
}

impl ProviderError {
    /// A failure in the provider's own words.
    pub fn new(effect: Effect, message: impl Into<String>) -> Self {
        Self { effect, diagnostic: Diagnostic::error(codes::PROVIDER_FAILED, message) }
    }

    /// A call that is known to have changed nothing.
    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Effect::None, message)
    }

    /// A call that may have taken effect.
    pub fn unknown_outcome(message: impl Into<String>) -> Self {
        Self::new(Effect::Unknown, message)
    }

    /// A call that the provider does not have. `what` ends the sentence "does not support".
    pub fn unsupported(what: &str) -> Self {
        Self::new(Effect::Unsupported, format!("the provider does not support {what}"))
    }
}

/// A refusal.
impl From<Diagnostic> for ProviderError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { effect: Effect::None, diagnostic }
    }
}

/// An object as its provider reports it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ObjectState {
    /// Empty in the preview of a create. An update may leave it empty too.
    pub id: String,
    /// Its properties.
    pub outputs: Properties,
    /// From a read: the inputs that would give this object. `None` keeps the old ones.
    pub inputs: Option<Properties>,
    /// The provider wants it read before each diff.
    pub refresh_before_update: bool,
}

/// An object as the state holds it.
#[derive(Clone, Copy, Debug)]
pub struct Stored<'a> {
    /// Its id.
    pub id: &'a str,
    /// The checked inputs that it was last given.
    pub inputs: &'a Properties,
    /// Its properties as they were last reported.
    pub outputs: &'a Properties,
}

/// Asks for the inputs that would be sent: validated, with defaults and generated names.
#[derive(Clone, Copy, Debug)]
pub struct CheckRequest<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// Empty for a new object, so that generated names are fresh.
    pub old_inputs: &'a Properties,
    /// What the program has given.
    pub inputs: &'a Properties,
    /// The only source of randomness for generated names.
    pub seed: &'a [u8; 32],
    /// How to make up a name, if the stack's config says.
    pub autonaming: Option<&'a Autonaming>,
}

/// The answer to a check.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    /// What every later call is given.
    pub inputs: Properties,
    /// Any of these stops the resource. Set `path` on those that concern one property.
    pub failures: Vec<Diagnostic>,
}

/// Asks what it would take to give an object new inputs.
#[derive(Clone, Copy, Debug)]
pub struct DiffRequest<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// The object.
    pub old: Stored<'a>,
    /// The new inputs, checked.
    pub inputs: &'a Properties,
    /// Paths whose differences do not count.
    pub ignore_changes: &'a [String],
}

/// Gives a provider its settings.
#[derive(Clone, Copy, Debug)]
pub struct ConfigureRequest<'a> {
    /// The instance that it is to be.
    pub reference: &'a ProviderRef,
    /// In a preview these may hold unknowns. The provider must then answer later calls without its service.
    pub settings: &'a Properties,
}

/// Asks for a new object.
#[derive(Clone, Copy, Debug)]
pub struct CreateRequest<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// Its inputs, checked.
    pub inputs: &'a Properties,
    /// In place of the provider's own limit.
    pub timeout: Option<Duration>,
    /// Change nothing, and predict the outputs. Those that are left out count as unknown.
    pub preview: bool,
}

/// Asks for an object as it is now.
#[derive(Clone, Copy, Debug)]
pub struct ReadRequest<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// For an import, only the id is filled. For a `.get()`, `outputs` holds the properties that the program gave.
    pub known: Stored<'a>,
    /// In place of the provider's own limit.
    pub timeout: Option<Duration>,
}

/// Asks to change an object in place.
#[derive(Clone, Copy, Debug)]
pub struct UpdateRequest<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// The object.
    pub old: Stored<'a>,
    /// The new inputs, checked.
    pub inputs: &'a Properties,
    /// Paths that are to stay as they are.
    pub ignore_changes: &'a [String],
    /// In place of the provider's own limit.
    pub timeout: Option<Duration>,
    /// Change nothing, and predict the outputs.
    pub preview: bool,
}

/// Asks to delete an object.
#[derive(Clone, Copy, Debug)]
pub struct DeleteRequest<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// The object.
    pub old: Stored<'a>,
    /// In place of the provider's own limit.
    pub timeout: Option<Duration>,
}

/// What a provider can prove of a create whose outcome was lost.
#[derive(Clone, Debug, PartialEq)]
pub enum Search {
    /// The object exists and bears the mark of that create.
    Found(ObjectState),
    /// The create left nothing. An object of that name, if there is one, is somebody else's.
    Absent,
    /// The provider has no proof either way. The engine goes by generated names.
    CannotTell,
}

/// What tells an object from all others, as far as its provider knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    /// Entries stand for one object exactly if their keys are equal, whatever their types and providers.
    Key(String),
    /// No other entry can stand for it: it lives only in the state, or its delete is the program's own code.
    Unshared,
    /// The engine compares what it can read of the objects.
    Unknown,
}

/// Asks a provider to build a component.
#[derive(Clone, Debug)]
pub struct ConstructRequest {
    /// The component's type.
    pub type_token: String,
    /// Its name.
    pub name: String,
    /// The resource that it is declared under.
    pub parent: Option<Urn>,
    /// May hold `Value::Output`s.
    pub inputs: Properties,
    /// What each input came from.
    pub input_dependencies: BTreeMap<String, Vec<Urn>>,
    /// `providers` holds all that the component inherits.
    pub options: ResourceOptions,
}

/// Values, with the resources that each of them came from.
#[derive(Clone, Debug, Default)]
pub struct Traced {
    /// The values.
    pub values: Properties,
    /// For each key of `values`, the resources that it came from.
    pub dependencies: BTreeMap<String, Vec<Urn>>,
}

/// A component that a provider has built.
#[derive(Clone, Debug)]
pub struct Constructed {
    /// The name under which it was registered.
    pub urn: Urn,
    /// What the program gets back.
    pub outputs: Traced,
}

/// One instance of a provider. After `configure`, calls come concurrently.
#[async_trait]
pub trait Provider: Send + Sync {
    /// What inputs are checked against. It may be asked for before `configure`.
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        None
    }

    /// The whole schema, in Pulumi's JSON format.
    async fn schema_json(&self) -> ProviderResult<String> {
        Err(ProviderError::unsupported("schemas"))
    }

    /// [`Self::check`] for the provider's own settings.
    async fn check_config(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        Ok(Checked { inputs: request.inputs.clone(), failures: Vec::new() })
    }

    /// A replacement means that the new settings cannot reach the objects that the old ones made.
    async fn diff_config(&self, _request: DiffRequest<'_>) -> ProviderResult<Diff> {
        Ok(Diff::default())
    }

    /// Called once.
    async fn configure(&self, request: ConfigureRequest<'_>) -> ProviderResult<()>;

    /// Adds the types of an extension package to those that it serves. Called before each use of one.
    async fn extend(&self, extension: &Arc<Parameterization>) -> ProviderResult<()> {
        Err(ProviderError::unsupported(&format!("the extension package `{}`", extension.name)))
    }

    /// Validates the inputs and fills in defaults. It changes no object.
    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked>;

    /// Says what differs, and whether that needs a new object.
    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff>;

    /// Makes an object. An error's [`Effect`] says whether one may exist all the same.
    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState>;

    /// `None` means that there is no such object.
    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>>;

    /// Changes an object in place.
    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState>;

    /// Succeeds only if the object is gone.
    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()>;

    /// Looks for what an interrupted create with these checked inputs left behind.
    async fn search(&self, _urn: &Urn, _inputs: &Properties) -> ProviderResult<Search> {
        Ok(Search::CannotTell)
    }

    /// What tells this object from others that have its id.
    fn identity(&self, _urn: &Urn, _object: Stored<'_>) -> Identity {
        Identity::Unknown
    }

    /// Whether "not found" from a read is proof by itself: reads do not lag, and fail unless they reach the very
    /// account or cluster in which the object was made.
    fn reads_are_conclusive(&self) -> bool {
        false
    }

    /// Asked before an object is deleted to make room for its replacement, whose checked inputs the request has.
    /// An error says that the replacement would be refused, so nothing is deleted.
    async fn rehearse(&self, _request: DiffRequest<'_>) -> ProviderResult<()> {
        Ok(())
    }

    /// Whether a create takes an existing object by itself where [`Monitor::adopts`] allows it. The engine then
    /// imports nothing under a guessed id.
    ///
    /// [`Monitor::adopts`]: crate::Monitor::adopts
    fn adopts_in_create(&self) -> bool {
        false
    }

    /// The `stored` inputs as the program spells them in `declared`, where the check folds one input into another.
    /// `ignoreChanges` takes its old values from these.
    fn as_declared(&self, _urn: &Urn, _stored: &Properties, _declared: &Properties) -> Option<Properties> {
        None
    }

    /// Whether another resource has taken this object over in this run, so that its entry goes without a delete.
    fn is_taken_over(&self, _urn: &Urn, _old: Stored<'_>) -> bool {
        false
    }

    /// Whether the id by which this type is imported is a secret, which is then neither shown nor stored.
    fn import_id_is_secret(&self, _type_token: &str) -> bool {
        false
    }

    /// `None` means that the result is unknown, as the provider's settings are.
    async fn invoke(&self, token: &str, _arguments: &Properties) -> ProviderResult<Option<Properties>> {
        Err(ProviderError::unsupported(&format!("the function {token}")))
    }

    /// Calls a method of a resource.
    async fn call(&self, token: &str, _arguments: Traced) -> ProviderResult<Traced> {
        Err(ProviderError::unsupported(&format!("the method {token}")))
    }

    /// Builds a remote component, by registering it and its children with the monitor.
    async fn construct(&self, request: ConstructRequest) -> ProviderResult<Constructed> {
        Err(ProviderError::unsupported(&format!("the component {}", request.type_token)))
    }

    /// Whether the update may go on with this provider as its preview has left it.
    fn outlasts_preview(&self) -> bool {
        false
    }

    /// A provider that has outlasted its preview serves this run from now on.
    fn join(&self, _monitor: &Arc<dyn Monitor>) {}

    /// The first interrupt has come. Calls in flight may stop waiting, where that loses nothing, and must still answer.
    async fn cancel(&self) {}

    /// The run is over: ends the provider's processes and tasks.
    async fn close(&self) {}
}
