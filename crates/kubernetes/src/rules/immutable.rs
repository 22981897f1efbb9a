//! Which changes an object cannot take in place.

use plumb_core::PropertyPath;

use super::names::Kind;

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

/// Deleting one of these deletes data, so only [`fields`] replace it. Any other refusal stays an error:
/// a claim that cannot grow must not be made anew.
pub fn holds_data(kind: &Kind) -> bool {
    matches!(
        kind.built_in(),
        Some("PersistentVolumeClaim" | "PersistentVolume" | "Namespace" | "CustomResourceDefinition")
    )
}

/// Whether the server's complaint about a field is that it may not change.
pub fn is_complaint(message: &str) -> bool {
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
