//! A YAML document as a tree with positions. Nesting and the growth through aliases are bounded here.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::{Diagnostic, Value};
// The parser that reads the project file too, so that both accept the same YAML.
use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput, Tag};

use super::scalar;
use crate::codes;
use crate::fault::Position;

const MAX_NESTING: usize = 100;
/// The most that all aliases together may stand for, in bytes.
const MAX_EXPANSION: usize = 64 << 20;
/// What a node counts for, beside its text.
const NODE_SIZE: usize = 32;

/// Cheap to clone, so that an alias shares what it stands for.
#[derive(Clone)]
pub(crate) struct Node {
    pub at: Position,
    pub content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// `plain` says that it is unquoted, and so may be something else than text.
    Scalar {
        text: Arc<str>,
        plain: bool,
    },
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: Arc<str>,
    pub key_at: Position,
    pub value: Node,
}

impl Node {
    /// A scalar as it is written, even if it would read as a number.
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Content::Scalar { text, .. } = &self.content { Some(text) } else { None }
    }

    /// The null, flag or number that this node is.
    pub(crate) fn as_non_text(&self) -> Option<Value> {
        if let Content::Scalar { text, plain: true } = &self.content { scalar::resolve(text) } else { None }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.as_non_text().is_some_and(|value| value.is_null())
    }

    pub(crate) fn as_map(&self) -> Option<&[Entry]> {
        if let Content::Map(entries) = &self.content { Some(entries) } else { None }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.iter().find(|entry| &*entry.key == key).map(|entry| &entry.value)
    }
}

pub(crate) fn parse(text: &str) -> Result<Node, Diagnostic> {
    let mut options = Options::default();
    options.emit_comments = false;
    let parser = Parser::new_from_str_with_options(plumb_base::text::without_bom(text), options);
    let mut reader = Reader { parser, anchors: HashMap::new(), size: 0, expansion: 0, deepest: 0 };
    let mut document: Option<Node> = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, at) => {
                return document.ok_or_else(|| at.malformed("the file is empty", "write the program in it"));
            }
            (Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. }, _) => {}
            (event, at) => match reader.node(event, at, 0)? {
                node if node.is_null() => {}
                _ if document.is_some() => {
                    return Err(
                        at.malformed("the file holds a second YAML document", "remove the `---` before it")
                    );
                }
                node => document = Some(node),
            },
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    /// Of all that has been read, with aliases expanded.
    size: usize,
    expansion: usize,
    /// The deepest level reached inside the node that is being read.
    deepest: usize,
}

#[derive(Clone)]
struct Anchored {
    node: Node,
    size: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Position), Diagnostic> {
        let position =
            |marker: &Marker| Position { line: marker.line() as u32, column: marker.col() as u32 + 1 };
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, position(&span.start))),
            Some(Err(error)) => Err(position(error.marker()).malformed(
                format!("this is not valid YAML: {}", error.info()),
                "indent with spaces, and quote text that holds `: ` or ` #`, and between brackets a lone `-` or a `${`",
            )),
            None => Err(Position { line: 1, column: 1 }.malformed("the YAML ends too early", "complete it")),
        }
    }

    fn node(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Node, Diagnostic> {
        let (size_before, deepest_before) = (self.size, std::mem::take(&mut self.deepest));
        self.reach(depth, at)?;
        self.size += NODE_SIZE;
        let (content, anchor) = match event {
            Event::Scalar { value: text, style, anchor_id: anchor, tag, .. } => {
                self.size += text.len();
                let plain = is_plain(style, tag.as_deref(), at)?;
                (Content::Scalar { text: text.into(), plain }, anchor)
            }
            Event::SequenceStart { anchor_id: anchor, .. } => {
                (Content::List(self.children(depth)?.into()), anchor)
            }
            Event::MappingStart { anchor_id: anchor, .. } => {
                (Content::Map(entries(self.children(depth)?)?.into()), anchor)
            }
            Event::Alias { anchor_id: anchor, .. } => (self.expand(anchor, at, depth)?, 0),
            _ => return Err(at.malformed("the YAML ends too early", "complete it")),
        };
        let node = Node { at, content };
        if anchor != 0 {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, Diagnostic> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => return Ok(children),
                (event, at) => children.push(self.node(event, at, depth + 1)?),
            }
        }
    }

    fn expand(&mut self, anchor: usize, at: Position, depth: usize) -> Result<Content, Diagnostic> {
        let Anchored { node, size, height } = (self.anchors.get(&anchor).cloned())
            .ok_or_else(|| at.malformed("this alias is inside its own anchor", "move it out"))?;
        self.reach(depth + height, at)?;
        self.size += size;
        self.expansion += size;
        if self.expansion > MAX_EXPANSION {
            return Err(at.error(
                codes::YAML_LIMIT,
                "the aliases expand to more than 64 MiB",
                "use fewer of them",
            ));
        }
        Ok(node.content)
    }

    fn reach(&mut self, depth: usize, at: Position) -> Result<(), Diagnostic> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_NESTING {
            let message = format!("this is nested more than {MAX_NESTING} levels deep");
            return Err(at.error(codes::YAML_LIMIT, message, "flatten it"));
        }
        Ok(())
    }
}

fn is_plain(style: ScalarStyle, tag: Option<&Tag>, at: Position) -> Result<bool, Diagnostic> {
    match tag {
        None => Ok(matches!(style, ScalarStyle::Plain { .. })),
        Some(tag) if tag.is_yaml_core_schema() => Ok(!tag.is_yaml_core_schema_tag("str")),
        Some(tag) => Err(at.error(
            codes::UNSUPPORTED_YAML,
            format!("the tag `{}` has no meaning here", tag.original()),
            "quote text that starts with `!`; refer to other values with `${name}`",
        )),
    }
}

/// Pairs keys with values, and takes in what `<<` merges.
fn entries(children: Vec<Node>) -> Result<Vec<Entry>, Diagnostic> {
    let (mut own, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
    let mut children = children.into_iter();
    while let Some((key, value)) = children.next().zip(children.next()) {
        match (key.content, &value.content) {
            (Content::Scalar { text, plain: true }, Content::List(maps)) if &*text == "<<" => {
                merged.extend(maps.iter().cloned());
            }
            (Content::Scalar { text, plain: true }, _) if &*text == "<<" => merged.push(value),
            (Content::Scalar { text, .. }, _) => own.push(Entry { key: text, key_at: key.at, value }),
            _ => return Err(key.at.malformed("a key must be text", "put quotes around it")),
        }
    }
    let mut seen = HashSet::with_capacity(own.len());
    if let Some(again) = own.iter().find(|entry| !seen.insert(entry.key.clone())) {
        return Err(again
            .key_at
            .malformed(format!("the key `{}` appears twice", again.key), "remove or rename one"));
    }
    for map in merged {
        let entries =
            map.as_map().ok_or_else(|| map.at.malformed("`<<` merges only maps", "give it a map"))?;
        own.extend(entries.iter().filter(|entry| seen.insert(entry.key.clone())).cloned());
    }
    Ok(own)
}
