//! The ResourceMonitor service: a thin layer over the engine's [`Monitor`].

use std::path::Path;
use std::sync::Arc;

use plumb_core::Diagnostic;
use plumb_engine::Monitor;
use plumb_engine::monitor::{Failure, NamedHook, Verdict};
use plumb_proto::resource_monitor_server::ResourceMonitor;
use plumb_proto::{self as pb, Feature, RegistrationResult};
use tokio_util::sync::CancellationToken;
use tonic::metadata::MetadataMap;
use tonic::{Request, Response, Status};

use super::log::to_status;
use super::requests::{Reader, decode_package};
use super::{Log, Peer};
use crate::wire::value::{Encoder, decode_properties};
use crate::wire::{self, encode_dependencies, options};

const FEATURES: [(&str, Feature); 13] = [
    ("secrets", Feature::Secrets),
    ("resourceReferences", Feature::ResourceReferences),
    ("outputValues", Feature::OutputValues),
    ("aliasSpecs", Feature::AliasSpecs),
    ("replacementTrigger", Feature::ReplacementTrigger),
    ("deletedWith", Feature::DeletedWith),
    ("replaceWith", Feature::ReplaceWith),
    ("transforms", Feature::Transforms),
    ("invokeTransforms", Feature::InvokeTransforms),
    ("parameterization", Feature::Parameterization),
    ("resourceHooks", Feature::ResourceHooks),
    ("errorHooks", Feature::ErrorHooks),
    ("sendsOptionsToHooks", Feature::SendsOptionsToHooks),
];

type Answer<T> = Result<Response<T>, Status>;

pub struct MonitorService {
    monitor: Arc<dyn Monitor>,
    log: Arc<Log>,
    reader: Reader,
    stop: CancellationToken,
}

impl MonitorService {
    pub fn new(monitor: Arc<dyn Monitor>, log: Arc<Log>, root: &Path, stop: CancellationToken) -> Self {
        Self { monitor, log, reader: Reader::new(root), stop }
    }

    /// Awaits a request whose failure the peer may catch.
    async fn ask<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Status> {
        match self.stop.run_until_cancelled(request).await {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(Failure::New(diagnostic))) => Err(to_status(&diagnostic)),
            Some(Err(Failure::Reported)) | None => Err(self.log.already_reported()),
        }
    }

    /// Awaits a request whose failure fails the run. Were the peer to catch it and go on, the resource that it
    /// could not register would be deleted.
    async fn insist<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Status> {
        let report = |failure| {
            if let Failure::New(diagnostic) = failure {
                self.monitor.events().report(diagnostic);
            }
            Failure::Reported
        };
        self.ask(async { request.await.map_err(report) }).await
    }

    async fn settle(&self, change: impl FnOnce() -> Result<(), Diagnostic>) -> Answer<pb::Empty> {
        self.insist(async { Ok(change()?) }).await.map(|()| pb::Empty {}.into())
    }

    fn add_hook(
        &self,
        name: String,
        callback: Option<pb::Callback>,
        as_hook: impl FnOnce(Arc<super::callbacks::Callback>) -> NamedHook,
    ) -> Result<(), Diagnostic> {
        self.monitor.add_hook(name, as_hook(self.reader.callback(callback.unwrap_or_default())?))
    }
}

fn is_from_node(metadata: &MetadataMap) -> bool {
    let text = |key| metadata.get(key).and_then(|value| value.to_str().ok());
    match text("pulumi-runtime") {
        Some(runtime) => runtime == "nodejs",
        None => text("user-agent").is_some_and(|agent| agent.starts_with("grpc-node-js/")),
    }
}

#[tonic::async_trait]
impl ResourceMonitor for MonitorService {
    async fn get_deployment_info(&self, _: Request<pb::Empty>) -> Answer<pb::DeploymentInfo> {
        let info = self.monitor.info();
        Ok(Response::new(pb::DeploymentInfo {
            project: info.project.clone(),
            stack: info.stack.clone(),
            organization: info.organization.clone(),
            config: wire::config(info),
            config_secret_keys: wire::secret_keys(info),
            dry_run: info.preview,
            parallel: wire::parallel(info),
            supported_features: FEATURES.iter().map(|(_, feature)| *feature as i32).collect(),
        }))
    }

    async fn supports_feature(
        &self,
        request: Request<pb::SupportsFeatureRequest>,
    ) -> Answer<pb::SupportsFeatureResponse> {
        let has_support = FEATURES.iter().any(|(id, _)| *id == request.get_ref().id);
        Ok(pb::SupportsFeatureResponse { has_support }.into())
    }

