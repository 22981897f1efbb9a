//! A stack that runs alone pulls nothing from under the others.

use plumb_teststores::{Kind, Place};

use super::{Repository, exits};
use crate::harness::App;

#[test]
fn an_object_stays_until_its_last_user_has_left() {
    let repo = Repository::new();
    repo.platform("vpc-1");
    repo.all("up --yes --skip-preview").succeeded();
    repo.lab.calls();
    exits(repo.one("network", "destroy --yes"), 1).says("cluster/dev").says("plumb:otherStacks");
    exits(repo.one("network", "stack rm --yes --force"), 1)
        .says("is used by cluster/dev")
        .says("plumb:otherStacks");
    let users = repo.one("network", "stack output --users").succeeded().stdout;
    assert_eq!(users, "OUTPUT  STACK        USED IN\nvpc     cluster/dev  nodes.needs\n");

    repo.platform("vpc-2");
    repo.one("network", "up --yes --skip-preview").succeeded().says("cluster/dev");
    assert_eq!(repo.lab.calls(), ["create vpc-2"]);
    let graph = "network/dev  ./network
cluster/dev  ./cluster  (stale)
    reads network/dev  (changed since: vpc)
apps/dev  ./apps
    reads cluster/dev
";
    assert_eq!(repo.run("stack graph --all").succeeded().stdout, graph);
    repo.run("stack graph --all --format dot").says("s0 -> s1 [color=red, label=\"vpc\"]");
    repo.run("stack graph --all --format mermaid").says("s0 ==>|\"vpc\"| s1");
    for project in ["cluster", "network"] {
        repo.one(project, "up --yes --skip-preview").succeeded();
    }
    assert_eq!(repo.lab.calls(), ["update nodes", "delete vpc-1"]);
}

fn pet(repo: &Repository, name: &str, prefix: &str, rest: &str) {
    let resources =
        format!("resources: {{pet: {{type: 'random:RandomPet', properties: {{prefix: '{prefix}'}}}}}}");
    repo.project(name, "yaml", &format!("{resources}\noutputs: {{name: '${{pet.id}}'}}\n{rest}"));
}

fn reads(other: &str) -> String {
    format!("variables: {{theirs: {{fn::stackReference: [organization/{other}/dev, name]}}}}")
}

#[test]
fn a_user_is_found_behind_another_stack_or_a_declared_edge_and_a_mere_reader_blocks_nothing() {
    let repo = Repository::new();
    let holds = |value: &str| {
        format!(
            "resources: {{user: {{type: 'random:RandomPet', properties: {{keepers: {{it: '{value}'}}}}}}}}"
        )
    };
    pet(&repo, "source", "a", "");
    repo.project("relay", "yaml", &format!("{}\noutputs: {{name: '${{theirs}}'}}", reads("source")));
    repo.project("far", "yaml", &format!("{}\n{}", reads("relay"), holds("${theirs}")));
    repo.all("up --yes --skip-preview").succeeded();
    exits(repo.one("source", "destroy --yes"), 1).says("far/dev");

    let name = repo.one("source", "stack output name").succeeded().stdout;
    repo.project(
        "far",
        "yaml",
        &format!("config: {{'plumb:dependsOn': {{value: [source]}}}}\n{}", holds(name.trim())),
    );
    repo.one("far", "up --yes").succeeded();
    exits(repo.one("source", "destroy --yes"), 1).says("far/dev");
    repo.one("far", "destroy --yes").succeeded();
    repo.one("source", "destroy --yes --remove").succeeded();
}

#[test]
fn on_s3_the_copies_of_other_states_follow_the_backend() {
    let (place, mut app) = (Place::new(Kind::S3), App::empty());
    app.set_env("PULUMI_BACKEND_URL", &place.url);
    place.variables.iter().for_each(|(name, value)| app.set_env(name, value));
    let repo = Repository::on(app);
    pet(&repo, "source", "a", "");
    pet(&repo, "user", "b", "");
    repo.all("up --yes --skip-preview").succeeded();
    repo.one("source", "destroy --preview-only").succeeded();

    let user = "resources: {user: {type: 'random:RandomPet', properties: {keepers: {it: '${theirs}'}}}}";
    repo.project("user", "yaml", &format!("{}\n{user}", reads("source")));
    repo.one("user", "up --yes --skip-preview").succeeded();
    exits(repo.one("source", "destroy --preview-only"), 1).says("user/dev");

    let folder =
        repo.app.root().join("home/.pulumi/plumb/stacks").read_dir().unwrap().next().unwrap().unwrap().path();
    let copies: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    // One for each stack, as the outdated one is gone. A crash may cut them short.
    assert_eq!(copies.len(), 2);
    for copy in copies {
        let whole = std::fs::read_to_string(&copy).unwrap();
        std::fs::write(copy, &whole[..whole.len() / 2]).unwrap();
    }
    exits(repo.one("source", "destroy --preview-only"), 1).says("user/dev");
}
