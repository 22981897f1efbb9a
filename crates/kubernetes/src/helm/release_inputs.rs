//! A release's inputs in the form that Pulumi's provider stores, and what differs between two sets of them.

use std::collections::BTreeMap;

use plumb_core::diff::{ChangeKind, Diff, PARTS, changed_paths};
use plumb_core::guard::fields::nearest_spelling;
use plumb_core::value::{Asset, AssetSource};
use plumb_core::{Diagnostic, Properties, PropertyPath, Value};
use plumb_engine::provider::DiffRequest;

use super::values::Nulls;
use crate::codes;
use crate::manifests::arguments::Arguments;
use crate::rules::diff::record;
use crate::rules::inputs::has;
use crate::rules::{is_zero, state};

/// In checked inputs: the hash of a local chart.
pub const DIGEST: &str = "__digest";
/// In checked inputs: the part of `values` that came from `valueYamlFiles`.
pub const FILE_VALUES: &str = "__fileValues";
pub const DEFAULT_TIMEOUT: f64 = 300.0;

const FLAGS: &str = "allowNullValues atomic cleanupOnFail createNamespace dependencyUpdate devel disableCRDHooks \
    disableOpenapiValidation disableWebhooks forceUpdate lint recreatePods renderSubchartNotes replace resetValues \
    reuseValues skipAwait skipCrds verify waitForJobs";
const TEXTS: &str = "chart description keyring name namespace postrender version";
const OTHERS: &str = "maxHistory repositoryOpts takeOwnership timeout values";
const REPOSITORY: [&str; 6] = ["caFile", "certFile", "keyFile", "password", "repo", "username"];
/// The SDKs take these, but they are no part of the checked inputs.
const DROPPED: &str = "checksum compat manifest resourceNames valueYamlFiles";

pub fn keys() -> impl Iterator<Item = &'static str> {
    [FLAGS, TEXTS, OTHERS, DROPPED].into_iter().flat_map(str::split_whitespace)
}

pub fn strays(inputs: &Properties) -> Vec<Diagnostic> {
    let strays = inputs
        .keys()
        .filter(|key| !key.starts_with("__") && has(inputs, key) && !keys().any(|known| known == *key));
    let explain = |key: &String| {
        let remedy = nearest_spelling(key, keys())
            .map_or("remove it".into(), |near| format!("did you mean `{near}`?"));
        Diagnostic::error(codes::INVALID_OBJECT, format!("a release has no input `{key}`"))
            .at_path(PropertyPath::root(key))
            .remedy(remedy)
    };
    strays.map(explain).collect()
}

/// Pulumi's provider spells out every default, and would see a change in any that is missing.
pub fn fill_defaults(inputs: &mut Properties) {
    inputs.retain(|key, value| !value.is_null() && !DROPPED.split(' ').any(|dropped| dropped == key));
    let timeout = if Arguments(inputs).flag("skipAwait") { 0.0 } else { DEFAULT_TIMEOUT };
    let flags = FLAGS.split_whitespace().map(|key| (key, Value::from(false)));
    let texts = TEXTS.split_whitespace().map(|key| (key, Value::from("")));
    for (key, default) in
        flags.chain(texts).chain([("timeout", timeout.into()), ("values", Properties::new().into())])
    {
        inputs.entry(key.into()).or_insert(default);
    }
    if let Some(Value::Object(repository)) = inputs.get_mut("repositoryOpts").map(Value::unwrapped_mut) {
        for key in REPOSITORY {
            repository.entry(key.into()).or_insert("".into());
        }
    }
}

/// The `stored` inputs with a file of values again, for `ignoreChanges` to keep.
pub fn as_declared(stored: &Properties) -> Properties {
    let as_file = |values: &Value| {
        let source = AssetSource::Text(values.to_revealed_json().to_string());
        let file = Value::Asset(Box::new(Asset { hash: None, source }));
        Value::Array(vec![if values.contains_secret() { Value::secret(file) } else { file }])
    };
    // Pulumi's provider does not record which values came from files.
    let files = stored.get(FILE_VALUES).or(stored.get("values")).map(as_file);
    stored.clone().into_iter().chain(files.map(|files| ("valueYamlFiles".into(), files))).collect()
}

