//! `renderYamlToDirectory`: objects become files, under the names that Pulumi's provider gives them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use plumb_core::{Diagnostic, Properties, Value};
use plumb_engine::provider::{ObjectState, ProviderResult, UpdateRequest};
use serde_json::Value as Json;

use super::{Objects, preview};
use crate::codes;
use crate::manifests::yaml;
use crate::rules::names::{Id, Kind};
use crate::rules::state;

impl Objects<'_> {
    pub(super) fn render(
        &self,
        folder: &Path,
        inputs: &Properties,
        preview: bool,
    ) -> ProviderResult<ObjectState> {
        let object = state::to_object(inputs);
        let path = path_of(folder, &object);
        if inputs.values().any(Value::contains_secret) {
            self.session.notice(self.urn, format!("{} holds a secret in the clear", path.display()));
        }
        if preview {
            return Ok(preview::echo(inputs));
        }
        let text = yaml::write(&object)?;
        fs_err::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs_err::write(&path, text))
            .map_err(failed)?;
        Ok(self.state(object, inputs, &Properties::new(), Some(crate::rules::managers::CREATOR)))
    }

    /// A file's name holds the API version, which an update may change.
    pub(super) fn remove_renamed_file(
        &self,
        folder: &Path,
        request: UpdateRequest<'_>,
    ) -> ProviderResult<()> {
        let [old, new] =
            [request.old.inputs, request.inputs].map(|inputs| path_of(folder, &state::revealed(inputs)));
        if old == new || request.preview { Ok(()) } else { remove(folder, request.old.inputs) }
    }
}

pub fn remove(folder: &Path, inputs: &Properties) -> ProviderResult<()> {
    match fs_err::remove_file(path_of(folder, &state::revealed(inputs))) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(error).into()),
        _ => Ok(()),
    }
}

pub fn unnamed(object: &Json) -> Option<Diagnostic> {
    let unnamed = object["metadata"].is_object() && Id::of(object).name.is_empty();
    let failure = Diagnostic::error(codes::INVALID_OBJECT, "a rendered object cannot use `generateName`");
    unnamed.then(|| failure.remedy("set `metadata.name`, or leave both out"))
}

/// The folders sort so that `kubectl apply -R` meets definitions first.
fn path_of(folder: &Path, object: &Json) -> PathBuf {
    let (kind, id) = (Kind::of(object), Id::of(object));
    let stage = if kind.is("CustomResourceDefinition") { "0-crd" } else { "1-manifest" };
    let namespace = id.namespace.as_deref().unwrap_or("default");
    let name = format!(
        "{}-{}-{namespace}-{}.yaml",
        kind.api_version().replace(':', "_"),
        kind.name.to_lowercase(),
        id.name
    );
    folder.join(stage).join(name.replace('/', "_"))
}

fn failed(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(codes::MANIFEST, error.to_string())
        .remedy("check the folder in `renderYamlToDirectory`")
}
