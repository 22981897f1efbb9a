//! Runs a program with no engine and no providers.
//!
//! ```ignore
//! let run = Mocks::new()
//!     .config("replicas", "3")
//!     .resource("aws:s3/bucket:Bucket", |bucket| json!({ "arn": format!("arn:{}", bucket.name) }))
//!     .run(program)?;
//! assert_eq!(run.resource("logs").inputs["versioning"]["enabled"], true);
//! ```
//!
//! A resource reports its inputs as its outputs, with its mock's on top, and has the id `<name>-id`.
//! Transforms run; hooks do not.

mod engine;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
pub use serde_json::json;

use crate::context::{Context, Settings};
use crate::error::{Error, Result};
use crate::marks;

type Mock<Request> = Box<dyn Fn(&Request) -> Value>;

/// What stands in for the providers and the stack of a test. Its project is `project`, and its stack `test`.
#[must_use]
pub struct Mocks {
    settings: Settings,
    resources: BTreeMap<String, Mock<Declared>>,
    functions: BTreeMap<String, Mock<Value>>,
    stacks: BTreeMap<String, Value>,
}

/// A resource as the engine would have got it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Declared {
    /// The resource's type, such as `random:index/randomPet:RandomPet`.
    pub type_token: String,
    /// The name that the program gave it.
    pub name: String,
    /// Its URN.
    pub urn: String,
    /// The id of an object that is read or imported.
    pub id: Option<String>,
    /// With secrets in the clear. A value that is unknown equals [`unknown`].
    pub inputs: Value,
    /// The inputs that hold a secret.
    pub secret_inputs: BTreeSet<String>,
    /// The name of the parent, unless that is the stack.
    pub parent: Option<String>,
    /// The name of the provider, unless that is the default one.
    pub provider: Option<String>,
    /// The names of the resources that it depends on.
    pub dependencies: BTreeSet<String>,
    /// Its other options, where they are set, under the names of the methods of [`Options`](crate::Options).
    pub options: Value,
}

/// What a program did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Run {
    /// Resources and components, each after those that it depends on.
    pub resources: Vec<Declared>,
    /// The stack's outputs, with secrets in the clear.
    pub exports: Value,
    /// The stack's outputs that hold a secret.
    pub secret_exports: BTreeSet<String>,
    /// The messages that the program logged.
    pub logs: Vec<String>,
}

impl Run {
    /// The one resource of this name. Panics if there is none, or more than one.
    #[track_caller]
    pub fn resource(&self, name: &str) -> &Declared {
        match self.resources.iter().filter(|resource| resource.name == name).collect::<Vec<_>>()[..] {
            [resource] => resource,
            _ => {
                let urns: Vec<_> = self.resources.iter().map(|resource| &resource.urn).collect();
                panic!("expected one resource named `{name}` among {urns:#?}")
            }
        }
    }
}

/// A value that is not known in a preview.
pub fn unknown() -> Value {
    marks::unknown()
}

/// Marks a value that a mock returns as secret.
pub fn secret(value: impl Into<Value>) -> Value {
    marks::secret_if(true, value.into())
}

impl Default for Mocks {
    fn default() -> Self {
        let [organization, project, stack] = ["organization", "project", "test"].map(str::to_owned);
        let settings = Settings { organization, project, stack, ..Settings::default() };
        Self { settings, resources: BTreeMap::new(), functions: BTreeMap::new(), stacks: BTreeMap::new() }
    }
}

impl Mocks {
    /// No config and no mocks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the stack's name.
    pub fn stack(mut self, name: &str) -> Self {
        self.settings.stack = name.to_owned();
        self
    }

    /// Runs a preview of a new stack: ids, and outputs that neither an input nor a mock gives, are unknown.
    pub fn preview(mut self) -> Self {
        self.settings.preview = true;
        self
    }

    /// Sets a config key. One with no namespace is the project's.
    pub fn config(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.config.insert(self.qualify(key), value.to_string());
        self
    }

    /// Sets a config key to a secret.
    pub fn secret_config(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.secret_keys.insert(self.qualify(key));
        self.config(key, value)
    }

    fn qualify(&self, key: &str) -> String {
        if key.contains(':') { key.to_owned() } else { format!("{}:{key}", self.settings.project) }
    }

    /// Gives more outputs, or an `id`, to the resources of a type.
    pub fn resource(mut self, type_token: &str, outputs: impl Fn(&Declared) -> Value + 'static) -> Self {
        self.resources.insert(type_token.to_owned(), Box::new(outputs));
        self
    }

    /// Answers a function or a method from its arguments. Calling one that has no mock is an error.
    pub fn function(mut self, token: &str, result: impl Fn(&Value) -> Value + 'static) -> Self {
        self.functions.insert(token.to_owned(), Box::new(result));
        self
    }

    /// Gives the outputs of a stack that the program refers to.
    pub fn referenced_stack(mut self, name: &str, outputs: Value) -> Self {
        self.stacks.insert(name.to_owned(), outputs);
        self
    }

    /// Runs a program to its end. The error is the program's first, or its first panic.
    pub fn run(self, program: impl FnOnce() -> Result) -> Result<Run> {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let settings = self.settings.clone();
        let engine = &*Box::leak(Box::new(engine::MockEngine::new(self)));
        let errors: Vec<Error> = Context::enter(settings, engine, runtime, |context| {
            crate::run::evaluate(context, Box::new(program));
            context.errors.take()
        });
        errors.into_iter().next().map_or_else(|| Ok(engine.run.take()), Err)
    }
}
