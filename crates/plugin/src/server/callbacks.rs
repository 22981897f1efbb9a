//! Transforms, hooks and state migrations, which live in the program and are called over its Callbacks service.

use async_trait::async_trait;
use plumb_core::migration::{Rewrite, refusal};
use plumb_core::stored::{StoredResource, Written};
use plumb_core::value::MAX_DEPTH;
use plumb_core::value::contains_unknown;
use plumb_core::value::json::{self, Secrets};
use plumb_core::{Diagnostic, Properties, Resource, Urn};
use plumb_engine::monitor::{
    ErrorHook, Hook, HookCall, Invocation, InvokeTransform, Kind, Migration, PluginChoice, Registration,
    Transform,
};
use plumb_proto::callbacks_client::CallbacksClient;
use plumb_proto::{self as pb, MAX_MESSAGE};
use prost::Message;
use tonic::transport::Channel;

use crate::codes;
use crate::wire::value::{Encoder, check_bytes, decode_properties};
use crate::wire::{optional_text, options, parse_optional, present};

pub struct Callback {
    client: CallbacksClient<Channel>,
    token: String,
    takes_bytes: bool,
}

impl Callback {
    pub fn new(channel: Channel, token: String, takes_bytes: bool) -> Self {
        Self {
            client: CallbacksClient::new(channel).max_decoding_message_size(MAX_MESSAGE),
            token,
            takes_bytes,
        }
    }

    async fn call<T: Message + Default>(&self, request: impl Message) -> Result<T, String> {
        let request =
            pb::CallbackInvokeRequest { token: self.token.clone(), request: request.encode_to_vec() };
        match self.client.clone().invoke(request).await {
            Ok(answer) => T::decode(answer.get_ref().response.as_slice()).map_err(|error| error.to_string()),
            Err(status) if crate::child::is_unanswered(&status) => Err("the program has ended".to_owned()),
            Err(status) => Err(status.message().to_owned()),
        }
    }
}

fn transform_failed(reason: String) -> Diagnostic {
    Diagnostic::error(codes::TRANSFORM_FAILED, format!("a transform failed: {reason}"))
}

#[async_trait]
impl Transform for Callback {
    async fn apply(&self, registration: &mut Registration) -> Result<(), Diagnostic> {
        check_bytes(&registration.inputs, self.takes_bytes, "the program's transform")?;
        let request = pb::TransformRequest {
            r#type: registration.type_token.clone(),
            name: registration.name.clone(),
            custom: registration.kind == Kind::Custom,
            parent: optional_text(registration.parent.as_ref()),
            properties: Encoder::WITH_OUTPUTS.properties(&registration.inputs),
            options: Some(options::encode(&registration.options)),
        };
        let answer: pb::TransformResponse = self.call(request).await.map_err(transform_failed)?;
        if answer.properties.is_some() {
            registration.inputs = decode_properties(answer.properties)?;
        }
        if let Some(wire) = answer.options {
            let package = registration.options.plugin.package.take();
            registration.options = options::decode(wire)?;
            registration.options.plugin.package = package;
        }
        Ok(())
    }
}

#[async_trait]
impl InvokeTransform for Callback {
    async fn apply(&self, invocation: &mut Invocation) -> Result<(), Diagnostic> {
        check_bytes(&invocation.arguments.values, self.takes_bytes, "the program's transform")?;
        let plugin = &mut invocation.plugin;
        let request = pb::TransformInvokeRequest {
            token: invocation.token.clone(),
            args: Encoder::MARKED.properties(&invocation.arguments.values),
            options: Some(pb::TransformInvokeOptions {
                provider: optional_text(invocation.provider.as_ref()),
                plugin_download_url: optional_text(plugin.download_url.as_ref()),
                version: optional_text(plugin.version.as_ref()),
                plugin_checksums: plugin.checksums.clone(),
            }),
        };
        let answer: pb::TransformInvokeResponse = self.call(request).await.map_err(transform_failed)?;
        if answer.args.is_some() {
            invocation.arguments.values = decode_properties(answer.args)?;
        }
        if let Some(wire) = answer.options {
            let choice =
                options::plugin_choice(&wire.version, wire.plugin_download_url, wire.plugin_checksums)?;
            *plugin = PluginChoice { package: plugin.package.take(), ..choice };
            invocation.provider = parse_optional(&wire.provider)?;
        }
        Ok(())
    }
}

