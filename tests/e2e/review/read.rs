use insta::assert_snapshot;
use serde_json::json;

use super::deployed;

/// With `V` at 0 and then at 1, it changes a little of everything.
const SHOP: &str = r#"
    import json
    database = thing("database", Opts(delete_before_replace=True), name="db", zone=["east", "west"][V])
    thing("replica", name="replica", pin=database.id)
    site = group("site")
    env = [{"name": name, "value": name.lower()} for name in ["DEBUG", "HOST", "PORT"]][V:]
    keys = pulumi.Output.secret({"hushKey" + str(V): "hush-value"})
    thing("web", Opts(parent=site), name="web", extra={"env": env, "keys": keys})
    policy = {"Statement": [{"Sid": "Read", "Action": ["s3:Get"] + ["s3:Put"] * V + ["s3:List"]}]}
    thing("role", Opts(parent=site), name="role", value=json.dumps(policy))
    thing("boot", name="boot", value="".join("sleep 60\n" if V and n == 10 else f"echo {n}\n" for n in range(20)))
    thing(["logs", "audit"][V], name="logs")
    pulumi.export("database", database.id)
    pulumi.export("keys", keys)
"#;

#[test]
fn a_preview_in_each_form() {
    let (app, lab) = deployed(&format!("    V = 0{SHOP}"));
    app.lab_program(&format!("    V = 1{SHOP}"));
    let brief = app.ok(&["preview", "--markdown", "a.md", "--html", "a.html", "--save-plan", "a.json"]);
    let full = app.ok(&["preview", "--diff"]);
    assert_snapshot!("brief", brief);
    assert_snapshot!("full", full);
    assert_snapshot!("markdown", app.read("a.md"));

    let digest = app.json(&["preview", "--json"]);
    assert_eq!(
        digest["changeSummary"],
        json!({"replace": 2, "delete": 1, "update": 3, "create": 1, "same": 2})
    );
    let page = app.read("a.html");
    assert!(page.contains("extra.env[name=DEBUG]") && page.contains("<svg"));
    for text in [page, app.read("a.json"), digest.to_string()] {
        assert!(!text.contains("hush"), "{text}");
    }
    assert!(lab.calls().is_empty());
}

#[test]
fn drift_is_told_apart_and_has_an_exit_code() {
    let program = r#"thing("web", name="web", value="1", tags={"team": "%s"}); thing("disk", name="disk")"#;
    let (app, lab) = deployed(&program.replace("%s", "a"));
    let check = ["refresh", "--preview-only", "--detailed-exitcode"];
    app.ok(&check).says("No drift");

    let mut web = lab.objects()["web"].clone();
    web["value"] = "by hand".into();
    lab.tamper("web", web);
    assert_snapshot!("drift", app.run(&check));
    app.lab_program(&program.replace("%s", "b"));
    assert_snapshot!("drift_and_edit", app.run(&["preview", "--refresh", "--detailed-exitcode"]));
}

#[test]
fn a_failed_preview_has_another_exit_code_and_a_report_but_no_plan() {
    let (app, _) = super::lab_app(r#"thing("web", valeu=pulumi.Output.secret("hush"))"#);
    let run = app.run(&["preview", "--detailed-exitcode", "--markdown", "a.md", "--save-plan", "a.json"]);
    assert_snapshot!(format!("{run}--- a.md\n{}", app.read("a.md")));
    assert!(!app.dir().join("a.json").exists());
}

#[test]
fn a_delete_that_an_apply_may_prevent_is_uncertain() {
    let program = r#"thing("base", zone="%s").id.apply(lambda id: thing("late", name="late", value=id))"#;
    let (app, lab) = deployed(&program.replace("%s", "east"));
    app.lab_program(&program.replace("%s", "west"));
    app.ok(&["up", "--yes"]).says("?- late").says("1 delete is uncertain");
    assert!(lab.calls().contains(&"update late".to_owned()));
}
