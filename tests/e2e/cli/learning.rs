//! `explain`, `about`, `completions` and `stack graph`.

use super::{bare_project, pets};
use crate::harness::App;

#[test]
fn a_code_is_explained_and_a_misspelt_one_corrected() {
    let app = App::empty();
    insta::assert_snapshot!(format!(
        "{}\n{}",
        app.ok(&["explain", "no-project"]),
        app.fails(&["explain", "stack-lockd"])
    ));
}

#[test]
fn about_reports_what_it_finds_even_in_a_broken_project() {
    let app = bare_project();
    let found = app.json(&["about", "--json"]);
    assert_eq!([&found["runtime"], &found["stack"]], ["yaml", "organization/app/dev"]);
    assert!(found["runtimes"]["python3"].as_str().unwrap().starts_with("Python 3"));
    app.write("Pulumi.yaml", "name: [");
    app.ok(&["about"]).says("not valid YAML");
}

#[test]
fn bash_completes_commands_and_flags() {
    let app = App::empty();
    app.write("completions", &app.ok(&["completions", "bash"]).stdout);
    let script = r#". ./completions; COMP_WORDS=(plumb stack res); COMP_CWORD=2; _plumb plumb res stack; echo "${COMPREPLY[@]}""#;
    assert_eq!(app.spawn(app.command("bash", &["-c", script])).wait().stdout, "restore\n");
}

#[test]
fn the_graphs_format_follows_the_files_name() {
    let app = pets();
    app.ok(&["stack", "graph"]).says("digraph").says("kitten");
    app.ok(&["stack", "graph", "stack.mmd"]);
    assert!(app.read("stack.mmd").starts_with("flowchart"));
}
