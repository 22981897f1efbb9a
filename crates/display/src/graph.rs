//! A stack's resources and what they need, for Graphviz and for Mermaid.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;

use plumb_core::{Resource, Snapshot, Status, Urn};

use crate::text::printable;

/// From a resource to one that needs it, by their positions in the state.
struct Edge<'a> {
    from: usize,
    to: usize,
    /// The properties that carry the dependency.
    properties: Vec<&'a str>,
    /// It is a parent's or a provider's, and no value flows along it.
    is_structural: bool,
}

fn nodes(snapshot: &Snapshot) -> impl Iterator<Item = (usize, &Resource)> {
    snapshot
        .resources
        .iter()
        .map(|resource| &**resource)
        .filter(|node| !node.urn.is_default_provider())
        .enumerate()
}

fn edges(snapshot: &Snapshot) -> Vec<Edge<'_>> {
    let mut positions: HashMap<&Urn, usize> = HashMap::new();
    let mut edges = Vec::new();
    for (to, resource) in nodes(snapshot) {
        let mut own: BTreeMap<usize, Edge> = BTreeMap::new();
        let owners = resource.parent.iter().chain(resource.provider.iter().map(|provider| &provider.urn));
        let owners: Vec<_> = owners.collect();
        for (urn, &from) in resource.all_edges().filter_map(|urn| Some((urn, positions.get(urn)?))) {
            own.insert(from, Edge { from, to, properties: Vec::new(), is_structural: owners.contains(&urn) });
        }
        for (property, urns) in &resource.property_dependencies {
            for from in urns.iter().filter_map(|urn| positions.get(urn)) {
                own.entry(*from).and_modify(|edge| edge.properties.push(property));
            }
        }
        edges.extend(own.into_values());
        if resource.status != Status::Condemned || !positions.contains_key(&resource.urn) {
            positions.insert(&resource.urn, to);
        }
    }
    edges
}

fn name(resource: &Resource) -> String {
    let remark = if resource.status == Status::Condemned { " (to be deleted)" } else { "" };
    format!("{}{remark}", resource.urn.name())
}

/// What a user may add to a graph in Graphviz's language.
#[derive(Default, PartialEq)]
pub struct DotStyle {
    /// DOT that goes before the nodes, as it is.
    pub fragment: Option<String>,
    /// That of the edges from a parent or a provider.
    pub parent_color: Option<String>,
    /// That of all other edges.
    pub dependency_color: Option<String>,
}

/// The graph in Graphviz's language.
pub fn dot(snapshot: &Snapshot, style: &DotStyle) -> String {
    let mut text = String::from("digraph stack {\n    rankdir=LR;\n    node [shape=box, style=rounded];\n");
    let quoted = |color: &Option<String>| color.as_ref().map(|color| format!("\"{}\"", dot_text(color)));
    let parent_color = quoted(&style.parent_color).unwrap_or("gray".into());
    text.extend(quoted(&style.dependency_color).map(|color| format!("    edge [color={color}];\n")));
    text.extend(style.fragment.iter().map(|fragment| format!("{fragment}\n")));
    for (id, node) in nodes(snapshot) {
        let [name, kind, urn] = [&name(node), node.urn.type_token(), node.urn.as_str()].map(dot_text);
        let _ = writeln!(text, "    r{id} [label=\"{name}\\n{kind}\", tooltip=\"{urn}\"];");
    }
    for Edge { from, to, properties, is_structural } in edges(snapshot) {
        let attributes = match (properties.is_empty(), is_structural) {
            (false, _) => format!(" [label=\"{}\"]", dot_text(&properties.join(", "))),
            (true, true) => format!(" [style=dashed, color={parent_color}]"),
            (true, false) => String::new(),
        };
        let _ = writeln!(text, "    r{from} -> r{to}{attributes};");
    }
    text + "}\n"
}

pub(crate) fn dot_text(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// The graph as a Mermaid flowchart.
pub fn mermaid(snapshot: &Snapshot) -> String {
    let mut text = String::from("flowchart LR\n");
    for (id, node) in nodes(snapshot) {
        let [name, kind] = [&name(node), node.urn.type_token()].map(mermaid_text);
        let _ = writeln!(text, "    r{id}[\"{name}<br>{kind}\"]");
    }
    for Edge { from, to, properties, is_structural } in edges(snapshot) {
        let arrow = match (properties.is_empty(), is_structural) {
            (false, _) => format!("-->|\"{}\"|", mermaid_text(&properties.join(", "))),
            (true, true) => "-.->".into(),
            (true, false) => "-->".into(),
        };
        let _ = writeln!(text, "    r{from} {arrow} r{to}");
    }
    text
}

/// Mermaid reads HTML, Markdown, icons and formulas in a label, so nearly all punctuation goes by its number.
pub(crate) fn mermaid_text(text: &str) -> String {
    let escape = |(at, c): (usize, char)| match c.is_alphanumeric() || at > 0 && " -/,".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    printable(text).char_indices().map(escape).collect()
}
