//! Every environment variable that the commands read. An empty one counts as unset, but for the passphrase.

use std::env::{var, var_os};
use std::path::PathBuf;

/// The stack, as `--stack` gives it.
pub const STACK: &str = "PULUMI_STACK";
/// As `--parallel`.
pub const PARALLEL: &str = "PULUMI_PARALLEL";
/// The stack's passphrase.
pub const PASSPHRASE: &str = "PULUMI_CONFIG_PASSPHRASE";
/// A file that holds it.
pub const PASSPHRASE_FILE: &str = "PULUMI_CONFIG_PASSPHRASE_FILE";
/// The backend. It overrides the project's and the login.
pub const BACKEND_URL: &str = "PULUMI_BACKEND_URL";
/// A token for Pulumi Cloud: a sign that the state is there.
pub const ACCESS_TOKEN: &str = "PULUMI_ACCESS_TOKEN";
/// `PULUMI_OPTION_REFRESH=true` is `--refresh`, and so on for every flag.
pub const OPTION_PREFIX: &str = "PULUMI_OPTION_";

pub fn text(name: &str) -> Option<String> {
    var(name).ok().filter(|value| !value.is_empty())
}

fn path(name: &str) -> Option<PathBuf> {
    var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn is_on(name: &str) -> bool {
    text(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
}

/// Where plugins, the login and the selected stacks are kept.
pub fn pulumi_home() -> Option<PathBuf> {
    path("PULUMI_HOME").or_else(|| Some(user_home()?.join(".pulumi")))
}

pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir()
}

/// The folder of `credentials.json`, if it is not in the Pulumi home.
pub fn credentials_folder() -> Option<PathBuf> {
    path("PULUMI_CREDENTIALS_PATH")
}

/// As in Pulumi, the empty passphrase is one, unless a file is named too.
pub fn passphrase() -> Option<String> {
    var(PASSPHRASE).ok().filter(|passphrase| !passphrase.is_empty() || passphrase_file().is_none())
}

pub fn passphrase_file() -> Option<PathBuf> {
    path(PASSPHRASE_FILE)
}

/// As `--yes`.
pub fn skip_confirmations() -> bool {
    is_on("PULUMI_SKIP_CONFIRMATIONS")
}

/// As `--continue-on-error`.
pub fn continue_on_error() -> bool {
    is_on("PULUMI_CONTINUE_ON_ERROR")
}

/// As `--run-program`.
pub fn run_program() -> bool {
    is_on("PULUMI_RUN_PROGRAM")
}

/// `preview --json` prints events as they come, not one document.
pub fn streaming_json_preview() -> bool {
    is_on("PULUMI_ENABLE_STREAMING_JSON_PREVIEW")
}

/// Nobody is there to answer a question, even if there is a terminal.
pub fn is_unattended() -> bool {
    is_on("CI") || text("TERM").as_deref() == Some("dumb")
}

/// One of the Automation API's libraries started this command.
pub fn is_automation_api() -> bool {
    is_on("PULUMI_AUTOMATION_API")
}

/// All variables, for the backends and key services, which know their own.
pub fn all() -> plumb_state::Variables {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect()
}
