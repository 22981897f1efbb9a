//! The checkpoint's format, and the files around it.

use std::fs;

use plumb_core::package::Parameterization;
use plumb_core::{Resource, Urn, Value, props};
use plumb_state::{State, Update, codes};
use plumb_teststores::Kind;
use serde_json::{Value as Json, json};

use crate::support::*;

pub const EVERY_FIELD: &str = include_str!("fixtures/every-field.json");

fn stored(site: &Site) -> Json {
    serde_json::from_slice(&fs::read(site.checkpoint()).unwrap()).unwrap()
}

#[tokio::test]
async fn every_field_survives_an_update_known_or_not() {
    let (site, stack) = Site::new(Kind::File).await;
    let mut expected: Json = serde_json::from_str(EVERY_FIELD).unwrap();
    site.write("stacks/app/dev.json", format!("\u{feff}{}", EVERY_FIELD.replace('\n', "\r\n")));
    Run::start(&stack).await.finish().await.unwrap();
    let mut written = stored(&site);
    written.as_object_mut().unwrap().remove("plumbJournal");
    for key in ["time", "version", "magic"] {
        expected["checkpoint"]["latest"]["manifest"][key] =
            written["checkpoint"]["latest"]["manifest"][key].clone();
    }
    assert_eq!(written, expected, "that includes each ciphertext");
    let export: Json =
        serde_json::from_slice(&stack.read().await.unwrap().export(None).await.unwrap()).unwrap();
    assert_eq!(export["deployment"], expected["checkpoint"]["latest"]);
}

/// A note that had lost its meaning would still survive an update, as an unknown field does.
#[tokio::test]
async fn the_notes_of_the_first_release_keep_their_meaning() {
    let (site, stack) = Site::new(Kind::File).await;
    site.write("stacks/app/dev.json", EVERY_FIELD);
    let resources = load(&stack).await.resources;
    let notes: Vec<_> =
        resources.iter().map(|own| &*own.notes).filter(|own| **own != Default::default()).collect();
    let [first, second] = notes[..] else { panic!("{notes:?}") };
    assert!(first.spare && !first.unverified && second.unverified && !second.spare);
    assert_eq!(second.generated, ["name"]);
    assert!(matches!(second.unkept["password"], Value::Secret(_)));
}

#[tokio::test]
async fn in_versions_1_and_2_each_input_may_come_from_each_dependency() {
    let (a, b) = (thing("a").urn, thing("b").urn);
    let resources = json!([
        { "urn": a, "custom": true, "id": "1", "defaults": { "size": 1 }, "dependencies": null, "initErrors": null },
        { "urn": b, "custom": true, "id": "2", "inputs": { "size": 3, "needs": "1" }, "dependencies": [a] },
    ]);
    let deployment = json!({ "manifest": { "time": "2018-06-01T10:00:00-07:00" }, "resources": resources });
    for version in [1, 2] {
        let (site, stack) = Site::new(Kind::File).await;
        let file = json!({ "version": version, "checkpoint": { "stack": "dev", "latest": deployment } });
        site.write("stacks/app/dev.json", file.to_string());
        let export = json!({ "version": version, "deployment": deployment }).to_string();
        assert_eq!(
            State::parse(export.into(), "it").unwrap().snapshot(None).await.unwrap(),
            load(&stack).await
        );
        Run::start(&stack).await.finish().await.unwrap();
        let (written, edges) = (stored(&site), json!({ "size": [a], "needs": [a] }));
        let resources = &written["checkpoint"]["latest"]["resources"];
        assert_eq!((&written["version"], resources[0].get("defaults")), (&json!(3), None));
        assert_eq!(resources[1]["propertyDependencies"], edges);
    }
}

