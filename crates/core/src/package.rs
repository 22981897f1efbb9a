//! Which plugin serves a package, and how a provider's state records that.

mod release;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use semver::Version;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::release::{PULUMI_VERSION, check_pulumi_version};
use crate::{CollectMap, Properties, Resource, Value};

/// The input under which the engine keeps its own facts about a provider.
const INTERNAL: &str = "__internal";
const VARIABLE_MAPPINGS: &str = "envVarMappings";

/// A plugin, and the package that it is to serve.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Package {
    /// The plugin's name, which is the package's unless there is a parameterization.
    pub plugin: String,
    /// The plugin's version. Without one, any will do.
    pub version: Option<Version>,
    /// Where the plugin is, if not in the usual place.
    pub download_url: Option<String>,
    /// SHA-256 of the plugin's archive, by `<os>-<arch>`.
    pub checksums: BTreeMap<String, Vec<u8>>,
    /// Set if the plugin serves a package of another name.
    pub parameterization: Option<Parameterization>,
    /// A package that adds its types to those of this provider. A provider's state does not record it.
    pub extension: Option<Arc<Parameterization>>,
    /// The provider sees the value of each key's variable, if that is set, under the name that it maps to.
    pub variable_mappings: BTreeMap<String, String>,
}

/// Turns a general plugin, such as `terraform-provider`, into the provider of one package.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "WrittenParameterization", try_from = "WrittenParameterization")]
pub struct Parameterization {
    /// The package's name.
    pub name: String,
    /// The package's version, which is not the plugin's.
    pub version: Version,
    /// What the plugin needs to serve it. Only the plugin can read this.
    pub value: Vec<u8>,
}

/// Extension packages, by [`Parameterization::key`].
pub type Extensions = BTreeMap<String, Arc<Parameterization>>;

impl Parameterization {
    /// What a state calls an extension. It must equal Pulumi's name for it.
    pub fn key(&self) -> String {
        let hasher = Sha256::new_with_prefix(format!("{}\0{}\0", self.name, self.version));
        hex::encode(hasher.chain_update(&self.value).finalize())
    }
}

/// As checkpoints and SDKs write it.
#[derive(Serialize, Deserialize)]
struct WrittenParameterization {
    name: String,
    version: String,
    value: Option<String>,
}

impl From<Parameterization> for WrittenParameterization {
    fn from(Parameterization { name, version, value }: Parameterization) -> Self {
        Self { name, version: version.to_string(), value: Some(BASE64_STANDARD.encode(value)) }
    }
}

impl TryFrom<WrittenParameterization> for Parameterization {
    type Error = &'static str;

    fn try_from(written: WrittenParameterization) -> Result<Self, Self::Error> {
        let value = BASE64_STANDARD.decode(written.value.unwrap_or_default());
        Ok(Self {
            name: written.name,
            version: parse_version(&written.version).ok_or("a package's version is not like 1.2.3")?,
            value: value.map_err(|_| "a package's parameter is not base64")?,
        })
    }
}

/// Reads a version as SDKs send them: with or without `v`, and perhaps without its last parts.
pub fn parse_version(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches('v');
    ["", ".0", ".0.0"].iter().find_map(|padding| format!("{text}{padding}").parse().ok())
}

impl Package {
    /// Any version of the plugin.
    pub fn named(plugin: impl Into<String>) -> Self {
        Self { plugin: plugin.into(), ..Self::default() }
    }

    /// The name of the package's provider, which starts its tokens.
    pub fn name(&self) -> &str {
        self.parameterization.as_ref().map_or(&self.plugin, |parameterization| &parameterization.name)
    }

    /// The name that starts the tokens of the SDK: the extension's, if there is one.
    pub fn sdk_name(&self) -> &str {
        self.extension.as_ref().map_or(self.name(), |extension| &extension.name)
    }

    fn package_version(&self) -> Option<&Version> {
        self.parameterization
            .as_ref()
            .map(|parameterization| &parameterization.version)
            .or(self.version.as_ref())
    }

    /// The name of the package's default provider. It must equal Pulumi's, or adopted state would move.
    pub fn default_provider_name(&self) -> String {
        let mut name = "default".to_owned();
        if let Some(version) = self.package_version() {
            name += &format!("_{}_{}_{}", version.major, version.minor, version.patch);
            let extras = version.pre.split('.').chain(version.build.split('.'));
            extras.filter(|part| !part.is_empty()).for_each(|part| name += &format!("_{part}"));
        }
        if let Some(url) = &self.download_url {
            let sanitize =
                |byte: u8| if byte.is_ascii_alphanumeric() || b".-".contains(&byte) { byte } else { b'_' };
            let segments = url.split('/').filter(|segment| !segment.is_empty());
            let segments: Vec<String> =
                segments.map(|segment| segment.bytes().map(sanitize).map(char::from).collect()).collect();
            name += &format!("_{}", segments.join("/"));
        }
        name
    }

