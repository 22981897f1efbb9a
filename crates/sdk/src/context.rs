//! The state of the program that runs on this thread.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Once;

use prost::Message;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, LocalSet};

use crate::error::{Error, Failed};
use crate::input::Node;
use crate::promise::Promise;
use crate::resource::Handle;
use crate::{marks, wire};

pub(crate) type Work<T> = Pin<Box<dyn Future<Output = T>>>;

/// A transform or a hook: it takes one encoded message and gives another.
pub(crate) type Callback = Rc<dyn Fn(Vec<u8>) -> Work<Result<Vec<u8>, Failed>>>;

/// The engine, or what stands in for it in a test.
pub(crate) trait Engine {
    /// Calls `<service>/<method>` with an encoded message.
    fn call(&'static self, method: &'static str, request: Vec<u8>) -> Work<Result<Vec<u8>, CallError>>;

    /// Where the engine can reach this program's callbacks.
    fn callback_address(&'static self) -> std::io::Result<String>;
}

pub(crate) enum CallError {
    /// The engine answered with this message.
    Refused(String),
    Broken(String),
}

impl CallError {
    pub fn is_reported(&self) -> bool {
        matches!(self, Self::Refused(message) if message.contains(wire::ALREADY_REPORTED))
    }
}

impl std::fmt::Display for CallError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(message) => f.write_str(message),
            Self::Broken(cause) => write!(f, "lost the connection to the engine: {cause}"),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub organization: String,
    pub project: String,
    pub stack: String,
    pub preview: bool,
    pub config: BTreeMap<String, String>,
    pub secret_keys: BTreeSet<String>,
}

pub(crate) struct Context {
    pub settings: Settings,
    pub engine: &'static dyn Engine,
    /// The parent of resources that name none: the stack, or the component being filled.
    pub parent: Cell<Option<Handle>>,
    pub exports: RefCell<BTreeMap<String, Node>>,
    /// The reference of each parameterized package, by its name and version.
    pub packages: RefCell<BTreeMap<(&'static str, &'static str), Promise<String>>>,
    /// Indexed by their tokens.
    pub callbacks: RefCell<Vec<Callback>>,
    /// Starts each token. Any user of the machine can reach the callbacks' port, and only the engine knows this.
    password: String,
    /// Stack transforms, which must reach the engine before any resource that was declared after them.
    pub transforms: RefCell<Vec<Promise<()>>>,
    /// The program's own failures. After the first, no more is asked of the engine.
    pub errors: RefCell<Vec<Error>>,
    /// Whether the engine refused something. It has told the user why.
    pub refused: Cell<bool>,
    secrets: RefCell<BTreeSet<String>>,
    tasks: RefCell<VecDeque<JoinHandle<()>>>,
    pub local: LocalSet,
    runtime: Runtime,
}

thread_local! {
    static CURRENT: Cell<Option<&'static Context>> = const { Cell::new(None) };
    static LAST_PANIC: Cell<Option<Error>> = const { Cell::new(None) };
}

#[track_caller]
pub(crate) fn context() -> &'static Context {
    CURRENT.get().expect("no program runs on this thread: use this inside `plumb::run` or `Mocks::run`")
}

/// Keeps the panics of a program for its report. Those of other threads go where they went before.
fn intercept_panics() {
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if CURRENT.get().is_none() {
            return previous(info);
        }
        let payload = info.payload();
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let message = format!("panicked: {}", text.unwrap_or("with no message"));
        LAST_PANIC.set(Some(Error { message, place: info.location().map(ToString::to_string) }));
    }));
}

