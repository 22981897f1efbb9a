//! The environment variables that a workspace reads.

/// The stack's passphrase.
pub const PASSPHRASE: &str = "PULUMI_CONFIG_PASSPHRASE";
/// A file that holds it.
pub const PASSPHRASE_FILE: &str = "PULUMI_CONFIG_PASSPHRASE_FILE";
/// The passphrase of environments, if that is not the stack's.
pub const ENV_PASSPHRASE: &str = "PLUMB_ENV_PASSPHRASE";
/// A file that holds it.
pub const ENV_PASSPHRASE_FILE: &str = "PLUMB_ENV_PASSPHRASE_FILE";
/// The backend. It overrides the project's and the login.
pub const BACKEND_URL: &str = "PULUMI_BACKEND_URL";
/// A token for Pulumi Cloud: a sign that the state is there.
pub const ACCESS_TOKEN: &str = "PULUMI_ACCESS_TOKEN";
/// The service that the token is for, if no backend is chosen.
pub const API: &str = "PULUMI_API";

/// The variables by which a CI system labels an update, after `PULUMI_`, each with its key in the history.
pub const LABELS: [(&str, &str); 18] = [
    ("CI_SYSTEM", "ci.system"),
    ("CI_BUILD_ID", "ci.build.id"),
    ("CI_BUILD_NUMBER", "ci.build.number"),
    ("CI_BUILD_TYPE", "ci.build.type"),
    ("CI_BUILD_URL", "ci.build.url"),
    ("CI_PULL_REQUEST_SHA", "ci.pr.headSHA"),
    ("PR_NUMBER", "ci.pr.number"),
    // Of two with one key, the later counts.
    ("CI_BRANCH_NAME", "git.headName"),
    ("GIT_HEAD_NAME", "git.headName"),
    ("GIT_HEAD", "git.head"),
    ("GIT_AUTHOR", "git.author"),
    ("GIT_AUTHOR_EMAIL", "git.author.email"),
    ("GIT_COMMITTER", "git.committer"),
    ("GIT_COMMITTER_EMAIL", "git.committer.email"),
    ("VCS_REPO_KIND", "vcs.kind"),
    ("VCS_REPO_NAME", "vcs.repo"),
    ("VCS_REPO_OWNER", "vcs.owner"),
    ("VCS_REPO_ROOT", "vcs.root"),
];
/// The first line of the first that is set is the message of an update that has none.
pub const COMMIT_MESSAGES: [&str; 2] = ["PULUMI_GIT_COMMIT_MESSAGE", "PULUMI_COMMIT_MESSAGE"];
