//! The commands of a project's first hour.

use rustix::process::Signal;

use super::{PETS, bare_project, names};
use crate::harness::{App, wait_until};

#[test]
fn a_git_repository_serves_as_a_template() {
    let app = App::empty();
    app.write("../template/Pulumi.yaml", &PETS.replace("name: app", "name: ${PROJECT}"));
    for words in ["init", "add .", "-c user.name=test -c user.email=test@example.test commit -m first"] {
        let arguments: Vec<_> = ["-C", "../template"].into_iter().chain(words.split(' ')).collect();
        app.spawn(app.command("git", &arguments)).wait().succeeded();
    }
    let url = format!("file://{}", app.root().join("template").display());
    app.ok(&["new", &url, "--name", "zoo", "--yes"]);
    assert!(app.read("Pulumi.yaml").starts_with("name: zoo\n") && !app.dir().join(".git").exists());
    app.ok(&["preview"]).says("kitten");
}

#[test]
fn a_package_is_described_and_a_policy_pack_started() {
    let app = bare_project();
    app.ok(&["package", "info", "random", "--resource", "RandomPet"]).says("separator");
    app.ok(&["policy", "new", "python", "--dir", "rules", "--generate-only"]);
    assert!(app.read("rules/PulumiPolicy.yaml").contains("python"));
}

#[test]
fn a_watch_outlasts_a_broken_program_and_applies_the_next() {
    let app = App::new(PETS);
    let watch = app.start(&["watch"]);
    watch.wait_to_hear("Watching for changes");
    app.write("Pulumi.yaml", "name: [");
    watch.wait_to_hear("not valid YAML");
    app.write("Pulumi.yaml", &PETS.replace("kitten", "puppy"));
    wait_until("the update", || names(&app) == ["cat", "key", "puppy"]);
    watch.signal(Signal::INT);
    watch.wait();
    app.ok(&["up", "--yes", "--expect-no-changes"]);
}
