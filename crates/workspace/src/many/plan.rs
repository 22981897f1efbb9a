//! A saved preview of many stacks: one plan for each.

use std::collections::BTreeMap;

use plumb_core::value::MAX_DEPTH;
use plumb_core::value::json::parse_bounded;
use plumb_core::{CollectMap, Diagnostic};
use plumb_plan::{Plan, codes};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json, json};

use crate::{Result, Stack};

const VERSION: u64 = 1;
const MAKE_ANOTHER: &str =
    "make a new plan with `plumb preview --all --save-plan FILE`, and have it reviewed";

/// The changes that a preview of many stacks found, by the stacks' full names. It holds no secret.
#[derive(Clone, Debug, PartialEq)]
pub struct StacksPlan(pub(super) BTreeMap<String, Plan>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    plumb_stacks_plan: Option<u64>,
    #[serde(default)]
    stacks: BTreeMap<String, Box<RawValue>>,
}

impl StacksPlan {
    /// The text of its file.
    pub fn to_json(&self) -> String {
        let part = |(name, plan): (&String, &Plan)| {
            (name.clone(), serde_json::from_str(&plan.to_json()).unwrap_or_default())
        };
        let stacks: Map<String, Json> = self.0.iter().map(part).collect_map();
        format!("{:#}\n", json!({ "plumbStacksPlan": VERSION, "stacks": stacks }))
    }

    /// Reads the contents of the file called `name`.
    pub fn from_json(name: &str, text: &[u8]) -> Result<Self> {
        let invalid = |reason: &dyn std::fmt::Display| {
            Diagnostic::error(codes::INVALID_PLAN, format!("{name} is not a plan of many stacks: {reason}"))
                .remedy(MAKE_ANOTHER)
        };
        let file: File = parse_bounded(plumb_base::text::bytes_without_bom(text), 2 * MAX_DEPTH + 2)
            .map_err(|error| invalid(&error))?;
        match file.plumb_stacks_plan {
            Some(VERSION) => {}
            Some(other) => {
                let reason =
                    format!("it has format version {other}, and this release reads version {VERSION}");
                return Err(invalid(&reason).remedy("use the release of Plumb that made the plan"));
            }
            None => return Err(invalid(&"it has no `plumbStacksPlan` field")),
        }
        let part = |(stack, text): (String, Box<RawValue>)| {
            Ok((stack, Plan::from_json(name, text.get().as_bytes())?))
        };
        file.stacks.into_iter().map(part).collect_map::<Result<_>>().map(Self)
    }

    pub(super) fn of(&self, stack: &Stack) -> Option<&Plan> {
        self.0.get(&stack.name().to_string())
    }

    /// The plan of `stack`, which must have one.
    pub(super) fn require(&self, stack: &Stack) -> Result<&Plan> {
        self.of(stack).ok_or_else(|| {
            Diagnostic::error(codes::PLAN_DIFFERS, format!("the stack {} is not in the plan", stack.title()))
                .note("the update must choose its stacks as the preview did")
                .remedy(MAKE_ANOTHER)
        })
    }
}
