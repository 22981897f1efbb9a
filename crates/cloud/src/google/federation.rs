//! Identity federation: another issuer's token is traded for Google's.

use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use plumb_base::http;
use serde_json::{Value as Json, json};

use super::{Google, SCOPE, Token, needed};
use crate::aws::{self, Aws};
use crate::request::fetch;
use crate::{Attempt, call, escape, field, output_of, parse_json, read_file};

impl Google {
    pub(super) async fn federate(&self, file: &Json) -> Attempt<Token> {
        self.trade(file, &self.subject_token(file).await?).await
    }

    /// Google's token, from its service at `url`, for that of an issuer which the pool's provider `audience` trusts.
    pub async fn token_by_identity(&self, url: &str, audience: &str, subject: &str) -> Attempt<String> {
        let kind = "urn:ietf:params:oauth:token-type:jwt";
        let file = json!({ "token_url": url, "audience": audience, "subject_token_type": kind });
        Ok(self.trade(&file, subject).await?.value)
    }

    async fn trade(&self, file: &Json, subject: &str) -> Attempt<Token> {
        let project = needed(file, "workforce_pool_user_project").ok();
        let options = project.map(|project| json!({ "userProject": project }).to_string());
        let url = needed(file, "token_url").unwrap_or("https://sts.googleapis.com/v1/token");
        let mut request = http::client(&self.environment)?.post(url).form(&[
            ("grant_type", Some("urn:ietf:params:oauth:grant-type:token-exchange")),
            ("requested_token_type", Some("urn:ietf:params:oauth:token-type:access_token")),
            ("scope", Some(SCOPE)),
            ("audience", Some(needed(file, "audience")?)),
            ("subject_token_type", Some(needed(file, "subject_token_type")?)),
            ("subject_token", Some(subject)),
            ("options", options.as_deref()),
        ]);
        if let Ok(client) = needed(file, "client_id") {
            request = request.basic_auth(client, needed(file, "client_secret").ok());
        }
        Token::from_oauth(&call(request).await?)
    }

    async fn subject_token(&self, file: &Json) -> Attempt<String> {
        let source = &file["credential_source"];
        let text = if source["environment_id"] == "aws1" {
            return self.aws_identity(file).await;
        } else if source["executable"].is_object() {
            return self.run_executable(file).await;
        } else if let Ok(path) = needed(source, "file") {
            read_file(&self.environment.absolute(path))?
        } else {
            let request = http::client(&self.environment)?.get(needed(source, "url")?);
            let headers = source["headers"].as_object().into_iter().flatten();
            let request = headers
                .fold(request, |request, (name, value)| request.header(name, value.as_str().unwrap_or("")));
            fetch(request).await?.text().trim().to_owned()
        };
        if source["format"]["type"] != "json" {
            return Ok(text);
        }
        let name = needed(&source["format"], "subject_token_field_name")?;
        field(&parse_json(text.as_bytes(), "the identity token's source")?, &format!("/{name}"))
    }

    /// A signed request for the caller's identity, which Google sends to AWS.
    async fn aws_identity(&self, file: &Json) -> Attempt<String> {
        let aws = Aws::new(&self.environment, aws::Options::default())?;
        let region = aws.region().await?;
        let url = needed(&file["credential_source"], "regional_cred_verification_url")?
            .replace("{region}", &region);
        let request =
            aws.client().post(&url).header("x-goog-cloud-target-resource", needed(file, "audience")?);
        let mut request = request.build().map_err(http::cause)?;
        aws::sign(&mut request, &aws.credentials().await?, "sts", &region, Timestamp::now())?;
        let headers = request.headers().iter().map(|(name, value)| match name.as_str() {
            "authorization" => ("Authorization", value.to_str().ok()),
            name => (name, value.to_str().ok()),
        });
        let headers = headers.chain([("host", request.url().host_str())]);
        let headers: Vec<_> = headers.map(|(key, value)| json!({ "key": key, "value": value })).collect();
        Ok(escape(&json!({ "url": url, "method": "POST", "headers": headers }).to_string()))
    }

    async fn run_executable(&self, file: &Json) -> Attempt<String> {
        const CONSENT: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES";
        if self.environment.get(CONSENT) != Some("1") {
            return Err(format!("they come from a program, which is run only if {CONSENT} is 1"));
        }
        let executable = &file["credential_source"]["executable"];
        let words = shlex::split(needed(executable, "command")?).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or("their program's command cannot be read")?;
        let account = needed(file, "service_account_impersonation_url").ok();
        let account = account.and_then(|url| url.rsplit('/').next()?.strip_suffix(":generateAccessToken"));
        let variables = [
            ("AUDIENCE", needed(file, "audience").ok()),
            ("TOKEN_TYPE", needed(file, "subject_token_type").ok()),
            ("INTERACTIVE", Some("0")),
            ("IMPERSONATED_EMAIL", account),
            ("OUTPUT_FILE", needed(executable, "output_file").ok()),
        ];
        let variables =
            variables.map(|(name, value)| Some((format!("GOOGLE_EXTERNAL_ACCOUNT_{name}"), value?)));
        let mut command = self.environment.command(program);
        command
            .args(arguments)
            .envs(variables.into_iter().flatten())
            .stdin(Stdio::null())
            .stderr(Stdio::piped());
        let limit = Duration::from_millis(executable["timeout_millis"].as_u64().unwrap_or(30_000));
        let answer = tokio::time::timeout(limit, output_of(command, program)).await;
        let answer = answer.map_err(|_| format!("{program} did not end in time"))??;
        let token = field(&answer, "/id_token").or(field(&answer, "/saml_response"));
        token.map_err(|_| format!("{program} gave no token: {}", answer["message"]))
    }
}
