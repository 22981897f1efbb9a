//! A place that holds stacks.

use std::sync::Arc;

use jiff::Timestamp;

use crate::self_managed::SelfManaged;
use crate::{Result, Service, Settings, Stack, StackName, service_url, traits};

/// The tag of a migrated stack that lists the organizations that it was in, with commas between them.
pub const FORMER_ORGANIZATIONS: &str = "plumb:formerOrganizations";

/// A store of files, or a service. Cheap to clone.
#[derive(Clone)]
pub struct Backend(pub(crate) Arc<dyn traits::Backend>);

/// What a listing says of a stack.
pub struct StackSummary {
    pub name: StackName,
    pub is_locked: bool,
    pub written: Option<Timestamp>,
    pub resources: Option<usize>,
}

impl Backend {
    /// Reaches the backend, and writes nothing. The folder of a `file://` URL must exist.
    pub async fn open(url: &str, settings: Settings) -> Result<Self> {
        Ok(Self(match service_url(url) {
            Some(url) => Arc::new(Box::pin(Service::open(&url, settings)).await?),
            None => Arc::new(Box::pin(SelfManaged::open(url, settings)).await?),
        }))
    }

    /// The URL as it may be shown.
    pub fn url(&self) -> &str {
        self.0.url()
    }

    /// What only Pulumi Cloud and its like can do.
    pub fn service(&self) -> Option<&Service> {
        self.0.service()
    }

    /// The organization of a name that gives none.
    pub fn default_organization(&self) -> &str {
        self.0.default_organization()
    }

    /// Reads `dev`, `organization/dev` or `organization/project/dev`.
    pub fn parse_name(&self, text: &str, current_project: Option<&str>) -> Result<StackName> {
        self.0.parse_name(text, current_project)
    }

    /// The stack that a reference in the stack `from` means. One that names another organization finds the stack
    /// that was migrated from there into that of `from`.
    pub async fn resolve_reference(&self, text: &str, from: &StackName) -> Result<StackName> {
        let (former, rest) = text.split_once('/').unwrap_or((from.organization(), text));
        if let Ok(beside) = self.parse_name(&format!("{}/{rest}", from.organization()), from.project()) {
            let has_moved = async || {
                let tags = self.0.tags(&beside).await?;
                Result::<_>::Ok(
                    tags.get(FORMER_ORGANIZATIONS).is_some_and(|all| all.split(',').any(|one| one == former)),
                )
            };
            if former == from.organization() || has_moved().await? {
                return Ok(beside);
            }
        }
        self.parse_name(text, from.project())
    }

    /// The stacks of one project, or all, sorted. The legacy layout does not tell projects apart.
    pub async fn list(&self, project: Option<&str>) -> Result<Vec<StackName>> {
        self.0.list(project).await
    }

    /// Moves stacks from the legacy layout into folders of their projects, and gives their new names. `project` is that of
    /// those which have no resources. The backend must be opened anew afterwards.
    pub async fn upgrade(&self, project: Option<&str>) -> Result<Vec<StackName>> {
        self.0.upgrade(project).await
    }

    /// [`Self::list`] with details, if the backend has them without reading each state.
    pub async fn summaries(&self, project: Option<&str>) -> Result<Option<Vec<StackSummary>>> {
        self.0.summaries(project).await
    }

    /// Every stack of an organization, sorted, without reading any state. While a stack's stamp stays the same, so
    /// does its state. One that is being changed has none.
    pub async fn stamps(&self, organization: &str) -> Result<Vec<(StackName, Option<String>)>> {
        self.0.stamps(organization).await
    }

    /// The stack need not exist.
    pub fn stack(&self, name: StackName) -> Stack {
        Stack::new(self.clone(), name)
    }
}
