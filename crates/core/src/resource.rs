//! One entry of a stack's state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Properties, ProviderRef, Urn, Value};

/// Who looks after the object behind an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A grouping, with no object and no id.
    Component,
    /// An object that this stack creates, updates and deletes. Providers count as such.
    Managed,
    /// Somebody else's object, which this stack only reads.
    External,
}

/// Where an entry stands in a replacement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Live,
    /// Replaced, and still to be deleted: `delete` in a checkpoint.
    Condemned,
    /// Deleted, and still to be made again: `pendingReplacement` in a checkpoint.
    AwaitingReplacement,
}

/// Limits in seconds, where 0 leaves the provider's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CustomTimeouts {
    #[serde(skip_serializing_if = "is_zero")]
    pub create: f64,
    #[serde(skip_serializing_if = "is_zero")]
    pub update: f64,
    #[serde(skip_serializing_if = "is_zero")]
    pub delete: f64,
    #[serde(skip_serializing_if = "is_zero")]
    pub read: f64,
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

/// When a hook runs. The names are the keys of `resourceHooks` in a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HookPoint {
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
    BeforeDelete,
    AfterDelete,
    OnError,
}

/// The names of the hooks that are bound to a resource.
pub type HookBindings = BTreeMap<HookPoint, Vec<String>>;

/// What the guards remember of an entry. Stored under the key `plumb`, which Pulumi ignores and drops.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// The last change was cut short or failed, so the object is read again before it is diffed.
    pub unverified: bool,
    /// The inputs that the provider did not keep, by property path, with the values that were sent.
    pub unkept: Properties,
    /// In a pending create: the paths of the inputs that the provider made up in its check.
    pub generated: Vec<String>,
    /// In a condemned entry: an interrupted replacement made this object, and nothing has used it yet.
    /// It becomes the replacement if the program still wants one.
    pub spare: bool,
    /// In a pending create: the provider has answered with a failure, and only what it left behind is in doubt.
    pub failed: bool,
    /// The inputs that the object before this one had lost by the time it was read. If the first read of this one
    /// lacks them too, that is no drift: the provider does not keep them.
    pub lost_before: Vec<String>,
    /// The provider's settings that have changed since the object was last seen.
    pub changed_settings: Vec<String>,
    /// Another entry had this id when the object was made or imported, and the program has not had both since.
    pub maybe_shared: bool,
    /// When the object was first kept for another stack that uses it, in RFC 3339.
    pub kept_since: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub urn: Urn,
    pub role: Role,
    pub status: Status,
    /// Absent for components, and until a create has finished.
    pub id: Option<String>,
    /// The inputs as the provider's check returned them.
    pub inputs: Properties,
    pub outputs: Properties,
    pub parent: Option<Urn>,
    pub provider: Option<ProviderRef>,
    pub dependencies: Vec<Urn>,
    pub property_dependencies: BTreeMap<String, Vec<Urn>>,
    pub deleted_with: Option<Urn>,
    pub replace_with: Vec<Urn>,
    pub protect: bool,
    pub retain_on_delete: bool,
    pub taint: bool,
    pub refresh_before_update: bool,
    /// Why the object, which exists, did not become ready.
    pub init_errors: Vec<String>,
    pub additional_secret_outputs: Vec<String>,
    pub ignore_changes: Vec<String>,
    pub replace_on_changes: Vec<String>,
    /// Null where there is none.
    pub replacement_trigger: Value,
    pub custom_timeouts: CustomTimeouts,
    pub import_id: Option<String>,
    pub hooks: HookBindings,
    /// Paths whose changes are not shown.
    pub hide_diff: Vec<String>,
    /// RFC 3339, kept as it was written.
    pub created: Option<String>,
    pub modified: Option<String>,
    /// `project:///<file>#<line>[,<column>]`.
    pub source_position: Option<String>,
    pub notes: Notes,
    /// The fields of a checkpoint that Plumb does not use. They survive a round trip.
    pub extra: serde_json::Map<String, serde_json::Value>,
}

impl Resource {
    pub fn new(urn: Urn, role: Role) -> Self {
        Self {
            urn,
            role,
            status: Status::Live,
            id: None,
            inputs: Properties::new(),
            outputs: Properties::new(),
            parent: None,
            provider: None,
            dependencies: Vec::new(),
            property_dependencies: BTreeMap::new(),
            deleted_with: None,
            replace_with: Vec::new(),
            protect: false,
            retain_on_delete: false,
            taint: false,
            refresh_before_update: false,
            init_errors: Vec::new(),
            additional_secret_outputs: Vec::new(),
            ignore_changes: Vec::new(),
            replace_on_changes: Vec::new(),
            replacement_trigger: Value::Null,
            custom_timeouts: CustomTimeouts::default(),
            import_id: None,
            hooks: HookBindings::new(),
            hide_diff: Vec::new(),
            created: None,
            modified: None,
            source_position: None,
            notes: Notes::default(),
            extra: serde_json::Map::new(),
        }
    }

    /// The id, or the empty string where there is none.
    pub fn id_str(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// Takes from `old` all that describes the object, as opposed to what the program asks of it.
    pub fn take_state_from(&mut self, old: &Resource) {
        self.id.clone_from(&old.id);
        self.outputs.clone_from(&old.outputs);
        self.created.clone_from(&old.created);
        self.modified.clone_from(&old.modified);
        self.notes.clone_from(&old.notes);
        self.extra.clone_from(&old.extra);
        self.refresh_before_update = old.refresh_before_update;
        self.source_position = self.source_position.take().or_else(|| old.source_position.clone());
    }

    /// Applies `additionalSecretOutputs`. An id is never secret.
    pub fn mark_secret_outputs(&mut self) {
        for key in self.additional_secret_outputs.iter().filter(|key| *key != "id") {
            if let Some(value) = self.outputs.get_mut(key) {
                *value = Value::secret(std::mem::take(value));
            }
        }
    }

    /// Whether the entry stands for an object outside the state, which only a provider's calls can change.
    pub fn has_object(&self) -> bool {
        self.role != Role::Component && crate::urn::package_of(self.urn.type_token()) != "pulumi"
    }

    /// How other resources refer to this one, if it is a provider.
    pub fn as_provider_ref(&self) -> Option<ProviderRef> {
        self.urn.is_provider().then(|| ProviderRef { urn: self.urn.clone(), id: self.id_str().into() })
    }

    /// Every resource that must exist while this one does, but for its provider. May repeat a URN.
    pub fn edges(&self) -> impl Iterator<Item = &Urn> {
        (self.parent.iter())
            .chain(&self.dependencies)
            .chain(self.property_dependencies.values().flatten())
            .chain(&self.deleted_with)
            .chain(&self.replace_with)
    }

    /// [`Self::edges`] and the provider.
    pub fn all_edges(&self) -> impl Iterator<Item = &Urn> {
        self.edges().chain(self.provider.iter().map(|provider| &provider.urn))
    }

    /// Points each of [`Self::edges`] where `target` says, and drops those for which it has no answer.
    pub fn retarget(&mut self, mut target: impl FnMut(&Urn) -> Option<Urn>) {
        self.parent = self.parent.as_ref().and_then(&mut target);
        self.deleted_with = self.deleted_with.as_ref().and_then(&mut target);
        let lists = [&mut self.dependencies, &mut self.replace_with];
        for list in lists.into_iter().chain(self.property_dependencies.values_mut()) {
            *list = list.iter().filter_map(&mut target).collect();
        }
    }
}
