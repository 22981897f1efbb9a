//! The manual: its tutorial runs as it is written, and its links lead somewhere.

use std::path::{Path, PathBuf};

use plumb_testkit::checkout;
use regex::Regex;

use crate::harness::{App, PLUMB};

/// What follows the opening fence of each code block, and the block's text.
fn code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

/// A `text` block is part of what the commands before it print, with `…` for what is left out.
#[test]
fn the_tutorial_runs_as_written() {
    let mut app = App::empty();
    app.add_to_path(Path::new(PLUMB).parent().unwrap());
    app.unset_env("PULUMI_BACKEND_URL");
    app.unset_env("PULUMI_CONFIG_PASSPHRASE");
    let mut printed = String::new();
    for (kind, text) in code_blocks(&std::fs::read_to_string(checkout().join("docs/tutorial.md")).unwrap()) {
        match kind {
            "sh" | "sh fails" => {
                let run = app.spawn(app.command("sh", &["-ec", &format!("exec 2>&1\n{text}")])).wait();
                assert_eq!(run.code, Some((kind == "sh fails").into()), "{text}\n{run}");
                printed = run.stdout;
            }
            "text" => {
                let shown = Regex::new(&format!("(?s){}", regex::escape(text).replace('…', ".*"))).unwrap();
                assert!(shown.is_match(&printed), "expected\n{text}\nin\n{printed}");
            }
            _ => app.write(kind.split_once(" file=").unwrap().1, text),
        }
    }
    assert!(printed.contains("Removed stack"), "{printed}");
    assert!(!app.dir().join("card.txt").exists());
}

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (link, code) =
        (Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap(), Regex::new("`[^`\n]*`").unwrap());
    let mut broken = Vec::new();
    for page in [pages_in(checkout()), pages_in(&checkout().join("docs"))].concat() {
        for found in link.captures_iter(&code.replace_all(&prose(&page), "")) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |anchor: regex::Match| anchors(&target).iter().any(|own| own == anchor.as_str());
            if !target.exists() || !found.get(2).is_none_or(has) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_index_names_every_page() {
    let index = checkout().join("docs/README.md");
    let text = prose(&index);
    let mut pages = pages_in(&checkout().join("docs"));
    pages.retain(|page| {
        *page != index && !text.contains(&format!("({})", page.file_name().unwrap().display()))
    });
    assert!(pages.is_empty(), "docs/README.md lacks {pages:?}");
}
