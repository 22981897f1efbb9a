//! The diagnostic codes of workspaces, and of the commands.

plumb_core::declare_codes! {
    /// The command's arguments do not fit together, or name something that does not exist.
    /// `plumb help COMMAND` shows them, with an example.
    USAGE = "usage";
    /// Pulumi has this command, flag or setting, and Plumb does not. Plumb says so rather than go on
    /// without it. The state is shared, so Pulumi itself can be run for that one task.
    UNSUPPORTED = "unsupported";
    /// The command acts on a stack, and none is selected. Choose one with `plumb stack select NAME`,
    /// `--stack NAME` or PULUMI_STACK, or make one with `plumb stack init NAME`.
    NO_STACK_SELECTED = "no-stack-selected";
    /// The command asks before it changes anything, and there is no terminal to ask at. Pass `--yes`.
    CONFIRMATION_NEEDED = "confirmation-needed";
    /// The answer was no, or the command was interrupted before it changed anything.
    DECLINED = "declined";
    /// `--expect-no-changes` was given, and the run found something to change.
    UNEXPECTED_CHANGES = "unexpected-changes";
    /// The stack's secrets are encrypted with a passphrase, and none was given. Set PULUMI_CONFIG_PASSPHRASE,
    /// or name a file that holds it in PULUMI_CONFIG_PASSPHRASE_FILE.
    NO_PASSPHRASE = "no-passphrase";
    /// No passphrase was set when the stack was made, so Plumb made a random one and keeps it in a file that only
    /// you can read. Without that file the stack's secrets are lost: back it up. To use the stack elsewhere, or
    /// with Pulumi, name a copy of the file in PULUMI_CONFIG_PASSPHRASE_FILE.
    GENERATED_PASSPHRASE = "generated-passphrase";
    /// The key and the value look like a credential, which would be stored in the clear. Pass `--secret` to
    /// encrypt it, or `--plaintext` if it is none.
    LOOKS_SECRET = "looks-secret";
    /// The stack has no config value, output or tag of that name.
    NO_SUCH_VALUE = "no-such-value";
    /// A file given to `plumb import` or `--policy-pack-config` is not what the command expects.
    INVALID_INPUT_FILE = "invalid-input-file";
    /// `plumb state move` dropped a dependency, as it would cross from one stack to the other. Pass the value
    /// across with a stack reference or with config.
    SEVERED_DEPENDENCY = "severed-dependency";
    /// The stacks of a run with `--all` need each other in a circle, so none of them can go first. Move what both need
    /// into a stack of its own, or leave one of them out with `--except`: it is then read as it was last deployed.
    STACK_CYCLE = "stack-cycle";
    /// A stack of a run with `--all` reads one that failed or was skipped. That stack's outputs may be half old and
    /// half new, so they are not handed on. Mend it and run the command again.
    UPSTREAM_FAILED = "upstream-failed";
    /// A project has a config file for the stack that `--all` asks for, and the backend does not have that stack yet.
    /// `plumb up --all` makes it, once the preview is approved. If it has been deployed before, check the backend.
    NEW_STACK = "new-stack";
    /// A project below the folder has no stack of the name that `--all` asks for, and so takes no part in the run.
    /// Run `plumb stack init NAME` in it, or leave it out with `--except`.
    PROJECT_LEFT_OUT = "project-left-out";
    /// `plumb new` could not fetch its template with git. Check that `git clone` can fetch the repository, or name the
    /// folder of a checkout.
    TEMPLATE_UNAVAILABLE = "template-unavailable";
}
