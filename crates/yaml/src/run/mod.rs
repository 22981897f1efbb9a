//! One run of a template: its declarations are evaluated as soon as what they need is there.

mod catalog;
mod config;
mod evaluate;
mod functions;
mod graph;
mod invoke;
mod marks;
mod options;
mod resource;
mod shapes;

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use plumb_core::diagnostic::shell_word;
use plumb_core::package::check_pulumi_version;
use plumb_core::urn::STACK_TYPE;
use plumb_core::{Diagnostic, Properties, Urn, Value, props};
use plumb_engine::Monitor;
use plumb_engine::monitor::{Failure, Kind, PluginChoice, Registration, ResourceOptions};
use plumb_engine::provider::{ConstructRequest, Constructed, Traced};

use self::catalog::Catalog;
use self::config::Quoted;
use self::evaluate::Scope;
use self::graph::{Graph, Schedule};
use self::marks::{Marks, distinct};
use self::resource::Outputs;
use crate::codes;
use crate::fault::{MAX_ERRORS, Position, name_file};
use crate::source::{Loaded, Source};
use crate::syntax::template::{Body, Config, ConfigType, Declaration};

/// Enough to keep the engine busy, without holding the inputs of a whole large stack at once.
const MIN_IN_FLIGHT: usize = 512;

struct Run<'a> {
    monitor: &'a dyn Monitor,
    source: &'a Source,
    loaded: &'a Loaded,
    graph: Graph<'a>,
    catalog: Catalog<'a>,
    quoted: Quoted,
    /// The stack, or the component that is being built.
    root: Urn,
    /// What a component was given.
    inputs: Option<Properties>,
    /// `${pulumi}`.
    about: Value,
    /// By declaration. That of a resource is a reference to it.
    values: Vec<OnceLock<Value>>,
    outputs: Mutex<HashMap<Urn, Arc<Outputs>>>,
    /// What `fn::stackReference` has read, by the stack's name.
    stack_references: tokio::sync::Mutex<HashMap<String, Value>>,
    /// Bytes of values computed so far.
    spent: AtomicUsize,
}

/// As in Pulumi, a secret or an unknown anywhere in a stack's output makes all of it one.
pub(crate) async fn run(source: &Source, loaded: &Loaded, monitor: &dyn Monitor) -> Result<(), Failure> {
    let name = format!("{}-{}", monitor.info().project, monitor.info().stack);
    let stack = Registration::new(Kind::Component, STACK_TYPE, name);
    let (urn, mut outputs) = evaluate(source, loaded, monitor, stack, None).await?;
    for output in outputs.values_mut() {
        let mut marks = Marks::default();
        let value = marks.take(std::mem::take(output));
        *output = Marks { dependencies: Vec::new(), ..marks }.put(value);
    }
    shapes::drop_nulls(&mut outputs);
    monitor.register_outputs(urn, outputs).await
}

/// Builds a component. Each failure has been reported.
pub(crate) async fn construct(
    source: &Source,
    loaded: &Loaded,
    monitor: &dyn Monitor,
    request: ConstructRequest,
) -> Result<Constructed, Failure> {
    let ConstructRequest { type_token, name, parent, inputs, input_dependencies, options } = request;
    let traced = inputs.iter().map(|(key, input)| {
        let dependencies = input_dependencies.get(key).cloned().unwrap_or_default();
        (key.clone(), Marks { dependencies, ..Marks::default() }.put(input.clone()))
    });
    let traced = Some(traced.collect());
    let component = Registration {
        parent,
        inputs,
        property_dependencies: input_dependencies,
        options: ResourceOptions { provider: None, plugin: PluginChoice::default(), ..options },
        ..Registration::new(Kind::Component, type_token, name)
    };
    let build = async {
        let (urn, values) = evaluate(source, loaded, monitor, component, traced).await?;
        let mut outputs = Traced { values, ..Traced::default() };
        for (key, value) in &mut outputs.values {
            let mut dependencies = Vec::new();
            value.lower_outputs(&mut dependencies);
            outputs.dependencies.insert(key.clone(), distinct(dependencies));
        }
        monitor.register_outputs(urn.clone(), outputs.values.clone()).await?;
        Ok(Constructed { urn, outputs })
    };
    build.await.map_err(|failure| report(monitor, loaded, [failure]))
}

/// Registers `root` and all that the template declares under it. Gives its URN, and its outputs with their marks.
async fn evaluate(
    source: &Source,
    loaded: &Loaded,
    monitor: &dyn Monitor,
    root: Registration,
    inputs: Option<Properties>,
) -> Result<(Urn, Properties), Failure> {
    let (info, declarations) = (monitor.info(), &loaded.template.declarations);
    let fail = |errors: Vec<Diagnostic>| report(monitor, loaded, errors.into_iter().map(Failure::New));
    fail(loaded.findings.clone());
    if loaded.findings.iter().any(Diagnostic::is_error) {
        return Err(Failure::Reported);
    }
    let graph = Graph::new(declarations, info).map_err(fail)?;
    let catalog = Catalog::new(declarations, &loaded.packages, monitor).await;
    let catalog = catalog.map_err(|failures| report(monitor, loaded, failures))?;
    match catalog.check_outputs(declarations, &graph) {
        errors if errors.is_empty() => {}
        errors => return Err(fail(errors)),
    }
    let own = Arc::new(Outputs::of_root(root.options.providers.clone()));
    let root = monitor.register(root).await?.urn;
    let run = Run {
        monitor,
        source,
        loaded,
        graph,
        catalog,
        quoted: Quoted::of(&info.config),
        root: root.clone(),
        inputs,
        about: Value::Object(props! {
            "cwd": source.environment.folder().to_string_lossy(),
            "rootDirectory": source.project_folder.to_string_lossy(),
            "organization": info.organization,
            "project": info.project,
            "stack": info.stack,
        }),
        values: declarations.iter().map(|_| OnceLock::new()).collect(),
        outputs: Mutex::new([(root.clone(), own)].into()),
        stack_references: tokio::sync::Mutex::default(),
        spent: AtomicUsize::new(0),
    };
    run.evaluate_all().await?;
    let outputs =
        declarations.iter().zip(run.values).filter(|(declared, _)| matches!(declared.body, Body::Output(_)));
    Ok((
        root,
        outputs
            .filter_map(|(declared, value)| Some((declared.name.to_string(), value.into_inner()?)))
            .collect(),
    ))
}

