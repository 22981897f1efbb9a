//! Values that arrive later.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use serde_json::Value;

use crate::context::context;
use crate::data::{Data, Map};
use crate::error::{Error, Failed, Result};
use crate::input::{Input, Node, Traced};
use crate::marks;
use crate::promise::Promise;

/// A value that is known once a resource exists.
///
/// It carries the resources that it came from and whether it is secret, and passes both on to whatever is
/// made from it. In a preview it may stay unknown; closures that need it are not called then.
///
/// An output of a generated type has that type's fields as methods: `service.spec().cluster_ip()`.
pub struct Output<T>(Promise<Traced>, PhantomData<*const T>);

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Output<T> {}

impl<T> Output<T> {
    /// An output of a plain value, for where the two must have one type.
    pub fn new(value: impl Input<T>) -> Self {
        Self::from_node(value.into_node())
    }

    #[doc(hidden)]
    pub fn from_node(node: Node) -> Self {
        Output::resolving(node).cast()
    }

    pub(crate) fn traced(self) -> impl Future<Output = Result<&'static Traced, Failed>> + use<T> {
        self.0.get()
    }

    /// The same value under another type. It is checked when it is read, or by the provider that gets it.
    pub fn cast<U>(self) -> Output<U> {
        Output(self.0, PhantomData)
    }

    fn untyped(self) -> Output<Value> {
        self.cast()
    }

    /// The same value, no longer secret.
    pub fn unsecret(self) -> Self {
        self.untyped().rewrite(Box::new(marks::reveal)).cast()
    }

    /// The value as JSON text.
    #[track_caller]
    pub fn to_json(self) -> Output<String> {
        self.untyped().map(|value: Value| value.to_string())
    }
}

impl<T: Data> Output<T> {
    /// Computes another output from this one's value.
    #[track_caller]
    pub fn map<U: Input<Value>>(self, compute: impl FnOnce(T) -> U + 'static) -> Output<U> {
        self.try_map(|value| Ok(compute(value)))
    }

    /// As [`map`](Self::map), for a closure that itself gives an output.
    #[track_caller]
    pub fn flat_map<U>(self, compute: impl FnOnce(T) -> Output<U> + 'static) -> Output<U> {
        self.map(|value| compute(value).cast::<Value>()).cast()
    }

    /// As [`map`](Self::map), for a closure that may fail the program.
    #[track_caller]
    pub fn try_map<U: Input<Value>>(self, compute: impl FnOnce(T) -> Result<U> + 'static) -> Output<U> {
        let location = Location::caller();
        let compute = move |value| Ok(compute(read(&value, location)?)?.into_node());
        self.untyped().apply(Box::new(compute)).cast()
    }

    /// Waits for the value, so that it can decide which resources there are. `None` means that it is unknown
    /// in this preview. The plain value carries no dependencies, and a secret is refused.
    #[track_caller]
    pub fn wait(self) -> Result<Option<T>> {
        if tokio::runtime::Handle::try_current().is_ok() {
            return Err(Error::new("`wait` cannot be used inside a closure: use `flat_map`"));
        }
        let Ok(Traced { value, .. }) = context().block_on(self.traced()) else {
            return Err(Error::new("the value that is waited for here could not be computed"));
        };
        if marks::holds(value, marks::is_secret) {
            return Err(Error::new("this value is secret: use `map`, or `unsecret` before `wait`"));
        }
        if marks::holds(value, marks::is_unknown) {
            Ok(None)
        } else {
            read(value, Location::caller()).map(Some)
        }
    }
}

fn read<T: Data>(value: &Value, location: &Location<'_>) -> Result<T> {
    T::decode(value).map_err(|problem| Error::at(location, format!("cannot read this output: {problem}")))
}

// These take boxes and no type parameters, so that they are compiled once and not in every program.
impl Output<Value> {
    pub(crate) fn spawn(work: impl Future<Output = Result<Traced, Failed>> + 'static) -> Self {
        Self(Promise::spawn(work), PhantomData)
    }

    fn resolving(node: Node) -> Self {
        match node {
            Node::Pending(output) => output,
            Node::Plain(value) => Self(Promise::ready(Traced { value, ..Traced::default() }), PhantomData),
            node => Self::spawn(async move { node.resolve().await }),
        }
    }

    /// Changes the value together with its marks.
    fn rewrite(self, change: Box<dyn FnOnce(&Value) -> Value>) -> Self {
        Self::spawn(async move { self.traced().await.map(|traced| traced.with(change(&traced.value))) })
    }

