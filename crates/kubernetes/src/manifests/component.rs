//! The components that the provider fills: each registers one child for each object.

use std::collections::HashMap;
use std::mem::take;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use plumb_core::value::{Reference, ReferenceId, contains_unknown};
use plumb_core::{Diagnostic, Properties, Urn, Value};
use plumb_engine::monitor::{self, Failure, Registered, Registration, StepResult};
use plumb_engine::provider::{ConstructRequest, Constructed, ProviderResult, Traced};
use plumb_engine::{Monitor, ProviderError};
use serde_json::Value as Json;

use super::arguments::Arguments;
use super::secrecy::{self, Manifest};
use super::{fill_namespaces, flatten, is_object, sources, yaml};
use crate::codes;
use crate::helm::{POLICY, components};
use crate::rules::annotations::{self, SKIP_AWAIT};
use crate::rules::inputs::object_at;
use crate::rules::names::{Id, Kind};
use crate::rules::order;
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
        let manifests = self.manifests().await?.into_iter();
        let (mut objects, mut secrets): (Vec<_>, Vec<_>) =
            manifests.map(|it| (it.object, it.secrets)).unzip();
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
        if let Some(namespace) =
            self.inputs.text("namespace").or(self.session.namespace_for_children(self.urn))
        {
            fill_namespaces(self.session, &mut objects, namespace, false).await?;
        }
        // Each child waits only for what it needs, so that a slow one holds up no other.
        let mut children: HashMap<usize, Shared<BoxFuture<Result<Registered, Failure>>>> = HashMap::new();
        let mut in_order = Vec::new();
        for placed in order::sort(&objects)? {
            let (object, secrets) = (take(&mut objects[placed.index]), take(&mut secrets[placed.index]));
            self.session.helm.wanted.add_child(&object, "default");
            let mut child = self.child(Manifest { object, secrets });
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
        all.retain(|child| matches!(child.result, StepResult::Done | StepResult::Untargeted));
        Ok(all)
    }

    async fn manifests(&self) -> ProviderResult<Vec<Manifest>> {
        let (session, inputs) = (self.session, self.inputs);
        let plain = |documents| flatten(documents).into_iter().map(Manifest::from).collect::<Vec<_>>();
        match self.urn.type_token() {
            CONFIG_FILE => Ok(plain(sources::documents(session, inputs.required("file")?).await?)),
            DIRECTORY => Ok(plain(sources::kustomize(session, inputs.required("directory")?).await?)),
            CHART => components::for_v4(session, self.urn, inputs).await,
            _ => {
                let mut all = Vec::new();
                for pattern in inputs.texts("files") {
                    all.extend(plain(sources::matching_documents(session, pattern).await?));
                }
                let written = flatten(yaml::read(inputs.text("yaml").unwrap_or_default(), "`yaml`")?);
                let is_secret = inputs.value("yaml").is_some_and(Value::is_secret);
                all.extend(written.into_iter().map(if is_secret {
                    Manifest::secret
                } else {
                    Manifest::from
                }));
                if let Some(objects) = inputs.value("objs") {
                    let listed =
                        |json| flatten(if let Json::Array(items) = json { items } else { vec![json] });
                    all.extend(secrecy::trace(
                        listed(objects.to_revealed_json()),
                        &listed(objects.to_masked_json()),
                    ));
                }
                Ok(all)
            }
        }
    }

    fn child(&self, manifest: Manifest) -> Registration {
        let (kind, id) = (Kind::of(&manifest.object), Id::of(&manifest.object));
        let name =
            match self.inputs.0.get("resourcePrefix").and_then(Value::as_str).unwrap_or(self.urn.name()) {
                "" => id.to_string(),
                prefix => format!("{prefix}:{id}"),
            };
        let mut child = Registration::new(monitor::Kind::Custom, kind.token(), name);
        let kept =
            self.urn.type_token() == CHART && annotations::get(&manifest.object, POLICY) == Some("keep");
        child.options.retain_on_delete = kept.then_some(true);
        child.options.provider = Some(self.session.reference.clone());
        child.options.depends_on.clone_from(&self.depends_on);
        child.parent = Some(self.urn.clone());
        child.inputs = manifest.properties();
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
