//! The diagnostic codes of the built-in providers.

plumb_core::declare_codes! {
    /// An input of a `random` or `command` resource is missing, of the wrong type or out of range,
    /// or the type itself is misspelt.
    INVALID_BUILTIN_INPUT = "invalid-builtin-input";
    /// A `random` resource is imported by giving its value as the id. Each type has its own form, which the
    /// message shows. Pets and shuffles cannot be imported.
    INVALID_RANDOM_IMPORT = "invalid-random-import";
    /// A `command:local` command could not be started, ended with a failure, or ran past its time-out.
    /// The notes hold the end of what it printed, unless its `logging` input hides that.
    COMMAND_FAILED = "command-failed";
    /// The config key `plumb:plugins` lists the packages that run on their Pulumi plugin although Plumb has
    /// them built in. Set it with `plumb config set --path 'plumb:plugins[0]' random`.
    INVALID_PLUGIN_LIST = "invalid-plugin-list";
}
