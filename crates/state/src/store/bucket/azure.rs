//! `azblob://container/prefix?options`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use plumb_base::{Environment, http};
use plumb_cloud::azure::{Entra, SharedKey};
use plumb_cloud::{Answer, Attempt, escape, strict_client};
use plumb_core::CollectMap;
use reqwest::{Client, Method, RequestBuilder};
use serde::Deserialize;

use super::{Bucket, Page, Protocol, conditional_put, escape_path, http_time, unquoted};
use crate::Settings;
use crate::location::{Location, parse_flag};
use crate::store::remote::Remote;
use crate::store::{Condition, Listed, Store};

const API_VERSION: &str = "2023-11-03";
/// What `UseDevelopmentStorage=true` stands for. The emulator's key is public.
const DEVELOPMENT: &str = "AccountName=devstoreaccount1;BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;\
    AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

struct Blobs {
    client: Client,
    /// With no slash at its end.
    container: String,
    credential: Credential,
}

enum Credential {
    Key(SharedKey),
    Signature(Vec<(String, String)>),
    Token(Box<Entra>),
}

/// The parts of a connection string, by lower-case name.
type Connection<'a> = BTreeMap<String, &'a str>;

pub fn open(mut location: Location, settings: &Settings) -> Attempt<impl Store + use<>> {
    let (remote, container) = (Remote::new(&mut location, settings)?, location.bucket()?);
    let environment = &settings.environment;
    let (key, signature) = (environment.get("AZURE_STORAGE_KEY"), environment.get("AZURE_STORAGE_SAS_TOKEN"));
    let (mut connection, named) = (connection(environment), location.take("storage_account"));
    let connected = connection.get("accountname").copied();
    let account = named.as_deref().or(environment.get("AZURE_STORAGE_ACCOUNT")).or(connected);
    match (account, connected) {
        (None, _) if !connection.contains_key("blobendpoint") => {
            return Err(
                "no storage account is set; add `?storage_account=`, or set AZURE_STORAGE_ACCOUNT".into()
            );
        }
        (Some(account), Some(other)) if account != other && key.or(signature).is_none() => {
            return Err(format!(
                "the account is {account}, and the connection string is for {other}; unset one"
            ));
        }
        (Some(account), Some(other)) if account != other => connection.clear(),
        _ => {}
    }
    let account = account.unwrap_or_default();
    let server = endpoint(&mut location, environment, &connection, account)?;
    location.finish()?;

    let with_key = |key: &str| {
        let key = BASE64_STANDARD.decode(key.trim()).map_err(|_| "the account's key is not base64");
        key.map(|key| Credential::Key(SharedKey::new(account, &key)))
    };
    let with_signature = |token: &str| {
        // A `+` in a signature is never a space.
        let token = token.trim().trim_start_matches('?').replace('+', "%2B");
        Ok(Credential::Signature(url::form_urlencoded::parse(token.as_bytes()).into_owned().collect()))
    };
    let credential = (key.map(with_key).or(signature.map(with_signature)))
        .or(connection.get("accountkey").copied().map(with_key))
        .or(connection.get("sharedaccesssignature").copied().map(with_signature))
        .unwrap_or_else(|| {
            Ok(Credential::Token(Entra::new(environment, "https://storage.azure.com").into()))
        })?;
    let client = strict_client(environment)?.build().map_err(http::describe)?;
    let container = format!("{}/{container}", server.trim_end_matches('/'));
    let is_imitation = !server.contains(".blob.core.");
    Ok(Bucket::new(Blobs { client, container, credential }, remote, server, is_imitation))
}

fn connection(environment: &Environment) -> Connection<'_> {
    let text = environment.first(&["AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGEBLOB_CONNECTIONSTRING"]);
    let is_development = |text: &str| text.to_lowercase().starts_with("usedevelopmentstorage=true");
    let parts = text.map_or("", |text| if is_development(text) { DEVELOPMENT } else { text }).split(';');
    parts
        .filter_map(|part| part.trim().split_once('='))
        .map(|(name, value)| (name.to_lowercase(), value))
        .collect_map()
}

