use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::exit::Outcome;
use crate::terminal;

/// Print a script that lets a shell complete commands and flags
#[derive(Args)]
#[command(
    after_help = "Example:\n  plumb completions bash > ~/.local/share/bash-completion/completions/plumb"
)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "plumb", &mut script);
        Ok(terminal::write(&script)?)
    }
}
