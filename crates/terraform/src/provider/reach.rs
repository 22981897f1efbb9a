//! Whether the provider still reaches the account and region in which an object was last seen.
//!
//! From elsewhere, a read finds nothing, a delete succeeds at once, and both may hit another object of that name.

use std::time::Duration;

use plumb_core::{Diagnostic, Properties, Value};
use plumb_engine::Provider;
use plumb_engine::provider::{ProviderError, ProviderResult};
use sha2::{Digest, Sha256};

use super::TerraformProvider;
use super::identity::is_same_place;
use crate::codes;
use crate::convert::{Reach, stored_reach};
use crate::schema::Kind;

const ACCOUNT: &str = "account";
const PROBE_TIME: Duration = Duration::from_secs(30);

/// Parts of the names of settings that place no object. Credentials may, but they change too often to go by.
const HARMLESS: [&str; 21] = [
    "tags",
    "label",
    "retr",
    "timeout",
    "agent",
    "skip",
    "features",
    "insecure",
    "proxy",
    "log",
    "debug",
    "limit",
    "parallel",
    "version",
    "token",
    "secret",
    "password",
    "key",
    "cert",
    "credential",
    "__",
];

/// A short digest of each setting that may say where objects are. Terraform's schemas do not say which do.
pub fn of_settings(settings: &Properties) -> Reach {
    let places = |(name, value): &(&String, &Value)| {
        let name = name.to_lowercase();
        !value.is_null() && !value.contains_secret() && !HARMLESS.iter().any(|part| name.contains(part))
    };
    let digest = |value: &Value| {
        // Stack config has as text what a provider resource has as a value.
        let text = value.as_str().map_or_else(|| value.to_revealed_json().to_string(), str::to_owned);
        hex::encode(&Sha256::digest(text)[..4])
    };
    settings.iter().filter(places).map(|(name, value)| (name.clone(), digest(value))).collect()
}

/// How the provider's reach differs from that with which an object was stored.
pub struct Move {
    /// Such as `account`, or the name of a setting.
    what: String,
}

impl TerraformProvider {
    /// `None` for a provider that has no settings.
    pub(super) async fn reach(&self) -> Option<&Reach> {
        let settings = self.settings.get()?;
        let ask = async || match tokio::time::timeout(PROBE_TIME, self.ask_aws(settings)).await {
            Ok(Some(reach)) => reach,
            _ => of_settings(settings),
        };
        self.catalog.settings().ok()?.ty.fields().first()?;
        Some(self.reach.get_or_init(ask).await)
    }

    /// AWS takes its account from the credentials, and its ids are mostly names. Those of Azure and Google hold their place.
    async fn ask_aws(&self, settings: &Properties) -> Option<Reach> {
        let is_on = |name| {
            settings.get(name).is_some_and(|on| on.as_bool() == Some(true) || on.as_str() == Some("true"))
        };
        if self.binary.name != "aws"
            || ["skipRequestingAccountId", "skipCredentialsValidation"].into_iter().any(is_on)
        {
            return None;
        }
        let ask = async |function: &str, field: &str| {
            let token = format!("{}:index/{function}:{function}", self.catalog.package());
            let answer = self.invoke(&token, &Properties::new()).await.ok()??;
            Some(answer.get(field)?.as_str()?.to_owned())
        };
        let (account, region) = tokio::join!(ask("getCallerIdentity", "accountId"), ask("getRegion", "id"));
        Some([(ACCOUNT.to_owned(), account?), ("region".to_owned(), region?)].into())
    }

    pub(super) async fn move_since(&self, kind: &Kind, outputs: &Properties) -> Option<Move> {
        let now = self.reach().await?;
        let then = stored_reach(outputs).or_else(|| {
            // An object that was stored without a record may show its account.
            let account = outputs.get("arn")?.as_str()?.split(':').nth(4)?;
            let is_account = now.contains_key(ACCOUNT) && account.parse::<u64>().is_ok();
            is_account
                .then(|| now.clone().into_iter().chain([(ACCOUNT.to_owned(), account.to_owned())]).collect())
        })?;
        // An object that has a `region` or a `project` of its own is looked for there.
        let is_own = |name: &str| {
            let mut fields = kind.ty.fields().iter();
            name != ACCOUNT
                && outputs.contains_key(name)
                && fields.any(|field| field.property == name && field.is_input())
        };
        let mut names = [ACCOUNT].into_iter().chain(then.keys().chain(now.keys()).map(String::as_str));
        let what = names.find(|name| then.get(*name) != now.get(*name) && !is_own(name))?;
        let is_comparable = what != ACCOUNT || (then.contains_key(what) && now.contains_key(what));
        Some(Move { what: if is_comparable { what } else { "credentials" }.to_owned() })
    }
}

impl Move {
    /// Passes if a read from the new place has `found` the object that was `stored`.
    pub fn check(&self, stored: &Properties, found: Option<&Properties>) -> ProviderResult<()> {
        let finding = match found.map(|found| is_same_place(stored, found)) {
            Some(Some(true)) => return Ok(()),
            // Most changes of a setting move nothing.
            Some(None) if self.what != ACCOUNT => return Ok(()),
            Some(_) => "what it finds there may be another object of that name",
            None => "it does not find the object, which may still exist where it was",
        };
        let message = format!(
            "the provider's `{}` has changed since it last saw this object, and {finding}",
            self.what
        );
        let remedy = "run with the former settings and credentials; if the object is gone there too, `plumb state delete` forgets it";
        Err(ProviderError::from(
            Diagnostic::error(codes::TERRAFORM_OBJECT_OUT_OF_REACH, message).remedy(remedy),
        ))
    }
}
