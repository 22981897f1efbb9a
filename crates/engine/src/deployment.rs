//! The engine's front door: what a run is given, and what it gives back.

use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::journal::Record;
use plumb_core::step::Step;
use plumb_core::{Diagnostic, Properties, Resource, Snapshot, Urn};
use tokio_util::sync::CancellationToken;

use crate::event::{Events, Summary, Violation};
use crate::handover::Handover;
use crate::monitor::{Program, RunInfo};
use crate::provider::ProviderHost;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Runs the program. `plumb import` is an update whose program only imports, with `keep_unregistered`.
    Update,
    Refresh,
    Destroy,
}

/// Where a run's records go. A preview has none.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Puts a record behind all earlier ones, without waiting for storage.
    fn append(&self, record: &Record) -> Result<(), Diagnostic>;

    /// Returns once all records so far are durable. Concurrent callers share one write.
    /// After an error, later records must still be accepted and kept, as they hold results in hand.
    async fn sync(&self) -> Result<(), Diagnostic>;
}

/// What the engine needs from the machine and the backend.
#[async_trait]
pub trait Surroundings: Send + Sync {
    /// Fills in the hash of each asset and archive that has none.
    async fn hash_assets(&self, properties: &mut Properties) -> Result<(), Diagnostic>;

    /// The outputs of another stack, by the name that a stack reference gives.
    async fn stack_outputs(&self, name: &str) -> Result<Properties, Diagnostic>;
}

/// Holds an update to what was approved.
#[async_trait]
pub trait Gate: Send + Sync {
    /// Asked before any part of a create, update, delete or replacement. A replacement is asked for once, as
    /// its `Replace` step; so is each resource that it deletes first. An error stops the run.
    async fn admit(&self, step: &Step) -> Result<(), Diagnostic>;
}

/// A policy pack.
#[async_trait]
pub trait Policy: Send + Sync {
    /// May change the resource's checked inputs. Returns a `Remediated` violation for each change.
    async fn remediate(
        &self,
        resource: &mut Resource,
        provider: Option<&Resource>,
    ) -> Result<Vec<Violation>, Diagnostic>;

    async fn analyze(
        &self,
        resource: &Resource,
        provider: Option<&Resource>,
    ) -> Result<Vec<Violation>, Diagnostic>;

    /// Sees all the program's resources, with their outputs, before any is deleted.
    async fn analyze_stack(&self, resources: &[Arc<Resource>]) -> Result<Vec<Violation>, Diagnostic>;
}

/// The flags that shape a run. URN lists may hold `*` and `**` wildcards.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Read every object before the update or destroy.
    pub refresh: bool,
    pub targets: Vec<String>,
    pub target_dependents: bool,
    pub excludes: Vec<String>,
    pub exclude_dependents: bool,
    pub replace: Vec<String>,
    /// Resources whose create takes over the object that has their name, if there is one.
    pub adopt: Vec<String>,
    pub continue_on_error: bool,
    /// Delete and replace protected resources too.
    pub ignore_protect: bool,
    /// In a destroy: leave protected resources, and what they need.
    pub exclude_protected: bool,
    /// Delete nothing that the program leaves out, and leave the stack's outputs alone.
    pub keep_unregistered: bool,
    /// Fixes the generated names, so that an update makes those that its preview showed. It must be new for each state.
    pub seed: Option<[u8; 32]>,
    /// The user's verdicts on pending creates. With any, a refresh settles those and reads nothing else.
    pub settlements: Vec<Settlement>,
}

/// What `plumb recover` was told of a create whose outcome was lost.
#[derive(Clone, Debug)]
pub struct Settlement {
    pub urn: Urn,
    /// The object's id, or `None` if it was not created.
    pub id: Option<String>,
}

/// One run of the engine over one stack.
pub struct Deployment {
    pub operation: Operation,
    pub info: RunInfo,
    pub options: Options,
    pub snapshot: Snapshot,
    /// An update needs one. A destroy runs one, if given, for its hooks and its providers' settings.
    pub program: Option<Arc<dyn Program>>,
    pub providers: Arc<dyn ProviderHost>,
    /// Given to a preview and to the update that follows it without a pause.
    pub handover: Option<Handover>,
    pub surroundings: Arc<dyn Surroundings>,
    /// Must extend `snapshot`. A preview writes nothing to it.
    pub journal: Option<Arc<dyn Journal>>,
    pub gate: Option<Arc<dyn Gate>>,
    pub policies: Vec<Arc<dyn Policy>>,
    /// Errors that are sent here fail the run, even if they came before it.
    pub events: Events,
    /// Lets the calls in flight finish, records them, and ends the run.
    pub interrupt: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    /// The causes are on the event stream.
    Failed,
    Interrupted,
}

pub struct Outcome {
    pub summary: Summary,
    /// The replay of the journal. It is to be saved whatever the verdict, unless the run was a preview.
    pub snapshot: Snapshot,
}

impl Deployment {
    /// Runs to the end. Whatever goes wrong is told on the event stream.
    pub async fn run(self) -> Outcome {
        crate::run::run(self).await
    }
}
