//! The objects inside a resource, such as those of a Helm release.

use plumb_core::step::Step;

use super::entry::list;
use super::fold;
use crate::context::Context;
use crate::diff::{self, Detail, PartChange};
use crate::text::{Line, Tone};

/// The objects that go come first. `is_drift` says that all this has happened already, behind Plumb's back.
pub fn lines(step: &Step, is_drift: bool, context: &Context, detail: Detail) -> Vec<Line> {
    let (mut lines, mut added, mut labels, mut lists) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (label, change) in diff::of_parts(step, context) {
        match change {
            PartChange::Removed => {
                let words = if is_drift { "is gone" } else { "is deleted" };
                lines.push(Line::new(Tone::Remove, format!("- {label} {words}")));
            }
            PartChange::Added => added.push(label),
            PartChange::Changed(changes) => {
                labels.push(label);
                lists.push(changes);
            }
        }
    }
    let indented = |lines: Vec<Line>| lines.into_iter().map(|line| line.indented(4));
    for shared in fold::take_shared(&mut lists) {
        lines.push(Line::new(Tone::Change, "~ ").plain(format!("{} objects alike", shared.owners.len())));
        lines.extend(indented(fold::by_kind(shared.owners.iter().map(|&at| kind_and_name(&labels[at])))));
        lines.extend(indented(list(&shared.changes, detail)));
    }
    for (label, changes) in labels.iter().zip(&lists).filter(|(_, changes)| !changes.is_empty()) {
        lines.push(Line::new(Tone::Change, "~ ").plain(label));
        lines.extend(indented(list(changes, detail)));
    }
    let added = fold::by_kind(added.iter().map(|label| kind_and_name(label)));
    lines.extend(added.into_iter().map(|line| Line::new(Tone::Add, "+ ").then(line)));
    lines
}

fn kind_and_name(label: &str) -> (&str, &str) {
    label.split_once(' ').unwrap_or((label, ""))
}
