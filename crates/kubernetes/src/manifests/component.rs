//! The components that the provider fills: each registers one child for each object.

use std::collections::HashMap;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use plumb_core::value::{Reference, ReferenceId, contains_unknown};
use plumb_core::{Diagnostic, Properties, Urn, Value};
use plumb_engine::monitor::{self, Alias, AliasSpec, Failure, Registered, Registration, Verdict};
use plumb_engine::provider::{ConstructRequest, Constructed, ProviderResult, Traced};
use plumb_engine::{Monitor, ProviderError};
use serde_json::Value as Json;

use super::arguments::Arguments;
use super::secrecy::Secrets;
use super::{fill_namespaces, flatten, is_object, sources, yaml};
use crate::codes;
use crate::helm::{template, values};
use crate::rules::annotations::{self, SKIP_AWAIT};
use crate::rules::inputs::object_at;
use crate::rules::names::{Id, Kind};
use crate::rules::{order, state};
use crate::session::{Session, Target};

const CONFIG_FILE: &str = "kubernetes:yaml/v2:ConfigFile";
const CONFIG_GROUP: &str = "kubernetes:yaml/v2:ConfigGroup";
const DIRECTORY: &str = "kubernetes:kustomize/v2:Directory";
const CHART: &str = "kubernetes:helm.sh/v4:Chart";

/// Each component with its inputs, besides `resourcePrefix` and `skipAwait`.
pub const COMPONENTS: [(&str, &str); 4] = [
    (CONFIG_FILE, "file"),
    (CONFIG_GROUP, "files yaml objs"),
    (DIRECTORY, "directory namespace"),
    (
        CHART,
        "chart version name namespace values valueYamlFiles repositoryOpts postRenderer skipCrds \
         dependencyUpdate devel verify keyring plainHttp includeHooks",
    ),
];

/// An object keeps its resource when a chart moves it from one of these versions to another.
const VERSIONS: [&str; 8] = ["v1", "v1alpha1", "v1alpha2", "v1beta1", "v1beta2", "v2", "v2beta1", "v2beta2"];

pub async fn construct(
    session: &Session,
    monitor: &dyn Monitor,
    request: ConstructRequest,
) -> ProviderResult<Constructed> {
    let ConstructRequest { type_token, name, parent, mut inputs, options, .. } = request;
    if !COMPONENTS.iter().any(|(token, _)| *token == type_token) {
        return Err(ProviderError::unsupported(&format!("the component {type_token}")));
    }
    let depends_on = options.depends_on.clone();
    inputs.values_mut().for_each(|value| value.lower_outputs(&mut Vec::new()));
    let component =
        Registration { parent, options, ..Registration::new(monitor::Kind::Component, &type_token, &name) };
    let urn = monitor.register(component).await.map_err(|failure| failed(failure, &name))?.urn;
    if contains_unknown(&inputs) || matches!(session.target, Target::Unknown) {
        session
            .notice(&urn, "its objects cannot be previewed, as its inputs or its cluster are not known yet");
        let values = Properties::from([("resources".into(), Value::Unknown)]);
        return Ok(Constructed { urn, outputs: Traced { values, ..Traced::default() } });
    }
    let component = Component { session, urn: &urn, inputs: Arguments(&inputs), depends_on };
    let children = component.fill(monitor).await.map_err(|mut error| {
        error.diagnostic.urn.get_or_insert_with(|| urn.clone());
        error
    })?;
    let reference = |child: &Registered| {
        let id = child.id.clone().map_or(ReferenceId::Unknown, ReferenceId::Known);
        Value::Reference(Box::new(Reference { urn: child.urn.clone(), id, package_version: None }))
    };
    let values =
        Properties::from([("resources".into(), children.iter().map(reference).collect::<Vec<_>>().into())]);
    monitor.register_outputs(urn.clone(), values.clone()).await.map_err(|failure| failed(failure, &name))?;
    let dependencies = [("resources".into(), children.into_iter().map(|child| child.urn).collect())].into();
    Ok(Constructed { urn, outputs: Traced { values, dependencies } })
}

struct Component<'a> {
    session: &'a Session,
    urn: &'a Urn,
    inputs: Arguments<'a>,
    /// What the component itself waits for.
    depends_on: Vec<Urn>,
}

