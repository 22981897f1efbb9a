//! One run of a program, from its start to the verdict on how it ended.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use plumb_engine::event::Stream;
use plumb_engine::monitor::{Failure, RunInfo};
use plumb_engine::{Event, Events, Monitor, Program};
use plumb_process::Process;
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::language_plugin::RemoteRun;
use super::{Ahead, Closure, Config, Language, Site, tool};
use crate::child::{describe_end, feed};
use crate::provider::dynamic_runtime;
use crate::server::{Log, Peer, Progress, Server};
use crate::{codes, wire};

/// How long a program may take to obey SIGINT.
const GRACE: Duration = Duration::from_secs(5);

/// What a language needs to start a program.
pub struct Run<'a> {
    pub info: &'a RunInfo,
    pub events: &'a Events,
    /// Serves both the monitor and the engine.
    pub server: &'a Server,
}

impl Run<'_> {
    /// How the SDKs of compiled languages learn of the run.
    pub fn variables(&self, site: &Site) -> [(&'static str, String); 10] {
        [
            ("PULUMI_MONITOR", self.server.address.clone()),
            ("PULUMI_ENGINE", self.server.address.clone()),
            ("PULUMI_ORGANIZATION", self.info.organization.clone()),
            ("PULUMI_PROJECT", self.info.project.clone()),
            ("PULUMI_STACK", self.info.stack.clone()),
            ("PULUMI_ROOT_DIRECTORY", site.root.display().to_string()),
            ("PULUMI_PWD", site.folder.display().to_string()),
            ("PULUMI_DRY_RUN", self.info.preview.to_string()),
            ("PULUMI_PARALLEL", wire::parallel(self.info).to_string()),
            // The SDK of .NET throws without it.
            ("PULUMI_QUERY_MODE", "false".to_owned()),
        ]
    }
}

pub enum Launch {
    Process(Box<Start>),
    Remote(Box<RemoteRun>),
    Call(Closure, Environment),
}

/// A program's process, and how to read its end.
pub struct Start {
    pub command: Command,
    pub input: Option<String>,
    /// The exit status of a program that has run to its end.
    pub success: i32,
    /// An exit status that has a meaning of its own.
    pub known_failure: Option<(i32, Diagnostic)>,
    /// Whether an SDK that knows of hooks also says when all its work is done.
    pub says_farewell: bool,
}

impl Start {
    pub fn new(command: Command) -> Self {
        Self { command, input: None, success: 0, known_failure: None, says_farewell: false }
    }
}

impl From<Start> for Launch {
    fn from(start: Start) -> Self {
        Self::Process(Box::new(start))
    }
}

pub struct HostedProgram {
    site: Arc<Site>,
    language: Arc<dyn Language>,
    runtime: Option<String>,
    packages: OnceCell<Vec<Package>>,
    ahead: Arc<Ahead>,
}

impl HostedProgram {
    pub fn new(site: Arc<Site>, language: Arc<dyn Language>, runtime: Option<&str>) -> Self {
        let (runtime, ahead) = (runtime.map(str::to_owned), Arc::default());
        Self { site, language, runtime, packages: OnceCell::new(), ahead }
    }

    /// Lets its runs take the processes that were started `ahead`.
    pub fn with(self, ahead: Arc<Ahead>) -> Self {
        Self { ahead, ..self }
    }

    async fn spawn(&self, start: &mut Start, info: &RunInfo) -> Result<Process, Diagnostic> {
        let process = match (self.ahead.take(&start.command).await, start.input.take()) {
            (Some(waiting), Some(input)) => feed(waiting, input),
            (_, input) => tool::spawn(&mut start.command, input, codes::PROGRAM_FAILED)?,
        };
        self.ahead.start_next(&*self.language, Config::of(info)).await;
        Ok(process)
    }
}

#[async_trait]
impl Program for HostedProgram {
    async fn run(&self, monitor: Arc<dyn Monitor>, stop: CancellationToken) -> Result<(), Failure> {
        self.site.stray_options().into_iter().for_each(|warning| monitor.events().report(warning));
        let log = Arc::new(Log::for_run(Peer::Program, monitor.info(), monitor.events()));
        let server = Server::for_monitor(log, monitor.clone(), &self.site.root)?;
        let run = Run { info: monitor.info(), events: monitor.events(), server: &server };
        let launch =
            stop.run_until_cancelled(self.language.program(&run)).await.ok_or(Failure::Reported)??;
        let stopped = async {
            stop.cancelled().await;
            server.refuse_requests();
        };
        let (progress, mut says_farewell) = (&server.log.progress, false);
        let ending = match launch {
            Launch::Process(mut start) => {
                says_farewell = start.says_farewell;
                let process = self.spawn(&mut start, run.info).await?;
                execute(process, *start, run.events, &stop, stopped).await
            }
            Launch::Remote(remote) => remote.execute(stopped).await,
            Launch::Call(closure, environment) => call(closure, environment, stopped).await,
        };
        // A program that was stopped has not registered all its resources, whatever its exit status.
        if stop.is_cancelled() || progress.logged_error.is_raised() {
            return Err(Failure::Reported);
        }
        match ending.and_then(|()| reached_end(progress, says_farewell)) {
            Ok(()) => Ok(()),
            Err(_) if progress.refused.is_raised() => Err(Failure::Reported),
            Err(cause) => Err(cause.into()),
        }
    }

    fn runtime(&self) -> Option<&str> {
        self.runtime.as_deref()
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

/// A clean exit shows little: a program can end its process anywhere, and Node does when it runs out of work.
fn reached_end(progress: &Progress, says_farewell: bool) -> Result<(), Diagnostic> {
    let owes_farewell = says_farewell && progress.knows_farewell.is_raised();
    let is_done = progress.exported.is_raised() && (!owes_farewell || progress.said_farewell.is_raised());
    is_done.then_some(()).ok_or_else(ended_early)
}

fn ended_early() -> Diagnostic {
    Diagnostic::error(
        codes::PROGRAM_FAILED,
        "the program ended without an error, but before it had run to its end",
    )
    .note("it may have resources that it did not get to, so nothing is deleted")
    .remedy("return from the program in place of an exit, and await nothing that never completes")
}

async fn call(
    closure: Closure,
    environment: Environment,
    stopped: impl Future<Output = ()>,
) -> Result<(), Diagnostic> {
    let running = tokio::task::spawn_blocking(move || closure(environment));
    // A thread cannot be killed. It ends by itself, now that its requests fail.
    let succeeded = tokio::select! {
        ended = running => ended.unwrap_or(false),
        () = stopped => false,
    };
    succeeded.then_some(()).ok_or_else(|| failed("the program failed".to_owned()))
}

async fn execute(
    mut process: Process,
    start: Start,
    events: &Events,
    stop: &CancellationToken,
    stopped: impl Future<Output = ()>,
) -> Result<(), Diagnostic> {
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
    match (status.as_ref().ok().and_then(|status| status.code()), start.known_failure) {
        (Some(code), _) if code == start.success => Ok(()),
        (Some(0), _) => Err(ended_early()),
        (Some(code), Some((known, diagnostic))) if code == known => Err(diagnostic),
        _ => Err(failed(format!("the program {}", describe_end(status)))),
    }
}

pub fn failed(message: String) -> Diagnostic {
    Diagnostic::error(codes::PROGRAM_FAILED, message)
        .remedy("see what the program printed, mend it, and run again")
}
