//! The diagnostic codes of programs, plugins and policy packs.

plumb_core::declare_codes! {
    /// The program ended with an error, or was killed. Nothing is deleted in such a run.
    PROGRAM_FAILED = "program-failed";
    /// `main` in Pulumi.yaml names nothing, or the project's folder holds no program.
    PROGRAM_MISSING = "program-missing";
    /// The program did not compile, or did not pass the type checker that Pulumi.yaml names.
    BUILD_FAILED = "build-failed";
    /// A tool that the project's runtime needs, such as `node`, `python3`, `go` or `uv`, is not on the PATH.
    RUNTIME_MISSING = "runtime-missing";
    /// An option under `runtime` has the wrong type, or a value that the runtime does not know.
    INVALID_RUNTIME_OPTION = "invalid-runtime-option";
    /// The Pulumi SDK is not among the program's installed dependencies. `plumb install` installs them.
    SDK_MISSING = "sdk-missing";
    /// The package manager could not install the dependencies. Its own output says why.
    INSTALL_FAILED = "install-failed";
    /// The program sent a request that Plumb cannot read, or asked for a feature that it does not have.
    INVALID_REQUEST = "invalid-request";
    /// A transform of the program failed, or could not be reached.
    TRANSFORM_FAILED = "transform-failed";
    /// The project or a plugin needs a Pulumi version other than the one that Plumb stands in for.
    PULUMI_VERSION_UNMET = "pulumi-version-unmet";
    /// A plugin is not in the project, on the PATH or in the plugin folder, and may not be downloaded.
    PLUGIN_MISSING = "plugin-missing";
    /// A plugin did not start: it ended, or printed something other than its port, or printed nothing in time.
    PLUGIN_START_FAILED = "plugin-start-failed";
    /// A plugin ended, or closed its connection, in the middle of a call. The call may have taken effect.
    PLUGIN_DIED = "plugin-died";
    /// A plugin could not be downloaded, or its archive was damaged, unsafe or not the one that its checksum names.
    /// Nothing of it is kept.
    PLUGIN_DOWNLOAD_FAILED = "plugin-download-failed";
    /// The plugin folder could not be read or written, or a plugin's name or kind is not valid.
    PLUGIN_FOLDER = "plugin-folder";
    /// A provider found fault with an input. The message is the provider's own.
    INPUT_REFUSED = "input-refused";
    /// The file, folder or URL behind an asset or archive could not be read.
    ASSET_UNREADABLE = "asset-unreadable";
    /// A policy pack could not be started, configured or asked. The run does not go on without it.
    POLICY_PACK_FAILED = "policy-pack-failed";
    /// A server that the Automation API named, for an inline program or for events, could not be reached.
    AUTOMATION_UNREACHABLE = "automation-unreachable";
}
