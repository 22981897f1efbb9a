//! Tokens from Microsoft Entra ID, sought in the order of Azure's `DefaultAzureCredential`.

use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use plumb_base::{Environment, http};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use crate::renewal::{Expiring, Renewing};
use crate::request::ask_machine;
use crate::{Attempt, call, escape, jwt, output_of, read_file};

pub struct Entra {
    environment: Environment,
    resource: String,
    /// Once `az` has given a token, the machine's identity is not waited for again.
    uses_command_line: AtomicBool,
    token: Renewing<String>,
}

impl Entra {
    /// `resource` is what the token is for, such as `https://storage.azure.com`.
    pub fn new(environment: &Environment, resource: &str) -> Self {
        let chosen = environment.get("AZURE_TOKEN_CREDENTIALS").unwrap_or_default().to_lowercase();
        Self {
            environment: environment.clone(),
            resource: resource.to_owned(),
            uses_command_line: matches!(chosen.as_str(), "dev" | "azureclicredential").into(),
            token: Renewing::new(),
        }
    }

    pub async fn token(&self) -> Attempt<String> {
        self.token.get(self.fetch()).await.map_err(|cause| format!("no Azure credentials: {cause}"))
    }

    /// The application's token for that secret. No other credentials are tried.
    pub async fn token_by_secret(&self, secret: &str) -> Attempt<String> {
        Ok(self.of_application(&[("client_secret", secret)]).await?.value)
    }

    /// The application's token for that of an issuer which it trusts. No other credentials are tried.
    pub async fn token_by_assertion(&self, assertion: &str) -> Attempt<String> {
        Ok(self.of_assertion(assertion).await?.value)
    }

    async fn fetch(&self) -> Attempt<Expiring<String>> {
        let environment = &self.environment;
        if self.uses_command_line.load(Ordering::Relaxed) {
            return self.of_command_line().await;
        }
        if let Some(secret) = environment.get("AZURE_CLIENT_SECRET") {
            return self.of_application(&[("client_secret", secret)]).await;
        }
        if let Some(file) = environment.path("AZURE_CLIENT_CERTIFICATE_PATH") {
            return self.of_assertion(&self.assertion_by_certificate(&file)?).await;
        }
        if let Some(file) = environment.path("AZURE_FEDERATED_TOKEN_FILE") {
            return self.of_assertion(&read_file(&file)?).await;
        }
        match self.of_machine().await {
            Err(cause) if environment.get("AZURE_TOKEN_CREDENTIALS").is_none() => {
                let token = self.of_command_line().await;
                self.uses_command_line.store(token.is_ok(), Ordering::Relaxed);
                token.map_err(|last| format!("there is no managed identity ({cause}), and {last}"))
            }
            token => token,
        }
    }

    /// The application's id, and the URL at which it gets its tokens.
    fn application(&self) -> Attempt<(&str, String)> {
        let needed = |name| self.environment.get(name).ok_or_else(|| format!("{name} is not set"));
        let authority = needed("AZURE_AUTHORITY_HOST").unwrap_or("https://login.microsoftonline.com");
        let (authority, tenant) = (authority.trim_end_matches('/'), escape(needed("AZURE_TENANT_ID")?));
        Ok((needed("AZURE_CLIENT_ID")?, format!("{authority}/{tenant}/oauth2/v2.0/token")))
    }

    async fn of_application(&self, proof: &[(&str, &str)]) -> Attempt<Expiring<String>> {
        let ((client, url), scope) = (self.application()?, format!("{}/.default", self.resource));
        let form = [&[("grant_type", "client_credentials"), ("client_id", client), ("scope", &scope)], proof];
        Expiring::from_oauth(&call(http::client(&self.environment)?.post(url).form(&form.concat())).await?)
    }

    async fn of_assertion(&self, assertion: &str) -> Attempt<Expiring<String>> {
        let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
        self.of_application(&[("client_assertion_type", kind), ("client_assertion", assertion)]).await
    }

    fn assertion_by_certificate(&self, file: &Path) -> Attempt<String> {
        let unusable = |cause: String| {
            let remedy = "`openssl pkcs12 -nodes` makes such a file of a PKCS #12 one";
            format!(
                "AZURE_CLIENT_CERTIFICATE_PATH must hold a certificate and its key in PEM ({cause}); {remedy}"
            )
        };
        let pem = read_file(file).map_err(unusable)?;
        let certificate = CertificateDer::from_pem_slice(pem.as_bytes());
        let certificate = certificate.map_err(|_| unusable("it has no certificate".into()))?;
        let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &certificate));
        let ((client, url), now) = (self.application()?, Timestamp::now().as_second());
        let id = uuid::Uuid::new_v4().to_string();
        let claims =
            json!({ "aud": url, "iss": client, "sub": client, "jti": id, "nbf": now, "exp": now + 600 });
        jwt::with_rsa(&pem, json!({ "x5t": thumbprint }), &claims).map_err(unusable)
    }

    async fn of_machine(&self) -> Attempt<Expiring<String>> {
        let get = |name| self.environment.get(name);
        let (url, version, (header, value)) = match get("IDENTITY_ENDPOINT").zip(get("IDENTITY_HEADER")) {
            Some((url, secret)) => (url.to_owned(), "2019-08-01", ("x-identity-header", secret)),
            None => {
                let server = get("AZURE_POD_IDENTITY_AUTHORITY_HOST").unwrap_or("http://169.254.169.254");
                (format!("{server}/metadata/identity/oauth2/token"), "2018-02-01", ("metadata", "true"))
            }
        };
        let (resource, client) = (Some(self.resource.as_str()), get("AZURE_CLIENT_ID"));
        let query = [("api-version", Some(version)), ("resource", resource), ("client_id", client)];
        let answer = ask_machine(&self.environment, |http| http.get(url).query(&query).header(header, value));
        Expiring::from_oauth(&answer.await?.success()?.json()?)
    }

    async fn of_command_line(&self) -> Attempt<Expiring<String>> {
        let mut command =
            self.environment.command(self.environment.find("az").ok_or("`az` is not installed")?);
        command.args(["account", "get-access-token", "--output", "json", "--resource", &self.resource]);
        command.args(self.environment.get("AZURE_TENANT_ID").map(|tenant| format!("--tenant={tenant}")));
        command.stdin(Stdio::null()).stderr(Stdio::piped());
        let answer = output_of(command, "`az`").await?;
        Expiring::from_oauth(
            &json!({ "access_token": answer["accessToken"], "expires_on": answer["expires_on"] }),
        )
    }
}
