//! `aws-login`, `aws-secrets` and `aws-parameter-store`.

use plumb_base::Environment;
use plumb_cloud::aws::{Aws, Options, Role, Service};
use plumb_cloud::field;
use serde_json::json;

use super::{Inputs, Outcome, gather, oidc, present, secret};
use crate::value::Value;

const KEYS: [&str; 3] = ["accessKeyId", "secretAccessKey", "sessionToken"];

pub(super) async fn login(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["oidc", "static"])?;
    if inputs.has_first_of("static", "oidc")? {
        let (id, key, token) = keys(inputs.map("static", &KEYS)?)?;
        return Ok(outputs(id, key, token));
    }
    let wanted = inputs.map("oidc", &["roleArn", "sessionName", "duration", "policyArns", "audience"])?;
    let role = Role {
        arn: wanted.text("roleArn")?.to_owned(),
        session: wanted.optional_text("sessionName")?.map(str::to_owned),
        seconds: wanted.seconds("duration")?,
        policies: wanted.texts("policyArns")?.into_iter().map(str::to_owned).collect(),
        ..Role::default()
    };
    let token =
        oidc::token(environment, wanted.optional_text("audience")?.unwrap_or("sts.amazonaws.com")).await?;
    let assumed =
        Aws::new(environment, Options::default())?.assume_role_with_web_identity(&role, &token).await?;
    Ok(outputs(&assumed.id, &assumed.secret, assumed.token.as_deref()))
}

fn keys(login: Inputs<'_>) -> Outcome<(&str, &str, Option<&str>)> {
    Ok((login.text(KEYS[0])?, login.text(KEYS[1])?, login.optional_text(KEYS[2])?))
}

fn outputs(id: &str, key: &str, token: Option<&str>) -> Value {
    present([(KEYS[0], Some(secret(id))), (KEYS[1], Some(secret(key))), (KEYS[2], token.map(secret))])
}

/// The account that the `login` and the `region` of `inputs` lead to.
fn account(inputs: Inputs, environment: &Environment) -> Outcome<Aws> {
    let (id, key, token) = keys(inputs.map("login", &KEYS)?)?;
    let given = [
        ("AWS_ACCESS_KEY_ID", id),
        ("AWS_SECRET_ACCESS_KEY", key),
        ("AWS_SESSION_TOKEN", token.unwrap_or("")),
    ];
    let options = Options { region: Some(inputs.text("region")?.to_owned()), ..Options::default() };
    Ok(Aws::new(&environment.clone().with_all(given), options)?)
}

pub(super) async fn secrets(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["region", "login", "get"])?;
    let aws = &account(inputs, environment)?;
    gather(inputs.entries("get", &["secretId", "versionId", "versionStage"])?, |wanted| async move {
        let mut request = json!({ "SecretId": wanted.text("secretId")? });
        for (input, name) in [("versionId", "VersionId"), ("versionStage", "VersionStage")] {
            wanted.optional_text(input)?.into_iter().for_each(|value| request[name] = value.into());
        }
        let answer = aws.call(Service::SECRETS_MANAGER, "secretsmanager.GetSecretValue", &request).await?;
        Ok(secret(&field(&answer, "/SecretString").or_else(|_| field(&answer, "/SecretBinary"))?))
    })
    .await
}

pub(super) async fn parameters(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["region", "login", "get"])?;
    let aws = &account(inputs, environment)?;
    gather(inputs.entries("get", &["name", "decrypt"])?, |wanted| async move {
        let request =
            json!({ "Name": wanted.text("name")?, "WithDecryption": wanted.flag("decrypt")? == Some(true) });
        let answer = aws.call(Service::SSM, "AmazonSSM.GetParameter", &request).await?;
        let text = field(&answer, "/Parameter/Value")?;
        Ok(match field(&answer, "/Parameter/Type")?.as_str() {
            "String" => Value::text(text),
            "StringList" => Value::list(text.split(',').map(Value::text)),
            _ => secret(&text),
        })
    })
    .await
}
