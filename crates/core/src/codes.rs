//! The diagnostic codes of the core and the engine.

crate::declare_codes! {
    /// A message that the program or a provider logged. Plumb passes it on as it came.
    LOG = "log";
    /// The text is not a URN. A URN reads `urn:pulumi:<stack>::<project>::<type>::<name>`;
    /// `plumb stack --show-urns` lists those of a stack.
    INVALID_URN = "invalid-urn";
    /// The text is not a property path. A path joins keys with dots and puts indexes and odd keys in
    /// brackets: `spec.containers[0].env["A.B"]`. `*` stands for every key or index.
    INVALID_PATH = "invalid-path";
    /// A value could not be read: it is nested past the limit, or carries a signature that Plumb does not know.
    INVALID_VALUE = "invalid-value";
    /// The state contradicts itself: a resource refers to one that is missing or comes later, or a URN is
    /// live twice. Plumb changes nothing on such a state. `plumb state repair` mends the order and the references.
    BROKEN_STATE = "broken-state";
    /// A journal record does not fit the state that it extends. The checkpoint and the journal are both kept.
    BROKEN_JOURNAL = "broken-journal";
    /// A provider's schema could not be read, so inputs to its resources are not checked against it.
    INVALID_SCHEMA = "invalid-schema";
    /// A provider refused a call, or failed in it. The message is the provider's own.
    PROVIDER_FAILED = "provider-failed";
    /// A `plumb:` or `pulumi:` config key has a value that the engine cannot use. The message gives the form.
    INVALID_SETTING = "invalid-setting";
    /// The program registered something that cannot be: an unknown parent or provider, outputs for a resource
    /// twice, or a resource after it had said that it was done.
    INVALID_REGISTRATION = "invalid-registration";
    /// Two resources have the same type, parent type and name, or claim the same old resource as an alias.
    /// Names must differ among the resources of one type, even under different parents of the same type.
    DUPLICATE_URN = "duplicate-urn";
    /// The step would delete or replace a resource that has the `protect` option. Take the option off in the
    /// program and run `plumb up`, or run `plumb state unprotect URN`.
    PROTECTED = "protected";
    /// `--target`, `--exclude` or `--replace` names nothing, or leaves out a resource that the run needs.
    TARGET = "target";
    /// An object could not be imported or read: it does not exist, or the program describes another one.
    IMPORT = "import";
    /// A resource hook failed, or is not registered. Hooks live in the program, so a delete that has one needs
    /// the program to run and to register it: `plumb destroy --run-program`.
    HOOK = "hook";
    /// `pulumi:disable-default-providers` forbids the default provider of this package.
    /// Give the resource a `provider` option.
    DEFAULT_PROVIDER_DISABLED = "default-provider-disabled";
    /// A path in `ignoreChanges`, `replaceOnChanges` or `additionalSecretOutputs` has no effect: the type has no such
    /// field, or the path leads through an element that was added or removed.
    IGNORE_CHANGES = "ignore-changes";
    /// Resources that the program did not register were left alone, as a resource that failed or was left out may
    /// have kept the program from reaching them. The next whole run that succeeds deletes those that are really gone from it.
    DELETES_HELD = "deletes-held";
    /// A create was cut short, by a crash, a dead plugin or a time-out, so its object may or may not exist.
    /// Plumb keeps it in the state as pending and looks for it in every later run. It adopts an object only with
    /// proof: a generated name or an ownership marker. Without proof, look in the cloud yourself and run
    /// `plumb recover NAME --id ID` or `plumb recover NAME --not-created`.
    PENDING_CREATE = "pending-create";
    /// Plumb has found out what became of an interrupted operation, and has brought the state in line.
    RECOVERED = "recovered";
    /// The provider refused a create because the object exists. It is not this stack's, so Plumb leaves it alone.
    /// Choose another name, or take the object over with the `import` option.
    ALREADY_EXISTS = "already-exists";
    /// Another resource that stays has the id of one that is to be deleted. If they are proved to be one object, as when
    /// a resource is renamed and its provider's create is an upsert, the entry is dropped without a delete. If nothing
    /// tells, the entry and the object stay until you say which it is.
    SHARED_ID = "shared-id";
    /// The provider may be looking in another account or region than the one that an object was made in: its settings or
    /// variables have changed since, or it finds none of its objects, or a namesake with another account's ARN. The entry stays.
    /// Put the settings and credentials back, or, if the object really is gone, run `plumb state delete URN`.
    OUT_OF_REACH = "out-of-reach";
    /// Another stack of the backend uses an object that was to be deleted, or may do so. An update keeps the object,
    /// and a later one deletes it once that stack has left it. A destroy stops.
    IN_USE = "in-use";
    /// The SDK has kept from the engine which values of a `helm.v3.Chart` are secret, or which patterns a `yaml.ConfigGroup`
    /// has. So all text in those values counts as secret, and no object of the group is deleted for a file that is missing.
    /// `helm.v4.Chart` and `yaml.v2.ConfigGroup` hide nothing.
    HIDDEN_INPUTS = "hidden-inputs";
    /// The id of an object holds a secret. Plumb stores it encrypted, with the values that repeat it. Pulumi's format has
    /// no such ids, so Pulumi refuses to open the stack. To go back to Pulumi, set `plumb:secretIds` to `warn` and run
    /// `plumb refresh` or `plumb up`, which stores them in the clear.
    SECRET_ID = "secret-id";
    /// The provider's error is known to mean that a new identity or role is not visible yet, so Plumb tries again.
    /// `plumb:propagationSeconds` bounds the wait.
    PROPAGATION = "propagation";
    /// An input is not in the provider's schema, so the provider would drop it or refuse it.
    /// It is usually misspelt, or written one level too high or too low.
    UNKNOWN_FIELD = "unknown-field";
    /// A child is declared as a resource of its own while its parent also lists such children inline. The parent's
    /// list is the whole truth to the cloud, so an update of the parent would delete the standalone child.
    /// Use one form only, or put the list under `ignoreChanges`.
    TWO_OWNERS = "two-owners";
    /// The provider did not keep an input, and would replace the resource to set it. The same create would give the
    /// same result, so Plumb does not replace the resource for that input while it stays as it is.
    UNKEPT_INPUT = "unkept-input";
    /// An Output was formatted into a string, which then holds the SDK's help text where the value should be.
    /// Build the string with `apply` or with the language's interpolation helper.
    STRINGIFIED_OUTPUT = "stringified-output";
    /// A value is still unknown in an update, because the resource that it comes from was not created.
    UNKNOWN_VALUE = "unknown-value";
    /// A value comes from a secret output of another stack, whose key is not at hand. Its plain outputs can be used
    /// without the key.
    UNREADABLE_SECRET = "unreadable-secret";
    /// A provider could not be configured. None of its resources was touched.
    PROVIDER_SETTINGS = "provider-settings";
    /// A provider that the program did not register in this run is started with the settings in the state, and
    /// those no longer work: usually its credentials have expired. `plumb:providerSettings` lays fresh values over them.
    STORED_CREDENTIALS = "stored-credentials";
    /// A resource's `stateMigrations` failed, or returned a state that would lose or mistake an object. The state is
    /// left as it was. A migration may rename, retype and merge entries, and rewrite their properties.
    STATE_MIGRATION = "state-migration";
    /// A mandatory policy is not met.
    POLICY = "policy";
    /// Plumb itself has a fault. The journal holds all that was done. Please report it.
    INTERNAL = "internal";
}
