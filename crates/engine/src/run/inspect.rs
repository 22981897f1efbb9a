//! All that looks at inputs before a step is chosen: the guards, the provider's check, and policies.

use std::sync::Arc;

use plumb_core::autonaming::Naming;
use plumb_core::guard::{Guard, Level, fields, stringified};
use plumb_core::journal::EntryId;
use plumb_core::package::settings_of;
use plumb_core::value;
use plumb_core::{Diagnostic, Properties, PropertyPath, Resource, Role, Severity, Urn, codes, ignore};
use sha2::{Digest, Sha256};

use super::converge::Job;
use super::goal::Goal;
use super::{Done, Run, Stop};
use crate::event::{Enforcement, Event, Violation};
use crate::provider::{CheckRequest, Checked, Provider};

/// The engine adds these to a provider's inputs.
const PLUGIN_KEYS: [&str; 2] = ["version", "pluginDownloadURL"];

/// What the guards have against a resource's inputs.
pub(super) type Findings = Vec<(Guard, Diagnostic)>;

/// A fault that the state has already is only a warning: the stack has worked with it so far.
fn unless_old(
    finding: Diagnostic,
    path: &PropertyPath,
    inputs: &Properties,
    old: Option<&Resource>,
) -> Diagnostic {
    let before = old.and_then(|old| path.get(&old.inputs));
    match before.zip(path.get(inputs)) {
        Some((before, now)) if before.same_content(now) => finding.with_severity(Severity::Warning),
        _ => finding,
    }
}

impl Run {
    /// `None` where the resource ignores nothing.
    pub(super) fn without_ignored_changes(&self, goal: &Goal, old: &Resource) -> Option<Properties> {
        let wanted = &goal.resource;
        let mut inputs = (!wanted.ignore_changes.is_empty()).then(|| wanted.inputs.clone())?;
        for path in ignore::ignore_changes(&old.inputs, &mut inputs, &wanted.ignore_changes) {
            let message = format!("cannot ignore changes in added or removed elements of the path `{path}`");
            self.events.report(goal.locate(Diagnostic::info(codes::IGNORE_CHANGES, message)));
        }
        Some(inputs)
    }

    /// Stops what must not reach a provider at all. Stray fields are returned, as their weight depends on the step.
    pub(super) async fn inspect(
        &self,
        job: &Job<'_>,
        inputs: &Properties,
        old: Option<&Resource>,
    ) -> Done<Findings> {
        let wanted = &job.goal.resource;
        if wanted.role == Role::Component {
            return Ok(Findings::new());
        }
        self.raise_all(job.goal, self.stringified_outputs(inputs, old), true)?;
        if let Some((key, _)) =
            inputs.iter().find(|(_, value)| !self.info.preview && value.contains_unknown())
        {
            return Err(Diagnostic::error(
                codes::UNKNOWN_VALUE,
                format!("the value of `{key}` is still unknown"),
            )
            .at_path(PropertyPath::root(key))
            .remedy("include the resource that it comes from in the update")
            .into());
        }
        self.warn_of_mixes(job.goal);
        Ok(self.stray_fields(&*job.provider, &wanted.urn, inputs, old).await)
    }

    pub(super) fn stringified_outputs(&self, inputs: &Properties, old: Option<&Resource>) -> Findings {
        let found = stringified::find(inputs).into_iter();
        found
            .map(|found| {
                (Guard::StringifiedOutputs, unless_old(found.diagnostic(inputs), &found.path, inputs, old))
            })
            .collect()
    }

    pub(super) async fn stray_fields(
        &self,
        provider: &dyn Provider,
        urn: &Urn,
        inputs: &Properties,
        old: Option<&Resource>,
    ) -> Findings {
        let is_plugin_key = |key: &str| urn.is_provider() && PLUGIN_KEYS.contains(&key);
        let has_fields = inputs.keys().any(|key| !is_plugin_key(key) && !key.starts_with("__"));
        if self.settings.level(Guard::UnknownFields) == Level::Off || !has_fields {
            return Findings::new();
        }
        let Some(schema) = provider.schema().await else { return Findings::new() };
        let Some(resource) = schema.resource(urn.type_token()) else { return Findings::new() };
        let mut strays = fields::unknown_fields(&*schema, &resource.inputs, inputs);
        strays.retain(|stray| !stray.path.root_key().is_some_and(is_plugin_key));
        let weigh = |stray: fields::UnknownField| {
            let finding = unless_old(stray.diagnostic(urn.type_token(), inputs), &stray.path, inputs, old);
            // Programs do keep config of their own under a provider's namespace.
            let severity = if urn.is_default_provider() { Severity::Warning } else { finding.severity };
            (Guard::UnknownFields, finding.with_severity(severity))
        };
        strays.into_iter().map(weigh).collect()
    }

