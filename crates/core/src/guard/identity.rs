//! Whether two entries with one id stand for one object.
//!
//! An equal id only raises the question. Ids are often unique only within a parent or a region, and some providers
//! give all objects the same one.

use crate::evidence::Answer;
use crate::{Properties, Resource, Value, value};

/// Outputs that no two objects share.
const UNIQUE: [&str; 3] = ["arn", "selfLink", "uid"];
/// Outputs that one object cannot have two values of.
const FIXED: [&str; 7] = ["id", "region", "location", "project", "subscriptionId", "accountId", "filename"];
/// The last words of the inputs that say which object is meant, or where it lives.
const SCOPES: [&str; 35] = [
    "account",
    "arn",
    "bucket",
    "cluster",
    "database",
    "directory",
    "domain",
    "environment",
    "file",
    "filename",
    "folder",
    "function",
    "group",
    "host",
    "id",
    "identifier",
    "instance",
    "key",
    "location",
    "name",
    "namespace",
    "owner",
    "parent",
    "path",
    "project",
    "region",
    "repository",
    "role",
    "schema",
    "scope",
    "server",
    "service",
    "table",
    "uri",
    "url",
];

/// `Bucket` for `aws:s3/bucketV2:BucketV2`.
fn unversioned_name(type_token: &str) -> &str {
    let name = type_token.rsplit(':').next().unwrap_or_default();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    stem.strip_suffix('V').filter(|_| stem.len() < name.len()).unwrap_or(name)
}

/// Whether one object can have both types. A bucket and its policy have one id, and are still two objects.
/// `aliases` are the other tokens that the schema gives for either type.
pub fn are_one_type(one: &Resource, other: &Resource, aliases: &[String]) -> bool {
    let (own, theirs) = (one.urn.type_token(), other.urn.type_token());
    let is_same_shape =
        || one.outputs.keys().eq(other.outputs.keys()) && matches!(by_outputs(one, other), Answer::Yes(_));
    crate::urn::package_of(own) == crate::urn::package_of(theirs)
        && (unversioned_name(own) == unversioned_name(theirs)
            || aliases.iter().any(|alias| alias == own || alias == theirs)
            || is_same_shape())
}

/// Whether both have a value for `key`, and whether it is the same.
fn agree(one: &Properties, other: &Properties, key: &str) -> Option<bool> {
    let is_given =
        |value: &&Value| !value.is_null() && !value.contains_unknown() && value.as_str() != Some("");
    Some(one.get(key).filter(is_given)?.same_content(other.get(key).filter(is_given)?))
}

/// What the cloud's own identifiers say.
pub fn by_outputs(one: &Resource, other: &Resource) -> Answer {
    let first = |keys: &[&'static str], wanted| {
        keys.iter().copied().find(|key| agree(&one.outputs, &other.outputs, key) == Some(wanted))
    };
    match (first(&UNIQUE, false), first(&UNIQUE, true), first(&FIXED, false)) {
        (Some(key), ..) | (_, None, Some(key)) => Answer::no(format!("their `{key}` differs")),
        (_, Some(key), _) => Answer::yes(format!("they have the same `{key}`")),
        (None, None, None) => Answer::unknown("their outputs hold no identifier to compare"),
    }
}

fn public(properties: &Properties) -> Properties {
    let mut public = properties.clone();
    public.retain(|key, _| !key.starts_with("__"));
    public
}

/// Whether a provider has reported the same of both.
pub fn look_alike(one: &Properties, other: &Properties) -> bool {
    value::same_content(&public(one), &public(other))
}

/// Whether the program has had both at once, and so takes them for two objects.
pub fn stood_side_by_side(one: &Resource, other: &Resource) -> bool {
    one.urn != other.urn && !one.notes.maybe_shared && !other.notes.maybe_shared
}

/// The inputs in which the two differ: in the cloud, where it reports them, and otherwise as they were sent.
pub fn differing_inputs(one: &Resource, other: &Resource) -> Vec<String> {
    let keys = one.inputs.keys().chain(other.inputs.keys().filter(|key| !one.inputs.contains_key(key)));
    let sent = |resource: &'_ Resource, key: &str| resource.inputs.get(key).cloned().unwrap_or_default();
    let differs = |key: &&String| {
        !agree(&one.outputs, &other.outputs, key)
            .unwrap_or_else(|| sent(one, key).same_content(&sent(other, key)))
    };
    keys.filter(|key| !key.starts_with("__")).filter(differs).cloned().collect()
}

