//! `import --from terraform`, with the small providers. The AWS story has a state that OpenTofu wrote.

use serde_json::{Value as Json, json};

use super::Project;

const IMPORT: [&str; 6] = ["import", "--from", "terraform", "old.tfstate", "--out", "code.yaml"];

fn block(kind: &str, name: &str, alias: &str, instances: Json) -> Json {
    let source = match kind.split('_').next().unwrap() {
        "terraform" => "terraform.io/builtin/terraform".to_owned(),
        provider => format!("registry.opentofu.org/hashicorp/{provider}"),
    };
    let provider = format!(r#"provider["{source}"]{alias}"#);
    json!({"mode": "managed", "type": kind, "name": name, "provider": provider, "instances": instances})
}

fn pet(id: &str) -> Json {
    json!({"attributes": {"id": id, "length": 2, "separator": "-"}})
}

impl Project {
    fn write_state(&self, blocks: &[Json]) {
        let state = json!({"version": 4, "resources": blocks});
        self.app.write("old.tfstate", &format!("\u{feff}{state:#}").replace('\n', "\r\n"));
    }

    /// Makes the code that an import wrote the whole program.
    pub(super) fn take_imported_code(&self) -> String {
        let code = self.app.read("code.yaml");
        self.program(&code);
        code
    }
}

#[test]
fn objects_keep_their_dependencies_and_secrets_and_a_second_run_adds_only_what_is_new() {
    let project = Project::new("terraform", &["random"]);
    let app = &project.app;
    let path =
        json!([{"type": "get_attr", "value": "keepers"}, {"type": "index", "value": {"value": "token"}}]);
    let mut second = pet("calm-owl");
    second["attributes"]["keepers"] = json!({"first": "able-fox", "token": "swordfish-1"});
    second["sensitive_attributes"] = json!([path]);
    second["dependencies"] = json!(["random_pet.first", "terraform_data.hook"]);
    let mut blocks = vec![
        block("random_pet", "second", "", json!([second])),
        block("random_pet", "first", "", json!([pet("able-fox")])),
        block("terraform_data", "hook", "", json!([{"attributes": {}}])),
    ];
    project.write_state(&blocks);
    app.ok(&["config", "set", "secondKeepersToken", "in use"]);
    let (config, preview) =
        (app.read("Pulumi.dev.yaml"), app.ok(&[&IMPORT[..], &["--preview-only"]].concat()));
    assert_eq!((app.resources().len(), app.read("Pulumi.dev.yaml")), (0, config));

    let run = project.apply(&IMPORT);
    run.says("terraform_data.hook is part of Terraform itself");
    let code = project.take_imported_code();
    assert!(code.contains("first: ${first.id}"), "{code}");
    assert_eq!(app.resource("second")["dependencies"], json!([app.urn("first")]));
    assert_eq!(app.ok(&["config", "get", "secondKeepersToken"]).stdout, "in use\n");
    let written =
        [code, preview.text(), run.text(), app.read("Pulumi.dev.yaml"), json!(app.resources()).to_string()];
    assert!(!written.concat().contains("swordfish"));
    project.assert_settled();

    blocks[1]["instances"] = json!([pet("able-fox"), pet("other-cat")]);
    project.write_state(&blocks);
    let config = app.read("Pulumi.dev.yaml");
    project.apply(&IMPORT).says("the stack has 2 of the objects already");
    assert_eq!(
        (app.resource("first-2")["id"].as_str(), app.read("Pulumi.dev.yaml")),
        (Some("other-cat"), config)
    );
    project.take_imported_code();
    project.assert_settled();
}

#[test]
fn what_a_state_does_not_say_is_asked_for_before_anything_is_imported() {
    let project = Project::new("terraform", &["random", "local"]);
    let (app, import) = (&project.app, [&IMPORT[..], &["--yes"]].concat());
    let gone = json!({"attributes": {"id": "0", "filename": "gone.txt", "content": "x"}});
    for (other, remedy) in [
        (
            block("tls_private_key", "key", "", json!([pet("a")])),
            "add terraform-provider registry.opentofu.org/hashicorp/tls",
        ),
        (block("random_cat", "tom", "", json!([pet("a")])), "no type for random_cat.tom"),
        (block("local_file", "note", "", json!([gone])), "local_file.note was not found"),
        (block("random_pet", "far", ".west", json!([pet("a-b")])), "pulumi:providers:random named `west`"),
    ] {
        project.write_state(&[block("random_pet", "near", "", json!([pet("c-d")])), other]);
        app.fails(&import).says(remedy);
    }
    app.fails(&["import", "--from", "arm", "x", "--yes"]).says("`--from arm`");
    assert_eq!(app.resources().len(), 0);

    project.program("resources:\n  west: {type: 'pulumi:providers:random'}");
    app.up();
    app.ok(&import);
    assert!(app.resource("far")["provider"].as_str().unwrap().starts_with(&app.urn("west")));
    project.program(&format!("{}  west: {{type: 'pulumi:providers:random'}}", app.read("code.yaml")));
    project.assert_settled();
}
