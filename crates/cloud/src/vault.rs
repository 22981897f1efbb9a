//! Requests to Vault, with the variables of its own client.

use std::collections::BTreeMap;
use std::time::Duration;

use plumb_base::{Environment, http};
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Client, ClientBuilder, Identity, Method, Proxy, Url};
use serde_json::Value as Json;

use crate::{Attempt, certificates, exchange, read_file};

pub struct Vault {
    client: Client,
    /// With no slash at its end.
    server: String,
    patience: Duration,
}

impl Vault {
    pub fn new(environment: &Environment) -> Attempt<Self> {
        let address = environment.first(&["VAULT_SERVER_URL", "VAULT_AGENT_ADDR", "VAULT_ADDR"]);
        let token = environment.first(&["VAULT_SERVER_TOKEN", "VAULT_TOKEN"]).map(str::to_owned);
        let token = token.or_else(|| read_file(&environment.home()?.join(".vault-token")).ok());
        let address = address.ok_or("VAULT_ADDR is not set")?;
        Self::at(environment, address, environment.get("VAULT_NAMESPACE"), token.as_deref())
    }

    /// With that login, whichever the variables give.
    pub fn at(
        environment: &Environment,
        address: &str,
        namespace: Option<&str>,
        token: Option<&str>,
    ) -> Attempt<Self> {
        let mut url: Url = address.parse().map_err(|_| "Vault's address is not a URL")?;
        let mut headers = headers(environment, namespace, token)?;
        // A standby redirects to the active server, which needs the token too.
        let mut builder =
            with_tls(http::builder(environment)?, environment)?.https_only(url.scheme() == "https");
        if let Some(proxy) = environment.first(&["VAULT_PROXY_ADDR", "VAULT_HTTP_PROXY"]) {
            builder =
                builder.no_proxy().proxy(Proxy::all(proxy).map_err(|_| "VAULT_PROXY_ADDR is not a URL")?);
        }
        #[cfg(unix)]
        if let Some(path) = address.strip_prefix("unix://") {
            builder = builder.unix_socket(environment.absolute(path));
            url = "http://localhost".parse().map_err(|_| "VAULT_ADDR is not a URL")?;
        }
        if let Some(name) = environment.get("VAULT_TLS_SERVER_NAME").filter(|_| url.scheme() == "https") {
            let addresses =
                url.socket_addrs(|| None).map_err(|cause| format!("cannot find Vault: {cause}"))?;
            headers.extend(url.authority().parse().map(|host| (reqwest::header::HOST, host)));
            builder = builder.resolve_to_addrs(name, &addresses);
            url.set_host(Some(name)).map_err(|_| "VAULT_TLS_SERVER_NAME is not the name of a host")?;
        }
        let client = builder.default_headers(headers).build().map_err(http::describe)?;
        Ok(Self {
            client,
            server: url.as_str().trim_end_matches('/').to_owned(),
            patience: patience(environment)?,
        })
    }

    /// Reads what is at `path`, which follows `/v1/`.
    pub async fn read(&self, path: &str) -> Attempt<Json> {
        self.call(Method::GET, path, None).await
    }

    /// Sends `body` to `path`. It may be sent more than once.
    pub async fn write(&self, path: &str, body: &Json) -> Attempt<Json> {
        self.call(Method::PUT, path, Some(body)).await
    }

    async fn call(&self, method: Method, path: &str, body: Option<&Json>) -> Attempt<Json> {
        let request = self.client.request(method, format!("{}/v1/{path}", self.server));
        exchange(body.into_iter().fold(request, |request, body| request.json(body)), self.patience)
            .await?
            .success()?
            .json()
    }
}

/// There may be no token, since an agent can add its own.
fn headers(environment: &Environment, namespace: Option<&str>, token: Option<&str>) -> Attempt<HeaderMap> {
    let extra = serde_json::from_str(environment.get("VAULT_HEADERS").unwrap_or("{}"));
    let extra: BTreeMap<String, String> =
        extra.map_err(|_| "VAULT_HEADERS is not a JSON object of strings")?;
    let own = [("x-vault-token", token), ("x-vault-namespace", namespace), ("x-vault-request", Some("true"))];
    let own = own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
    let header = |(name, value): (String, String)| {
        let parsed = name.parse::<HeaderName>().ok().zip(value.trim().parse().ok());
        parsed.ok_or_else(|| format!("the header {name:?} holds a character that cannot be sent"))
    };
    extra.into_iter().chain(own).map(header).collect()
}

fn with_tls(mut builder: ClientBuilder, environment: &Environment) -> Attempt<ClientBuilder> {
    let file = |name| environment.path(name).map(|path| read_file(&path)).transpose();
    let mut authorities = file("VAULT_CACERT")?.or(environment.get("VAULT_CACERT_BYTES").map(str::to_owned));
    if let (None, Some(folder)) = (&authorities, environment.path("VAULT_CAPATH")) {
        let entries = folder.read_dir().map_err(|cause| format!("cannot read VAULT_CAPATH: {cause}"))?;
        authorities =
            Some(entries.flatten().filter_map(|entry| Some(read_file(&entry.path()).ok()? + "\n")).collect());
    }
    if let Some(pem) = authorities {
        let roots = certificates(&pem).map_err(|cause| format!("Vault's authority is of no use: {cause}"))?;
        builder = builder.tls_certs_only(roots);
    }
    let builder = builder.tls_danger_accept_invalid_certs(environment.is_on("VAULT_SKIP_VERIFY"));
    match (file("VAULT_CLIENT_CERT")?, file("VAULT_CLIENT_KEY")?) {
        (None, None) => Ok(builder),
        (Some(certificate), Some(key)) => Identity::from_pem(format!("{certificate}\n{key}\n").as_bytes())
            .map(|identity| builder.identity(identity))
            .map_err(|_| {
                "VAULT_CLIENT_CERT and VAULT_CLIENT_KEY are not a certificate and a key in PEM".into()
            }),
        _ => Err("VAULT_CLIENT_CERT and VAULT_CLIENT_KEY go together".into()),
    }
}

fn patience(environment: &Environment) -> Attempt<Duration> {
    let text = environment.get("VAULT_CLIENT_TIMEOUT").unwrap_or("60");
    let seconds = text.parse().ok().map(|seconds: u32| Duration::from_secs(seconds.into()));
    let span = seconds.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    let span = span.ok_or("VAULT_CLIENT_TIMEOUT is not a time such as 30s")?;
    Ok(if span.is_zero() { http::SILENCE } else { span })
}
