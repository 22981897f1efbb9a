//! The diagnostic codes of the Terraform host.

plumb_core::declare_codes! {
    /// The parameters of a `terraform-provider` package could not be read. They are a registry address
    /// and a version, such as `[hashicorp/random, 3.9.0]`, or the path of a provider binary.
    INVALID_TERRAFORM_PACKAGE = "invalid-terraform-package";
    /// A Terraform provider could not be found or downloaded. Plumb looks in the folder that
    /// `PLUMB_TERRAFORM_MIRROR` names if that is set, and otherwise asks the registry in the provider's address.
    TERRAFORM_PROVIDER_UNAVAILABLE = "terraform-provider-unavailable";
    /// A provider's archive is not the one that the registry lists, or that `plumb-terraform.lock` pins.
    /// Nothing from it was unpacked or run. A published version should never change: find out why it did
    /// before you delete the pin.
    TERRAFORM_CHECKSUM_MISMATCH = "terraform-checksum-mismatch";
    /// The list of a provider's checksums is not signed by a key that its registry names for the publisher.
    /// Nothing was downloaded or run. To use the provider all the same, put its archive into a mirror.
    TERRAFORM_SIGNATURE_INVALID = "terraform-signature-invalid";
    /// A Terraform provider now has another account, region or other setting than when it last saw an object.
    /// What it finds from there, or does not find, says nothing of that object, so Plumb keeps it as it is.
    TERRAFORM_OBJECT_OUT_OF_REACH = "terraform-object-out-of-reach";
    /// `plumb-terraform.lock`, which pins the checksums of a project's Terraform providers, could not be
    /// read or written. Plumb never overwrites one that it cannot read.
    TERRAFORM_LOCK_FILE = "terraform-lock-file";
    /// A binary did not start as a Terraform provider of plugin protocol 5 or 6.
    TERRAFORM_PROVIDER_DID_NOT_START = "terraform-provider-did-not-start";
    /// The Terraform provider has no resource or data source of that token. `aws_s3_bucket` is
    /// `aws:index/s3Bucket:S3Bucket`, and the data source is `aws:index/getS3Bucket:getS3Bucket`. The tokens of
    /// published packages such as `pulumi_aws` differ, and need that package's own plugin. Ephemeral resources
    /// and provider-defined functions are not supported.
    UNKNOWN_TERRAFORM_TYPE = "unknown-terraform-type";
    /// A value does not have the type that the Terraform provider's schema gives that property. A block that
    /// may appear only once is written as an object; other blocks are lists, and have plural names.
    TERRAFORM_TYPE_MISMATCH = "terraform-type-mismatch";
    /// A resource's stored outputs cannot be handed to this version of its Terraform provider. Providers
    /// upgrade the state of earlier versions, but cannot read that of later ones.
    UNREADABLE_TERRAFORM_STATE = "unreadable-terraform-state";
    /// `plumb import --from terraform` cannot take over something in the state file, or not all of it. The file and the
    /// objects are only read, and the command can be run again: it leaves alone what it has imported.
    TERRAFORM_IMPORT = "terraform-import";
    /// A Terraform provider refused a property, or warned of something. The message is the provider's own,
    /// and so uses Terraform's names: `cidr_block` is the property `cidrBlock`.
    TERRAFORM_PROVIDER_MESSAGE = "terraform-provider-message";
}
