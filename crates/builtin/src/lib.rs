//! The built-in random and command providers.
