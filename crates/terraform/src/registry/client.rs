//! The provider registry protocol of OpenTofu and Terraform.

use std::fmt::Display;
use std::io::Write;

use plumb_base::Environment;
use plumb_base::http::{self, shown};
use plumb_core::{CollectMap, Diagnostic, Severity};
use plumb_engine::{Event, Events};
use reqwest::Response;
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::address::{Address, platform};
use super::pins::{Checksum, Checksums};
use super::signature;
use crate::codes;

/// The URL at which to look for the registry, in place of the host in a provider's address.
const REGISTRY_VARIABLE: &str = "PLUMB_TERRAFORM_REGISTRY";
/// It lists providers whose publishers have given it no key.
const OPEN_REGISTRY: &str = "registry.opentofu.org";
const LARGEST_DOCUMENT: usize = 32 << 20;

pub struct Registry<'a> {
    address: &'a Address,
    http: reqwest::Client,
    root: Url,
    token: Option<String>,
}

/// One version of a provider, as its registry lists it.
pub struct Release {
    pub archive: Url,
    /// Holds this platform's.
    pub checksums: Checksums,
}

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: String,
}

#[derive(Deserialize)]
struct Versions {
    versions: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    filename: String,
    download_url: String,
    shasums_url: String,
    shasum: Checksum,
    #[serde(default)]
    shasums_signature_url: String,
    #[serde(default)]
    signing_keys: SigningKeys,
}

#[derive(Default, Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

pub fn unavailable(address: &Address, cause: impl Display) -> Diagnostic {
    Diagnostic::error(
        codes::TERRAFORM_PROVIDER_UNAVAILABLE,
        format!("cannot get the provider {address}: {cause}"),
    )
    .remedy("check its address and version in `packages:`, or name a local mirror in PLUMB_TERRAFORM_MIRROR")
}

impl<'a> Registry<'a> {
    pub fn of(address: &'a Address, environment: &Environment) -> Result<Self, Diagnostic> {
        let root = environment
            .get(REGISTRY_VARIABLE)
            .map_or_else(|| format!("https://{}", address.host), str::to_owned);
        let root = Url::parse(&format!("{}/", root.trim_end_matches('/')))
            .map_err(|error| unavailable(address, format!("the registry's URL is not valid: {error}")))?;
        let http = http::builder(environment)
            .and_then(|builder| builder.https_only(root.scheme() == "https").build().map_err(http::describe))
            .map_err(|error| unavailable(address, error))?;
        // Terraform's own name for the token of a private registry.
        let token_name =
            format!("TF_TOKEN_{}", root.host_str().unwrap_or_default().replace('-', "__").replace('.', "_"));
        Ok(Self { address, http, root, token: environment.get(&token_name).map(str::to_owned) })
    }

    pub async fn versions(&self) -> Result<Vec<Version>, Diagnostic> {
        let listed: Versions = self.json(&self.endpoint("versions").await?).await?;
        Ok(listed.versions.iter().filter_map(|listed| listed.version.parse().ok()).collect())
    }

    pub async fn release(&self, version: &Version, events: &Events) -> Result<Release, Diagnostic> {
        let url = self.endpoint(&format!("{version}/download/{}", platform().replace('_', "/"))).await?;
        let download: Download = self.json(&url).await?;
        let list = self.document(&self.join(&url, &download.shasums_url)?).await?;
        self.verify(&url, &download, &list, events).await?;
        let list = String::from_utf8_lossy(&list);
        let listed = list.lines().filter_map(|line| {
            let (checksum, file) = line.split_once(' ')?;
            Some((file.trim(), Checksum::try_from(checksum.to_owned()).ok()?))
        });
        if !listed.clone().any(|(file, checksum)| file == download.filename && checksum == download.shasum) {
            let message =
                format!("the registry's checksum of {} is not in the publisher's list", download.filename);
            return Err(Diagnostic::error(codes::TERRAFORM_CHECKSUM_MISMATCH, message)
                .remedy("tell the provider's publisher"));
        }
        let prefix = self.address.archive_prefix(version);
        let platforms = listed.filter_map(|(file, sum)| {
            Some((file.strip_prefix(&prefix)?.strip_suffix(".zip")?.to_owned(), sum))
        });
        let checksums = platforms.chain([(platform(), download.shasum)]).collect_map();
        Ok(Release { archive: self.join(&url, &download.download_url)?, checksums })
    }

