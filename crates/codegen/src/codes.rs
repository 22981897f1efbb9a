//! The diagnostic codes of the generators.

plumb_core::declare_codes! {
    /// No SDK can be made from this schema: it is not JSON in Pulumi's package format, or it contradicts
    /// itself. `plumb package get-schema SOURCE` prints a provider's schema.
    UNUSABLE_SCHEMA = "unusable-schema";
    /// Generated files could not be written. Plumb replaces only what it generated itself, which it lists in
    /// the folder's `.plumb-generated`.
    CANNOT_WRITE_FILES = "cannot-write-files";
}
