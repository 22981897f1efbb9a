//! Brings a chart to this computer, from a folder, an archive, a repository or an OCI registry.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plumb_core::{Diagnostic, Value};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::Invocation;
use crate::codes;
use crate::manifests::arguments::Arguments;
use crate::manifests::{sources, yaml};
use crate::program::{PrivateFile, scratch_failed};
use crate::session::Session;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Source {
    pub chart: String,
    pub version: Option<String>,
    /// A URL, or the name of a repository that `helm repo add` has added.
    pub repository: Option<String>,
    pub login: Option<(String, String)>,
    /// The contents of the files that these flags name.
    pub files: Vec<(&'static str, Vec<u8>)>,
    pub devel: bool,
    pub verify: bool,
    pub plain_http: bool,
    pub update_dependencies: bool,
}

pub struct Chart {
    pub path: PathBuf,
    /// The folder that a download lies in.
    download: Option<TempDir>,
}

impl Source {
    /// Reads the inputs that `helm.v4.Chart` and `helm.v3.Release` share.
    pub async fn of(session: &Session, inputs: Arguments<'_>) -> Result<Self, Diagnostic> {
        let repository = inputs.nested("repositoryOpts");
        Self::with(session, inputs.required("chart")?, inputs, repository).await
    }

    pub async fn with(
        session: &Session,
        chart: &str,
        options: Arguments<'_>,
        repository: Arguments<'_>,
    ) -> Result<Self, Diagnostic> {
        let verify = options.flag("verify");
        let tls = [("ca-file", "caFile"), ("cert-file", "certFile"), ("key-file", "keyFile")];
        let named = tls.map(|(flag, key)| (flag, repository.value(key)));
        let mut files = Vec::new();
        for (flag, file) in
            named.into_iter().chain([("keyring", options.value("keyring").filter(|_| verify))])
        {
            if let Some(file) = file {
                files.push((flag, contents(session, file).await?));
            }
        }
        let login = repository.text("username").zip(repository.text("password"));
        Ok(Self {
            chart: chart.trim().into(),
            version: options.text("version").map(Into::into),
            repository: repository.text("repo").map(Into::into),
            login: login.map(|(username, password)| (username.into(), password.into())),
            files,
            devel: options.flag("devel"),
            verify,
            plain_http: options.flag("plainHttp"),
            update_dependencies: options.flag("dependencyUpdate"),
        })
    }

    /// Each source is fetched once in a run.
    pub async fn fetch(&self, session: &Session) -> Result<Arc<Chart>, Diagnostic> {
        let fetch = async {
            let local = session.environment.absolute(&self.chart);
            let is_local = self.repository.is_none() && local.exists();
            Ok(Arc::new(if is_local {
                self.prepare(session, local).await?
            } else {
                self.pull(session).await?
            }))
        };
        session.helm.charts.get(self.clone(), fetch).await
    }

    async fn prepare(&self, session: &Session, path: PathBuf) -> Result<Chart, Diagnostic> {
        if self.verify {
            Invocation::new(session, &["verify"])
                .file("keyring", self.file("keyring"))?
                .operand(&path)
                .run(&[])
                .await?;
        }
        if self.update_dependencies && path.is_dir() {
            let helm =
                Invocation::new(session, &["dependency", "update"]).flag("plain-http", self.plain_http);
            helm.operand(&path).run(&[]).await?;
        }
        Ok(Chart { path, download: None })
    }

    fn file(&self, flag: &str) -> Option<&[u8]> {
        self.files.iter().find(|(name, _)| *name == flag).map(|(_, contents)| contents.as_slice())
    }

    async fn pull(&self, session: &Session) -> Result<Chart, Diagnostic> {
        let folder = TempDir::new().map_err(scratch_failed)?;
        let mut helm = Invocation::new(session, &["pull"])
            .option("destination", Some(folder.path().display()))
            .option("version", self.version.as_ref())
            .flag("devel", self.devel)
            .flag("verify", self.verify)
            .flag("plain-http", self.plain_http);
        for (flag, contents) in &self.files {
            helm = helm.file(flag, Some(contents))?;
        }
        let url = self.repository.as_deref().filter(|repository| repository.contains("://"));
        let reference = match (url, &self.repository) {
            _ if self.chart.contains("://") => self.chart.clone(),
            (Some(url), _) if url.starts_with("oci://") => {
                format!("{}/{}", url.trim_end_matches('/'), self.chart)
            }
            (None, Some(name)) if !self.chart.contains('/') => format!("{name}/{}", self.chart),
            _ => self.chart.clone(),
        };
        // Helm takes a password only on its command line or from its own settings, so it gets settings of ours.
        let helm = match (
            &self.login,
            reference.strip_prefix("oci://"),
            url.filter(|_| !reference.contains("://")),
        ) {
            (Some((username, password)), Some(rest), _) => {
                let auth = BASE64_STANDARD.encode(format!("{username}:{password}"));
                let registries =
                    json!({ "auths": { rest.split('/').next().unwrap_or(rest): { "auth": auth } } });
                helm.file("registry-config", Some(registries.to_string().as_bytes()))?.operand(reference)
            }
            (Some(login), None, Some(url)) => {
                self.through_repository(helm, url, login, folder.path()).await?
            }
            (Some((username, password)), None, None)
                if sources::is_url(&reference) && self.files.is_empty() && !self.verify =>
            {
                let path = folder.path().join("chart.tgz");
                fs_err::write(
                    &path,
                    sources::download(session, &reference, Some((username, password))).await?,
                )
                .map_err(scratch_failed)?;
                return Ok(Chart { path, download: Some(folder) });
            }
            (Some(_), None, None) => {
                return Err(Diagnostic::error(codes::MANIFEST, "a username and password need the repository's URL")
                    .remedy("set `repositoryOpts.repo` to the URL and `chart` to the chart's name, or give them to `helm repo add`"));
            }
            (None, _, url) => helm.option("repo", url).operand(reference),
        };
        helm.run(&[]).await?;
        let is_archive = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "tgz");
        let path = entries(folder.path()).map_err(scratch_failed)?.into_iter().find(is_archive);
        let path = path.ok_or_else(|| {
            Diagnostic::error(codes::PROGRAM_FAILED, format!("helm pulled no archive for {}", self.chart))
        })?;
        Ok(Chart { path, download: Some(folder) })
    }

    /// Makes `pull` fetch the chart from a list of repositories that holds just this one.
    async fn through_repository<'a>(
        &self,
        mut pull: Invocation<'a>,
        url: &str,
        login: &(String, String),
        cache: &Path,
    ) -> Result<Invocation<'a>, Diagnostic> {
        let mut entry = json!({ "name": "source", "url": url, "username": login.0, "password": login.1 });
        for (flag, key) in [("ca-file", "caFile"), ("cert-file", "certFile"), ("key-file", "keyFile")] {
            let file = self.file(flag).map(PrivateFile::new).transpose()?;
            entry[key] = file.as_ref().map(|file| file.path.to_string_lossy()).unwrap_or_default().into();
            pull.files.extend(file);
        }
        let list = json!({ "repositories": [entry] }).to_string();
        let listed = |helm: Invocation<'a>| {
            helm.option("repository-cache", Some(cache.display()))
                .file("repository-config", Some(list.as_bytes()))
        };
        listed(Invocation::new(pull.session, &["repo", "update"]))?.run(&[]).await?;
        Ok(listed(pull)?.operand(format!("source/{}", self.chart)))
    }
}

