//! Field managers: ours, the ones that we succeed, and everybody else's.

use plumb_core::Properties;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::annotations::Options;
use super::state::{self, FIELD_MANAGER};
use super::{fields, items, text};

/// The names under which Pulumi's provider, and a create of ours that is no apply, write.
const PREDECESSORS: [&str; 3] = ["pulumi-kubernetes", "pulumi-kubernetes.exe", "pulumi-resource-kubernetes"];
pub const CREATOR: &str = PREDECESSORS[0];

/// The manager of a resource's applies. `unique` is any text that no other resource has.
pub fn choose(options: &Options, old_outputs: &Properties, unique: &str) -> String {
    let chosen = options.field_manager.as_deref().or(state::string(old_outputs, FIELD_MANAGER));
    chosen.map_or_else(|| format!("{CREATOR}-{}", hex::encode(&Sha256::digest(unique)[..4])), Into::into)
}

pub fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-")
}

/// Tools that write whole objects, which the resource has then imported.
const MAKERS: [&str; 5] =
    ["kubectl", "kubectl-create", "kubectl-client-side-apply", "helm", "before-first-apply"];

/// Which of an object's field managers are one resource's.
pub struct Lineage<'a> {
    pub manager: &'a str,
    /// The name under which it last wrote.
    pub former: Option<&'a str>,
    /// A patch has no claim to what made the object.
    pub whole: bool,
    /// The object is being taken from a release.
    pub from_helm: bool,
}

impl Lineage<'_> {
    fn is_current(&self, entry: &Json) -> bool {
        entry["manager"] == self.manager && entry["operation"] == "Apply"
    }

    fn is_ours(&self, entry: &Json) -> bool {
        let name = text(&entry["manager"]);
        // Pulumi's provider replaces a definition under a name of this form. An applier of that form may be a patch.
        let by_pulumi =
            PREDECESSORS.contains(&name) || name.starts_with(CREATOR) && entry["operation"] == "Update";
        entry["subresource"].is_null()
            && (name == self.manager
                || Some(name) == self.former
                || self.whole && (by_pulumi || self.from_helm && name == "helm"))
    }

    fn is_forerunner(&self, entry: &Json) -> bool {
        let is_maker = entry["subresource"].is_null() && MAKERS.contains(&text(&entry["manager"]));
        !self.is_current(entry) && (self.is_ours(entry) || self.whole && is_maker)
    }

    /// Whether this manager's fields are ours to take: it is an earlier self, the object's maker, or a person's edit.
    pub fn yields(&self, live: &Json, manager: &str) -> bool {
        self.whole && is_kubectl(manager)
            || entries(live).any(|entry| entry["manager"] == manager && self.is_forerunner(entry))
    }

    /// Whether a forerunner holds fields, which would keep an apply from removing them.
    pub fn shares_with_forerunner(&self, live: &Json) -> bool {
        entries(live).any(|entry| self.is_forerunner(entry))
    }

    /// The field sets of everybody else.
    pub fn sets_of_others<'j>(&self, live: &'j Json) -> Vec<&'j Json> {
        let others = entries(live).filter(|entry| !self.is_current(entry) && !self.is_forerunner(entry));
        others.map(|entry| &entry["fieldsV1"]).collect()
    }

    /// The object's `managedFields` with the fields of our earlier selves handed to `manager`, if it has any.
    ///
    /// An apply removes only the fields that nobody else owns, so what they wrote could never be removed otherwise.
    pub fn succession(&self, live: &Json) -> Option<Json> {
        let (ours, others): (Vec<_>, Vec<_>) = entries(live).partition(|entry| self.is_ours(entry));
        let mut heir = (*ours.iter().find(|entry| !self.is_current(entry))?).clone();
        ours.iter().for_each(|entry| merge(&mut heir["fieldsV1"], &entry["fieldsV1"]));
        heir["manager"] = self.manager.into();
        heir["operation"] = "Apply".into();
        Some(json!(others.into_iter().chain([&heir]).collect::<Vec<_>>()))
    }
}

fn entries(live: &Json) -> impl Iterator<Item = &Json> {
    items(&live["metadata"]["managedFields"]).iter()
}

fn merge(set: &mut Json, other: &Json) {
    for (member, inner) in fields(other) {
        if let Some(set) = set.as_object_mut() {
            merge(set.entry(member).or_insert_with(|| json!({})), inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn we_inherit_from_pulumi_and_from_nobody_else() {
        let entry = |manager, operation, set: Json| json!({ "manager": manager, "operation": operation, "fieldsV1": set });
        let (edit, patch) = (
            entry("kubectl-label", "Update", json!({ "f:metadata": {} })),
            entry("pulumi-kubernetes-0badcafe", "Apply", json!({ "f:data": { "f:d": {} } })),
        );
        let live = json!({ "metadata": { "managedFields": [
            entry("pulumi-kubernetes", "Update", json!({ "f:data": { "f:a": {} } })),
            entry("pulumi-kubernetes-0a1b2c3d", "Update", json!({ "f:data": { "f:b": {} } })),
            entry("us", "Apply", json!({ "f:data": { "f:c": {} } })),
            edit, patch,
        ] } });
        let us = Lineage { manager: "us", former: None, whole: true, from_helm: false };
        let all = json!({ "f:data": { "f:a": {}, "f:b": {}, "f:c": {} } });
        let after = json!([edit, patch, entry("us", "Apply", all)]);
        assert_eq!(us.succession(&live).unwrap(), after);
        assert_eq!(us.succession(&json!({ "metadata": { "managedFields": after } })), None);
        assert!(
            us.yields(&live, "pulumi-kubernetes-0a1b2c3d") && !us.yields(&live, "pulumi-kubernetes-0badcafe")
        );
        assert_eq!(Lineage { whole: false, ..us }.succession(&live), None);
    }
}
