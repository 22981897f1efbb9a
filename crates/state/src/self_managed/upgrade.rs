//! From the legacy layout, which has no projects, to the present one.

use std::collections::BTreeSet;
use std::time::Duration;

use plumb_core::Diagnostic;

use super::{Layout, META, SelfManaged};
use crate::name::{ORGANIZATION, STACKS};
use crate::traits::{Backend, Session};
use crate::{Result, StackName, codes};

impl SelfManaged {
    /// Nothing is changed until every stack is locked and has its new name: one that stayed behind would be out of sight,
    /// and its next update would make everything a second time. An upgrade that is cut short can be run again.
    pub(super) async fn move_into_projects(&self, project: Option<&str>) -> Result<Vec<StackName>> {
        let legacy = Self { layout: Layout::Legacy, ..self.clone() };
        let files = self.store.children(STACKS).await?;
        let names: BTreeSet<_> = files.iter().filter_map(|file| legacy.name_of(&file.name)).collect();
        let mut sessions = Vec::new();
        let prepared = async {
            let mut new_names = Vec::new();
            for name in &names {
                let session = legacy.lock(name, Duration::ZERO).await?;
                let new_name = self.name_in_project(&*session, name, project).await;
                sessions.push(session);
                new_names.push(new_name?);
            }
            self.store.overwrite(META, "version: 1\n").await.map(|()| new_names)
        };
        let mut outcome = prepared.await;
        for (index, session) in sessions.into_iter().enumerate() {
            let ended = match &outcome {
                Ok(new_names) => session.rename(new_names[index].clone()).await,
                Err(_) => session.release().await,
            };
            outcome = outcome.and_then(|names| ended.map(|()| names));
        }
        outcome
    }

    /// The URNs tell a stack's project. For one with no resources, `project` must.
    async fn name_in_project(
        &self,
        session: &dyn Session,
        name: &StackName,
        project: Option<&str>,
    ) -> Result<StackName> {
        let snapshot = session.state()?.snapshot(None).await?;
        let project =
            snapshot.resources.first().map(|resource| resource.urn.project()).or(project).ok_or_else(
                || {
                    Diagnostic::error(
                        codes::INVALID_STACK_NAME,
                        format!("the stack {name} is empty, so its project is unknown"),
                    )
                    .remedy("run this in that project's folder, or remove the stack")
                },
            )?;
        let name = StackName::new(ORGANIZATION, Some(project), name.stack())?;
        self.stack(&name).refuse_if_exists().await.map(|()| name)
    }
}
