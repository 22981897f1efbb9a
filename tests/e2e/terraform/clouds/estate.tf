# What OpenTofu makes on moto, for Plumb to take over.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "token" {
  default   = "swordfish-token"
  sensitive = true
}

data "aws_caller_identity" "me" {}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { stage = "one" }
}

resource "aws_subnet" "main" {
  count      = 2
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.${count.index}.0/24"
}

resource "aws_security_group" "group" {
  name_prefix = "web-"
  vpc_id      = aws_vpc.main.id
  tags        = { stage = "one" }
}

resource "aws_security_group_rule" "open" {
  for_each          = { http = 80, https = 443 }
  type              = "ingress"
  security_group_id = aws_security_group.group.id
  protocol          = "tcp"
  from_port         = each.value
  to_port           = each.value
  cidr_blocks       = ["10.0.0.0/8"]
}

resource "aws_s3_bucket" "logs" {
  bucket        = "story"
  force_destroy = true
}

resource "aws_s3_bucket_versioning" "logs" {
  bucket = aws_s3_bucket.logs.id
  versioning_configuration { status = "Enabled" }
}

resource "aws_iam_role" "role" {
  name = "worker"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "read" {
  role = aws_iam_role.role.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "${aws_s3_bucket.logs.arn}/$${aws:userid}/*" }]
  })
}

resource "aws_iam_user" "robot" {
  name = "robot-${data.aws_caller_identity.me.account_id}"
}

# No read gives its secret back.
resource "aws_iam_access_key" "robot" {
  user = aws_iam_user.robot.name
}

resource "aws_ssm_parameter" "key" {
  name  = "/robot/key"
  type  = "SecureString"
  value = aws_iam_access_key.robot.secret
}

resource "aws_lambda_function" "function" {
  function_name = "story"
  role          = aws_iam_role.role.arn
  runtime       = "python3.12"
  handler       = "main.handle"
  filename      = "function.zip"
  environment { variables = { TOKEN = var.token, STAGE = "one" } }
  depends_on = [aws_iam_role_policy.read]
}

output "secret" {
  value     = aws_iam_access_key.robot.secret
  sensitive = true
}
