//! Property values on the wire.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::value::{
    ARCHIVE_SIGNATURE, ASSET_SIGNATURE, Archive, ArchiveSource, Asset, AssetSource, BYTES_SIGNATURE,
    MAX_DEPTH, OUTPUT_SIGNATURE, Output, REFERENCE_SIGNATURE, Reference, ReferenceId, SECRET_SIGNATURE,
    SIGNATURE_KEY, UNKNOWN_STRING,
};
use plumb_core::{CollectMap, Diagnostic, Properties, Urn, Value, codes};
use plumb_proto::value::Kind;
use plumb_proto::{self as pb, ListValue, Struct};
use prost::Message;

/// An unknown string, boolean, number, list, object, asset and archive.
const UNKNOWNS: [&str; 7] = [
    UNKNOWN_STRING,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];

/// What a peer can read. Everything else is lowered to plain values for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoder {
    pub secrets: bool,
    pub references: bool,
    pub outputs: bool,
    /// Without, assets and archives are sent as their hashes.
    pub asset_contents: bool,
}

impl Encoder {
    pub const PLAIN: Self = Self { secrets: false, references: false, outputs: false, asset_contents: true };
    pub const MARKED: Self = Self { secrets: true, references: true, ..Self::PLAIN };
    pub const WITH_OUTPUTS: Self = Self { outputs: true, ..Self::MARKED };

    /// For values from the state, whose files may be gone by now.
    pub fn hashes_only(self) -> Self {
        Self { asset_contents: false, ..self }
    }

    /// Messages hold an `Option`, and some peers fail on an absent one.
    pub fn properties(self, properties: &Properties) -> Option<Struct> {
        Some(self.fields(properties))
    }

    fn fields(self, properties: &Properties) -> Struct {
        Struct {
            fields: properties.iter().map(|(key, value)| (key.clone(), self.value(value))).collect_map(),
        }
    }

    pub fn value(self, value: &Value) -> pb::Value {
        match value {
            Value::Null => wrap(Kind::NullValue(0)),
            Value::Bool(flag) => wrap(Kind::BoolValue(*flag)),
            Value::Number(number) => wrap(Kind::NumberValue(*number)),
            Value::String(string) => text(string),
            Value::Bytes(bytes) => {
                signed(BYTES_SIGNATURE, [("value", Some(text(&BASE64_STANDARD.encode(bytes))))])
            }
            Value::Array(items) => list(items.iter().map(|item| self.value(item))),
            Value::Object(fields) => object(&self.fields(fields)),
            Value::Asset(asset) => self.asset(asset),
            Value::Archive(archive) => self.archive(archive),
            Value::Reference(reference) => self.reference(reference),
            Value::Output(output) if self.outputs => self.output(&output.value, &output.dependencies),
            // As outputs they stay where they are. SDKs would spread a bare mark over the whole property.
            Value::Secret(_) | Value::Unknown if self.outputs => self.output(value, &[]),
            Value::Output(output) => self.value(&output.value),
            Value::Secret(inner) if self.secrets => {
                signed(SECRET_SIGNATURE, [("value", Some(self.value(inner)))])
            }
            Value::Secret(inner) => self.value(inner),
            Value::Unknown => text(UNKNOWN_STRING),
        }
    }

    fn output(self, value: &Value, dependencies: &[Urn]) -> pb::Value {
        let inner = if let Value::Secret(inner) = value { inner } else { value };
        let urns = || list(dependencies.iter().map(|urn| text(urn.as_str())));
        let fields = [
            ("value", (*inner != Value::Unknown).then(|| self.value(inner))),
            ("secret", value.is_secret().then(|| wrap(Kind::BoolValue(true)))),
            ("dependencies", (!dependencies.is_empty()).then(urns)),
        ];
        signed(OUTPUT_SIGNATURE, fields)
    }

