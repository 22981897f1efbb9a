use std::path::Path;

use plumb_project::config::{self, infer_type};
use plumb_project::{KeyPath, StackFile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

fn parse(text: &str) -> StackFile {
    StackFile::parse(Path::new("/app/Pulumi.dev.yaml"), text, "app").unwrap()
}

fn path(text: &str) -> KeyPath {
    KeyPath::parse(text, "app", true).unwrap()
}

fn after_set(text: &str, key: &str, value: Json) -> String {
    let mut file = parse(text);
    file.config.set(&path(key), value).unwrap();
    file.to_text().unwrap()
}

const COMMENTED: &str = "\
# The dev stack.
encryptionsalt: v1:abc
config:
  # Where it runs.
  aws:region: eu-west-1 # the cheap one
  size: 3

  app:ports:
    - 80 # web
    - 443 # tls
  app:db:
    # Rotated yearly.
    password:
      secure: v1:old
    host: 'café'
";

#[test]
fn an_edit_changes_its_own_line_only() {
    let edited = after_set(COMMENTED, "aws:region", json!("us-east-1"));
    assert_eq!(edited, COMMENTED.replace("eu-west-1", "us-east-1"));
    let edited = after_set(COMMENTED, "db.password", config::secure("v1:new".into()));
    assert_eq!(edited, COMMENTED.replace("v1:old", "v1:new"));
    assert_eq!(after_set(COMMENTED, "size", json!("4")), COMMENTED.replace("size: 3", "size: \"4\""));
    assert_eq!(after_set(COMMENTED, "new", json!("no")), format!("{COMMENTED}  app:new: \"no\"\n"));
}

#[test]
fn removing_an_item_keeps_the_comments_of_the_others() {
    let mut file = parse(COMMENTED);
    file.config.remove(&path("ports[0]"));
    assert_eq!(file.to_text().unwrap(), COMMENTED.replace("    - 80 # web\n", ""));
}

#[test]
fn windows_line_endings_and_the_byte_order_mark_stay() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(parse(&windows(COMMENTED)).config, parse(COMMENTED).config);
    let edit = |text: &str| after_set(text, "tags.owner", json!("me"));
    assert_eq!(edit(&windows(COMMENTED)), windows(&edit(COMMENTED)));
}

#[test]
fn empty_files_of_every_spelling_take_a_first_value() {
    for empty in ["", "\n", "{}\n", "---\n", "config:\n", "config: {}\n", "config: null"] {
        assert_eq!(after_set(empty, "a", json!("b")), "config:\n  app:a: b\n", "{empty:?}");
    }
    assert_eq!(after_set("# Mine.\n", "a", json!("b")), "# Mine.\nconfig:\n  app:a: b\n");
}

#[test]
fn an_edit_never_reaches_another_value_through_an_anchor() {
    let mut file = parse("config:\n  app:a: &shared\n    x: 1\n  app:b: *shared\n");
    file.config.set(&path("a.x"), json!(2)).unwrap();
    assert!(file.to_text().unwrap_err().message.contains("without touching other values"));
}