#[async_trait]
impl Migration for Callback {
    async fn apply(&self, urn: &Urn, old: &[Resource]) -> Result<Option<Rewrite>, Diagnostic> {
        let failed = |reason: String| {
            Diagnostic::error(
                plumb_core::codes::STATE_MIGRATION,
                format!("a state migration failed: {reason}"),
            )
        };
        let bare = |old: &Resource| Resource {
            notes: Default::default(),
            extensions: Default::default(),
            ..old.clone()
        };
        let old: Vec<_> = old.iter().map(bare).collect();
        let written: Vec<_> = old.iter().map(|old| Written(old, Secrets::Marked)).collect();
        let old_state = serde_json::to_vec(&written).map_err(|error| failed(error.to_string()))?;
        let request = pb::StateMigrationRequest { urn: urn.to_string(), old_state };
        let answer: pb::StateMigrationResponse = self.call(request).await.map_err(failed)?;
        if answer.new_state.is_empty() && answer.successors.is_empty() {
            return Ok(None);
        }
        // The parser's own message could quote a secret.
        let stored = StoredResource::parse_list(&answer.new_state, 2 * MAX_DEPTH + 8)
            .map_err(|_| refusal("it does not return a list of resources in the form that it was given"))?;
        let decode = |stored: StoredResource| {
            let resource = stored.decode_with(&|value| json::decode(value, None))?;
            // A ciphertext is read as an unknown.
            match contains_unknown(&resource.inputs) || contains_unknown(&resource.outputs) {
                true if !old.contains(&resource) => {
                    Err(refusal(format!("{} holds a value that is unknown or encrypted", resource.urn)))
                }
                _ => Ok(resource),
            }
        };
        let successors = answer.successors.into_iter().map(|(old, new)| Ok((old.parse()?, new.parse()?)));
        Ok(Some(Rewrite {
            resources: stored.into_iter().map(decode).collect::<Result<_, _>>()?,
            successors: successors.collect::<Result<_, Diagnostic>>()?,
        }))
    }
}

fn hook_request(call: HookCall<'_>) -> pb::ResourceHookRequest {
    let encode = |properties: &Properties| Encoder::MARKED.properties(properties);
    let has_outputs = |resource: &&Resource| !resource.outputs.is_empty();
    let id = call.new.into_iter().chain(call.old).find_map(|resource| resource.id.clone());
    pb::ResourceHookRequest {
        urn: call.urn.to_string(),
        id: id.unwrap_or_default(),
        name: call.urn.name().to_owned(),
        r#type: call.urn.type_token().to_owned(),
        new_inputs: call.new.and_then(|new| encode(&new.inputs)),
        old_inputs: call.old.and_then(|old| encode(&old.inputs)),
        new_outputs: call.new.filter(has_outputs).and_then(|new| encode(&new.outputs)),
        old_outputs: call.old.and_then(|old| encode(&old.outputs)),
        old_options: call.old.map(options::encode_stored),
        new_options: call.new.map(options::encode_stored),
    }
}

#[async_trait]
impl Hook for Callback {
    async fn run(&self, call: HookCall<'_>) -> Result<(), String> {
        let answer: pb::ResourceHookResponse = self.call(hook_request(call)).await?;
        present(answer.error).map_or(Ok(()), Err)
    }
}

#[async_trait]
impl ErrorHook for Callback {
    async fn run(&self, call: HookCall<'_>, operation: &str, errors: &[String]) -> Result<bool, String> {
        let hook = hook_request(call);
        let request = pb::ErrorHookRequest {
            urn: hook.urn,
            id: hook.id,
            name: hook.name,
            r#type: hook.r#type,
            new_inputs: hook.new_inputs,
            old_inputs: hook.old_inputs,
            old_outputs: hook.old_outputs,
            failed_operation: operation.to_owned(),
            errors: errors.to_vec(),
            old_options: hook.old_options,
            new_options: hook.new_options,
        };
        let answer: pb::ErrorHookResponse = self.call(request).await?;
        present(answer.error).map_or(Ok(answer.retry), Err)
    }
}
