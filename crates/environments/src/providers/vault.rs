//! `vault-login` and `vault-secrets`.

use plumb_base::Environment;
use plumb_cloud::vault::Vault;
use plumb_cloud::{escape, field};
use serde_json::json;

use super::{Inputs, Outcome, gather, oidc, present, secret};
use crate::value::Value;

/// How long a token that is made from another one lasts, unless `maxTtl` says otherwise.
const SECONDS: u64 = 2 * 60 * 60;

fn connect(login: Inputs, token: Option<&str>, environment: &Environment) -> Outcome<Vault> {
    Ok(Vault::at(environment, login.text("address")?, login.optional_text("namespace")?, token)?)
}

fn escape_path(path: &str) -> String {
    path.trim_matches('/').split('/').map(escape).collect::<Vec<_>>().join("/")
}

pub(super) async fn login(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["address", "namespace", "jwt", "token"])?;
    let answer = if inputs.has_first_of("jwt", "token")? {
        let wanted = inputs.map("jwt", &["role", "mount", "audience"])?;
        let (role, mount) =
            (wanted.text("role")?, escape_path(wanted.optional_text("mount")?.unwrap_or("jwt")));
        let token =
            oidc::token(environment, wanted.optional_text("audience")?.unwrap_or(inputs.text("address")?))
                .await?;
        let request = json!({ "role": role, "jwt": token });
        connect(inputs, None, environment)?.write(&format!("auth/{mount}/login"), &request).await?
    } else {
        let wanted = inputs.map("token", &["token", "displayName", "maxTtl", "metadata", "policies"])?;
        let request = json!({
            "display_name": wanted.optional_text("displayName")?.unwrap_or("plumb"),
            "explicit_max_ttl": format!("{}s", wanted.seconds("maxTtl")?.unwrap_or(SECONDS)),
            "meta": wanted.get("metadata").map(Value::to_json),
            "policies": wanted.texts("policies")?,
        });
        connect(inputs, Some(wanted.text("token")?), environment)?
            .write("auth/token/create", &request)
            .await?
    };
    Ok(present([
        ("address", inputs.get("address").cloned()),
        ("namespace", inputs.get("namespace").cloned()),
        ("token", Some(secret(&field(&answer, "/auth/client_token")?))),
    ]))
}

pub(super) async fn secrets(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["login", "read"])?;
    let login = inputs.map("login", &["address", "namespace", "token"])?;
    let vault = &connect(login, Some(login.text("token")?), environment)?;
    gather(inputs.entries("read", &["path", "field"])?, |wanted| async move {
        let data = &vault.read(&escape_path(wanted.text("path")?)).await?["data"];
        // Version 2 of the key-value engine puts the fields one level down, beside dates and counts.
        let is_versioned = data["data"].is_object() && data["metadata"]["version"].is_number();
        let Some(name) = wanted.optional_text("field")? else {
            let fields = data.as_object().ok_or_else(|| "the answer holds no data".to_owned())?.iter();
            let is_secret = |key: &str| !is_versioned || key != "metadata";
            return Ok(Value::map(
                fields.map(|(key, own)| (key.as_str(), Value::from(own).marked(is_secret(key)))),
            ));
        };
        let value = data["data"].get(name).filter(|_| is_versioned).or(data.get(name));
        Ok(Value::from(value.ok_or_else(|| format!("the secret has no field `{name}`"))?).marked(true))
    })
    .await
}
