//! The manual's reference, written from the command line itself. `UPDATE_DOCS=1 cargo test --workspace --bins reference` renews it.

use std::collections::BTreeSet;

use clap::{Arg, Command, CommandFactory};
use plumb_base::Environment;

use super::{Flag, OUTPUT, Row, Support, complete, gaps, names_of};
use crate::arguments::Arguments;

const MARK: &str =
    "<!-- Written from the code by `UPDATE_DOCS=1 cargo test --workspace --bins reference`. -->";

fn check_page(name: &str, title: &str, text: &str) {
    let (path, wanted) =
        (plumb_testkit::checkout().join("docs").join(name), format!("# {title}\n\n{MARK}\n{text}"));
    if Environment::of_process().unwrap().is_on("UPDATE_DOCS") {
        std::fs::write(path, wanted).unwrap();
    } else {
        let page = plumb_base::text::read(path).unwrap().replace("\r\n", "\n");
        assert!(page == wanted, "docs/{name} is out of date: {MARK}");
    }
}

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('\n', " ")
}

fn code<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    words.into_iter().map(|word| format!("`{}`", word.as_ref().trim())).collect::<Vec<_>>().join(", ")
}

fn spelling(arg: &Arg) -> String {
    let value =
        arg.get_value_names().map_or(arg.get_id().as_str().to_uppercase(), |names| names[0].to_string());
    let Some(long) = arg.get_long() else { return format!("`{value}`") };
    let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    match (arg.get_action().takes_values(), arg.is_require_equals_set()) {
        (false, _) => format!("`{short}--{long}`"),
        (true, true) => format!("`{short}--{long}[={value}]`"),
        (true, false) => format!("`{short}--{long} {value}`"),
    }
}

fn shown(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_help().is_some())
}

/// A flag that an earlier command has too is only named.
fn describe(command: &Command, path: &str, seen: &mut BTreeSet<String>, text: &mut String) {
    let aliases = code(command.get_all_aliases());
    let aliases = if aliases.is_empty() { aliases } else { format!(" Also {aliases}.") };
    *text += &format!("\n### {path}\n\n{}.{aliases}\n", command.get_about().unwrap());
    let (mut rows, mut repeats) = (String::new(), Vec::new());
    for arg in shown(command) {
        let row = format!("| {} | {} |\n", spelling(arg), cell(arg.get_help().unwrap()));
        match arg.get_long().filter(|_| !seen.insert(row.clone())) {
            Some(long) => repeats.push(format!("--{long}")),
            None => rows += &row,
        }
    }
    *text += &if rows.is_empty() { rows } else { format!("\n| | |\n|---|---|\n{rows}") };
    *text += &if repeats.is_empty() { String::new() } else { format!("\nAs above: {}.\n", code(repeats)) };
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        describe(inner, &format!("{path} {}", inner.get_name()), seen, text);
    }
}

/// Each of Pulumi's commands, with Plumb's if it has one.
fn pairs<'a>(row: Row, command: Option<&'a Command>, found: &mut Vec<(Row, Option<&'a Command>)>) {
    found.push((row, command));
    for child in row.children() {
        pairs(
            child,
            command.and_then(|command| child.names().find_map(|name| command.find_subcommand(name))),
            found,
        );
    }
}

struct Comparison {
    tree: Command,
}

impl Comparison {
    fn commands(&self) -> Vec<(Row, Option<&Command>)> {
        let mut found = Vec::new();
        pairs(Row::root(), Some(&self.tree), &mut found);
        found
    }

    fn has(&self, command: &Command, flag: Flag) -> bool {
        let mut args = command.get_arguments().chain(self.tree.get_arguments());
        args.any(|arg| flag.matcher()(arg) || flag.0 == OUTPUT && arg.get_id() == "json")
    }

    /// The flags that Plumb's commands have no code for.
    fn missing_flags(&self) -> Vec<(Row, Flag)> {
        let present = self.commands().into_iter().filter_map(|(row, command)| Some((row, command?)));
        let flags = present.flat_map(|(row, command)| row.flags().map(move |flag| (row, command, flag)));
        flags
            .filter(|(_, command, flag)| !self.has(command, *flag))
            .map(|(row, _, flag)| (row, flag))
            .collect()
    }

    /// Of the commands that do more than group others, and that need no hosted service.
    fn counts(&self) -> String {
        let is_counted = |row: &Row| {
            row.remedy() != Some(gaps::HOSTED) && (row.children().next().is_none() || row.flags().count() > 1)
        };
        let rows: Vec<_> = self.commands().into_iter().skip(1).filter(|(row, _)| is_counted(row)).collect();
        let present = || rows.iter().filter(|(_, command)| command.is_some()).map(|(row, _)| *row);
        let flags: usize = present().map(|row| row.flags().count()).sum();
        let missing =
            self.missing_flags().into_iter().filter(|(row, _)| present().any(|own| own.path == row.path));
        let (mut met, mut warned, mut refused) = (0, 0, 0);
        for (row, flag) in missing {
            match row.support_of(flag) {
                Some(Support::Met(_)) => met += 1,
                Some(Support::Warned(_)) => warned += 1,
                _ => refused += 1,
            }
        }
        format!(
            "Plumb has {} of Pulumi's {} commands that do not only drive its hosted service. Of their {flags} flags, {} work, \
             {met} ask for what Plumb does in any case, {warned} get a warning and {refused} are refused. All their {} aliases work.",
            present().count(),
            rows.len(),
            flags - met - warned - refused,
            present().map(|row| row.names().count() - 1).sum::<usize>(),
        )
    }
}

