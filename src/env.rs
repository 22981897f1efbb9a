//! The environment variables that the commands read.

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
/// The folder of `credentials.json`, if it is not in the Pulumi home.
pub const CREDENTIALS_PATH: &str = "PULUMI_CREDENTIALS_PATH";
/// `PULUMI_OPTION_REFRESH=true` is `--refresh`, and so on for every flag.
pub const OPTION_PREFIX: &str = "PULUMI_OPTION_";
/// As `--yes`.
pub const SKIP_CONFIRMATIONS: &str = "PULUMI_SKIP_CONFIRMATIONS";
/// As `--continue-on-error`.
pub const CONTINUE_ON_ERROR: &str = "PULUMI_CONTINUE_ON_ERROR";
/// As `--run-program`.
pub const RUN_PROGRAM: &str = "PULUMI_RUN_PROGRAM";
/// `preview --json` prints events as they come, not one document.
pub const STREAMING_JSON_PREVIEW: &str = "PULUMI_ENABLE_STREAMING_JSON_PREVIEW";
/// One of the Automation API's libraries started this command.
pub const AUTOMATION_API: &str = "PULUMI_AUTOMATION_API";

/// All variables, for the backends and key services, which know their own.
pub fn all(environment: &plumb_base::Environment) -> plumb_state::Variables {
    environment.variables().filter_map(|(name, value)| name.to_str().zip(value.to_str())).collect()
}
