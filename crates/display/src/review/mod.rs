//! A preview, put in the order in which a person should read it: the dangerous part first.

mod entry;
mod fold;
mod kind;
mod parts;
mod rename;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use plumb_core::step::{Op, ReplaceCause, Step};
use plumb_core::{Resource, Urn};
use plumb_engine::Operation;
use plumb_engine::deployment::RunStatus;

pub use self::entry::{explanation, title};
pub use self::kind::{Kind, is_retained, tally};
use crate::diff::{self, Detail};
use crate::report::Report;
use crate::text::{Line, Tone, count, kind_and_name, kind_of, some_of};

/// One resource that changes, or the first of several that change alike.
pub struct Entry<'a> {
    pub step: &'a Step,
    pub sign: Line,
    pub title: Line,
    /// Causes, consequences and changes.
    pub body: Vec<Line>,
}

pub struct Section<'a> {
    pub kind: Kind,
    /// How many resources it covers.
    pub size: usize,
    pub entries: Vec<Entry<'a>>,
}

/// Whether a change that is the same on many resources gets one entry, which names them all.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Folded,
    Listed,
}

/// The resource that a step is about, as it will be if it stays.
pub fn subject(step: &Step) -> Option<&Resource> {
    step.new.as_deref().or(step.old.as_deref())
}

/// The steps of a preview that a person should see, by kind.
pub fn by_kind(report: &Report) -> BTreeMap<Kind, Vec<&Arc<Step>>> {
    let mut kinds: BTreeMap<Kind, Vec<&Arc<Step>>> = BTreeMap::new();
    let listed = report.steps.iter().filter_map(|step| Some((Kind::of(step)?, step)));
    for (kind, step) in listed.chain(report.unreplaced().into_iter().map(|step| (Kind::Delete, step))) {
        if !step.urn.is_default_provider() {
            kinds.entry(kind).or_default().push(step);
        }
    }
    // Steps finish in no fixed order, and two previews of one change should read alike.
    for steps in kinds.values_mut() {
        steps.sort_by_cached_key(|step| (!step.urn.is_root_stack(), step.urn.name(), &step.urn));
    }
    kinds
}

pub fn sections(report: &Report, detail: Detail, with_sames: bool, repeats: Repeats) -> Vec<Section<'_>> {
    let mut kinds = by_kind(report);
    kinds.retain(|kind, _| with_sames || *kind != Kind::Same);
    let of = |kind| kinds.get(&kind).map_or(&[][..], Vec::as_slice);
    let mut casualties = casualties(of(Kind::Replace), of(Kind::Delete));
    let leaving = [of(Kind::Delete), of(Kind::Keep)].concat();
    let mut renames = rename::hints(&leaving, of(Kind::Create), &report.context.options.runtime);

    let mut sections = Vec::new();
    for (&kind, steps) in &kinds {
        let mut entries = match repeats {
            Repeats::Folded => folded(kind, steps, report, detail),
            Repeats::Listed => steps.iter().map(|step| Entry::new(kind, step, report, detail)).collect(),
        };
        for Entry { step, body, .. } in entries.iter_mut().filter(|_| kind <= Kind::Keep) {
            if let Some(names) = casualties.remove(&step.urn) {
                let most = if detail == Detail::Full { usize::MAX } else { 8 };
                let line = Line::new(Tone::Remove, "takes down with it: ").plain(some_of(names.iter(), most));
                body.insert(body.len().min(1), line);
            }
            body.extend(renames.remove(&step.urn).into_iter().flatten());
        }
        if kind == Kind::Replace {
            entries.sort_by_key(|entry| forced_by(entry.step).next().is_some());
        }
        sections.push(Section { kind, size: steps.len(), entries });
    }
    sections
}

fn folded<'a>(kind: Kind, steps: &[&'a Arc<Step>], report: &Report, detail: Detail) -> Vec<Entry<'a>> {
    let mut lists: Vec<_> = steps.iter().map(|step| entry::changes(kind, step, report)).collect();
    let mut rests: Vec<_> =
        steps.iter().zip(&lists).map(|(step, changes)| entry::unchanged(step, changes, detail)).collect();
    let (mut entries, mut is_named) = (Vec::new(), vec![false; steps.len()]);
    for fold::Shared { owners, changes } in fold::take_shared(&mut lists) {
        owners.iter().for_each(|&at| is_named[at] = true);
        let mut body = fold::by_kind(owners.iter().map(|&at| {
            let urn = &steps[at].urn;
            (kind_of(urn), if report.context.options.show_urns { urn.as_str() } else { urn.name() })
        }));
        body.extend(entry::list(&changes, detail));
        let (step, title) =
            (steps[owners[0]], Line::new(Tone::Strong, format!("{} resources alike", owners.len())));
        entries.push(Entry { step, sign: kind.sign(step), title, body });
    }
    for (at, step) in steps.iter().enumerate() {
        let rest =
            rests[at].take().filter(|_| kind == Kind::Update && !(is_named[at] && lists[at].is_empty()));
        let body = entry::explanation_with(kind, step, &lists[at], rest, report, detail);
        if !(is_named[at] && body.is_empty()) {
            entries.push(Entry { step, sign: kind.sign(step), title: title(step, &report.context), body });
        }
    }
    entries
}

