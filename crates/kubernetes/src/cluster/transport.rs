//! The HTTP client for one cluster: its proxy, and TLS as Go does it.

use std::sync::Arc;
use std::time::Duration;

use plumb_base::{Environment, http};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::HOST;
use reqwest::{Proxy, Url, redirect};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::kubeconfig::{Access, data_or_file};
use crate::rules::text;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const BAD_NAME: &str = "its `tls-server-name` is no host name";

/// A client's certificates and its key, as PEM.
pub struct KeyPair {
    pub certificates: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Transport {
    pub client: reqwest::Client,
    /// What comes before the API's paths.
    pub base: String,
    /// A proxy may stand in between, so that silence need not be the cluster's.
    pub proxied: bool,
}

impl Transport {
    /// An error says what is wrong with the kubeconfig.
    pub fn new(
        access: &Access,
        environment: &Environment,
        key_pair: Option<KeyPair>,
        longest_silence: Duration,
    ) -> Result<Self, String> {
        // Go knows no such variable.
        let environment = &environment.clone().without("ALL_PROXY").without("all_proxy");
        // Over HTTP/2, one broken connection would put every write in flight in doubt, watches would take
        // streams from writes, and the `Host` below would not replace the URL's authority.
        let mut builder = http::builder(environment)?
            .http1_only()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .read_timeout(longest_silence);
        let mut url = access.url.clone();
        let proxy = text(&access.cluster["proxy-url"]);
        if !proxy.is_empty() {
            builder =
                builder.no_proxy().proxy(named_proxy(proxy).ok_or("its `proxy-url` is no proxy's URL")?);
        }
        let proxied = !proxy.is_empty() || has_ambient_proxy(&url, environment);
        let alias = text(&access.cluster["tls-server-name"]);
        if !alias.is_empty() && alias.parse::<std::net::IpAddr>().is_err() && !proxied {
            // Gateways route by the name in the handshake, which is taken from the URL.
            let host = url.host_str().unwrap_or_default().to_owned();
            let authority = url.port().map_or_else(|| host.clone(), |port| format!("{host}:{port}"));
            builder = builder.default_headers(authority.parse().into_iter().map(|it| (HOST, it)).collect());
            url.set_host(Some(alias)).map_err(|_| BAD_NAME)?;
            builder = builder.dns_resolver(AlwaysTo(host.trim_matches(['[', ']']).into()));
        }
        let tls = tls(Trust::of(access, environment)?, key_pair)?;
        let client = builder.tls_backend_preconfigured(tls).build();
        Ok(Self {
            client: client.map_err(http::cause)?,
            base: url.as_str().trim_end_matches('/').into(),
            proxied,
        })
    }
}

fn named_proxy(url: &str) -> Option<Proxy> {
    match url.split_once("://")? {
        // Go leaves it to the proxy to look names up, which may be known only behind it.
        ("socks5" | "socks5h", rest) => Proxy::all(format!("socks5h://{rest}")).ok(),
        ("http" | "https", _) => Proxy::all(url).ok(),
        _ => None,
    }
}

fn has_ambient_proxy(url: &Url, environment: &Environment) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local =
        host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback());
    let variable = format!("{}_proxy", url.scheme());
    !is_local && environment.first(&[&variable.to_uppercase(), &variable]).is_some()
}

/// Gives the addresses of this host, whatever is asked for.
struct AlwaysTo(String);

impl Resolve for AlwaysTo {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}

fn cryptography() -> Result<Arc<CryptoProvider>, String> {
    http::install_tls();
    CryptoProvider::get_default().cloned().ok_or_else(|| "TLS is not set up".into())
}

fn tls(trust: Trust, key_pair: Option<KeyPair>) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(cryptography()?).with_safe_default_protocol_versions();
    let builder = builder
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust));
    let Some(KeyPair { certificates, key }) = key_pair else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| "its client key is not PEM")?;
    let key = cryptography()?
        .key_provider
        .load_private_key(key)
        .map_err(|_| "its client key is none of RSA with 2048 to 4096 bits, P-256, P-384 and Ed25519")?;
    // The certificate is the server's to judge: `openssl x509 -req` makes version 1, which the library cannot read.
    let certified = CertifiedKey::new(pem_certificates(&certificates, "client certificate")?, key);
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified))))
}

fn pem_certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Vec<_> =
        CertificateDer::pem_slice_iter(plumb_base::text::bytes_without_bom(pem)).flatten().collect();
    if all.is_empty() { Err(format!("its {what} is not PEM")) } else { Ok(all) }
}

/// Which servers are believed.
#[derive(Debug)]
struct Trust {
    /// With `insecure-skip-tls-verify`, any.
    any: bool,
    authorities: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    name: Option<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    fn of(access: &Access, environment: &Environment) -> Result<Self, String> {
        let any = access.cluster["insecure-skip-tls-verify"] == true;
        let authorities = match data_or_file(&access.cluster, "certificate-authority")? {
            Some(pem) => pem_certificates(&pem, "certificate authority")?,
            None if any || access.url.scheme() == "http" => Vec::new(),
            None => http::named_roots(environment)?
                .unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let name = Some(text(&access.cluster["tls-server-name"])).filter(|name| !name.is_empty());
        let name =
            name.map(|name| ServerName::try_from(name.to_owned())).transpose().map_err(|_| BAD_NAME)?;
        let algorithms = cryptography()?.signature_verification_algorithms;
        Ok(Self { any, authorities, roots, name, algorithms })
    }

    /// Where any certificate will do, so will one that is too old to be read.
    fn signed(
        &self,
        verdict: Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.any { Ok(HandshakeSignatureValid::assertion()) } else { verdict }
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{Other, UnknownIssuer};
        if self.any {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms)
        {
            // A certificate that the kubeconfig itself holds needs no issuer, and may be an authority's.
            // Its dates have been checked before either of these.
            Err(Error::InvalidCertificate(Other(_) | UnknownIssuer)) if self.authorities.contains(leaf) => {}
            chained => chained?,
        }
        verify_server_name(&parsed, self.name.as_ref().unwrap_or(name))?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed(verify_tls12_signature(message, certificate, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed(verify_tls13_signature(message, certificate, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_self_signed_server_is_believed_only_under_its_name_in_its_time_and_if_the_kubeconfig_holds_it() {
        let dir = tempfile::tempdir().unwrap();
        let environment = Environment::of_process().unwrap().in_folder(dir.path());
        let make = |name: &str| {
            let words = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=s -keyout key \
                 -addext subjectAltName=DNS:api.test -addext basicConstraints=critical,CA:TRUE -out {name}"
            );
            let made = environment.command("openssl").into_std().args(words.split_whitespace()).output();
            assert!(made.unwrap().status.success());
            CertificateDer::from_pem_file(dir.path().join(name)).unwrap()
        };
        let (held, other) = (make("held"), make("other"));
        let access = Access {
            url: "https://api.test".parse().unwrap(),
            namespace: String::new(),
            cluster: json!({ "certificate-authority": dir.path().join("held") }),
            user: json!({}),
            in_pod: false,
        };
        let trust = Trust::of(&access, &environment).unwrap();
        let believes = |leaf, name: &'static str, days: u64| {
            let when =
                UnixTime::since_unix_epoch(Duration::from_secs(UnixTime::now().as_secs() + days * 86_400));
            trust.verify_server_cert(leaf, &[], &name.try_into().unwrap(), &[], when).is_ok()
        };
        assert!(believes(&held, "api.test", 0));
        assert!(
            !believes(&other, "api.test", 0)
                && !believes(&held, "b.test", 0)
                && !believes(&held, "api.test", 2)
        );
    }
}
