use plumb::testing::{self, json};
use plumb::{Config, InvokeOptions, Join, Map, Output, StackReference, Value};

use crate::{THING, host, mocks, thing};

/// Every way to make one output from another.
const PATHS: [fn(Output<String>) -> Output<Value>; 9] = [
    |text| text.map(|text| text.len()).cast(),
    |text| Output::<bool>::new(true).flat_map(move |_| text).cast(),
    |text| (Output::<i64>::new(1), text).join().map(|(number, _)| number).cast(),
    |text| plumb::all([text]).at(0).cast(),
    |text| plumb::format!("<{}>", text).cast(),
    |text| plumb::json!({ "list": [1, text] }).to_json().cast(),
    |text| plumb::json!({ "key": text }).field("key"),
    |text| plumb::json!(null).cast::<Option<String>>().unwrap_or(text).cast(),
    |text| plumb::invoke("lab:index:echo", [("text", text)], InvokeOptions::new()).field("constant"),
];

#[test]
fn dependencies_and_secrecy_follow_an_output_everywhere() {
    for path in PATHS {
        let mocks = mocks().function("lab:index:echo", |_| json!({ "constant": 1 }));
        let run = mocks.run(|| {
            let source = thing("source", plumb::secret("hunter2"));
            thing("from secret", path(source.output("value").cast()));
            thing("from plain", path(host(source)));
            Ok(())
        });
        let run = run.unwrap();
        for (name, secrets) in [("from secret", 1), ("from plain", 0)] {
            assert_eq!(Vec::from_iter(&run.resource(name).dependencies), ["source"]);
            assert_eq!(run.resource(name).secret_inputs.len(), secrets);
        }
    }
}

#[test]
fn an_unknown_stays_unknown_and_keeps_its_dependencies() {
    for path in PATHS {
        let run = mocks().preview().run(|| {
            thing("user", path(thing("source", 1).id()));
            Ok(())
        });
        let user = run.unwrap().resource("user").clone();
        assert_eq!(
            (&user.inputs["value"], Vec::from_iter(user.dependencies)),
            (&testing::unknown(), vec!["source".into()])
        );
    }
}

#[test]
fn a_field_is_known_and_plain_beside_others_that_are_not() {
    let mocks = mocks().preview().resource(
        THING,
        |_| json!({ "meta": { "name": "a", "uid": testing::unknown(), "key": testing::secret("k") } }),
    );
    let run = mocks.run(|| {
        let meta = thing("a", 1).output("meta").cast::<Map<String>>();
        plumb::export("name", meta.get("name").map(|name| name.unwrap() + "!"));
        plumb::export("key", meta.get("key"));
        plumb::export("shown", meta.get("key").unsecret());
        Ok(())
    });
    let run = run.unwrap();
    assert_eq!(run.exports, json!({ "name": "a!", "key": "k", "shown": "k" }));
    assert_eq!(Vec::from_iter(run.secret_exports), ["key"]);
}

#[test]
fn text_takes_plain_values_as_the_standard_macro_does() {
    let run = mocks().run(|| {
        let (server, scheme) = (thing("a", 80), String::from("http"));
        plumb::export(
            "url",
            plumb::format!("{scheme}://{}:{}/{:03}{{}}", host(server), server.output("value"), 7),
        );
        plumb::export("named", plumb::format!("{host} {host} {scheme}", host = host(server)));
        Ok(())
    });
    assert_eq!(
        run.unwrap().exports,
        json!({ "url": "http://a.example:80/007{}", "named": "a.example a.example http" })
    );
}

#[test]
fn a_value_that_is_waited_for_can_decide_the_resources() {
    let run = mocks().function("lab:index:zones", |_| json!({ "names": ["a", "b"] })).run(|| {
        let zones = plumb::invoke("lab:index:zones", plumb::map! {}, InvokeOptions::new()).field("names");
        zones.cast::<Vec<String>>().wait()?.unwrap().iter().for_each(|zone| _ = thing(zone, 1));
        Ok(())
    });
    assert_eq!(Vec::from_iter(run.unwrap().resources.into_iter().map(|each| each.name)), ["a", "b"]);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let run = mocks().run(|| {
        plumb::export(
            "count",
            (0..20_000).fold(Output::<i64>::new(0), |count, _| count.map(|count| count + 1)),
        );
        Ok(())
    });
    assert_eq!(run.unwrap().exports["count"], 20_000);
}

#[test]
fn config_is_read_as_the_type_that_is_asked_for() {
    let mocks = mocks()
        .config("n", 7)
        .config("list", "[1, 2]")
        .config("quoted", "\"a\"")
        .secret_config("aws:key", "007");
    let run = mocks.run(|| {
        let config = Config::new();
        assert_eq!((config.require::<u8>("n")?, config.require::<String>("n")?), (7, "7".into()));
        assert_eq!((config.require::<Vec<u8>>("list")?, config.get::<bool>("absent")?), (vec![1, 2], None));
        assert_eq!(config.require::<String>("quoted")?, "\"a\"");
        plumb::export("key", Config::of("aws").require_secret::<String>("key")?);
        Ok(())
    });
    let run = run.unwrap();
    assert_eq!((run.exports, run.secret_exports.len()), (json!({ "key": "007" }), 1));
}

#[test]
fn another_stacks_secrets_stay_secret_and_its_other_outputs_plain() {
    let run =
        mocks().referenced_stack("base", json!({ "vpc": "v", "key": testing::secret("k") })).run(|| {
            let base = StackReference::new("base");
            plumb::export("vpc", base.require::<String>("vpc"));
            plumb::export("key", base.require::<String>("key"));
            plumb::export("other", base.get::<i64>("other").unwrap_or(1));
            Ok(())
        });
    let run = run.unwrap();
    assert_eq!(run.exports, json!({ "vpc": "v", "key": "k", "other": 1 }));
    assert_eq!(Vec::from_iter(run.secret_exports), ["key"]);
}
