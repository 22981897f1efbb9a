//! Checkpoints, secrets, locks and the journal, in Pulumi's layout, over one small store trait.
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

mod backend;
mod checkpoint;
mod cloud;
pub mod codes;
mod history;
mod journal;
mod lock;
mod name;
mod recovery;
mod secrets;
mod session;
mod settings;
mod stack;
mod state;
mod store;

pub use backend::Backend;
pub use checkpoint::resource_to_json;
pub use cloud::redact_url;
pub use history::{Update, UpdateResult};
pub use name::StackName;
pub use secrets::{Key, Keyring, PassphraseRequest, SecretsProvider};
pub use session::Session;
pub use settings::{Settings, Variables};
pub use stack::{Stack, Tags};
pub use state::State;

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
