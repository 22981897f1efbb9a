//! Copies a stack from another backend: its state, config, tags and history, under its new key.
//!
//! The source is only read. Secrets pass through memory alone.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use plumb_core::{Diagnostic, Severity, Snapshot, Value};
use plumb_project::files::{self, Readers};
use plumb_project::{Config, StackFile};
use plumb_state::codes::MIGRATION;
use plumb_state::{
    Backend, FORMER_ORGANIZATIONS, Key, Keyring, StackName, State, UNFINISHED_MIGRATION, Update,
};
use sha2::{Digest, Sha256};

use crate::{Result, Stack, Workspace, keys, variables};

/// The tag of a finished copy, by which a migration that is run again knows it. It holds a digest of the source's state.
const MIGRATED: &str = "plumb:migrated";

/// Where a stack comes from, and how.
pub struct Migration<'a> {
    /// A stack of a backend that [`Workspace::open_source`] gave.
    pub source: &'a plumb_state::Stack,
    /// The new key's. By default it is the service's, or else the source's own if that can move, or else a passphrase.
    pub secrets_provider: Option<&'a str>,
    /// Copy the earlier versions too.
    pub with_history: bool,
    /// Take a state that contradicts itself.
    pub force: bool,
}

/// What a migration did.
#[derive(Default)]
pub struct Migrated {
    /// The copy was there already, and the source has not changed since.
    pub was_done: bool,
    /// How many resources the state has.
    pub resources: usize,
    /// How many earlier versions were copied.
    pub versions: usize,
    /// Where the config file's earlier text is, if it has changed.
    pub old_config: Option<PathBuf>,
}

impl Workspace {
    /// The backend to migrate from. `PULUMI_ACCESS_TOKEN` goes to it only if it is not meant for this workspace's.
    pub async fn open_source(&self, url: &str) -> Result<Backend> {
        let own = self.backend().await?.service().map(|service| service.url().to_owned());
        if own.is_none() || own == plumb_state::service_url(url) {
            return self.open_backend(url).await;
        }
        self.open_backend_in(url, self.environment().clone().without(variables::ACCESS_TOKEN)).await
    }

    /// A workspace for this folder's project, and for each one below it.
    pub fn projects_below(&self) -> Vec<Workspace> {
        let is_searched = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !name.starts_with('.') && name != "node_modules"
        };
        let files =
            walkdir::WalkDir::new(self.folder()).sort_by_file_name().into_iter().filter_entry(is_searched);
        let found =
            files.flatten().filter(|entry| entry.path().file_stem().is_some_and(|stem| stem == "Pulumi"));
        let open = |file: walkdir::DirEntry| {
            self.elsewhere(self.environment().in_folder(file.path().with_file_name("")))
        };
        [self.clone()].into_iter().chain(found.map(open)).collect()
    }
}

/// The stacks of `source`, or of one of its organizations, each after those that it refers to.
pub async fn in_order_of_references(source: &Backend, organization: Option<&str>) -> Result<Vec<StackName>> {
    let names = source.list(None).await?.into_iter();
    let mut waiting = Vec::new();
    for name in names.filter(|name| organization.is_none_or(|wanted| wanted == name.organization())) {
        let (snapshot, mut needs) =
            (source.stack(name.clone()).read().await?.snapshot(None).await?, BTreeSet::new());
        for reference in
            snapshot.resources.iter().filter(|own| own.urn.type_token() == plumb_core::urn::STACK_REFERENCE)
        {
            if let Some(text) = reference.inputs.get("name").and_then(Value::as_str) {
                needs.extend(source.resolve_reference(text, &name).await);
            }
        }
        waiting.push((name, needs));
    }
    let (mut left, mut ordered): (BTreeSet<_>, _) =
        (waiting.iter().map(|(name, _)| name.clone()).collect(), Vec::new());
    while !waiting.is_empty() {
        // The stacks of a cycle may go in any order.
        let next = waiting.iter().position(|(_, needs)| needs.is_disjoint(&left)).unwrap_or_default();
        let (name, _) = waiting.remove(next);
        left.remove(&name);
        ordered.push(name);
    }
    Ok(ordered)
}

