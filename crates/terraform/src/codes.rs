//! The diagnostic codes of the Terraform host.

plumb_core::declare_codes! {
    /// The parameters of a `terraform-provider` package could not be read. They are a registry address
    /// and a version, such as `[hashicorp/random, 3.9.0]`, or the path of a provider binary.
    INVALID_TERRAFORM_PACKAGE = "invalid-terraform-package";
}
