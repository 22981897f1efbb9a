//! Field numbers are the protocol's. A test checks them against its definition.

use std::collections::BTreeMap;

use prost::Message;
use prost_types::Struct;

#[derive(Clone, Message)]
pub struct LogRequest {
    #[prost(int32, tag = 1)]
    pub severity: i32,
    #[prost(string, tag = 2)]
    pub message: String,
}

#[derive(Clone, Message)]
pub struct SourcePosition {
    #[prost(string, tag = 1)]
    pub uri: String,
    #[prost(int32, tag = 2)]
    pub line: i32,
    #[prost(int32, tag = 3)]
    pub column: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Urns {
    #[prost(string, repeated, tag = 1)]
    pub urns: Vec<String>,
}

#[derive(Clone, Message)]
pub struct CustomTimeouts {
    #[prost(string, tag = 1)]
    pub create: String,
    #[prost(string, tag = 2)]
    pub update: String,
    #[prost(string, tag = 3)]
    pub delete: String,
}

#[derive(Clone, Message)]
pub struct Alias {
    #[prost(string, optional, tag = 1)]
    pub urn: Option<String>,
    #[prost(message, optional, tag = 2)]
    pub spec: Option<AliasSpec>,
}

#[derive(Clone, Message)]
pub struct AliasSpec {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub type_token: String,
    #[prost(string, tag = 3)]
    pub stack: String,
    #[prost(string, tag = 4)]
    pub project: String,
    #[prost(string, optional, tag = 5)]
    pub parent_urn: Option<String>,
    #[prost(bool, optional, tag = 6)]
    pub no_parent: Option<bool>,
}

#[derive(Clone, Message)]
pub struct Callback {
    #[prost(string, tag = 1)]
    pub target: String,
    #[prost(string, tag = 2)]
    pub token: String,
}

#[derive(Clone, Message)]
pub struct CallbackRequest {
    #[prost(string, tag = 1)]
    pub token: String,
    #[prost(bytes = "vec", tag = 2)]
    pub request: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct CallbackResponse {
    #[prost(bytes = "vec", tag = 1)]
    pub response: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct HookNames {
    #[prost(string, repeated, tag = 1)]
    pub before_create: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    pub after_create: Vec<String>,
    #[prost(string, repeated, tag = 3)]
    pub before_update: Vec<String>,
    #[prost(string, repeated, tag = 4)]
    pub after_update: Vec<String>,
    #[prost(string, repeated, tag = 5)]
    pub before_delete: Vec<String>,
    #[prost(string, repeated, tag = 6)]
    pub after_delete: Vec<String>,
    #[prost(string, repeated, tag = 7)]
    pub on_error: Vec<String>,
}

#[derive(Clone, Message)]
pub struct RegisterRequest {
    #[prost(string, tag = 1)]
    pub type_token: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub parent: String,
    #[prost(bool, tag = 4)]
    pub custom: bool,
    #[prost(message, optional, tag = 5)]
    pub object: Option<Struct>,
    #[prost(bool, optional, tag = 6)]
    pub protect: Option<bool>,
    #[prost(string, repeated, tag = 7)]
    pub dependencies: Vec<String>,
    #[prost(string, tag = 8)]
    pub provider: String,
    #[prost(btree_map = "string, message", tag = 9)]
    pub property_dependencies: BTreeMap<String, Urns>,
    #[prost(bool, tag = 10)]
    pub delete_before_replace: bool,
    #[prost(string, tag = 11)]
    pub version: String,
    #[prost(string, repeated, tag = 12)]
    pub ignore_changes: Vec<String>,
    #[prost(bool, tag = 13)]
    pub accept_secrets: bool,
    #[prost(string, repeated, tag = 14)]
    pub additional_secret_outputs: Vec<String>,
    #[prost(string, tag = 16)]
    pub import_id: String,
    #[prost(message, optional, tag = 17)]
    pub custom_timeouts: Option<CustomTimeouts>,
    #[prost(bool, tag = 18)]
    pub delete_before_replace_defined: bool,
    #[prost(bool, tag = 19)]
    pub supports_partial_values: bool,
    #[prost(bool, tag = 20)]
    pub remote: bool,
    #[prost(bool, tag = 21)]
    pub accept_resources: bool,
    #[prost(btree_map = "string, string", tag = 22)]
    pub providers: BTreeMap<String, String>,
    #[prost(string, repeated, tag = 23)]
    pub replace_on_changes: Vec<String>,
    #[prost(string, tag = 24)]
    pub plugin_download_url: String,
    #[prost(bool, optional, tag = 25)]
    pub retain_on_delete: Option<bool>,
    #[prost(message, repeated, tag = 26)]
    pub aliases: Vec<Alias>,
    #[prost(string, tag = 27)]
    pub deleted_with: String,
    #[prost(bool, tag = 28)]
    pub alias_specs: bool,
    #[prost(message, optional, tag = 29)]
    pub source_position: Option<SourcePosition>,
    #[prost(message, repeated, tag = 31)]
    pub transforms: Vec<Callback>,
    #[prost(string, tag = 33)]
    pub package_ref: String,
    #[prost(message, optional, tag = 34)]
    pub hooks: Option<HookNames>,
    #[prost(string, repeated, tag = 37)]
    pub hide_diffs: Vec<String>,
    #[prost(string, repeated, tag = 38)]
    pub replace_with: Vec<String>,
    #[prost(message, optional, tag = 39)]
    pub replacement_trigger: Option<prost_types::Value>,
}

#[derive(Clone, Message)]
pub struct RegisterResponse {
    #[prost(string, tag = 1)]
    pub urn: String,
    #[prost(string, tag = 2)]
    pub id: String,
    #[prost(message, optional, tag = 3)]
    pub object: Option<Struct>,
    #[prost(btree_map = "string, message", tag = 6)]
    pub property_dependencies: BTreeMap<String, Urns>,
    #[prost(bool, tag = 8)]
    pub unknown: bool,
}

#[derive(Clone, Message)]
pub struct ReadRequest {
    #[prost(string, tag = 1)]
    pub id: String,
    #[prost(string, tag = 2)]
    pub type_token: String,
    #[prost(string, tag = 3)]
    pub name: String,
    #[prost(string, tag = 4)]
    pub parent: String,
    #[prost(message, optional, tag = 5)]
    pub properties: Option<Struct>,
    #[prost(string, repeated, tag = 6)]
    pub dependencies: Vec<String>,
    #[prost(string, tag = 7)]
    pub provider: String,
    #[prost(string, tag = 8)]
    pub version: String,
    #[prost(bool, tag = 9)]
    pub accept_secrets: bool,
    #[prost(string, repeated, tag = 10)]
    pub additional_secret_outputs: Vec<String>,
    #[prost(bool, tag = 12)]
    pub accept_resources: bool,
    #[prost(string, tag = 13)]
    pub plugin_download_url: String,
    #[prost(message, optional, tag = 14)]
    pub source_position: Option<SourcePosition>,
    #[prost(string, tag = 16)]
    pub package_ref: String,
}

/// The answer to a read, and the request that registers outputs.
#[derive(Clone, Message)]
pub struct ResourceValues {
    #[prost(string, tag = 1)]
    pub urn: String,
    #[prost(message, optional, tag = 2)]
    pub values: Option<Struct>,
}

#[derive(Clone, Message)]
pub struct InvokeRequest {
    #[prost(string, tag = 1)]
    pub token: String,
    #[prost(message, optional, tag = 2)]
    pub args: Option<Struct>,
    #[prost(string, tag = 3)]
    pub provider: String,
    #[prost(string, tag = 4)]
    pub version: String,
    #[prost(bool, tag = 5)]
    pub accept_resources: bool,
    #[prost(string, tag = 6)]
    pub plugin_download_url: String,
    #[prost(message, optional, tag = 7)]
    pub source_position: Option<SourcePosition>,
    #[prost(string, tag = 9)]
    pub package_ref: String,
}

#[derive(Clone, Message)]
pub struct InvokeResponse {
    #[prost(message, optional, tag = 1)]
    pub result: Option<Struct>,
    #[prost(message, repeated, tag = 2)]
    pub failures: Vec<CheckFailure>,
    #[prost(bool, tag = 3)]
    pub unknown: bool,
}

#[derive(Clone, Message)]
pub struct CallRequest {
    #[prost(string, tag = 1)]
    pub token: String,
    #[prost(message, optional, tag = 2)]
    pub args: Option<Struct>,
    #[prost(btree_map = "string, message", tag = 3)]
    pub arg_dependencies: BTreeMap<String, Urns>,
    #[prost(string, tag = 4)]
    pub provider: String,
    #[prost(string, tag = 5)]
    pub version: String,
    #[prost(string, tag = 13)]
    pub plugin_download_url: String,
    #[prost(message, optional, tag = 15)]
    pub source_position: Option<SourcePosition>,
    #[prost(string, tag = 17)]
    pub package_ref: String,
}

#[derive(Clone, Message)]
pub struct CallResponse {
    #[prost(message, optional, tag = 1)]
    pub result: Option<Struct>,
    #[prost(btree_map = "string, message", tag = 2)]
    pub dependencies: BTreeMap<String, Urns>,
    #[prost(message, repeated, tag = 3)]
    pub failures: Vec<CheckFailure>,
}

#[derive(Clone, Message)]
pub struct CheckFailure {
    #[prost(string, tag = 1)]
    pub property: String,
    #[prost(string, tag = 2)]
    pub reason: String,
}

#[derive(Clone, Message)]
pub struct PackageRequest {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub version: String,
    #[prost(string, tag = 3)]
    pub download_url: String,
    #[prost(message, optional, tag = 5)]
    pub parameterization: Option<Parameterization>,
}

#[derive(Clone, Message)]
pub struct Parameterization {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub version: String,
    #[prost(bytes = "vec", tag = 3)]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct PackageResponse {
    #[prost(string, tag = 1)]
    pub reference: String,
}

/// The options stay encoded, so that those which this crate does not know pass through.
#[derive(Clone, Message)]
pub struct TransformRequest {
    #[prost(string, tag = 1)]
    pub type_token: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, optional, tag = 5)]
    pub properties: Option<Struct>,
    #[prost(bytes = "vec", tag = 6)]
    pub options: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct TransformResponse {
    #[prost(message, optional, tag = 1)]
    pub properties: Option<Struct>,
    #[prost(bytes = "vec", tag = 2)]
    pub options: Vec<u8>,
}

/// Appended to encoded options, it sets their flags and adds to their lists.
#[derive(Clone, Message)]
pub struct TransformOptions {
    #[prost(bool, optional, tag = 2)]
    pub protect: Option<bool>,
    #[prost(string, repeated, tag = 3)]
    pub ignore_changes: Vec<String>,
    #[prost(string, repeated, tag = 4)]
    pub replace_on_changes: Vec<String>,
    #[prost(bool, optional, tag = 10)]
    pub retain_on_delete: Option<bool>,
    #[prost(bool, optional, tag = 12)]
    pub delete_before_replace: Option<bool>,
    #[prost(string, repeated, tag = 13)]
    pub additional_secret_outputs: Vec<String>,
}

#[derive(Clone, Message)]
pub struct HookRegistration {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, optional, tag = 2)]
    pub callback: Option<Callback>,
    #[prost(bool, tag = 3)]
    pub on_dry_run: bool,
}

