//! The provider's settings. SDKs send booleans and objects as JSON text, and most fall back to a variable.

use std::num::NonZeroU32;
use std::time::Duration;

use plumb_base::Environment;
use plumb_core::{Diagnostic, Properties, PropertyPath, Value};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::cluster::kubeconfig::is_text;
use crate::codes;

/// The settings that say which cluster is meant.
pub const CLUSTER_KEYS: [&str; 3] = ["kubeconfig", "context", "cluster"];

/// Whether two providers with these settings send their objects to the same place.
pub fn same_destination(one: &Properties, other: &Properties) -> bool {
    let mut keys = CLUSTER_KEYS.into_iter().chain(["clusterIdentifier", "renderYamlToDirectory"]);
    keys.all(|key| one.get(key).unwrap_or(&Value::Null).same_content(other.get(key).unwrap_or(&Value::Null)))
}

#[derive(Clone, Default)]
pub struct Settings {
    /// A path, a list of paths, or the text itself.
    pub kubeconfig: Option<String>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub namespace: Option<String>,
    pub server_side_apply: bool,
    pub patch_force: bool,
    /// If it is not set, the version that the program asks for decides.
    pub upsert: Option<bool>,
    pub mutable_config_maps: bool,
    pub mutable_secrets: bool,
    pub delete_unreachable: bool,
    pub skip_unreachable: bool,
    pub render_to: Option<String>,
    pub always_render: bool,
    pub quiet_deprecations: bool,
    pub quiet_hooks: bool,
    pub await_all: bool,
    pub kustomize_helm: bool,
    pub strict: bool,
    pub limits: Limits,
    /// Variables for `helm`.
    pub helm: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub per_second: Option<f64>,
    pub burst: Option<NonZeroU32>,
    pub timeout: Option<Duration>,
}

/// Each key of `helmReleaseSettings`, with our variable and Helm's.
const HELM_SETTINGS: [(&str, &str, &str); 5] = [
    ("driver", "HELM_DRIVER", "HELM_DRIVER"),
    ("pluginsPath", "HELM_PLUGINS_PATH", "HELM_PLUGINS"),
    ("registryConfigPath", "HELM_REGISTRY_CONFIG_PATH", "HELM_REGISTRY_CONFIG"),
    ("repositoryCache", "HELM_REPOSITORY_CACHE", "HELM_REPOSITORY_CACHE"),
    ("repositoryConfigPath", "HELM_REPOSITORY_CONFIG_PATH", "HELM_REPOSITORY_CONFIG"),
];

impl Settings {
    pub fn from_environment(given: &Properties, environment: &Environment) -> Result<Self, Diagnostic> {
        Self::read(given, &|name| environment.get(name).map(str::to_owned))
    }

    /// Whether the program says which cluster it means. A path alone leaves that to the file's current context.
    pub fn names_cluster(&self) -> bool {
        self.context.is_some() || self.cluster.is_some() || self.kubeconfig.as_deref().is_some_and(is_text)
    }

