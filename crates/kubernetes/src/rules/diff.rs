//! What differs between an object and the program, and whether that replaces the object.
//!
//! Inputs are compared with inputs, so that defaults and other managers' fields never show. If they differ,
//! a dry run tells what the server would make of the difference.

use std::collections::BTreeMap;

use plumb_core::diff::{ChangeKind, Diff, PropertyChange, changed_paths};
use plumb_core::path::Segment;
use plumb_core::{Properties, PropertyPath};
use plumb_engine::provider::DiffRequest;
use serde_json::Value as Json;

use super::annotations::{self, AUTONAMED};
use super::immutable::{self, Filled};
use super::names::{Id, Type};
use super::state::{self, is_unknown};
use super::{ignore, inputs, is_zero, items, quantity};

/// What the server said to a dry run of the update.
#[derive(Debug)]
pub enum Trial {
    /// There was no dry run, or it failed for a reason that says nothing of replacement.
    Silent,
    Accepted(Json),
    /// These fields may not change.
    Immutable(Vec<PropertyPath>),
}

/// What is known besides the inputs.
pub struct Evidence {
    pub trial: Trial,
    /// What the server would make of the new inputs in a new object, if it was asked and could say.
    pub as_new: Option<Json>,
    /// The provider's setting that updates any ConfigMap or Secret in place.
    pub mutable: bool,
    /// The object's namespace is about to be deleted.
    pub homeless: bool,
}

type Change = (PropertyPath, ChangeKind);

pub struct Comparison<'a> {
    request: DiffRequest<'a>,
    of: &'a Type,
    /// The object when it was last seen.
    stored: Json,
    old: Json,
    new: Json,
    changes: Vec<Change>,
}

impl<'a> Comparison<'a> {
    pub fn new(request: DiffRequest<'a>, of: &'a Type) -> Self {
        let stored = state::to_object(request.old.outputs);
        let [mut old, new] = [request.old.inputs, request.inputs].map(|inputs| {
            let mut inputs = inputs.clone();
            inputs::normalise(&of.kind, &mut inputs);
            state::to_object(&inputs)
        });
        if old["metadata"].is_object() {
            align_identity(&mut old, &stored, &new);
        }
        if of.kind.is("Secret") {
            align_data(&mut old, &stored);
        }
        if of.kind.is("PersistentVolumeClaim") {
            align_access_modes(&mut old, &new);
        }
        let mut changes = changed_paths(&state::properties(old.clone()), &state::properties(new.clone()));
        changes.extend(finer_changes(request, &old, &new));
        // An import's inputs hold the whole object, of which the program need not repeat everything.
        let imported = state::is_import(request.old) && !of.is_patch;
        let ignored = ignore::paths(&of.kind, request.ignore_changes, [request.old.inputs, request.inputs]);
        changes.retain(|(path, kind)| {
            let (before, after) = (at(&old, &path.0), at(&new, &path.0));
            !(imported && *kind == ChangeKind::Delete && !ends_in_index(path)
                || ignored.iter().any(|ignored| ignored.covers(path))
                || is_quantity(path) && quantity::equal(before, after)
                || is_plain_map(path) && is_zero(before) && is_zero(after))
        });
        Self { request, of, stored, old, new, changes }
    }

    /// Whether a dry run could tell more.
    pub fn wants_trial(&self) -> bool {
        !self.changes.is_empty() && !self.moves()
    }

    fn moves(&self) -> bool {
        self.changes.iter().any(|(path, _)| is_identity(path))
    }

    /// Whether the program has stopped giving a value, and only the server knows if its default is the same.
    pub fn wants_defaults(&self) -> bool {
        self.changes.iter().any(|change| self.left_to_cluster(change) == Some(Filled::Default))
    }

