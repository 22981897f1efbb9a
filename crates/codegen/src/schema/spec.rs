//! The parts of Pulumi's schema format that SDKs are made from.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// Members stay as text until their turn comes: a large schema has a million properties.
pub type Members<'a> = BTreeMap<String, &'a RawValue>;
pub type Properties = BTreeMap<String, PropertySpec>;

/// Programs in Go write an empty collection as `null`.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(source: D) -> Result<T, D::Error> {
    Option::deserialize(source).map(Option::unwrap_or_default)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PackageSpec<'a> {
    pub name: String,
    pub version: Option<String>,
    pub description: Option<String>,
    #[serde(rename = "pluginDownloadURL")]
    pub download_url: Option<String>,
    pub meta: Value,
    pub language: Value,
    pub parameterization: Option<ParameterizationSpec>,
    #[serde(rename = "extensionParameterization")]
    pub extension: Option<serde::de::IgnoredAny>,
    pub config: Option<ConfigSpec>,
    pub provider: Option<MemberSpec>,
    #[serde(borrow, deserialize_with = "or_empty")]
    pub resources: Members<'a>,
    #[serde(borrow, deserialize_with = "or_empty")]
    pub functions: Members<'a>,
    #[serde(borrow, deserialize_with = "or_empty")]
    pub types: Members<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParameterizationSpec {
    pub base_provider: BaseSpec,
    pub parameter: Option<String>,
}

#[derive(Deserialize)]
pub struct BaseSpec {
    pub name: String,
    pub version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConfigSpec {
    #[serde(deserialize_with = "or_empty")]
    pub variables: Properties,
}

/// A resource, an object type or an enum.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberSpec {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub description: Option<String>,
    pub deprecation_message: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub properties: Properties,
    #[serde(deserialize_with = "or_empty")]
    pub required: BTreeSet<String>,
    #[serde(deserialize_with = "or_empty")]
    pub input_properties: Properties,
    #[serde(deserialize_with = "or_empty")]
    pub required_inputs: BTreeSet<String>,
    #[serde(rename = "enum")]
    pub variants: Option<Vec<VariantSpec>>,
    #[serde(deserialize_with = "or_empty")]
    pub aliases: Vec<Value>,
    #[serde(deserialize_with = "or_empty")]
    pub methods: BTreeMap<String, String>,
    pub is_component: bool,
    /// Written by hand in the published SDKs: no provider serves it.
    pub is_overlay: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FunctionSpec {
    pub description: Option<String>,
    pub deprecation_message: Option<String>,
    pub inputs: Option<MemberSpec>,
    /// An object written in place, or any other type.
    #[serde(alias = "returnType")]
    pub outputs: Option<Box<RawValue>>,
    pub is_overlay: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VariantSpec {
    pub name: Option<String>,
    pub value: Value,
    pub description: Option<String>,
    pub deprecation_message: Option<String>,
}

/// A property, or the type of a collection's elements.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PropertySpec {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(rename = "$ref")]
    pub reference: Option<String>,
    pub items: Option<Box<PropertySpec>>,
    pub additional_properties: Option<Box<PropertySpec>>,
    #[serde(deserialize_with = "or_empty")]
    pub one_of: Vec<PropertySpec>,
    pub description: Option<String>,
    pub deprecation_message: Option<String>,
    #[serde(rename = "const")]
    pub constant: Value,
    pub default: Value,
    pub default_info: Option<DefaultSpec>,
    pub secret: bool,
    pub plain: bool,
    pub replace_on_changes: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DefaultSpec {
    #[serde(deserialize_with = "or_empty")]
    pub environment: Vec<String>,
}
