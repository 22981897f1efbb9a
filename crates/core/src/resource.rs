//! One entry of a stack's state.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::package::Extensions;
use crate::sparse::{Empty, Sparse};
use crate::value::Map;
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
    /// It is the resource's present object.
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
    /// For a create.
    #[serde(skip_serializing_if = "is_zero")]
    pub create: f64,
    /// For an update.
    #[serde(skip_serializing_if = "is_zero")]
    pub update: f64,
    /// For a delete.
    #[serde(skip_serializing_if = "is_zero")]
    pub delete: f64,
    /// For a read.
    #[serde(skip_serializing_if = "is_zero")]
    pub read: f64,
}

impl Empty for CustomTimeouts {
    fn empty() -> &'static Self {
        &Self { create: 0.0, update: 0.0, delete: 0.0, read: 0.0 }
    }
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

/// When a hook runs. The names are the keys of `resourceHooks` in a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HookPoint {
    /// Before a create.
    BeforeCreate,
    /// After a create that succeeded.
    AfterCreate,
    /// Before an update.
    BeforeUpdate,
    /// After an update that succeeded.
    AfterUpdate,
    /// Before a delete.
    BeforeDelete,
    /// After a delete that succeeded.
    AfterDelete,
    /// After a call that failed, to ask whether to try it again.
    OnError,
}

/// The names of the hooks that are bound to a resource.
pub type HookBindings = BTreeMap<HookPoint, Vec<String>>;

/// What the guards remember of an entry. Stored under the key `plumb`, which Pulumi ignores and drops.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// The last change was cut short or failed, so the object is read again before it is diffed.
    pub unverified: bool,
    /// The inputs that the provider did not keep, by property path, with what it reported in their place.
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
    /// In the root stack: the full names of the stacks that it needs, and that no stack reference shows.
    pub depends_on: Vec<String>,
    /// In a provider: the digests of the variables that may say where it looks, as of the last update.
    pub variables: Option<crate::guard::reach::Variables>,
    /// The parts that are stored encrypted because an id holds a secret.
    pub encrypted: Option<crate::encrypted_parts::EncryptedParts>,
}

impl Empty for Notes {
    fn empty() -> &'static Self {
        static EMPTY: LazyLock<Notes> = LazyLock::new(Notes::default);
        &EMPTY
    }
}

/// A resource, with its options and what is known of its object.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// Its name. While it is being replaced, two entries have it.
    pub urn: Urn,
    /// Who looks after its object.
    pub role: Role,
    /// Where it stands in a replacement.
    pub status: Status,
    /// Absent for components, and until a create has finished.
    pub id: Option<String>,
    /// The inputs as the provider's check returned them.
    pub inputs: Properties,
    /// The object as its provider last reported it.
    pub outputs: Properties,
    /// The resource that it was declared under.
    pub parent: Option<Urn>,
    /// Absent for components and for providers.
    pub provider: Option<ProviderRef>,
    /// What must exist before it, for any reason.
    pub dependencies: Vec<Urn>,
    /// What each input came from.
    pub property_dependencies: Map<Vec<Urn>>,
    /// The resource whose delete takes this object along.
    pub deleted_with: Option<Urn>,
    /// The resources whose replacement replaces this one too.
    pub replace_with: Vec<Urn>,
    /// It may be neither deleted nor replaced.
    pub protect: bool,
    /// Its object outlives its entry.
    pub retain_on_delete: bool,
    /// The next update replaces it.
    pub taint: bool,
    /// Its provider wants it read before each diff.
    pub refresh_before_update: bool,
    /// Why the object, which exists, did not become ready.
    pub init_errors: Vec<String>,
    /// Outputs that are secret whatever the provider says.
    pub additional_secret_outputs: Vec<String>,
    /// Paths of the inputs that keep their stored values.
    pub ignore_changes: Vec<String>,
    /// Paths whose change replaces the object.
    pub replace_on_changes: Vec<String>,
    /// Null where there is none.
    pub replacement_trigger: Value,
    /// How long each provider call may take.
    pub custom_timeouts: Sparse<CustomTimeouts>,
    /// The id under which the object was taken over.
    pub import_id: Option<String>,
    /// The program's hooks for it.
    pub hooks: Sparse<HookBindings>,
    /// Paths whose changes are not shown.
    pub hide_diff: Sparse<Vec<String>>,
    /// In a view: the resource whose provider looks after this object, and reports what becomes of it.
    pub view_of: Option<Urn>,
    /// For a type of an extension package: the key of that package in its provider's [`Self::extensions`].
    pub extension_ref: Option<String>,
    /// In a provider: the packages that it must be told of before it can serve their resources.
    pub extensions: Sparse<Extensions>,
    /// RFC 3339, kept as it was written.
    pub created: Option<String>,
    /// When its inputs or outputs last changed, in the same form.
    pub modified: Option<String>,
    /// `project:///<file>#<line>[,<column>]`.
    pub source_position: Option<String>,
    /// What the guards remember.
    pub notes: Sparse<Notes>,
    /// The fields of a checkpoint that Plumb does not use. They survive a round trip.
    pub extra: Sparse<serde_json::Map<String, serde_json::Value>>,
}

impl Resource {
    /// A live entry with no id, values or options.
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
            property_dependencies: Map::new(),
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
            custom_timeouts: Sparse::default(),
            import_id: None,
            hooks: Sparse::default(),
            hide_diff: Sparse::default(),
            view_of: None,
            extension_ref: None,
            extensions: Sparse::default(),
            created: None,
            modified: None,
            source_position: None,
            notes: Sparse::default(),
            extra: Sparse::default(),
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
        self.extensions.clone_from(&old.extensions);
        self.extra.clone_from(&old.extra);
        self.refresh_before_update = old.refresh_before_update;
        self.source_position = self.source_position.take().or_else(|| old.source_position.clone());
    }

    /// Applies `additionalSecretOutputs`, which cannot name the id.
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
            .chain(&self.view_of)
    }

    /// [`Self::edges`] and the provider.
    pub fn all_edges(&self) -> impl Iterator<Item = &Urn> {
        self.edges().chain(self.provider.iter().map(|provider| &provider.urn))
    }

    /// Points each of [`Self::edges`] where `target` says, and drops those for which it has no answer.
    pub fn retarget(&mut self, mut target: impl FnMut(&Urn) -> Option<Urn>) {
        self.parent = self.parent.as_ref().and_then(&mut target);
        self.deleted_with = self.deleted_with.as_ref().and_then(&mut target);
        self.view_of = self.view_of.as_ref().and_then(&mut target);
        let lists = [&mut self.dependencies, &mut self.replace_with];
        for list in lists.into_iter().chain(self.property_dependencies.values_mut()) {
            *list = list.iter().filter_map(&mut target).collect();
        }
    }
}
