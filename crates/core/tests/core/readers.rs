//! Seeded fuzzing of the readers of paths and values.

use plumb_core::path::Segment;
use plumb_core::value::json::{Encoded, Secrets, decode, parse_bounded};
use plumb_core::value::{MAX_DEPTH, SIGNATURE_KEY};
use plumb_core::{Package, Properties, PropertyPath, Value, ignore};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(Value::Unknown),
        any::<bool>().prop_map(Value::Bool),
        prop_oneof![any::<f64>(), Just(f64::INFINITY), (-9_i32..9).prop_map(f64::from)]
            .prop_map(Value::Number),
        ".{0,6}".prop_map(Value::String),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::Array),
            prop::collection::btree_map("[ab]", inner.clone(), 0..3)
                .prop_map(|fields| Value::Object(fields.into_iter().collect())),
            inner.prop_map(Value::secret),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_a_path_or_an_error_and_a_path_reads_back(text in r#"[ab0é.*\[\]"\\ -]{0,12}"#) {
        if let Ok(path) = text.parse::<PropertyPath>() {
            // As in Pulumi, a backslash at the end of a quoted key would escape the quote.
            prop_assume!(!path.0.iter().any(|segment| matches!(segment, Segment::Key(key) if key.ends_with('\\'))));
            prop_assert_eq!(path.to_string().parse::<PropertyPath>().unwrap(), path);
        }
    }

    #[test]
    fn a_value_reads_back(value in values()) {
        let text = serde_json::to_string(&Encoded(&value, Secrets::Marked)).unwrap();
        prop_assert_eq!(decode(serde_json::from_str(&text).unwrap(), None).unwrap(), value);
    }

    #[test]
    fn ignoring_everything_gives_the_old_inputs(old in values(), new in values(), path in r"[ab*](\.[ab*]|\[[01*]\]){0,3}") {
        let (old, mut new) = (Properties::from([("a".into(), old)]), Properties::from([("a".into(), new)]));
        ignore::ignore_changes(&old, &mut new, &[path]);
        ignore::ignore_changes(&old, &mut new, &["*".into()]);
        prop_assert_eq!(new, old);
    }
}

#[test]
fn paths_read_as_in_pulumi() {
    let path: PropertyPath = r#"a.b[0]["c.\"d"][*].*.["e"]"#.parse().unwrap();
    let key = |key: &str| Segment::Key(key.into());
    assert_eq!(
        path.0,
        [key("a"), key("b"), Segment::Index(0), key("c.\"d"), Segment::Any, Segment::Any, key("e")]
    );
    for broken in ["", ".a", "a.", "a..b", "a[", "a[x]", "a[-1]", r#"a["b"#, &"a.".repeat(1000)] {
        assert!(broken.parse::<PropertyPath>().is_err(), "{broken}");
    }
}

#[test]
fn nesting_past_the_limit_and_unknown_signatures_are_refused() {
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let read = |depth| decode(parse_bounded(nested(depth).as_bytes(), 2 * MAX_DEPTH).unwrap(), None);
    assert!(read(MAX_DEPTH).is_ok() && read(MAX_DEPTH + 1).is_err());
    assert!(parse_bounded::<serde_json::Value>(nested(1_000_000).as_bytes(), MAX_DEPTH).is_err());
    assert!(parse_bounded::<String>(format!(r#""\"{}""#, nested(500)).as_bytes(), 1).is_ok());
    assert!(decode(serde_json::json!({ SIGNATURE_KEY: "new" }), None).unwrap_err().message.contains("`new`"));
}

#[test]
fn a_package_is_named_and_stored_as_pulumi_does() {
    let parameterization = plumb_core::package::Parameterization {
        name: "aws".into(),
        version: "6.1.0-rc.1+x".parse().unwrap(),
        value: b"{}".into(),
    };
    let package = Package {
        plugin: "terraform-provider".into(),
        version: "1.0.0".parse().ok(),
        download_url: Some("https://example.com/a b/".into()),
        checksums: [("linux-amd64".into(), vec![1, 2])].into(),
        parameterization: Some(parameterization),
        ..Package::default()
    };
    assert_eq!(package.default_provider_name(), "default_6_1_0_rc_1_x_https_/example.com/a_b");
    let mut inputs = Properties::new();
    package.store(&mut inputs);
    assert_eq!((inputs["version"].as_str(), Package::load("aws", &inputs)), (Some("6.1.0-rc.1+x"), package));
}
