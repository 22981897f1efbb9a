//! All that looks at inputs before a step is chosen: the guards, the provider's check, and policies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::autonaming::Naming;
use plumb_core::guard::{Guard, Level, fields, paths, stringified, unreadable};
use plumb_core::package::settings_of;
use plumb_core::{Diagnostic, Properties, PropertyPath, Resource, Role, Severity, Urn, codes, ignore, value};
use sha2::{Digest, Sha256};

use super::config::Config;
use super::progress::{Findings, Progress};
use super::providers::Providers;
use super::slow::waiting_for;
use super::steps::Job;
use super::{Done, Stop};
use crate::deployment::{Declared, Policy};
use crate::event::{Enforcement, Event, Violation};
use crate::provider::{CheckRequest, Checked, Provider};

/// The engine adds these to a provider's inputs.
const PLUGIN_KEYS: [&str; 2] = ["version", "pluginDownloadURL"];

pub(super) struct Checker {
    config: Arc<Config>,
    progress: Arc<Progress>,
    providers: Arc<Providers>,
    policies: Vec<Arc<dyn Policy>>,
    declared: Mutex<HashMap<Urn, Declared>>,
    told_violations: Mutex<HashSet<String>>,
}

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

/// `runtime` is that of the code which made the inputs, where it is known.
pub(super) fn stringified_outputs(
    inputs: &Properties,
    old: Option<&Resource>,
    runtime: Option<&str>,
) -> Findings {
    let found = stringified::find(inputs, runtime).into_iter();
    found
        .map(|found| {
            (Guard::StringifiedOutputs, unless_old(found.diagnostic(inputs), &found.path, inputs, old))
        })
        .collect()
}

impl Checker {
    pub fn new(
        config: &Arc<Config>,
        progress: &Arc<Progress>,
        providers: &Arc<Providers>,
        policies: Vec<Arc<dyn Policy>>,
    ) -> Self {
        let (config, progress, providers) = (config.clone(), progress.clone(), providers.clone());
        Self {
            config,
            progress,
            providers,
            policies,
            declared: Mutex::default(),
            told_violations: Mutex::default(),
        }
    }

    /// `None` where the resource ignores nothing.
    pub fn without_ignored_changes(&self, job: &Job<'_>, old: &Resource) -> Option<Properties> {
        let wanted = &job.goal.resource;
        let mut inputs = (!wanted.ignore_changes.is_empty()).then(|| wanted.inputs.clone())?;
        let respelt = job.provider.as_declared(&wanted.urn, &old.inputs, &wanted.inputs);
        for path in ignore::ignore_changes(
            respelt.as_ref().unwrap_or(&old.inputs),
            &mut inputs,
            &wanted.ignore_changes,
        ) {
            let message = format!("cannot ignore changes in added or removed elements of the path `{path}`");
            self.progress.report(job.goal.locate(Diagnostic::info(codes::IGNORE_CHANGES, message)));
        }
        Some(inputs)
    }

    /// Stops what must not reach a provider at all. Stray fields are returned, as their weight depends on the step.
    pub async fn inspect(
        &self,
        job: &Job<'_>,
        inputs: &Properties,
        old: Option<&Resource>,
    ) -> Done<Findings> {
        let goal = job.goal;
        if goal.resource.role == Role::Component {
            return Ok(Findings::new());
        }
        unreadable::refuse(inputs)?;
        self.progress
            .raise_all(goal.locate_all(stringified_outputs(inputs, old, goal.runtime.as_deref())), true)?;
        if let Some((key, _)) =
            inputs.iter().find(|(_, value)| !self.config.is_preview() && value.contains_unknown())
        {
            return Err(Diagnostic::error(
                codes::UNKNOWN_VALUE,
                format!("the value of `{key}` is still unknown"),
            )
            .at_path(PropertyPath::root(key))
            .remedy("include the resource that it comes from in the update")
            .into());
        }
        self.warn_of_stray_paths(job).await;
        Ok(goal.locate_all(self.stray_fields(&*job.provider, &goal.resource.urn, inputs, old).await))
    }

    /// An option whose path names no field does nothing, and its author believes otherwise.
    async fn warn_of_stray_paths(&self, job: &Job<'_>) {
        let wanted = &job.goal.resource;
        let options = [
            ("ignoreChanges", &wanted.ignore_changes),
            ("replaceOnChanges", &wanted.replace_on_changes),
            ("additionalSecretOutputs", &wanted.additional_secret_outputs),
        ];
        if self.progress.level(Guard::UnknownFields) == Level::Off
            || options.iter().all(|(_, given)| given.is_empty())
        {
            return;
        }
        let Some(schema) = job.provider.schema().await else { return };
        let Some(resource) = schema.resource(wanted.urn.type_token()) else { return };
        for (option, path) in
            options.iter().flat_map(|(option, given)| given.iter().map(move |path| (option, path)))
        {
            if let Some(finding) = paths::stray(&*schema, &resource, option, path, &wanted.inputs) {
                self.progress.warn(Guard::UnknownFields, job.goal.locate(finding));
            }
        }
    }

