//! The command line's root. Each command's own arguments are in its file.

mod pulumi;
pub mod table;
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

use self::table::Findings;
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
    #[arg(skip)]
    warnings: Vec<Diagnostic>,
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
    pub const GIVEN: Self = Self { yes: true };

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

/// Why a command line is not run.
enum Unparsed {
    /// Help and `--version` come this way too.
    Usage(clap::Error),
    Unsupported(Diagnostic),
}

fn parse(given: impl Iterator<Item = OsString>, environment: &Environment) -> Result<Arguments, Unparsed> {
    let given: Vec<_> = given.collect();
    let tree = table::complete(Arguments::command(), &|name| given.iter().any(|word| word == name));
    let tree = pulumi::with_lenient_booleans(tree);
    let pulumi::Words { mut words, turned_off } = pulumi::normalize(&tree, given);
    let added = variables::flags(&tree, &words, &turned_off, environment);
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, added);

    let strict = tree.clone().try_get_matches_from(&words);
    // What only Pulumi has may be why the rest does not fit.
    if strict.as_ref().is_err_and(clap::Error::use_stderr) {
        table::refuse_remote_run(&words).map_err(Unparsed::Unsupported)?;
    }
    let lenient =
        strict.is_err().then(|| tree.clone().ignore_errors(true).try_get_matches_from(&words).ok()).flatten();
    let findings =
        strict.as_ref().ok().or(lenient.as_ref()).map(|matches| Findings::of(&tree, matches, environment));
    let findings = findings.transpose().map_err(Unparsed::Unsupported)?.unwrap_or_default();
    let matches = if findings.wants_json {
        words.insert(end, "--json".into());
        tree.try_get_matches_from(words)
    } else {
        strict
    };
    let mut arguments =
        matches.and_then(|matches| Arguments::from_arg_matches(&matches)).map_err(Unparsed::Usage)?;
    arguments.warnings = findings.warnings;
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
    let Arguments { command, globals, warnings } = match parse(std::env::args_os(), &environment) {
        Ok(arguments) => arguments,
        Err(Unparsed::Usage(error)) => return refuse(&error),
        Err(Unparsed::Unsupported(error)) => return fail(&error),
    };
    // To `whoami` the flag means something else.
    logging::start(if matches!(command, Command::Whoami(_)) { 0 } else { globals.verbose });
    match globals.color {
        Color::Auto => {}
        Color::Always => ColorChoice::Always.write_global(),
        Color::Never => ColorChoice::Never.write_global(),
    }
    warnings.iter().for_each(|warning| print_diagnostic(warning, None));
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

fn refuse(error: &clap::Error) -> ExitCode {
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
            let words = shlex::split(example.split(['|', '<', '>', ')']).next().unwrap()).unwrap();
            Arguments::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        command.get_subcommands().for_each(check_examples);
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        Arguments::command().debug_assert();
        check_examples(&Arguments::command());
    }

    fn outcome(line: &str, variable: Option<&str>) -> String {
        let environment = Environment::empty("/").with_all(variable.map(|name| (name, "true")));
        match parse(shlex::split(line).unwrap().into_iter().map(OsString::from), &environment) {
            Ok(arguments) => format!("runs with {} warnings", arguments.warnings.len()),
            Err(Unparsed::Usage(error)) => format!("{:?}", error.kind()),
            Err(Unparsed::Unsupported(error)) => error.message.replace("Plumb does not support ", ""),
        }
    }

    #[test]
    fn what_pulumi_takes_is_run_or_met_by_name() {
        for (line, variable, wanted) in [
            ("plumb stack delete dev --yes -e --logtostderr -v 3", None, "runs with 1 warnings"),
            ("plumb --tracing x state mv --dest other a --memprofilerate=1", None, "runs with 2 warnings"),
            ("plumb stack ls --output json --json", None, "runs with 0 warnings"),
            ("plumb stack ls --output csv", None, "InvalidValue"),
            ("plumb up --attach-debugger --suppress-permalink", None, "`--attach-debugger`"),
            ("plumb destroy --remote https://git.test/a --remote-git-branch main", None, "`--remote`"),
            ("plumb up --strict=false https://git.test/a", None, "`<template>`"),
            ("plumb stack webhook new --url x -s dev", None, "`stack webhook`"),
            ("plumb logs -f --since 1h", None, "`logs`"),
            (
                "plumb stack --show-secrets output key",
                None,
                "`--show-secrets` does not belong before `output`",
            ),
            ("plumb stack -s dev output key", None, "runs with 0 warnings"),
            (
                "plumb preview https://git.test/a --remote-git-branch=main --remote",
                None,
                "`--remote-git-branch`",
            ),
            ("plumb up --colour", None, "UnknownArgument"),
            ("plumb up", Some("PULUMI_OPTION_STRICT"), "`--strict`"),
            ("plumb up", Some("PULUMI_ENABLE_LEGACY_DIFF"), "`PULUMI_ENABLE_LEGACY_DIFF`"),
            ("plumb up", Some("PULUMI_DEBUG_GRPC"), "runs with 1 warnings"),
            ("plumb stack ls", Some("PULUMI_ENABLE_LEGACY_DIFF"), "runs with 0 warnings"),
        ] {
            assert_eq!(outcome(line, variable), wanted, "{line}");
        }
    }

    #[test]
    fn a_value_is_not_taken_for_another_commands_switch() {
        let normal = |line: &str| {
            let words =
                pulumi::normalize(&Arguments::command(), line.split(' ').map(OsString::from).collect()).words;
            words.join(" ".as_ref())
        };
        assert_eq!(normal("plumb stack ls --project=no --all=1"), "plumb stack ls --project=no --all");
        assert_eq!(normal("plumb plugin ls --project=no"), "plumb plugin ls");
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
