//! Code that another process runs, as a server of the LanguageRuntime service.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package, Value};
use plumb_engine::event::Stream;
use plumb_engine::{Event, Events};
use plumb_process::for_each_line;
use plumb_proto::language_runtime_client::LanguageRuntimeClient;
use plumb_proto::run_plugin_response::Output as PluginOutput;
use plumb_proto::{self as pb, MAX_MESSAGE};
use tokio::io::{AsyncWriteExt, DuplexStream, duplex};
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::program::failed;
use super::{Language, Launch, Location, PluginLaunch, Role, Run, Site};
use crate::child::{Child, Output, is_unanswered};
use crate::server::{Server, decode_package};
use crate::wire::value::Encoder;
use crate::{PluginKind, codes, wire};

/// How long a plugin may take to end its program.
const CANCEL_TIME: Duration = Duration::from_secs(5);

type Client = LanguageRuntimeClient<Channel>;

/// A server of the LanguageRuntime service.
struct Remote {
    client: Client,
    /// Absent for an inline program.
    child: Option<Child>,
}

impl Remote {
    fn new(channel: Channel, child: Option<Child>) -> Self {
        Self { client: Client::new(channel).max_decoding_message_size(MAX_MESSAGE), child }
    }

    async fn explain(&self, status: Status, code: plumb_core::Code) -> Diagnostic {
        match &self.child {
            _ if !is_unanswered(&status) => Diagnostic::error(code, status.message().trim()),
            Some(child) => child.explain_silence().await,
            None => Diagnostic::error(codes::AUTOMATION_UNREACHABLE, "the inline program does not answer")
                .remedy("keep the process that uses the Automation API running until the operation ends"),
        }
    }

    async fn close(&self) {
        if let Some(child) = &self.child {
            child.stop().await;
        }
    }
}

fn program_info(site: &Site) -> Option<pb::ProgramInfo> {
    let options = site.runtime.options.iter().map(|(key, value)| (key.clone(), Value::from(value.clone())));
    Some(pb::ProgramInfo {
        root_directory: site.root.display().to_string(),
        program_directory: site.folder.display().to_string(),
        entry_point: site.entry.clone(),
        options: Encoder::PLAIN.properties(&options.collect()),
    })
}

/// A program that is ready to be run over the protocol.
pub struct RemoteRun {
    remote: Remote,
    request: pb::RunRequest,
}

impl RemoteRun {
    /// An inline program of the Automation API, whose process serves it as a language plugin would.
    pub fn inline(address: &str, site: &Site, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        Ok(Self::launch(Remote::new(wire::channel(address)?, None), site, run))
    }

    fn launch(remote: Remote, site: &Site, run: &Run<'_>) -> Launch {
        let request = pb::RunRequest {
            monitor_address: run.server.address.to_owned(),
            // An inline program was not started with the engine's address, and looks for it here.
            args: remote.child.is_none().then(|| run.server.address.to_owned()).into_iter().collect(),
            info: program_info(site),
            pwd: site.folder.display().to_string(),
            program: site.entry.clone(),
            project: run.info.project.clone(),
            stack: run.info.stack.clone(),
            config: wire::config(run.info),
            dry_run: run.info.preview,
            parallel: wire::parallel(run.info),
            config_secret_keys: wire::secret_keys(run.info),
            organization: run.info.organization.clone(),
        };
        Launch::Remote(Box::new(Self { remote, request }))
    }

    pub async fn execute(self, stopped: impl Future<Output = ()>) -> Result<(), Diagnostic> {
        let (mut client, mut canceller) = (self.remote.client.clone(), self.remote.client.clone());
        let cancelled = async {
            stopped.await;
            tokio::time::timeout(CANCEL_TIME, canceller.cancel(pb::Empty {})).await.ok();
        };
        let ending = tokio::select! {
            answer = client.run(self.request) => match answer.map(tonic::Response::into_inner) {
                // The Automation API knows a program's failure by these words.
                Ok(answer) if !answer.error.is_empty() => {
                    Err(failed(format!("an unhandled error occurred: {}", answer.error.trim())))
                }
                Ok(answer) if answer.bail => Err(failed("the program failed".to_owned())),
                Ok(_) => Ok(()),
                Err(status) => Err(self.remote.explain(status, codes::PROGRAM_FAILED).await),
            },
            () = cancelled => Err(failed("the program was stopped".to_owned())),
        };
        self.remote.close().await;
        ending
    }
}

/// A runtime that Plumb does not start itself.
pub struct LanguagePlugin {
    site: Site,
}

impl LanguagePlugin {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// The plugin passes `engine` on to what it runs, so each run needs a plugin of its own.
    async fn start(&self, engine: &str, events: &Events) -> Result<Remote, Diagnostic> {
        let site = &self.site;
        let label = format!("the language plugin `{}`", site.runtime.name);
        let location = site.locate(PluginKind::Language, &Package::named(&site.runtime.name), events).await;
        let location =
            location.map_err(|error| error.note(format!("the runtime `{}` needs it", site.runtime.name)))?;
        let Location::Executable(file) = &location else {
            return Err(Diagnostic::error(
                codes::PLUGIN_START_FAILED,
                format!("{label} is not an executable"),
            ));
        };
        let mut command = site.command(file);
        command.arg(engine);
        let child = Child::start(label, command, None, &site.environment, events).await?;
        let remote = Remote::new(child.channel.clone(), Some(child));
        let folder = Some(location.folder().display().to_string());
        let greeting = pb::HandshakeRequest {
            engine_address: engine.to_owned(),
            root_directory: folder.clone(),
            program_directory: folder,
        };
        match remote.client.clone().handshake(greeting).await {
            Err(status) if status.code() != Code::Unimplemented => {
                Err(remote.explain(status, codes::PLUGIN_START_FAILED).await)
            }
            _ => Ok(remote),
        }
    }

