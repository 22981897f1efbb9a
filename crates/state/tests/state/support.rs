//! A backend with a stack in it, and a stand-in for the engine.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use plumb_base::Environment;
use plumb_core::journal::{Change, Ledger, Record};
use plumb_core::snapshot::OperationKind;
use plumb_core::{Code, Diagnostic, Resource, Role, Snapshot, Urn, Value, props};
use plumb_engine::deployment::Journal;
use plumb_state::{Backend, Key, Keyring, SecretsProvider, Session, Settings, Stack, Update};
use plumb_teststores::{Kind, Place, Proxy};
use tempfile::TempDir;
use tokio::sync::OnceCell;

pub const PASSPHRASE: &str = "correct horse";
/// As Pulumi 3.125 made it for that passphrase.
pub const SALT: &str = "v1:fUIwe5QGt2U=:v1:ndOnNSDopBH9gIJo:1z0rGt6FPKXTnEq7HSbkP23R1KaCow==";
pub const NOW: Duration = Duration::ZERO;
pub const LONG: Duration = Duration::from_secs(120);

pub type Vars = BTreeMap<String, String>;

pub fn keyring_with(variables: Environment, passphrase: &'static str) -> Keyring {
    Keyring::new(variables, move |request| Ok((request.attempt == 0).then(|| passphrase.to_owned())))
}

/// One for all tests, so that the key is derived once.
pub async fn keyring() -> &'static Keyring {
    static KEYRING: OnceCell<Keyring> = OnceCell::const_new();
    KEYRING.get_or_init(|| async { keyring_with(Environment::empty("/"), PASSPHRASE) }).await
}

pub fn provider() -> SecretsProvider {
    SecretsProvider::Passphrase { salt: SALT.into() }
}

pub async fn key() -> Arc<Key> {
    keyring().await.unlock(&provider()).await.unwrap()
}

pub async fn open(url: &str, variables: &Vars, rescue: PathBuf) -> Result<Backend, Diagnostic> {
    Backend::open(url, Settings::new(Environment::empty("/").with_all(variables), rescue)?).await
}

pub fn dev(backend: &Backend) -> Stack {
    backend.stack(backend.parse_name("dev", Some("app")).unwrap())
}

/// A backend, and one machine that uses it.
pub struct Site {
    pub place: Place,
    pub home: TempDir,
}

impl Site {
    pub fn empty(kind: Kind) -> Self {
        Self { place: Place::new(kind), home: tempfile::tempdir().unwrap() }
    }

    /// With the stack `app/dev`.
    pub async fn new(kind: Kind) -> (Self, Stack) {
        let site = Self::empty(kind);
        let stack = site.stack(&[]).await;
        stack.create(Some(&provider())).await.unwrap();
        (site, stack)
    }

    pub fn variables(&self, extra: &[(&str, &str)]) -> Vars {
        let extra = extra.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        self.place.variables.clone().into_iter().chain(extra).collect()
    }

    pub async fn open(&self, url: &str, extra: &[(&str, &str)]) -> Result<Backend, Diagnostic> {
        open(url, &self.variables(extra), self.home.path().join("rescue")).await
    }

    pub async fn stack(&self, extra: &[(&str, &str)]) -> Stack {
        dev(&self.open(&self.place.url, extra).await.unwrap())
    }

    pub fn proxy(&self) -> &Proxy {
        self.place.proxy.as_ref().unwrap()
    }

    /// A path under `.pulumi` of a file backend.
    pub fn path(&self, rest: &str) -> PathBuf {
        self.place.folder.path().join(".pulumi").join(rest)
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path("stacks/app/dev.json")
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    pub fn write(&self, rest: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(rest).parent().unwrap()).unwrap();
        std::fs::write(self.path(rest), content).unwrap();
    }
}

pub fn thing(name: &str) -> Resource {
    let mut resource = Resource::new(Urn::from_parts("dev", "app", "lab:index:Thing", name), Role::Managed);
    resource.id = Some(format!("id-{name}"));
    resource.inputs = props! { "size": 3 };
    resource.inputs.insert("password".into(), Value::secret(format!("swordfish-{name}")));
    resource.outputs = resource.inputs.clone();
    resource
}

pub fn snapshot_of(resources: impl IntoIterator<Item = Resource>) -> Snapshot {
    Snapshot { resources: resources.into_iter().map(Arc::new).collect(), pending: Vec::new() }
}

pub async fn save(stack: &Stack, snapshot: Snapshot) {
    let mut session = stack.lock(NOW).await.unwrap();
    session.set_key(key().await);
    session.finish(snapshot, Update::new("update", "")).await.unwrap();
}

pub async fn load(stack: &Stack) -> Snapshot {
    stack.read().await.unwrap().snapshot(Some(keyring().await)).await.unwrap()
}

/// The names of the resources, sorted.
pub async fn names(stack: &Stack) -> Vec<String> {
    let mut names: Vec<_> =
        load(stack).await.resources.iter().map(|found| found.urn.name().to_owned()).collect();
    names.sort();
    names
}

#[track_caller]
pub fn failure<T>(result: Result<T, Diagnostic>, code: Code) -> Diagnostic {
    let error = result.err().expect("it should have failed");
    assert_eq!(error.code.name, code.name, "{error:?}");
    assert!(error.remedy.is_some(), "{error:?}");
    error
}

/// An update, journaled as the engine does it.
pub struct Run {
    pub session: Session,
    pub journal: Arc<dyn Journal>,
    pub ledger: Ledger,
}

impl Run {
    pub async fn start(stack: &Stack) -> Self {
        Self::within(stack.lock(NOW).await.unwrap()).await
    }

    pub async fn within(session: Session) -> Self {
        Self::with(session, keyring().await, key().await).await
    }

    pub async fn with(mut session: Session, keyring: &Keyring, key: Arc<Key>) -> Self {
        let ledger = Ledger::new(&session.load(keyring).await.unwrap());
        Self { journal: session.journal(key).await.unwrap(), session, ledger }
    }

    pub fn record(&mut self, changes: Vec<Change>) {
        let record = Record(changes);
        self.ledger.apply(&record).unwrap();
        self.journal.append(&record).unwrap();
    }

    /// Journals the intent to create, and returns the changes of the result.
    pub fn begin(&mut self, name: &str) -> Vec<Change> {
        let (operation, entry) = (self.ledger.new_operation(), self.ledger.new_entry());
        let resource = Arc::new(Resource { id: None, ..thing(name) });
        self.record(vec![Change::Begin { operation, kind: OperationKind::Creating, resource }]);
        vec![Change::End { operation }, Change::Put { entry, resource: Arc::new(thing(name)) }]
    }

    pub async fn create(&mut self, name: &str) -> Result<(), Diagnostic> {
        let result = self.begin(name);
        self.journal.sync().await?;
        self.record(result);
        self.journal.sync().await
    }

    pub fn snapshot(&self) -> Snapshot {
        self.ledger.snapshot()
    }

    pub async fn finish(self) -> Result<(), Diagnostic> {
        self.session.finish(self.ledger.snapshot(), Update::new("update", "")).await
    }
}
