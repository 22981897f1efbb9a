//! A Terraform provider as the engine's [`Provider`].

mod calls;
mod change;
mod check;
mod identity;
mod messages;
mod reach;
mod read;
mod timeouts;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use plumb_core::diff::Diff;
use plumb_core::schema::Schema;
use plumb_core::value::contains_unknown;
use plumb_core::{Diagnostic, Package, Properties, Urn};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, CreateRequest, DeleteRequest, DiffRequest, Identity,
    ObjectState, ProviderResult, ReadRequest, Stored, UpdateRequest,
};
use plumb_engine::{Events, Provider};
use tokio::sync::{OnceCell, RwLock};

use self::calls::Calls;
use self::messages::Messages;
use crate::ForeignObjects;
use crate::convert::{Reach, settings_to_cty};
use crate::plugin::{Binary, Client, Method};
use crate::schema::index::IndexFile;
use crate::schema::{Catalog, Kind};
use crate::wire::{self, Empty};

pub struct TerraformProvider {
    package: Package,
    catalog: Arc<Catalog>,
    binary: Binary,
    client: OnceCell<Result<Client, Diagnostic>>,
    messages: Messages,
    settings: OnceLock<Properties>,
    reach: OnceCell<Option<Reach>>,
    /// The settings hold unknowns, so this preview must do without the provider's service.
    is_offline: AtomicBool,
    /// Shared by the calls that change objects, which an interrupt must let finish.
    changing: RwLock<()>,
    foreign: ForeignObjects,
}

impl TerraformProvider {
    /// Starts the binary only if `indexes` does not hold its schemas yet.
    pub async fn open(
        package: &Package,
        binary: Binary,
        indexes: &Path,
        wanted: impl Fn(&str) -> bool,
        events: &Events,
    ) -> Result<Self, Diagnostic> {
        let index = IndexFile::of(&binary.path, indexes).map_err(|error| binary.did_not_start(error))?;
        let (client, (protocol, schemas)) = match index.load() {
            Some(indexed) => (None, indexed),
            None => {
                let client = binary.start().await?;
                let (protocol, schemas) = (client.protocol, ask_for_schemas(&client, &binary).await?);
                // Without an index, the next run is only slower.
                index.save(protocol, &schemas).ok();
                (Some(Ok(client)), (protocol, schemas))
            }
        };
        Ok(Self {
            package: package.clone(),
            catalog: Arc::new(Catalog::new(package.name(), protocol, &schemas, wanted)),
            binary,
            client: OnceCell::new_with(client),
            messages: Messages::new(events),
            settings: OnceLock::new(),
            reach: OnceCell::new(),
            is_offline: AtomicBool::new(false),
            changing: RwLock::new(()),
            foreign: ForeignObjects::default(),
        })
    }

    pub fn expecting(self, foreign: ForeignObjects) -> Self {
        Self { foreign, ..self }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    async fn client(&self) -> Result<&Client, Diagnostic> {
        let start = || async {
            let client = self.binary.start().await?;
            // Older providers set themselves up in this call.
            if !self.catalog.capabilities.get_provider_schema_optional {
                ask_for_schemas(&client, &self.binary).await?;
            }
            Ok(client)
        };
        self.client.get_or_init(start).await.as_ref().map_err(Clone::clone)
    }

    fn running_client(&self) -> Option<&Client> {
        self.client.get()?.as_ref().ok()
    }

    async fn calls<'a>(&'a self, kind: &'a Kind, urn: Option<&'a Urn>) -> Result<Calls<'a>, Diagnostic> {
        Ok(Calls {
            client: self.client().await?,
            catalog: &self.catalog,
            messages: &self.messages,
            kind,
            urn,
            reach: None,
        })
    }

    async fn resource<'a>(&'a self, urn: &'a Urn) -> Result<Calls<'a>, Diagnostic> {
        self.calls(self.catalog.resource_kind(urn.type_token())?, Some(urn)).await
    }

    /// [`Self::resource`] for calls that reach the object itself.
    async fn object<'a>(&'a self, urn: &'a Urn) -> Result<Calls<'a>, Diagnostic> {
        Ok(Calls { reach: self.reach().await, ..self.resource(urn).await? })
    }

    /// [`Self::object`] for a change, which must hit the object that was stored.
    async fn stored_object<'a>(&'a self, urn: &'a Urn, old: Stored<'_>) -> ProviderResult<Calls<'a>> {
        let calls = self.object(urn).await?;
        if let Some(moved) = self.move_since(calls.kind, old.outputs).await {
            let found = calls.read(ReadRequest { urn, known: old, timeout: None }).await?;
            moved.check(old.outputs, found.as_ref().map(|found| &found.outputs))?;
        }
        Ok(calls)
    }

    fn is_offline(&self) -> bool {
        self.is_offline.load(Ordering::Relaxed)
    }
}

