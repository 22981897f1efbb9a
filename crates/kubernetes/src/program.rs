//! Runs `helm`, `kubectl` and post-renderers, and hands them secrets without a command line.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use plumb_core::Diagnostic;
use plumb_process::{Process, while_reading};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::codes;

/// How long an interrupted program has to record where it stopped.
const GRACE: Duration = Duration::from_secs(10);

/// Feeds `input` to the command, and returns what it printed.
pub async fn run(
    command: &mut Command,
    input: &[u8],
    stop: &CancellationToken,
) -> Result<String, Diagnostic> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = Process::spawn(command).map_err(|error| unstartable(&name, &error))?;
    let (stdin, stdout, stderr) = (process.stdin.take(), process.stdout.take(), process.stderr.take());
    let (mut printed, mut complaints) = (Vec::new(), Vec::new());
    // A program that does not read all of its input says why in its own error.
    let feed = async { stdin?.write_all(input).await.ok() };
    let exchange =
        async { tokio::join!(feed, read_all(stdout, &mut printed), read_all(stderr, &mut complaints)) };
    let end = async {
        match stop.run_until_cancelled(process.wait()).await {
            Some(status) => status,
            None => process.terminate(GRACE).await,
        }
    };
    let status = while_reading(end, exchange).await.map_err(|error| unstartable(&name, &error))?;
    if status.success() {
        return Ok(String::from_utf8_lossy(&printed).into_owned());
    }
    let complaints = String::from_utf8_lossy(&complaints);
    // Warnings and log lines come before the error.
    let complaint = complaints.split_once("Error: ").map_or(&*complaints, |(_, error)| error).trim();
    let complaint = if complaint.is_empty() { status.to_string() } else { complaint.into() };
    Err(Diagnostic::error(codes::PROGRAM_FAILED, format!("{name} failed: {complaint}"))
        .remedy("check this resource's inputs, and the files that they name"))
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> Option<usize> {
    pipe?.read_to_end(bytes).await.ok()
}

fn unstartable(name: &str, error: &io::Error) -> Diagnostic {
    let remedy = match name {
        "helm" => "install Helm 3.13 or later: https://helm.sh/docs/intro/install/",
        "kubectl" => "install kubectl: https://kubernetes.io/docs/tasks/tools/",
        _ => "check the command's path and permissions",
    };
    let problem =
        if error.kind() == ErrorKind::NotFound { "it is not on the PATH".into() } else { error.to_string() };
    Diagnostic::error(codes::MISSING_PROGRAM, format!("cannot run `{name}`: {problem}")).remedy(remedy)
}

/// Bytes that a child can read by path for as long as this lives.
pub struct PrivateFile {
    pub path: PathBuf,
    _file: Box<dyn Send + Sync>,
}

impl PrivateFile {
    /// The file has no name, so that not even a crash leaves it behind.
    #[cfg(target_os = "linux")]
    pub fn new(bytes: &[u8]) -> Result<Self, Diagnostic> {
        use std::os::fd::AsRawFd;
        let mut file = tempfile::tempfile().map_err(scratch_failed)?;
        file.write_all(bytes).map_err(scratch_failed)?;
        Ok(Self {
            path: format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(),
            _file: Box::new(file),
        })
    }

    /// Only its owner can read the file.
    #[cfg(not(target_os = "linux"))]
    pub fn new(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let mut file = tempfile::NamedTempFile::new().map_err(scratch_failed)?;
        file.write_all(bytes).map_err(scratch_failed)?;
        Ok(Self { path: file.path().into(), _file: Box::new(file) })
    }
}

pub fn scratch_failed(error: io::Error) -> Diagnostic {
    Diagnostic::error(codes::PROGRAM_FAILED, format!("cannot use a temporary file: {error}"))
        .remedy("free some space, or point TMPDIR at a folder that you can write to")
}

#[cfg(test)]
#[allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_missing_helm_says_where_to_get_it() {
        let error =
            run(Command::new("helm").env("PATH", "/nonexistent"), &[], &CancellationToken::new()).await;
        assert!(error.unwrap_err().remedy.as_ref().unwrap().contains("helm.sh"));
    }

    #[tokio::test]
    async fn more_than_a_pipeful_goes_through() {
        let input = "x".repeat(1 << 20);
        assert_eq!(
            run(&mut Command::new("cat"), input.as_bytes(), &CancellationToken::new()).await.unwrap(),
            input
        );
    }
}