    fn apply(self, compute: Box<dyn FnOnce(Value) -> Result<Node>>) -> Self {
        let context = context();
        let parent = context.parent.get();
        Self::spawn(async move {
            let input = self.traced().await?;
            let mut output = if marks::holds(&input.value, marks::is_unknown) {
                Traced { value: marks::unknown(), ..Traced::default() }
            } else {
                let node = context.attempt(parent, || compute(context.reveal(&input.value)));
                node.map_err(|error| context.fail(error))?.resolve().await?
            };
            output.dependencies.extend(input.dependencies.iter().cloned());
            output.value = marks::secret_if(marks::holds(&input.value, marks::is_secret), output.value);
            Ok(output)
        })
    }

    /// A field of an object. It is known as soon as that field is, even if others are not.
    pub fn field(self, key: &str) -> Self {
        let key = key.to_owned();
        self.rewrite(Box::new(move |value| marks::project(value, |object| object[&key].clone())))
    }

    fn item(self, index: usize) -> Self {
        self.rewrite(Box::new(move |value| marks::project(value, |list| list[index].clone())))
    }
}

impl<T: Data> Output<Vec<T>> {
    /// The item at an index, if there is one.
    pub fn at(self, index: usize) -> Output<T::Optional> {
        self.untyped().item(index).cast()
    }
}

impl<T: Data> Output<Map<T>> {
    /// The value of a key, if there is one.
    pub fn get(self, key: &str) -> Output<T::Optional> {
        self.untyped().field(key).cast()
    }
}

impl<T: Data> Output<Option<T>> {
    /// The value, or another if there is none.
    #[track_caller]
    pub fn unwrap_or(self, fallback: impl Input<T>) -> Output<T> {
        let fallback = fallback.into_node();
        let choose = |value: Value| Ok(if value.is_null() { fallback } else { Node::Plain(value) });
        self.untyped().apply(Box::new(choose)).cast()
    }

    /// The value. If there is none, the program fails with this message.
    #[track_caller]
    pub fn expect(self, message: &str) -> Output<T> {
        let absent = Error::new(message);
        self.cast::<Option<Value>>().try_map(|value| value.ok_or(absent)).cast()
    }
}

/// Marks a value as secret. It is encrypted in the state, and so is everything that is made from it.
pub fn secret<U: Input<Value>>(value: U) -> Output<U> {
    Output::from_node(Node::Secret(Box::new(value.into_node())))
}

/// Turns many outputs into one output of a list.
pub fn all<T>(outputs: impl IntoIterator<Item = Output<T>>) -> Output<Vec<T>> {
    Output::from_node(Node::List(outputs.into_iter().map(|output| Node::Pending(output.cast())).collect()))
}

/// Turns a tuple of outputs into an output of a tuple: `(host, port).join().map(|(host, port)| ..)`.
pub trait Join {
    /// The tuple of the values.
    type Values;

    /// Waits for all of the outputs.
    fn join(self) -> Output<Self::Values>;
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))+) => {$(
        impl<$($type),+> Join for ($(Output<$type>,)+) {
            type Values = ($($type,)+);

            fn join(self) -> Output<Self::Values> {
                all([$(self.$index.cast::<Value>()),+]).cast()
            }
        }

        impl<$($type: Data),+> Data for ($($type,)+) {
            type Optional = Option<Self>;

            fn decode(value: &Value) -> Result<Self, String> {
                Ok(($($type::decode(&value[$index])?,)+))
            }
        }
    )+};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// Nothing implements this. It bounds the formatting traits only so that the compiler's error has a remedy.
#[diagnostic::on_unimplemented(
    message = "an `Output` cannot be formatted, as its value arrives later",
    label = "this is an `Output<{Self}>`",
    note = "pass it as an argument of `plumb::format!`, which gives an `Output<String>`: `plumb::format!(\"http://{{}}\", host)`",
    note = "or use its value inside `.map(|value| ..)`"
)]
pub trait UsePlumbFormat {}

impl<T> Output<T> {
    /// The compiler gives no remedy for the `to_string` that comes with `Display`, so this hides that one.
    #[doc(hidden)]
    #[allow(
        clippy::inherent_to_string,
        clippy::inherent_to_string_shadow_display,
        reason = "it cannot be called"
    )]
    pub fn to_string(&self) -> String
    where
        T: UsePlumbFormat,
    {
        String::new()
    }
}

impl<T: UsePlumbFormat> fmt::Display for Output<T> {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Err(fmt::Error)
    }
}

impl<T: UsePlumbFormat> fmt::Debug for Output<T> {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Err(fmt::Error)
    }
}
