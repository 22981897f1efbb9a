//! Runs one command, and turns what it printed and left behind into outputs.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_core::value::{Archive, ArchiveSource};
use plumb_core::{Diagnostic, Properties, Urn, Value};
use plumb_engine::provider::{Effect, ProviderResult};
use plumb_engine::{Event, Events, ProviderError};
use plumb_process::{Group, while_reading};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::PASSES_OUTPUT;
use super::files::Rules;
use crate::codes;
use crate::spec::{Read, invalid};

/// Each output, with the variable that passes it to the next run.
const STREAMS: [(&str, &str); 2] = [("stdout", "PULUMI_COMMAND_STDOUT"), ("stderr", "PULUMI_COMMAND_STDERR")];
/// Linux refuses to start a program with a variable of 128 KiB, which would make a resource undeletable.
const LONGEST_VARIABLE: usize = (128 << 10) - 64;
/// How much of a failed command's output its error shows.
const SHOWN_LINES: usize = 100;

pub(super) struct Execution<'a> {
    /// The input that holds the command.
    pub which: &'a str,
    /// Checked inputs, without unknowns.
    pub inputs: &'a Properties,
    /// The outputs of the last run, or none.
    pub previous: &'a Properties,
    pub timeout: Option<Duration>,
    pub urn: Option<&'a Urn>,
    pub environment: &'a Environment,
    pub events: &'a Events,
    /// Shared by a run's commands, so that what one starts in the background serves the later ones.
    pub group: &'a Mutex<Option<Group>>,
}

/// Compiles the globs of `assetPaths` or `archivePaths`, if they are given and known.
pub(super) fn rules(inputs: &Properties, name: &str) -> Result<Option<Rules>, Diagnostic> {
    let compiled = inputs.texts(name).map(|globs| Rules::new(&globs)).transpose();
    compiled.map_err(|index| {
        invalid(name, format!("has a malformed glob at [{index}]"), "close each `[` and `{`")
    })
}

