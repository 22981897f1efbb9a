//! The files that a command leaves behind, chosen by globs.

use std::io;
use std::path::{Component, Path, PathBuf};

use plumb_core::value::{Asset, AssetSource};
use plumb_core::{Properties, Value};
use regex::Regex;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Globs in order. The last that matches a path decides.
pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: Regex,
    includes: bool,
}

impl Rules {
    /// The error is the index of a glob that is malformed.
    pub(super) fn new(globs: &[&str]) -> Result<Self, usize> {
        let rule = |(index, glob): (usize, &&str)| {
            let pattern =
                Regex::new(&translate(glob.strip_prefix('!').unwrap_or(glob))).map_err(|_| index)?;
            Ok(Rule { pattern, includes: !glob.starts_with('!') })
        };
        globs.iter().enumerate().map(rule).collect::<Result<_, _>>().map(Self)
    }

    fn include(&self, path: &str) -> bool {
        self.0.iter().rfind(|rule| rule.pattern.is_match(path)).is_some_and(|rule| rule.includes)
    }

    /// The matching files under `folder`, as assets whose paths start with `folder_as_given`.
    pub(super) fn collect(&self, folder: &Path, folder_as_given: &Path) -> io::Result<Properties> {
        let mut assets = Properties::new();
        for entry in WalkDir::new(folder) {
            let entry = entry?;
            let relative = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
            let name = relative.to_string_lossy();
            if self.include(&name) && entry.path().is_file() {
                let path: PathBuf = folder_as_given
                    .join(relative)
                    .components()
                    .filter(|part| *part != Component::CurDir)
                    .collect();
                let hash = Some(hex::encode(Sha256::digest(fs_err::read(entry.path())?)));
                let source = AssetSource::Path(path.to_string_lossy().into_owned());
                assets.insert(name.into_owned(), Value::Asset(Box::new(Asset { hash, source })));
            }
        }
        Ok(assets)
    }
}

/// Rust's glob crates take `**` only as a whole segment, and programs in use write `src/**.js`.
fn translate(glob: &str) -> String {
    let literal = |character: char| regex::escape(character.encode_utf8(&mut [0; 4]));
    let mut pattern = String::from("(?s)^");
    let mut characters = glob.chars().peekable();
    let (mut in_class, mut open_braces) = (false, 0);
    while let Some(character) = characters.next() {
        pattern += &match character {
            '\\' => characters.next().map(literal).unwrap_or_default(),
            ']' | '-' if in_class => character.to_string(),
            _ if in_class => literal(character),
            '[' if characters.next_if_eq(&'!').is_some() => "[^".into(),
            '[' => "[".into(),
            '*' if characters.next_if_eq(&'*').is_some() => ".*".into(),
            '*' => "[^/]*".into(),
            '?' => "[^/]".into(),
            '{' => "(?:".into(),
            ',' if open_braces > 0 => "|".into(),
            '}' if open_braces > 0 => ")".into(),
            _ => literal(character),
        };
        match character {
            '[' => in_class = true,
            ']' => in_class = false,
            '{' if !in_class => open_braces += 1,
            '}' if !in_class && open_braces > 0 => open_braces -= 1,
            _ => {}
        }
    }
    pattern + "$"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_matching_glob_decides() {
        let rules = Rules::new(&["src/**.js", "*.{md,txt}", "!**secret.*", "v[!a-c]?", r"\*"]).unwrap();
        for included in ["src/a.js", "src/deep/b.js", "a.md", "é.txt", "vd1", "*"] {
            assert!(rules.include(included), "{included}");
        }
        for excluded in ["src/secret.js", "src/ajs", "docs/a.md", "va1", "vd/", "x"] {
            assert!(!rules.include(excluded), "{excluded}");
        }
    }

    #[test]
    fn an_unclosed_glob_is_refused() {
        assert_eq!(Rules::new(&["a", "{b,c"]).err(), Some(1));
        assert_eq!(Rules::new(&["[a"]).err(), Some(0));
    }
}