    pub fn decide(&self, evidence: &Evidence) -> Diff {
        let changes: Vec<_> =
            self.changes.iter().filter(|change| self.has_effect(change, evidence)).collect();
        let by_rule = |change: &Change| self.replaces(change, evidence);
        let blamed = match &evidence.trial {
            Trial::Immutable(fields)
                if self.may_replace() && !changes.iter().any(|change| by_rule(change)) =>
            {
                let named = fields.iter().any(|field| changes.iter().any(|(path, _)| field.covers(path)));
                if named { fields.clone() } else { vec![PropertyPath::default()] }
            }
            _ => Vec::new(),
        };
        let mut detailed = BTreeMap::new();
        for change @ (path, kind) in changes {
            let replaces = by_rule(change) || blamed.iter().any(|field| field.covers(path));
            record(&mut detailed, [self.request.inputs, self.request.old.inputs], path, *kind, replaces);
        }
        // The engine may have a reason of its own to replace, such as `--replace`.
        Diff { delete_before_replace: self.needs_its_name(), ..Diff::from_changes(detailed) }
    }

    /// Whether a replacement has the same name, and so has to wait until the old object is gone.
    fn needs_its_name(&self) -> bool {
        !self.of.is_patch && !self.moves() && !self.has_generated_name()
    }

    fn has_generated_name(&self) -> bool {
        annotations::is_set(&self.new, AUTONAMED) || Id::of(&self.new).name.is_empty()
    }

    fn may_replace(&self) -> bool {
        !self.of.is_patch && !immutable::holds_data(&self.of.kind)
    }

    /// How the cluster would fill in the field, if the change is that the program leaves it out.
    fn left_to_cluster(&self, (path, kind): &Change) -> Option<Filled> {
        let ["spec", field] = keys(path)[..] else { return None };
        let filled =
            immutable::filled(&self.of.kind).iter().find(|(key, _)| *key == field).map(|(_, how)| *how);
        let is_address = self.of.kind.is("Service") && field == "clusterIP" && !self.gives_up_headless(path);
        filled
            .or(is_address.then_some(Filled::Any))
            .filter(|_| *kind == ChangeKind::Delete && !self.of.is_patch)
    }

    /// The server answers such an update by keeping `None`.
    fn gives_up_headless(&self, path: &PropertyPath) -> bool {
        let (was, wanted) = (&self.stored["spec"], &self.new["spec"]);
        self.of.kind.is("Service")
            && keys(path) == ["spec", "clusterIP"]
            && was["clusterIP"] == "None"
            && is_zero(&wanted["clusterIP"])
            && wanted["type"] != "ExternalName"
    }

    fn has_effect(&self, change @ (path, kind): &Change, evidence: &Evidence) -> bool {
        let differs = |object: &Json, place| at(object, place) != at(&self.stored, place);
        let result = if let Trial::Accepted(result) = &evidence.trial { Some(result) } else { None };
        match self.left_to_cluster(change) {
            Some(Filled::Any) => return false,
            Some(Filled::Default) => {
                let is_none = |object: &Json| is_zero(at(object, &path.0));
                let other = |new: &Json| differs(new, &path.0) && !(is_none(new) && is_none(&self.stored));
                return evidence.as_new.as_ref().is_some_and(other);
            }
            None if self.gives_up_headless(path) => return true,
            None => {}
        }
        let was_left_out = state::is_pulumis(self.request.old)
            && *kind == ChangeKind::Add
            && is_zero(at(&self.new, &path.0))
            && (self.of.kind.built_in().is_some() || at(&self.new, &path.0).is_null());
        if was_left_out && result.is_none_or(|result| !differs(result, &path.0)) {
            return false;
        }
        // Others may have put items in a list, so that an index of ours means nothing there.
        let list = path.0.iter().position(|segment| matches!(segment, Segment::Index(_)));
        // A patch's point may be to own a field, whatever its value.
        self.of.is_patch
            || result.is_none_or(|result| differs(result, &path.0[..list.unwrap_or(path.0.len())]))
    }

