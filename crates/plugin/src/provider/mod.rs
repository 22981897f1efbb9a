//! A Pulumi provider plugin, behind the engine's [`Provider`] trait.

mod components;
mod connection;
mod diff;
mod errors;
mod expected;
mod extras;
mod launch;
mod restore;
mod schema;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::diff::Diff;
use plumb_core::package::Parameterization;
use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::value::{contains_unknown, inherit_secrecy};
use plumb_core::{CollectMap, Diagnostic, Package, Properties, Urn, Value};
use plumb_engine::monitor::{Kind, Registration};
use plumb_engine::provider::{
    Autonaming, CheckRequest, Checked, ConfigureRequest, ConstructRequest, Constructed, CreateRequest,
    DeleteRequest, DiffRequest, Effect, Identity, ObjectState, ProviderResult, ReadRequest, Stored, Traced,
    UpdateRequest,
};
use plumb_engine::view::ViewSource;
use plumb_engine::{Monitor, Provider, ProviderError};
use plumb_proto::autonaming::Mode;
use plumb_proto::{self as pb};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use self::connection::{Abilities, Connection, if_supported};
pub use self::diff::decode as decode_diff;
pub use self::expected::Expected;
use self::launch::Started;
pub use self::launch::dynamic_runtime;
use self::restore::restore;
use self::schema::CacheEntry;
use crate::server::Server;
use crate::wire::value::{Encoder, check_bytes, decode_properties};

struct PluginProvider {
    connection: Connection,
    monitor: Mutex<Arc<dyn Monitor>>,
    /// Where the plugin registers resources, once it has been asked for a component or a method.
    monitor_server: OnceCell<Server>,
    project_root: PathBuf,
    shares_objects: bool,
    greeting: Option<Abilities>,
    /// `None` inside if the settings are unknown in this preview. The plugin is then not configured, nor called.
    configured: OnceLock<Option<Abilities>>,
    schema_request: pb::GetSchemaRequest,
    cache: Option<CacheEntry>,
    schema: OnceCell<Option<Arc<dyn Schema>>>,
    extensions: tokio::sync::Mutex<Vec<Arc<Parameterization>>>,
}

impl PluginProvider {
    fn new(
        package: &Package,
        started: Started,
        cache: Option<CacheEntry>,
        monitor: &Arc<dyn Monitor>,
        project_root: &Path,
    ) -> Self {
        Self {
            connection: started.connection,
            monitor: Mutex::new(monitor.clone()),
            monitor_server: OnceCell::new(),
            project_root: project_root.to_owned(),
            // What these make exists only in the state.
            shares_objects: !matches!(package.name(), "random" | "tls" | "command"),
            greeting: started.abilities,
            configured: OnceLock::new(),
            schema_request: started.schema_request,
            cache,
            schema: OnceCell::new_with(dynamic_runtime(&package.plugin).map(|_| None)),
            extensions: Default::default(),
        }
    }

    fn monitor(&self) -> Arc<dyn Monitor> {
        self.monitor.lock().clone()
    }

    async fn monitor_address(&self) -> Result<&str, Diagnostic> {
        let log = self.connection.server.log.clone();
        let serve = async || Server::for_monitor(log, self.monitor(), &self.project_root);
        Ok(&self.monitor_server.get_or_try_init(serve).await?.address)
    }

    fn abilities(&self) -> Option<Abilities> {
        self.configured.get().copied().unwrap_or(Some(self.greeting.unwrap_or(Abilities::NONE)))
    }

    fn check_bytes(&self, values: &Properties) -> Result<(), Diagnostic> {
        check_bytes(values, self.greeting.is_some_and(|abilities| abilities.bytes), "the provider")
    }

    /// The encoder for a create, update or delete, or the outputs that a preview must make do with.
    fn encoder_for_change(
        &self,
        preview: bool,
        inputs: &Properties,
    ) -> Result<Encoder, ProviderResult<ObjectState>> {
        match self.abilities() {
            Some(abilities) if abilities.preview || !preview => Ok(abilities.encoder),
            Some(_) => Err(Ok(ObjectState { outputs: inputs.clone(), ..ObjectState::default() })),
            None if preview => Err(Ok(ObjectState::default())),
            None => Err(Err(unknown_settings())),
        }
    }

