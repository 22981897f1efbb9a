//! One provider in a scratch project, and the calls that the engine would make to it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_core::diff::Diff;
use plumb_core::{Diagnostic, Properties, ProviderRef, Urn, props};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, CreateRequest, DeleteRequest, DiffRequest, ObjectState,
    ProviderResult, ReadRequest, Stored, UpdateRequest,
};
use plumb_engine::{Event, Events, Provider};
use plumb_terraform::Host;
use tempfile::TempDir;

pub const THING: &str = "lab:index/thing:Thing";

/// The provider of `tests/lab`, built once.
pub static LAB: LazyLock<PathBuf> = LazyLock::new(|| {
    let binary = Path::new(env!("CARGO_TARGET_TMPDIR")).join("terraform-provider-lab");
    let mut go = Command::new("go");
    go.args(["build", "-buildvcs=false", "-o"])
        .arg(&binary)
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab"));
    let output = go.output().expect("the tests need go");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    binary
});

/// The binary of a provider of the tool set `terraform`.
pub fn published(name: &str) -> PathBuf {
    let only_entry = |folder: PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let versions =
        plumb_testkit::tools("terraform").join("plugins/registry.terraform.io/hashicorp").join(name);
    only_entry(only_entry(only_entry(versions)))
}

pub async fn open(
    host: &Host,
    parameters: &[&str],
    events: &Events,
) -> Result<Arc<dyn Provider>, Diagnostic> {
    let parameters: Vec<_> = parameters.iter().map(|parameter| (*parameter).to_owned()).collect();
    host.provider(&host.package("entry", &parameters).await?, events).await
}

pub struct Session {
    pub provider: Arc<dyn Provider>,
    pub folder: TempDir,
    pub events: Events,
    pub reported: Arc<Mutex<Vec<Diagnostic>>>,
    pub urn: Urn,
    /// What the next calls are given.
    pub timeout: Option<Duration>,
    pub ignore_changes: Vec<String>,
    pub preview: bool,
}

fn stored(object: &ObjectState) -> Stored<'_> {
    static NO_INPUTS: Properties = Properties::new();
    Stored { id: &object.id, inputs: &NO_INPUTS, outputs: &object.outputs }
}

impl Session {
    /// Its calls are about a resource `it` of the type `token`.
    pub async fn start(binary: &Path, token: &str, settings: Properties, variables: &[(&str, &str)]) -> Self {
        let (folder, reported) = (TempDir::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let sink = reported.clone();
        let events = Events::new(move |event| {
            if let Event::Diagnostic(diagnostic) = event {
                sink.lock().push(diagnostic);
            }
        });
        let host = Host::new(environment(folder.path()).with_all(variables.iter().copied()));
        let provider = open(&host, &[binary.to_str().unwrap()], &events).await.unwrap();
        let reference: ProviderRef =
            "urn:pulumi:dev::test::pulumi:providers:any::default::id".parse().unwrap();
        provider.configure(ConfigureRequest { reference: &reference, settings: &settings }).await.unwrap();
        let urn = Urn::new("dev", "test", None, token, "it");
        Self {
            provider,
            folder,
            events,
            reported,
            urn,
            timeout: None,
            ignore_changes: Vec::new(),
            preview: false,
        }
    }

    pub async fn of(name: &str, token: &str) -> Self {
        Self::start(&published(name), token, props! {}, &[]).await
    }

    pub async fn lab() -> Self {
        Self::start(&LAB, THING, props! { "dir": "." }, &[]).await
    }

    pub fn file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.folder.path().join(name)).ok()
    }

    pub async fn check(&self, old_inputs: &Properties, inputs: &Properties) -> Checked {
        let request =
            CheckRequest { urn: &self.urn, old_inputs, inputs, seed: &[0xab; 32], autonaming: None };
        self.provider.check(request).await.unwrap()
    }

    pub async fn create(&self, inputs: &Properties) -> ProviderResult<ObjectState> {
        let Checked { inputs, failures } = self.check(&props! {}, inputs).await;
        assert_eq!(failures, []);
        self.provider
            .create(CreateRequest {
                urn: &self.urn,
                inputs: &inputs,
                timeout: self.timeout,
                preview: self.preview,
            })
            .await
    }

    pub async fn diff(&self, old: &ObjectState, inputs: &Properties) -> ProviderResult<Diff> {
        self.provider
            .diff(DiffRequest {
                urn: &self.urn,
                old: stored(old),
                inputs,
                ignore_changes: &self.ignore_changes,
            })
            .await
    }

    /// The changed paths. Those that replace end in `!`.
    pub async fn changes(&self, old: &ObjectState, inputs: &Properties) -> Vec<String> {
        let changes = self.diff(old, inputs).await.unwrap().detailed.unwrap().into_iter();
        changes.map(|(path, change)| format!("{path}{}", if change.replaces { "!" } else { "" })).collect()
    }

    pub async fn update(&self, old: &ObjectState, inputs: &Properties) -> ProviderResult<ObjectState> {
        let Self { urn, ignore_changes, timeout, preview, .. } = self;
        let request = UpdateRequest {
            urn,
            old: stored(old),
            inputs,
            ignore_changes,
            timeout: *timeout,
            preview: *preview,
        };
        self.provider.update(request).await
    }

    pub async fn read(&self, known: &ObjectState) -> ProviderResult<Option<ObjectState>> {
        self.provider.read(ReadRequest { urn: &self.urn, known: stored(known), timeout: self.timeout }).await
    }

    pub async fn import(&self, id: &str) -> ProviderResult<Option<ObjectState>> {
        self.read(&ObjectState { id: id.into(), ..ObjectState::default() }).await
    }

    pub async fn delete(&self, old: &ObjectState) -> ProviderResult<()> {
        self.provider.delete(DeleteRequest { urn: &self.urn, old: stored(old), timeout: self.timeout }).await
    }
}

pub const UNCHANGED: [&str; 0] = [];

/// That of a project in `folder`, with a Pulumi home of its own.
pub fn environment(folder: &std::path::Path) -> Environment {
    Environment::of_process().unwrap().in_folder(folder).with("PULUMI_HOME", ".home")
}
