//! A built-in provider, backed by the Pulumi plugin of its package for what it lacks.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use plumb_core::diff::Diff;
use plumb_core::schema::Schema;
use plumb_core::{Package, Properties, ProviderRef, Urn};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, ConstructRequest, Constructed, CreateRequest, DeleteRequest,
    DiffRequest, Effect, ObjectState, ProviderResult, ReadRequest, Search, Stored, Traced, UpdateRequest,
};
use plumb_engine::{Monitor, Provider, ProviderError, ProviderHost};
use tokio::sync::OnceCell;

pub(crate) struct WithFallback {
    built_in: Arc<dyn Provider>,
    host: Arc<dyn ProviderHost>,
    package: Package,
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
        monitor: &Arc<dyn Monitor>,
    ) -> Self {
        let monitor = Arc::downgrade(monitor);
        Self { built_in, host, package, monitor, configuration: OnceLock::new(), plugin: OnceCell::new() }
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

    fn both(&self) -> impl Iterator<Item = &Arc<dyn Provider>> {
        [&self.built_in].into_iter().chain(self.plugin.get().and_then(|started| started.as_ref().ok()))
    }
}

/// Makes a call on the built-in provider and, if that does not support it, on the plugin.
macro_rules! either {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self.built_in.$method($($argument),*).await {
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

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        either!(self.check(request))
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        either!(self.diff(request))
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        either!(self.create(request))
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        either!(self.read(request))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        either!(self.update(request))
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        either!(self.delete(request))
    }

    fn same_object(&self, one: Stored<'_>, other: Stored<'_>) -> bool {
        self.built_in.same_object(one, other)
    }

    async fn search(&self, urn: &Urn, inputs: &Properties) -> ProviderResult<Search> {
        either!(self.search(urn, inputs))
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
