//! The values of the config keys that steer Plumb itself.

use serde::de::DeserializeOwned;

use crate::{Diagnostic, codes};

/// Reads the value of `key`, which must be `form`. A structured value is JSON text, a plain one is its own
/// text, and an empty one is not set.
pub fn parse<T: DeserializeOwned>(
    key: &str,
    form: &str,
    text: &str,
    secret: bool,
) -> Result<Option<T>, Diagnostic> {
    if text.is_empty() {
        return Ok(None);
    }
    let json = serde_json::from_str(text).unwrap_or_else(|_| serde_json::Value::from(text));
    serde_json::from_value(json).map(Some).map_err(|error| {
        let diagnostic =
            Diagnostic::error(codes::INVALID_SETTING, format!("the config key `{key}` must be {form}"))
                .remedy(format!("correct it in the stack's config file, or run `plumb config rm {key}`"));
        if secret { diagnostic } else { diagnostic.note(error.to_string()) }
    })
}
