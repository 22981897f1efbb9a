//! Manifests, kustomizations and charts, whose objects become resources of their own.
//!
//! The older SDK classes call a function and register the objects themselves. The newer ones are components
//! that the provider fills.

pub mod arguments;
mod component;
pub mod handed_out;
mod pattern;
mod scalar;
pub mod secrecy;
pub mod sources;
pub mod yaml;

use std::collections::HashMap;

use plumb_core::value::contains_unknown;
use plumb_core::{Properties, Value};
use plumb_engine::ProviderError;
use plumb_engine::provider::ProviderResult;
use serde_json::Value as Json;

use self::arguments::Arguments;
pub use self::component::{COMPONENTS, construct};
use crate::helm::components;
use crate::rules::names::{Id, Kind};
use crate::rules::{remove, text};
use crate::session::{Session, Target};

pub async fn invoke(
    session: &Session,
    token: &str,
    given: &Properties,
) -> ProviderResult<Option<Properties>> {
    if contains_unknown(given) {
        return Ok(None);
    }
    let arguments = Arguments(given);
    let (mut objects, namespace) = match token {
        "kubernetes:yaml:decode" => {
            let objects = yaml::read(arguments.text("text").unwrap_or_default(), "the manifest")?;
            (objects, arguments.text("defaultNamespace").map(String::from))
        }
        "kubernetes:kustomize:directory" => {
            (sources::kustomize(session, arguments.required("directory")?).await?, None)
        }
        "kubernetes:helm:template" => {
            match components::for_v3(session, arguments.required("jsonOpts")?).await {
                // The chart may ask for something that only the real cluster has.
                Err(_) if matches!(session.target, Target::Unknown) => return Ok(None),
                rendered => rendered?,
            }
        }
        _ => return Err(ProviderError::unsupported(&format!("the function {token}"))),
    };
    objects.retain(is_object);
    let default = namespace.as_deref().or(session.default_namespace()).unwrap_or("default");
    objects.iter().for_each(|object| session.helm.wanted.add_child(object, default));
    session.helm.handed_out.add_objects(&flatten(objects.clone()));
    if let Some(namespace) = namespace {
        fill_namespaces(session, &mut objects, &namespace, true).await?;
    }
    Ok(Some(Properties::from([("result".into(), Value::from(Json::from(objects)))])))
}

fn is_object(document: &Json) -> bool {
    !text(&document["apiVersion"]).is_empty() && !text(&document["kind"]).is_empty()
}

/// Puts the items of each list in its place.
pub fn flatten(documents: Vec<Json>) -> Vec<Json> {
    let expand = |mut document: Json| match text(&document["kind"]).ends_with("List")
        && document.get("items").is_some()
    {
        true => flatten(
            remove(&mut document, "/items")
                .and_then(|items| serde_json::from_value(items).ok())
                .unwrap_or_default(),
        ),
        false => vec![document],
    };
    documents.into_iter().flat_map(expand).collect()
}

/// `if_unknown` says what to do for a kind that nothing defines yet.
///
/// The namespace is part of a resource's name, so a definition among `objects` counts as if it were applied.
async fn fill_namespaces(
    session: &Session,
    objects: &mut [Json],
    namespace: &str,
    if_unknown: bool,
) -> ProviderResult<()> {
    objects.iter().for_each(|object| session.learn(object, false));
    let mut scopes = HashMap::new();
    for object in objects
        .iter_mut()
        .filter(|object| object["metadata"].is_object() && Id::of(object).namespace.is_none())
    {
        let kind = Kind::of(object);
        let namespaced = match scopes.get(&kind) {
            Some(known) => *known,
            None => session.is_namespaced(&kind).await?.unwrap_or(if_unknown),
        };
        scopes.insert(kind, namespaced);
        if namespaced {
            object["metadata"]["namespace"] = namespace.into();
        }
    }
    Ok(())
}
