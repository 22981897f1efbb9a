//! Whether the AWS provider still reaches the account and region in which an object was last seen. It can be asked for
//! both. Of any other provider the engine knows only whether its settings or variables have changed.
//!
//! From elsewhere, a read finds nothing, a delete succeeds at once, and both may hit another object of that name.

use std::time::Duration;

use plumb_core::guard::reach::account_of;
use plumb_core::{Diagnostic, Properties};
use plumb_engine::Provider;
use plumb_engine::provider::{ProviderError, ProviderResult};

use super::TerraformProvider;
use super::identity::is_same_place;
use crate::codes;
use crate::convert::{Reach, stored_reach};
use crate::schema::Kind;

const ACCOUNT: &str = "account";
const REGION: &str = "region";
const PROBE_TIME: Duration = Duration::from_secs(30);

/// How the provider's reach differs from that with which an object was stored.
pub struct Move {
    /// `account` or `region`.
    what: &'static str,
}

impl TerraformProvider {
    /// `None` for a provider that cannot tell.
    pub(super) async fn reach(&self) -> Option<&Reach> {
        let settings = self.settings.get()?;
        let ask = async || tokio::time::timeout(PROBE_TIME, self.ask_aws(settings)).await.ok().flatten();
        self.reach.get_or_init(ask).await.as_ref()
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
        Some([(ACCOUNT.to_owned(), account?), (REGION.to_owned(), region?)].into())
    }

    pub(super) async fn move_since(&self, kind: &Kind, outputs: &Properties) -> Option<Move> {
        let now = self.reach().await?;
        // An object that was stored without a record may show its account.
        let by_arn = || Some([(ACCOUNT.to_owned(), account_of(outputs)?.to_owned())].into());
        let then = stored_reach(outputs).or_else(by_arn)?;
        let differs = |name| then.get(name).is_some_and(|then| now.get(name) != Some(then));
        // An object that has a region of its own is looked for there.
        let has_own_region =
            outputs.contains_key(REGION) && kind.ty.field(REGION).is_some_and(|field| field.is_input());
        match (differs(ACCOUNT), differs(REGION) && !has_own_region) {
            (true, _) => Some(Move { what: ACCOUNT }),
            (false, true) => Some(Move { what: REGION }),
            (false, false) => None,
        }
    }
}

impl Move {
    /// Passes if a read from the new place has `found` the object that was `stored`.
    pub fn check(&self, stored: &Properties, found: Option<&Properties>) -> ProviderResult<()> {
        let finding = match found.map(|found| is_same_place(stored, found)) {
            Some(Some(true)) => return Ok(()),
            // An object of the whole account is found from any region.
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
