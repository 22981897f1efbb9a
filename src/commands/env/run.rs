//! `env run`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use clap::Args;
use plumb_core::{Diagnostic, PropertyPath};
use plumb_environments::{Masker, Mode, Name, Part, Value, parse_template};
use plumb_process::Signal;
use plumb_process::signals::{self, Signals};
use plumb_project::files;
use plumb_workspace::Environments;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::context::Context;
use crate::exit::{Exit, Outcome};

/// Run a command with an environment's variables and files. Secrets are masked in what it prints
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb env run shared -- aws s3 ls\n  plumb env run shared -- psql '${db.url}'"
)]
pub struct Run {
    #[arg(value_parser = Name::parse)]
    name: Name,
    /// No shell reads it. Each `${path}` is replaced by that value, and `$$` by `$`
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// Give it the terminal, and mask nothing
    #[arg(short, long)]
    interactive: bool,
}

impl Run {
    pub async fn run(self, context: &Context, environments: &Environments) -> Outcome {
        let value = environments.open(&self.name, Mode::Open).await?;
        let words =
            self.command.iter().map(|word| self.expand(word, &value)).collect::<Result<Vec<_>, _>>()?;
        let (variables, _files) = super::exports_of(context, &value)?.write(context.environment())?;
        let mut command = context.environment().clone().with_all(variables).command(&words[0]);
        let masker = Masker::new(value.secrets()).filter(|_| !self.interactive);
        let status = supervise(command.args(&words[1..]), masker).await;
        let status = status.map_err(|error| files::failure("run", Path::new(&self.command[0]), &error))?;
        match status.code().or(signals::killer(status).map(|signal| 128 + signal)) {
            Some(0) => Ok(()),
            code => Err(Exit::Status(code.unwrap_or(1) as u8)),
        }
    }

    fn expand(&self, word: &str, value: &Value) -> Result<String, Diagnostic> {
        let Ok(parts) = parse_template(word) else { return Ok(word.to_owned()) };
        let text = |part| match part {
            Part::Text(text) => Ok(text),
            Part::Reference(path) => value.at(&path).map(|own| own.to_text()).ok_or_else(|| {
                super::no_such_value(&self.name, &PropertyPath(path))
                    .note("write `$${` to pass `${` on to a shell")
            }),
        };
        parts.into_iter().map(text).collect()
    }
}

/// Runs the command to its end, so that its files outlast it.
async fn supervise(command: &mut Command, masker: Option<Masker>) -> io::Result<ExitStatus> {
    let mut received = Signals::listen()?;
    if masker.is_some() {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    let mut child = command.spawn()?;
    let (output, errors) = (child.stdout.take().zip(masker.clone()), child.stderr.take().zip(masker));
    let end = async {
        loop {
            let signal = tokio::select! {
                status = child.wait() => return status,
                signal = received.next() => signal,
            };
            // A terminal interrupts the child itself, and to many programs a second time means "at once".
            if signal != Signal::Interrupt || !io::stdin().is_terminal() {
                signals::forward(signal, &child);
            }
        }
    };
    let read = async { tokio::join!(pass_on(output, io::stdout()), pass_on(errors, io::stderr())) };
    tokio::join!(end, read).0
}

/// Ends when the pipe does, or when nobody reads any more.
async fn pass_on(source: Option<(impl AsyncRead + Unpin, Masker)>, mut sink: impl Write) -> io::Result<()> {
    let Some((mut pipe, mut masker)) = source else { return Ok(()) };
    let mut piece = vec![0; 1 << 16];
    loop {
        let length = pipe.read(&mut piece).await?;
        sink.write_all(&masker.push(&piece[..length])).and_then(|()| sink.flush())?;
        if length == 0 {
            return Ok(());
        }
    }
}
