//! What a backend hears of a run, and what it asks of one. Only a service does either.

use std::sync::Arc;

use plumb_core::{CollectMap, Diagnostic};
use plumb_engine::deployment::Journal;
use plumb_project::config::to_text;
use plumb_state::{ProjectInfo, Reporter, RequiredPolicy, Update, UpdateResult};
use serde_json::Map;

use super::Locked;
use super::outcome::Recorder;
use super::runner::Runner;
use crate::{Outcome, Result};

impl Runner {
    /// Starts the update of a locked stack, unless a policy pack that it needs cannot be had. Gives its entry for
    /// the history, and its journal.
    pub async fn start_update(
        &self,
        locked: &mut Locked,
        recorder: &Recorder,
    ) -> Result<(Update, Arc<dyn Journal>)> {
        let update = self.history_entry()?;
        self.heed(&locked.session.announce(&update).await?, recorder).await?;
        if let Some(completed) = self.config.complete(&locked.snapshot) {
            locked.session.amend(completed);
        }
        Ok((update, locked.session.journal(locked.key.clone()).await?))
    }

    /// Makes `preview` known to the backend, from its start to its end.
    pub(super) async fn reported(
        &self,
        recorder: &Recorder,
        preview: impl Future<Output = Result<Outcome>>,
    ) -> Result<Outcome> {
        if self.stack.stored.backend().service().is_none() || self.is_new {
            return preview.await;
        }
        let update = self.history_entry()?;
        let kind = if self.is_only_preview { "preview".to_owned() } else { update.kind };
        let reporter = self.stack.stored.announce_preview(&Update { kind, ..update }).await?;
        let outcome = async { self.heed(&reporter, recorder).await.map(|()| preview)?.await }.await;
        let succeeded = outcome.as_ref().is_ok_and(Outcome::succeeded);
        reporter.finish(if succeeded { UpdateResult::Succeeded } else { UpdateResult::Failed }).await;
        outcome
    }

    pub(super) fn project_info(&self) -> Result<ProjectInfo> {
        let Some(project) = self.stack.find_project()? else { return Ok(ProjectInfo::default()) };
        let tags = self.config.values.get("pulumi:tags").filter(|tags| !tags.secret);
        let tags: Option<Map<_, _>> = tags.and_then(|tags| serde_json::from_str(&tags.text).ok());
        Ok(ProjectInfo {
            runtime: project.runtime.as_ref().map(|runtime| runtime.name.clone()).unwrap_or_default(),
            main: project.main.clone().unwrap_or_default(),
            description: project.description.clone().unwrap_or_default(),
            tags: tags.into_iter().flatten().map(|(name, value)| (name, to_text(&value))).collect_map(),
        })
    }

    async fn heed(&self, reporter: &Reporter, recorder: &Recorder) -> Result<()> {
        reporter.notices.iter().for_each(|notice| self.stack.workspace.notice(notice));
        let mut packs = Vec::new();
        for policy in &reporter.required_policies {
            packs
                .push(Box::pin(self.install(policy, recorder)).await.map_err(|cause| unmet(policy, &cause))?);
        }
        *self.required_policies.lock() = packs;
        if let Some(sink) = reporter.event_sink() {
            let mut log = plumb_display::masked_event_log(self.config.masked(), recorder.events.clone());
            let now = || std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            recorder.copy_to(move |event| log(event, now()).into_iter().for_each(&sink));
        }
        Ok(())
    }

    async fn install(&self, policy: &RequiredPolicy, recorder: &Recorder) -> Result<crate::PolicyPack> {
        if policy.environments.as_ref().is_some_and(|names| !names.is_empty()) {
            let remedy = "put the pack's settings in its policy group, or use Pulumi for this stack";
            return Err(crate::errors::unsupported(
                "policy packs that take settings from environments",
                remedy,
            ));
        }
        let (url, organization) = (self.stack.stored.backend().url(), self.stack.name().organization());
        let identity =
            format!("{url} {organization} {} {} {}", policy.name, policy.version, policy.version_tag);
        let config = serde_json::json!(policy.config.clone().unwrap_or_default());
        let (folder, config) = self
            .hosts
            .plugins
            .install_policy_pack(&identity, &policy.pack_location, &config, &recorder.events)
            .await?;
        Ok(crate::PolicyPack { folder, config: Some(config) })
    }
}

fn unmet(policy: &RequiredPolicy, cause: &Diagnostic) -> Diagnostic {
    let message =
        format!("the organization requires the policy pack `{}`, which cannot be run: {cause}", policy.name);
    let error = Diagnostic::error(plumb_state::codes::REQUIRED_POLICY, message);
    let remedy = cause.remedy.as_deref().unwrap_or("ask whoever publishes the organization's policies");
    cause.notes.iter().cloned().fold(error, Diagnostic::note).note("nothing was changed").remedy(remedy)
}