    /// Starts the plugin for one errand.
    async fn ask<T, F: Future<Output = Result<T, Status>>>(
        &self,
        events: &Events,
        errand: impl FnOnce(Client) -> F,
    ) -> Result<T, Diagnostic> {
        let server = Server::for_events(events)?;
        let remote = self.start(&server.address, events).await?;
        let answer = match errand(remote.client.clone()).await {
            Ok(answer) => Ok(answer),
            Err(status) => Err(remote.explain(status, codes::INSTALL_FAILED).await),
        };
        remote.close().await;
        answer
    }
}

/// Turns the chunks that `feed` writes to a standard output and error into lines.
async fn in_lines<F: Future>(
    print: impl Fn(Stream, String),
    feed: impl FnOnce([DuplexStream; 2]) -> F,
) -> F::Output {
    let ((stdout, out), (stderr, err)) = (duplex(1 << 16), duplex(1 << 16));
    let out = for_each_line(Some(out), |line| print(Stream::Stdout, line));
    let err = for_each_line(Some(err), |line| print(Stream::Stderr, line));
    tokio::join!(feed([stdout, stderr]), out, err).0
}

async fn run_plugin(
    mut client: Client,
    request: pb::RunPluginRequest,
    mut pipes: [DuplexStream; 2],
) -> Result<i32, Status> {
    let mut messages = client.run_plugin(request).await?.into_inner();
    while let Some(message) = messages.message().await? {
        match message.output {
            Some(PluginOutput::Stdout(bytes)) => pipes[0].write_all(&bytes).await?,
            Some(PluginOutput::Stderr(bytes)) => pipes[1].write_all(&bytes).await?,
            Some(PluginOutput::Exitcode(code)) => return Ok(code),
            None => {}
        }
    }
    Ok(0)
}

async fn install(
    mut client: Client,
    request: pb::InstallDependenciesRequest,
    mut pipes: [DuplexStream; 2],
) -> Result<(), Status> {
    let mut messages = client.install_dependencies(request).await?.into_inner();
    while let Some(message) = messages.message().await? {
        pipes[0].write_all(&message.stdout).await?;
        pipes[1].write_all(&message.stderr).await?;
    }
    Ok(())
}

async fn dependencies(mut client: Client, site: &Site) -> Result<Vec<pb::PackageDependency>, Status> {
    match client.get_required_packages(pb::GetRequiredPackagesRequest { info: program_info(site) }).await {
        Err(status) if status.code() == Code::Unimplemented => {}
        answer => return Ok(answer?.into_inner().packages),
    }
    let (pwd, program) = (site.folder.display().to_string(), site.entry.clone());
    let request =
        pb::GetRequiredPluginsRequest { project: String::new(), pwd, program, info: program_info(site) };
    Ok(client.get_required_plugins(request).await?.into_inner().plugins)
}

#[async_trait]
impl Language for LanguagePlugin {
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        self.site.check_entry()?;
        Ok(RemoteRun::launch(self.start(run.server.log_address()?, run.events).await?, &self.site, run))
    }

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let remote = self.start(launch.engine, launch.events).await?;
        let config = launch.config.variables().into_iter().flatten();
        let environment = self.site.environment.clone().with_all(launch.variables).with_all(config);
        let kind = if launch.role == Role::PolicyPack { PluginKind::Analyzer } else { PluginKind::Resource };
        let request = pb::RunPluginRequest {
            pwd: launch.folder.display().to_string(),
            program: self.site.folder.display().to_string(),
            args: vec![launch.engine.to_owned()],
            env: environment
                .variables()
                .map(|(name, value)| format!("{}={}", name.display(), value.display()))
                .collect(),
            info: program_info(&self.site),
            kind: kind.to_string(),
            name: String::new(),
        };
        let supervise = async move |output: Arc<Output>, stop: CancellationToken| {
            let feed = |pipes| stop.run_until_cancelled(run_plugin(remote.client.clone(), request, pipes));
            let end = in_lines(|stream, line| output.take(stream, line), feed).await;
            remote.close().await;
            match end {
                Some(Ok(code)) => format!("exited with status {code}"),
                Some(Err(status)) => format!("ended ({})", status.message()),
                None => "was stopped".to_owned(),
            }
        };
        Child::watch(launch.label, &environment, launch.events, supervise).await
    }

    async fn install(&self, events: &Events) -> Result<(), Diagnostic> {
        let request = pb::InstallDependenciesRequest {
            directory: self.site.folder.display().to_string(),
            info: program_info(&self.site),
            is_plugin: self.site.is_plugin,
        };
        let print = |stream, line| events.emit(Event::Printed { stream, line });
        self.ask(events, |client| in_lines(print, |pipes| install(client, request, pipes))).await
    }

    async fn packages(&self, events: &Events) -> Result<Vec<Package>, Diagnostic> {
        let found = self.ask(events, |client| dependencies(client, &self.site)).await?;
        let providers = found.into_iter().filter(|dependency| dependency.kind == "resource");
        let decode =
            |pb::PackageDependency { name, version, server, checksums, parameterization, .. }| {
                let extension = None;
                decode_package(pb::RegisterPackageRequest {
                    name,
                    version,
                    download_url: server,
                    checksums,
                    parameterization,
                    extension,
                })
            };
        providers.map(decode).collect()
    }
}
