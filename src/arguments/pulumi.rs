//! The habits of Pulumi's command line that scripts rely on.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};

/// A command line in Go's manner, put into clap's.
#[derive(Default)]
pub struct Words {
    pub words: Vec<OsString>,
    /// The ids of the switches that were given as `--name=false`.
    pub turned_off: HashSet<String>,
}

/// Go's programs take `--yes=true` for `--yes`, `--yes=false` for its absence, and `-v 3` for `-v=3`.
pub fn normalize(command: &Command, given: Vec<OsString>) -> Words {
    let (mut switches, mut line) = (HashMap::new(), Words::default());
    collect_switches(command, &given, &mut switches);
    let mut given = given.into_iter().peekable();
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

/// Each spelling of a switch, with its id. Only the commands in `words` count, since to others the same flag may take a value.
fn collect_switches(command: &Command, words: &[OsString], spellings: &mut HashMap<String, String>) {
    for switch in command.get_arguments().filter(|flag| is_switch(flag)) {
        let own = names_of(switch).map(|name| format!("--{name}"));
        // Other letters mean different things to different commands.
        let own =
            own.chain(switch.get_short().filter(|letter| *letter == 'y').map(|letter| format!("-{letter}")));
        spellings.extend(own.map(|spelling| (spelling, switch.get_id().to_string())));
    }
    if let Some((at, inner)) =
        (1..).zip(words).find_map(|(at, word)| Some((at, command.find_subcommand(word)?)))
    {
        collect_switches(inner, &words[at..], spellings);
    }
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