fn is_scope(resource: &Resource, key: &str) -> bool {
    let start = key.rfind(|c: char| c.is_ascii_uppercase() || c == '_').unwrap_or(0);
    let last_word = key[start..].trim_start_matches('_').to_lowercase();
    SCOPES.contains(&last_word.as_str())
        && resource.inputs.get(key).is_some_and(|value| value.as_str().is_some())
}

/// Whether the id picks an object out, as opposed to being the same for all.
fn is_telling_id(one: &Resource, other: &Resource, differing: &[String]) -> bool {
    let id = one.id_str();
    let shared = one.inputs.iter().filter(|(key, _)| !differing.contains(key));
    let mut texts = shared.filter_map(|(_, value)| value.as_str()).filter(|text| !text.is_empty());
    let is_drawn = id.len() >= 8 && id.contains(|c: char| c.is_ascii_digit());
    is_drawn
        || one.import_id.is_some()
        || other.import_id.is_some()
        || texts.any(|text| text == id || text.len() > 2 && id.contains(text))
}

/// For two entries whose providers reach the same place. `replacing` lists the inputs for which the provider would
/// replace the one to get the other, unless it has no opinion.
pub fn by_inputs(one: &Resource, other: &Resource, replacing: Option<&[String]>) -> Answer {
    let (differing, coexisted) = (differing_inputs(one, other), stood_side_by_side(one, other));
    if coexisted && one.inputs.get("__provider") != other.inputs.get("__provider") {
        return Answer::no("they come from two dynamic providers");
    }
    if differing.is_empty() {
        return Answer::yes("they have the same id and inputs");
    }
    let is_fixed = |key: &String| replacing.is_none_or(|keys| keys.contains(key));
    if let Some(key) = differing.iter().find(|key| is_scope(one, key) && is_fixed(key)) {
        return Answer::no(format!("their `{key}` differs"));
    }
    let (is_telling, replaces) =
        (is_telling_id(one, other, &differing), replacing.is_some_and(|keys| !keys.is_empty()));
    let shares_scope = one.inputs.keys().any(|key| is_scope(one, key) && !differing.contains(key));
    if coexisted && (replaces || !is_telling) {
        Answer::no("the program has had both at once, with different inputs")
    } else if is_telling && !replaces {
        Answer::yes("they have the same id, and differ only in what an update can change")
    } else if !is_telling && !shares_scope {
        Answer::no("their id is a placeholder, and no input that names an object is the same")
    } else {
        Answer::unknown(format!(
            "they differ in `{}`, which may or may not tell objects apart",
            differing.join("`, `")
        ))
    }
}

/// For an entry of another stack, where only proof counts. Stacks of one project often make objects that are
/// alike in all but the account, which credentials from outside the state decide. `None` if nothing speaks
/// for one object but the id.
pub fn across_stacks(own: &Resource, theirs: &Resource, has_same_settings: bool) -> Option<Answer> {
    match by_outputs(own, theirs) {
        Answer::Unknown(_) => {
            let is_imported = own.import_id.is_some() || theirs.import_id.is_some();
            // An id that is masked as a whole fits every object.
            let is_foreign =
                own.urn.project() != theirs.urn.project() && theirs.id_str() != value::json::MASK;
            let may_be_one = has_same_settings && (is_imported || is_foreign);
            let is_scoped = |key: &String| is_scope(own, key);
            let differing = differing_inputs(own, theirs);
            let is_alike =
                may_be_one && !differing.iter().any(is_scoped) && is_telling_id(own, theirs, &differing);
            is_alike.then(|| match own.id_str().eq_ignore_ascii_case(theirs.id_str()) {
                true => Answer::yes("they have the same id and name, under the same provider settings"),
                false => Answer::unknown("they are alike, and the other's id is encrypted"),
            })
        }
        known => Some(known),
    }
}
