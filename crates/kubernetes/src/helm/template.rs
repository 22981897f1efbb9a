//! Renders a chart into objects, for `helm.v3.Chart` and `helm.v4.Chart`.

use std::sync::Arc;

use heck::ToLowerCamelCase;
use plumb_core::{Diagnostic, Properties, Urn, Value};
use plumb_engine::provider::ProviderResult;
use serde_json::Value as Json;

use super::chart::{Chart, Source};
use super::{Invocation, is_version_3, values};
use crate::manifests::arguments::Arguments;
use crate::manifests::yaml;
use crate::rules::annotations::{self, HELM_HOOK};
use crate::rules::names::Id;
use crate::rules::{state, text};
use crate::session::{Session, Target};
use crate::{codes, program};

struct Template<'a> {
    session: &'a Session,
    chart: Arc<Chart>,
    release: &'a str,
    namespace: &'a str,
    values: Value,
    definitions: bool,
    tests: bool,
}

/// Returns the objects, and the namespace for those that lack one.
pub async fn for_v3(session: &Session, json_options: &str) -> ProviderResult<(Vec<Json>, Option<String>)> {
    let parsed: Json = serde_json::from_str(json_options).map_err(|error| {
        Diagnostic::error(codes::MANIFEST, format!("the chart's options are not JSON: {error}"))
    })?;
    // The SDKs spell these keys in different ways.
    let respelt = |fields: &Properties| -> Properties {
        fields.iter().map(|(key, value)| (key.to_lower_camel_case(), value.clone())).collect()
    };
    let options = respelt(&state::properties(parsed));
    let options = Arguments(&options);
    let mut fetch = respelt(options.nested("fetchOpts").0);
    fetch.extend(options.value("version").map(|version| ("version".into(), version.clone())));
    if let Some(name) = options.value("repo") {
        fetch.entry("repo".into()).or_insert_with(|| name.clone());
    }
    let source = match options.text("path") {
        Some(path) => Source { chart: path.into(), ..Source::default() },
        None => {
            Source::with(session, options.required("chart")?, Arguments(&fetch), Arguments(&fetch)).await?
        }
    };
    let template = Template {
        session,
        chart: source.fetch(session).await?,
        release: options.required("releaseName")?,
        namespace: options.text("namespace").unwrap_or("default"),
        values: values::gather(session, options).await?,
        definitions: !options.flag("skipCrdRendering"),
        tests: options.flag("includeTestHookResources"),
    };
    let rendered =
        template.offline(options.text("kubeVersion"), options.texts("apiVersions").collect()).await?;
    Ok((yaml::read(&rendered, "the rendered chart")?, options.text("namespace").map(Into::into)))
}

pub async fn for_v4(
    session: &Session,
    urn: &Urn,
    inputs: Arguments<'_>,
    values: Value,
) -> ProviderResult<Vec<Json>> {
    let template = Template {
        session,
        chart: Source::of(session, inputs).await?.fetch(session).await?,
        release: inputs.text("name").unwrap_or(urn.name()),
        namespace: inputs.text("namespace").or(session.default_namespace()).unwrap_or("default"),
        values,
        definitions: !inputs.flag("skipCrds"),
        tests: false,
    };
    let mut rendered = template.with_lookups(urn).await?;
    let renderer = inputs.nested("postRenderer");
    if let Some(command) = renderer.text("command") {
        let mut command = session.environment.command(command);
        command.args(renderer.texts("args"));
        rendered = program::run(&mut command, rendered.as_bytes(), &session.stop).await?;
    }
    let keeps_hooks = inputs.flag("includeHooks") && matches!(session.target, Target::Folder(_));
    let is_kept = |object: &Json| keeps_hooks || annotations::get(object, HELM_HOOK).is_none();
    let (objects, hooks): (Vec<_>, Vec<_>) =
        yaml::read(&rendered, "the rendered chart")?.into_iter().partition(is_kept);
    if !hooks.is_empty() && !session.settings.quiet_hooks {
        let names: Vec<_> =
            hooks.iter().map(|hook| format!("{} {}", text(&hook["kind"]), Id::of(hook).name)).collect();
        session.notice(
            urn,
            format!("only a `helm.v3.Release` runs hooks, so these are left out: {}", names.join(", ")),
        );
    }
    Ok(objects)
}

impl Template<'_> {
    /// Lets the chart's `lookup` calls see the cluster.
    async fn with_lookups(&self, urn: &Urn) -> ProviderResult<String> {
        if matches!(self.session.target, Target::Folder(_)) {
            return self.offline(None, Vec::new()).await;
        }
        let helm = Invocation::in_cluster(self.session, &["template", "--dry-run=server"], self.namespace)?;
        if is_version_3(self.session).await? {
            return Ok(self.run(self.with_capabilities(helm, None, Vec::new()).await?).await?);
        }
        // Helm 4 also checks that it could install the objects, which is not what it is asked here.
        match self.run(helm.flag("take-ownership", true).flag("disable-openapi-validation", true)).await {
            Err(error) if error.message.contains("unable to build kubernetes objects") => {
                self.session.notice(urn, "the chart has objects of kinds that the cluster lacks so far, so its `lookup` calls find nothing in this run");
                self.offline(None, Vec::new()).await
            }
            rendered => Ok(rendered?),
        }
    }

    async fn offline(&self, version: Option<&str>, apis: Vec<&str>) -> ProviderResult<String> {
        let helm = Invocation::new(self.session, &["template"]).option("namespace", Some(self.namespace));
        Ok(self.run(self.with_capabilities(helm, version, apis).await?).await?)
    }

    /// What the program gives takes the place of what the cluster says.
    async fn with_capabilities<'i>(
        &self,
        helm: Invocation<'i>,
        version: Option<&str>,
        apis: Vec<&str>,
    ) -> ProviderResult<Invocation<'i>> {
        let found = match self.session.cluster() {
            Some(cluster) => Some(cluster.discovery.capabilities().await?),
            None => None,
        };
        let served =
            found.iter().flat_map(|found| &found.apis).map(String::as_str).filter(|_| apis.is_empty());
        let helm =
            helm.option("kube-version", version.or(found.as_ref().map(|found| found.version.as_str())));
        Ok(served.chain(apis.iter().copied()).fold(helm, |helm, api| helm.option("api-versions", Some(api))))
    }

    async fn run(&self, helm: Invocation<'_>) -> Result<String, Diagnostic> {
        let helm = helm
            .flag("include-crds", self.definitions)
            .flag("skip-tests", !self.tests)
            .option("values", Some("-"));
        helm.operand(self.release)
            .operand(&self.chart.path)
            .run(self.values.to_revealed_json().to_string().as_bytes())
            .await
    }
}
