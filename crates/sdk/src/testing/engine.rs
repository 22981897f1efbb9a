//! The engine of a test. It takes the same encoded requests as the real one.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use prost::Message;
use serde_json::{Value, json};

use super::{Declared, Mocks, Run};
use crate::context::{CallError, Engine, Work, context};
use crate::input::Traced;
use crate::{marks, transform, wire};

type Fallible<T> = Result<T, Box<dyn Error>>;

const STACK: &str = "pulumi:pulumi:Stack";

pub(super) struct MockEngine {
    mocks: Mocks,
    pub run: RefCell<Run>,
    /// By URN.
    entries: RefCell<BTreeMap<String, Entry>>,
    stack_transforms: RefCell<Vec<wire::Callback>>,
}

#[derive(Clone, Default)]
struct Entry {
    name: Option<String>,
    /// What the types of its children start with.
    type_prefix: String,
    /// Its own, then its ancestors'.
    transforms: Vec<wire::Callback>,
    outputs: Value,
}

impl Engine for MockEngine {
    fn call(&'static self, method: &'static str, request: Vec<u8>) -> Work<Result<Vec<u8>, CallError>> {
        Box::pin(async move {
            self.answer(method, &request).await.map_err(|error| CallError::Refused(error.to_string()))
        })
    }

    fn callback_address(&'static self) -> std::io::Result<String> {
        Ok(String::new())
    }
}

impl MockEngine {
    pub fn new(mocks: Mocks) -> Self {
        Self {
            mocks,
            run: RefCell::default(),
            entries: RefCell::default(),
            stack_transforms: RefCell::default(),
        }
    }

    async fn answer(&self, method: &str, request: &[u8]) -> Fallible<Vec<u8>> {
        match method {
            wire::REGISTER => return Ok(self.register(Message::decode(request)?).await?.encode_to_vec()),
            wire::READ => return Ok(self.read(Message::decode(request)?)?.encode_to_vec()),
            // Both kinds of call have their token, arguments and result under the same numbers.
            wire::INVOKE | wire::CALL => return Ok(self.invoke(Message::decode(request)?)?.encode_to_vec()),
            wire::REGISTER_OUTPUTS => self.register_outputs(Message::decode(request)?),
            wire::REGISTER_TRANSFORM => self.stack_transforms.borrow_mut().push(Message::decode(request)?),
            wire::LOG => self.run.borrow_mut().logs.push(wire::LogRequest::decode(request)?.message),
            _ => {}
        }
        Ok(Vec::new())
    }

    fn entry(&self, urn: &str) -> Entry {
        self.entries.borrow().get(urn).cloned().unwrap_or_default()
    }

    async fn register(&self, mut request: wire::RegisterRequest) -> Fallible<wire::RegisterResponse> {
        request.transforms.extend(self.entry(&request.parent).transforms);
        let stack_transforms = self.stack_transforms.borrow().clone();
        for callback in [request.transforms.clone(), stack_transforms].concat() {
            apply(&callback, &mut request).await?;
        }
        let (custom, imported) = (request.custom, !request.import_id.is_empty());
        let (urn, id, outputs) = self.record(request)?;
        let exists = custom && (imported || !self.mocks.settings.preview);
        let id = if exists { id } else { String::new() };
        Ok(wire::RegisterResponse { urn, id, object: wire::to_struct(&outputs), ..Default::default() })
    }

    fn read(&self, read: wire::ReadRequest) -> Fallible<wire::ResourceValues> {
        let mut known = wire::from_struct(read.properties);
        if read.type_token == "pulumi:pulumi:StackReference" {
            let missing = || format!("the stack `{}` has no mock: add `Mocks::referenced_stack`", read.id);
            known["outputs"] = self.mocks.stacks.get(&read.id).ok_or_else(missing)?.clone();
        }
        let (urn, _, outputs) = self.record(wire::RegisterRequest {
            type_token: read.type_token,
            name: read.name,
            parent: read.parent,
            provider: read.provider,
            dependencies: read.dependencies,
            additional_secret_outputs: read.additional_secret_outputs,
            import_id: read.id,
            object: wire::to_struct(&known),
            ..Default::default()
        })?;
        Ok(wire::ResourceValues { urn, values: wire::to_struct(&outputs) })
    }

    /// Notes a resource, and gives its URN, id and outputs.
    fn record(&self, request: wire::RegisterRequest) -> Fallible<(String, String, Value)> {
        let (parent, settings) = (self.entry(&request.parent), &self.mocks.settings);
        let qualified_type = format!("{}{}", parent.type_prefix, request.type_token);
        let urn = format!(
            "urn:pulumi:{}::{}::{qualified_type}::{}",
            settings.stack, settings.project, request.name
        );
        if self.entries.borrow().contains_key(&urn) {
            return Err(format!("two resources have the URN {urn}: rename one").into());
        }
        let mut outputs = wire::from_struct(request.object.clone());
        let declared = Declared {
            type_token: request.type_token.clone(),
            name: request.name.clone(),
            urn: urn.clone(),
            id: Some(request.import_id.clone()).filter(|id| !id.is_empty()),
            inputs: marks::reveal(&outputs),
            secret_inputs: secret_keys(&outputs),
            parent: parent.name,
            provider: request.provider.rsplit_once("::").and_then(|(urn, _)| self.entry(urn).name),
            dependencies: request.dependencies.iter().filter_map(|urn| self.entry(urn).name).collect(),
            options: self.options(&request),
        };
        if let Some(Value::Object(mocked)) =
            self.mocks.resources.get(&request.type_token).map(|mock| mock(&declared))
        {
            mocked.into_iter().for_each(|(key, value)| outputs[key] = value);
        }
        for key in &request.additional_secret_outputs {
            outputs.get_mut(key).into_iter().for_each(|value| *value = marks::secret_if(true, value.take()));
        }
        let id = declared.id.clone().or(outputs["id"].as_str().map(str::to_owned));
        let mut entry =
            Entry { transforms: request.transforms, outputs: outputs.clone(), ..Entry::default() };
        if request.type_token != STACK {
            (entry.name, entry.type_prefix) = (Some(request.name.clone()), qualified_type + "$");
            self.run.borrow_mut().resources.push(declared);
        }
        self.entries.borrow_mut().insert(urn.clone(), entry);
        Ok((urn, id.unwrap_or(request.name + "-id"), outputs))
    }

