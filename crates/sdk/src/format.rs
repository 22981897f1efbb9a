//! What [`format!`](crate::format) runs on. The standard formatter writes the plain parts at once, and each
//! output leaves a hole in the text.

use std::cell::RefCell;
use std::fmt::{self, Display};

use serde_json::Value;

use crate::error::Error;
use crate::input::Node;
use crate::output::Output;

/// A type whose values read as text. A missing value fails the program, and never reads as `None`.
#[diagnostic::on_unimplemented(
    message = "an `Output<{Self}>` cannot be put into text",
    note = "use `.to_json()`, one of its fields, or `.map(|value| ..)`"
)]
pub trait Text {}

impl Text for String {}
impl Text for &str {}
impl Text for bool {}
impl Text for i32 {}
impl Text for i64 {}
impl Text for usize {}
impl Text for f64 {}
impl Text for Value {}
impl<T: Text> Text for Option<T> {}
impl<T: Text> Text for Output<T> {}

/// Collects the pieces of a text in which outputs stand.
#[derive(Default)]
pub struct Template(RefCell<Vec<Node>>);

impl Template {
    /// The text, once all its outputs are known.
    #[track_caller]
    pub fn fill(&self, arguments: fmt::Arguments<'_>) -> Output<String> {
        let written = fmt::write(&mut &*self, arguments);
        assert!(written.is_ok(), "an Output takes a bare `{{}}`: pad or round it inside `.map(|value| ..)`");
        let absent = Error::new("an output in this text has no value: give it one with `.unwrap_or(..)`");
        Output::<Vec<Value>>::from_node(Node::List(self.0.take())).try_map(move |pieces| {
            let text = |piece| match piece {
                Value::Null => Err(absent.clone()),
                Value::String(text) => Ok(text),
                other => Ok(other.to_string()),
            };
            pieces.into_iter().map(text).collect()
        })
    }
}

impl fmt::Write for &Template {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.borrow_mut().push(Node::Plain(text.into()));
        Ok(())
    }
}

/// An argument of the macro. An output has a `place` of its own, which wins over that of [`PlainArgument`].
pub struct Argument<'a, T: ?Sized>(pub &'a T);

impl<T> Argument<'_, Output<T>> {
    /// Stands for the output in the text.
    pub fn place(self, template: &Template) -> Hole<'_>
    where
        T: Text,
    {
        Hole(template, self.0.cast())
    }
}

/// An argument of the macro that is no output.
pub trait PlainArgument {
    /// What is formatted.
    type Plain;

    /// The value itself.
    fn place(self, template: &Template) -> Self::Plain;
}

impl<'a, T: ?Sized> PlainArgument for Argument<'a, T> {
    type Plain = &'a T;

    fn place(self, _: &Template) -> &'a T {
        self.0
    }
}

pub struct Hole<'a>(&'a Template, Output<Value>);

impl Display for Hole<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_some() || f.precision().is_some() || f.sign_plus() {
            return Err(fmt::Error);
        }
        self.0.0.borrow_mut().push(Node::Pending(self.1));
        Ok(())
    }
}
