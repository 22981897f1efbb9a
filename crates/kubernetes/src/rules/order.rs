//! The order in which the objects of one manifest or chart are made.

use std::collections::{BTreeSet, HashMap};

use plumb_core::Diagnostic;
use serde_json::Value as Json;

use super::names::{Id, Kind};
use super::{annotations, pods, text};
use crate::codes;

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

#[derive(Debug, PartialEq)]
pub struct Placed {
    pub index: usize,
    /// The indexes of the objects that have to be ready first.
    pub after: BTreeSet<usize>,
}

/// Sorts objects so that each follows its namespace, its definition, and what its annotation names.
///
/// Objects that are waited for come as late as they can, so that what they need is under way before them.
pub fn sort(objects: &[Json]) -> Result<Vec<Placed>, Diagnostic> {
    let needs = needs(objects)?;
    let mut missing: Vec<_> = needs.iter().map(BTreeSet::len).collect();
    let mut needed_by = vec![Vec::new(); objects.len()];
    for (index, after) in needs.iter().enumerate() {
        after.iter().for_each(|needed| needed_by[*needed].push(index));
    }
    let ranked =
        |index: usize| (pods::has_pods(&objects[index]) || objects[index]["kind"] == "Ingress", index);
    let mut free: BTreeSet<_> = (0..objects.len()).filter(|index| missing[*index] == 0).map(ranked).collect();
    let mut sorted = Vec::new();
    while let Some((_, index)) = free.pop_first() {
        sorted.push(Placed { index, after: needs[index].clone() });
        for &next in &needed_by[index] {
            missing[next] -= 1;
            free.extend((missing[next] == 0).then(|| ranked(next)));
        }
    }
    match missing.iter().position(|count| *count > 0) {
        None => Ok(sorted),
        Some(stuck) => Err(fault(&objects[stuck], "waits for a circle of dependencies")),
    }
}

fn needs(objects: &[Json]) -> Result<Vec<BTreeSet<usize>>, Diagnostic> {
    let (mut by_reference, mut definitions) = (HashMap::new(), HashMap::new());
    for (index, object) in objects.iter().enumerate() {
        if by_reference.insert(reference(object), index).is_some() {
            return Err(fault(object, "is declared twice"));
        }
        if Kind::of(object).is("CustomResourceDefinition") {
            definitions
                .insert((text(&object["spec"]["group"]), text(&object["spec"]["names"]["kind"])), index);
        }
    }
    let needs_of = |object: &Json| {
        let kind = Kind::of(object);
        let namespace =
            Id::of(object).namespace.and_then(|name| by_reference.get(&format!("/Namespace/{name}")));
        let definition = definitions.get(&(kind.group.as_str(), kind.name.as_str()));
        let named = annotations::get(object, DEPENDS_ON).into_iter().flat_map(|list| list.split(','));
        let named = named.map(|name| {
            let absent = || fault(object, &format!("depends on `{name}`, which is not among these objects"));
            by_reference.get(name.trim()).copied().ok_or_else(absent)
        });
        namespace.into_iter().chain(definition).copied().map(Ok).chain(named).collect()
    };
    objects.iter().map(needs_of).collect()
}

/// How the annotation refers to an object.
fn reference(object: &Json) -> String {
    let (Kind { group, name: kind, .. }, Id { namespace, name }) = (Kind::of(object), Id::of(object));
    match namespace {
        Some(namespace) => format!("{group}/namespaces/{namespace}/{kind}/{name}"),
        None => format!("{group}/{kind}/{name}"),
    }
}

fn fault(object: &Json, problem: &str) -> Diagnostic {
    Diagnostic::error(codes::MANIFEST, format!("{} {} {problem}", text(&object["kind"]), Id::of(object)))
        .remedy(format!("correct the manifest, or its `{DEPENDS_ON}` annotations"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(api_version: &str, kind: &str, id: &str, depends_on: &str) -> Json {
        let mut object = Id::parse(id).unwrap().bare_object(&Kind::new(api_version, kind));
        object["metadata"]["annotations"] = json!({ DEPENDS_ON: depends_on });
        object["spec"] = json!({ "group": "a.test", "names": { "kind": "Widget" } });
        object
    }

    #[test]
    fn objects_follow_what_they_need() {
        let objects = [
            object("apps/v1", "Deployment", "shop/web", ""),
            object("a.test/v1", "Widget", "shop/w", "/namespaces/shop/ConfigMap/c"),
            object("v1", "ConfigMap", "shop/c", ""),
            object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.a.test", ""),
            object("v1", "Namespace", "shop", ""),
        ];
        let sorted = sort(&objects).unwrap();
        assert_eq!(sorted.iter().map(|placed| placed.index).collect::<Vec<_>>(), [3, 4, 2, 1, 0]);
        assert_eq!(sorted[3].after, [2, 3, 4].into());
    }

    #[test]
    fn circles_strangers_and_twins_are_refused() {
        let map = |depends_on| object("v1", "ConfigMap", "shop/c", depends_on);
        let problem = |objects: &[Json]| sort(objects).unwrap_err().message.clone();
        assert!(problem(&[map("/namespaces/shop/ConfigMap/c")]).contains("circle"));
        assert!(problem(&[map("/Namespace/x")]).contains("not among"));
        assert_eq!(problem(&[map(""), map("")]), "ConfigMap shop/c is declared twice");
    }
}
