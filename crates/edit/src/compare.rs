//! What differs between two versions of a state, by meaning: order, timestamps and ciphertexts do not count.

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::diff::{ChangeKind, changed_paths};
use plumb_core::snapshot::OperationKind;
use plumb_core::{Properties, PropertyPath, Resource, Role, Snapshot, Status, Urn, Value};
use serde_json::json;

/// An entry, or a pending operation, that only one version has or that they have differently.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub kind: ChangeKind,
    pub urn: Urn,
    pub id: Option<String>,
    pub pending: Option<OperationKind>,
    /// Empty unless `kind` is an update.
    pub fields: Vec<FieldChange>,
}

/// The path starts with a field's name in a checkpoint. Secrets keep their marks, and are not looked into.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldChange {
    pub path: PropertyPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

/// The differences in the order of `new`, and then what only `old` has.
pub fn compare(old: &Snapshot, new: &Snapshot) -> Vec<Difference> {
    let olds: Vec<_> = entries(old).collect();
    let mut unmatched: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, entry) in olds.iter().enumerate().rev() {
        unmatched.entry(entry.identity()).or_default().push(index);
    }
    let mut differences = Vec::new();
    for entry in entries(new) {
        match unmatched.get_mut(&entry.identity()).and_then(Vec::pop) {
            None => differences.push(entry.difference(ChangeKind::Add, Vec::new())),
            Some(index) if Arc::ptr_eq(olds[index].resource, entry.resource) => {}
            Some(index) => {
                let fields = changed_fields(olds[index].resource, entry.resource);
                differences
                    .extend((!fields.is_empty()).then(|| entry.difference(ChangeKind::Update, fields)));
            }
        }
    }
    let mut gone: Vec<usize> = unmatched.into_values().flatten().collect();
    gone.sort_unstable();
    differences.extend(gone.into_iter().map(|index| olds[index].difference(ChangeKind::Delete, Vec::new())));
    differences
}

struct Entry<'a> {
    resource: &'a Arc<Resource>,
    pending: Option<OperationKind>,
}

fn entries(snapshot: &Snapshot) -> impl Iterator<Item = Entry<'_>> {
    let pending =
        snapshot.pending.iter().map(|own| Entry { resource: &own.resource, pending: Some(own.kind) });
    snapshot.resources.iter().map(|resource| Entry { resource, pending: None }).chain(pending)
}

impl<'a> Entry<'a> {
    /// A URN has one live entry, and any number of condemned ones, which their ids tell apart.
    fn identity(&self) -> (&'a Urn, Option<&'a str>, Option<u8>) {
        let condemned = (self.resource.status == Status::Condemned).then(|| self.resource.id_str());
        (&self.resource.urn, condemned, self.pending.map(|kind| kind as u8))
    }

    fn difference(&self, kind: ChangeKind, fields: Vec<FieldChange>) -> Difference {
        let id = self.resource.id.as_ref().map(|_| self.resource.shown_id().to_owned());
        Difference { kind, urn: self.resource.urn.clone(), id, pending: self.pending, fields }
    }
}

fn changed_fields(old: &Resource, new: &Resource) -> Vec<FieldChange> {
    let (old, new) = (fields_of(old), fields_of(new));
    let change = |(path, _): (PropertyPath, ChangeKind)| {
        let side = |fields| path.get(fields).filter(|value| !value.is_null()).cloned();
        let (mut old, mut new) = (side(&old), side(&new));
        // A value that has become secret, or has ceased to be, is shown on neither side.
        if old.iter().chain(&new).any(Value::contains_secret) {
            (old, new) = (old.map(Value::secret), new.map(Value::secret));
        }
        FieldChange { path, old, new }
    };
    changed_paths(&old, &new).into_iter().map(change).collect()
}

/// All of an entry that has a bearing on what an update does.
fn fields_of(resource: &Resource) -> Properties {
    let sorted = |urns: &[Urn]| {
        let mut urns = urns.to_vec();
        urns.sort();
        urns.dedup();
        urns
    };
    let property_dependencies: HashMap<_, _> = (resource.property_dependencies.iter())
        .filter(|(_, urns)| !urns.is_empty())
        .map(|(key, urns)| (key, sorted(urns)))
        .collect();
    let mut fields = plumb_core::props! {
        "id": resource.id,
        "custom": resource.role != Role::Component,
        "external": resource.role == Role::External,
        "pendingReplacement": resource.status == Status::AwaitingReplacement,
        "parent": resource.parent,
        "provider": resource.provider,
        "dependencies": sorted(&resource.dependencies),
        "propertyDependencies": property_dependencies,
        "deletedWith": resource.deleted_with,
        "replaceWith": sorted(&resource.replace_with),
        "protect": resource.protect,
        "retainOnDelete": resource.retain_on_delete,
        "taint": resource.taint,
        "initErrors": resource.init_errors,
        "additionalSecretOutputs": resource.additional_secret_outputs,
        "ignoreChanges": resource.ignore_changes,
        "replaceOnChanges": resource.replace_on_changes,
        "customTimeouts": json!(*resource.custom_timeouts),
        "importID": resource.import_id,
        "resourceHooks": *resource.hooks,
    };
    fields.insert("inputs".into(), resource.inputs.clone().into());
    fields.insert("outputs".into(), resource.outputs.clone().into());
    fields.insert("replacementTrigger".into(), resource.replacement_trigger.clone());
    if let Some(encrypted) = &resource.notes.encrypted {
        let ids = encrypted.masked_id.iter().flat_map(|_| ["id", "importID"]).map(PropertyPath::root);
        let values = ["inputs", "outputs"]
            .iter()
            .flat_map(|part| encrypted.keys.iter().map(move |key| PropertyPath::root(*part).key(key)));
        for path in ids.chain(values) {
            if let Some(value) = path.get(&fields).filter(|value| !value.is_null()).cloned() {
                path.set(&mut fields, Value::secret(value));
            }
        }
    }
    fields
}
