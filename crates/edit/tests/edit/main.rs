//! State edits, on a small stack: a provider, a group with a network in it, and a server on that network.
#![allow(clippy::unwrap_used)]

mod losses;

use std::sync::Arc;

use plumb_core::diff::ChangeKind;
use plumb_core::value::{Reference, ReferenceId};
use plumb_core::{Resource, Role, Snapshot, Status, Urn, Value, props};
use plumb_edit::{Deletion, Transfer, compare, delete, mark, rename, repair, resolve, transfer};

fn stack() -> Snapshot {
    let root = Resource::new(Urn::root_stack("dev", "app"), Role::Component);
    let entry = |parent: &Resource, type_token, name: &str, role| Resource {
        id: (role == Role::Managed).then(|| format!("{name}-1")),
        parent: Some(parent.urn.clone()),
        ..Resource::new(Urn::new("dev", "app", Some(&parent.urn), type_token, name), role)
    };
    let provider = entry(&root, "pulumi:providers:lab", "east", Role::Managed);
    let thing = |parent, name| Resource {
        provider: provider.as_provider_ref(),
        ..entry(parent, "lab:index:Thing", name, Role::Managed)
    };
    let group = entry(&root, "app:index:Group", "group", Role::Component);
    let network = thing(&group, "network");
    let mut server = Resource { dependencies: vec![network.urn.clone()], ..thing(&root, "server") };
    let reference = Reference { urn: network.urn.clone(), id: ReferenceId::None, package_version: None };
    server.inputs.insert("on".into(), Value::secret(Value::Reference(reference.into())));
    Snapshot { resources: [root, provider, group, network, server].map(Arc::new).into(), pending: Vec::new() }
}

fn urn(snapshot: &Snapshot, name: &str) -> Urn {
    resolve(snapshot.resources.iter().map(|resource| &resource.urn), name).unwrap()
}

fn names(snapshot: &Snapshot) -> Vec<&str> {
    snapshot.verify().unwrap();
    snapshot.resources.iter().map(|resource| resource.urn.name()).collect()
}

fn deletion(name: &str) -> Deletion {
    Deletion { urns: vec![urn(&stack(), name)], ..Deletion::default() }
}

fn to_prod(urns: &[Urn]) -> Transfer<'_> {
    Transfer { urns, include_parents: false, stack: "prod", project: "other" }
}

#[test]
fn a_misspelt_name_gets_the_nearest_urn() {
    let stack = stack();
    let error = resolve(stack.resources.iter().map(|resource| &resource.urn), "sever").unwrap_err();
    assert!(error.remedy.as_ref().unwrap().ends_with("lab:index:Thing::server"));
}

#[test]
fn dependents_block_a_delete_unless_they_go_too() {
    assert_eq!(delete(&stack(), &deletion("group")).unwrap_err().notes.len(), 2);
    let without = |name| delete(&stack(), &Deletion { dependents: true, ..deletion(name) }).unwrap();
    assert_eq!(names(&without("group")), ["app-dev", "east"]);
    assert_eq!(names(&without("east")), ["app-dev", "group"]);
}

#[test]
fn a_protected_dependent_takes_force() {
    let protected = mark(&stack(), &[urn(&stack(), "server")], |resource| resource.protect = true);
    let wide = Deletion { dependents: true, ..deletion("network") };
    assert!(delete(&protected, &wide).unwrap_err().message.contains("protected"));
    assert_eq!(names(&delete(&protected, &Deletion { force: true, ..wide }).unwrap()).len(), 3);
}

#[test]
fn of_two_entries_under_one_urn_the_id_chooses() {
    let mut stack = stack();
    let old = Resource { status: Status::Condemned, id: Some("old".into()), ..(*stack.resources[3]).clone() };
    stack.resources.insert(4, old.into());
    assert_eq!(delete(&stack, &deletion("network")).unwrap_err().notes, ["their ids are network-1, old"]);
    let chosen = Deletion { id: Some("old".into()), ..deletion("network") };
    assert_eq!(delete(&stack, &chosen).unwrap(), self::stack());
}

