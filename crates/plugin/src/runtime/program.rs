//! One run of a program, from its start to the verdict on how it ended.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use plumb_engine::event::Stream;
use plumb_engine::monitor::{Failure, RunInfo};
use plumb_engine::{Event, Events, Monitor, Program};
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::language_plugin::RemoteRun;
use super::{Language, Site, tool};
use crate::child::describe_end;
use crate::provider::dynamic_runtime;
use crate::server::{Log, Peer, Server};
use crate::{codes, wire};

/// How long a program may take to obey SIGINT.
const GRACE: Duration = Duration::from_secs(5);

/// What a language needs to start a program.
pub struct Run<'a> {
    pub info: &'a RunInfo,
    pub events: &'a Events,
    /// Of both the monitor and the engine.
    pub address: &'a str,
}

impl Run<'_> {
    /// Puts the config where all SDKs look for it. `spell` gives a key as this one expects it.
    pub fn pass_config(&self, command: &mut Command, spell: impl Fn(&str) -> String) {
        let config = wire::config(self.info).into_iter().map(|(key, text)| (spell(&key), text));
        let secret_keys = serde_json::Value::from(wire::secret_keys(self.info));
        command.env("PULUMI_CONFIG", serde_json::Value::from_iter(config).to_string());
        command.env("PULUMI_CONFIG_SECRET_KEYS", secret_keys.to_string());
    }
}

pub enum Launch {
    Process {
        command: Box<Command>,
        /// An exit status that has a meaning of its own.
        known_failure: Option<(i32, Diagnostic)>,
    },
    Remote(Box<RemoteRun>),
}

impl From<Command> for Launch {
    fn from(command: Command) -> Self {
        Self::Process { command: Box::new(command), known_failure: None }
    }
}

pub struct HostedProgram {
    site: Arc<Site>,
    language: Arc<dyn Language>,
    packages: OnceCell<Vec<Package>>,
}

impl HostedProgram {
    pub fn new(site: Arc<Site>, language: Arc<dyn Language>) -> Self {
        Self { site, language, packages: OnceCell::new() }
    }
}

#[async_trait]
impl Program for HostedProgram {
    async fn run(&self, monitor: Arc<dyn Monitor>, stop: CancellationToken) -> Result<(), Failure> {
        let log = Arc::new(Log::for_run(Peer::Program, monitor.info(), monitor.events()));
        let server = Server::for_monitor(log, monitor.clone(), &self.site.root)?;
        let run = Run { info: monitor.info(), events: monitor.events(), address: &server.address };
        let launch =
            stop.run_until_cancelled(self.language.program(&run)).await.ok_or(Failure::Reported)??;
        let stopped = async {
            stop.cancelled().await;
            server.refuse_requests();
        };
        let ending = match launch {
            Launch::Process { mut command, known_failure } => {
                execute(&mut command, known_failure, run.events, &stop, stopped).await
            }
            Launch::Remote(remote) => remote.execute(stopped).await,
        };
        // A program that was stopped has not registered all its resources, whatever its exit status.
        match ending {
            Ok(()) if !stop.is_cancelled() => {
                server.log.program_succeeded();
                Ok(())
            }
            ending => {
                let explained = server.log.program_failed() || stop.is_cancelled();
                Err(ending.err().filter(|_| !explained).map_or(Failure::Reported, Failure::New))
            }
        }
    }

    async fn required_package(&self, name: &str) -> Option<Package> {
        if name == "pulumi" || dynamic_runtime(name).is_some() {
            return None;
        }
        // Where this fails, the newest installed plugin serves.
        let discover = async || self.language.packages(&Events::new(drop)).await.unwrap_or_default();
        let matching =
            self.packages.get_or_init(discover).await.iter().filter(|package| package.name() == name);
        matching.max_by_key(|package| &package.version).cloned()
    }
}

async fn execute(
    command: &mut Command,
    known_failure: Option<(i32, Diagnostic)>,
    events: &Events,
    stop: &CancellationToken,
    stopped: impl Future<Output = ()>,
) -> Result<(), Diagnostic> {
    let mut process = tool::spawn(command, codes::PROGRAM_FAILED)?;
    let output = tool::relay(&mut process, |stream, line| {
        // A program that is being stopped complains of that, which would bury the reason.
        let is_protest = stream == Stream::Stderr && stop.is_cancelled();
        if !is_protest && !Log::is_echo(&line) {
            events.emit(Event::Printed { stream, line });
        }
    });
    let end = async {
        tokio::select! {
            _ = process.wait() => process.kill().await,
            () = stopped => process.stop(GRACE).await,
        }
    };
    let status = plumb_process::while_reading(end, output).await;
    match (status.as_ref().ok().and_then(|status| status.code()), known_failure) {
        (Some(0), _) => Ok(()),
        (Some(code), Some((known, diagnostic))) if code == known => Err(diagnostic),
        _ => Err(failed(format!("the program {}", describe_end(status)))),
    }
}

pub fn failed(message: String) -> Diagnostic {
    Diagnostic::error(codes::PROGRAM_FAILED, message)
        .remedy("see what the program printed, mend it, and run again")
}
