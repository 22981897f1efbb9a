//! `pulumi-stacks`: the outputs of other stacks.

use plumb_core::value::json::{Encoded, Secrets};
use plumb_core::{Diagnostic, Value as Output};

use super::{Inputs, Outcome};
use crate::open::Host;
use crate::value::Value;

/// Each alias with its stack. They must be known before anything is opened, since they order a run of many stacks.
pub(crate) fn names(inputs: &Value) -> Result<Vec<(&str, &str)>, Diagnostic> {
    if let Some(unknown) = inputs.nodes().find(|node| node.is_open_ended()) {
        let message = "the name of a stack cannot come from a secret or from a provider";
        return Err(unknown.fault(message, "write it out, or take it from a plain value"));
    }
    let entries = Inputs::new(inputs, &["stacks"])?.entries("stacks", &["stack"])?;
    entries.into_iter().map(|(alias, entry)| Ok((alias, entry.text("stack")?))).collect()
}

pub(super) async fn open(inputs: &Value, host: &dyn Host) -> Outcome {
    let mut stacks = Vec::new();
    for (alias, name) in names(inputs)? {
        stacks.push((alias, convert(&Output::Object(host.stack_outputs(name).await?))));
    }
    Ok(Value::map(stacks))
}

fn convert(output: &Output) -> Value {
    match output {
        Output::Unknown => Value::unknown(),
        Output::Secret(inner) => convert(inner).marked(true),
        Output::Output(inner) => convert(&inner.value),
        Output::Array(items) => Value::list(items.iter().map(convert)),
        Output::Object(fields) => {
            Value::map(fields.iter().map(|(key, field)| (key.as_str(), convert(field))))
        }
        other => (&serde_json::to_value(Encoded(other, Secrets::Masked)).unwrap_or_default()).into(),
    }
}
