//! Fetching a template with the user's own `git`, which knows their credentials.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_project::files;
use tempfile::TempDir;

use crate::{Result, codes, errors};

/// The repository, and the path after it. As in Pulumi, the repository ends at `.git`, or else after its owner and name.
fn split(url: &str) -> (&str, &str) {
    let url = url.trim_end_matches('/');
    let is_owned = url.starts_with("http") && !url.ends_with(".git") && !url.contains("/_git/");
    let by_owner = url.match_indices('/').nth(4).filter(|_| is_owned).map(|(at, _)| at);
    let (repository, rest) =
        url.split_at(url.find(".git/").map(|at| at + 4).or(by_owner).unwrap_or(url.len()));
    (repository, rest.trim_start_matches('/'))
}

/// Gives a checkout, and the template's folder in it. `tree/BRANCH/` after the repository chooses a branch, tag or commit.
pub(super) async fn check_out(url: &str, environment: &Environment) -> Result<(TempDir, PathBuf)> {
    let (repository, rest) = split(url);
    if rest.split('/').any(|part| part == "..") {
        return Err(errors::usage("the template's path holds `..`", "name a folder of the repository"));
    }
    let checkout = tempfile::tempdir()
        .map_err(|error| files::failure("make", Path::new("a temporary folder"), &error))?;
    let git = async |arguments: &[&str]| run(environment, checkout.path(), arguments).await;
    git(&["init", "--quiet"]).await?;
    let (revision, folder) = match rest.strip_prefix("tree/") {
        None => ("HEAD", rest),
        Some(path) => {
            // A branch's name may hold slashes too.
            let listing = git(&["ls-remote", "--heads", "--tags", "--", repository]).await?;
            let names = listing.lines().filter_map(|line| line.splitn(3, '/').nth(2));
            let fitting =
                names.filter(|name| format!("{path}/").starts_with(&format!("{name}/"))).map(str::len).max();
            path.split_at(fitting.or(path.find('/')).unwrap_or(path.len()))
        }
    };
    git(&["fetch", "--quiet", "--depth=1", "--", repository, revision]).await?;
    git(&["checkout", "--quiet", "FETCH_HEAD"]).await?;
    Ok((checkout, folder.trim_start_matches('/').into()))
}

async fn run(environment: &Environment, folder: &Path, arguments: &[&str]) -> Result<String> {
    let failed = |cause: String| {
        Diagnostic::error(codes::TEMPLATE_UNAVAILABLE, format!("cannot fetch the template: {}", cause.trim()))
            .remedy("check that `git clone` can fetch the repository, or name the folder of a checkout")
    };
    // A hook of git's sets these, and they would turn the commands on the user's own repository.
    let own = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
        .into_iter()
        .fold(environment.in_folder(folder), Environment::without);
    let output = own.command("git").args(arguments).stdin(Stdio::null()).output().await;
    let output = output.map_err(|cause| failed(format!("cannot run git: {cause}")))?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(failed(text(&output.stderr))) }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_url_is_split_after_its_repository() {
        for (repository, rest) in [
            ("https://git.test/team/templates", "tree/main/web"),
            ("https://git.test/group/team/templates.git", "web"),
            ("https://git.test/group/team/templates.git", ""),
            ("git@git.test:team/templates.git", "web"),
            ("https://git.test/org/project/_git/templates", ""),
            ("file:///a/b/c/templates", ""),
        ] {
            assert_eq!(split(&format!("{repository}/{rest}")), (repository, rest));
        }
    }
}
