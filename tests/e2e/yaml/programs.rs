//! YAML programs against a provider plugin.

use serde_json::json;

use crate::harness::{App, unindent};

fn project(program: &str) -> String {
    format!("name: app\nruntime: yaml\n{}", unindent(program))
}

pub fn yaml(program: &str) -> App {
    App::new(&project(program))
}

#[test]
fn a_program_goes_through_its_whole_life() {
    let mut app = yaml(
        "
        config:
          zone: {type: string, default: a}
        variables:
          region: {fn::invoke: {function: lab:getRegion, return: region}}
        resources:
          west: {type: pulumi:providers:lab, defaultProvider: true, properties: {region: west}}
          app:
            type: lab:Thing
            properties: {name: app, needs: '${disk.id}', value: '${region}'}
          disk:
            type: lab:Thing
            properties: {name: 'disk-${zone}', zone: '${zone}'}
          seen: {type: lab:Thing, get: {id: '${app.id}'}}
        outputs:
          value: ${seen.value}
        ",
    );
    let lab = app.install_lab();
    app.ok(&["up", "--yes"]);
    assert_eq!(lab.calls(), ["create disk-a", "create app"]);
    assert_eq!(app.outputs(), json!({ "value": "west" }));
    assert_eq!(app.urn("disk"), "urn:pulumi:dev::app::lab:index:Thing::disk");
    assert_eq!(app.resource("app")["propertyDependencies"]["needs"], json!([app.urn("disk")]));
    app.ok(&["up", "--yes", "--expect-no-changes"]);

    lab.tamper("app", json!({ "needs": "disk-a", "value": "drifted", "region": "west" }));
    app.ok(&["refresh", "--yes"]);
    app.ok(&["config", "set", "zone", "b"]);
    app.up();
    assert_eq!(lab.calls(), ["create disk-b", "update app", "delete disk-a"]);
    assert_eq!(lab.objects()["app"]["value"], "west");

    app.ok(&["destroy", "--yes"]);
    assert_eq!(lab.calls(), ["delete app", "delete disk-b"]);
}

#[test]
fn default_providers_are_named_as_pulumi_names_them() {
    let app = yaml(
        "
        resources:
          pinned: {type: random:RandomPet, options: {version: 4.16.0}}
          follower: {type: random:RandomUuid}
          free: {type: command:local:Command}
        ",
    );
    app.up();
    let provider =
        |name| app.resource(name)["provider"].as_str().unwrap().rsplit("::").nth(1).unwrap().to_owned();
    assert_eq!(["pinned", "follower", "free"].map(provider), ["default_4_16_0", "default_4_16_0", "default"]);
}

#[test]
fn a_mistake_shows_its_place_and_deletes_nothing() {
    let app = yaml("resources:\n  pet: {type: random:RandomPet}");
    app.up();
    let mistakes = [
        ("resoures:\n  pet: {type: random:RandomPet}", "Pulumi.yaml:3:1", "did you mean `resources`?"),
        (
            "resources:\n  dog: {type: random:RandomPett}",
            "Pulumi.yaml:4:15",
            "did you mean `random:RandomPet`?",
        ),
        ("resources:\n  dog: {type: random:RandomPet, properties: {lenght: 3}}", "Pulumi.yaml:4", "`length`"),
    ];
    for (program, place, remedy) in mistakes {
        app.write("Pulumi.yaml", &project(program));
        app.fails(&["up", "--yes", "--skip-preview"]).says(place).says(remedy);
        app.resource("pet");
    }
}

#[test]
fn main_holds_the_program_and_another_stack_can_be_read() {
    let app = yaml("main: infra");
    app.write("infra/Main.yaml", "outputs: {plain: {fn::readFile: note}, hidden: {fn::secret: hush}}");
    app.write("infra/note", "beside it");
    app.up();
    app.ok(&["stack", "init", "reader"]);
    let reader = "
        resources:
          dev: {type: pulumi:pulumi:StackReference, properties: {name: organization/app/dev}}
        outputs: {plain: '${dev.outputs.plain}', hidden: '${dev.outputs.hidden}'}
    ";
    app.write("infra/Main.yaml", &unindent(reader));
    app.up();
    assert_eq!(
        app.json(&["stack", "output", "--json"]),
        json!({ "plain": "beside it", "hidden": "[secret]" })
    );
}
