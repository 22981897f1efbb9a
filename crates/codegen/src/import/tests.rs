
use plumb_core::props;
use serde_json::json;

use super::*;

fn code(token: &str, name: &str, inputs: Properties, language: Language) -> String {
    let resource =
        Resource { inputs, ..Resource::new(Urn::from_parts("dev", "app", token, name), Role::Managed) };
    declare(&[resource.into()], &Schemas::new(), language)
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
