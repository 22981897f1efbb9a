//! A place that holds stacks.

use std::collections::BTreeSet;
use std::sync::Arc;

use plumb_core::Diagnostic;

use crate::checkpoint::{Compression, corrupt};
use crate::name::STACKS;
use crate::store::{self, Store};
use crate::{Result, Settings, Stack, StackName, codes, redact_url};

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
pub struct Backend {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) settings: Arc<Settings>,
    url: Arc<str>,
    layout: Layout,
}

impl Backend {
    /// Reaches the store and reads its layout. Writes nothing. The folder of a `file://` URL must exist.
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

    /// The URL as it may be shown.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Reads `dev`, `organization/dev` or `organization/project/dev`.
    pub fn parse_name(&self, text: &str, current_project: Option<&str>) -> Result<StackName> {
        match self.layout {
            Layout::Legacy => StackName::new(None, text),
            Layout::Projects | Layout::Unused => StackName::parse(text, current_project),
        }
    }

    /// The stacks of one project, or all, sorted. The legacy layout does not tell projects apart.
    pub async fn list(&self, project: Option<&str>) -> Result<Vec<StackName>> {
        let name_of = |path: &str| match (self.layout, stack_of(path)?.split_once('/')) {
            (Layout::Legacy, None) => StackName::new(None, stack_of(path)?).ok(),
            (Layout::Legacy, _) | (_, None) => None,
            (_, Some((folder, stack))) => StackName::new(Some(folder), stack)
                .ok()
                .filter(|_| project.is_none_or(|wanted| wanted == folder)),
        };
        let files = self.store.list(STACKS).await?;
        Ok(files.iter().filter_map(|file| name_of(&file.name)).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// The stack need not exist.
    pub fn stack(&self, name: StackName) -> Stack {
        Stack::new(self.clone(), name)
    }

    pub(crate) async fn declare_layout(&self) -> Result<()> {
        match self.layout {
            Layout::Unused => self.store.overwrite(META, "version: 1\n").await,
            Layout::Legacy | Layout::Projects => Ok(()),
        }
    }
}

fn stack_of(file: &str) -> Option<&str> {
    Compression::strip(file).strip_suffix(".json")
}

fn layout_of(meta: &[u8], place: &str) -> Result<Layout> {
    #[derive(serde::Deserialize)]
    struct Meta {
        version: u64,
    }
    let unreadable = |_| corrupt(place, "it gives no version").remedy("make its content `version: 1`");
    match serde_saphyr::from_slice::<Meta>(meta).map_err(unreadable)?.version {
        0 => Ok(Layout::Legacy),
        1 => Ok(Layout::Projects),
        version => Err(Diagnostic::error(
            codes::UNSUPPORTED_STATE,
            format!("{place} has version {version}, which is newer than the layouts that Plumb knows"),
        )
        .remedy("upgrade Plumb")),
    }
}
