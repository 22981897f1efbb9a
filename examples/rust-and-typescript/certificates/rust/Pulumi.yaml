name: certificates
description: A certificate authority, and a certificate for each host
runtime: { name: rust, options: { example: certificates } }
packages:
  tls:
    source: terraform-provider
    parameters: [registry.terraform.io/hashicorp/tls, 4.3.0]
