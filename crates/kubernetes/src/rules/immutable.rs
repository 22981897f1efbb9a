//! Which changes an object cannot take in place.

use plumb_core::PropertyPath;
use serde_json::Value as Json;

use super::names::Kind;
use crate::cluster::error::ApiError;

/// The fields known to be immutable. They decide when the server cannot be asked.
pub fn fields(kind: &Kind) -> impl Iterator<Item = PropertyPath> {
    let (parent, keys) = match kind.built_in().unwrap_or_default() {
        "Deployment" | "DaemonSet" | "ReplicaSet" => ("spec.", "selector"),
        "StatefulSet" => ("spec.", "selector serviceName podManagementPolicy volumeClaimTemplates"),
        "Job" => ("spec.", "selector template completions completionMode"),
        "Service" => ("spec.", "clusterIP"),
        "Secret" => ("", "type"),
        "ResourceQuota" => ("spec.", "scopes"),
        "RoleBinding" | "ClusterRoleBinding" => ("", "roleRef"),
        "StorageClass" => ("", "provisioner parameters reclaimPolicy volumeBindingMode"),
        "PersistentVolumeClaim" => ("spec.", "accessModes selector storageClassName volumeName"),
        "PersistentVolume" => (
            "spec.",
            "awsElasticBlockStore azureDisk azureFile cephfs cinder csi fc flexVolume flocker gcePersistentDisk \
             glusterfs hostPath iscsi local nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO \
             storageos vsphereVolume",
        ),
        "Pod" => ("", "spec"),
        _ => ("", ""),
    };
    keys.split_whitespace().map(move |key| PropertyPath::parse_or_key(&format!("{parent}{key}")))
}

/// Deleting one of these deletes data, so only [`fields`] replace it. Any other refusal stays an error: a claim that
/// cannot grow must not be made anew, and a custom resource may stand for a database.
pub fn holds_data(kind: &Kind) -> bool {
    matches!(
        kind.built_in(),
        None | Some("PersistentVolumeClaim" | "PersistentVolume" | "Namespace" | "CustomResourceDefinition")
    )
}

/// How the cluster comes by a value that the program leaves out.
#[derive(Clone, Copy, PartialEq)]
pub enum Filled {
    /// It has a default, which a new object would get too.
    Default,
    /// It picks one, and any will do.
    Any,
}

/// The immutable fields of `spec` that the cluster fills in only once, so that an update must go on sending them.
pub fn filled(kind: &Kind) -> &'static [(&'static str, Filled)] {
    match kind.built_in().unwrap_or_default() {
        "PersistentVolumeClaim" => &[("storageClassName", Filled::Default), ("volumeName", Filled::Any)],
        "Pod" => &[
            ("serviceAccountName", Filled::Default),
            ("priorityClassName", Filled::Default),
            ("nodeName", Filled::Any),
        ],
        _ => &[],
    }
}

pub fn keep_filled(kind: &Kind, wanted: &mut Json, live: &Json) {
    let Some(spec) = wanted.get_mut("spec").and_then(Json::as_object_mut) else { return };
    for (key, _) in filled(kind).iter().filter(|(key, _)| !live["spec"][key].is_null()) {
        spec.entry(*key).or_insert_with(|| live["spec"][key].clone());
    }
}

/// The fields of which the server says that they may not change.
pub fn complaints(error: &ApiError) -> Vec<PropertyPath> {
    let frozen = error.details.causes.iter().filter(|cause| error.is(422) && is_complaint(&cause.message));
    frozen.map(|cause| PropertyPath::parse_or_key(&cause.field)).collect()
}

/// Whether the server's complaint about a field is that it may not change.
fn is_complaint(message: &str) -> bool {
    const PHRASES: [&str; 7] = [
        "immutable",
        "may not change",
        "may not be changed",
        "cannot change",
        "cannot be changed",
        "updates to ",
        "pod updates may not",
    ];
    // Other complaints quote the value, which may hold any of these words.
    let words = match message.strip_prefix("Forbidden: ") {
        Some(reason) => reason.lines().next(),
        None => message.strip_prefix("Invalid value: ").and_then(|rest| rest.rsplit(": ").next()),
    };
    words.is_some_and(|words| PHRASES.iter().any(|phrase| words.to_ascii_lowercase().contains(phrase)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_words_count() {
        assert!(is_complaint(r#"Invalid value: {"matchLabels":{"a":"b"}}: field is immutable"#));
        assert!(is_complaint(
            "Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden"
        ));
        assert!(!is_complaint(
            r#"Invalid value: "immutable_": a lowercase RFC 1123 label must consist of letters"#
        ));
        assert!(!is_complaint(r#"Unsupported value: "x": supported values: "mutable", "immutable""#));
        assert!(!is_complaint("Forbidden: field can not be less than status.capacity"));
    }
}