    fn options(&self, request: &wire::RegisterRequest) -> Value {
        let timeouts = request.custom_timeouts.clone().unwrap_or_default();
        let options = json!({
            "protect": request.protect,
            "retain_on_delete": request.retain_on_delete,
            "delete_before_replace": request.delete_before_replace_defined.then_some(request.delete_before_replace),
            "deleted_with": self.entry(&request.deleted_with).name,
            "replace_with": request.replace_with.iter().map(|urn| self.entry(urn).name).collect::<Vec<_>>(),
            "ignore_changes": request.ignore_changes,
            "replace_on_changes": request.replace_on_changes,
            "additional_secret_outputs": request.additional_secret_outputs,
            "hide_diffs": request.hide_diffs,
            "create_timeout": timeouts.create,
            "update_timeout": timeouts.update,
            "delete_timeout": timeouts.delete,
            "version": request.version,
        });
        let unset = [Value::Null, json!(""), json!([])];
        let options = options.as_object().into_iter().flatten().filter(|(_, value)| !unset.contains(value));
        options.map(|(key, value)| (key, value.clone())).collect()
    }

    fn invoke(&self, request: Call) -> Fallible<wire::InvokeResponse> {
        let arguments = marks::reveal(&wire::from_struct(request.args));
        let result = match (self.mocks.functions.get(&request.token), request.token.as_str()) {
            (Some(mock), _) => mock(&arguments),
            (None, "pulumi:pulumi:getResource") => {
                json!({ "state": self.entry(arguments["urn"].as_str().unwrap_or_default()).outputs })
            }
            (None, _) => return Err("it has no mock: add `Mocks::function`".into()),
        };
        Ok(wire::InvokeResponse { result: wire::to_struct(&result), ..Default::default() })
    }

    fn register_outputs(&self, request: wire::ResourceValues) {
        if self.entry(&request.urn).name.is_none() {
            let (exports, mut run) = (wire::from_struct(request.values), self.run.borrow_mut());
            (run.exports, run.secret_exports) = (marks::reveal(&exports), secret_keys(&exports));
        }
    }
}

#[derive(Message)]
struct Call {
    #[prost(string, tag = 1)]
    token: String,
    #[prost(message, optional, tag = 2)]
    args: Option<prost_types::Struct>,
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn secret_keys(object: &Value) -> BTreeSet<String> {
    fields(object)
        .filter(|(_, value)| marks::holds(value, marks::is_secret))
        .map(|(key, _)| key.clone())
        .collect()
}

/// Runs one transform on a request, as the engine does.
async fn apply(transform: &wire::Callback, request: &mut wire::RegisterRequest) -> Fallible<()> {
    let traced = |(key, value): (&String, &Value)| {
        let urns =
            request.property_dependencies.get(key).into_iter().flat_map(|each| each.urns.iter().cloned());
        (key.clone(), transform::raise(Traced { value: value.clone(), dependencies: urns.collect() }))
    };
    let call = wire::TransformRequest {
        type_token: request.type_token.clone(),
        name: request.name.clone(),
        properties: wire::to_struct(&fields(&wire::from_struct(request.object.take())).map(traced).collect()),
        options: Vec::new(),
    };
    let reply = context().run_callback(&transform.token, call.encode_to_vec()).await;
    let reply = wire::TransformResponse::decode(&*reply.map_err(|_| wire::ALREADY_REPORTED)?)?;

    let mut inputs = json!({});
    for (key, input) in fields(&wire::from_struct(reply.properties)) {
        let Traced { value, dependencies } = transform::lower(input);
        inputs[key] = value;
        request.dependencies.extend(dependencies.iter().cloned());
        request
            .property_dependencies
            .insert(key.clone(), wire::Urns { urns: dependencies.into_iter().collect() });
    }
    request.object = wire::to_struct(&inputs);

    let options = wire::TransformOptions::decode(&*reply.options)?;
    request.protect = options.protect.or(request.protect);
    request.retain_on_delete = options.retain_on_delete.or(request.retain_on_delete);
    if let Some(delete_first) = options.delete_before_replace {
        (request.delete_before_replace, request.delete_before_replace_defined) = (delete_first, true);
    }
    request.ignore_changes.extend(options.ignore_changes);
    request.replace_on_changes.extend(options.replace_on_changes);
    request.additional_secret_outputs.extend(options.additional_secret_outputs);
    Ok(())
}
