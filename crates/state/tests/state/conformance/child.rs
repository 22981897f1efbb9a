//! An update in a process of its own, which can be killed and paused.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::*;

pub struct Updater {
    pub process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// How many creates it has said are durable.
    pub created: usize,
}

impl Updater {
    /// Returns once it has created something. Its resources are named `<prefix><number>`.
    pub async fn start(site: &Site, prefix: &str, extra: &[(&str, &str)]) -> Self {
        Self::start_by(Command::new(std::env::current_exe().unwrap()), site, prefix, extra).await
    }

    pub async fn start_by(mut command: Command, site: &Site, prefix: &str, extra: &[(&str, &str)]) -> Self {
        command.args(["--ignored", "--exact", "--nocapture", "conformance::child::create_until_stopped"]);
        command.envs(site.variables(extra)).env("UPDATER_URL", &site.place.url).env("UPDATER_PREFIX", prefix);
        command
            .env("UPDATER_RESCUE", site.home.path().join("rescue"))
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let mut updater =
            Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process, created: 0 };
        while updater.created == 0 {
            updater.next_line().await.expect("the updater ended early");
        }
        updater
    }

    async fn next_line(&mut self) -> Option<String> {
        let line = self.lines.next_line().await.unwrap()?;
        self.created += usize::from(line.ends_with("created"));
        Some(line)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.process.id().unwrap() as i32).unwrap(), signal).unwrap();
    }

    /// All that it prints from now to its end. It is not reaped, and so stays a zombie.
    pub async fn rest(&mut self) -> String {
        let mut text = String::new();
        while let Some(line) = self.next_line().await {
            text += &(line + "\n");
        }
        text
    }
}

#[tokio::test]
#[ignore = "not a test: the process that the tests of kills and pauses start"]
async fn create_until_stopped() {
    let variables: Vars = std::env::vars().collect();
    let Some(url) = variables.get("UPDATER_URL") else { return };
    let stack = dev(&open(url, &variables, variables["UPDATER_RESCUE"].clone().into()).await.unwrap());
    let mut run = Run::within(stack.lock(LONG).await.unwrap()).await;
    for number in 0.. {
        match run.create(&format!("{}{number}", variables["UPDATER_PREFIX"])).await {
            Ok(()) => println!("created"),
            Err(error) => {
                println!("step failed: {}", error.code.name);
                break;
            }
        }
    }
    if let Err(error) = run.finish().await {
        println!("finish failed: {}: {:?}", error.code.name, error.notes);
    }
}
