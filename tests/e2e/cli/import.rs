//! `import`, and that the code it prints can be pasted.

use serde_json::json;

use super::{bare_project, lab_app, names};
use crate::harness::{App, Lab};

fn with_objects(app: &mut App) -> Lab {
    let lab = app.install_lab();
    let pod = json!({"containers": [{"image": "web", "limits": {"cpu": "1"}}, {"image": "log"}]});
    lab.tamper(
        "web-1",
        json!({"value": "costs ${5} \"each\"\n", "pod": pod, "tags": {"costCentre": "7", "a.b": "c"}}),
    );
    lab.tamper("gke", json!({"nodeConfig": {"serviceAccount": "nodes", "spot": true}}));
    app.write(
        "import.json",
        r#"{"resources": [
            {"type": "lab:index:Thing", "name": "web server", "id": "web-1"},
            {"type": "lab:index:Cluster", "name": "default", "id": "gke", "parent": "web server"}
        ]}"#,
    );
    lab
}

#[test]
fn the_printed_yaml_describes_the_objects_as_they_are() {
    let mut app = bare_project();
    let lab = with_objects(&mut app);
    app.ok(&["import", "--file", "import.json", "--yes", "--out", "code.yaml"]);
    app.write("Pulumi.yaml", &format!("name: app\nruntime: yaml\n{}", app.read("code.yaml")));
    app.ok(&["up", "--yes", "--expect-no-changes"]);
    assert_eq!((names(&app), lab.calls()), (vec!["default".to_owned(), "web server".to_owned()], vec![]));
    app.fails(&["destroy", "--yes"]).says("protected");
}

#[test]
fn each_language_gets_its_own_spelling() {
    let mut app = bare_project();
    with_objects(&mut app);
    let code = ["nodejs", "python", "go"].map(|runtime| {
        app.write("Pulumi.yaml", &format!("name: app\nruntime: {runtime}\n"));
        app.ok(&["import", "--file", "import.json", "--preview-only", "--out", "code"]);
        app.read("code")
    });
    insta::assert_snapshot!(code.join("\n----\n"));
    assert_eq!(names(&app), [""; 0]);
}

#[test]
fn an_import_leaves_the_rest_of_the_stack_alone() {
    let (app, lab) = lab_app(
        r#"thing("a", Opts(provider=provider("east", region="east")), name="a"); pulumi.export("x", 1)"#,
    );
    app.up();
    lab.tamper("b", json!({}));
    let import =
        |name, id| ["import", "lab:index:Thing", name, id, "--provider", "east", "--protect=false", "--yes"];
    app.fails(&import("b", "missing")).says("missing");
    app.fails(&import("a", "b"));
    app.ok(&import("b", "b")).says("opts=pulumi.ResourceOptions(provider=east)");
    assert_eq!((names(&app), app.outputs()), (vec!["a".to_owned(), "b".to_owned()], json!({"x": 1})));
    assert_eq!(lab.calls(), ["create a"]);
}

#[test]
fn a_faulty_file_imports_nothing() {
    let app = bare_project();
    for (resources, cause) in [
        (r#"{"type": "a:b:C", "name": "x", "idd": "1"}"#, "unknown field `idd`"),
        (r#"{"type": "a:b:C", "name": "x"}"#, "has no id"),
        (r#"{"type": "a:b:C", "name": "x", "id": "1", "parent": "y"}"#, "no resource `y`"),
        (r#"{"name": "x", "parent": "y"}, {"name": "y", "parent": "x"}"#, "its own ancestor"),
    ] {
        app.write("import.json", &format!("\u{feff}{{\"resources\": [\r\n{resources}]}}"));
        app.fails(&["import", "--file", "import.json", "--yes"]).says(cause);
    }
}
