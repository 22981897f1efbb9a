use std::sync::Mutex;

use async_trait::async_trait;
use plumb_core::{Diagnostic, props};
use plumb_engine::deployment::Gate;
use plumb_plan::{Approval, Approver};

use super::*;

fn kind(name: &str) -> Step {
    let of = |op| step(op, "a", props! {"zone": "west"});
    match name {
        "same" => of(Op::Same),
        "create" => of(Op::Create),
        "update" => of(Op::Update),
        "replace" => replacing(of(Op::Replace), false),
        "delete-first" => replacing(of(Op::Replace), true),
        "taken-down" => replacing(of(Op::DeleteReplaced), true),
        "delete" => of(Op::Delete),
        "leftover" => of(Op::DeleteReplaced),
        other => panic!("{other}"),
    }
}

#[tokio::test]
async fn only_a_loss_that_was_shown_gets_through() {
    let all = ["same", "create", "update", "replace", "delete-first", "taken-down", "delete", "leftover"];
    for (shown, losses) in [
        ("same", ""),
        ("create", ""),
        ("update", ""),
        ("replace", "replace"),
        ("delete-first", "replace delete-first taken-down"),
        ("taken-down", "replace delete-first taken-down"),
        ("delete", "replace delete-first taken-down delete"),
        ("leftover", "leftover"),
    ] {
        let approval = Approval::new(&shared([kind(shown), step(Op::Delete, "other", props! {})]), None);
        for asked in all {
            let expected = all[..3].contains(&asked) || losses.split(' ').any(|loss| loss == asked);
            assert_eq!(approval.admit(&kind(asked)).await.is_ok(), expected, "shown {shown}, asked {asked}");
        }
    }
}

#[tokio::test]
async fn a_refusal_says_what_differed() {
    let refusal = Approval::new(&shared([kind("update")]), None).admit(&kind("replace")).await.unwrap_err();
    assert_eq!(refusal.message, "this run would replace `a`, which its preview did not show");
    assert_eq!(
        refusal.notes,
        ["the preview showed an update in place", "the replacement is forced by `zone`"]
    );
}

#[tokio::test]
async fn an_adoption_must_have_been_shown() {
    let import = step(Op::Import, "a", props! {});
    assert!(Approval::new(&shared([import.clone()]), None).admit(&import).await.is_ok());
    let refusal = Approval::new(&shared([kind("create")]), None).admit(&import).await.unwrap_err();
    assert_eq!(refusal.notes, ["the preview showed a create"]);
}

#[tokio::test]
async fn a_default_provider_needs_no_approval() {
    let urn = Urn::from_parts("dev", "app", "pulumi:providers:lab", "default_1_0_0");
    assert!(Approval::new(&[], None).admit(&Step::new(Op::Delete, urn, None, None)).await.is_ok());
}

/// Says yes to `a` alone.
#[derive(Default)]
struct Person(Mutex<Vec<String>>);

#[async_trait]
impl Approver for Person {
    async fn approve(&self, step: &Step, _: &Diagnostic) -> bool {
        self.0.lock().unwrap().push(step.urn.name().into());
        step.urn.name() == "a"
    }
}

#[tokio::test]
async fn a_person_is_asked_once_for_each_resource_and_not_after_a_no() {
    let person = Arc::new(Person::default());
    let approval = Approval::new(&[], Some(person.clone()));
    assert!(approval.admit(&kind("taken-down")).await.is_ok());
    assert!(approval.admit(&kind("delete-first")).await.is_ok());
    assert!(approval.admit(&step(Op::Delete, "b", props! {})).await.is_err());
    assert!(approval.admit(&step(Op::Delete, "c", props! {})).await.is_err());
    assert_eq!(*person.0.lock().unwrap(), ["a", "b"]);
}
