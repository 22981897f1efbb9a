//! Runs a program against a monitor that keeps a record, and answers each resource with its inputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::{Diagnostic, Package, Properties, Urn, Value, props};
use plumb_engine::monitor::*;
use plumb_engine::provider::Traced;
use plumb_engine::{Event, Events};
use plumb_yaml::YamlProgram;
use serde_json::json;
use tokio::sync::Barrier;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Setup {
    pub preview: bool,
    /// A value that starts with `!` is a secret, and one that starts with `=` is not quoted.
    pub config: Vec<(&'static str, &'static str)>,
    pub files: Vec<(&'static str, &'static str)>,
    pub packages: BTreeMap<String, Package>,
    pub compiler: Option<&'static str>,
}

#[derive(Default)]
pub struct Record {
    pub registered: Vec<Registration>,
    pub looked_up: Vec<Lookup>,
    pub invoked: Vec<Invocation>,
    pub outputs: Properties,
    pub diagnostics: Vec<Diagnostic>,
    pub succeeded: bool,
}

impl Record {
    pub fn resource(&self, name: &str) -> &Registration {
        self.registered.iter().find(|resource| resource.name == name).unwrap()
    }

    /// Each as `line:column message; remedy`.
    pub fn findings(&self) -> Vec<String> {
        let line = |finding: &Diagnostic| {
            let at = finding.source.as_ref().map(ToString::to_string).unwrap_or_default();
            format!(
                "{} {finding}; {}",
                at.trim_start_matches("Pulumi.yaml:"),
                finding.remedy.as_ref().unwrap()
            )
        };
        self.diagnostics.iter().map(line).collect()
    }
}

pub async fn run(program: &str) -> Record {
    Setup::default().run(program).await
}

impl Setup {
    pub async fn run(self, program: &str) -> Record {
        let record = self.attempt(program).await;
        assert!(record.succeeded && record.diagnostics.is_empty(), "{:#?}", record.findings());
        record
    }

    pub async fn attempt(self, program: &str) -> Record {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in self.files.into_iter().chain([("Pulumi.yaml", program)]) {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let value = |text: &str| ConfigValue {
            text: text.trim_start_matches(['!', '=']).into(),
            secret: text.starts_with('!'),
            quoted: !text.starts_with('='),
        };
        let info = RunInfo {
            organization: "acme".into(),
            project: "app".into(),
            stack: "dev".into(),
            config: self.config.into_iter().map(|(key, text)| (key.to_owned(), value(text))).collect(),
            preview: self.preview,
            parallel: 8,
            debug: false,
        };
        let record = Arc::<Mutex<Record>>::default();
        let sink = record.clone();
        let events = Events::new(move |event| {
            if let Event::Diagnostic(diagnostic) = event {
                sink.lock().diagnostics.push(diagnostic);
            }
        });
        let mut program = YamlProgram::new(
            folder.path().into(),
            plumb_base::Environment::of_process().unwrap().in_folder(folder.path()),
            self.packages,
        );
        if let Some(compiler) = self.compiler {
            program = program.with_compiler(compiler);
        }
        let monitor = Recorder { info, events, record: record.clone(), meeting: Barrier::new(3) };
        let ended = program.run(Arc::new(monitor), CancellationToken::new()).await;
        let mut record = std::mem::take(&mut *record.lock());
        record.succeeded = ended.is_ok();
        if let Err(Failure::New(error)) = ended {
            record.diagnostics.push(error);
        }
        record
    }
}

pub fn urn(token: &str, name: &str) -> Urn {
    Urn::from_parts("dev", "app", token, name)
}

struct Recorder {
    info: RunInfo,
    events: Events,
    record: Arc<Mutex<Record>>,
    /// Resources of the type `Meeting` are answered only when three of them wait.
    meeting: Barrier,
}

#[async_trait]
impl Monitor for Recorder {
    fn info(&self) -> &RunInfo {
        &self.info
    }

    fn events(&self) -> &Events {
        &self.events
    }

    async fn register(&self, registration: Registration) -> Result<Registered, Failure> {
        self.record.lock().registered.push(registration.clone());
        let Registration { kind, type_token, name, mut inputs, .. } = registration;
        match type_token.as_str() {
            "t:index:Meeting" => _ = self.meeting.wait().await,
            "t:index:Broken" => return Err(Failure::Reported),
            _ => {}
        }
        inputs.values_mut().for_each(|input| input.lower_outputs(&mut Vec::new()));
        if type_token == "t:index:LeftOut" {
            let (urn, outputs) = (urn(&type_token, &name), Traced::default());
            return Ok(Registered { urn, id: None, outputs, result: StepResult::Untargeted });
        }
        let id = (kind == Kind::Custom && !self.info.preview).then(|| format!("{name}-id"));
        if id.is_some() {
            inputs.insert("token".into(), Value::secret(format!("{name}-token")));
        }
        let outputs = Traced { values: inputs, ..Traced::default() };
        Ok(Registered { urn: urn(&type_token, &name), id, outputs, result: StepResult::Done })
    }

    async fn register_outputs(&self, _: Urn, outputs: Properties) -> Result<(), Failure> {
        self.record.lock().outputs = outputs;
        Ok(())
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Registered, Failure> {
        self.record.lock().looked_up.push(lookup.clone());
        let outputs = Traced { values: props! { "outputs": { "ip": "10.0.0.1" } }, ..Traced::default() };
        Ok(Registered {
            urn: urn(&lookup.type_token, &lookup.name),
            id: lookup.id,
            outputs,
            result: StepResult::Done,
        })
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Option<Properties>, Failure> {
        self.record.lock().invoked.push(invocation.clone());
        Ok(Some(invocation.arguments.values))
    }

    async fn schema(&self, _: &Package) -> Result<Option<Arc<dyn Schema>>, Failure> {
        let schema = json!({
            "resources": {
                "t:index/diskImage:DiskImage": {
                    "inputProperties": { "key": { "secret": true }, "size": {}, "kind": { "const": "Disk" } },
                    "properties": { "size": {}, "token": { "secret": true } },
                    "aliases": [{ "type": "t:old:Disk" }],
                },
                "t:index:Typed": { "inputProperties": {
                    "names": { "type": "array", "items": { "type": "string" } },
                    "sizes": { "type": "object", "additionalProperties": { "type": "number" } },
                } },
                "t:net/vpc:VPC": {},
                "t:index:Site": { "isComponent": true },
            },
            "functions": { "t:index/getEcho:getEcho": {}, "t:index:bare": { "outputs": { "type": "string" } } },
        });
        Ok(Some(Arc::new(SchemaIndex::build(&schema.to_string())?)))
    }

    async fn call(&self, _: Invocation) -> Result<Traced, Failure> {
        unreachable!()
    }
    fn add_transform(&self, _: Arc<dyn Transform>) {}
    fn add_invoke_transform(&self, _: Arc<dyn InvokeTransform>) {}
    fn add_hook(&self, _: String, _: NamedHook) -> Result<(), Diagnostic> {
        unreachable!()
    }
    async fn finish(&self) {}
}
