use plumb_core::{Properties, Value, props};
use plumb_engine::provider::{CreateRequest, ObjectState, Search};

use crate::harness::Fixture;

async fn random(name: &str) -> Fixture {
    Fixture::of(&format!("random:index/random{name}:Random{name}")).await
}

fn text<'a>(state: &'a ObjectState, name: &str) -> &'a str {
    state.outputs[name].as_str().unwrap()
}

#[tokio::test]
async fn every_type_has_the_plugins_outputs_and_is_stable() {
    let characters =
        "length lower minLower minNumeric minSpecial minUpper number numeric result special upper";
    let cases = [
        ("Bytes", props! { "length": 4 }, "base64 hex length".to_owned()),
        ("Id", props! { "byteLength": 4 }, "b64Std b64Url byteLength dec hex id".into()),
        ("Integer", props! { "min": -2, "max": 2 }, "id max min result".into()),
        ("Password", props! { "length": 80 }, format!("__meta bcryptHash id {characters}")),
        ("Pet", props! {}, "id length separator".into()),
        ("Shuffle", props! { "inputs": ["a"] }, "id inputs results".into()),
        ("String", props! { "length": 4 }, format!("__meta id {characters}")),
        ("Uuid", props! {}, "id result".into()),
        ("Uuid4", props! {}, "id result".into()),
        ("Uuid7", props! {}, "id result".into()),
    ];
    for (name, inputs, keys) in cases {
        let it = random(name).await;
        assert!(it.provider.schema().await.unwrap().resource(it.urn.type_token()).is_some());
        let state = it.create(inputs.clone()).await.unwrap();
        assert_eq!(state.outputs.keys().cloned().collect::<Vec<_>>().join(" "), keys);
        assert_eq!(it.read(&state).await.unwrap().outputs, state.outputs, "{name}");
        assert!(!it.diff(&state, inputs.clone()).await.has_changes(), "{name}");
        let kept: Properties = inputs.clone().into_iter().chain(props! { "keepers": { "v": 1 } }).collect();
        assert_eq!(it.diff(&state, kept).await.replace_keys, ["keepers"]);
        assert_eq!(it.provider.search(&it.urn, &inputs).await.unwrap(), Search::Absent);
    }
}

