//! A pretend cloud with planned faults, and its provider.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::diff::Diff;
use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::{Diagnostic, Package, Properties, Urn, Value, props};
use plumb_engine::monitor::{Kind, Registration};
use plumb_engine::provider::*;
use plumb_engine::{Monitor, Provider};
use serde_json::json;

const REPLACING: [&str; 5] = ["name", "zone", "pin", "nodeConfig", "networkName"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Refuses with this message, and has no effect.
    Refuse(&'static str),
    /// Takes effect, and reports that the object is not ready.
    Partial,
    /// Has no effect, and reports the new inputs as the object's state.
    FalsePartial,
    /// Takes effect, and gives no answer.
    Lost,
    /// Has no effect, and gives no answer.
    Stall,
}

#[derive(Default)]
pub struct World {
    pub objects: BTreeMap<String, Properties>,
    /// An input that no diff shows.
    pub overlooks: Option<&'static str>,
    pub calls: Vec<String>,
    pub faults: HashMap<String, VecDeque<Fault>>,
    /// Reads claim to find any id.
    pub echoes: bool,
    /// A create takes over an object that exists.
    pub upserts: bool,
    /// A delete succeeds even while the object is in use.
    pub lax: bool,
    /// The engine has crashed: nothing that it still does has any effect.
    pub frozen: bool,
    /// The only token that is accepted, if any is asked for.
    pub token: Option<&'static str>,
    /// What the cloud puts before a name to make an id.
    pub id_prefix: String,
    /// The objects of the package `wild`.
    pub wild: crate::wild::Objects,
    pub launches: usize,
    pub in_flight: usize,
    pub most_in_flight: usize,
}

#[derive(Clone, Default)]
pub struct Cloud(pub Arc<Mutex<World>>);

#[async_trait]
impl ProviderHost for Cloud {
    async fn launch(
        &self,
        package: &Package,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.0.lock().launches += 1;
        if package.plugin == "wild" {
            return Ok(Arc::new(crate::wild::Wild::new(self.clone())));
        }
        Ok(Arc::new(Lab { world: self.0.clone(), monitor: monitor.clone(), settings: OnceLock::new() }))
    }
}

struct Lab {
    world: Arc<Mutex<World>>,
    monitor: Arc<dyn Monitor>,
    settings: OnceLock<Properties>,
}

fn text<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.get(key)?.as_str()
}

fn kind(urn: &Urn) -> &str {
    urn.type_token().rsplit(':').next().unwrap()
}

impl World {
    fn children(&self, parent: &str) -> Vec<String> {
        self.objects.keys().filter(|id| id.starts_with(&format!("{parent}/"))).cloned().collect()
    }

    /// A network reports its subnets with their ids, and a security group its rules without.
    fn view(&self, urn: &Urn, id: &str) -> Option<ObjectState> {
        let inputs = self.objects.get(id)?.clone();
        let mut outputs = inputs.clone();
        let child = |id: &String| match kind(urn) {
            "Network" => {
                Value::from(props! { "id": id, "name": text(&self.objects[id], "name"), "etag": "x" })
            }
            _ => Value::from(props! { "name": text(&self.objects[id], "name") }),
        };
        if let Some(list) = inline_list(urn) {
            outputs.insert(list.into(), Value::Array(self.children(id).iter().map(child).collect()));
        }
        Some(ObjectState { id: id.into(), inputs: Some(outputs.clone()), outputs, ..Default::default() })
    }

    fn put(&mut self, verb: &str, urn: &Urn, id: &str, inputs: &Properties) -> Result<(), String> {
        let mut values = Value::from(inputs.clone()).revealed().as_object().unwrap().clone();
        let missing = ["needs", "pin"]
            .iter()
            .filter_map(|key| text(&values, key))
            .find(|id| !self.objects.contains_key(*id));
        if let Some(id) = missing.filter(|_| !self.lax) {
            return Err(format!("invalid reference {id}"));
        }
        if values.contains_key("removeDefaultNodePool") {
            values.remove("nodeConfig");
        }
        if let Some(list) = inline_list(urn).and_then(|list| values.remove(list)) {
            let elements = list.as_array().unwrap().iter().map(|element| element.as_object().unwrap());
            assert!(
                elements.clone().all(|element| !element.contains_key("etag")),
                "an output was sent as an input"
            );
            let wanted: BTreeMap<_, _> =
                elements.map(|e| (format!("{id}/subnets/{}", text(e, "name").unwrap()), e)).collect();
            self.children(id)
                .iter()
                .filter(|child| !wanted.contains_key(*child))
                .try_for_each(|child| self.remove(child))?;
            for (child, element) in wanted {
                self.objects.entry(child).or_insert_with(|| element.clone());
            }
        }
        self.objects.insert(id.into(), values);
        self.calls.push(format!("{verb} {id}"));
        Ok(())
    }

