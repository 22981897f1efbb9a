//! The environment variables that a workspace reads.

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

/// All variables, for the backends and key services, which know their own.
pub(crate) fn all(environment: &plumb_base::Environment) -> plumb_state::Variables {
    environment.variables().filter_map(|(name, value)| name.to_str().zip(value.to_str())).collect()
}