    fn asset(self, asset: &Asset) -> pb::Value {
        let (key, contents) = match &asset.source {
            AssetSource::Text(contents) => ("text", contents),
            AssetSource::Path(path) => ("path", path),
            AssetSource::Uri(uri) => ("uri", uri),
        };
        self.hashed(ASSET_SIGNATURE, asset.hash.as_deref(), key, || text(contents))
    }

    fn archive(self, archive: &Archive) -> pb::Value {
        let hash = archive.hash.as_deref();
        match &archive.source {
            ArchiveSource::Path(path) => self.hashed(ARCHIVE_SIGNATURE, hash, "path", || text(path)),
            ArchiveSource::Uri(uri) => self.hashed(ARCHIVE_SIGNATURE, hash, "uri", || text(uri)),
            ArchiveSource::Members(members) => {
                self.hashed(ARCHIVE_SIGNATURE, hash, "assets", || object(&self.fields(members)))
            }
        }
    }

    fn hashed(
        self,
        signature: &str,
        hash: Option<&str>,
        key: &str,
        contents: impl FnOnce() -> pb::Value,
    ) -> pb::Value {
        let contents = (self.asset_contents || hash.is_none()).then(contents);
        signed(signature, [("hash", hash.map(text)), (key, contents)])
    }

    fn reference(self, reference: &Reference) -> pb::Value {
        let id = match &reference.id {
            ReferenceId::None => None,
            ReferenceId::Unknown => Some(if self.references { "" } else { UNKNOWN_STRING }),
            ReferenceId::Known(id) => Some(id.as_str()),
        };
        if !self.references {
            return text(id.unwrap_or(reference.urn.as_str()));
        }
        let version = reference.package_version.as_deref();
        let fields = [("urn", Some(reference.urn.as_str())), ("id", id), ("packageVersion", version)];
        signed(REFERENCE_SIGNATURE, fields.map(|(key, value)| (key, value.map(text))))
    }
}

/// A string that is not UTF-8 has no plainer form, so a peer that does not say that it `accepts` one gets none.
pub fn check_bytes(properties: &Properties, accepts: bool, peer: &str) -> Result<(), Diagnostic> {
    let is_refused = |value: &Value| !accepts && value.any(&mut |value| matches!(value, Value::Bytes(_)));
    let Some((key, _)) = properties.iter().find(|(_, value)| is_refused(value)) else { return Ok(()) };
    Err(malformed(format!("`{key}` holds a string that is not UTF-8, which {peer} cannot take"))
        .remedy("have the value made as text, such as base64"))
}

fn wrap(kind: Kind) -> pb::Value {
    pb::Value { kind: Some(kind) }
}

fn text(text: &str) -> pb::Value {
    wrap(Kind::StringValue(text.to_owned()))
}

fn list(values: impl Iterator<Item = pb::Value>) -> pb::Value {
    wrap(Kind::ListValue(ListValue { values: values.collect() }.encode_to_vec().into()))
}

fn object(fields: &Struct) -> pb::Value {
    wrap(Kind::StructValue(fields.encode_to_vec().into()))
}

fn signed<const N: usize>(signature: &str, fields: [(&str, Option<pb::Value>); N]) -> pb::Value {
    let fields = fields.into_iter().chain([(SIGNATURE_KEY, Some(text(signature)))]);
    object(&Struct { fields: fields.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect_map() })
}

/// An absent `Struct` is an empty one.
pub fn decode_properties(properties: Option<Struct>) -> Result<Properties, Diagnostic> {
    Depth::default().fields(properties.unwrap_or_default())
}

pub fn decode_value(value: Option<pb::Value>) -> Result<Value, Diagnostic> {
    Depth::default().value(value.unwrap_or_default())
}

/// Secrets and outputs are objects on the wire, but add nothing to a value's depth. They have a bound of their own.
#[derive(Clone, Copy, Default)]
struct Depth {
    containers: usize,
    wrappers: usize,
}

fn malformed(reason: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::INVALID_VALUE, reason)
}

