//! The environment variables that the commands read.

/// The stack, as `--stack` gives it.
pub const STACK: &str = "PULUMI_STACK";
/// As `--parallel`.
pub const PARALLEL: &str = "PULUMI_PARALLEL";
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
/// A CI system is running this, whatever `CI` says.
pub const CI_SYSTEM: &str = "PULUMI_CI_SYSTEM";
/// Ask at a terminal even in a CI system.
pub const DISABLE_CI_DETECTION: &str = "PULUMI_DISABLE_CI_DETECTION";
/// One of the Automation API's libraries started this command.
pub const AUTOMATION_API: &str = "PULUMI_AUTOMATION_API";
