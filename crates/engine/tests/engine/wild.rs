//! A cloud with the habits of the big ones. Its types differ in what an id means:
//!
//! | Type | Its id |
//! |---|---|
//! | `Plain` | is its name |
//! | `Upsert` | is its name, and a create overwrites what has that name |
//! | `Scoped` | is its name, which is unique only within its `bucket` |
//! | `Opaque` | is drawn, and a name may exist twice |
//! | `Constant` | is the same for all. It lives at its `path`, a create overwrites, and reads echo |
//!
//! Errors say nothing of their effect, sets come back sorted, and secrets come back in the clear, inside other values.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::diff::Diff;
use plumb_core::value::inherit_secrecy;
use plumb_core::{Properties, Urn, Value};
use plumb_engine::Provider;
use plumb_engine::monitor::Kind;
use plumb_engine::provider::*;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::time::Instant;

use crate::cloud::Cloud;
use crate::program::{Spec, resource};

pub const LAYOUT: &str = "__pulumi_raw_state_delta";
const REPLACING: [&str; 7] = ["name", "zone", "zones", "bucket", "path", "owner", "nodeConfig"];
const LOST: [&str; 6] = [
    "read tcp: i/o timeout",
    "unexpected EOF",
    "StatusCode: 503",
    "context canceled",
    "the gremlins have it",
    "",
];

/// The account and region, the type, and what picks the object out there.
pub type Key = (String, String, String);

#[derive(Clone, Debug)]
pub struct Object {
    pub id: String,
    pub values: Properties,
    /// Reads do not show it at the start of a run.
    pub lags: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    /// The call has no effect, and fails with this message.
    Fail(&'static str),
    /// It takes effect, and fails with this message.
    Lose(&'static str),
    Partial,
}

#[derive(Default)]
pub struct Objects {
    pub all: BTreeMap<Key, Object>,
    pub deleted: Vec<Key>,
    /// By verb and resource name, the next one last.
    pub planned: BTreeMap<String, Vec<Trouble>>,
    /// Where set, any call may go wrong, and new objects may lag.
    pub chance: Option<StdRng>,
    pub drawn: usize,
    /// The account that credentials from outside the settings lead to.
    pub account: &'static str,
}

impl Objects {
    fn trouble(&mut self, verb: &str, urn: &Urn) -> Option<Trouble> {
        let planned = self.planned.get_mut(&format!("{verb} {}", urn.name())).and_then(Vec::pop);
        let Some(rng) = self.chance.as_mut().filter(|_| planned.is_none()) else { return planned };
        let lost = LOST[rng.random_range(0..LOST.len())];
        let all = [
            Trouble::Fail("StatusCode: 400"),
            Trouble::Fail(lost),
            Trouble::Lose(lost),
            Trouble::Lose(lost),
            Trouble::Partial,
        ];
        all.get(rng.random_range(0..40)).copied()
    }
}

pub fn wild(kind: &str, name: &str) -> Spec {
    resource(Kind::Custom, &format!("wild:index:{kind}"), name)
}

pub fn wild_provider(name: &str) -> Spec {
    resource(Kind::Custom, "pulumi:providers:wild", name)
}

fn text<'a>(properties: &'a Properties, key: &str) -> &'a str {
    properties.get(key).and_then(Value::as_str).unwrap_or_default()
}

pub fn kind(urn: &Urn) -> &str {
    urn.type_token().rsplit(':').next().unwrap()
}

pub fn place(settings: &Properties) -> String {
    format!("{}{}", text(settings, "token").split('.').next().unwrap(), text(settings, "region"))
}

pub fn key(place: &str, urn: &Urn, id: &str, values: &Properties) -> Key {
    let own = match kind(urn) {
        "Scoped" => format!("{}/{id}", text(values, "bucket")),
        "Constant" => text(values, "path").to_owned(),
        _ => id.to_owned(),
    };
    (place.to_owned(), kind(urn).to_owned(), own)
}

fn error(message: &str) -> ProviderError {
    ProviderError::new(Effect::Unstated, message)
}

/// What the cloud keeps of `inputs`.
fn kept(inputs: &Properties) -> Properties {
    let mut values = Value::from(inputs.clone()).revealed().as_object().unwrap().clone();
    if let Some(Value::Array(zones)) = values.get_mut("zones") {
        zones.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    }
    values
}

fn layout(outputs: &Properties) -> Value {
    Value::Array(outputs.keys().filter(|key| *key != LAYOUT).map(|key| key.as_str().into()).collect())
}

fn view(object: &Object, sent: &Properties) -> ObjectState {
    let (mut inputs, password) = (object.values.clone(), text(&object.values, "password"));
    let mut outputs = inputs.clone();
    if !password.is_empty() {
        outputs.insert("log".into(), format!("logging in with {password}.").into());
        outputs.insert("header".into(), BASE64_STANDARD.encode(format!("user:{password}")).into());
    }
    outputs.extend(inputs.get("tags").map(|tags| ("tagsAll".into(), tags.clone())));
    outputs.insert(LAYOUT.into(), layout(&outputs));
    inherit_secrecy(&mut outputs, sent);
    inherit_secrecy(&mut inputs, sent);
    ObjectState { id: object.id.clone(), outputs, inputs: Some(inputs), ..Default::default() }
}

pub struct Wild {
    cloud: Cloud,
    place: OnceLock<String>,
    started: Instant,
}

impl Wild {
    pub fn new(cloud: Cloud) -> Self {
        Self { cloud, place: OnceLock::new(), started: Instant::now() }
    }

    fn key(&self, urn: &Urn, id: &str, values: &Properties) -> Key {
        key(self.place.get().unwrap(), urn, id, values)
    }