    /// An unknown setting counts as absent.
    fn read(given: &Properties, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, Diagnostic> {
        let top = Source { given: given.clone(), variable };
        let (client, helm) = (top.nested("kubeClientSettings")?, top.nested("helmReleaseSettings")?);
        let flag = |key, variable| top.flag(key, variable).map(Option::unwrap_or_default);
        let settings = Self {
            kubeconfig: top.text("kubeconfig", None),
            context: top.text("context", None),
            cluster: top.text("cluster", None),
            namespace: top.text("namespace", None),
            server_side_apply: top.flag("enableServerSideApply", Some("ENABLE_SERVER_SIDE_APPLY"))?
                != Some(false),
            patch_force: flag("enablePatchForce", Some("ENABLE_PATCH_FORCE"))?,
            upsert: top.flag("upsertExistingObjects", Some("UPSERT_EXISTING_OBJECTS"))?,
            mutable_config_maps: flag("enableConfigMapMutable", Some("ENABLE_CONFIGMAP_MUTABLE"))?,
            mutable_secrets: flag("enableSecretMutable", Some("ENABLE_SECRET_MUTABLE"))?,
            delete_unreachable: flag("deleteUnreachable", Some("DELETE_UNREACHABLE"))?,
            skip_unreachable: flag("skipUpdateUnreachable", Some("SKIP_UPDATE_UNREACHABLE"))?,
            render_to: top.text("renderYamlToDirectory", None),
            always_render: flag("alwaysRender", None)?,
            quiet_deprecations: flag("suppressDeprecationWarnings", Some("SUPPRESS_DEPRECATION_WARNINGS"))?,
            quiet_hooks: flag("suppressHelmHookWarnings", Some("SUPPRESS_HELM_HOOK_WARNINGS"))?,
            await_all: flag("awaitAll", Some("AWAIT_ALL"))?,
            kustomize_helm: flag("kustomizeHelm", Some("KUSTOMIZE_HELM"))?,
            strict: flag("strictMode", None)?,
            limits: Limits {
                per_second: client.parsed("qps", Some("CLIENT_QPS"), "a number")?.filter(|qps| *qps >= 0.001),
                burst: client
                    .parsed("burst", Some("CLIENT_BURST"), "a whole number")?
                    .and_then(NonZeroU32::new),
                timeout: (client.parsed("timeout", Some("CLIENT_TIMEOUT"), "a whole number of seconds")?)
                    .filter(|seconds: &u32| *seconds > 0)
                    .map(|seconds| Duration::from_secs(seconds.into())),
            },
            helm: (HELM_SETTINGS.into_iter())
                .filter_map(|(key, ours, helms)| Some((helms, helm.text(key, Some(ours))?)))
                .collect(),
        };
        settings.consistent()
    }

    fn consistent(self) -> Result<Self, Diagnostic> {
        if self.render_to.is_some() && (self.context.is_some() || self.cluster.is_some()) {
            return Err(invalid(
                "renderYamlToDirectory",
                "uses no cluster, but `context` or `cluster` is set",
            )
            .remedy("use one provider to render and another to deploy"));
        }
        if self.always_render && self.render_to.is_none() {
            return Err(
                invalid("alwaysRender", "needs `renderYamlToDirectory`").remedy("set both, or neither")
            );
        }
        Ok(self)
    }
}

pub fn invalid(key: &str, problem: &str) -> Diagnostic {
    Diagnostic::error(codes::SETTING, format!("the setting `{key}` {problem}"))
        .at_path(PropertyPath::root(key))
}

struct Source<'a> {
    given: Properties,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Source<'_> {
    fn text(&self, key: &str, variable: Option<&str>) -> Option<String> {
        let given = self.given.get(key).filter(|value| !value.is_null() && !value.contains_unknown());
        let given = given
            .map(|value| value.as_str().map_or_else(|| value.to_revealed_json().to_string(), Into::into));
        given
            .or_else(|| (self.variable)(&format!("PULUMI_K8S_{}", variable?)))
            .filter(|text| !text.is_empty())
    }

    fn parsed<T: DeserializeOwned>(
        &self,
        key: &str,
        variable: Option<&str>,
        expected: &str,
    ) -> Result<Option<T>, Diagnostic> {
        let Some(text) = self.text(key, variable) else { return Ok(None) };
        serde_json::from_str(&text).map_err(|_| {
            let or_variable = variable.map(|name| format!(", or in PULUMI_K8S_{name}")).unwrap_or_default();
            invalid(key, &format!("must be {expected}"))
                .remedy(format!("correct it in the provider's settings{or_variable}"))
        })
    }

    fn flag(&self, key: &str, variable: Option<&str>) -> Result<Option<bool>, Diagnostic> {
        match self.text(key, variable).map(|text| text.to_ascii_lowercase()).as_deref() {
            Some("true" | "1") => Ok(Some(true)),
            Some("false" | "0") => Ok(Some(false)),
            _ => self.parsed(key, variable, "true or false"),
        }
    }

    fn nested(&self, key: &str) -> Result<Self, Diagnostic> {
        let fields: Option<serde_json::Map<String, Json>> = self.parsed(key, None, "an object")?;
        let given = fields.into_iter().flatten().map(|(key, value)| (key, Value::from(value))).collect();
        Ok(Self { given, variable: self.variable })
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::*;

    #[test]
    fn json_text_and_plain_values_read_alike() {
        for given in [
            props! { "enableServerSideApply": "false", "kubeClientSettings": r#"{"qps":2.5,"timeout":7}"# },
            props! { "enableServerSideApply": false, "kubeClientSettings": { "qps": 2.5, "timeout": 7 } },
        ] {
            let settings = Settings::read(&given, &|_| None).unwrap();
            assert!(!settings.server_side_apply);
            assert_eq!(settings.limits.per_second, Some(2.5));
            assert_eq!(settings.limits.timeout, Some(Duration::from_secs(7)));
        }
    }

    #[test]
    fn a_setting_wins_over_its_variable() {
        let variable = |name: &str| name.contains("UNREACHABLE").then(|| "true".to_owned());
        let settings = Settings::read(&props! { "deleteUnreachable": "false" }, &variable).unwrap();
        assert!(!settings.delete_unreachable && settings.skip_unreachable && settings.server_side_apply);
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        let error = Settings::read(&props! { "enablePatchForce": "yes" }, &|_| None).err().unwrap();
        assert_eq!(error.message, "the setting `enablePatchForce` must be true or false");
    }
}
