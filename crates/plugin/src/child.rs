//! A plugin's process: its start, its output, and its end, whether planned or not.

use std::collections::VecDeque;
use std::error::Error as _;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_engine::event::Stream;
use plumb_engine::{Event, Events};
use plumb_process::{DRAIN_TIME, Process, for_each_line, while_reading};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::Status;
use tonic::transport::Channel;

use crate::{codes, wire};

const START_TIMEOUT_VARIABLE: &str = "PLUMB_PLUGIN_START_TIMEOUT";
const START_TIMEOUT_SECONDS: u64 = 60;
/// How long a plugin may take to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How many of its last lines are quoted when a plugin dies.
const LAST_LINES: usize = 12;

/// A running plugin. It is ended when this is dropped.
pub struct Child {
    pub channel: Channel,
    life: Life,
}

/// The watching end of a plugin's life.
struct Life {
    /// Such as "the provider plugin `aws`".
    label: String,
    output: Arc<Output>,
    /// How it ended, once all that it printed has been read.
    end: watch::Receiver<Option<String>>,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

/// Sorts what a plugin prints.
pub struct Output {
    events: Events,
    state: Mutex<OutputState>,
}

struct OutputState {
    /// Takes the first line of the standard output, which is the port.
    port: Option<oneshot::Sender<String>>,
    /// Before the start, the standard error is held back, so that a failure to start is told once and whole.
    started: bool,
    errors: VecDeque<String>,
}

impl Output {
    pub fn take(&self, stream: Stream, line: String) {
        let mut state = self.state.lock();
        if stream == Stream::Stderr {
            let keep = if state.started { LAST_LINES } else { 10 * LAST_LINES };
            let excess = (state.errors.len() + 1).saturating_sub(keep);
            state.errors.drain(..excess);
            state.errors.push_back(line.clone());
            if !state.started {
                return;
            }
        } else if let Some(port) = state.port.take() {
            return port.send(line).unwrap_or_default();
        }
        self.events.emit(Event::Printed { stream, line });
    }

    fn start(&self) {
        let mut state = self.state.lock();
        state.started = true;
        state
            .errors
            .drain(..)
            .for_each(|line| self.events.emit(Event::Printed { stream: Stream::Stderr, line }));
    }

    fn quote(&self, diagnostic: Diagnostic) -> Diagnostic {
        let lines = Vec::from(self.state.lock().errors.clone()).join("\n");
        if lines.trim().is_empty() {
            diagnostic
        } else {
            diagnostic.note(format!("its last output was:\n{lines}"))
        }
    }
}

/// "exited with status 3", or "was killed by signal 9".
pub fn describe_end(status: std::io::Result<ExitStatus>) -> String {
    match status.map(|status| (status.code(), plumb_process::signals::killer(status))) {
        Ok((Some(code), _)) => format!("exited with status {code}"),
        Ok((None, signal)) => format!("was killed by signal {}", signal.unwrap_or_default()),
        Err(error) => format!("ended ({error})"),
    }
}

/// Whether a status comes from a broken connection, and not from the peer.
pub fn is_unanswered(status: &Status) -> bool {
    status.source().is_some()
}

/// Starts a process with pipes for its outputs. It reads `input`, and then the end of its input.
pub fn spawn(command: &mut Command, input: Option<String>) -> std::io::Result<Process> {
    let Some(input) = input else { return Process::spawn_piped(command) };
    spawn_waiting(command).map(|process| feed(process, input))
}

/// Starts a process that is to be fed later.
pub fn spawn_waiting(command: &mut Command) -> std::io::Result<Process> {
    Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
}

/// Gives a process all of its input.
pub fn feed(mut process: Process, input: String) -> Process {
    if let Some(mut pipe) = process.stdin.take() {
        // A process that ends without reading is judged by its end.
        tokio::spawn(async move { pipe.write_all(input.as_bytes()).await.ok() });
    }
    process
}

impl Child {
    /// Starts a plugin and waits for its port.
    pub async fn start(
        label: String,
        mut command: Command,
        input: Option<String>,
        environment: &Environment,
        events: &Events,
    ) -> Result<Self, Diagnostic> {
        let mut process = spawn(&mut command, input).map_err(|error| {
            let program = command.as_std().get_program().display();
            Diagnostic::error(
                codes::PLUGIN_START_FAILED,
                format!("cannot start {label} at {program}: {error}"),
            )
            .remedy("check that it is an executable for this machine, or install it again")
        })?;
        let supervise = async move |output: Arc<Output>, stop: CancellationToken| {
            let stdout = for_each_line(process.stdout.take(), |line| output.take(Stream::Stdout, line));
            let stderr = for_each_line(process.stderr.take(), |line| output.take(Stream::Stderr, line));
            let end = async {
                stop.run_until_cancelled(process.wait()).await;
                process.terminate(GRACE).await
            };
            describe_end(while_reading(end, async { tokio::join!(stdout, stderr) }).await)
        };
        Self::watch(label, environment, events, supervise).await
    }

