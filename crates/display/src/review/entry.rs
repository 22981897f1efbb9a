//! What is said of one resource: why it changes, and how.

use plumb_core::step::{Op, ReplaceCause, Step};
use plumb_core::{Role, Urn};
use plumb_engine::Operation;

use super::{Kind, is_retained, parts, subject};
use crate::context::Context;
use crate::diff::{self, Change, Detail};
use crate::report::Report;
use crate::text::{Line, Tone, count, kind_and_name, some_of};

/// How many changes of one resource are listed in brief.
const BRIEF_CHANGES: usize = 6;

/// `web  aws:ec2/instance:Instance  in frontend`.
pub fn title(step: &Step, context: &Context) -> Line {
    let name = Line::new(Tone::Strong, step.urn.name());
    if context.options.show_urns {
        return name.faint(format!("  {}", step.urn));
    }
    let parent = subject(step).and_then(|resource| resource.parent.as_ref());
    let parent = parent.filter(|parent| !parent.is_root_stack());
    name.faint(format!("  {}", step.urn.type_token()))
        .faint(parent.map_or(String::new(), |parent| format!("  in {}", parent.name())))
}

/// The changes of an update, or of drift.
pub(super) fn changes(kind: Kind, step: &Step, report: &Report) -> Vec<Change> {
    match kind {
        Kind::Update => diff::of_inputs(step, report.unrefreshed(step), &report.context),
        Kind::Drift if step.new.is_some() => diff::of_outputs(step, &report.context),
        _ => Vec::new(),
    }
}

pub fn explanation(kind: Kind, step: &Step, report: &Report, detail: Detail) -> Vec<Line> {
    let changes = changes(kind, step, report);
    let rest = unchanged(step, &changes, detail).filter(|_| kind == Kind::Update);
    explanation_with(kind, step, &changes, rest, report, detail)
}

/// `own` are those of its [`changes`] to list, and `rest` is the line after them.
pub(super) fn explanation_with(
    kind: Kind,
    step: &Step,
    own: &[Change],
    rest: Option<Line>,
    report: &Report,
    detail: Detail,
) -> Vec<Line> {
    let context = &report.context;
    let inputs = || diff::of_inputs(step, report.unrefreshed(step), context);
    let mut lines = Vec::new();
    match kind {
        Kind::Replace => {
            let mut changes = inputs();
            let unchanged = unchanged(step, &changes, detail);
            changes.sort_by_key(|change| !change.replaces);
            let (cause, is_a_change) = cause(step, &changes);
            lines.push(Line::new(Tone::Replace, "because ").then(cause).plain("; ").then(order(step)));
            let told = usize::from(is_a_change && detail == Detail::Brief);
            lines.extend(list(&changes[told..], detail).into_iter().chain(unchanged));
        }
        Kind::Update => {
            if step.old.as_ref().is_some_and(|old| !old.init_errors.is_empty()) {
                lines.push(Line::new(Tone::Hint, "it did not become ready last time, so it is tried again"));
            }
            lines.extend(list(own, detail).into_iter().chain(rest));
        }
        Kind::Create | Kind::Import => {
            if report.drifted.contains_key(&step.urn) {
                lines.push(Line::new(
                    Tone::Hint,
                    "it was deleted outside Plumb, and is made again (undoes drift)",
                ));
            }
            lines.extend(identity(step, context).filter(|_| kind == Kind::Import));
            if detail == Detail::Full {
                lines.extend(list(&inputs(), detail));
            }
        }
        Kind::Keep => {
            let is_asked = step.old.as_ref().is_some_and(|old| old.retain_on_delete);
            let why = if is_asked {
                "it has retainOnDelete"
            } else {
                "the object is retained, or another resource holds it"
            };
            lines.push(Line::new(Tone::Hint, "because ").plain(why));
            lines.extend(identity(step, context));
        }
        Kind::Delete => {
            lines.extend(delete_cause(step, report.operation));
            lines.extend(identity(step, context));
            if detail == Detail::Full {
                lines.extend(list(&inputs(), detail));
            }
        }
        Kind::Drift if step.new.is_none() => lines.push(Line::new(Tone::Remove, "it is gone")),
        Kind::Drift => lines.extend(list(own, detail)),
        Kind::Read if step.old.is_some() => lines.extend(list(&diff::of_outputs(step, context), detail)),
        Kind::State if step.op == Op::Discard => {
            lines.push(Line::new(Tone::Plain, "it is no longer read; the object stays"));
        }
        Kind::Read | Kind::State | Kind::Same => {}
    }
    if kind == Kind::Drift || report.preview && matches!(kind, Kind::Replace | Kind::Update | Kind::Create) {
        lines.extend(parts::lines(step, kind == Kind::Drift, context, detail));
    }
    if kind != Kind::Drift {
        lines.extend(state_notes(step));
    }
    lines
}

