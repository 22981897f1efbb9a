//! Evaluates again and again, with the keys and the providers' answers that the round before asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use plumb_base::Environment;
use plumb_core::value::json::{Cipher, MASK};
use plumb_core::{Diagnostic, Properties};
use plumb_project::{Document, Encryption};

use crate::codes;
use crate::definition::Definition;
use crate::evaluate::{Sources, evaluate};
use crate::library::{Library, Name};
use crate::providers::{Provider, stacks};
use crate::value::{Origin, Value};

/// How many providers are opened at once.
const PARALLEL: usize = 8;
/// How a ciphertext of Pulumi Cloud starts.
const SERVICE_CIPHERTEXT: &str = "ZXNjeA";

pub type Key = Arc<dyn Cipher>;

/// What environments need of the product around them.
#[async_trait]
pub trait Host: Send + Sync {
    /// The key that an environment's file names.
    async fn unlock(&self, encryption: &Encryption) -> Result<Key, Diagnostic>;

    /// The outputs of the stack `project/stack`.
    async fn stack_outputs(&self, name: &str) -> Result<Properties, Diagnostic>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Needs no key and no network. Secrets and providers' results are unknown.
    Check,
    /// Decrypts, but calls no provider.
    Reveal,
    Open,
}

#[derive(Debug)]
pub struct Opened {
    /// A map.
    pub value: Value,
    pub warnings: Vec<Diagnostic>,
    /// The stacks whose outputs it reads, as `project/stack`.
    pub stacks: BTreeSet<String>,
}

pub struct Opener<'a> {
    pub library: &'a Library,
    /// The variables that providers are configured by.
    pub environment: &'a Environment,
    pub host: &'a dyn Host,
}

impl Opener<'_> {
    pub async fn open_named(&self, name: &Name, mode: Mode) -> Result<Opened, Diagnostic> {
        self.open(&[load(self.library, name)?], mode).await
    }

    /// Evaluates each of `layers`, and lays the later over the earlier.
    pub async fn open(&self, layers: &[Arc<Definition>], mode: Mode) -> Result<Opened, Diagnostic> {
        let mut known = Known::new(self.library);
        loop {
            let opened = known.round(layers)?;
            let locked = std::mem::take(&mut known.locked);
            let calls = std::mem::take(&mut known.calls);
            if mode != Mode::Check && !locked.is_empty() {
                for (file, encryption) in locked {
                    known.keys.insert(file, self.host.unlock(&encryption).await);
                }
            } else if mode == Mode::Open && !calls.is_empty() {
                let calls: Vec<_> = calls.into_iter().map(|(origin, call)| self.call(origin, call)).collect();
                known
                    .answers
                    .extend(futures::stream::iter(calls).buffered(PARALLEL).collect::<Vec<_>>().await);
            } else {
                return Ok(opened);
            }
        }
    }

    async fn call(&self, origin: Origin, (provider, inputs): (Provider, Value)) -> (Origin, Answer) {
        tracing::info!("opening {provider} at {}", origin.position());
        let environment = match Path::new(&*origin.file).parent() {
            // Its command must be the same from every project that imports it.
            Some(folder) if provider == Provider::External => &self.environment.in_folder(folder),
            _ => self.environment,
        };
        let answer = provider.open(&inputs, environment, self.host).await.map_err(|mut error| {
            // A server may repeat what it was sent.
            let secrets = inputs.secrets().filter(|secret| secret.len() > 2);
            error.message =
                secrets.fold(error.message.clone(), |message, secret| message.replace(secret, MASK));
            error
        });
        (origin, answer)
    }
}

fn load(library: &Library, name: &Name) -> Result<Arc<Definition>, Diagnostic> {
    Definition::of_file(&name.in_full(), &Document::load(&library.find(name)?)?).map(Arc::new)
}

type Answer = Result<Value, Diagnostic>;

/// What the rounds so far have fetched, and what the last one asked for.
struct Known<'a> {
    library: &'a Library,
    definitions: BTreeMap<Name, Result<Arc<Definition>, Diagnostic>>,
    /// By the file that names them.
    keys: HashMap<Arc<str>, Result<Key, Diagnostic>>,
    answers: BTreeMap<Origin, Answer>,
    stacks: BTreeSet<String>,
    locked: BTreeMap<Arc<str>, Encryption>,
    calls: BTreeMap<Origin, (Provider, Value)>,
}

impl<'a> Known<'a> {
    fn new(library: &'a Library) -> Self {
        let (definitions, keys, answers, stacks, locked, calls) = Default::default();
        Self { library, definitions, keys, answers, stacks, locked, calls }
    }

    /// Fails with the first error, which notes the others.
    fn round(&mut self, layers: &[Arc<Definition>]) -> Result<Opened, Diagnostic> {
        let evaluation = evaluate(layers, &Value::map::<&str>([]), self);
        let (mut errors, warnings): (Vec<_>, _) =
            evaluation.diagnostics.into_iter().partition(Diagnostic::is_error);
        // A key that cannot be unlocked is one cause, however many secrets it guards.
        errors.dedup_by(|later, earlier| {
            later.code != codes::BAD_ENVIRONMENT_VALUE && later.message == earlier.message
        });
        let noted = |first: Diagnostic, other: Diagnostic| match &other.source {
            Some(place) => first.note(format!("also at {place}: {other}")),
            None => first.note(format!("also: {other}")),
        };
        let opened = Opened { value: evaluation.value, warnings, stacks: self.stacks.clone() };
        errors.into_iter().reduce(noted).map_or(Ok(opened), Err)
    }
}

impl Sources for Known<'_> {
    fn definition(&mut self, name: &str) -> Result<Arc<Definition>, Diagnostic> {
        self.definitions.entry(Name::parse(name)?).or_insert_with_key(|name| load(self.library, name)).clone()
    }

    fn decrypt(&mut self, owner: &Definition, ciphertext: &str) -> Answer {
        let refuse =
            |message, remedy| Err(Diagnostic::error(codes::INVALID_ENVIRONMENT, message).remedy(remedy));
        if ciphertext.starts_with(SERVICE_CIPHERTEXT) {
            let remedy =
                "pass `pulumi env get NAME --definition --show-secrets` to `plumb env init NAME --file -`";
            return refuse("only Pulumi Cloud can decrypt this secret", remedy);
        }
        if owner.encryption == Encryption::default() {
            return refuse("no key is named for this secret", "set it with `plumb env set --secret`");
        }
        match self.keys.get(&owner.file) {
            Some(key) => key.clone()?.decrypt(ciphertext).map(Value::text).map_err(|error| {
                error.remedy(
                    "set it again with `plumb env set --secret`: each environment has a key of its own",
                )
            }),
            None => {
                self.locked.insert(owner.file.clone(), owner.encryption.clone());
                Ok(Value::unknown())
            }
        }
    }

    fn open(&mut self, call: &Origin, provider: &str, inputs: &Value) -> Answer {
        let provider = Provider::named(provider)?;
        if provider == Provider::PulumiStacks {
            self.stacks.extend(stacks::names(inputs)?.into_iter().map(|(_, name)| name.to_owned()));
        }
        if let Some(answer) = self.answers.get(call) {
            return answer.clone();
        }
        if !inputs.has_unknowns() {
            self.calls.insert(call.clone(), (provider, inputs.clone()));
        }
        Ok(Value::unknown())
    }
}