    async fn index_schema(&self) -> Result<Option<SchemaIndex>, Diagnostic> {
        let cache = self.cache.clone();
        if let Ok(Some(stored)) = spawn_blocking(move || cache?.load()).await {
            return Ok(stored);
        }
        // A plugin that cannot answer will say so again when it matters.
        let Ok(json) = if_supported(self.schema_json().await) else { return Ok(None) };
        let cache = self.cache.clone();
        let index = move || {
            let index =
                json.filter(|json| !json.is_empty()).map(|json| SchemaIndex::build(&json)).transpose()?;
            // A cache that cannot be written only costs time.
            cache.map(|cache| cache.store(index.as_ref()));
            Ok(index)
        };
        spawn_blocking(index).await.unwrap_or(Ok(None))
    }
}

fn unknown_settings() -> ProviderError {
    ProviderError::refused("the provider's settings hold a value that is not known yet")
}

fn seconds(timeout: Option<Duration>) -> f64 {
    timeout.unwrap_or_default().as_secs_f64()
}

fn check_request(request: CheckRequest<'_>, abilities: Abilities) -> pb::CheckRequest {
    let autonaming = request.autonaming.filter(|_| abilities.autonaming).map(|autonaming| match autonaming {
        Autonaming::Propose(name) => (name.clone(), Mode::Propose),
        Autonaming::Enforce(name) => (name.clone(), Mode::Enforce),
        Autonaming::Disable => (String::new(), Mode::Disable),
    });
    pb::CheckRequest {
        urn: request.urn.to_string(),
        name: request.urn.name().to_owned(),
        r#type: request.urn.type_token().to_owned(),
        olds: abilities.encoder.properties(request.old_inputs),
        news: abilities.encoder.properties(request.inputs),
        random_seed: request.seed.to_vec(),
        autonaming: autonaming
            .map(|(proposed_name, mode)| pb::Autonaming { proposed_name, mode: mode.into() }),
    }
}

/// A provider that has no such call, or that returns no inputs, takes them as they are.
fn checked(
    answer: Option<pb::CheckResponse>,
    given: &Properties,
    encoder: Encoder,
) -> ProviderResult<Checked> {
    let answer = answer.unwrap_or_default();
    let mut inputs = if answer.inputs.is_some() { decode_properties(answer.inputs)? } else { given.clone() };
    if !encoder.secrets {
        inherit_secrecy(&mut inputs, given);
    }
    Ok(Checked { inputs, failures: answer.failures.into_iter().map(errors::check_failure).collect() })
}

/// Reads the object that a call answered with, whole or partly made.
fn object(
    answer: ProviderResult<pb::ReadResponse>,
    encoder: Encoder,
    sent: &[&Properties],
) -> ProviderResult<ObjectState> {
    let wire = answer.map_err(|mut error| {
        if let Effect::Partial(partial) = &mut error.effect {
            restore(&mut partial.state, encoder, sent);
        }
        error
    })?;
    // The call took effect, even if its answer cannot be read.
    let decode = |wire| {
        decode_properties(wire).map_err(|diagnostic| ProviderError { effect: Effect::Unknown, diagnostic })
    };
    let mut state = ObjectState {
        id: wire.id,
        outputs: decode(wire.properties)?,
        inputs: wire.inputs.map(|inputs| decode(Some(inputs))).transpose()?,
        refresh_before_update: wire.refresh_before_update,
    };
    restore(&mut state, encoder, sent);
    Ok(state)
}

