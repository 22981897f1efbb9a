//! Generates typed SDKs from a package schema.
