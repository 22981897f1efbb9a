import * as pulumi from "@pulumi/pulumi";
{{import}}
const name = new pulumi.Config().get("name") ?? "world";

export const greeting = `hello, ${name}`;
