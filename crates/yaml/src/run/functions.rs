//! The `fn::` functions that only compute. Their arguments are known and carry no marks.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::value::{Archive, ArchiveSource, Asset, AssetSource};
use plumb_core::{Urn, Value};
use sha1::{Digest, Sha1};
use unicode_segmentation::UnicodeSegmentation;

use super::marks::noun;
use crate::source::MAX_FILE_SIZE;
use crate::syntax::expr::Function;

/// What a function takes, where it got something else.
pub(super) type Wanted = String;

pub(super) fn apply(function: Function, argument: &Value) -> Result<Value, Wanted> {
    let asset = |source| Value::Asset(Box::new(Asset { hash: None, source }));
    let archive = |source| Value::Archive(Box::new(Archive { hash: None, source }));
    let owned = || text(argument).map(str::to_owned);
    Ok(match function {
        Function::AssetArchive => archive(members(argument)?),
        Function::FileArchive => archive(ArchiveSource::Path(owned()?)),
        Function::RemoteArchive => archive(ArchiveSource::Uri(owned()?)),
        Function::FileAsset => asset(AssetSource::Path(owned()?)),
        Function::RemoteAsset => asset(AssetSource::Uri(owned()?)),
        Function::StringAsset => asset(AssetSource::Text(owned()?)),
        Function::FromBase64 => from_base64(text(argument)?)?.into(),
        Function::ToBase64 => BASE64_STANDARD.encode(text(argument)?).into(),
        Function::Sha1 => hex::encode(Sha1::digest(text(argument)?)).into(),
        Function::ToJson => to_json(argument)?.into(),
        Function::Join => join(argument)?.into(),
        Function::Split => split(argument)?.into(),
        Function::Select => select(argument)?,
        Function::Length => (length(argument)? as f64).into(),
        Function::ResourceName => resource(argument)?.name().into(),
        Function::ResourceType => resource(argument)?.type_token().into(),
        Function::SingleOrNone => match argument.as_array() {
            Some([]) => Value::Null,
            Some([only]) => only.clone(),
            _ => return Err("a list of at most one item".into()),
        },
        // The evaluator does what these need beside the argument: marks, files, another stack.
        Function::Secret
        | Function::Unsecret
        | Function::ReadFile
        | Function::FileBase64
        | Function::FileBase64Sha256
        | Function::StackReference => argument.clone(),
    })
}

fn instead(wanted: &str, found: &Value) -> Wanted {
    format!("{wanted}, not {}", noun(found))
}

pub(super) fn text(value: &Value) -> Result<&str, Wanted> {
    value.as_str().ok_or_else(|| instead("text", value))
}

pub(super) fn pair<'v>(value: &'v Value, names: &str) -> Result<&'v [Value; 2], Wanted> {
    value
        .as_array()
        .and_then(|items| items.try_into().ok())
        .ok_or_else(|| format!("a list of two: [{names}]"))
}

fn list(value: &Value) -> Result<&[Value], Wanted> {
    value.as_array().ok_or_else(|| instead("a list as its second argument", value))
}

fn resource(value: &Value) -> Result<&Urn, Wanted> {
    if let Value::Reference(reference) = value {
        Ok(&reference.urn)
    } else {
        Err(instead("a resource", value))
    }
}

fn members(value: &Value) -> Result<ArchiveSource, Wanted> {
    let members = value.as_object().ok_or_else(|| instead("a map", value))?;
    match members.values().find(|member| !matches!(member, Value::Asset(_) | Value::Archive(_))) {
        Some(other) => Err(instead("a map of assets and archives", other)),
        None => Ok(ArchiveSource::Members(members.clone())),
    }
}

fn from_base64(encoded: &str) -> Result<String, Wanted> {
    let bytes = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| "valid base64")?;
    String::from_utf8(bytes).map_err(|_| "the base64 of UTF-8 text".into())
}

fn join(argument: &Value) -> Result<String, Wanted> {
    let [delimiter, items] = pair(argument, "delimiter, items")?;
    let delimiter = if delimiter.is_null() { "" } else { text(delimiter)? };
    let items: Vec<_> = list(items)?.iter().map(text).collect::<Result<_, _>>()?;
    if delimiter.len().saturating_mul(items.len()) > MAX_FILE_SIZE {
        return Err("less: the result would pass 64 MiB".into());
    }
    Ok(items.join(delimiter))
}

fn split(argument: &Value) -> Result<Vec<Value>, Wanted> {
    let [delimiter, whole] = pair(argument, "delimiter, text")?;
    let (delimiter, whole) = (text(delimiter)?, text(whole)?);
    let pieces = whole.split(delimiter).filter(|piece| !(delimiter.is_empty() && piece.is_empty()));
    // One piece more than the limit holds is enough to have the result refused.
    Ok(pieces.take(MAX_FILE_SIZE / size_of::<Value>() + 1).map(Value::from).collect())
}

fn select(argument: &Value) -> Result<Value, Wanted> {
    let [index, items] = pair(argument, "index, items")?;
    let items = list(items)?;
    let index = index.as_number().filter(|index| *index >= 0.0 && index.fract() == 0.0);
    let item = index.and_then(|index| items.get(index as usize));
    item.cloned()
        .ok_or_else(|| format!("an index that is a whole number, at least 0 and less than {}", items.len()))
}

fn length(value: &Value) -> Result<usize, Wanted> {
    match value {
        Value::Array(items) => Ok(items.len()),
        Value::Object(fields) => Ok(fields.len()),
        Value::String(text) => Ok(text.graphemes(true).count()),
        other => Err(instead("a list, a map or text", other)),
    }
}

/// Byte for byte what Pulumi's runtime writes, since any difference would show as a change.
fn to_json(value: &Value) -> Result<String, Wanted> {
    Ok(match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) if number.is_finite() => number_text(*number),
        Value::String(text) => json_text(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(to_json).collect::<Result<Vec<_>, _>>()?.join(","))
        }
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, field)| Ok(format!("{}:{}", json_text(key), to_json(field)?)));
            format!("{{{}}}", fields.collect::<Result<Vec<_>, Wanted>>()?.join(","))
        }
        other => return Err(format!("plain data, which {} is not", noun(other))),
    })
}

fn json_text(text: &str) -> String {
    let escape = |json: String, unsafe_in_html: char| {
        json.replace(unsafe_in_html, &format!("\\u{:04x}", u32::from(unsafe_in_html)))
    };
    ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .fold(serde_json::Value::from(text).to_string(), escape)
}

fn number_text(number: f64) -> String {
    match number.abs() {
        1e21.. if number.is_finite() => format!("{number:e}").replace('e', "e+"),
        tiny if tiny != 0.0 && tiny < 1e-6 => format!("{number:e}"),
        _ => number.to_string(),
    }
}

/// A value inside text. Null, lists and maps come out as they do in Pulumi's runtime.
pub(super) fn display(value: &Value) -> Result<String, &'static str> {
    let spaced = |parts: Result<Vec<String>, _>| parts.map(|parts| parts.join(" "));
    Ok(match value {
        Value::Null => "<nil>".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number_text(*number),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", spaced(items.iter().map(display).collect())?),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| Ok(format!("{key}:{}", display(field)?)));
            format!("map[{}]", spaced(fields.collect())?)
        }
        other => return Err(noun(other)),
    })
}