impl Stack {
    /// Makes this stack a copy of another, and checks the copy. One that was cut short takes no update, and can be
    /// migrated again.
    pub async fn migrate(&self, migration: Migration<'_>) -> Result<Migrated> {
        let (source, keyring) = (migration.source, self.workspace.keyring());
        [source.backend(), self.stored.backend()].into_iter().for_each(|backend| keyring.trust(backend));
        if source.is_locked().await? {
            return Err(refused(
                format!("{} is locked", source.name()),
                "let its update end, or cancel it there",
            ));
        }
        let state = source.read().await?;
        let (origin, digest) = (origin_of(source), state.digest());
        if !self.make_way(&origin, &digest).await? {
            return Ok(Migrated { was_done: true, ..Migrated::default() });
        }
        let snapshot = self.renamed(&state.snapshot(Some(keyring)).await?);
        match snapshot.verify() {
            Err(error) if migration.force => self.workspace.notice(&error.with_severity(Severity::Warning)),
            checked => checked.map_err(|error| error.remedy("repair the source, or pass --force"))?,
        }
        let key = self.key_after(&state, migration.secrets_provider).await?;

        let mut tags = source.tags().await?;
        self.stored.create(Some(key.provider())).await?;
        self.stored.set_tags(&[(UNFINISHED_MIGRATION.to_owned(), origin)].into()).await?;
        let file = self.migrated_file(source, &state, &key).await?;
        let versions = if migration.with_history { self.copy_history(source, &key).await? } else { 0 };
        let message = format!("migrated from {} at {}", source.name(), source.backend().url());
        let config =
            file.iter().flat_map(|file| &file.config.0).map(|(key, value)| (key.to_string(), value.clone()));
        self.store(&state, &key, Update { config: config.collect(), ..Update::new("edit", message) }).await?;

        let copy = self.stored.read().await?.snapshot(Some(keyring)).await?;
        if copy != snapshot {
            return Err(refused(
                "the copy differs from the source".into(),
                "keep using the source, and report this",
            ));
        }
        if source.is_locked().await? || source.read().await?.digest() != digest {
            return Err(refused(
                format!("{} was changed meanwhile", source.name()),
                "stop its deployments, and run this again",
            ));
        }
        let old_config = file.map(|file| replace_file(&file)).transpose()?.flatten();
        if source.name().organization() != self.name().organization() {
            let earlier = tags.remove(FORMER_ORGANIZATIONS).map(|earlier| earlier + ",").unwrap_or_default();
            tags.insert(FORMER_ORGANIZATIONS.into(), earlier + source.name().organization());
        }
        tags.insert(MIGRATED.into(), digest);
        self.stored.set_tags(&tags).await?;
        Ok(Migrated { was_done: false, resources: snapshot.resources.len(), versions, old_config })
    }

    /// Removes what an earlier attempt has left. Gives whether there is anything to do.
    async fn make_way(&self, origin: &str, digest: &str) -> Result<bool> {
        if !self.stored.exists().await? {
            return Ok(true);
        }
        let tags = self.stored.tags().await?;
        if tags.get(UNFINISHED_MIGRATION).is_some_and(|own| own == origin) {
            return self.lock().await?.remove(true).await.map(|()| true);
        }
        if tags.get(MIGRATED).is_some_and(|own| own == digest) {
            return Ok(false);
        }
        let message = format!("{} already exists in {}", self.name(), self.stored.backend().url());
        Err(refused(message, "choose another name with --target, or remove that stack"))
    }

    async fn key_after(&self, state: &State, wanted: Option<&str>) -> Result<Arc<Key>> {
        let is_default = wanted.is_none_or(|name| name == "default") && self.stored.backend_key().is_none();
        match state
            .secrets_provider()
            .filter(|provider| is_default && keys::named_by(&keys::describe(provider)).is_some())
        {
            Some(provider) => self.workspace.keyring().unlock(provider).await,
            None => self.new_key(wanted).await,
        }
    }