pub(super) fn list(changes: &[Change], detail: Detail) -> Vec<Line> {
    let most =
        if detail == Detail::Brief && changes.len() > BRIEF_CHANGES + 1 { BRIEF_CHANGES } else { usize::MAX };
    let mut lines: Vec<_> = changes.iter().take(most).flat_map(|change| change.lines(detail)).collect();
    if changes.len() > most {
        lines.push(Line::new(Tone::Faint, format!("… {} more changes: see --diff", changes.len() - most)));
    }
    lines
}

pub(super) fn unchanged(step: &Step, changes: &[Change], detail: Detail) -> Option<Line> {
    let number = diff::unchanged_inputs(step, changes);
    let text = format!("… {}", count(number, "unchanged property", "unchanged properties"));
    (detail == Detail::Full && number > 0).then(|| Line::new(Tone::Faint, text))
}

/// Why a resource is replaced, and whether that is the first of `changes`.
fn cause(step: &Step, changes: &[Change]) -> (Line, bool) {
    let cause = step.replacement.as_ref().map_or(&ReplaceCause::Properties, |replacement| &replacement.cause);
    let words = match (cause, changes.first().filter(|change| change.replaces)) {
        (ReplaceCause::Properties, Some(change)) => {
            let from = sources(step, change)
                .map(|urns| format!(" from {}", some_of(urns.iter().map(kind_and_name), 3)));
            return (
                Line::new(Tone::Replace, "of ").then(change.phrase()).plain(from.unwrap_or_default()),
                true,
            );
        }
        (ReplaceCause::Properties, None) => "its provider asks for it",
        (ReplaceCause::Upstream(urn), _) => {
            return (Line::new(Tone::Strong, kind_and_name(urn)).plain(" is replaced"), false);
        }
        (ReplaceCause::Requested, _) => "--replace names it",
        (ReplaceCause::Tainted, _) => "it is tainted",
        (ReplaceCause::Trigger, _) => "its replacementTrigger changed",
        (ReplaceCause::Provider, _) => "its provider changed, and cannot reach the old object",
        (ReplaceCause::Resumed, _) => "an earlier run deleted it and did not make it again",
        (ReplaceCause::Ownership, _) => {
            "the program now reads, imports or manages another object under this name"
        }
    };
    (Line::new(Tone::Plain, words), false)
}

/// The resources from which an unknown value will come.
fn sources<'a>(step: &'a Step, change: &Change) -> Option<&'a Vec<Urn>> {
    let urns = step.new.as_ref()?.property_dependencies.get(change.path.root_key()?)?;
    (change.is_unknown() && !urns.is_empty()).then_some(urns)
}

fn order(step: &Step) -> Line {
    let (old, how) = (step.old.as_deref(), step.replacement.as_ref());
    if is_retained(step) || old.is_some_and(|old| old.role == Role::External) {
        Line::new(Tone::Plain, "the old one is kept")
    } else if how.is_some_and(|how| how.cause == ReplaceCause::Resumed) {
        Line::new(Tone::Plain, "nothing is deleted")
    } else if how.is_some_and(|how| how.delete_first) {
        Line::new(Tone::Error, "the old one is deleted first")
    } else {
        Line::new(Tone::Plain, "the old one is deleted last")
    }
}

fn identity(step: &Step, context: &Context) -> Option<Line> {
    let resource = subject(step).filter(|resource| resource.id.is_some() && !step.urn.is_provider())?;
    Some(Line::new(Tone::Faint, format!("id: {}", context.id(resource))))
}

fn delete_cause(step: &Step, operation: Operation) -> Option<Line> {
    let because = Line::new(Tone::Remove, "because ");
    Some(match step.replacement.as_ref().map(|replacement| &replacement.cause) {
        _ if step.uncertain => Line::new(Tone::Warning, "uncertain: ")
            .plain("deleted, unless an `apply` on an unknown value makes it"),
        Some(ReplaceCause::Upstream(urn)) => {
            because.with(Tone::Strong, kind_and_name(urn)).plain(" is replaced")
        }
        None if step.op == Op::DeleteReplaced => {
            because.plain("an earlier run replaced it, and left the old object")
        }
        None if operation == Operation::Update => because.plain("the program no longer has it"),
        _ => return None,
    })
}

fn state_notes(step: &Step) -> Vec<Line> {
    let Some((old, new)) = step.old.as_ref().zip(step.new.as_ref()) else { return Vec::new() };
    let mut notes = Vec::new();
    if old.urn.qualified_type() != new.urn.qualified_type() {
        notes.push(Line::new(Tone::Hint, format!("moved from {}", old.urn)));
    } else if old.urn != new.urn {
        notes.push(Line::new(Tone::Hint, format!("renamed from {}", old.urn.name())));
    }
    match (old.protect, new.protect) {
        (false, true) => notes.push(Line::new(Tone::Hint, "it is protected from now on")),
        (true, false) => notes.push(Line::new(Tone::Warning, "it is no longer protected")),
        _ => {}
    }
    notes
}
