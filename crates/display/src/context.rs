//! What renderers know besides the events.

use std::sync::Arc;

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

    /// A string of a resource as it may be shown. Providers copy secrets into ids and unmarked outputs.
    pub fn shown(&self, text: &str) -> String {
        if self.options.show_secrets { text.to_owned() } else { self.masked(text) }
    }
}