    fn replaces(&self, change @ (path, _): &Change, evidence: &Evidence) -> bool {
        if keys(path) == ["metadata"] && immutable::holds_data(&self.of.kind) {
            // Its name is not known yet, which is no reason to delete data.
            return evidence.homeless;
        }
        if is_identity(path) || self.of.is_patch {
            return is_identity(path);
        }
        let holds_settings = self.of.kind.is("ConfigMap") || self.of.kind.is("Secret");
        if holds_settings && matches!(path.root_key(), Some("data" | "binaryData" | "stringData")) {
            // A new name rolls the workloads that refer to it. Under a fixed one they would only lose the object.
            return self.stored["immutable"] == true || !evidence.mutable && self.has_generated_name();
        }
        if self.left_to_cluster(change).is_some() || self.gives_up_headless(path) {
            return true;
        }
        if matches!(evidence.trial, Trial::Accepted(_)) {
            return false;
        }
        immutable::fields(&self.of.kind).any(|field| {
            let [old, new, live] = [&self.old, &self.new, &self.stored].map(|object| at(object, &field.0));
            field.covers(path) && new != live && !(is_zero(old) && is_zero(new))
        })
    }
}

/// Adds a change under the path that may be shown, as the keys inside a secret are secret.
pub fn record(
    detailed: &mut BTreeMap<PropertyPath, PropertyChange>,
    inputs: [&Properties; 2],
    path: &PropertyPath,
    kind: ChangeKind,
    replaces: bool,
) {
    let secret = inputs.into_iter().filter_map(|inputs| path.outermost_secret(inputs)).min();
    let shown = secret.unwrap_or_else(|| path.clone());
    let kind = if shown == *path { kind } else { ChangeKind::Update };
    detailed.entry(shown).or_insert(PropertyChange { kind, replaces, against_inputs: true }).replaces |=
        replaces;
}

/// The changes of integers that property values round to the same number.
fn finer_changes(request: DiffRequest<'_>, old: &Json, new: &Json) -> Vec<Change> {
    let pointers = [request.old.inputs, request.inputs].into_iter().flat_map(state::exact_integers);
    let is_finer = |pointer: &&String| {
        old.pointer(pointer)
            .zip(new.pointer(pointer))
            .is_some_and(|(old, new)| old != new && old.as_f64() == new.as_f64())
    };
    let to_path = |pointer: &String| {
        pointer.split('/').skip(1).fold(PropertyPath::default(), |path, step| match step.parse() {
            Ok(index) if at(new, &path.0).is_array() => path.index(index),
            _ => path.key(step.replace("~1", "/").replace("~0", "~")),
        })
    };
    pointers
        .map(|(pointer, _)| pointer)
        .filter(is_finer)
        .map(|it| (to_path(it), ChangeKind::Update))
        .collect()
}

/// Makes the old inputs differ from the new in name or namespace only if the object would really move.
fn align_identity(old: &mut Json, stored: &Json, new: &Json) {
    let is = Id::of(stored);
    for (key, actual) in [("name", Some(is.name)), ("namespace", is.namespace)] {
        let wanted = &new["metadata"][key];
        let renamed = key == "name" && is_zero(wanted) && !is_zero(&old["metadata"][key]);
        old["metadata"][key] = match actual {
            Some(actual) if !is_zero(wanted) || renamed => actual.into(),
            _ => wanted.clone(),
        };
    }
    if is_unknown(&new["metadata"]) {
        old["metadata"] = stored["metadata"].clone();
    }
}

/// While `data` was ignored, the inputs may have followed a `stringData` that never reached the object.
fn align_data(old: &mut Json, stored: &Json) {
    for (key, value) in old.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten() {
        stored["data"].get(key).inspect(|actual| value.clone_from(actual));
    }
}

/// Their order means nothing, but the server refuses another.
fn align_access_modes(old: &mut Json, new: &Json) {
    let [was, wanted] = [&*old, new].map(|claim| items(&claim["spec"]["accessModes"]));
    if !was.is_empty() && was.iter().all(|it| wanted.contains(it)) && wanted.iter().all(|it| was.contains(it))
    {
        old["spec"]["accessModes"] = wanted.into();
    }
}

fn keys(path: &PropertyPath) -> Vec<&str> {
    path.0.iter().map(|segment| if let Segment::Key(key) = segment { key } else { "" }).collect()
}

fn is_identity(path: &PropertyPath) -> bool {
    matches!(keys(path)[..], ["metadata"] | ["metadata", "name" | "namespace"])
}

fn is_quantity(path: &PropertyPath) -> bool {
    matches!(
        keys(path)[..],
        ["spec", .., "resources", "limits" | "requests", _] | ["spec", "hard" | "capacity", _]
    )
}

