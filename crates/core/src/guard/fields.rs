//! Nothing is silently dropped: inputs are checked against the provider's schema.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::path::Segment;
use crate::schema::{Fields, Schema, Shape};
use crate::{Diagnostic, Properties, PropertyPath, Value, codes};

/// How far a misplaced field's home is looked for, in levels and in objects.
const SEARCH_DEPTH: usize = 8;
const SEARCH_OBJECTS: usize = 2000;
/// A chain of names or unions that consumes no value is cut off here.
const MAX_INDIRECTIONS: usize = 32;

/// An input that the schema does not have.
#[derive(Clone, Debug, PartialEq)]
pub struct UnknownField {
    /// Where it is.
    pub path: PropertyPath,
    /// The field of the same object that is spelt most like it.
    pub nearest: Option<String>,
    /// The closest place that has a field of this name.
    pub belongs: Option<PropertyPath>,
}

/// The fields of `inputs` that `fields` lacks. Nulls, unknowns, maps, free-form values and `__` keys pass.
pub fn unknown_fields(schema: &dyn Schema, fields: &Fields, inputs: &Properties) -> Vec<UnknownField> {
    let mut walk = Walk { schema, memo: HashMap::new(), unions: 0 };
    let strays = walk.object(fields, inputs);
    let explain = |stray: Stray| {
        let path = PropertyPath(stray.reversed_path.into_iter().rev().collect());
        // Advice is given only where following it neither turns the meaning round nor overwrites another value.
        let is_on_the_way = |segment: &Segment| {
            path.0.contains(segment) || !matches!(segment, Segment::Key(key) if may_invert("", key))
        };
        let belongs = home_of(schema, fields, &path)
            .filter(|home| home.0.iter().all(is_on_the_way) && home.get(inputs).is_none());
        UnknownField { belongs, path, nearest: stray.nearest }
    };
    strays.into_iter().map(explain).collect()
}

