//! Checkpoints, secrets, locks and the journal, in a store of files or in Pulumi Cloud.
//!
//! A [`Backend`] hands out [`Stack`]s. Reading one needs no lock and gives a [`State`], whose secrets are
//! decrypted only for a caller who brings a [`Keyring`]. Every change goes through a [`Session`]:
//!
//! ```text
//! let mut session = backend.stack(name).lock(timeout).await?;   // recovers a run that died
//! let snapshot = session.load(&keyring).await?;
//! let journal = session.journal(key).await?;                    // for the engine
//! session.finish(outcome.snapshot, update).await?;              // or `release`, if nothing is to be saved
//! ```

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod backend;
mod checkpoint;
pub mod codes;
mod holder;
mod location;
mod name;
mod queue;
mod rescue;
mod secrets;
mod self_managed;
mod service;
mod session;
mod settings;
mod stack;
mod state;
mod store;
mod traits;
mod update;

pub use backend::{Backend, FORMER_ORGANIZATIONS, StackSummary};
pub use checkpoint::resource_to_json;
pub use location::redact_url;
pub use name::StackName;
pub use secrets::{Key, Keyring, LocalKey, PassphraseRequest, SecretsProvider};
pub use service::{
    EnvironmentText, Logins, NamedEnvironment, PULUMI_CLOUD, Proof, Reporter, RequiredPolicy, Service, User,
    service_url,
};
pub use session::Session;
pub use settings::Settings;
pub use stack::{Stack, Tags, UNFINISHED_MIGRATION};
pub use state::State;
pub use update::{ProjectInfo, Update, UpdateResult};

type Result<T, E = plumb_core::Diagnostic> = std::result::Result<T, E>;

/// Runs work that computes or waits on a disk off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
