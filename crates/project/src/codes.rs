//! The diagnostic codes of project, config and workspace files.

plumb_core::declare_codes! {
    /// The command needs a project, and there is no `Pulumi.yaml` in this folder or any above it.
    /// Change to the project's folder, or name it with `--cwd`.
    NO_PROJECT = "no-project";
    /// `Pulumi.yaml` or `Pulumi.<stack>.yaml` is not valid YAML, or a field in it has the wrong shape.
    /// The message gives the line. The file is left as it is.
    INVALID_PROJECT_FILE = "invalid-project-file";
    /// A config key reads `name` for the project's own settings and `package:name` for a provider's.
    /// With `--path` it may go on into a structured value: `tags.owner`, `ports[0]`, `labels["a.b"]`.
    INVALID_CONFIG_KEY = "invalid-config-key";
    /// The stack's config does not meet what `Pulumi.yaml` declares: a value is missing, has another
    /// type, or is stored in the clear though it is declared secret.
    INVALID_CONFIG = "invalid-config";
    /// YAML reads an unquoted `012345671234` as an octal number, `1.10` as 1.1 and `1234567e8` as
    /// 123456700000000. Put quotes around an account's number, a version or a commit. If the number is
    /// meant, write it as the message shows it.
    UNQUOTED_NUMBER = "unquoted-number";
    /// A key of `Pulumi.yaml` or `Pulumi.<stack>.yaml` is none that Pulumi or Plumb knows, so it would have
    /// no effect. It is probably misspelt, or indented wrongly.
    UNKNOWN_KEY = "unknown-key";
    /// A file could not be read or written. Files are replaced in one step, so a failed write leaves
    /// the old contents.
    FILE_ACCESS = "file-access";
}