#[derive(Clone, Message)]
pub struct HookRequest {
    #[prost(string, tag = 1)]
    pub urn: String,
    #[prost(string, tag = 2)]
    pub id: String,
    #[prost(message, optional, tag = 5)]
    pub new_inputs: Option<Struct>,
    #[prost(message, optional, tag = 6)]
    pub old_inputs: Option<Struct>,
    #[prost(message, optional, tag = 7)]
    pub new_outputs: Option<Struct>,
    #[prost(message, optional, tag = 8)]
    pub old_outputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub struct ErrorHookRequest {
    #[prost(string, tag = 1)]
    pub urn: String,
    #[prost(string, tag = 2)]
    pub id: String,
    #[prost(message, optional, tag = 5)]
    pub new_inputs: Option<Struct>,
    #[prost(message, optional, tag = 6)]
    pub old_inputs: Option<Struct>,
    #[prost(message, optional, tag = 7)]
    pub old_outputs: Option<Struct>,
    #[prost(string, tag = 8)]
    pub failed_operation: String,
    #[prost(string, repeated, tag = 9)]
    pub errors: Vec<String>,
}

#[derive(Clone, Message)]
pub struct HookResponse {
    #[prost(string, tag = 1)]
    pub error: String,
    #[prost(bool, tag = 2)]
    pub retry: bool,
}
