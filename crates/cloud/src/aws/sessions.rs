//! The sessions that `aws sso login` and `aws login` leave in their caches.

use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::{Value as Json, json};

use super::profiles::Profiles;
use super::{Aws, Credentials, Service};
use crate::renewal::{Expiring, MARGIN, in_seconds, time_at};
use crate::{Attempt, call, field, jwt, parse_json, read_file};

pub(super) struct SingleSignOn {
    /// The session's name, or else its start URL.
    cache_key: String,
    region: String,
    account: String,
    role: String,
}

impl SingleSignOn {
    pub fn of(profiles: &Profiles, profile: &str) -> Attempt<Option<Self>> {
        let session = profiles.get(profile, "sso_session");
        let Some(cache_key) = session.or(profiles.get(profile, "sso_start_url")) else { return Ok(None) };
        let needed = |key| {
            let shared = || profiles.in_section("sso-session", session?, key);
            let value = profiles.get(profile, key).or_else(shared).map(str::to_owned);
            value.ok_or_else(|| format!("the profile `{profile}` lacks {key}"))
        };
        let (region, account, role) =
            (needed("sso_region")?, needed("sso_account_id")?, needed("sso_role_name")?);
        Ok(Some(Self { cache_key: cache_key.to_owned(), region, account, role }))
    }
}

impl Aws {
    pub(super) async fn single_sign_on(&self, session: &SingleSignOn) -> Attempt<Expiring<Credentials>> {
        let name = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, session.cache_key.as_bytes()));
        let path = self.cache_folder("sso")?.join(name + ".json");
        let refresh = async |mut cached: Json| {
            let url = self.credential_endpoint(Service::SSO_OIDC, &session.region)? + "/token";
            let mut body = refresh_request(&cached)?;
            body["clientSecret"] = cached["clientSecret"].clone();
            let answer = call(self.client.post(url).json(&body)).await?;
            cached["accessToken"] = field(&answer, "/accessToken")?.into();
            cached["expiresAt"] = take_refresh_token(&mut cached, &answer)?;
            Ok(cached)
        };
        let again = |cause| format!("{cause}; run `aws sso login --profile {}`", self.profile);
        let cached = fresh(&path, "/expiresAt", refresh).await.map_err(again)?;

        let url = self.credential_endpoint(Service::SSO, &session.region)? + "/federation/credentials";
        let request =
            self.client.get(url).query(&[("account_id", &session.account), ("role_name", &session.role)]);
        let request = request.header("x-amz-sso_bearer_token", field(&cached.value, "/accessToken")?);
        let role = call(request).await.map_err(again)?["roleCredentials"].take();
        let end = role["expiration"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok());
        Ok(Expiring { value: keys_in(&role)?, end })
    }

    pub(super) async fn login(&self, session: &str) -> Attempt<Expiring<Credentials>> {
        let folder =
            self.environment.path("AWS_LOGIN_CACHE_DIRECTORY").map_or(self.cache_folder("login"), Ok)?;
        let path = folder.join(hex::encode(digest(&SHA256, session.as_bytes())) + ".json");
        let refresh = async |mut cached: Json| {
            let region = cached["signInRegion"].as_str().or(self.profiles.get(&self.profile, "region"));
            let region = region.or(self.configured_region()).ok_or("no AWS region is set")?;
            let url = self.credential_endpoint(Service::SIGN_IN, region)? + "/v1/token";
            let proof = jwt::proof_of_possession(&field(&cached, "/dpopKey")?.replace("\\n", "\n"), &url)?;
            let answer =
                call(self.client.post(url).header("dpop", proof).json(&refresh_request(&cached)?)).await?;
            for key in ["accessKeyId", "secretAccessKey", "sessionToken"] {
                cached["accessToken"][key] = field(&answer, &format!("/accessToken/{key}"))?.into();
            }
            cached["accessToken"]["expiresAt"] = take_refresh_token(&mut cached, &answer)?;
            Ok(cached)
        };
        let cached = fresh(&path, "/accessToken/expiresAt", refresh).await;
        let cached =
            cached.map_err(|cause| format!("{cause}; run `aws login --profile {}`", self.profile))?;
        Ok(Expiring { value: keys_in(&cached.value["accessToken"])?, end: cached.end })
    }

    fn cache_folder(&self, kind: &str) -> Attempt<PathBuf> {
        Ok(self.environment.home().ok_or("HOME is not set")?.join(".aws").join(kind).join("cache"))
    }
}

/// A cached session, refreshed if it is near its end. `end` points to where that is written.
async fn fresh<F: Future<Output = Attempt<Json>>>(
    path: &Path,
    end: &str,
    refresh: impl FnOnce(Json) -> F,
) -> Attempt<Expiring<Json>> {
    let timed = |value: Json| -> Attempt<_> {
        Ok(Expiring { end: Some(time_at(&value, end)?.ok_or("the cached session has no end")?), value })
    };
    let cached = timed(parse_json(read_file(path)?.as_bytes(), "the cached session")?)?;
    if cached.lasts(MARGIN) {
        return Ok(cached);
    }
    match refresh(cached.value.clone()).await {
        Ok(refreshed) => {
            // The old refresh token is spent, so AWS's own tools need the new one. This run does not.
            if let Err(cause) = save(path, &refreshed) {
                tracing::warn!("cannot write {}: {cause}", path.display());
            }
            timed(refreshed)
        }
        Err(_) if cached.lasts(SignedDuration::ZERO) => Ok(cached),
        Err(cause) => Err(format!("the session has expired, and cannot be refreshed: {cause}")),
    }
}

/// Replaces the file with one that only its owner can read.
fn save(path: &Path, session: &Json) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(session.to_string().as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}

fn refresh_request(cached: &Json) -> Attempt<Json> {
    let token = field(cached, "/refreshToken").map_err(|_| "it has no refresh token")?;
    Ok(json!({ "clientId": cached["clientId"], "grantType": "refresh_token", "refreshToken": token }))
}

/// Gives the session's new end.
fn take_refresh_token(cached: &mut Json, answer: &Json) -> Attempt<Json> {
    if let Ok(token) = field(answer, "/refreshToken") {
        cached["refreshToken"] = token.into();
    }
    let end = answer["expiresIn"].as_i64().and_then(in_seconds).ok_or("the answer lacks /expiresIn")?;
    Ok(format!("{end:.0}").into())
}

fn keys_in(answer: &Json) -> Attempt<Credentials> {
    let (id, secret) = (field(answer, "/accessKeyId")?, field(answer, "/secretAccessKey")?);
    Ok(Credentials { id, secret, token: field(answer, "/sessionToken").ok() })
}
