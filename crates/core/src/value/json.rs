//! Values as JSON, in the form of Pulumi's checkpoints.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value as Json};

use super::{
    ARCHIVE_SIGNATURE, ASSET_SIGNATURE, Archive, ArchiveSource, Asset, AssetSource, BYTES_SIGNATURE,
    MAX_DEPTH, Properties, REFERENCE_SIGNATURE, Reference, ReferenceId, SECRET_SIGNATURE, SIGNATURE_KEY,
    UNKNOWN_STRING, Value,
};
use crate::{Diagnostic, codes};

/// Marks a number that JSON cannot hold.
const FLOAT_SIGNATURE: &str = "8ad145fe-0d11-4827-bfd7-1abcbf086f5c";
/// What stands for a secret on a screen.
pub const MASK: &str = "[secret]";

/// Encrypts and decrypts the JSON text of secrets.
pub trait Cipher: Send + Sync {
    /// Gives what a checkpoint stores as `ciphertext`.
    fn encrypt(&self, plaintext: &str) -> Result<String, Diagnostic>;
    /// Fails if the text was not encrypted under this key.
    fn decrypt(&self, ciphertext: &str) -> Result<String, Diagnostic>;
}

/// Pulumi encrypts only the outermost secret. The `ciphertext` of one inside it is the plain text.
struct Nested;

impl Cipher for Nested {
    fn encrypt(&self, plaintext: &str) -> Result<String, Diagnostic> {
        Ok(plaintext.to_owned())
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String, Diagnostic> {
        Ok(ciphertext.to_owned())
    }
}

/// How secrets are written.
#[derive(Clone, Copy)]
pub enum Secrets<'a> {
    /// The signature and a `ciphertext`.
    Encrypted(&'a dyn Cipher),
    /// The signature and a `plaintext`.
    Marked,
    /// The bare value.
    Revealed,
    /// The string [`MASK`].
    Masked,
}

/// A [`Value`] or [`Properties`] that serde can write.
pub struct Encoded<'a, T>(pub &'a T, pub Secrets<'a>);

impl Serialize for Encoded<'_, Properties> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, Encoded(value, self.1))))
    }
}

impl Serialize for Encoded<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let secrets = self.1;
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Number(number) => serialize_number(*number, serializer),
            Value::String(text) => serializer.serialize_str(text),
            Value::Bytes(bytes) => {
                signed(serializer, BYTES_SIGNATURE, &[("value", Some(&BASE64_STANDARD.encode(bytes)))])?.end()
            }
            Value::Unknown => serializer.serialize_str(UNKNOWN_STRING),
            Value::Array(items) => serializer.collect_seq(items.iter().map(|item| Encoded(item, secrets))),
            Value::Object(fields) => Encoded(fields, secrets).serialize(serializer),
            Value::Output(output) => Encoded(&output.value, secrets).serialize(serializer),
            Value::Secret(inner) => serialize_secret(inner, secrets, serializer),
            Value::Asset(asset) => {
                let mut map = signed(serializer, ASSET_SIGNATURE, &[("hash", asset.hash.as_deref())])?;
                match &asset.source {
                    AssetSource::Text(text) if text.is_empty() => {}
                    AssetSource::Text(text) => map.serialize_entry("text", text)?,
                    AssetSource::Path(path) => map.serialize_entry("path", path)?,
                    AssetSource::Uri(uri) => map.serialize_entry("uri", uri)?,
                }
                map.end()
            }
            Value::Archive(archive) => {
                let mut map = signed(serializer, ARCHIVE_SIGNATURE, &[("hash", archive.hash.as_deref())])?;
                match &archive.source {
                    ArchiveSource::Members(members) => {
                        map.serialize_entry("assets", &Encoded(members, secrets))?
                    }
                    ArchiveSource::Path(path) => map.serialize_entry("path", path)?,
                    ArchiveSource::Uri(uri) => map.serialize_entry("uri", uri)?,
                }
                map.end()
            }
            Value::Reference(reference) => {
                let id = match &reference.id {
                    ReferenceId::None => None,
                    ReferenceId::Unknown => Some(""),
                    ReferenceId::Known(id) => Some(id.as_str()),
                };
                let version = reference.package_version.as_deref().unwrap_or_default();
                let fields =
                    [("id", id), ("packageVersion", Some(version)), ("urn", Some(reference.urn.as_str()))];
                signed(serializer, REFERENCE_SIGNATURE, &fields)?.end()
            }
        }
    }
}

