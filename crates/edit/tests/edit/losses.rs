//! Edits that could take more than was asked for, or lose track of an object.

use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_edit::rename_stack;

use super::*;

/// Adds a thing like the network, under `parent`.
fn add(stack: &mut Snapshot, parent: &str, name: &str) {
    let parent = urn(stack, parent);
    let urn = Urn::new("dev", "app", Some(&parent), "lab:index:Thing", name);
    let id = Some(format!("{name}-1"));
    stack.resources.push(Resource { urn, id, parent: Some(parent), ..(*stack.resources[3]).clone() }.into());
}

fn condemned(resource: &Resource, id: &str) -> Arc<Resource> {
    Resource { status: Status::Condemned, id: Some(id.into()), ..resource.clone() }.into()
}

fn with_parents(source: &Snapshot, destination: &Snapshot, name: &str) -> plumb_edit::Transferred {
    let urns = [urn(source, name)];
    transfer(source, destination, Transfer { include_parents: true, ..to_prod(&urns) }).unwrap()
}

#[test]
fn a_component_that_keeps_a_child_is_in_both_stacks() {
    let mut stack = stack();
    add(&mut stack, "group", "sibling");
    let first = with_parents(&stack, &Snapshot::default(), "network");
    assert_eq!(names(&first.source), ["app-dev", "east", "group", "server", "sibling"]);
    assert_eq!(names(&first.destination), ["other-prod", "east", "group", "network"]);
    assert_eq!(urn(&first.source, "sibling"), urn(&stack, "sibling"));

    let updated = mark(&first.destination, &[urn(&first.destination, "group")], |own| own.protect = true);
    let second = with_parents(&first.source, &updated, "sibling");
    assert_eq!(names(&second.source), ["app-dev", "east", "server"]);
    assert_eq!(names(&second.destination), ["other-prod", "east", "group", "network", "sibling"]);
}

#[test]
fn children_of_an_object_that_leaves_get_the_urns_that_a_program_gives_them() {
    let mut stack = stack();
    for (parent, name) in [("network", "a"), ("network", "b"), ("b", "c")] {
        add(&mut stack, parent, name);
    }
    let moved = with_parents(&stack, &Snapshot::default(), "a");
    assert_eq!(names(&moved.destination), ["other-prod", "east", "group", "network", "a"]);
    assert_eq!(names(&moved.source), ["app-dev", "east", "group", "server", "b", "c"]);
    assert_eq!(urn(&moved.source, "c").qualified_type(), "app:index:Group$lab:index:Thing$lab:index:Thing");
    assert_eq!(moved.reparented, [(urn(&moved.source, "b"), urn(&stack, "group"))]);
}

#[test]
fn a_provider_as_a_parent_brings_no_sibling() {
    let mut stack = stack();
    add(&mut stack, "east", "a");
    add(&mut stack, "east", "b");
    let moved = with_parents(&stack, &Snapshot::default(), "a");
    assert_eq!(names(&moved.destination), ["other-prod", "east", "a"]);
    assert_eq!(urn(&moved.destination, "a").qualified_type(), urn(&stack, "a").qualified_type());
    assert_eq!(urn(&moved.source, "b"), urn(&stack, "b"));
}

#[test]
fn an_equal_id_in_the_destination_is_not_the_same_object() {
    let mut stack = stack();
    stack.resources.push(condemned(&stack.resources[4], "old"));
    let urns = [urn(&stack, "server")];
    let first = transfer(&stack, &Snapshot::default(), to_prod(&urns)).unwrap().destination;
    assert_eq!(transfer(&stack, &first, to_prod(&urns)).unwrap().destination, first);
    let changes: [fn(&mut Resource); 2] =
        [|own| own.inputs = props! { "zone": "b" }, |own| own.role = Role::External];
    for change in changes {
        let theirs = mark(&first, &[urn(&first, "server")], change);
        assert!(transfer(&stack, &theirs, to_prod(&urns)).unwrap_err().message.contains("has a resource"));
    }
}

#[test]
fn a_former_parent_takes_no_live_child() {
    let mut stack = stack();
    add(&mut stack, "app-dev", "home");
    add(&mut stack, "home", "child");
    let former = Resource { parent: Some(urn(&stack, "server")), ..(*stack.resources[6]).clone() };
    stack.resources.push(condemned(&former, "old"));
    let moved = transfer(&stack, &Snapshot::default(), to_prod(&[urn(&stack, "server")])).unwrap();
    assert_eq!(names(&moved.destination), ["other-prod", "east", "server"]);
    assert_eq!(urn(&moved.source, "child"), urn(&stack, "child"));
}

#[test]
fn a_pending_create_on_either_side_stops_a_move() {
    let pend_last = |stack: &mut Snapshot| {
        let resource = stack.resources.pop().unwrap();
        stack.pending.push(PendingOperation { kind: OperationKind::Creating, resource });
    };
    let (mut source, urns) = (stack(), [urn(&stack(), "group")]);
    let mut destination = transfer(&source, &Snapshot::default(), to_prod(&urns)).unwrap().destination;
    pend_last(&mut destination);
    assert!(transfer(&source, &destination, to_prod(&urns)).unwrap_err().message.contains("pending"));
    add(&mut source, "group", "half-made");
    pend_last(&mut source);
    assert!(transfer(&source, &Snapshot::default(), to_prod(&urns)).unwrap_err().message.contains("pending"));

    source.resources.clear();
    assert_eq!(rename_stack(&source, "prod", None).pending[0].resource.urn.stack(), "prod");
}

#[test]
fn a_delete_never_takes_two_entries_for_one_name() {
    let mut stack = stack();
    stack.resources.push(condemned(&stack.resources[4], "server-1"));
    let both = Deletion { urns: vec![urn(&stack, "network"), urn(&stack, "server")], ..Deletion::default() };
    let by_id = Deletion { id: Some("server-1".into()), ..deletion("server") };
    for deletion in [&both, &by_id] {
        assert!(delete(&stack, deletion).unwrap_err().message.contains("several entries"));
    }
    assert!(delete(&stack, &Deletion { id: by_id.id, ..both }).unwrap_err().message.contains("no entry"));
    let urns = stack.resources.iter().map(|resource| resource.urn.clone()).collect();
    assert_eq!(delete(&stack, &Deletion { urns, ..Deletion::default() }).unwrap(), Snapshot::default());
}

#[test]
fn forgetting_a_replaced_entry_keeps_what_depends_on_its_successor() {
    let mut stack = stack();
    let live = stack.resources[3].clone();
    stack.resources[3] = condemned(&live, "old");
    stack.resources.push(live);
    let old = Deletion { id: Some("old".into()), dependents: true, ..deletion("network") };
    assert_eq!(delete(&stack, &old).unwrap(), self::stack());
}

#[test]
fn repair_keeps_an_id_that_may_be_an_objects() {
    let broken = mark(&stack(), &[urn(&stack(), "server")], |resource| resource.role = Role::Component);
    assert!(repair(&broken).unwrap_err().message.contains("has an id"));
}
