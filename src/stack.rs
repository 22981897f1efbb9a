//! A stack as commands see it: its state in the backend, its config file in the project, and its key.

use std::path::PathBuf;
use std::sync::Arc;

use plumb_core::value::json::Cipher;
use plumb_core::{Diagnostic, Snapshot};
use plumb_project::{Config, Project, StackFile, files};
use plumb_state::{Key, SecretsProvider, Session, StackName, Update};

use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::{keys, signals, terminal};

pub struct Stack<'a> {
    pub context: &'a Context,
    pub stored: plumb_state::Stack,
}

/// A state to save, with its entry in the history.
pub struct Revision {
    pub snapshot: Snapshot,
    pub update: Update,
}

impl<'a> Stack<'a> {
    pub fn new(context: &'a Context, stored: plumb_state::Stack) -> Self {
        Self { context, stored }
    }

    pub fn name(&self) -> &StackName {
        self.stored.name()
    }

    /// The name as the user would write it here.
    pub fn label(&self) -> String {
        let project = self.context.project_name().unwrap_or_default();
        self.name().relative_to(project.filter(|_| !self.context.globals.fully_qualify_stack_names))
    }

    /// Fails unless the backend has this stack.
    pub async fn existing(self) -> Result<Self, Diagnostic> {
        if !self.stored.exists().await? {
            self.stored.read().await?;
        }
        Ok(self)
    }

