//! Rust programs in the test's own process.

use std::sync::Arc;

use plumb::{CustomResource, StackReference};
use plumb_core::step::Op;
use plumb_engine::Operation;
use plumb_workspace::{
    Filter, ProgramSource, RunOptions, Settings, Stacks, StacksOptions, Unattended, Workspace,
};

use crate::inline_example;

#[tokio::test(flavor = "multi_thread")]
async fn the_example_of_the_manual_deploys_with_no_command_line() {
    assert!(include_str!("../../../../docs/library.md").contains(include_str!("inline_example.rs")));
    let root = tempfile::tempdir().unwrap();
    let environment = crate::environment(root.path(), "pets").with("PULUMI_CONFIG_PASSPHRASE", "p");
    let first = inline_example::deploy(environment.clone()).await.unwrap();
    assert!(first.succeeded(), "{:?}", first.errors);
    assert!(first.outputs()["name"].as_str().unwrap().starts_with("dear-"));
    let second = inline_example::deploy(environment).await.unwrap();
    assert_eq!((second.outputs(), second.summary.has_changes()), (first.outputs(), false));
}

/// `network` has two pets, and the `round` replaces one. `reader` pins a pet of its own to each.
fn two_projects(round: &'static str) -> StacksOptions {
    let program = move || {
        let kind = "random:index/randomPet:RandomPet";
        if plumb::project() == "network" {
            for (name, prefix) in [("vpc", round), ("zone", "fixed")] {
                plumb::export(name, CustomResource::new(kind, name, plumb::map! { "prefix" => prefix }).id());
            }
            return Ok(());
        }
        let network = StackReference::new("organization/network/dev");
        for name in ["vpc", "zone"] {
            CustomResource::new(kind, name, plumb::map! { "prefix" => network.require::<String>(name) });
        }
        Ok(())
    };
    StacksOptions::new(RunOptions {
        program: ProgramSource::rust(program),
        ..RunOptions::new(Operation::Update)
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn one_unknown_output_of_another_stack_leaves_the_rest_known() {
    let root = tempfile::tempdir().unwrap();
    for name in ["network", "reader"] {
        let project = crate::environment(root.path(), &format!("all/{name}"));
        std::fs::write(project.absolute("Pulumi.yaml"), format!("name: {name}\nruntime: rust\n")).unwrap();
        std::fs::write(project.absolute("Pulumi.dev.yaml"), "").unwrap();
    }
    let environment = crate::environment(root.path(), "all").with("PULUMI_CONFIG_PASSPHRASE", "p");
    let workspace = Workspace::open(environment, Settings::default()).unwrap();
    let filter = Filter { stacks: vec!["dev".into()], ..Filter::default() };
    let find = async || Stacks::find(&workspace, &filter, Operation::Update).await.unwrap();
    assert!(find().await.apply(two_projects("first"), Arc::new(Unattended)).await.unwrap().succeeded());

    let preview = find().await.preview(two_projects("second"), Arc::new(Unattended)).await.unwrap();
    let steps = &preview.stacks[1].outcome.as_ref().unwrap().steps;
    let replaced: Vec<_> =
        steps.iter().filter(|step| step.op == Op::Replace).map(|step| step.urn.name()).collect();
    assert_eq!((replaced, &*preview.stacks[1].needs), (vec!["vpc"], &["network/dev".to_owned()][..]));
}
