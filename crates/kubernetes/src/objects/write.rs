//! Creates and updates, by server-side apply wherever that can make them.

use plumb_core::{Properties, PropertyPath};
use plumb_engine::provider::{CreateRequest, ObjectState, ProviderResult, Stored, UpdateRequest};
use serde_json::{Value as Json, json};

use super::Objects;
use super::refusal::Refusal;
use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::cluster::error::ApiError;
use crate::rules::annotations::{self, OWNER, Options};
use crate::rules::managers::{self, Lineage};
use crate::rules::names::Id;
use crate::rules::state::{self, FIELD_MANAGER, MARKER};
use crate::rules::{ignore, immutable, is_leaving, merge, nulls, remove, text};

/// One object, ready to be sent.
#[derive(Clone)]
pub struct Write<'a> {
    pub cluster: &'a Cluster,
    pub resource: Resource,
    pub inputs: &'a Properties,
    /// What the resource was, if it is being updated.
    pub old: Option<Stored<'a>>,
    pub object: Json,
    pub options: Options,
    pub manager: String,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Change,
    /// A dry run that stands for the change.
    Preview,
    /// A dry run that asks what would happen, and need not lead to any change.
    Question,
}

/// Why a create may take an object that exists.
#[derive(Clone, Copy, PartialEq)]
pub enum Title {
    /// An earlier attempt arrived.
    LostAnswer,
    /// The same resource left it behind, by its chart's policy.
    Kept,
    /// `--adopt` names the resource.
    Adopted,
    /// `upsertExistingObjects` is on.
    Upsert,
    /// The program asks for a version of the provider whose every create was an apply.
    OldVersion,
}

impl Write<'_> {
    fn strict(&self, call: Call, manager: &str) -> Call {
        let call = call.query("fieldManager", manager).query("fieldValidation", "Strict");
        call.query_if(self.purpose != Purpose::Change, "dryRun", "All")
    }

    fn path(&self) -> String {
        self.resource.object_path(&Id::of(&self.object))
    }

    fn apply(&self, force: bool) -> Call {
        self.strict(Call::apply(self.path(), &self.object), &self.manager).query_if(force, "force", "true")
    }

    /// An apply that cannot touch an existing object. No object has this version, and a create ignores it.
    fn apply_if_absent(&self) -> Call {
        let mut object = self.object.clone();
        object["metadata"]["resourceVersion"] = "1".into();
        self.strict(Call::apply(self.path(), &object), &self.manager)
    }

    pub fn post(&self) -> Call {
        let path = self.resource.collection_path(Id::of(&self.object).namespace.as_deref());
        self.strict(Call::post(path, &self.object), managers::CREATOR)
    }

    fn merge(&self, before: &Json, live: &Json, lineage: &Lineage<'_>) -> Call {
        let mut patch = merge::patch(before, &self.object, live, &lineage.sets_of_others(live));
        if self.purpose == Purpose::Change {
            // Its lists are whole, and made from this version.
            patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        }
        self.strict(Call::merge(self.path(), &patch), managers::CREATOR)
    }
}

