use std::fmt::Write;

use plumb_core::package::Parameterization;
use plumb_core::resource::CustomTimeouts;
use plumb_core::{Package, ProviderRef, Value, props};
use plumb_engine::monitor::{Alias, AliasParent, AliasSpec, Kind, PluginChoice, ResourceOptions};

use crate::harness::{Setup, run, urn};

const DISK: &str = "t:index/diskImage:DiskImage";

fn provider(name: &str) -> ProviderRef {
    ProviderRef { urn: urn("pulumi:providers:t", name), id: format!("{name}-id").into() }
}

const LINKED: &str = "
variables:
  address: {fn::join: [':', ['${disk.id}', '${disk.token}']]}
resources:
  server:
    type: t:Server
    properties: {size: '${disk.size}', nested: {address: '${address}', plain: 1}, fixed: 1, unset: null}
  disk:
    type: t:DiskImage
    properties: {size: 3, key: abc}
";

#[tokio::test]
async fn dependencies_and_secrecy_follow_each_property() {
    let record = run(LINKED).await;
    let (server, disk) = (record.resource("server"), vec![urn(DISK, "disk")]);
    assert_eq!(server.parent, Some(urn("pulumi:pulumi:Stack", "app-dev")));
    assert_eq!(server.source.as_ref().unwrap().to_string(), "Pulumi.yaml:5:3");
    assert_eq!(server.options.depends_on, disk);
    let by_property = [("fixed".into(), vec![]), ("nested".into(), disk.clone()), ("size".into(), disk)];
    assert_eq!(server.property_dependencies, by_property.into());
    let nested = [("address".into(), Value::secret("disk-id:disk-token")), ("plain".into(), 1.0.into())];
    assert_eq!(server.inputs["nested"], Value::Object(nested.into()));
    assert!(!server.inputs.contains_key("unset"));
}

#[tokio::test]
async fn the_schema_adds_what_an_sdk_would() {
    let record = run(LINKED).await;
    let disk = record.resource("disk");
    assert_eq!(disk.type_token, DISK);
    assert_eq!((&disk.inputs["key"], &disk.inputs["kind"]), (&Value::secret("abc"), &"Disk".into()));
    assert_eq!(disk.options.additional_secret_outputs, ["token"]);
    assert!(
        matches!(&disk.options.aliases[..], [Alias::Spec(old)] if old.type_token.as_deref() == Some("t:old:Disk"))
    );
}

#[tokio::test]
async fn a_preview_carries_unknowns_and_skips_invokes_that_need_them() {
    let program = format!("{LINKED}outputs: {{echo: {{fn::t:getEcho: {{id: '${{disk.id}}'}}}}}}");
    let record = Setup { preview: true, ..Setup::default() }.run(&program).await;
    let inputs = &record.resource("server").inputs;
    assert_eq!(inputs["size"], 3.0.into());
    assert_eq!(inputs["nested"].as_object().unwrap()["address"], Value::Unknown);
    assert!(record.invoked.is_empty() && record.outputs["echo"].is_unknown());
}

#[tokio::test]
async fn every_option_reaches_the_engine() {
    let program = "
resources:
  p: {type: 'pulumi:providers:t'}
  a: {type: t:A}
  b:
    type: t:B
    options:
      additionalSecretOutputs: [x]
      aliases: ['urn:pulumi:dev::app::t:index:B::old', {name: older, parent: '${a}'}]
      customTimeouts: {create: 1h30m, delete: 1.5s}
      deleteBeforeReplace: true
      deletedWith: ${a}
      dependsOn: ['${a}']
      hideDiffs: [h]
      ignoreChanges: [i]
      import: some-id
      parent: ${a}
      pluginDownloadURL: file:///plugins
      protect: true
      provider: ${p}
      providers: ['${p}']
      replaceOnChanges: [r]
      replaceWith: ['${a}']
      replacementTrigger: ${a.id}
      retainOnDelete: false
      version: 1.2
";
    let record = run(program).await;
    let a = urn("t:index:A", "a");
    let older =
        AliasSpec { name: Some("older".into()), parent: AliasParent::Urn(a.clone()), ..AliasSpec::default() };
    let (version, download_url) = ("1.2.0".parse().ok(), Some("file:///plugins".into()));
    let expected = ResourceOptions {
        additional_secret_outputs: vec!["x".into()],
        aliases: vec![Alias::Urn(urn("t:index:B", "old")), Alias::Spec(older)],
        custom_timeouts: CustomTimeouts { create: 5400.0, delete: 1.5, ..CustomTimeouts::default() },
        delete_before_replace: Some(true),
        deleted_with: Some(a.clone()),
        depends_on: vec![a.clone()],
        hide_diff: vec!["h".into()],
        ignore_changes: vec!["i".into()],
        import_id: Some("some-id".into()),
        plugin: PluginChoice { version, download_url, ..PluginChoice::default() },
        protect: Some(true),
        provider: Some(provider("p")),
        providers: [("t".into(), provider("p"))].into(),
        replace_on_changes: vec!["r".into()],
        replace_with: vec![a.clone()],
        replacement_trigger: "a-id".into(),
        retain_on_delete: Some(false),
        ..ResourceOptions::default()
    };
    assert_eq!((&record.resource("b").options, &record.resource("b").parent), (&expected, &Some(a)));
}

