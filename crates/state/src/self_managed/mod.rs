//! Stacks in Pulumi's layout of files, in a folder, a bucket or a database. docs/state.md describes it.

mod checkpoint;
mod history;
pub(crate) mod journal;
mod lock;
mod recovery;
mod session;
mod stack;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Snapshot};

use self::lock::{Claim, Lock};
use self::session::StoreSession;
use self::stack::StoredStack;
use crate::checkpoint::{Compression, Frame, corrupt};
use crate::name::{JOURNALS, ORGANIZATION, STACKS};
use crate::store::{self, Store};
use crate::traits::{self, Session as _, UnfitJournal};
use crate::{Result, SecretsProvider, Settings, StackName, State, Tags, Update, codes, redact_url};

const META: &str = ".pulumi/meta.yaml";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// No project folders, and no `meta.yaml`.
    Legacy,
    Projects,
    /// Has no stack yet. It gets project folders with its first one.
    Unused,
}

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct SelfManaged {
    store: Arc<dyn Store>,
    settings: Arc<Settings>,
    url: Arc<str>,
    layout: Layout,
}

impl SelfManaged {
    /// Reaches the store and reads its layout.
    pub async fn open(url: &str, settings: Settings) -> Result<Self> {
        let store = store::open(url, &settings).await?;
        let layout = match store.get(META).await? {
            Some(meta) => layout_of(&meta.bytes, &store.locate(META))?,
            None if settings.legacy_layout => Layout::Legacy,
            None if store.children(STACKS).await?.iter().any(|file| stack_of(&file.name).is_some()) => {
                Layout::Legacy
            }
            None => Layout::Unused,
        };
        Ok(Self { store, settings: Arc::new(settings), url: redact_url(url).into(), layout })
    }

    fn stack(&self, name: &StackName) -> StoredStack {
        StoredStack::new(self.clone(), name.clone())
    }

    /// The stack whose checkpoint is at `path` under the folder of stacks.
    fn name_of(&self, path: &str) -> Option<StackName> {
        match (self.layout, stack_of(path)?.split_once('/')) {
            (Layout::Legacy, None) => StackName::new(ORGANIZATION, None, stack_of(path)?).ok(),
            (Layout::Legacy, _) | (_, None) => None,
            (_, Some((project, stack))) => StackName::new(ORGANIZATION, Some(project), stack).ok(),
        }
    }

    async fn declare_layout(&self) -> Result<()> {
        match self.layout {
            Layout::Unused => self.store.overwrite(META, "version: 1\n").await,
            Layout::Legacy | Layout::Projects => Ok(()),
        }
    }
}

#[async_trait]
impl traits::Backend for SelfManaged {
    fn url(&self) -> &str {
        &self.url
    }

    fn default_organization(&self) -> &str {
        ORGANIZATION
    }

    fn parse_name(&self, text: &str, current_project: Option<&str>) -> Result<StackName> {
        match (self.layout, text.split_once('/')) {
            (Layout::Legacy, _) => StackName::new(ORGANIZATION, None, text),
            (_, Some((organization, _))) if organization != ORGANIZATION => Err(crate::name::invalid(
                format!("in the stack name {text:?}, the organization name must be 'organization'"),
            )),
            _ => StackName::parse(text, ORGANIZATION, current_project),
        }
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackName>> {
        let names = self.store.list(STACKS).await?.into_iter().filter_map(|file| self.name_of(&file.name));
        let wanted =
            names.filter(|name| project.zip(name.project()).is_none_or(|(wanted, own)| wanted == own));
        Ok(wanted.collect::<BTreeSet<_>>().into_iter().collect())
    }

    async fn stamps(&self, _: &str) -> Result<Vec<(StackName, Option<String>)>> {
        // Journals come first: one that is folded meanwhile then shows in its checkpoint's version.
        let segments = self.store.list(JOURNALS).await?.into_iter().filter(|file| !file.is_empty);
        let busy: BTreeSet<_> = segments
            .filter_map(|file| Some(format!("{JOURNALS}/{}", file.name.rsplit_once('/')?.0)))
            .collect();
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for file in self.store.list(STACKS).await? {
            if let Some(name) = self.name_of(&file.name) {
                versions.entry(name).or_default().insert(format!("{} {}", file.modified, file.version.0));
            }
        }
        let stamp = |(name, versions): (StackName, _)| {
            let stamp = (!busy.contains(&name.journal_folder())).then(|| Vec::from_iter(versions).join(" "));
            (name, stamp)
        };
        Ok(versions.into_iter().map(stamp).collect())
    }

    async fn upgrade(&self, project: Option<&str>) -> Result<Vec<StackName>> {
        self.move_into_projects(project).await
    }

    async fn exists(&self, name: &StackName) -> Result<bool> {
        self.stack(name).exists().await
    }

    async fn create(&self, name: &StackName, secrets: Option<&SecretsProvider>) -> Result<()> {
        let (stack, frame) = (self.stack(name), Frame { secrets: secrets.cloned(), ..Frame::default() });
        stack.refuse_if_exists().await?;
        stack.create_from(frame, &Snapshot::default()).await.map(drop)
    }

    async fn read(&self, name: &StackName) -> Result<State> {
        recovery::read(&self.stack(name)).await
    }

    async fn read_version(&self, name: &StackName, version: usize) -> Result<State> {
        self.stack(name).read_version(version).await
    }

    async fn history(&self, name: &StackName, range: Range<usize>) -> Result<Vec<Update>> {
        self.stack(name).history(range).await
    }

    async fn tags(&self, name: &StackName) -> Result<Tags> {
        self.stack(name).tags().await
    }

    async fn set_tags(&self, name: &StackName, tags: &Tags) -> Result<()> {
        self.stack(name).set_tags(tags).await
    }

    async fn is_locked(&self, name: &StackName) -> Result<bool> {
        Ok(!self.store.children(&name.lock_folder()).await?.is_empty())
    }

    async fn lock(&self, name: &StackName, timeout: Duration) -> Result<Box<dyn traits::Session>> {
        let stack = self.stack(name);
        let lock = Lock::acquire(&stack, Claim::Wait(timeout)).await?;
        Ok(StoreSession::begin(stack, lock, UnfitJournal::Refuse).await?)
    }

    async fn cancel(&self, name: &StackName, unfit: UnfitJournal) -> Result<Vec<Diagnostic>> {
        let stack = self.stack(name);
        let lock = Lock::acquire(&stack, Claim::Force).await?;
        let session = StoreSession::begin(stack, lock, unfit).await?;
        let notices = session.notices().to_vec();
        session.release().await.map(|()| notices)
    }
}

fn stack_of(file: &str) -> Option<&str> {
    Compression::strip(file).strip_suffix(".json")
}

fn layout_of(meta: &[u8], place: &str) -> Result<Layout> {
    let meta = plumb_project::yaml::to_json(&String::from_utf8_lossy(meta)).unwrap_or_default();
    let unreadable = || corrupt(place, "it gives no version").remedy("make its content `version: 1`");
    match meta["version"].as_u64().ok_or_else(unreadable)? {
        0 => Ok(Layout::Legacy),
        1 => Ok(Layout::Projects),
        version => Err(Diagnostic::error(
            codes::UNSUPPORTED_STATE,
            format!("{place} has version {version}, which is newer than the layouts that Plumb knows"),
        )
        .remedy("upgrade Plumb")),
    }
}
