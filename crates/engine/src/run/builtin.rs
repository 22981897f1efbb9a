//! The resources that touch no cloud, as providers: so they take the same steps as all others.

use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::diff::Diff;
use plumb_core::package::settings_of;
use plumb_core::schema::Schema;
use plumb_core::urn::STACK_REFERENCE;
use plumb_core::{Diagnostic, Package, Properties, PropertyPath, Urn, Value, codes};

use super::neighbours::Neighbours;
use crate::provider::{
    CheckRequest, Checked, ConfigureRequest, CreateRequest, DeleteRequest, DiffRequest, Effect, ObjectState,
    Provider, ProviderError, ProviderResult, ReadRequest, Stored, UpdateRequest,
};

const STASH: &str = "pulumi:index:Stash";

/// Keeps things that exist only in the state.
pub(super) enum Builtin {
    /// Components: any difference of inputs is an update, and outputs come from the program.
    Components,
    /// A provider as a resource. Its inputs are its settings.
    Settings { of: Arc<dyn Provider>, package: Box<Package> },
    /// The package `pulumi`.
    Pulumi(Arc<Neighbours>),
}

/// What reading the stack `name` gives.
pub(super) async fn stack_reference(
    neighbours: &Neighbours,
    given: &Properties,
) -> ProviderResult<Properties> {
    let name = match given.get("name") {
        Some(name) if name.is_unknown() => return Ok(Properties::new()),
        name => name
            .and_then(Value::as_str)
            .ok_or_else(|| ProviderError::refused("a stack reference needs a `name`"))?,
    };
    let outputs = neighbours.outputs(name).await?;
    let secret =
        outputs.iter().filter(|(_, value)| value.contains_secret()).map(|(key, _)| key.as_str().into());
    let secret = Value::Array(secret.collect());
    Ok([
        ("name".into(), name.into()),
        ("secretOutputNames".into(), secret),
        ("outputs".into(), outputs.into()),
    ]
    .into())
}

/// Asks `provider` whether objects that were made under the settings `old` can be reached under `new`.
pub(super) async fn diff_settings(
    provider: &dyn Provider,
    urn: &Urn,
    old: Stored<'_>,
    new: &Properties,
) -> ProviderResult<Diff> {
    let old = Stored { inputs: &settings_of(old.inputs), ..old };
    match provider.diff_config(DiffRequest { urn, old, inputs: &settings_of(new), ignore_changes: &[] }).await
    {
        Err(error) if error.effect == Effect::Unsupported => Ok(Diff::default()),
        answer => answer,
    }
}

impl Builtin {
    async fn outputs(
        &self,
        urn: &Urn,
        inputs: &Properties,
        old: Option<&Properties>,
    ) -> ProviderResult<Properties> {
        match self {
            Self::Components => Ok(old.cloned().unwrap_or_default()),
            Self::Settings { .. } => Ok(settings_of(inputs)),
            Self::Pulumi(neighbours) if urn.type_token() == STACK_REFERENCE => {
                stack_reference(neighbours, inputs).await
            }
            Self::Pulumi(_) => {
                let input = inputs.get("input").cloned().unwrap_or_default();
                let first = old.and_then(|old| old.get("output")).unwrap_or(&input).clone();
                Ok([("input".into(), input), ("output".into(), first)].into())
            }
        }
    }
}

#[async_trait]
impl Provider for Builtin {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        if let Self::Settings { of, .. } = self { of.schema().await } else { None }
    }

    fn reads_are_conclusive(&self) -> bool {
        if let Self::Settings { of, .. } = self { of.reads_are_conclusive() } else { true }
    }

    async fn configure(&self, _: ConfigureRequest<'_>) -> ProviderResult<()> {
        Ok(())
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let mut checked = Checked { inputs: request.inputs.clone(), failures: Vec::new() };
        match (self, request.urn.type_token()) {
            (Self::Settings { of, package }, _) => {
                let (old_inputs, inputs) = (&settings_of(request.old_inputs), &settings_of(request.inputs));
                match of.check_config(CheckRequest { old_inputs, inputs, ..request }).await {
                    Err(error) if error.effect == Effect::Unsupported => {}
                    answer => checked = answer?,
                }
                package.store(&mut checked.inputs);
            }
            (Self::Components, _) | (_, STACK_REFERENCE | STASH) => {}
            (Self::Pulumi(_), other) => {
                let message = format!("the package `pulumi` has no resource type {other}");
                checked.failures.push(Diagnostic::error(codes::INVALID_REGISTRATION, message));
            }
        }
        Ok(checked)
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let DiffRequest { urn, old, inputs, .. } = request;
        match self {
            Self::Settings { of, .. } => {
                let diff = diff_settings(&**of, urn, old, inputs).await?;
                Ok(plumb_core::decide::complete(diff, &settings_of(old.inputs), &settings_of(inputs)))
            }
            Self::Components => Ok(Diff::default()),
            Self::Pulumi(_) => {
                Ok(Diff::of_inputs(old.inputs, inputs, |path| *path == PropertyPath::root("name")))
            }
        }
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        let has_id = !request.preview && !matches!(self, Self::Components);
        let id = if has_id { uuid::Uuid::new_v4().to_string() } else { String::new() };
        Ok(ObjectState {
            id,
            outputs: self.outputs(request.urn, request.inputs, None).await?,
            ..Default::default()
        })
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        let Stored { id, inputs, outputs } = request.known;
        if inputs.is_empty() {
            return Err(ProviderError::unsupported(&format!("importing a {}", request.urn.type_token())));
        }
        let outputs = self.outputs(request.urn, inputs, Some(outputs)).await?;
        Ok(Some(ObjectState { id: id.to_owned(), outputs, ..Default::default() }))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        let outputs = self.outputs(request.urn, request.inputs, Some(request.old.outputs)).await?;
        Ok(ObjectState { outputs, ..Default::default() })
    }

    async fn delete(&self, _: DeleteRequest<'_>) -> ProviderResult<()> {
        Ok(())
    }
}