#[tokio::test]
async fn a_default_provider_serves_resources_and_invokes() {
    let program = "
variables:
  echo: {fn::invoke: {function: t:getEcho, arguments: {word: '${a.token}'}, return: word}}
resources:
  a: {type: t:A}
  b: {type: t:A, properties: {word: '${echo}'}, options: {provider: '${other}'}}
  main: {type: 'pulumi:providers:t', defaultProvider: true}
  other: {type: 'pulumi:providers:t'}
";
    let record = run(program).await;
    assert_eq!(record.resource("a").options.provider, Some(provider("main")));
    assert_eq!(record.resource("other").options.provider, None);
    let (invoked, b) = (&record.invoked[0], record.resource("b"));
    assert_eq!(
        (invoked.token.as_str(), &invoked.provider),
        ("t:index/getEcho:getEcho", &Some(provider("main")))
    );
    assert_eq!(
        (&b.options.provider, &b.inputs["word"]),
        (&Some(provider("other")), &Value::secret("a-token"))
    );
    assert_eq!(b.options.depends_on, [urn("t:index:A", "a")]);
}

#[tokio::test]
async fn get_and_stack_references_only_read() {
    let program = "
resources:
  a: {type: t:A}
  found: {type: t:A, get: {id: '${a.id}', state: {zone: 1}}}
  net: {type: 'pulumi:pulumi:StackReference', properties: {name: acme/net/dev}}
outputs:
  ip: ${net.outputs.ip}
";
    let record = run(program).await;
    let read = |name| record.looked_up.iter().find(|lookup| lookup.name == name).unwrap();
    assert_eq!(
        (read("found").id.as_deref(), &read("found").properties),
        (Some("a-id"), &props! { "zone": 1 })
    );
    assert_eq!(read("found").options.depends_on, [urn("t:index:A", "a")]);
    assert_eq!(read("net").id.as_deref(), Some("acme/net/dev"));
    assert_eq!(record.outputs, props! { "ip": "10.0.0.1" });
}

#[tokio::test]
async fn a_component_gets_its_inputs_with_their_dependencies() {
    let program = "
resources:
  a: {type: t:A}
  site: {type: t:Site, properties: {origin: '${a}'}}
  user: {type: t:A, properties: {through: '${site.origin.token}'}}
";
    let record = run(program).await;
    let site = record.resource("site");
    assert_eq!(site.kind, Kind::Remote);
    assert!(
        matches!(&site.inputs["origin"], Value::Output(origin) if origin.dependencies == [urn("t:index:A", "a")])
    );
    let user = record.resource("user");
    assert_eq!(user.inputs["through"], Value::secret("a-token"));
    assert_eq!(user.options.depends_on, [urn("t:index:A", "a"), urn("t:index:Site", "site")]);
}

#[tokio::test]
async fn declared_packages_choose_the_plugin() {
    let hosted = |name: &str| Package {
        parameterization: Some(Parameterization {
            name: name.into(),
            version: "2.0.0".parse().unwrap(),
            value: b"abc".into(),
        }),
        ..Package::named("terraform-provider")
    };
    let added = "packageDeclarationVersion: 1\nname: terraform-provider\nparameterization: {name: u, version: 2.0.0, value: YWJj}";
    let setup = Setup {
        packages: [("t".into(), hosted("t"))].into(),
        files: vec![("sdks/u.yaml", added)],
        ..Setup::default()
    };
    let record =
        setup.run("resources: {a: {type: t:A}, b: {type: 'pulumi:providers:u'}, c: {type: v:C}}").await;
    let packages = ["a", "b", "c"].map(|name| record.resource(name).options.plugin.package.clone());
    assert_eq!(packages, [Some(hosted("t")), Some(hosted("u")), None]);
}

#[tokio::test]
async fn independent_resources_are_in_flight_together() {
    run("resources: {a: {type: t:Meeting}, b: {type: t:Meeting}, c: {type: t:Meeting}}").await;
}

#[tokio::test]
async fn a_failed_resource_fails_the_program_and_holds_back_its_dependents() {
    let program = "resources: {a: {type: t:Broken}, b: {type: t:A, options: {dependsOn: ['${a}']}}}";
    let record = Setup::default().attempt(program).await;
    assert!(!record.succeeded && record.diagnostics.is_empty());
    assert!(record.registered.iter().all(|resource| resource.name != "b"));
}

#[tokio::test]
async fn a_long_chain_written_backwards_needs_no_stack() {
    let mut program = String::from("resources:\n");
    for index in (1..20_000).rev() {
        writeln!(program, "  r{index}: {{type: t:A, properties: {{v: '${{r{}.v}}'}}}}", index - 1).unwrap();
    }
    program += "  r0: {type: t:A, properties: {v: 7}}\noutputs: {v: '${r19999.v}'}";
    assert_eq!(run(&program).await.outputs, props! { "v": 7 });
}
