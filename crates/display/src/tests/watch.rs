use insta::assert_snapshot;
use plumb_core::{Diagnostic, codes};

use super::*;
use crate::live::{self, Size};
use crate::text::Line;

fn frame(run: &Run, columns: usize, rows: usize) -> Vec<Line> {
    live::frame(&run.transcript.progress, run.now, Size { columns, rows })
}

fn text(lines: &[Line]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn started(step: &Step) -> Event {
    Event::StepStarted(Arc::new(step.clone()))
}

#[test]
fn an_update_ends_with_what_changed_and_its_outputs() {
    let outputs = props! {"url": "https://example.com", "ports": [80, 443], "note": "two\nlines"};
    let mut run = Run::new(Options::default());
    run.preview(eventful()).read();
    run.start(Operation::Update, false)
        .steps(eventful())
        .send(Event::Outputs { urn: Urn::root_stack("dev", "app"), old: Properties::new(), new: outputs })
        .finish(RunStatus::Succeeded);
    assert_snapshot!(run.read());
}

#[test]
fn an_update_without_a_preview_gives_its_reasons() {
    let mut run = Run::new(Options::default());
    assert_snapshot!(
        run.start(Operation::Update, false).steps(eventful()).finish(RunStatus::Succeeded).read()
    );
}

#[test]
fn a_failed_update_ends_with_what_failed_and_what_to_do() {
    let zoned = |zone| thing("database", props! {"zone": zone});
    let [deleted, marker, made] = replace(zoned("east"), zoned("west"), ReplaceCause::Properties, true);
    let mut run = Run::new(Options::default());
    run.preview([deleted.clone(), marker.clone(), made.clone(), create(thing("app", props! {}))]).read();
    run.start(Operation::Update, false)
        .steps([deleted, marker])
        .send(started(&made))
        .wait(3)
        .send(Event::Diagnostic(Diagnostic::error(codes::PROVIDER_FAILED, "quota exceeded").on(&made.urn)))
        .send(Event::StepFailed(Arc::new(made)))
        .finish(RunStatus::Failed);
    assert_snapshot!(run.read());
}

#[test]
fn a_log_has_a_heartbeat() {
    let slow = create(thing("cluster", props! {}));
    let mut run = Run::new(Options::default());
    let download =
        |received, done| Event::Download { name: "aws 7.1.0".into(), received, total: Some(9_000_000), done };
    run.start(Operation::Update, false)
        .wait(30)
        .send(download(0, false))
        .send(download(4_000_000, false))
        .wait(30);
    run.send(download(9_000_000, true)).send(started(&slow)).wait(29).wait(1);
    run.send(Event::Status { urn: slow.urn.clone(), message: "1 of 3 nodes are ready".into() }).wait(40);
    run.send(Event::Stopping).send(Event::StepFinished(Arc::new(slow))).finish(RunStatus::Interrupted);
    assert_snapshot!(run.read());
}

#[test]
fn a_slow_preview_does_not_claim_to_change_anything() {
    let mut run = Run::new(Options::default());
    run.start(Operation::Update, true).send(started(&create(thing("cluster", props! {})))).wait(30);
    assert!(run.read().ends_with("  … still checking Thing cluster (30s)\n"));
}

#[test]
fn the_live_tree_says_what_each_resource_waits_for() {
    let site = group("site");
    let database = create(thing("database", props! {}));
    let pods = create(inside(&site, thing("pods", props! {})));
    let steps = [
        create(site.clone()),
        database.clone(),
        pods.clone(),
        create(needing("database", "url", inside(&site, thing("migrations", props! {})))),
        delete(needing("old-network", "net", thing("old-server", props! {}))),
        delete(thing("old-network", props! {})),
    ];
    let mut run = Run::with_source(Options::default(), "", true);
    run.preview(steps)
        .start(Operation::Update, false)
        .send(started(&database))
        .wait(65)
        .send(started(&pods))
        .wait(7);
    run.send(Event::Status {
        urn: pods.urn.clone(),
        message: format!("0 of 3 pods are ready: {}", "pulling ".repeat(9)),
    });
    run.send(Event::Download {
        name: "aws 7.1.0".into(),
        received: 3_000_000,
        total: Some(9_000_000),
        done: false,
    });
    assert_snapshot!(text(&frame(&run, 80, 24)));
    assert!(frame(run.finish(RunStatus::Succeeded), 80, 24).is_empty());
}

#[test]
fn the_live_view_fits_any_window_with_ten_thousand_resources() {
    let groups: Vec<_> = (0..100).map(|n| group(&format!("group-{n}"))).collect();
    let steps = (0..10_000).map(|n| create(inside(&groups[n % 100], thing(&format!("名前-{n}"), props! {}))));
    let steps: Vec<_> = steps.collect();
    let mut run = Run::with_source(Options::default(), "", true);
    run.preview(steps.clone()).start(Operation::Update, false).steps(steps[..4000].to_vec());
    for step in &steps[4000..4500] {
        run.send(started(step));
    }
    for (columns, rows) in [(80, 24), (200, 100), (20, 5), (2, 2)] {
        let frame = frame(&run, columns, rows);
        assert!(frame.len() < rows && frame.iter().all(|line| line.width() < columns), "{}", text(&frame));
    }
    assert_snapshot!(text(&frame(&run, 80, 12)));
}