impl Execution<'_> {
    /// Runs the command to its end, and gives `stdout` and `stderr`.
    pub(super) async fn run(&self) -> ProviderResult<Properties> {
        self.events.hide_secrets_of(self.inputs);
        self.events.hide_secrets_of(self.previous);
        let shown = Mutex::default();
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        // A time-out must kill all that this command started, and nothing else.
        let own_group = Mutex::default();
        let group = if self.timeout.is_some() { &own_group } else { self.group };
        let mut process = self.spawn(&mut group.lock()).map_err(|error| self.cannot_start(&error))?;
        let pipes = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let feed = async {
            if let Some((mut pipe, text)) = pipes.0.zip(self.inputs.text("stdin")) {
                // A command need not read its input.
                pipe.write_all(text.as_bytes()).await.ok();
            }
        };
        let read_stdout = self.capture("stdout", pipes.1, &mut stdout, &shown);
        let read_stderr = self.capture("stderr", pipes.2, &mut stderr, &shown);
        let ended = while_reading(process.wait(), async { tokio::join!(feed, read_stdout, read_stderr) });
        match tokio::time::timeout(self.timeout.unwrap_or(Duration::MAX), ended).await {
            Ok(Ok(status)) if status.success() => {
                Ok([("stdout".into(), self.output(&stdout)), ("stderr".into(), self.output(&stderr))].into())
            }
            Ok(Ok(status)) => Err(self.failed(status, shown.into_inner()).into()),
            Ok(Err(error)) => Err(ProviderError::unknown_outcome(format!("the command was lost: {error}"))),
            Err(_) => {
                let diagnostic = self.error("ran past its time-out, and was killed", shown.into_inner());
                Err(ProviderError {
                    effect: Effect::Unknown,
                    diagnostic: diagnostic.remedy("raise `customTimeouts`"),
                })
            }
        }
    }

    /// `assets` and `archive`, as far as they are asked for.
    pub(super) async fn files(&self) -> Result<Properties, Diagnostic> {
        let mut files = Properties::new();
        if let Some(assets) = self.collect("assetPaths").await? {
            files.insert("assets".into(), assets.into());
        }
        if let Some(members) = self.collect("archivePaths").await? {
            let archive = Archive { hash: None, source: ArchiveSource::Members(members) };
            files.insert("archive".into(), Value::Archive(Box::new(archive)));
        }
        Ok(files)
    }

    async fn collect(&self, name: &str) -> Result<Option<Properties>, Diagnostic> {
        let Some(rules) = rules(self.inputs, name)? else { return Ok(None) };
        let folder = self.folder();
        let as_given = self.inputs.text("dir").map_or_else(|| folder.clone(), PathBuf::from);
        let collected = tokio::task::spawn_blocking(move || rules.collect(&folder, &as_given)).await;
        collected.unwrap_or_else(|error| Err(error.into())).map(Some).map_err(|error| {
            Diagnostic::error(codes::COMMAND_FAILED, format!("the files of `{name}` cannot be read: {error}"))
                .remedy("make them readable, or set `dir` to a folder that is")
        })
    }

    fn folder(&self) -> PathBuf {
        self.environment.absolute(self.inputs.text("dir").unwrap_or_default())
    }

    fn interpreter(&self) -> Vec<&str> {
        self.inputs.texts("interpreter").filter(|words| !words.is_empty()).unwrap_or(plumb_base::SHELL.into())
    }

    fn spawn(&self, group: &mut Option<Group>) -> std::io::Result<Child> {
        let started = group.take().map_or_else(Group::new, Ok)?;
        group.insert(started).spawn(&mut self.command())
    }

    fn command(&self) -> Command {
        let interpreter = self.interpreter();
        let mut command = self.environment.command(interpreter[0]);
        command.args(&interpreter[1..]).args(self.inputs.text(self.which)).current_dir(self.folder());
        let variables = self.inputs.get("environment").and_then(Value::as_object).into_iter().flatten();
        command.envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
        if self.inputs.flag(PASSES_OUTPUT) != Some(false) {
            command.envs(
                STREAMS.iter().filter_map(|(output, name)| Some((name, self.passed_on(output, name)?))),
            );
        }
        let has_input = self.inputs.text("stdin").is_some_and(|text| !text.is_empty());
        command.stdin(if has_input { Stdio::piped() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn passed_on(&self, output: &str, variable: &str) -> Option<&str> {
        let text = self.previous.text(output).filter(|text| !text.is_empty())?;
        if text.len() <= LONGEST_VARIABLE && !text.contains('\0') {
            return Some(text);
        }
        let message = format!("`{variable}` is not set: the last `{output}` does not fit in a variable");
        let mut warning = Diagnostic::warning(codes::COMMAND_FAILED, message)
            .remedy("set `addPreviousOutputInEnv` to false if the command does not need it");
        warning.urn = self.urn.cloned();
        self.events.report(warning);
        None
    }

    fn logs(&self, stream: &str) -> bool {
        self.inputs.text("logging").is_none_or(|logging| logging == stream || logging == "stdoutAndStderr")
    }

    async fn capture(
        &self,
        stream: &str,
        pipe: Option<impl AsyncRead + Unpin>,
        all: &mut Vec<u8>,
        shown: &Mutex<Vec<String>>,
    ) {
        let Some(mut reader) = pipe.map(BufReader::new) else { return };
        while let Ok(length @ 1..) = reader.read_until(b'\n', all).await {
            if self.logs(stream) {
                let line = String::from_utf8_lossy(&all[all.len() - length..]).trim_end().to_owned();
                if let Some(urn) = self.urn {
                    self.events.emit(Event::Status { urn: urn.clone(), message: line.clone() });
                }
                shown.lock().push(line);
            }
        }
    }

    /// Output that repeats a secret which the command was given is itself a secret.
    fn output(&self, bytes: &[u8]) -> Value {
        let text = String::from_utf8_lossy(bytes);
        let mut is_repeated = |value: &Value| matches!(value, Value::String(secret) if !secret.trim().is_empty() && text.contains(secret.trim()));
        let mut given =
            self.inputs.values().chain(STREAMS.iter().filter_map(|(name, _)| self.previous.get(name)));
        let leaks =
            given.any(|value| value.any(&mut |value| value.is_secret() && value.any(&mut is_repeated)));
        let text = text.strip_suffix('\n').unwrap_or(&text);
        if leaks { Value::secret(text) } else { text.into() }
    }

    fn error(&self, fault: &str, shown: Vec<String>) -> Diagnostic {
        let subject =
            if self.urn.is_some() { format!("the `{}` command", self.which) } else { "the command".into() };
        let mut error = Diagnostic::error(codes::COMMAND_FAILED, format!("{subject} {fault}"));
        if let Some(Value::String(command)) = self.inputs.get(self.which) {
            error = error.note(format!("it is: {}", command.trim_end()));
        }
        let left_out = shown.len().saturating_sub(SHOWN_LINES);
        if !shown.is_empty() {
            let lead = if left_out > 0 { "its output ended with" } else { "it printed" };
            error = error.note(format!("{lead}:\n{}", shown[left_out..].join("\n")));
        }
        error
    }

    fn failed(&self, status: ExitStatus, shown: Vec<String>) -> Diagnostic {
        let remedy = if STREAMS.iter().all(|(stream, _)| self.logs(stream)) {
            "mend the command, and run again"
        } else {
            "mend the command, and run again; `logging` hides some of what it printed"
        };
        self.error(&format!("failed with {status}"), shown).remedy(remedy)
    }

    fn cannot_start(&self, error: &std::io::Error) -> Diagnostic {
        let folder = self.folder();
        let remedy = if folder.is_dir() {
            format!("check that `{}` is installed, and the `environment`", self.interpreter()[0])
        } else {
            format!("create the folder `{}`, or correct `dir`", folder.display())
        };
        self.error(&format!("cannot be started: {error}"), Vec::new()).remedy(remedy)
    }
}
