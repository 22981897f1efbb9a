//! A locked stack.

use std::sync::Arc;

use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::deployment::Journal;

use crate::checkpoint::{Crypter, Decoding, Encoding, Frame};
use crate::{Key, Keyring, Reporter, Result, StackName, State, Update, codes, traits};

/// The right to change a stack. It must end in `finish`, `release`, `rename` or `remove`, on every path:
/// dropping it is a crash, and leaves the lock for the next run to take over.
#[must_use]
pub struct Session {
    backend: Box<dyn traits::Session>,
    /// What the next state is written with.
    encoding: Encoding,
    /// What `load` gave, until a journal extends it.
    loaded: Option<Snapshot>,
    /// Whether `loaded` differs from what is stored.
    is_amended: bool,
    journal: Option<Arc<dyn Journal>>,
    is_half_migrated: bool,
}

impl Session {
    pub(crate) fn new(backend: Box<dyn traits::Session>, is_half_migrated: bool) -> Self {
        let frame = backend.state().map(|state| state.frame().clone()).unwrap_or_default();
        Self {
            backend,
            encoding: Encoding { frame, crypter: Crypter::without_key() },
            loaded: None,
            is_amended: false,
            journal: None,
            is_half_migrated,
        }
    }

    /// What the user should be told of the recovery that came with the lock.
    pub fn notices(&self) -> &[Diagnostic] {
        self.backend.notices()
    }

    /// The state when the lock was taken. If this fails, `finish` can still replace it.
    pub fn state(&self) -> Result<State> {
        self.backend.state()
    }

    /// The snapshot to update or edit, decrypted. Its integrity is not checked. A secret in it that does not
    /// change keeps its ciphertext.
    pub async fn load(&mut self, keyring: &Keyring) -> Result<Snapshot> {
        let state = self.state()?;
        let crypter = state.crypter(keyring).await;
        let snapshot = state.decode_aside(Decoding::Decrypted(crypter.clone())).await?;
        if self.encoding.frame.secrets.as_ref() == state.secrets_provider() && crypter.key().is_some() {
            self.encoding.crypter = crypter;
        }
        Ok(self.loaded.insert(snapshot).clone())
    }

    /// Puts `snapshot` in the place of what `load` gave. It is saved before a journal extends it.
    pub fn amend(&mut self, snapshot: Snapshot) {
        (self.loaded, self.is_amended) = (Some(snapshot), true);
    }

    /// Chooses the key that `finish` encrypts with, in place of the one that `load` used.
    pub fn set_key(&mut self, key: Arc<Key>) {
        let Encoding { frame, crypter } = &mut self.encoding;
        if frame.secrets.as_ref() != Some(key.provider()) {
            frame.secrets = Some(key.provider().clone());
            frame.secrets_extra.clear();
        }
        if crypter.key().is_none_or(|current| current.provider() != key.provider()) {
            *crypter = Crypter::new(Ok(key));
        }
    }

    /// For an import: takes over the fields of `imported` that Plumb does not know, and returns its snapshot,
    /// decrypted. Call `set_key` with the stack's own key, and `finish` encrypts every secret anew.
    pub async fn import(&mut self, imported: &State, keyring: &Keyring) -> Result<Snapshot> {
        let snapshot = imported.snapshot(Some(keyring)).await?;
        let Frame { file, deployment, manifest, .. } = imported.frame().clone();
        self.encoding.frame = Frame { file, deployment, manifest, ..self.encoding.frame.clone() };
        Ok(snapshot)
    }

    /// Tells the backend of the update that [`Self::journal`] will start. Nothing is changed yet.
    pub async fn announce(&mut self, update: &Update) -> Result<Reporter> {
        self.backend.announce(update).await
    }

    /// Whether [`Self::journal`] under `key` would only open a file, which a release takes away again. Its round trips can
    /// then be made during the preview.
    pub fn may_journal_early(&self, key: &Key) -> bool {
        let has_key = self.state().is_ok_and(|state| state.secrets_provider() == Some(key.provider()));
        has_key && self.backend.journal_is_private() && !self.is_amended && !self.is_half_migrated
    }

    /// The journal that extends what `load` gave. `key` encrypts it, and the state from now on.
    pub async fn journal(&mut self, key: Arc<Key>) -> Result<Arc<dyn Journal>> {
        if let Some(journal) = &self.journal {
            return Ok(journal.clone());
        }
        if self.is_half_migrated {
            return Err(Diagnostic::error(
                codes::MIGRATION,
                "the migration that made this stack did not finish",
            )
            .remedy("run `plumb stack migrate` again"));
        }
        self.set_key(key);
        let base = match self.loaded.take() {
            Some(snapshot) => snapshot,
            None => self.state()?.decode_aside(Decoding::Decrypted(self.encoding.crypter.clone())).await?,
        };
        let is_new =
            self.is_amended || self.state()?.secrets_provider() != self.encoding.frame.secrets.as_ref();
        Ok(self.journal.insert(self.backend.journal(base, &self.encoding, is_new).await?).clone())
    }

    /// Saves `snapshot` as the state, with an entry in the history, and unlocks. After an update it must be the
    /// replay of the journal. If it cannot be saved, the error says where the results are.
    pub async fn finish(self, snapshot: Snapshot, update: Update) -> Result<()> {
        self.backend.finish(snapshot, self.encoding, update).await
    }

    /// Unlocks without saving. What a journal has recorded is kept.
    pub async fn release(self) -> Result<()> {
        self.backend.release().await
    }

    /// Removes the stack with its history and tags, whatever it holds. Unless `with_backups`, the backups of a
    /// self-managed backend stay, and so does the last checkpoint, as `.bak`.
    pub async fn remove(self, with_backups: bool) -> Result<()> {
        self.backend.remove(with_backups).await
    }

    /// Moves the stack, its history and its tags to `name`, changes its URNs to match, and unlocks. Needs no
    /// key. The old stack goes only once the new one is whole.
    pub async fn rename(self, name: StackName) -> Result<()> {
        self.backend.rename(name).await
    }
}
