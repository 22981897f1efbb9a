//! The way of every edit to a state: checked, shown, confirmed, and kept in the history.

use plumb_core::diff::ChangeKind;
use plumb_core::{Diagnostic, Snapshot, Urn, Value};
use plumb_display::printable;
use plumb_edit::{Difference, compare};
use plumb_state::Update;
use serde_json::json;

use crate::arguments::Consent;
use crate::exit::{Exit, Outcome};
use crate::stack::{Revision, Stack};
use crate::terminal;

/// Values are cut to this many characters: `stack diff --json` has them whole.
const LONGEST_VALUE: usize = 200;

/// Applies `change` to the stack's state. `message` describes it in the history.
pub async fn edit(
    stack: &Stack<'_>,
    consent: Consent,
    message: String,
    change: impl FnOnce(&Snapshot) -> Result<Snapshot, Diagnostic>,
) -> Outcome {
    stack
        .change(async |session| {
            let old = session.load(&stack.context.keyring).await?;
            let new = change(&old)?;
            // An edit of a state that is broken already may be a step towards mending it.
            match (new.verify(), old.verify()) {
                (Err(error), Ok(())) => return Err(error.remedy("nothing was changed").into()),
                (Err(error), Err(_)) => {
                    stack.context.report(&error.with_severity(plumb_core::Severity::Warning))
                }
                (Ok(()), _) => {}
            }
            propose(stack, consent, &old, new, stack.update("edit", message)?).await
        })
        .await
}

/// Shows what `new` would change, and gives the revision to save once the user agrees.
pub async fn propose(
    stack: &Stack<'_>,
    consent: Consent,
    old: &Snapshot,
    new: Snapshot,
    update: Update,
) -> Result<Option<Revision>, Exit> {
    if *old == new {
        terminal::print("The state is like that already.")?;
        return Ok(None);
    }
    preview(stack, old, &new)?;
    consent.obtain(stack.context, "Change the state?").await?;
    tell_way_back(stack).await?;
    Ok(Some(Revision { snapshot: new, update }))
}

pub fn preview(stack: &Stack<'_>, old: &Snapshot, new: &Snapshot) -> Result<(), Diagnostic> {
    terminal::print(&format!("Changes to the state of {} (no object is touched):", stack.label()))?;
    match &compare(old, new)[..] {
        [] => terminal::print("  only the order of its entries, or their bookkeeping"),
        differences => print_differences(differences),
    }
}

pub async fn tell_way_back(stack: &Stack<'_>) -> Result<(), Diagnostic> {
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

/// The URNs of the resources that the user named, each by its URN or its name.
pub fn resolve_all(snapshot: &Snapshot, names: &[String]) -> Result<Vec<Urn>, Diagnostic> {
    let urns = || snapshot.resources.iter().map(|resource| &resource.urn);
    names.iter().map(|name| plumb_edit::resolve(urns(), name)).collect()
}
