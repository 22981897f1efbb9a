//! What `cargo install` needs of the repository.

use std::process::Command;

use plumb_testkit::checkout;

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
