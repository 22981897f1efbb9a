//! An id that holds a secret is stored encrypted, and the guards still hold.

use std::sync::Arc;

use plumb_core::guard::secret_ids::SecretIds;
use plumb_core::guard::users::OtherStack;
use plumb_core::journal::Ledger;
use plumb_core::secrets::KnownSecrets;
use plumb_core::stored::{StoredResource, Written};
use plumb_core::value::MAX_DEPTH;
use plumb_core::value::json::{self, Cipher, Secrets};
use plumb_core::{Diagnostic, Resource, Role, Snapshot, Urn, Value, codes, props};
use plumb_engine::monitor::Kind;

use crate::cloud::Fault;
use crate::program::{Spec, group, named, provider, resource, thing, thing_urn};
use crate::stack::{Crash, Stack};

const SECRET: &str = "orchid-4417";

struct Backwards;

impl Cipher for Backwards {
    fn encrypt(&self, text: &str) -> Result<String, Diagnostic> {
        Ok(text.chars().rev().collect())
    }

    fn decrypt(&self, text: &str) -> Result<String, Diagnostic> {
        self.encrypt(text)
    }
}

fn stored(entry: &Resource) -> String {
    serde_json::to_string(&Written(entry, Secrets::Encrypted(&Backwards))).unwrap()
}

fn read(text: &str, cipher: Option<&dyn Cipher>) -> Resource {
    let stored: StoredResource = serde_json::from_str(text).unwrap();
    stored.decode_with(&|value| json::decode(value, cipher)).unwrap()
}

#[track_caller]
fn assert_hidden(stack: &Stack, secret: &str) {
    let pending = stack.snapshot.pending.iter().map(|pending| &pending.resource);
    for entry in stack.snapshot.resources.iter().chain(pending) {
        let text = stored(entry);
        assert!(!text.contains(secret), "{text}");
        assert_eq!(read(&text, Some(&Backwards)), **entry);
    }
}

fn has_encrypted_parts(stack: &Stack) -> bool {
    stack.snapshot.resources.iter().any(|entry| entry.notes.encrypted.is_some())
}

fn program(secret: &str, value: &str) -> [Spec; 2] {
    [thing("a").set("name", Value::secret(secret)), named("b").id_of("needs", "a").set("value", value)]
}

/// The stack as one of another project reads it, with no key.
fn from_outside(stack: &Stack) -> Vec<OtherStack> {
    let resources = stack.snapshot.resources.iter().map(|entry| {
        let mut entry = read(&stored(entry), None);
        if entry.has_object() {
            entry.urn = Urn::new("dev", "other", None, entry.urn.type_token(), entry.urn.name());
        }
        Arc::new(entry)
    });
    let snapshot = Ok(Arc::new(Snapshot { resources: resources.collect(), pending: Vec::new() }));
    vec![OtherStack { name: "other/dev".into(), snapshot, references: Vec::new(), declared: false }]
}

#[test]
fn a_secret_id_and_what_repeats_it_are_stored_encrypted_and_cause_no_diff() {
    for secret in [SECRET, "k9z"] {
        let mut stack = Stack::default();
        assert!(stack.up(program(secret, "1")).succeeded().said(codes::SECRET_ID).contains("encrypted"));
        assert_hidden(&stack, secret);
        assert_eq!(stack.entry("b").inputs["needs"], secret.into());
        stack.up(program(secret, "1")).was_idle();
        stack.refresh().was_idle();
        stack.up(program(secret, "2")).did(["update b"]);
        assert_hidden(&stack, secret);
        stack.destroy().succeeded();
        stack.assert_agrees_with_the_cloud();
    }
}

#[test]
fn no_crash_or_lost_answer_leaves_one_in_the_clear() {
    for at_record in 0..12 {
        let mut stack = Stack::with(program(SECRET, "1"));
        stack.fault("update b", [Fault::Lost]);
        stack.next.crash = Some(Crash { at_record, loses_unsynced: false });
        stack.up(program("tulip-90210", "2"));
        [SECRET, "tulip-90210"].iter().for_each(|secret| assert_hidden(&stack, secret));
        stack.refresh();
        [SECRET, "tulip-90210"].iter().for_each(|secret| assert_hidden(&stack, secret));
    }
}

#[test]
fn an_id_that_the_program_gives_may_hold_any_secret() {
    let id = format!("db/{SECRET}");
    let imported = thing("a").with(|options| options.import_id = Some(id.clone())).set("name", "db");
    for taken in [thing("a").get(&id), imported] {
        let mut stack = Stack::default();
        stack.tamper(&id, props! { "name": "db" });
        stack.up([named("vault").set("value", Value::secret(SECRET)), taken.within("vault")]).succeeded();
        assert_eq!(stack.entry("a").shown_id(), "db/[secret]");
        assert_hidden(&stack, SECRET);
    }
}

#[test]
fn the_deepest_value_and_the_marks_inside_one_come_back() {
    let deep = (1..MAX_DEPTH).fold(Value::from(SECRET), |inner, _| vec![inner].into());
    let value = Value::from(vec![deep, Value::secret("hunter22")]);
    let [first, _] = program(SECRET, "");
    let stack = Stack::with([first, named("b").depends_on("a").set("value", value)]);
    let (entry, text) = (stack.entry("b"), stored(stack.entry("b")));
    assert!(!text.contains(SECRET) && read(&text, Some(&Backwards)) == *entry);
}

#[test]
fn a_lowered_guard_puts_ids_into_the_clear_and_they_stay_so() {
    let mut stack = Stack::with(program(SECRET, "1"));
    stack.configure("plumb:secretIds", "warn");
    stack.up(program(SECRET, "1")).was_idle();
    assert!(!has_encrypted_parts(&stack));
    stack.configure("plumb:secretIds", "on");
    stack.up(program(SECRET, "2")).did(["update b"]);
    stack.refresh().was_idle();
    assert!(!has_encrypted_parts(&stack));
}