#[test]
fn scalars_reach_programs_as_pulumi_reads_them() {
    let file = parse("config:\n  a: no\n  b: 1.5\n  c: true\n  d: '007'\n  e: [1, x]\n  f:\n  g: 2\n");
    let texts: Vec<_> = file.config.0.values().map(config::to_text).collect();
    assert_eq!(texts, ["no", "1.5", "true", "007", r#"[1,"x"]"#, "", "2"]);
}

#[test]
fn text_set_by_path_is_typed_as_in_pulumi() {
    let typed = ["true", "12", "-3", "0", "0123", "1.5", "True"].map(infer_type);
    assert_eq!(
        typed,
        [json!(true), json!(12), json!(-3), json!(0), json!("0123"), json!("1.5"), json!("True")]
    );
}

#[test]
fn a_path_that_does_not_fit_changes_nothing() {
    let mut file = parse(COMMENTED);
    for (key, reason) in [
        ("ports[5]", "next free index of that list is 2"),
        ("ports.name", "a field of a list"),
        ("db[0]", "an index into a map"),
        ("size.unit", "neither a map nor a list"),
        ("db.password.x", "neither a map nor a list"),
        ("fresh.secure", "marks a secret"),
    ] {
        let error = file.config.set(&path(key), json!("x")).unwrap_err();
        assert!(error.message.contains(reason), "{key}: {error}");
    }
    assert_eq!(file.to_text().unwrap(), COMMENTED);
}

#[test]
fn a_colon_inside_a_path_is_no_namespace() {
    assert_eq!(path(r#"tags["k8s:role"]"#).key.to_string(), "app:tags");
    assert_eq!(path("aws:config:tags.k8s:role").to_string(), r#"aws:tags at ["k8s:role"]"#);
}

#[test]
fn imports_are_edited_in_a_list_and_in_a_whole_definition() {
    for (before, after) in [
        ("environment:\n  - a # mine\n  - b\n", "environment:\n  - a # mine\n  - c\n"),
        (
            "environment:\n  imports:\n    - a\n    - b: {merge: false}\n",
            "environment:\n  imports:\n    - a\n    - c\n",
        ),
    ] {
        let mut file = parse(before);
        assert!(file.remove_import("b") && !file.remove_import("b"));
        file.add_import("c").unwrap();
        assert_eq!((file.imports(), file.to_text().unwrap()), (vec!["a", "c"], after.to_owned()));
    }
}

#[test]
fn commands_that_edit_one_file_at_once_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let place = folder.path().join("Pulumi.dev.yaml");
    let edited = |key: &str, value: &str| {
        let mut file = StackFile::load(&place, "app").unwrap();
        file.config.set(&path(key), json!(value)).unwrap();
        file
    };
    let (first, second, rival) = (edited("tags.a", "x"), edited("tags.b", "y"), edited("tags.a", "z"));
    first.save().unwrap();
    second.save().unwrap();
    assert!(rival.save().unwrap_err().message.contains("changed the same value"));
    assert_eq!(std::fs::read_to_string(&place).unwrap(), "config:\n  app:tags:\n    a: x\n    b: \"y\"\n");
}

#[test]
fn a_key_without_effect_is_told() {
    let warnings = parse("enviroment: [a]\naws:region: x\nconfig: {}\n").warnings();
    let told: Vec<_> =
        warnings.iter().map(|own| (own.source.as_ref().unwrap().line, own.is_error())).collect();
    assert_eq!(told, [(1, false), (2, false)]);
    assert_eq!(warnings[0].remedy.as_deref(), Some("did you mean `environment`?"));
}

#[test]
#[ignore = "takes a minute without optimisation"]
fn ten_megabytes_are_read_and_edited() {
    let many: String = (0..100_000).map(|at| format!("  app:key{at}: {}\n", "x".repeat(90))).collect();
    let block = format!("  app:bundle: |\n{}", format!("    {}\n", "x".repeat(64)).repeat(150_000));
    let list = format!("  app:list:\n{}", format!("    - {}\n", "x".repeat(94)).repeat(100_000));
    for body in [many, block, list, format!("  app:line: {}\n", "x".repeat(10_000_000))] {
        let text = format!("config:\n{body}");
        assert!(after_set(&text, "new", json!("a")) == format!("{text}  app:new: a\n"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_series_of_edits_reads_back(
        start in prop::sample::select(vec!["", COMMENTED, "config: {app:a: {k: 1}, app:b: [1]}"]),
        edits in prop::collection::vec(
            (r#"(a|b|db|ports)(\.k|\.host|\[0\]|\[1\]|\["80"\]|\["x: y"\]){0,3}"#, prop::option::of(r#"(?s).{0,6}|[-:#'" \n\\0-9]{1,4}"#)),
            1..8,
        ),
    ) {
        let mut file = parse(start);
        for (key, value) in edits {
            match value {
                Some(value) => drop(file.config.set(&path(&key), infer_type(&value))),
                None => file.config.remove(&path(&key)),
            }
            let saved = parse(&file.to_text().unwrap());
            prop_assert_eq!(&saved.config, &file.config);
            file = saved;
        }
    }
}
