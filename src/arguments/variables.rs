//! `PULUMI_OPTION_REFRESH=true` is `--refresh`, and so on for every flag.

use std::collections::HashSet;
use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Command};
use plumb_base::Environment;

use super::pulumi::{is_switch, names_of, truth_of};
use crate::env;

/// The flags that variables add to the command line `words`. A flag that is there already, or `turned_off`, wins.
pub fn flags(
    tree: &Command,
    words: &[OsString],
    turned_off: &HashSet<String>,
    environment: &Environment,
) -> Vec<OsString> {
    if !environment.variables().any(|(name, _)| name.to_string_lossy().starts_with(env::OPTION_PREFIX)) {
        return Vec::new();
    }
    let mut tree = tree.clone().ignore_errors(true);
    let Ok(matches) = tree.try_get_matches_from_mut(words) else { return Vec::new() };
    let (mut command, mut matches) = (&tree, &matches);
    while let Some(inner) =
        matches.subcommand().and_then(|(name, own)| Some((command.find_subcommand(name)?, own)))
    {
        (command, matches) = inner;
    }
    let is_open = |flag: &&Arg| {
        matches.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine)
            && !turned_off.contains(flag.get_id().as_str())
    };
    let of_flag = |flag: &Arg| {
        let variable =
            |name: &str| format!("{}{}", env::OPTION_PREFIX, name.replace('-', "_").to_uppercase());
        let set = names_of(flag).find_map(|name| Some((name, environment.get(&variable(name))?)));
        set.map(|(name, value)| spell_out(flag, name, value)).unwrap_or_default()
    };
    command.get_arguments().filter(is_open).flat_map(of_flag).map(OsString::from).collect()
}

fn spell_out(flag: &Arg, name: &str, value: &str) -> Vec<String> {
    let with = |value: &str| format!("--{name}={value}");
    match truth_of(value) {
        Some(is_on) if is_switch(flag) => is_on.then(|| format!("--{name}")).into_iter().collect(),
        _ if matches!(flag.get_action(), ArgAction::Append) => {
            split_list(value).iter().map(|item| with(item)).collect()
        }
        _ => vec![with(value)],
    }
}

/// As in Pulumi, a list is a line of CSV: an item in double quotes may hold commas.
fn split_list(text: &str) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    reader.deserialize::<Vec<String>>().flatten().flatten().collect()
}
