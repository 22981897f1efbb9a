use plumb_codegen::{Language, RuntimeCrate};
use serde_json::{Value, json};

use crate::{AWKWARD, LANGUAGES, generate};

fn refusal(schema: &str) -> String {
    plumb_codegen::generate(schema, Language::Rust, RuntimeCrate::Beside).err().unwrap().message.clone()
}

#[test]
fn a_schema_gives_the_same_files_however_it_is_saved() {
    let reordered = serde_json::from_str::<Value>(AWKWARD).unwrap().to_string();
    for language in LANGUAGES {
        let files = generate(AWKWARD, language).files;
        assert!(files == generate(&reordered, language).files);
        assert!(files == generate(&format!("\u{feff}{}", AWKWARD.replace('\n', "\r\n")), language).files);
    }
}

#[test]
fn a_faulty_schema_is_refused_with_the_place() {
    let with_input = |spec: Value| json!({ "name": "p", "resources": { "p:index:R": { "inputProperties": { "x": spec } } } });
    let too_deep = format!(
        r#"{{"name": "p", "types": {{"p:index:T": {{"properties": {{"x": {}{{}}{}}}}}}}}}"#,
        r#"{"items":"#.repeat(500),
        "}".repeat(500)
    );
    for (schema, expected) in [
        ("{".to_owned(), "EOF while parsing"),
        (json!({ "name": "../up" }).to_string(), "its `name` is \"../up\""),
        (json!({ "name": "p", "version": "one" }).to_string(), "\"one\" is not a version"),
        (
            json!({ "name": "p", "resources": { "R": {} } }).to_string(),
            "in \"R\": its token is not of the form",
        ),
        (
            with_input(json!({ "type": "text" })).to_string(),
            "in \"p:index:R\": in \"x\": \"text\" is not a type",
        ),
        (with_input(json!({ "$ref": "#/types/p:index:Gone" })).to_string(), "refers to nothing"),
        (too_deep, "recursion limit"),
    ] {
        assert!(refusal(&schema).contains(expected), "{}", refusal(&schema));
    }
}

#[test]
fn no_token_leads_out_of_the_folder() {
    let schema = json!({ "name": "p", "resources": { "p:../../up//.:../R": {} } }).to_string();
    for language in LANGUAGES {
        assert!(
            generate(&schema, language)
                .files
                .iter()
                .all(|(path, _)| !path.contains("..") && !path.starts_with('/'))
        );
    }
}

#[test]
fn descriptions_are_kept_and_their_examples_are_not() {
    let description =
        "Keeps <span pulumi-lang-go=\"`Things`\">`things`</span>.{{% examples %}}\nlong\n{{% /examples %}}";
    let schema =
        json!({ "name": "p", "resources": { "p:index:R": { "description": description } } }).to_string();
    for language in LANGUAGES {
        assert!(
            generate(&schema, language).files.iter().any(|(_, text)| text.contains(" Keeps `things`.\n"))
        );
    }
}
