//! What `cargo install` and GitHub Actions need of the repository.

use std::path::Path;
use std::process::Command;

use plumb_testkit::checkout;

use crate::harness::{App, PLUMB};

/// `cargo install --git URL` reads every manifest, in the workspace or not, and refuses to choose among binaries.
#[test]
fn only_the_root_package_has_a_binary() {
    let git = Command::new("git").args(["ls-files", "*Cargo.toml"]).current_dir(checkout()).output().unwrap();
    let manifests = String::from_utf8(git.stdout).unwrap();
    let has_binary = |manifest: &&str| {
        let path = checkout().join(manifest);
        let text = std::fs::read_to_string(&path).unwrap();
        let discovered = ["src/main.rs", "src/bin"].iter().any(|usual| path.with_file_name(usual).exists());
        text.contains("[[bin]]") || discovered && !text.contains("autobins = false")
    };
    assert_eq!(manifests.lines().filter(has_binary).collect::<Vec<_>>(), ["Cargo.toml"]);
}

/// `gh` is a stand-in that knows of one earlier comment, and notes what it is sent.
#[test]
fn the_action_previews_a_pull_request_and_updates_only_for_a_push_to_its_branch() {
    let mut app = App::new("name: app\nruntime: yaml\nresources:\n  pet: {type: 'random:RandomPet'}\n");
    app.add_to_path(Path::new(PLUMB).parent().unwrap());
    app.install_script("gh", r#"if [ "$2" = --paginate ]; then echo 7; else { echo "$@"; cat; } >sent; fi"#);
    let step = |script: &str, event: &str, branch: &str| {
        let mut command = app.command(checkout().join(".github/actions/deploy").join(script), &[]);
        command.env("RUNNER_TEMP", app.root()).env("GITHUB_STEP_SUMMARY", "summary.md");
        command.env("GITHUB_EVENT_NAME", event).env("GITHUB_REF", format!("refs/heads/{branch}"));
        command.envs([("DEPLOYED_BRANCH", "main"), ("GITHUB_SHA", "c0ffee"), ("MARK", "<!-- mark -->")]);
        command.envs([("GITHUB_REPOSITORY", "acme/shop"), ("PULL_REQUEST", "3")]);
        app.spawn(command).wait().succeeded()
    };

    step("deploy.sh", "pull_request", "main");
    step("comment.sh", "pull_request", "main");
    let (summary, sent) = (app.read("summary.md"), app.read("sent"));
    assert!(summary.contains("pet") && sent.ends_with(&format!("<!-- mark -->\n{summary}")), "{sent}");
    assert!(sent.contains("PATCH repos/acme/shop/issues/comments/7"), "{sent}");

    step("deploy.sh", "push", "topic");
    assert!(app.resources().is_empty());
    step("deploy.sh", "push", "main");
    assert_eq!(app.resource("pet")["custom"], true);
}
