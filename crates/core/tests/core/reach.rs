//! Which variables may lead a provider elsewhere.

use plumb_core::guard::reach::{Variables, names_a_place, variables};
use plumb_core::package::map_variables;
use plumb_core::{Properties, Resource, Role, Urn, props};

fn recorded(package: &str, inputs: Properties, environment: &[(&str, &str)]) -> Variables {
    let urn = Urn::new("dev", "app", None, &format!("pulumi:providers:{package}"), "p");
    let environment = environment.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    variables(&Resource { inputs, ..Resource::new(urn, Role::Managed) }, &environment)
}

#[test]
fn a_providers_own_places_and_logins_are_recorded_and_no_password() {
    let names = "AWS_PROFILE AWS_DEFAULT_REGION AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_MAX_ATTEMPTS \
        GOOGLE_PROJECT ARM_SUBSCRIPTION_ID ARM_OIDC_REQUEST_URL PGHOST PGPASSWORD HCLOUD_TOKEN PULUMI_ACCESS_TOKEN";
    let environment: Vec<_> = names.split(' ').map(|name| (name, "x")).collect();
    let of = |package, inputs| Vec::from_iter(recorded(package, inputs, &environment).into_keys()).join(" ");
    assert_eq!(of("aws-native", props! {}), "AWS_ACCESS_KEY_ID AWS_DEFAULT_REGION AWS_PROFILE");
    assert_eq!(of("aws", props! { "region": "eu-west-1" }), "AWS_ACCESS_KEY_ID AWS_PROFILE");
    let others =
        ["gcp", "azurerm", "postgresql", "hcloud", "pulumi-nodejs"].map(|package| of(package, props! {}));
    assert_eq!(others, ["GOOGLE_PROJECT", "ARM_SUBSCRIPTION_ID", "PGHOST", "HCLOUD_TOKEN", ""]);
    assert_eq!(["AWS_REGION", "AWS_PROFILE", "HCLOUD_TOKEN"].map(names_a_place), [true, false, false]);
}

#[test]
fn a_digest_follows_what_the_provider_sees() {
    let url = |text| recorded("shop", props! {}, &[("SHOP_URL", text)]);
    assert_eq!(url("https://a:one@shop.test"), url("https://a:two@shop.test"));
    assert_ne!(url("https://a:one@shop.test"), url("https://a:one@other.test"));

    let mut mapped = props! {};
    map_variables(&mut mapped, props! { "SECOND": "SHOP_TOKEN" });
    let seen = recorded("shop", mapped, &[("SHOP_TOKEN", "first"), ("SECOND", "second")]);
    assert_eq!(seen, recorded("shop", props! {}, &[("SHOP_TOKEN", "second")]));
}
