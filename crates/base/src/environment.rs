//! The one place that reads the process's variables and folder, and that makes commands.

#![allow(clippy::disallowed_methods, reason = "all other code goes through this value")]

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use tokio::process::Command;

/// The system's shell, and its flag before a command.
pub const SHELL: [&str; 2] = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };
/// What stands between the folders of a list such as `PATH`.
pub const PATH_SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };

/// Variables, a working folder and a home folder. Two stacks in one process may each have their own.
///
/// It is cheap to clone. Its `Debug` shows no variable, since some hold credentials.
#[derive(Clone)]
pub struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    folder: Arc<Path>,
    /// The user's home by the system's records, for when `HOME` is not set.
    account_home: Option<Arc<Path>>,
    /// Made from the variables when it is first needed.
    pub(crate) client: Arc<OnceLock<Result<reqwest::Client, String>>>,
}

impl Environment {
    /// That of this process. A program calls this once, in `main`. It fails if the working folder is gone.
    pub fn of_process() -> io::Result<Self> {
        let account_home = std::env::home_dir().map(Arc::from);
        Ok(Self { account_home, ..Self::empty(std::env::current_dir()?).with_all(std::env::vars_os()) })
    }

    /// One with no variables and no home. `folder` is absolute.
    pub fn empty(folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref().into();
        Self { variables: Arc::default(), folder, account_home: None, client: Arc::default() }
    }

    /// Sets a variable.
    pub fn with(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.with_all([(name, value)])
    }

    /// Sets several variables.
    pub fn with_all(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.edit().extend(
            variables.into_iter().map(|(name, value)| (key(&name.into()).into_owned(), value.into())),
        );
        self
    }

    /// Unsets a variable.
    pub fn without(mut self, name: impl AsRef<OsStr>) -> Self {
        self.edit().remove(&*key(name.as_ref()));
        self
    }

    fn edit(&mut self) -> &mut BTreeMap<OsString, OsString> {
        self.client = Arc::default();
        Arc::make_mut(&mut self.variables)
    }

    /// The same in another working folder, which may be given relative to this one.
    pub fn in_folder(&self, folder: impl AsRef<Path>) -> Self {
        Self { folder: self.absolute(folder).into(), ..self.clone() }
    }

    /// A variable's text. One that is empty, or is not UTF-8, counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name)?.to_str().filter(|value| !value.is_empty())
    }

    /// The text of the first of `names` that is set.
    pub fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// A variable as it is, even if empty.
    pub fn raw(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(&*key(name.as_ref())).map(OsString::as_os_str)
    }

    /// Whether a variable is `1` or `true`.
    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// The file or folder that a variable names, made absolute.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.raw(name).filter(|value| !value.is_empty()).map(|path| self.absolute(path))
    }

    /// The files or folders of a list such as `PATH`, made absolute.
    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        let listed = self.raw(name).into_iter().flat_map(std::env::split_paths);
        listed.filter(|path| !path.as_os_str().is_empty()).map(|path| self.absolute(path)).collect()
    }

    /// All variables, in the order of their names.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The working folder, which is absolute.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `path` as seen from the working folder. A `..` stays, since it may follow a link.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path).components().collect()
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<PathBuf> {
        let named = self.path(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        named.or_else(|| self.account_home.as_deref().map(Path::to_owned))
    }

    /// Where temporary files go.
    pub fn temporary_folder(&self) -> PathBuf {
        match cfg!(windows) {
            true => self.path("TMP").or_else(|| self.path("TEMP")).unwrap_or_else(std::env::temp_dir),
            false => self.path("TMPDIR").unwrap_or_else(|| "/tmp".into()),
        }
    }

    /// Where plugins, caches, the login and the selected stacks are kept.
    pub fn pulumi_home(&self) -> Option<PathBuf> {
        self.path("PULUMI_HOME").or_else(|| Some(self.home()?.join(".pulumi")))
    }

    /// Looks for a program on the `PATH`, or from the working folder if its name holds a slash.
    pub fn find(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        which::which_in(program, self.raw("PATH"), self.folder()).ok()
    }

    /// A command in the working folder, with these variables and no others. A bare name is looked up on their `PATH`.
    ///
    /// Code that is not async takes `into_std()` of it.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // Windows by itself would find `npm.exe`, and never `npm.cmd`.
        let found = if cfg!(windows) { self.find(&program) } else { None };
        let mut command = Command::new(found.as_deref().map_or(program.as_ref(), Path::as_os_str));
        command.env_clear().envs(self.variables()).current_dir(self.folder());
        command
    }
}

/// On Windows, `Path` and `PATH` are one variable.
fn key(name: &OsStr) -> Cow<'_, OsStr> {
    if cfg!(windows) { name.to_ascii_uppercase().into() } else { name.into() }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Environment").field("folder", &self.folder).finish_non_exhaustive()
    }
}
