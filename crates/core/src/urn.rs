//! The names of resources and of provider instances.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, codes};

/// The type of a stack's root resource.
pub const STACK_TYPE: &str = "pulumi:pulumi:Stack";
/// The type through which a program reads another stack's outputs.
pub const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
/// A provider's type is this and the name of its package.
pub const PROVIDER_TYPE_PREFIX: &str = "pulumi:providers:";
const PREFIX: &str = "urn:pulumi:";

/// `urn:pulumi:<stack>::<project>::<ancestor types and type, joined by $>::<name>`. Cheap to clone.
///
/// A URN is not a key of the state: a replaced resource keeps its URN until it is deleted.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Urn(Arc<str>);

impl Urn {
    /// The URN of a resource under `parent`. The root stack's type is left out of the chain.
    pub fn new(stack: &str, project: &str, parent: Option<&Urn>, type_token: &str, name: &str) -> Self {
        match parent.filter(|parent| !parent.is_root_stack()) {
            Some(parent) => {
                Self::from_parts(stack, project, &format!("{}${type_token}", parent.qualified_type()), name)
            }
            None => Self::from_parts(stack, project, type_token, name),
        }
    }

    /// `qualified_type` has the ancestors' types already.
    pub fn from_parts(stack: &str, project: &str, qualified_type: &str, name: &str) -> Self {
        Self(format!("{PREFIX}{stack}::{project}::{qualified_type}::{name}").into())
    }

    /// The URN of a stack's root resource.
    pub fn root_stack(stack: &str, project: &str) -> Self {
        Self::from_parts(stack, project, STACK_TYPE, &format!("{project}-{stack}"))
    }

    fn part(&self, index: usize) -> &str {
        // This runs many times for each step, and `split` would build a searcher each time.
        let end = |rest: &str| rest.as_bytes().array_windows().position(|pair| pair == b"::");
        let rest =
            (0..index).fold(&self.0[PREFIX.len()..], |rest, _| end(rest).map_or("", |at| &rest[at + 2..]));
        end(rest).filter(|_| index < 3).map_or(rest, |at| &rest[..at])
    }

    /// The whole text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The stack's name, without an organization.
    pub fn stack(&self) -> &str {
        self.part(0)
    }

    /// The project's name.
    pub fn project(&self) -> &str {
        self.part(1)
    }

    /// The ancestors' types and the resource's own, joined by `$`.
    pub fn qualified_type(&self) -> &str {
        self.part(2)
    }

    /// The name that the program gave. It may hold `::`.
    pub fn name(&self) -> &str {
        self.part(3)
    }

    /// The resource's own type, such as `aws:s3/bucket:Bucket`.
    pub fn type_token(&self) -> &str {
        self.qualified_type().rsplit('$').next().unwrap_or_default()
    }

    /// This URN without the API versions in its Kubernetes types, if it has any. All versions of a kind are one type.
    pub fn without_api_versions(&self) -> Option<Self> {
        let unversioned = |token: &str| {
            let (group, rest) = token.strip_prefix("kubernetes:")?.split_once('/')?;
            // The versions of a chart or of a set of manifests are components that work in different ways.
            let is_api = !matches!(group, "helm.sh" | "yaml" | "kustomize");
            rest.split_once(':').filter(|_| is_api).map(|(_, kind)| format!("kubernetes:{group}:{kind}"))
        };
        let chain = Some(self.qualified_type()).filter(|chain| chain.contains("kubernetes:"))?;
        let types: Vec<_> =
            chain.split('$').map(|token| unversioned(token).unwrap_or(token.to_owned())).collect();
        Some(Self::from_parts(self.stack(), self.project(), &types.join("$"), self.name()))
            .filter(|urn| urn != self)
    }

    /// Whether it names a stack's root resource.
    pub fn is_root_stack(&self) -> bool {
        self.qualified_type() == STACK_TYPE
    }

    /// The package that this resource is a provider for, if it is a provider.
    pub fn provided_package(&self) -> Option<&str> {
        self.type_token().strip_prefix(PROVIDER_TYPE_PREFIX)
    }

    /// Whether it names a provider.
    pub fn is_provider(&self) -> bool {
        self.provided_package().is_some()
    }

    /// Whether the engine made this provider from the stack's config.
    pub fn is_default_provider(&self) -> bool {
        self.is_provider() && (self.name() == "default" || self.name().starts_with("default_"))
    }
}

/// The package of a type or function token: `aws` for `aws:s3/bucket:Bucket`.
pub fn package_of(token: &str) -> &str {
    token.split(':').next().unwrap_or_default()
}

impl FromStr for Urn {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match text.strip_prefix(PREFIX) {
            Some(rest) if rest.splitn(4, "::").count() == 4 => Ok(Self(text.into())),
            _ => Err(Diagnostic::error(codes::INVALID_URN, format!("`{text}` is not a URN"))
                .remedy("write it as urn:pulumi:<stack>::<project>::<type>::<name>")),
        }
    }
}

impl TryFrom<String> for Urn {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl fmt::Display for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One instance of a provider, written `<urn>::<id>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ProviderRef {
    /// The provider resource.
    pub urn: Urn,
    /// A UUID, or [`crate::value::UNKNOWN_STRING`] in the preview of the provider's creation.
    pub id: Arc<str>,
}

impl ProviderRef {
    /// The package that it serves.
    pub fn package(&self) -> &str {
        self.urn.provided_package().unwrap_or_default()
    }
}

impl FromStr for ProviderRef {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        text.rsplit_once("::")
            .and_then(|(urn, id)| {
                Some(Self { urn: urn.parse().ok().filter(Urn::is_provider)?, id: id.into() })
            })
            .ok_or_else(|| {
                Diagnostic::error(codes::INVALID_URN, format!("`{text}` is not a provider reference"))
                    .remedy("write it as <the provider's URN>::<its id>")
            })
    }
}

impl TryFrom<String> for ProviderRef {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl From<ProviderRef> for String {
    fn from(reference: ProviderRef) -> Self {
        reference.to_string()
    }
}

impl fmt::Display for ProviderRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.urn, self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chain_holds_ancestor_types_but_not_the_stack() {
        let root = Urn::root_stack("dev", "app");
        let group = Urn::new("dev", "app", Some(&root), "a:b:Group", "g");
        let child = Urn::new("dev", "app", Some(&group), "a:b:Thing", "x::y");
        assert_eq!(child.as_str(), "urn:pulumi:dev::app::a:b:Group$a:b:Thing::x::y");
        assert_eq!((child.type_token(), child.name()), ("a:b:Thing", "x::y"));
    }

    #[test]
    fn only_a_provider_can_be_referred_to() {
        let reference: ProviderRef = "urn:pulumi:d::a::pulumi:providers:aws::default::1".parse().unwrap();
        assert_eq!((reference.package(), &*reference.id), ("aws", "1"));
        assert!("urn:pulumi:d::a::aws:s3:Bucket::b::1".parse::<ProviderRef>().is_err());
        assert!("urn:pulumi:d::a".parse::<Urn>().is_err());
    }
}
