//! Where a provider is published, and what its files are called.

use std::env::consts::{ARCH, OS};
use std::fmt;

use semver::Version;

const DEFAULT_HOST: &str = "registry.opentofu.org";
const DEFAULT_NAMESPACE: &str = "hashicorp";
/// What the name of every provider's binary and archive starts with.
pub const FILE_PREFIX: &str = "terraform-provider-";

/// Its parts are safe to use in a URL and as the names of folders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub namespace: String,
    pub name: String,
}

impl Address {
    /// Reads `[[host/]namespace/]name`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (host, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [name] => (DEFAULT_HOST, DEFAULT_NAMESPACE, name),
            [namespace, name] => (DEFAULT_HOST, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return None,
        };
        let is_word = |word: &str, marks: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric())
                && word.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
        };
        (is_word(host, "-.:") && is_word(namespace, "-_") && is_word(name, "-_")).then(|| Self {
            host: host.into(),
            namespace: namespace.into(),
            name: name.into(),
        })
    }

    /// An archive's name is this, a platform and `.zip`.
    pub fn archive_prefix(&self, version: &Version) -> String {
        format!("{FILE_PREFIX}{}_{version}_", self.name)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

/// This machine in Go's words: `linux_amd64`.
pub fn platform() -> String {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{os}_{arch}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_and_the_namespace_have_defaults() {
        let full = |text| Address::parse(text).unwrap().to_string();
        assert_eq!(full("random"), "registry.opentofu.org/hashicorp/random");
        assert_eq!(full("Backblaze/b2"), "registry.opentofu.org/backblaze/b2");
        assert_eq!(full("example.test:8443/team/lab"), "example.test:8443/team/lab");
    }

    #[test]
    fn no_part_can_leave_its_folder() {
        for text in ["", "a//b", "../a/b", "a/../b", "a/b/c/d", "a b", "user@host/a/b", "é"] {
            assert_eq!(Address::parse(text), None, "{text}");
        }
    }
}
