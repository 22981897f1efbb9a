//! Assuming a role.

use jiff::Timestamp;
use reqwest::RequestBuilder;
use serde::Deserialize;

use super::signature::signed;
use super::{Aws, Credentials, Service};
use crate::Attempt;
use crate::renewal::Expiring;
use crate::request::fetch;

#[derive(Clone, Default)]
pub struct Role {
    pub arn: String,
    /// The name that the account's logs show.
    pub session: Option<String>,
    pub external_id: Option<String>,
    /// How long the credentials last.
    pub seconds: Option<u64>,
    /// The ARNs of policies that narrow the role.
    pub policies: Vec<String>,
}

#[derive(Deserialize)]
struct Response {
    #[serde(rename = "AssumeRoleResult", alias = "AssumeRoleWithWebIdentityResult")]
    result: Assumed,
}

#[derive(Deserialize)]
struct Assumed {
    #[serde(rename = "Credentials")]
    keys: Keys,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keys {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
    expiration: Timestamp,
}

impl Aws {
    /// Needs no other credentials.
    pub async fn assume_role_with_web_identity(&self, role: &Role, token: &str) -> Attempt<Credentials> {
        Ok(self.assume_as_web_identity(role, token).await?.value)
    }

    pub(super) async fn assume_as_web_identity(
        &self,
        role: &Role,
        token: &str,
    ) -> Attempt<Expiring<Credentials>> {
        let proof = ("WebIdentityToken", Some(token.to_owned()));
        assume(role, self.sts_request("AssumeRoleWithWebIdentity", role, proof)?).await
    }

    pub(super) async fn assume_with(
        &self,
        role: &Role,
        base: &Credentials,
    ) -> Attempt<Expiring<Credentials>> {
        let request = self.sts_request("AssumeRole", role, ("ExternalId", role.external_id.clone()))?;
        assume(role, signed(request, base, Service::STS, self.sts_region())?).await
    }

    fn sts_region(&self) -> &str {
        self.configured_region().unwrap_or("us-east-1")
    }

    fn sts_request(
        &self,
        action: &str,
        role: &Role,
        proof: (&str, Option<String>),
    ) -> Attempt<RequestBuilder> {
        let fields = [
            ("Action", Some(action.to_owned())),
            ("Version", Some("2011-06-15".into())),
            ("RoleArn", Some(role.arn.clone())),
            ("RoleSessionName", Some(role.session.clone().unwrap_or_else(|| "plumb".into()))),
            ("DurationSeconds", role.seconds.map(|seconds| seconds.to_string())),
            proof,
        ];
        let policies = (1..).zip(&role.policies);
        let policies =
            policies.map(|(number, arn)| (format!("PolicyArns.member.{number}.arn"), Some(arn.clone())));
        let form: Vec<_> =
            fields.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(policies).collect();
        Ok(self.client.post(self.credential_endpoint(Service::STS, self.sts_region())?).form(&form))
    }
}

async fn assume(role: &Role, request: RequestBuilder) -> Attempt<Expiring<Credentials>> {
    let answer = fetch(request).await.and_then(|answer| answer.xml::<Response>());
    let keys = answer.map_err(|cause| format!("cannot assume {}: {cause}", role.arn))?.result.keys;
    let token = Some(keys.session_token).filter(|token| !token.is_empty());
    let value = Credentials { id: keys.access_key_id, secret: keys.secret_access_key, token };
    Ok(Expiring { value, end: Some(keys.expiration) })
}
