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
