//! Flags and variables whose misreading would cost resources.

use super::{names, pets};

#[test]
fn a_slip_in_a_flag_or_a_variable_loses_nothing() {
    let mut app = pets();
    app.fails(&["destroy", "--yes", "--stack", ""]);
    app.fails(&["destroy", "--yes", "--yes=false"]).says("--yes");
    app.fails(&["up", "--yes", "--config-file", "dve.yaml", "--config", "a=b"])
        .says("no config file dve.yaml");

    app.set_env("PULUMI_OPTION_YES", "1");
    app.set_env("PULUMI_OPTION_REFRESH", "1");
    app.fails(&["destroy", "--yes=false"]).says("--yes");
    app.set_env("PULUMI_OPTION_EXCLUDE", r#"**::cat,"**::key""#);
    let secret = app.outputs()["key"].as_str().unwrap().to_owned();
    let logged = app.ok(&["-v", "destroy"]);
    assert!(logged.stderr.contains("kitten") && !logged.text().contains(&secret), "{logged}");
    assert_eq!(names(&app), ["cat", "key"]);

    app.unset_env("PULUMI_OPTION_EXCLUDE");
    app.write("shared.yaml", &app.read("Pulumi.dev.yaml"));
    app.ok(&["destroy", "--remove", "--config-file", "shared.yaml", "--logtostderr", "-v", "3"]);
    assert!(app.dir().join("shared.yaml").exists());
}
