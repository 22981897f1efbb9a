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
use super::names::{Id, Type};
use super::state::{self, FIELD_MANAGER, MARKER, is_unknown};
use super::{immutable, inputs, is_zero, quantity};

/// What the server said to a dry run of the update.
#[derive(Debug)]
pub enum Trial {
    /// There was no dry run, or it failed for a reason that says nothing of replacement.
    Silent,
    Accepted(Json),
    /// These fields may not change.
    Immutable(Vec<PropertyPath>),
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
        let mut changes = changed_paths(&state::properties(old.clone()), &state::properties(new.clone()));
        // An import's inputs hold the whole object, of which the program need not repeat everything.
        let imported =
            !request.old.outputs.contains_key(FIELD_MANAGER) && !request.old.inputs.contains_key(MARKER);
        let ignored: Vec<_> =
            request.ignore_changes.iter().map(|path| PropertyPath::parse_or_key(path)).collect();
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

    /// `mutable` is the provider's setting that updates any ConfigMap or Secret in place.
    pub fn decide(&self, trial: &Trial, mutable: bool) -> Diff {
        let changes: Vec<_> =
            self.changes.iter().filter(|change| !self.is_without_effect(change, trial)).collect();
        let by_rule = |change: &Change| is_identity(&change.0) || self.replaces(change, trial, mutable);
        let blamed = match trial {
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
        let mut diff = Diff::from_changes(detailed);
        diff.delete_before_replace = diff.replaces() && self.needs_its_name();
        diff
    }

    /// Whether a replacement has the same name, and so has to wait until the old object is gone.
    pub fn needs_its_name(&self) -> bool {
        !self.moves() && !self.has_generated_name()
    }

    fn has_generated_name(&self) -> bool {
        annotations::is_set(&self.new, AUTONAMED) || Id::of(&self.new).name.is_empty()
    }

    fn may_replace(&self) -> bool {
        !self.of.is_patch && !immutable::holds_data(&self.of.kind)
    }

    /// A dry run cannot show a removal while an earlier manager still owns the field, so those always count.
    fn is_without_effect(&self, (path, kind): &Change, trial: &Trial) -> bool {
        let Trial::Accepted(result) = trial else { return false };
        // Others may have put items in a list, so that an index of ours means nothing there.
        let list = path.0.iter().position(|segment| matches!(segment, Segment::Index(_)));
        let place = &path.0[..list.unwrap_or(path.0.len())];
        // A patch's point may be to own a field, whatever its value.
        *kind != ChangeKind::Delete && !self.of.is_patch && at(result, place) == at(&self.stored, place)
    }

    fn replaces(&self, (path, kind): &Change, trial: &Trial, mutable: bool) -> bool {
        if self.of.is_patch {
            return false;
        }
        let holds_settings = self.of.kind.is("ConfigMap") || self.of.kind.is("Secret");
        if holds_settings && matches!(path.root_key(), Some("data" | "binaryData" | "stringData")) {
            // A new name rolls the workloads that refer to it. Under a fixed one they would only lose the object.
            return self.stored["immutable"] == true || !mutable && self.has_generated_name();
        }
        if matches!(trial, Trial::Accepted(_)) && *kind != ChangeKind::Delete {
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
        let named = |mut inputs: Properties| {
            inputs.entry("metadata".into()).or_insert(json!({ "name": "a", "namespace": "shop" }).into());
            inputs
        };
        let (old, new) = (named(old), named(new));
        let mut outputs = old.clone();
        outputs.insert(FIELD_MANAGER.into(), "m".into());
        let urn = Urn::new("dev", "app", None, &format!("kubernetes:{kind}"), "a");
        let of = Type::of(&urn, &new).unwrap();
        let old = Stored { id: "shop/a", inputs: &old, outputs: &outputs };
        let request = DiffRequest { urn: &urn, old, inputs: &new, ignore_changes: &[] };
        let diff = Comparison::new(request, &of).decide(&trial, false);
        let paths = diff.detailed.iter().flatten();
        let paths = paths.map(|(path, change)| format!("{path}{}", if change.replaces { "!" } else { "" }));
        paths.chain(diff.delete_before_replace.then(|| "first".into())).collect::<Vec<_>>().join(" ")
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
        assert_eq!(diff("a.test/v1:Widget", size(1), size(2), refusal()), "spec.size! first");
        assert_eq!(diff("core/v1:PersistentVolumeClaim", size(1), size(2), refusal()), "spec.size");
        assert_eq!(diff("apps/v1:DeploymentPatch", size(1), size(2), refusal()), "spec.size");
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