    fn remove(&mut self, id: &str) -> Result<(), String> {
        let user = self
            .objects
            .iter()
            .find(|(_, other)| [text(other, "needs"), text(other, "pin")].contains(&Some(id)));
        if let Some((user, _)) = user.filter(|_| !self.lax) {
            return Err(format!("{id} is in use by {user}"));
        }
        self.objects.remove(id);
        self.calls.push(format!("delete {id}"));
        Ok(())
    }
}

fn inline_list(urn: &Urn) -> Option<&'static str> {
    match kind(urn) {
        "Network" => Some("subnets"),
        "SecurityGroup" => Some("ingress"),
        _ => None,
    }
}

impl Lab {
    fn authorize(&self) -> ProviderResult<()> {
        let world = self.world.lock();
        match world.token {
            _ if world.frozen => Err(ProviderError::unknown_outcome("the engine is dead")),
            Some(token) if text(self.settings.get().unwrap(), "token") != Some(token) => {
                Err(ProviderError::refused("ExpiredToken: the security token has expired"))
            }
            _ => Ok(()),
        }
    }

    async fn change(
        &self,
        verb: &str,
        urn: &Urn,
        id: &str,
        sent: &Properties,
        effect: impl FnOnce(&mut World) -> Result<(), String>,
    ) -> ProviderResult<ObjectState> {
        {
            let mut world = self.world.lock();
            world.in_flight += 1;
            world.most_in_flight = world.most_in_flight.max(world.in_flight);
        }
        tokio::time::sleep(Duration::from_millis(10 + id.bytes().map(u64::from).sum::<u64>() % 7)).await;
        self.world.lock().in_flight -= 1;
        self.authorize()?;
        let mut world = self.world.lock();
        let fault = world.faults.get_mut(&format!("{verb} {}", urn.name())).and_then(VecDeque::pop_front);
        let partial = |outputs| {
            let state =
                ObjectState { id: id.into(), outputs, inputs: Some(sent.clone()), ..Default::default() };
            ProviderError::new(
                Effect::Partial(Box::new(Partial { state, reasons: vec!["not ready".into()] })),
                "not ready",
            )
        };
        match fault {
            Some(Fault::Refuse(message)) => return Err(ProviderError::refused(message)),
            Some(Fault::FalsePartial) => return Err(partial(sent.clone())),
            Some(Fault::Stall) => return Err(ProviderError::unknown_outcome("timed out")),
            _ => effect(&mut world).map_err(ProviderError::refused)?,
        }
        let state = world.view(urn, id).unwrap_or_default();
        match fault {
            Some(Fault::Partial) => Err(partial(state.outputs)),
            Some(Fault::Lost) => Err(ProviderError::unknown_outcome("timed out")),
            _ => Ok(state),
        }
    }
}

