//! The files, URLs, assets and kustomizations that programs name.

use plumb_base::http;
use plumb_core::value::AssetSource;
use plumb_core::{Diagnostic, Value};
use serde_json::Value as Json;

use super::{pattern, yaml};
use crate::session::Session;
use crate::{codes, program};

pub fn is_url(location: &str) -> bool {
    location.starts_with("http://") || location.starts_with("https://")
}

/// The documents of a file or URL.
pub async fn documents(session: &Session, location: &str) -> Result<Vec<Json>, Diagnostic> {
    parse(&bytes(session, location).await?, location)
}

/// The documents of the files that match a pattern, in the order of their names.
///
/// To take no match for no objects would delete them all when a folder is missing from a checkout.
pub async fn matching_documents(session: &Session, given: &str) -> Result<Vec<Json>, Diagnostic> {
    let Some(pattern) = pattern::translate(given).filter(|_| !is_url(given)) else {
        return documents(session, given).await;
    };
    let base = glob::Pattern::escape(&session.environment.folder().to_string_lossy());
    let paths = glob::glob(&std::path::Path::new(&base).join(pattern).to_string_lossy())
        .map_err(|error| unreadable(given, error.msg))?;
    let paths: Vec<_> = paths.collect::<Result<_, _>>().map_err(|error| unreadable(given, error))?;
    if paths.is_empty() {
        return Err(Diagnostic::error(codes::MANIFEST, format!("no file matches `{given}`")).remedy(
            "check that the files are there: a pattern starts from the program's folder, and `**` is one folder. \
             To delete their objects, take the pattern out",
        ));
    }
    let mut all = Vec::new();
    for path in paths {
        all.extend(documents(session, &path.to_string_lossy()).await?);
    }
    Ok(all)
}

pub fn parse(bytes: &[u8], origin: &str) -> Result<Vec<Json>, Diagnostic> {
    let text = yaml::decode(bytes);
    yaml::read(
        &text.ok_or_else(|| unreadable(origin, "it is not UTF-8 text").remedy("save it as UTF-8"))?,
        origin,
    )
}

/// The contents of an asset, or of the file that a string names.
pub async fn asset(session: &Session, value: &Value) -> Result<Vec<u8>, Diagnostic> {
    match value.unwrapped() {
        Value::Asset(asset) => match &asset.source {
            AssetSource::Text(text) => Ok(text.clone().into()),
            AssetSource::Path(location) | AssetSource::Uri(location) => bytes(session, location).await,
        },
        Value::String(location) => bytes(session, location).await,
        _ => Err(Diagnostic::error(codes::MANIFEST, "a file was expected")
            .remedy("pass an asset, such as a FileAsset")),
    }
}

async fn bytes(session: &Session, location: &str) -> Result<Vec<u8>, Diagnostic> {
    if is_url(location) {
        return download(session, location, None).await;
    }
    let path = session.environment.absolute(location.strip_prefix("file://").unwrap_or(location));
    if tokio::fs::metadata(&path).await.is_ok_and(|file| file.len() > yaml::LARGEST as u64) {
        return Err(yaml::too_large(location));
    }
    tokio::fs::read(&path).await.map_err(|error| unreadable(location, error))
}

pub async fn download(
    session: &Session,
    url: &str,
    login: Option<(&str, &str)>,
) -> Result<Vec<u8>, Diagnostic> {
    let failed = |error| unreadable(url, http::cause(error));
    let client = http::client(&session.environment).map_err(|cause| unreadable(url, cause))?;
    let request = || match login {
        Some((username, password)) => client.get(url).basic_auth(username, Some(password)),
        None => client.get(url),
    };
    let mut response = http::send_retrying(request).await.map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend(chunk);
        if body.len() > yaml::LARGEST {
            return Err(yaml::too_large(url));
        }
    }
    Ok(body)
}

/// Builds a kustomization, from a folder or a git URL.
pub async fn kustomize(session: &Session, directory: &str) -> Result<Vec<Json>, Diagnostic> {
    let mut kubectl = session.environment.command("kubectl");
    kubectl.args(["kustomize", "--load-restrictor=LoadRestrictionsNone"]);
    kubectl.args(session.settings.kustomize_helm.then_some("--enable-helm")).args(["--", directory]);
    yaml::read(&program::run(&mut kubectl, &[], &session.stop).await?, &format!("the output of {directory}"))
}

fn unreadable(location: &str, problem: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::MANIFEST, format!("cannot read {location}: {problem}"))
        .remedy("check the location; a relative path starts from the program's folder")
}
