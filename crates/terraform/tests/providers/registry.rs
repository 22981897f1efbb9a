//! Downloads from a registry on loopback, pins, the shared cache and mirrors.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::{Code, Diagnostic};
use plumb_engine::Events;
use plumb_terraform::{Host, codes};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::session::{open, published};

/// Serves `files` by path, and notes each request's path and whether it had a token.
#[derive(Clone)]
struct Server {
    url: String,
    files: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<(String, bool)>>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            files: Arc::default(),
            requests: Arc::default(),
        };
        let own = server.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let path = head[0].split(' ').nth(1).unwrap();
                own.requests
                    .lock()
                    .push((path.into(), head.iter().any(|line| line == "authorization: Bearer sesame")));
                let (status, body) =
                    own.files.lock().get(path).map_or((404, Vec::new()), |body| (200, body.clone()));
                write!(
                    stream,
                    "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                )
                .unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        server
    }

    fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.files.lock().insert(path.into(), body.into());
    }
}

/// A publisher's keys, which the real GnuPG holds. Its agent ends when the folder goes.
struct Publisher(TempDir);

impl Publisher {
    fn new(algorithm: &str) -> Self {
        let publisher = Self(TempDir::new().unwrap());
        publisher.gpg(&["--quick-generate-key", "team", algorithm]);
        publisher
    }

    fn gpg(&self, arguments: &[&str]) -> Vec<u8> {
        let mut gpg = crate::session::environment(self.0.path()).command("gpg").into_std();
        gpg.args(["--homedir", ".", "--batch", "--passphrase", ""]).args(arguments);
        let output = gpg.output().expect("the tests need gpg");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    fn key(&self) -> String {
        String::from_utf8(self.gpg(&["--export", "--armor", "--comment", "A header"])).unwrap()
    }

    fn sign(&self, text: &str) -> Vec<u8> {
        std::fs::write(self.0.path().join("text"), text).unwrap();
        self.gpg(&["--output", "-", "--detach-sign", "text"])
    }
}

/// A registry of `team/time`, the server that holds its archives, and a user's home.
struct World {
    registry: Server,
    archives: Server,
    publisher: Publisher,
    folder: TempDir,
}

/// `linux_amd64`, or whatever this machine is.
fn platform() -> String {
    published("time").parent().unwrap().file_name().unwrap().to_str().unwrap().into()
}

fn archive_name(version: &str) -> String {
    format!("terraform-provider-time_{version}_{}.zip", platform())
}

/// An archive whose binary starts the real provider. `build` makes it differ from others.
fn archive(build: &str) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("terraform-provider-time_v1", SimpleFileOptions::default()).unwrap();
    write!(zip, "#!/bin/sh\n# {build}\nexec '{}'\n", published("time").display()).unwrap();
    zip.finish().unwrap().into_inner()
}

