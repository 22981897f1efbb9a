use insta::assert_snapshot;
use plumb_core::{Diagnostic, SourcePosition, codes};
use plumb_engine::event::Stream;

use super::*;
use crate::json::{Digest, EventLog};

fn digest(run: &Run) -> String {
    let mut digest = Digest::default();
    run.events.iter().for_each(|event| digest.observe(event, &run.transcript.report.context));
    digest.finish(&run.transcript.report, &BTreeMap::from([("app:size".into(), "2".into())]))
}

fn event_log(run: &Run) -> String {
    let mut log = EventLog::default();
    let lines =
        run.events.iter().flat_map(|event| log.observe(event, 1_700_000_000, &run.transcript.report.context));
    let mut lines: Vec<_> = lines.collect();
    lines.extend(log.close(1_700_000_000));
    lines.join("\n")
}

/// The run in every format.
pub fn everything(run: &mut Run) -> String {
    let report = &run.transcript.report;
    [digest(run), event_log(run), report.markdown(), report.html(), run.read()].join("\n")
}

fn run(preview: bool) -> Run {
    let stack = Resource::new(Urn::root_stack("dev", "app"), Role::Component);
    let provider =
        Resource::new(Urn::from_parts("dev", "app", "pulumi:providers:lab", "default"), Role::Managed);
    let zoned = |zone: &str| thing("a", with("zone", Value::secret(zone)));
    let warning = Diagnostic::warning(codes::INVALID_VALUE, "it is odd")
        .on(&urn("a"))
        .at_path("zone".parse().unwrap())
        .at_source(SourcePosition { file: "index.ts".into(), line: 3, column: Some(1) })
        .remedy("make it even");
    let mut run = Run::new(Options::default());
    run.start(Operation::Update, preview)
        .steps([same(stack.clone()), create(provider)])
        .steps(replace(zoned("east"), zoned("west"), ReplaceCause::Properties, false))
        .send(Event::Printed { stream: Stream::Stderr, line: "hello".into() })
        .send(Event::Diagnostic(warning))
        .send(Event::Outputs { urn: stack.urn, old: Properties::new(), new: props! {"url": "x"} })
        .wait(2)
        .finish(RunStatus::Succeeded);
    run
}

#[test]
fn the_digest_has_pulumis_shape() {
    assert_snapshot!(digest(&run(true)));
}

#[test]
fn engine_events_have_pulumis_shape() {
    let log = event_log(&run(false));
    assert!(log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    assert_snapshot!(log);
}

#[test]
fn the_summary_is_one_line_that_lists_what_changed() {
    let mut run = Run::new(Options::default());
    run.preview([same(thing("a", props! {})), delete(thing("b", props! {}))]);
    let line = crate::json::summary(&run.transcript.report).unwrap();
    let gone = serde_json::json!({
        "urn": urn("b"), "type": "lab:index:Thing", "name": "b", "op": "delete", "parent": Urn::root_stack("dev", "app"),
    });
    let expected = serde_json::json!({
        "result": "succeeded", "duration": 0, "summary": {"same": 1, "delete": 1}, "resources": [gone],
    });
    assert_eq!((line.lines().count(), serde_json::from_str(&line).ok()), (1, Some(expected)));
}
