//! The requests for remote components and methods, which carry the whole run with them.

use plumb_core::{Diagnostic, Properties, Urn};
use plumb_engine::monitor::RunInfo;
use plumb_engine::provider::{ConstructRequest, Traced};
use plumb_proto as pb;
use std::collections::BTreeMap;

use crate::wire::value::{Encoder, decode_properties};
use crate::wire::{self, encode_dependencies, optional_text, options, parse_dependencies};

pub fn construct_request(
    request: ConstructRequest,
    encoder: Encoder,
    info: &RunInfo,
    monitor: &str,
) -> pb::ConstructRequest {
    let options = options::encode(&request.options);
    pb::ConstructRequest {
        project: info.project.clone(),
        stack: info.stack.clone(),
        organization: info.organization.clone(),
        config: wire::config(info),
        config_secret_keys: wire::secret_keys(info),
        dry_run: info.preview,
        parallel: wire::parallel(info),
        monitor_endpoint: monitor.to_owned(),
        accepts_output_values: true,
        r#type: request.type_token,
        name: request.name,
        parent: optional_text(request.parent.as_ref()),
        inputs: encoder.properties(&request.inputs),
        input_dependencies: encode_dependencies(&request.input_dependencies),
        protect: options.protect,
        providers: options.providers,
        dependencies: options.depends_on,
        additional_secret_outputs: options.additional_secret_outputs,
        custom_timeouts: options.custom_timeouts,
        deleted_with: options.deleted_with,
        delete_before_replace: options.delete_before_replace,
        ignore_changes: options.ignore_changes,
        replace_on_changes: options.replace_on_changes,
        retain_on_delete: options.retain_on_delete,
        resource_hooks: options.hooks,
        replace_with: options.replace_with,
        aliases: options.aliases,
        replacement_trigger: options.replacement_trigger,
    }
}

pub fn call_request(
    token: &str,
    arguments: &Traced,
    encoder: Encoder,
    info: &RunInfo,
    monitor: &str,
) -> pb::CallRequest {
    pb::CallRequest {
        tok: token.to_owned(),
        args: encoder.properties(&arguments.values),
        arg_dependencies: encode_dependencies(&arguments.dependencies),
        accepts_output_values: true,
        monitor_endpoint: monitor.to_owned(),
        parallel: wire::parallel(info),
        dry_run: info.preview,
        config_secret_keys: wire::secret_keys(info),
        config: wire::config(info),
        organization: info.organization.clone(),
        stack: info.stack.clone(),
        project: info.project.clone(),
    }
}

/// Programs take plain values, so the dependencies of outputs inside a property move to the property.
pub fn decode_traced(
    values: Option<pb::Struct>,
    dependencies: BTreeMap<String, pb::Urns>,
) -> Result<Traced, Diagnostic> {
    let mut values: Properties = decode_properties(values)?;
    let mut dependencies = parse_dependencies(dependencies)?;
    for (key, value) in &mut values {
        let urns: &mut Vec<Urn> = dependencies.entry(key.clone()).or_default();
        value.lower_outputs(urns);
        urns.sort();
        urns.dedup();
    }
    Ok(Traced { values, dependencies })
}