fn signed<S: Serializer>(
    serializer: S,
    signature: &str,
    fields: &[(&str, Option<&str>)],
) -> Result<S::SerializeMap, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    map.serialize_entry(SIGNATURE_KEY, signature)?;
    for (key, value) in fields {
        if let Some(value) = value {
            map.serialize_entry(key, value)?;
        }
    }
    Ok(map)
}

fn serialize_number<S: Serializer>(number: f64, serializer: S) -> Result<S::Ok, S::Error> {
    if !number.is_finite() {
        signed(serializer, FLOAT_SIGNATURE, &[("value", Some(&format!("{:016x}", number.to_bits())))])?.end()
    } else if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        serializer.serialize_i64(number as i64)
    } else {
        serializer.serialize_f64(number)
    }
}

fn serialize_secret<S: Serializer>(
    inner: &Value,
    secrets: Secrets,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let plaintext = |nested| serde_json::to_string(&Encoded(inner, nested)).map_err(S::Error::custom);
    let (key, text) = match secrets {
        Secrets::Masked => return serializer.serialize_str(MASK),
        Secrets::Revealed => return Encoded(inner, secrets).serialize(serializer),
        Secrets::Marked => ("plaintext", plaintext(secrets)?),
        Secrets::Encrypted(cipher) => {
            let plaintext = plaintext(Secrets::Encrypted(&Nested))?;
            ("ciphertext", cipher.encrypt(&plaintext).map_err(S::Error::custom)?)
        }
    };
    signed(serializer, SECRET_SIGNATURE, &[(key, Some(&text))])?.end()
}

impl Value {
    /// Plain JSON with secrets in the clear, for a provider or for a user who asked to see them.
    pub fn to_revealed_json(&self) -> Json {
        serde_json::to_value(Encoded(self, Secrets::Revealed)).unwrap_or_default()
    }

    /// Plain JSON that is safe to show.
    pub fn to_masked_json(&self) -> Json {
        serde_json::to_value(Encoded(self, Secrets::Masked)).unwrap_or_default()
    }
}

/// Reads a value of a checkpoint. Without a cipher, an encrypted secret becomes a secret unknown.
pub fn decode(json: Json, cipher: Option<&dyn Cipher>) -> Result<Value, Diagnostic> {
    Decoder { cipher }.value(json, 0)
}

/// [`decode`] for a set of properties.
pub fn decode_properties(
    fields: Map<String, Json>,
    cipher: Option<&dyn Cipher>,
) -> Result<Properties, Diagnostic> {
    Decoder { cipher }.fields(fields, 0)
}

/// Parses JSON text whose arrays and objects are nested at most `max_depth` deep.
pub fn parse_bounded<'a, T: serde::Deserialize<'a>>(
    text: &'a [u8],
    max_depth: usize,
) -> serde_json::Result<T> {
    if is_deeper(text, max_depth) {
        return Err(serde_json::Error::custom(format!("it is nested more than {max_depth} levels deep")));
    }
    let mut deserializer = serde_json::Deserializer::from_slice(text);
    deserializer.disable_recursion_limit();
    let parsed = T::deserialize(&mut deserializer)?;
    deserializer.end().map(|()| parsed)
}

fn is_deeper(text: &[u8], max_depth: usize) -> bool {
    // Most texts have too few brackets for that, and to count them is many times as quick.
    if text.iter().filter(|byte| matches!(byte, b'[' | b'{')).count() <= max_depth {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    text.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > max_depth
    })
}

struct Decoder<'a> {
    cipher: Option<&'a dyn Cipher>,
}

fn invalid(reason: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::INVALID_VALUE, reason)
}

