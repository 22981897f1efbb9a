//! Pulumi's command line, held against Plumb's. All that Pulumi takes is parsed, so that whatever Plumb lacks is met by
//! name and never with a bare usage error. The manual's reference is written from the same rows.

mod commands;
mod gaps;
#[cfg(test)]
mod reference;

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use plumb_base::Environment;
use plumb_core::{Diagnostic, Severity};

use self::commands::COMMANDS;
pub use self::gaps::Support;
use super::pulumi::truth_of;
use crate::exit;

/// The id of the words after a command that Plumb lacks.
const REST: &str = "<rest>";
/// Where a command has `--json`, this is another way to write it.
const OUTPUT: &str = "--output=";

/// A flag as the table writes it, such as `--parallel/-p=`. That is also the id of one that Plumb lacks.
#[derive(Clone, Copy)]
struct Flag(&'static str);

impl Flag {
    /// With its hyphens.
    fn name(self) -> &'static str {
        self.0.split(['/', '=']).next().unwrap_or_default()
    }

    fn short(self) -> Option<char> {
        self.0.split_once("/-")?.1.chars().next()
    }

    /// The test of whether an argument is this flag. It is made once, since a start applies it to many.
    fn matcher(self) -> impl Fn(&Arg) -> bool {
        let long = self.name().strip_prefix("--");
        move |arg| super::pulumi::names_of(arg).any(|name| Some(name) == long)
    }

    fn to_arg(self) -> Arg {
        let arg = Arg::new(self.0).hide(true).long(self.name().strip_prefix("--"));
        match self.0 {
            OUTPUT => arg.value_parser(["default", "json"]),
            text if text.ends_with("=?") => arg.num_args(0..=1).require_equals(true),
            text if text.ends_with(['=', '>']) => arg,
            _ => arg.action(ArgAction::SetTrue),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Row {
    path: &'static str,
    aliases: &'static str,
    flags: &'static str,
}

impl Row {
    fn all() -> impl Iterator<Item = Self> {
        COMMANDS.iter().map(|&(path, aliases, flags)| Self { path, aliases, flags })
    }

    fn root() -> Self {
        Self::all().next().unwrap_or_default()
    }

    fn parent_and_name(self) -> (&'static str, &'static str) {
        self.path.rsplit_once(' ').unwrap_or(("", self.path))
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        [self.parent_and_name().1].into_iter().chain(self.aliases.split_whitespace())
    }

    fn flags(self) -> impl Iterator<Item = Flag> {
        self.flags.split_whitespace().map(Flag)
    }

    /// Its own flags, and those of all commands.
    fn flags_with_globals(self) -> impl Iterator<Item = Flag> {
        self.flags()
            .chain(Self::root().flags().filter(move |_| !self.path.is_empty() || self.flags.is_empty()))
    }

    fn children(self) -> impl Iterator<Item = Self> {
        Self::all().skip(1).filter(move |child| child.parent_and_name().0 == self.path)
    }

    /// The row of a command of Plumb's below this one.
    fn of(self, command: &Command) -> Option<Self> {
        self.children().find(|child| child.is(command))
    }

    fn is(self, command: &Command) -> bool {
        self.names().any(|name| names_of(command).any(|own| own == name))
    }

    fn is_among(self, paths: &str) -> bool {
        paths.split(',').any(|path| path.trim() == self.path)
    }

    /// What to do instead of this command.
    fn remedy(self) -> Option<&'static str> {
        gaps::COMMANDS.iter().find(|(paths, _)| self.is_among(paths)).map(|(_, remedy)| *remedy)
    }

    /// What happens to a flag that the command lacks.
    fn support_of(self, flag: Flag) -> Option<Support> {
        let fits = |paths: &str, names: &str| {
            (paths.is_empty() || self.is_among(paths))
                && names.split_whitespace().any(|name| name == flag.name())
        };
        gaps::FLAGS.iter().find(|(paths, names, _)| fits(paths, names)).map(|(.., support)| *support)
    }
}

fn names_of(command: &Command) -> impl Iterator<Item = &str> {
    [command.get_name()].into_iter().chain(command.get_all_aliases())
}

/// Gives `tree` Pulumi's aliases, and hidden stand-ins for the commands and flags that it lacks. Only the commands whose
/// names `is_wanted` are looked at, which saves time on every start.
pub fn complete(tree: Command, is_wanted: &dyn Fn(&str) -> bool) -> Command {
    let globals: Vec<_> = tree.get_arguments().filter(|arg| arg.is_global_set()).cloned().collect();
    complete_one(tree, Some(Row::root()), &globals, is_wanted)
}

fn complete_one(
    mut command: Command,
    row: Option<Row>,
    globals: &[Arg],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Command {
    for flag in row.unwrap_or_default().flags_with_globals() {
        let args = || command.get_arguments().chain(globals);
        let short = flag.short().filter(|letter| !args().any(|arg| arg.get_short() == Some(*letter)));
        let is_flag = flag.matcher();
        let own = args().find(|arg| is_flag(arg) || arg.get_id() == flag.0);
        command = match own.map(|arg| (arg.get_id().clone(), arg.is_global_set())) {
            None => command.arg(flag.to_arg().short(short)),
            Some((id, false)) if short.is_some() => {
                command.mut_args(|arg| if *arg.get_id() == id { arg.short(short) } else { arg })
            }
            Some(_) => command,
        };
    }
    let has = |child: &Row| child.names().any(|name| command.find_subcommand(name).is_some());
    let children: Vec<_> = row.iter().flat_map(|row| row.children()).collect();
    let missing: Vec<_> = children
        .iter()
        .copied()
        .filter(|child| child.names().any(is_wanted) && !has(child))
        .map(stand_in)
        .collect();
    let complete_child = |own: Command| {
        let row = children.iter().copied().find(|child| child.is(&own));
        let aliases =
            row.iter().flat_map(|row| row.names()).filter(|name| !names_of(&own).any(|own| own == *name));
        let aliases: Vec<_> = aliases.collect();
        let own = own.aliases(aliases);
        if names_of(&own).any(is_wanted) { complete_one(own, row, globals, is_wanted) } else { own }
    };
    command.mut_subcommands(complete_child).subcommands(missing)
}

fn stand_in(row: Row) -> Command {
    let rest = Arg::new(REST).num_args(..).trailing_var_arg(true).allow_hyphen_values(true).hide(true);
    let command = Command::new(row.parent_and_name().1).aliases(row.names().skip(1)).hide(true).arg(rest);
    command.about("Only Pulumi has this command")
}

/// What a command line asks that Plumb has no code for.
#[derive(Default)]
pub struct Findings {
    pub warnings: Vec<Diagnostic>,
    /// It has `--output json`, where the command has `--json`.
    pub wants_json: bool,
}

impl Findings {
    /// `tree` has been completed, and gave `matches`.
    pub fn of(tree: &Command, matches: &ArgMatches, environment: &Environment) -> Result<Self, Diagnostic> {
        let (mut findings, mut level) = (Self::default(), (tree, matches, Some(Row::root())));
        loop {
            let (command, matches, row) = level;
            findings.check_flags(command, matches, row.unwrap_or_default())?;
            let inner =
                matches.subcommand().and_then(|(name, own)| Some((command.find_subcommand(name)?, own)));
            let Some((inner, matches)) = inner else {
                return findings.check_variables(row.unwrap_or_default(), environment).map(|()| findings);
            };
            check_position(command, level.1, inner)?;
            level = (inner, matches, row.and_then(|row| row.of(inner)));
        }
    }

    fn check_flags(&mut self, command: &Command, matches: &ArgMatches, row: Row) -> Result<(), Diagnostic> {
        let has = |id: &str| command.get_arguments().any(|arg| arg.get_id() == id);
        if has(REST) {
            return Err(exit::unsupported(&format!("`{}`", row.path), row.remedy().unwrap_or(gaps::HOSTED)));
        }
        let is_given =
            |flag: &Flag| has(flag.0) && matches.value_source(flag.0) == Some(ValueSource::CommandLine);
        for flag in row.flags_with_globals().filter(is_given) {
            if flag.0 == OUTPUT && has("json") && matches.subcommand().is_none() {
                self.wants_json = matches.get_one::<String>(OUTPUT).is_some_and(|format| format == "json");
            } else if flag.0 == OUTPUT && has("json") {
                return Err(exit::usage("`--output` is misplaced", "write it after the last command"));
            } else {
                self.heed(
                    flag.name(),
                    row.support_of(flag).unwrap_or(Support::Refused("run Pulumi for this")),
                )?;
            }
        }
        Ok(())
    }

    fn check_variables(&mut self, row: Row, environment: &Environment) -> Result<(), Diagnostic> {
        for (_, names, support) in
            gaps::VARIABLES.iter().filter(|(paths, ..)| !paths.is_empty() && row.is_among(paths))
        {
            for name in names.split_whitespace().map(|name| format!("PULUMI_{name}")) {
                if environment.get(&name).is_some_and(|value| truth_of(value) != Some(false)) {
                    self.heed(&name, *support)?;
                }
            }
        }
        Ok(())
    }

    fn heed(&mut self, name: &str, support: Support) -> Result<(), Diagnostic> {
        match support {
            Support::Works | Support::Met(_) => {}
            Support::Warned(remedy) => {
                let warning = exit::unsupported(&format!("`{name}`, so it has no effect"), remedy);
                self.warnings.push(warning.with_severity(Severity::Warning));
            }
            Support::Refused(remedy) => return Err(exit::unsupported(&format!("`{name}`"), remedy)),
        }
        Ok(())
    }
}

/// A remote run has a URL and a score of flags of its own, which are not in the table. So a line that cannot be parsed is
/// searched for them.
pub fn refuse_remote_run(words: &[OsString]) -> Result<(), Diagnostic> {
    let mut flags =
        words.iter().filter_map(|word| word.to_str()?.split('=').next()).take_while(|word| *word != "--");
    let remote = flags.find(|flag| *flag == "--remote" || flag.starts_with("--remote-"));
    remote.map_or(Ok(()), |flag| Err(exit::unsupported(&format!("`{flag}`"), gaps::HOSTED)))
}

/// A flag of `stack` would have no effect on `stack output`, even if that has one of the same name.
fn check_position(command: &Command, matches: &ArgMatches, inner: &Command) -> Result<(), Diagnostic> {
    let is_misplaced = |arg: &&Arg| {
        let id = arg.get_id().as_str();
        !arg.is_global_set()
            && !id.starts_with("--")
            && matches.value_source(id) == Some(ValueSource::CommandLine)
    };
    command.get_arguments().filter(is_misplaced).find_map(Arg::get_long).map_or(Ok(()), |flag| {
        let name = inner.get_name();
        Err(exit::usage(
            format!("`--{flag}` does not belong before `{name}`"),
            format!("write it after `{name}`"),
        ))
    })
}

/// Each of Pulumi's variables that Plumb knows of, with what it does about it.
pub fn variables() -> impl Iterator<Item = (String, Support)> {
    let each = |&(_, names, support): &(&str, &'static str, Support)| {
        names.split_whitespace().map(move |name| (format!("PULUMI_{name}"), support))
    };
    gaps::VARIABLES.iter().flat_map(each)
}
