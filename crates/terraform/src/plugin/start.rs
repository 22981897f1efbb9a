//! Starts a provider, by the handshake of HashiCorp's plugin system.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use parking_lot::Mutex;
use plumb_base::{Environment, file};
use plumb_core::Diagnostic;
use plumb_process::{DRAIN_TIME, Process, for_each_line};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tonic::transport::{Channel, Endpoint};

use super::Client;
use crate::codes;
use crate::wire::Protocol;

/// A provider runs only if it finds this value. It guards against being run by hand, and is no secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// A provider of a gigabyte may have to come from a slow disk first.
const START_TIME: Duration = Duration::from_secs(120);
const MOST_LINES: usize = 24;

pub struct Binary {
    pub path: PathBuf,
    /// The provider's own name: `aws`.
    pub name: String,
    pub environment: Environment,
}

/// What a provider prints before its handshake and when it panics. The rest is logs, which may hold secrets.
pub(super) struct LastWords {
    /// `None` while the provider is well.
    lines: Arc<Mutex<Option<Vec<String>>>>,
    /// Its sender is dropped when the provider's output ends.
    ended: watch::Receiver<()>,
}

impl LastWords {
    fn listen(process: &mut Process) -> Self {
        let (lines, (open, ended)) = (Arc::new(Mutex::new(Some(Vec::new()))), watch::channel(()));
        let kept = lines.clone();
        let keep = move |line: String| {
            let mut kept = kept.lock();
            if line.starts_with("panic: ") || line.starts_with("fatal error: ") {
                *kept = Some(Vec::new());
            }
            let is_log = line.is_empty() || line.starts_with('{');
            if let Some(kept) = kept.as_mut().filter(|kept| !is_log && kept.len() < MOST_LINES) {
                kept.push(line);
            }
        };
        let stderr = process.stderr.take();
        tokio::spawn(async move {
            for_each_line(stderr, keep).await;
            drop(open);
        });
        Self { lines, ended }
    }

    pub(super) async fn add_to(&self, diagnostic: &mut Diagnostic) {
        timeout(DRAIN_TIME, self.ended.clone().changed()).await.ok();
        let lines = self.lines.lock();
        diagnostic.notes.extend(lines.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")));
    }
}

impl Binary {
    pub fn did_not_start(&self, cause: impl std::fmt::Display) -> Diagnostic {
        let message = format!("cannot start the Terraform provider {}: {cause}", self.path.display());
        Diagnostic::error(codes::TERRAFORM_PROVIDER_DID_NOT_START, message)
            .remedy("check that this is the binary of a Terraform provider, built for this machine")
    }

    pub async fn start(&self) -> Result<Client, Diagnostic> {
        // Only its owner can enter this folder, which is all the protection that the socket needs.
        let sockets = file::temporary(file::PRIVATE_FOLDER).tempdir();
        let sockets = sockets.map_err(|error| self.did_not_start(error))?;
        // A binary that was just unpacked is open for writing in any child that is between fork and exec.
        let spawn = || async { Process::spawn_piped(&mut self.command(&sockets)) };
        let spawn =
            spawn.retry(ConstantBuilder::new()).when(|error| error.kind() == ErrorKind::ExecutableFileBusy);
        let mut process = spawn.await.map_err(|error| self.did_not_start(error))?;
        let last_words = LastWords::listen(&mut process);
        match connect(&mut process).await {
            Ok((protocol, channel)) => {
                *last_words.lines.lock() = None;
                Ok(Client::new(protocol, channel, process, last_words, sockets))
            }
            Err(cause) => {
                process.kill().await.ok();
                let mut error = self.did_not_start(cause);
                last_words.add_to(&mut error).await;
                Err(error)
            }
        }
    }

    fn command(&self, sockets: &TempDir) -> Command {
        let mut command = self.environment.command(&self.path);
        command.env_remove("PLUGIN_CLIENT_CERT");
        command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
        command.env("PLUGIN_UNIX_SOCKET_DIR", sockets.path());
        // Unless told otherwise, a provider formats a trace of every call, for its host to throw away.
        let own_log = format!("TF_LOG_PROVIDER_{}", self.name.to_uppercase().replace('-', "_"));
        command.env("TF_LOG_SDK", "off").env(own_log, "off");
        command
    }
}

async fn connect(process: &mut Process) -> Result<(Protocol, Channel), String> {
    let (protocol, url) = parse_handshake(&first_line(process).await?)?;
    let endpoint = Endpoint::from_shared(url).map_err(|error| error.to_string())?;
    Ok((protocol, endpoint.connect().await.map_err(|error| error.to_string())?))
}

/// The rest of the output is read and dropped, so that the provider never waits for a full pipe.
async fn first_line(process: &mut Process) -> Result<String, String> {
    let (sender, receiver) = oneshot::channel();
    let mut sender = Some(sender);
    tokio::spawn(for_each_line(process.stdout.take(), move |line| {
        sender.take().map(|sender| sender.send(line));
    }));
    let line =
        timeout(START_TIME, receiver).await.map_err(|_| format!("it said nothing in {START_TIME:?}"))?;
    line.map_err(|_| "it ended without a handshake".to_owned())
}

fn parse_handshake(line: &str) -> Result<(Protocol, String), String> {
    let ["1", version, network, address, rest @ ..] = &line.split('|').collect::<Vec<_>>()[..] else {
        return Err(format!("it printed `{line:.200}` in place of a handshake"));
    };
    let protocol = version.parse().ok().and_then(Protocol::from_number);
    let protocol =
        protocol.ok_or_else(|| format!("it speaks plugin protocol {version}, and Plumb speaks 5 and 6"))?;
    match (*network, rest.first()) {
        ("unix", Some(&"grpc")) => Ok((protocol, format!("unix://{address}"))),
        // There a provider knows no other way.
        ("tcp", Some(&"grpc")) if cfg!(windows) && address.starts_with("127.0.0.1:") => {
            Ok((protocol, format!("http://{address}")))
        }
        _ => Err("it does not serve gRPC on a Unix socket, which is all that Plumb supports".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handshake_gives_the_protocol_and_the_socket() {
        assert_eq!(parse_handshake("1|6|unix|/tmp/p|grpc|"), Ok((Protocol::V6, "unix:///tmp/p".into())));
    }

    #[test]
    fn other_protocols_are_refused_by_name() {
        assert!(parse_handshake("1|4|unix|/tmp/p|netrpc").unwrap_err().contains("plugin protocol 4"));
        assert!(parse_handshake("1|5|tcp|192.0.2.1:1|grpc").unwrap_err().contains("Unix socket"));
        assert!(parse_handshake("usage: ls").unwrap_err().contains("`usage: ls`"));
    }
}
