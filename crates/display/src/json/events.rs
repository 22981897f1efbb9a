//! Pulumi's engine events, one JSON object a line, as `up --json` and `--event-log` write them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use plumb_core::step::{Op, Step};
use plumb_core::value::json::{Cipher, MASK, Secrets};
use plumb_core::{Diagnostic, Properties, Resource, Role, Severity, Urn};
use plumb_engine::event::{Enforcement, Summary, Violation};
use plumb_engine::{Event, Events};
use serde_json::{Value as Json, json};

use super::{
    common_state, detailed_diff, escape_controls, is_logical, keys, object, prefix, provider_of, result_name,
    resulting_op,
};
use crate::conceal::{Concealed, Side};
use crate::context::{Context, Options, SourceFile};

/// In an event, a secret keeps its signature, and the mask stands where its ciphertext would.
struct Blinding;

impl Cipher for Blinding {
    fn encrypt(&self, _: &str) -> Result<String, Diagnostic> {
        Ok(MASK.into())
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String, Diagnostic> {
        Ok(ciphertext.into())
    }
}

#[derive(Default)]
pub struct EventLog {
    config: BTreeMap<String, String>,
    sequence: u64,
    preview: bool,
    /// Pulumi ends the step of a component only when that registers its outputs.
    components: HashMap<Urn, Arc<Step>>,
}

impl EventLog {
    pub fn new(config: BTreeMap<String, String>) -> Self {
        Self { config, ..Self::default() }
    }

    /// The lines for `event`. `timestamp` is in seconds since 1970.
    pub fn observe(&mut self, event: &Event, timestamp: u64, context: &Context) -> Vec<String> {
        let mut payloads = Vec::new();
        if matches!(event, Event::Finished(_)) {
            let mut open: Vec<_> = self.components.drain().map(|(_, step)| step).collect();
            open.sort_by(|a, b| a.urn.cmp(&b.urn));
            payloads
                .extend(open.iter().map(|step| self.step_event("resOutputsEvent", step, step.op, context)));
        }
        payloads.extend(self.payload(event, context));
        payloads.into_iter().map(|(key, payload)| self.line(key, payload, timestamp)).collect()
    }

    /// The line that tells a reader that no more will come.
    pub fn close(&mut self, timestamp: u64) -> Option<String> {
        (self.sequence > 0).then(|| self.line("cancelEvent", json!({}), timestamp))
    }

    fn line(&mut self, key: &str, payload: Json, timestamp: u64) -> String {
        self.sequence += 1;
        escape_controls(&format!(
            r#"{{"sequence":{},"timestamp":{timestamp},"{key}":{payload}}}"#,
            self.sequence - 1
        ))
    }

    fn payload(&mut self, event: &Event, context: &Context) -> Option<(&'static str, Json)> {
        let message = |fields: Json| Some(("diagnosticEvent", object(json!({ "color": "never" }), fields)));
        match event {
            Event::Started { preview, .. } => {
                self.preview = *preview;
                Some(("preludeEvent", json!({ "config": self.config })))
            }
            Event::StepStarted(step) | Event::StepFinished(step) | Event::StepFailed(step)
                if step.urn.is_default_provider() =>
            {
                None
            }
            Event::StepStarted(step) => Some(self.step_event("resourcePreEvent", step, step.op, context)),
            Event::StepFinished(step) if awaits_outputs(step) => {
                self.components.insert(step.urn.clone(), step.clone());
                None
            }
            Event::StepFinished(step) => {
                Some(self.step_event("resOutputsEvent", step, resulting_op(step), context))
            }
            Event::StepFailed(step) => {
                let metadata = metadata(step, step.op, context);
                Some(("resOpFailedEvent", json!({ "metadata": metadata, "status": 0, "steps": 0 })))
            }
            Event::Outputs { urn, new, .. } => {
                let step = with_outputs(&*self.components.remove(urn)?, new);
                Some(self.step_event("resOutputsEvent", &step, step.op, context))
            }
            Event::Diagnostic(diagnostic)
                if diagnostic.severity > Severity::Debug || context.options.debug =>
            {
                let fields = super::diagnostic(diagnostic, format!("{}\n", diagnostic.message), context);
                message(object(fields, json!({ "prefix": prefix(diagnostic) })))
            }
            Event::Diagnostic(_) | Event::Stopping => None,
            Event::Status { urn, message: text } => message(
                json!({ "urn": urn, "message": format!("{text}\n"), "severity": "info", "ephemeral": true }),
            ),
            Event::Printed { stream, line } => message(super::printed(*stream, line)),
            Event::Download { name, received, total, done } => Some((
                "progressEvent",
                json!({
                    "type": "plugin-download",
                    "id": format!("plugin-download:{name}"),
                    "message": format!("Downloading plugin {name}"),
                    "received": received,
                    "total": total.unwrap_or_default(),
                    "done": done,
                }),
            )),
            Event::Violation(violation) => Some(policy(violation)),
            Event::Finished(summary) => Some(("summaryEvent", self.summary(summary))),
        }
    }

