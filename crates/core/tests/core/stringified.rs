//! An Output's help text, however it has been wrapped.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine as _};
use plumb_core::guard::stringified::find;
use plumb_core::value::{Asset, AssetSource};
use plumb_core::{Properties, Value, props};

const TEXTS: [(&str, &str); 5] = [
    ("Calling [toString] on an [Output<T>] is not supported.", "pulumi.interpolate"),
    ("Calling [toJSON] on an [Output\\u003cT\\u003e] is not supported.", "pulumi.jsonStringify"),
    ("Calling __str__ on an Output[T] is not supported.", "Output.format"),
    ("[<pulumi.output.Output object at 0x7f00>]", "Output.format"),
    ("Calling [ToString] on an [Output<T>] is not supported.", "Output.Format"),
];

fn remedies(value: Value) -> Vec<String> {
    let inputs = Properties::from([("key".into(), value)]);
    find(&inputs, None).iter().map(|found| found.diagnostic(&inputs).remedy.clone().unwrap()).collect()
}

#[test]
fn each_language_gets_its_own_remedy_in_text_and_in_base64_at_any_offset() {
    for (marker, remedy) in TEXTS {
        for padding in 0..60 {
            let text = format!("{}{marker} and more", "?".repeat(padding));
            let encoded = BASE64_STANDARD.encode(&text);
            let wrapped = encoded
                .as_bytes()
                .chunks(76)
                .map(|line| format!("{}\r\n", String::from_utf8_lossy(line)))
                .collect();
            for form in [BASE64_URL_SAFE.encode(&text), encoded, wrapped, text] {
                let found = remedies(form.as_str().into());
                assert!(found.len() == 1 && found[0].contains(remedy), "{form}");
            }
        }
    }
}

#[test]
fn it_is_found_in_secrets_keys_and_assets() {
    let marker = TEXTS[0].0;
    let asset = Value::Asset(Box::new(Asset { hash: None, source: AssetSource::Text(marker.into()) }));
    for value in [Value::secret(vec![Value::from(marker)]), props! { marker: 1 }.into(), asset] {
        assert_eq!(remedies(value).len(), 1);
    }
    assert_eq!(find(&props! { "a": { "b": ["fine", marker] } }, None)[0].path.to_string(), "a.b[1]");
}

#[test]
fn talk_of_outputs_and_a_dynamic_providers_code_pass() {
    assert_eq!(
        find(&props! { "note": "Calling an Output is not supported", "__provider": TEXTS[0].0 }, None),
        []
    );
}

#[test]
fn a_go_output_shows_as_a_heap_address() {
    let caught = |text| plumb_core::guard::stringified::in_text("a name", text, Some("go")).is_some();
    assert!(caught("https://{0xc000123450}/") && caught("&{0xf0f90dd0000}"));
    assert!(!caught("{0xdeadbeef}") && !caught("{0xc000123451}") && !caught("{0xc000123450, 1}"));
}

#[test]
fn it_is_found_after_it_was_made_fit_for_a_name_and_only_in_its_own_language() {
    let caught = |text: &str, runtime| {
        plumb_core::guard::stringified::in_text("a name", text, Some(runtime)).is_some()
    };
    for (text, runtime) in [(TEXTS[0].0, "nodejs"), (TEXTS[2].0, "python"), (TEXTS[4].0, "dotnet")] {
        let hyphenated = format!("app-{}", text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-"));
        for form in [
            &hyphenated,
            &hyphenated[..28],
            &text.to_uppercase(),
            &text.replace(' ', "%20").replace('[', "%5B"),
        ] {
            assert!(caught(form, runtime) && !caught(form, "go") && !caught(form, "yaml"), "{form}");
        }
    }
    assert!(
        !caught("masks[] = {0xffffffff00};", "python")
            && !caught("calling str on a list gives output", "python")
    );
}