impl World {
    fn new() -> Self {
        let world = Self {
            registry: Server::start(),
            archives: Server::start(),
            publisher: Publisher::new("ed25519"),
            folder: TempDir::new().unwrap(),
        };
        world.registry.put("/.well-known/terraform.json", r#"{"providers.v1": "/v1/providers/"}"#);
        world.publish("1.0.0", &archive("first"));
        world
    }

    fn list(&self, version: &str, sums: &str) {
        self.archives.put(&format!("/{version}.sums"), sums);
        self.archives.put(&format!("/{version}.sig"), self.publisher.sign(sums));
    }

    fn publish(&self, version: &str, archive: &[u8]) {
        let (name, sum) = (archive_name(version), hex::encode(Sha256::digest(archive)));
        let other = format!("{}  terraform-provider-time_{version}_plan9_386.zip", "0".repeat(64));
        self.archives.put(&format!("/{name}"), archive);
        self.list(version, &format!("{other}\n{sum}  {name}\n"));
        let base = &self.archives.url;
        let download = json!({
            "filename": name, "shasum": sum, "download_url": format!("{base}/{name}"),
            "shasums_url": format!("{base}/{version}.sums"), "shasums_signature_url": format!("{base}/{version}.sig"),
            "signing_keys": { "gpg_public_keys": [{ "ascii_armor": self.publisher.key() }] },
        });
        self.registry.put(
            &format!("/v1/providers/team/time/{version}/download/{}", platform().replace('_', "/")),
            download.to_string(),
        );
        self.registry.put(
            "/v1/providers/team/time/versions",
            json!({ "versions": [{ "version": "0.9.0" }, { "version": version }] }).to_string(),
        );
    }

    fn host(&self, project: &str, home: &str) -> Host {
        Host::new(self.environment(project, home))
    }

    fn environment(&self, project: &str, home: &str) -> plumb_base::Environment {
        std::fs::create_dir_all(self.folder.path().join(project)).unwrap();
        crate::session::environment(&self.folder.path().join(project))
            .with("PULUMI_HOME", self.folder.path().join(home))
            .with("PLUMB_TERRAFORM_REGISTRY", &self.registry.url)
    }

    fn lock_file(&self, project: &str) -> PathBuf {
        self.folder.path().join(project).join("plumb-terraform.lock")
    }

    fn downloads(&self) -> usize {
        self.archives.requests.lock().iter().filter(|(path, _)| path.ends_with(".zip")).count()
    }
}

/// Installs and starts the provider, and gives the version that was chosen.
async fn run(host: &Host, version: &str) -> Result<String, Diagnostic> {
    let provider = open(host, &["team/time", version], &Events::new(drop)).await?;
    let schema: serde_json::Value = serde_json::from_str(&provider.schema_json().await.unwrap()).unwrap();
    Ok(schema["version"].as_str().unwrap().into())
}

async fn refusal(host: &Host, version: &str) -> Code {
    run(host, version).await.unwrap_err().code
}

#[tokio::test]
async fn a_download_is_pinned_for_every_platform_and_shared_between_projects() {
    let world = World::new();
    assert_eq!(run(&world.host("a", "home"), "1.0.0").await.unwrap(), "1.0.0");
    assert!(std::fs::read_to_string(world.lock_file("a")).unwrap().contains("plan9_386"));
    run(&world.host("b", "home"), "1.0.0").await.unwrap();
    assert_eq!(world.downloads(), 1);

    world.registry.files.lock().clear();
    run(&world.host("a", "home"), "1.0.0").await.expect("a pinned provider in the cache needs no registry");
}

/// The fixture is never to be changed: every later release must open it.
#[tokio::test]
async fn a_lock_file_of_format_1_binds_and_loses_nothing() {
    const FORMAT_1: &str = include_str!("format-1.lock");
    let world = World::new();
    world.publish("1.1.0", &archive("second"));
    let host = world.host("a", "home");
    std::fs::write(world.lock_file("a"), FORMAT_1).unwrap();
    let old: serde_json::Value = serde_json::from_str(FORMAT_1).unwrap();
    let pinned = &old["providers"]["registry.opentofu.org/team/time"]["1.0.0"][platform()];

    let error = run(&host, "~> 1.0").await.unwrap_err();
    assert_eq!(error.code, codes::TERRAFORM_CHECKSUM_MISMATCH);
    assert!(error.notes[0].contains(pinned.as_str().unwrap()), "{error:?}");

    run(&host, "1.1.0").await.unwrap();
    let mut new: serde_json::Value =
        serde_json::from_slice(&std::fs::read(world.lock_file("a")).unwrap()).unwrap();
    new["providers"]["registry.opentofu.org/team/time"].as_object_mut().unwrap().remove("1.1.0").unwrap();
    assert_eq!(new, old);
}

#[tokio::test]
async fn a_range_stays_at_the_version_that_it_was_pinned_to() {
    let world = World::new();
    assert_eq!(run(&world.host("a", "home"), "~> 1.0").await.unwrap(), "1.0.0");
    world.publish("1.1.0", &archive("second"));
    assert_eq!(run(&world.host("a", "home"), "~> 1.0").await.unwrap(), "1.0.0");
    assert_eq!(run(&world.host("b", "home"), "~> 1.0").await.unwrap(), "1.1.0");
    for missing in ["~> 2.0", "2.0.0"] {
        assert_eq!(refusal(&world.host("a", "home"), missing).await, codes::TERRAFORM_PROVIDER_UNAVAILABLE);
    }
}

#[tokio::test]
async fn an_archive_that_is_not_the_listed_one_is_neither_kept_nor_pinned() {
    let world = World::new();
    world.archives.put(&format!("/{}", archive_name("1.0.0")), archive("damaged"));
    assert_eq!(refusal(&world.host("a", "home"), "1.0.0").await, codes::TERRAFORM_CHECKSUM_MISMATCH);
    let cache = world.folder.path().join("home/plumb/terraform/providers/registry.opentofu.org/team/time");
    assert_eq!((cache.read_dir().unwrap().count(), world.lock_file("a").exists()), (0, false));

    world.publish("1.0.0", &archive("first"));
    world.list("1.0.0", "");
    assert_eq!(refusal(&world.host("a", "home"), "1.0.0").await, codes::TERRAFORM_CHECKSUM_MISMATCH);
}

#[tokio::test]
async fn only_checksums_that_the_publisher_signed_are_believed() {
    for algorithm in ["ed25519", "rsa2048"] {
        let world = World { publisher: Publisher::new(algorithm), ..World::new() };
        world.publish("1.0.0", &archive("first"));
        let file = |path: &str| world.archives.files.lock()[path].clone();
        let (sums, signature) = (String::from_utf8(file("/1.0.0.sums")).unwrap(), file("/1.0.0.sig"));
        let (stranger, cut) = (Publisher::new("ed25519").sign(&sums), signature[..40].to_vec());
        for wrong in [stranger, world.publisher.sign("another list"), cut, Vec::new()] {
            world.archives.put("/1.0.0.sig", wrong);
            assert_eq!(refusal(&world.host("a", "home"), "1.0.0").await, codes::TERRAFORM_SIGNATURE_INVALID);
        }
        assert_eq!((world.downloads(), world.lock_file("a").exists()), (0, false));
        world.archives.put("/1.0.0.sig", signature);
        run(&world.host("a", "home"), "1.0.0").await.unwrap();

        for answer in world.registry.files.lock().values_mut() {
            *answer = String::from_utf8_lossy(answer).replace("signing_keys", "none").into();
        }
        assert_eq!(refusal(&world.host("b", "home"), "1.0.0").await, codes::TERRAFORM_SIGNATURE_INVALID);
    }
}

#[tokio::test]
async fn a_version_that_was_published_again_does_not_pass_its_pin() {
    let world = World::new();
    run(&world.host("a", "home"), "1.0.0").await.unwrap();
    world.publish("1.0.0", &archive("second"));
    run(&world.host("b", "other-home"), "1.0.0").await.unwrap();
    assert_eq!(refusal(&world.host("a", "other-home"), "1.0.0").await, codes::TERRAFORM_CHECKSUM_MISMATCH);
}

#[tokio::test]
async fn a_lock_file_is_read_as_editors_save_it_and_never_overwritten_when_broken() {
    let world = World::new();
    run(&world.host("a", "home"), "1.0.0").await.unwrap();
    let (path, clean) = (world.lock_file("a"), std::fs::read_to_string(world.lock_file("a")).unwrap());
    std::fs::write(&path, format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap();
    run(&world.host("a", "home"), "1.0.0").await.unwrap();
    for broken in [
        format!("<<<<<<< HEAD\n{clean}"),
        clean.replace("\"format\": 1", "\"format\": 2"),
        clean.replace("0000", "../."),
    ] {
        std::fs::write(&path, &broken).unwrap();
        assert_eq!(refusal(&world.host("a", "home"), "1.0.0").await, codes::TERRAFORM_LOCK_FILE);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), broken);
    }
}

