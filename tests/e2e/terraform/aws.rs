//! The AWS provider on moto.

use plumb_testkit::tools;

use super::Project;
use crate::harness::Running;

const STACK: &str = r#"
    resources:
      vpc:
        type: aws:Vpc
        properties: { cidrBlock: 10.0.0.0/16, tags: { stage: one } }
      bucket:
        type: aws:S3Bucket
        properties: { bucket: story }
      role:
        type: aws:IamRole
        properties:
          description: stage one
          assumeRolePolicy: '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}]}'
      table:
        type: aws:DynamodbTable
        properties:
          billingMode: PAY_PER_REQUEST
          hashKey: key
          attributes: [{ name: key, type: S }]
          tags: { stage: one }
      function:
        type: aws:LambdaFunction
        properties:
          functionName: story
          role: ${role.arn}
          runtime: python3.12
          handler: main.handle
          filename: function.zip
          environment: { variables: { STAGE: one } }"#;

const NAMES: [&str; 5] = ["bucket", "function", "role", "table", "vpc"];

const GROUP: &str = "
    resources:
      group:
        type: aws:SecurityGroup
        properties:
          tags: { stage: one }
          ingresses: [{ protocol: tcp, fromPort: 22, toPort: 22, cidrBlocks: [10.0.0.0/8] }]
      http:
        type: aws:SecurityGroupRule
        properties: { type: ingress, securityGroupId: '${group.id}', protocol: tcp, fromPort: 80, toPort: 80, cidrBlocks: [10.0.0.0/8] }
      https:
        type: aws:VpcSecurityGroupIngressRule
        properties: { securityGroupId: '${group.id}', ipProtocol: tcp, fromPort: 443, toPort: 443, cidrIpv4: 10.0.0.0/8 }";

struct Aws {
    project: Project,
    _moto: Running,
}

impl Aws {
    fn start() -> Self {
        let mut project = Project::new("terraform-aws", &["aws"]);
        let (moto, address) =
            project.serve(&tools("moto").join("bin/moto_server"), &["-H", "127.0.0.1", "-p"], &[]);
        // A bucket's requests go to a host named after it, which only a proxy can stand in for.
        for name in ["AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"] {
            project.app.set_env(name, format!("http://{address}"));
        }
        for (name, value) in [
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_DEFAULT_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ] {
            project.app.set_env(name, value);
        }
        project.configure(&[("aws:region", "us-east-1")]);
        Self { project, _moto: moto }
    }

    /// The value of a Python expression in which `aws(service)` is a client of moto.
    fn ask(&self, expression: &str) -> String {
        let (app, script) =
            (&self.project.app, format!("from boto3 import client as aws; print({expression})"));
        let mut python = app.command(tools("moto").join("bin/python"), &["-c", &script]);
        python.env_remove("HTTP_PROXY");
        app.spawn(python).wait().succeeded().stdout.trim().to_owned()
    }

    fn id(&self, name: &str) -> String {
        self.project.app.resource(name)["id"].as_str().unwrap().to_owned()
    }

    /// The stage that each of [`NAMES`] is at in the cloud. Moto keeps a table's earlier tags, so the last counts.
    fn stages(&self) -> String {
        let (role, table, vpc) = (self.id("role"), self.project.app.resource("table"), self.id("vpc"));
        self.ask(&format!(
            "aws('s3').get_bucket_tagging(Bucket='story')['TagSet'][0]['Value'],
             aws('lambda').get_function_configuration(FunctionName='story')['Environment']['Variables']['STAGE'],
             aws('iam').get_role(RoleName='{role}')['Role']['Description'].split()[1],
             aws('dynamodb').list_tags_of_resource(ResourceArn={})['Tags'][-1]['Value'],
             aws('ec2').describe_vpcs(VpcIds=['{vpc}'])['Vpcs'][0]['Tags'][0]['Value']",
            table["outputs"]["arn"]
        ))
    }

    fn drift(&self) {
        let (role, table, vpc) = (self.id("role"), self.project.app.resource("table"), self.id("vpc"));
        let tags = "[{'Key': 'stage', 'Value': 'lost'}]";
        self.ask(&format!(
            "aws('s3').put_bucket_tagging(Bucket='story', Tagging={{'TagSet': {tags}}}),
             aws('lambda').update_function_configuration(FunctionName='story', Environment={{'Variables': {{'STAGE': 'lost'}}}}),
             aws('iam').update_role(RoleName='{role}', Description='stage lost'),
             aws('dynamodb').tag_resource(ResourceArn={}, Tags={tags}),
             aws('ec2').create_tags(Resources=['{vpc}'], Tags={tags})",
            table["outputs"]["arn"]
        ));
    }

    /// How many there are of each of [`NAMES`].
    fn counts(&self) -> String {
        self.ask(
            "*map(len, [aws('s3').list_buckets()['Buckets'], aws('lambda').list_functions()['Functions'],
             aws('iam').list_roles()['Roles'], aws('dynamodb').list_tables()['TableNames'],
             [vpc for vpc in aws('ec2').describe_vpcs()['Vpcs'] if not vpc['IsDefault']]])",
        )
    }

    fn open_ports(&self) -> String {
        let group = format!(
            "aws('ec2').describe_security_groups(GroupIds=['{}'])['SecurityGroups'][0]",
            self.id("group")
        );
        self.ask(&format!("*sorted(rule['FromPort'] for rule in {group}['IpPermissions'])"))
    }
}

