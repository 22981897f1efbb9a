//! The changes of a step, as a reader wants them. What comes out holds no secret.

mod lists;
mod render;
mod strings;
mod value;
mod walk;

use std::collections::BTreeSet;

use plumb_core::diff::{PARTS, changed_paths};
use plumb_core::step::Step;
use plumb_core::urn::package_of;
use plumb_core::{Properties, PropertyPath, Resource, Value};

pub use self::render::Detail;
use self::value::Shown;
use self::walk::{Place, Walker};
use crate::conceal::{self, Concealed};
use crate::context::Context;
use crate::text::Line;

/// The API server changes these with every write.
const KUBERNETES_BOOKKEEPING: [&str; 4] = [
    "metadata.resourceVersion",
    "metadata.generation",
    "metadata.managedFields",
    r#"metadata.annotations["deployment.kubernetes.io/revision"]"#,
];

pub struct Change {
    /// Where it is, for a reader: `containers[name=web].image`.
    pub label: String,
    pub path: PropertyPath,
    body: Body,
    pub replaces: bool,
    /// The object was changed behind the program's back, and this puts it right.
    pub drift: bool,
}

enum Body {
    Added(Shown),
    Removed(Shown),
    Changed(Shown, Shown),
    /// A diff line by line, with its unchanged parts folded.
    Text {
        lines: Vec<Line>,
        added: usize,
        removed: usize,
    },
    /// A change that has no values to show, in words.
    Said(&'static str),
}

/// A set of paths that answers in logarithmic time whether one of them lies above or beneath another path.
struct Paths(BTreeSet<PropertyPath>);

impl Paths {
    fn changed(old: &Properties, new: &Properties) -> Self {
        Self(changed_paths(old, new).into_iter().map(|(path, _)| path).collect())
    }

