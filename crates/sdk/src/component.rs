//! Groups of resources.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::context::context;
use crate::input::{Input, Node};
use crate::options::Options;
use crate::promise::Promise;
use crate::resource::{Handle, Kind, Resource, ResourceType};
use crate::wire;

/// A resource that holds others. See [`component`].
#[derive(Clone, Copy)]
pub struct Component {
    handle: Handle,
    /// `None` once they have been sent.
    outputs: &'static RefCell<Option<BTreeMap<String, Node>>>,
}

impl Component {
    /// Records a value as an output of the component. It must be called before the component's closure returns.
    #[track_caller]
    pub fn export(&self, name: impl Into<String>, value: impl Input<Value>) {
        let mut outputs = self.outputs.borrow_mut();
        let outputs = outputs.as_mut().expect("a component's outputs are exported inside its closure");
        outputs.insert(name.into(), value.into_node());
    }
}

impl Resource for Component {
    fn handle(&self) -> Handle {
        self.handle
    }
}

/// Declares a component of a type such as `acme:web:Site`, and returns what `fill` does. The resources that
/// `fill` declares, also in its `map` closures, are the component's children.
#[track_caller]
pub fn component<R>(type_token: &str, name: impl Into<String>, fill: impl FnOnce(Component) -> R) -> R {
    component_with_options(type_token, name, Options::new(), fill)
}

/// As [`component`], with options. Its children inherit providers, protection and transforms from them.
#[track_caller]
pub fn component_with_options<R>(
    type_token: &str,
    name: impl Into<String>,
    options: impl Borrow<Options>,
    fill: impl FnOnce(Component) -> R,
) -> R {
    let of = ResourceType::bare(type_token, Kind::Component);
    let handle = Handle::register(of, name.into(), BTreeMap::new(), options.borrow());
    let outputs = &*Box::leak(Box::new(RefCell::new(Some(BTreeMap::new()))));
    let outer = context().parent.replace(Some(handle));
    let result = fill(Component { handle, outputs });
    context().parent.set(outer);
    register_outputs(handle, outputs.take().unwrap_or_default());
    result
}

/// Tells the engine that a component is complete, which it is when its children are.
pub(crate) fn register_outputs(component: Handle, outputs: BTreeMap<String, Node>) {
    let children = Handle::expand(&[component]);
    Promise::spawn(async move {
        crate::resource::urns_of(&children).await?;
        let values = wire::to_struct(&Node::Record(outputs).resolve().await?.value);
        let request = wire::ResourceValues { urn: component.state().await?.urn.clone(), values };
        context().request::<()>(wire::REGISTER_OUTPUTS, request).await
    });
}