#[tokio::test]
async fn a_password_is_secret_and_meets_its_minimums() {
    let it = random("Password").await;
    let inputs = props! { "length": 9, "minNumeric": 4, "minSpecial": 5, "overrideSpecial": "é" };
    let state = it.create(inputs.clone()).await.unwrap();
    let password = text(&state, "result");
    assert_eq!((password.matches('é').count(), password.matches(char::is_numeric).count()), (5, 4));
    assert!(text(&state, "bcryptHash").starts_with("$2a$10$"));
    assert!(bcrypt::verify(password, text(&state, "bcryptHash")).unwrap());
    assert!(state.outputs["result"].is_secret() && state.outputs["bcryptHash"].is_secret());
    assert_eq!((state.id.as_str(), text(&state, "__meta")), ("none", r#"{"schema_version":"3"}"#));

    let preview = it.provider.create(CreateRequest { preview: true, ..it.creation(&inputs) }).await.unwrap();
    assert_eq!(preview.outputs["result"], Value::secret(Value::Unknown));
}

#[tokio::test]
async fn secrets_reach_neither_an_id_of_bytes_nor_a_plain_result() {
    let bytes = random("Bytes").await.create(props! { "length": 16 }).await.unwrap();
    assert_ne!(bytes.id, text(&bytes, "base64"));
    let inputs = [("inputs".to_owned(), vec![Value::secret("a")].into())].into();
    assert!(random("Shuffle").await.create(inputs).await.unwrap().outputs["results"].is_secret());
}

#[tokio::test]
async fn other_spellings_of_the_same_inputs_keep_the_value() {
    let it = random("String").await;
    let outputs = props! {
        "id": "ab", "result": "ab", "length": 2, "number": false, "overrideSpecial": "", "keepers": { "n": "1" },
    };
    let old = ObjectState { id: "ab".into(), outputs, ..ObjectState::default() };
    let same =
        props! { "length": "2", "numeric": false, "upper": true, "keepers": { "n": 1, "unset": null } };
    assert!(!it.diff(&old, same).await.has_changes());
    let mut unknown = props! { "number": false, "keepers": { "n": "1" } };
    unknown.insert("length".into(), Value::Unknown);
    assert_eq!(it.diff(&old, unknown).await.replace_keys, ["length"]);
}

#[tokio::test]
async fn seeds_prefixes_and_counts_shape_the_result() {
    let integer =
        random("Integer").await.create(props! { "min": 1, "max": 3, "seed": "12345" }).await.unwrap();
    assert_eq!(integer.id, "3");
    let inputs = props! { "inputs": ["a", "b", "c", "d", "e"], "seed": "-", "resultCount": 6 };
    let shuffled = random("Shuffle").await.create(inputs).await.unwrap();
    let results = shuffled.outputs["results"].as_array().unwrap();
    assert_eq!((results.len(), &results[..5]), (6, &["a", "c", "b", "e", "d"].map(Value::from)[..]));
    let pet =
        random("Pet").await.create(props! { "length": 3, "prefix": "my", "separator": "_" }).await.unwrap();
    assert!(pet.id.starts_with("my_") && pet.id.split('_').count() == 4, "{}", pet.id);
    assert_eq!(&random("Uuid7").await.create(props! {}).await.unwrap().id[14..15], "7");
}

#[tokio::test]
async fn an_import_id_is_the_value() {
    let id = random("Id").await.import("a,b-,AQD_").await.unwrap();
    let expected = props! {
        "id": "AQD_", "prefix": "a,b-", "byteLength": 3,
        "b64Url": "a,b-AQD_", "b64Std": "a,b-AQD/", "hex": "a,b-0100ff", "dec": "a,b-65791",
    };
    assert_eq!(id.outputs, expected);
    let integer = random("Integer").await.import("-4,-9,9,s").await.unwrap();
    assert_eq!(integer.outputs, props! { "id": "-4", "result": -4, "min": -9, "max": 9, "seed": "s" });
    assert_eq!(random("Bytes").await.import("AQD/").await.unwrap().outputs["hex"], Value::secret("0100ff"));

    let it = random("Password").await;
    let password = it.import("hunter2").await.unwrap();
    assert_eq!((password.id.as_str(), &password.outputs["result"]), ("none", &Value::secret("hunter2")));
    assert!(!it.diff(&password, props! { "length": 7 }).await.has_changes());

    for name in ["Bytes", "Id", "Integer", "Uuid", "Pet"] {
        let error = random(name).await.import("top secret!").await.unwrap_err().diagnostic;
        assert_eq!(error.code, plumb_builtin::codes::INVALID_RANDOM_IMPORT);
        assert!(!format!("{error:?}").contains("top secret"));
    }
}

#[tokio::test]
async fn impossible_inputs_fail_the_check() {
    let cases = [
        ("String", props! {}, "`length` is missing"),
        ("String", props! { "length": 1.5 }, "`length` is not a whole number"),
        ("Bytes", props! { "length": 1e12 }, "`length` is out of range"),
        ("String", props! { "length": 1, "minUpper": 2 }, "`length` is less than the sum of the minimums"),
        (
            "String",
            props! { "length": 1, "number": true, "numeric": false },
            "`number` contradicts `numeric`",
        ),
        ("Integer", props! { "min": 2, "max": 1 }, "`max` is less than `min`"),
    ];
    for (name, inputs, fault) in cases {
        assert_eq!(random(name).await.faults(inputs).await, [fault]);
    }
}

#[tokio::test]
async fn an_imported_password_takes_on_the_first_settings_that_it_meets() {
    let it = Fixture::of("random:index/randomPassword:RandomPassword").await;
    assert!(it.provider.import_id_is_secret(it.urn.type_token()));
    let imported = it.import("Passw0rd").await.unwrap();
    for unmet in [
        props! { "length": 9 },
        props! { "length": 8, "upper": false },
        props! { "length": 8, "minNumeric": 2 },
    ] {
        assert!(it.diff(&imported, unmet).await.replaces());
    }
    let met = props! { "length": 8, "special": false, "minUpper": 1, "keepers": { "for": "db" } };
    assert!(!it.diff(&imported, met.clone()).await.replaces());
    let mut kept = it.update(&imported, met.clone()).await;
    kept.inputs = Some(met.clone());
    assert_eq!(kept.outputs["result"], imported.outputs["result"]);
    assert!(!it.diff(&kept, met).await.has_changes());
    assert!(it.diff(&kept, props! { "length": 8 }).await.replaces());
}