    pub async fn stray_fields(
        &self,
        provider: &dyn Provider,
        urn: &Urn,
        inputs: &Properties,
        old: Option<&Resource>,
    ) -> Findings {
        let is_plugin_key = |key: &str| urn.is_provider() && PLUGIN_KEYS.contains(&key);
        let has_fields = inputs.keys().any(|key| !is_plugin_key(key) && !key.starts_with("__"));
        if self.progress.level(Guard::UnknownFields) == Level::Off || !has_fields {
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

    /// The provider's check. Also says whether the name that it may make up is always the same.
    pub async fn ask(
        &self,
        provider: &dyn Provider,
        urn: &Urn,
        inputs: &Properties,
        old_inputs: &Properties,
        seed: &[u8; 32],
    ) -> Done<(Checked, bool)> {
        let info = &self.config.info;
        let variable = |name: &str| match name.strip_prefix("config.") {
            Some(key) if key.contains(':') => Some(info.config.get(key)?.text.clone()),
            Some(key) => Some(info.config.get(&format!("{}:{key}", info.project))?.text.clone()),
            None => (name == "organization").then(|| info.organization.clone()),
        };
        let naming = self.config.autonaming.naming(urn, seed, variable)?;
        let autonaming = naming.as_ref().map(|naming| &naming.request);
        let _slot = self.config.planning_slot().await;
        let call = provider.check(CheckRequest { urn, old_inputs, inputs, seed, autonaming });
        let mut checked = waiting_for(|| format!("the provider's check of {urn}"), call).await?;
        value::inherit_secrecy(&mut checked.inputs, inputs);
        if checked.inputs != *inputs {
            self.progress.events.mark_secrets(&mut checked.inputs, inputs);
        }
        Ok((checked, matches!(naming, Some(Naming { fixed: true, .. }))))
    }

    /// The goal with checked inputs that the policies accept, and whether its name is fixed.
    pub async fn check(
        &self,
        job: &Job<'_>,
        inputs: &Properties,
        old_inputs: &Properties,
    ) -> Done<(Resource, bool)> {
        let wanted = &job.goal.resource;
        let seed =
            Sha256::new_with_prefix(self.config.seed).chain_update(wanted.urn.as_str()).finalize().into();
        let (Checked { inputs, failures }, fixed_name) =
            self.ask(&*job.provider, &wanted.urn, inputs, old_inputs, &seed).await?;
        if !failures.is_empty() {
            failures
                .into_iter()
                .for_each(|failure| self.progress.report_step_error(job.goal.locate(failure)));
            return Err(Stop::Told);
        }
        let mut new = Resource { inputs, ..wanted.clone() };
        new.import_id.take_if(|_| job.provider.import_id_is_secret(wanted.urn.type_token()));
        if !self.policies.is_empty() {
            self.apply_policies(&mut new, &job.goal.declared).await?;
        }
        Ok((new, fixed_name))
    }

    async fn apply_policies(&self, resource: &mut Resource, declared: &Declared) -> Done {
        let instance =
            resource.provider.as_ref().map(|provider| self.providers.instance(provider)).transpose()?;
        let provider = instance.map(|instance| Resource {
            inputs: settings_of(&instance.resource.inputs),
            ..(*instance.resource).clone()
        });
        let mut violations = Vec::new();
        for policy in &self.policies {
            violations.extend(policy.remediate(resource, declared, provider.as_ref()).await?);
        }
        for policy in &self.policies {
            violations.extend(policy.analyze(resource, declared, provider.as_ref()).await?);
        }
        self.tell_violations(violations)
    }

    /// A preview goes on after a mandatory violation, so that it shows them all, and fails at its end.
    fn tell_violations(&self, violations: Vec<Violation>) -> Done {
        let mut result = Ok(());
        for violation in violations {
            if violation.enforcement == Enforcement::Mandatory {
                self.progress.mark_failed();
                result = if self.config.is_preview() { Ok(()) } else { Err(Stop::Told) };
            }
            // A replacement is checked twice.
            if self.told_violations.lock().insert(format!("{violation:?}")) {
                self.progress.events.emit(Event::Violation(violation));
            }
        }
        result
    }

    /// Remembers the options of a resource for [`Self::analyze_stack`].
    pub fn note_options(&self, urn: &Urn, declared: &Declared) {
        if !self.policies.is_empty() {
            self.declared.lock().insert(urn.clone(), declared.clone());
        }
    }

    /// Shows the policies all the program's resources, which are listed only if there is a policy.
    pub async fn analyze_stack(&self, resources: impl FnOnce() -> Vec<Arc<Resource>>) {
        if self.policies.is_empty() {
            return;
        }
        let with_options = |resource: Arc<Resource>| {
            let declared = self.declared.lock().remove(&resource.urn).unwrap_or_default();
            (resource, declared)
        };
        let resources: Vec<_> = resources().into_iter().map(with_options).collect();
        for policy in &self.policies {
            let found = policy.analyze_stack(&resources).await.map_err(Stop::from);
            if let Err(stop) = found.and_then(|found| self.tell_violations(found)) {
                self.progress.fail_and_halt(stop);
            }
        }
    }
}
