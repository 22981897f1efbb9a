import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

const stack = pulumi.getStack();
const bucket = new aws.S3Bucket("uploads", { tags: { stack } }, { protect: stack === "prod" });

const trust = aws.getIamPolicyDocumentOutput({
    statements: [{ actions: ["sts:AssumeRole"], principals: [{ type: "Service", identifiers: ["ec2.amazonaws.com"] }] }],
});
const role = new aws.IamRole("uploader", { assumeRolePolicy: trust.json });

const policy = pulumi.jsonStringify({
    Statement: [{ Action: "s3:PutObject", Effect: "Allow", Resource: pulumi.interpolate`${bucket.arn}/*` }],
    Version: "2012-10-17",
});
new aws.IamRolePolicy("uploader", { role: role.id, policy });

export = { bucket: bucket.id, role: role.arn };
