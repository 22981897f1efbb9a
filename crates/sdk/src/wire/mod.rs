//! The part of the resource monitor's protocol that this crate speaks.

mod messages;

pub use messages::*;
use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use serde_json::Value;

pub const REGISTER: &str = "ResourceMonitor/RegisterResource";
pub const REGISTER_OUTPUTS: &str = "ResourceMonitor/RegisterResourceOutputs";
pub const REGISTER_PACKAGE: &str = "ResourceMonitor/RegisterPackage";
pub const REGISTER_TRANSFORM: &str = "ResourceMonitor/RegisterStackTransform";
pub const REGISTER_HOOK: &str = "ResourceMonitor/RegisterResourceHook";
pub const REGISTER_ERROR_HOOK: &str = "ResourceMonitor/RegisterErrorHook";
pub const READ: &str = "ResourceMonitor/ReadResource";
pub const INVOKE: &str = "ResourceMonitor/Invoke";
pub const CALL: &str = "ResourceMonitor/Call";
pub const FINISH: &str = "ResourceMonitor/SignalAndWaitForShutdown";
pub const SUPPORTS_FEATURE: &str = "ResourceMonitor/SupportsFeature";
pub const LOG: &str = "Engine/Log";

/// Both the feature to ask the engine for, and the key with which it then marks a read that it had to skip.
pub const UNKNOWN: &str = "__plumbUnknown";

/// How the engine refuses a request whose failure it has shown to the user.
pub const ALREADY_REPORTED: &str = "Plumb has reported why";

pub fn to_struct(object: &Value) -> Option<Struct> {
    let fields = object.as_object()?.iter().map(|(key, value)| (key.clone(), to_value(value)));
    Some(Struct { fields: fields.collect() })
}

pub fn to_value(value: &Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Some(Kind::NullValue(0)),
        Value::Bool(flag) => Some(Kind::BoolValue(*flag)),
        Value::Number(number) => number.as_f64().map(Kind::NumberValue),
        Value::String(text) => Some(Kind::StringValue(text.clone())),
        Value::Array(items) => {
            Some(Kind::ListValue(ListValue { values: items.iter().map(to_value).collect() }))
        }
        Value::Object(_) => to_struct(value).map(Kind::StructValue),
    };
    prost_types::Value { kind }
}

pub fn from_struct(object: Option<Struct>) -> Value {
    object.unwrap_or_default().fields.into_iter().map(|(key, value)| (key, from_value(value))).collect()
}

fn from_value(value: prost_types::Value) -> Value {
    match value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => flag.into(),
        // The wire has only floats, and a port must not turn into `80.0`.
        Some(Kind::NumberValue(number)) if number as i64 as f64 == number => (number as i64).into(),
        Some(Kind::NumberValue(number)) => number.into(),
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::ListValue(list)) => list.values.into_iter().map(from_value).collect(),
        Some(Kind::StructValue(object)) => from_struct(Some(object)),
    }
}
