//! YAML programs and the built-in providers.
