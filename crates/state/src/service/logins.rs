//! `credentials.json` and `config.json`, which Pulumi shares: the chosen backend, tokens and default organizations.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use plumb_base::Environment;
use plumb_core::Diagnostic;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use crate::store::write_durably;
use crate::{Result, codes};

/// The key of a file that Pulumi has encrypted as a whole.
const ENVELOPE: &str = "$pulumiSecureStore";

/// The logins of one user of this machine.
#[derive(Clone)]
pub struct Logins {
    credentials: PathBuf,
    config: PathBuf,
}

/// The part of a stored account that Plumb uses. Its other fields stay as they are.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Account {
    pub access_token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    /// Certificates are not checked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub insecure: bool,
}

impl Logins {
    /// Those in `PULUMI_CREDENTIALS_PATH`, or else in the Pulumi home.
    pub fn new(environment: &Environment) -> Result<Self> {
        let folder = environment.path("PULUMI_CREDENTIALS_PATH").or_else(|| environment.pulumi_home());
        let folder = folder.ok_or_else(|| {
            Diagnostic::error(codes::LOGINS_FILE, "you have no home folder").remedy("set PULUMI_HOME")
        })?;
        Ok(Self { credentials: folder.join("credentials.json"), config: folder.join("config.json") })
    }

    /// The backend of the last login.
    pub fn current(&self) -> Result<Option<String>> {
        Ok(text(&read(&self.credentials)?["current"]))
    }

    /// Chooses a backend that needs no token.
    pub fn log_in(&self, url: &str) -> Result<()> {
        self.log_in_as(url, json!({}))
    }

    pub(super) fn log_in_as(&self, url: &str, account: Json) -> Result<()> {
        edit(&self.credentials, |file| {
            file["current"] = url.into();
            section(file, "accessTokens")[url] = text(&account["accessToken"]).unwrap_or_default().into();
            section(file, "accounts")[url] = account;
        })
    }

    /// Forgets the login to `url`, or all of them.
    pub fn log_out(&self, url: Option<&str>) -> Result<()> {
        let Some(url) = url else {
            // A damaged file may go, but not one that is only encrypted.
            read(&self.credentials)
                .err()
                .filter(|error| error.code == codes::NOT_LOGGED_IN)
                .map_or(Ok(()), Err)?;
            return match fs::remove_file(&self.credentials) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => Err(failed(&self.credentials, cause)),
                _ => Ok(()),
            };
        };
        edit(&self.credentials, |file| {
            file.as_object_mut().into_iter().for_each(|fields| {
                fields.retain(|key, value| key != "current" || value != url);
                fields
                    .values_mut()
                    .filter_map(Json::as_object_mut)
                    .for_each(|by_url| drop(by_url.remove(url)));
            });
        })
    }

    pub(super) fn account(&self, url: &str) -> Result<Option<Account>> {
        let file = read(&self.credentials)?;
        let mut account = Account::deserialize(&file["accounts"][url]).unwrap_or_default();
        if account.access_token.is_empty() {
            account.access_token = text(&file["accessTokens"][url]).unwrap_or_default();
        }
        Ok((!account.access_token.is_empty() || account.refresh_token.is_some()).then_some(account))
    }

    pub(super) fn save_account(&self, url: &str, account: &Account) -> Result<()> {
        edit(&self.credentials, |file| {
            section(file, "accessTokens")[url] = account.access_token.as_str().into();
            let stored = section(section(file, "accounts"), url);
            stored["accessToken"] = account.access_token.as_str().into();
            stored["refreshToken"] = json!(account.refresh_token);
        })
    }

    pub(super) fn default_organization(&self, url: &str) -> Result<Option<String>> {
        Ok(text(&read(&self.config)?["backends"][url]["defaultOrg"]))
    }

    /// Chooses the organization of the names that give none. An empty one undoes the choice.
    pub fn set_default_organization(&self, url: &str, organization: &str) -> Result<()> {
        edit(&self.config, |file| section(section(file, "backends"), url)["defaultOrg"] = organization.into())
    }
}

fn text(value: &Json) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn section<'a>(object: &'a mut Json, key: &str) -> &'a mut Json {
    let section = &mut object[key];
    if !section.is_object() {
        *section = json!({});
    }
    section
}

/// Always an object.
fn read(path: &Path) -> Result<Json> {
    let text = match plumb_base::text::read(path) {
        Ok(text) if !text.trim().is_empty() => text,
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(failed(path, cause)),
        _ => return Ok(json!({})),
    };
    let fields: Map<String, Json> = serde_json::from_str(&text).map_err(|error| {
        // The parser's own message could quote a token.
        let message = format!("{} is not a JSON object (line {})", path.display(), error.line());
        Diagnostic::error(codes::LOGINS_FILE, message).remedy("correct or delete it: it holds no state")
    })?;
    if fields.contains_key(ENVELOPE) {
        let message =
            format!("{} is encrypted by Pulumi's credential store, which Plumb cannot open", path.display());
        return Err(Diagnostic::error(codes::NOT_LOGGED_IN, message).remedy(
            "set PULUMI_BACKEND_URL and PULUMI_ACCESS_TOKEN, or give Plumb a folder of its own in PULUMI_CREDENTIALS_PATH",
        ));
    }
    Ok(fields.into())
}

/// Replaces the file in one step, with one that only its owner can read. A link stays one.
fn edit(path: &Path, change: impl FnOnce(&mut Json)) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // Where the folder is missing or cannot be locked, the last writer wins.
    let _guard = target.parent().map(plumb_base::file::lock_folder);
    let mut file = read(path)?;
    change(&mut file);
    write_durably(&target, &mut format!("{file:#}\n").as_bytes())
        .map(drop)
        .map_err(|cause| failed(path, cause))
}

fn failed(path: &Path, cause: io::Error) -> Diagnostic {
    Diagnostic::error(codes::LOGINS_FILE, format!("cannot use {}: {cause}", path.display()))
        .remedy("check the path and its permissions")
}
