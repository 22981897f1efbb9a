//! The five kinds of backend, and Vault.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use plumb_testkit::{install, tools};
use tempfile::TempDir;

use crate::Proxy;
use crate::server::{Server, http};

const BUCKET: &str = "state";
const USER: &str = "tester";
const PASSWORD: &str = "hunter2hunter2";
pub const VAULT_TOKEN: &str = "root-token";
/// The user that PostgreSQL runs as when the tests run as root, which it refuses.
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    S3,
    Gcs,
    Azure,
    Postgres,
}

/// An empty backend of one's own.
pub struct Place {
    pub url: String,
    /// All that a client needs. They also keep it from looking for credentials anywhere else.
    pub variables: BTreeMap<String, String>,
    /// Stands before the server, if there is one.
    pub proxy: Option<Proxy>,
    /// The prefix in the bucket, or the table.
    pub name: String,
    /// The backend itself, if it is a folder.
    pub folder: TempDir,
}

impl Place {
    pub fn new(kind: Kind) -> Self {
        Self::with_latency(kind, Duration::ZERO)
    }

    pub fn with_latency(kind: Kind, latency: Duration) -> Self {
        let (name, folder) = (format!("t{}", uuid::Uuid::new_v4().simple()), tempfile::tempdir().unwrap());
        let server = match kind {
            Kind::File => None,
            Kind::S3 => Some(&MINIO),
            Kind::Gcs => Some(&GCS),
            Kind::Azure => Some(&AZURITE),
            Kind::Postgres => Some(&POSTGRES),
        };
        let proxy = server.map(|server| Proxy::start(server.port, latency));
        let host = format!("127.0.0.1:{}", proxy.as_ref().map_or(0, |proxy| proxy.port));
        let key = BASE64_STANDARD.encode(PASSWORD);
        let (url, variables) = match kind {
            Kind::File => (format!("file://{}", folder.path().display()), vec![]),
            Kind::S3 => (
                format!(
                    "s3://{BUCKET}/{name}?endpoint={host}&disableSSL=true&s3ForcePathStyle=true&region=us-east-1"
                ),
                vec![
                    ("AWS_ACCESS_KEY_ID", USER),
                    ("AWS_SECRET_ACCESS_KEY", PASSWORD),
                    ("AWS_EC2_METADATA_DISABLED", "true"),
                ],
            ),
            Kind::Gcs => (
                format!("gs://{BUCKET}/{name}"),
                vec![("STORAGE_EMULATOR_HOST", host.as_str()), ("GOOGLE_OAUTH_ACCESS_TOKEN", "unused")],
            ),
            Kind::Azure => (
                format!("azblob://{BUCKET}/{name}?protocol=http&domain={host}"),
                vec![("AZURE_STORAGE_ACCOUNT", USER), ("AZURE_STORAGE_KEY", key.as_str())],
            ),
            Kind::Postgres => {
                (format!("postgres://{USER}:{PASSWORD}@{host}/postgres?sslmode=disable&table={name}"), vec![])
            }
        };
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { url, variables, proxy, name, folder }
    }
}

static MINIO: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::new();
    fs::create_dir_all(server.folder.join("data").join(BUCKET)).unwrap();
    let mut command = server.command();
    command.arg(tools("minio").join("bin/minio"));
    command.args(["server", "data", "--quiet", "--address", &format!("127.0.0.1:{}", server.port)]);
    command.envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", PASSWORD), ("MINIO_CI_CD", "on")]);
    command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
    server.start(&mut command, |server| http(server.port, "GET /minio/health/cluster", "", ""))
});

static GCS: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::new();
    let (mut command, port) = (server.command(), server.port.to_string());
    command.arg(tools("gcs").join("bin/fake-gcs-server"));
    command.args([
        "-scheme",
        "http",
        "-host",
        "127.0.0.1",
        "-port",
        &port,
        "-backend",
        "memory",
        "-log-level",
        "error",
    ]);
    server.start(&mut command, |server| {
        http(server.port, "POST /storage/v1/b", "", &format!(r#"{{"name":"{BUCKET}"}}"#))
    })
});

