//! What `fn::open` calls. Each takes the inputs and gives the outputs of its namesake in Pulumi ESC.
//!
//! A provider uses the login that it is given, or the CI system's OIDC token. It never looks for other credentials:
//! those that happen to be at hand may be another account's.

mod aws;
mod azure;
mod external;
mod google;
mod inputs;
mod oidc;
pub(crate) mod stacks;
mod vault;

use std::fmt;

use futures::{StreamExt, TryStreamExt};
use plumb_base::{Environment, http};
use plumb_cloud::Attempt;
use plumb_core::Diagnostic;
use plumb_core::guard::fields::nearest_spelling;

use self::inputs::Inputs;
use crate::codes;
use crate::definition::ROTATED;
use crate::functions::refuse_bytes;
use crate::open::Host;
use crate::value::Value;

/// How many secrets one provider fetches at once.
const PARALLEL: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Provider {
    AwsLogin,
    AwsParameterStore,
    AwsSecrets,
    AzureLogin,
    AzureSecrets,
    External,
    GcpLogin,
    GcpSecrets,
    PulumiStacks,
    VaultLogin,
    VaultSecrets,
    Rotated,
}

const NAMES: [(&str, Provider); 11] = [
    ("aws-login", Provider::AwsLogin),
    ("aws-parameter-store", Provider::AwsParameterStore),
    ("aws-secrets", Provider::AwsSecrets),
    ("azure-login", Provider::AzureLogin),
    ("azure-secrets", Provider::AzureSecrets),
    ("external", Provider::External),
    ("gcp-login", Provider::GcpLogin),
    ("gcp-secrets", Provider::GcpSecrets),
    ("pulumi-stacks", Provider::PulumiStacks),
    ("vault-login", Provider::VaultLogin),
    ("vault-secrets", Provider::VaultSecrets),
];

/// Why a provider gave nothing.
enum Failure {
    Told(Diagnostic),
    /// The cause of a failed request.
    Request(String),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Told(diagnostic)
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Request(cause)
    }
}

type Outcome<T = Value> = Result<T, Failure>;

impl Provider {
    pub fn named(name: &str) -> Result<Self, Diagnostic> {
        let known = NAMES.into_iter().chain([(ROTATED, Self::Rotated)]).find(|(own, _)| *own == name);
        known.map(|(_, provider)| provider).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name);
            let remedy = match nearest_spelling(name, names) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("choose from {}; `external` can run any command", names.join(", ")),
            };
            Diagnostic::error(codes::INVALID_ENVIRONMENT, format!("Plumb has no provider `{name}`"))
                .remedy(remedy)
        })
    }

    pub async fn open(
        self,
        inputs: &Value,
        environment: &Environment,
        host: &dyn Host,
    ) -> Result<Value, Diagnostic> {
        refuse_bytes(inputs)?;
        let outcome = match self {
            Self::AwsLogin => aws::login(inputs, environment).await,
            Self::AwsParameterStore => aws::parameters(inputs, environment).await,
            Self::AwsSecrets => aws::secrets(inputs, environment).await,
            Self::AzureLogin => azure::login(inputs, environment).await,
            Self::AzureSecrets => azure::secrets(inputs, environment).await,
            Self::External => external::open(inputs, environment).await,
            Self::GcpLogin => google::login(inputs, environment).await,
            Self::GcpSecrets => google::secrets(inputs, environment).await,
            Self::PulumiStacks => stacks::open(inputs, host).await,
            Self::VaultLogin => vault::login(inputs, environment).await,
            Self::VaultSecrets => vault::secrets(inputs, environment).await,
            Self::Rotated => Ok(inputs.clone()),
        };
        outcome.map_err(|failure| match failure {
            Failure::Told(diagnostic) => diagnostic,
            Failure::Request(cause) => {
                Diagnostic::error(codes::ENVIRONMENT_PROVIDER_FAILED, format!("{self} failed: {cause}"))
                    .remedy("check its inputs, and what its login is allowed to do")
            }
        })
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(_, own)| own == self).map_or(ROTATED, |(name, _)| name))
    }
}

fn secret(text: &str) -> Value {
    Value::text(text).marked(true)
}

/// A map of the fields that are there.
fn present<const N: usize>(fields: [(&str, Option<Value>); N]) -> Value {
    Value::map(fields.into_iter().filter_map(|(key, value)| Some((key, value?))))
}

/// A client that follows no redirect, since that would take a token elsewhere.
fn client(environment: &Environment) -> Attempt<reqwest::Client> {
    plumb_cloud::strict_client(environment)?.build().map_err(http::describe)
}

/// A map of what `fetch` gives for each of the entries.
async fn gather<'a, F: Future<Output = Outcome>>(
    entries: Vec<(&'a str, Inputs<'a>)>,
    fetch: impl Fn(Inputs<'a>) -> F,
) -> Outcome {
    let mut fetches = Vec::new();
    for (key, entry) in entries {
        let fetched = fetch(entry);
        fetches.push(async move {
            match fetched.await {
                Err(Failure::Request(cause)) => Err(format!("for `{key}`, {cause}").into()),
                outcome => outcome.map(|value| (key, value)),
            }
        });
    }
    futures::stream::iter(fetches).buffered(PARALLEL).try_collect::<Vec<_>>().await.map(Value::map)
}
