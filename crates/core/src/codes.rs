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
}
