//! A stack and its parts: its state in the backend, its config file in the project, and its key.

use std::path::PathBuf;
use std::sync::Arc;

use plumb_core::{CollectMap, Diagnostic, Snapshot};
use plumb_project::{Config, Project, StackFile, files};
use plumb_state::{Key, SecretsProvider, Session, StackName, Update};

use crate::{Result, Workspace, errors, keys, variables};

/// One stack of a workspace. It need not exist yet.
#[derive(Clone)]
pub struct Stack {
    /// Where it was opened.
    pub workspace: Workspace,
    /// Its state, history and tags, for reading with no lock.
    pub stored: plumb_state::Stack,
}

/// A state to save, with its entry in the history.
pub struct Revision {
    /// The new state.
    pub snapshot: Snapshot,
    /// See [`Stack::history_entry`].
    pub update: Update,
}

impl Stack {
    /// A stack that a backend has listed.
    pub fn new(workspace: &Workspace, stored: plumb_state::Stack) -> Self {
        Self { workspace: workspace.clone(), stored }
    }

    /// Its full name.
    pub fn name(&self) -> &StackName {
        self.stored.name()
    }

    /// The name as the user would write it here.
    pub fn label(&self) -> String {
        let project = self.workspace.project_name().unwrap_or_default();
        self.stored.label(project.filter(|_| !self.workspace.settings().full_names))
    }

    /// The name among the stacks of many projects: `project/stack`, after any organization but the default one.
    pub fn title(&self) -> String {
        let (name, usual) = (self.name().to_string(), self.stored.backend().default_organization());
        let is_short = self.name().organization() == usual && !self.workspace.settings().full_names;
        name.split_once('/').filter(|_| is_short).map_or(&*name, |(_, rest)| rest).to_owned()
    }

    /// Fails unless the backend has this stack.
    pub async fn existing(self) -> Result<Self> {
        if !self.stored.exists().await? {
            self.stored.read().await?;
        }
        Ok(self)
    }

    /// The project in this folder, if the stack is one of its own.
    pub fn find_project(&self) -> Result<Option<&Project>> {
        let is_own = |project: &&Project| self.name().project().is_none_or(|name| name == project.name);
        Ok(self.workspace.find_project()?.filter(is_own))
    }

    /// [`Self::find_project`], where there must be one.
    pub fn project(&self) -> Result<&Project> {
        let here = self.workspace.project()?;
        self.find_project()?.ok_or_else(|| {
            let message =
                format!("the stack {} does not belong to this project, `{}`", self.name(), here.name);
            errors::usage(message, "change to its project's folder, or name that with --cwd")
        })
    }

    /// The name of its project, which need not be at hand.
    pub fn project_name(&self) -> Result<&str> {
        self.name().project().map_or_else(|| Ok(self.project()?.name.as_str()), Ok)
    }

    /// Where its config file is, or would be.
    pub fn file_path(&self) -> Result<PathBuf> {
        let Some(given) = &self.workspace.settings().config_file else {
            return Ok(self.project()?.stack_file(self.name().stack()));
        };
        let path = self.workspace.environment().absolute(given);
        // A command reads it more than once, and a pipe would then pass for an empty config.
        if plumb_base::file::is_irregular(&path) {
            let message = format!("the config file {} is not a regular file", given.display());
            return Err(errors::usage(message, "save the config in a file, and name that in --config-file"));
        }
        Ok(path)
    }

    /// Its config file, which is empty if there is none.
    pub fn file(&self) -> Result<StackFile> {
        StackFile::load(&self.file_path()?, self.project_name()?)
    }

    /// Outside its project a stack has no config file, and can still be read, edited and destroyed.
    pub fn find_file(&self) -> Result<Option<StackFile>> {
        let has_one = self.workspace.settings().config_file.is_some() || self.find_project()?.is_some();
        has_one.then(|| self.file()).transpose()
    }

