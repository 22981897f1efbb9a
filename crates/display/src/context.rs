//! What renderers know besides the events.

use std::sync::Arc;

use plumb_core::value::json::MASK;
use plumb_core::{Resource, Value};
use plumb_engine::Events;

/// The flags that shape what is shown.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Every property of every change, in full.
    pub diff: bool,
    pub show_secrets: bool,
    pub show_sames: bool,
    pub show_urns: bool,
    pub suppress_outputs: bool,
    /// Debug messages too.
    pub debug: bool,
    /// The project's runtime, such as `nodejs`. Code to paste is written in its language.
    pub runtime: String,
}

/// A file that the user wrote, under the name by which to show it.
pub struct SourceFile {
    pub name: String,
    /// Empty if it cannot be read.
    pub lines: Vec<String>,
}

pub type Sources = Arc<dyn Fn(&str) -> Arc<SourceFile> + Send + Sync>;

#[derive(Clone)]
pub struct Context {
    pub options: Options,
    pub sources: Sources,
    /// The event streams of this command, each of which knows the secrets that it has met.
    pub streams: Vec<Events>,
}

impl Context {
    /// `text` without the known secrets, whatever the options say.
    pub fn masked(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.streams.iter().for_each(|events| events.mask(&mut text));
        text
    }

    /// The id of a resource as it may be shown. Some providers use a generated secret as the id.
    pub fn id(&self, resource: &Resource) -> String {
        let id = resource.id_str();
        let is_id = |output: &Value| output.is_secret() && output.as_str() == Some(id);
        let is_secret = !self.options.show_secrets && !id.is_empty() && resource.outputs.values().any(is_id);
        if is_secret { MASK.into() } else { self.shown(id) }
    }

    /// A string of a resource as it may be shown. Providers copy secrets into ids and unmarked outputs.
    pub fn shown(&self, text: &str) -> String {
        if self.options.show_secrets { text.to_owned() } else { self.masked(text) }
    }
}
