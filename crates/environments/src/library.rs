//! Where the files of environments are.

use std::fmt;
use std::path::{Path, PathBuf};

use plumb_core::Diagnostic;
use plumb_core::guard::fields::nearest_spelling;

use crate::codes;

const FOLDER: &str = "environments";
const DEFAULT_PROJECT: &str = "default";
const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

/// `[organization/][project/]name[@version]`. Only Pulumi Cloud has organizations and versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub organization: Option<String>,
    pub project: String,
    pub name: String,
    pub version: Option<String>,
}

impl Name {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let (path, version) = text.split_once('@').map_or((text, None), |(path, own)| (path, Some(own)));
        let is_plain = |part: &str| {
            part.starts_with(|first| first != '.')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let parts = Some(path.split('/').collect::<Vec<_>>());
        let (organization, project, name) =
            match parts.filter(|parts| parts.iter().copied().chain(version).all(is_plain)).as_deref() {
                Some(&[name]) => (None, DEFAULT_PROJECT, name),
                Some(&[project, name]) => (None, project, name),
                Some(&[organization, project, name]) => (Some(organization.to_owned()), project, name),
                _ => {
                    return Err(Diagnostic::error(
                        codes::NO_SUCH_ENVIRONMENT,
                        format!("{text:?} is no environment's name"),
                    )
                    .remedy(
                        "write `name` or `group/name`, of letters, digits, hyphens, underscores and periods",
                    ));
                }
            };
        let version = version.filter(|version| *version != "latest").map(str::to_owned);
        Ok(Self { organization, project: project.to_owned(), name: name.to_owned(), version })
    }

    /// With its project, even if that is the default one.
    pub fn in_full(&self) -> String {
        format!("{}/{}", self.project, self.name)
    }

    fn check_local(&self) -> Result<(), Diagnostic> {
        if self.organization.is_none() && self.version.is_none() {
            return Ok(());
        }
        let message = "an environment that is kept in a file has no organization and no versions";
        Err(Diagnostic::error(codes::NO_SUCH_ENVIRONMENT, message).remedy(format!("write `{self}`")))
    }
}

/// Its shortest form, without an organization or a version.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.project == DEFAULT_PROJECT { f.write_str(&self.name) } else { f.write_str(&self.in_full()) }
    }
}

/// The `environments` folders from a project's own up to the root of its repository.
pub struct Library {
    /// The nearest first. There is always one, though it may not exist.
    folders: Vec<PathBuf>,
}

impl Library {
    /// `start` is absolute.
    pub fn around(start: &Path) -> Self {
        // What lies in a folder such as /tmp may be anybody's.
        let is_public = |folder: &Path| {
            folder
                .metadata()
                .is_ok_and(|own| plumb_base::file::mode(&own).is_some_and(|mode| mode & 0o1002 == 0o1002))
        };
        let mut folders = Vec::new();
        for folder in start.ancestors().take_while(|folder| *folder == start || !is_public(folder)) {
            folders.extend(Some(folder.join(FOLDER)).filter(|own| own.is_dir()));
            if folder.join(".git").exists() {
                break;
            }
        }
        folders.extend(folders.is_empty().then(|| start.join(FOLDER)));
        Self { folders }
    }

    /// Where a new environment of that name belongs.
    pub fn place_for(&self, name: &Name) -> Result<PathBuf, Diagnostic> {
        name.check_local()?;
        Ok(self.folders[0].join(format!("{name}.yaml")))
    }

    /// The file of an environment, if there is one. Two are an error, since neither may silently hide the other.
    pub fn look_up(&self, name: &Name) -> Result<Option<PathBuf>, Diagnostic> {
        name.check_local()?;
        let mut stems = vec![name.to_string(), name.in_full()];
        stems.dedup();
        let names: Vec<_> =
            stems.iter().flat_map(|stem| EXTENSIONS.map(|end| format!("{stem}.{end}"))).collect();
        let places = self.folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let mut found = places.filter(|path| path.is_file());
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => {
                let message =
                    format!("both {} and {} hold the environment `{name}`", one.display(), other.display());
                Err(Diagnostic::error(codes::INVALID_ENVIRONMENT, message).remedy("rename one of them"))
            }
            (found, _) => Ok(found),
        }
    }

    pub fn find(&self, name: &Name) -> Result<PathBuf, Diagnostic> {
        let place = self.place_for(name)?;
        self.look_up(name)?.ok_or_else(|| {
            let known: Vec<_> = self.list().into_iter().map(|(name, _)| name.to_string()).collect();
            let remedy = match nearest_spelling(&name.to_string(), known.iter().map(String::as_str)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("run `plumb env init {name}`; or, if it is in Pulumi Cloud, log in there"),
            };
            let message = format!("there is no environment `{name}`: {} does not exist", place.display());
            Diagnostic::error(codes::NO_SUCH_ENVIRONMENT, message).remedy(remedy)
        })
    }

    /// All environments, by name.
    pub fn list(&self) -> Vec<(Name, PathBuf)> {
        let mut all = Vec::new();
        for folder in &self.folders {
            let escaped = glob::Pattern::escape(&folder.to_string_lossy());
            let paths =
                ["*", "*/*"].into_iter().filter_map(|depth| glob::glob(&format!("{escaped}/{depth}")).ok());
            all.extend(paths.flatten().flatten().filter_map(|path| {
                let stem = path.strip_prefix(folder).ok()?.with_extension("");
                let is_yaml = EXTENSIONS.contains(&path.extension()?.to_str()?);
                Some((Name::parse(stem.to_str()?).ok().filter(|_| is_yaml)?, path))
            }));
        }
        all.sort();
        all
    }
}
