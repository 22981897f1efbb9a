//! The habits of Pulumi's command line that scripts rely on.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, Args, Command};
use plumb_core::Diagnostic;

use crate::exit;

/// Flags of every command that only change how Pulumi looks, logs or traces. They are accepted, and do nothing.
#[derive(Args)]
pub struct IgnoredEverywhere {
    #[arg(long, hide = true, global = true, aliases = ["logtostderr", "logflow"])]
    emoji: bool,
    #[arg(short, hide = true)]
    e: bool,
    #[arg(long, hide = true, global = true, aliases = ["tracing-header", "otel-traces", "profiling"])]
    tracing: Option<String>,
}

/// The same for the commands that deploy.
#[derive(Args, Default)]
pub struct Ignored {
    #[arg(short = 'e', long, hide = true, aliases = ["neo", "copilot", "skip-plugin-pre-install"])]
    #[arg(aliases = ["show-reads", "show-replacement-steps", "show-full-output"])]
    #[arg(aliases = ["show-policy-remediations", "suppress-progress", "skip-pending-creates"])]
    show_config: bool,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    suppress_permalink: Option<String>,
}

/// What Pulumi has and Plumb has not, with what to do instead.
const PULUMI_ONLY: &[(&[&str], &str)] = &[
    (
        &["env", "console", "deployment", "policy", "ai", "neo", "template"],
        "it belongs to Pulumi Cloud or Pulumi's registry: run Pulumi for this",
    ),
    (&["--remote", "--teams", "--remote-config"], "it belongs to Pulumi Cloud"),
    (&["watch"], "run `plumb up --yes` from a file watcher"),
    (&["logs", "convert", "schema", "upgrade", "run", "--from"], "run Pulumi for this: it shares the state"),
    (&["edit"], "use `plumb state`'s other commands, or `plumb stack export` and `plumb stack import`"),
    (&["--attach-debugger"], "start the debugger from the program, or through the runtime's options"),
    (&["--disable-integrity-checking"], "mend the state with `plumb state repair`"),
    (&["--ignore-protect"], "run `plumb state unprotect` on the resources that may go"),
    (&["--import-pending-creates", "--clear-pending-creates"], "settle each with `plumb recover`"),
    (&["--use-language-version-tools"], "put the version that you want first on the PATH"),
    (&["--import-file"], "write the file by hand: `plumb import --help` shows its form"),
];

/// The refusal of a command or flag that was not understood because only Pulumi has it.
pub fn known_to_pulumi(error: &clap::Error) -> Option<Diagnostic> {
    let context = error.get(ContextKind::InvalidSubcommand).or(error.get(ContextKind::InvalidArg));
    let Some(ContextValue::String(word)) = context else { return None };
    let (_, remedy) = PULUMI_ONLY.iter().find(|(words, _)| words.contains(&word.as_str()))?;
    Some(exit::unsupported(&format!("`{word}`"), *remedy))
}

/// A command line in Go's manner, put into clap's.
#[derive(Default)]
pub struct Words {
    pub words: Vec<OsString>,
    /// The ids of the switches that were given as `--name=false`.
    pub turned_off: HashSet<String>,
}

/// Go's programs take `--yes=true` for `--yes`, `--yes=false` for its absence, and `-v 3` for `-v=3`.
pub fn normalize(command: &Command, given: impl Iterator<Item = OsString>) -> Words {
    let (mut switches, mut line, mut given) = (HashMap::new(), Words::default(), given.peekable());
    collect_switches(command, &mut switches);
    let is_level = |text: &str| text.parse::<u8>().is_ok();
    while let Some(word) = given.next_if(|word| word != "--") {
        let text = word.to_str().unwrap_or_default();
        let switch = text
            .split_once('=')
            .and_then(|(name, value)| Some((name, switches.get(name)?, truth_of(value)?)));
        if let Some((name, id, is_on)) = switch {
            // The last one counts.
            line.words.retain(|earlier| earlier.to_str().and_then(|name| switches.get(name)) != Some(id));
            line.words.extend(is_on.then(|| name.into()));
            line.turned_off.extend((!is_on).then(|| id.clone()));
        } else if let Some(level) = text.strip_prefix("-v").filter(|level| is_level(level)) {
            line.words.push(format!("-v={level}").into());
        } else if matches!(text, "-v" | "--verbose")
            && let Some(level) = given.next_if(|next| next.to_str().is_some_and(is_level))
        {
            line.words.push(format!("-v={}", level.display()).into());
        } else {
            line.words.push(word);
        }
    }
    line.words.extend(given);
    line
}

/// Each spelling of a switch, with its id.
fn collect_switches(command: &Command, spellings: &mut HashMap<String, String>) {
    for switch in command.get_arguments().filter(|flag| is_switch(flag)) {
        let own = names_of(switch).map(|name| format!("--{name}"));
        // Other letters mean different things to different commands.
        let own =
            own.chain(switch.get_short().filter(|letter| *letter == 'y').map(|letter| format!("-{letter}")));
        spellings.extend(own.map(|spelling| (spelling, switch.get_id().to_string())));
    }
    command.get_subcommands().for_each(|command| collect_switches(command, spellings));
}

/// A flag's long name and its aliases.
pub fn names_of(flag: &Arg) -> impl Iterator<Item = &str> {
    flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
}

pub fn is_switch(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::SetTrue)
}

pub fn truth_of(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "1" | "yes" | "y" | "on" => Some(true),
        "false" | "f" | "0" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// Lets each flag that takes `true` or `false` take their other spellings too.
pub fn with_lenient_booleans(command: Command) -> Command {
    command.mut_subcommands(with_lenient_booleans).mut_args(|flag| {
        match flag.get_value_names().is_some_and(|names| names == ["BOOL"]) {
            true => flag.value_parser(|text: &str| truth_of(text).ok_or("write true or false")),
            false => flag,
        }
    })
}
