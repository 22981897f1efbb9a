//! The diagnostic codes of YAML programs.

plumb_core::declare_codes! {
    /// The YAML program cannot be read, is not valid YAML, or has a part in the wrong shape.
    /// Nothing has been changed.
    INVALID_YAML_PROGRAM = "invalid-yaml-program";
    /// A key, function, type or `${...}` reference in a YAML program names nothing that exists.
    /// To write a literal `${`, as in a shell command, double the dollar sign: `$${HOME}`.
    UNKNOWN_YAML_NAME = "unknown-yaml-name";
    /// Resources or variables of a YAML program refer to each other in a circle, so none of them can come first.
    YAML_CYCLE = "yaml-cycle";
    /// A value in a YAML program is not of the kind that its place needs, such as a list where text belongs.
    INVALID_YAML_VALUE = "invalid-yaml-value";
    /// A config key that the YAML program declares has no value and no default, or a value of another type.
    /// `plumb config set KEY VALUE` sets it.
    INVALID_YAML_CONFIG = "invalid-yaml-config";
    /// A YAML program is past a limit: 64 MiB for the file, 100 levels of nesting, 64 MiB for all that its aliases
    /// expand to, 64 MiB for what one declaration computes, or 2 GiB for what all of them do.
    YAML_LIMIT = "yaml-limit";
    /// `pulumi.requiredVersion` names releases of Pulumi other than the one that Plumb stands in for.
    YAML_VERSION_UNMET = "yaml-version-unmet";
    /// The YAML program uses a feature of Pulumi YAML that Plumb does not have.
    UNSUPPORTED_YAML = "unsupported-yaml";
}
