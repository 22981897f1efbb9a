use insta::assert_snapshot;

use super::deployed;

#[test]
fn an_update_deletes_nothing_that_its_preview_did_not_show() {
    let (app, lab) = deployed(r#"thing("a", name="a")"#);
    app.lab_program(r#"if pulumi.runtime.is_dry_run(): thing("a", name="a")"#);
    assert_snapshot!(app.fails(&["up", "--yes"]));
    assert!(lab.calls().is_empty());
    app.up();
    assert_eq!(lab.calls(), ["delete a"]);
}

#[test]
fn an_update_replaces_nothing_that_its_preview_did_not_show() {
    let (app, lab) = deployed(r#"thing("a", name="a", zone="east")"#);
    app.lab_program(
        r#"thing("a", name="a", value="1", zone="east" if pulumi.runtime.is_dry_run() else "west")"#,
    );
    assert_snapshot!(app.fails(&["up", "--yes"]));
    assert!(lab.calls().is_empty());
}

#[test]
fn unknowns_that_resolve_as_previewed_raise_no_alarm() {
    let program = r#"
        first = thing("first", Opts(delete_before_replace=True), zone="%s")
        last = thing("last", zone="%s")
        thing("pinned", pin=first.id)
        thing("far", pin=thing("near", pin=last.id).id, needs=last.id)
    "#;
    let (app, _) = deployed(&program.replace("%s", "east"));
    app.lab_program(&program.replace("%s", "west"));
    app.ok(&["preview", "--save-plan", "plan.json"]);
    app.ok(&["up", "--yes", "--plan", "plan.json"]).says("Update done: 5 replaced");
    app.ok(&["destroy", "--yes"]);
}

#[test]
fn a_saved_plan_holds_across_a_review() {
    let (app, lab) = deployed(r#"thing("a", name="a", value="1"); thing("b", name="b")"#);
    let reviewed = r#"thing("a", name="a", value="2"); thing("b", name="b"); thing("c")"#;
    app.lab_program(reviewed);
    app.ok(&["preview", "--save-plan", "plan.json"]);
    let apply = ["up", "--yes", "--skip-preview", "--plan", "plan.json"];

    app.lab_program(r#"thing("a", name="a", value="3"); thing("c")"#);
    assert_snapshot!("edited", app.fails(&apply));
    assert!(lab.calls().is_empty());

    app.lab_program(reviewed);
    app.ok(&apply);
    let generated = app.resource("c")["id"].to_string();
    assert!(app.read("plan.json").contains(&generated), "{generated}");
    assert_snapshot!("used_up", app.fails(&apply));
    app.fails(&["up", "--yes", "--plan", "Pulumi.yaml"]).says("error[invalid-plan]");
}
