//! What a state migration may and may not return.

use plumb_core::migration::{Rewrite, Subtree};
use plumb_core::{Resource, Role, Urn, Value, props};

fn urn(name: &str) -> Urn {
    Urn::from_parts("dev", "app", "a:b:C", name)
}

fn object(name: &str, id: &str) -> Resource {
    Resource { id: Some(id.into()), parent: Some(urn("root")), ..Resource::new(urn(name), Role::Managed) }
}

fn subtree() -> Subtree {
    let rules = Resource { dependencies: vec![urn("bucket")], ..object("rules", "1") };
    let key = Resource {
        protect: true,
        outputs: [("pem".into(), Value::secret("x"))].into(),
        ..object("key", "2")
    };
    Subtree::new(vec![Resource::new(urn("root"), Role::Component), object("bucket", "1"), rules, key])
}

fn apply(
    subtree: &mut Subtree,
    successors: &[(&str, &str)],
    edit: impl Fn(&mut Vec<Resource>),
) -> Result<(), String> {
    let mut resources = subtree.resources.clone();
    edit(&mut resources);
    let successors = successors.iter().map(|(old, new)| (urn(old), urn(new))).collect();
    subtree
        .apply(Rewrite { resources, successors }, |other| *other == urn("outside"))
        .map_err(|error| error.message.clone())
}

#[test]
fn merges_and_renames_add_up_and_keep_secrets() {
    let mut subtree = subtree();
    apply(&mut subtree, &[("bucket", "rules")], |all| drop(all.remove(1))).unwrap();
    let rename = |all: &mut Vec<Resource>| {
        (all[1].urn, all[2].outputs) = (urn("store"), props! { "pem": "x" });
        all.reverse();
    };
    apply(&mut subtree, &[("rules", "store")], rename).unwrap();
    assert_eq!(subtree.successors, [(urn("bucket"), urn("store")), (urn("rules"), urn("store"))].into());
    let [root, key, store] = &subtree.resources[..] else { panic!("{subtree:?}") };
    assert!(root.urn == urn("root") && key.outputs["pem"].is_secret() && store.dependencies.is_empty());
}

#[test]
fn what_would_lose_or_mistake_an_object_is_refused() {
    type Case = (&'static str, &'static [(&'static str, &'static str)], fn(&mut Vec<Resource>));
    let cases: [Case; 12] = [
        ("neither", &[], Vec::clear),
        ("neither", &[], |all| all.truncate(3)),
        ("twice", &[], |all| all.push(object("key", "2"))),
        ("does not remove", &[("bucket", "rules")], |_| {}),
        ("the `id` of", &[("key", "bucket")], |all| all.truncate(3)),
        ("`protect` of", &[], |all| all[3].protect = false),
        ("`custom` or `external` of", &[], |all| all[3].role = Role::External),
        ("the state does not have", &[], |all| all.push(object("new", "3"))),
        ("something outside", &[("key", "outside")], |all| all[3].urn = urn("outside")),
        ("not a descendant", &[], |all| all[3].parent = Some(urn("outside"))),
        ("does not exist", &[], |all| all[3].dependencies.push(urn("nowhere"))),
        ("depend on itself", &[], |all| all[1].dependencies.push(urn("rules"))),
    ];
    for (expected, successors, edit) in cases {
        let message = apply(&mut subtree(), successors, edit).unwrap_err();
        assert!(message.contains(expected), "{expected}: {message}");
    }
}