/// Tells the user of each failure that is new.
fn report(monitor: &dyn Monitor, loaded: &Loaded, failures: impl IntoIterator<Item = Failure>) -> Failure {
    for failure in failures {
        if let Failure::New(diagnostic) = failure {
            monitor.events().report(name_file(diagnostic, &loaded.file));
        }
    }
    Failure::Reported
}

/// Gives a failure that the engine or the file system raised its place in the program.
fn located(failure: impl Into<Failure>, at: Position) -> Failure {
    match failure.into() {
        Failure::New(diagnostic) if diagnostic.source.is_none() => {
            diagnostic.at_source(at.in_file("")).into()
        }
        failure => failure,
    }
}

impl<'a> Run<'a> {
    /// After a failure an update starts nothing more. A preview goes on, to show other errors too.
    async fn evaluate_all(&self) -> Result<(), Failure> {
        let info = self.monitor.info();
        let tolerated = if info.preview { MAX_ERRORS } else { 1 };
        let (mut schedule, mut running, mut failures) =
            (Schedule::new(&self.graph.needs), FuturesUnordered::new(), 0);
        loop {
            while failures < tolerated
                && running.len() < info.parallel.max(MIN_IN_FLIGHT)
                && let Some(index) = schedule.next()
            {
                running.push(async move {
                    (index, self.evaluate(&self.loaded.template.declarations[index]).await)
                });
            }
            match running.next().await {
                Some((index, Ok(value))) => {
                    self.values[index].get_or_init(|| value);
                    schedule.finish(index);
                }
                Some((_, Err(failure))) => {
                    report(self.monitor, self.loaded, [failure]);
                    failures += 1;
                }
                None if failures == 0 => return Ok(()),
                None => return Err(Failure::Reported),
            }
            // Declarations that wait for nothing would otherwise never let an interrupt through.
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn evaluate(&self, Declaration { name, at, body }: &'a Declaration) -> Result<Value, Failure> {
        let scope = Scope::new(self);
        let configured = |name: &str| self.monitor.info().config.get(&self.graph.config_key(name));
        match body {
            Body::Config(config) => self.configure(&scope, name, *at, config).await,
            // As in Pulumi, a stack's config overrides a variable of the same name.
            Body::Variable(expr) => match configured(name).filter(|_| self.inputs.is_none()) {
                Some(value) => Ok(config::guess(value)),
                None => scope.value(expr).await,
            },
            Body::Resource(resource) => scope.declare(name, *at, resource).await,
            Body::Output(expr) => scope.text_value(expr).await,
            Body::RequiredVersion(expr) => {
                let range = scope.text_value(expr).await?;
                let text = range
                    .as_str()
                    .ok_or_else(|| at.bad_value("`requiredVersion` is not text", "put it in quotes"))?;
                check_pulumi_version(text, codes::YAML_VERSION_UNMET).map_err(|error| located(error, *at))?;
                Ok(range)
            }
        }
    }

    async fn configure(
        &self,
        scope: &Scope<'_, 'a>,
        name: &str,
        at: Position,
        config: &'a Config,
    ) -> Result<Value, Failure> {
        let mark = |value| Marks { secret: config.secret, ..Marks::default() }.put(value);
        if let Some(given) = self.inputs.as_ref().and_then(|inputs| inputs.get(name)) {
            return Ok(mark(given.clone()));
        }
        let name = config.key.as_deref().unwrap_or(name);
        let fault = |fault: String| {
            let flag = if config.secret { " --secret" } else { "" };
            let remedy = format!("run `plumb config set{flag} {} <value>`", shell_word(name));
            at.error(codes::INVALID_YAML_CONFIG, format!("the config key `{name}` {fault}"), remedy)
        };
        let default = scope.optional(config.default.as_ref()).await?;
        let ty = config.ty.clone().or_else(|| ConfigType::of(&default));
        let value = match (self.monitor.info().config.get(&self.graph.config_key(name)), ty) {
            (None, _) if config.default.is_some() => default,
            (None, _) if self.inputs.is_some() => {
                let message =
                    format!("the component `{}` was not given its input `{name}`", self.root.name());
                return Err(at.bad_value(message, "give it, or declare a default").into());
            }
            (None, _) => return Err(fault("has no value".into()).into()),
            (Some(given), Some(ty)) => match config::typed(given, &ty) {
                Some(value) => value,
                None if config.ty.is_none() => config::guess(given),
                None => return Err(fault(format!("is not of type {}", ty.name())).into()),
            },
            (Some(given), None) => config::guess(given),
        };
        Ok(mark(value))
    }
}
