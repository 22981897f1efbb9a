//! When an update goes on with the providers of its preview.

use std::sync::Arc;

use plumb_engine::{Operation, Program, ProviderPool};

use crate::program::{Listing, Spec, named, provider};
use crate::stack::Stack;

/// Previews one program and applies another. Gives the number of providers that the second run starts.
fn launches_after(stack: &mut Stack, operation: Operation, programs: [Option<Listing>; 2]) -> usize {
    let pool = ProviderPool::default();
    for (program, preview) in programs.into_iter().zip([true, false]) {
        stack.cloud.0.lock().launches = 0;
        stack.next.pool = Some(pool.clone());
        stack
            .run(operation, program.map(|program| Arc::new(program) as Arc<dyn Program>), preview)
            .succeeded();
    }
    stack.assert_agrees_with_the_cloud();
    stack.cloud.0.lock().launches
}

fn launches_of_up(stack: &mut Stack, previewed: impl Into<Listing>, applied: impl Into<Listing>) -> usize {
    launches_after(stack, Operation::Update, [Some(previewed.into()), Some(applied.into())])
}

fn served(token: &str, value: &str) -> [Spec; 2] {
    [provider("p").set("token", token), named("a").set("value", value).provider("p")]
}

#[test]
fn an_update_and_a_destroy_start_no_provider_again() {
    let mut stack = Stack::with(served("one", "old"));
    assert_eq!(launches_of_up(&mut stack, served("one", "new"), served("one", "new")), 0);
    assert_eq!(stack.object("a")["value"], "new".into());
    assert_eq!(launches_after(&mut stack, Operation::Destroy, [None, None]), 0);
    assert_eq!(stack.objects(), [""; 0]);
}

#[test]
fn a_provider_whose_settings_are_not_those_of_the_preview_is_started_again() {
    let mut stack = Stack::with(served("one", "old"));
    assert_eq!(launches_of_up(&mut stack, served("one", "new"), served("two", "new")), 1);
}

#[test]
fn a_new_provider_is_started_again_since_its_id_was_unknown() {
    assert_eq!(launches_of_up(&mut Stack::default(), served("one", "a"), served("one", "a")), 1);
}

#[test]
fn a_provider_that_is_first_needed_after_a_change_is_started_again() {
    let program = |value| {
        let late = [provider("p").depends_on("login"), named("a").provider("p")];
        Listing { specs: [&[named("login").set("value", value)][..], &late].concat(), ..Listing::default() }
    };
    let mut stack = Stack::with(program("old"));
    assert_eq!(launches_of_up(&mut stack, program("old"), program("old")), 0);
    assert_eq!(launches_of_up(&mut stack, program("new"), program("new")), 1);
}
