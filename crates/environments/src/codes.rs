//! The diagnostic codes of environments.

plumb_core::declare_codes! {
    /// An environment's definition is not valid: the message gives the line. It is a YAML file with
    /// `imports` and `values`, in the format of Pulumi ESC.
    INVALID_ENVIRONMENT = "invalid-environment";
    /// No file holds the environment of that name. `team/dev` is `environments/team/dev.yaml`, beside the
    /// project or in a folder above it, within the repository. `plumb env ls` lists those that there are.
    NO_SUCH_ENVIRONMENT = "no-such-environment";
    /// A reference or a function in an environment cannot be evaluated: a name is missing, a value has
    /// another type, or values or imports refer to each other in a circle.
    BAD_ENVIRONMENT_VALUE = "bad-environment-value";
    /// An imported environment marks that value with `fn::final`, so the value that would replace it is
    /// passed over.
    FINAL_VALUE = "final-value";
    /// A `fn::secret` holds its text in the clear, where all who can read the repository can read it.
    /// `plumb env set --secret` stores a value encrypted.
    PLAINTEXT_SECRET = "plaintext-secret";
    /// An environment's `fn::open` failed. Its provider uses the login that it is given, or the CI system's
    /// OIDC token, and never other credentials that happen to be at hand.
    ENVIRONMENT_PROVIDER_FAILED = "environment-provider-failed";
    /// An environment takes a config value from another stack's output, which that stack's preview does not
    /// know. Config cannot be unknown, so this stack can be previewed only after that one is updated.
    UNKNOWN_ENVIRONMENT_VALUE = "unknown-environment-value";
    /// An environment sets a config key under `plumb:`. Those can lower a guard for every stack that imports
    /// the environment, so each run names them.
    SHARED_SETTING = "shared-setting";
    /// An environment has neither `pulumiConfig`, `environmentVariables` nor `files` under its `values`,
    /// so it gives a stack nothing.
    EMPTY_ENVIRONMENT = "empty-environment";
}