#[test]
fn the_commands_are_current() {
    let comparison = Comparison { tree: Arguments::command() };
    let mut text =
        String::from("\n[Commands](commands.md) is the guide to this list.\n\n## Every command and flag\n");
    describe(&complete(comparison.tree.clone(), &|_| true), "plumb", &mut BTreeSet::new(), &mut text);
    text += &format!("\n## Pulumi 3.260's command line\n\n{}\n", comparison.counts());
    text += "`PULUMI_OPTION_SOME_FLAG` sets any flag.\n\n| Commands | What to do instead |\n|---|---|\n";
    for (paths, remedy) in gaps::COMMANDS {
        text += &format!("| {} | {remedy} |\n", code(paths.split(',')));
    }
    text += "\n| Flags | Of | What happens |\n|---|---|---|\n";
    for (paths, flags, support) in gaps::FLAGS {
        let paths = if paths.is_empty() { "any".into() } else { code(paths.split(',')) };
        text += &format!("| {} | {paths} | {} |\n", code(flags.split_whitespace()), support);
    }
    text += "\n| Variables, after `PULUMI_` | What happens |\n|---|---|\n";
    for (_, names, support) in gaps::VARIABLES {
        text += &format!("| {} | {} |\n", code(names.split_whitespace()), support);
    }
    text += "\n## Project keys\n\nAnother key may be some other tool's, and is passed over. One that looks misspelt gets a warning.\n";
    text += "\n| Keys of `Pulumi.yaml` | Meaning |\n|---|---|\n";
    for (keys, meaning) in plumb_project::PROJECT_KEYS {
        text += &format!("| {} | {meaning} |\n", code(keys.split(' ')));
    }
    check_page("command-reference.md", "Command reference", &text);
}

#[test]
fn the_diagnostics_are_current() {
    let entry =
        |code: plumb_core::Code| format!("\n## {}\n\n{}\n", code.name, crate::commands::explanation(&code));
    let entries: String = crate::commands::all_codes().into_iter().map(entry).collect();
    let lead = "Each error and warning has a code, as in `error[stack-locked]`. `plumb explain CODE` prints its entry.";
    check_page("diagnostics.md", "Diagnostics", &format!("\n{lead}\n{entries}"));
}

#[test]
fn each_gap_has_its_remedy_and_each_remedy_its_gap() {
    let comparison = Comparison { tree: Arguments::command() };
    let (commands, flags) = (comparison.commands(), comparison.missing_flags());
    let is_there = |path: &str| commands.iter().any(|(row, command)| row.path == path && command.is_some());
    let mut faults = Vec::new();
    for (row, command) in commands.iter().filter(|(row, _)| is_there(row.parent_and_name().0)) {
        faults.extend((command.is_some() == row.remedy().is_some()).then(|| row.path.to_owned()));
    }
    let unanswered = flags.iter().filter(|(row, flag)| row.support_of(*flag).is_none());
    faults.extend(unanswered.map(|(row, flag)| format!("{} {}", row.path, flag.name())));
    let answered = gaps::FLAGS.iter().flat_map(|(_, names, _)| names.split_whitespace());
    faults.extend(
        answered.filter(|name| !flags.iter().any(|(_, flag)| flag.name() == *name)).map(str::to_owned),
    );
    assert!(faults.is_empty(), "mend src/arguments/table/gaps.rs for {faults:#?}");
}

#[test]
fn the_variables_that_label_an_update_are_in_the_table() {
    for (name, _) in plumb_workspace::variables::LABELS {
        assert!(super::variables().any(|row| row == (format!("PULUMI_{name}"), Support::Works)), "{name}");
    }
}

#[test]
fn every_spelling_of_pulumis_is_parsed() {
    let mut tree = complete(Arguments::command(), &|_| true);
    tree.build();
    for (row, command) in (Comparison { tree }).commands().into_iter().skip(1) {
        let Some(command) = command.filter(|command| !command.is_hide_set() || row.remedy().is_none()) else {
            continue;
        };
        assert!(row.names().all(|name| names_of(command).any(|own| own == name)), "{}", row.path);
        for flag in row.flags().filter(|flag| flag.name().starts_with("--")) {
            let arg = command.get_arguments().find(|arg| flag.matcher()(arg)).unwrap();
            let is_lenient = arg.is_require_equals_set();
            assert!(flag.short().is_none() || arg.get_short() == flag.short(), "{} {}", row.path, flag.0);
            assert!(
                arg.get_action().takes_values() == flag.0.contains('=') || is_lenient,
                "{} {}",
                row.path,
                flag.0
            );
        }
    }
}
