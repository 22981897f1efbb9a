//! What may be given to a resource: plain values and outputs, mixed at any depth.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::marker::PhantomData;

use serde_json::Value;

use crate::data::Map;
use crate::error::Failed;
use crate::marks;
use crate::output::Output;

/// Something that can be given where a `T` is wanted: a plain value, an [`Output`] of one, an `Option` of
/// either (`None` leaves the field out), or a collection of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given where `{T}` is wanted",
    label = "give a `{T}`, or an `Output` of one",
    note = "a list is `[a, b]` and a map is `[(key, value)]`; `plumb::list!` and `plumb::map!` mix plain values with outputs",
    note = "`.map(|value| ..)` converts an `Output`"
)]
pub trait Input<T> {
    #[doc(hidden)]
    fn into_node(self) -> Node;
}

/// A value whose outputs have not been waited for.
#[derive(Clone)]
pub enum Node {
    /// Known already.
    Plain(Value),
    /// An output.
    Pending(Output<Value>),
    /// A value that is to be kept secret.
    Secret(Box<Node>),
    /// A list.
    List(Vec<Node>),
    /// Keeps the fields that are null.
    Json(BTreeMap<String, Node>),
    /// Leaves out the fields that are null, as providers expect.
    Record(BTreeMap<String, Node>),
}

/// A value with its marks, and the URNs of the resources that it came from.
#[derive(Clone, Default)]
pub(crate) struct Traced {
    pub value: Value,
    pub dependencies: BTreeSet<String>,
}

impl Traced {
    /// Another value of the same origin.
    pub fn with(&self, value: Value) -> Self {
        Self { value, dependencies: self.dependencies.clone() }
    }
}

impl Node {
    pub(crate) async fn resolve(&self) -> Result<Traced, Failed> {
        let mut dependencies = BTreeSet::new();
        let value = self.fill(&mut dependencies).await?;
        Ok(Traced { value, dependencies })
    }

    async fn fill(&self, dependencies: &mut BTreeSet<String>) -> Result<Value, Failed> {
        Ok(match self {
            Self::Plain(value) => value.clone(),
            Self::Pending(output) => {
                let traced = output.traced().await?;
                dependencies.extend(traced.dependencies.iter().cloned());
                traced.value.clone()
            }
            Self::Secret(inner) => marks::secret_if(true, Box::pin(inner.fill(dependencies)).await?),
            Self::List(items) => {
                let mut values = Vec::with_capacity(items.len());
                for item in items {
                    values.push(Box::pin(item.fill(dependencies)).await?);
                }
                values.into()
            }
            Self::Json(fields) | Self::Record(fields) => {
                let mut values = serde_json::Map::new();
                for (key, field) in fields {
                    let value = Box::pin(field.fill(dependencies)).await?;
                    if matches!(self, Self::Json(_)) || !marks::bare(&value).is_null() {
                        values.insert(key.clone(), value);
                    }
                }
                values.into()
            }
        })
    }
}

/// A list or a map of plain values and outputs, made by [`list!`](crate::list) or [`map!`](crate::map).
#[derive(Clone)]
pub struct Mixed<T>(Node, PhantomData<T>);

impl<T> Mixed<Vec<T>> {
    /// A list whose items may each be plain or an output.
    #[doc(hidden)]
    pub fn list(items: impl IntoIterator<Item = Mixed<T>>) -> Self {
        Self(list(items), PhantomData)
    }
}

impl<T> Mixed<Map<T>> {
    /// A map whose values may each be plain or an output.
    #[doc(hidden)]
    pub fn map(entries: impl IntoIterator<Item = (String, Mixed<T>)>) -> Self {
        Self(record(entries), PhantomData)
    }
}

impl<T> Mixed<T> {
    /// One item of a list, or one value of a map.
    #[doc(hidden)]
    pub fn item(item: impl Input<T>) -> Self {
        Self(item.into_node(), PhantomData)
    }
}

impl<T> Input<T> for Mixed<T> {
    fn into_node(self) -> Node {
        self.0
    }
}

fn list<T>(items: impl IntoIterator<Item = impl Input<T>>) -> Node {
    Node::List(items.into_iter().map(Input::into_node).collect())
}

fn record<T>(entries: impl IntoIterator<Item = (impl Into<String>, impl Input<T>)>) -> Node {
    Node::Record(entries.into_iter().map(|(key, value)| (key.into(), value.into_node())).collect())
}

macro_rules! plain {
    ($($given:ty),+ => $wanted:tt) => { $(plain!(@each $given => $wanted);)+ };
    (@each $given:ty => [$($wanted:ty),+]) => {$(
        #[diagnostic::do_not_recommend]
        impl Input<$wanted> for $given {
            fn into_node(self) -> Node {
                Node::Plain(serde_json::json!(self))
            }
        }
    )+};
}

plain!(String, &String, &str, &&str => [String, Value]);
plain!(bool => [bool, Value]);
plain!(i32, i64, u8, u16, u32, u64, usize => [i64, f64, Value]);
plain!(f64 => [f64, Value]);
plain!((), Value, &Value => [Value]);

/// Each collection fits a field of its own kind, and an untyped one.
macro_rules! collections {
    ($([$($generics:tt)*] $given:ty => $kind:ident, |$this:ident| $node:expr;)+) => {$(
        impl<T, U: Input<T>, $($generics)*> Input<$kind<T>> for $given {
            fn into_node(self) -> Node {
                let $this = self;
                $node
            }
        }

        impl<U: Input<Value>, $($generics)*> Input<Value> for $given {
            fn into_node(self) -> Node {
                Input::<$kind<Value>>::into_node(self)
            }
        }
    )+};
}

collections! {
    [] Vec<U> => Vec, |items| list(items);
    [const N: usize] [U; N] => Vec, |items| list(items);
    [K: Into<String>] BTreeMap<K, U> => Map, |entries| record(entries);
    [K: Into<String>, S] HashMap<K, U, S> => Map, |entries| record(entries);
}

impl<T, U: Input<T>, K: Into<String>, const N: usize> Input<Map<T>> for [(K, U); N] {
    fn into_node(self) -> Node {
        record(self)
    }
}

impl<T, U: Input<T> + Clone> Input<Vec<T>> for &[U] {
    fn into_node(self) -> Node {
        list(self.to_vec())
    }
}

impl<T, U: Clone> Input<T> for &Vec<U>
where
    Vec<U>: Input<T>,
{
    fn into_node(self) -> Node {
        self.clone().into_node()
    }
}

impl<T, K: Clone, U: Clone> Input<T> for &BTreeMap<K, U>
where
    BTreeMap<K, U>: Input<T>,
{
    fn into_node(self) -> Node {
        self.clone().into_node()
    }
}

impl<T, U: Input<T>> Input<T> for Option<U> {
    fn into_node(self) -> Node {
        self.map_or(Node::Plain(Value::Null), Input::into_node)
    }
}

impl<T, U: Input<T>> Input<T> for Output<U> {
    fn into_node(self) -> Node {
        Node::Pending(self.cast())
    }
}
