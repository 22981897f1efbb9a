//! Where a plugin's archive is downloaded from.

use plumb_base::Environment;
use plumb_core::package::parse_version;
use reqwest::Client;
use reqwest::header::ACCEPT;
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::PluginKind;
use crate::http::{self, Fetched};

const OVERRIDES: &str = "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES";
/// Holds the releases that are older than Pulumi's use of GitHub.
const OLD_RELEASES: &str = "https://get.pulumi.com/releases/plugins";
const BINARY: &str = "application/octet-stream";
const JSON: &str = "application/json";

/// This machine's system and processor, as Go names them.
pub fn platform() -> (&'static str, &'static str) {
    use std::env::consts::{ARCH, OS};
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    (if OS == "macos" { "darwin" } else { OS }, arch)
}

#[derive(Debug, PartialEq)]
enum Place {
    /// The URL of a repository's releases in GitHub's API.
    GitHub(String),
    GitLab(String),
    /// The URL of a folder of archives. It may hold `${NAME}`, `${VERSION}`, `${OS}` and `${ARCH}`.
    Folder(String),
}

pub struct Source {
    client: Client,
    kind: PluginKind,
    name: String,
    /// Tried in turn.
    places: Vec<Place>,
    environment: Environment,
}

#[derive(Deserialize)]
struct Release {
    tag_name: String,
    #[serde(default)]
    assets: serde_json::Value,
}

fn escape(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

/// Applies the first of the `pattern=URL` pairs that matches. The URL may refer to the pattern's groups.
fn overridden(url: &str, environment: &Environment) -> Result<Option<String>, String> {
    for pair in environment.get(OVERRIDES).into_iter().flat_map(|pairs| pairs.split(',')) {
        let parsed = pair
            .split_once('=')
            .and_then(|(pattern, target)| Some((regex::Regex::new(pattern).ok()?, target)));
        let (pattern, target) =
            parsed.ok_or(format!("{OVERRIDES} must hold `pattern=URL` pairs, joined by commas"))?;
        if let Some(groups) = pattern.captures(url) {
            let group = |text: String, name: &str, value: &str| text.replace(&format!("${{{name}}}"), value);
            let named = pattern
                .capture_names()
                .flatten()
                .filter_map(|name| Some((name, groups.name(name)?.as_str())));
            let target = named.fold(target.to_owned(), |text, (name, value)| group(text, name, value));
            let numbered =
                groups.iter().enumerate().filter_map(|(index, found)| Some((index, found?.as_str())));
            return Ok(Some(
                numbered.fold(target, |text, (index, value)| text.replace(&format!("${index}"), value)),
            ));
        }
    }
    Ok(None)
}

impl Place {
    fn parse(text: &str, name: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|error| format!("its download URL is not valid: {error}"))?;
        // An API on this machine, such as a mirror's, has no certificate to show.
        let scheme = if url.host_str() == Some("127.0.0.1") { "http" } else { "https" };
        let api = format!("{scheme}://{}", url.authority());
        let path: Vec<_> = url.path().split('/').filter(|part| !part.is_empty()).collect();
        match (url.scheme(), path.as_slice()) {
            ("http" | "https", _) => Ok(Self::Folder(text.trim_end_matches('/').to_owned())),
            ("github", [owner]) => Ok(Self::GitHub(format!("{api}/repos/{owner}/pulumi-{name}/releases"))),
            ("github", [owner, repository]) => {
                Ok(Self::GitHub(format!("{api}/repos/{owner}/{repository}/releases")))
            }
            ("gitlab", [project]) => Ok(Self::GitLab(format!("{api}/api/v4/projects/{project}/releases"))),
            ("github", _) => {
                Err("its download URL must read github://<API host>/<owner>[/<repository>]".to_owned())
            }
            ("gitlab", _) => Err("its download URL must read gitlab://<host>/<project id>".to_owned()),
            (scheme, _) => Err(format!("Plumb does not download from {scheme}:// URLs")),
        }
    }
}

fn places(name: &str, url: Option<&str>, environment: &Environment) -> Result<Vec<Place>, String> {
    let official = format!("github://api.github.com/pulumi/pulumi-{name}");
    if let Some(url) = overridden(url.unwrap_or(&official), environment)?.as_deref().or(url) {
        return Ok(vec![Place::parse(url, name)?]);
    }
    // The direct link comes first, as the API allows few requests without a token.
    let direct = format!("https://github.com/pulumi/pulumi-{name}/releases/download/v${{VERSION}}");
    let old = overridden(OLD_RELEASES, environment)?.unwrap_or(OLD_RELEASES.to_owned());
    [direct, official, old].iter().map(|url| Place::parse(url, name)).collect()
}

