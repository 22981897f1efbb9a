//! Pulumi Cloud, played by the stand-in. Each case that writes state runs with and without its journal.

mod faults;
mod histories;
mod logins;

use std::sync::Arc;

use plumb_core::encrypted_parts::EncryptedParts;
use plumb_core::journal::Change;
use plumb_core::resource::Notes;
use plumb_core::snapshot::OperationKind;
use plumb_core::{Resource, Role, Urn, Value};
use plumb_state::{Backend, Keyring, Session, Stack, Tags, Update, UpdateResult, codes};
use plumb_teststores::Cloud;
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// One user's machine.
struct Machine {
    home: TempDir,
    variables: Vars,
    url: String,
}

impl Machine {
    fn new(cloud: &Cloud, user: usize) -> Self {
        let home = tempfile::tempdir().unwrap();
        let variables = [
            ("PULUMI_HOME", home.path().to_str().unwrap()),
            ("PULUMI_ACCESS_TOKEN", Cloud::TOKENS[user]),
            ("PLUMB_STORE_PATIENCE", "1"),
        ];
        Self {
            variables: variables.map(|(name, value)| (name.into(), value.into())).into(),
            home,
            url: cloud.url.clone(),
        }
    }

    fn environment(&self) -> plumb_base::Environment {
        plumb_base::Environment::empty(self.home.path()).with_all(&self.variables)
    }

    async fn open(&self) -> Result<Backend, plumb_core::Diagnostic> {
        open(&self.url, &self.variables, self.home.path().join("rescue")).await
    }

    async fn stack(&self) -> Hosted {
        let (backend, keyring) = (self.open().await.unwrap(), keyring_with(self.environment(), PASSPHRASE));
        keyring.trust(&backend);
        Hosted { stack: backend.stack(backend.parse_name("acme/dev", Some("app")).unwrap()), keyring }
    }

    /// The text of all that is kept for a later run.
    fn kept(&self) -> Vec<String> {
        let folders = std::fs::read_dir(self.home.path().join("rescue")).into_iter().flatten();
        let files = folders.flat_map(|folder| std::fs::read_dir(folder.unwrap().path()).unwrap());
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }
}

struct Hosted {
    stack: Stack,
    keyring: Keyring,
}

impl Hosted {
    /// With the stack `acme/app/dev`, whose key the service keeps.
    async fn new(options: serde_json::Value) -> (Cloud, Machine, Self) {
        let cloud = Cloud::start(options);
        let machine = Machine::new(&cloud, 0);
        let hosted = machine.stack().await;
        hosted.stack.create(Some(hosted.stack.backend_key().unwrap().provider())).await.unwrap();
        (cloud, machine, hosted)
    }

    async fn lock(&self) -> Session {
        self.stack.lock(NOW).await.unwrap()
    }

    async fn run(&self) -> Run {
        Run::with(self.lock().await, &self.keyring, self.stack.backend_key().unwrap()).await
    }

    async fn load(&self) -> plumb_core::Snapshot {
        self.stack.read().await.unwrap().snapshot(Some(&self.keyring)).await.unwrap()
    }

    async fn save(&self, snapshot: plumb_core::Snapshot, update: Update) {
        let mut session = self.lock().await;
        session.set_key(self.stack.backend_key().unwrap());
        session.finish(snapshot, update).await.unwrap();
    }
}

fn count(requests: &[(String, usize)], ending: &str) -> usize {
    requests.iter().filter(|(line, _)| line.ends_with(ending)).count()
}