    /// The config file as it is to be, if the project is at hand.
    async fn migrated_file(
        &self,
        source: &plumb_state::Stack,
        state: &State,
        key: &Key,
    ) -> Result<Option<StackFile>> {
        let Some(project) = self.find_project()? else {
            let message =
                format!("the project of {} is not here, so its config file stays as it is", self.name());
            let remedy = "if it holds secrets of Pulumi Cloud, run `plumb config refresh` in its folder";
            self.workspace.notice(&Diagnostic::warning(MIGRATION, message).remedy(remedy));
            return Ok(None);
        };
        let path = self.file_path()?;
        let from = if self.workspace.settings().config_file.is_some() {
            path.clone()
        } else {
            project.stack_file(source.name().stack())
        };
        let mut file = StackFile::parse(&path, &files::read(&from)?.unwrap_or_default(), &project.name)?;
        let provider = keys::named_by(&file.encryption).or(state.secrets_provider().cloned());
        if let Some(provider) =
            provider.filter(|provider| file.config.has_secrets() && provider != key.provider())
        {
            let old = self.workspace.keyring().unlock(&provider).await?;
            file.config = keys::encrypt_anew(&file.config, &old, key).await?;
        }
        file.encryption = keys::describe(key.provider());
        // A file that cannot be edited must stop this before the long part.
        file.to_text().map(|_| Some(file))
    }

    /// A version that cannot be read or decrypted is left out, with a warning. Gives the number of the others.
    async fn copy_history(&self, source: &plumb_state::Stack, key: &Arc<Key>) -> Result<usize> {
        let mut copied = 0;
        for update in source.history(0..usize::MAX).await?.into_iter().rev() {
            let version = update.version;
            match past_version(source, update, key, self.workspace.keyring()).await {
                Ok((state, update)) => copied += self.store(&state, key, update).await.map(|()| 1)?,
                Err(error) if is_outage(&error) => return Err(error),
                Err(error) => {
                    let message = format!("version {version} of {} stays behind: {error}", source.name());
                    self.workspace.notice(&Diagnostic::warning(MIGRATION, message));
                }
            }
        }
        Ok(copied)
    }

    async fn store(&self, state: &State, key: &Arc<Key>, update: Update) -> Result<()> {
        let mut session = self.lock().await?;
        let snapshot = session.import(state, self.workspace.keyring()).await;
        session.set_key(key.clone());
        let revision = snapshot.map(|snapshot| crate::Revision { snapshot: self.renamed(&snapshot), update });
        self.conclude(session, revision.map(|revision| ((), Some(revision)))).await
    }

    fn renamed(&self, snapshot: &Snapshot) -> Snapshot {
        plumb_edit::rename_stack(snapshot, self.name().stack(), self.name().project())
    }
}

/// The state that `update` left, and the entry with its config under `key`.
async fn past_version(
    source: &plumb_state::Stack,
    update: Update,
    key: &Key,
    keyring: &Keyring,
) -> Result<(State, Update)> {
    let state = source.read_version(update.version).await?;
    state.snapshot(Some(keyring)).await?.verify()?;
    let keyed = |(name, value): (&String, &serde_json::Value)| {
        Ok((plumb_project::Key::parse(name, "")?, value.clone()))
    };
    let mut config = Config(update.config.iter().map(keyed).collect::<Result<_>>()?);
    if let Some(provider) =
        state.secrets_provider().filter(|provider| config.has_secrets() && *provider != key.provider())
    {
        config = keys::encrypt_anew(&config, &*keyring.unlock(provider).await?, key).await?;
    }
    let config = config.0.into_iter().map(|(name, value)| (name.to_string(), value)).collect();
    Ok((state, Update { config, ..update }))
}

fn is_outage(error: &Diagnostic) -> bool {
    [plumb_state::codes::SERVICE_FAILED, plumb_state::codes::STORE_FAILED].contains(&error.code)
}

/// Gives the path of the copy of the file's earlier text, which the source still needs.
fn replace_file(file: &StackFile) -> Result<Option<PathBuf>> {
    let (text, old) = (file.to_text()?, files::read(file.path())?);
    if old.as_ref().map_or(text.is_empty(), |old| *old == text) {
        return Ok(None);
    }
    let copy = old.map(|old| {
        let path = file.path().with_added_extension(format!("bak.{}", &digest(&old)[..8]));
        files::write(&path, old.as_bytes(), Readers::Anyone).map(|()| path)
    });
    let copy = copy.transpose()?;
    files::write(file.path(), text.as_bytes(), Readers::Anyone).map(|()| copy)
}

fn origin_of(source: &plumb_state::Stack) -> String {
    digest(&format!("{} {}", source.backend().url(), source.name()))
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

fn refused(message: String, remedy: &str) -> Diagnostic {
    Diagnostic::error(MIGRATION, message).remedy(remedy)
}