impl Component<'_> {
    async fn fill(&self, monitor: &dyn Monitor) -> ProviderResult<Vec<Registered>> {
        let mut secrets = Secrets::default();
        let mut objects = flatten(self.documents(&mut secrets).await?);
        if let Some(position) =
            objects.iter().position(|object| !is_object(object) || Id::of(object).name.is_empty())
        {
            let message = format!(
                "object {} of {} lacks `apiVersion`, `kind` or `metadata.name`",
                position + 1,
                objects.len()
            );
            return Err(Diagnostic::error(codes::MANIFEST, message)
                .remedy("give every object all three")
                .into());
        }
        if let Some(namespace) = self.inputs.text("namespace").or(self.session.default_namespace()) {
            fill_namespaces(self.session, &mut objects, namespace, false).await?;
        }
        // Each child waits only for what it needs, so that a slow one holds up no other.
        let mut children: HashMap<usize, Shared<BoxFuture<Result<Registered, Failure>>>> = HashMap::new();
        let mut in_order = Vec::new();
        for placed in order::sort(&objects)? {
            let mut child = self.child(std::mem::take(&mut objects[placed.index]), &secrets);
            let needed: Vec<_> =
                placed.after.iter().filter_map(|index| children.get(index).cloned()).collect();
            let registered = async move {
                for other in needed {
                    child.options.depends_on.push(other.await?.urn);
                }
                monitor.register(child).await
            };
            in_order.push(children.entry(placed.index).or_insert(registered.boxed().shared()).clone());
        }
        let all: Result<Vec<_>, _> = join_all(in_order).await.into_iter().collect();
        let mut all = all.map_err(|failure| failed(failure, self.urn.name()))?;
        all.retain(|child| matches!(child.verdict, Verdict::Done | Verdict::Untargeted));
        Ok(all)
    }

    async fn documents(&self, secrets: &mut Secrets) -> ProviderResult<Vec<Json>> {
        let (session, inputs) = (self.session, self.inputs);
        match self.urn.type_token() {
            CONFIG_FILE => Ok(sources::documents(session, inputs.required("file")?).await?),
            DIRECTORY => Ok(sources::kustomize(session, inputs.required("directory")?).await?),
            CHART => {
                let values = values::gather(session, inputs).await?;
                secrets.add_marked(&values);
                template::for_v4(session, self.urn, inputs, values).await
            }
            _ => {
                let mut all = Vec::new();
                for pattern in inputs.texts("files") {
                    all.extend(sources::matching_documents(session, pattern).await?);
                }
                let written = yaml::read(inputs.text("yaml").unwrap_or_default(), "`yaml`")?;
                if inputs.value("yaml").is_some_and(Value::is_secret) {
                    secrets.add_marked(&Value::secret(Json::from(written.clone())));
                }
                inputs.value("objs").inspect(|objects| secrets.add_marked(objects));
                Ok(all
                    .into_iter()
                    .chain(written)
                    .chain(inputs.list("objs").iter().map(Value::to_revealed_json))
                    .collect())
            }
        }
    }

    fn child(&self, object: Json, secrets: &Secrets) -> Registration {
        let (kind, id) = (Kind::of(&object), Id::of(&object));
        let name =
            match self.inputs.0.get("resourcePrefix").and_then(Value::as_str).unwrap_or(self.urn.name()) {
                "" => id.to_string(),
                prefix => format!("{prefix}:{id}"),
            };
        let mut child = Registration::new(monitor::Kind::Custom, kind.token(), name);
        let kept = self.urn.type_token() == CHART
            && annotations::get(&object, "helm.sh/resource-policy") == Some("keep");
        let alias = |version: &str| {
            let type_token = Some(Kind { version: version.into(), ..kind.clone() }.token());
            Alias::Spec(AliasSpec { type_token, ..AliasSpec::default() })
        };
        child.options.aliases = VERSIONS
            .into_iter()
            .filter(|other| !kind.group.is_empty() && *other != kind.version)
            .map(alias)
            .collect();
        child.options.retain_on_delete = kept.then_some(true);
        child.options.provider = Some(self.session.reference.clone());
        child.options.depends_on.clone_from(&self.depends_on);
        child.parent = Some(self.urn.clone());
        child.inputs = state::to_secret_properties(object, &Properties::new());
        secrets.mark(&mut child.inputs);
        if self.inputs.flag("skipAwait")
            && let Some(annotations) = object_at(&mut child.inputs, "metadata")
                .and_then(|metadata| object_at(metadata, "annotations"))
        {
            annotations.insert(SKIP_AWAIT.into(), "true".into());
        }
        child
    }
}

fn failed(failure: Failure, name: &str) -> ProviderError {
    match failure {
        Failure::New(diagnostic) => diagnostic.into(),
        Failure::Reported => {
            ProviderError::refused(format!("not every object of `{name}` could be deployed"))
        }
    }
}