    /// The project in this folder, if the stack is one of its own.
    pub fn find_project(&self) -> Result<Option<&'a Project>, Diagnostic> {
        let is_own = |project: &&Project| self.name().project().is_none_or(|name| name == project.name);
        Ok(self.context.find_project()?.filter(is_own))
    }

    pub fn project(&self) -> Result<&'a Project, Diagnostic> {
        let here = self.context.project()?;
        self.find_project()?.ok_or_else(|| {
            let message =
                format!("the stack {} does not belong to this project, `{}`", self.name(), here.name);
            exit::usage(message, "change to its project's folder, or name that with --cwd")
        })
    }

    pub fn project_name(&self) -> Result<&str, Diagnostic> {
        self.name().project().map_or_else(|| Ok(self.project()?.name.as_str()), Ok)
    }

    pub fn file_path(&self) -> Result<PathBuf, Diagnostic> {
        match &self.context.globals.config_file {
            Some(path) => Ok(self.context.cwd.join(path)),
            None => Ok(self.project()?.stack_file(self.name().stack())),
        }
    }

    pub fn file(&self) -> Result<StackFile, Diagnostic> {
        StackFile::load(&self.file_path()?, self.project_name()?)
    }

    /// Outside its project a stack has no config file, and can still be read, edited and destroyed.
    pub fn find_file(&self) -> Result<Option<StackFile>, Diagnostic> {
        let has_one = self.context.globals.config_file.is_some() || self.find_project()?.is_some();
        has_one.then(|| self.file()).transpose()
    }

    /// Makes the stack. A config file that is there already, as in a fresh clone, keeps its key.
    pub async fn create(&self, secrets_provider: Option<&str>) -> Result<(), Diagnostic> {
        if self.stored.exists().await? {
            return self.stored.create(None).await;
        }
        let mut file = self.find_file()?;
        let encryption = file.as_ref().map(|file| file.encryption.clone()).unwrap_or_default();
        let wanted = secrets_provider.filter(|name| *name != "default").or(encryption.provider.as_deref());
        let is_as_wanted = keys::key_service(wanted) == keys::key_service(encryption.provider.as_deref());
        let provider = match keys::named_by(&encryption) {
            Some(provider) if is_as_wanted => return self.stored.create(Some(&provider)).await,
            Some(_) if file.as_ref().is_some_and(|file| file.config.has_secrets()) => {
                return Err(exit::usage(
                    "the stack's config file holds secrets of another secrets provider",
                    "leave out --secrets-provider, and run `plumb stack change-secrets-provider` afterwards",
                ));
            }
            _ => keys::new_key(self.context, wanted).await?.provider().clone(),
        };
        self.stored.create(Some(&provider)).await?;
        file.as_mut().map_or(Ok(()), |file| record_key(file, &provider))
    }

    /// The key that the config file names, or else the state's. A stack that has none gets one.
    pub async fn key(&self) -> Result<Arc<Key>, Diagnostic> {
        let mut file = self.find_file()?;
        let encryption = file.as_ref().map(|file| file.encryption.clone()).unwrap_or_default();
        if let Some(provider) = keys::named_by(&encryption) {
            return self.context.keyring.unlock(&provider).await;
        }
        let wanted = keys::key_service(encryption.provider.as_deref());
        let key = match self.stored.read().await?.secrets_provider() {
            Some(provider) if wanted.is_none() || keys::describe(provider).provider.as_deref() == wanted => {
                self.context.keyring.unlock(provider).await?
            }
            _ => keys::new_key(self.context, wanted).await?,
        };
        file.as_mut().map(|file| record_key(file, key.provider())).transpose()?;
        Ok(key)
    }

    /// The config with its secrets in the clear. The key is unlocked only if there are any.
    pub async fn reveal(&self, config: &Config) -> Result<Config, Diagnostic> {
        if !config.has_secrets() {
            return Ok(config.clone());
        }
        let key = self.key().await?;
        config.map_secrets(|ciphertext| key.decrypt(ciphertext).map(Into::into))
    }

    /// `config`, which is this stack's, with its secrets under the key of `other`.
    pub async fn config_for(&self, other: &Stack<'_>, config: &Config) -> Result<Config, Diagnostic> {
        if !config.has_secrets() {
            return Ok(config.clone());
        }
        keys::encrypt_anew(config, &*self.key().await?, &*other.key().await?)
    }

    pub async fn copy_config_to(&self, other: &Stack<'_>) -> Result<(), Diagnostic> {
        let copied = self.config_for(other, &self.file()?.config).await?;
        let mut file = other.file()?;
        file.config.0.extend(copied.0);
        file.save()
    }

    /// Takes the lock. From here on an interrupt lets the command end in good order.
    pub async fn lock(&self) -> Result<Session, Diagnostic> {
        let interrupt = signals::interrupt();
        let session = match self.context.globals.lock_timeout {
            Some(timeout) => interrupt
                .run_until_cancelled(self.stored.lock(timeout))
                .await
                .ok_or_else(terminal::declined)??,
            None => self.stored.lock(Default::default()).await?,
        };
        session.notices().iter().for_each(|notice| self.context.report(notice));
        Ok(session)
    }

    /// Does `work` under the lock, saves the revision that it gives, if any, and unlocks whatever happens.
    pub async fn change(
        &self,
        work: impl AsyncFnOnce(&mut Session) -> Result<Option<Revision>, Exit>,
    ) -> Outcome {
        let mut session = self.lock().await?;
        match work(&mut session).await {
            Ok(Some(Revision { snapshot, update })) => Ok(session.finish(snapshot, update).await?),
            Ok(None) => Ok(session.release().await?),
            Err(exit) => self.give_up(session, exit).await,
        }
    }

    /// Unlocks after a failure, which stays the command's outcome.
    pub async fn give_up(&self, session: Session, exit: Exit) -> Outcome {
        if let Err(error) = session.release().await {
            self.context.report(&error);
        }
        Err(exit)
    }

    /// An entry for the history, which keeps the config beside the state.
    pub fn update(&self, kind: &str, message: impl Into<String>) -> Result<Update, Diagnostic> {
        let config = self.find_file()?.map(|file| file.config).unwrap_or_default();
        let config = config.0.into_iter().map(|(key, value)| (key.to_string(), value)).collect();
        Ok(Update { config, ..Update::new(kind, message) })
    }

    /// Removes the stack. Unless `force` is given, it must hold nothing that could still be running.
    pub async fn remove(&self, removal: Removal) -> Outcome {
        let session = self.lock().await?;
        if !removal.force
            && let Err(error) = self.check_empty(&session).await
        {
            return self.give_up(session, error.into()).await;
        }
        session.remove(removal.with_backups).await?;
        // A file that was only named may be other stacks' too.
        if !removal.keep_config
            && self.context.globals.config_file.is_none()
            && self.find_project()?.is_some()
        {
            files::remove(&self.file_path()?)?;
        }
        if self.context.selected_stack().await?.as_ref() == Some(self.name()) {
            self.context.select_stack(None)?;
        }
        Ok(terminal::print(&format!("Removed stack '{}'.", self.label()))?)
    }

    async fn check_empty(&self, session: &Session) -> Result<(), Diagnostic> {
        let snapshot = session.state()?.snapshot(None).await?;
        let own = snapshot.resources.iter().filter(|resource| !resource.urn.is_root_stack());
        match own.count() + snapshot.pending.len() {
            0 => Ok(()),
            left => Err(Diagnostic::error(
                plumb_edit::codes::EDIT_REFUSED,
                format!("'{}' still has resources: {left} would be left unmanaged", self.label()),
            )
            .remedy("run `plumb destroy` first, or pass --force to forget them")),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Removal {
    pub force: bool,
    pub keep_config: bool,
    pub with_backups: bool,
}

fn record_key(file: &mut StackFile, provider: &SecretsProvider) -> Result<(), Diagnostic> {
    file.encryption = keys::describe(provider);
    file.save()
}