async fn ask_for_schemas(client: &Client, binary: &Binary) -> Result<wire::Schemas, Diagnostic> {
    let schemas: wire::Schemas =
        client.call(Method::GetSchemas, Empty {}).await.map_err(|error| error.diagnostic)?;
    match schemas.diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        Some(error) => Err(binary.did_not_start(messages::text(error))),
        None => Ok(schemas),
    }
}

/// What can be said of an object without its provider.
fn as_given(id: &str, properties: &Properties) -> ObjectState {
    ObjectState { id: id.to_owned(), outputs: properties.clone(), ..ObjectState::default() }
}

#[async_trait]
impl Provider for TerraformProvider {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        Some(self.catalog.clone())
    }

    async fn schema_json(&self) -> ProviderResult<String> {
        Ok(self.catalog.to_pulumi_schema(&self.package)?.to_string())
    }

    async fn check_config(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        self.calls(self.catalog.settings()?, Some(request.urn)).await?.check_settings(request.inputs).await
    }

    /// Terraform's schemas do not say which settings place an object, so no change is a replacement. The engine
    /// keeps the new settings from being trusted about the old objects.
    async fn diff_config(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let ty = &self.catalog.settings()?.ty;
        let meaning = |settings: &Properties| {
            Some((settings_to_cty(ty, settings).ok()?, settings.get("version").cloned()))
        };
        let is_same = meaning(request.inputs).is_some_and(|new| meaning(request.old.inputs) == Some(new));
        Ok(if is_same { Diff::unchanged() } else { Diff::default() })
    }

    async fn configure(&self, request: ConfigureRequest<'_>) -> ProviderResult<()> {
        if contains_unknown(request.settings) {
            self.is_offline.store(true, Ordering::Relaxed);
            return Ok(());
        }
        let calls = self.calls(self.catalog.settings()?, Some(&request.reference.urn)).await?;
        self.settings.get_or_init(|| calls.with_secrets_marked(request.settings));
        calls.configure(request.settings).await
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        self.resource(request.urn).await?.check(request).await
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        if self.is_offline() {
            return Ok(Diff::default());
        }
        self.resource(request.urn).await?.diff(request).await
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        if self.is_offline() && request.preview {
            return Ok(as_given("", request.inputs));
        }
        let _changing = self.changing.read().await;
        let calls =
            if request.preview { self.resource(request.urn).await } else { self.object(request.urn).await };
        calls?.create(request).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        if self.is_offline() {
            return Ok(Some(as_given(request.known.id, request.known.outputs)));
        }
        let (calls, stored) = (self.object(request.urn).await?, request.known.outputs);
        if let Some(object) = self.foreign.get(request.urn).filter(|own| own.address == request.known.id) {
            return calls.take_over(object).await.map(Some);
        }
        let found = calls.read(request).await?;
        if let Some(moved) = self.move_since(calls.kind, stored).await {
            moved.check(stored, found.as_ref().map(|found| &found.outputs))?;
        }
        Ok(found)
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        if self.is_offline() && request.preview {
            return Ok(as_given(request.old.id, request.inputs));
        }
        let _changing = self.changing.read().await;
        match request.preview {
            true => self.resource(request.urn).await?.update(request).await,
            false => self.stored_object(request.urn, request.old).await?.update(request).await,
        }
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        let _changing = self.changing.read().await;
        self.stored_object(request.urn, request.old).await?.delete(request).await
    }

    fn identity(&self, urn: &Urn, object: Stored<'_>) -> Identity {
        let kind = self.catalog.resource_kind(urn.type_token());
        kind.map_or(Identity::Unknown, |kind| identity::identity(&self.binary.name, kind, object))
    }

    async fn invoke(&self, token: &str, arguments: &Properties) -> ProviderResult<Option<Properties>> {
        let kind = self.catalog.data_source_kind(token)?;
        if self.is_offline() || contains_unknown(arguments) {
            return Ok(None);
        }
        self.calls(kind, None).await?.read_data_source(arguments).await.map(Some)
    }

    fn outlasts_preview(&self) -> bool {
        true
    }

    /// A stop reaches every call, and a create that is cut off may never learn its id. So it is sent only while
    /// nothing is being changed.
    async fn cancel(&self) {
        if let (Some(client), Ok(_idle)) = (self.running_client(), self.changing.try_write()) {
            client.stop().await;
        }
    }

    async fn close(&self) {
        if let Some(client) = self.running_client() {
            client.close().await;
        }
    }
}
