//! Hooks, transforms, remote components and the gate.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::resource::HookPoint;
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Value, codes};
use plumb_engine::Operation;
use plumb_engine::deployment::Gate;
use plumb_engine::monitor::{ErrorHook, Hook, HookCall, Kind, NamedHook, Registration, Transform};

use crate::cloud::Fault;
use crate::program::{Listing, Spec, group, named, provider, resource, thing};
use crate::stack::Stack;

type Log = Arc<Mutex<Vec<String>>>;

struct Logging(&'static str, Log);

#[async_trait]
impl Hook for Logging {
    async fn run(&self, call: HookCall<'_>) -> Result<(), String> {
        self.1.lock().push(format!("{} {}", self.0, call.urn.name()));
        if self.0 == "veto" { Err("not today".into()) } else { Ok(()) }
    }
}

#[async_trait]
impl ErrorHook for Logging {
    async fn run(&self, _: HookCall<'_>, operation: &str, errors: &[String]) -> Result<bool, String> {
        self.1.lock().push(format!("{operation} {}", errors.join(",")));
        Ok(errors.len() < 3)
    }
}

fn hooked<const N: usize>(log: &Log, specs: [Spec; N]) -> Listing {
    let log = log.clone();
    let prelude = move |monitor: &dyn plumb_engine::Monitor| {
        for name in ["before", "after", "veto"] {
            let hook = Arc::new(Logging(name, log.clone()));
            monitor
                .add_hook(name.into(), NamedHook::Lifecycle { hook, in_preview: false, ignore_errors: false })
                .unwrap();
        }
        monitor.add_hook("retry".into(), NamedHook::Error(Arc::new(Logging("retry", log.clone())))).unwrap();
    };
    Listing { prelude: Some(Arc::new(prelude)), ..specs.into() }
}

fn on(spec: Spec, point: HookPoint, name: &str) -> Spec {
    spec.with(|options| options.hooks.entry(point).or_default().push(name.into()))
}

#[test]
fn hooks_run_around_steps_and_a_delete_needs_the_program() {
    let log = Log::default();
    let a = on(on(named("a"), HookPoint::BeforeCreate, "before"), HookPoint::AfterDelete, "after");
    let program = hooked(&log, [a, on(group("g"), HookPoint::AfterCreate, "after")]);
    let mut stack = Stack::default();
    stack.preview(program.clone()).succeeded();
    stack.up(program.clone()).did(["create a"]);
    let refused = stack.destroy();
    assert!(refused.failed_with(codes::HOOK).contains("--run-program") && refused.calls.is_empty());
    stack.run(Operation::Destroy, Some(Arc::new(program)), false).did(["delete a"]);
    assert_eq!(*log.lock(), ["before a", "after g", "after a"]);
}

#[test]
fn a_failing_before_hook_prevents_the_call() {
    let report =
        Stack::default().up(hooked(&Log::default(), [on(named("a"), HookPoint::BeforeCreate, "veto")]));
    assert!(report.failed_with(codes::HOOK).contains("not today") && report.calls.is_empty());
}

#[test]
fn an_error_hook_retries_refusals_but_never_a_lost_answer() {
    let log = Log::default();
    let mut stack = Stack::default();
    stack.fault("create a", [Fault::Refuse("one"), Fault::Refuse("two")]);
    stack.up(hooked(&log, [on(thing("a"), HookPoint::OnError, "retry")])).did(["create a"]);
    stack.fault("create b", [Fault::Lost]);
    stack.up(hooked(&log, [on(thing("b"), HookPoint::OnError, "retry")])).failed_with(codes::PROVIDER_FAILED);
    assert_eq!(*log.lock(), ["create one", "create two,one"]);
}

struct Append(&'static str);

#[async_trait]
impl Transform for Append {
    async fn apply(&self, registration: &mut Registration) -> Result<(), Diagnostic> {
        if let Some(Value::String(value)) =
            registration.inputs.get_mut("value").filter(|_| registration.kind == Kind::Custom)
        {
            value.push_str(self.0);
        }
        if let Some(moved) = registration.inputs.remove("links") {
            registration.inputs.insert("needs".into(), moved);
        }
        Ok(())
    }
}

fn transformed(mut spec: Spec, suffix: &'static str) -> Spec {
    spec.registration.transforms.push(Arc::new(Append(suffix)));
    spec
}

#[test]
fn transforms_run_from_the_resource_up_and_dependencies_follow_the_values() {
    let a = transformed(named("a").set("value", "").id_of("links", "first").parent("inner"), "own ");
    let specs = [
        named("first"),
        transformed(group("outer"), "outer "),
        transformed(group("inner").parent("outer"), "inner "),
        a,
    ];
    let prelude = |monitor: &dyn plumb_engine::Monitor| monitor.add_transform(Arc::new(Append("stack")));
    let stack = Stack::with(Listing { prelude: Some(Arc::new(prelude)), ..specs.into() });
    assert_eq!(stack.object("a")["value"], "own inner outer stack".into());
    assert_eq!(stack.entry("a").property_dependencies.keys().collect::<Vec<_>>(), ["needs"]);
}

#[test]
fn a_remote_component_passes_providers_and_transforms_to_its_children() {
    let remote = transformed(
        resource(Kind::Remote, "lab:index:Bundle", "r").set("value", "").set("name", "x").provider("p"),
        "parked",
    );
    let mut stack = Stack::default();
    stack.next.parallel = Some(1);
    stack.up([provider("p").set("region", "east"), remote]).did(["create east:x"]);
    assert_eq!(stack.entry("r").outputs["value"], "parked".into());
}

#[test]
fn what_depends_on_a_component_is_deleted_before_its_children() {
    let remote = resource(Kind::Remote, "lab:index:Bundle", "r").set("name", "x");
    let mut stack = Stack::with([remote, named("user").set("needs", "x").depends_on("r")]);
    stack.destroy().did(["delete user", "delete x"]);
}

struct Refusing(Op);

#[async_trait]
impl Gate for Refusing {
    async fn admit(&self, step: &Step) -> Result<(), Diagnostic> {
        if step.op == self.0 { Err(Diagnostic::error(codes::LOG, "not approved")) } else { Ok(()) }
    }
}

#[test]
fn the_gate_is_asked_before_any_part_of_a_step() {
    let program = |zone| [named("a").set("zone", zone).delete_first(), thing("b").id_of("pin", "a")];
    for (op, next) in [
        (Op::Replace, program("west").into()),
        (Op::DeleteReplaced, program("west").into()),
        (Op::Delete, Listing::default()),
    ] {
        let mut stack = Stack::with(program("east"));
        stack.next.gate = Some(Arc::new(Refusing(op)));
        let report = stack.flags(|flags| flags.continue_on_error = true).up(next);
        assert!(report.failed_with(codes::LOG).contains("not approved") && report.calls.is_empty());
    }
}
