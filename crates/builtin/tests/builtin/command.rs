use std::time::Duration;

use plumb_core::value::{ArchiveSource, Asset, AssetSource};
use plumb_core::{Value, props};
use plumb_engine::Event;
use plumb_engine::provider::{CheckRequest, CreateRequest, Effect, Search};

use crate::harness::Fixture;

async fn command() -> Fixture {
    Fixture::of("command:local:Command").await
}

#[tokio::test]
async fn each_command_sees_the_output_of_the_one_before() {
    let it = command().await;
    let inputs = props! { "create": "echo one; echo; echo warned >&2" };
    let created = it.create(inputs.clone()).await.unwrap();
    assert_eq!(
        created.outputs,
        inputs.into_iter().chain(props! { "stdout": "one\n", "stderr": "warned" }).collect()
    );
    assert!(created.id.starts_with("it") && created.id.len() == 10);

    let inputs = props! {
        "update": "echo $PULUMI_COMMAND_STDOUT $PULUMI_COMMAND_STDERR",
        "delete": "echo $PULUMI_COMMAND_STDOUT > gone",
    };
    let updated = it.update(&created, inputs).await;
    it.delete(&updated).await;
    assert_eq!(std::fs::read_to_string(it.folder().join("gone")).unwrap(), "one warned\n");

    let blind = props! { "create": "echo \"[$PULUMI_COMMAND_STDOUT]\"", "addPreviousOutputInEnv": false };
    assert_eq!(it.update(&updated, blind).await.outputs["stdout"], "[]".into());
}

#[tokio::test]
async fn only_triggers_replace() {
    let it = command().await;
    let old = it.create(props! { "triggers": [1] }).await.unwrap();
    assert!(!it.diff(&old, props! { "triggers": [1] }).await.has_changes());
    assert_eq!(it.diff(&old, props! { "triggers": [2] }).await.replace_keys, ["triggers"]);
    let changed = it.diff(&old, props! { "triggers": [1], "create": "true" }).await;
    assert!(changed.has_changes() && !changed.replaces());
}

#[tokio::test]
async fn a_preview_runs_nothing_and_a_lost_create_cannot_be_found() {
    let it = command().await;
    let inputs = props! { "create": "touch ran" };
    let preview = it.provider.create(CreateRequest { preview: true, ..it.creation(&inputs) }).await.unwrap();
    assert!(preview.outputs["stdout"].is_unknown() && !it.folder().join("ran").exists());
    assert_eq!(it.provider.search(&it.urn, &inputs).await.unwrap(), Search::CannotTell);
}

#[tokio::test]
async fn the_run_function_takes_every_setting() {
    let it = command().await;
    std::fs::create_dir(it.folder().join("work")).unwrap();
    let arguments = props! {
        "command": "cat > in.txt; mkdir d; echo $WORD | tee d/out.txt", "interpreter": ["sh", "-ec"],
        "dir": "./work", "stdin": "abc", "environment": { "WORD": 5 },
        "assetPaths": ["*.txt"], "archivePaths": ["**", "!in.*"],
    };
    let result = it.provider.invoke("command:local:run", &arguments).await.unwrap().unwrap();
    assert_eq!(result["stdout"], "5".into());
    let hash = Some("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad".into());
    let asset = Value::Asset(Box::new(Asset { hash, source: AssetSource::Path("work/in.txt".into()) }));
    assert_eq!(result["assets"], Value::Object([("in.txt".into(), asset)].into()));
    let Value::Archive(archive) = &result["archive"] else { panic!("no archive") };
    assert!(matches!(&archive.source, ArchiveSource::Members(files) if files.keys().eq(["d/out.txt"])));
}