    /// The variables that the provider is to see on top of the others. `variable` gives the value of one.
    pub fn mapped_variables<T>(&self, variable: impl Fn(&str) -> Option<T>) -> Vec<(&str, T)> {
        self.variable_mappings.iter().filter_map(|(from, to)| Some((to.as_str(), variable(from)?))).collect()
    }

    /// Writes this package into a provider's inputs.
    pub fn store(&self, inputs: &mut Properties) {
        let mut internal = inputs.get(INTERNAL).and_then(Value::as_object).cloned().unwrap_or_default();
        if let Some(version) = self.package_version() {
            inputs.insert("version".into(), version.to_string().into());
        }
        if let Some(url) = &self.download_url {
            internal.insert("pluginDownloadURL".into(), url.as_str().into());
        }
        if !self.checksums.is_empty() {
            let sums =
                self.checksums.iter().map(|(platform, sum)| (platform.clone(), hex::encode(sum).into()));
            internal.insert("pluginChecksums".into(), Value::Object(sums.collect()));
        }
        if let Some(parameterization) = &self.parameterization {
            internal.insert("name".into(), self.plugin.as_str().into());
            internal
                .extend(self.version.iter().map(|version| ("version".into(), version.to_string().into())));
            internal
                .insert("parameterization".into(), BASE64_STANDARD.encode(&parameterization.value).into());
        }
        if !internal.is_empty() {
            inputs.insert(INTERNAL.into(), internal.into());
        }
    }

    /// The package that a provider's entry in a state stands for.
    pub fn of_provider(provider: &Resource) -> Self {
        Self::load(provider.urn.provided_package().unwrap_or_default(), &provider.inputs)
    }

    /// Reads back what [`Self::store`] or Pulumi wrote for a provider of the package `name`.
    pub fn load(name: &str, inputs: &Properties) -> Self {
        let internal = |key: &str| inputs.get(INTERNAL)?.as_object()?.get(key);
        let version_in = |value: Option<&Value>| parse_version(value?.as_str()?);
        let sums = internal("pluginChecksums").and_then(Value::as_object).into_iter().flatten();
        let mappings = internal(VARIABLE_MAPPINGS).and_then(Value::as_object).into_iter().flatten();
        let url = internal("pluginDownloadURL").or(inputs.get("pluginDownloadURL")).and_then(Value::as_str);
        let mut package = Self {
            plugin: name.to_owned(),
            version: version_in(inputs.get("version")),
            download_url: url.filter(|url| !url.is_empty()).map(str::to_owned),
            checksums: sums
                .filter_map(|(key, sum)| Some((key.clone(), hex::decode(sum.as_str()?).ok()?)))
                .collect_map(),
            parameterization: None,
            extension: None,
            variable_mappings: mappings
                .filter_map(|(from, to)| Some((from.clone(), to.as_str()?.into())))
                .collect_map(),
        };
        let parameter =
            internal("parameterization").and_then(|text| BASE64_STANDARD.decode(text.as_str()?).ok());
        if let (Some(value), Some(plugin)) = (parameter, internal("name").and_then(Value::as_str)) {
            let version = package.version.take().unwrap_or(Version::new(0, 0, 0));
            package.parameterization = Some(Parameterization { name: name.to_owned(), version, value });
            package.plugin = plugin.to_owned();
            package.version = version_in(internal("version"));
        }
        package
    }
}

/// Writes the option `envVarMappings` into a provider's inputs, where [`Package::load`] finds it.
pub fn map_variables(inputs: &mut Properties, mappings: Properties) {
    let mut internal = inputs.get(INTERNAL).and_then(Value::as_object).cloned().unwrap_or_default();
    internal.insert(VARIABLE_MAPPINGS.into(), mappings.into());
    inputs.insert(INTERNAL.into(), internal.into());
}

/// A provider's inputs without the engine's own facts: what the provider itself is given.
pub fn settings_of(inputs: &Properties) -> Properties {
    inputs
        .iter()
        .filter(|(key, _)| *key != INTERNAL)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
