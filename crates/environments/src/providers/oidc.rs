//! The token by which a CI system vouches for its job.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use plumb_base::{Environment, text};
use plumb_cloud::{call, field};
use plumb_core::Diagnostic;
use serde_json::Value as Json;

use super::{Outcome, client};
use crate::codes;

/// Ours, for any system, and those that CircleCI and Bitbucket set.
const GIVEN: [&str; 3] = ["PLUMB_OIDC_TOKEN", "CIRCLE_OIDC_TOKEN_V2", "BITBUCKET_STEP_OIDC_TOKEN"];

/// GitHub Actions makes one for `audience`. In other systems the job's definition fixes the audience.
pub(super) async fn token(environment: &Environment, audience: &str) -> Outcome<String> {
    if let Some(path) = environment.path("PLUMB_OIDC_TOKEN_FILE") {
        let token =
            text::read(&path).map_err(|error| plumb_project::files::failure("read", &path, &error))?;
        return Ok(token.trim().to_owned());
    }
    if let Some(token) = environment.first(&GIVEN) {
        return Ok(token.trim().to_owned());
    }
    let github =
        ["ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"].map(|name| environment.get(name));
    let [Some(url), Some(bearer)] = github else {
        let message =
            "this needs a CI system's OIDC token, and there is none; no other credentials are tried";
        let remedy = "on GitHub Actions, grant the job `id-token: write`; elsewhere, put the token in PLUMB_OIDC_TOKEN";
        return Err(Diagnostic::error(codes::ENVIRONMENT_PROVIDER_FAILED, message).remedy(remedy).into());
    };
    let answer =
        call(client(environment)?.get(url).query(&[("audience", audience)]).bearer_auth(bearer)).await;
    Ok(answer
        .and_then(|answer| field(&answer, "/value"))
        .map_err(|cause| format!("no OIDC token: {cause}"))?)
}

/// Whether the token names that audience and no other.
pub(super) fn is_only_for(token: &str, audience: &str) -> bool {
    let claims = token.split('.').nth(1).and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims).ok());
    let claims: Json = claims.and_then(|claims| serde_json::from_slice(&claims).ok()).unwrap_or_default();
    claims["aud"] == audience || claims["aud"] == Json::from([audience])
}
