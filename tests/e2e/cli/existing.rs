//! Taking over what is there already: objects that no stack has, and states from old releases of Pulumi.

use serde_json::json;

use super::{CHECKPOINT, lab_app, names};

#[test]
fn an_object_is_adopted_only_on_request_and_after_a_preview_of_its_differences() {
    let (app, lab) = lab_app(r#"thing("a", name="taken", value="old")"#);
    app.up();
    app.ok(&["state", "delete", "a"]);
    app.lab_program(r#"thing("a", name="taken", value="new")"#);
    app.fails(&["up", "--yes", "--skip-preview"]).says("already exists");
    lab.calls();
    app.fails(&["up", "--yes", "--skip-preview", "--adopt", "a"]).says("only after a preview");
    app.ok(&["preview", "--adopt", "a"]).says(r#""old" → "new""#);
    assert_eq!((lab.calls(), names(&app)), (vec![], vec![]));
    app.ok(&["up", "--yes", "--adopt", "**::a"]);
    assert_eq!(lab.calls(), ["update taken"]);
    app.ok(&["preview", "--expect-no-changes"]);
}

#[test]
fn the_objects_of_a_version_1_checkpoint_get_the_providers_of_the_config() {
    let (app, lab) = lab_app(r#"thing("b", name="b", needs=thing("a", name="a").id)"#);
    app.ok(&["config", "set", "lab:region", "west"]);
    app.up();
    let mut resources = app.resources();
    resources.retain(|resource| resource["type"] != "pulumi:providers:lab");
    for resource in &mut resources {
        let known = ["urn", "custom", "id", "type", "inputs", "outputs", "parent", "dependencies"];
        resource.as_object_mut().unwrap().retain(|key, _| known.contains(&key.as_str()));
    }
    let old = json!({ "version": 1, "checkpoint": { "stack": "dev", "latest": { "resources": resources } } });
    app.write(CHECKPOINT, &old.to_string());
    lab.calls();
    app.ok(&["up", "--yes", "--expect-no-changes"]);
    assert_eq!(lab.calls(), [""; 0]);
    assert!(app.resource("a")["provider"].as_str().unwrap().contains("pulumi:providers:lab::default"));

    app.write(CHECKPOINT, &old.to_string());
    app.ok(&["destroy", "--yes", "--skip-preview"]);
    assert_eq!(lab.calls(), ["delete b", "delete a"]);
    assert!(lab.objects().is_empty());
}
