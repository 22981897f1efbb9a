//! Values to and from text and JSON.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_core::CollectMap;
use plumb_core::value::json::MASK;
use plumb_project::yaml::{Digits, Scalar};
use serde::{Serialize, Serializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::value::{Data, Value};

/// What stands for a value that is not known.
pub const UNKNOWN: &str = "[unknown]";
/// JSON nests no deeper than this.
const MAX_JSON_DEPTH: usize = 100;

impl Value {
    /// With `[secret]` for each secret.
    pub fn masked(&self) -> Self {
        match self.data() {
            _ if self.is_secret() => Self::text(MASK),
            Data::List(items) => Self::list(items.iter().map(Self::masked)),
            Data::Map(fields) => Self::map(fields.iter().map(|(key, field)| (key.clone(), field.masked()))),
            _ => self.clone(),
        }
    }

    /// Secrets included. A number too long for 64 bits is given as text, and binary data in base64.
    pub fn to_json(&self) -> Json {
        match self.data() {
            Data::Null => Json::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Number(digits) => Scalar::of(digits)
                .filter(|number| number.misread(digits, Digits::Significant).is_none())
                .and_then(Scalar::to_json)
                .unwrap_or_else(|| digits.as_ref().into()),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Map(fields) => fields.iter().map(|(key, field)| (&**key, field.to_json())).collect_map(),
            Data::Unknown | Data::Text(_) | Data::Bytes(_) => self.to_text().into(),
        }
    }

    /// Secrets included. A list is `"a","b"`, and a map `"key"="value"` pairs.
    pub fn to_text(&self) -> String {
        self.text_of(|_| true)
    }

    /// As it stands in the middle of a text. Pulumi ESC leaves out the keys that a map only inherits.
    pub(crate) fn interpolated(&self) -> String {
        self.text_of(|field| !field.is_inherited)
    }

    fn text_of(&self, is_shown: fn(&Self) -> bool) -> String {
        match self.data() {
            Data::Unknown => UNKNOWN.to_owned(),
            Data::Null => String::new(),
            Data::Bool(flag) => flag.to_string(),
            Data::Number(text) | Data::Text(text) => text.to_string(),
            Data::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
            Data::List(items) => {
                items.iter().map(|item| quoted(&item.text_of(is_shown))).collect::<Vec<_>>().join(",")
            }
            Data::Map(fields) => {
                let shown = fields.iter().filter(|(_, field)| is_shown(field));
                let pairs =
                    shown.map(|(key, field)| format!("{}={}", quoted(key), quoted(&field.text_of(is_shown))));
                pairs.collect::<Vec<_>>().join(",")
            }
        }
    }

    /// Byte for byte the JSON that Pulumi ESC writes, so that a move from there changes no resource.
    pub(crate) fn to_json_text(&self) -> String {
        let json = serde_json::to_string(&Exact(self)).unwrap_or_default();
        ['<', '>', '&', '\u{2028}', '\u{2029}']
            .into_iter()
            .fold(json, |json, sign| json.replace(sign, &format!("\\u{:04x}", u32::from(sign))))
    }

    /// Secrets included.
    pub fn to_yaml(&self) -> String {
        serde_saphyr::to_string(&self.to_json()).unwrap_or_default()
    }

    /// Numbers keep their digits. The error quotes nothing of the text.
    pub(crate) fn parse_json(text: &str) -> Result<Self, String> {
        let raw = serde_json::from_str(text).map_err(|error| {
            format!("it is not JSON, from its line {} and column {}", error.line(), error.column())
        })?;
        from_raw(raw, 0)
            .ok_or_else(|| format!("it nests more than {MAX_JSON_DEPTH} deep, or has a broken escape"))
    }

    /// Reads the tree in which Pulumi Cloud gives a value: `{"value": …, "secret": …, "unknown": …}` at each level.
    pub fn from_service(properties: &Json) -> Self {
        let node = |node: &Json| {
            let value =
                if node["unknown"] == true { Self::unknown() } else { Self::from_service(&node["value"]) };
            value.marked(node["secret"] == true)
        };
        match properties {
            Json::Array(items) => Self::list(items.iter().map(node)),
            Json::Object(fields) => Self::map(fields.iter().map(|(key, field)| (key.as_str(), node(field)))),
            scalar => scalar.into(),
        }
    }
}

fn from_raw(raw: &RawValue, depth: usize) -> Option<Value> {
    let (text, inner) = (raw.get(), |raw| from_raw(raw, depth + 1));
    match text.as_bytes().first()? {
        b'[' | b'{' if depth == MAX_JSON_DEPTH => None,
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            items.into_iter().map(inner).collect::<Option<Vec<_>>>().map(Value::list)
        }
        b'{' => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let fields = fields.into_iter().map(|(key, raw)| Some((key, inner(raw)?)));
            fields.collect::<Option<Vec<_>>>().map(Value::map)
        }
        b'-' | b'0'..=b'9' => Some(Data::Number(text.into()).into()),
        _ => Some((&serde_json::from_str::<Json>(text).ok()?).into()),
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Data::Null.into(),
            Json::Bool(flag) => Data::Bool(*flag).into(),
            Json::Number(_) => Data::Number(plumb_project::config::to_text(json).into()).into(),
            Json::String(text) => Self::text(text.as_str()),
            Json::Array(items) => Self::list(items.iter().map(Self::from)),
            Json::Object(fields) => Self::map(fields.iter().map(|(key, field)| (key.as_str(), field.into()))),
        }
    }
}

/// Writes numbers with the digits that they came with.
struct Exact<'a>(&'a Value);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.data() {
            Data::Number(digits) => {
                RawValue::from_string(digits.to_string()).map_err(serde::ser::Error::custom)?.serialize(to)
            }
            Data::List(items) => to.collect_seq(items.iter().map(Exact)),
            Data::Map(fields) => to.collect_map(fields.iter().map(|(key, field)| (key, Exact(field)))),
            _ => self.0.to_json().serialize(to),
        }
    }
}

fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}
