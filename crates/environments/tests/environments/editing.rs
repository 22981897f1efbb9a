//! Changes to an environment's file.

use plumb_environments::{EnvironmentFile, Setting};
use serde_json::json;

use crate::repository::{Backwards, Repository};

const TEXT: &str =
    "# Shared.\nencryptionsalt: right\nvalues:\n  host: a # the old one\n  typed:\n    fn::secret: 1$$2\n";

fn file(repository: &Repository) -> EnvironmentFile {
    EnvironmentFile::load(&repository.path("environments/main.yaml")).unwrap()
}

#[tokio::test]
async fn what_is_set_reads_back_and_no_secret_is_saved_in_the_clear() {
    let repository = Repository::new(&[("main", TEXT), ("base", "values: {z: 1}")]);
    let mut edited = file(&repository);
    for (path, text, setting) in [
        ("imports[0]", "base", Setting::Yaml),
        ("host", "b", Setting::Yaml),
        ("a.account", "012345671234", Setting::Yaml),
        ("a.cut", "x #y", Setting::Yaml),
        ("a.list", "[1, '${host}']", Setting::Yaml),
        ("a.text", "true", Setting::Text),
        ("a.script", "echo ${x} $$", Setting::Verbatim),
        ("a.password", "pa$${ss\nword", Setting::Secret),
    ] {
        edited.set(&path.parse().unwrap(), text, setting).unwrap();
    }
    assert!(edited.save().is_err(), "a secret is in the clear");
    edited.encrypt(&Backwards).unwrap();
    edited.save().unwrap();

    let saved = std::fs::read_to_string(edited.path()).unwrap();
    assert!(
        saved.starts_with("# Shared.\n")
            && saved.contains("host: b # the old one")
            && !saved.contains("word\""),
        "{saved}"
    );
    let a = json!({
        "account": "012345671234", "cut": "x #y", "list": [1, "b"], "text": "true", "script": "echo ${x} $$", "password": "pa$${ss\nword",
    });
    assert_eq!(repository.json().await.0, json!({"a": a, "host": "b", "typed": "1$2", "z": 1}));
    edited.decrypt(&Backwards).unwrap();
    let typed = [false, true].map(|show| edited.get(&"typed".parse().unwrap(), show).unwrap());
    assert_eq!(typed, ["[secret]", "1$2"].map(|own| json!({"fn::secret": own})));
}

#[test]
fn a_change_that_would_break_the_definition_is_not_saved() {
    let repository = Repository::new(&[("main", "values: {a: {fn::toJSON: 1}}")]);
    let mut edited = file(&repository);
    edited.set(&"a.b".parse().unwrap(), "1", Setting::Yaml).unwrap();
    assert!(edited.save().unwrap_err().message.contains("only key"));
    assert_eq!(std::fs::read_to_string(edited.path()).unwrap(), "values: {a: {fn::toJSON: 1}}");
}
