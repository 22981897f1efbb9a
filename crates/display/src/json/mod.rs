//! Pulumi's two JSON forms: the digest of a preview, and the stream of engine events.

mod digest;
mod events;
mod summary;

use std::collections::BTreeMap;
use std::fmt::Write as _;

use plumb_core::diff::{ChangeKind, PropertyChange};
use plumb_core::step::{Op, Step};
use plumb_core::value::json::{Encoded, Secrets};
use plumb_core::{CollectMap, Diagnostic, Properties, PropertyPath, Role, Status, Value};
use plumb_engine::deployment::RunStatus;
use serde_json::{Value as Json, json};

pub use self::digest::Digest;
pub use self::events::{EventLog, masked_event_log};
pub use self::summary::summary;
use crate::conceal::{Concealed, Side};
use crate::context::Context;
use crate::diagnostic::severity_name;
use crate::review::subject;
use crate::text::is_control;

/// JSON allows some control characters in strings as they are. A terminal does not.
pub fn escape_controls(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut safe, c| {
        match c != '\n' && is_control(c) {
            true => drop(write!(safe, "\\u{:04x}", u32::from(c))),
            false => safe.push(c),
        }
        safe
    })
}

/// The fields of `always`, and those of `if_set` that Go's `omitempty` would keep.
fn object(mut always: Json, if_set: Json) -> Json {
    let is_set = |value: &Json| match value {
        Json::Null | Json::Bool(false) => false,
        Json::String(text) => !text.is_empty(),
        Json::Array(items) => !items.is_empty(),
        Json::Object(fields) => !fields.is_empty(),
        _ => true,
    };
    if let (Json::Object(fields), Json::Object(more)) = (&mut always, if_set) {
        fields.extend(more.into_iter().filter(|(_, value)| is_set(value)));
    }
    always
}

pub fn properties(properties: &Properties, secrets: Secrets, context: &Context) -> Json {
    let mut safe = Value::Object(properties.clone());
    mask_strings(&mut safe, context);
    serde_json::to_value(Encoded(&safe, secrets)).unwrap_or_default()
}

fn mask_strings(value: &mut Value, context: &Context) {
    use plumb_core::value::{ArchiveSource, AssetSource};
    value.rewrite(&mut |value| match value {
        Value::String(text) => *text = context.shown(text),
        Value::Object(fields) => {
            *fields =
                std::mem::take(fields).into_iter().map(|(key, field)| (context.shown(&key), field)).collect();
        }
        Value::Asset(asset) => {
            let (AssetSource::Text(text) | AssetSource::Path(text) | AssetSource::Uri(text)) =
                &mut asset.source;
            let shown = context.shown(text);
            // A guess at the masked part could be tested against the hash.
            if shown != *text {
                (*text, asset.hash) = (shown, None);
            }
        }
        Value::Archive(archive) => match &mut archive.source {
            ArchiveSource::Members(members) => {
                members.values_mut().for_each(|member| mask_strings(member, context))
            }
            ArchiveSource::Path(text) | ArchiveSource::Uri(text) => *text = context.shown(text),
        },
        _ => {}
    });
}

/// The fields that a resource has in both forms, all of which may be left out when empty.
fn common_state(resource: &plumb_core::Resource, side: &Side, secrets: Secrets, context: &Context) -> Json {
    let is_suppressed = context.options.suppress_outputs && resource.urn.is_root_stack();
    let outputs = if is_suppressed { json!({}) } else { properties(&side.outputs, secrets, context) };
    json!({
        "urn": resource.urn,
        "type": resource.urn.type_token(),
        "custom": resource.role != Role::Component,
        "delete": resource.status == Status::Condemned,
        "id": context.id(resource),
        "parent": resource.parent.as_ref().map_or("", |parent| parent.as_str()),
        "protect": resource.protect,
        "taint": resource.taint,
        "external": resource.role == Role::External,
        "retainOnDelete": resource.retain_on_delete,
        "inputs": properties(&side.inputs, secrets, context),
        "outputs": outputs,
        "provider": resource.provider.as_ref().map(ToString::to_string).unwrap_or_default(),
        "initErrors": resource.init_errors.iter().map(|error| context.masked(error)).collect::<Vec<_>>(),
    })
}

