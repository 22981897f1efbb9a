//! `command:local`, with the state that Pulumi's plugin writes.
//!
//! The first interrupt lets a command finish, since half of one cannot be recorded. `close` kills it.

mod execute;
mod files;
mod specs;

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_core::diff::Diff;
use plumb_core::schema::Schema;
use plumb_core::value::contains_unknown;
use plumb_core::{Diagnostic, Package, Properties, Urn, Value, props};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, CreateRequest, DeleteRequest, DiffRequest, Effect, Identity,
    ObjectState, Partial, ProviderResult, ReadRequest, Search, Stored, UpdateRequest,
};
use plumb_engine::{Events, Monitor, Provider, ProviderError, ProviderHost};
use plumb_process::Group;

use self::execute::Execution;
pub(crate) use self::specs::PACKAGE;
use self::specs::{COMMAND, RUN};
use crate::spec::{Read, Spec, invalid};

const LOGGING: [&str; 4] = ["stdoutAndStderr", "stdout", "stderr", "none"];
const PASSES_OUTPUT: &str = "addPreviousOutputInEnv";
static NO_OUTPUTS: Properties = Properties::new();

pub(crate) struct CommandHost {
    pub environment: Environment,
    /// Says which variables the plugin would have been started with, and so have passed on.
    pub plugins: Arc<dyn ProviderHost>,
}

#[async_trait]
impl ProviderHost for CommandHost {
    async fn launch(
        &self,
        package: &Package,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        let version = package.version.as_ref().map(|version| (version.major, version.minor, version.patch));
        let config = monitor.info().config.iter();
        let config =
            config.filter_map(|(key, value)| Some((key.strip_prefix("command:")?, value.text.as_str())));
        let config = serde_json::Value::from_iter(config).to_string();
        let environment = self.environment.clone().with("PULUMI_CONFIG", config);
        Ok(Arc::new(Commands {
            environment: environment.with_all(self.plugins.variables(package, monitor.info())),
            stores_default: version.is_some_and(|version| ((0, 10, 0)..=(1, 1, 0)).contains(&version)),
            events: monitor.events().clone(),
            group: Mutex::default(),
        }))
    }
}

struct Commands {
    environment: Environment,
    /// The release that the program asks for spells out [`PASSES_OUTPUT`], and would rerun a command that lacks it.
    stores_default: bool,
    events: Events,
    group: Mutex<Option<Group>>,
}

fn require_local(urn: &Urn) -> ProviderResult<()> {
    if urn.type_token() == COMMAND.token { Ok(()) } else { Err(PACKAGE.lacks(urn.type_token())) }
}

fn check(spec: &Spec, given: &Properties) -> Checked {
    let (inputs, mut failures) = spec.convert(given);
    if inputs.text("logging").is_some_and(|logging| !LOGGING.contains(&logging)) {
        failures.push(invalid("logging", "has no such value", format!("choose from {}", LOGGING.join(", "))));
    }
    failures
        .extend(["assetPaths", "archivePaths"].iter().filter_map(|name| execute::rules(&inputs, name).err()));
    Checked { inputs, failures }
}

/// The outputs in a preview: the inputs, and unknowns for what the command will give.
fn predicted(inputs: &Properties) -> Properties {
    let files = [("assetPaths", "assets"), ("archivePaths", "archive")];
    let files = files.into_iter().filter(|(input, _)| inputs.contains_key(input)).map(|(_, output)| output);
    let unknown = ["stdout", "stderr"].into_iter().chain(files).map(|name| (name.to_owned(), Value::Unknown));
    inputs.clone().into_iter().chain(unknown).collect()
}

impl Commands {
    fn execution<'a>(&'a self, which: &'a str, inputs: &'a Properties) -> Execution<'a> {
        let Self { environment, events, group, .. } = self;
        Execution {
            which,
            inputs,
            previous: &NO_OUTPUTS,
            timeout: None,
            urn: None,
            environment,
            events,
            group,
        }
    }

    /// Runs a create or update command, if there is one. What it does not give stays as it was.
    async fn apply(&self, id: String, execution: Execution<'_>) -> ProviderResult<ObjectState> {
        let mut outputs = props! { "stdout": "", "stderr": "" };
        outputs.extend(COMMAND.results.iter().filter_map(|field| {
            execution.previous.get(field.name).map(|value| (field.name.to_owned(), value.clone()))
        }));
        outputs.extend(execution.inputs.clone());
        let mut state = ObjectState { id, outputs, ..ObjectState::default() };
        if execution.inputs.text(execution.which).is_none() {
            return Ok(state);
        }
        state.outputs.extend(execution.run().await?);
        match execution.files().await {
            Ok(files) => state.outputs.extend(files),
            // The command has done its work, which the `delete` command must be able to undo.
            Err(diagnostic) => {
                let partial = Partial { state, reasons: vec![diagnostic.message.clone()] };
                return Err(ProviderError { effect: Effect::Partial(Box::new(partial)), diagnostic });
            }
        }
        Ok(state)
    }
}