#[test]
fn an_id_that_some_secret_merely_repeats_stays_readable_to_pulumi() {
    let vault = || named("vault").set("value", Value::secret("bucket-1234"));
    let stack = Stack::with([vault(), named("bucket-1234").depends_on("vault")]);
    assert!(!has_encrypted_parts(&stack));
}

#[test]
fn a_secret_setting_counts_whatever_it_is_called() {
    for secret in [SECRET, "k9z"] {
        let settings = provider("far").set("region", Value::secret(secret));
        let stack = Stack::with([settings, named("db").provider("far")]);
        assert_eq!(stack.entry("db").shown_id(), "[secret]:db");
        assert_hidden(&stack, secret);
    }
}

/// The cloud puts `account` into ids, though no input or setting of `db` has it. A vault has it as a secret.
fn in_account(account: &str, first: Spec) -> Stack {
    let mut stack = Stack::default();
    stack.cloud.0.lock().id_prefix = format!("{account}/");
    let vault = group("vault").set("value", Value::secret(account)).depends_on("first");
    stack.up([first, vault, named("db").depends_on("vault")]).succeeded();
    assert_eq!(stack.entry("db").id_str(), format!("{account}/db"));
    stack
}

#[test]
fn a_secret_counts_by_whatever_way_it_came_into_the_id() {
    let stack = in_account(SECRET, group("first"));
    assert_eq!(stack.entry("db").shown_id(), "[secret]/db");
    assert_hidden(&stack, SECRET);
}

#[test]
fn a_secret_that_is_in_the_clear_anyway_or_short_leaves_the_state_readable_to_pulumi() {
    let setting = provider("first").set("region", SECRET);
    for (account, first) in [(SECRET, named("first")), (SECRET, setting), ("prod", group("first"))] {
        assert!(!has_encrypted_parts(&in_account(account, first)));
    }
}

#[test]
fn a_secret_output_counts_whole_even_if_a_part_of_it_is_another_secret() {
    let id = format!("admin:{SECRET}");
    let mut known = KnownSecrets::from_iter(["admin", id.as_str()]);
    let entry = Resource {
        id: Some(id.clone()),
        outputs: [("login".into(), Value::secret(id.as_str()))].into(),
        ..Resource::new(thing_urn("a").parse().unwrap(), Role::Managed)
    };
    let mut ids = SecretIds::default();
    assert!(ids.observe(&entry, &Ledger::new(&Snapshot::default()), &mut known, || false));
    assert_eq!(ids.parts_to_encrypt(&entry, None).unwrap().masked_id.unwrap(), "[secret]");
}

#[test]
fn an_inline_list_spares_a_child_whose_id_another_stack_encrypts() {
    let network = || resource(Kind::Custom, "lab:index:Network", "net").set("name", "net");
    let subnet = resource(Kind::Custom, "lab:index:Subnet", "pods").set("networkName", "net");
    let theirs = Stack::with([subnet.set("name", Value::secret(SECRET))]);
    let mut stack = Stack::with([network()]);
    stack.tamper(theirs.entry("pods").id_str(), props! { "name": SECRET });
    stack.others = from_outside(&theirs);
    stack.up([network().set("subnets", serde_json::json!([{ "name": "inline" }]))]).did(["update net"]);
    assert_eq!(stack.objects(), ["net", "net/subnets/inline", "net/subnets/orchid-4417"]);
}

#[test]
fn an_inline_list_spares_a_child_whose_pointer_another_stack_has_as_a_secret() {
    let network = || resource(Kind::Custom, "lab:index:Network", "net").set("name", Value::secret(SECRET));
    let subnet = resource(Kind::Custom, "lab:index:Subnet", "pods").set("name", "pods");
    let theirs = Stack::with([group("reference"), subnet.set("networkName", Value::secret(SECRET))]);
    let mut stack = Stack::with([network()]);
    stack.tamper(theirs.entry("pods").id_str(), props! { "name": "pods" });

    // Only the secret pointer, which comes from a reference to this stack, ties the child to its parent.
    let mut others = from_outside(&theirs);
    let reference = theirs.entry("reference").urn.clone();
    let snapshot = Arc::make_mut(others[0].snapshot.as_mut().unwrap());
    let child = Arc::make_mut(snapshot.resources.last_mut().unwrap());
    (child.id, child.notes.encrypted) = (Some("subnet-1".into()), None);
    child.property_dependencies.insert("networkName".into(), vec![reference.clone()]);
    others[0].references.push(reference);
    stack.others = others;

    stack
        .up([network().set("subnets", serde_json::json!([{ "name": "inline" }]))])
        .did(["update orchid-4417"]);
    assert!(stack.objects().contains(&format!("{SECRET}/subnets/pods")), "{:?}", stack.objects());
}

#[test]
fn an_object_that_another_stack_may_hold_under_an_encrypted_id_is_not_deleted() {
    let mut theirs = Stack::with([named("db-4417")]);
    let encrypted = plumb_core::encrypted_parts::EncryptedParts {
        masked_id: Some("db-[secret]".into()),
        keys: Vec::new(),
    };
    Arc::make_mut(theirs.snapshot.resources.last_mut().unwrap()).notes.encrypted = Some(encrypted);
    let mut stack = Stack::with([named("db-4417"), named("cache-4417")]);
    stack.others = from_outside(&theirs);
    stack.up([named("db-4417")]).did(["delete cache-4417"]);
    assert!(stack.up([]).failed_with(codes::SHARED_ID).contains("encrypted"));
    assert_eq!(stack.objects(), ["db-4417"]);
}