impl UnknownField {
    /// `inputs` says which keys lie inside a secret, and so may not be shown.
    pub fn diagnostic(&self, type_token: &str, inputs: &Properties) -> Diagnostic {
        let shown = self.path.public_part(inputs);
        let message = if shown.0.len() < self.path.0.len() {
            format!("the secret `{shown}` has a field that {type_token} does not know")
        } else {
            format!("{type_token} has no field `{shown}`")
        };
        // A map's keys on the way to the field's home may be secret as well.
        let belongs = self.belongs.as_ref().filter(|_| shown.0.len() + 1 >= self.path.0.len());
        let remedy = match (belongs, &self.nearest) {
            (Some(home), Some(nearest)) => format!("move it to `{home}`, or did you mean `{nearest}`?"),
            (Some(home), None) => format!("move it to `{home}`"),
            (None, Some(nearest)) => format!("did you mean `{nearest}`?"),
            (None, None) => "remove it, or use a version of the provider that has it".to_owned(),
        };
        Diagnostic::error(codes::UNKNOWN_FIELD, message).at_path(shown).remedy(remedy)
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest_spelling<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = fold(word);
    let allowed = (word.chars().count() / 3).clamp(1, 3);
    let close = candidates.into_iter().filter_map(|candidate| {
        let folded = fold(candidate);
        (folded.len().abs_diff(word.len()) <= allowed)
            .then(|| (strsim::osa_distance(&word, &folded), candidate))
    });
    close.filter(|(distance, _)| *distance <= allowed).min().map(|(_, candidate)| candidate)
}

/// Takes out of `value` the fields that `shape` lacks, so that an output can be sent as an input.
pub fn reduce_to(schema: &dyn Schema, shape: &Shape, value: &mut Value) {
    let mut wrapped = Properties::from([(String::new(), std::mem::take(value))]);
    let strays = Walk { schema, memo: HashMap::new(), unions: 0 }
        .object(&[(String::new(), shape.clone())].into(), &wrapped);
    for stray in strays {
        PropertyPath(stray.reversed_path.into_iter().rev().collect()).remove(&mut wrapped);
    }
    *value = wrapped.into_values().next().unwrap_or_default();
}

/// The shape at `path`, where the schema leaves no doubt of it.
pub fn shape_at(schema: &dyn Schema, fields: &Fields, path: &PropertyPath) -> Option<Shape> {
    let root = fields.get(path.root_key()?)?.clone();
    path.0[1..].iter().try_fold(root, |shape, segment| match (resolved(schema, shape)?, segment) {
        (Shape::Object(mut fields), Segment::Key(key)) => fields.remove(key),
        (Shape::Map(inner), Segment::Key(_)) | (Shape::List(inner), Segment::Index(_)) => Some(*inner),
        _ => None,
    })
}

fn resolved(schema: &dyn Schema, shape: Shape) -> Option<Shape> {
    match shape {
        Shape::Named(token) => schema.named(&token).map(|shape| (*shape).clone()),
        other => Some(other),
    }
}

#[derive(Clone)]
struct Stray {
    /// Built from the leaf up, so that inputs without a fault cost no paths.
    reversed_path: Vec<Segment>,
    nearest: Option<String>,
}

/// Clouds take a mix of the fields of a union's variants, so a field is stray only if every variant lacks it.
fn stray_in_all(variants: &[Vec<Stray>]) -> Vec<Stray> {
    let mut found: Vec<Stray> = Vec::new();
    for stray in variants.iter().flatten() {
        let lacks_it = |strays: &Vec<Stray>| {
            strays.iter().any(|other| stray.reversed_path.ends_with(&other.reversed_path))
        };
        match found.iter_mut().find(|other| other.reversed_path == stray.reversed_path) {
            Some(same) => same.nearest = same.nearest.take().or(stray.nearest.clone()),
            None => found.extend(variants.iter().all(lacks_it).then(|| stray.clone())),
        }
    }
    found
}

/// Whether the field `to` may mean the opposite of `from`, as `NotAction` does of `Action`.
fn may_invert(from: &str, to: &str) -> bool {
    const NEGATIONS: [&str; 10] =
        ["not", "no", "non", "deny", "denied", "exclude", "except", "disable", "un", "ignore"];
    let is_negated = |key: &str| {
        let starts =
            |word: &&str| key.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let is_word = |word: &&str| {
            word.len() > 3 || *word == "un" || !key[word.len()..].starts_with(char::is_lowercase)
        };
        NEGATIONS.into_iter().filter(starts).any(|word| is_word(&word))
    };
    is_negated(from) != is_negated(to)
}

struct Walk<'a> {
    schema: &'a dyn Schema,
    /// Results under a union, by value and type. Without it, nested unions would take exponential time.
    memo: HashMap<(*const Value, String), Option<Vec<Stray>>>,
    unions: usize,
}

