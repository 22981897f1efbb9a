//! The habits of Pulumi's command line that scripts rely on.

use std::collections::HashSet;
use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ContextValue};
use clap::{ArgAction, Args, Command};
use plumb_base::Environment;
use plumb_core::Diagnostic;

use crate::{env, exit};

/// Flags that only change how Pulumi looks, logs or traces. They are accepted, and do nothing.
#[derive(Args, Default)]
pub struct Ignored {
    #[arg(short, long, hide = true)]
    emoji: bool,
    #[arg(long, hide = true, aliases = ["logtostderr", "neo", "copilot", "skip-plugin-pre-install"])]
    #[arg(aliases = ["show-config", "show-reads", "show-replacement-steps", "show-full-output"])]
    #[arg(aliases = ["show-policy-remediations", "suppress-progress", "skip-pending-creates"])]
    logflow: bool,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    suppress_permalink: Option<String>,
    #[arg(short, long, hide = true, aliases = ["tracing", "tracing-header", "otel-traces", "profiling"])]
    verbose: Option<String>,
}

/// What Pulumi has and Plumb has not, with what to do instead.
const PULUMI_ONLY: &[(&[&str], &str)] = &[
    (
        &["env", "org", "console", "deployment", "policy", "ai", "neo", "template"],
        "it belongs to Pulumi Cloud or Pulumi's registry: run Pulumi for this",
    ),
    (
        &["--remote", "--teams", "--remote-config", "--oidc-token", "--default-org"],
        "it belongs to Pulumi Cloud",
    ),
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

/// Lets each flag take its value from its `PULUMI_OPTION_` variable, where that is set.
pub fn read_option_variables(command: Command, environment: &Environment) -> Command {
    command.mut_subcommands(|command| read_option_variables(command, environment)).mut_args(|flag| {
        let name = |long: &str| format!("{}{}", env::OPTION_PREFIX, long.replace('-', "_").to_uppercase());
        let Some(name) = flag.get_long().map(name).filter(|name| environment.get(name).is_some()) else {
            return flag;
        };
        let flag = flag.env(&*name.leak()).hide_env(true);
        if is_switch(&flag) { flag.value_parser(BoolishValueParser::new()) } else { flag }
    })
}

/// Go's programs take `--yes=true` for `--yes`, and `--yes=false` for its absence.
pub fn without_flag_values(command: &Command, words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut switches, mut is_past_flags) = (HashSet::new(), false);
    collect_switches(command, &mut switches);
    let normalize = |word: OsString| {
        is_past_flags |= word == "--";
        let parts = word.to_str().and_then(|text| text.strip_prefix("--")?.split_once('='));
        match parts.filter(|(name, _)| !is_past_flags && switches.contains(name)) {
            Some((name, "true")) => Some(format!("--{name}").into()),
            Some((_, "false")) => None,
            _ => Some(word),
        }
    };
    words.filter_map(normalize).collect()
}

fn collect_switches<'a>(command: &'a Command, names: &mut HashSet<&'a str>) {
    for switch in command.get_arguments().filter(|flag| is_switch(flag)) {
        names.extend(switch.get_long().into_iter().chain(switch.get_all_aliases().unwrap_or_default()));
    }
    command.get_subcommands().for_each(|command| collect_switches(command, names));
}

fn is_switch(flag: &clap::Arg) -> bool {
    matches!(flag.get_action(), ArgAction::SetTrue)
}
