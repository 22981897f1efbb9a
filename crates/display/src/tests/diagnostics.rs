use insta::assert_snapshot;
use plumb_core::{Diagnostic, SourcePosition, codes};
use plumb_engine::event::{Enforcement, Stream, Violation};

use super::*;

fn at(line: u32, column: Option<u32>) -> SourcePosition {
    SourcePosition { file: "index.ts".into(), line, column }
}

fn refusal(name: &str) -> Diagnostic {
    Diagnostic::error(codes::PROVIDER_FAILED, "the token has expired").on(&urn(name))
}

#[test]
fn a_diagnostic_reads_like_a_compilers() {
    let source = format!("{}\tconst é = new Thing(\"web\", {{ valeu: 1 }});", "\n".repeat(11));
    let diagnostic = Diagnostic::error(codes::INVALID_VALUE, "`valeu` is not an input\nsaid the schema")
        .on(&urn("web"))
        .at_path("pod.valeu".parse().unwrap())
        .at_source(at(12, Some(16)))
        .note("the provider would drop it")
        .remedy("write it so:\n    value: 1");
    assert_snapshot!(
        Run::with_source(Options::default(), &source, false).send(Event::Diagnostic(diagnostic)).read()
    );
}

#[test]
fn a_position_outside_the_file_gives_no_excerpt() {
    for line in [0, 9] {
        let event = Event::Diagnostic(refusal("a").at_source(at(line, Some(99))));
        let shown = Run::with_source(Options::default(), "x", false).send(event).read();
        assert!(shown.contains(&format!("--> index.ts:{line}:99")) && !shown.contains('|'), "{shown}");
    }
}

#[test]
fn one_cause_is_printed_once() {
    let mut run = Run::new(Options::default());
    for preview in [true, false] {
        run.start(Operation::Update, preview);
        for name in ["a", "b", "c", "a"] {
            run.send(Event::Diagnostic(refusal(name)));
        }
        run.send(Event::Diagnostic(refusal("d").remedy("run `plumb recover d`"))).finish(RunStatus::Failed);
    }
    assert_snapshot!(run.read());
}

#[test]
fn an_update_does_not_repeat_the_warnings_of_its_preview() {
    let warning =
        |name| Event::Diagnostic(Diagnostic::warning(codes::LOG, "it is deprecated").on(&urn(name)));
    let mut run = Run::new(Options::default());
    let previewed = run.start(Operation::Update, true).send(warning("a")).finish(RunStatus::Succeeded).read();
    assert!(previewed.contains("warning: it is deprecated"));
    assert!(!run.start(Operation::Update, false).send(warning("a")).read().contains("deprecated"));
    assert!(run.send(warning("b")).read().contains("deprecated"));
}

#[test]
fn a_policy_violation_names_its_policy() {
    let violation = Violation {
        pack: "safety".into(),
        pack_version: "1.0.0".into(),
        policy: "no-public-buckets".into(),
        message: "the bucket is public".into(),
        urn: Some(urn("logs")),
        enforcement: Enforcement::Mandatory,
    };
    assert_snapshot!(Run::new(Options::default()).send(Event::Violation(violation)).read());
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let odd = "a\x1b[2J\x1b]0;title\x07\r\u{9b}31m\u{202e}\x08z";
    let mut run = Run::with_source(full(), odd, false);
    for preview in [true, false] {
        run.start(Operation::Update, preview)
            .steps([
                create(thing(odd, with(odd, odd.into()))),
                delete(thing(odd, with("text", format!("{odd}\n{odd}").into()))),
            ])
            .send(Event::Printed { stream: Stream::Stdout, line: odd.into() })
            .send(Event::Download { name: odd.into(), received: 0, total: None, done: false })
            .send(Event::Diagnostic(Diagnostic::error(codes::LOG, odd).note(odd).at_source(at(1, Some(3)))))
            .finish(RunStatus::Failed);
    }
    let shown = json::everything(&mut run);
    assert!(shown.contains("a\\u{1b}[2J"));
    assert_eq!(shown.chars().find(|c| *c != '\n' && crate::text::is_control(*c)), None);
}

/// The last line of `source`, as an excerpt shows it.
fn excerpt(source: &str) -> String {
    let mut run = Run::with_source(Options::default(), source, false);
    run.stream.hide("from-the-config");
    let shown =
        run.send(Event::Diagnostic(refusal("a").at_source(at(source.lines().count() as u32, None)))).read();
    shown.lines().nth(3).unwrap().split_once("| ").unwrap().1.to_owned()
}

#[test]
fn an_excerpt_shows_no_secret() {
    for (source, shown) in [
        (r#"thing("a", value="from-the-config")"#, r#"thing("a", value="[secret]")"#),
        (r#"f(pulumi.secret("x)\"y"), g(1))"#, "f(pulumi.secret([secret]), g(1))"),
        (
            "f(Output.secret(12), Output.secret({'k': h('v')}))",
            "f(Output.secret([secret]), Output.secret([secret]))",
        ),
        (r#"Value: pulumi.ToSecret("x"),"#, "Value: pulumi.ToSecret([secret]),"),
        ("pulumi.secret({\n  a: 1,\n  b: 'x' }), size: 2", "[secret]), size: 2"),
        (
            r#"new Db("a", { adminPassword: "x", size: "s" })"#,
            r#"new Db("a", { adminPassword: [secret], size: "s" })"#,
        ),
        ("  value: {fn::secret: x}", "  value: {fn::secret: [secret]"),
        ("fn::secret:\n  a:\n    b: x", "    [secret]"),
    ] {
        assert_eq!(excerpt(source), shown);
    }
}

#[test]
fn an_excerpt_keeps_what_is_no_secret() {
    for source in
        [r#"config.requireSecret("key")"#, "secret('x')\nthing('a')", "a:\n  fn::secret: x\nb:\n  c: d"]
    {
        assert_eq!(excerpt(source), source.lines().last().unwrap());
    }
}
