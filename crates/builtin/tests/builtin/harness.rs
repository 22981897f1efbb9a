//! A router whose plugin host only keeps a record, and shorthands for provider calls.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_builtin::Router;
use plumb_core::diff::Diff;
use plumb_core::schema::Schema;
use plumb_core::{Diagnostic, Package, Properties, Urn};
use plumb_engine::monitor::*;
use plumb_engine::provider::*;
use plumb_engine::{Event, Events};
use tempfile::TempDir;

pub struct Fixture {
    pub provider: Arc<dyn Provider>,
    pub urn: Urn,
    /// What the plugin was asked.
    pub plugin_calls: Arc<Mutex<Vec<String>>>,
    pub events: Arc<Mutex<Vec<Event>>>,
    folder: TempDir,
    _monitor: Arc<dyn Monitor>,
}

impl Fixture {
    pub async fn of(token: &str) -> Self {
        Self::with_config(token, &[]).await.unwrap()
    }

    pub async fn with_config(token: &str, config: &[(&str, &str)]) -> Result<Self, Diagnostic> {
        Self::start(token, "", config).await
    }

    pub async fn at_version(token: &str, version: &str) -> Self {
        Self::start(token, version, &[]).await.unwrap()
    }

    async fn start(token: &str, version: &str, config: &[(&str, &str)]) -> Result<Self, Diagnostic> {
        let (folder, plugin, events) =
            (TempDir::new().unwrap(), Plugin::default(), Arc::<Mutex<Vec<_>>>::default());
        let value = |text: &str| ConfigValue { text: text.into(), secret: false, quoted: true };
        let info = RunInfo {
            organization: "organization".into(),
            project: "app".into(),
            stack: "dev".into(),
            config: config.iter().map(|(key, text)| (key.to_string(), value(text))).collect(),
            preview: false,
            parallel: 1,
            debug: false,
        };
        let sink = events.clone();
        let monitor: Arc<dyn Monitor> =
            Arc::new(Idle(info, Events::new(move |event| sink.lock().push(event))));
        let package =
            Package { version: version.parse().ok(), ..Package::named(plumb_core::urn::package_of(token)) };
        let provider =
            Router::new(Arc::new(plugin.clone()), Environment::of_process().unwrap().in_folder(&folder))
                .launch(&package, &monitor)
                .await?;
        let reference = "urn:pulumi:dev::app::pulumi:providers:any::default::1".parse().unwrap();
        provider
            .configure(ConfigureRequest { reference: &reference, settings: &Properties::new() })
            .await
            .unwrap();
        let urn = Urn::from_parts("dev", "app", token, "it");
        Ok(Self { provider, urn, plugin_calls: plugin.0, events, folder, _monitor: monitor })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn check(&self, inputs: &Properties) -> ProviderResult<Checked> {
        let old_inputs = &Properties::new();
        self.provider
            .check(CheckRequest { urn: &self.urn, old_inputs, inputs, seed: &[0; 32], autonaming: None })
            .await
    }

    pub async fn faults(&self, inputs: Properties) -> Vec<String> {
        self.check(&inputs).await.unwrap().failures.iter().map(ToString::to_string).collect()
    }

    pub fn creation<'a>(&'a self, inputs: &'a Properties) -> CreateRequest<'a> {
        CreateRequest { urn: &self.urn, inputs, timeout: None, preview: false }
    }

    pub async fn create(&self, inputs: Properties) -> ProviderResult<ObjectState> {
        let checked = self.check(&inputs).await?;
        assert_eq!(checked.failures, []);
        let created = self.provider.create(self.creation(&checked.inputs)).await?;
        Ok(ObjectState { inputs: Some(checked.inputs), ..created })
    }

    pub async fn diff(&self, old: &ObjectState, inputs: Properties) -> Diff {
        let request = DiffRequest { urn: &self.urn, old: stored(old), inputs: &inputs, ignore_changes: &[] };
        self.provider.diff(request).await.unwrap()
    }

    pub async fn read(&self, known: &ObjectState) -> ProviderResult<ObjectState> {
        Ok(self
            .provider
            .read(ReadRequest { urn: &self.urn, known: stored(known), timeout: None })
            .await?
            .unwrap())
    }

    pub async fn import(&self, id: &str) -> ProviderResult<ObjectState> {
        self.read(&ObjectState { id: id.into(), ..ObjectState::default() }).await
    }

    pub async fn update(&self, old: &ObjectState, inputs: Properties) -> ObjectState {
        let (urn, old) = (&self.urn, stored(old));
        let request =
            UpdateRequest { urn, old, inputs: &inputs, ignore_changes: &[], timeout: None, preview: false };
        self.provider.update(request).await.unwrap()
    }

    pub async fn delete(&self, old: &ObjectState) {
        self.provider
            .delete(DeleteRequest { urn: &self.urn, old: stored(old), timeout: None })
            .await
            .unwrap();
    }
}

fn stored(state: &ObjectState) -> Stored<'_> {
    static NONE: Properties = Properties::new();
    Stored { id: &state.id, inputs: state.inputs.as_ref().unwrap_or(&NONE), outputs: &state.outputs }
}

