//! What Plumb must know of a project, a source-based plugin or a policy pack in order to run it.

use std::path::{Path, PathBuf};

use plumb_core::value::MAX_DEPTH;
use plumb_core::{Code, Diagnostic};
use plumb_project::yaml::{self, Node};
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::{PluginKind, check_pulumi_version, codes};

#[derive(Clone, Debug, Default)]
pub struct Project {
    /// The absolute path of the folder that holds Pulumi.yaml.
    pub root: PathBuf,
    /// The program's file or folder, relative to `root`.
    pub main: Option<String>,
    pub runtime: Runtime,
    /// They come before the PATH and the plugin folder.
    pub plugins: Vec<LocalPlugin>,
    /// The plugins for whose archives the project gives checksums.
    pub pinned: Vec<plumb_core::Package>,
}

/// A plugin that the project points at.
#[derive(Clone, Debug)]
pub struct LocalPlugin {
    pub kind: PluginKind,
    pub name: String,
    /// If set, the plugin serves only requests for this version, or for none.
    pub version: Option<Version>,
    /// Its executable or its folder, relative to the project's root.
    pub path: PathBuf,
}

/// The `runtime` of a project file: a bare name, or a name with options.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "WrittenRuntime")]
pub struct Runtime {
    pub name: String,
    pub options: Map<String, Json>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`runtime` must be a name, or hold `name` and `options`")]
enum WrittenRuntime {
    Name(String),
    Full { name: String, options: Option<Map<String, Json>> },
}

impl From<WrittenRuntime> for Runtime {
    fn from(written: WrittenRuntime) -> Self {
        match written {
            WrittenRuntime::Name(name) => Self { name, options: Map::new() },
            WrittenRuntime::Full { name, options } => Self { name, options: options.unwrap_or_default() },
        }
    }
}

impl Runtime {
    pub(crate) fn text(&self, option: &str) -> Result<Option<&str>, Diagnostic> {
        Ok(self.option(option, "a string", Json::as_str)?.filter(|text| !text.is_empty()))
    }

    pub(crate) fn flag(&self, option: &str) -> Result<Option<bool>, Diagnostic> {
        self.option(option, "true or false", Json::as_bool)
    }

    pub(crate) fn choice(&self, option: &str, choices: &[&str]) -> Result<Option<&str>, Diagnostic> {
        let expected = format!("one of {}", choices.join(", "));
        self.option(option, &expected, |value| value.as_str().filter(|text| choices.contains(text)))
    }

    /// The words of an option, as a shell would split them.
    pub(crate) fn words(&self, option: &str) -> Result<Vec<String>, Diagnostic> {
        let words =
            self.option(option, "a string with its quotes closed", |value| shlex::split(value.as_str()?));
        Ok(words?.unwrap_or_default())
    }

    fn option<'a, T>(
        &'a self,
        option: &str,
        expected: &str,
        read: impl FnOnce(&'a Json) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        let Some(value) = self.options.get(option).filter(|value| !value.is_null()) else { return Ok(None) };
        read(value).map(Some).ok_or_else(|| {
            Diagnostic::error(
                codes::INVALID_RUNTIME_OPTION,
                format!("the runtime option `{option}` is {value}"),
            )
            .remedy(format!("set runtime.options.{option} to {expected}"))
        })
    }
}

/// PulumiPlugin.yaml or PulumiPolicy.yaml.
pub struct Manifest {
    pub runtime: Runtime,
    pub version: Option<String>,
}

impl Manifest {
    /// `code` is for the file's faults.
    pub fn read(file: &Path, code: Code) -> Result<Self, Diagnostic> {
        let unreadable = |reason: String| {
            Diagnostic::error(code, format!("cannot read {}: {reason}", file.display())).remedy(
                "check the path; the file must be YAML that names a runtime, such as `runtime: nodejs`",
            )
        };
        let text = plumb_base::text::read(file).map_err(|error| unreadable(error.to_string()))?;
        let tree: Option<Node> =
            yaml::parse(&text, MAX_DEPTH).map_err(|fault| unreadable(fault.to_string()))?;
        let get = |key| tree.as_ref()?.get(key).filter(|node| !node.is_null());
        // A version such as 1.10 is text, with or without quotes.
        let text = |key| Some(get(key)?.as_text()?.to_owned());
        let runtime = Runtime::deserialize(get("runtime").map(Node::to_json).unwrap_or_default());
        let manifest = Self {
            runtime: runtime.map_err(|error| unreadable(error.to_string()))?,
            version: text("version"),
        };
        text("requiredPulumiVersion").as_deref().map(check_pulumi_version).transpose()?;
        Ok(manifest)
    }
}

impl Project {
    /// The source-based plugin that this manifest describes.
    pub(crate) fn from_manifest(file: &Path, code: Code) -> Result<Self, Diagnostic> {
        let root = file.parent().unwrap_or(file).to_owned();
        Ok(Self { root, runtime: Manifest::read(file, code)?.runtime, ..Self::default() })
    }

    /// The folder that the program and its providers run in, and the entry point inside it.
    pub(crate) fn entry(&self) -> (PathBuf, String) {
        let Some(main) = self.main.as_deref() else { return (self.root.clone(), ".".to_owned()) };
        let path = path_clean::clean(self.root.join(main));
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(file)) if path.is_file() => (folder.to_owned(), file.display().to_string()),
            _ if path.is_dir() => (path, ".".to_owned()),
            // A destroy needs no program, so a `main` that is gone is an error only when it is run.
            _ => (self.root.clone(), main.to_owned()),
        }
    }
}
