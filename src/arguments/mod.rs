//! The command line's root. Each command's own arguments are in its file.

mod pulumi;
mod variables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstream::ColorChoice;
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_display::print_diagnostic;
use plumb_project::files;

pub use self::pulumi::Ignored;
use crate::commands::Command;
use crate::context::Context;
use crate::exit::{self, Exit};
use crate::{codes, env, logging, terminal};

/// Deploy Pulumi programs, on their existing state
#[derive(Parser)]
#[command(name = "plumb", bin_name = "plumb", version, args_override_self = true)]
#[command(disable_help_flag = true, max_term_width = 110)]
#[command(after_help = "Example:\n  plumb stack init dev\n  plumb up")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
    #[command(flatten)]
    _ignored: pulumi::IgnoredEverywhere,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The stack to act on, in place of the selected one
    #[arg(short, long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub stack: Option<String>,
    /// Run as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "FOLDER")]
    pub cwd: Option<PathBuf>,
    /// The stack's config file, in place of Pulumi.<stack>.yaml
    #[arg(long, global = true, value_name = "FILE")]
    pub config_file: Option<PathBuf>,
    /// How long to wait for a locked stack, such as 90s or 10m
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_duration)]
    pub lock_timeout: Option<Duration>,
    /// Never ask, and draw nothing that moves
    #[arg(long, global = true)]
    pub non_interactive: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: Color,
    /// Show stacks as organization/<project>/<stack>
    #[arg(short = 'Q', long, global = true)]
    pub fully_qualify_stack_names: bool,
    /// Log what Plumb is doing and waiting for. Level 9 says more
    #[arg(short, long, global = true, value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = 0, default_missing_value = "1", hide_default_value = true)]
    pub verbose: u8,
    /// Print help
    #[arg(short, long, global = true, action = ArgAction::HelpShort)]
    help: Option<bool>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Color {
    Auto,
    Always,
    #[value(alias = "raw")]
    Never,
}

/// `--yes`, for a command that asks before it acts.
#[derive(Args, Clone, Copy, Default)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    pub fn is_given(self, context: &Context) -> bool {
        self.yes || context.environment().is_on(env::SKIP_CONFIRMATIONS)
    }

    /// Fails if consent is missing and cannot be asked for.
    pub fn check_possible(self, context: &Context) -> Result<(), Diagnostic> {
        if self.is_given(context) || context.interactive {
            return Ok(());
        }
        Err(Diagnostic::error(
            codes::CONFIRMATION_NEEDED,
            "this needs a confirmation, and there is no terminal to ask at",
        )
        .remedy("pass --yes"))
    }

    pub async fn obtain(self, context: &Context, question: &str) -> Result<(), Diagnostic> {
        self.check_possible(context)?;
        let is_yes = |answer: String| matches!(answer.to_lowercase().as_str(), "y" | "yes");
        if self.is_given(context) || is_yes(terminal::ask(&format!("{question} [y/N]")).await?) {
            return Ok(());
        }
        Err(terminal::declined())
    }

    /// For the commands that Pulumi lets a script run without `--yes`.
    pub fn or_unattended(self, context: &Context) -> Self {
        Self { yes: self.yes || !context.interactive }
    }
}

/// A bare number counts seconds.
fn parse_duration(text: &str) -> Result<Duration, String> {
    let unit = if text.ends_with(|last: char| last.is_ascii_digit()) { "s" } else { "" };
    let duration = format!("{text}{unit}").parse::<jiff::SignedDuration>().ok();
    duration
        .and_then(|duration| duration.try_into().ok())
        .ok_or_else(|| "write it like 90s, 10m or 1h".to_owned())
}

fn parse(given: impl Iterator<Item = OsString>, environment: &Environment) -> Result<Arguments, clap::Error> {
    let tree = pulumi::with_lenient_booleans(Arguments::command());
    let pulumi::Words { mut words, turned_off } = pulumi::normalize(&tree, given);
    let added = variables::flags(&tree, &words, &turned_off, environment);
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, added);
    let mut arguments = Arguments::from_arg_matches(&tree.try_get_matches_from(words)?)?;
    let stack = &mut arguments.globals.stack;
    *stack = stack.take().or(environment.get(env::STACK).map(str::to_owned));
    Ok(arguments)
}

/// Runs the command that this process was given.
pub async fn run() -> ExitCode {
    let environment = match Environment::of_process() {
        Ok(environment) => environment,
        Err(error) => return fail(&files::failure("enter", Path::new("."), &error)),
    };
    let Arguments { command, globals, .. } = match parse(std::env::args_os(), &environment) {
        Ok(arguments) => arguments,
        Err(error) => return refuse(&error),
    };
    // To `whoami` the flag means something else.
    logging::start(if matches!(command, Command::Whoami(_)) { 0 } else { globals.verbose });
    match globals.color {
        Color::Auto => {}
        Color::Always => ColorChoice::Always.write_global(),
        Color::Never => ColorChoice::Never.write_global(),
    }
    let context = match enter(environment, globals.cwd.as_deref())
        .and_then(|environment| Context::new(globals, environment))
    {
        Ok(context) => context,
        Err(error) => return fail(&error),
    };
    match async {
        if !command.may_make_config_file() {
            context.check_config_file()?;
        }
        command.run(&context).await
    }
    .await
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(Exit::Status(status)) => status.into(),
        Err(Exit::Error(error)) => {
            context.report(&error);
            exit::status_of(&error).into()
        }
    }
}

/// Applies `--cwd` to the process too, since the paths of the other flags start there.
#[expect(clippy::disallowed_methods, reason = "the command line owns its process")]
fn enter(environment: Environment, folder: Option<&Path>) -> Result<Environment, Diagnostic> {
    let Some(folder) = folder else { return Ok(environment) };
    let entered = std::env::set_current_dir(folder).and_then(|()| std::env::current_dir());
    Ok(environment.in_folder(entered.map_err(|error| files::failure("enter", folder, &error))?))
}

/// Help and `--version` come this way too.
fn refuse(error: &clap::Error) -> ExitCode {
    if let Some(error) = pulumi::known_to_pulumi(error) {
        return fail(&error);
    }
    let _ = error.print();
    if error.use_stderr() { exit::bad_usage().into() } else { ExitCode::SUCCESS }
}

fn fail(error: &Diagnostic) -> ExitCode {
    print_diagnostic(error, None);
    exit::status_of(error).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_examples(command: &clap::Command) {
        let help = command.get_after_help().unwrap_or_else(|| panic!("{command} has no example")).to_string();
        let examples: Vec<_> =
            help.lines().filter_map(|line| line.find("plumb ").map(|at| &line[at..])).collect();
        assert!(!examples.is_empty(), "{command} has no example");
        for example in examples {
            let words = shlex::split(example.split(['|', '<', '>']).next().unwrap()).unwrap();
            Arguments::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        command.get_subcommands().for_each(check_examples);
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        Arguments::command().debug_assert();
        check_examples(&Arguments::command());
    }

    #[test]
    fn durations_are_read_as_go_writes_them() {
        let seconds = |text| parse_duration(text).map(|duration| duration.as_secs_f64()).ok();
        assert_eq!(
            ["90", "1m30s", "500ms", "-1s", "soon"].map(seconds),
            [Some(90.0), Some(90.0), Some(0.5), None, None]
        );
    }
}
