//! A small HTTP server that stands in for a cloud.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;

use plumb_testkit::tools;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value as Json;
use tempfile::TempDir;

#[derive(Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// A field of the form or of the query.
    pub fn field(&self, name: &str) -> Option<String> {
        let texts = [self.body.as_str(), self.path.split_once('?').unwrap_or_default().1];
        let mut pairs = texts.into_iter().flat_map(|text| url::form_urlencoded::parse(text.as_bytes()));
        pairs.find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.field(name).is_some_and(|own| own == value)
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: String,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, headers: String::new(), body: body.into() }
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }
}

/// Nothing is a refusal, and a string is sent bare.
impl From<Option<Json>> for Reply {
    fn from(answer: Option<Json>) -> Self {
        match answer {
            Some(Json::String(text)) => Self::new(200, text),
            Some(json) => Self::new(200, json.to_string()),
            None => Self::new(403, r#"{"error":"access denied"}"#),
        }
    }
}

/// Gives the server's URL. It takes one request at a time, until the process ends.
pub fn serve<R: Into<Reply>>(answer: impl FnMut(&Request) -> R + Send + 'static) -> String {
    listen("http", |stream| stream, answer)
}

fn listen<S: Read + Write, R: Into<Reply>>(
    scheme: &str,
    wrap: impl Fn(TcpStream) -> S + Send + 'static,
    mut answer: impl FnMut(&Request) -> R + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(wrap) {
            let Some(request) = read(&mut stream) else { continue };
            let Reply { status, headers, body } = answer(&request).into();
            let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", body.len());
            let _ = stream.write_all(format!("{head}\r\n{headers}\r\n{body}").as_bytes());
        }
    });
    url
}

fn read(stream: impl Read) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let split =
        |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(split).collect();
    let mut body = String::new();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut body).ok()?;
    Some(Request { method: words.next()?, path: words.next()?, headers, body })
}

/// What OpenSSL prints.
pub fn openssl(folder: &std::path::Path, arguments: &str) -> String {
    let mut command = Command::new(tools("postgres").join("bin/openssl"));
    crate::stores::succeeded(command.current_dir(folder).args(arguments.split(' ')).output().unwrap())
}

/// A private authority, `ca.crt`, and `leaf.crt` with `leaf.key`, which it has issued to 127.0.0.1 and `cloud.test`.
pub struct Authority(TempDir);

impl Authority {
    pub fn create() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let new = "req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2";
        let own = "-subj /CN=authority -addext basicConstraints=critical,CA:TRUE -keyout ca.key -out ca.crt";
        let leaf = "-subj /CN=leaf -CA ca.crt -CAkey ca.key -keyout leaf.key -out leaf.crt";
        openssl(folder.path(), &format!("{new} {own}"));
        openssl(folder.path(), &format!("{new} {leaf} -addext subjectAltName=IP:127.0.0.1,DNS:cloud.test"));
        Self(folder)
    }

    pub fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// As [`serve`], over TLS.
    pub fn serve<R: Into<Reply>>(
        &self,
        wants_certificate: bool,
        answer: impl FnMut(&Request) -> R + Send + 'static,
    ) -> String {
        plumb_base::http::install_tls();
        let provider = rustls::crypto::CryptoProvider::get_default().unwrap();
        let certificate = |name| CertificateDer::from_pem_file(self.file(name)).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate("ca.crt")).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let verifier = if wants_certificate { verifier } else { verifier.allow_unauthenticated() };
        let key = PrivateKeyDer::from_pem_file(self.file("leaf.key")).unwrap();
        let builder =
            ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.unwrap().with_client_cert_verifier(verifier.build().unwrap());
        let config = Arc::new(builder.with_single_cert(vec![certificate("leaf.crt")], key).unwrap());
        listen(
            "https",
            move |stream| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream),
            answer,
        )
    }
}
