//! Code that the engine runs around a resource's operations.

use std::rc::Rc;

use prost::Message;
use prost_types::Struct;
use serde_json::Value;

use crate::context::context;
use crate::error::{Failed, Result};
use crate::promise::Promise;
use crate::wire;

/// A function to run before or after an operation. The state holds its name, so a program must still declare
/// a delete hook in the run that deletes the resource.
#[derive(Clone, Copy)]
pub struct Hook(pub(crate) Promise<String>);

/// A function that decides whether a failed operation is tried again.
#[derive(Clone, Copy)]
pub struct ErrorHook(pub(crate) Promise<String>);

/// What a hook is told. Secrets are in the clear, and what does not apply to the operation is an empty object.
#[non_exhaustive]
pub struct HookCall {
    /// The resource's URN.
    pub urn: String,
    /// The object's id. Empty before a create.
    pub id: String,
    /// The inputs that the step sends. A delete has none.
    pub new_inputs: Value,
    /// The inputs before the step. A create has none.
    pub old_inputs: Value,
    /// The outputs after a create or an update.
    pub new_outputs: Value,
    /// The outputs before the step. A create has none.
    pub old_outputs: Value,
}

impl HookCall {
    fn new(urn: String, id: String, values: [Option<Struct>; 4]) -> Self {
        let [new_inputs, old_inputs, new_outputs, old_outputs] =
            values.map(|values| context().reveal(&wire::from_struct(values)));
        Self { urn, id, new_inputs, old_inputs, new_outputs, old_outputs }
    }
}

impl Hook {
    /// Declares a hook. An error from it fails the operation.
    pub fn new(name: impl Into<String>, hook: impl Fn(&HookCall) -> Result + 'static) -> Self {
        Self::declare(name.into(), false, Box::new(hook))
    }

    /// As [`new`](Self::new), for a hook that runs in previews too.
    pub fn also_in_previews(name: impl Into<String>, hook: impl Fn(&HookCall) -> Result + 'static) -> Self {
        Self::declare(name.into(), true, Box::new(hook))
    }

    fn declare(name: String, in_previews: bool, hook: Box<dyn Fn(&HookCall) -> Result>) -> Self {
        Self(register(wire::REGISTER_HOOK, name, in_previews, move |call: wire::HookRequest| {
            let values = [call.new_inputs, call.old_inputs, call.new_outputs, call.old_outputs];
            hook(&HookCall::new(call.urn, call.id, values)).map(|()| false)
        }))
    }
}

impl ErrorHook {
    /// Declares a hook that is given the operation (`create`, `update` or `delete`) and its errors so far,
    /// newest first, and says whether to try again.
    pub fn new(
        name: impl Into<String>,
        hook: impl Fn(&HookCall, &str, &[String]) -> Result<bool> + 'static,
    ) -> Self {
        Self(register(wire::REGISTER_ERROR_HOOK, name.into(), false, move |call: wire::ErrorHookRequest| {
            let values = [call.new_inputs, call.old_inputs, None, call.old_outputs];
            hook(&HookCall::new(call.urn, call.id, values), &call.failed_operation, &call.errors)
        }))
    }
}

/// Gives the hook's name once the engine knows it.
fn register<R: Message + Default>(
    method: &'static str,
    name: String,
    on_dry_run: bool,
    hook: impl Fn(R) -> Result<bool> + 'static,
) -> Promise<String> {
    let context = context();
    let parent = context.parent.get();
    let answer = move |request: Vec<u8>| {
        let response = match context.attempt(parent, || hook(R::decode(&*request)?)) {
            Ok(retry) => wire::HookResponse { retry, error: String::new() },
            Err(error) => wire::HookResponse { retry: false, error: context.scrub(&error.to_string()) },
        };
        Ok(response.encode_to_vec())
    };
    Promise::spawn(async move {
        let callback =
            context.add_callback(Rc::new(move |request| Box::pin(std::future::ready(answer(request)))))?;
        let request = wire::HookRegistration { name: name.clone(), callback: Some(callback), on_dry_run };
        context.request::<()>(method, request).await?;
        Ok(name)
    })
}

/// Picks the list of one event.
type Event = fn(&mut wire::HookNames) -> &mut Vec<String>;

/// The hooks of one resource.
#[derive(Clone, Default)]
pub(crate) struct Hooks(Vec<(Event, Promise<String>)>);

impl Hooks {
    pub fn add(&mut self, event: Event, hook: Promise<String>) {
        self.0.push((event, hook));
    }

    pub async fn names(self) -> Result<Option<wire::HookNames>, Failed> {
        let mut names = None;
        for (event, hook) in self.0 {
            let name = hook.get().await?;
            event(names.get_or_insert_default()).push(name.clone());
        }
        Ok(names)
    }
}
