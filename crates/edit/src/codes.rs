//! The diagnostic codes of state edits.

plumb_core::declare_codes! {
    /// No resource of the stack has that name or URN, or several have that name.
    /// `plumb stack --show-urns` lists the URNs.
    NO_SUCH_RESOURCE = "no-such-resource";
    /// The edit would lose track of an object, or leave a state that contradicts itself, so nothing was changed.
    /// The message names the flag that goes further, where there is one.
    EDIT_REFUSED = "edit-refused";
}
