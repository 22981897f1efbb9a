//! Environments that the service keeps and evaluates. To open or check one gives its `properties`, whose nodes are
//! `{value, secret?, unknown?}` in the clear.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use plumb_core::Diagnostic;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::Service;
use super::client::{Failure, Request};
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

    /// The environment with that organization, project and name. `version` is a revision's number or tag.
    pub fn environment<'a>(&'a self, name: [&'a str; 3], version: Option<&'a str>) -> NamedEnvironment<'a> {
        NamedEnvironment { service: self, name, version }
    }

    /// The organization, project and name of each environment that the user can see.
    pub async fn list_environments(&self) -> Result<Vec<[String; 3]>> {
        let (mut names, mut token, mut tokens) = (Vec::new(), None, BTreeSet::new());
        loop {
            let page: Json = self.client.get(path(&[])?).query("continuationToken", token).answer().await?;
            names.extend(page["environments"].as_array().into_iter().flatten().map(|listed| {
                ["organization", "project", "name"]
                    .map(|key| listed[key].as_str().unwrap_or_default().to_owned())
            }));
            token = page["nextToken"].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
            match &token {
                None => return Ok(names),
                Some(token) if !tokens.insert(token.clone()) => return Err(self.client.unexpected().into()),
                Some(_) => {}
            }
        }
    }

    async fn open_with(&self, request: Request<'_>, sessions: &str) -> Result<Json> {
        let opened = evaluated(request.query("duration", Some(LIFETIME)).repeatable()).await?;
        let id = opened["id"].as_str().ok_or_else(|| self.client.unexpected())?;
        let request = self.client.get(format!("{sessions}/{}", utf8_percent_encode(id, UNSAFE_IN_PATH)));
        Ok(evaluated(request).await?["properties"].take())
    }
}

/// One environment of a service, which may not exist.
pub struct NamedEnvironment<'a> {
    service: &'a Service,
    name: [&'a str; 3],
    version: Option<&'a str>,
}

/// An environment's YAML.
pub struct EnvironmentText {
    pub text: String,
    /// Names this revision for [`NamedEnvironment::write`].
    pub tag: Option<String>,
}

impl NamedEnvironment<'_> {
    pub async fn open(&self) -> Result<Json> {
        let request = self.service.client.post(self.path_of_version()? + "/open");
        self.service.open_with(request, &(path(&self.name)? + "/open")).await
    }

    pub async fn create(&self) -> Result<()> {
        self.path_to_change()?;
        let [organization, project, name] = self.name;
        let request = self.service.client.post(path(&[organization])?);
        Ok(request.json(json!({ "project": project, "name": name })).send().await.map(drop)?)
    }

    /// Unless they are to be decrypted, its secrets are ciphertexts that [`Self::write`] takes back.
    pub async fn read(&self, decrypt: bool) -> Result<EnvironmentText> {
        let client = &self.service.client;
        let request = client.get(self.path_of_version()? + if decrypt { "/decrypt" } else { "" });
        let answer = request.send_for_tag().await.map_err(|failure| self.explain(failure))?;
        let text = String::from_utf8(answer.body.into()).map_err(|_| client.unexpected())?;
        Ok(EnvironmentText { text, tag: answer.tag })
    }

    /// The service encrypts its secrets. With a tag, it refuses if another revision has been written since.
    pub async fn write(&self, EnvironmentText { text, tag }: EnvironmentText) -> Result<()> {
        let request = self.service.client.request(Method::PATCH, self.path_to_change()?);
        match request.replacing(tag, text).send().await {
            Ok(body) => check_diagnostics(&serde_json::from_slice(&body).unwrap_or_default(), "save"),
            Err(failure) if matches!(failure.status, Some(409 | 412)) => {
                Err(Diagnostic::from(failure)
                    .remedy("somebody may have changed it meanwhile: run this again"))
            }
            Err(failure) => check_diagnostics(&failure.body, "save").and(Err(self.explain(failure))),
        }
    }

    pub async fn remove(&self) -> Result<()> {
        let request = self.service.client.request(Method::DELETE, self.path_to_change()?);
        request.send().await.map(drop).map_err(|failure| self.explain(failure))
    }

    fn path_of_version(&self) -> Result<String> {
        let version = self.version.into_iter().flat_map(|version| ["versions", version]);
        path(&self.name.into_iter().chain(version).collect::<Vec<_>>())
    }

    fn path_to_change(&self) -> Result<String> {
        match self.version {
            Some(_) => {
                Err(refused("a version of an environment cannot be changed".into())
                    .remedy("leave out the `@`"))
            }
            None => path(&self.name),
        }
    }

    fn explain(&self, failure: Failure) -> Diagnostic {
        match failure.status {
            Some(404) => refused(format!("there is no environment `{}`", self.name.join("/")))
                .remedy("run `plumb env ls` to list those that you can see"),
            _ => failure.into(),
        }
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
    check_diagnostics(answer.as_ref().unwrap_or_else(|failure| &failure.body), "open")?;
    Ok(answer?)
}

fn check_diagnostics(body: &Json, verb: &str) -> Result<()> {
    let listed = body["diagnostics"].as_array().into_iter().flatten();
    let errors =
        listed.filter(|each| each["severity"] != "warning").filter_map(|each| each["summary"].as_str());
    match errors.collect::<Vec<_>>().split_first() {
        Some((first, others)) => {
            let error = refused(format!("cannot {verb} the environment: {first}"));
            Err(others.iter().copied().fold(error, Diagnostic::note))
        }
        None => Ok(()),
    }
}

fn refused(message: String) -> Diagnostic {
    Diagnostic::error(codes::SERVICE_REFUSED, message)
        .remedy("correct the environment, or its name under `environment:`")
}
