//! `helm.v3.Release`: a real Helm release.

use async_trait::async_trait;
use plumb_core::diagnostic::shell_word;
use plumb_core::diff::{Diff, PARTS};
use plumb_core::value::{contains_unknown, inherit_secrecy};
use plumb_core::{CollectMap, Diagnostic, Properties, PropertyPath, Role, Urn, Value};
use plumb_engine::provider::{
    CheckRequest, Checked, CreateRequest, DeleteRequest, DiffRequest, ObjectState, ProviderResult,
    ReadRequest, Search, Stored, UpdateRequest,
};
use serde_json::{Value as Json, json};

use super::chart::Source;
use super::deploy::waiting;
use super::inspect::SECRET_PLACES;
use super::is_version_3;
use super::release_inputs::{self, DIGEST, FILE_VALUES};
pub use super::release_inputs::{as_declared, keys as input_keys};
use super::release_store::{OWNER_LABEL, Record, Store};
use super::values::{self, Nulls};
use crate::codes;
use crate::manifests::arguments::Arguments;
use crate::objects::{echo, impostor, not_ready, out_of_reach, unread};
use crate::provider::Lifecycle;
use crate::rules::inputs::{self, has};
use crate::rules::is_zero;
use crate::rules::names::Id;
use crate::rules::state::{self, INPUTS, MARKED, MARKER};
use crate::session::{Reach, Session, Target};

pub const TOKEN: &str = "kubernetes:helm.sh/v3:Release";

/// In outputs: the release has been read by an import or a `.get()`, and nothing else.
const IMPORTED: &str = "__imported";

pub struct Releases<'a> {
    pub session: &'a Session,
    pub urn: &'a Urn,
}

impl<'a> Releases<'a> {
    pub(super) fn store_for(&self, inputs: &Properties) -> Result<Store<'a>, Diagnostic> {
        let inputs = Arguments(inputs);
        self.store_at(&format!("{}/{}", inputs.required("namespace")?, inputs.required("name")?))
    }

    pub(super) fn store_at(&self, id: &str) -> Result<Store<'a>, Diagnostic> {
        let mut id = Id::parse(id)?;
        id.namespace.get_or_insert_with(|| self.session.namespace_for(self.urn).unwrap_or("default").into());
        Ok(Store { session: self.session, id })
    }

    /// Pulumi's provider dropped nulls before 4.30, and a release that it made has the chart's own values there.
    pub(super) fn nulls(&self, inputs: &Properties) -> Nulls {
        let drops = self.session.is_before(4, 30) && !Arguments(inputs).flag("allowNullValues");
        if drops { Nulls::Dropped } else { Nulls::Clear }
    }

    /// The release that the state has for this resource, which a create replaces.
    pub(super) fn predecessor(&self) -> Option<Id> {
        let state = self.session.monitor()?.old_state();
        let old = state.iter().rfind(|old| old.urn == *self.urn && old.role == Role::Managed)?;
        Id::parse(old.id_str()).ok()
    }

    /// What a create finds under its name, if it may go on from there.
    pub(super) async fn adoptable(
        &self,
        store: &Store<'_>,
        inputs: &Properties,
        preview: bool,
    ) -> Result<Option<Record>, Diagnostic> {
        let id = &store.id;
        // A preview has not deleted the release that makes way.
        if preview && self.predecessor().as_ref() == Some(id) {
            return Ok(None);
        }
        let before = store.newest().await?;
        if before.is_some() && !self.session.adopts(self.urn) && !self.is_ours(store, inputs).await? {
            let remedy = format!(
                "to manage it as it is, give the resource the option `import: \"{id}\"`; to upgrade it, {}",
                self.how_to_adopt()
            );
            return Err(
                Diagnostic::error(codes::NOT_OURS, format!("the release {id} already exists")).remedy(remedy)
            );
        }
        Ok(before)
    }

    pub(super) fn how_to_adopt(&self) -> String {
        format!("run `plumb up --adopt {}`", shell_word(self.urn.name()))
    }

    async fn reach(&self, old: Stored<'_>) -> ProviderResult<Reach<'a>> {
        self.session.reach(old.outputs, async { Ok(self.is_here(old).await?) }).await
    }

    pub(super) async fn is_ours(&self, store: &Store<'_>, inputs: &Properties) -> Result<bool, Diagnostic> {
        store.matches(&format!("{OWNER_LABEL}={}", state::string(inputs, MARKER).unwrap_or("none"))).await
    }

    /// Whether the release of that name, if there is one, has lost the marker that ours had.
    async fn is_impostor(&self, store: &Store<'_>, old: Stored<'_>) -> Result<bool, Diagnostic> {
        let Some(marker) = state::string(old.outputs, MARKED) else { return Ok(false) };
        Ok(!store.matches(&format!("{OWNER_LABEL}={marker}")).await?)
    }

    pub(super) fn state(&self, store: &Store<'_>, record: &Record, inputs: &Properties) -> ObjectState {
        let status = ["appVersion", "chart", "name", "namespace", "revision", "status", "version"];
        let status: serde_json::Map<_, _> =
            status.into_iter().map(|key| (key.into(), record.metadata[key].clone())).collect_map();
        let mut outputs = state::public(inputs);
        outputs.insert(INPUTS.into(), Value::secret(outputs.clone()));
        // From 4.33 Pulumi's provider looks for this in the outputs. Before, it would see a change if `__inputs` had it.
        outputs.entry("takeOwnership".into()).or_insert(false.into());
        outputs.extend([
            ("status".into(), Json::from(status).into()),
            ("resourceNames".into(), record.names().into()),
        ]);
        outputs.extend(inputs.get(MARKER).map(|marker| (MARKED.into(), marker.clone())));
        self.session.record_cluster(&store.id, self.session.past.outputs_of(self.urn), &mut outputs);
        ObjectState { id: store.id.to_string(), outputs, ..ObjectState::default() }
    }

    /// The inputs that would give the release as it is now.
    fn observed(store: &Store<'_>, record: &Record, known: Stored<'_>) -> Properties {
        let mut inputs = known.inputs.clone();
        if inputs.is_empty() {
            inputs = state::properties(
                json!({ "chart": record.metadata["chart"], "name": store.id.name, "namespace": store.namespace() }),
            );
        } else if record.is_stored_in(known.outputs) {
            return inputs;
        }
        inputs.insert("version".into(), record.metadata["version"].clone().into());
        if !Arguments(&inputs).flag("reuseValues") {
            // Somebody else's values may hold anything.
            let values = if is_zero(&record.values) {
                Properties::new().into()
            } else {
                Value::secret(record.values.clone())
            };
            if !inputs.get("values").is_some_and(|given| given.same_content(&values)) {
                inputs.insert("values".into(), values);
            }
        }
        release_inputs::fill_defaults(&mut inputs);
        inherit_secrecy(&mut inputs, known.inputs);
        inputs
    }
}

