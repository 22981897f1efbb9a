//! A preview as data, and as a file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plumb_core::step::Step;
use plumb_core::value::MAX_DEPTH;
use plumb_core::value::json::parse_bounded;
use plumb_core::{Diagnostic, Urn};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::action::{Action, target};
use crate::compare::{brief, first_difference};
use crate::{Origin, codes};

const VERSION: u64 = 1;
/// How many differences an error lists.
const MOST_LISTED: usize = 20;
const MAKE_ANOTHER: &str = "make a new plan with `plumb preview --save-plan FILE`, and have it reviewed";

/// The changes that a preview found. It holds no secret, and nothing that was computed from one.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    origin: Origin,
    seed: [u8; 32],
    changes: BTreeMap<(Urn, Action), Details>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Details {
    /// The properties that change.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    properties: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    inputs: Json,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    plumb_plan: u64,
    origin: Origin,
    seed: String,
    changes: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    urn: Urn,
    action: Action,
    #[serde(flatten)]
    details: Details,
}

/// What can be read of a file before its version is known.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    plumb_plan: Option<u64>,
    /// Pulumi's plans have one.
    manifest: Option<serde::de::IgnoredAny>,
}

impl Plan {
    /// `seed` is that of the preview's generated names. `masked_inputs` must leave every secret out.
    pub fn new(
        origin: Origin,
        seed: [u8; 32],
        steps: &[Arc<Step>],
        masked_inputs: impl Fn(&Step) -> Json,
    ) -> Self {
        let mut changes: BTreeMap<_, Details> = BTreeMap::new();
        for (step, action) in steps.iter().filter_map(|step| Some((step, Action::of(step)?))) {
            let details = changes.entry((target(step).clone(), action)).or_default();
            if step.new.is_some() {
                let properties = step.diff.keys.iter().chain(&step.diff.replace_keys).cloned().collect();
                *details = Details { properties, inputs: masked_inputs(step) };
            }
        }
        Self { origin, seed, changes }
    }

    /// With this seed, an update generates the names that the plan shows.
    pub fn seed(&self) -> [u8; 32] {
        self.seed
    }

    pub fn to_json(&self) -> String {
        let entry = |((urn, action), details): (&(Urn, Action), &Details)| Entry {
            urn: urn.clone(),
            action: *action,
            details: details.clone(),
        };
        let (origin, seed) = (self.origin.clone(), hex::encode(self.seed));
        let file =
            File { plumb_plan: VERSION, origin, seed, changes: self.changes.iter().map(entry).collect() };
        serde_json::to_string_pretty(&file).unwrap_or_default() + "\n"
    }

    /// Reads the contents of the file called `name`.
    pub fn from_json(name: &str, text: &[u8]) -> Result<Self, Diagnostic> {
        let invalid = |reason: &dyn std::fmt::Display| {
            Diagnostic::error(
                codes::INVALID_PLAN,
                format!("{name} is not a plan that Plumb can use: {reason}"),
            )
            .remedy(MAKE_ANOTHER)
        };
        let (text, depth) = (plumb_base::text::bytes_without_bom(text), 2 * MAX_DEPTH);
        match parse_bounded(text, depth).map_err(|error| invalid(&error))? {
            Header { plumb_plan: Some(VERSION), .. } => {}
            Header { plumb_plan: Some(other), .. } => {
                let reason =
                    format!("it has format version {other}, and this release reads version {VERSION}");
                return Err(invalid(&reason).remedy("use the release of Plumb that made the plan"));
            }
            Header { manifest: Some(_), .. } => {
                return Err(invalid(&"Pulumi's plan files are not supported"));
            }
            Header { .. } => return Err(invalid(&"it has no `plumbPlan` field")),
        }
        let file: File = parse_bounded(text, depth).map_err(|error| invalid(&error))?;
        let mut seed = [0; 32];
        hex::decode_to_slice(&file.seed, &mut seed).map_err(|_| invalid(&"its seed is not 64 hex digits"))?;
        let changes = file.changes.into_iter().map(|entry| ((entry.urn, entry.action), entry.details));
        Ok(Self { origin: file.origin, seed, changes: changes.collect() })
    }

    /// Refuses another stack, and a state that has moved on.
    pub fn check_origin(&self, now: &Origin) -> Result<(), Diagnostic> {
        let Origin { project, stack, state } = &self.origin;
        let message = if (project, stack) != (&now.project, &now.stack) {
            format!("the plan was made for {project}/{stack}, not for {}/{}", now.project, now.stack)
        } else if *state != now.state {
            format!("the state of {project}/{stack} has changed since the plan was made")
        } else {
            return Ok(());
        };
        Err(Diagnostic::error(codes::STALE_PLAN, message).remedy(MAKE_ANOTHER))
    }

    /// Refuses a `later` preview that does anything that this plan does not. It may do less.
    pub fn check_changes(&self, later: &Plan) -> Result<(), Diagnostic> {
        let mut changes: Vec<_> = later.changes.iter().collect();
        changes.sort_by_key(|((_, action), _)| !action.destroys());
        let found: Vec<_> =
            changes.into_iter().filter_map(|(key, details)| self.objection(key, details)).collect();
        if found.is_empty() {
            return Ok(());
        }
        let more = (found.len() > MOST_LISTED).then(|| format!("and {} more", found.len() - MOST_LISTED));
        let refusal =
            Diagnostic::error(codes::PLAN_DIFFERS, "this update is not the one that the plan holds");
        let refusal = found.into_iter().take(MOST_LISTED).chain(more).fold(refusal, Diagnostic::note);
        Err(refusal.remedy(MAKE_ANOTHER))
    }

    fn objection(&self, key: &(Urn, Action), now: &Details) -> Option<String> {
        let deed = key.1.phrase(&key.0);
        let Some(planned) = self.changes.get(key) else {
            return Some(format!("it would {deed}, which is not in the plan"));
        };
        if let Some((path, before, after)) = first_difference(&planned.inputs, &now.inputs) {
            return Some(format!(
                "it would {deed} with `{path}` as {}, and the plan has {}",
                brief(after),
                brief(before)
            ));
        }
        let property = now.properties.difference(&planned.properties).next()?;
        Some(format!("it would {deed} and change `{property}`, which the plan leaves alone"))
    }
}