impl Source {
    pub fn new(
        kind: PluginKind,
        name: &str,
        url: Option<&str>,
        environment: &Environment,
    ) -> Result<Self, String> {
        let places = places(name, url, environment)?;
        Ok(Self {
            client: plumb_base::http::client(environment)?,
            kind,
            name: name.to_owned(),
            places,
            environment: environment.clone(),
        })
    }

    async fn get(
        &self,
        place: &Place,
        url: &str,
        accept: &str,
        progress: impl Fn(u64, Option<u64>),
    ) -> Result<Fetched, String> {
        let token = match place {
            Place::GitHub(_) => self.environment.get("GITHUB_TOKEN"),
            Place::GitLab(_) => self.environment.get("GITLAB_TOKEN"),
            Place::Folder(_) => None,
        };
        let request = || {
            token.into_iter().fold(self.client.get(url).header(ACCEPT, accept), |request, token| {
                request.bearer_auth(token)
            })
        };
        http::fetch(request, progress).await
    }

    async fn json<T: DeserializeOwned>(&self, place: &Place, url: &str) -> Result<T, String> {
        let file = self.get(place, url, JSON, |_, _| ()).await?.file;
        serde_json::from_reader(std::io::BufReader::new(file))
            .map_err(|error| format!("the server's answer is not a release: {error}"))
    }

    pub async fn latest_version(&self) -> Result<Version, String> {
        let latest = self.places.iter().find_map(|place| match place {
            Place::GitHub(releases) => Some((place, format!("{releases}/latest"))),
            Place::GitLab(releases) => Some((place, format!("{releases}/permalink/latest"))),
            Place::Folder(_) => None,
        });
        let (place, url) =
            latest.ok_or("no version is named, and its server cannot say which is the latest")?;
        let tag = self.json::<Release>(place, &url).await?.tag_name;
        parse_version(&tag).ok_or(format!("its latest release, `{tag}`, is not a version"))
    }

    /// If every place fails, the error is the first one's.
    pub async fn archive(
        &self,
        version: &Version,
        progress: impl Fn(u64, Option<u64>),
    ) -> Result<Fetched, String> {
        let mut first_error = None;
        for place in &self.places {
            let fetch =
                async { self.get(place, &self.archive_url(place, version).await?, BINARY, &progress).await };
            match fetch.await {
                Ok(fetched) => return Ok(fetched),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_default())
    }

    async fn archive_url(&self, place: &Place, version: &Version) -> Result<String, String> {
        let ((os, arch), name) = (platform(), &self.name);
        let file = format!("pulumi-{}-{name}-v{version}-{os}-{arch}.tar.gz", self.kind);
        match place {
            Place::Folder(url) => {
                let parts = [
                    ("${NAME}", name.as_str()),
                    ("${VERSION}", &version.to_string()),
                    ("${OS}", os),
                    ("${ARCH}", arch),
                ];
                let url =
                    parts.iter().fold(url.clone(), |url, (part, value)| url.replace(part, &escape(value)));
                Ok(format!("{url}/{}", escape(&file)))
            }
            Place::GitLab(releases) => Ok(format!("{releases}/v{version}/downloads/{file}")),
            Place::GitHub(releases) => {
                let release: Release = self.json(place, &format!("{releases}/tags/v{version}")).await?;
                let asset =
                    release.assets.as_array().into_iter().flatten().find(|asset| asset["name"] == *file);
                // The URL is made here, so that the token goes to no host that an answer names.
                let id = asset
                    .and_then(|asset| asset["id"].as_u64())
                    .ok_or(format!("the release has no file {file}"))?;
                Ok(format!("{releases}/assets/{id}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn official_plugins_come_from_their_repository_unless_that_is_overridden() {
        let found = places("aws", None, &Environment::empty("/")).unwrap();
        assert_eq!(
            found[0],
            Place::Folder("https://github.com/pulumi/pulumi-aws/releases/download/v${VERSION}".into())
        );
        assert_eq!(found[1], Place::GitHub("https://api.github.com/repos/pulumi/pulumi-aws/releases".into()));
        let pair =
            "^github://api.github.com/(?P<owner>[^/]+)/(.+)=https://mirror.example/${owner}/$2/${VERSION}";
        let found = places("aws", None, &Environment::empty("/").with(OVERRIDES, pair)).unwrap();
        assert_eq!(found, [Place::Folder("https://mirror.example/pulumi/pulumi-aws/${VERSION}".into())]);
    }

    #[test]
    fn a_source_that_plumb_lacks_is_refused_by_name() {
        assert!(Place::parse("ftp://example.com/a/b", "a").unwrap_err().contains("ftp://"));
    }
}