impl Walk<'_> {
    fn object(&mut self, fields: &Fields, object: &Properties) -> Vec<Stray> {
        let mut strays = Vec::new();
        for (key, value) in object.iter().filter(|(key, value)| !key.starts_with("__") && !value.is_null()) {
            match fields.get(key) {
                Some(shape) => self.descend(shape, value, || Segment::Key(key.clone()), &mut strays),
                None => strays.push(Stray {
                    reversed_path: vec![Segment::Key(key.clone())],
                    nearest: nearest_spelling(
                        key,
                        fields
                            .keys()
                            .filter(|field| !object.contains_key(field) && !may_invert(key, field))
                            .map(String::as_str),
                    )
                    .map(str::to_owned),
                }),
            }
        }
        strays
    }

    fn descend(
        &mut self,
        shape: &Shape,
        value: &Value,
        segment: impl Fn() -> Segment,
        strays: &mut Vec<Stray>,
    ) {
        if matches!(value.unwrapped(), Value::Object(_) | Value::Array(_)) {
            for mut stray in self.value(shape, value.unwrapped(), 0).unwrap_or_default() {
                stray.reversed_path.push(segment());
                strays.push(stray);
            }
        }
    }

    /// `None` if the value is of another kind than the shape, which is the provider's to judge.
    fn value(&mut self, shape: &Shape, value: &Value, indirections: usize) -> Option<Vec<Stray>> {
        let mut strays = Vec::new();
        match (shape, value) {
            _ if indirections > MAX_INDIRECTIONS => {}
            (Shape::Any, _) => {}
            (Shape::Named(token), _) => return self.named(token, value, indirections),
            (Shape::Object(fields), Value::Object(object)) => return Some(self.object(fields, object)),
            (Shape::List(inner), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.descend(inner, item, || Segment::Index(index), &mut strays);
                }
            }
            (Shape::Map(inner), Value::Object(object)) => {
                for (key, item) in object {
                    self.descend(inner, item, || Segment::Key(key.clone()), &mut strays);
                }
            }
            (Shape::OneOf(variants), _) => {
                self.unions += 1;
                let fits = variants.iter().filter_map(|variant| self.value(variant, value, indirections + 1));
                let fits: Vec<_> = fits.collect();
                self.unions -= 1;
                return (!fits.is_empty()).then(|| stray_in_all(&fits));
            }
            _ => return None,
        }
        Some(strays)
    }

    fn named(&mut self, token: &str, value: &Value, indirections: usize) -> Option<Vec<Stray>> {
        let Some(shape) = self.schema.named(token) else { return Some(Vec::new()) };
        if self.unions == 0 {
            return self.value(&shape, value, indirections + 1);
        }
        let key = (std::ptr::from_ref(value), token.to_owned());
        if let Some(known) = self.memo.get(&key) {
            return known.clone();
        }
        let found = self.value(&shape, value, indirections + 1);
        self.memo.insert(key, found.clone());
        found
    }
}

/// Looks beneath the object that holds the stray field, then beneath each object above it.
fn home_of(schema: &dyn Schema, fields: &Fields, stray: &PropertyPath) -> Option<PropertyPath> {
    let (Segment::Key(name), above) = stray.0.split_last()? else { return None };
    let mut seen = HashSet::new();
    (0..=above.len()).rev().find_map(|length| {
        let start = PropertyPath(above[..length].to_vec());
        let shape =
            if length == 0 { Shape::Object(fields.clone()) } else { shape_at(schema, fields, &start)? };
        search(schema, start, shape, name, &mut seen)
    })
}

fn search(
    schema: &dyn Schema,
    start: PropertyPath,
    shape: Shape,
    name: &str,
    seen: &mut HashSet<String>,
) -> Option<PropertyPath> {
    let deepest = start.0.len() + SEARCH_DEPTH;
    let mut queue = VecDeque::from([(start, shape)]);
    while let Some((path, shape)) = queue.pop_front().filter(|_| seen.len() < SEARCH_OBJECTS) {
        match shape {
            _ if path.0.len() > deepest => {}
            Shape::Named(token) if seen.insert(token.clone()) => {
                resolved(schema, Shape::Named(token))
                    .into_iter()
                    .for_each(|shape| queue.push_front((path.clone(), shape)));
            }
            Shape::Object(fields) if fields.contains_key(name) => return Some(path.key(name)),
            Shape::Object(fields) => {
                queue.extend(fields.into_iter().map(|(key, shape)| (path.key(key), shape)))
            }
            Shape::List(inner) | Shape::Map(inner) => queue.push_front((path.join(Segment::Any), *inner)),
            Shape::OneOf(variants) => {
                queue.extend(variants.into_iter().map(|variant| (path.clone(), variant)))
            }
            Shape::Named(_) | Shape::Any | Shape::Text | Shape::Leaf => {}
        }
    }
    None
}
