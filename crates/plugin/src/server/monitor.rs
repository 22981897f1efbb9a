//! The ResourceMonitor service: a thin layer over the engine's [`Monitor`].

use std::path::Path;
use std::sync::Arc;

use plumb_core::{Diagnostic, Properties, Urn, props};
use plumb_engine::Monitor;
use plumb_engine::monitor::{Failure, NamedHook, StepResult};
use plumb_proto::resource_monitor_server::ResourceMonitor;
use plumb_proto::{self as pb, Feature, RegistrationResult};
use tokio_util::sync::CancellationToken;
use tonic::metadata::MetadataMap;
use tonic::{Request, Response, Status};

use super::log::to_status;
use super::requests::{Reader, decode_package, inputs_from_unmade_reads};
use super::{Log, Peer};
use crate::codes;
use crate::wire::value::{Encoder, check_bytes, decode_properties};
use crate::wire::{self, encode_dependencies, options};

const FEATURES: [(&str, Feature); 17] = [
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
    ("byteString", Feature::ByteString),
    ("invokeDependsOn", Feature::InvokeDependsOn),
    ("invokeParent", Feature::InvokeParent),
    ("stateMigrations", Feature::StateMigrations),
];

/// The protocol cannot say that nothing is known of a resource. A peer that asks for this as a feature is told
/// by an output of this name.
const UNKNOWN: &str = "__plumbUnknown";

const SDK: &str = "the program's SDK";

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

    /// The outputs of a resource of which nothing is known, if the peer will not take them for null.
    fn unknown_outputs(&self) -> Option<Properties> {
        let hears_mark = self.log.progress.hears_unknowns.is_raised();
        hears_mark
            .then(|| props! { (UNKNOWN): true })
            .or_else(|| self.monitor.info().preview.then(Properties::new))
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

/// Stops a program that would go on with null in place of what it asked for.
fn cannot_be_known(what: &str) -> Diagnostic {
    Diagnostic::error(
        codes::PROGRAM_FAILED,
        format!("{what} needs a resource that this update does not create"),
    )
    .note("the program's SDK would take the result for null, so the program is stopped")
    .remedy("add that resource to the targets, or run without --target and --exclude")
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
        self.log.progress.knows_farewell.raise();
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
        match request.get_ref().id.as_str() {
            UNKNOWN => self.log.progress.hears_unknowns.raise(),
            "resourceHooks" => self.log.progress.knows_farewell.raise(),
            _ => {}
        }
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
        let (takes_partial_values, takes_results, takes_bytes) =
            (wire.supports_partial_values, wire.supports_result_reporting, wire.accepts_byte_string);
        let source = self.reader.source(wire.stack_trace.take(), wire.source_position.take());
        let (name, unread) = (wire.name.clone(), inputs_from_unmade_reads(&wire));
        let register = async {
            let unreadable =
                |error: Diagnostic| error.at_source(source.clone()).note(format!("in the resource `{name}`"));
            let mut registration = self.reader.registration(wire).map_err(unreadable)?;
            registration.source = source;
            if !self.monitor.info().preview {
                registration.inputs.extend(unread);
            }
            let registered = self.monitor.register(registration).await?;
            check_bytes(&registered.outputs.values, takes_bytes, SDK)
                .map_err(|error| error.on(&registered.urn))?;
            Ok(registered)
        };
        let mut registered = self.insist(register).await?;
        let failed = matches!(registered.result, StepResult::Failed | StepResult::Skipped);
        if failed {
            let status = self.log.already_reported();
            takes_results.then_some(()).ok_or(status)?;
        }
        if !takes_partial_values {
            registered.outputs.values.retain(|_, value| !value.contains_unknown());
        }
        let unknown = registered.result == StepResult::Untargeted;
        if unknown {
            // Older SDKs do not know the flag.
            registered.outputs.values.extend(self.unknown_outputs().unwrap_or_default());
        }
        Ok(Response::new(pb::RegisterResourceResponse {
            urn: registered.urn.to_string(),
            id: registered.id.unwrap_or_default(),
            object: encoder.properties(&registered.outputs.values),
            property_dependencies: encode_dependencies(&registered.outputs.dependencies),
            result: if failed { RegistrationResult::Fail } else { RegistrationResult::Success }.into(),
            unknown,
        }))
    }

    async fn register_resource_outputs(
        &self,
        request: Request<pb::RegisterResourceOutputsRequest>,
    ) -> Answer<pb::Empty> {
        let wire = request.into_inner();
        let register = async {
            let urn: Urn = wire.urn.parse()?;
            if urn.is_root_stack() {
                self.log.progress.exported.raise();
            }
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
        let takes_bytes = wire.accepts_byte_string;
        let read = async {
            let lookup = self.reader.lookup(wire)?;
            let source = lookup.source.clone();
            let found = self.monitor.look_up(lookup).await?;
            let outputs = match found.result {
                StepResult::Done => found.outputs.values,
                StepResult::Untargeted => self
                    .unknown_outputs()
                    .ok_or_else(|| cannot_be_known("this read").on(&found.urn).at_source(source))?,
                StepResult::Failed | StepResult::Skipped => {
                    self.unknown_outputs().ok_or(Failure::Reported)?
                }
            };
            check_bytes(&outputs, takes_bytes, SDK).map_err(|error| error.on(&found.urn))?;
            Ok(pb::ReadResourceResponse {
                urn: found.urn.to_string(),
                properties: encoder.properties(&outputs),
            })
        };
        self.insist(read).await.map(Response::new)
    }

    async fn invoke(
        &self,
        request: Request<pb::ResourceInvokeRequest>,
    ) -> Answer<pb::ResourceInvokeResponse> {
        let wire = request.into_inner();
        // Old SDKs follow references with this function, without saying that they can read them.
        let references = wire.accept_resources || wire.tok == "pulumi:pulumi:getResource";
        // An SDK that sends dependencies also reads `unknown`.
        let (token, takes_bytes, takes_unknown) =
            (wire.tok.clone(), wire.accepts_byte_string, !wire.depends_on.is_empty());
        let invoke = async {
            let result = self.monitor.invoke(self.reader.invoke(wire)?).await?;
            result.iter().try_for_each(|result| check_bytes(result, takes_bytes, SDK))?;
            Ok(result)
        };
        let result = self.ask(invoke).await?;
        if result.is_none() && !takes_unknown && !self.monitor.info().preview {
            self.insist::<()>(async { Err(cannot_be_known(&format!("the function {token}")).into()) })
                .await?;
        }
        Ok(Response::new(pb::ResourceInvokeResponse {
            unknown: result.is_none(),
            r#return: Encoder { references, ..Encoder::MARKED }.properties(&result.unwrap_or_default()),
            failures: Vec::new(),
        }))
    }

    async fn call(&self, request: Request<pb::ResourceCallRequest>) -> Answer<pb::CallResponse> {
        let takes_bytes = request.get_ref().accepts_byte_string;
        let call = async {
            let result = self.monitor.call(self.reader.call(request.into_inner())?).await?;
            check_bytes(&result.values, takes_bytes, SDK)?;
            Ok(result)
        };
        let result = self.ask(call).await?;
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
        let progress = &self.log.progress;
        progress.said_farewell.raise();
        // Node says this whenever it runs out of work.
        if self.log.peer == Peer::Program
            && progress.exported.is_raised()
            && !progress.logged_error.is_raised()
        {
            self.stop.run_until_cancelled(self.monitor.finish()).await;
        }
        Ok(pb::Empty {}.into())
    }
}
