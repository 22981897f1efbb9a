//! A provider whose settings or variables have changed may reach another account or region, where nothing is found.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::package::settings_of;
use crate::{CollectMap, Package, Properties, Resource, Value};

/// Environment variables by name: their values, or in the state the digests of those.
pub type Variables = BTreeMap<String, String>;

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

/// Words in the settings that say who is logged in, and so in which account.
const LOGINS: [&str; 6] = ["token", "key", "credential", "user", "client", "profile"];

/// Words in the variables that are not recorded: what goes with a login that another variable names, and might be
/// guessed from its digest; and what is new in each job of a build service.
const UNRECORDED: [&str; 7] = ["secret", "pass", "session", "oidc", "container", "storage", "metadata"];

/// How the variables of a package start, where that is not its name. The first that starts its name counts.
const PREFIXES: [(&str, &[&str]); 9] = [
    ("azuredevops", &["AZDO_"]),
    ("az", &["ARM_", "AZURE_"]),
    ("gcp", &["GOOGLE_", "GCLOUD_", "CLOUDSDK_"]),
    ("google", &["GOOGLE_", "GCLOUD_", "CLOUDSDK_"]),
    ("datadog", &["DD_", "DATADOG_"]),
    ("openstack", &["OS_"]),
    ("postgresql", &["PG"]),
    ("scaleway", &["SCW_"]),
    // Dynamic providers, whose variables would be the engine's own.
    ("pulumi-", &[]),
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
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(key)));
    let may_matter = |key: &&String| {
        let is_credential = mentions(key, &["login"]);
        !key.starts_with("__") && (is_credential || !mentions(key, &HARMLESS))
    };
    keys.filter(may_matter).filter(|key| text(&old, key) != text(&new, key)).cloned().collect()
}

/// What is recorded of the variables in `environment` that may say where `provider` looks.
///
/// A digest has 16 bits, which shows a change and gives no credential away.
pub fn variables(provider: &Resource, environment: &Variables) -> Variables {
    let package = Package::of_provider(provider);
    let own = package.name().split('-').next().unwrap_or_default().to_uppercase() + "_";
    let listed = PREFIXES.iter().find(|(start, _)| package.name().starts_with(start));
    let prefixes = listed.map_or_else(|| vec![&*own], |(_, prefixes)| prefixes.to_vec());
    let record = |(name, value): (&str, &String)| {
        let rest = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))?;
        let setting = rest.trim_start_matches("DEFAULT_").replace('_', "");
        let is_overridden =
            provider.inputs.iter().any(|(key, value)| key.eq_ignore_ascii_case(&setting) && !value.is_null());
        let may_matter = (mentions(rest, &PLACES) || mentions(rest, &LOGINS))
            && !mentions(rest, &HARMLESS)
            && !mentions(rest, &UNRECORDED);
        // A URL may hold a password.
        let value = if value.contains("://") { value.rsplit('@').next()? } else { value };
        let digest = || hex::encode(&Sha256::digest(format!("{name}={value}"))[..2]);
        (may_matter && !is_overridden && !value.is_empty()).then(|| (name.to_owned(), digest()))
    };
    let mapped = package.mapped_variables(|name| environment.get(name));
    environment
        .iter()
        .map(|(name, value)| (name.as_str(), value))
        .chain(mapped)
        .filter_map(record)
        .collect_map()
}

/// The [`variables`] that differ between the record of the provider `old`, if it has one, and `new` in `environment`.
pub fn changed_variables(old: &Resource, new: &Resource, environment: &Variables) -> Vec<String> {
    let Some(then) = &old.notes.variables else { return Vec::new() };
    let now = variables(new, environment);
    let names = then.keys().chain(now.keys().filter(|name| !then.contains_key(*name)));
    names.filter(|name| then.get(*name) != now.get(*name)).cloned().collect()
}

/// Whether the setting or variable names a place. Any other, such as a token, may or may not lead to another account.
pub fn names_a_place(setting: &str) -> bool {
    // Each member of a team has a profile of their own in the one account.
    mentions(setting, &PLACES) && !mentions(setting, &["_profile", "_role"])
}

/// Whether a provider with this setting logs in somewhere, as it then may do by a file that no state knows of.
pub fn names_a_login(setting: &str) -> bool {
    mentions(setting, &LOGINS)
}

/// Whether the id says in which Azure subscription or Google project its object is, so that other credentials are refused.
pub fn holds_place(id: &str) -> bool {
    id.starts_with("/subscriptions/") || id.starts_with("projects/") || id.contains("/projects/")
}

/// The AWS account in an object's ARN. There, other credentials find nothing or a namesake.
pub fn account_of(outputs: &Properties) -> Option<&str> {
    let account = outputs.get("arn")?.as_str()?.strip_prefix("arn:")?.split(':').nth(3)?;
    Some(account).filter(|account| account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit()))
}
