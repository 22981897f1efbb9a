name: uploads
description: A bucket, and a role that may write to it
runtime: { name: rust, options: { example: uploads } }
packages:
  aws:
    source: terraform-provider
    parameters: [registry.terraform.io/hashicorp/aws, 6.46.0]
