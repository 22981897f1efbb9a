//! A built-in provider, backed by the Pulumi plugin of its package for what it lacks.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use plumb_core::diff::Diff;
use plumb_core::guard::fields::unknown_fields;
use plumb_core::package::Parameterization;
use plumb_core::schema::Schema;
use plumb_core::urn::package_of;
use plumb_core::{Package, Properties, ProviderRef, Urn};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, ConstructRequest, Constructed, CreateRequest, DeleteRequest,
    DiffRequest, Effect, Identity, ObjectState, ProviderResult, ReadRequest, Search, Stored, Traced,
    UpdateRequest,
};
use plumb_engine::{Monitor, Provider, ProviderError, ProviderHost};
use tokio::sync::OnceCell;

pub(crate) struct WithFallback {
    built_in: Arc<dyn Provider>,
    host: Arc<dyn ProviderHost>,
    package: Package,
    /// The program asks for a later release than the built-in provider follows, which may have more inputs.
    is_newer: bool,
    /// Weak, since the monitor owns its providers.
    monitor: Weak<dyn Monitor>,
    configuration: OnceLock<(ProviderRef, Properties)>,
    /// A failure is kept too, so that a missing plugin is looked for once.
    plugin: OnceCell<ProviderResult<Arc<dyn Provider>>>,
}

impl WithFallback {
    pub(crate) fn new(
        built_in: Arc<dyn Provider>,
        host: Arc<dyn ProviderHost>,
        package: Package,
        is_newer: bool,
        monitor: &Arc<dyn Monitor>,
    ) -> Self {
        let monitor = Arc::downgrade(monitor);
        Self {
            built_in,
            host,
            package,
            is_newer,
            monitor,
            configuration: OnceLock::new(),
            plugin: OnceCell::new(),
        }
    }

    /// The plugin, which the first call starts and configures. `lack` says why it is wanted.
    async fn plugin(&self, lack: &ProviderError) -> ProviderResult<&Arc<dyn Provider>> {
        self.plugin.get_or_init(|| self.start()).await.as_ref().map_err(|error| {
            let reason = format!("the plugin is needed because, as built into Plumb, {}", lack.diagnostic);
            // Whatever went wrong in starting it, the call itself was never made.
            error.diagnostic.clone().note(reason).into()
        })
    }

    async fn start(&self) -> ProviderResult<Arc<dyn Provider>> {
        let monitor = self.monitor.upgrade().ok_or_else(|| ProviderError::refused("the run is over"))?;
        let plugin = self.host.launch(&self.package, &monitor).await?;
        if let Some((reference, settings)) = self.configuration.get()
            && let Err(error) = plugin.configure(ConfigureRequest { reference, settings }).await
        {
            plugin.close().await;
            return Err(error);
        }
        Ok(plugin)
    }

    /// Refuses, in favour of the plugin, a resource of an extension package, or with an input that only a later
    /// release has.
    async fn serves(&self, urn: &Urn, inputs: &Properties) -> ProviderResult<()> {
        if self.plugin.initialized() && package_of(urn.type_token()) != self.package.name() {
            return Err(ProviderError::unsupported(&format!("the type {}", urn.type_token())));
        }
        let schema = if self.is_newer { self.built_in.schema().await } else { None };
        let strays =
            schema.and_then(|it| Some(unknown_fields(&*it, &it.resource(urn.type_token())?.inputs, inputs)));
        match strays.unwrap_or_default().first() {
            Some(stray) => Err(ProviderError::unsupported(&format!("the input `{}`", stray.path))),
            None => Ok(()),
        }
    }

    fn both(&self) -> impl Iterator<Item = &Arc<dyn Provider>> {
        [&self.built_in].into_iter().chain(self.plugin.get().and_then(|started| started.as_ref().ok()))
    }
}

/// Makes a call on the built-in provider and, if that does not support it, on the plugin.
macro_rules! either {
    ($self:ident.$method:ident($($argument:expr),*) $(, $urn:expr, $inputs:expr)?) => {
        match async {
            $($self.serves($urn, $inputs).await?;)?
            $self.built_in.$method($($argument),*).await
        }
        .await
        {
            Err(lack) if lack.effect == Effect::Unsupported => {
                $self.plugin(&lack).await?.$method($($argument),*).await
            }
            answer => answer,
        }
    };
}

#[async_trait]
impl Provider for WithFallback {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        self.built_in.schema().await
    }

    async fn schema_json(&self) -> ProviderResult<String> {
        either!(self.schema_json())
    }

    async fn check_config(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        self.built_in.check_config(request).await
    }

    async fn diff_config(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        self.built_in.diff_config(request).await
    }

    async fn configure(&self, request: ConfigureRequest<'_>) -> ProviderResult<()> {
        self.configuration.get_or_init(|| (request.reference.clone(), request.settings.clone()));
        self.built_in.configure(request).await
    }

    async fn extend(&self, extension: &Arc<Parameterization>) -> ProviderResult<()> {
        either!(self.extend(extension))
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        either!(self.check(request), request.urn, request.inputs)
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        either!(self.diff(request), request.urn, request.inputs)
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        either!(self.create(request), request.urn, request.inputs)
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        either!(self.read(request), request.urn, request.known.inputs)
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        either!(self.update(request), request.urn, request.inputs)
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        either!(self.delete(request), request.urn, request.old.inputs)
    }

    fn identity(&self, urn: &Urn, object: Stored<'_>) -> Identity {
        self.built_in.identity(urn, object)
    }

    fn reads_are_conclusive(&self) -> bool {
        self.both().all(|provider| provider.reads_are_conclusive())
    }

    async fn rehearse(&self, request: DiffRequest<'_>) -> ProviderResult<()> {
        either!(self.rehearse(request), request.urn, request.inputs)
    }

    fn adopts_in_create(&self) -> bool {
        self.built_in.adopts_in_create()
    }

    fn as_declared(&self, urn: &Urn, stored: &Properties, declared: &Properties) -> Option<Properties> {
        self.built_in.as_declared(urn, stored, declared)
    }

    fn is_taken_over(&self, urn: &Urn, old: Stored<'_>) -> bool {
        self.built_in.is_taken_over(urn, old)
    }

    fn import_id_is_secret(&self, type_token: &str) -> bool {
        self.built_in.import_id_is_secret(type_token)
    }

    async fn search(&self, urn: &Urn, inputs: &Properties) -> ProviderResult<Search> {
        either!(self.search(urn, inputs), urn, inputs)
    }

    async fn invoke(&self, token: &str, arguments: &Properties) -> ProviderResult<Option<Properties>> {
        either!(self.invoke(token, arguments))
    }

    async fn call(&self, token: &str, arguments: Traced) -> ProviderResult<Traced> {
        either!(self.call(token, arguments.clone()))
    }

    async fn construct(&self, request: ConstructRequest) -> ProviderResult<Constructed> {
        either!(self.construct(request.clone()))
    }

    async fn cancel(&self) {
        for provider in self.both() {
            provider.cancel().await;
        }
    }

    async fn close(&self) {
        for provider in self.both() {
            provider.close().await;
        }
    }
}
