//! A program's runtime that is started before its run, and loads the SDK while Plumb does other work.

use std::ffi::OsStr;
use std::time::Duration;

use parking_lot::Mutex;
use plumb_process::Process;
use tokio::process::Command;
use tokio::time::timeout;

use super::{Config, Language};
use crate::child;

/// A process that no run takes is killed when this is dropped.
#[derive(Default)]
pub struct Ahead(Mutex<State>);

#[derive(Default)]
struct State {
    /// How many more runs are expected, beside that for which a process waits.
    runs: usize,
    waiting: Option<(Command, Process)>,
}

impl Ahead {
    pub fn expect(&self, runs: usize) {
        self.0.lock().runs = runs;
    }

    /// A failure is left for the run to meet, and to tell.
    pub async fn start_next(&self, language: &dyn Language, config: Config) {
        let is_expected = {
            let mut state = self.0.lock();
            state.runs.checked_sub(1).map(|runs| state.runs = runs).is_some()
        };
        if is_expected && let Some(mut command) = language.waiting_program(config).await {
            let started = child::spawn_waiting(&mut command).ok();
            self.0.lock().waiting = started.map(|process| (command, process));
        }
    }

    /// The waiting process, if it is alive and is just what `wanted` would start.
    pub async fn take(&self, wanted: &Command) -> Option<Process> {
        let (command, mut process) = self.0.lock().waiting.take()?;
        let is_alive = timeout(Duration::ZERO, process.wait()).await.is_err();
        (is_alive && identity(&command) == identity(wanted)).then_some(process)
    }
}

fn identity(command: &Command) -> Vec<Option<&OsStr>> {
    let command = command.as_std();
    let words = [command.get_program()].into_iter().chain(command.get_args()).map(Some);
    let variables = command.get_envs().flat_map(|(name, value)| [Some(name), value]);
    words.chain([None, command.get_current_dir().map(AsRef::as_ref)]).chain(variables).collect()
}
