//! A project in a temporary folder, and runs of it.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_core::journal::Record;
use plumb_core::{Code, Diagnostic, Properties, Resource, Severity, Snapshot, Value};
use plumb_engine::deployment::{Assets, Journal, Mode, Options, OtherStacks, Policy, RunStatus};
use plumb_engine::monitor::{ConfigValue, RunInfo};
use plumb_engine::{Deployment, Event, Events, Operation};
use plumb_plugin::{Host, LocalPlugin, PluginKind, Project};
use plumb_testkit::tools;
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

/// Starts each Python program.
pub const PRELUDE: &str = "import pulumi; Opts = pulumi.ResourceOptions; \
    thing = lambda name, opts=None, **inputs: pulumi.CustomResource('probe:index:Thing', name, {'seen': None, **inputs}, opts)";

pub struct App {
    folder: TempDir,
    pub project: Project,
    pub environment: Environment,
    pub config: BTreeMap<String, ConfigValue>,
    pub options: Options,
    pub snapshot: Snapshot,
    pub inline_program: Option<String>,
    /// A pack's folder and its config file, relative to the project.
    pub policy_pack: Option<(&'static str, Option<&'static str>)>,
    /// The run is interrupted when this line is printed.
    pub interrupt_at: Option<&'static str>,
    /// Serves every run, in place of a new host for each.
    pub kept_host: Option<Host>,
}

pub struct Run {
    pub succeeded: bool,
    pub events: Vec<Event>,
}

struct World(Host);

#[async_trait]
impl Assets for World {
    async fn hash_assets(&self, properties: &mut Properties) -> Result<(), Diagnostic> {
        self.0.hash_assets(properties).await
    }
}

#[async_trait]
impl OtherStacks for World {
    async fn all(&self) -> Result<Vec<plumb_core::guard::users::OtherStack>, Diagnostic> {
        Ok(Vec::new())
    }

    async fn outputs(&self, _: &str) -> Result<Properties, Diagnostic> {
        Ok(Properties::new())
    }
}

#[async_trait]
impl Journal for World {
    fn append(&self, _: &Record) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn sync(&self) -> Result<(), Diagnostic> {
        Ok(())
    }
}

/// A sink, and what it has been sent.
pub fn recorder() -> (Events, Arc<Mutex<Vec<Event>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = seen.clone();
    (Events::new(move |event| sink.lock().push(event)), seen)
}

/// The lines of `source`, without the indentation of the first.
fn dedent(source: &str) -> String {
    let source = source.trim_start_matches('\n');
    let indent = &source[..source.len() - source.trim_start().len()];
    source.trim_end().lines().map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect()
}

impl App {
    /// The `probe` provider and the Python of `python_set` are on its PATH. Nothing is downloaded for it.
    pub fn new(runtime: Json, python_set: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let path =
            [base.join("bin"), tools(python_set).join("bin")].map(|bin| bin.display().to_string()).join(":");
        let environment = Environment::of_process()
            .unwrap()
            .with("PATH", format!("{path}:{}", std::env::var("PATH").unwrap()))
            .with("PULUMI_HOME", base.join("home"))
            .with("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true");
        let runtime = serde_json::from_value(runtime).unwrap();
        let app = Self {
            folder,
            project: Project { root: base.join("app"), runtime, ..Project::default() },
            environment,
            config: BTreeMap::new(),
            options: Options::default(),
            snapshot: Snapshot::default(),
            inline_program: None,
            policy_pack: None,
            interrupt_at: None,
            kept_host: None,
        };
        std::fs::create_dir(&app.project.root).unwrap();
        let python = tools("python").join("bin/python");
        app.script(
            "../bin/pulumi-resource-probe",
            &format!("#!{}\n{}", python.display(), include_str!("probe.py")),
        );
        app
    }

    pub fn python(source: &str) -> Self {
        let app = Self::new(json!("python"), "python");
        app.program(source);
        app
    }

    pub fn node(set: &str, file: &str, source: &str) -> Self {
        let mut app = Self::new(json!("nodejs"), "python");
        if set == "node-new" {
            let path = app.environment.get("PATH").unwrap();
            app.set("PATH", format!("{}:{path}", tools("nodejs-new").join("bin").display()));
        }
        app.write("package.json", &json!({ "name": "app", "main": file }).to_string());
        app.write(file, source);
        app.link("node_modules", &tools(set).join("node_modules"));
        app
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("app").join(file)
    }

    pub fn write(&self, file: &str, source: &str) {
        std::fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        std::fs::write(self.path(file), dedent(source)).unwrap();
    }