#[tokio::test]
async fn version_4_is_written_only_while_a_feature_needs_it() {
    let (site, stack) = Site::new(Kind::File).await;
    save(&stack, snapshot_of([Resource { taint: true, ..thing("a") }])).await;
    assert_eq!((&stored(&site)["version"], &stored(&site)["features"]), (&json!(4), &json!(["taint"])));
    save(&stack, snapshot_of([thing("a")])).await;
    assert_eq!((&stored(&site)["version"], stored(&site).get("features")), (&json!(3), None));
}

#[tokio::test]
async fn views_byte_strings_and_extensions_are_stored_as_pulumi_stores_them() {
    let (site, stack) = Site::new(Kind::File).await;
    let written = json!({ "name": "more", "version": "2.0.0", "value": "cmVjaXBl" });
    let extension: std::sync::Arc<_> =
        serde_json::from_value::<Parameterization>(written.clone()).unwrap().into();
    let provider = Resource {
        urn: Urn::from_parts("dev", "app", "pulumi:providers:base", "default"),
        extensions: std::collections::BTreeMap::from([(extension.key(), extension.clone())]).into(),
        ..thing("provider")
    };
    let owner = Resource {
        provider: provider.as_provider_ref(),
        extension_ref: Some(extension.key()),
        ..thing("owner")
    };
    let outputs = [("raw".into(), Value::Bytes(vec![0xff, 0]))].into();
    let view = Resource { view_of: Some(owner.urn.clone()), outputs, ..thing("view") };
    let snapshot = snapshot_of([provider, owner, view]);
    save(&stack, snapshot.clone()).await;

    let file = stored(&site);
    assert_eq!(file["features"], json!(["byteString", "extensionParameterization", "views"]));
    assert_eq!(
        file["checkpoint"]["latest"]["extensions"],
        json!({ "2c7e06726a3654ab61d265aa1ad223bbbcd23ddebf07ffff2ebf0fe18c6d513e": written })
    );
    assert!(file.to_string().contains(r#""value":"/wA=""#) && !file.to_string().contains("plumbExtensions"));
    assert_eq!(stack.read().await.unwrap().snapshot(Some(keyring().await)).await.unwrap(), snapshot);
}

#[tokio::test]
async fn what_cannot_be_read_is_named_left_alone_and_can_be_replaced() {
    let (site, stack) = Site::new(Kind::File).await;
    let with_resource =
        |resource: &str| format!(r#"{{"version":3,"checkpoint":{{"latest":{{"resources":[{resource}]}}}}}}"#);
    let deep = format!(
        r#"{{"urn":"urn:pulumi:a::b::c::d","inputs":{{"a":{}}}}}"#,
        "[".repeat(50_000) + &"]".repeat(50_000)
    );
    for (content, code, reason) in [
        (String::new(), codes::CORRUPT_STATE, "EOF"),
        (EVERY_FIELD[..500].into(), codes::CORRUPT_STATE, "EOF"),
        (r#"{"version":3}"#.into(), codes::CORRUPT_STATE, "neither"),
        (with_resource(r#"{"urn":"x"}"#), codes::CORRUPT_STATE, "resource 1"),
        (
            with_resource(r#"{"urn":"urn:pulumi:a::b::c::d","inputs":"hunter2"}"#),
            codes::CORRUPT_STATE,
            "expected a map",
        ),
        (with_resource("").replace("resources", "Resources"), codes::CORRUPT_STATE, "lower case"),
        (with_resource(&deep), codes::CORRUPT_STATE, "nested"),
        (r#"{"version":0,"checkpoint":{}}"#.into(), codes::UNSUPPORTED_STATE, "version 0"),
        (r#"{"version":5,"checkpoint":[]}"#.into(), codes::UNSUPPORTED_STATE, "version 5"),
        (
            r#"{"version":4,"features":["taint","snippets-prototype"],"checkpoint":{}}"#.into(),
            codes::UNSUPPORTED_STATE,
            ": \"snippets-prototype\"",
        ),
    ] {
        site.write("stacks/app/dev.json", &content);
        let mut session = stack.lock(NOW).await.unwrap();
        let message = failure(session.load(keyring().await).await, code).message.clone();
        assert!(
            message.contains(reason) && message.contains("dev.json") && !message.contains("hunter2"),
            "{message}"
        );
        session.release().await.unwrap();
        assert_eq!(fs::read_to_string(site.checkpoint()).unwrap(), content);
        save(&stack, snapshot_of([thing("a")])).await;
        assert_eq!(fs::read_to_string(site.path("stacks/app/dev.json.bak")).unwrap(), content);
    }
}

#[test]
fn the_packages_in_use_are_those_that_a_run_is_sure_to_start() {
    let urn = |package: &str| format!("urn:pulumi:dev::app::pulumi:providers:{package}::own");
    let secret = json!({ plumb_core::value::SIGNATURE_KEY: plumb_core::value::SECRET_SIGNATURE, "ciphertext": "v1:a:b" });
    let mut resources = Vec::new();
    for (package, inputs) in [
        ("used", json!({ "version": "1.2.3" })),
        ("unused", json!({})),
        ("condemned", json!({})),
        ("hidden", json!({ "pluginDownloadURL": secret })),
        ("last", json!({})),
    ] {
        let (kind, id) = (format!("pulumi:providers:{package}"), format!("id-{package}"));
        let delete = package == "condemned";
        resources.push(json!({ "urn": urn(package), "type": kind, "custom": true, "id": id, "inputs": inputs, "delete": delete }));
        let provider = (package != "unused").then(|| format!("{}::{id}", urn(package)));
        resources.push(
            json!({ "urn": thing(package).urn, "provider": provider, "inputs": { "looksLike": kind } }),
        );
    }
    let export = json!({ "version": 3, "deployment": { "resources": resources } });
    for text in [export.to_string(), format!("{export:#}")] {
        let state = State::parse(text.into(), "the export").unwrap();
        let names = |most| Vec::from_iter(state.packages_in_use(most).into_iter().map(|own| own.plugin));
        assert_eq!(names(8), ["used", "last"]);
        assert_eq!(names(3), ["used"]);
        assert_eq!(state.packages_in_use(1)[0].version.as_ref().unwrap().to_string(), "1.2.3");
    }
}

#[tokio::test]
async fn the_deepest_value_is_saved_journaled_and_loaded() {
    let (_site, stack) = Site::new(Kind::File).await;
    let mut resource = thing("deep");
    let deepest = (0..plumb_core::value::MAX_DEPTH).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    resource.inputs = [("plain".into(), deepest.clone()), ("secret".into(), Value::secret(deepest))].into();
    let mut run = Run::start(&stack).await;
    run.record(vec![plumb_core::journal::Change::Put {
        entry: plumb_core::journal::EntryId(0),
        resource: resource.clone().into(),
    }]);
    run.journal.sync().await.unwrap();
    assert_eq!(load(&stack).await, snapshot_of([resource.clone()]));
    run.finish().await.unwrap();
    assert_eq!(load(&stack).await, snapshot_of([resource]));
}

#[tokio::test]
async fn a_change_of_compression_leaves_one_checkpoint() {
    let (site, stack) = Site::new(Kind::File).await;
    for (variable, file, magic) in [
        ("PULUMI_DIY_BACKEND_GZIP", "dev.json.gz", 0x1f),
        ("PULUMI_SELF_MANAGED_STATE_ZSTD", "dev.json.zst", 0x28),
        ("NO_COMPRESSION", "dev.json", b'{'),
    ] {
        let mut run = Run::start(&site.stack(&[(variable, "true")]).await).await;
        run.create(file).await.unwrap();
        run.finish().await.unwrap();
        let mut files = site.files("stacks/app");
        files.retain(|path| path.extension().unwrap() != "bak");
        assert_eq!(files, [site.path("stacks/app").join(file)]);
        assert_eq!(fs::read(&files[0]).unwrap()[0], magic);
    }
    for version in 1..=3 {
        assert_eq!(stack.read_version(version).await.unwrap().resource_count().unwrap(), version);
    }
    let both = [("PULUMI_DIY_BACKEND_GZIP", "1"), ("PULUMI_DIY_BACKEND_ZSTD", "1")];
    failure(site.open(&site.place.url, &both).await, codes::INVALID_BACKEND);
}

#[tokio::test]
async fn backups_and_retained_checkpoints_follow_their_variables() {
    let (site, stack) = Site::new(Kind::File).await;
    save(&stack, snapshot_of([])).await;
    let counts = || (site.files("backups/app/dev").len(), site.files("stacks/app").len());
    assert_eq!(counts(), (1, 2));
    let variables =
        [("PULUMI_DISABLE_CHECKPOINT_BACKUPS", "1"), ("PULUMI_DIY_BACKEND_RETAIN_CHECKPOINTS", "1")];
    save(&site.stack(&variables).await, snapshot_of([])).await;
    assert_eq!(counts(), (1, 3));
    assert_eq!(stack.backend().list(None).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_layout_is_found_and_a_newer_one_refused() {
    let site = Site::empty(Kind::File);
    site.write("stacks/dev.json", r#"{"version":3,"checkpoint":{"stack":"dev"}}"#);
    let stack = site.stack(&[]).await;
    assert_eq!(stack.backend().list(Some("app")).await.unwrap(), [stack.name().clone()]);
    save(&stack, snapshot_of([thing("a")])).await;
    assert!(site.path("history/dev").is_dir() && !site.path("meta.yaml").exists());
    site.write("meta.yaml", "\u{feff}# née\r\nversion: 1\r\n");
    assert_eq!(site.stack(&[]).await.name().project(), Some("app"));
    site.write("meta.yaml", "version: 2\n");
    failure(site.open(&site.place.url, &[]).await, codes::UNSUPPORTED_STATE);
}

#[tokio::test]
async fn an_export_of_pulumi_cloud_is_encrypted_anew() {
    let (site, stack) = Site::new(Kind::File).await;
    let export = |form: &str| {
        let secret = json!({ "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", form: "\"swordfish\"" });
        let resource =
            json!({ "urn": thing("a").urn, "custom": true, "id": "1", "outputs": { "password": secret } });
        let service = json!({ "type": "service", "state": { "owner": "acme" } });
        let file = json!({ "version": 3, "deployment": { "secrets_providers": service, "resources": [resource], "later": 1 } });
        State::parse(file.to_string().into(), "export.json").unwrap()
    };
    let mut session = stack.lock(NOW).await.unwrap();
    let error =
        failure(session.import(&export("ciphertext"), keyring().await).await, codes::SECRETS_PROVIDER_FAILED);
    assert!(error.remedy.as_ref().unwrap().contains("--show-secrets"));
    let snapshot = session.import(&export("plaintext"), keyring().await).await.unwrap();
    session.set_key(key().await);
    session.finish(snapshot, Update::new("import", "")).await.unwrap();
    let latest = &stored(&site)["checkpoint"]["latest"];
    assert_eq!(latest["secrets_providers"], json!({ "type": "passphrase", "state": { "salt": SALT } }));
    assert!(latest["later"] == 1 && !latest.to_string().contains("swordfish"));
    assert_eq!(load(&stack).await.resources[0].outputs["password"], Value::secret("swordfish"));
}

#[tokio::test]
async fn a_resource_is_shown_as_pulumi_shows_it() {
    let resource = Resource { inputs: props! { "size": 3 }, ..thing("a") };
    let shown = plumb_state::resource_to_json(&resource, plumb_core::value::json::Secrets::Masked).unwrap();
    let expected = json!({
        "urn": resource.urn, "custom": true, "id": "id-a", "type": "lab:index:Thing",
        "inputs": { "size": 3 }, "outputs": { "size": 3, "password": "[secret]" },
    });
    assert_eq!(shown, expected);
}