#[tokio::test]
async fn a_failure_shows_only_what_may_be_logged() {
    let it = command().await;
    let inputs = props! { "create": "echo $A; echo $B >&2; exit 3", "logging": "stderr",
    "environment": { "A": "private", "B": "reason" } };
    let error = it.create(inputs).await.unwrap_err();
    assert_eq!(error.effect, Effect::None);
    assert_eq!(error.diagnostic.message, "the `create` command failed with exit status: 3");
    assert_eq!(error.diagnostic.notes[1..], ["it printed:\nreason"]);
    assert!(matches!(&it.events.lock()[..], [Event::Status { message, .. }] if message == "reason"));

    let error = it.create(props! { "create": "true", "dir": "absent" }).await.unwrap_err();
    assert!(error.diagnostic.remedy.as_ref().unwrap().starts_with("create the folder"));
    assert_eq!(it.faults(props! { "logging": "all", "assetPaths": ["["] }).await.len(), 2);
}

#[tokio::test]
async fn output_that_repeats_a_secret_is_secret() {
    let it = command().await;
    let mut inputs = props! { "create": "echo token=$(cat); echo done >&2" };
    inputs.insert("stdin".into(), Value::secret("hunter2"));
    let outputs = it.create(inputs).await.unwrap().outputs;
    assert_eq!((&outputs["stdout"], &outputs["stderr"]), (&Value::secret("token=hunter2"), &"done".into()));
    assert!(outputs["stdin"].is_secret());
    assert!(!format!("{:?}", it.events.lock()).contains("hunter2"));
}

#[tokio::test]
async fn a_time_out_leaves_the_outcome_unknown() {
    let it = command().await;
    let inputs = props! { "create": "sleep 600" };
    let request = CreateRequest { timeout: Some(Duration::from_millis(50)), ..it.creation(&inputs) };
    assert_eq!(it.provider.create(request).await.unwrap_err().effect, Effect::Unknown);
}

#[tokio::test]
async fn huge_input_and_output_neither_block_nor_prevent_the_delete() {
    let it = command().await;
    let text = "x".repeat(1 << 20);
    let created =
        it.create(props! { "create": "cat", "delete": "touch gone", "stdin": text, "logging": "none" }).await;
    let created = created.unwrap();
    assert_eq!(created.outputs["stdout"].as_str().unwrap().len(), 1 << 20);
    it.delete(&created).await;
    assert!(it.folder().join("gone").exists());
}

#[tokio::test]
async fn a_background_process_serves_later_commands_until_the_run_ends() {
    let it = command().await;
    it.create(props! { "create": "mkfifo pipe; exec >/dev/null 2>&1; (echo served; sleep 600) >pipe &" })
        .await
        .unwrap();
    let reader = it.create(props! { "create": "cat pipe" });
    let closer = async {
        while !format!("{:?}", it.events.lock()).contains("served") {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        it.provider.close().await;
    };
    tokio::join!(reader, closer).0.ok();
    assert!(matches!(&it.events.lock()[..], [Event::Status { message, .. }] if message == "served"));
}

#[tokio::test]
async fn a_provider_that_the_plugin_recorded_stays_as_it_is() {
    let it = command().await;
    let old_inputs = &props! { "version": "1.2.1", "__pulumi-go-provider-version": "v1.5.0" };
    let inputs = &props! { "version": "1.2.1" };
    let request = CheckRequest { urn: &it.urn, old_inputs, inputs, seed: &[0; 32], autonaming: None };
    assert_eq!(&it.provider.check_config(request).await.unwrap().inputs, old_inputs);
}

#[tokio::test]
async fn a_command_is_stored_and_run_as_the_plugin_of_its_version_would() {
    let inputs = props! { "create": "echo $PULUMI_PROJECT $PULUMI_CONFIG" };
    let old =
        Fixture::at_version("command:local:Command", "1.0.1").await.create(inputs.clone()).await.unwrap();
    assert_eq!(
        (&old.outputs["stdout"], &old.outputs["addPreviousOutputInEnv"]),
        (&"app {}".into(), &true.into())
    );
    let newer = Fixture::at_version("command:local:Command", "1.1.1").await;
    assert_eq!(newer.check(&inputs).await.unwrap().inputs, inputs);
    assert!(!newer.diff(&old, inputs).await.has_changes());
}
