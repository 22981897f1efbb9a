//! Real Terraform providers.