#[async_trait]
impl Provider for Lab {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        static SCHEMA: OnceLock<Arc<SchemaIndex>> = OnceLock::new();
        let build = || {
            let (text, any) = (json!({ "type": "string" }), json!({ "$ref": "pulumi.json#/Any" }));
            let list_of =
                |name| json!({ "type": "array", "items": { "$ref": format!("#/types/lab:index:{name}") } });
            let schema = json!({
                "name": "lab",
                "provider": { "inputProperties": { "region": text, "endpoint": text, "token": text } },
                "types": {
                    "lab:index:Container": { "type": "object", "properties": { "image": text, "limits": any } },
                    "lab:index:Subnet": { "type": "object", "properties": { "id": text, "name": text } },
                },
                "resources": {
                    "lab:index:Network": { "inputProperties": { "name": text, "value": text, "subnets": list_of("Subnet") } },
                    "lab:index:Thing": { "inputProperties": {
                        "name": text, "value": text, "zone": text, "needs": text, "pin": text, "tags": any, "links": any,
                        "nodeConfig": any, "removeDefaultNodePool": text, "containers": list_of("Container"),
                    } },
                },
            });
            Arc::new(SchemaIndex::build(&schema.to_string()).unwrap())
        };
        Some(SCHEMA.get_or_init(build).clone())
    }

    fn outlasts_preview(&self) -> bool {
        true
    }

    async fn diff_config(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        Ok(Diff::of_inputs(request.old.inputs, request.inputs, |path| path.root_key() == Some("region")))
    }

    async fn configure(&self, request: ConfigureRequest<'_>) -> ProviderResult<()> {
        if text(request.settings, "endpoint") == Some("broken") {
            return Err(ProviderError::refused("the endpoint cannot be parsed"));
        }
        self.settings.set(request.settings.clone()).expect("a provider is configured once");
        Ok(())
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let suffix: String = request.seed[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        let fresh = match request.autonaming {
            Some(Autonaming::Enforce(name) | Autonaming::Propose(name)) => name.clone(),
            _ => format!("{}-{suffix}", request.urn.name()),
        };
        let mut inputs = request.inputs.clone();
        inputs
            .entry("name".into())
            .or_insert_with(|| request.old_inputs.get("name").cloned().unwrap_or(fresh.into()));
        Ok(Checked { inputs, failures: Vec::new() })
    }

    /// Against the outputs, as most real providers do.
    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let mut live = request.old.outputs.clone();
        if live.contains_key("expired") {
            return Ok(Diff {
                changed: Some(true),
                replace_keys: vec!["nodeConfig".into()],
                ..Diff::default()
            });
        }
        if let Some(list) = inline_list(request.urn) {
            live.get_mut(list).into_iter().for_each(|elements| {
                elements.rewrite(&mut |value| {
                    if let Value::Object(element) = value {
                        element.retain(|key, _| key == "name");
                    }
                });
            });
            live.retain(|key, _| key != list || request.inputs.contains_key(list));
        }
        let overlooked = self
            .world
            .lock()
            .overlooks
            .and_then(|key| request.inputs.get(key).map(|value| (key.to_owned(), value.clone())));
        live.extend(overlooked);
        Ok(Diff::of_inputs(&live, request.inputs, |path| REPLACING.contains(&path.root_key().unwrap())))
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        let CreateRequest { urn, inputs, .. } = request;
        if request.preview {
            return Ok(ObjectState { outputs: inputs.clone(), ..Default::default() });
        }
        let name = text(inputs, "name").unwrap();
        let id = match (
            text(inputs, "networkName").or(text(inputs, "securityGroupId")),
            text(self.settings.get().unwrap(), "region"),
        ) {
            (Some(parent), _) => format!("{parent}/subnets/{name}"),
            (None, Some(region)) => format!("{region}:{name}"),
            (None, None) => format!("{}{name}", self.world.lock().id_prefix),
        };
        let effect = |world: &mut World| match world.objects.contains_key(&id) && !world.upserts {
            true => Err(format!("{id} already exists")),
            false => world.put("create", urn, &id, inputs),
        };
        self.change("create", urn, &id, inputs, effect).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        self.authorize()?;
        let (world, Stored { id, outputs, .. }) = (self.world.lock(), request.known);
        if world.echoes {
            return Ok(Some(ObjectState { id: id.into(), outputs: outputs.clone(), ..Default::default() }));
        }
        Ok(world.view(request.urn, id))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        let UpdateRequest { urn, old: Stored { id, .. }, inputs, .. } = request;
        if request.preview {
            return Ok(ObjectState { outputs: inputs.clone(), ..Default::default() });
        }
        let effect = |world: &mut World| match world.objects.contains_key(id) {
            true => world.put("update", urn, id, inputs),
            false => Err(format!("{id} is not found")),
        };
        self.change("update", urn, id, inputs, effect).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        let id = request.old.id;
        let effect = |world: &mut World| match world.objects.contains_key(id) {
            true => world.remove(id),
            false => Err(format!("{id} is not found")),
        };
        self.change("delete", request.urn, id, &Properties::new(), effect).await.map(drop)
    }

    async fn invoke(&self, _: &str, arguments: &Properties) -> ProviderResult<Option<Properties>> {
        Ok(Some(self.settings.get().unwrap().clone().into_iter().chain(arguments.clone()).collect()))
    }

    /// A component with one child, which takes its inputs.
    async fn construct(&self, request: ConstructRequest) -> ProviderResult<Constructed> {
        let failed = |_| ProviderError::refused("a child failed");
        let own = Registration::new(Kind::Component, request.type_token, &request.name);
        let urn = self
            .monitor
            .register(Registration { parent: request.parent, options: request.options, ..own })
            .await
            .map_err(failed)?
            .urn;
        let child = Registration::new(Kind::Custom, "lab:index:Thing", format!("{}-child", request.name));
        let child = self
            .monitor
            .register(Registration { parent: Some(urn.clone()), inputs: request.inputs, ..child })
            .await
            .map_err(failed)?;
        self.monitor.register_outputs(urn.clone(), child.outputs.values.clone()).await.map_err(failed)?;
        Ok(Constructed { urn, outputs: child.outputs })
    }
}
