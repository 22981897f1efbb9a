//! Installs and upgrades a release.

use std::convert::Infallible;
use std::time::Duration;

use futures::future::try_join_all;
use plumb_core::{Diagnostic, Properties, Value};
use plumb_engine::ProviderError;
use plumb_engine::provider::{Effect, ObjectState, ProviderResult};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio::time::sleep;

use super::chart::Source;
use super::holders::{Found, Rights, is_resource};
use super::inspect::SECRET_PLACES;
use super::release::Releases;
use super::release_inputs::DEFAULT_TIMEOUT;
use super::release_store::{OWNER_LABEL, REVISION_LABEL, Record, Store};
use super::template::Template;
use super::{Invocation, is_version_3, values};
use crate::codes;
use crate::manifests::arguments::Arguments;
use crate::manifests::flatten;
use crate::objects::{Explainer, not_ready};
use crate::program::scratch_failed;
use crate::rules::names::{Id, Kind};
use crate::rules::pods;
use crate::rules::state::MARKER;

/// How often to look at a release's pods while Helm waits for them.
const TICK: Duration = Duration::from_secs(2);

impl<'a> Releases<'a> {
    /// Installs the release, or upgrades it from `before`.
    pub(super) async fn deploy(
        &self,
        store: &Store<'a>,
        inputs: &Properties,
        before: Option<Record>,
        timeout: Option<Duration>,
    ) -> ProviderResult<ObjectState> {
        let (given, next) = (Arguments(inputs), before.as_ref().map_or(0, Record::revision) + 1);
        let template = self.template(store, given, before.as_ref()).await?;
        let (chart, values) = (&template.chart, template.values.to_revealed_json().to_string());
        if given.flag("lint") {
            Invocation::new(self.session, &["lint", "--values=-"])
                .operand(&chart.path)
                .run(values.as_bytes())
                .await?;
        }
        let inherited = self.inheritance(store, given, before.as_ref()).await?;
        if let Some(before) = &before {
            store.close_interrupted(before).await?;
            let found = store.all_of(before).await?;
            if found.iter().flatten().any(|found| store.has_lost(&found.live)) {
                // What the chart still has, it takes back from another release, but from a resource only if told to.
                let wanted = flatten(template.objects().await?);
                let is_lost = |live: &Json| {
                    store.has_lost(live) && !store.is_among(live, &wanted)
                        || is_resource(live) && !self.takes_any(given)
                };
                self.give_up(store, before, &found, is_lost).await?;
            }
        }
        let unclaimed = inherited.iter().filter(|found| !store.has_claimed(&found.live));
        try_join_all(unclaimed.map(|found| store.claim(found))).await?;
        // To undo a failed install, Helm deletes its objects, also those that were there before.
        let atomic = given.flag("atomic") && inherited.is_empty();
        let helm = self.deployment(store, given, before.is_some(), timeout).await?;
        let helm = helm
            .flag(if is_version_3(self.session).await? { "atomic" } else { "rollback-on-failure" }, atomic);
        let (helm, _plugins) = self.post_rendering(helm, given.text("postrender")).await?;
        let labels =
            format!("{OWNER_LABEL}={},{REVISION_LABEL}={next}", given.text(MARKER).unwrap_or_default());
        let helm = helm.option("labels", Some(labels)).operand(&store.id.name).operand(&chart.path);
        let (mut explainer, mut causes) = (Explainer::new(self.session.destination()?), Vec::new());
        let outcome = tokio::select! {
            outcome = helm.run_at_once(values.as_bytes()) => outcome,
            never = self.explain(store, next, &mut explainer, &mut causes) => match never {},
        };
        if outcome.is_err() && template.values.contains_secret() {
            // The server's complaint may quote what the chart has made of a secret.
            for manifest in template.manifests().await.unwrap_or_default() {
                self.session.events.hide_secrets_of(&manifest.properties());
            }
        }
        let in_doubt = |diagnostic| ProviderError { effect: Effect::Unknown, diagnostic };
        let record = store.newest().await.map_err(in_doubt)?;
        match (outcome, record) {
            (Ok(_), Some(record)) => {
                let mut state = self.state(store, &record, inputs);
                if template.values.contains_secret() {
                    let places = store.secret_places(&template.trace(record.objects).await);
                    state.outputs.insert(SECRET_PLACES.into(), places);
                }
                Ok(state)
            }
            (Ok(_), None) => Err(ProviderError::refused(format!(
                "the release {} is gone right after its install",
                store.id
            ))),
            // With `atomic` the release is as it was, under a new revision.
            (Err(error), Some(record))
                if record.revision() >= next
                    && record.status() != "deployed"
                    && self.is_ours(store, inputs).await.map_err(in_doubt)? =>
            {
                let causes = causes_in(store, &record, &mut explainer).await;
                Err(not_ready(self.state(store, &record, inputs), error.message.clone(), causes))
            }
            (Err(error), _) => Err(causes.iter().fold(error, Diagnostic::note).into()),
        }
    }

