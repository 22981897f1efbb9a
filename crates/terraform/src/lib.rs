//! Hosts Terraform providers over plugin protocols 5 and 6.
