//! Terraform providers under the whole binary. `scripts/terraform-stories` runs the three clouds.

mod aws;
mod azure;
mod google;
mod import;
mod small;

use std::net::{TcpListener, TcpStream};
use std::path::Path;

use plumb_testkit::{checkout, tools};

use crate::harness::{App, Run, Running, unindent, wait_until};

/// A YAML project whose providers come from a tool set, which is laid out as a mirror.
struct Project {
    app: App,
    header: String,
}

impl Project {
    fn new(set: &str, providers: &[&str]) -> Self {
        let declare = |name| {
            format!(
                "  {name}: {{ source: terraform-provider, parameters: [registry.terraform.io/hashicorp/{name}] }}\n"
            )
        };
        let header = format!(
            "name: app\nruntime: yaml\npackages:\n{}",
            providers.iter().map(declare).collect::<String>()
        );
        let mut app = App::empty();
        app.set_env("PLUMB_TERRAFORM_MIRROR", tools(set).join("plugins"));
        app.set_env("CHECKPOINT_DISABLE", "1");
        app.write("Pulumi.yaml", &header);
        app.ok(&["stack", "init", "dev"]);
        Self { app, header }
    }

    fn configure(&self, settings: &[(&str, &str)]) {
        for (key, value) in settings {
            self.app.ok(&["config", "set", "--plaintext", key, value]);
        }
    }

    fn program(&self, text: &str) {
        self.app.write("Pulumi.yaml", &format!("{}{}\n", self.header, unindent(text)));
    }

    /// Runs a command with `--yes`, which must succeed.
    #[track_caller]
    fn apply(&self, arguments: &[&str]) -> Run {
        self.app.ok(&[arguments, &["--yes"]].concat())
    }

    /// Asserts that the stack is as its program wants it, with and without a refresh.
    #[track_caller]
    fn assert_settled(&self) {
        self.app.ok(&["preview", "--expect-no-changes"]);
        assert_eq!(self.steps(&["--refresh"]), [""; 0]);
    }

    /// The steps that a preview plans, such as `update role`.
    #[track_caller]
    fn steps(&self, flags: &[&str]) -> Vec<String> {
        let preview = self.app.json(&[&["preview", "--json"], flags].concat());
        let steps = preview["steps"].as_array().into_iter().flatten();
        let steps = steps.map(|step| (step["op"].as_str().unwrap(), step["urn"].as_str().unwrap()));
        let changes = steps.filter(|(op, _)| !["same", "refresh", "read"].contains(op));
        let mut changes: Vec<_> =
            changes.map(|(op, urn)| format!("{op} {}", urn.rsplit("::").next().unwrap())).collect();
        changes.sort();
        // Drift is listed twice: as the refresh finds it, and as the update mends it.
        changes.dedup();
        changes
    }

    /// Starts a server on loopback, with its port between the two lists of arguments. It ends when dropped.
    fn serve(&self, program: &Path, before: &[&str], after: &[&str]) -> (Running, String) {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let port = address.port().to_string();
        let server = self.app.spawn(self.app.command(program, &[before, &[&port], after].concat()));
        wait_until("the server listens", || TcpStream::connect(address).is_ok());
        (server, address.to_string())
    }

    /// Starts a script of `clouds/`.
    fn stand_in(&self, script: &str, arguments: &[&str]) -> (Running, String) {
        let script = checkout().join("tests/e2e/terraform/clouds").join(script);
        self.serve(Path::new("python3"), &[script.to_str().unwrap()], arguments)
    }

    /// What the stand-in has changed since the last look, such as `create a`.
    fn cloud_changes(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.app.dir().join("changes.log")).unwrap_or_default();
        self.app.write("changes.log", "");
        log.lines().map(str::to_owned).collect()
    }
}