impl Decoder<'_> {
    fn value(&self, json: Json, depth: usize) -> Result<Value, Diagnostic> {
        match json {
            Json::String(text) if text == UNKNOWN_STRING => Ok(Value::Unknown),
            Json::Object(fields) if fields.contains_key(SIGNATURE_KEY) => self.special(fields, depth),
            Json::Array(_) | Json::Object(_) if depth >= MAX_DEPTH => {
                Err(invalid(format!("a value is nested more than {MAX_DEPTH} levels deep")))
            }
            Json::Array(items) => items
                .into_iter()
                .map(|item| self.value(item, depth + 1))
                .collect::<Result<_, _>>()
                .map(Value::Array),
            Json::Object(fields) => self.fields(fields, depth + 1).map(Value::Object),
            scalar => Ok(scalar.into()),
        }
    }

    fn fields(&self, fields: Map<String, Json>, depth: usize) -> Result<Properties, Diagnostic> {
        fields.into_iter().map(|(key, json)| Ok((key, self.value(json, depth)?))).collect()
    }

    fn special(&self, mut fields: Map<String, Json>, depth: usize) -> Result<Value, Diagnostic> {
        let members = fields.remove("assets");
        let has_id = fields.contains_key("id");
        let mut take = |key: &str| match fields.remove(key) {
            Some(Json::String(text)) if !text.is_empty() => Some(text),
            _ => None,
        };
        match take(SIGNATURE_KEY).as_deref().unwrap_or_default() {
            SECRET_SIGNATURE => self.secret(take("plaintext"), take("ciphertext"), depth),
            ASSET_SIGNATURE => {
                let source = (take("path").map(AssetSource::Path))
                    .or_else(|| take("uri").map(AssetSource::Uri))
                    .unwrap_or_else(|| AssetSource::Text(take("text").unwrap_or_default()));
                Ok(Value::Asset(Box::new(Asset { hash: take("hash"), source })))
            }
            ARCHIVE_SIGNATURE => {
                let source = match (take("path"), take("uri"), members) {
                    (Some(path), ..) => ArchiveSource::Path(path),
                    (_, Some(uri), _) => ArchiveSource::Uri(uri),
                    (.., Some(Json::Object(members))) => {
                        ArchiveSource::Members(self.fields(members, depth + 1)?)
                    }
                    _ => ArchiveSource::Members(Properties::new()),
                };
                Ok(Value::Archive(Box::new(Archive { hash: take("hash"), source })))
            }
            REFERENCE_SIGNATURE => {
                let urn = take("urn").unwrap_or_default().parse()?;
                let absent = if has_id { ReferenceId::Unknown } else { ReferenceId::None };
                let id = take("id").filter(|id| id != UNKNOWN_STRING).map_or(absent, ReferenceId::Known);
                Ok(Value::Reference(Box::new(Reference { urn, id, package_version: take("packageVersion") })))
            }
            BYTES_SIGNATURE => Value::from_base64(&take("value").unwrap_or_default()),
            FLOAT_SIGNATURE => take("value")
                .and_then(|digits| u64::from_str_radix(&digits, 16).ok())
                .map(|bits| Value::Number(f64::from_bits(bits)))
                .ok_or_else(|| invalid("a special number does not hold 16 hex digits")),
            other => Err(invalid(format!("a value has the signature `{other}`, which Plumb does not know"))),
        }
    }

    fn secret(
        &self,
        plain: Option<String>,
        encrypted: Option<String>,
        depth: usize,
    ) -> Result<Value, Diagnostic> {
        let text = match (plain, encrypted, self.cipher) {
            (Some(text), ..) => text,
            (None, Some(ciphertext), Some(cipher)) => cipher.decrypt(&ciphertext)?,
            (None, Some(_), None) => return Ok(Value::secret(Value::Unknown)),
            (None, None, _) => return Err(invalid("a secret has neither `ciphertext` nor `plaintext`")),
        };
        // The parser's own message could quote the secret.
        let json = parse_bounded(text.as_bytes(), 2 * MAX_DEPTH)
            .map_err(|_| invalid("a secret does not hold JSON"))?;
        Decoder { cipher: Some(&Nested) }.value(json, depth).map(Value::secret)
    }
}
