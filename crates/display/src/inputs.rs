//! A step's inputs, for a file that is passed around.

use std::sync::Arc;

use plumb_core::step::Step;
use plumb_core::value::json::Secrets;
use plumb_engine::Events;

use crate::conceal::Concealed;
use crate::context::{Context, Options, SourceFile, Sources};
use crate::json;

/// The inputs that `step` sets, as JSON without any secret that is marked, or that `known` masks.
pub fn masked_inputs(step: &Step, known: &Events) -> serde_json::Value {
    let sources: Sources = Arc::new(|name| Arc::new(SourceFile { name: name.to_owned(), lines: Vec::new() }));
    let context = Context { options: Options::default(), sources, streams: vec![known.clone()] };
    json::properties(&Concealed::of(step, false).new.inputs, Secrets::Masked, &context)
}