/// A release's TLS inputs may hold the PEM text itself.
async fn contents(session: &Session, file: &Value) -> Result<Vec<u8>, Diagnostic> {
    match file.as_str().filter(|text| text.contains("-----BEGIN")) {
        Some(text) => Ok(text.into()),
        None => sources::asset(session, file).await,
    }
}

impl Chart {
    pub async fn version(&self, session: &Session) -> Result<String, Diagnostic> {
        let printed = Invocation::new(session, &["show", "chart"]).operand(&self.path).run(&[]).await?;
        let described = yaml::read(&printed, "Chart.yaml")?.pop().unwrap_or_default();
        Ok(crate::rules::text(&described["version"]).into())
    }

    /// A hash of a local chart, whose templates can change while its version stays.
    pub fn digest(&self) -> Result<Option<String>, Diagnostic> {
        if self.download.is_some() {
            return Ok(None);
        }
        let mut hash = Sha256::new();
        hash_tree(&self.path, &mut hash).map_err(|error| {
            Diagnostic::error(codes::MANIFEST, format!("cannot read the chart: {error}"))
                .remedy("check its files and links")
        })?;
        Ok(Some(hex::encode(hash.finalize())))
    }
}

fn hash_tree(path: &Path, hash: &mut Sha256) -> io::Result<()> {
    if !path.is_dir() {
        hash.update(Sha256::digest(fs_err::read(path)?));
        return Ok(());
    }
    for entry in entries(path)? {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        // `helm dependency update` packs dependencies anew each time, so their names have to stand for them.
        if name.starts_with('.') || name == "Chart.lock" {
            continue;
        }
        hash.update(Sha256::digest(name.as_bytes()));
        if !name.ends_with(".tgz") {
            hash_tree(&entry, hash)?;
        }
    }
    Ok(())
}

pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs_err::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