    async fn verify(
        &self,
        url: &Url,
        download: &Download,
        list: &[u8],
        events: &Events,
    ) -> Result<(), Diagnostic> {
        let fault = |fault: &str| {
            let message = format!("the signature of {} {fault}", self.address);
            Diagnostic::error(codes::TERRAFORM_SIGNATURE_INVALID, message)
                .remedy("tell its publisher; if you trust the archive, name a mirror with it in PLUMB_TERRAFORM_MIRROR")
        };
        let keys = download.signing_keys.gpg_public_keys.iter().flatten();
        let keys: Vec<_> = keys.map(|key| key.ascii_armor.as_str()).collect();
        if keys.is_empty() {
            let unsigned = fault("cannot be checked, since the registry lists no key for it");
            if self.root.host_str() != Some(OPEN_REGISTRY) {
                return Err(unsigned);
            }
            events
                .report(unsigned.with_severity(Severity::Warning).remedy("ask its publisher to submit one"));
            return Ok(());
        }
        let signatures = self.document(&self.join(url, &download.shasums_signature_url)?).await?;
        signature::verify(list, &signatures, &keys).map_err(fault)
    }

    pub async fn download(
        &self,
        url: &Url,
        file: &mut impl Write,
        events: &Events,
    ) -> Result<(), Diagnostic> {
        let mut response = self.get(url).await?;
        let (total, mut received) = (response.content_length(), 0);
        let progress = |received, done| {
            events.emit(Event::Download { name: self.address.to_string(), received, total, done })
        };
        let copied = async {
            while let Some(chunk) = response.chunk().await.map_err(|error| self.failed(url, error))? {
                file.write_all(&chunk).map_err(|error| unavailable(self.address, error))?;
                received += chunk.len() as u64;
                progress(received, false);
            }
            Ok(())
        };
        let copied = copied.await;
        progress(received, true);
        copied
    }

    async fn endpoint(&self, path: &str) -> Result<Url, Diagnostic> {
        let discovery = self.join(&self.root, ".well-known/terraform.json")?;
        let base = self.json::<Services>(&discovery).await?.providers;
        let Address { namespace, name, .. } = self.address;
        self.join(&discovery, &format!("{}/{namespace}/{name}/{path}", base.trim_end_matches('/')))
    }

    fn join(&self, base: &Url, reference: &str) -> Result<Url, Diagnostic> {
        base.join(reference)
            .map_err(|error| unavailable(self.address, format!("the registry gave a bad URL: {error}")))
    }

    async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<T, Diagnostic> {
        serde_json::from_slice(&self.document(url).await?).map_err(|error| {
            unavailable(self.address, format!("{} is not a provider registry's answer: {error}", shown(url)))
        })
    }

    async fn document(&self, url: &Url) -> Result<Vec<u8>, Diagnostic> {
        let (mut response, mut bytes) = (self.get(url).await?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failed(url, error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_DOCUMENT {
                return Err(unavailable(
                    self.address,
                    format!("{} is larger than {} MiB", shown(url), LARGEST_DOCUMENT >> 20),
                ));
            }
        }
        Ok(bytes)
    }

    async fn get(&self, url: &Url) -> Result<Response, Diagnostic> {
        // Archives lie on other hosts, which must not see the registry's token.
        let request = || match self.token.as_ref().filter(|_| url.origin() == self.root.origin()) {
            Some(token) => self.http.get(url.clone()).bearer_auth(token),
            None => self.http.get(url.clone()),
        };
        http::send_retrying(request).await.map_err(|error| self.failed(url, error))
    }

    fn failed(&self, url: &Url, error: reqwest::Error) -> Diagnostic {
        unavailable(self.address, format!("{}: {}", shown(url), http::cause(error)))
    }
}
