//! `helm.v3.Chart` and `helm.v4.Chart`, whose objects become resources of their own.

use std::collections::{HashMap, HashSet};

use heck::ToLowerCamelCase;
use plumb_core::{Diagnostic, Properties, Urn, Value};
use plumb_engine::provider::ProviderResult;
use serde_json::Value as Json;

use super::chart::Source;
use super::release_store::Store;
use super::template::{Hooks, Template, View};
use super::values::{self, Nulls};
use crate::codes;
use crate::manifests::arguments::Arguments;
use crate::manifests::flatten;
use crate::manifests::secrecy::{Manifest, identity};
use crate::rules::annotations::{self, HELM_HOOK};
use crate::rules::names::{Id, Kind};
use crate::rules::state;
use crate::session::{Session, Target};

/// A `helm.v3.Chart`, as its SDK asks for it.
pub struct V3Chart {
    options: Properties,
    source: Source,
    /// The SDKs take the secret marks off them.
    pub values: Value,
}

impl V3Chart {
    async fn parse(session: &Session, json_options: &str) -> Result<Self, Diagnostic> {
        let parsed: Json = serde_json::from_str(json_options).map_err(|error| {
            Diagnostic::error(codes::MANIFEST, format!("the chart's options are not JSON: {error}"))
        })?;
        // The SDKs spell these keys in different ways.
        let respelt = |fields: &Properties| -> Properties {
            fields.iter().map(|(key, value)| (key.to_lower_camel_case(), value.clone())).collect()
        };
        let options = respelt(&state::properties(parsed));
        let given = Arguments(&options);
        let mut fetch = respelt(given.nested("fetchOpts").0);
        fetch.extend(given.value("version").map(|version| ("version".into(), version.clone())));
        if let Some(name) = given.value("repo") {
            fetch.entry("repo".into()).or_insert_with(|| name.clone());
        }
        let source = match given.text("path") {
            Some(path) => Source { chart: path.into(), ..Source::default() },
            None => {
                Source::with(session, given.required("chart")?, Arguments(&fetch), Arguments(&fetch)).await?
            }
        };
        Ok(Self { values: values::gather(session, given, Nulls::Clear).await?, source, options })
    }

    /// With the capabilities that the program names, and without `lookup`.
    async fn as_asked<'a>(&'a self, session: &'a Session) -> Result<Template<'a>, Diagnostic> {
        let (options, chart) = (Arguments(&self.options), self.source.fetch(session).await?);
        let (release, namespace) = (options.required("releaseName")?, options.text("namespace"));
        Ok(Template {
            view: View::Capabilities {
                version: options.text("kubeVersion"),
                apis: options.texts("apiVersions").collect(),
            },
            definitions: !options.flag("skipCrdRendering"),
            hooks: if options.flag("includeTestHookResources") { Hooks::All } else { Hooks::AllButTests },
            ..Template::new(session, chart, release, namespace.unwrap_or("default"), self.values.clone())
        })
    }

    /// Finds what the secrets among `values` have become in the chart's `objects`.
    pub async fn trace(
        &self,
        session: &Session,
        values: Value,
        objects: Vec<Json>,
    ) -> ProviderResult<Vec<Manifest>> {
        let as_asked = self.as_asked(session).await?;
        let view = if session.cluster().is_some() { View::Live } else { as_asked.view.clone() };
        Ok(Template { values, view, ..as_asked }.trace(objects).await)
    }
}

/// Returns the objects, and the namespace for those that lack one.
pub async fn for_v3(session: &Session, json_options: &str) -> ProviderResult<(Vec<Json>, Option<String>)> {
    let chart = V3Chart::parse(session, json_options).await?;
    let as_asked = chart.as_asked(session).await?;
    let objects = match session.cluster() {
        Some(_) => with_lookups(&as_asked).await?,
        None => as_asked.objects().await?,
    };
    let namespace = Arguments(&chart.options).text("namespace").map(Into::into);
    session.helm.handed_out.add_chart(chart, flatten(objects.clone()));
    Ok((objects, namespace))
}