#[test]
#[ignore = "needs the AWS provider and moto: run scripts/terraform-stories"]
fn five_services_go_through_create_update_drift_import_and_destroy() {
    let aws = Aws::start();
    let (project, all_updated) = (&aws.project, NAMES.map(|name| format!("update {name}")));
    aws.ask("__import__('zipfile').ZipFile('function.zip', 'w').writestr('main.py', 'handle = print')");
    project.program(STACK);
    project.apply(&["up"]);
    assert_eq!(aws.counts(), "1 1 1 1 1");
    project.assert_settled();

    // The bucket gets its tag only now, because moto drops those that come with a create.
    let second =
        STACK.replace(" one", " two").replace("bucket: story", "bucket: story, tags: { stage: two }");
    project.program(&second);
    assert_eq!(project.steps(&[]), all_updated);
    project.apply(&["up"]);
    assert_eq!(aws.stages(), "two two two two two");

    aws.drift();
    assert_eq!(project.steps(&["--refresh"]), all_updated);
    project.apply(&["up", "--refresh"]);
    assert_eq!(aws.stages(), "two two two two two");

    // Another stack adopts the objects, and the first forgets them.
    let ids = NAMES.map(|name| aws.id(name));
    let importing = NAMES.iter().zip(&ids).fold(second.clone(), |program, (name, id)| {
        program.replace(
            &format!("\n      {name}:\n"),
            &format!("\n      {name}:\n        options: {{ import: {id} }}\n"),
        )
    });
    project.app.ok(&["stack", "rm", "dev", "--force", "--yes"]);
    project.app.ok(&["stack", "init", "heir"]);
    project.program(&importing);
    project.apply(&["up"]);
    assert_eq!((NAMES.map(|name| aws.id(name)), aws.counts()), (ids, "1 1 1 1 1".into()));
    project.program(&second);
    project.assert_settled();

    project.apply(&["destroy"]);
    assert_eq!(aws.counts(), "0 0 0 0 0");
}

#[test]
#[ignore = "needs the AWS provider and moto: run scripts/terraform-stories"]
fn a_group_with_inline_and_standalone_rules_keeps_its_ports() {
    let aws = Aws::start();
    let project = &aws.project;
    project.program(GROUP);
    project.apply(&["up"]).says("ingresses");
    for command in [&["up"][..], &["up", "--refresh"], &["refresh"], &["up"], &["up", "--refresh"]] {
        project.apply(&[command, &["--skip-preview"]].concat());
        assert_eq!(aws.open_ports(), "22 80 443", "after {command:?}");
    }

    project.program(&GROUP.replace("stage: one", "stage: two"));
    project.apply(&["up"]);
    assert_eq!(project.app.resource("group")["outputs"]["tags"]["stage"], "two");
    assert_eq!(aws.open_ports(), "22 80 443");

    // A new inline list would be the whole list.
    project.program(&GROUP.replace("fromPort: 22, toPort: 22", "fromPort: 23, toPort: 23"));
    project.app.fails(&["up", "--yes", "--skip-preview"]).says("ingresses");
    assert_eq!(aws.open_ports(), "22 80 443");
    project.apply(&["destroy"]);
}

#[test]
#[ignore = "needs the AWS provider, moto and OpenTofu: run scripts/terraform-stories"]
fn what_opentofu_made_is_imported_from_its_state_with_no_change() {
    let aws = Aws::start();
    let (project, app) = (&aws.project, &aws.project.app);
    aws.ask("__import__('zipfile').ZipFile('function.zip', 'w').writestr('main.py', 'handle = print')");
    app.write("main.tf", include_str!("clouds/estate.tf"));
    let tofu = |arguments: &[&str]| {
        app.spawn(app.command(tools("opentofu").join("bin/tofu"), arguments)).wait().succeeded().stdout
    };
    tofu(&["init", "-plugin-dir", tools("terraform-aws").join("plugins").to_str().unwrap()]);
    tofu(&["apply", "-auto-approve"]);
    let secret = tofu(&["output", "-raw", "secret"]);

    let import = ["import", "--from", "terraform", "-", "--protect=false", "--out", "code.yaml", "--yes"];
    let run = app.feed(&import, &app.read("terraform.tfstate")).succeeded();
    let code = project.take_imported_code();
    assert!(code.contains("value: ${robotIamAccessKey.secret}") && code.contains(r#"functionName: "story""#));
    assert!(!["ingresses", "inlinePolicies", "tagsAll"].iter().any(|repeat| code.contains(repeat)), "{code}");
    let written = [&code, &run.text(), &app.read("Pulumi.dev.yaml"), &format!("{:?}", app.resources())];
    assert!(!written.iter().any(|text| text.contains("swordfish") || text.contains(&secret)));
    assert!(app.resource("function")["dependencies"].to_string().contains(&app.urn("read")));
    project.assert_settled();

    project.program(&code.replace(r#"stage: "one""#, r#"stage: "two""#));
    assert_eq!(project.steps(&[]), ["update group", "update main"]);
    app.up();
    assert_eq!(aws.open_ports(), "80 443");
    project.apply(&["destroy", "--skip-preview"]);
    assert_eq!(aws.counts(), "0 0 0 0 0");
}
