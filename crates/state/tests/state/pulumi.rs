//! Pulumi itself reads what this crate writes, and the reverse.

use std::process::Command;

use plumb_core::value::json::Cipher;
use plumb_core::{Resource, Role, Urn, Value};
use plumb_state::{SecretsProvider, State, Update, codes};
use plumb_teststores::{Kind, VAULT_TOKEN, vault};
use serde_json::{Value as Json, json};

use crate::key_services::{AWS_KEYS, aws_key};
use crate::support::*;

struct Pulumi<'a>(&'a Site, &'a [(&'a str, &'a str)]);

impl Pulumi<'_> {
    fn attempt(&self, arguments: &str) -> Result<String, String> {
        let (site, home) = (self.0, self.0.home.path());
        std::fs::write(home.join("Pulumi.yaml"), "name: app\nruntime: python\n").unwrap();
        let mut command = Command::new(plumb_testkit::tools("pulumi").join("bin/pulumi"));
        command.args(arguments.split(' ')).arg("--non-interactive").current_dir(home).env_clear();
        command.envs(site.variables(self.1)).env("HOME", home).env("PULUMI_HOME", home).env("USER", "tester");
        command.env("PULUMI_BACKEND_URL", &site.place.url).env("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE);
        let output = command.env("PULUMI_SKIP_UPDATE_CHECK", "true").output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    fn run(&self, arguments: &str) -> String {
        self.attempt(arguments).unwrap()
    }

    fn json(&self, arguments: &str) -> Json {
        serde_json::from_str(&self.run(arguments)).unwrap()
    }

    fn config_file(&self) -> Json {
        plumb_project::yaml::to_json(
            &std::fs::read_to_string(self.0.home.path().join("Pulumi.dev.yaml")).unwrap(),
        )
        .unwrap()
    }
}

fn root(password: &str) -> Resource {
    let mut root = Resource::new(Urn::root_stack("dev", "app"), Role::Component);
    root.outputs.insert("password".into(), Value::secret(password));
    root
}

async fn take_turns(kind: Kind, variables: &[(&str, &str)]) {
    let site = Site::empty(kind);
    let (stack, pulumi) = (site.stack(variables).await, Pulumi(&site, variables));
    stack.create(Some(&provider())).await.unwrap();
    let mut noted = thing("a");
    noted.notes.unverified = true;
    save(&stack, snapshot_of([root("née"), noted])).await;
    assert_eq!(pulumi.json("stack history -s dev --json")[0]["result"], "succeeded");

    let held = stack.lock(NOW).await.unwrap();
    let delete = format!("state delete -s dev --yes {}", thing("a").urn);
    assert!(pulumi.attempt(&delete).unwrap_err().contains("the stack is currently locked by 1 lock(s)"));
    held.release().await.unwrap();
    // For this Pulumi decrypts the other resource, and writes it again.
    pulumi.run(&delete);
    assert_eq!(load(&stack).await, snapshot_of([root("née")]));
}

#[tokio::test]
async fn both_take_turns_in_a_folder() {
    take_turns(Kind::File, &[]).await;
}

#[tokio::test]
async fn both_take_turns_on_compressed_files_in_the_legacy_layout() {
    take_turns(
        Kind::File,
        &[("PULUMI_SELF_MANAGED_STATE_GZIP", "true"), ("PULUMI_DIY_BACKEND_LEGACY_LAYOUT", "1")],
    )
    .await;
}

#[tokio::test]
async fn both_take_turns_in_s3() {
    take_turns(Kind::S3, &[]).await;
}

#[tokio::test]
async fn both_take_turns_in_azure() {
    take_turns(Kind::Azure, &[]).await;
}

#[tokio::test]
async fn what_pulumi_makes_is_read_and_what_is_exported_pulumi_imports() {
    let site = Site::empty(Kind::File);
    let pulumi = Pulumi(&site, &[]);
    pulumi.run("stack init dev");
    pulumi.run("config set --secret password née");
    let (stack, config) = (site.stack(&[]).await, pulumi.config_file());
    let salt = config["encryptionsalt"].as_str().unwrap().into();
    let key = keyring().await.unlock(&SecretsProvider::Passphrase { salt }).await.unwrap();
    assert_eq!(key.decrypt(config["config"]["app:password"]["secure"].as_str().unwrap()).unwrap(), "née");

    let snapshot = snapshot_of([root("x"), thing("a")]);
    save(&stack, snapshot.clone()).await;
    std::fs::write(
        site.home.path().join("export.json"),
        stack.read().await.unwrap().export(None).await.unwrap(),
    )
    .unwrap();
    pulumi.run("stack import --file export.json");
    let shown = State::parse(pulumi.run("stack export --show-secrets").into(), "the export").unwrap();
    assert_eq!(shown.snapshot(None).await.unwrap(), snapshot);
    assert_eq!(load(&stack).await, snapshot);
}

#[tokio::test]
async fn a_journal_outlives_pulumis_cancel() {
    let (site, stack) = Site::new(Kind::File).await;
    let mut run = Run::start(&stack).await;
    run.create("a").await.unwrap();
    Pulumi(&site, &[]).run("cancel --yes -s dev");
    failure(run.create("b").await, codes::LOCK_LOST);
    failure(run.finish().await, codes::LOCK_LOST);
    stack.lock(NOW).await.unwrap().release().await.unwrap();
    assert_eq!(Pulumi(&site, &[]).json("stack export -s dev")["deployment"]["resources"][0]["id"], "id-a");
}

async fn share_a_key_service(url: &str, variables: &[(&str, &str)]) {
    let site = Site::empty(Kind::File);
    let (pulumi, keyring) = (
        Pulumi(&site, variables),
        keyring_with(plumb_base::Environment::empty("/").with_all(variables.iter().copied()), ""),
    );
    pulumi.run(&format!("stack init dev --secrets-provider {url}"));
    pulumi.run("config set --secret password theirs");
    let config = pulumi.config_file();
    let theirs = SecretsProvider::Cloud {
        url: url.into(),
        encrypted_key: config["encryptedkey"].as_str().unwrap().into(),
    };
    let secure = config["config"]["app:password"]["secure"].as_str().unwrap();
    assert_eq!(keyring.unlock(&theirs).await.unwrap().decrypt(secure).unwrap(), "theirs");

    let mut session = site.stack(&[]).await.lock(NOW).await.unwrap();
    session.set_key(keyring.new_cloud_key(url).await.unwrap());
    session.finish(snapshot_of([root("ours")]), Update::new("update", "")).await.unwrap();
    assert_eq!(pulumi.json("stack output --json --show-secrets"), json!({ "password": "ours" }));
}

#[tokio::test]
async fn both_use_the_keys_of_one_vault() {
    share_a_key_service(
        "hashivault://shared",
        &[("VAULT_SERVER_URL", &vault()), ("VAULT_SERVER_TOKEN", VAULT_TOKEN)],
    )
    .await;
}

#[tokio::test]
async fn both_use_the_keys_of_a_stand_in_for_aws() {
    share_a_key_service(&aws_key(), &AWS_KEYS).await;
}