#[async_trait]
impl Lifecycle for Releases<'_> {
    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let (session, given, mut inputs) = (self.session, Arguments(request.inputs), request.inputs.clone());
        if matches!(session.target, Target::Folder(_)) {
            let failure = Diagnostic::error(codes::SETTING, "a release cannot be rendered to a folder");
            return Err(failure.remedy("use `helm.v4.Chart` with `renderYamlToDirectory`").into());
        }
        if !has(&inputs, "name") {
            let old = Arguments(request.old_inputs).value("name").cloned();
            inputs.insert(
                "name".into(),
                old.map_or_else(|| inputs::generated_name(request).map(Value::from), Ok)?,
            );
        }
        if !has(&inputs, "namespace") {
            let namespace = match Arguments(request.old_inputs).text("namespace") {
                None => session.namespace_for(self.urn),
                kept => session.namespace_keeping(kept),
            };
            namespace.inspect(|namespace| session.explain_namespace(namespace));
            inputs.insert("namespace".into(), namespace.unwrap_or("default").into());
        }
        if let Ok(store) = self.store_for(&inputs) {
            session.helm.wanted.add_release(store.id);
        }
        if given.flag("verify") && !has(&inputs, "keyring") {
            let keyring = session.environment.get("HOME").map(|home| format!("{home}/.gnupg/pubring.gpg"));
            inputs.extend(keyring.map(|path| ("keyring".into(), path.into())));
        }
        let is_known =
            |keys: &[&str]| !keys.iter().filter_map(|key| given.value(key)).any(Value::contains_unknown);
        let values = if is_known(&["valueYamlFiles"]) {
            inputs.insert(FILE_VALUES.into(), values::of_files(session, given, self.nulls(given.0)).await?);
            values::gather(session, given, self.nulls(given.0)).await?
        } else {
            Value::Unknown
        };
        inputs.insert("values".into(), values);
        if is_known(&["chart", "version", "repositoryOpts", "devel", "verify", "keyring"]) {
            let chart = Source::of(session, given).await?.fetch(session).await?;
            inputs.insert("version".into(), chart.version(session).await?.into());
            inputs.extend(chart.digest()?.map(|digest| (DIGEST.into(), digest.into())));
        } else if !has(&inputs, "version") {
            inputs.insert("version".into(), Value::Unknown);
        }
        inputs.insert(MARKER.into(), inputs::marker(request).into());
        release_inputs::fill_defaults(&mut inputs);
        Ok(Checked { inputs, failures: release_inputs::strays(request.inputs) })
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        self.reach(request.old).await?;
        let mut diff = release_inputs::diff(request, self.nulls(request.inputs));
        diff.delete_before_replace =
            self.store_for(request.inputs).is_ok_and(|new| new.id.to_string() == request.old.id);
        // Helm does not record where a chart came from, so an import cannot know it.
        let imported = !request.old.inputs.contains_key(MARKER) && request.old.outputs.contains_key(IMPORTED);
        let origin = ["chart", "repositoryOpts"].map(PropertyPath::root);
        Ok(if imported { diff.without(&origin) } else { diff })
    }

    async fn rehearse(&self, request: DiffRequest<'_>) -> ProviderResult<()> {
        if self.session.cluster().is_some() && !contains_unknown(request.inputs) {
            let store = self.store_for(request.inputs)?;
            let objects = self.template(&store, Arguments(request.inputs), None).await?.manifests().await?;
            let kept = format!("{} is not uninstalled, as its replacement would be refused", request.old.id);
            store.try_objects(&objects).await.map_err(|error| error.diagnostic.note(kept))?;
        }
        Ok(())
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        if request.preview {
            return self.preview(request.inputs, None).await;
        }
        let store = self.store_for(request.inputs)?;
        let before = self.adoptable(&store, request.inputs, false).await?;
        self.deploy(&store, request.inputs, before, request.timeout).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        match self.reach(request.known).await? {
            Reach::In(_) => {}
            Reach::Skip => return Ok(Some(unread(request.known))),
            Reach::Forget => return Ok(None),
        }
        let store = self.store_at(request.known.id)?;
        let Some(record) = store.newest().await? else { return store.confirm_absence().await.map(|()| None) };
        if self.is_impostor(&store, request.known).await? {
            self.session.notice(self.urn, format!("{}: it is not ours", impostor(request.known.id)));
            return Ok(None);
        }
        let inputs = Self::observed(&store, &record, request.known);
        let mut state = self.state(&store, &record, &inputs);
        state.outputs.remove(MARKED);
        state.outputs.extend(request.known.outputs.get(MARKED).map(|marker| (MARKED.into(), marker.clone())));
        state.outputs.extend(request.known.inputs.is_empty().then(|| (IMPORTED.into(), true.into())));
        let places =
            request.known.outputs.get(SECRET_PLACES).filter(|_| record.is_stored_in(request.known.outputs));
        state.outputs.extend(places.map(|places| (SECRET_PLACES.into(), places.clone())));
        // An import or a `.get()` takes the release as it is.
        if request.known.outputs.contains_key("status") && record.status() == "deployed" {
            let drift = store.drift(&store.deployed(&record, request.known)).await?;
            state.outputs.extend((!drift.is_empty()).then(|| (PARTS.into(), drift.into())));
        }
        Ok(Some(ObjectState { inputs: Some(inputs), ..state }))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        match self.reach(request.old).await? {
            Reach::In(_) if request.preview => self.preview(request.inputs, Some(request.old)).await,
            _ if request.preview => Ok(echo(request.inputs)),
            Reach::In(_) => {
                let store = self.store_at(request.old.id)?;
                let before = store.newest().await?;
                if before.is_none() {
                    store.confirm_absence().await?;
                } else if self.is_impostor(&store, request.old).await? {
                    return Err(impostor(request.old.id).into());
                }
                let state = self.deploy(&store, request.inputs, before, request.timeout).await?;
                if request.old.outputs.contains_key(PARTS) {
                    store.undo_edits().await.map_err(|error| {
                        not_ready(state.clone(), error.diagnostic.message.clone(), Vec::new())
                    })?;
                }
                Ok(state)
            }
            _ => Err(out_of_reach().into()),
        }
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        match self.reach(request.old).await? {
            Reach::In(_) => {}
            Reach::Skip => return Err(out_of_reach().into()),
            Reach::Forget => return Ok(()),
        }
        let (store, given) = (self.store_at(request.old.id)?, Arguments(request.old.inputs));
        let Some(record) = store.newest().await? else { return store.confirm_absence().await };
        if self.is_impostor(&store, request.old).await? {
            self.session.notice(self.urn, format!("{}, and is left alone", impostor(request.old.id)));
            return Ok(());
        }
        // The hooks of an uninstall may wipe the data of an application that lives on.
        let lives_on = self
            .give_up(&store, &record, &store.all_of(&record).await?, |live| store.must_leave(live))
            .await?;
        let helm =
            store.helm(&["uninstall"]).await?.flag("no-hooks", lives_on || given.flag("disableWebhooks"));
        let helm = waiting(helm, given, request.timeout, is_version_3(self.session).await?);
        helm.operand(&store.id.name).run_at_once(&[]).await?;
        Ok(())
    }

    async fn search(&self, inputs: &Properties) -> ProviderResult<Search> {
        if !inputs.contains_key(MARKER) || contains_unknown(inputs) {
            return Ok(Search::CannotTell);
        }
        let store = self.store_for(inputs)?;
        let record = if self.is_ours(&store, inputs).await? { store.newest().await? } else { None };
        Ok(record.map_or(Search::Absent, |record| Search::Found(self.state(&store, &record, inputs))))
    }
}
