//! The connection to a provider plugin, from its start to its end.

use std::path::Path;
use std::time::Duration;

use plumb_core::Diagnostic;
use plumb_engine::provider::{Effect, ProviderError, ProviderResult};
use plumb_proto::parameterize_request::Parameters;
use plumb_proto::resource_provider_client::ResourceProviderClient;
use plumb_proto::{self as pb, MAX_MESSAGE};
use tonic::transport::Channel;
use tonic::{Response, Status};

use super::errors;
use crate::child::{Child, is_unanswered};
use crate::codes;
use crate::server::Server;
use crate::wire::value::Encoder;

/// How long a plugin may take to answer `Cancel`.
const CANCEL_TIME: Duration = Duration::from_secs(2);

pub type Client = ResourceProviderClient<Channel>;

/// What a provider says that it can do.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub encoder: Encoder,
    pub outputs: bool,
    pub preview: bool,
    pub autonaming: bool,
    pub bytes: bool,
}

impl Abilities {
    pub const NONE: Self =
        Self { encoder: Encoder::PLAIN, outputs: false, preview: false, autonaming: false, bytes: false };
}

impl From<pb::ConfigureResponse> for Abilities {
    fn from(wire: pb::ConfigureResponse) -> Self {
        Self {
            encoder: Encoder {
                secrets: wire.accept_secrets,
                references: wire.accept_resources,
                ..Encoder::PLAIN
            },
            outputs: wire.accept_outputs,
            preview: wire.supports_preview,
            autonaming: wire.supports_autonaming_configuration,
            bytes: false,
        }
    }
}

pub struct Connection {
    client: Client,
    /// Absent if the user started the plugin, to debug it.
    child: Option<Child>,
    pub server: Server,
}

/// `None` if the provider does not have the call.
pub fn if_supported<T>(result: ProviderResult<T>) -> ProviderResult<Option<T>> {
    match result {
        Err(ProviderError { effect: Effect::Unsupported, .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl Connection {
    pub fn new(channel: Channel, child: Option<Child>, server: Server) -> Self {
        Self { client: Client::new(channel).max_decoding_message_size(MAX_MESSAGE), child, server }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Reads the outcome of a call.
    pub async fn answer<T>(&self, outcome: Result<Response<T>, Status>) -> ProviderResult<T> {
        let status = match outcome {
            Ok(response) => return Ok(response.into_inner()),
            Err(status) if !is_unanswered(&status) => return Err(errors::from_answer(&status)),
            Err(status) => status,
        };
        let diagnostic = match &self.child {
            Some(child) => child.explain_silence().await,
            None => Diagnostic::error(
                codes::PLUGIN_DIED,
                format!("a provider does not answer: {}", status.message()),
            )
            .remedy("start it on the port that PULUMI_DEBUG_PROVIDERS names, or unset that variable"),
        };
        Err(ProviderError { effect: Effect::Unknown, diagnostic })
    }

    /// Older providers have no handshake, and tell their abilities when they are configured.
    pub async fn handshake(&self, folder: Option<&Path>) -> ProviderResult<Option<Abilities>> {
        let folder = folder.map(|folder| folder.display().to_string());
        let request = pb::ProviderHandshakeRequest {
            engine_address: self.server.address.clone(),
            root_directory: folder.clone(),
            program_directory: folder,
            configure_with_urn: true,
            supports_refresh_before_update: true,
            invoke_with_preview: true,
            supports_views: true,
            accepts_byte_string: true,
        };
        let answer = if_supported(self.answer(self.client().handshake(request).await).await)?;
        if self.child.is_none() {
            let request = pb::PluginAttach { address: self.server.address.clone() };
            if_supported(self.answer(self.client().attach(request).await).await)?;
        }
        Ok(answer.map(|wire| {
            let abilities = Abilities::from(pb::ConfigureResponse {
                accept_secrets: wire.accept_secrets,
                supports_preview: true,
                accept_resources: wire.accept_resources,
                accept_outputs: wire.accept_outputs,
                supports_autonaming_configuration: wire.supports_autonaming_configuration,
            });
            Abilities { bytes: wire.accepts_byte_string, ..abilities }
        }))
    }

    /// Makes the plugin serve a package, and returns the request for that package's schema.
    pub async fn parameterize(&self, parameters: Parameters) -> ProviderResult<pb::GetSchemaRequest> {
        let parameters = Some(parameters);
        let package =
            self.answer(self.client().parameterize(pb::ParameterizeRequest { parameters }).await).await?;
        Ok(pb::GetSchemaRequest {
            version: 0,
            subpackage_name: package.name,
            subpackage_version: package.version,
        })
    }

    pub async fn schema(&self, request: pb::GetSchemaRequest) -> ProviderResult<String> {
        Ok(self.answer(self.client().get_schema(request).await).await?.schema)
    }

    /// A plugin that the user started is left as it is, for the next run.
    pub async fn close(&self) {
        if let Some(child) = &self.child {
            // This lets it clean up. It would also abort calls in flight, so it is not sent on an interrupt.
            tokio::time::timeout(CANCEL_TIME, self.client().cancel(pb::Empty {})).await.ok();
            child.stop().await;
        }
        self.server.refuse_requests();
    }
}