#[test]
fn a_rename_is_followed_by_edges_providers_and_values() {
    let renamed = rename(&stack(), &urn(&stack(), "network"), "net").unwrap();
    let renamed = rename(&renamed, &urn(&stack(), "east"), "west").unwrap();
    assert_eq!(names(&renamed), ["app-dev", "west", "group", "net", "server"]);
    let Value::Reference(reference) = renamed.resources[4].inputs["on"].unwrapped() else { panic!() };
    assert_eq!(reference.urn.name(), "net");
    assert_eq!(rename(&renamed, &urn(&renamed, "net"), "net").unwrap(), renamed);
}

#[test]
fn repair_mends_order_references_and_repeats_but_forgets_no_object() {
    let mut broken = stack();
    broken.resources.reverse();
    broken.resources.push(broken.resources[0].clone());
    Arc::make_mut(&mut broken.resources[1]).dependencies.push(Urn::from_parts("dev", "app", "a:b:C", "gone"));
    Arc::make_mut(&mut broken.resources[1]).provider.as_mut().unwrap().id = "stale".into();
    assert_eq!(compare(&stack(), &repair(&broken).unwrap()), []);

    let mut twins = stack();
    twins.resources.push(Resource { id: Some("other".into()), ..(*twins.resources[4]).clone() }.into());
    assert!(repair(&twins).unwrap_err().message.contains("two live resources"));
}

#[test]
fn a_move_takes_children_copies_providers_and_names_what_it_severs() {
    let moved = transfer(&stack(), &Snapshot::default(), to_prod(&[urn(&stack(), "group")])).unwrap();
    assert_eq!(names(&moved.source), ["app-dev", "east", "server"]);
    assert_eq!(names(&moved.destination), ["other-prod", "east", "group", "network"]);
    assert_eq!(moved.severed, [(urn(&stack(), "server"), urn(&stack(), "network"))]);
    let network = urn(&moved.destination, "network");
    assert_eq!(network.as_str(), "urn:pulumi:prod::other::app:index:Group$lab:index:Thing::network");
}

#[test]
fn a_child_that_moves_alone_loses_its_parents_type() {
    let moved = transfer(&stack(), &Snapshot::default(), to_prod(&[urn(&stack(), "network")])).unwrap();
    assert_eq!(urn(&moved.destination, "network").qualified_type(), "lab:index:Thing");
}

#[test]
fn a_move_can_be_run_again_but_never_overwrites() {
    let urns = [urn(&stack(), "group")];
    let first = transfer(&stack(), &Snapshot::default(), to_prod(&urns)).unwrap().destination;
    assert_eq!(transfer(&stack(), &first, to_prod(&urns)).unwrap().destination, first);
    let occupied = mark(&first, &[urn(&first, "network")], |resource| resource.id = Some("theirs".into()));
    assert!(transfer(&stack(), &occupied, to_prod(&urns)).unwrap_err().message.contains("has a resource"));
    let elsewhere =
        mark(&first, &[urn(&first, "east")], |resource| resource.inputs = props! { "region": "x" });
    assert!(transfer(&stack(), &elsewhere, to_prod(&urns)).unwrap_err().message.contains("other settings"));
}

#[test]
fn a_comparison_ignores_time_and_shows_no_secret() {
    let with = |value: Value, time: &str| {
        mark(&stack(), &[urn(&stack(), "server")], |resource| {
            resource.outputs.insert("key".into(), value.clone());
            resource.modified = Some(time.into());
        })
    };
    assert_eq!(compare(&with(Value::secret("one"), "1"), &with(Value::secret("one"), "2")), []);
    let changed = compare(&with("was-plain".into(), "1"), &with(Value::secret("hidden"), "2"));
    assert_eq!(
        (changed[0].kind, changed[0].fields[0].path.to_string()),
        (ChangeKind::Update, "outputs.key".into())
    );
    assert!(!format!("{changed:?}").contains("hidden") && !format!("{changed:?}").contains("was-plain"));
}
