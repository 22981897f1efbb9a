//! Stacks and what they need of each other, as text, for Graphviz and for Mermaid.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use crate::graph::{dot_text, mermaid_text};
use crate::text::printable;

/// A stack in the graph.
pub struct Node {
    /// As `project/stack`.
    pub name: String,
    /// Its project's folder.
    pub folder: String,
    /// Whether its state holds anything.
    pub is_deployed: bool,
    /// What it needs. Those stacks need not be nodes.
    pub needs: Vec<Need>,
}

/// An edge to a stack that is needed.
pub struct Need {
    /// As `project/stack`.
    pub name: String,
    /// No reference reads it.
    pub is_declared: bool,
    /// The outputs that have changed since they were read.
    pub stale: Vec<String>,
}

impl Node {
    fn remark(&self) -> Option<&'static str> {
        let is_stale = self.needs.iter().any(|need| !need.stale.is_empty());
        if self.is_deployed { is_stale.then_some("stale") } else { Some("not deployed") }
    }
}

/// An indented list.
pub fn text(nodes: &[Node]) -> String {
    let mut lines = Vec::new();
    for node in nodes {
        let remark = node.remark().map(|remark| format!("  ({remark})")).unwrap_or_default();
        lines.push(format!("{}  ./{}{remark}", node.name, node.folder));
        for need in &node.needs {
            let changed = if need.stale.is_empty() {
                String::new()
            } else {
                format!("  (changed since: {})", need.stale.join(", "))
            };
            lines.push(format!(
                "    {} {}{changed}",
                if need.is_declared { "follows" } else { "reads" },
                need.name
            ));
        }
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// Each stack's number and label, with those that are only needed.
fn labels(nodes: &[Node]) -> BTreeMap<&str, (usize, String)> {
    let own = nodes.iter().map(|node| (&node.name, node.remark()));
    let needed = nodes.iter().flat_map(|node| &node.needs).map(|need| (&need.name, Some("elsewhere")));
    let mut labels = BTreeMap::new();
    for (name, remark) in own.chain(needed) {
        let entry = (labels.len(), remark.map_or(name.clone(), |remark| format!("{name} ({remark})")));
        labels.entry(name.as_str()).or_insert(entry);
    }
    labels
}

fn draw(
    nodes: &[Node],
    node: impl Fn(usize, &str) -> String,
    edge: impl Fn(usize, usize, &Need) -> String,
) -> String {
    let (labels, mut text) = (labels(nodes), String::new());
    labels.values().for_each(|(id, label)| _ = writeln!(text, "    {}", node(*id, label)));
    for (to, need) in nodes.iter().flat_map(|own| own.needs.iter().map(|need| (labels[&*own.name].0, need))) {
        let _ = writeln!(text, "    {}", edge(labels[&*need.name].0, to, need));
    }
    text
}

/// The graph in Graphviz's language.
pub fn dot(nodes: &[Node]) -> String {
    let edge = |from, to, need: &Need| {
        let attributes = match (need.stale.is_empty(), need.is_declared) {
            (false, _) => format!(" [color=red, label=\"{}\"]", dot_text(&need.stale.join(", "))),
            (true, true) => " [style=dashed]".into(),
            (true, false) => String::new(),
        };
        format!("s{from} -> s{to}{attributes};")
    };
    let body = draw(nodes, |id, label| format!("s{id} [label=\"{}\"];", dot_text(label)), edge);
    format!("digraph stacks {{\n    rankdir=LR;\n    node [shape=box, style=rounded];\n{body}}}\n")
}

/// The graph as a Mermaid flowchart.
pub fn mermaid(nodes: &[Node]) -> String {
    let edge = |from, to, need: &Need| match (need.stale.is_empty(), need.is_declared) {
        (false, _) => format!("s{from} ==>|\"{}\"| s{to}", mermaid_text(&need.stale.join(", "))),
        (true, true) => format!("s{from} -.-> s{to}"),
        (true, false) => format!("s{from} --> s{to}"),
    };
    format!("flowchart LR\n{}", draw(nodes, |id, label| format!("s{id}[\"{}\"]", mermaid_text(label)), edge))
}
