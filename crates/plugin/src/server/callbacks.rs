//! Transforms and hooks, which live in the program and are called over its Callbacks service.

use async_trait::async_trait;
use plumb_core::{Diagnostic, Properties, Resource};
use plumb_engine::monitor::{
    ErrorHook, Hook, HookCall, Invocation, InvokeTransform, Kind, PluginChoice, Registration, Transform,
};
use plumb_proto::callbacks_client::CallbacksClient;
use plumb_proto::{self as pb, MAX_MESSAGE};
use prost::Message;
use tonic::transport::Channel;

use crate::codes;
use crate::wire::value::{Encoder, decode_properties};
use crate::wire::{optional_text, options, parse_optional, present};

pub struct Callback {
    client: CallbacksClient<Channel>,
    token: String,
}

impl Callback {
    pub fn new(channel: Channel, token: String) -> Self {
        Self { client: CallbacksClient::new(channel).max_decoding_message_size(MAX_MESSAGE), token }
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
