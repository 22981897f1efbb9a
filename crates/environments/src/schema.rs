//! `fn::validate`.

use boon::{Compiler, Schemas, SchemeUrlLoader, ValidationError};
use plumb_core::Diagnostic;

use crate::value::Value;

const PLACE: &str = "urn:schema";

/// Checks a value against a JSON Schema. Each error points at the part of the value that is wrong.
pub fn validate(value: &Value, schema: &Value) -> Result<(), Vec<Diagnostic>> {
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    // A `$ref` reaches no file and no server.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let invalid = |error| {
        let cause = if schema.has_secrets() { String::new() } else { format!(": {error:#}") };
        vec![schema.fault(format!("this is no JSON Schema{cause}"), "correct the schema")]
    };
    compiler.add_resource(PLACE, schema.to_json()).map_err(invalid)?;
    let compiled = compiler.compile(PLACE, &mut schemas).map_err(invalid)?;
    let json = value.to_json();
    let Err(error) = schemas.validate(&json, compiled) else { return Ok(()) };
    let mut faults = Vec::new();
    collect(&error, value, schema.has_secrets(), &mut faults);
    Err(faults)
}

fn collect(error: &ValidationError, root: &Value, is_secret: bool, faults: &mut Vec<Diagnostic>) {
    if !error.causes.is_empty() {
        return error.causes.iter().for_each(|cause| collect(cause, root, is_secret, faults));
    }
    let part = error.instance_location.tokens.iter().try_fold(root, |value, token| match token {
        boon::InstanceToken::Prop(key) => value.get(key),
        boon::InstanceToken::Item(index) => value.as_list()?.get(*index),
    });
    let part = part.unwrap_or(root);
    // The validator's own words quote the value.
    let cause = match is_secret || part.has_secrets() {
        true => error.kind.keyword_path().map(|keyword| format!("see its `{keyword}`")).unwrap_or_default(),
        false => error.kind.to_string(),
    };
    faults.push(part.fault(format!("this does not meet the schema: {cause}"), "correct the value"));
}
