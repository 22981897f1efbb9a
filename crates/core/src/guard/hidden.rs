//! Two of Kubernetes' components do their work inside the SDK, which may keep their inputs from the engine: which of a
//! chart's values are secret, and which patterns a group of manifests has. A pattern that matches nothing is no error there.

use globset::GlobBuilder;

use crate::{Properties, Value};

/// The chart whose objects the SDK registers.
pub const CHART: &str = "kubernetes:helm.sh/v3:Chart";
/// The group of manifests whose patterns the SDK matches.
pub const GROUP: &str = "kubernetes:yaml:ConfigGroup";
/// The input under which Plumb's launcher sends what the SDK would not. It is never stored.
pub const GIVEN: &str = "__given";

/// A pattern among the `inputs` of a group that matches none of the `files` in it. Their names may have a prefix.
pub fn unmatched_pattern<'a>(inputs: &'a Properties, files: &[&str]) -> Option<&'a str> {
    let given = inputs.get("files")?;
    let matches = |pattern: &str| {
        let glob =
            GlobBuilder::new(pattern.trim_start_matches("./")).build().map(|glob| glob.compile_matcher());
        let mut tails = files.iter().flat_map(|file| file.char_indices().map(|(at, _)| &file[at..]));
        tails.any(|tail| tail == pattern || glob.as_ref().is_ok_and(|glob| glob.is_match(tail)))
    };
    let patterns = given.as_array().unwrap_or(std::slice::from_ref(given));
    patterns.iter().filter_map(Value::as_str).find(|pattern| !matches(pattern))
}