/// The standard library keys these hashes with 128 random bits from the system.
fn password() -> String {
    let keys = RandomState::new();
    format!("{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))
}

fn last_panic() -> Error {
    LAST_PANIC.take().unwrap_or_else(|| Error::nowhere("the program panicked"))
}

impl Context {
    /// Runs `body` with a new context as this thread's.
    pub fn enter<R>(
        settings: Settings,
        engine: &'static dyn Engine,
        runtime: Runtime,
        body: impl FnOnce(&'static Self) -> R,
    ) -> R {
        static INTERCEPT: Once = Once::new();
        INTERCEPT.call_once(intercept_panics);
        let secrets =
            settings.secret_keys.iter().filter_map(|key| settings.config.get(key).cloned()).collect();
        let context = Box::leak(Box::new(Self {
            settings,
            engine,
            parent: Cell::default(),
            exports: RefCell::default(),
            packages: RefCell::default(),
            callbacks: RefCell::default(),
            password: password(),
            transforms: RefCell::default(),
            errors: RefCell::default(),
            refused: Cell::default(),
            secrets: RefCell::new(secrets),
            tasks: RefCell::default(),
            local: LocalSet::new(),
            runtime,
        }));
        let outer = CURRENT.replace(Some(context));
        let result = body(context);
        CURRENT.set(outer);
        result
    }

    pub fn spawn(&self, work: Work<()>) {
        self.tasks.borrow_mut().push_back(self.local.spawn_local(work));
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.local.block_on(&self.runtime, work)
    }

    /// Runs until all work, and the work that it starts, is done.
    pub fn settle(&self) {
        self.block_on(async {
            while let Some(task) = { self.tasks.borrow_mut().pop_front() } {
                if task.await.is_err() {
                    // What waits for that task would wait for ever.
                    self.tasks.borrow_mut().clear();
                    self.fail(last_panic());
                }
            }
        });
    }

    pub fn fail(&self, error: Error) -> Failed {
        let error = Error { message: self.scrub(&error.message), ..error };
        let mut errors = self.errors.borrow_mut();
        if !errors.contains(&error) {
            errors.push(error);
        }
        Failed
    }

    pub fn has_failed(&self) -> bool {
        self.refused.get() || !self.errors.borrow().is_empty()
    }

    /// Runs the user's code with `parent` as the default parent, and turns a panic into an error.
    pub fn attempt<R>(
        &self,
        parent: Option<Handle>,
        code: impl FnOnce() -> Result<R, Error>,
    ) -> Result<R, Error> {
        let outer = self.parent.replace(parent);
        let result = catch_unwind(AssertUnwindSafe(code));
        self.parent.set(outer);
        result.unwrap_or_else(|_| Err(last_panic()))
    }

    /// Gives a value to the user's code, and notes its secrets so that no message of this crate shows them.
    pub fn reveal(&self, value: &Value) -> Value {
        self.note_secrets(value, false);
        marks::reveal(value)
    }

    fn note_secrets(&self, value: &Value, inside_secret: bool) {
        let (secret, value) = (inside_secret || marks::is_secret(value), marks::bare(value));
        if let (true, Some(text)) = (secret, value.as_str()) {
            self.secrets.borrow_mut().insert(text.to_owned());
        }
        marks::children(value).for_each(|child| self.note_secrets(child, secret));
    }

    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.secrets.borrow();
        // Hiding a letter or two would garble the message and still give them away. In reverse order a
        // secret comes before its prefixes.
        secrets.iter().rev().filter(|secret| secret.len() > 2).fold(text.to_owned(), |text, secret| {
            text.replace(secret, "[secret]").replace(&secret.escape_debug().to_string(), "[secret]")
        })
    }

    pub async fn call<R: Message + Default>(
        &self,
        method: &'static str,
        request: impl Message,
    ) -> Result<R, CallError> {
        let reply = self.engine.call(method, request.encode_to_vec()).await?;
        R::decode(&*reply).map_err(|error| CallError::Broken(error.to_string()))
    }

    /// Makes a request that the program cannot succeed without.
    pub async fn request<R: Message + Default>(
        &self,
        method: &'static str,
        request: impl Message,
    ) -> Result<R, Failed> {
        self.may_go_on()?;
        let fail = |error: CallError| {
            if error.is_reported() { self.note_refusal() } else { self.fail(Error::nowhere(error)) }
        };
        self.call(method, request).await.map_err(fail)
    }

    pub fn note_refusal(&self) -> Failed {
        self.refused.set(true);
        Failed
    }

    pub fn may_go_on(&self) -> Result<(), Failed> {
        if self.errors.borrow().is_empty() { Ok(()) } else { Err(Failed) }
    }

    pub fn add_callback(&self, callback: Callback) -> Result<wire::Callback, Failed> {
        let unreachable = |error| self.fail(Error::nowhere(format!("cannot serve callbacks: {error}")));
        let target = self.engine.callback_address().map_err(unreachable)?;
        let mut callbacks = self.callbacks.borrow_mut();
        callbacks.push(callback);
        Ok(wire::Callback { target, token: format!("{}{}", self.password, callbacks.len() - 1) })
    }

    pub async fn run_callback(&self, token: &str, request: Vec<u8>) -> Result<Vec<u8>, Failed> {
        let index = token.strip_prefix(&self.password).and_then(|index| index.parse().ok());
        let callback = index.and_then(|index: usize| self.callbacks.borrow().get(index).cloned());
        callback.ok_or(Failed)?(request).await
    }
}