#[async_trait]
impl Provider for PluginProvider {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        let index = async || {
            let index = self.index_schema().await.map_err(|warning| self.monitor().events().report(warning));
            Some(Arc::new(index.ok()??) as Arc<dyn Schema>)
        };
        self.schema.get_or_init(index).await.clone()
    }

    async fn schema_json(&self) -> ProviderResult<String> {
        self.connection.schema(self.schema_request.clone()).await
    }

    async fn check_config(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        self.check_bytes(request.inputs)?;
        let outcome = self.connection.client().check_config(check_request(request, Abilities::NONE)).await;
        checked(if_supported(self.connection.answer(outcome).await)?, request.inputs, Encoder::PLAIN)
    }

    async fn diff_config(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let outcome = self.connection.client().diff_config(diff::encode(request, Encoder::PLAIN)).await;
        Ok(if_supported(self.connection.answer(outcome).await)?.map(diff::decode).unwrap_or_default())
    }

    async fn configure(&self, request: ConfigureRequest<'_>) -> ProviderResult<()> {
        if contains_unknown(request.settings) {
            self.configured.get_or_init(|| None);
            return Ok(());
        }
        let urn = &request.reference.urn;
        // Older providers read their settings only from here, as text.
        let variables = request.settings.iter().filter(|(key, _)| *key != "version").map(|(key, value)| {
            let text = value.as_str().map_or_else(|| value.to_revealed_json().to_string(), str::to_owned);
            (format!("{}:config:{key}", request.reference.package()), text)
        });
        let wire = pb::ConfigureRequest {
            variables: variables.collect_map(),
            args: Encoder::MARKED.properties(request.settings),
            accept_secrets: true,
            accept_resources: true,
            sends_old_inputs: true,
            sends_old_inputs_to_delete: true,
            id: Some(request.reference.id.to_string()),
            urn: Some(urn.to_string()),
            name: Some(urn.name().to_owned()),
            r#type: Some(urn.type_token().to_owned()),
        };
        let answer = self.connection.answer(self.connection.client().configure(wire).await).await?;
        self.configured.get_or_init(|| Some(self.greeting.unwrap_or(answer.into())));
        Ok(())
    }

    async fn extend(&self, extension: &Arc<Parameterization>) -> ProviderResult<()> {
        self.add_extension(extension).await
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        self.check_bytes(request.inputs)?;
        let Some(abilities) = self.abilities() else { return checked(None, request.inputs, Encoder::MARKED) };
        let outcome = self.connection.client().check(check_request(request, abilities)).await;
        checked(Some(self.connection.answer(outcome).await?), request.inputs, abilities.encoder)
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let Some(abilities) = self.abilities() else { return Ok(Diff::default()) };
        let outcome =
            self.connection.client().diff(diff::encode(request, abilities.encoder.hashes_only())).await;
        self.connection.answer(outcome).await.map(diff::decode)
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        let encoder = match self.encoder_for_change(request.preview, request.inputs) {
            Ok(encoder) => encoder,
            Err(outcome) => return outcome,
        };
        let wire = |resource_status_address, resource_status_token| pb::CreateRequest {
            resource_status_address,
            resource_status_token,
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            properties: encoder.properties(request.inputs),
            timeout: seconds(request.timeout),
            preview: request.preview,
        };
        let call =
            |address, token| async move { self.connection.client().create(wire(address, token)).await };
        let answer =
            self.connection.answer(self.with_views(request.urn, ViewSource::Change, call).await).await;
        let answer = answer.map(|pb::CreateResponse { id, properties, refresh_before_update }| {
            pb::ReadResponse { id, properties, inputs: None, refresh_before_update }
        });
        object(answer, encoder, &[request.inputs])
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        let known = request.known;
        let Some(Abilities { encoder, .. }) = self.abilities() else {
            let (id, outputs) = (known.id.to_owned(), known.outputs.clone());
            return Ok(Some(ObjectState { id, outputs, ..ObjectState::default() }));
        };
        // Providers tell an import from a refresh by what is absent.
        let if_any = |properties: &Properties| {
            encoder.hashes_only().properties(properties).filter(|_| !properties.is_empty())
        };
        let wire = |resource_status_address, resource_status_token| pb::ReadRequest {
            resource_status_address,
            resource_status_token,
            old_views: self.old_views(request.urn, known.id, encoder),
            id: known.id.to_owned(),
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            properties: encoder.hashes_only().properties(known.outputs),
            inputs: if_any(known.inputs),
            timeout: seconds(request.timeout),
        };
        let call = |address, token| async move { self.connection.client().read(wire(address, token)).await };
        let answer = self.connection.answer(self.with_views(request.urn, ViewSource::Read, call).await).await;
        Ok(Some(object(answer, encoder, &[known.inputs, known.outputs])?)
            .filter(|state| !state.id.is_empty()))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        let encoder = match self.encoder_for_change(request.preview, request.inputs) {
            Ok(encoder) => encoder,
            Err(outcome) => return outcome,
        };
        let wire = |resource_status_address, resource_status_token| pb::UpdateRequest {
            resource_status_address,
            resource_status_token,
            old_views: self.old_views(request.urn, request.old.id, encoder),
            id: request.old.id.to_owned(),
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            olds: encoder.hashes_only().properties(request.old.outputs),
            old_inputs: encoder.hashes_only().properties(request.old.inputs),
            news: encoder.properties(request.inputs),
            timeout: seconds(request.timeout),
            ignore_changes: request.ignore_changes.to_vec(),
            preview: request.preview,
        };
        let call =
            |address, token| async move { self.connection.client().update(wire(address, token)).await };
        let answer =
            self.connection.answer(self.with_views(request.urn, ViewSource::Change, call).await).await;
        let answer = answer.map(|pb::UpdateResponse { properties, refresh_before_update }| {
            pb::ReadResponse { properties, refresh_before_update, ..Default::default() }
        });
        // A partial failure reports the old values, which were secret if the old inputs were.
        let sent = [request.inputs, request.old.inputs];
        let sent = if answer.is_ok() { &sent[..1] } else { &sent };
        object(answer, encoder, sent)
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        let encoder = self.abilities().ok_or_else(unknown_settings)?.encoder.hashes_only();
        let wire = |resource_status_address, resource_status_token| pb::DeleteRequest {
            resource_status_address,
            resource_status_token,
            old_views: self.old_views(request.urn, request.old.id, encoder),
            id: request.old.id.to_owned(),
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            properties: encoder.properties(request.old.outputs),
            old_inputs: encoder.properties(request.old.inputs),
            timeout: seconds(request.timeout),
        };
        let call =
            |address, token| async move { self.connection.client().delete(wire(address, token)).await };
        let answer =
            self.connection.answer(self.with_views(request.urn, ViewSource::Change, call).await).await;
        object(
            answer.map(|_| pb::ReadResponse::default()),
            encoder,
            &[request.old.inputs, request.old.outputs],
        )
        .map(drop)
    }

    fn identity(&self, _: &Urn, _: Stored<'_>) -> Identity {
        if self.shares_objects { Identity::Unknown } else { Identity::Unshared }
    }

    async fn invoke(&self, token: &str, arguments: &Properties) -> ProviderResult<Option<Properties>> {
        let Some(Abilities { encoder, .. }) = self.abilities() else { return Ok(None) };
        self.check_bytes(arguments)?;
        let preview = self.monitor().info().preview;
        let wire = pb::InvokeRequest { tok: token.to_owned(), args: encoder.properties(arguments), preview };
        let answer = self.connection.answer(self.connection.client().invoke(wire).await).await?;
        errors::refuse_arguments(answer.failures)?;
        let mut result = decode_properties(answer.r#return)?;
        if !encoder.secrets && arguments.values().any(Value::contains_secret) {
            result.values_mut().for_each(|value| *value = Value::secret(std::mem::take(value)));
        }
        Ok(Some(result))
    }

    async fn call(&self, token: &str, arguments: Traced) -> ProviderResult<Traced> {
        let Some(Abilities { outputs, .. }) = self.abilities() else { return Ok(Traced::default()) };
        self.check_bytes(&arguments.values)?;
        let (encoder, address) = (Encoder { outputs, ..Encoder::MARKED }, self.monitor_address().await?);
        let _building = self.connection.server.log.building(token.rsplit_once('/').unwrap_or_default().0);
        let wire = components::call_request(token, &arguments, encoder, self.monitor().info(), address);
        let answer = self.connection.answer(self.connection.client().call(wire).await).await?;
        errors::refuse_arguments(answer.failures)?;
        Ok(components::decode_traced(answer.r#return, answer.return_dependencies)?)
    }

    async fn construct(&self, request: ConstructRequest) -> ProviderResult<Constructed> {
        let Some(Abilities { encoder, outputs, .. }) = self.abilities() else {
            let component = Registration::new(Kind::Component, request.type_token, request.name);
            let registered =
                self.monitor().register(Registration { parent: request.parent, ..component }).await;
            let urn =
                registered.map_err(|_| ProviderError::refused("the component could not be registered"))?.urn;
            return Ok(Constructed { urn, outputs: Traced::default() });
        };
        if !encoder.secrets {
            return Err(ProviderError::refused(
                "the provider cannot keep secrets, so it may not build components",
            ));
        }
        self.check_bytes(&request.inputs)?;
        let (address, component) = (self.monitor_address().await?, request.type_token.clone());
        let _building = self.connection.server.log.building(&component);
        let wire = components::construct_request(
            request,
            Encoder { outputs, ..encoder },
            self.monitor().info(),
            address,
        );
        let answer = self.connection.answer(self.connection.client().construct(wire).await).await?;
        let outputs = components::decode_traced(answer.state, answer.state_dependencies)?;
        Ok(Constructed { urn: answer.urn.parse()?, outputs })
    }

    /// One that has run components holds a program's state, which was that of a preview.
    fn outlasts_preview(&self) -> bool {
        !self.monitor_server.initialized()
    }

    fn join(&self, monitor: &Arc<dyn Monitor>) {
        *self.monitor.lock() = monitor.clone();
    }

    async fn close(&self) {
        self.connection.close().await;
        self.monitor_server.get().inspect(|server| server.refuse_requests());
    }
}