    fn step_event(&self, key: &'static str, step: &Step, op: Op, context: &Context) -> (&'static str, Json) {
        (key, object(json!({ "metadata": metadata(step, op, context) }), json!({ "planning": self.preview })))
    }

    fn summary(&self, summary: &Summary) -> Json {
        json!({
            "maybeCorrupt": false,
            "durationSeconds": summary.duration.as_secs_f64().ceil() as u64,
            "resourceChanges": summary.changes,
            "PolicyPacks": {},
            "isPreview": self.preview,
            "result": result_name(summary.status),
        })
    }
}

/// Gives the lines of each event with every secret masked, whatever the flags say. `known` is the run's stream.
pub fn masked_event_log(
    config: BTreeMap<String, String>,
    known: Events,
) -> impl FnMut(&Event, u64) -> Vec<String> + Send {
    let sources = Arc::new(|name: &str| Arc::new(SourceFile { name: name.to_owned(), lines: Vec::new() }));
    let (mut log, context) =
        (EventLog::new(config), Context { options: Options::default(), sources, streams: vec![known] });
    move |event, timestamp| log.observe(event, timestamp, &context)
}

fn awaits_outputs(step: &Step) -> bool {
    matches!(step.op, Op::Same | Op::Create | Op::Update)
        && step.new.as_ref().is_some_and(|new| new.role == Role::Component)
}

fn with_outputs(step: &Step, outputs: &Properties) -> Step {
    let new = step.new.as_deref().map(|new| Arc::new(Resource { outputs: outputs.clone(), ..new.clone() }));
    Step { new, ..step.clone() }
}

fn metadata(step: &Step, op: Op, context: &Context) -> Json {
    let sides = Concealed::of(step, context.options.show_secrets);
    object(
        json!({
            "op": op,
            "urn": step.urn,
            "type": step.urn.type_token(),
            "old": step.old.as_ref().map(|old| state(old, &sides.old, context)),
            "new": step.new.as_ref().map(|new| state(new, &sides.new, context)),
            "detailedDiff": detailed_diff(step, &sides, "diffKind", context),
            "provider": provider_of(step),
        }),
        json!({
            "keys": keys(&step.diff.replace_keys, &sides, context),
            "diffs": keys(&step.diff.keys, &sides, context),
            "logical": is_logical(step),
        }),
    )
}

fn state(resource: &Resource, side: &Side, context: &Context) -> Json {
    let always = json!({ "id": "", "parent": "", "inputs": {}, "outputs": {}, "provider": "" });
    object(always, common_state(resource, side, Secrets::Encrypted(&Blinding), context))
}

fn policy(violation: &Violation) -> (&'static str, Json) {
    let common = json!({
        "color": "never",
        "policyName": violation.policy,
        "policyPackName": violation.pack,
        "policyPackVersion": violation.pack_version,
        "policyPackVersionTag": violation.pack_version,
    });
    let common = object(common, json!({ "resourceUrn": violation.urn }));
    let level = match violation.enforcement {
        Enforcement::Remediated => return ("policyRemediationEvent", common),
        Enforcement::Advisory => "advisory",
        Enforcement::Mandatory => "mandatory",
    };
    let message = format!("{}\n", violation.message);
    ("policyEvent", object(common, json!({ "message": message, "enforcementLevel": level })))
}