/// The resources whose new values, or whose own replacement, force this one's.
fn forced_by(step: &Step) -> impl Iterator<Item = &Urn> {
    let upstream = step.replacement.iter().filter_map(|replacement| match &replacement.cause {
        ReplaceCause::Upstream(urn) => Some(urn),
        _ => None,
    });
    let sources = step.new.iter().flat_map(|new| {
        let is_unknown = |key: &&String| new.inputs.get(key).is_some_and(|value| value.contains_unknown());
        step.diff.replace_keys.iter().filter(is_unknown).filter_map(|key| new.property_dependencies.get(key))
    });
    upstream.chain(sources.flatten())
}

/// For each resource, the names of those that are replaced or deleted on its account.
fn casualties<'a>(replaced: &[&'a Arc<Step>], deleted: &[&'a Arc<Step>]) -> HashMap<&'a Urn, Vec<String>> {
    let mut found: HashMap<&Urn, Vec<String>> = HashMap::new();
    for step in replaced.iter().chain(deleted) {
        let old = step.old.iter().filter(|_| step.op != Op::Replace);
        let owners = old.flat_map(|old| old.parent.iter().chain(&old.deleted_with));
        let mut causes: Vec<_> = forced_by(step).chain(owners).filter(|urn| !urn.is_root_stack()).collect();
        causes.sort();
        causes.dedup();
        causes.into_iter().for_each(|cause| found.entry(cause).or_default().push(kind_and_name(&step.urn)));
    }
    found
}

impl Section<'_> {
    pub fn heading(&self) -> Line {
        Line::new(Tone::Strong, self.kind.heading()).faint(format!(" ({})", self.size))
    }
}

impl<'a> Entry<'a> {
    fn new(kind: Kind, step: &'a Step, report: &Report, detail: Detail) -> Self {
        let body = explanation(kind, step, report, detail);
        Self { step, sign: kind.sign(step), title: title(step, &report.context), body }
    }

    pub fn lines(&self) -> impl Iterator<Item = Line> {
        let body = self.body.iter().map(|line| line.clone().indented(7));
        std::iter::once(self.sign.clone().plain(" ").then(self.title.clone()).indented(2)).chain(body)
    }
}

/// One delete or replacement, as a preview would show it.
pub fn one_step(step: &Step, report: &Report, detail: Detail) -> Vec<Line> {
    Entry::new(Kind::of(step).unwrap_or(Kind::Delete), step, report, detail).lines().collect()
}

/// How the stack's outputs would change.
pub fn output_changes(report: &Report, detail: Detail) -> Vec<Line> {
    let outputs = report.outputs.iter().filter(|_| !report.context.options.suppress_outputs);
    let changes = outputs.flat_map(|(old, new)| diff::of_properties(old, new, &report.context));
    changes.flat_map(|change| change.lines(detail)).collect()
}

pub fn changes_resources(report: &Report) -> bool {
    report.steps.iter().filter_map(|step| Kind::of(step)).any(|kind| !matches!(kind, Kind::Same | Kind::Read))
}

/// The last line of a preview: "Plan: 1 to replace, 2 to create, 7 unchanged".
pub fn conclusion(report: &Report) -> Line {
    let kinds = by_kind(report);
    let counts = tally(kinds.iter().map(|(kind, steps)| (*kind, steps.len())), true);
    let changes = changes_resources(report);
    let (tone, lead) = match report.summary.as_ref().map(|summary| summary.status) {
        Some(RunStatus::Failed) => {
            return Line::new(Tone::Error, "The preview failed.").plain(" Nothing was changed.");
        }
        Some(RunStatus::Interrupted) | None => {
            return Line::new(Tone::Warning, "The preview was interrupted.").plain(" Nothing was changed.");
        }
        _ if report.operation == Operation::Refresh => {
            (Tone::Strong, if changes { "Found" } else { "No drift" })
        }
        _ if changes => (Tone::Strong, "Plan"),
        _ if report.has_changes() => (Tone::Strong, "Only outputs change"),
        _ => (Tone::Strong, "No changes"),
    };
    let uncertain = kinds.values().flatten().filter(|step| step.uncertain && !is_retained(step)).count();
    let doubt = format!(" ({} uncertain)", count(uncertain, "delete is", "deletes are"));
    let line = Line::new(tone, lead).plain(if counts.is_empty() { "." } else { ": " }).then(counts);
    if uncertain > 0 { line.with(Tone::Warning, doubt) } else { line }
}

/// The sections and the outputs, each after a blank line.
pub fn lines(report: &Report, detail: Detail) -> Vec<Line> {
    let mut lines = Vec::new();
    for section in sections(report, detail, report.context.options.show_sames, Repeats::Folded) {
        lines.extend([Line::default(), section.heading()]);
        lines.extend(section.entries.iter().flat_map(Entry::lines));
    }
    let outputs = output_changes(report, detail);
    if !outputs.is_empty() {
        lines.extend([Line::default(), Line::new(Tone::Strong, "Outputs")]);
        lines.extend(outputs.into_iter().map(|line| line.indented(3)));
    }
    lines
}