pub fn diff(request: DiffRequest<'_>, nulls: Nulls) -> Diff {
    let (old, new) = (request.old.inputs, request.inputs);
    let [before, after] = [old, new].map(|inputs| {
        let mut inputs = inputs.clone();
        fill_defaults(&mut inputs);
        // The keys of `values` are the user's, so there a zero is not the same as nothing.
        let is_set = |value: &Value| !is_zero(&value.to_revealed_json());
        if let Some(Value::Object(repository)) = inputs.get_mut("repositoryOpts").map(Value::unwrapped_mut) {
            repository.retain(|_, value| is_set(value));
        }
        inputs.retain(|key, value| key == "values" || is_set(value));
        // The versions that drop nulls store an empty list as one.
        if let Some(values) = inputs.get_mut("values").filter(|_| nulls == Nulls::Dropped) {
            values.rewrite(&mut |value| {
                if let Value::Object(fields) = value {
                    fields.retain(|_, field| !field.is_null() && field.as_array() != Some(&[]));
                }
            });
        }
        state::properties(state::revealed(&inputs))
    });
    let mut changes = changed_paths(&before, &after);
    if changes.is_empty() && before["values"] != after["values"] {
        // A null removes one of the chart's own values.
        changes.push((PropertyPath::root("values"), ChangeKind::Update));
    }
    if old.get(DIGEST).zip(new.get(DIGEST)).is_some_and(|(old, new)| old != new) {
        changes.push((PropertyPath::root("chart"), ChangeKind::Update));
    }
    let ignored: Vec<_> =
        request.ignore_changes.iter().map(|path| PropertyPath::parse_or_key(path)).collect();
    let mut detailed = BTreeMap::new();
    for (path, kind) in changes {
        record(&mut detailed, [old, new], &path, kind, matches!(path.root_key(), Some("name" | "namespace")));
    }
    let mut diff = Diff::from_changes(detailed).without(&ignored);
    let outputs = Arguments(request.old.outputs);
    let has_drifted = outputs.value(PARTS).is_some() && !ignored.contains(&PropertyPath::root("manifest"));
    // Whatever interrupted or broke the release, an upgrade puts it right.
    if has_drifted || outputs.nested("status").text("status").is_some_and(|status| status != "deployed") {
        diff.changed = Some(true);
    }
    diff
}

#[cfg(test)]
mod tests {
    use plumb_core::{Urn, props};
    use plumb_engine::provider::Stored;

    use super::*;

    fn changed(old: Properties, new: Properties) -> Vec<String> {
        let urn = Urn::new("dev", "app", None, "kubernetes:helm.sh/v3:Release", "a");
        let old = Stored { id: "a/a", inputs: &old, outputs: &Properties::new() };
        diff(DiffRequest { urn: &urn, old, inputs: &new, ignore_changes: &[] }, Nulls::Clear).keys
    }

    #[test]
    fn spelt_out_defaults_are_no_change() {
        let by_pulumi = props! { "atomic": false, "timeout": 300, "repositoryOpts": { "repo": "r", "caFile": "" }, "checksum": "x" };
        assert!(changed(by_pulumi, props! { "repositoryOpts": { "repo": "r" }, DIGEST: "1" }).is_empty());
    }

    #[test]
    fn a_false_or_null_value_and_an_edited_chart_are_changes() {
        assert_eq!(changed(props! {}, props! { "values": { "rbac": false } }), ["values"]);
        assert_eq!(changed(props! {}, props! { "values": { "probe": null } }), ["values"]);
        assert_eq!(changed(props! { DIGEST: "1" }, props! { DIGEST: "2" }), ["chart"]);
    }
}