/// Some providers name whole paths here, which may lead into a secret.
fn keys(keys: &[String], sides: &Concealed, context: &Context) -> Vec<String> {
    let shown = |key: &String| {
        let path = PropertyPath::parse_or_key(key);
        let visible = sides.visible_part(&path);
        context.shown(&if visible == path { key.clone() } else { visible.to_string() })
    };
    keys.iter().map(shown).collect()
}

fn result_name(status: RunStatus) -> &'static str {
    match status {
        RunStatus::Succeeded => "succeeded",
        RunStatus::Failed => "failed",
        RunStatus::Interrupted => "canceled",
    }
}

fn provider_of(step: &Step) -> String {
    subject(step).and_then(|resource| resource.provider.as_ref()).map(ToString::to_string).unwrap_or_default()
}

/// Null where the provider gave none. The paths that lead into one secret become one update of it.
fn detailed_diff(step: &Step, sides: &Concealed, kind_key: &str, context: &Context) -> Json {
    let Some(detailed) = &step.diff.detailed else { return Json::Null };
    let mut visible: BTreeMap<String, PropertyChange> = BTreeMap::new();
    for (path, change) in detailed {
        let shown = sides.visible_part(path);
        let kind = if shown == *path { change.kind } else { ChangeKind::Update };
        let entry =
            visible.entry(context.shown(&shown.to_string())).or_insert(PropertyChange { kind, ..*change });
        entry.replaces |= change.replaces;
    }
    let entries = visible.into_iter().map(|(path, change)| {
        let kind = match change.kind {
            ChangeKind::Add => "add",
            ChangeKind::Update => "update",
            ChangeKind::Delete => "delete",
        };
        let kind = format!("{kind}{}", if change.replaces { "-replace" } else { "" });
        (path, json!({ kind_key: kind, "inputDiff": change.against_inputs }))
    });
    Json::Object(entries.collect_map())
}

/// Whether the step stands for a whole change, and not for a part of a replacement.
fn is_logical(step: &Step) -> bool {
    matches!(
        step.op,
        Op::Same | Op::Create | Op::Update | Op::Delete | Op::Replace | Op::Read | Op::Discard | Op::Import
    )
}

/// A finished refresh goes under the name of what it found.
fn resulting_op(step: &Step) -> Op {
    if step.op == Op::Refresh { step.counts_as().unwrap_or(Op::Same) } else { step.op }
}

/// Pulumi's `severity`, `urn` and `message`, and Plumb's own fields beside them.
fn diagnostic(diagnostic: &Diagnostic, message: String, context: &Context) -> Json {
    let source = diagnostic.source.as_ref().map(|source| {
        let file = (context.sources)(&source.file);
        object(json!({ "file": file.name, "line": source.line }), json!({ "column": source.column }))
    });
    object(
        json!({ "message": message, "severity": severity_name(diagnostic.severity), "code": diagnostic.code.name }),
        json!({
            "urn": diagnostic.urn,
            "source": source,
            "path": diagnostic.path.as_ref().map(|path| context.masked(&path.to_string())),
            "notes": diagnostic.notes,
            "remedy": diagnostic.remedy,
        }),
    )
}

/// Pulumi puts the severity before errors and warnings only.
fn prefix(diagnostic: &Diagnostic) -> String {
    match diagnostic.severity {
        plumb_core::Severity::Info => String::new(),
        severity => format!("{}: ", severity_name(severity)),
    }
}

fn printed(stream: plumb_engine::event::Stream, line: &str) -> Json {
    let severity = if stream == plumb_engine::event::Stream::Stdout { "info" } else { "info#err" };
    json!({ "message": format!("{line}\n"), "severity": severity })
}