/// Pulumi's provider renders a v3 chart without `lookup`, and Helm 4 takes no capabilities with it. So each object
/// is as Pulumi has it unless `lookup` changes it, and one that a chart makes only while it is absent stays.
async fn with_lookups(as_asked: &Template<'_>) -> ProviderResult<Vec<Json>> {
    let [live, offline] = [View::Live, View::OFFLINE].map(|view| Template { view, ..as_asked.clone() });
    let (mut objects, asked) = match futures::join!(live.objects(), as_asked.objects()) {
        (Ok(objects), Ok(asked)) => (objects, asked),
        (Err(error), Ok(asked)) if as_asked.view != View::OFFLINE => {
            // The chart may refuse the cluster's own version. Without `lookup` it must then draw no passwords.
            let is_safe = offline.objects().await.is_err() && as_asked.objects().await? == asked;
            return if is_safe { Ok(asked) } else { Err(error) };
        }
        (objects, _) => return objects,
    };
    let blind = match as_asked.view == View::OFFLINE {
        true => asked.clone(),
        false => offline.objects().await.unwrap_or_default(),
    };
    let blind: HashMap<_, _> = blind.iter().map(|object| (identity(object), object)).collect();
    let seen: HashSet<_> = objects.iter().map(identity).collect();
    objects.retain(|object| blind.get(&identity(object)) != Some(&object));
    let changed: HashSet<_> = objects.iter().map(identity).collect();
    let namespace = Some(as_asked.namespace.into());
    let store = Store { session: as_asked.session, id: Id { namespace, name: as_asked.release.into() } };
    for object in asked {
        let which = identity(&object);
        let is_dropped = blind.contains_key(&which) && !seen.contains(&which);
        if !changed.contains(&which) && (!is_dropped || store.find(&object).await?.is_some()) {
            objects.push(object);
        }
    }
    Ok(objects)
}

/// Whether one of the objects, hooks aside, goes into the namespace that its chart was rendered for.
async fn has_objects_in(session: &Session, objects: &[Json], namespace: &str) -> ProviderResult<bool> {
    for object in
        flatten(objects.to_vec()).iter().filter(|object| annotations::get(object, HELM_HOOK).is_none())
    {
        if Id::of(object).namespace.is_none_or(|own| own == namespace)
            && session.is_namespaced(&Kind::of(object)).await? != Some(false)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn for_v4(session: &Session, urn: &Urn, inputs: Arguments<'_>) -> ProviderResult<Vec<Manifest>> {
    let values = values::gather(session, inputs, Nulls::Clear).await?;
    let chart = Source::of(session, inputs).await?.fetch(session).await?;
    let release = inputs.text("name").unwrap_or(urn.name());
    let namespace = inputs.text("namespace").or(session.default_namespace()).unwrap_or("default");
    let renderer = inputs.nested("postRenderer");
    let mut template = Template {
        definitions: !inputs.flag("skipCrds"),
        hooks: Hooks::AllButTests,
        post_renderer: renderer.texts("command").chain(renderer.texts("args")).collect(),
        ..Template::new(session, chart, release, namespace, values)
    };
    let mut objects = template.objects().await?;
    // The objects are all elsewhere. Either the chart puts them there, or the shell had another namespace.
    if let Some(kept) = session.namespace_for_children(urn).filter(|kept| *kept != namespace)
        && inputs.text("namespace").is_none()
        && has_objects_in(session, &objects, namespace).await?
    {
        template.namespace = kept;
        objects = template.objects().await?;
    }
    let namespace = template.namespace;
    let store = Store { session, id: Id { namespace: Some(namespace.into()), name: release.into() } };
    let keeps_hooks = inputs.flag("includeHooks") && matches!(session.target, Target::Folder(_));
    let mut hooks: Vec<_> =
        objects.iter().filter(|object| annotations::get(object, HELM_HOOK).is_some()).cloned().collect();
    if !keeps_hooks && !hooks.is_empty() {
        // Only Helm knows which of them come from `crds/`, where the annotation means nothing.
        template.hooks = Hooks::None;
        objects = template.objects().await?;
        hooks.retain(|hook| !objects.iter().any(|object| identity(object) == identity(hook)));
        if !hooks.is_empty() && !session.settings.quiet_hooks {
            let names = hooks.iter().map(|hook| store.label(hook)).collect::<Vec<_>>().join(", ");
            session
                .notice(urn, format!("only a `helm.v3.Release` runs hooks, so these are left out: {names}"));
        }
    }
    if session.adopts(urn) && session.cluster().is_some() && store.newest().await?.is_some() {
        let message =
            format!("Helm has a release {}, and `helm uninstall` would delete these objects", store.id);
        let remedy = format!(
            "unless this run deletes that release, remove only its record afterwards: \
             `kubectl delete secret -n {namespace} -l owner=helm,name={release}`"
        );
        session.events.report(Diagnostic::warning(codes::NOTICE, message).on(urn).remedy(remedy));
    }
    Ok(template.trace(objects).await)
}