#[async_trait]
impl Provider for Commands {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        static SCHEMA: LazyLock<Option<Arc<dyn Schema>>> = LazyLock::new(|| PACKAGE.schema());
        SCHEMA.clone()
    }

    async fn schema_json(&self) -> ProviderResult<String> {
        Ok(PACKAGE.json())
    }

    /// The plugin notes its framework in the provider's inputs. Dropping that would show as a change.
    async fn check_config(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let notes = request.old_inputs.iter().filter(|(key, _)| key.starts_with("__pulumi-go-provider"));
        let inputs = notes.chain(request.inputs).map(|(key, value)| (key.clone(), value.clone())).collect();
        Ok(Checked { inputs, failures: Vec::new() })
    }

    async fn configure(&self, _: ConfigureRequest<'_>) -> ProviderResult<()> {
        Ok(())
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        require_local(request.urn)?;
        let mut checked = check(&COMMAND, request.inputs);
        if self.stores_default {
            checked.inputs.entry(PASSES_OUTPUT.into()).or_insert(true.into());
        }
        Ok(checked)
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        require_local(request.urn)?;
        // Releases of the plugin and of its SDKs differ in whether they spell this default out.
        let [old, new] = [request.old.inputs, request.inputs].map(|inputs| {
            let (mut inputs, _) = COMMAND.convert(inputs);
            inputs.retain(|name, value| name != PASSES_OUTPUT || value.as_bool() != Some(true));
            inputs
        });
        Ok(Diff::of_inputs(&old, &new, |path| path.root_key() == Some("triggers")))
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        let CreateRequest { urn, inputs, timeout, preview } = request;
        require_local(urn)?;
        if preview {
            return Ok(ObjectState { outputs: predicted(inputs), ..ObjectState::default() });
        }
        let id = format!("{}{:08x}", urn.name(), rand::random::<u32>());
        self.apply(id, Execution { timeout, urn: Some(urn), ..self.execution("create", inputs) }).await
    }

    /// There is nothing to look at, so the state stands.
    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        require_local(request.urn)?;
        let (id, outputs) = (request.known.id.to_owned(), request.known.outputs.clone());
        Ok(Some(ObjectState {
            id,
            outputs,
            inputs: Some(request.known.inputs.clone()),
            ..ObjectState::default()
        }))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        let UpdateRequest { urn, old, inputs, timeout, preview, .. } = request;
        require_local(urn)?;
        let id = old.id.to_owned();
        if preview {
            return Ok(ObjectState { id, outputs: predicted(inputs), ..ObjectState::default() });
        }
        let which = if inputs.text("update").is_some() { "update" } else { "create" };
        let execution = self.execution(which, inputs);
        self.apply(id, Execution { previous: old.outputs, timeout, urn: Some(urn), ..execution }).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        let DeleteRequest { urn, old, timeout } = request;
        require_local(urn)?;
        if old.outputs.text("delete").is_some() {
            let execution = self.execution("delete", old.outputs);
            Execution { previous: old.outputs, timeout, urn: Some(urn), ..execution }.run().await?;
        }
        Ok(())
    }

    fn identity(&self, _: &Urn, _: Stored<'_>) -> Identity {
        Identity::Unshared
    }

    async fn search(&self, urn: &Urn, inputs: &Properties) -> ProviderResult<Search> {
        require_local(urn)?;
        Ok(if inputs.text("create").is_some() { Search::CannotTell } else { Search::Absent })
    }

    async fn invoke(&self, token: &str, arguments: &Properties) -> ProviderResult<Option<Properties>> {
        if token != RUN.token {
            return Err(PACKAGE.lacks(token));
        }
        let Checked { inputs, failures } = check(&RUN, arguments);
        if let Some(failure) = failures.into_iter().next() {
            return Err(failure.into());
        }
        if contains_unknown(&inputs) {
            return Ok(None);
        }
        let execution = self.execution("command", &inputs);
        let (printed, files) = (execution.run().await?, execution.files().await?);
        Ok(Some(inputs.into_iter().chain(printed).chain(files).collect()))
    }

    async fn close(&self) {
        self.group.lock().take();
    }
}
