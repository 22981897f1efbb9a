//! Finds a delete and a create that look like one resource under two names.

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::step::{Op, Step};
use plumb_core::{Resource, Urn, Value};

use crate::text::{Line, Tone};

/// Each delete of a group is compared with each create, so larger groups are passed over.
const MOST_COMPARISONS: usize = 2500;

type Pair<'a> = (&'a Resource, &'a Resource);

/// The lines to show under each delete that may be a rename.
pub fn hints<'a>(
    deleted: &[&'a Arc<Step>],
    created: &[&'a Arc<Step>],
    runtime: &str,
) -> HashMap<&'a Urn, Vec<Line>> {
    let old: Vec<_> =
        deleted.iter().filter(|step| step.op == Op::Delete).filter_map(|step| step.old.as_deref()).collect();
    let new: Vec<_> = created.iter().filter_map(|step| step.new.as_deref()).collect();
    // A move to another parent keeps the name, which settles it among many that are alike.
    let mut pairs: HashMap<&Urn, Pair> = HashMap::new();
    for by_name in [false, true] {
        pairs.extend(matches(&old, &new, by_name).into_iter().map(|pair| (&pair.0.urn, pair)));
    }
    let hinted = pairs.values().filter(|pair| !inherits_alias(**pair, &pairs));
    hinted.map(|(old, new)| (&old.urn, hint(&old.urn, &new.urn, runtime))).collect()
}

/// The pairs in which each is alike to the other and to no third.
fn matches<'a>(old: &[&'a Resource], new: &[&'a Resource], by_name: bool) -> Vec<Pair<'a>> {
    let mut groups: HashMap<_, [Vec<&Resource>; 2]> = HashMap::new();
    for (side, resources) in [old, new].into_iter().enumerate() {
        for resource in resources {
            let key = (resource.urn.type_token(), by_name.then(|| resource.urn.name()));
            groups.entry(key).or_default()[side].push(resource);
        }
    }
    let mut found = Vec::new();
    for [old, new] in groups.values().filter(|[old, new]| old.len() * new.len() <= MOST_COMPARISONS) {
        for &before in old {
            if let Some(after) = only(new.iter().filter(|after| alike(before, after)))
                && only(old.iter().filter(|other| alike(other, after))).is_some()
            {
                found.push((before, *after));
            }
        }
    }
    found
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn alike(old: &Resource, new: &Resource) -> bool {
    let names = (old.urn.name(), new.urn.name());
    old.role == new.role && alike_fields(&old.inputs, &new.inputs, names)
}

fn alike_fields(old: &plumb_core::Properties, new: &plumb_core::Properties, names: (&str, &str)) -> bool {
    old.keys().chain(new.keys().filter(|key| !old.contains_key(key))).all(|key| {
        let (old, new) = (old.get(key).unwrap_or(&Value::Null), new.get(key).unwrap_or(&Value::Null));
        key.starts_with("__") || alike_values(old, new, names)
    })
}

fn alike_values(old: &Value, new: &Value, names: (&str, &str)) -> bool {
    match (old.unwrapped(), new.unwrapped()) {
        (_, Value::Unknown) => true,
        (Value::Object(old), Value::Object(new)) => alike_fields(old, new, names),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| alike_values(old, new, names))
        }
        (Value::String(old), Value::String(new)) if is_generated(old, names.0) => is_generated(new, names.1),
        _ => old.same_content(new),
    }
}

/// Whether `text` reads like the name of a resource with a provider's random suffix.
fn is_generated(text: &str, name: &str) -> bool {
    let suffix = text.strip_prefix(name).map(|suffix| suffix.strip_prefix('-').unwrap_or(suffix));
    suffix.is_some_and(|suffix| {
        (6..=8).contains(&suffix.len()) && suffix.bytes().all(|b| b.is_ascii_hexdigit())
    })
}

/// Whether the alias on the parent covers this child too.
fn inherits_alias((old, new): Pair, pairs: &HashMap<&Urn, Pair>) -> bool {
    let Some((old_parent, new_parent)) = old.parent.as_ref().and_then(|parent| pairs.get(parent)) else {
        return false;
    };
    let suffix = new.urn.name().strip_prefix(new_parent.urn.name());
    let inherited =
        suffix.map_or(new.urn.name().to_owned(), |suffix| format!("{}{suffix}", old_parent.urn.name()));
    new.parent.as_ref() == Some(&new_parent.urn) && old.urn.name() == inherited
}

fn hint(old: &Urn, new: &Urn, runtime: &str) -> Vec<Line> {
    let lead = match old.name() == new.name() {
        true => Line::new(Tone::Hint, "looks like a move to another parent"),
        false => Line::new(Tone::Hint, "looks like a rename to ").with(Tone::Strong, new.name()),
    };
    let lead = lead.with(Tone::Hint, "; to keep the object, add to its options:");
    vec![lead, Line::new(Tone::Plain, alias(old, new, runtime)).indented(2)]
}

fn alias(old: &Urn, new: &Urn, runtime: &str) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let (name, urn) = (quoted(old.name()), quoted(old.as_str()));
    // An alias by name holds in every stack of the project, and one by URN only in this one.
    match (runtime, old.qualified_type() == new.qualified_type()) {
        ("nodejs" | "bun", true) => format!("aliases: [{{ name: {name} }}]"),
        ("python", true) => format!("aliases=[pulumi.Alias(name={name})]"),
        ("python", false) => format!("aliases=[{urn}]"),
        ("go", true) => format!("pulumi.Aliases([]pulumi.Alias{{{{Name: pulumi.String({name})}}}})"),
        ("go", false) => format!("pulumi.Aliases([]pulumi.Alias{{{{URN: pulumi.URN({urn})}}}})"),
        ("dotnet", true) => format!("Aliases = {{ new Alias {{ Name = {name} }} }}"),
        ("dotnet", false) => format!("Aliases = {{ new Alias {{ Urn = {urn} }} }}"),
        ("java", _) => format!(".aliases(Alias.withUrn({urn}))"),
        _ => format!("aliases: [{urn}]"),
    }
}