    fn touches(&self, path: &PropertyPath) -> bool {
        self.0.range(path..).next().is_some_and(|next| path.covers(next))
            || (1..path.0.len()).any(|length| self.0.contains(&PropertyPath(path.0[..length].to_vec())))
    }
}

fn is_kubernetes(step: &Step) -> bool {
    package_of(step.urn.type_token()) == "kubernetes"
}

/// The paths that the provider says have changed, and those of them that force a replacement.
fn reported(step: &Step, sides: &Concealed) -> (Paths, Paths) {
    let detailed = || step.diff.detailed.iter().flatten();
    let mut all: BTreeSet<_> = detailed().map(|(path, _)| sides.visible_part(path)).collect();
    let mut replacing: BTreeSet<_> =
        detailed().filter(|(_, change)| change.replaces).map(|(path, _)| sides.visible_part(path)).collect();
    for (paths, keys) in [(&mut all, &step.diff.keys), (&mut replacing, &step.diff.replace_keys)] {
        let known = Paths(paths.clone());
        paths.extend(keys.iter().map(PropertyPath::root).filter(|root| !known.touches(root)));
    }
    let known = Paths(all.clone());
    all.extend(replacing.iter().filter(|path| !known.touches(path)).cloned());
    (Paths(all), Paths(replacing))
}

/// What an update or a replacement changes. `unrefreshed` is the resource as it was before this run read it.
pub fn of_inputs(step: &Step, unrefreshed: Option<&Resource>, context: &Context) -> Vec<Change> {
    let sides = Concealed::of(step, context.options.show_secrets);
    let (old, new) = (&sides.old, &sides.new);
    let (reported, replacing) = reported(step, &sides);
    let mut walker = Walker::new(context, &sides.hidden);
    for (key, old, new) in walk::pairs(&old.inputs, &new.inputs) {
        // The provider knows best which differences matter.
        let matters = match reported.0.is_empty() {
            true => !walk::is_internal(key),
            // A dynamic resource's code is among its internal keys. The Kubernetes provider's are only its notes.
            false => {
                reported.touches(&PropertyPath::root(key)) && !(walk::is_internal(key) && is_kubernetes(step))
            }
        };
        if matters {
            walker.compare(&Place::default().key(key), old, new);
        }
    }
    if let Some((before, after)) = unrefreshed.zip(step.new.as_deref()) {
        let edited = Paths::changed(&before.inputs, &after.inputs);
        walker.changes.iter_mut().for_each(|change| change.drift = !edited.touches(&change.path));
    }

    let differing = Paths::changed(&old.inputs, &new.inputs);
    for path in reported.0.iter().filter(|path| !differing.touches(path)) {
        let (place, first) = (Place::at(path), walker.changes.len());
        if let Some(live) = path.get(&old.outputs) {
            walker.compare(&place, Some(live), path.get(&new.inputs));
        }
        // An output that the program does not set may be the provider's own business, such as a renewal.
        let is_set = path.get(&new.inputs).is_some();
        walker.changes[first..].iter_mut().for_each(|change| change.drift = is_set);
        if walker.changes.len() == first {
            walker.push(&place, Body::Said("the provider reports a change"));
        }
    }
    walker.changes.iter_mut().for_each(|change| change.replaces = replacing.touches(&change.path));
    walker.changes
}

/// What a refresh or a read found to be different.
pub fn of_outputs(step: &Step, context: &Context) -> Vec<Change> {
    let sides = Concealed::of(step, context.options.show_secrets);
    let mut walker = Walker::new(context, &sides.hidden);
    walker.fields(&Place::default(), &sides.old.outputs, &sides.new.outputs);
    if is_kubernetes(step) {
        let bookkeeping = KUBERNETES_BOOKKEEPING.map(PropertyPath::parse_or_key);
        walker.changes.retain(|change| !bookkeeping.iter().any(|path| path.covers(&change.path)));
        // The status follows from the edit, which is what the reader looks for.
        let is_status = |change: &Change| change.path.root_key() == Some("status");
        if !walker.changes.iter().all(is_status) {
            walker.changes.retain(|change| !is_status(change));
        }
    }
    if walker.changes.is_empty() {
        walker.fields(&Place::default(), &sides.old.inputs, &sides.new.inputs);
    }
    walker.changes
}

/// What happens to one object inside a resource.
pub enum PartChange {
    Added,
    Removed,
    Changed(Vec<Change>),
}

/// The objects that the provider says change inside the resource, each under its kind and name.
pub fn of_parts(step: &Step, context: &Context) -> Vec<(String, PartChange)> {
    let Some(new) = step.new.as_ref().filter(|new| new.outputs.contains_key(PARTS)) else {
        return Vec::new();
    };
    let sides = Concealed::of(step, context.options.show_secrets);
    let Some(Value::Object(parts)) = sides.new.outputs.get(PARTS) else { return Vec::new() };
    // What `hideDiffs` hides of the inputs could be anywhere in the objects.
    let hidden = Vec::from_iter(new.hide_diff.first().map(|_| PropertyPath::default()));
    let change = |part: &Value| {
        let Value::Object(sides) = part else { return None };
        let side = |key| sides.get(key).filter(|side| !side.is_null());
        Some(match (side("old"), side("new")) {
            (None, _) => PartChange::Added,
            (_, None) => PartChange::Removed,
            (old, new) => {
                let mut walker = Walker::new(context, &hidden);
                walker.compare(&Place::default(), old, new);
                PartChange::Changed(walker.changes)
            }
        })
    };
    parts.iter().filter_map(|(label, part)| Some((context.shown(label), change(part)?))).collect()
}

/// How a stack's outputs change. Against no outputs, this lists them all.
pub fn of_properties(old: &Properties, new: &Properties, context: &Context) -> Vec<Change> {
    let (mut old, mut new) = (old.clone(), new.clone());
    if context.options.show_secrets {
        [&mut old, &mut new].into_iter().for_each(conceal::reveal);
    }
    let mut walker = Walker::new(context, &[]);
    walker.fields(&Place::default(), &old, &new);
    walker.changes
}

/// How many of the inputs that a step sets stay as they are.
pub fn unchanged_inputs(step: &Step, changes: &[Change]) -> usize {
    let changed: BTreeSet<_> = changes.iter().filter_map(|change| change.path.root_key()).collect();
    let is_unchanged = |(key, value): &(&String, &Value)| {
        !value.is_null() && !walk::is_internal(key) && !changed.contains(key.as_str())
    };
    step.new.iter().flat_map(|new| &new.inputs).filter(is_unchanged).count()
}
