//! One policy for every HTTP request that Plumb makes: proxies, roots and time-outs. [`crate::retry`] has the retries.

use std::error::Error;
use std::time::{Duration, Instant};

use reqwest::{
    Certificate, Client, ClientBuilder, NoProxy, Proxy, RequestBuilder, Response, StatusCode, Url,
};
use rustls::pki_types::CertificateDer;

use crate::Environment;
use crate::retry::{Patience, retrying};

/// How long a connection may take to open.
pub const CONNECT_TIME: Duration = Duration::from_secs(15);
/// How long a server may send nothing. A whole request has no limit, since downloads may be large.
pub const SILENCE: Duration = Duration::from_secs(120);
/// As in Pulumi and all other Go programs, this machine is never reached through a proxy.
const NEVER_PROXIED: &str = "localhost,127.0.0.0/8,::1";

/// The client of `environment`. Its clones share it, and so its connections.
pub fn client(environment: &Environment) -> Result<Client, String> {
    environment.client.get_or_init(|| builder(environment)?.build().map_err(describe)).clone()
}

/// The settings of [`client`], for a caller that must add to them, such as `https_only`.
///
/// Proxies come from `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either case. Roots are [`named_roots`],
/// or else the system's.
pub fn builder(environment: &Environment) -> Result<ClientBuilder, String> {
    install_tls();
    #[allow(clippy::disallowed_methods, reason = "this is the one place")]
    let mut builder = Client::builder()
        .user_agent(concat!("plumb/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIME)
        .read_timeout(SILENCE)
        .no_proxy();
    let either_case = |name: &str| environment.first(&[name, &name.to_lowercase()]);
    let direct = format!("{NEVER_PROXIED},{}", either_case("NO_PROXY").unwrap_or_default());
    let kinds = [
        ("HTTPS_PROXY", Proxy::https as fn(String) -> _),
        ("HTTP_PROXY", Proxy::http),
        ("ALL_PROXY", Proxy::all),
    ];
    for (name, kind) in kinds {
        if let Some(url) = either_case(name) {
            // The URL may hold a password.
            let proxy = kind(url.to_owned()).map_err(|_| format!("{name} is not the URL of a proxy"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
    }
    if let Some(roots) = named_roots(environment)? {
        let roots: Result<Vec<_>, _> = roots.iter().map(|root| Certificate::from_der(root)).collect();
        builder = builder.tls_certs_only(roots.map_err(describe)?);
    }
    Ok(builder)
}

/// The certificates in `SSL_CERT_FILE` and `SSL_CERT_DIR`, if either is set. They replace the system's.
pub fn named_roots(environment: &Environment) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
    use rustls_native_certs::load_certs_from_paths as load;
    let (file, folders) = (environment.path("SSL_CERT_FILE"), environment.paths("SSL_CERT_DIR"));
    if file.is_none() && folders.is_empty() {
        return Ok(None);
    }
    let in_folders = folders.iter().flat_map(|folder| load(None, Some(folder)).certs);
    let mut roots: Vec<_> = load(file.as_deref(), None).certs.into_iter().chain(in_folders).collect();
    // A system's bundle may hold a certificate that is too old to be read.
    roots.retain(|root| rustls::RootCertStore::empty().add(root.clone()).is_ok());
    if roots.is_empty() {
        return Err("no certificate can be read from SSL_CERT_FILE or SSL_CERT_DIR".to_owned());
    }
    Ok(Some(roots))
}

/// Chooses the cryptography of all TLS in this process, unless the program has done so. [`builder`] calls it.
pub fn install_tls() {
    #[allow(deprecated, reason = "the alternative needs a C toolchain")]
    rustls::crypto::ring::default_provider().install_default().ok();
}

/// Sends a request once, and logs how it went. Any status is an answer.
pub async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let (line, start) = (format!("{} {}", request.method(), shown(request.url())), Instant::now());
    tracing::debug!("{line}");
    let answer = client.execute(request).await;
    let status = answer.as_ref().map_or("no answer", |_| "answered");
    let code = answer.as_ref().ok().map(|response| response.status().as_u16());
    tracing::debug!(status = code, took = ?start.elapsed(), "{line}: {status}");
    answer
}

/// Sends a request that is safe to repeat, again while it fails in a way that [`may_pass`]. An error status is an error.
pub async fn send_retrying(request: impl Fn() -> RequestBuilder) -> reqwest::Result<Response> {
    retrying(Patience::Few, may_pass, || async { send(request()).await?.error_for_status() }).await
}

/// Whether another attempt may succeed: the connection failed, or the server is at fault or busy.
pub fn may_pass(error: &reqwest::Error) -> bool {
    match error.status() {
        Some(status) => status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        None => !error.is_builder() && !error.is_redirect(),
    }
}

/// A URL without its password or signed query.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The status or the root cause of a failure, without the URL.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
    error.status().map_or_else(|| root.unwrap_or(&error).to_string(), |status| status.to_string())
}

/// The [`shown`] URL of a failure, and its [`cause`].
pub fn describe(error: reqwest::Error) -> String {
    error.url().map(|url| format!("{}: ", shown(url))).unwrap_or_default() + &cause(error)
}