fn deeper(level: usize) -> Result<usize, Diagnostic> {
    (level < MAX_DEPTH).then_some(level + 1).ok_or_else(|| {
        malformed(format!("a value is nested more than {MAX_DEPTH} levels deep"))
            .remedy("flatten it, or pass it as JSON text")
    })
}

fn open<T: Message + Default>(bytes: prost::bytes::Bytes) -> Result<T, Diagnostic> {
    T::decode(bytes).map_err(|error| malformed(format!("a value is damaged: {error}")))
}

impl Depth {
    fn in_container(self) -> Result<Self, Diagnostic> {
        Ok(Self { containers: deeper(self.containers)?, ..self })
    }

    fn fields(self, wire: Struct) -> Result<Properties, Diagnostic> {
        let mut fields = Properties::new();
        for (key, value) in wire.fields {
            fields.insert(key, self.value(value)?);
        }
        Ok(fields)
    }

    fn items(self, wire: ListValue) -> Result<Vec<Value>, Diagnostic> {
        let mut items = Vec::with_capacity(wire.values.len());
        for value in wire.values {
            items.push(self.value(value)?);
        }
        Ok(items)
    }

    fn value(self, wire: pb::Value) -> Result<Value, Diagnostic> {
        Ok(match wire.kind {
            None | Some(Kind::NullValue(_)) => Value::Null,
            Some(Kind::BoolValue(flag)) => Value::Bool(flag),
            Some(Kind::NumberValue(number)) => Value::Number(number),
            Some(Kind::StringValue(text)) if UNKNOWNS.contains(&text.as_str()) => Value::Unknown,
            Some(Kind::StringValue(text)) => Value::String(text),
            Some(Kind::ListValue(bytes)) => Value::Array(self.in_container()?.items(open(bytes)?)?),
            Some(Kind::StructValue(bytes)) => match open::<Struct>(bytes)? {
                wire if wire.fields.contains_key(SIGNATURE_KEY) => {
                    special(Self { wrappers: deeper(self.wrappers)?, ..self }.fields(wire)?)?
                }
                wire => Value::Object(self.in_container()?.fields(wire)?),
            },
        })
    }
}

fn take_text(fields: &mut Properties, key: &str) -> Option<String> {
    match fields.remove(key)? {
        Value::String(text) if !text.is_empty() => Some(text),
        _ => None,
    }
}

fn special(mut fields: Properties) -> Result<Value, Diagnostic> {
    let fields = &mut fields;
    match take_text(fields, SIGNATURE_KEY).as_deref().unwrap_or_default() {
        SECRET_SIGNATURE => Ok(Value::secret(fields.remove("value").unwrap_or_default())),
        BYTES_SIGNATURE => Value::from_base64(&take_text(fields, "value").unwrap_or_default()),
        OUTPUT_SIGNATURE => output(fields),
        REFERENCE_SIGNATURE => reference(fields),
        ASSET_SIGNATURE => {
            let source = (take_text(fields, "path").map(AssetSource::Path))
                .or_else(|| take_text(fields, "uri").map(AssetSource::Uri))
                .unwrap_or_else(|| AssetSource::Text(take_text(fields, "text").unwrap_or_default()));
            Ok(Value::Asset(Box::new(Asset { hash: take_text(fields, "hash"), source })))
        }
        ARCHIVE_SIGNATURE => {
            let source = match fields.remove("assets") {
                Some(Value::Object(members)) => ArchiveSource::Members(members),
                _ => (take_text(fields, "path").map(ArchiveSource::Path))
                    .or_else(|| take_text(fields, "uri").map(ArchiveSource::Uri))
                    .unwrap_or(ArchiveSource::Members(Properties::new())),
            };
            Ok(Value::Archive(Box::new(Archive { hash: take_text(fields, "hash"), source })))
        }
        other => Err(malformed(format!("a value has the signature `{other}`, which Plumb does not know"))),
    }
}

