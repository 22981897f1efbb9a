//! Many stacks as one run, and a stack that runs alone among others.

mod alone;
mod histories;
mod languages;
mod together;

use crate::harness::{App, Lab, Run, unindent};

/// Projects side by side, on one backend and one pretend cloud.
struct Repository {
    app: App,
    lab: Lab,
}

impl Repository {
    fn new() -> Self {
        Self::on(App::empty())
    }

    fn on(mut app: App) -> Self {
        let lab = app.install_lab();
        Self { app, lab }
    }

    /// Writes a project with a config file for `dev`. All get the key of the first, which saves deriving each.
    fn project(&self, name: &str, runtime: &str, rest: &str) {
        self.app.write(
            &format!("{name}/Pulumi.yaml"),
            &format!("name: {name}\nruntime: {runtime}\n{}\n", unindent(rest)),
        );
        let (key, own) =
            (self.app.root().join("key.yaml"), self.app.dir().join(name).join("Pulumi.dev.yaml"));
        if !key.exists() {
            self.one(name, "stack init dev").succeeded();
            std::fs::copy(own, key).unwrap();
        } else if !own.exists() {
            std::fs::copy(key, own).unwrap();
        }
    }

    /// A YAML project of things, each given as `name: inputs`. It reads `reads`, and exports each thing's id.
    fn things(&self, name: &str, reads: &[&str], things: &[&str]) {
        let (mut resources, mut outputs) = (String::new(), String::new());
        for other in reads {
            let properties = format!("{{name: organization/{other}/dev}}");
            resources +=
                &format!("  {other}: {{type: 'pulumi:pulumi:StackReference', properties: {properties}}}\n");
        }
        for (thing, inputs) in things.iter().map(|thing| thing.split_once(": ").unwrap()) {
            resources += &format!("  {thing}: {{type: 'lab:index:Thing', properties: {{{inputs}}}}}\n");
            outputs += &format!("  {thing}: ${{{thing}.id}}\n");
        }
        self.project(name, "yaml", &format!("resources:\n{resources}outputs:\n{outputs}"));
    }

    /// `network`, with a vpc of this name, which `cluster` uses, which `apps` uses.
    fn platform(&self, vpc: &str) {
        self.things("network", &[], &[&format!("vpc: name: {vpc}"), "zone: name: zone"]);
        self.things("cluster", &["network"], &["nodes: name: nodes, needs: '${network.outputs.vpc}'"]);
        self.things("apps", &["cluster"], &["shop: name: shop, needs: '${cluster.outputs.nodes}'"]);
    }

    fn one(&self, project: &str, command: &str) -> Run {
        self.run(&format!("-C {project} --stack dev {command}"))
    }

    fn all(&self, command: &str) -> Run {
        self.run(&format!("{command} --all --stack dev"))
    }

    fn run(&self, command: &str) -> Run {
        self.app.run(&command.split(' ').collect::<Vec<_>>())
    }
}

#[track_caller]
fn exits(run: Run, code: i32) -> Run {
    assert_eq!(run.code, Some(code), "{run}");
    run
}

/// Each stack's result, from the last line of `--json`, or from all of it.
fn results(run: &Run) -> Vec<String> {
    let parsed = serde_json::from_str(&run.stdout)
        .or_else(|_| serde_json::from_str(run.stdout.lines().last().unwrap_or_default()));
    let all: serde_json::Value = parsed.unwrap_or_else(|error| panic!("{error}\n{run}"));
    let result = |own: &serde_json::Value| {
        format!("{} {}", own["name"].as_str().unwrap(), own["result"].as_str().unwrap())
    };
    all["stacks"].as_array().unwrap().iter().map(result).collect()
}
