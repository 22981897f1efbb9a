//! `azure-login` and `azure-secrets`.

use plumb_base::Environment;
use plumb_cloud::azure::Entra;
use plumb_cloud::{call, escape, field};

use super::{Inputs, Outcome, client, gather, oidc, secret};
use crate::value::Value;

const IDS: [&str; 3] = ["clientId", "tenantId", "subscriptionId"];

pub(super) async fn login(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &[&IDS[..], &["clientSecret", "oidc", "audience"]].concat())?;
    let mut fields = Vec::new();
    for key in IDS {
        fields.push((
            key,
            Value::text(inputs.text(key)?).marked(inputs.get(key).is_some_and(Value::is_secret)),
        ));
    }
    fields.push(if inputs.has_first_of("clientSecret", "oidc")? {
        ("clientSecret", secret(inputs.text("clientSecret")?))
    } else {
        inputs.flag("oidc")?;
        let audience = inputs.optional_text("audience")?.unwrap_or("api://AzureADTokenExchange");
        ("oidc", Value::map([("token", secret(&oidc::token(environment, audience).await?))]))
    });
    Ok(Value::map(fields))
}

pub(super) async fn secrets(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["login", "vault", "get"])?;
    let (entries, vault) = (inputs.entries("get", &["name", "version"])?, inputs.text("vault")?);
    if !vault.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err("`vault` must be a vault's name, and no URL".to_owned().into());
    }
    let login = inputs.map("login", &[&IDS[..], &["clientSecret", "oidc"]].concat())?;
    let application =
        [("AZURE_TENANT_ID", login.text("tenantId")?), ("AZURE_CLIENT_ID", login.text("clientId")?)];
    let entra = Entra::new(&environment.clone().with_all(application), "https://vault.azure.net");
    let token = &match login.has_first_of("clientSecret", "oidc")? {
        true => entra.token_by_secret(login.text("clientSecret")?).await?,
        false => entra.token_by_assertion(login.map("oidc", &["token"])?.text("token")?).await?,
    };
    let own = format!("https://{vault}.vault.azure.net");
    let (server, client) =
        (environment.get("PLUMB_AZURE_KEY_VAULT_ENDPOINT").unwrap_or(&own), &client(environment)?);
    gather(entries, |wanted| async move {
        let (name, version) =
            (escape(wanted.text("name")?), escape(wanted.optional_text("version")?.unwrap_or("")));
        let request = client.get(format!("{server}/secrets/{name}/{version}?api-version=7.4"));
        Ok(secret(&field(&call(request.bearer_auth(token)).await?, "/value")?))
    })
    .await
}
