//! Config, variables and files.

use std::os::unix::fs::PermissionsExt;

use plumb_environments::{Exports, Masker, Mode, Value};
use plumb_project::{KeyPath, StackFile, config};
use serde_json::json;

use crate::repository::Repository;

#[tokio::test]
async fn a_stacks_config_lies_over_the_environments_and_secrets_keep_their_marks() {
    let secret = json!({"fn::fromJSON": {"fn::secret": "5432"}});
    let values = json!({"pulumiConfig": {"db": {"host": "shared", "port": secret, "tls": true}, "aws:region": "east"}});
    let value = Repository::of_values(values).open(Mode::Open).await.unwrap().value;
    let (stored, revealed) = Exports::of(&value).unwrap().config("app").unwrap();
    let own = StackFile::parse("a.yaml".as_ref(), "config: {db: {host: own}}", "app").unwrap().config;
    let db = KeyPath::parse("db", "app", false).unwrap();
    assert_eq!(own.over(revealed).get(&db), Some(&json!({"host": "own", "port": 5432, "tls": true})));
    assert!(config::is_secret(own.over(stored).get(&db).unwrap()));

    let twice = Value::from(&json!({"pulumiConfig": {"db": 1, "app:db": 2}}));
    assert!(Exports::of(&twice).unwrap().config("app").unwrap_err().message.contains("two spellings"));
}

#[tokio::test]
async fn files_are_private_and_are_removed() {
    let repository = Repository::of_values(json!({
        "environmentVariables": {"PORT": 80, "EMPTY": null, "KEY": "outranked", "LIST": [1]},
        "files": {"KEY": {"fn::fromBase64": "/wA="}},
    }));
    let exports = Exports::of(&repository.open(Mode::Open).await.unwrap().value).unwrap();
    assert_eq!(exports.warnings[0].message, "`environmentVariables.LIST` is a list, and so is not set");
    let (variables, files) =
        exports.write(&repository.environment.clone().with("TMPDIR", repository.path(""))).unwrap();
    assert_eq!((variables.len(), variables["PORT"].as_str(), variables["EMPTY"].as_str()), (3, "80", ""));
    let path = std::path::Path::new(&variables["KEY"]);
    assert_eq!(std::fs::read(path).unwrap(), [0xff, 0]);
    assert_eq!(
        [path, path.parent().unwrap()].map(|own| own.metadata().unwrap().permissions().mode() & 0o77),
        [0, 0]
    );
    drop(files);
    assert!(!path.parent().unwrap().exists());
}

#[test]
fn the_services_answer_keeps_its_marks() {
    let answer =
        json!({"a": {"value": {"b": {"value": [{"value": 1}]}}, "secret": true}, "c": {"unknown": true}});
    let value = Value::from_service(&answer);
    assert_eq!(value.to_json(), json!({"a": {"b": [1]}, "c": "[unknown]"}));
    assert_eq!(value.secrets().collect::<Vec<_>>(), ["1"]);
}

#[test]
fn a_secret_is_masked_line_by_line_wherever_the_output_is_cut() {
    let printed = b"key:\r\n  first-line\r\n  second\r\nabcdef \xff sec";
    for size in 1..printed.len() {
        let mut masker = Masker::new(["first-line\nsecond\n", "abcd", "cdef", "k"]).unwrap();
        let shown: Vec<_> =
            printed.chunks(size).chain([&[][..]]).flat_map(|piece| masker.push(piece)).collect();
        assert_eq!(shown, b"key:\r\n  [secret]\r\n  [secret]\r\n[secret] \xff sec", "{size}");
    }
    assert_eq!(Masker::new(["secret"]).unwrap().push(b"Go on? "), b"Go on? ");
}
