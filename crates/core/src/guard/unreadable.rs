//! Another stack's secret that cannot be decrypted is an error only where it is used.
//!
//! SDKs take a stack reference's outputs as one value, so an unknown among them would spread to all. The program
//! gets a placeholder, and the engine refuses whatever comes back holding one.

use crate::{Diagnostic, Properties, PropertyPath, Value, codes};

const START: &str = "[a secret that Plumb cannot decrypt, from the stack ";

/// What stands for a secret output of `stack` whose key is not at hand.
pub fn placeholder(stack: &str) -> Value {
    Value::secret(format!("{START}{stack}]"))
}

/// The stack whose placeholder `value` holds.
pub fn source_of(value: &Value) -> Option<String> {
    let mut stack = None;
    value.any(&mut |part| {
        let rest = part.as_str().and_then(|text| text.split_once(START));
        stack = rest.map(|(_, rest)| rest.split(']').next().unwrap_or_default().to_owned());
        stack.is_some()
    });
    stack
}

/// Fails if one of `properties` holds a placeholder.
pub fn refuse(properties: &Properties) -> Result<(), Diagnostic> {
    let found = properties.iter().find_map(|(key, value)| Some((key, source_of(value)?)));
    let Some((key, stack)) = found else { return Ok(()) };
    let message = format!("`{key}` uses a secret output of the stack {stack}, which cannot be decrypted");
    Err(Diagnostic::error(codes::UNREADABLE_SECRET, message)
        .at_path(PropertyPath::root(key))
        .remedy("run with that stack's passphrase or key service at hand, or use only its plain outputs"))
}
