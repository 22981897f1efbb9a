//! The engine's front door: what a run is given, and what it gives back.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{BoxFuture, FutureExt, TryFutureExt, try_join};
use plumb_core::guard::reach::Variables;
use plumb_core::guard::users::OtherStack;
use plumb_core::journal::Record;
use plumb_core::step::Step;
use plumb_core::{Diagnostic, Properties, Resource, Snapshot, Urn};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::event::{Events, Summary, Violation};
use crate::held::HeldJournal;
use crate::monitor::{Program, RunInfo};
use crate::pool::ProviderPool;
use crate::provider::ProviderHost;
use crate::run::Started;

/// What a run does to a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Runs the program. `plumb import` is an update whose program only imports, with `keep_unregistered`.
    Update,
    /// Reads every object, and brings the state in line.
    Refresh,
    /// Deletes every object.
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

/// Reads the files that a program's assets name.
#[async_trait]
pub trait Assets: Send + Sync {
    /// Fills in the hash of each asset and archive that has none.
    async fn hash_assets(&self, properties: &mut Properties) -> Result<(), Diagnostic>;
}

/// The other stacks of the backend.
#[async_trait]
pub trait OtherStacks: Send + Sync {
    /// The outputs of the stack that a stack reference names. It may wait for that stack, and is dropped if the run
    /// halts. In a preview they may hold unknowns.
    async fn outputs(&self, name: &str) -> Result<Properties, Diagnostic>;

    /// All of them. Asked only by a run that is about to delete or overwrite something: once for its creates and
    /// updates, and again for its deletes.
    async fn all(&self) -> Result<Vec<OtherStack>, Diagnostic>;
}

/// Holds an update to what was approved.
#[async_trait]
pub trait Gate: Send + Sync {
    /// Asked before any part of a create, update, delete, replacement or adoption. A replacement is asked for once,
    /// as its `Replace` step; so is each resource that it deletes first. An error stops the run.
    async fn admit(&self, step: &Step) -> Result<(), Diagnostic>;
}

/// The options of a resource that policies are told, and that its entry does not hold.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// The URNs that its aliases name.
    pub aliases: Vec<Urn>,
    /// `None` leaves the order to the provider.
    pub delete_before_replace: Option<bool>,
}

/// A policy pack.
#[async_trait]
pub trait Policy: Send + Sync {
    /// May change the resource's checked inputs. Returns a `Remediated` violation for each change.
    async fn remediate(
        &self,
        resource: &mut Resource,
        declared: &Declared,
        provider: Option<&Resource>,
    ) -> Result<Vec<Violation>, Diagnostic>;

    /// Judges one resource by its checked inputs, before its step.
    async fn analyze(
        &self,
        resource: &Resource,
        declared: &Declared,
        provider: Option<&Resource>,
    ) -> Result<Vec<Violation>, Diagnostic>;

    /// Sees all the program's resources, with their outputs, before any is deleted.
    async fn analyze_stack(
        &self,
        resources: &[(Arc<Resource>, Declared)],
    ) -> Result<Vec<Violation>, Diagnostic>;
}

/// The flags that shape a run. A list of resources holds URNs, unique names, and patterns with `*` and `**`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Read every object before the update or destroy.
    pub refresh: bool,
    /// Touch only these.
    pub targets: Vec<String>,
    /// And all that depends on them.
    pub target_dependents: bool,
    /// Leave these alone.
    pub excludes: Vec<String>,
    /// And all that depends on them.
    pub exclude_dependents: bool,
    /// Replace these whatever their diffs say.
    pub replace: Vec<String>,
    /// Resources whose create takes over the object that has their name, if there is one.
    pub adopt: Vec<String>,
    /// After a failed step, go on with what does not depend on it.
    pub continue_on_error: bool,
    /// Delete and replace protected resources too.
    pub ignore_protect: bool,
    /// In a destroy: leave protected resources, and what they need.
    pub exclude_protected: bool,
    /// Delete nothing that the program leaves out, and leave the stack's outputs alone.
    pub keep_unregistered: bool,
    /// Fixes the generated names, so that an update makes those that its preview showed. It must be new for each state.
    pub seed: Option<[u8; 32]>,
    /// What the user has said of pending creates. With any, a refresh settles those and reads nothing else.
    pub settlements: Vec<Settlement>,
    /// The full names of the stacks that this one needs, and that no stack reference shows. An update records them.
    pub depends_on: std::collections::BTreeSet<String>,
}

/// What `plumb recover` was told of a create whose outcome was lost.
#[derive(Clone, Debug)]
pub struct Settlement {
    /// The resource whose create is pending.
    pub urn: Urn,
    /// The object's id, or `None` if it was not created.
    pub id: Option<String>,
}

/// Whether a run changes anything.
#[derive(Clone)]
pub enum Mode {
    /// It takes the same steps as an update, asks providers only to predict, and records nothing.
    Preview,
    /// It changes the cloud.
    Update {
        /// Must extend the deployment's snapshot.
        journal: Arc<dyn Journal>,
        /// Holds the update to what was approved.
        gate: Option<Arc<dyn Gate>>,
    },
}

