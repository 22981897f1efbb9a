//! The `random` package. Its resources exist only in the state, which is written as Pulumi's plugin writes it.

mod draw;
mod plan;
mod seeded;
mod specs;

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use plumb_core::diff::Diff;
use plumb_core::schema::Schema;
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Package, Properties, Urn, Value};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, CreateRequest, DeleteRequest, DiffRequest, Identity,
    ObjectState, ProviderResult, ReadRequest, Search, Stored, UpdateRequest,
};
use plumb_engine::{Monitor, Provider, ProviderError, ProviderHost};

use self::draw::Drawn;
use self::specs::Kind;
pub(crate) use self::specs::PACKAGE;

pub(crate) struct RandomHost;

#[async_trait]
impl ProviderHost for RandomHost {
    async fn launch(&self, _: &Package, _: &Arc<dyn Monitor>) -> Result<Arc<dyn Provider>, Diagnostic> {
        Ok(Arc::new(Random))
    }
}

struct Random;

fn kind_of(urn: &Urn) -> ProviderResult<Kind> {
    Kind::of(urn.type_token()).ok_or_else(|| PACKAGE.lacks(urn.type_token()))
}

fn valid_plan(kind: Kind, inputs: &Properties) -> ProviderResult<Properties> {
    let (plan, faults) = plan::plan(kind, inputs);
    faults.into_iter().next().map_or(Ok(plan), |fault| Err(fault.into()))
}

/// Runs `work` where it holds up no other task: hashing a password takes tens of milliseconds.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> ProviderResult<T> + Send + 'static,
) -> ProviderResult<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ProviderError::refused(error.to_string()))?
}

fn state(kind: Kind, plan: Properties, Drawn { id, results }: Drawn) -> ObjectState {
    // These inputs reappear in the results.
    let echoes_secret =
        ["prefix", "inputs"].iter().any(|name| plan.get(name).is_some_and(Value::contains_secret));
    let mut outputs = plan;
    for (name, value) in results {
        let always_secret = kind.spec().results.iter().any(|field| field.name == name && field.secret);
        outputs.insert(name, if always_secret || echoes_secret { Value::secret(value) } else { value });
    }
    if kind != Kind::Bytes {
        outputs.insert("id".into(), id.as_str().into());
    }
    // Without its version, the plugin would take the state for an ancient one and upgrade it.
    let version = match kind {
        Kind::Password => Some(3),
        Kind::String => Some(2),
        _ => None,
    };
    outputs.extend(
        version.map(|version| ("__meta".into(), format!(r#"{{"schema_version":"{version}"}}"#).into())),
    );
    ObjectState { id, outputs, ..ObjectState::default() }
}

#[async_trait]
impl Provider for Random {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        static SCHEMA: LazyLock<Option<Arc<dyn Schema>>> = LazyLock::new(|| PACKAGE.schema());
        SCHEMA.clone()
    }

    async fn schema_json(&self) -> ProviderResult<String> {
        Ok(PACKAGE.json())
    }

    async fn configure(&self, _: ConfigureRequest<'_>) -> ProviderResult<()> {
        Ok(())
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let (_, failures) = plan::plan(kind_of(request.urn)?, request.inputs);
        Ok(Checked { inputs: request.inputs.clone(), failures })
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        Ok(plan::diff(kind_of(request.urn)?, request.old, request.inputs))
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        let kind = kind_of(request.urn)?;
        let mut plan = valid_plan(kind, request.inputs)?;
        if request.preview {
            for field in kind.spec().results {
                let unknown = if field.secret { Value::secret(Value::Unknown) } else { Value::Unknown };
                plan.insert(field.name.into(), unknown);
            }
            return Ok(ObjectState { outputs: plan, ..ObjectState::default() });
        }
        let create = move || draw::draw(kind, &plan).map(|drawn| state(kind, plan, drawn));
        if kind == Kind::Password { off_thread(create).await } else { create() }
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        let (kind, known) = (kind_of(request.urn)?, request.known);
        if known.outputs.contains_key(kind.spec().results.first().map_or("id", |field| field.name)) {
            let outputs = known.outputs.clone();
            return Ok(Some(ObjectState { id: known.id.to_owned(), outputs, ..ObjectState::default() }));
        }
        let id = known.id.to_owned();
        let (mut inputs, drawn) = off_thread(move || draw::import(kind, &id)).await?;
        let imported = state(kind, valid_plan(kind, &inputs)?, drawn);
        inputs.insert(plan::IMPORTED.into(), true.into());
        Ok(Some(ObjectState { inputs: Some(inputs), ..imported }))
    }

    /// The value stays, and the outputs repeat the new settings.
    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        let kind = kind_of(request.urn)?;
        let mut outputs = request.old.outputs.clone();
        outputs.retain(|name, _| kind.spec().inputs().all(|field| field.name != name));
        outputs.extend(valid_plan(kind, request.inputs)?);
        inherit_secrecy(&mut outputs, request.inputs);
        Ok(ObjectState { id: request.old.id.to_owned(), outputs, ..ObjectState::default() })
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        kind_of(request.urn).map(drop)
    }

    /// An id is a placeholder, or a value that another resource may have drawn too.
    fn identity(&self, _: &Urn, _: Stored<'_>) -> Identity {
        Identity::Unshared
    }

    fn reads_are_conclusive(&self) -> bool {
        true
    }

    fn import_id_is_secret(&self, type_token: &str) -> bool {
        matches!(Kind::of(type_token), Some(Kind::Password | Kind::Bytes))
    }

    async fn search(&self, urn: &Urn, _: &Properties) -> ProviderResult<Search> {
        kind_of(urn).map(|_| Search::Absent)
    }
}
