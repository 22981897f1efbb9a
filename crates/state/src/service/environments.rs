//! Environments that the service evaluates. Each call gives their `properties`, whose nodes are
//! `{value, secret?, unknown?}` in the clear.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use plumb_core::Diagnostic;
use serde_json::Value as Json;

use super::Service;
use super::client::Request;
use crate::{Result, codes};

/// How long the credentials of an opened environment last.
const LIFETIME: &str = "2h0m0s";
const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

impl Service {
    /// Opens an environment that has no name, such as `{"imports": [...]}`.
    pub async fn open_environment(&self, organization: &str, definition: &Json) -> Result<Json> {
        let path = path(&[organization, "yaml", "open"])?;
        self.open_with(self.client.post(&path).json(definition.clone()), &path).await
    }

    /// Evaluates a definition without its providers, whose values are unknown.
    pub async fn check_environment(
        &self,
        organization: &str,
        definition: &Json,
        show_secrets: bool,
    ) -> Result<Json> {
        let request = self.client.post(path(&[organization, "yaml", "check"])?).json(definition.clone());
        let request = request.query("showSecrets", show_secrets.then_some(true));
        Ok(evaluated(request.repeatable()).await?["properties"].take())
    }

    /// `version` is a revision's number or tag.
    pub async fn open_named_environment(
        &self,
        organization: &str,
        project: &str,
        name: &str,
        version: Option<&str>,
    ) -> Result<Json> {
        let sessions = path(&[organization, project, name, "open"])?;
        let opener = match version {
            Some(version) => path(&[organization, project, name, "versions", version, "open"])?,
            None => sessions.clone(),
        };
        self.open_with(self.client.post(opener), &sessions).await
    }

    async fn open_with(&self, request: Request<'_>, sessions: &str) -> Result<Json> {
        let opened = evaluated(request.query("duration", Some(LIFETIME)).repeatable()).await?;
        let id = opened["id"].as_str().ok_or_else(|| self.client.unexpected())?;
        let request = self.client.get(format!("{sessions}/{}", utf8_percent_encode(id, UNSAFE_IN_PATH)));
        Ok(evaluated(request).await?["properties"].take())
    }
}

fn path(parts: &[&str]) -> Result<String> {
    parts.iter().try_fold("/api/esc/environments".to_owned(), |path, part| match *part {
        "" | "." | ".." => Err(refused(format!("{part:?} cannot be part of an environment's name"))),
        part => Ok(format!("{path}/{}", utf8_percent_encode(part, UNSAFE_IN_PATH))),
    })
}

/// The answer, which is an object, unless it or the refusal lists errors of the definition.
async fn evaluated(request: Request<'_>) -> Result<Json> {
    let answer = request.answer::<serde_json::Map<_, _>>().await.map(Json::Object);
    let body = answer.as_ref().unwrap_or_else(|failure| &failure.body);
    let listed = body["diagnostics"].as_array().into_iter().flatten();
    let errors =
        listed.filter(|each| each["severity"] != "warning").filter_map(|each| each["summary"].as_str());
    match errors.collect::<Vec<_>>().split_first() {
        Some((first, others)) => {
            let error = refused(format!("cannot open the environment: {first}"));
            Err(others.iter().copied().fold(error, Diagnostic::note))
        }
        None => Ok(answer?),
    }
}

fn refused(message: String) -> Diagnostic {
    Diagnostic::error(codes::SERVICE_REFUSED, message)
        .remedy("correct the environment, or its name under `environment:`")
}