    /// The chart as an install, or an upgrade from `before`, would render it.
    pub(super) async fn template<'t>(
        &'t self,
        store: &'t Store<'_>,
        given: Arguments<'t>,
        before: Option<&Record>,
    ) -> Result<Template<'t>, Diagnostic> {
        let chart = Source::of(self.session, given).await?.fetch(self.session).await?;
        let mut values = values::gather(self.session, given, self.nulls(given.0)).await?;
        if let Some(before) = before.filter(|_| reuses_values(given)) {
            // Nothing says which of them were secret.
            let newer = std::mem::replace(&mut values, Value::secret(before.values.clone()));
            values::merge(&mut values, newer);
        }
        Ok(Template {
            is_upgrade: before.is_some(),
            post_renderer: given.text("postrender").into_iter().collect(),
            ..Template::new(self.session, chart, &store.id.name, store.namespace(), values)
        })
    }

    fn takes_any(&self, given: Arguments<'_>) -> bool {
        given.flag("takeOwnership") || self.session.adopts(self.urn)
    }

    /// The objects that exist already and are to become the release's.
    pub(super) async fn inheritance(
        &self,
        store: &Store<'_>,
        given: Arguments<'_>,
        before: Option<&Record>,
    ) -> ProviderResult<Vec<Found>> {
        let (to_any, predecessor) = (self.takes_any(given), self.predecessor());
        if before.is_some() && !to_any {
            return Ok(Vec::new());
        }
        let template = Template { definitions: true, ..self.template(store, given, before).await? };
        let objects = match template.objects().await {
            Ok(objects) => flatten(objects),
            // It may need what its own `crds/` define. Helm then has the last word, and takes nothing from others.
            Err(_) if !to_any && predecessor.is_none() => return Ok(Vec::new()),
            Err(error) => return Err(error),
        };
        let rights = Rights { to_any, predecessor: predecessor.as_ref() };
        let mut inherited = store.inheritance(&objects, rights).await.map_err(|mut error| {
            if error.diagnostic.code == codes::NOT_OURS {
                error.diagnostic.remedy =
                    Some(format!("to take the chart's objects over in place, {}", self.how_to_adopt()));
            }
            error
        })?;
        inherited.retain(|found| before.is_none() || !store.has_claimed(&found.live));
        Ok(inherited)
    }

    /// Strikes the objects that `is_lost` picks from Helm's record, so that Helm does not delete them.
    pub(super) async fn give_up(
        &self,
        store: &Store<'_>,
        record: &Record,
        found: &[Option<Found>],
        is_lost: impl Fn(&Json) -> bool,
    ) -> ProviderResult<bool> {
        let (lost, own): (Vec<_>, Vec<_>) = (record.objects.iter().zip(found))
            .partition(|(_, found)| found.as_ref().is_some_and(|found| is_lost(&found.live)));
        let Some((first, _)) = lost.first() else { return Ok(record.has_shed) };
        store.keep_only(record, own.iter().map(|(object, _)| *object)).await?;
        let others = if lost.len() > 1 { format!(" and {} more", lost.len() - 1) } else { String::new() };
        let message = format!("the release leaves {}{others} to a new holder", store.label(first));
        self.session.events.report(Diagnostic::info(codes::NOTICE, message).on(self.urn));
        Ok(true)
    }

    async fn deployment(
        &self,
        store: &Store<'a>,
        given: Arguments<'_>,
        upgrade: bool,
        timeout: Option<Duration>,
    ) -> Result<Invocation<'a>, Diagnostic> {
        let (old_helm, waits) = (is_version_3(self.session).await?, !given.flag("skipAwait"));
        if given.flag("recreatePods") && upgrade {
            self.session.notice(
                self.urn,
                "`recreatePods` has no effect: put a checksum of the settings in the pods' annotations",
            );
        }
        let helm = store.helm(&[if upgrade { "upgrade" } else { "install" }, "--values=-"]).await?;
        let helm = (waiting(helm, given, timeout, old_helm)
            .flag("wait-for-jobs", waits && given.flag("waitForJobs")))
        // Helm 3 applied on the client, and so never met a conflict with an edit by hand.
        .flag("server-side=false", !old_helm)
        .flag("no-hooks", given.flag("disableWebhooks"))
        .flag("disable-openapi-validation", given.flag("disableOpenapiValidation"))
        .flag("render-subchart-notes", given.flag("renderSubchartNotes"))
        .flag("skip-crds", given.flag("skipCrds"))
        .flag("take-ownership", !old_helm && self.takes_any(given))
        .option("description", given.text("description"));
        if !upgrade {
            return Ok(helm
                .flag("create-namespace", given.flag("createNamespace"))
                .flag("replace", given.flag("replace")));
        }
        Ok(helm
            .flag(if old_helm { "force" } else { "force-replace" }, given.flag("forceUpdate"))
            .flag("cleanup-on-fail", given.flag("cleanupOnFail"))
            // Given no values, Helm would keep the old ones.
            .flag(if reuses_values(given) { "reuse-values" } else { "reset-values" }, true)
            .option("history-max", Some(given.number("maxHistory").unwrap_or_default())))
    }

    /// Helm 4 takes a post-renderer only as a plugin, so it gets a folder of plugins that holds just that one.
    async fn post_rendering<'i>(
        &self,
        mut helm: Invocation<'i>,
        command: Option<&str>,
    ) -> Result<(Invocation<'i>, Option<TempDir>), Diagnostic> {
        if command.is_none() || is_version_3(self.session).await? {
            return Ok((helm.option("post-renderer", command), None));
        }
        let plugin = json!({
            "apiVersion": "v1", "type": "postrenderer/v1", "name": "postrender", "version": "1.0.0",
            "runtime": "subprocess", "runtimeConfig": { "platformCommand": [{ "command": command }] },
        });
        let plugins = TempDir::new().map_err(scratch_failed)?;
        let folder = plugins.path().join("postrender");
        fs_err::create_dir(&folder)
            .and_then(|()| fs_err::write(folder.join("plugin.yaml"), plugin.to_string()))
            .map_err(scratch_failed)?;
        helm.command.env("HELM_PLUGINS", plugins.path());
        Ok((helm.option("post-renderer", Some("postrender")), Some(plugins)))
    }

    /// Helm waits in silence, so this keeps `causes` up to date with what the revision's pods say.
    async fn explain(
        &self,
        store: &Store<'_>,
        revision: u64,
        explainer: &mut Explainer<'_>,
        causes: &mut Vec<String>,
    ) -> Infallible {
        let record = loop {
            sleep(TICK).await;
            if let Some(record) =
                store.newest().await.ok().flatten().filter(|found| found.revision() >= revision)
            {
                break record;
            }
        };
        loop {
            let found = causes_in(store, &record, explainer).await;
            if found != *causes && !found.is_empty() {
                self.session.status(self.urn, format!("waiting: {}", found.join("; ")));
                *causes = found;
            }
            sleep(TICK).await;
        }
    }
}

