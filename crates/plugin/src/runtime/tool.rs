//! Runs compilers and package managers.

use plumb_core::{Code, Diagnostic};
use plumb_engine::event::Stream;
use plumb_engine::{Event, Events};
use plumb_process::{Process, for_each_line};
use tokio::process::Command;

use crate::child::{self, describe_end};
use crate::codes;

/// The command as a user would type it.
fn spell(command: &Command) -> String {
    let command = command.as_std();
    let program = std::path::Path::new(command.get_program()).file_name();
    let words = program.into_iter().chain(command.get_args().take(2)).map(|word| word.to_string_lossy());
    words.filter(|word| !word.contains('/')).collect::<Vec<_>>().join(" ")
}

pub fn spawn(command: &mut Command, input: Option<String>, code: Code) -> Result<Process, Diagnostic> {
    child::spawn(command, input).map_err(|error| {
        let program = command.as_std().get_program().display();
        Diagnostic::error(code, format!("cannot start {program}: {error}"))
            .remedy("check that it is an executable for this machine")
    })
}

/// Prints each line that the process writes, until its pipes close.
pub fn relay<P: Fn(Stream, String)>(process: &mut Process, print: P) -> impl Future<Output = ()> + use<P> {
    let (stdout, stderr) = (process.stdout.take(), process.stderr.take());
    async move {
        let stdout = for_each_line(stdout, |line| print(Stream::Stdout, line));
        tokio::join!(stdout, for_each_line(stderr, |line| print(Stream::Stderr, line)));
    }
}

/// Runs a package manager, and shows its output as it comes.
pub async fn install(command: &mut Command, events: &Events) -> Result<(), Diagnostic> {
    let mut process = spawn(command, None, codes::INSTALL_FAILED)?;
    let output = relay(&mut process, |stream, line| events.emit(Event::Printed { stream, line }));
    let end = async { process.wait().await.and(process.kill().await) };
    match plumb_process::while_reading(end, output).await {
        Ok(status) if status.success() => Ok(()),
        status => Err(Diagnostic::error(
            codes::INSTALL_FAILED,
            format!("`{}` {}", spell(command), describe_end(status)),
        )
        .remedy("mend what its output names, and run `plumb install`")),
    }
}

/// Runs a tool quietly, and returns its standard output. If it fails, what it printed is in the error.
pub async fn capture(command: &mut Command, code: Code) -> Result<String, Diagnostic> {
    let output = spawn(command, None, code)?.output().await;
    let failed = |status| Diagnostic::error(code, format!("`{}` {}", spell(command), describe_end(status)));
    let output = output.map_err(|error| failed(Err(error)))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    // Cargo reports its artifacts as lines of JSON, which are not for people.
    let lines = stdout.lines().filter(|line| !line.starts_with("{\"")).chain(stderr.lines());
    Err(failed(Ok(output.status))
        .note(lines.collect::<Vec<_>>().join("\n").trim())
        .remedy("mend what its output names"))
}
