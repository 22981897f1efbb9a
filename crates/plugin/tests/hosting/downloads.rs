//! The plugin folder, and downloads from a server on this machine.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use flate2::{Compression, write::GzEncoder};
use parking_lot::Mutex;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Event;
use plumb_plugin::{InstalledPlugin, PluginKind, codes};
use semver::Version;
use serde_json::json;
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::harness::{App, assert_says, recorder};

const EXECUTABLE: &str = "pulumi-resource-far";

fn platform() -> String {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    format!("{}-{arch}", if cfg!(target_os = "macos") { "darwin" } else { "linux" })
}

fn archive_name() -> String {
    format!("{EXECUTABLE}-v1.2.3-{}.tar.gz", platform())
}

/// Contents that start with `->` make a link. Names are written unchecked.
fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, contents) in files {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        let body = contents.strip_prefix("->").map_or(*contents, |target| {
            header.set_entry_type(EntryType::Symlink);
            header.set_link_name(target).map(|()| "").unwrap()
        });
        header.set_mode(0o755);
        header.set_size(body.len() as u64);
        header.set_cksum();
        builder.append(&header, body.as_bytes()).unwrap();
    }
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&builder.into_inner().unwrap()).unwrap();
    packed.finish().unwrap()
}

/// Serves files by path, and returns its address and the heads of the requests that it gets.
async fn serve(files: impl Into<BTreeMap<String, Vec<u8>>>) -> (String, Arc<Mutex<Vec<String>>>) {
    let (files, listener) = (files.into(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (address, requests) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(Vec::new())));
    let log = requests.clone();
    tokio::spawn(async move {
        loop {
            let (mut stream, mut head) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let body = files.get(head.split(' ').nth(1).unwrap());
            let (status, body) = body.map_or((404, &[][..]), |body| (200, body));
            log.lock().push(head);
            let answer =
                format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
            stream.write_all(&[answer.as_bytes(), body].concat()).await.unwrap();
        }
    });
    (address, requests)
}

fn package(url: String) -> Package {
    Package { version: Some(Version::new(1, 2, 3)), download_url: Some(url), ..Package::named("far") }
}

async fn install(app: &App, package: &Package) -> Result<InstalledPlugin, Diagnostic> {
    app.host().plugins().install(PluginKind::Resource, package, &recorder().0).await
}

