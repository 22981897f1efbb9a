//! The stack's config.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::context::context;
use crate::error::{Error, Result};
use crate::input::Node;
use crate::output::Output;

/// The keys of one namespace. A value can be read as any type that `serde` can make from its text or JSON.
#[derive(Clone, Debug)]
pub struct Config {
    namespace: String,
}

impl Config {
    /// The project's own keys.
    #[track_caller]
    #[allow(clippy::new_without_default, reason = "it needs a running program")]
    pub fn new() -> Self {
        Self::of(crate::project())
    }

    /// The keys of another namespace, such as `aws`.
    pub fn of(namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into() }
    }

    /// A key's value, if it is set. A secret is refused, as a plain value would lose its mark.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let key = self.qualify(key);
        let Some(text) = context().settings.config.get(&key) else { return Ok(None) };
        if context().settings.secret_keys.contains(&key) {
            return Err(Error::new(format!(
                "the config key `{key}` is secret: read it with `require_secret` or `get_secret`"
            )));
        }
        match parse(text) {
            Ok((_, value)) => Ok(Some(value)),
            Err(problem) => Err(Error::new(format!("the config key `{key}` has the wrong type: {problem}"))),
        }
    }

    /// A key's value, which must be set.
    #[track_caller]
    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or(self.missing(key, ""))
    }

    /// A key's value as a secret, if it is set.
    #[track_caller]
    pub fn get_secret<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Output<T>>> {
        let key = self.qualify(key);
        let Some(text) = context().settings.config.get(&key) else { return Ok(None) };
        // The parser's message would show the value.
        let Ok((value, _)) = parse::<T>(text) else {
            return Err(Error::new(format!(
                "the config key `{key}` is not a `{}`",
                std::any::type_name::<T>()
            )));
        };
        Ok(Some(Output::from_node(Node::Secret(Box::new(Node::Plain(value))))))
    }

    /// A key's value as a secret, which must be set.
    #[track_caller]
    pub fn require_secret<T: DeserializeOwned>(&self, key: &str) -> Result<Output<T>> {
        self.get_secret(key)?.ok_or(self.missing(key, "--secret "))
    }

    fn qualify(&self, key: &str) -> String {
        format!("{}:{key}", self.namespace)
    }

    #[track_caller]
    fn missing(&self, key: &str, flag: &str) -> Error {
        let key = self.qualify(key);
        Error::new(format!("the config key `{key}` is not set: run `plumb config set {flag}{key} VALUE`"))
    }
}

/// Config comes as text, which is JSON unless the value is a string. The type that is asked for decides.
fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<(Value, T)> {
    let read = |value: Value| T::deserialize(&value).map(|typed| (value, typed));
    match serde_json::from_str(text) {
        Ok(Value::String(_)) | Err(_) => read(text.into()),
        Ok(json) => read(json).or_else(|problem| read(text.into()).map_err(|_| problem)),
    }
}
