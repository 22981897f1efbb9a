use plumb_yaml::codes;

use crate::harness::Setup;

/// The one error of a program.
async fn error(program: &str) -> String {
    let record = Setup::default().attempt(program).await;
    assert!(!record.succeeded && record.diagnostics.len() == 1, "{program}: {:#?}", record.findings());
    record.findings().remove(0)
}

#[tokio::test]
async fn a_misspelling_gets_its_place_and_the_nearest_name() {
    let cases = [
        ("resource: {}", "1:1 `resource` is not a key of a program; did you mean `resources`?"),
        (
            "resources:\n  a: {type: t:A, propertis: {}}",
            "2:18 `propertis` is not a key of a resource; did you mean `properties`?",
        ),
        (
            "resources:\n  a: {type: t:A, options: {protected: true}}",
            "2:28 `protected` is not a key of a resource's options; did you mean `protect`?",
        ),
        (
            "resources:\n  a: {type: t:DiskImag}",
            "2:13 `t` has no type `t:DiskImag`; did you mean `t:DiskImage`?",
        ),
        (
            "resources:\n  a: {type: t:DiskImage}\noutputs:\n  o: ${a.sise}",
            "4:6 `a` has no output `sise`; did you mean `size`?",
        ),
        (
            "variables:\n  name: a\n  b: x${nmae}",
            "3:6 there is no resource, variable or config key `nmae`; did you mean `name`?",
        ),
        ("outputs:\n  o: ${pulumi.stak}", "2:6 `pulumi` has no field `stak`; did you mean `stack`?"),
        ("outputs:\n  o: {fn::toJSN: 1}", "2:7 there is no function `fn::toJSN`; did you mean `fn::toJSON`?"),
    ];
    for (program, expected) in cases {
        assert_eq!(error(program).await, expected);
    }
}

#[tokio::test]
async fn other_mistakes_name_their_cause() {
    let cases = [
        ("", "1:1 the file is empty"),
        ("a: [1", "this is not valid YAML"),
        ("a: 1\n---\nb: 2", "3:1 the file holds a second YAML document"),
        ("variables:\n  a: 1\n  a: 2", "3:3 the key `a` appears twice"),
        ("variables: {a: 1}\nresources: {a: {type: t:A}}", "2:13 `a` is declared on line 1 too"),
        ("variables: {a: &a [*a]}", "this alias is inside its own anchor"),
        ("resources: {a: {}}", "a resource needs `type`"),
        ("resources: [a]", "`resources` must be a map"),
        ("outputs:\n  o: echo ${HOME}", "write `$${HOME}` if the text is meant as it stands"),
        ("outputs:\n  o: ${a", "2:6 a `${...}` is not closed"),
        ("outputs: {o: {fn::select: [2, [a]]}}", "less than 1"),
        ("outputs: {o: {fn::join: [a, [1]]}}", "`fn::join` takes text, not a number"),
        ("outputs: {o: {fn::readFile: absent}}", "1:29 failed to open file"),
        ("outputs: {o: {fn::secret: a, b: c}}", "must be the only key"),
        ("config: {size: {type: integer}}", "`size` has no value; run `plumb config set size <value>`"),
        ("resources: {a: {type: t:A, options: {dependsOn: [b]}}}", "`dependsOn` takes a resource, not text"),
        ("resources: {a: {type: t:A, options: {import: {fn::secret: x}}}}", "cannot take a secret"),
        ("components: {A: {}}", "components belong to a plugin"),
    ];
    for (program, expected) in cases {
        let error = error(program).await;
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_cycle_is_named_before_anything_is_registered() {
    let program = "variables:\n  outside: ${a}\n  v: ${a.id}\nresources:\n  a: {type: t:A, properties: {x: '${v}'}}\n  b: {type: t:A}";
    let record = Setup::default().attempt(program).await;
    assert_eq!(
        record.findings(),
        ["5:3 these need each other in a cycle: a -> v -> a; remove one of those references"]
    );
    assert!(record.registered.is_empty());
}

#[tokio::test]
async fn a_key_that_pulumi_ignores_is_only_a_warning() {
    let record = Setup::default().attempt("resources: {a: {type: t:A, comment: x}}").await;
    assert!(
        record.succeeded && record.findings()[0].starts_with("1:28 `comment` is not a key of a resource")
    );
}

#[tokio::test]
async fn growth_and_nesting_are_bounded() {
    let lines = |count, line: fn(usize) -> String| {
        (1..count).fold("variables:\n  v0: &v0 '\\\\'\n".to_owned(), |text, n| text + &line(n))
    };
    let programs = [
        lines(60, |n| format!("  v{n}: &v{n} [*v{0}, *v{0}]\n", n - 1)),
        lines(60, |n| format!("  v{n}: ${{v{0}}}${{v{0}}}\n", n - 1)),
        lines(300, |n| format!("  v{n}: &v{n} [*v{}]\n", n - 1)),
        lines(300, |n| format!("  v{n}: ['${{v{}}}']\n", n - 1)),
        format!("variables:\n  v:\n    {}x", "- ".repeat(100_000)),
    ];
    for program in programs {
        assert_eq!(Setup::default().attempt(&program).await.diagnostics[0].code, codes::YAML_LIMIT);
    }
}

#[tokio::test]
async fn the_deepest_allowed_expression_fits_the_stack() {
    let program = format!("outputs: {{o: {}x{}}}", "{fn::secret: ".repeat(97), "}".repeat(97));
    assert!(Setup::default().run(&program).await.outputs["o"].is_secret());
}