/// Where an empty map says the same as none.
fn is_plain_map(path: &PropertyPath) -> bool {
    matches!(keys(path)[..], [.., "metadata", "labels" | "annotations"] | ["data" | "binaryData"])
}

fn ends_in_index(path: &PropertyPath) -> bool {
    matches!(path.0.last(), Some(Segment::Index(_)))
}

fn at<'a>(object: &'a Json, path: &[Segment]) -> &'a Json {
    path.iter().fold(object, |json, segment| match segment {
        Segment::Key(key) => &json[key],
        Segment::Index(index) => &json[index],
        Segment::Any => &Json::Null,
    })
}

#[cfg(test)]
mod tests {
    use plumb_core::{Urn, Value, props};
    use plumb_engine::provider::Stored;
    use serde_json::json;

    use super::*;

    /// Each changed path, with `!` if it replaces, and `first` if the old object must go first.
    fn diff(kind: &str, old: Properties, new: Properties, trial: Trial) -> String {
        diff_knowing(kind, old, new, Evidence { trial, as_new: None, mutable: false, homeless: false })
    }

    fn diff_knowing(kind: &str, old: Properties, new: Properties, evidence: Evidence) -> String {
        let named = |mut inputs: Properties| {
            inputs.entry("metadata".into()).or_insert(json!({ "name": "a", "namespace": "shop" }).into());
            inputs
        };
        let (old, new) = (named(old), named(new));
        let mut outputs = old.clone();
        outputs.insert(state::FIELD_MANAGER.into(), "m".into());
        let urn = Urn::new("dev", "app", None, &format!("kubernetes:{kind}"), "a");
        let of = Type::of(&urn, &new).unwrap();
        let old = Stored { id: "shop/a", inputs: &old, outputs: &outputs };
        let request = DiffRequest { urn: &urn, old, inputs: &new, ignore_changes: &[] };
        let diff = Comparison::new(request, &of).decide(&evidence);
        let paths = diff.detailed.iter().flatten();
        let paths = paths.map(|(path, change)| format!("{path}{}", if change.replaces { "!" } else { "" }));
        let first = diff.replaces() && diff.delete_before_replace;
        paths.chain(first.then(|| "first".into())).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn another_spelling_is_no_change() {
        let cpu = |cpu| props! { "spec": { "containers": [{ "resources": { "limits": { "cpu": cpu } } }] } };
        assert_eq!(diff("core/v1:Pod", cpu("500m"), cpu("0.5"), Trial::Silent), "");
        let (encoded, plain) = (props! { "data": { "a": "eA==" } }, props! { "stringData": { "a": "x" } });
        assert_eq!(diff("core/v1:Secret", encoded, plain, Trial::Silent), "");
        let text = |value| props! { "data": { "cpu": value } };
        assert_eq!(diff("core/v1:ConfigMap", text("500m"), text("0.5"), Trial::Silent), "data.cpu");
    }

    #[test]
    fn the_server_says_whether_a_zero_is_a_change() {
        let (old, new) = (props! { "spec": {} }, props! { "spec": { "paused": false, "replicas": 0 } });
        let trial = Trial::Accepted(json!({ "spec": { "replicas": 0 } }));
        assert_eq!(diff("apps/v1:Deployment", old, new, trial), "spec.replicas");
    }

    #[test]
    fn settings_are_replaced_only_under_a_generated_name_or_when_frozen() {
        let plain = |value| props! { "data": { "k": value } };
        assert_eq!(diff("core/v1:Secret", plain("YQ=="), plain("Yg=="), Trial::Silent), "data.k");
        let frozen = |value| props! { "immutable": true, "data": { "k": value } };
        assert_eq!(diff("core/v1:ConfigMap", frozen("a"), frozen("b"), Trial::Silent), "data.k! first");
        let metadata = json!({ "name": "a", "annotations": { AUTONAMED: "true" } });
        let generated = |value| props! { "metadata": metadata, "data": { "k": value } };
        assert_eq!(diff("core/v1:ConfigMap", generated("a"), generated("b"), Trial::Silent), "data.k!");
    }

    #[test]
    fn the_servers_word_replaces_anything_but_what_holds_data() {
        let size = |size| props! { "spec": { "size": size } };
        let refusal = || Trial::Immutable(vec![PropertyPath::root("spec")]);
        assert_eq!(diff("apps/v1:StatefulSet", size(1), size(2), refusal()), "spec.size! first");
        assert_eq!(diff("a.test/v1:Widget", size(1), size(2), refusal()), "spec.size");
        assert_eq!(diff("core/v1:PersistentVolumeClaim", size(1), size(2), refusal()), "spec.size");
        assert_eq!(diff("apps/v1:DeploymentPatch", size(1), size(2), refusal()), "spec.size");
    }

    #[test]
    fn leaving_a_value_to_the_cluster_replaces_only_if_it_is_known_to_choose_another() {
        let claim = |default: Option<&str>| {
            let old = props! { "spec": { "storageClassName": "fast", "volumeName": "v" } };
            let as_new = default.map(|class| json!({ "spec": { "storageClassName": class } }));
            let evidence = Evidence { trial: Trial::Silent, as_new, mutable: false, homeless: false };
            diff_knowing("core/v1:PersistentVolumeClaim", old, props! { "spec": {} }, evidence)
        };
        assert_eq!([Some("fast"), None, Some("slow")].map(claim), ["", "", "spec.storageClassName! first"]);
        let modes = |modes: [&str; 2]| props! { "spec": { "accessModes": modes } };
        assert_eq!(
            diff("core/v1:PersistentVolumeClaim", modes(["a", "b"]), modes(["b", "a"]), Trial::Silent),
            ""
        );
        let service = |ip| {
            let old = props! { "spec": { "clusterIP": ip } };
            diff(
                "core/v1:Service",
                old.clone(),
                props! { "spec": {} },
                Trial::Accepted(state::revealed(&old)),
            )
        };
        assert_eq!(["10.0.0.1", "None"].map(service), ["", "spec.clusterIP! first"]);
    }

    #[test]
    fn a_claim_is_not_deleted_for_metadata_that_is_not_known_yet() {
        let new = Properties::from([("metadata".into(), Value::Unknown)]);
        assert_eq!(diff("core/v1:PersistentVolumeClaim", props! {}, new.clone(), Trial::Silent), "metadata");
        assert_eq!(diff("core/v1:Service", props! {}, new, Trial::Silent), "metadata!");
    }

    #[test]
    fn the_last_digit_of_a_large_integer_counts() {
        let id = |digits| props! { "spec": { "ids": [9007199254740992_u64] }, state::INTEGERS: { "/spec/ids/0": digits } };
        let (old, new) = (id("9007199254740992"), id("9007199254740993"));
        assert_eq!(state::to_object(&new)["spec"]["ids"][0], 9007199254740993_u64);
        assert_eq!(diff("a.test/v1:Widget", old, new, Trial::Silent), "spec.ids[0]");
    }

    #[test]
    fn an_unknown_spec_does_not_take_a_deployment_down() {
        let old = props! { "spec": { "selector": { "matchLabels": { "a": "b" } } } };
        let new = Properties::from([("spec".into(), Value::Unknown)]);
        assert_eq!(diff("apps/v1:Deployment", old, new, Trial::Silent), "spec");
    }

    #[test]
    fn only_a_real_move_replaces() {
        let within = |namespace: Json| props! { "metadata": { "name": "a", "namespace": namespace } };
        let moved = |kind, from, to| diff(kind, within(from), within(to), Trial::Silent);
        assert_eq!(moved("core/v1:ConfigMap", "shop".into(), "bar".into()), "metadata.namespace!");
        assert_eq!(moved("core/v1:ConfigMap", "shop".into(), Json::Null), "");
        assert_eq!(moved("core/v1:Namespace", Json::Null, "bar".into()), "");
    }

    #[test]
    fn keys_inside_a_secret_are_not_shown() {
        let secret = |key: &str| Properties::from([("data".into(), Value::secret(json!({ key: "x" })))]);
        assert_eq!(diff("core/v1:ConfigMap", secret("a"), secret("b"), Trial::Silent), "data");
    }
}
