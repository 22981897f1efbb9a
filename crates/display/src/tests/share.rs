use insta::assert_snapshot;
use plumb_core::{Diagnostic, Snapshot, codes};

use super::*;
use crate::{Report, graph};

const MARKUP: &str = "</pre><img src=x onerror=\"go()\">`@all` *a* \\ &amp;";

fn report(steps: impl IntoIterator<Item = Step>) -> Report {
    Run::new(Options::default()).preview(steps).transcript.report.clone()
}

#[test]
fn markdown_opens_the_dangerous_part_and_folds_the_rest() {
    assert_snapshot!(report(eventful()).markdown());
}

#[test]
fn markdown_fits_a_comment_and_keeps_every_delete_that_it_can() {
    let sized = |n: usize| thing(&format!("résumé-{n}"), props! {"text": "x".repeat(100)});
    let text =
        report((0..5000).map(|n| if n < 300 { delete(sized(n)) } else { create(sized(n)) })).markdown();
    assert!(text.len() < 65_536, "{}", text.len());
    assert_eq!(text.lines().filter(|line| line.starts_with("-   résumé")).count(), 300);
    assert!(
        text.contains("300 to delete, 4700 to create")
            && text.ends_with("more not shown\n```\n\n</details>\n")
    );
}

#[test]
fn users_text_cannot_leave_its_code_block() {
    let mut run = Run::new(Options::default());
    run.send(Event::Started {
        operation: Operation::Update,
        preview: true,
        project: MARKUP.into(),
        stack: "a".into(),
    })
    .steps([create(thing("```", with("text", "a\n```\n# b".into())))])
    .send(Event::Diagnostic(Diagnostic::warning(codes::LOG, "a\n```\n@all")))
    .finish(RunStatus::Succeeded);
    assert_snapshot!(run.transcript.report.markdown());
}

#[test]
fn the_page_holds_the_changes_and_the_graph() {
    let page = report(eventful()).html();
    assert_snapshot!(&page[page.find("<body>").unwrap()..page.find("<script>").unwrap()]);
}

#[test]
fn the_page_loads_nothing_and_takes_no_markup_from_the_user() {
    let steps = [
        create(thing(MARKUP, with(MARKUP, MARKUP.into()))),
        create(needing(MARKUP, "x", thing("b", props! {}))),
    ];
    let page = report(steps).html();
    assert!(
        page.contains("default-src 'none'") && page.contains("&lt;img src=x onerror=&quot;go()&quot;&gt;")
    );
    assert!(!page.contains("<img") && !page.contains("://"));
}

fn snapshot() -> Snapshot {
    let site = group("site");
    let page = needing(MARKUP, "origin", inside(&site, thing("page", props! {})));
    Snapshot { resources: [site, thing(MARKUP, props! {}), page].map(Arc::new).into(), pending: Vec::new() }
}

#[test]
fn the_graph_as_dot() {
    assert_snapshot!(graph::dot(&snapshot(), &graph::DotStyle::default()));
}

#[test]
fn the_graph_as_mermaid() {
    assert_snapshot!(graph::mermaid(&snapshot()));
}