#[tokio::test]
async fn a_missing_plugin_is_downloaded_once_unless_that_is_forbidden() {
    let plugin = archive(&[(EXECUTABLE, "#!/bin/sh\nexec pulumi-resource-probe")]);
    let (address, requests) = serve([(format!("/v1.2.3/{}", archive_name()), plugin)]).await;
    let options = format!("Opts(version='1.2.3', plugin_download_url='http://{address}/v${{VERSION}}/')");
    let mut app = App::python(&format!("pulumi.CustomResource('far:index:Thing', 'a', {{}}, {options})"));
    assert_says(app.up().await.error(codes::PLUGIN_MISSING), "plumb plugin install resource far 1.2.3");
    app.set("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "");
    assert!(
        app.up().await.ok().events.iter().any(|event| matches!(event, Event::Download { done: true, .. }))
    );
    app.up().await.ok();
    assert_eq!(requests.lock().len(), 1);
    assert!(app.path("../home/plugins/resource-far-v1.2.3").join(EXECUTABLE).exists());
}

#[tokio::test]
async fn the_projects_checksum_holds_for_a_request_that_gives_none() {
    let (address, _) = serve([(format!("/{}", archive_name()), archive(&[(EXECUTABLE, "other")]))]).await;
    let (mut app, package) = (App::python(""), package(format!("http://{address}")));
    app.project.pinned.push(Package { checksums: [(platform(), vec![0; 32])].into(), ..package.clone() });
    assert_says(&install(&app, &package).await.unwrap_err(), "has the checksum");
}

#[tokio::test]
async fn two_installs_at_once_download_once_and_replace_an_unfinished_one() {
    let plugin = archive(&[(EXECUTABLE, "whole")]);
    let checksums = [(platform(), Sha256::digest(&plugin).to_vec())].into();
    let (address, requests) = serve([(format!("/{}", archive_name()), plugin)]).await;
    let (app, package) = (App::python(""), Package { checksums, ..package(format!("http://{address}")) });
    app.write("../home/plugins/resource-far-v1.2.3/stale", "");
    app.write("../home/plugins/resource-far-v1.2.3.partial", "");
    assert_eq!(app.host().plugins().list().unwrap(), []);
    let (first, second) = tokio::join!(install(&app, &package), install(&app, &package));
    assert_eq!(first, second);
    assert_eq!((first.unwrap().size(), requests.lock().len()), (5, 1));
}

#[tokio::test]
async fn a_bad_download_leaves_nothing() {
    let whole = archive(&[(EXECUTABLE, "whole")]);
    let cases = [
        ("checksum", whole.clone(), "has the checksum"),
        ("cut", whole[..whole.len() - 6].to_vec(), "cannot install"),
        ("other", archive(&[("README", "")]), "holds neither"),
        ("up", archive(&[(EXECUTABLE, ""), ("../escaped", "x")]), "leads out"),
        ("link", archive(&[(EXECUTABLE, ""), ("out", "->../.."), ("out/escaped", "x")]), "leads out"),
    ];
    let files = cases.clone().map(|(folder, bytes, _)| (format!("/{folder}/{}", archive_name()), bytes));
    let (app, (address, _)) = (App::python(""), serve(files).await);
    for (folder, cause) in cases.iter().map(|(folder, _, cause)| (*folder, *cause)).chain([("absent", "404")])
    {
        let mut package = package(format!("http://user:hunter2@{address}/{folder}"));
        package.checksums.extend((folder == "checksum").then(|| (platform(), vec![0; 32])));
        let error = install(&app, &package).await.unwrap_err();
        assert_says(&error, cause);
        assert!(!format!("{error:?}").contains("hunter2"));
        let left: Vec<_> =
            app.path("../home/plugins").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["resource-far-v1.2.3.lock"], "{folder}");
    }
    assert_says(&install(&app, &Package::named("../far")).await.unwrap_err(), "not the name of a plugin");
}

#[tokio::test]
async fn the_latest_release_comes_from_github_and_gitlab_with_their_tokens() {
    let plugin = archive(&[(EXECUTABLE, "whole")]);
    let release = json!({ "tag_name": "v1.2.3", "assets": [{ "id": 7, "name": archive_name() }] })
        .to_string()
        .into_bytes();
    let (address, requests) = serve([
        ("/repos/acme/pulumi-far/releases/latest".to_owned(), release.clone()),
        ("/repos/acme/pulumi-far/releases/tags/v1.2.3".to_owned(), release.clone()),
        ("/repos/acme/pulumi-far/releases/assets/7".to_owned(), plugin.clone()),
        ("/api/v4/projects/42/releases/permalink/latest".to_owned(), release),
        (format!("/api/v4/projects/42/releases/v1.2.3/downloads/{}", archive_name()), plugin),
    ])
    .await;
    for (url, variable) in [
        (format!("github://{address}/acme"), "GITHUB_TOKEN"),
        (format!("gitlab://{address}/42"), "GITLAB_TOKEN"),
    ] {
        let mut app = App::python("");
        app.set(variable, variable);
        let installed = install(&app, &Package { version: None, ..package(url) }).await.unwrap();
        assert_eq!(installed.version, Version::new(1, 2, 3));
        assert!(requests.lock().drain(..).all(|head| head.contains(&format!("Bearer {variable}"))));
    }
}

#[tokio::test]
async fn plugins_are_installed_from_files_found_by_version_and_removed() {
    let (app, kind) = (App::python(""), PluginKind::Resource);
    let folder = app.host().plugins().clone();
    app.write("binary", "");
    for version in ["1.9.0", "1.10.0", "2.0.0-v1.alpha"] {
        folder
            .install_from(kind, "my-vault", &version.parse().unwrap(), &app.path("binary"), &recorder().0)
            .await
            .unwrap();
    }
    let mut wanted = Package::named("my-vault");
    let newest = folder.find(kind, &wanted).unwrap().unwrap();
    assert_eq!(newest.version, Version::new(1, 10, 0));
    folder.remove(&newest).await.unwrap();
    wanted.version = Some(newest.version);
    assert_eq!((folder.find(kind, &wanted).unwrap(), folder.list().unwrap().len()), (None, 2));
}
