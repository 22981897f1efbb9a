//! Plugins that are the source in a git repository. The `git` on the PATH fetches them, with its own credentials.

use std::path::Path;

use plumb_base::Environment;
use plumb_core::package::parse_version;
use plumb_core::{Diagnostic, Package};
use semver::Version;

use crate::codes;
use crate::runtime::capture;

const SCHEME: &str = "git://";

/// The package `name` from a `source` such as `github.com/acme/kit/sub`, if that is a repository's URL.
/// `version` is a release, or the hash of a commit.
pub fn git_package(name: &str, source: &str, version: Option<&str>) -> Option<Result<Package, Diagnostic>> {
    let place = source.strip_prefix("https://").or(source.strip_prefix(SCHEME)).unwrap_or(source);
    place.split_once('/').filter(|(host, _)| host.contains('.') && !host.starts_with('.'))?;
    let read = |text: &str| {
        let is_hash = text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { of_commit(text) } else { parse_version(text) }.ok_or_else(|| {
            Diagnostic::error(
                codes::PLUGIN_DOWNLOAD_FAILED,
                format!("`{text}` is neither a version nor a commit"),
            )
            .remedy("name a tag such as v1.2.3, or the hash of a commit")
        })
    };
    let download_url = Some(format!("{SCHEME}{place}"));
    Some(version.map(read).transpose().map(|version| Package {
        version,
        download_url,
        ..Package::named(name)
    }))
}

/// Pulumi's version for a commit that has no tag.
fn of_commit(hash: &str) -> Option<Version> {
    format!("0.0.0-x{hash}").parse().ok()
}

pub struct Repository {
    /// Without a scheme.
    address: String,
    /// Where in it the plugin lies.
    pub folder: String,
}

impl Repository {
    /// The repository ends with the part that ends in `.git`, or else with the second after the host.
    pub fn of(package: &Package) -> Result<Option<Self>, Diagnostic> {
        let Some(place) = package.download_url.as_ref().and_then(|url| url.strip_prefix(SCHEME)) else {
            return Ok(None);
        };
        let parts: Vec<_> = place.split('/').filter(|part| !part.is_empty()).collect();
        let end = parts.iter().position(|part| part.ends_with(".git")).unwrap_or(2);
        if end >= parts.len() || parts[0].contains('@') || parts.contains(&"..") {
            let message =
                format!("the repository of the plugin `{}` is not given as HOST/OWNER/NAME", package.plugin);
            return Err(Diagnostic::error(codes::PLUGIN_DOWNLOAD_FAILED, message).remedy(
                "write it like github.com/acme/kit, and leave passwords to git's credential helper",
            ));
        }
        let address = format!("{}.git", parts[..=end].join("/").trim_end_matches(".git"));
        Ok(Some(Self { address, folder: parts[end + 1..].join("/") }))
    }

    /// What Pulumi calls it in the plugin folder.
    pub fn plugin_name(&self) -> String {
        format!("{}/{}", self.address, self.folder).trim_end_matches('/').replace(['/', ':'], "_")
    }

    async fn git(environment: &Environment, arguments: &[&str]) -> Result<String, Diagnostic> {
        let mut git = environment.command("git");
        // Those that a hook of git sets would point at the user's own repository.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        capture(git.env("GIT_TERMINAL_PROMPT", "0").args(arguments), codes::PLUGIN_DOWNLOAD_FAILED).await
    }

    /// The newest release among its tags, or else its head.
    pub async fn latest_version(&self, environment: &Environment) -> Result<Version, Diagnostic> {
        let listing = Self::git(environment, &["ls-remote", &format!("https://{}", self.address)]).await?;
        let references = || listing.lines().filter_map(|line| line.split_once('\t'));
        let tags =
            references().filter_map(|(_, name)| name.strip_prefix("refs/tags/v")?.parse::<Version>().ok());
        let head = || of_commit(references().find(|(_, name)| *name == "HEAD")?.0);
        tags.filter(|version| version.pre.is_empty()).max().or_else(head).ok_or_else(|| {
            Diagnostic::error(codes::PLUGIN_DOWNLOAD_FAILED, format!("{} has no commits", self.address))
                .remedy("check the repository's address")
        })
    }

    /// Puts the files of a version into an empty folder.
    pub async fn check_out(
        &self,
        version: &Version,
        folder: &Path,
        environment: &Environment,
    ) -> Result<(), Diagnostic> {
        let (environment, url) = (environment.in_folder(folder), format!("https://{}", self.address));
        let git = async |arguments: &[&str]| Self::git(&environment, arguments).await.map(drop);
        let is_untagged = (version.major, version.minor, version.patch) == (0, 0, 0);
        match version.pre.strip_prefix('x').filter(|hash| is_untagged && !hash.starts_with('-')) {
            Some(commit) => {
                git(&["clone", "--quiet", "--no-checkout", &url, "."]).await?;
                git(&["checkout", "--quiet", &format!("{commit}^{{commit}}")]).await?;
            }
            None if is_untagged => git(&["clone", "--quiet", "--depth=1", &url, "."]).await?,
            None => {
                git(&["clone", "--quiet", "--depth=1", &format!("--branch=v{version}"), &url, "."]).await?
            }
        }
        fs_err::remove_dir_all(folder.join(".git")).map_err(super::unusable)
    }
}
