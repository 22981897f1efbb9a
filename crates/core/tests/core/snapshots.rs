//! The integrity and the order of a state.

use std::sync::Arc;

use plumb_core::journal::{Change, EntryId, Record, replay};
use plumb_core::snapshot::put_in_order;
use plumb_core::{Resource, Role, Snapshot, Status, Urn, codes};

fn urn(name: &str) -> Urn {
    Urn::new("dev", "app", None, "a:b:C", name)
}

fn entry(name: &str, needs: &[&str]) -> Arc<Resource> {
    let dependencies = needs.iter().map(|name| urn(name)).collect();
    Arc::new(Resource { dependencies, ..Resource::new(urn(name), Role::Component) })
}

fn snapshot(resources: Vec<Arc<Resource>>) -> Snapshot {
    Snapshot { resources, pending: Vec::new() }
}

#[test]
fn each_kind_of_broken_state_is_refused() {
    let changed = |change: fn(&mut Resource)| {
        let mut resource = entry("a", &[]);
        change(Arc::make_mut(&mut resource));
        resource
    };
    for resources in [
        vec![entry("a", &["b"]), entry("b", &[])],
        vec![entry("a", &[]), entry("a", &[])],
        vec![changed(|a| a.id = Some("1".into()))],
        vec![changed(|a| a.provider = "urn:pulumi:d::a::pulumi:providers:a::p::1".parse().ok())],
    ] {
        assert_eq!(snapshot(resources).verify().unwrap_err().code, codes::BROKEN_STATE);
    }
    assert_eq!(snapshot(vec![entry("a", &[]), changed(|a| a.status = Status::Condemned)]).verify(), Ok(()));
}

#[test]
fn ordering_drops_only_dead_edges_and_those_that_close_a_cycle() {
    let ordered = put_in_order(vec![entry("a", &["b", "gone"]), entry("b", &["a"]), entry("c", &["a"])]);
    assert_eq!(ordered, [entry("b", &[]), entry("a", &["b"]), entry("c", &["a"])]);
}

#[test]
fn a_long_chain_is_ordered_without_recursion() {
    let chain = (0..50_000).map(|link| entry(&link.to_string(), &[&(link + 1).to_string()]));
    let ordered = snapshot(put_in_order(chain.collect()));
    assert_eq!((ordered.verify(), ordered.resources[0].urn.name()), (Ok(()), "49999"));
}

#[test]
fn a_record_that_does_not_fit_is_an_error() {
    let record = Record(vec![Change::Remove { entry: EntryId(1) }]);
    assert_eq!(replay(&snapshot(vec![entry("a", &[])]), [record]).unwrap_err().code, codes::BROKEN_JOURNAL);
}