    async fn change(
        &self,
        verb: &str,
        urn: &Urn,
        effect: impl FnOnce(&mut Objects) -> Result<ObjectState, String>,
    ) -> ProviderResult<ObjectState> {
        tokio::time::sleep(Duration::from_millis(
            5 + urn.name().bytes().map(u64::from).sum::<u64>() * 7 % 11,
        ))
        .await;
        let mut world = self.cloud.0.lock();
        if world.frozen {
            return Err(ProviderError::unknown_outcome("the engine is dead"));
        }
        let trouble = world.wild.trouble(verb, urn);
        if let Some(Trouble::Fail(message)) = trouble {
            return Err(error(message));
        }
        let state = effect(&mut world.wild).map_err(|message| error(&message))?;
        world.calls.push(format!("{verb} {}", urn.name()));
        match trouble {
            Some(Trouble::Lose(message)) => Err(error(message)),
            Some(Trouble::Partial) if verb != "delete" => {
                let reasons = vec![format!("not ready: {}", text(&state.outputs, "log"))];
                Err(ProviderError::new(Effect::Partial(Box::new(Partial { state, reasons })), "not ready"))
            }
            _ => Ok(state),
        }
    }
}

#[async_trait]
impl Provider for Wild {
    /// A token may be another account's, which it cannot tell.
    async fn diff_config(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let moves = |path: &plumb_core::PropertyPath| {
            path.root_key() == Some("region") && !request.inputs.contains_key("lenient")
        };
        Ok(Diff::of_inputs(request.old.inputs, request.inputs, moves))
    }

    async fn configure(&self, request: ConfigureRequest<'_>) -> ProviderResult<()> {
        self.place.set(place(request.settings) + self.cloud.0.lock().wild.account).unwrap();
        Ok(())
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let mut inputs = request.inputs.clone();
        let suffix: String = request.seed[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        let fresh = || {
            request
                .old_inputs
                .get("name")
                .cloned()
                .unwrap_or(format!("{}-{suffix}", request.urn.name()).into())
        };
        if kind(request.urn) != "Constant" {
            inputs.entry("name".into()).or_insert_with(fresh);
        }
        Ok(Checked { inputs, failures: Vec::new() })
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let mut live = request.old.outputs.clone();
        assert!(
            live.get(LAYOUT).is_none_or(|recorded| *recorded == layout(&live)),
            "the outputs do not fit their layout"
        );
        live.retain(|key, _| !["log", "header", "tagsAll", LAYOUT].contains(&key.as_str()));
        Ok(Diff::of_inputs(&live, &kept(request.inputs), |path| {
            REPLACING.contains(&path.root_key().unwrap())
        }))
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        let CreateRequest { urn, inputs, .. } = request;
        if request.preview {
            return Ok(ObjectState { outputs: inputs.clone(), ..Default::default() });
        }
        let effect = |objects: &mut Objects| {
            let owner = text(inputs, "owner");
            if !owner.is_empty() && !objects.all.values().any(|other| other.id == owner) {
                return Err("StatusCode: 400".to_owned());
            }
            objects.drawn += 1;
            let id = match kind(urn) {
                "Opaque" => format!("i-{:08}", objects.drawn),
                "Constant" => "missing ID".to_owned(),
                _ => text(inputs, "name").to_owned(),
            };
            let key = self.key(urn, &id, inputs);
            let exists = objects.all.contains_key(&key);
            if exists && !matches!(kind(urn), "Upsert" | "Constant") {
                return Err(format!("cannot create already existing resource '{id}'"));
            }
            let lags = !exists && objects.chance.as_mut().is_some_and(|rng| rng.random_bool(0.2));
            let mut object = Object { id, values: kept(inputs), lags };
            let answer = view(&object, inputs);
            // The answer repeats what was sent, and only a read shows that it was dropped.
            object.values.remove("nodeConfig");
            objects.all.insert(key, object);
            Ok(answer)
        };
        self.change("create", urn, effect).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        let (ReadRequest { urn, known, .. }, mut world) = (request, self.cloud.0.lock());
        if world.frozen || matches!(world.wild.trouble("read", urn), Some(Trouble::Fail(_))) {
            return Err(error("StatusCode: 429"));
        }
        if kind(urn) == "Constant" {
            return Ok(Some(ObjectState {
                id: known.id.into(),
                outputs: known.outputs.clone(),
                ..Default::default()
            }));
        }
        let object = world.wild.all.get(&self.key(urn, known.id, known.inputs));
        let is_shown = |object: &&Object| !object.lags || self.started.elapsed() > Duration::from_millis(300);
        Ok(object.filter(is_shown).map(|object| view(object, known.inputs)))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        let UpdateRequest { urn, old, inputs, .. } = request;
        if request.preview {
            return Ok(ObjectState { outputs: inputs.clone(), ..Default::default() });
        }
        let effect = |objects: &mut Objects| {
            let object = objects.all.get_mut(&self.key(urn, old.id, old.inputs)).ok_or("StatusCode: 404")?;
            object.values = kept(inputs);
            Ok(view(object, inputs))
        };
        self.change("update", urn, effect).await
    }

    /// What is not there counts as deleted. An object takes those along whose `owner` it is.
    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        let key = self.key(request.urn, request.old.id, request.old.inputs);
        let effect = |objects: &mut Objects| {
            let is_owned = |object: &Object| key.1 == "Opaque" && text(&object.values, "owner") == key.2;
            let gone = objects.all.extract_if(.., |other, object| *other == key || is_owned(object));
            objects.deleted.extend(gone.map(|(key, _)| key));
            Ok(ObjectState::default())
        };
        self.change("delete", request.urn, effect).await.map(drop)
    }
}