#[derive(Clone, Default)]
struct Plugin(Arc<Mutex<Vec<String>>>);

impl Plugin {
    fn answer<T: Default>(&self, call: &str) -> ProviderResult<T> {
        self.0.lock().push(call.into());
        Ok(T::default())
    }
}

#[async_trait]
impl ProviderHost for Plugin {
    async fn launch(&self, package: &Package, _: &Arc<dyn Monitor>) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.0.lock().push(format!("launch {}", package.plugin));
        Ok(Arc::new(self.clone()))
    }

    fn variables(&self, _: &Package, run: &RunInfo) -> Vec<(String, String)> {
        vec![("PULUMI_PROJECT".into(), run.project.clone())]
    }
}

#[async_trait]
impl Provider for Plugin {
    async fn configure(&self, _: ConfigureRequest<'_>) -> ProviderResult<()> {
        self.answer("configure")
    }
    async fn check(&self, _: CheckRequest<'_>) -> ProviderResult<Checked> {
        self.answer("check")
    }
    async fn diff(&self, _: DiffRequest<'_>) -> ProviderResult<Diff> {
        self.answer("diff")
    }
    async fn create(&self, _: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        self.answer("create")
    }
    async fn read(&self, _: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        self.answer("read")
    }
    async fn update(&self, _: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        self.answer("update")
    }
    async fn delete(&self, _: DeleteRequest<'_>) -> ProviderResult<()> {
        self.answer("delete")
    }
    async fn close(&self) {
        self.0.lock().push("close".into());
    }
}

/// The built-in providers use a monitor only for the run's config and its events.
struct Idle(RunInfo, Events);

#[async_trait]
impl Monitor for Idle {
    fn info(&self) -> &RunInfo {
        &self.0
    }
    fn events(&self) -> &Events {
        &self.1
    }
    async fn register(&self, _: Registration) -> Result<Registered, Failure> {
        unreachable!()
    }
    async fn register_outputs(&self, _: Urn, _: Properties) -> Result<(), Failure> {
        unreachable!()
    }
    async fn look_up(&self, _: Lookup) -> Result<Registered, Failure> {
        unreachable!()
    }
    async fn invoke(&self, _: Invocation) -> Result<Option<Properties>, Failure> {
        unreachable!()
    }
    async fn call(&self, _: Invocation) -> Result<Traced, Failure> {
        unreachable!()
    }
    async fn schema(&self, _: &Package) -> Result<Option<Arc<dyn Schema>>, Failure> {
        unreachable!()
    }
    fn add_transform(&self, _: Arc<dyn Transform>) {}
    fn add_invoke_transform(&self, _: Arc<dyn InvokeTransform>) {}
    fn add_hook(&self, _: String, _: NamedHook) -> Result<(), Diagnostic> {
        unreachable!()
    }
    async fn finish(&self) {}
}
