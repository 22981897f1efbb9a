//! Shows the edits of a state, and asks about them.

use async_trait::async_trait;
use plumb_core::diff::ChangeKind;
use plumb_core::{Diagnostic, Snapshot, Value};
use plumb_display::printable;
use plumb_edit::{Difference, compare};
use plumb_workspace::{Question, Reviewer, Stack};
use serde_json::json;

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Values are cut to this many characters: `stack diff --json` has them whole.
const LONGEST_VALUE: usize = 200;

/// Applies `change` to the stack's state. `message` describes it in the history.
pub async fn edit(
    context: &Context,
    consent: Consent,
    message: String,
    change: impl FnOnce(&Snapshot) -> Result<Snapshot, Diagnostic>,
) -> Outcome {
    conclude(context.stack().await?.edit(&message, change, &Confirmation { context, consent }).await?)
}

pub fn conclude(has_changed: bool) -> Outcome {
    if has_changed { Ok(()) } else { Ok(terminal::print("The state is like that already.")?) }
}

/// Shows each edit, and asks unless consent is given.
pub struct Confirmation<'a> {
    pub context: &'a Context,
    pub consent: Consent,
}

#[async_trait]
impl Reviewer for Confirmation<'_> {
    async fn confirm(&self, question: Question<'_>) -> Result<(), Diagnostic> {
        let (edits, text) = match question {
            Question::Edit(edit) => (vec![edit], "Change the state?"),
            Question::ReplaceDamaged(edit) => (vec![edit], "Replace the damaged state?"),
            Question::Move(both) => {
                (both.to_vec(), "Move them? Their code must move too, before either stack's next update.")
            }
            _ => return Err(terminal::declined()),
        };
        edits.iter().try_for_each(|edit| preview(edit.stack, edit.old, edit.new))?;
        self.consent.obtain(self.context, text).await?;
        for edit in edits {
            tell_way_back(edit.stack).await?;
        }
        Ok(())
    }
}

fn preview(stack: &Stack, old: &Snapshot, new: &Snapshot) -> Result<(), Diagnostic> {
    terminal::print(&format!("Changes to the state of {} (no object is touched):", stack.label()))?;
    match &compare(old, new)[..] {
        [] => terminal::print("  only the order of its entries, or their bookkeeping"),
        differences => print_differences(differences),
    }
}

async fn tell_way_back(stack: &Stack) -> Result<(), Diagnostic> {
    // A damaged history must not stand in the way of mending the state.
    let Some(last) = stack.stored.history(0..1).await.unwrap_or_default().pop() else { return Ok(()) };
    terminal::print(&format!("To undo this: plumb stack restore {} --stack {}", last.version, stack.label()))
}

pub fn print_differences(differences: &[Difference]) -> Result<(), Diagnostic> {
    let mut lines = Vec::new();
    for Difference { kind, urn, id, pending, fields } in differences {
        let sign = match kind {
            ChangeKind::Add => '+',
            ChangeKind::Update => '~',
            ChangeKind::Delete => '-',
        };
        let id =
            id.as_ref().filter(|_| fields.is_empty()).map(|id| format!(" (id {id})")).unwrap_or_default();
        let pending = pending.map(|_| " (a pending operation)").unwrap_or_default();
        lines.push(printable(&format!("  {sign} {urn}{id}{pending}")));
        for field in fields {
            let (old, new) = (brief(field.old.as_ref()), brief(field.new.as_ref()));
            let change = if old == new { format!("{old} changed") } else { format!("{old} => {new}") };
            lines.push(printable(&format!("      {}: {change}", field.path)));
        }
    }
    terminal::print(&lines.join("\n"))
}

fn brief(value: Option<&Value>) -> String {
    let text = match value {
        None => "(none)".to_owned(),
        Some(Value::Secret(_)) => plumb_core::value::json::MASK.to_owned(),
        Some(value) => value.to_masked_json().to_string(),
    };
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

pub fn difference_to_json(difference: &Difference) -> serde_json::Value {
    let masked = |value: &Option<Value>| value.as_ref().map(Value::to_masked_json);
    let fields = difference.fields.iter();
    let fields = fields
        .map(|own| json!({ "path": own.path.to_string(), "old": masked(&own.old), "new": masked(&own.new) }));
    let change = match difference.kind {
        ChangeKind::Add => "added",
        ChangeKind::Update => "changed",
        ChangeKind::Delete => "removed",
    };
    let Difference { urn, id, pending, .. } = difference;
    json!({ "urn": urn, "id": id, "change": change, "pending": pending, "fields": fields.collect::<Vec<_>>() })
}