    async fn register_resource(
        &self,
        request: Request<pb::RegisterResourceRequest>,
    ) -> Answer<pb::RegisterResourceResponse> {
        let (metadata, _, mut wire) = request.into_parts();
        if !wire.alias_specs && is_from_node(&metadata) {
            wire.aliases.iter_mut().for_each(options::mend_old_node_alias);
        }
        let encoder =
            Encoder { secrets: wire.accept_secrets, references: wire.accept_resources, ..Encoder::PLAIN };
        let (takes_partial_values, takes_results) =
            (wire.supports_partial_values, wire.supports_result_reporting);
        let source = self.reader.source(wire.stack_trace.take(), wire.source_position.take());
        let name = wire.name.clone();
        let register = async {
            let unreadable =
                |error: Diagnostic| error.at_source(source.clone()).note(format!("in the resource `{name}`"));
            let mut registration = self.reader.registration(wire).map_err(unreadable)?;
            registration.source = source;
            self.monitor.register(registration).await
        };
        let mut registered = self.insist(register).await?;
        let failed = matches!(registered.verdict, Verdict::Failed | Verdict::Skipped);
        if failed {
            let status = self.log.already_reported();
            takes_results.then_some(()).ok_or(status)?;
        }
        if !takes_partial_values {
            registered.outputs.values.retain(|_, value| !value.contains_unknown());
        }
        Ok(Response::new(pb::RegisterResourceResponse {
            urn: registered.urn.to_string(),
            id: registered.id.unwrap_or_default(),
            object: encoder.properties(&registered.outputs.values),
            property_dependencies: encode_dependencies(&registered.outputs.dependencies),
            result: if failed { RegistrationResult::Fail } else { RegistrationResult::Success }.into(),
            unknown: registered.verdict == Verdict::Untargeted,
        }))
    }

    async fn register_resource_outputs(
        &self,
        request: Request<pb::RegisterResourceOutputsRequest>,
    ) -> Answer<pb::Empty> {
        let wire = request.into_inner();
        let register = async {
            let urn = wire.urn.parse()?;
            let outputs = decode_properties(wire.outputs).map_err(|error| error.on(&urn))?;
            self.monitor.register_outputs(urn, outputs).await
        };
        self.insist(register).await.map(|()| pb::Empty {}.into())
    }

    async fn read_resource(
        &self,
        request: Request<pb::ReadResourceRequest>,
    ) -> Answer<pb::ReadResourceResponse> {
        let wire = request.into_inner();
        let encoder =
            Encoder { secrets: wire.accept_secrets, references: wire.accept_resources, ..Encoder::PLAIN };
        let found = self.insist(async { self.monitor.look_up(self.reader.lookup(wire)?).await }).await?;
        if matches!(found.verdict, Verdict::Failed | Verdict::Skipped) {
            return Err(self.log.already_reported());
        }
        let properties = encoder.properties(&found.outputs.values);
        Ok(pb::ReadResourceResponse { urn: found.urn.to_string(), properties }.into())
    }

    async fn invoke(
        &self,
        request: Request<pb::ResourceInvokeRequest>,
    ) -> Answer<pb::ResourceInvokeResponse> {
        let wire = request.into_inner();
        // Old SDKs follow references with this function, without saying that they can read them.
        let references = wire.accept_resources || wire.tok == "pulumi:pulumi:getResource";
        let result = self.ask(async { self.monitor.invoke(self.reader.invoke(wire)?).await }).await?;
        Ok(Response::new(pb::ResourceInvokeResponse {
            unknown: result.is_none(),
            r#return: Encoder { references, ..Encoder::MARKED }.properties(&result.unwrap_or_default()),
            failures: Vec::new(),
        }))
    }

    async fn call(&self, request: Request<pb::ResourceCallRequest>) -> Answer<pb::CallResponse> {
        let result =
            self.ask(async { self.monitor.call(self.reader.call(request.into_inner())?).await }).await?;
        Ok(Response::new(pb::CallResponse {
            r#return: Encoder::MARKED.properties(&result.values),
            return_dependencies: encode_dependencies(&result.dependencies),
            failures: Vec::new(),
        }))
    }

    async fn register_stack_transform(&self, request: Request<pb::Callback>) -> Answer<pb::Empty> {
        let callback = self.reader.callback(request.into_inner());
        self.settle(|| callback.map(|callback| self.monitor.add_transform(callback))).await
    }

    async fn register_stack_invoke_transform(&self, request: Request<pb::Callback>) -> Answer<pb::Empty> {
        let callback = self.reader.callback(request.into_inner());
        self.settle(|| callback.map(|callback| self.monitor.add_invoke_transform(callback))).await
    }

    async fn register_resource_hook(
        &self,
        request: Request<pb::RegisterResourceHookRequest>,
    ) -> Answer<pb::Empty> {
        let pb::RegisterResourceHookRequest { name, callback, on_dry_run, ignore_errors } =
            request.into_inner();
        self.settle(|| {
            self.add_hook(name, callback, |hook| NamedHook::Lifecycle {
                hook,
                in_preview: on_dry_run,
                ignore_errors,
            })
        })
        .await
    }

    async fn register_error_hook(&self, request: Request<pb::RegisterErrorHookRequest>) -> Answer<pb::Empty> {
        let pb::RegisterErrorHookRequest { name, callback } = request.into_inner();
        self.settle(|| self.add_hook(name, callback, |hook| NamedHook::Error(hook))).await
    }

    async fn register_package(
        &self,
        request: Request<pb::RegisterPackageRequest>,
    ) -> Answer<pb::RegisterPackageResponse> {
        let package = self.insist(async { Ok(decode_package(request.into_inner())?) }).await?;
        Ok(pb::RegisterPackageResponse { r#ref: self.reader.reference_for(package) }.into())
    }

    async fn signal_and_wait_for_shutdown(&self, _: Request<pb::Empty>) -> Answer<pb::Empty> {
        if self.log.peer == Peer::Program {
            self.stop.run_until_cancelled(self.monitor.finish()).await;
        }
        Ok(pb::Empty {}.into())
    }
}
