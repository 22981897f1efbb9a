//! Entries of the history, and their config, as the service has them.

use std::ops::Range;

use serde_json::{Value as Json, json};

use super::{Service, stack_path};
use crate::{Result, StackName, Update};

/// Keeps the kind of an update that the service has no route for.
const KIND: &str = "plumb.kind";

impl Service {
    pub(super) async fn updates(&self, name: &StackName, range: Range<usize>) -> Result<Vec<Update>> {
        let size = i32::try_from(range.end).ok();
        let request = self.client.get(format!("{}/updates", stack_path(name)));
        let request = request.query("pageSize", size).query("page", size.map(|_| 1));
        let answer: Json = request.find().await?.unwrap_or_default();
        let entries = answer["updates"].as_array().into_iter().flatten().skip(range.start).take(range.len());
        entries.map(|entry| decode(entry).ok_or_else(|| self.client.unexpected().into())).collect()
    }
}

fn decode(entry: &Json) -> Option<Update> {
    let mut update: Update = serde::Deserialize::deserialize(entry).ok()?;
    update.kind = update.environment.remove(KIND).unwrap_or(update.kind);
    for value in update.config.values_mut() {
        let text = value["string"].as_str().unwrap_or_default();
        *value = match (value["object"] == true, value["secret"] == true) {
            (true, _) => serde_json::from_str(text).ok()?,
            (false, true) => json!({ "secure": text }),
            (false, false) => text.into(),
        };
    }
    Some(update)
}

/// The last word of the route that announces `update`, and the body.
pub(super) fn encode(update: &Update, name: &StackName, is_dry_run: bool) -> (&'static str, Json) {
    let route = match update.kind.as_str() {
        "preview" if is_dry_run => "preview",
        "refresh" => "refresh",
        "destroy" => "destroy",
        _ => "update",
    };
    let mut environment = update.environment.clone();
    if update.kind != route {
        environment.insert(KIND.into(), update.kind.clone());
    }
    let config = update.config.iter().map(|(key, value)| (key.clone(), encode_value(value)));
    let body = json!({
        "name": name.project(),
        "runtime": update.project.runtime,
        "main": update.project.main,
        "description": update.project.description,
        "config": Json::from_iter(config),
        "options": { "dryRun": is_dry_run, "color": "raw" },
        "metadata": { "message": update.message, "environment": environment },
    });
    (route, body)
}

fn encode_value(value: &Json) -> Json {
    let text = ciphertext(value).or(value.as_str()).map_or_else(|| value.to_string(), str::to_owned);
    let is_structured = ciphertext(value).is_none() && (value.is_object() || value.is_array());
    json!({ "string": text, "secret": holds_secret(value), "object": is_structured })
}

fn ciphertext(value: &Json) -> Option<&str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get("secure")?.as_str()
}

fn holds_secret(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(holds_secret),
        Json::Object(fields) => ciphertext(value).is_some() || fields.values().any(holds_secret),
        _ => false,
    }
}
