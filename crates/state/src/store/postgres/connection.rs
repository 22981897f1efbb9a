//! Connection settings, with the defaults and `PG*` variables of the driver that Pulumi uses.

use std::sync::Arc;

use plumb_base::Environment;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::cloud::{Attempt, Location, causes};

/// The options that a variable stands in for.
const VARIABLES: [(&str, &str); 12] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("dbname", "PGDATABASE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

pub(super) struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Connector {
    pub fn new(mut location: Location, variables: &Environment) -> Attempt<Self> {
        for (option, value) in location.login_options() {
            location.set_default(option, &value);
        }
        for (option, variable) in VARIABLES {
            location.set_default(option, variables.get(variable).unwrap_or_default());
        }
        for (option, value) in
            [("host", "localhost"), ("application_name", "plumb"), ("connect_timeout", "10")]
        {
            location.set_default(option, value);
        }
        let mode = location.take("sslmode").unwrap_or_else(|| "require".into());
        let tls = MakeRustlsConnect::new(tls_config(&mut location, &mode)?);
        location.set_default("sslmode", if mode.starts_with("verify-") { "require" } else { &mode });
        if let Some(schemas) = location.take("search_path") {
            let options = location.take("options").unwrap_or_default();
            location
                .set_default("options", &format!("{options} -c search_path={}", schemas.replace(' ', "\\ ")));
        }
        let quoted = |value: String| value.replace('\\', "\\\\").replace('\'', "\\'");
        let pairs: Vec<_> =
            location.into_options().map(|(name, value)| format!("{name}='{}'", quoted(value))).collect();
        Ok(Self { config: pairs.join(" ").parse().map_err(|error| causes(&error))?, tls })
    }

    pub async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        // It ends with the client, whose requests report its failures.
        tokio::spawn(connection);
        Ok(client)
    }
}

fn tls_config(location: &mut Location, mode: &str) -> Attempt<ClientConfig> {
    let provider = CryptoProvider::get_default().ok_or("no TLS provider is installed")?.clone();
    let root_file = location.take("sslrootcert");
    // As in libpq, `require` checks the certificate only if it is given an authority to check it with.
    let authority = if mode.starts_with("verify-") || mode == "require" && root_file.is_some() {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match root_file.as_deref() {
            None | Some("system") => rustls_native_certs::load_native_certs().certs,
            Some(path) => certificates(path)?,
        });
        let builder = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        Some(builder.build().map_err(|error| causes(&error))?)
    } else {
        None
    };
    let algorithms = provider.signature_verification_algorithms;
    let verifier =
        Arc::new(Verifier { authority, checks_name: mode != "verify-ca" && mode != "require", algorithms });
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(|error| causes(&error))?.dangerous().with_custom_certificate_verifier(verifier);
    match (location.take("sslcert"), location.take("sslkey")) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (Some(chain), Some(key)) => {
            let key =
                PrivateKeyDer::from_pem_file(&key).map_err(|cause| format!("cannot read {key}: {cause}"))?;
            builder.with_client_auth_cert(certificates(&chain)?, key).map_err(|error| causes(&error))
        }
        _ => Err("`sslcert` and `sslkey` go together".into()),
    }
}

fn certificates(path: &str) -> Attempt<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| format!("cannot read {path}: {cause}"))
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    authority: Option<Arc<WebPkiServerVerifier>>,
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
