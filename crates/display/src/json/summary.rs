//! What `--output json` prints: one line, for the last run of a command.

use plumb_core::step::{Op, Step};
use serde_json::{Value as Json, json};

use super::{escape_controls, object, result_name};
use crate::report::Report;
use crate::review::subject;

/// Nothing, if no run has ended.
pub fn summary(report: &Report) -> Option<String> {
    let summary = report.summary.as_ref()?;
    let is_listed = |step: &&Step| {
        !step.urn.is_default_provider() && (step.op != Op::Same || report.context.options.show_sames)
    };
    let entry = |step: &Step| {
        let Step { urn, op, .. } = step;
        object(
            json!({ "urn": urn, "type": urn.type_token(), "name": urn.name(), "op": op }),
            json!({ "parent": subject(step).and_then(|resource| resource.parent.as_ref()) }),
        )
    };
    let steps = report.steps.iter().chain(&report.failed).map(|step| &**step);
    let line = object(
        json!({ "result": result_name(summary.status), "duration": u64::try_from(summary.duration.as_nanos()).ok() }),
        json!({ "summary": summary.changes, "resources": steps.filter(is_listed).map(entry).collect::<Json>() }),
    );
    Some(escape_controls(&line.to_string()))
}
