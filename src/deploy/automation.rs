//! The hidden flags through which the Automation API's libraries drive a run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
#[cfg(unix)]
use std::os::fd::OwnedFd as Handle;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as Handle;
use std::path::Path;

use clap::Args;
use plumb_core::Diagnostic;
use plumb_plugin::EventStream;
use plumb_project::files;
use tokio::task::JoinHandle;

#[derive(Args, Default)]
pub struct AutomationFlags {
    /// The address of an inline program, which runs in the caller's process
    #[arg(long, hide = true)]
    pub client: Option<String>,
    /// Where engine events go: a file, or `tcp://ADDRESS` of an events service
    #[arg(long, hide = true)]
    event_log: Option<String>,
    #[arg(long, hide = true)]
    exec_kind: Option<String>,
    #[arg(long, hide = true)]
    exec_agent: Option<String>,
}

/// Passes the lines of an event log on to the caller's events service.
#[derive(Default)]
pub struct EventRelay(Option<JoinHandle<EventStream>>);

impl AutomationFlags {
    /// The libraries tell a program's failures apart by words that they look for on standard output.
    pub fn wants_diagnostics_on_stdout(&self) -> bool {
        self.exec_kind.as_deref().is_some_and(|kind| kind.starts_with("auto."))
    }

    /// Whether a program or an event log is given, which can be only one stack's.
    pub fn drives_one_stack(&self) -> bool {
        self.client.is_some() || self.event_log.is_some()
    }

    /// What the history records of who ran an update.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let kind = ("exec.kind".to_owned(), self.exec_kind.clone().unwrap_or_else(|| "cli".to_owned()));
        self.exec_agent.iter().map(|agent| ("exec.agent".to_owned(), agent.clone())).chain([kind]).collect()
    }

    /// The file for the display to write events to. The relay is to be finished once the display is closed.
    pub async fn open_event_log(&self) -> Result<(Option<File>, EventRelay), Diagnostic> {
        let Some(target) = &self.event_log else { return Ok(Default::default()) };
        let failure = |error| files::failure("write", Path::new(target), &error);
        let Some(address) = target.strip_prefix("tcp://") else {
            return Ok((Some(File::create(target).map_err(failure)?), EventRelay(None)));
        };
        let stream = EventStream::connect(address).await?;
        let (reader, writer) = std::io::pipe().map_err(failure)?;
        let relay = tokio::task::spawn_blocking(move || {
            BufReader::new(reader).lines().map_while(Result::ok).for_each(|line| stream.send(line));
            stream
        });
        Ok((Some(Handle::from(writer).into()), EventRelay(Some(relay))))
    }
}

impl EventRelay {
    /// Returns once the caller has every event.
    pub async fn finish(self) {
        if let Some(relay) = self.0
            && let Ok(stream) = relay.await
        {
            // A caller that has stopped listening takes nothing from the run itself.
            let _ = stream.finish().await;
        }
    }
}
