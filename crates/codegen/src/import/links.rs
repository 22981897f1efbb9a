//! How the code of one imported resource names those that it depends on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use heck::ToSnakeCase;
use plumb_core::{Resource, Urn, Value};

/// The outputs, beside the id, by which one object names another.
const HANDLES: [&str; 2] = ["arn", "selfLink"];
/// The inputs that may equal another object's id by mere habit.
const LABELS: [&str; 4] = ["name", "description", "tags", "labels"];

#[derive(Default)]
pub struct Links {
    /// The resource and the output that each text stands for, by whether it is secret.
    handles: HashMap<(bool, String), (Urn, String)>,
    /// The ids that are names, which a program chose and may have given to other objects too.
    chosen: HashSet<String>,
    /// The dependencies that neither an input nor another dependency implies, so far.
    unspoken: BTreeSet<Urn>,
}

impl Links {
    /// `earlier` are the resources that are declared before it, with their places.
    pub fn of(resource: &Resource, earlier: &BTreeMap<&Urn, (usize, &Resource)>) -> Self {
        let mut needs: Vec<_> = resource.dependencies.iter().filter_map(|urn| earlier.get(urn)).collect();
        // An object's settings often share its id, and are declared after it.
        needs.sort_by_key(|(place, _)| std::cmp::Reverse(*place));
        let mut links =
            Self { unspoken: needs.iter().map(|(_, need)| need.urn.clone()).collect(), ..Self::default() };
        for (_, need) in needs {
            // An equal secret is no chance, and should follow its source when that is rotated.
            let outputs = need.outputs.iter().filter(|(name, value)| {
                !name.starts_with("__") && (value.is_secret() || HANDLES.contains(&name.as_str()))
            });
            let handles =
                outputs.filter_map(|(name, value)| Some((value.is_secret(), value.as_str()?, &**name)));
            for (is_secret, text, name) in handles.chain([(false, need.id_str(), "id")]) {
                links.handles.insert((is_secret, text.to_owned()), (need.urn.clone(), name.to_owned()));
            }
            let id = need.inputs.values().filter_map(Value::as_str).find(|text| *text == need.id_str());
            links.chosen.extend(id.map(str::to_owned));
            need.dependencies.iter().for_each(|implied| drop(links.unspoken.take(implied)));
        }
        links
    }

    /// What `value` stands for, where it lies in the input `input`.
    pub fn source_of(&mut self, value: &Value, input: &str) -> Option<(Urn, String)> {
        let text = value.as_str().filter(|text| text.len() > 2 && !LABELS.contains(&input))?;
        let source = self.handles.get(&(value.is_secret(), text.to_owned()))?.clone();
        if !value.is_secret() && self.chosen.contains(text) && !is_named_after(input, &source.0) {
            return None;
        }
        self.unspoken.remove(&source.0);
        Some(source)
    }

    /// Those that need a `dependsOn`, once all inputs have been written.
    pub fn unspoken(&self) -> &BTreeSet<Urn> {
        &self.unspoken
    }
}

/// Whether the input's name has the last word of the resource's type, as `targetBuckets` has of `S3Bucket`.
fn is_named_after(input: &str, resource: &Urn) -> bool {
    resource
        .type_token()
        .to_snake_case()
        .rsplit('_')
        .next()
        .is_some_and(|word| input.to_lowercase().contains(word))
}
