//! The SDK under its own mocks. The generators' tests compile programs with it, and `tests/e2e` deploys them.

#![allow(clippy::unwrap_used)]

mod failures;
mod outputs;
mod protocol;
mod resources;

use plumb::testing::{Mocks, json};
use plumb::{CustomResource, Options, Output, Value};

const THING: &str = "lab:index:Thing";

fn mocks() -> Mocks {
    Mocks::new().resource(THING, |thing| json!({ "host": format!("{}.example", thing.name) }))
}

fn thing(name: &str, value: impl plumb::Input<Value>) -> CustomResource {
    CustomResource::new(THING, name, plumb::map! { "value" => value })
}

fn thing_with(name: &str, options: Options) -> CustomResource {
    CustomResource::with_options(THING, name, plumb::map! {}, options)
}

fn host(thing: CustomResource) -> Output<String> {
    thing.output("host").cast()
}
