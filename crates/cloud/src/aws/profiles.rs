//! The shared `config` and `credentials` files.

use std::collections::HashMap;
use std::io::ErrorKind;

use plumb_base::Environment;

use crate::Attempt;

/// Sections by their kind and name. A nested key is joined to its parent's with a period.
#[derive(Default)]
pub(super) struct Profiles(HashMap<(String, String), HashMap<String, String>>);

impl Profiles {
    pub fn read(environment: &Environment) -> Attempt<Self> {
        let mut profiles = Self::default();
        for (variable, name) in
            [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
        {
            let given = environment.get(variable).map_or_else(|| format!("~/.aws/{name}"), str::to_owned);
            let path = match given.strip_prefix("~/") {
                Some(rest) => environment.home().map(|home| home.join(rest)),
                None => Some(environment.absolute(given)),
            };
            let Some(path) = path else { continue };
            match plumb_base::text::read_settings(&path) {
                Ok(text) => profiles.add(&text, name == "config"),
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(cause) => return Err(format!("cannot read {}: {cause}", path.display())),
            }
        }
        Ok(profiles)
    }

    fn add(&mut self, text: &str, is_config: bool) {
        let (mut section, mut parent) = (None, None);
        for line in text.lines() {
            let (is_indented, line) = (line.starts_with([' ', '\t']), without_comment(line));
            if let Some((header, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let (kind, name) = match header.trim().split_once([' ', '\t']) {
                    Some((kind, name)) if is_config => (kind, name.trim()),
                    None if is_config && header.trim() != "default" => ("", header),
                    _ => ("profile", header.trim()),
                };
                (section, parent) = (Some(self.0.entry((kind.into(), unquoted(name))).or_default()), None);
            } else if let (Some(section), Some((key, value))) = (&mut section, line.split_once('=')) {
                let (key, value) = (key.trim().to_lowercase(), unquoted(value.trim()));
                match &parent {
                    Some(parent) if is_indented => section.insert(format!("{parent}.{key}"), value),
                    _ => {
                        parent = value.is_empty().then(|| key.clone());
                        section.insert(key, value)
                    }
                };
            }
        }
    }

    pub fn has(&self, profile: &str) -> bool {
        self.0.contains_key(&("profile".into(), profile.into()))
    }

    pub fn get(&self, profile: &str, key: &str) -> Option<&str> {
        self.in_section("profile", profile, key)
    }

    pub fn in_section(&self, kind: &str, name: &str, key: &str) -> Option<&str> {
        let value = self.0.get(&(kind.into(), name.into()))?.get(key)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn endpoint(&self, profile: &str, service: &str) -> Option<&str> {
        let key = format!("{service}.endpoint_url");
        let own = self.get(profile, "services").and_then(|name| self.in_section("services", name, &key));
        own.or(self.get(profile, "endpoint_url"))
    }
}

/// A comment starts a line, or follows a space.
fn without_comment(line: &str) -> &str {
    let starts_comment = |&(index, _): &(usize, &str)| index == 0 || line[..index].ends_with([' ', '\t']);
    line[..line.match_indices(['#', ';']).find(starts_comment).map_or(line.len(), |(index, _)| index)].trim()
}

fn unquoted(text: &str) -> String {
    let inner = |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
    inner('"').or(inner('\'')).unwrap_or(text).to_owned()
}