static AZURITE: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::new();
    let (mut command, port) = (server.command(), server.port.to_string());
    command.arg(tools("azurite").join("node_modules/.bin/azurite-blob"));
    command.args(["--blobHost", "127.0.0.1", "--blobPort", &port]);
    command.args(["--inMemoryPersistence", "--silent", "--skipApiVersionCheck", "--disableTelemetry"]);
    command.env("AZURITE_ACCOUNTS", format!("{USER}:{}", BASE64_STANDARD.encode(PASSWORD)));
    let create = format!("PUT /{USER}/{BUCKET}?restype=container&{}", azure_sas());
    server.start(&mut command, |server| http(server.port, &create, "", ""))
});

/// A shared access signature for all of the emulator's account.
pub fn azure_sas() -> String {
    let (permissions, expiry, version) = ("rwdlac", "2999-01-01T00:00:00Z", "2019-12-12");
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(PASSWORD.as_bytes()).unwrap();
    mac.update(format!("{USER}\n{permissions}\nb\nsco\n\n{expiry}\n\n\n{version}\n").as_bytes());
    let signature = BASE64_STANDARD.encode(mac.finalize().into_bytes());
    let fields = [
        ("sv", version),
        ("ss", "b"),
        ("srt", "sco"),
        ("sp", permissions),
        ("se", expiry),
        ("sig", &signature),
    ];
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// It also listens on a socket in its own folder, and speaks TLS, with a certificate for `localhost` that [`psql`] finds by `SHOW ssl_ca_file`.
static POSTGRES: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::new();
    let is_root = fs::metadata(&server.folder).unwrap().uid() == 0;
    let mut prefix = tools("postgres");
    if is_root {
        chown(&server.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        prefix = within_reach(prefix, &server);
    }
    let as_user = |mut command: Command| {
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&server.folder).env("PATH", format!("{}/bin:/usr/bin:/bin", prefix.display()));
        command
    };
    let request =
        "openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2";
    let script = format!(
        "echo {PASSWORD} > password
         initdb data --username {USER} --pwfile password --auth scram-sha-256 --no-sync --no-locale --encoding UTF8
         {request} -subj /CN=authority -addext basicConstraints=critical,CA:TRUE -keyout ca.key -out ca.crt
         {request} -subj /CN=server -addext subjectAltName=DNS:localhost -CA ca.crt -CAkey ca.key \
             -keyout data/server.key -out data/server.crt"
    );
    succeeded(as_user(Command::new("sh")).args(["-ec", &script]).output().unwrap());
    let (mut command, authority) = (as_user(server.command()), server.folder.join("ca.crt"));
    command.args([
        "postgres",
        "-D",
        "data",
        "-h",
        "127.0.0.1",
        "-p",
        &server.port.to_string(),
        "-k",
        server.folder.to_str().unwrap(),
        "-N",
        "300",
    ]);
    command.args(["--shared_memory_type=mmap", "--dynamic_shared_memory_type=mmap", "--ssl=on"]);
    command.arg(format!("--ssl_ca_file={}", authority.display()));
    server.start(&mut command, |server| run_psql(server.port, "SELECT 1").status.success())
});

/// `prefix`, or a second installation if it lies under a folder that only its owner may enter.
fn within_reach(prefix: PathBuf, server: &Server) -> PathBuf {
    if prefix.ancestors().all(|folder| fs::metadata(folder).unwrap().permissions().mode() & 1 == 1) {
        return prefix;
    }
    // A copy would not do: the programs have their prefix written into them.
    install("postgres", Some(&server.folder.join("tools")))
}

fn run_psql(port: u16, statement: &str) -> Output {
    let url = format!("postgres://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres?sslmode=disable");
    Command::new(tools("postgres").join("bin/psql")).args(["-XAtc", statement, &url]).output().unwrap()
}

/// What the database answers, with `|` between the columns.
pub fn psql(statement: &str) -> String {
    succeeded(run_psql(POSTGRES.port, statement))
}

pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// The address of a Vault whose transit engine makes each key on its first use.
pub fn vault() -> String {
    static VAULT: LazyLock<Server> = LazyLock::new(|| {
        let server = Server::new();
        let mut command = server.command();
        command.arg(tools("vault").join("bin/vault")).args(["server", "-dev", "-dev-no-store-token"]);
        command.arg(format!("-dev-root-token-id={VAULT_TOKEN}"));
        command.arg(format!("-dev-listen-address=127.0.0.1:{}", server.port));
        let token = format!("X-Vault-Token: {VAULT_TOKEN}\r\n");
        server.start(&mut command, |server| {
            http(server.port, "POST /v1/sys/mounts/transit", &token, r#"{"type":"transit"}"#)
        })
    });
    format!("http://127.0.0.1:{}", VAULT.port)
}