impl Objects<'_> {
    /// The write of a new object.
    pub(super) async fn prepare<'w>(
        &self,
        cluster: &'w Cluster,
        inputs: &'w Properties,
        purpose: Purpose,
    ) -> Result<Write<'w>, Refusal> {
        let resource = cluster.discovery.find(&self.of.kind).await?.ok_or(Refusal::UnknownKind)?;
        let mut object = state::to_object(inputs);
        self.address(Id::of(&object), &resource, &mut object);
        if let Some(marker) = state::string(inputs, MARKER) {
            object["metadata"]["annotations"][OWNER] = marker.into();
        }
        let options = Options::of(&object);
        let manager = self.manager(&options, inputs, &Properties::new());
        Ok(Write { cluster, resource, inputs, old: None, object, options, manager, purpose })
    }

    pub(super) async fn prepare_update<'w>(
        &self,
        cluster: &'w Cluster,
        inputs: &'w Properties,
        old: Stored<'w>,
        purpose: Purpose,
    ) -> Result<Write<'w>, Refusal> {
        let mut write = self.prepare(cluster, inputs, purpose).await?;
        if let Ok(id) = Id::parse(old.id) {
            self.address(id, &write.resource, &mut write.object);
        }
        Ok(Write { manager: self.manager(&write.options, inputs, old.outputs), old: Some(old), ..write })
    }

    fn address(&self, id: Id, resource: &Resource, object: &mut Json) {
        let Id { namespace, name } = self.placed(id, resource);
        for (key, value) in [("name", Some(name).filter(|name| !name.is_empty())), ("namespace", namespace)] {
            remove(object, &format!("/metadata/{key}"));
            value.inspect(|value| object["metadata"][key] = value.as_str().into());
        }
    }

    pub(super) async fn create_and_wait(
        &self,
        cluster: &Cluster,
        request: CreateRequest<'_>,
    ) -> ProviderResult<ObjectState> {
        let attempt = || async {
            let mut write = self.prepare(cluster, request.inputs, Purpose::Change).await?;
            Ok((self.send_create(&mut write).await?, write))
        };
        let (live, write) = self.persevere(request.timeout, attempt).await?;
        let finish = |live| self.state(live, request.inputs, &Properties::new(), Some(&write.manager));
        self.wait(&write, live, request.timeout, true, finish).await
    }

    pub(super) async fn update_and_wait(
        &self,
        cluster: &Cluster,
        request: UpdateRequest<'_>,
    ) -> ProviderResult<ObjectState> {
        let ignored = self.ignored(request.ignore_changes, request.old, request.inputs);
        let attempt = || async {
            let mut write =
                self.prepare_update(cluster, request.inputs, request.old, Purpose::Change).await?;
            Ok((self.send_update(&mut write, request.old, &ignored).await?, write))
        };
        let (live, write) = self.persevere(request.timeout, attempt).await?;
        let before = state::revealed(request.old.outputs);
        self.warn_of_stale_pods(cluster, &before, &live).await;
        // Pods that a Service had already are not this update's doing, and what mends them may depend on it.
        let new_endpoints = before["spec"]["selector"] != live["spec"]["selector"]
            || request.old.outputs.contains_key(super::wait::UNFINISHED);
        let finish = |live| self.state(live, request.inputs, request.old.outputs, Some(&write.manager));
        self.wait(&write, live, request.timeout, new_endpoints, finish).await
    }

    pub(super) async fn send_create(&self, write: &mut Write<'_>) -> Result<Json, Refusal> {
        let id = Id::of(&write.object);
        if self.of.is_patch {
            let live = write.cluster.get(&write.resource, &id).await?.ok_or(Refusal::NothingToPatch(id))?;
            write.object["metadata"]["uid"] = live["metadata"]["uid"].clone();
            return self.send_apply(write, |_| false).await;
        }
        let mut is_retry = false;
        loop {
            let error = match self.send_new(write).await {
                Err(Refusal::Server(error)) if error.is(409) && !id.name.is_empty() => error,
                other => return other,
            };
            match write.cluster.get(&write.resource, &id).await.map_err(|also| also.after(error.in_doubt))? {
                Some(live) => return self.meet(write, live).await,
                None if is_retry => return Err(error.into()),
                // What held the name went between the refusal and the look at it.
                None => is_retry = true,
            }
        }
    }

    async fn send_new(&self, write: &mut Write<'_>) -> Result<Json, Refusal> {
        let is_named = !Id::of(&write.object).name.is_empty();
        if self.session.settings.server_side_apply && write.resource.patchable && is_named {
            match self.send(write, Write::apply_if_absent).await {
                Err(Refusal::Server(error)) if error.is_beyond_apply() => {}
                other => return other,
            }
        }
        self.send(write, Write::post).await
    }

    /// Deals with the object that a create has found under its name.
    async fn meet(&self, write: &mut Write<'_>, live: Json) -> Result<Json, Refusal> {
        if is_leaving(&live) {
            return Err(Refusal::Leaving(Id::of(&live)));
        }
        let Some(title) = self.title_to(write.inputs, &live).filter(|_| !self.makes_way(&live)) else {
            return Err(Refusal::Exists(live));
        };
        let tell = |why: &str| {
            self.session.notice(
                self.urn,
                format!("adopts the existing {} {}{why}", self.of.kind.name, Id::of(&live)),
            );
        };
        match title {
            Title::LostAnswer => return Ok(live),
            Title::OldVersion => {
                tell(", as the provider did before version 4.29");
                write.object["metadata"]["uid"] = live["metadata"]["uid"].clone();
                return self.send_apply(write, |_| false).await;
            }
            Title::Adopted => tell(""),
            Title::Kept | Title::Upsert => {}
        }
        write.options.force |= title != Title::Upsert;
        let manager = write.manager.clone();
        let lineage =
            Lineage { manager: &manager, former: None, whole: true, from_helm: title == Title::Adopted };
        self.overwrite(write, &Json::Null, live, &lineage).await
    }

    /// By what right, if any, a create with these inputs may have the object `live`.
    pub(super) fn title_to(&self, inputs: &Properties, live: &Json) -> Option<Title> {
        let is_ours =
            annotations::get(live, OWNER).is_some_and(|it| Some(it) == state::string(inputs, MARKER));
        if is_ours {
            return Some(if state::is_kept(self.urn, inputs) { Title::Kept } else { Title::LostAnswer });
        }
        self.session.adopts(self.urn).then_some(Title::Adopted).or(self.upsert())
    }

    /// Why every create may take what it finds, if it may.
    pub(super) fn upsert(&self) -> Option<Title> {
        match self.session.settings.upsert {
            _ if !self.session.settings.server_side_apply => None,
            Some(upsert) => upsert.then_some(Title::Upsert),
            None => self.session.is_before(4, 29).then_some(Title::OldVersion),
        }
    }

    /// Whether `live` is still there only because this is a preview: the real run deletes it first.
    pub(super) fn makes_way(&self, live: &Json) -> bool {
        let uid = text(&live["metadata"]["uid"]);
        self.session.is_preview
            && (self.session.going.lock().contains_key(uid)
                || self.session.past.holder(uid) == Some(self.urn))
    }

    pub(super) async fn send_update(
        &self,
        write: &mut Write<'_>,
        old: Stored<'_>,
        ignored: &[PropertyPath],
    ) -> Result<Json, Refusal> {
        let id = Id::of(&write.object);
        let Some(live) = write.cluster.get(&write.resource, &id).await? else {
            if write.purpose == Purpose::Change && !self.of.is_patch {
                self.session
                    .notice(self.urn, format!("{id} was deleted outside this stack, and is made again"));
            }
            return self.send_create(write).await;
        };
        if self.is_impostor(old, &live) {
            return Err(Refusal::Impostor(id));
        }
        ignore::keep_live(&mut write.object, &live, ignored);
        let (manager, former) = (write.manager.clone(), state::string(old.outputs, FIELD_MANAGER));
        let lineage = Lineage { manager: &manager, former, whole: !self.of.is_patch, from_helm: false };
        let before = if state::is_import(old) { Json::Null } else { state::to_object(old.inputs) };
        self.overwrite(write, &before, live, &lineage).await
    }

    /// Writes over `live`, of which the program last asked for `before`.
    async fn overwrite(
        &self,
        write: &mut Write<'_>,
        before: &Json,
        mut live: Json,
        lineage: &Lineage<'_>,
    ) -> Result<Json, Refusal> {
        // With a uid, the write can neither make the object again nor touch a namesake.
        write.object["metadata"]["uid"] = live["metadata"]["uid"].clone();
        if let Some(entries) = lineage.succession(&live).filter(|_| write.purpose == Purpose::Change) {
            let version = &live["metadata"]["resourceVersion"];
            let patch = json!({ "metadata": { "resourceVersion": version, "managedFields": entries } });
            live = write.cluster.client.send(&Call::merge(write.path(), &patch)).await?.body;
        }
        let yields = |manager: &str| lineage.yields(&live, manager);
        if self.of.is_patch {
            return self.send_apply(write, yields).await;
        }
        immutable::keep_filled(&self.of.kind, &mut write.object, &live);
        let needs_merge = merge::drops(before, &write.object, Some("serviceAccountName"))
            || lineage.shares_with_forerunner(&live) && merge::drops(before, &write.object, None);
        if needs_merge {
            // Only an apply finds out whether another manager objects.
            match self.send_apply(&mut Write { purpose: Purpose::Question, ..write.clone() }, yields).await {
                Err(Refusal::Server(error)) if !error.conflicts().is_empty() => return Err(error.into()),
                _ => {}
            }
        } else {
            match self.send_apply(write, yields).await {
                Err(Refusal::Server(error)) if error.is(422) || error.is_beyond_apply() => {}
                other => return other,
            }
        }
        self.send(write, |write| write.merge(before, &live, lineage)).await
    }

    /// Takes contested fields by force only if told to, or if all their holders give way.
    async fn send_apply(
        &self,
        write: &mut Write<'_>,
        yields: impl Fn(&str) -> bool,
    ) -> Result<Json, Refusal> {
        let settings = &self.session.settings;
        let force = write.options.force || settings.patch_force || !settings.server_side_apply;
        let error = match self.send(write, |write| write.apply(force)).await {
            Err(Refusal::Server(error)) => error,
            other => return other,
        };
        let conflicts = error.conflicts();
        if conflicts.is_empty()
            || !conflicts.iter().all(|(field, manager)| yields(manager) || field.ends_with(OWNER))
        {
            return Err(error.into());
        }
        for (field, manager) in conflicts {
            if managers::is_kubectl(manager) && write.purpose == Purpose::Change {
                self.session
                    .notice(self.urn, format!("`{field}` was last set by `{manager}`, and is taken over"));
            }
        }
        self.send(write, |write| write.apply(true)).await
    }

    /// Sends the object, and again without what the server refuses but a plain create would pass over.
    pub(super) async fn send<'w>(
        &self,
        write: &mut Write<'w>,
        call: impl Fn(&Write<'w>) -> Call,
    ) -> Result<Json, Refusal> {
        let reply = loop {
            match write.cluster.client.send(&call(write)).await {
                Ok(reply) => break reply,
                Err(error) if error.is_stray_field() => self.drop_strays(write, error).await?,
                Err(error) if drop_refused_nulls(&mut write.object, &error) => {}
                Err(error) => return Err(error.into()),
            }
        };
        if write.purpose != Purpose::Question {
            let quiet =
                |warning: &String| self.session.settings.quiet_deprecations && warning.contains("deprecated");
            for warning in reply.warnings.into_iter().filter(|warning| !quiet(warning)) {
                self.session.notice(self.urn, warning);
            }
            self.session.learn(&write.object, true);
        }
        if reply.body["kind"] == self.of.kind.name.as_str() || !write.resource.patchable {
            Ok(reply.body)
        } else {
            Err(write.cluster.client.stranger().into())
        }
    }
}

/// Says whether there were any.
fn drop_refused_nulls(object: &mut Json, error: &ApiError) -> bool {
    let is_named = |path: &str| error.details.causes.iter().any(|cause| cause.field == path);
    error.is(422) && nulls::remove(object, &is_named)
        || (error.is(422) || error.is_misshapen())
            && ["\"null\"", "<nil>"].iter().any(|word| error.message.contains(word))
            && nulls::remove(object, &|_| true)
}