fn endpoint(
    location: &mut Location,
    environment: &Environment,
    connection: &Connection<'_>,
    account: &str,
) -> Attempt<String> {
    let mut setting =
        |option, variable| location.take(option).or(environment.get(variable).map(str::to_owned));
    let (domain, protocol) =
        (setting("domain", "AZURE_STORAGE_DOMAIN"), setting("protocol", "AZURE_STORAGE_PROTOCOL"));
    let is_cdn = parse_flag("cdn", setting("cdn", "AZURE_STORAGE_IS_CDN"))?;
    let is_emulator = parse_flag("localemu", setting("localemu", "AZURE_STORAGE_IS_LOCAL_EMULATOR"))?;
    let part = |name| connection.get(name).copied();
    if let (None, Some(endpoint)) = (&domain, part("blobendpoint")) {
        return Ok(endpoint.to_owned());
    }
    let domain =
        domain.unwrap_or_else(|| format!("blob.{}", part("endpointsuffix").unwrap_or("core.windows.net")));
    match protocol.as_deref().or(part("defaultendpointsprotocol")).unwrap_or("https") {
        _ if !account.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
            Err(format!("{account:?} is not the name of a storage account"))
        }
        protocol @ ("http" | "https") => Ok(match () {
            () if is_emulator || domain.starts_with("127.0.0.1") || domain.starts_with("localhost") => {
                format!("{protocol}://{domain}/{account}")
            }
            () if is_cdn => format!("{protocol}://{domain}"),
            () => format!("{protocol}://{account}.{domain}"),
        }),
        other => Err(format!("the protocol {other:?} is neither http nor https")),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    blobs: Entries,
    next_marker: Option<String>,
}

#[derive(Deserialize)]
struct Entries {
    #[serde(default, rename = "Blob")]
    all: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    name: String,
    properties: Properties,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Properties {
    #[serde(rename = "Last-Modified")]
    modified: String,
    #[serde(rename = "Content-Length")]
    size: u64,
    etag: String,
    /// An account with a hierarchical namespace lists its folders too.
    resource_type: Option<String>,
}

impl Blobs {
    fn blob(&self, method: Method, name: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/{}", self.container, escape_path(name)))
    }
}

#[async_trait]
impl Protocol for Blobs {
    fn get(&self, name: &str) -> RequestBuilder {
        self.blob(Method::GET, name)
    }

    fn put(&self, name: &str, bytes: Bytes, condition: Condition<'_>) -> RequestBuilder {
        let request = self.blob(Method::PUT, name).header("x-ms-blob-type", "BlockBlob");
        conditional_put(request, bytes, condition)
    }

    fn delete(&self, name: &str) -> RequestBuilder {
        self.blob(Method::DELETE, name).header("x-ms-delete-snapshots", "include")
    }

    fn list(&self, prefix: &str, after: Option<&str>) -> RequestBuilder {
        let after = after.map(|marker| format!("&marker={}", escape(marker))).unwrap_or_default();
        self.client.get(format!(
            "{}?restype=container&comp=list&prefix={}{after}",
            self.container,
            escape(prefix)
        ))
    }

    async fn authorize(&self, request: RequestBuilder) -> Attempt<RequestBuilder> {
        let now = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let request = request.header("x-ms-version", API_VERSION).header("x-ms-date", now);
        match &self.credential {
            Credential::Key(key) => key.sign(request),
            Credential::Signature(fields) => Ok(request.query(fields)),
            Credential::Token(entra) => Ok(request.bearer_auth(entra.token().await?)),
        }
    }

    fn page(&self, answer: &Answer) -> Attempt<Page> {
        let listing: Listing = answer.xml()?;
        let is_file = |entry: &Entry| entry.properties.resource_type.as_deref() != Some("directory");
        let entries = listing.blobs.all.into_iter().filter(is_file).map(|Entry { name, properties }| {
            let modified = http_time(&properties.modified).ok_or("an entry has no time")?;
            Ok(Listed { name, is_empty: properties.size == 0, modified, version: unquoted(&properties.etag) })
        });
        Ok(Page { entries: entries.collect::<Attempt<_>>()?, next: listing.next_marker })
    }
}
