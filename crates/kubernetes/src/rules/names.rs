//! How kinds and objects are named.

use std::fmt;

use plumb_core::{Diagnostic, Properties, Urn, Value};
use serde_json::{Value as Json, json};

use super::text;
use crate::codes;

/// A kind of object in one version of its API group.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    /// Empty for the core group.
    pub group: String,
    pub version: String,
    pub name: String,
}

/// The built-in kinds outside namespaces, for when there is no cluster to ask.
const CLUSTER_SCOPED: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding \
    ClusterTrustBundle CSIDriver CSINode CustomResourceDefinition DeviceClass FlowSchema IngressClass IPAddress \
    MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node \
    PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass \
    ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
    ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass";

/// The built-in groups whose names end in `.k8s.io`. Others with that ending come from definitions.
const LONG_GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization \
    certificates coordination discovery events flowcontrol.apiserver networking node rbac.authorization \
    resource scheduling storage storagemigration";

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let group = if group == "core" { "" } else { group };
        Self { group: group.into(), version: version.into(), name: name.into() }
    }

    pub fn of(object: &Json) -> Self {
        Self::new(text(&object["apiVersion"]), text(&object["kind"]))
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn token(&self) -> String {
        let group = if self.group.is_empty() { "core" } else { &self.group };
        format!("kubernetes:{group}/{}:{}", self.version, self.name)
    }

    /// The name, if Kubernetes itself defines this kind. Custom kinds may be called `Service` too.
    pub fn built_in(&self) -> Option<&str> {
        let long = |prefix: &str| LONG_GROUPS.split(' ').any(|group| group == prefix);
        let built_in = !self.group.contains('.') || self.group.strip_suffix(".k8s.io").is_some_and(long);
        built_in.then_some(&self.name)
    }

    pub fn is(&self, built_in: &str) -> bool {
        self.built_in() == Some(built_in)
    }

    /// Whether `group` may serve the objects of this kind. Those of `extensions` have moved to other groups.
    pub fn may_be_in(&self, group: &str) -> bool {
        group == self.group
            || self.group == "extensions" && matches!(group, "apps" | "networking.k8s.io" | "policy")
    }

    /// Whether objects of this kind live in a namespace, if it is built in.
    pub fn built_in_scope(&self) -> Option<bool> {
        self.built_in().map(|name| !CLUSTER_SCOPED.split(' ').any(|scoped| scoped == name))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version(), self.name)
    }
}

/// What a resource's type token stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub kind: Kind,
    /// The resource sets some fields of an object that is not its own.
    pub is_patch: bool,
}

impl Type {
    /// `inputs` tells a `FooPatch` of `Foo` from a custom kind that is itself called `FooPatch`.
    pub fn of(urn: &Urn, inputs: &Properties) -> Result<Self, Diagnostic> {
        let token = urn.type_token();
        let parts = token.strip_prefix("kubernetes:").and_then(|rest| rest.split_once(':'));
        let (api_version, name) = parts.filter(|(version, _)| !version.is_empty()).ok_or_else(|| {
            Diagnostic::error(codes::UNKNOWN_KIND, format!("`{token}` names no Kubernetes kind"))
                .remedy("write the type as `kubernetes:<group>/<version>:<Kind>`")
        })?;
        let patched =
            name.strip_suffix("Patch").filter(|base| match inputs.get("kind").and_then(Value::as_str) {
                Some(given) => given == *base,
                None => Kind::new(api_version, base).built_in().is_some(),
            });
        Ok(Self { kind: Kind::new(api_version, patched.unwrap_or(name)), is_patch: patched.is_some() })
    }
}

/// An object's name, which is also its id in the state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    pub namespace: Option<String>,
    pub name: String,
}

impl Id {
    pub fn parse(id: &str) -> Result<Self, Diagnostic> {
        let (namespace, name) = id.split_once('/').map_or((None, id), |(space, name)| (Some(space), name));
        // An empty name would address the whole collection.
        if !is_path_segment(name) || !namespace.is_none_or(is_path_segment) {
            return Err(Diagnostic::error(codes::INVALID_OBJECT, format!("`{id}` is not an object's id"))
                .remedy("write `namespace/name`, or `name` for a kind that has no namespace"));
        }
        Ok(Self { namespace: namespace.map(Into::into), name: name.into() })
    }

    pub fn of(object: &Json) -> Self {
        let namespace = object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        Self { namespace: namespace.map(Into::into), name: text(&object["metadata"]["name"]).into() }
    }

    /// An object with nothing but its identity.
    pub fn bare_object(&self, kind: &Kind) -> Json {
        let mut object =
            json!({ "apiVersion": kind.api_version(), "kind": kind.name, "metadata": { "name": self.name } });
        if let Some(namespace) = &self.namespace {
            object["metadata"]["namespace"] = namespace.as_str().into();
        }
        object
    }
}

pub fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::*;

    fn type_of(token: &str, inputs: Properties) -> (String, bool) {
        let found = Type::of(&Urn::new("dev", "app", None, token, "x"), &inputs).unwrap();
        (found.kind.to_string(), found.is_patch)
    }

    #[test]
    fn a_patch_is_told_from_a_kind_that_ends_in_patch() {
        assert_eq!(type_of("kubernetes:core/v1:SecretPatch", props! {}), ("v1 Secret".into(), true));
        let custom = "kubernetes:a.test/v1:NodePatch";
        assert_eq!(type_of(custom, props! { "kind": "Node" }), ("a.test/v1 Node".into(), true));
        assert_eq!(type_of(custom, props! { "kind": "NodePatch" }), ("a.test/v1 NodePatch".into(), false));
    }

    #[test]
    fn a_custom_kind_is_not_mistaken_for_a_built_in_one() {
        assert!(Kind::new("core/v1", "Service").is("Service"));
        assert!(!Kind::new("serving.knative.dev/v1", "Service").is("Service"));
        assert_eq!(Kind::new("gateway.networking.k8s.io/v1", "GatewayClass").built_in_scope(), None);
        assert_eq!(Kind::new("storage.k8s.io/v1", "StorageClass").built_in_scope(), Some(false));
    }

    #[test]
    fn an_id_never_addresses_a_collection() {
        for id in ["", "space/", "/name", "space/..", "a/b/c"] {
            assert!(Id::parse(id).is_err(), "{id}");
        }
        assert_eq!(Id::parse("space/system:a").unwrap().to_string(), "space/system:a");
    }
}
