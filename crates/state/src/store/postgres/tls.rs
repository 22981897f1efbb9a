//! libpq's `ssl*` parameters.

use std::sync::Arc;

use plumb_base::{Environment, http};
use plumb_cloud::Attempt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;

use super::connection::causes;
use super::parameters::in_home;
use crate::location::{Location, parse_flag};

pub(super) fn configure(
    location: &mut Location,
    environment: &Environment,
) -> Attempt<(SslMode, ClientConfig)> {
    let files = Files { environment, is_inline: location.flag(&["sslinline"])? };
    let root = location.take("sslrootcert");
    let uses_system = root.as_deref() == Some("system");
    let mode = location
        .take("sslmode")
        .unwrap_or_else(|| if uses_system { "verify-full" } else { "require" }.into());
    let (ssl_mode, verifies) = match mode.as_str() {
        "disable" => (SslMode::Disable, false),
        "allow" | "prefer" => (SslMode::Prefer, false),
        "require" => (SslMode::Require, false),
        "verify-ca" | "verify-full" => (SslMode::Require, true),
        _ => return Err(format!("{mode:?} is not an `sslmode`")),
    };
    let (chain, key, revoked) = (location.take("sslcert"), location.take("sslkey"), location.take("sslcrl"));
    let is_used = ssl_mode != SslMode::Disable;
    let mut roots = if is_used && !uses_system { files.read(root, "root.crt")? } else { Vec::new() };
    if roots.is_empty() && (verifies || is_used && uses_system) {
        roots =
            http::named_roots(environment)?.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs);
    }

    http::install_tls();
    let provider = CryptoProvider::get_default().ok_or("no TLS provider is installed")?.clone();
    // As in libpq, `require` checks the certificate only if it is given an authority to check it with.
    let authority = if verifies || !roots.is_empty() {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.clone());
        let builder = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
        Some(builder.with_crls(files.read(revoked, "root.crl")?).build().map_err(|error| causes(&error))?)
    } else {
        None
    };
    let (checks_name, algorithms) =
        (mode == "verify-full" || uses_system, provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&versions(location));
    let builder =
        builder.map_err(|_| "the TLS versions that are allowed include neither 1.2 nor 1.3")?.dangerous();
    let builder = builder.with_custom_certificate_verifier(Arc::new(Verifier {
        authority,
        roots,
        checks_name,
        algorithms,
    }));

    let chain: Vec<CertificateDer> = if is_used { files.read(chain, "postgresql.crt")? } else { Vec::new() };
    let mut config = if chain.is_empty() {
        builder.with_no_client_auth()
    } else {
        let key: Option<PrivateKeyDer> = files.read(key, "postgresql.key")?.pop();
        builder
            .with_client_auth_cert(chain, key.ok_or("`sslcert` needs `sslkey`")?)
            .map_err(|error| causes(&error))?
    };
    config.enable_sni = parse_flag("sslsni", location.take("sslsni").or(Some("1".into())))?;
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((ssl_mode, config))
}

fn versions(location: &mut Location) -> Vec<&'static rustls::SupportedProtocolVersion> {
    let mut bound =
        |name, default: &str| location.take(name).map_or(default.into(), |text| text.to_lowercase());
    let allowed = bound("ssl_min_protocol_version", "tlsv1.2")..=bound("ssl_max_protocol_version", "tlsv1.3");
    let known = [("tlsv1.3", &TLS13), ("tlsv1.2", &TLS12)].into_iter();
    known.filter_map(|(name, version)| allowed.contains(&name.to_owned()).then_some(version)).collect()
}

struct Files<'a> {
    environment: &'a Environment,
    /// The parameters hold PEM, in place of the names of files.
    is_inline: bool,
}

impl Files<'_> {
    /// What a parameter names, or else what is in the file `usual` of `~/.postgresql`, or else nothing.
    fn read<T: PemObject>(&self, given: Option<String>, usual: &str) -> Attempt<Vec<T>> {
        let (name, pem) = match (given, in_home(self.environment, &format!(".postgresql/{usual}"))) {
            (None, None) => return Ok(Vec::new()),
            (Some(pem), _) if self.is_inline => ("an inline parameter".into(), Ok(pem)),
            (Some(path), _) => (path.clone(), plumb_base::text::read(self.environment.absolute(path))),
            (None, Some(path)) => (path.display().to_string(), plumb_base::text::read(path)),
        };
        let pem = pem.map_err(|cause| format!("cannot read {name}: {cause}"))?;
        let found = T::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
        found
            .filter(|found| !found.is_empty())
            .ok_or_else(|| format!("{name} does not hold what it should in PEM"))
    }
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    authority: Option<Arc<WebPkiServerVerifier>>,
    roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(authority) = &self.authority else { return Ok(ServerCertVerified::assertion()) };
        match authority.verify_server_cert(certificate, chain, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            // PostgreSQL's manual has the server's own certificate serve as the authority, which WebPKI forbids.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.roots.iter().any(|root| root == certificate) =>
            {
                if self.checks_name {
                    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                }
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
