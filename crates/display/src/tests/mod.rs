//! Feeds made-up runs to the renderers. The binary's own tests do the same with real programs.

mod diagnostics;
mod diffs;
mod json;
mod preview;
mod secrets;
mod share;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plumb_core::diff::Diff;
use plumb_core::step::{Op, ReplaceCause, Replacement, Step};
use plumb_core::{Properties, Resource, Role, Urn, Value, props};
use plumb_engine::deployment::RunStatus;
use plumb_engine::event::Summary;
use plumb_engine::{Event, Events, Operation};

use crate::context::{Context, Options, SourceFile};
use crate::transcript::Transcript;

fn urn(name: &str) -> Urn {
    Urn::from_parts("dev", "app", "lab:index:Thing", name)
}

fn thing(name: &str, inputs: Properties) -> Resource {
    Resource {
        id: Some(format!("{name}-id")),
        outputs: inputs.clone(),
        inputs,
        parent: Some(Urn::root_stack("dev", "app")),
        ..Resource::new(urn(name), Role::Managed)
    }
}

fn group(name: &str) -> Resource {
    Resource::new(Urn::from_parts("dev", "app", "app:index:Group", name), Role::Component)
}

fn inside(parent: &Resource, child: Resource) -> Resource {
    let urn = Urn::new("dev", "app", Some(&parent.urn), child.urn.type_token(), child.urn.name());
    Resource { urn, parent: Some(parent.urn.clone()), ..child }
}

/// `resource`, with its property `key` coming from the resource `from`.
fn needing(from: &str, key: &str, mut resource: Resource) -> Resource {
    resource.property_dependencies.insert(key.into(), vec![urn(from)]);
    resource
}

fn with(key: &str, value: Value) -> Properties {
    Properties::from([(key.into(), value)])
}

fn step(op: Op, old: Option<Resource>, new: Option<Resource>) -> Step {
    let urn = new.as_ref().or(old.as_ref()).unwrap().urn.clone();
    Step::new(op, urn, old.map(Arc::new), new.map(Arc::new))
}

fn create(new: Resource) -> Step {
    step(Op::Create, None, Some(new))
}

fn delete(old: Resource) -> Step {
    step(Op::Delete, Some(old), None)
}

fn same(resource: Resource) -> Step {
    step(Op::Same, Some(resource.clone()), Some(resource))
}

/// A change of `zone` or `pin` replaces, as with the lab provider.
fn update(old: Resource, new: Resource) -> Step {
    let diff =
        Diff::of_inputs(&old.inputs, &new.inputs, |path| matches!(path.root_key(), Some("zone" | "pin")));
    Step { diff: diff.into(), ..step(Op::Update, Some(old), Some(new)) }
}

/// The three steps of a replacement, in their order.
fn replace(old: Resource, new: Resource, cause: ReplaceCause, delete_first: bool) -> [Step; 3] {
    let replacement = Some(Replacement { cause, delete_first });
    let marker = Step { op: Op::Replace, replacement, ..update(old, new) };
    let made = Step { op: Op::CreateReplacement, ..marker.clone() };
    let deleted = Step { op: Op::DeleteReplaced, new: None, ..marker.clone() };
    if delete_first { [deleted, marker, made] } else { [made, marker, deleted] }
}

/// A preview with a little of everything.
fn eventful() -> Vec<Step> {
    let policy =
        |actions: &[&str]| serde_json::json!({"Statement": [{"Sid": "Read", "Action": actions}]}).to_string();
    let database = |zone, size| thing("database", props! {"zone": zone, "size": size, "engine": "postgres"});
    let replica = |pin| needing("database", "pin", thing("replica", with("pin", pin)));
    let mut steps = vec![
        create(needing("database", "needs", thing("cache", props! {"size": 2, "tags": {"team": "web"}}))),
        same(thing("network", props! {})),
        update(
            needing("network", "needs", thing("role", props! {"policy": policy(&["s3:Get", "s3:List"])})),
            needing(
                "network",
                "needs",
                thing("role", props! {"policy": policy(&["s3:Get", "s3:Put", "s3:List"])}),
            ),
        ),
        delete(thing("queue", props! {"fifo": true})),
    ];
    steps.extend(replace(database("east", 10), database("west", 20), ReplaceCause::Properties, true));
    let cause = ReplaceCause::Upstream(urn("database"));
    steps.extend(replace(replica("database-id".into()), replica(Value::Unknown), cause, true));
    steps
}

/// A command in progress, with a clock that the test sets.
struct Run {
    transcript: Transcript,
    /// All that was sent, after masking.
    events: Vec<Event>,
    stream: Events,
    arrivals: std::sync::mpsc::Receiver<Event>,
    now: Duration,
    screen: String,
}

impl Run {
    fn new(options: Options) -> Self {
        Self::with_source(options, "", false)
    }

    fn with_source(options: Options, source: &str, is_live: bool) -> Self {
        let lines: Vec<_> = source.lines().map(str::to_owned).collect();
        let (sender, arrivals) = std::sync::mpsc::channel();
        let stream = Events::new(move |event| sender.send(event).unwrap());
        let sources =
            Arc::new(move |name: &str| Arc::new(SourceFile { name: name.into(), lines: lines.clone() }));
        let transcript =
            Transcript::new(Context { options, sources, streams: vec![stream.clone()] }, is_live);
        Self { transcript, events: Vec::new(), stream, arrivals, now: Duration::ZERO, screen: String::new() }
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.stream.emit(event);
        let event = self.arrivals.recv().unwrap();
        self.transcript.observe(&event, self.now);
        self.events.push(event);
        self.wait(0)
    }

    fn wait(&mut self, seconds: u64) -> &mut Self {
        self.now += Duration::from_secs(seconds);
        self.screen.extend(self.transcript.take(self.now).iter().map(|(_, line)| format!("{line}\n")));
        self
    }

    fn start(&mut self, operation: Operation, preview: bool) -> &mut Self {
        self.send(Event::Started { operation, preview, project: "app".into(), stack: "dev".into() })
    }

    fn steps(&mut self, steps: impl IntoIterator<Item = Step>) -> &mut Self {
        for step in steps.into_iter().map(Arc::new) {
            self.send(Event::StepStarted(step.clone())).send(Event::StepFinished(step));
        }
        self
    }

    fn finish(&mut self, status: RunStatus) -> &mut Self {
        let mut changes = BTreeMap::new();
        for op in self.transcript.report.steps.iter().filter_map(|step| step.counts_as()) {
            *changes.entry(op).or_default() += 1;
        }
        self.send(Event::Finished(Summary { status, changes, duration: self.now }))
    }

    fn preview(&mut self, steps: impl IntoIterator<Item = Step>) -> &mut Self {
        self.start(Operation::Update, true).steps(steps).finish(RunStatus::Succeeded)
    }

    /// What has been written since the last look.
    fn read(&mut self) -> String {
        std::mem::take(&mut self.screen)
    }
}

fn full() -> Options {
    Options { diff: true, ..Options::default() }
}

fn preview(options: Options, steps: impl IntoIterator<Item = Step>) -> String {
    Run::new(options).preview(steps).read()
}
