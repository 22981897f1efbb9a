//! `plugin` and `install`.

use serde_json::json;

use super::names;
use crate::harness::App;

const USES_LAB: &str = "name: app\nruntime: yaml\nresources:\n  a: {type: 'lab:index:Thing'}\n";

/// The lab's plugin in a folder of its own, and not on the PATH.
fn with_unlisted_lab(project_file: &str) -> App {
    let mut app = App::new(project_file);
    app.install_lab();
    std::fs::rename(app.root().join("bin"), app.root().join("built")).unwrap();
    app
}

#[test]
fn a_plugin_is_installed_used_listed_and_removed() {
    let app = with_unlisted_lab(USES_LAB);
    for version in ["1.0.0", "v2.1.0"] {
        app.ok(&["plugin", "install", "resource", "lab", version, "--file", "../built"]);
    }
    app.up();
    app.fails(&["plugin", "rm", "resource", "lab"]).says("--yes");
    app.ok(&["plugin", "rm", "resource", "lab", ">=0.5.0 <2.0.0", "--yes"]);
    let listed = app.json(&["plugin", "ls", "--json"]);
    assert_eq!(
        [&listed[0]["name"], &listed[0]["version"], &listed[1]],
        [&json!("lab"), &json!("2.1.0"), &json!(null)]
    );
}

#[test]
fn a_project_can_point_at_a_plugin_beside_it() {
    for pointer in ["plugins:\n  providers: [{name: lab, path: ../built}]", "packages:\n  lab: ../built"] {
        let app = with_unlisted_lab(&format!("{USES_LAB}{pointer}\n"));
        app.ok(&["install"]);
        app.up();
        assert_eq!(names(&app), ["a"]);
    }
}

#[test]
fn install_downloads_nothing_for_the_built_in_providers() {
    let app = App::node("node", "index.js");
    app.ok(&["install", "--no-dependencies"]);
    assert_eq!(app.json(&["plugin", "ls", "--json"]), json!([]));
}
