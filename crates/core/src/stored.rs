//! A resource in the JSON of Pulumi's checkpoints.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

use crate::encrypted_parts::{self, EncryptedParts};
use crate::package::Extensions;
use crate::resource::{CustomTimeouts, HookBindings, Notes};
use crate::value::json::{Encoded, Secrets, parse_bounded};
use crate::{Diagnostic, Properties, Resource, Role, Status, Urn, Value};

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Go writes an empty list or map as `null`, so every field but the URN is optional.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredResource {
    /// The one field that it must have.
    pub urn: Urn,
    custom: Option<bool>,
    delete: Option<bool>,
    id: Option<String>,
    /// Part of the URN.
    #[serde(rename = "type")]
    _type: Option<serde::de::IgnoredAny>,
    inputs: Option<Map<String, Json>>,
    outputs: Option<Map<String, Json>>,
    parent: Option<String>,
    protect: Option<bool>,
    taint: Option<bool>,
    external: Option<bool>,
    dependencies: Option<Vec<Urn>>,
    init_errors: Option<Vec<String>>,
    provider: Option<String>,
    property_dependencies: Option<BTreeMap<String, Option<Vec<Urn>>>>,
    pending_replacement: Option<bool>,
    additional_secret_outputs: Option<Vec<String>>,
    custom_timeouts: Option<StoredTimeouts>,
    #[serde(rename = "importID")]
    import_id: Option<String>,
    retain_on_delete: Option<bool>,
    deleted_with: Option<String>,
    replace_with: Option<Vec<Urn>>,
    created: Option<String>,
    modified: Option<String>,
    source_position: Option<String>,
    ignore_changes: Option<Vec<String>>,
    hide_diff: Option<Vec<String>>,
    replace_on_changes: Option<Vec<String>>,
    replacement_trigger: Option<Json>,
    refresh_before_update: Option<bool>,
    resource_hooks: Option<HookBindings>,
    view_of: Option<String>,
    extension_ref: Option<String>,
    plumb_extensions: Option<Extensions>,
    plumb: Option<StoredNotes<Map<String, Json>>>,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredNotes<P> {
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unverified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unkept: Option<P>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    generated: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    spare: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lost_before: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    changed_settings: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    maybe_shared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    kept_since: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encrypted: Option<EncryptedParts>,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct StoredTimeouts {
    #[serde(flatten)]
    known: CustomTimeouts,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

// The unknown fields of a resource's parts, and of its pending operation, wait under these keys of its `extra`.
const NOTES: &str = "plumb";
const TIMEOUTS: &str = "customTimeouts";
/// The key of `extra` that holds the unknown fields of a pending operation.
pub const OPERATION: &str = "plumbOperation";

/// Keeps unknown `fields` under a key of a resource's `extra`.
pub fn stash(extra: &mut Map<String, Json>, key: &str, fields: Map<String, Json>) {
    if !fields.is_empty() {
        extra.insert(key.into(), fields.into());
    }
}

/// What [`stash`] has kept.
pub fn stashed(resource: &Resource, key: &str) -> Map<String, Json> {
    resource.extra.get(key).and_then(Json::as_object).cloned().unwrap_or_default()
}

impl StoredResource {
    /// Reads JSON that is nested at most `max_depth` deep. Not generic, so that it is compiled in this crate, which
    /// every release build optimises for speed.
    pub fn parse(text: &[u8], max_depth: usize) -> serde_json::Result<Self> {
        parse_bounded(text, max_depth)
    }

    /// [`Self::parse`] for a list.
    pub fn parse_list(text: &[u8], max_depth: usize) -> serde_json::Result<Vec<Self>> {
        parse_bounded(text, max_depth)
    }

    /// `value` reads each value, in the order in which they are written. A cipher may rely on that.
    pub fn decode_with(mut self, value: &dyn Fn(Json) -> Result<Value>) -> Result<Resource> {
        let properties = |fields: Option<Map<String, Json>>| -> Result<Properties> {
            fields.into_iter().flatten().map(|(key, json)| Ok((key, value(json)?))).collect()
        };
        let present = |text: Option<String>| text.filter(|text| !text.is_empty());
        let notes = self.plumb.unwrap_or_default();
        let timeouts = self.custom_timeouts.unwrap_or_default();
        stash(&mut self.extra, NOTES, notes.extra);
        stash(&mut self.extra, TIMEOUTS, timeouts.extra);
        let output = self.outputs.as_mut().and_then(|outputs| outputs.remove(encrypted_parts::OUTPUT));
        let mut resource = Resource {
            urn: self.urn,
            role: match (self.custom, self.external) {
                (_, Some(true)) => Role::External,
                (Some(true), _) => Role::Managed,
                _ => Role::Component,
            },
            status: match (self.delete, self.pending_replacement) {
                (Some(true), _) => Status::Condemned,
                (_, Some(true)) => Status::AwaitingReplacement,
                _ => Status::Live,
            },
            id: present(self.id),
            inputs: properties(self.inputs)?,
            outputs: properties(self.outputs)?,
            parent: present(self.parent).map(Urn::try_from).transpose()?,
            provider: present(self.provider).map(|text| text.parse()).transpose()?,
            dependencies: self.dependencies.unwrap_or_default(),
            property_dependencies: (self.property_dependencies.into_iter().flatten())
                .map(|(key, urns)| (key, urns.unwrap_or_default()))
                .collect(),
            deleted_with: present(self.deleted_with).map(Urn::try_from).transpose()?,
            replace_with: self.replace_with.unwrap_or_default(),
            protect: self.protect.unwrap_or_default(),
            retain_on_delete: self.retain_on_delete.unwrap_or_default(),
            taint: self.taint.unwrap_or_default(),
            refresh_before_update: self.refresh_before_update.unwrap_or_default(),
            init_errors: self.init_errors.unwrap_or_default(),
            additional_secret_outputs: self.additional_secret_outputs.unwrap_or_default(),
            ignore_changes: self.ignore_changes.unwrap_or_default(),
            replace_on_changes: self.replace_on_changes.unwrap_or_default(),
            replacement_trigger: value(self.replacement_trigger.unwrap_or_default())?,
            custom_timeouts: timeouts.known.into(),
            import_id: present(self.import_id),
            hooks: self.resource_hooks.unwrap_or_default().into(),
            hide_diff: self.hide_diff.unwrap_or_default().into(),
            view_of: present(self.view_of).map(Urn::try_from).transpose()?,
            extension_ref: present(self.extension_ref),
            extensions: self.plumb_extensions.unwrap_or_default().into(),
            created: self.created,
            modified: self.modified,
            source_position: present(self.source_position),
            notes: Notes {
                unverified: notes.unverified,
                unkept: properties(notes.unkept)?,
                generated: notes.generated,
                spare: notes.spare,
                failed: notes.failed,
                lost_before: notes.lost_before,
                changed_settings: notes.changed_settings,
                maybe_shared: notes.maybe_shared,
                kept_since: notes.kept_since,
                depends_on: notes.depends_on,
                variables: notes.variables,
                encrypted: notes.encrypted,
            }
            .into(),
            extra: self.extra.into(),
        };
        if let Some(output) = output {
            match value(output[encrypted_parts::PARTS].clone())? {
                parts @ Value::Secret(_) => encrypted_parts::restore(&mut resource, &parts),
                // `value` leaves secrets as the JSON that they are, to be written back so.
                _ => _ = resource.outputs.insert(encrypted_parts::OUTPUT.into(), output.into()),
            }
        }
        Ok(resource)
    }
}

/// A resource that serde can write.
pub struct Written<'a>(pub &'a Resource, pub Secrets<'a>);

impl Written<'_> {
    /// Its JSON without white space. It is here for the same reason as [`StoredResource::parse`].
    pub fn to_compact(&self) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(self)
    }
}

/// Leaves out the fields that hold their type's default, as Pulumi does.
struct Fields<M>(M);

impl<M: SerializeMap> Fields<M> {
    fn put<T: Serialize + Default + PartialEq>(&mut self, key: &str, value: &T) -> Result<(), M::Error> {
        self.put_if(*value != T::default(), key, value)
    }

    fn put_if(&mut self, wanted: bool, key: &str, value: &impl Serialize) -> Result<(), M::Error> {
        if wanted { self.0.serialize_entry(key, value) } else { Ok(()) }
    }
}

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(resource, secrets) = *self;
        let resource = &*match secrets {
            Secrets::Encrypted(_) => encrypted_parts::stored_form(resource),
            _ => Cow::Borrowed(resource),
        };
        let mut fields = Fields(serializer.serialize_map(None)?);
        fields.0.serialize_entry("urn", &resource.urn)?;
        fields.0.serialize_entry("custom", &(resource.role != Role::Component))?;
        fields.put("delete", &(resource.status == Status::Condemned))?;
        fields.put("id", &resource.id)?;
        fields.0.serialize_entry("type", resource.urn.type_token())?;
        fields.put_if(!resource.inputs.is_empty(), "inputs", &Encoded(&resource.inputs, secrets))?;
        fields.put_if(!resource.outputs.is_empty(), "outputs", &Encoded(&resource.outputs, secrets))?;
        fields.put("parent", &resource.parent)?;
        fields.put("protect", &resource.protect)?;
        fields.put("taint", &resource.taint)?;
        fields.put("external", &(resource.role == Role::External))?;
        fields.put("dependencies", &resource.dependencies)?;
        fields.put("initErrors", &resource.init_errors)?;
        fields.put("provider", &resource.provider)?;
        fields.put("propertyDependencies", &resource.property_dependencies)?;
        fields.put("pendingReplacement", &(resource.status == Status::AwaitingReplacement))?;
        fields.put("additionalSecretOutputs", &resource.additional_secret_outputs)?;
        fields.put(
            TIMEOUTS,
            &StoredTimeouts { known: *resource.custom_timeouts, extra: stashed(resource, TIMEOUTS) },
        )?;
        fields.put("importID", &resource.import_id)?;
        fields.put("retainOnDelete", &resource.retain_on_delete)?;
        fields.put("deletedWith", &resource.deleted_with)?;
        fields.put("replaceWith", &resource.replace_with)?;
        fields.put("created", &resource.created)?;
        fields.put("modified", &resource.modified)?;
        fields.put("sourcePosition", &resource.source_position)?;
        fields.put("ignoreChanges", &resource.ignore_changes)?;
        fields.put("hideDiff", &*resource.hide_diff)?;
        fields.put("replaceOnChanges", &resource.replace_on_changes)?;
        let trigger = &resource.replacement_trigger;
        fields.put_if(*trigger != Value::Null, "replacementTrigger", &Encoded(trigger, secrets))?;
        fields.put("refreshBeforeUpdate", &resource.refresh_before_update)?;
        fields.put("resourceHooks", &*resource.hooks)?;
        fields.put("viewOf", &resource.view_of)?;
        fields.put("extensionRef", &resource.extension_ref)?;
        fields.put("plumbExtensions", &*resource.extensions)?;
        if *resource.notes != Notes::default() || resource.extra.contains_key(NOTES) {
            let Notes {
                unverified,
                unkept,
                generated,
                spare,
                failed,
                lost_before,
                changed_settings,
                maybe_shared,
                kept_since,
                depends_on,
                variables,
                encrypted,
            } = &*resource.notes;
            let notes = StoredNotes {
                unverified: *unverified,
                unkept: (!unkept.is_empty()).then_some(Encoded(unkept, secrets)),
                generated: generated.clone(),
                spare: *spare,
                failed: *failed,
                lost_before: lost_before.clone(),
                changed_settings: changed_settings.clone(),
                maybe_shared: *maybe_shared,
                kept_since: kept_since.clone(),
                depends_on: depends_on.clone(),
                variables: variables.clone(),
                encrypted: encrypted.clone(),
                extra: stashed(resource, NOTES),
            };
            fields.0.serialize_entry(NOTES, &notes)?;
        }
        for (key, value) in &*resource.extra {
            fields.put_if(![NOTES, TIMEOUTS, OPERATION].contains(&key.as_str()), key, value)?;
        }
        fields.0.end()
    }
}
