//! Works out all that must not be shown of a step, which is more than what carries a secret mark.

use plumb_core::path::Segment;
use plumb_core::step::Step;
use plumb_core::{Properties, PropertyPath, Resource, Value};

/// The properties of a resource, with a secret mark on everything that is not to be shown.
#[derive(Default)]
pub struct Side {
    pub inputs: Properties,
    pub outputs: Properties,
}

/// Both sides of a step. What is secret on one side is secret on the other.
pub struct Concealed {
    pub old: Side,
    pub new: Side,
    /// The paths of `hideDiffs`. They are marked like secrets, even when secrets are shown.
    pub hidden: Vec<PropertyPath>,
}

impl Concealed {
    pub fn of(step: &Step, show_secrets: bool) -> Self {
        let resources = || step.old.iter().chain(&step.new);
        let side = |resource: Option<&Resource>| {
            let copy = |resource: &Resource| Side {
                inputs: resource.inputs.clone(),
                outputs: resource.outputs.clone(),
            };
            resource.map(copy).unwrap_or_default()
        };
        let hidden = resources().flat_map(|resource| &*resource.hide_diff);
        let mut both = Self {
            old: side(step.old.as_deref()),
            new: side(step.new.as_deref()),
            hidden: hidden.map(|path| PropertyPath::parse_or_key(path)).collect(),
        };
        let mut marked = both.hidden.clone();
        if show_secrets {
            both.sets().into_iter().for_each(reveal);
        } else {
            both.share_secrecy();
            let named = resources().flat_map(|resource| &resource.additional_secret_outputs);
            marked.extend(named.map(PropertyPath::root));
        }
        for properties in both.sets() {
            marked.iter().for_each(|path| mark_fields(properties, &path.0));
        }
        both
    }

    fn sets(&mut self) -> [&mut Properties; 4] {
        [&mut self.old.inputs, &mut self.old.outputs, &mut self.new.inputs, &mut self.new.outputs]
    }

    fn share_secrecy(&mut self) {
        // A preview may have no new outputs, so the old ones speak for both sides.
        for (inputs, outputs) in
            [(&mut self.old.inputs, &self.old.outputs), (&mut self.new.inputs, &self.new.outputs)]
        {
            follow(inputs, outputs);
        }
        follow(&mut self.new.inputs, &self.old.inputs);
        follow(&mut self.old.inputs, &self.new.inputs);
        follow(&mut self.new.inputs, &self.old.outputs);
        for side in [&mut self.old, &mut self.new] {
            plumb_core::value::inherit_secrecy(&mut side.outputs, &side.inputs);
        }
        follow(&mut self.new.outputs, &self.old.outputs);
        follow(&mut self.old.outputs, &self.new.outputs);
    }

    /// `path`, cut where it enters a secret on either side, since a secret map's keys are secret too.
    pub fn visible_part(&self, path: &PropertyPath) -> PropertyPath {
        [&self.old.inputs, &self.old.outputs, &self.new.inputs, &self.new.outputs]
            .into_iter()
            .filter_map(|properties| path.outermost_secret(properties))
            .min_by_key(|prefix| prefix.0.len())
            .unwrap_or_else(|| path.clone())
    }
}

pub fn reveal(properties: &mut Properties) {
    properties.values_mut().for_each(|value| *value = std::mem::take(value).revealed());
}

/// Marks each part of `target` whose counterpart in `source` is secret.
fn follow(target: &mut Properties, source: &Properties) {
    for (key, source) in source {
        if let Some(value) = target.get_mut(key) {
            follow_value(value, source);
        }
    }
}

fn follow_value(value: &mut Value, source: &Value) {
    match (&mut *value, source) {
        (Value::Object(fields), Value::Object(sources)) => follow(fields, sources),
        // One secret in a list of inputs makes the whole list of outputs secret. That is no reason to hide the rest.
        (Value::Array(items), Value::Secret(_)) if items.iter().any(Value::contains_secret) => {}
        (Value::Array(items), Value::Array(sources)) if !items.iter().any(Value::contains_secret) => {
            items.iter_mut().zip(sources).for_each(|(item, source)| follow_value(item, source));
        }
        (_, Value::Secret(_)) => mark(value, &[]),
        _ => {}
    }
}

fn mark_fields(fields: &mut Properties, path: &[Segment]) {
    match path.split_first() {
        Some((Segment::Key(key), rest)) => {
            fields.get_mut(key).into_iter().for_each(|value| mark(value, rest))
        }
        Some((Segment::Any, rest)) => fields.values_mut().for_each(|value| mark(value, rest)),
        _ => {}
    }
}

fn mark(value: &mut Value, path: &[Segment]) {
    match (&mut *value, path) {
        (Value::Null | Value::Unknown, _) => {}
        (_, []) => *value = Value::secret(std::mem::take(value)),
        (Value::Object(fields), _) => mark_fields(fields, path),
        (Value::Array(items), [Segment::Any, rest @ ..]) => {
            items.iter_mut().for_each(|item| mark(item, rest))
        }
        (Value::Array(items), [Segment::Index(index), rest @ ..]) => {
            items.get_mut(*index).into_iter().for_each(|item| mark(item, rest));
        }
        _ => {}
    }
}
