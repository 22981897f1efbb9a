//! Functions that rewrite resources. The engine calls them, so they also reach the children of components
//! that providers fill, such as the objects of a Helm chart.

use std::collections::BTreeSet;
use std::rc::Rc;

use prost::Message;
use serde_json::{Value, json};

use crate::context::context;
use crate::error::{Failed, Result};
use crate::input::{Input, Node, Traced};
use crate::marks::{self, SIGNATURE, TRACED};
use crate::options::strings;
use crate::output::Output;
use crate::promise::Promise;
use crate::wire;

pub(crate) type Transform = Rc<dyn Fn(&mut Transformed) -> Result>;

/// A resource that a transform may change. Keys are spelt as the provider spells them.
pub struct Transformed {
    request: wire::TransformRequest,
    inputs: Value,
    changes: Vec<(Vec<String>, Node)>,
    options: wire::TransformOptions,
}

impl Transformed {
    /// The resource's type, such as `kubernetes:apps/v1:Deployment`.
    pub fn type_token(&self) -> &str {
        &self.request.type_token
    }

    /// The resource's name.
    pub fn name(&self) -> &str {
        &self.request.name
    }

    /// An input, as it was before this transform.
    pub fn input(&self, key: &str) -> Output<Value> {
        let input = lower(&self.inputs[key]);
        Output::spawn(async { Ok(input) })
    }

    /// Sets the input at a path of keys, such as `["metadata", "labels", "team"]`. `None` removes it.
    pub fn set(&mut self, path: impl IntoIterator<Item = impl Into<String>>, value: impl Input<Value>) {
        self.changes.push((strings(path).collect(), value.into_node()));
    }

    /// Sets [`Options::protect`](crate::Options::protect).
    pub fn protect(&mut self, protect: bool) {
        self.options.protect = Some(protect);
    }

    /// Sets [`Options::retain_on_delete`](crate::Options::retain_on_delete).
    pub fn retain_on_delete(&mut self, retain: bool) {
        self.options.retain_on_delete = Some(retain);
    }

    /// Sets [`Options::delete_before_replace`](crate::Options::delete_before_replace).
    pub fn delete_before_replace(&mut self, delete_first: bool) {
        self.options.delete_before_replace = Some(delete_first);
    }

    /// Adds to [`Options::ignore_changes`](crate::Options::ignore_changes).
    pub fn ignore_changes(&mut self, paths: impl IntoIterator<Item = impl Into<String>>) {
        self.options.ignore_changes.extend(strings(paths));
    }

    /// Adds to [`Options::replace_on_changes`](crate::Options::replace_on_changes).
    pub fn replace_on_changes(&mut self, paths: impl IntoIterator<Item = impl Into<String>>) {
        self.options.replace_on_changes.extend(strings(paths));
    }

    /// Adds to [`Options::additional_secret_outputs`](crate::Options::additional_secret_outputs).
    pub fn additional_secret_outputs(&mut self, keys: impl IntoIterator<Item = impl Into<String>>) {
        self.options.additional_secret_outputs.extend(strings(keys));
    }

    async fn into_response(mut self) -> Result<wire::TransformResponse, Failed> {
        for (path, node) in &self.changes {
            let Some((key, path)) = path.split_first() else { continue };
            let (old, new) = (lower(&self.inputs[key]), node.resolve().await?);
            let kept = if path.is_empty() { BTreeSet::new() } else { old.dependencies };
            let input =
                Traced { value: with(&old.value, path, new.value), dependencies: &kept | &new.dependencies };
            self.inputs = with(&self.inputs, std::slice::from_ref(key), raise(input));
        }
        let options = [self.request.options, self.options.encode_to_vec()].concat();
        Ok(wire::TransformResponse { properties: wire::to_struct(&self.inputs), options })
    }
}

/// Applies a transform to every resource that is declared after it.
pub fn transform_all(transform: impl Fn(&mut Transformed) -> Result + 'static) {
    let transform: Transform = Rc::new(transform);
    let earlier = context().transforms.borrow().last().copied();
    let registered = Promise::spawn(async move {
        if let Some(earlier) = earlier {
            earlier.get().await?;
        }
        context().request(wire::REGISTER_TRANSFORM, serve(transform)?).await
    });
    context().transforms.borrow_mut().push(registered);
}

pub(crate) fn serve(transform: Transform) -> Result<wire::Callback, Failed> {
    context().add_callback(Rc::new(move |request| Box::pin(apply(transform.clone(), request))))
}

async fn apply(transform: Transform, request: Vec<u8>) -> Result<Vec<u8>, Failed> {
    let transformed = context().attempt(None, || {
        let mut request = wire::TransformRequest::decode(&*request)?;
        let inputs = wire::from_struct(request.properties.take());
        let mut resource = Transformed { request, inputs, changes: Vec::new(), options: Default::default() };
        transform(&mut resource).map(|()| resource)
    });
    Ok(transformed.map_err(|error| context().fail(error))?.into_response().await?.encode_to_vec())
}

/// A copy of `value` with `new` at a path.
fn with(value: &Value, path: &[String], new: Value) -> Value {
    let Some((key, rest)) = path.split_first() else { return new };
    marks::project(value, |object| {
        let mut fields = object.as_object().cloned().unwrap_or_default();
        match with(&object[key], rest, new) {
            Value::Null => fields.remove(key),
            field => fields.insert(key.clone(), field),
        };
        fields.into()
    })
}

/// Takes out the dependencies that the engine puts into the values that it gives to transforms.
pub(crate) fn lower(value: &Value) -> Traced {
    fn walk(value: &Value, dependencies: &mut BTreeSet<String>) -> Value {
        if value[SIGNATURE] != TRACED {
            return marks::map_children(value, |child| walk(child, dependencies));
        }
        dependencies
            .extend(marks::children(&value["dependencies"]).filter_map(Value::as_str).map(str::to_owned));
        let inner = value.get("value").map_or_else(marks::unknown, |inner| walk(inner, dependencies));
        marks::secret_if(value["secret"] == true, inner)
    }
    let mut dependencies = BTreeSet::new();
    Traced { value: walk(value, &mut dependencies), dependencies }
}

/// The reverse of [`lower`].
pub(crate) fn raise(Traced { value, dependencies }: Traced) -> Value {
    if dependencies.is_empty() || value.is_null() {
        return value;
    }
    let mut traced =
        json!({ SIGNATURE: TRACED, "secret": marks::is_secret(&value), "dependencies": dependencies });
    if !marks::is_unknown(marks::bare(&value)) {
        traced["value"] = marks::bare(&value).clone();
    }
    traced
}
