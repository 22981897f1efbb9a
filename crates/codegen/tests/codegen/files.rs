use std::fs;

use plumb_codegen::{Files, Language};
use serde_json::json;

use crate::generate;

fn with_resource(name: &str) -> Files {
    generate(
        &json!({ "name": "p", "resources": { format!("p:index:{name}"): {} } }).to_string(),
        Language::Python,
    )
    .files
}

#[test]
fn a_new_generation_replaces_the_old_one_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let package = folder.path().join("pulumi_p");
    with_resource("Old").regenerate(folder.path()).unwrap();
    fs::write(package.join("mine.py"), "mine").unwrap();
    with_resource("New").regenerate(folder.path()).unwrap();
    assert_eq!(["old.py", "new.py", "mine.py"].map(|file| package.join(file).exists()), [false, true, true]);

    let error = with_resource("Mine").regenerate(folder.path()).unwrap_err();
    assert!(error.message.ends_with("mine.py exists, and Plumb will not overwrite it"), "{error}");
    assert_eq!(fs::read_to_string(package.join("mine.py")).unwrap(), "mine");
    assert!(package.join("new.py").exists());
}
