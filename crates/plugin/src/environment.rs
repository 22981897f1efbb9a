//! The variables that Plumb reads and hands to its children.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plumb_core::Diagnostic;
use tokio::process::Command;

use crate::codes;

/// A set of environment variables. It has no `Debug`, since some hold credentials.
#[derive(Clone, Default)]
pub struct Environment(Arc<BTreeMap<OsString, OsString>>);

impl Environment {
    /// The variables of this process.
    pub fn current() -> Self {
        Self(Arc::new(std::env::vars_os().collect()))
    }

    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Arc::make_mut(&mut self.0).insert(name.into(), value.into());
        self
    }

    /// An empty variable counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// Each variable as `NAME=value`.
    pub(crate) fn assignments(&self) -> Vec<String> {
        self.0.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())).collect()
    }

    /// Where Pulumi keeps plugins, and Plumb its caches.
    pub(crate) fn pulumi_home(&self) -> PathBuf {
        let home = || self.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default();
        let folder = self.get("PULUMI_HOME").map_or_else(|| home().join(".pulumi"), PathBuf::from);
        std::path::absolute(&folder).unwrap_or(folder)
    }

    /// Looks for a program on the PATH, or from `folder` if its name holds a slash.
    pub(crate) fn find(&self, program: &str, folder: &Path) -> Option<PathBuf> {
        which::which_in(program, self.0.get(OsStr::new("PATH")), folder).ok()
    }

    /// A command with these variables and no others.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.0.iter()).current_dir(folder);
        command
    }

    /// [`Self::command`] for a tool that must be on the PATH.
    pub(crate) fn tool(&self, name: &str, folder: &Path) -> Result<Command, Diagnostic> {
        let program = self.find(name, folder).ok_or_else(|| {
            Diagnostic::error(codes::RUNTIME_MISSING, format!("`{name}` is not on the PATH"))
                .remedy(format!("install {name}, or add the folder that holds it to PATH"))
        })?;
        Ok(self.command(program, folder))
    }
}
