//! `gcp-login` and `gcp-secrets`.

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_base::Environment;
use plumb_cloud::google::Google;
use plumb_cloud::{call, escape, field};

use super::{Inputs, Outcome, client, gather, oidc, present, secret};
use crate::value::Value;

/// Where a service is, by the variable with which `gcloud` moves it.
fn server(environment: &Environment, service: &str) -> String {
    let moved = environment.get(&format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{}", service.to_uppercase()));
    moved.map_or_else(
        || format!("https://{service}.googleapis.com"),
        |url| url.trim_end_matches('/').to_owned(),
    )
}

pub(super) async fn login(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["project", "oidc", "accessToken"])?;
    let (project, google) = (inputs.text("project")?, Google::new(environment));
    let (wanted, mut token) = if inputs.has_first_of("accessToken", "oidc")? {
        let wanted = inputs.map("accessToken", &["accessToken", "serviceAccount", "tokenLifetime"])?;
        (wanted, wanted.text("accessToken")?.to_owned())
    } else {
        let known = ["workloadPoolId", "providerId", "serviceAccount", "region", "tokenLifetime", "audience"];
        let wanted = inputs.map("oidc", &known)?;
        let (pool, provider) = (wanted.text("workloadPoolId")?, wanted.text("providerId")?);
        let region = wanted.optional_text("region")?.unwrap_or("global");
        let resource = format!(
            "//iam.googleapis.com/projects/{project}/locations/{region}/workloadIdentityPools/{pool}/providers/{provider}"
        );
        let own_audience = format!("https:{resource}");
        let subject =
            oidc::token(environment, wanted.optional_text("audience")?.unwrap_or(&own_audience)).await?;
        let url = format!("{}/v1/token", server(environment, "sts"));
        (wanted, google.token_by_identity(&url, &resource, &subject).await?)
    };
    let mut expiry = None;
    if let Some(account) = wanted.optional_text("serviceAccount")? {
        let (server, account) = (server(environment, "iamcredentials"), escape(account));
        let url = format!("{server}/v1/projects/-/serviceAccounts/{account}:generateAccessToken");
        (token, expiry) = google.token_of_account(&url, token, wanted.seconds("tokenLifetime")?).await?;
    } else if wanted.get("tokenLifetime").is_some() {
        return Err("`tokenLifetime` needs a `serviceAccount`".to_owned().into());
    }
    Ok(present([
        ("project", inputs.get("project").cloned()),
        ("accessToken", Some(secret(&token))),
        ("tokenType", Some(Value::text("Bearer"))),
        ("expiry", expiry.map(|time| Value::text(time.to_string()))),
    ]))
}

pub(super) async fn secrets(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["login", "access"])?;
    let login = inputs.map("login", &["project", "accessToken", "tokenType", "expiry"])?;
    let (project, token) = (&escape(login.text("project")?), login.text("accessToken")?);
    let (server, client) = (&server(environment, "secretmanager"), &client(environment)?);
    gather(inputs.entries("access", &["name", "version"])?, |wanted| async move {
        let (name, version) =
            (escape(wanted.text("name")?), escape(wanted.optional_text("version")?.unwrap_or("latest")));
        let url = format!("{server}/v1/projects/{project}/secrets/{name}/versions/{version}:access");
        let data = field(&call(client.get(url).bearer_auth(token)).await?, "/payload/data")?;
        let bytes =
            BASE64_STANDARD.decode(data).map_err(|_| "the server's answer is not base64".to_owned())?;
        Ok(Value::of_bytes(bytes).marked(true))
    })
    .await
}