#[tokio::test]
async fn a_stack_lives_and_goes() {
    for offered in [false, true] {
        let (cloud, machine, hosted) = Hosted::new(json!({ "journal": offered, "batches": offered })).await;
        let (stack, backend) = (&hosted.stack, hosted.stack.backend());
        failure(stack.create(None).await, codes::STACK_EXISTS);
        stack.set_tags(&Tags::from([("team".into(), "née".into())])).await.unwrap();
        let first_stamp = backend.stamps("acme").await.unwrap();

        let config = json!({ "app:size": "3", "app:key": { "secure": "AAAA" }, "app:list": [1, { "secure": "BBBB" }] });
        let mut update =
            Update { config: config.as_object().unwrap().clone(), ..Update::new("update", "first") };
        update.project.runtime = "yaml".into();
        let mut session = hosted.lock().await;
        let sink = session.announce(&update).await.unwrap().event_sink().unwrap();
        let mut run = Run::with(session, &hosted.keyring, stack.backend_key().unwrap()).await;
        run.create("a").await.unwrap();
        run.begin("b");
        run.journal.sync().await.unwrap();
        let colleague = Machine::new(&cloud, 1).stack().await;
        assert_eq!(colleague.load().await, run.snapshot(), "an intent is in the service before its call");
        assert!(failure(colleague.stack.lock(NOW).await, codes::STACK_LOCKED).notes[0].starts_with("ada "));
        assert_eq!(backend.stamps("acme").await.unwrap(), [(stack.name().clone(), None)]);
        (0..120).for_each(|_| sink(json!({ "timestamp": 1, "stdoutEvent": {} }).to_string()));
        sink(json!({ "timestamp": 1, "summaryEvent": { "resourceChanges": { "create": 1 } } }).to_string());
        let expected = run.snapshot();
        run.finish().await.unwrap();
        assert_eq!(colleague.load().await, expected);
        assert_ne!(backend.stamps("acme").await.unwrap(), first_stamp);
        let requests = cloud.set(json!({}));
        assert_eq!(
            (count(&requests, "journalentries") > 0, count(&requests, "checkpoint") > 0),
            (offered, !offered)
        );

        hosted.save(snapshot_of([thing("c")]), Update::new("edit", "")).await;
        hosted.save(snapshot_of([thing("d")]), Update::new("import", "")).await;
        let history = stack.history(0..usize::MAX).await.unwrap();
        let kinds: Vec<_> =
            history.iter().map(|entry| (entry.version, entry.kind.as_str(), entry.result)).collect();
        assert_eq!(
            kinds,
            [(3, "import"), (2, "edit"), (1, "update")].map(|(a, b)| (a, b, UpdateResult::Succeeded))
        );
        assert_eq!((&history[2].config, history[2].resource_changes["create"]), (&update.config, 1));
        assert_eq!(stack.history(1..2).await.unwrap(), history[1..2]);
        assert_eq!(
            stack.read_version(1).await.unwrap().snapshot(Some(&hosted.keyring)).await.unwrap(),
            expected
        );
        failure(stack.read_version(9).await, codes::VERSION_NOT_FOUND);

        let name = |text| backend.parse_name(text, Some("app")).unwrap();
        for other in ["one", "two"] {
            backend.stack(name(other)).create(None).await.unwrap();
        }
        failure(hosted.lock().await.rename(name("ada/prod")).await, codes::INVALID_STACK_NAME);
        hosted.lock().await.rename(name("acme/prod")).await.unwrap();
        let listed = backend.list(Some("app")).await.unwrap().into_iter();
        assert_eq!(
            listed.map(|name| backend.stack(name).label(Some("app"))).collect::<Vec<_>>(),
            ["acme/prod", "one", "two"]
        );
        let renamed = Hosted { stack: backend.stack(name("acme/prod")), keyring: hosted.keyring.clone() };
        assert_eq!(renamed.load().await.resources[0].inputs, thing("d").inputs);
        let tags = renamed.stack.tags().await.unwrap();
        assert_eq!((tags["team"].as_str(), tags["pulumi:runtime"].as_str()), ("née", "yaml"));
        renamed.lock().await.remove(false).await.unwrap();
        failure(renamed.stack.read().await, codes::STACK_NOT_FOUND);
        assert_eq!(machine.kept(), [""; 0]);
    }
}

#[tokio::test]
async fn secrets_go_in_batches_and_a_step_costs_the_same_in_a_large_stack() {
    let (cloud, _machine, hosted) = Hosted::new(json!({ "journal": true })).await;
    hosted
        .save(snapshot_of((0..300).map(|number| thing(&number.to_string()))), Update::new("edit", ""))
        .await;
    let mut run = hosted.run().await;
    let requests = cloud.set(json!({}));
    assert_eq!((count(&requests, "encrypt"), count(&requests, "decrypt")), (2, 1), "{requests:?}");
    run.create("new").await.unwrap();
    let sent: usize = cloud.set(json!({})).iter().map(|(_, size)| size).sum();
    assert!(sent < 3_000, "one step sent {sent} bytes, where the state has about 150,000");
    run.finish().await.unwrap();
    assert_eq!(count(&cloud.set(json!({})), "encrypt"), 0, "an unchanged secret keeps its ciphertext");
}