    /// A file that this process wrote cannot be run while another thread's fork holds it open, so `cp` writes it.
    pub fn script(&self, file: &str, source: &str) {
        let draft = format!("{file}.draft");
        self.write(&draft, source);
        assert!(
            std::process::Command::new("cp")
                .args([self.path(&draft), self.path(file)])
                .status()
                .unwrap()
                .success()
        );
        std::fs::set_permissions(self.path(file), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Points the project at a plugin in the folder of its name.
    pub fn source_plugin(&mut self, name: &str, runtime: &str) {
        self.write(&format!("{name}/PulumiPlugin.yaml"), &format!("runtime: {runtime}"));
        let (kind, path) = (PluginKind::Resource, name.into());
        self.project.plugins.push(LocalPlugin { kind, name: name.into(), version: None, path });
    }

    pub fn link(&self, file: &str, target: &Path) {
        symlink(target, self.path(file)).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    /// The source starts at line 2.
    pub fn program(&self, source: &str) {
        self.write("__main__.py", &format!("{PRELUDE}\n{}", dedent(source)));
    }

    pub fn set(&mut self, variable: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.environment = self.environment.clone().with(variable, value.as_ref());
    }

    pub fn configure(&mut self, key: &str, text: &str, secret: bool) {
        self.config.insert(key.to_owned(), ConfigValue { text: text.to_owned(), secret, quoted: true });
    }

    pub fn host(&self) -> Host {
        self.kept_host.clone().unwrap_or_else(|| Host::new(self.project.clone(), self.environment.clone()))
    }

    pub async fn up(&mut self) -> Run {
        self.run(Operation::Update, false).await
    }

    pub async fn preview(&mut self) -> Run {
        self.run(Operation::Update, true).await
    }

    pub async fn run(&mut self, operation: Operation, preview: bool) -> Run {
        let (organization, project, stack) = ("organization".into(), "app".into(), "dev".into());
        let info = RunInfo {
            organization,
            project,
            stack,
            config: self.config.clone(),
            preview,
            parallel: 8,
            debug: false,
        };
        let (host, interrupt, seen) =
            (self.host(), CancellationToken::new(), Arc::new(Mutex::new(Vec::new())));
        let (sink, cue, stop) = (seen.clone(), self.interrupt_at, interrupt.clone());
        let events = Events::new(move |event| {
            if matches!(&event, Event::Printed { line, .. } if Some(line.as_str()) == cue) {
                stop.cancel();
            }
            sink.lock().push(event);
        });
        let mut policies: Vec<Arc<dyn Policy>> = Vec::new();
        if let Some((folder, config)) = self.policy_pack {
            match host
                .policy_pack(
                    &self.path(folder),
                    config.map(|file| self.path(file)).as_deref(),
                    &info,
                    &[("team".to_owned(), "web".to_owned())].into(),
                    &events,
                )
                .await
            {
                Ok(pack) => policies.push(Arc::new(pack)),
                Err(error) => return Run { succeeded: false, events: vec![Event::Diagnostic(error)] },
            }
        }
        let program = self
            .inline_program
            .as_ref()
            .map_or_else(|| host.program(), |address| host.inline_program(address));
        let world = Arc::new(World(host.clone()));
        let deployment = Deployment {
            operation,
            info,
            options: self.options.clone(),
            snapshot: self.snapshot.clone(),
            program: (operation == Operation::Update).then_some(program),
            providers: Arc::new(host),
            variables: Default::default(),
            pool: None,
            assets: world.clone(),
            stacks: world.clone(),
            slots: None,
            mode: if preview { Mode::Preview } else { Mode::Update { journal: world, gate: None } },
            policies,
            events,
            interrupt,
        };
        let outcome = deployment.run().await;
        if !preview {
            self.snapshot = outcome.snapshot;
        }
        Run {
            succeeded: outcome.summary.status == RunStatus::Succeeded,
            events: std::mem::take(&mut seen.lock()),
        }
    }

    pub fn find(&self, name: &str) -> Option<&Resource> {
        self.snapshot
            .resources
            .iter()
            .map(|resource| &**resource)
            .find(|resource| resource.urn.name() == name)
    }

    pub fn resource(&self, name: &str) -> &Resource {
        self.find(name).unwrap_or_else(|| panic!("the state has no `{name}`"))
    }

    /// The stack's outputs, with secrets masked.
    pub fn outputs(&self) -> Json {
        Value::from(self.resource("app-dev").outputs.clone()).to_masked_json()
    }
}

impl Run {
    pub fn diagnostics(&self, severity: Severity) -> Vec<&Diagnostic> {
        let all = self
            .events
            .iter()
            .filter_map(|event| if let Event::Diagnostic(found) = event { Some(found) } else { None });
        all.filter(|diagnostic| diagnostic.severity == severity).collect()
    }

    pub fn printed(&self) -> Vec<&str> {
        let lines = self
            .events
            .iter()
            .filter_map(|event| if let Event::Printed { line, .. } = event { Some(line) } else { None });
        lines.map(String::as_str).collect()
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.succeeded, "{:#?}\n{:#?}", self.diagnostics(Severity::Error), self.printed());
        self
    }

    /// The one error of a failed run.
    #[track_caller]
    pub fn error(&self, code: Code) -> &Diagnostic {
        let errors = self.diagnostics(Severity::Error);
        assert!(
            !self.succeeded && errors.len() == 1 && errors[0].code == code,
            "{errors:#?}\n{:#?}",
            self.printed()
        );
        errors[0]
    }
}

/// Asserts that the message, notes or remedy hold `text`.
#[track_caller]
pub fn assert_says(diagnostic: &Diagnostic, text: &str) {
    let mut parts = [&diagnostic.message].into_iter().chain(&diagnostic.notes).chain(&diagnostic.remedy);
    assert!(parts.any(|part| part.contains(text)), "no `{text}` in {diagnostic:#?}");
}