fn reuses_values(given: Arguments<'_>) -> bool {
    given.flag("reuseValues") && !given.flag("resetValues")
}

async fn causes_in(store: &Store<'_>, record: &Record, explainer: &mut Explainer<'_>) -> Vec<String> {
    let mut found = Vec::new();
    for object in record.objects.iter().filter(|object| pods::has_pods(object) && object["kind"] != "Service")
    {
        let Id { namespace, name } = Id::of(object);
        let mut workload = Id { namespace: namespace.or(Some(store.namespace().into())), name: name.clone() }
            .bare_object(&Kind::of(object));
        workload["spec"] = json!({ "selector": object["spec"]["selector"] });
        found.extend(
            explainer.last_causes(&workload).await.into_iter().map(|cause| format!("{name}: {cause}")),
        );
    }
    found
}

/// `customTimeouts` wins over the release's own `timeout`.
pub(super) fn waiting<'i>(
    helm: Invocation<'i>,
    given: Arguments<'_>,
    timeout: Option<Duration>,
    old_helm: bool,
) -> Invocation<'i> {
    let own = given.number("timeout").filter(|seconds| *seconds > 0.0).unwrap_or(DEFAULT_TIMEOUT);
    helm.option("timeout", Some(format!("{}s", timeout.map_or(own, |limit| limit.as_secs_f64()))))
        .flag(if old_helm { "wait" } else { "wait=legacy" }, !given.flag("skipAwait"))
}