    /// Makes the stack. A config file that is there already, as in a fresh clone, keeps its key.
    pub async fn create(&self, secrets_provider: Option<&str>) -> Result<()> {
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
                return Err(errors::usage(
                    "the stack's config file holds secrets of another secrets provider",
                    "leave out --secrets-provider, and run `plumb stack change-secrets-provider` afterwards",
                ));
            }
            _ => self.new_key(wanted).await?.provider().clone(),
        };
        self.stored.create(Some(&provider)).await?;
        file.as_mut().map_or(Ok(()), |file| record_key(file, &provider))
    }

    /// A key from that secrets provider. The default is a service's own, and elsewhere a new passphrase key.
    pub async fn new_key(&self, provider: Option<&str>) -> Result<Arc<Key>> {
        match self.stored.backend_key().filter(|_| matches!(provider, None | Some("" | "default"))) {
            Some(key) => Ok(key),
            None => keys::new_key(&self.workspace, self.workspace.keys(), provider).await,
        }
    }

    /// The key that the config file names, or else the state's. A stack that has none gets one.
    pub async fn key(&self) -> Result<Arc<Key>> {
        let mut file = self.find_file()?;
        let encryption = file.as_ref().map(|file| file.encryption.clone()).unwrap_or_default();
        if let Some(provider) = keys::named_by(&encryption) {
            return self.workspace.keyring().unlock(&provider).await;
        }
        // Secrets in a file that names no key are the service's.
        let has_secrets = file.as_ref().is_some_and(|file| file.config.has_secrets());
        if let Some(key) = self.stored.backend_key().filter(|_| has_secrets && encryption.provider.is_none())
        {
            return Ok(key);
        }
        let wanted = keys::key_service(encryption.provider.as_deref());
        let key = match self.stored.read().await?.secrets_provider() {
            Some(provider) if wanted.is_none() || keys::describe(provider).provider.as_deref() == wanted => {
                self.workspace.keyring().unlock(provider).await?
            }
            _ => self.new_key(encryption.provider.as_deref()).await?,
        };
        file.as_mut().map(|file| record_key(file, key.provider())).transpose()?;
        Ok(key)
    }

    /// [`Self::key`], whose passphrase is not tried until [`Key::unlocked`]. That must come before any change.
    pub(crate) async fn deferred_key(&self) -> Result<Arc<Key>> {
        match self.find_file()?.and_then(|file| keys::named_by(&file.encryption)) {
            Some(provider @ SecretsProvider::Passphrase { .. }) => {
                Ok(self.workspace.keyring().defer(provider))
            }
            _ => self.key().await,
        }
    }

    /// The config with its secrets in the clear. The key is unlocked only if there are any.
    pub async fn reveal(&self, config: &Config) -> Result<Config> {
        if !config.has_secrets() {
            return Ok(config.clone());
        }
        Ok(keys::decrypt(config, &*self.key().await?).await?.0)
    }

    /// `config`, which is this stack's, with its secrets under the key of `other`.
    pub async fn config_for(&self, other: &Stack, config: &Config) -> Result<Config> {
        if !config.has_secrets() {
            return Ok(config.clone());
        }
        keys::encrypt_anew(config, &*self.key().await?, &*other.key().await?).await
    }

    /// Sets all of this stack's config values in `other`.
    pub async fn copy_config_to(&self, other: &Stack) -> Result<()> {
        let copied = self.config_for(other, self.file()?.checked_config(self.find_project()?)?).await?;
        let mut file = other.file()?;
        file.config.0.extend(copied.0);
        file.save()
    }

    /// Takes the lock. From here on an interrupt lets the command end in good order.
    pub async fn lock(&self) -> Result<Session> {
        let interrupt = self.workspace.settings().frontend.interrupt();
        tracing::debug!("{}: taking the lock", self.name());
        let session = match self.workspace.settings().lock_timeout {
            Some(timeout) => interrupt
                .run_until_cancelled(self.stored.lock(timeout))
                .await
                .ok_or_else(errors::declined)??,
            None => self.stored.lock(Default::default()).await?,
        };
        session.notices().iter().for_each(|notice| self.workspace.notice(notice));
        Ok(session)
    }

    /// Ends work under the lock: saves the revision that it gave, if any, and unlocks whatever happened.
    pub async fn conclude<T>(&self, session: Session, work: Result<(T, Option<Revision>)>) -> Result<T> {
        tracing::debug!("{}: saving and unlocking", self.name());
        match work {
            Ok((value, Some(Revision { snapshot, update }))) => {
                session.finish(snapshot, update).await.map(|()| value)
            }
            Ok((value, None)) => session.release().await.map(|()| value),
            Err(error) => {
                session.release().await.unwrap_or_else(|also| self.workspace.notice(&also));
                Err(error)
            }
        }
    }

    /// An entry for the history, which keeps the config beside the state.
    pub fn history_entry(&self, kind: &str, message: &str) -> Result<Update> {
        let config = self.find_file()?.map(|file| file.config).unwrap_or_default();
        let config = config.0.into_iter().map(|(key, value)| (key.to_string(), value)).collect_map();
        let given = self.workspace.environment();
        let label =
            |(name, key): (&str, &str)| Some((key.into(), given.get(&format!("PULUMI_{name}"))?.into()));
        let environment = variables::LABELS.into_iter().filter_map(label).collect_map();
        let title = given.first(&variables::COMMIT_MESSAGES).and_then(|commit| commit.lines().next());
        let message = title.filter(|_| message.is_empty()).unwrap_or(message);
        Ok(Update { config, environment, ..Update::new(kind, message) })
    }

    /// Removes the stack, unless another one uses it. Without `force`, it must hold nothing that could still be running.
    pub async fn remove(&self, removal: Removal) -> Result<()> {
        let session = self.lock().await?;
        let checks = async {
            self.check_unused(&session).await?;
            if removal.force { Ok(()) } else { self.check_empty(&session).await }
        };
        if let Err(error) = checks.await {
            return self.conclude(session, Err(error)).await;
        }
        session.remove(removal.with_backups).await?;
        // A file that was only named may be other stacks' too.
        if !removal.keep_config
            && self.workspace.settings().config_file.is_none()
            && self.find_project()?.is_some()
        {
            files::remove(&self.file_path()?)?;
        }
        if self.workspace.selected_stack().await?.as_ref() == Some(self.name()) {
            self.workspace.select_stack(None)?;
        }
        Ok(())
    }

    async fn check_empty(&self, session: &Session) -> Result<()> {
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

/// How far [`Stack::remove`] goes.
#[derive(Clone, Copy, Default)]
pub struct Removal {
    /// Even if it has resources, whose objects are then left unmanaged.
    pub force: bool,
    /// Keep its config file.
    pub keep_config: bool,
    /// Remove the backups of its state too.
    pub with_backups: bool,
}

fn record_key(file: &mut StackFile, provider: &SecretsProvider) -> Result<()> {
    let described = keys::describe(provider);
    if std::mem::replace(&mut file.encryption, described) == file.encryption { Ok(()) } else { file.save() }
}
