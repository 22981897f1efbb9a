//! How one generated type serves both for plain values and for outputs of them.

use std::ops::Deref;

use serde_json::Value;

use crate::data::Data;
use crate::output::Output;

/// In the type of arguments: a required field that has its value.
#[derive(Clone, Copy)]
pub struct Set;

/// In the type of arguments: a required field that has no value yet.
#[derive(Clone, Copy)]
pub struct Unset;

/// Where an object's fields come from. It decides whether a field of type `T` is a `T` or an output.
pub trait Source {
    /// What a field of type `T` is read as.
    type Field<T: Data>;

    #[doc(hidden)]
    #[track_caller]
    fn field<T: Data>(&self, key: &str) -> Self::Field<T>;
}

/// An object that has arrived, as closures get it. Its fields are plain values.
#[derive(Clone, Debug, PartialEq)]
pub struct Known(#[doc(hidden)] pub Value);

/// An `Output` of an object. Its fields are outputs.
pub struct Pending(Output<Value>);

/// An `Output` of an object that may be absent. Its fields are outputs that may be absent.
pub struct MaybePending(Output<Value>);

impl Source for Known {
    type Field<T: Data> = T;

    // Fields are read one by one, so that a provider which leaves out one that it promised harms only the
    // programs that need it.
    fn field<T: Data>(&self, key: &str) -> T {
        match T::decode(&self.0[key]) {
            Ok(value) => value,
            Err(problem) => panic!("cannot read the field `{key}`: {problem}"),
        }
    }
}

impl Source for Pending {
    type Field<T: Data> = Output<T>;

    fn field<T: Data>(&self, key: &str) -> Output<T> {
        self.0.field(key).cast()
    }
}

impl Source for MaybePending {
    type Field<T: Data> = Output<T::Optional>;

    fn field<T: Data>(&self, key: &str) -> Output<T::Optional> {
        self.0.field(key).cast()
    }
}

/// A generated type with fields.
pub trait Object {
    /// The type, with its fields read from `S`.
    type Over<S>;

    /// Reads the fields from `source`.
    fn over<S>(source: S) -> Self::Over<S>;
}

// Another crate cannot add methods to `Output`, so it reaches them through `Deref`. The view is one word,
// and lives as long as the output that it is about to make.
impl<T: Object> Deref for Output<T> {
    type Target = T::Over<Pending>;

    fn deref(&self) -> &Self::Target {
        Box::leak(Box::new(T::over(Pending(self.cast()))))
    }
}

impl<T: Object> Deref for Output<Option<T>> {
    type Target = T::Over<MaybePending>;

    fn deref(&self) -> &Self::Target {
        Box::leak(Box::new(T::over(MaybePending(self.cast()))))
    }
}