#[tokio::test]
async fn a_token_goes_to_the_registry_alone() {
    let world = World::new();
    run(&Host::new(world.environment("a", "home").with("TF_TOKEN_127_0_0_1", "sesame")), "1.0.0")
        .await
        .unwrap();
    let tokens =
        |server: &Server| server.requests.lock().iter().map(|(_, had_token)| *had_token).collect::<Vec<_>>();
    assert_eq!((tokens(&world.registry), tokens(&world.archives)), (vec![true; 2], vec![false; 3]));
}

#[tokio::test]
async fn a_mirror_is_used_in_place_of_the_registry_and_held_to_the_pins() {
    let world = World::new();
    let mirror = world.folder.path().join("mirror/registry.opentofu.org/team/time");
    std::fs::create_dir_all(&mirror).unwrap();
    let host = |home| Host::new(world.environment("a", home).with("PLUMB_TERRAFORM_MIRROR", "../mirror"));
    assert_eq!(refusal(&host("home"), "1.0.0").await, codes::TERRAFORM_PROVIDER_UNAVAILABLE);

    std::fs::write(mirror.join(archive_name("1.2.0")), archive("first")).unwrap();
    assert_eq!(run(&host("home"), ">= 1").await.unwrap(), "1.2.0");
    std::fs::write(mirror.join(archive_name("1.2.0")), archive("second")).unwrap();
    assert_eq!(refusal(&host("other-home"), "1.2.0").await, codes::TERRAFORM_CHECKSUM_MISMATCH);
    assert_eq!(*world.registry.requests.lock(), []);
}
