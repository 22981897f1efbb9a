//! Evaluates Pulumi YAML programs.