    /// Waits for the port of a plugin that `supervise` runs. That feeds it the output, ends the plugin when
    /// the token fires, and says how it ended.
    pub async fn watch<F: Future<Output = String> + Send + 'static>(
        label: String,
        environment: &Environment,
        events: &Events,
        supervise: impl FnOnce(Arc<Output>, CancellationToken) -> F,
    ) -> Result<Self, Diagnostic> {
        let (port, first_line) = oneshot::channel();
        let state = Mutex::new(OutputState { port: Some(port), started: false, errors: VecDeque::new() });
        let output = Arc::new(Output { events: events.clone(), state });
        let (stop, (ended, end)) = (CancellationToken::new(), watch::channel(None));
        let supervision = supervise(output.clone(), stop.clone());
        tokio::spawn(async move { ended.send_replace(Some(supervision.await)) });
        let life = Life { label, output, end, _stop_on_drop: stop.clone().drop_guard(), stop };
        let seconds = environment.get(START_TIMEOUT_VARIABLE).and_then(|text| text.parse().ok());
        let port = life.port(first_line, seconds.unwrap_or(START_TIMEOUT_SECONDS)).await?;
        life.output.start();
        Ok(Self { channel: wire::channel(&format!("127.0.0.1:{port}"))?, life })
    }

    /// Ends the plugin, and waits until it is gone.
    pub async fn stop(&self) {
        self.life.stop().await;
    }

    /// Says what became of the plugin, after a call to it got no answer.
    pub async fn explain_silence(&self) -> Diagnostic {
        let end = timeout(2 * DRAIN_TIME, self.life.ended()).await;
        let end = end.unwrap_or_else(|_| "closed its connection".to_owned());
        let message = format!("{} {end} before it answered", self.life.label);
        let remedy = "run the command again; if the plugin dies again, try another version of it";
        self.life.output.quote(Diagnostic::error(codes::PLUGIN_DIED, message)).remedy(remedy)
    }
}

impl Life {
    async fn ended(&self) -> String {
        let mut end = self.end.clone();
        let end = end.wait_for(Option::is_some).await;
        end.ok().and_then(|end| end.clone()).unwrap_or_else(|| "ended".to_owned())
    }

    async fn stop(&self) {
        self.stop.cancel();
        self.ended().await;
    }

    async fn port(&self, first_line: oneshot::Receiver<String>, seconds: u64) -> Result<u16, Diagnostic> {
        let (fault, remedy) = tokio::select! {
            biased;
            Ok(line) = first_line => match line.trim().parse() {
                Ok(port) => return Ok(port),
                Err(_) => (
                    format!("printed `{}` in place of its port", line.chars().take(200).collect::<String>()),
                    "a plugin must print its port first: send other output to its standard error".to_owned(),
                ),
            },
            end = self.ended() => (
                format!("{end} before it printed its port"),
                "install its dependencies with `plumb install`, or install the plugin again".to_owned(),
            ),
            () = tokio::time::sleep(Duration::from_secs(seconds)) => (
                format!("did not print its port within {seconds} s"),
                format!("check that it is a Pulumi plugin; if it is only slow, raise {START_TIMEOUT_VARIABLE}"),
            ),
        };
        self.stop().await;
        let error = Diagnostic::error(codes::PLUGIN_START_FAILED, format!("{} {fault}", self.label));
        Err(self.output.quote(error).remedy(remedy))
    }
}
