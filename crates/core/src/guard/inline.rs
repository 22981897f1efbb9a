//! Nothing has two owners, where the elements of an inline list carry the ids of the objects that they stand for.

use crate::{Properties, PropertyPath, Resource, Value};

/// A live element of a parent's list that a resource of its own manages.
#[derive(Clone, Debug, PartialEq)]
pub struct Foreign {
    /// The list that holds it.
    pub list: PropertyPath,
    /// The id of its object.
    pub id: String,
    /// The element as it was read.
    pub element: Value,
}

/// The paths of the lists among `inputs`, through objects but not through other lists.
pub fn lists(inputs: &Properties) -> Vec<PropertyPath> {
    fn collect(at: &PropertyPath, fields: &Properties, found: &mut Vec<PropertyPath>) {
        for (key, value) in fields.iter().filter(|(key, _)| !key.starts_with("__")) {
            match value.unwrapped() {
                Value::Array(_) => found.push(at.key(key)),
                Value::Object(inner) => collect(&at.key(key), inner, found),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    collect(&PropertyPath::default(), inputs, &mut found);
    found
}

fn text<'a>(element: &'a Value, key: &str) -> Option<&'a str> {
    element.as_object()?.get(key)?.as_str().filter(|text| !text.is_empty())
}

fn elements<'a>(list: &PropertyPath, properties: &'a Properties) -> &'a [Value] {
    list.get(properties).and_then(Value::as_array).unwrap_or_default()
}

/// Whether the program's own list has an element for the same object as `live`.
pub fn is_declared(list: &PropertyPath, inputs: &Properties, live: &Value) -> bool {
    let same = |own: &Value, key| {
        text(own, key).zip(text(live, key)).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    elements(list, inputs).iter().any(|own| same(own, "id") || same(own, "name"))
}

/// Whether `other` lives inside `parent`. A list of mere references, such as a machine's disks, points the other way.
pub fn is_child_of(other: &Resource, parent: &Resource) -> bool {
    let beneath = other.id_str().to_lowercase().starts_with(&format!("{}/", parent.id_str().to_lowercase()));
    let points_at_it = || {
        let mut pointers =
            other.inputs.iter().filter(|(key, _)| *key != "name").filter_map(|(_, value)| value.as_str());
        pointers.any(|pointer| super::pairs::names_of(parent).any(|name| name == pointer))
    };
    other.urn != parent.urn && (beneath || other.edges().any(|urn| *urn == parent.urn) || points_at_it())
}

/// The elements of `live` that sending `inputs` would drop, and whose ids pass `is_childs`.
pub fn foreign_elements(
    inputs: &Properties,
    live: &Properties,
    is_childs: impl Fn(&str) -> bool,
) -> Vec<Foreign> {
    let mut found = Vec::new();
    for list in lists(inputs) {
        let secret = list.crosses_secret(live);
        for element in elements(&list, live) {
            if let Some(id) =
                text(element, "id").filter(|id| is_childs(id) && !is_declared(&list, inputs, element))
            {
                let element = if secret { Value::secret(element.clone()) } else { element.clone() };
                found.push(Foreign { list: list.clone(), id: id.to_owned(), element });
            }
        }
    }
    found
}

/// Adds an element to its list in `inputs`.
pub fn keep(inputs: &mut Properties, foreign: Foreign) {
    if let Some(Value::Array(items)) = foreign.list.get_mut(inputs).map(Value::unwrapped_mut) {
        items.push(foreign.element);
    }
}

/// Takes an element out of its list, so that a diff does not count it as a change of the parent's.
pub fn hide(properties: &mut Properties, foreign: &Foreign) {
    if let Some(Value::Array(items)) = foreign.list.get_mut(properties).map(Value::unwrapped_mut) {
        let name = text(&foreign.element, "name");
        items.retain(|item| {
            text(item, "id").map_or(name.is_none() || text(item, "name") != name, |id| id != foreign.id)
        });
    }
}

/// Whether `parent` now declares inline the object that the standalone resource `child` used to manage.
pub fn has_taken_over(parent: &Resource, child: &Resource) -> bool {
    let is_child =
        |element: &&Value| text(element, "id").is_some_and(|id| id.eq_ignore_ascii_case(child.id_str()));
    is_child_of(child, parent)
        && lists(&parent.inputs)
            .iter()
            .filter(|list| !crate::ignore::is_ignored(list, &parent.ignore_changes))
            .any(|list| {
                elements(list, &parent.outputs)
                    .iter()
                    .filter(is_child)
                    .any(|live| is_declared(list, &parent.inputs, live))
            })
}

/// Whether the live elements of `list` can be told apart by their ids.
pub fn has_ids(list: &PropertyPath, live: &Properties) -> bool {
    let elements = elements(list, live);
    !elements.is_empty() && elements.iter().all(|element| text(element, "id").is_some())
}