    /// Tells all findings, and fails if one is an error. `harmful` says whether the inputs are about to be sent.
    pub(super) fn raise_all(&self, goal: &Goal, findings: Findings, harmful: bool) -> Done {
        self.raise_findings(
            findings.into_iter().map(|(guard, finding)| (guard, goal.locate(finding))),
            harmful,
        )
    }

    pub(super) fn raise_findings(
        &self,
        findings: impl IntoIterator<Item = (Guard, Diagnostic)>,
        harmful: bool,
    ) -> Done {
        let mut verdict = Ok(());
        for (guard, finding) in findings {
            if !harmful {
                self.warn(guard, finding);
            } else if let Err(Stop::Failed(error)) = self.raise(guard, finding) {
                self.report_step_error(error);
                verdict = Err(Stop::Told);
            }
        }
        verdict
    }

    /// The provider's check. Also says whether the name that it may make up is always the same.
    pub(super) async fn ask_check(
        &self,
        provider: &dyn Provider,
        urn: &Urn,
        inputs: &Properties,
        old_inputs: &Properties,
        seed: &[u8; 32],
    ) -> Done<(Checked, bool)> {
        let variable = |name: &str| match name.strip_prefix("config.") {
            Some(key) if key.contains(':') => Some(self.info.config.get(key)?.text.clone()),
            Some(key) => Some(self.info.config.get(&format!("{}:{key}", self.info.project))?.text.clone()),
            None => (name == "organization").then(|| self.info.organization.clone()),
        };
        let naming = self.settings.autonaming.naming(urn, seed, variable)?;
        let autonaming = naming.as_ref().map(|naming| &naming.request);
        let _slot = self.planning.acquire().await;
        let mut checked = provider.check(CheckRequest { urn, old_inputs, inputs, seed, autonaming }).await?;
        value::inherit_secrecy(&mut checked.inputs, inputs);
        Ok((checked, matches!(naming, Some(Naming { fixed: true, .. }))))
    }

    /// The goal with checked inputs that the policies accept, and whether its name is fixed.
    pub(super) async fn check(
        &self,
        job: &Job<'_>,
        inputs: &Properties,
        old_inputs: &Properties,
    ) -> Done<(Resource, bool)> {
        let wanted = &job.goal.resource;
        let seed = Sha256::new_with_prefix(self.seed).chain_update(wanted.urn.as_str()).finalize().into();
        let (Checked { inputs, failures }, fixed_name) =
            self.ask_check(&*job.provider, &wanted.urn, inputs, old_inputs, &seed).await?;
        if !failures.is_empty() {
            failures.into_iter().for_each(|failure| self.report_step_error(job.goal.locate(failure)));
            return Err(Stop::Told);
        }
        let mut new = Resource { inputs, ..wanted.clone() };
        if !self.policies.is_empty() {
            self.apply_policies(&mut new).await?;
        }
        Ok((new, fixed_name))
    }

    async fn apply_policies(&self, resource: &mut Resource) -> Done {
        let instance = resource.provider.as_ref().map(|provider| self.instance(provider)).transpose()?;
        let provider = instance.map(|instance| Resource {
            inputs: settings_of(&instance.resource.inputs),
            ..(*instance.resource).clone()
        });
        let mut violations = Vec::new();
        for policy in &self.policies {
            violations.extend(policy.remediate(resource, provider.as_ref()).await?);
        }
        for policy in &self.policies {
            violations.extend(policy.analyze(resource, provider.as_ref()).await?);
        }
        self.tell_violations(violations)
    }

    /// A preview goes on after a mandatory violation, so that it shows them all, and fails at its end.
    fn tell_violations(&self, violations: Vec<Violation>) -> Done {
        let mut verdict = Ok(());
        for violation in violations {
            let fresh = self.book.lock().told_violations.insert(format!("{violation:?}"));
            if violation.enforcement == Enforcement::Mandatory {
                self.failed.store(true, std::sync::atomic::Ordering::SeqCst);
                verdict = if self.info.preview { Ok(()) } else { Err(Stop::Told) };
            }
            // A replacement is checked twice.
            if fresh {
                self.events.emit(Event::Violation(violation));
            }
        }
        verdict
    }

    pub(super) async fn analyze_stack(&self) {
        if self.policies.is_empty() {
            return;
        }
        let resources: Vec<Arc<Resource>> = {
            let book = self.book.lock();
            let registered: std::collections::HashSet<EntryId> =
                book.nodes.values().filter_map(|node| node.entry).collect();
            book.ledger
                .entries()
                .into_iter()
                .filter(|(entry, _)| registered.contains(entry))
                .map(|(_, resource)| resource)
                .collect()
        };
        for policy in &self.policies {
            let told = policy
                .analyze_stack(&resources)
                .await
                .map_err(Stop::from)
                .and_then(|found| self.tell_violations(found));
            if let Err(stop) = told {
                self.fail(stop);
                self.halt.cancel();
            }
        }
    }
}
