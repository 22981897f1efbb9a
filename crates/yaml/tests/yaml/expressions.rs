use plumb_core::value::{Archive, ArchiveSource, Asset, AssetSource};
use plumb_core::{Value, props};

use crate::harness::{Setup, run};

#[tokio::test]
async fn references_reach_into_values() {
    let program = r#"
outputs:
  text: ${pulumi.organization}/${pulumi.project}/${pulumi.stack} $${HOME} $$ $5 ${v.list[1]} ${v.on}
  whole: ${v.list}
  quoted: ${["v"]["a.\"b}"]}
  computed: {"${pulumi.stack}-key": 1, gone: null}
  printed: "${v.list} ${v.map}"
variables:
  v: {list: [x, 1000000], on: true, 'a."b}': no, map: {k: 0.5}}
"#;
    let expected = props! {
        "text": "acme/app/dev ${HOME} $ $5 1000000 true", "whole": ["x", 1000000], "quoted": "no",
        "computed": { "dev-key": 1 }, "printed": "[x 1000000] map[k:0.5]",
    };
    assert_eq!(run(program).await.outputs, expected);
}

#[tokio::test]
async fn each_function_computes() {
    let cases = [
        ("fn::join: ['-', [a, b]]", Value::from("a-b")),
        ("Fn::Join: [null, [a, b]]", "ab".into()),
        ("fn::split: [',', 'a,']", vec!["a".into(), "".into()].into()),
        ("fn::split: ['', aé]", vec!["a".into(), "é".into()].into()),
        ("fn::select: [1, [a, b]]", "b".into()),
        (
            "fn::toJSON: {b: [1, 1.5, 1e21, null], a: <é>}",
            r#"{"a":"\u003cé\u003e","b":[1,1.5,1e+21,null]}"#.into(),
        ),
        ("fn::toJSON: {Fn::Sub: x}", r#"{"Fn::Sub":"x"}"#.into()),
        ("fn::t:bare: {result: abc}", "abc".into()),
        ("fn::toBase64: abc", "YWJj".into()),
        ("fn::fromBase64: YWJj", "abc".into()),
        ("fn::sha1: abc", "a9993e364706816aba3e25717850c26c9cd0d89d".into()),
        ("fn::length: e\u{301}x", 2.0.into()),
        ("fn::singleOrNone: [a]", "a".into()),
        ("fn::readFile: data.txt", "abc".into()),
        ("fn::filebase64: '${pulumi.cwd}/data.txt'", "YWJj".into()),
        ("fn::filebase64sha256: ./data.txt", "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=".into()),
        ("fn::toBase64: {fn::secret: abc}", Value::secret("YWJj")),
        ("fn::unsecret: {fn::secret: abc}", "abc".into()),
        ("fn::stackReference: [acme/net/dev, ip]", "10.0.0.1".into()),
        ("fn::pulumiResourceName: '${r}'", "real".into()),
        ("fn::pulumiResourceType: '${r}'", "t:net/vpc:VPC".into()),
    ];
    for (call, expected) in cases {
        let program =
            format!("resources: {{r: {{type: t:net:VPC, name: real}}}}\noutputs: {{it: {{{call}}}}}");
        let record = Setup { files: vec![("data.txt", "abc")], ..Setup::default() }.run(&program).await;
        assert_eq!(record.outputs["it"], expected, "{call}");
    }
}

#[tokio::test]
async fn assets_nest_in_archives() {
    let record =
        run("outputs: {it: {fn::assetArchive: {a: {fn::stringAsset: x}, b: {fn::fileArchive: ./d}}}}").await;
    let archive = |source| Value::Archive(Box::new(Archive { hash: None, source }));
    let text = Value::Asset(Box::new(Asset { hash: None, source: AssetSource::Text("x".into()) }));
    let members = [("a".into(), text), ("b".into(), archive(ArchiveSource::Path("./d".into())))];
    assert_eq!(record.outputs["it"], archive(ArchiveSource::Members(members.into())));
}

#[tokio::test]
async fn config_takes_its_declared_type_or_the_one_it_looks_like() {
    let program = "
configuration:
  ports: {type: List<Number>}
  label: {default: '${pulumi.stack}', secret: true}
config:
  version: {type: string}
  flags: {type: array, items: {type: boolean}}
  short: 3
variables:
  overridden: 1
outputs:
  all: ['${ports}', '${version}', '${flags}', '${short}', '${app:count}', '${zip}', '${aws:tags.a}', '${overridden}']
  label: ${label}
  url: [x, 'db://${password}']
";
    let config = vec![
        ("app:ports", r#"[80,"443"]"#),
        ("app:version", "1.10"),
        ("app:flags", "[true]"),
        ("app:count", "=12"),
        ("app:zip", "01234"),
        ("aws:tags", r#"{"a":"b"}"#),
        ("app:overridden", "=true"),
        ("app:password", "!hunter2"),
    ];
    let outputs = Setup { config, ..Setup::default() }.run(program).await.outputs;
    assert_eq!(
        outputs["all"],
        serde_json::json!([[80, 443], "1.10", [true], 3, 12, "01234", "b", true]).into()
    );
    assert_eq!(outputs["label"], Value::secret("dev"));
    assert_eq!(outputs["url"], Value::secret(vec!["x".into(), "db://hunter2".into()]));
}

#[tokio::test]
async fn quoted_config_stays_text_unless_its_place_wants_another_type() {
    let texts = [
        "028111111111",
        "1048576",
        "false",
        "1.10",
        "1234567e8",
        "108234567890123456789",
        "t",
        r#"{ "a": 1 }"#,
    ];
    let program = "
variables:
  passed: ${v}
resources:
  it:
    type: t:Typed
    properties: {names: ['${v}', '${passed}'], sizes: {a: '${half}', b: '${count}', c: null}, free: ['${count}', '3', {a: null}]}
outputs:
  all: ['${v}', '${v}!', {fn::join: ['', ['${v}']]}, {fn::fromBase64: {fn::toBase64: '${v}'}}]
";
    for text in texts {
        let config = vec![("app:v", text), ("app:half", "0.50"), ("app:count", "3")];
        let record = Setup { config, ..Setup::default() }.run(program).await;
        assert_eq!(record.outputs, props! { "all": [text, format!("{text}!"), text, text] });
        let inputs =
            props! { "names": [text, text], "sizes": { "a": 0.5, "b": 3 }, "free": [3, "3", { "a": null }] };
        assert_eq!(record.resource("it").inputs, inputs);
    }
}

#[tokio::test]
async fn an_output_of_a_resource_that_was_left_out_is_unknown_and_not_absent() {
    let outputs =
        run("resources: {a: {type: t:LeftOut}}\noutputs: {id: '${a.id}', size: '${a.size}'}").await.outputs;
    assert_eq!(outputs, [("id".into(), Value::Unknown), ("size".into(), Value::Unknown)].into());
}

#[tokio::test]
async fn a_required_version_is_checked_before_any_resource() {
    let program = "pulumi: {requiredVersion: '${range}'}\nresources: {a: {type: t:A}}";
    for (range, registered) in [(">=3.0.0", 2), ("<3.0.0", 1)] {
        let record = Setup { config: vec![("app:range", range)], ..Setup::default() }.attempt(program).await;
        assert_eq!((record.succeeded, record.registered.len()), (registered == 2, registered));
    }
}

#[tokio::test]
async fn anchors_merge_and_saved_files_read_alike() {
    let program = "variables:\n  base: &base {a: 1, b: é}\noutputs:\n  it:\n    <<: *base # note\n    a: |\n      x\n      y\n";
    let expected = props! { "it": { "a": "x\ny\n", "b": "é" } };
    for text in [program.to_owned(), format!("\u{feff}---\n{program}---\n").replace('\n', "\r\n")] {
        assert_eq!(run(&text).await.outputs, expected);
    }
}

#[tokio::test]
async fn the_program_may_come_from_main_or_a_compiler() {
    let main = Setup { files: vec![("Main.yaml", "outputs: {from: main}")], ..Setup::default() };
    assert_eq!(main.run("outputs: {from: project}").await.outputs, props! { "from": "main" });
    let compiled =
        Setup { compiler: Some("sh -c 'echo outputs: {from: $PULUMI_STACK}'"), ..Setup::default() };
    assert_eq!(compiled.run("name: app").await.outputs, props! { "from": "dev" });
    assert!(!Setup { compiler: Some("true"), ..Setup::default() }.attempt("name: app").await.succeeded);
}
