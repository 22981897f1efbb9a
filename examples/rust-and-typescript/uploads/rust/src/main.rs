use plumb::{Options, json};
use plumb_aws::*;

fn main() {
    plumb::run(program)
}

fn program() -> plumb::Result {
    let args = S3BucketArgs::new().tags([("stack", plumb::stack())]);
    let bucket = S3Bucket::with_options("uploads", args, Options::new().protect(plumb::stack() == "prod"));

    let ec2 = GetIamPolicyDocumentStatementPrincipalArgs::new()
        .r#type("Service")
        .identifiers(["ec2.amazonaws.com"]);
    let statement = GetIamPolicyDocumentStatementArgs::new().actions(["sts:AssumeRole"]).principals([ec2]);
    let trust = get_iam_policy_document(GetIamPolicyDocumentArgs::new().statements([statement]));
    let role = IamRole::new("uploader", IamRoleArgs::new().assume_role_policy(trust.json()));

    let policy = json!({
        "Statement": [{ "Action": "s3:PutObject", "Effect": "Allow", "Resource": plumb::format!("{}/*", bucket.arn()) }],
        "Version": "2012-10-17",
    });
    IamRolePolicy::new("uploader", IamRolePolicyArgs::new().role(role.id()).policy(policy.to_json()));

    plumb::export("bucket", bucket.id());
    plumb::export("role", role.arn());
    Ok(())
}
