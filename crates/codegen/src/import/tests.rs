use plumb_core::props;
use serde_json::json;

use super::*;

fn code(token: &str, name: &str, inputs: Properties, language: Language) -> String {
    let resource =
        Resource { inputs, ..Resource::new(Urn::from_parts("dev", "app", token, name), Role::Managed) };
    declare(&[resource.into()], &Schemas::default(), language)
}

#[test]
fn a_secret_is_read_from_the_config_as_what_it_is() {
    for (language, expected) in [
        (Language::Yaml, "oldData:\n    type: object"),
        (Language::TypeScript, r#"requireSecretObject<any>("oldData")"#),
        (Language::JavaScript, r#"requireSecretObject("oldData")"#),
        (Language::Python, r#"require_secret_object("oldData")"#),
    ] {
        let inputs = [("data".into(), Value::secret(json!({ "k": "hush" })))].into();
        let code = code("kubernetes:core/v1:Secret", "old", inputs, language);
        assert!(
            code.contains(expected) && code.contains("--secret oldData") && !code.contains("hush"),
            "{code}"
        );
    }
}

#[test]
fn names_and_keys_that_mean_something_to_a_language_stay_what_they_are() {
    let files = props! { "data": { "__init__.py": "$$ ${a}" } };
    assert!(code("a:b:C", "x", files, Language::Yaml).contains(r#""__init__.py": "$$$$ $${a}""#));
    let function = code("aws:lambda/function:Function", "Class", props! { "podIPs": 1 }, Language::Python);
    assert!(function.contains("resource_class = aws.lambda_.Function(") && function.contains("pod_ips=1"));
    let route =
        code("kubernetes:gateway.networking.k8s.io/v1:HTTPRoute", "r", props! {}, Language::TypeScript);
    assert!(route.contains("new kubernetes.apiextensions.CustomResource("), "{route}");
}

#[test]
fn a_dependency_is_named_by_an_input_where_one_holds_its_id_and_else_by_an_option() {
    let mut resources: Vec<Arc<Resource>> = Vec::new();
    for (name, id, needs, inputs) in [
        ("bucket", "logs", &[][..], props! {}),
        ("rules", "logs", &[0], props! { "bucket": "logs" }),
        ("trail", "t-1", &[0, 1], props! { "name": "logs", "targets": ["arn:bucket"] }),
    ] {
        resources.push(Arc::new(Resource {
            id: Some(id.into()),
            inputs,
            outputs: props! { "arn": (format!("arn:{name}")) },
            dependencies: needs.iter().map(|at: &usize| resources[*at].urn.clone()).collect(),
            ..Resource::new(Urn::from_parts("dev", "app", "a:index:T", name), Role::Managed)
        }));
    }
    for (language, expected) in [
        (
            Language::Yaml,
            ["bucket: ${bucket.id}", r#"name: "logs""#, "- ${bucket.arn}", r#"dependsOn: ["${rules}"]"#],
        ),
        (Language::Python, ["bucket=bucket.id", r#"name="logs""#, "bucket.arn,", "depends_on=[rules]"]),
        (Language::TypeScript, ["bucket: bucket.id", r#"name: "logs""#, "bucket.arn,", "dependsOn: [rules]"]),
    ] {
        let code = declare(&resources, &Schemas::default(), language);
        assert!(
            expected.iter().all(|own| code.contains(own)) && code.matches("depends").count() == 1,
            "{code}"
        );
    }
}

#[test]
fn an_input_follows_a_chosen_name_only_if_it_is_called_after_its_type_and_always_follows_a_secret() {
    let urn = |token| Urn::from_parts("dev", "app", token, "shop");
    let key = || ("key".to_owned(), Value::secret("hush"));
    let bucket = Resource {
        id: Some("shop".into()),
        inputs: props! { "bucket": "shop" },
        outputs: [key()].into(),
        ..Resource::new(urn("a:index:S3Bucket"), Role::Managed)
    };
    let function = Resource {
        inputs: props! { "functionName": "shop", "sourceBucket": "shop" }
            .into_iter()
            .chain([key()])
            .collect(),
        dependencies: vec![bucket.urn.clone()],
        ..Resource::new(urn("a:index:Function"), Role::Managed)
    };
    let code = declare(&[bucket.into(), function.into()], &Schemas::default(), Language::TypeScript);
    let expected = [r#"functionName: "shop""#, "sourceBucket: shopS3Bucket.id", "key: shopS3Bucket.key"];
    assert!(expected.iter().all(|own| code.contains(own)), "{code}");
}
