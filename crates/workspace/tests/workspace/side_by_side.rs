use std::path::PathBuf;
use std::sync::Arc;

use plumb_core::Value;
use plumb_engine::Operation;
use plumb_workspace::{RunOptions, Settings, Unattended, Workspace};
use serde_json::json;

/// Each command waits until the other stack's has started, so neither ends unless both run at once.
const PROGRAM: &str = r#"
runtime: yaml
config: {token: {type: string, secret: true}}
resources:
  meet:
    type: command:local:Command
    properties:
      create: touch ../$ME.here; for _ in $(seq 600); do [ -e ../$OTHER.here ] && printf "$ME in $(basename $PWD)" && exit; sleep 0.1; done; false
outputs: {said: "${meet.stdout}", token: "${token}"}
"#;

async fn deploy(root: PathBuf, me: &str, other: &str) -> serde_json::Value {
    let variables = [("ME", me), ("OTHER", other), ("PULUMI_CONFIG_PASSPHRASE", me)];
    let environment = crate::environment(&root, me).with_all(variables);
    std::fs::write(environment.absolute("Pulumi.yaml"), format!("name: {me}{PROGRAM}")).unwrap();
    let stack = Workspace::open(environment, Settings::default()).unwrap().stack("dev").await.unwrap();
    stack.create(None).await.unwrap();
    stack.set_config("token", format!("token of {me}"), true).await.unwrap();
    let outcome = stack.apply(RunOptions::new(Operation::Update), Arc::new(Unattended)).await.unwrap();
    assert!(outcome.succeeded(), "{:?}", outcome.errors);
    Value::from(outcome.outputs()).to_revealed_json()
}

#[tokio::test(flavor = "multi_thread")]
async fn two_stacks_update_at_once_with_their_own_variables_and_passphrases() {
    let root = tempfile::tempdir().unwrap();
    let both = [("east", "west"), ("west", "east")]
        .map(|(me, other)| tokio::spawn(deploy(root.path().into(), me, other)));
    for (task, me) in both.into_iter().zip(["east", "west"]) {
        assert_eq!(
            task.await.unwrap(),
            json!({ "said": format!("{me} in {me}"), "token": format!("token of {me}") })
        );
    }

    let as_west = crate::environment(root.path(), "east").with("PULUMI_CONFIG_PASSPHRASE", "west");
    let stack = Workspace::open(as_west, Settings::default()).unwrap().stack("dev").await.unwrap();
    let refused = stack.apply(RunOptions::new(Operation::Destroy), Arc::new(Unattended)).await.err().unwrap();
    assert!(refused.message.contains("passphrase"), "{refused:?}");
    assert!(!stack.stored.is_locked().await.unwrap());
}
