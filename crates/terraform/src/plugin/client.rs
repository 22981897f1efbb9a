//! Calls to a provider, in either protocol.

use std::time::Duration;

use http::uri::PathAndQuery;
use plumb_engine::provider::{Effect, ProviderError, ProviderResult};
use plumb_process::Process;
use prost::Message;
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use super::start::LastWords;
use crate::wire::{Empty, Protocol};

const LARGEST_MESSAGE: usize = 400 << 20;
/// How long a provider gets to end by itself.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    GetSchemas,
    ValidateProvider,
    Configure,
    ValidateResource,
    ValidateDataSource,
    Upgrade,
    Read,
    Plan,
    Apply,
    Import,
    ReadDataSource,
    Stop,
}

impl Method {
    fn name(self, protocol: Protocol) -> &'static str {
        let either = |five, six| if protocol == Protocol::V5 { five } else { six };
        match self {
            Self::GetSchemas => either("GetSchema", "GetProviderSchema"),
            Self::ValidateProvider => either("PrepareProviderConfig", "ValidateProviderConfig"),
            Self::Configure => either("Configure", "ConfigureProvider"),
            Self::ValidateResource => either("ValidateResourceTypeConfig", "ValidateResourceConfig"),
            Self::ValidateDataSource => either("ValidateDataSourceConfig", "ValidateDataResourceConfig"),
            Self::Stop => either("Stop", "StopProvider"),
            Self::Upgrade => "UpgradeResourceState",
            Self::Read => "ReadResource",
            Self::Plan => "PlanResourceChange",
            Self::Apply => "ApplyResourceChange",
            Self::Import => "ImportResourceState",
            Self::ReadDataSource => "ReadDataSource",
        }
    }
}

pub struct Client {
    pub protocol: Protocol,
    grpc: Grpc<Channel>,
    process: Mutex<Process>,
    last_words: LastWords,
    _sockets: TempDir,
}

impl Client {
    pub(super) fn new(
        protocol: Protocol,
        channel: Channel,
        process: Process,
        last_words: LastWords,
        sockets: TempDir,
    ) -> Self {
        let grpc = Grpc::new(channel).max_decoding_message_size(LARGEST_MESSAGE);
        tokio::spawn(drain_prints(grpc.clone()));
        Self { protocol, grpc, process: process.into(), last_words, _sockets: sockets }
    }

    /// An error means that no answer came. Of all calls, only an apply may have had an effect then.
    pub async fn call<Answer>(
        &self,
        method: Method,
        request: impl Message + 'static,
    ) -> ProviderResult<Answer>
    where
        Answer: Message + Default + 'static,
    {
        let name = method.name(self.protocol);
        let status =
            match self.unary(format!("/tfplugin{}.Provider/{name}", self.protocol as u32), request).await {
                Ok(answer) => return Ok(answer),
                Err(status) => status,
            };
        let effect = if method == Method::Apply { Effect::Unknown } else { Effect::None };
        let mut error =
            ProviderError::new(effect, format!("the provider did not answer {name}: {}", status.message()));
        self.last_words.add_to(&mut error.diagnostic).await;
        Err(error)
    }

    async fn unary<Answer>(&self, path: String, request: impl Message + 'static) -> Result<Answer, Status>
    where
        Answer: Message + Default + 'static,
    {
        let path = PathAndQuery::try_from(path).map_err(|error| Status::internal(error.to_string()))?;
        let mut grpc = self.grpc.clone();
        grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        Ok(grpc.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
    }

    /// Cancels whatever the provider is doing. Those calls still answer.
    pub async fn stop(&self) {
        timeout(GRACE, self.call::<Empty>(Method::Stop, Empty {})).await.ok();
    }

    pub async fn close(&self) {
        let mut process = self.process.lock().await;
        let orderly = async {
            // The provider may end before it answers.
            self.unary::<Empty>("/plugin.GRPCController/Shutdown".into(), Empty {}).await.ok();
            process.wait().await
        };
        timeout(GRACE, orderly).await.ok();
        process.kill().await.ok();
    }
}

/// A provider's prints are sent over this stream, and block the provider if nobody takes them.
async fn drain_prints(mut grpc: Grpc<Channel>) -> Option<()> {
    grpc.ready().await.ok()?;
    let path = PathAndQuery::from_static("/plugin.GRPCStdio/StreamStdio");
    let prints =
        grpc.server_streaming(Request::new(Empty {}), path, ProstCodec::<Empty, Empty>::default()).await;
    let mut prints = prints.ok()?.into_inner();
    loop {
        prints.message().await.ok()??;
    }
}
