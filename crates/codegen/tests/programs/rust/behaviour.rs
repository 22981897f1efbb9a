//! Uses the SDK of `awkward.json`, under mocks.

use plumb::testing::{Mocks, json};
use plumb::{Archive, Asset, Options};
use plumb_awkward::net::{
    CatOrDog, GetImageArgs, HealthArgs, RuleArgs, Server, ServerArgs, ServerRestartArgs, Size, get_image,
};
use plumb_awkward::{self as awkward, DogArgs};

fn mocks() -> Mocks {
    Mocks::new().resource("awkward:net/server:Server", |_| json!({ "ipAddress": "10.0.0.1" }))
}

fn main() -> plumb::Result {
    inputs_have_the_providers_names_and_the_schemas_defaults()?;
    outputs_are_read_by_field_and_as_plain_values()?;
    functions_methods_and_references_work()?;
    awkward_names_reach_the_provider_unchanged()
}

fn inputs_have_the_providers_names_and_the_schemas_defaults() -> plumb::Result {
    let run = mocks().run(|| {
        let provider = awkward::Provider::new("west", awkward::ProviderArgs::new().region("west"));
        let first = Server::new("first", ServerArgs::new().name("a").port("http").size(Size::Self_));
        let args = ServerArgs::new()
            .port(80)
            .name(first.ip_address())
            .size(Size::T2Micro)
            .rules([RuleArgs::new().from_port(1).otherwise(RuleArgs::new().from_port(2))])
            .health(HealthArgs::new().url_path(None::<&str>))
            .labels(plumb::map! { "a" => "b", "peer" => first.id() })
            .password("hunter2")
            .code(Archive::of([("a.txt", Asset::text("a"))]))
            .extra(plumb::json!({ "any": [1, null, first.name()] }));
        Server::with_options("second", args, Options::new().provider(provider));
        Ok(())
    })?;
    let first = json!({ "name": "a", "port": "http", "size": "q\"\\", "zone": "north", "kind": "Server" });
    assert_eq!(run.resource("first").inputs, first);
    let second = run.resource("second");
    assert_eq!((&second.inputs["name"], &second.inputs["port"]), (&json!("10.0.0.1"), &json!(80)));
    assert_eq!(second.inputs["rules"], json!([{ "fromPort": 1, "otherwise": { "fromPort": 2 } }]));
    assert_eq!(second.inputs["health"], json!({ "retries": 3 }));
    assert_eq!(second.inputs["labels"], json!({ "a": "b", "peer": "first-id" }));
    assert_eq!(second.inputs["extra"], json!({ "any": [1, null, "a"] }));
    assert_eq!(second.inputs["code"]["assets"]["a.txt"]["text"], "a");
    assert_eq!(Vec::from_iter(&second.secret_inputs), ["password"]);
    assert_eq!(second.provider.as_deref(), Some("west"));
    let options = json!({ "additional_secret_outputs": ["password"], "replace_on_changes": ["zone"], "version": "1.2.3-beta.1" });
    assert_eq!(second.options, options);
    Ok(())
}

fn outputs_are_read_by_field_and_as_plain_values() -> plumb::Result {
    let run = mocks().run(|| {
        let rules = [1, 2].map(|port| RuleArgs::new().from_port(port));
        let args =
            ServerArgs::new().name("a").rules(rules).pet(DogArgs::new().good(true)).size(Size::Asterisk);
        let server = Server::new("server", args);
        plumb::export("second", server.rules().at(1).from_port());
        plumb::export("absent", server.rules().at(0).otherwise().from_port().unwrap_or(-1));
        plumb::export(
            "sum",
            server.rules().map(|rules| rules.iter().map(|rule| rule.from_port()).sum::<i64>()),
        );
        plumb::export(
            "dog",
            server.pet().map(|pet| matches!(pet, Some(CatOrDog::Dog(dog)) if dog.good() == Some(true))),
        );
        plumb::export("size", server.size().map(|size| size == Some(Size::Asterisk)));
        Server::new("copy", ServerArgs::new().name("b").rules(server.rules()).pet(server.pet()));
        Ok(())
    })?;
    assert_eq!(run.exports, json!({ "second": 2, "absent": -1, "sum": 3, "dog": true, "size": true }));
    assert_eq!(run.resource("copy").inputs["rules"], run.resource("server").inputs["rules"]);
    Ok(())
}

fn functions_methods_and_references_work() -> plumb::Result {
    let mocks = mocks()
        .function("awkward:net/getImage:getImage", |args| json!({ "imageId": args["osName"] }))
        .function("awkward:index:count", |_| json!({ "result": 7 }))
        .function(
            "awkward:net/server:Server/restart",
            |args| json!({ "upTime": 1.5, "of": args["__self__"]["id"] }),
        );
    let run = mocks.run(|| {
        let server = Server::new("server", ServerArgs::new().name("a"));
        plumb::export("image", get_image(GetImageArgs::new().os_name(server.name())).image_id());
        plumb::export("count", awkward::count(awkward::CountArgs::new()));
        plumb::export("restart", server.restart(ServerRestartArgs::new().force(true)));
        plumb::export("found", Server::get("found", "i-1", Options::new()).id());
        let holder =
            awkward::ResultResource::new("holder", awkward::ResultResourceArgs::new().server(server));
        plumb::export("held", holder.server().expect("no server").flat_map(|server| server.ip_address()));
        Ok(())
    })?;
    let restart = json!({ "upTime": 1.5, "of": "server-id" });
    assert_eq!(
        run.exports,
        json!({ "image": "a", "count": 7, "restart": restart, "found": "i-1", "held": "10.0.0.1" })
    );
    Ok(())
}

fn awkward_names_reach_the_provider_unchanged() -> plumb::Result {
    let run = mocks().run(|| {
        let text = awkward::StringTypeArgs::new().r#type("t").self_("s").new_("n").map("m")._2fa("2");
        let choice = awkward::r#async::OptionTypeArgs::new().many(["a"]).level(awkward::Level::Low);
        let result = awkward::ResultResource::new(
            "result",
            awkward::ResultResourceArgs::new().text(text).choice(choice),
        );
        plumb::export("map", result.text().map_());
        Ok(())
    })?;
    let text = json!({ "type": "t", "self": "s", "new": "n", "map": "m", "2fa": "2" });
    assert_eq!(
        run.resource("result").inputs,
        json!({ "text": text, "choice": { "many": ["a"], "level": -1 } })
    );
    assert_eq!(run.exports["map"], "m");
    Ok(())
}