impl Mode {
    /// Whether this is [`Self::Preview`].
    pub fn is_preview(&self) -> bool {
        matches!(self, Self::Preview)
    }
}

/// One run of the engine over one stack.
pub struct Deployment {
    /// What the run is to do.
    pub operation: Operation,
    /// Whether it is only to show that.
    pub mode: Mode,
    /// What the program is told. Its `preview` is taken from `mode`.
    pub info: RunInfo,
    /// The command's flags.
    pub options: Options,
    /// The state that the run starts from.
    pub snapshot: Snapshot,
    /// An update needs one. A destroy runs one, if given, for its hooks and its providers' settings.
    pub program: Option<Arc<dyn Program>>,
    /// Starts the providers.
    pub providers: Arc<dyn ProviderHost>,
    /// The environment that they start in. A change of it may lead one to another account.
    pub variables: Variables,
    /// Given to a preview and to the update that follows it without a pause.
    pub pool: Option<ProviderPool>,
    /// Hashes the program's assets.
    pub assets: Arc<dyn Assets>,
    /// Answers stack references, and shows what other stacks use.
    pub stacks: Arc<dyn OtherStacks>,
    /// One permit for each provider call that changes an object, where several runs share a limit.
    /// Without it the run has `info.parallel` of its own.
    pub slots: Option<Arc<Semaphore>>,
    /// The policy packs that each resource must pass.
    pub policies: Vec<Arc<dyn Policy>>,
    /// Errors that are sent here fail the run and rule out its deletes, even if they came before it.
    pub events: Events,
    /// Lets the calls in flight finish, records them, and ends the run.
    pub interrupt: CancellationToken,
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunStatus {
    /// Every step is done.
    Succeeded,
    /// The causes are on the event stream.
    Failed,
    /// The user has stopped it.
    Interrupted,
}

/// What a run leaves.
pub struct Outcome {
    /// How it ended, and what it changed.
    pub summary: Summary,
    /// The replay of the journal. It is to be saved whatever the status, unless the run was a preview.
    pub snapshot: Snapshot,
}

impl Deployment {
    /// Runs to the end. Whatever goes wrong is told on the event stream.
    pub async fn run(self) -> Outcome {
        self.apply().await.finish(Deletes::Run).await
    }

    /// Runs the program, with all its creates and updates, and stops before the deletes.
    // The body of an `async fn` is compiled in the crate that awaits it, and optimised only as far as that is.
    pub fn apply(self) -> BoxFuture<'static, Applied> {
        Box::pin(async move {
            let mut run = Started::new(self);
            run.apply().await;
            Applied(run)
        })
    }

    /// [`Self::apply`], if a slow `check` passes. Until then the run changes, records and tells nothing: its providers
    /// start, and a refresh that has no program reads. If the check fails they are ended, and the events stay held.
    pub fn apply_if(
        mut self,
        check: BoxFuture<'static, Result<(), Diagnostic>>,
    ) -> BoxFuture<'static, Result<Applied, Diagnostic>> {
        Box::pin(async move {
            let only_reads = self.operation == Operation::Refresh && self.program.is_none();
            let (events, mut held) = (self.events.clone(), None);
            if let (true, Mode::Update { journal, .. }) = (only_reads, &mut self.mode) {
                *journal = held.insert(HeldJournal::new(journal.clone())).clone();
            }
            events.hold();
            let check = async {
                check.await?;
                events.release();
                held.map_or(Ok(()), |journal| journal.release())
            };
            let mut run = Started::new(self);
            let apply = run.apply().map(Ok);
            let applied = match only_reads {
                true => try_join(check, apply).await.map(drop),
                false => check.and_then(|()| apply).await,
            };
            match applied {
                Ok(()) => Ok(Applied(run)),
                Err(error) => {
                    run.abandon().await;
                    Err(error)
                }
            }
        })
    }
}

/// What becomes of the objects that a run has replaced, or that its program no longer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletes {
    /// They are deleted, as far as that is safe.
    Run,
    /// They stay in the state for a later run to delete.
    Keep,
}

/// A run that has made its creates and updates. Its providers run until it is finished.
#[must_use = "a run that is not finished leaves its providers running"]
pub struct Applied(Started);

impl Applied {
    /// Whether nothing has failed so far.
    pub fn succeeded(&self) -> bool {
        self.0.succeeded()
    }

    /// Makes the stack's new outputs durable ahead of the deletes, and returns them. A preview's may hold unknowns.
    pub async fn publish_outputs(&self) -> Properties {
        self.0.publish_outputs().await
    }

    /// The state as it is now.
    pub fn snapshot(&self) -> Snapshot {
        self.0.snapshot()
    }

    /// Whether [`Deletes::Run`] may have anything to delete.
    pub fn has_deletes(&self) -> bool {
        self.0.has_deletes()
    }

    /// Ends the run.
    // Boxed for the same reason as `Deployment::apply`.
    pub fn finish(self, deletes: Deletes) -> BoxFuture<'static, Outcome> {
        Box::pin(self.0.finish(deletes))
    }
}
