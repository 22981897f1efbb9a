//! The annotations that steer the provider.

use std::time::Duration;

use plumb_core::{Diagnostic, PropertyPath};
use serde_json::Value as Json;

use super::state::is_unknown;
use super::wait_for::{self, Condition};
use crate::codes;

pub const AUTONAMED: &str = "pulumi.com/autonamed";
pub const SKIP_AWAIT: &str = "pulumi.com/skipAwait";
pub const HELM_HOOK: &str = "helm.sh/hook";
/// Holds the marker of the resource that created the object.
pub const OWNER: &str = "plumb-iac/owner";
const WAIT_FOR: &str = "pulumi.com/waitFor";
const TIMEOUT: &str = "pulumi.com/timeoutSeconds";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub fn get<'a>(object: &'a Json, key: &str) -> Option<&'a str> {
    let value = &object["metadata"]["annotations"][key];
    value.as_str().filter(|text| !text.is_empty() && !is_unknown(value))
}

pub fn is_set(object: &Json, key: &str) -> bool {
    get(object, key) == Some("true")
}

#[derive(Clone, Debug)]
pub struct Options {
    pub skip_await: bool,
    pub wait_for: Vec<Condition>,
    pub timeout: Duration,
    pub force: bool,
    pub field_manager: Option<String>,
    pub replace_unready: bool,
    /// As the API spells it.
    pub propagation: Option<&'static str>,
}

impl Options {
    /// Falls back to the default where a value cannot be read, so that what is in the state can always be deleted.
    pub fn of(object: &Json) -> Self {
        let propagation = get(object, "pulumi.com/deletionPropagationPolicy").map(str::to_ascii_lowercase);
        Self {
            skip_await: is_set(object, SKIP_AWAIT),
            wait_for: conditions(object).unwrap_or_default(),
            timeout: timeout(object).unwrap_or(DEFAULT_TIMEOUT),
            force: is_set(object, "pulumi.com/patchForce"),
            field_manager: get(object, "pulumi.com/patchFieldManager").map(Into::into),
            replace_unready: is_set(object, "pulumi.com/replaceUnready"),
            propagation: propagation.map(|policy| match policy.as_str() {
                "orphan" => "Orphan",
                "background" => "Background",
                _ => "Foreground",
            }),
        }
    }
}

/// The annotations whose values cannot be read.
pub fn faults(object: &Json) -> impl Iterator<Item = Diagnostic> {
    conditions(object).err().into_iter().chain(timeout(object).err())
}

fn conditions(object: &Json) -> Result<Vec<Condition>, Diagnostic> {
    get(object, WAIT_FOR).map_or(Ok(Vec::new()), wait_for::parse).map_err(|problem| {
        unreadable(WAIT_FOR, &problem)
            .remedy("write `condition=Ready`, `jsonpath={.status.phase}=Running`, or a JSON list of these")
    })
}

fn timeout(object: &Json) -> Result<Duration, Diagnostic> {
    let seconds = get(object, TIMEOUT).map(str::parse::<u32>).transpose();
    let seconds = seconds
        .map_err(|_| unreadable(TIMEOUT, "it is not a whole number").remedy(r#"write it like "300""#))?;
    Ok(seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into())))
}

fn unreadable(key: &str, problem: &str) -> Diagnostic {
    Diagnostic::error(codes::INVALID_OBJECT, format!("the annotation `{key}` cannot be read: {problem}"))
        .at_path(PropertyPath::root("metadata").key("annotations").key(key))
}