#[tokio::test]
async fn notes_survive_a_server_that_drops_unknown_fields() {
    for journal in [false, true] {
        let (_cloud, _machine, hosted) = Hosted::new(json!({ "journal": journal })).await;
        let mut noted = thing("a");
        *noted.notes = Notes {
            encrypted: Some(EncryptedParts {
                masked_id: Some("[secret]".into()),
                keys: vec!["password".into()],
            }),
            variables: Some([("AWS_PROFILE".into(), "00ff".into())].into()),
            unverified: true,
            unkept: [("password".into(), Value::secret("swordfish-a"))].into(),
            generated: vec!["name".into()],
            spare: true,
            failed: true,
            lost_before: vec!["size".into()],
            changed_settings: vec!["region".into()],
            maybe_shared: true,
            kept_since: Some("2026-01-02T03:04:05Z".into()),
            depends_on: vec!["acme/network/dev".into()],
        };
        noted.extra.insert("plumb".into(), json!({ "ofALaterRelease": 1 }));
        noted.extra.insert("stackTrace".into(), json!([{ "sourcePosition": "project:///main.py#1" }]));
        let mut run = hosted.run().await;
        let (entry, operation, resource) =
            (run.ledger.new_entry(), run.ledger.new_operation(), Arc::new(noted));
        run.record(vec![Change::Put { entry, resource: resource.clone() }]);
        run.record(vec![Change::Begin { operation, kind: OperationKind::Updating, resource }]);
        let expected = run.snapshot();
        run.finish().await.unwrap();
        assert_eq!(hosted.load().await, expected);
        hosted.run().await.finish().await.unwrap();
        assert_eq!(hosted.load().await, expected);
    }
}

#[tokio::test]
async fn environments_are_opened_and_checked() {
    let environments =
        json!({ "acme/default/base": { "a": 1, "b": 1 }, "acme/team/dev": { "b": { "fn::secret": "x" } } });
    let (_cloud, _machine, hosted) = Hosted::new(json!({ "environments": environments })).await;
    let (service, both) =
        (hosted.stack.backend().service().unwrap(), json!({ "imports": ["base", "team/dev"] }));
    let opened = service.open_environment("acme", &both).await.unwrap();
    assert_eq!((&opened["a"]["value"], &opened["b"]["secret"]), (&json!(1), &json!(true)));
    assert_eq!(service.check_environment("acme", &both, true).await.unwrap(), opened);
    assert_eq!(
        service.environment(["acme", "team", "dev"], Some("1")).open().await.unwrap()["b"],
        opened["b"]
    );
    let missing = service.open_environment("acme", &json!({ "imports": ["team/none"] })).await;
    assert!(failure(missing, codes::SERVICE_REFUSED).message.contains("team/none"));
}

#[tokio::test]
async fn an_environment_is_not_written_over_a_later_revision() {
    let (_cloud, _machine, hosted) = Hosted::new(json!({ "environments": { "acme/team/dev": {} } })).await;
    let environment = hosted.stack.backend().service().unwrap().environment(["acme", "team", "dev"], None);
    let (mut first, second) =
        (environment.read(false).await.unwrap(), environment.read(false).await.unwrap());
    first.text = "values: {a: 1}".into();
    environment.write(first).await.unwrap();
    failure(environment.write(second).await, codes::SERVICE_REFUSED);
    assert_eq!(environment.open().await.unwrap()["a"]["value"], 1);
}

#[tokio::test]
async fn a_reference_gets_plain_outputs_without_the_key_but_not_during_an_outage() {
    let (cloud, machine, hosted) = Hosted::new(json!({})).await;
    let mut root = Resource::new(Urn::root_stack("dev", "app"), Role::Component);
    root.outputs = [("plain".into(), "text".into()), ("secret".into(), Value::secret("swordfish"))].into();
    hosted.save(snapshot_of([root.clone()]), Update::new("edit", "")).await;
    let state = hosted.stack.read().await.unwrap();
    assert_eq!(state.reference_outputs(&hosted.keyring).await.unwrap(), (root.outputs, None));

    cloud.set(json!({}));
    let (outputs, why) =
        state.reference_outputs(&keyring_with(machine.environment(), PASSPHRASE)).await.unwrap();
    assert_eq!(
        outputs,
        [("plain".into(), "text".into()), ("secret".into(), Value::secret(Value::Unknown))].into()
    );
    assert_eq!(why.unwrap().code, codes::NOT_LOGGED_IN);
    assert_eq!(cloud.set(json!({})), [], "PULUMI_ACCESS_TOKEN goes to no host that only a state names");

    cloud.fail("decrypt", 503, 99);
    failure(state.reference_outputs(&hosted.keyring).await, codes::SERVICE_FAILED);
}
