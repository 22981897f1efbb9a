//! A provider whose settings have changed may reach another account or region, where nothing is found.

use crate::package::settings_of;
use crate::{Properties, Value};

/// Words in the settings that cannot change what a provider reaches.
const HARMLESS: [&str; 14] = [
    "version",
    "plugindownload",
    "tags",
    "labels",
    "retr",
    "timeout",
    "skip",
    "insecure",
    "proxy",
    "useragent",
    "features",
    "log",
    "enable",
    "suppress",
];
/// Words in the settings that say where objects live.
const PLACES: [&str; 20] = [
    "region",
    "location",
    "zone",
    "project",
    "subscription",
    "account",
    "tenant",
    "endpoint",
    "host",
    "server",
    "url",
    "address",
    "namespace",
    "cluster",
    "context",
    "org",
    "owner",
    "environment",
    "profile",
    "role",
];

fn mentions(key: &str, words: &[&str]) -> bool {
    let key = key.to_lowercase();
    words.iter().any(|word| key.contains(word))
}

/// The settings that differ between two providers' inputs, and that may change what they reach.
pub fn changed_settings(old: &Properties, new: &Properties) -> Vec<String> {
    let (old, new) = (settings_of(old), settings_of(new));
    // A default provider's settings are text, where an explicit one's may be flags and numbers.
    let text = |settings: &Properties, key: &str| {
        let value = settings.get(key).filter(|value| !value.is_null())?;
        Some(value.as_str().map_or_else(|| Value::to_revealed_json(value).to_string(), str::to_owned))
    };
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
    let may_matter = |key: &&String| {
        let is_credential = mentions(key, &["login"]);
        !key.starts_with("__") && (is_credential || !mentions(key, &HARMLESS))
    };
    keys.filter(may_matter).filter(|key| text(&old, key) != text(&new, key)).cloned().collect()
}

/// Whether the setting names a place. Any other, such as a token, may or may not lead to another account.
pub fn names_a_place(setting: &str) -> bool {
    mentions(setting, &PLACES)
}

/// The AWS account in an object's ARN. Other clouds have it in their ids, so that other credentials are refused. At AWS
/// those find nothing or a namesake, and they often come from outside the provider's settings.
pub fn account_of(outputs: &Properties) -> Option<&str> {
    let account = outputs.get("arn")?.as_str()?.strip_prefix("arn:")?.split(':').nth(3)?;
    Some(account).filter(|account| account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit()))
}
