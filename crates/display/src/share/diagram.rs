//! The page's dependency graph: what changes and its neighbours, in columns from what is needed to what needs it.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write as _;

use plumb_core::Urn;

use super::html::{class, escaped};
use crate::review::{Entry, Kind, subject};
use crate::text::{Line, Tone};

/// A picture of more cannot be read.
const MOST_NODES: usize = 200;
const NODE: (usize, usize) = (200, 44);
const CELL: (usize, usize) = (250, 56);
const MARGIN: usize = 4;

/// The position of an entry on the page, which is also its id there.
type Id = usize;
/// From what is needed to what needs it.
type Edge = (Id, Id);

pub fn section(entries: &[(Kind, &Entry)]) -> String {
    let edges = edges(entries);
    let changes = |id: Id| entries[id].0 != Kind::Same;
    let linked = edges.iter().filter(|(from, to)| changes(*from) || changes(*to));
    // Entries are in order of danger, so it is the harmless ones that are cut.
    let wanted: BTreeSet<Id> = linked.flat_map(|(from, to)| [*from, *to]).collect();
    let nodes: BTreeSet<Id> = wanted.iter().copied().take(MOST_NODES).collect();
    if nodes.is_empty() {
        return String::new();
    }
    let edges: Vec<_> =
        edges.into_iter().filter(|(from, to)| nodes.contains(from) && nodes.contains(to)).collect();
    let places = lay_out(&nodes, &edges);

    let mut svg = String::new();
    for (from, to) in &edges {
        let ((x1, y1), (x2, y2)) = (places[from], places[to]);
        let (x1, y1, y2) = (x1 + NODE.0, y1 + NODE.1 / 2, y2 + NODE.1 / 2);
        let bend = (x1 + x2) / 2;
        let curve = format!("M{x1} {y1}C{bend} {y1} {bend} {y2} {x2} {y2}");
        let _ = writeln!(svg, "<path data-ends=\"r{from} r{to}\" d=\"{curve}\" marker-end=\"url(#arrow)\"/>");
    }
    nodes.iter().for_each(|id| svg.push_str(&node(*id, entries[*id], places[id])));

    let width = places.values().map(|(x, _)| x + NODE.0 + MARGIN).max().unwrap_or(0);
    let height = places.values().map(|(_, y)| y + NODE.1 + MARGIN).max().unwrap_or(0);
    let cut = match wanted.len() > nodes.len() {
        true => format!(" Only the first {} of {} are drawn.", nodes.len(), wanted.len()),
        false => String::new(),
    };
    format!(
        r#"<section id="graph"><h2>Dependency graph</h2>
<p>What changes, and its neighbours. An arrow leads from a resource to one that needs it.{cut}</p>
<div><svg width="{width}" height="{height}" role="group" aria-label="Dependency graph">
<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><polygon points="0,0 8,4 0,8"/></marker>
{svg}</svg></div></section>
"#
    )
}

fn edges(entries: &[(Kind, &Entry)]) -> BTreeSet<Edge> {
    // A resource that has drifted has a second entry, which says what becomes of it.
    let mut ids: HashMap<&Urn, Id> = HashMap::new();
    for (id, (_, entry)) in
        entries.iter().enumerate().filter(|(_, (_, entry))| !entry.step.urn.is_root_stack())
    {
        let known = ids.entry(&entry.step.urn).or_insert(id);
        if entries[*known].0 == Kind::Drift && entries[id].0 != Kind::Same {
            *known = id;
        }
    }
    let mut edges = BTreeSet::new();
    for &to in ids.values() {
        let needed = subject(entries[to].1.step).into_iter().flat_map(|resource| resource.all_edges());
        edges.extend(needed.filter_map(|urn| ids.get(urn)).map(|&from| (from, to)));
    }
    edges
}

/// The top left corner of each node. A node stands one column after all that it needs, and near their rows.
fn lay_out(nodes: &BTreeSet<Id>, edges: &[Edge]) -> HashMap<Id, (usize, usize)> {
    let mut needs: HashMap<Id, Vec<Id>> = HashMap::new();
    edges.iter().for_each(|(from, to)| needs.entry(*to).or_default().push(*from));
    let needed = |id: &Id| needs.get(id).into_iter().flatten();

    let (mut places, mut rest) = (HashMap::new(), Vec::from_iter(nodes.iter().copied()));
    for column in 0..nodes.len() {
        let is_ready = |id: &Id| needed(id).all(|need| places.contains_key(need));
        let (mut ready, mut later): (Vec<_>, Vec<_>) = rest.into_iter().partition(is_ready);
        // Old and new dependencies together can form a cycle.
        if ready.is_empty() {
            std::mem::swap(&mut ready, &mut later);
        }
        let top =
            |id: &Id| needed(id).filter_map(|need| places.get(need)).map(|(_, y): &(usize, usize)| *y).min();
        let mut ready: Vec<_> = ready.into_iter().map(|id| (top(&id).unwrap_or(MARGIN), id)).collect();
        ready.sort_unstable();
        let mut free = MARGIN;
        for (wanted, id) in ready {
            places.insert(id, (MARGIN + column * CELL.0, wanted.max(free)));
            free = wanted.max(free) + CELL.1;
        }
        rest = later;
    }
    places
}

fn node(id: Id, (kind, entry): (Kind, &Entry), (x, y): (usize, usize)) -> String {
    let urn = &entry.step.urn;
    let fitted = |text: &str, columns| escaped(&Line::new(Tone::Plain, text).cut(columns).to_string());
    let name = fitted(&format!("{} {}", entry.sign, urn.name()), 23);
    let kind_of_resource = fitted(urn.type_token().rsplit(':').next().unwrap_or_default(), 27);
    format!(
        "<a href=\"#r{id}\" class=\"{}\"><g transform=\"translate({x} {y})\"><title>{}</title>\
         <rect width=\"{}\" height=\"{}\" rx=\"6\"/><text x=\"10\" y=\"19\">{name}</text>\
         <text x=\"10\" y=\"35\" class=\"type\">{kind_of_resource}</text></g></a>\n",
        class(kind),
        escaped(urn.as_str()),
        NODE.0,
        NODE.1,
    )
}
