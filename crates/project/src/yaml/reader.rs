//! From the parser's events to a tree.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput, Tag};

use super::{Content, Entry, Fault, FaultKind, Node, Position};

/// The most that all aliases together may stand for, in bytes.
const MAX_EXPANSION: usize = 64 << 20;
/// What a node counts for, beside its text.
const NODE_SIZE: usize = 32;

/// The one document in `text`, unless that is empty.
pub fn parse<P: Copy + From<Position> + Into<Position>>(
    text: &str,
    max_nesting: usize,
) -> Result<Option<Node<P>>, Fault> {
    let events = Events::of(text);
    let mut reader =
        Reader { events, max_nesting, anchors: HashMap::new(), size: 0, expansion: 0, deepest: 0 };
    let mut document = None;
    loop {
        match reader.events.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(document),
            (Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. }, _) => {}
            (event, at) => match reader.node(event, at, 0)? {
                node if node.is_null() => {}
                _ if document.is_some() => {
                    return Err(malformed(
                        at,
                        "the file holds a second YAML document",
                        "remove the `---` before it",
                    ));
                }
                node => document = Some(node),
            },
        }
    }
}

fn malformed(at: impl Into<Position>, message: impl Into<String>, remedy: &'static str) -> Fault {
    Fault { kind: FaultKind::Malformed, at: at.into(), message: message.into(), remedy }
}

fn too_large(at: Position, message: impl Into<String>, remedy: &'static str) -> Fault {
    Fault { kind: FaultKind::TooLarge, ..malformed(at, message, remedy) }
}

/// Apart from [`Reader`], which is generic, so that the parser is compiled once and not in each crate that reads YAML.
struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// For text that is not YAML.
    remedy: &'static str,
}

impl<'a> Events<'a> {
    fn of(text: &'a str) -> Self {
        let mut options = Options::default();
        options.emit_comments = false;
        let parser = Parser::new_from_str_with_options(plumb_base::text::without_bom(text), options);
        // Text that was copied from a web page has these, and they look like spaces.
        let remedy = match [":\u{a0}", "\n\u{a0}", "-\u{a0}"].iter().any(|mark| text.contains(mark)) {
            true => "replace the no-break spaces (U+00A0) in the file with plain ones",
            false => {
                "indent with spaces, and quote text that holds `: ` or ` #`, and between brackets a lone `-` or a `${`"
            }
        };
        Self { parser, remedy }
    }

    fn next(&mut self) -> Result<(Event<'a>, Position), Fault> {
        let position =
            |marker: &Marker| Position { line: marker.line() as u32, column: marker.col() as u32 + 1 };
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, position(&span.start))),
            Some(Err(error)) => Err(malformed(
                position(error.marker()),
                format!("this is not valid YAML: {}", error.info()),
                self.remedy,
            )),
            None => Err(malformed(Position::START, "the YAML ends too early", "complete it")),
        }
    }
}

struct Reader<'a, P> {
    events: Events<'a>,
    max_nesting: usize,
    anchors: HashMap<usize, Anchored<P>>,
    /// Of all that has been read, with aliases expanded.
    size: usize,
    expansion: usize,
    /// The deepest level reached inside the node that is being read.
    deepest: usize,
}

#[derive(Clone)]
struct Anchored<P> {
    node: Node<P>,
    size: usize,
    height: usize,
}

impl<'a, P: Copy + From<Position> + Into<Position>> Reader<'a, P> {
    fn node(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Node<P>, Fault> {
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
            _ => return Err(malformed(at, "the YAML ends too early", "complete it")),
        };
        let node = Node { at: at.into(), content };
        if anchor != 0 {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node<P>>, Fault> {
        let mut children = Vec::new();
        loop {
            match self.events.next()? {
                (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => return Ok(children),
                (event, at) => children.push(self.node(event, at, depth + 1)?),
            }
        }
    }

    fn expand(&mut self, anchor: usize, at: Position, depth: usize) -> Result<Content<P>, Fault> {
        let Anchored { node, size, height } = (self.anchors.get(&anchor).cloned())
            .ok_or_else(|| malformed(at, "this alias is inside its own anchor", "move it out"))?;
        self.reach(depth + height, at)?;
        self.size += size;
        self.expansion += size;
        if self.expansion > MAX_EXPANSION {
            return Err(too_large(at, "the aliases expand to more than 64 MiB", "use fewer of them"));
        }
        Ok(node.content)
    }

    fn reach(&mut self, depth: usize, at: Position) -> Result<(), Fault> {
        self.deepest = self.deepest.max(depth);
        if depth > self.max_nesting {
            let message = format!("this is nested more than {} levels deep", self.max_nesting);
            return Err(too_large(at, message, "flatten it"));
        }
        Ok(())
    }
}

fn is_plain(style: ScalarStyle, tag: Option<&Tag>, at: Position) -> Result<bool, Fault> {
    match tag {
        None => Ok(matches!(style, ScalarStyle::Plain { .. })),
        Some(tag) if tag.is_yaml_core_schema() => Ok(!tag.is_yaml_core_schema_tag("str")),
        Some(tag) => {
            let message = format!("the tag `{}` has no meaning here", tag.original());
            Err(Fault {
                kind: FaultKind::Unsupported,
                ..malformed(
                    at,
                    message,
                    "quote text that starts with `!`; refer to other values with `${name}`",
                )
            })
        }
    }
}

/// Pairs keys with values, and takes in what `<<` merges.
fn entries<P: Copy + Into<Position>>(children: Vec<Node<P>>) -> Result<Vec<Entry<P>>, Fault> {
    let (mut own, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
    let mut children = children.into_iter();
    while let Some((key, value)) = children.next().zip(children.next()) {
        match (key.content, &value.content) {
            (Content::Scalar { text, plain: true }, Content::List(maps)) if &*text == "<<" => {
                merged.extend(maps.iter().cloned());
            }
            (Content::Scalar { text, plain: true }, _) if &*text == "<<" => merged.push(value),
            (Content::Scalar { text, .. }, _) => own.push(Entry { key: text, key_at: key.at, value }),
            _ => return Err(malformed(key.at, "a key must be text", "put quotes around it")),
        }
    }
    let mut seen = HashSet::with_capacity(own.len());
    if let Some(again) = own.iter().find(|entry| !seen.insert(entry.key.clone())) {
        return Err(malformed(
            again.key_at,
            format!("the key `{}` appears twice", again.key),
            "remove or rename one",
        ));
    }
    for map in merged {
        let entries =
            map.as_map().ok_or_else(|| malformed(map.at, "`<<` merges only maps", "give it a map"))?;
        own.extend(entries.iter().filter(|entry| seen.insert(entry.key.clone())).cloned());
    }
    Ok(own)
}
