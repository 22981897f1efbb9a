//! What `preview --json` prints: one document, at the end.

use std::collections::BTreeMap;

use plumb_core::step::{Op, ReplaceCause, Step};
use plumb_core::value::json::Secrets;
use plumb_core::{Diagnostic, Resource, Severity, Status};
use plumb_engine::Event;
use serde_json::{Value as Json, json};

use super::{
    common_state, detailed_diff, escape_controls, is_logical, keys, object, prefix, provider_of, resulting_op,
};
use crate::conceal::{Concealed, Side};
use crate::context::Context;
use crate::report::Report;
use crate::review::Kind;

#[derive(Default)]
pub struct Digest {
    diagnostics: Vec<Json>,
}

impl Digest {
    pub fn observe(&mut self, event: &Event, context: &Context) {
        let entry = |diagnostic: &Diagnostic| {
            super::diagnostic(diagnostic, format!("{}{}\n", prefix(diagnostic), diagnostic.message), context)
        };
        self.diagnostics.extend(match event {
            Event::Diagnostic(diagnostic) if diagnostic.severity > Severity::Debug => Some(entry(diagnostic)),
            Event::Violation(violation) => Some(entry(&crate::diagnostic::of_violation(violation))),
            Event::Printed { stream, line } => Some(super::printed(*stream, line)),
            _ => None,
        });
    }

    pub fn finish(mut self, report: &Report, config: &BTreeMap<String, String>) -> String {
        // A message may have been written before the run met the secret in it.
        for entry in &mut self.diagnostics {
            entry["message"] = report.context.masked(entry["message"].as_str().unwrap_or_default()).into();
        }
        let shown = report.steps.iter().chain(&report.failed).filter(|step| is_shown(step, &report.context));
        let summary = report.summary.as_ref();
        let digest = object(
            json!({}),
            json!({
                "config": config,
                "steps": shown.map(|shown| step(shown, &report.context)).collect::<Vec<_>>(),
                "diagnostics": self.diagnostics,
                "duration": summary.and_then(|summary| u64::try_from(summary.duration.as_nanos()).ok()),
                "changeSummary": summary.map(|summary| &summary.changes),
            }),
        );
        escape_controls(&format!("{digest:#}"))
    }
}

fn is_shown(step: &Step, context: &Context) -> bool {
    match step.op {
        _ if step.urn.is_default_provider() => false,
        Op::Same => {
            step.urn.is_root_stack() || context.options.show_sames || Kind::of(step) == Some(Kind::State)
        }
        Op::Refresh => true,
        _ => is_logical(step) || step.counts_as().is_some(),
    }
}

fn step(step: &Step, context: &Context) -> Json {
    let sides = Concealed::of(step, context.options.show_secrets);
    let op = if resulting_op(step) == Op::Same { step.op } else { resulting_op(step) };
    let replacement = step.replacement.as_ref().map(|replacement| {
        let (cause, upstream) = match &replacement.cause {
            ReplaceCause::Properties => ("properties", None),
            ReplaceCause::Requested => ("requested", None),
            ReplaceCause::Tainted => ("tainted", None),
            ReplaceCause::Trigger => ("trigger", None),
            ReplaceCause::Provider => ("provider", None),
            ReplaceCause::Upstream(urn) => ("upstream", Some(urn)),
            ReplaceCause::Resumed => ("resumed", None),
            ReplaceCause::Ownership => ("ownership", None),
        };
        object(
            json!({ "cause": cause, "deleteFirst": replacement.delete_first }),
            json!({ "upstream": upstream }),
        )
    });
    object(
        json!({ "op": op, "urn": step.urn, "detailedDiff": detailed_diff(step, &sides, "kind", context) }),
        json!({
            "provider": provider_of(step),
            "oldState": step.old.as_ref().map(|old| state(old, &sides.old, context)),
            "newState": step.new.as_ref().map(|new| state(new, &sides.new, context)),
            "diffReasons": keys(&step.diff.keys, &sides, context),
            "replaceReasons": keys(&step.diff.replace_keys, &sides, context),
            "replacement": replacement,
            "uncertain": step.uncertain,
            "retained": Kind::of(step) == Some(Kind::Keep),
        }),
    )
}

fn state(resource: &Resource, side: &Side, context: &Context) -> Json {
    let common = common_state(resource, side, Secrets::Masked, context);
    object(
        object(json!({ "custom": common["custom"] }), common),
        json!({
            "dependencies": resource.dependencies,
            "propertyDependencies": resource.property_dependencies,
            "pendingReplacement": resource.status == Status::AwaitingReplacement,
            "additionalSecretOutputs": resource.additional_secret_outputs,
            "customTimeouts": *resource.custom_timeouts,
            "importID": resource.import_id.as_ref().map(|id| context.shown(id)),
            "deletedWith": resource.deleted_with,
            "replaceWith": resource.replace_with,
            "created": resource.created,
            "modified": resource.modified,
            "sourcePosition": resource.source_position,
            "ignoreChanges": resource.ignore_changes,
            "replaceOnChanges": resource.replace_on_changes,
        }),
    )
}
