//! Charts and groups of manifests on the published Python SDK, which registers neither with its inputs.

use super::fixture::Kube;
use super::helm::write_chart;
use super::manifests::manifest;
use crate::harness::{App, unindent};

/// Without the launcher's patches, Python hides as much as Go and .NET do.
fn program(is_patched: bool, source: &str) -> Kube {
    let mut kube = Kube::around(App::python("kubernetes-python"));
    kube.app.set_env("PLUMB_NO_SDK_PATCHES", (!is_patched).to_string());
    kube.write("__main__.py", &format!("import pulumi, pulumi_kubernetes as k8s\n{}", unindent(source)));
    kube
}

#[test]
fn a_secret_that_the_program_makes_stays_secret_in_a_v3_chart() {
    for is_patched in [true, false] {
        let kube = program(
            is_patched,
            r#"
            values = {"greeting": "open-hello", "deep": [{"word": pulumi.Output.secret("hunter2-plain")}]}
            namespace = pulumi.Config("kubernetes").require("namespace")
            k8s.helm.v3.Chart("three", k8s.helm.v3.LocalChartOpts("./chart", namespace=namespace, values=values))
            "#,
        );
        write_chart(&kube);
        let loud = manifest("loud").replace("café", "{{ upper (first .Values.deep).word }}");
        kube.write("chart/templates/loud.yaml", &loud);
        let (said, state) = (kube.up().text(), kube.ok(&["stack", "export"]).stdout);
        assert_eq!(kube.get("configmap/loud")["data"]["word"], "HUNTER2-PLAIN");
        assert!(!format!("{said}{state}").to_lowercase().contains("hunter2"), "{said}{state}");
        assert!(!state.contains("__given"), "{state}");
        assert_eq!(
            (state.contains("open-hello"), said.contains("counts as secret")),
            (is_patched, !is_patched),
            "{said}"
        );
        kube.is_settled();
    }
}

#[test]
fn one_pattern_of_a_group_that_matches_nothing_deletes_nothing() {
    for (is_patched, kind, refusal) in [
        (true, "list", "finds no manifest for `db/*.yaml`"),
        (true, "iter", "may only have missed its file"),
        (false, "list", "may only have missed its file"),
    ] {
        let group = format!(r#"k8s.yaml.ConfigGroup("group", files={kind}(["web/*.yaml", "db/*.yaml"]))"#);
        let kube = program(is_patched, &group);
        kube.write("web/web.yaml", &format!("{}\n---\n{}", manifest("web"), manifest("extra")));
        kube.write("db/db.yaml", &manifest("db"));
        kube.up();
        // An edit of a file that is still there is no slip.
        kube.write("web/web.yaml", &manifest("web"));
        kube.up();
        assert!(kube.get("configmap/extra").is_null());

        std::fs::remove_dir_all(kube.dir().join("db")).unwrap();
        kube.up_fails().says(refusal);
        assert!(kube.get("configmap/db").is_object());
        kube.ok(&["config", "set", "plumb:hiddenInputs", "warn"]);
        kube.up();
        assert!(kube.get("configmap/db").is_null());
    }
}