fn output(fields: &mut Properties) -> Result<Value, Diagnostic> {
    let mut value = fields.remove("value").unwrap_or(Value::Unknown);
    if fields.get("secret").and_then(Value::as_bool) == Some(true) {
        value = Value::secret(value);
    }
    let urns = fields.get("dependencies").and_then(Value::as_array).unwrap_or_default();
    let urns = urns.iter().filter_map(Value::as_str).filter(|urn| !urn.is_empty());
    let dependencies = urns.map(str::parse).collect::<Result<Vec<Urn>, _>>()?;
    Ok(if dependencies.is_empty() { value } else { Value::Output(Box::new(Output { value, dependencies })) })
}

fn reference(fields: &mut Properties) -> Result<Value, Diagnostic> {
    let urn = fields.get("urn").and_then(Value::as_str).unwrap_or_default().parse()?;
    let id = match fields.get("id").map(Value::as_str) {
        None => ReferenceId::None,
        Some(None | Some("")) => ReferenceId::Unknown,
        Some(Some(id)) => ReferenceId::Known(id.to_owned()),
    };
    Ok(Value::Reference(Box::new(Reference {
        urn,
        id,
        package_version: take_text(fields, "packageVersion"),
    })))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(encoder: Encoder, value: &Value) -> Value {
        decode_value(Some(encoder.value(value))).unwrap()
    }

    fn urn() -> Urn {
        Urn::from_parts("dev", "app", "a:b:C", "c")
    }

    fn refer(id: ReferenceId) -> Value {
        Value::Reference(Box::new(Reference { urn: urn(), id, package_version: Some("1.0.0".into()) }))
    }

    fn traced(value: Value) -> Value {
        Value::Output(Box::new(Output { value, dependencies: vec![urn()] }))
    }

    #[test]
    fn every_kind_of_value_comes_back_whole() {
        let asset =
            Value::Asset(Box::new(Asset { hash: Some("ab".into()), source: AssetSource::Text("".into()) }));
        let source = ArchiveSource::Members([("a".to_owned(), asset)].into());
        let value = Value::Array(vec![
            plumb_core::props! { "": null, "list": [0, false, "", [], {}] }.into(),
            Value::Archive(Box::new(Archive { hash: None, source })),
            Value::secret(vec![Value::Unknown, Value::secret(Value::Null)]),
            traced(Value::secret(Value::Unknown)),
            Value::secret(Value::Bytes(vec![0, 0xff])),
            refer(ReferenceId::None),
            refer(ReferenceId::Unknown),
            refer(ReferenceId::Known("i".into())),
        ]);
        assert_eq!(through(Encoder::WITH_OUTPUTS, &value), value);
    }

    #[test]
    fn an_old_peer_gets_plain_values() {
        let plain = |value| through(Encoder::PLAIN, &value);
        assert_eq!(plain(traced(Value::secret("x"))), "x".into());
        assert_eq!(plain(refer(ReferenceId::Known("i".into()))), "i".into());
        assert_eq!(plain(refer(ReferenceId::Unknown)), Value::Unknown);
        assert_eq!(plain(refer(ReferenceId::None)), urn().as_str().into());
        assert_eq!(through(Encoder::MARKED, &traced(Value::secret("x"))), Value::secret("x"));
    }

    #[test]
    fn nesting_is_read_up_to_the_limit_and_no_further() {
        let secret = |inner| signed(SECRET_SIGNATURE, [("value", Some(inner))]);
        let in_list = |inner| list([inner].into_iter());
        let nest = |levels, wrap: &dyn Fn(pb::Value) -> pb::Value| {
            decode_value(Some((0..levels).fold(text("x"), |inner, _| wrap(inner))))
        };
        assert!(nest(MAX_DEPTH, &|inner| in_list(secret(inner))).is_ok());
        for refused in [nest(MAX_DEPTH + 1, &in_list), nest(5_000, &in_list), nest(1_000, &secret)] {
            assert!(refused.unwrap_err().message.contains("more than 200 levels"));
        }
    }
}
