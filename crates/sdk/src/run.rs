//! The life of a program, from its start to its report.

use std::env;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::context::{Context, Settings, context};
use crate::error::{Error, Result};
use crate::grpc::Grpc;
use crate::input::{Input, Node};
use crate::resource::Handle;
use crate::{component, log, wire};

/// The exit code which says that the engine has been told of the failure.
const REPORTED: i32 = 32;

/// Runs a program under the engine that started this process, and exits.
///
/// If the program returns an error or panics, here or in a closure, the run fails with that line and
/// nothing is deleted.
#[allow(clippy::exit, clippy::print_stderr, reason = "this is the program's main function")]
pub fn run(program: impl FnOnce() -> Result) -> ! {
    static ENDED: AtomicBool = AtomicBool::new(false);
    // The engine would take a stray `exit(0)` for a program that declares nothing, and delete everything.
    extern "C" fn refuse_early_exit() {
        if !ENDED.load(Ordering::SeqCst) {
            eprintln!("error: the program exited before its end: return from it instead");
            _exit(1);
        }
    }
    atexit(refuse_early_exit);
    let status = run_under_engine(&|name| env::var(name).ok(), Box::new(program)).unwrap_or_else(|error| {
        eprintln!("error: {}", error.message);
        1
    });
    ENDED.store(true, Ordering::SeqCst);
    std::process::exit(status)
}

/// [`run`] inside the engine's own process: `variable` stands for the environment, and this returns.
#[doc(hidden)]
pub fn run_inline(variable: impl Fn(&str) -> Option<String>, program: impl FnOnce() -> Result) -> bool {
    run_under_engine(&variable, Box::new(program)).is_ok_and(|status| status == 0)
}

#[allow(unsafe_code, reason = "the standard library has no hook on exit, and these take no pointer to data")]
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    safe fn _exit(status: std::ffi::c_int) -> !;
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

fn run_under_engine(variable: Variables<'_>, program: Box<dyn FnOnce() -> Result + '_>) -> Result<i32> {
    let (Some(monitor), Some(engine)) = (variable("PULUMI_MONITOR"), variable("PULUMI_ENGINE")) else {
        return Err(Error::nowhere(
            "this program declares infrastructure: run it with `plumb preview` or `plumb up`",
        ));
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let grpc = Box::leak(Box::new(runtime.block_on(Grpc::connect(&monitor, &engine))?));
    Context::enter(settings(variable)?, grpc, runtime, |context| {
        // The request's one field is the feature's name. If the engine has gone, the next request says so.
        let _ = context.block_on(context.call::<()>(wire::SUPPORTS_FEATURE, wire::UNKNOWN.to_owned()));
        evaluate(context, program);
        for error in context.errors.take() {
            let sent = context.block_on(log::send(log::Severity::Error, error.to_string()));
            sent.map_err(|_| Error::nowhere(error))?;
            context.refused.set(true);
        }
        Ok(if context.has_failed() { REPORTED } else { 0 })
    })
}

fn settings(variable: Variables<'_>) -> Result<Settings> {
    fn json<T: DeserializeOwned + Default>(text: &str) -> Result<T> {
        let parsed = if text.is_empty() { Ok(None) } else { serde_json::from_str(text) };
        parsed.map(Option::unwrap_or_default).map_err(|_| Error::nowhere("PULUMI_CONFIG is malformed"))
    }
    let text = |name| variable(name).unwrap_or_default();
    let (config, secret_keys) = match text("PULUMI_CONFIG") {
        // It is too large for a variable.
        config if config == "-" => {
            let both: Value = json(&std::io::read_to_string(std::io::stdin())?)?;
            (both["values"].to_string(), both["secretKeys"].to_string())
        }
        config => (config, text("PULUMI_CONFIG_SECRET_KEYS")),
    };
    Ok(Settings {
        organization: text("PULUMI_ORGANIZATION"),
        project: text("PULUMI_PROJECT"),
        stack: text("PULUMI_STACK"),
        preview: text("PULUMI_DRY_RUN") == "true",
        config: json(&config)?,
        secret_keys: json(&secret_keys)?,
    })
}

/// Runs a program and all that it starts. Only one that had no failure at all tells the engine that it is
/// complete, since that is what lets the engine delete whatever was not declared.
pub(crate) fn evaluate(context: &'static Context, program: Box<dyn FnOnce() -> Result + '_>) {
    let root = Handle::root(format!("{}-{}", context.settings.project, context.settings.stack));
    if let Err(error) = context.attempt(Some(root), program) {
        context.fail(error);
    }
    context.settle();
    if !context.has_failed() {
        component::register_outputs(root, context.exports.take());
        context.settle();
    }
    if !context.has_failed() {
        // A failure is recorded in the context.
        let _ = context.block_on(context.request::<()>(wire::FINISH, ()));
    }
}

/// Makes a value an output of the stack.
#[track_caller]
pub fn export(name: impl Into<String>, value: impl Input<Value>) {
    export_node(name.into(), value.into_node(), Location::caller());
}

fn export_node(name: String, value: Node, location: &Location<'_>) {
    if context().exports.borrow_mut().insert(name.clone(), value).is_some() {
        context().fail(Error::at(location, format!("the output `{name}` is exported twice: rename one")));
    }
}

/// The name of the organization that the stack belongs to.
#[track_caller]
pub fn organization() -> &'static str {
    &context().settings.organization
}

/// The name of the project.
#[track_caller]
pub fn project() -> &'static str {
    &context().settings.project
}

/// The name of the stack.
#[track_caller]
pub fn stack() -> &'static str {
    &context().settings.stack
}

/// Whether this run only previews its changes.
#[track_caller]
pub fn is_preview() -> bool {
    context().settings.preview
}
