//! Known secrets, in every spelling.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::secrets::KnownSecrets;
use plumb_core::{Properties, Value, props};

fn known(secrets: &[&str]) -> KnownSecrets {
    let mut known = KnownSecrets::default();
    secrets.iter().for_each(|secret| known.add(secret));
    known
}

fn masked(known: &KnownSecrets, text: &str) -> String {
    let mut text = text.to_owned();
    known.mask(&mut text);
    text
}

#[test]
fn overlapping_short_and_many_lined_secrets_are_masked_and_common_values_are_not() {
    let known =
        known(&["pass", "password", "wordé2", "x9z", "true", "1", "-----BEGIN KEY-----\n  first-line\n"]);
    assert_eq!(
        masked(&known, "é passwordé2, pass; x9z ax9z true 1 -----BEGIN KEY----- {first-line}"),
        "é [secret], [secret]; [secret] ax9z true 1 -----BEGIN KEY----- {[secret]}"
    );
}

#[test]
fn a_secret_is_found_however_it_is_escaped_or_encoded() {
    let secret = "pa\"ss\\w0rd <é>/x";
    let (known, json) = (known(&[secret]), serde_json::to_string(secret).unwrap());
    let escaped = [
        serde_json::to_string(&json).unwrap(),
        json.replace('é', "\\u00e9"),
        json.replace('<', "\\u003c").replace('>', "\\u003e"),
        json,
        "pa%22ss%5Cw0rd+%3C%C3%A9%3E%2Fx".into(),
    ];
    for text in escaped {
        assert!(known.is_in(&text) && !masked(&known, &text).contains("w0rd"), "{text}");
    }
    for padding in 0..80 {
        let encoded = BASE64_STANDARD.encode(format!("{}{secret}{}", "?".repeat(padding), "!".repeat(60)));
        let wrapped: String = encoded
            .as_bytes()
            .chunks(64)
            .map(|line| format!("{}\n", String::from_utf8_lossy(line)))
            .collect();
        assert!(known.is_in(&encoded) && known.is_in(&wrapped), "{padding}");
    }
}

#[test]
fn only_what_holds_a_secret_is_marked_and_not_what_the_inputs_show_anyway() {
    let mut known = KnownSecrets::default();
    known.add_public("us-east-1");
    known.add_secrets_of(
        &[(
            "all".into(),
            Value::secret(props! { "region": "us-east-1", "key": "hunter22", "user": "admin" }),
        )]
        .into(),
    );
    let mut outputs = props! { "arn": "arn:us-east-1:admin", "log": ["fine", "key hunter22"], "byKey": { "hunter22": 1 }, "same": "is hunter22" };
    known.mark(&mut outputs, &props! { "same": "is hunter22" });
    let marked: Vec<_> =
        outputs.iter().filter(|(_, value)| value.contains_secret()).map(|(key, _)| key).collect();
    assert_eq!(marked, ["byKey", "log"]);
    assert!(!outputs["log"].is_secret());
}

#[test]
fn a_mark_in_a_list_stays_on_its_item_where_the_items_line_up() {
    let list = |items: [Value; 2]| Properties::from([("list".into(), Value::Array(items.into()))]);
    let source = list(["a".into(), Value::secret("b")]);
    let inherited = |mut target: Properties| {
        plumb_core::value::inherit_secrecy(&mut target, &source);
        target
    };
    assert_eq!(inherited(list(["a".into(), "b".into()])), source);
    assert_eq!(inherited(list(["c".into(), Value::secret("d")])), list(["c".into(), Value::secret("d")]));
    assert!(inherited(list(["b".into(), "a".into()]))["list"].is_secret());
}
