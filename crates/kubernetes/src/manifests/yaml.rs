//! YAML as kubectl and Helm read it.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, Tag};
use plumb_core::Diagnostic;
use serde_json::{Map, Value as Json};

use super::scalar;
use crate::codes;

pub const LARGEST: usize = 64 << 20;
/// The API server's answers are read to a depth of 128, and hold each object a second time, a little deeper.
const DEEPEST: usize = 100;
/// What a value counts for beside its text, when an anchor or an alias copies it.
const VALUE_SIZE: usize = 32;

/// The documents of `text` that are not empty. `origin` says in an error where the text came from.
pub fn read(text: &str, origin: &str) -> Result<Vec<Json>, Diagnostic> {
    // The text itself is never quoted: it could be a Secret's data.
    let unreadable = |problem: String| {
        Diagnostic::error(codes::MANIFEST, format!("{origin} is not valid YAML: {problem}"))
            .remedy("correct the YAML there")
    };
    if text.len() > LARGEST {
        return Err(too_large(origin));
    }
    let text = plumb_base::text::without_bom(text);
    // kubectl also takes JSON objects that follow each other with nothing between them.
    let as_json = serde_json::Deserializer::from_str(text).into_iter::<Json>().collect::<Result<Vec<_>, _>>();
    let mut documents = match as_json {
        Ok(documents) if documents.iter().all(|document| extent(document).1 <= DEEPEST) => documents,
        _ => {
            let mut reader = Reader::new(text);
            reader.documents().map_err(|problem| unreadable(format!("line {}: {problem}", reader.line)))?
        }
    };
    documents.retain(|document| !document.is_null());
    match documents.iter().position(|document| !document.is_object()) {
        Some(at) => Err(unreadable(format!("document {} is not a map", at + 1))),
        None => Ok(documents),
    }
}

/// The text of a file: UTF-8, or the UTF-16 that PowerShell writes.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return std::str::from_utf8(bytes).ok().map(Cow::from),
    };
    let (pairs, []) = bytes.as_chunks() else { return None };
    String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok().map(Cow::from)
}

pub fn too_large(origin: &str) -> Diagnostic {
    Diagnostic::error(codes::MANIFEST, format!("{origin} is larger than {} MiB", LARGEST >> 20))
        .remedy("split it")
}

pub fn write(object: &Json) -> Result<String, Diagnostic> {
    serde_saphyr::to_string(object).map_err(|error| {
        Diagnostic::error(codes::MANIFEST, format!("cannot write the object as YAML: {error}"))
    })
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    anchors: HashMap<usize, Json>,
    /// The size of all that anchors and aliases have copied.
    copied: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        let mut options = Options::default();
        options.emit_comments = false;
        let parser = Parser::new_from_str_with_options(text, options);
        Self { parser, line: 1, anchors: HashMap::new(), copied: 0 }
    }

    fn next(&mut self) -> Result<Event<'a>, String> {
        match self.parser.next_event().ok_or("it ends too early")? {
            Ok((event, span)) => {
                self.line = span.start.line();
                Ok(event)
            }
            Err(error) => {
                self.line = error.marker().line();
                Err(error.info().to_string())
            }
        }
    }

    fn documents(&mut self) -> Result<Vec<Json>, String> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {}
                event => documents.push(self.value(event, 0)?),
            }
        }
    }

    fn value(&mut self, event: Event<'a>, depth: usize) -> Result<Json, String> {
        let too_deep = || format!("it is nested more than {DEEPEST} levels deep");
        if depth > DEEPEST {
            return Err(too_deep());
        }
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (tagged(&value, style, tag.as_deref())?, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.items(depth + 1)?.into(), anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.fields(depth + 1)?.into(), anchor_id),
            Event::Alias { anchor_id, .. } => {
                (self.anchors.get(&anchor_id).ok_or("an alias is inside its own anchor")?.clone(), anchor_id)
            }
            _ => return Err("it ends too early".into()),
        };
        if anchor != 0 {
            let (size, height) = extent(&value);
            self.copied += size;
            if self.copied > LARGEST {
                return Err(format!("its aliases stand for more than {} MiB", LARGEST >> 20));
            } else if depth + height > DEEPEST {
                return Err(too_deep());
            }
            self.anchors.entry(anchor).or_insert_with(|| value.clone());
        }
        Ok(value)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Json>, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items),
                event => items.push(self.value(event, depth)?),
            }
        }
    }

    /// Charts repeat keys, and the last one wins, also over and under a merge.
    fn fields(&mut self, depth: usize) -> Result<Map<String, Json>, String> {
        let mut fields = Map::new();
        loop {
            let (merges, key) = match self.next()? {
                Event::MappingEnd { .. } => return Ok(fields),
                event => (
                    matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. }))),
                    self.value(event, depth)?,
                ),
            };
            let event = self.next()?;
            match (key, self.value(event, depth)?) {
                (_, Json::Object(merged)) if merges => fields.extend(merged),
                (_, Json::Array(maps)) if merges && maps.iter().all(Json::is_object) => {
                    fields.extend(maps.iter().rev().filter_map(Json::as_object).flat_map(Map::clone));
                }
                _ if merges => return Err("`<<` takes a map or a list of maps".into()),
                (Json::String(key), value) => drop(fields.insert(key, value)),
                (key @ (Json::Bool(_) | Json::Number(_)), value) => {
                    drop(fields.insert(key.to_string(), value))
                }
                _ => return Err("a key is neither text nor a number".into()),
            }
        }
    }
}

fn tagged(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Json, String> {
    let resolves = match tag.map(Tag::suffix) {
        Some("binary") => {
            let packed: String = text.split_whitespace().collect();
            let bytes = BASE64_STANDARD.decode(packed).map_err(|_| "a `!!binary` value is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        Some(name) => matches!(name, "int" | "float" | "bool" | "null"),
        None => matches!(style, ScalarStyle::Plain { .. }),
    };
    if !resolves {
        return Ok(text.into());
    }
    scalar::resolve(text).ok_or_else(|| "JSON has no infinity or not-a-number, so quote it".into())
}

/// The size of a value, and how many levels lie beneath it.
fn extent(value: &Json) -> (usize, usize) {
    let add = |(size, height): (usize, usize), (key, inner): (usize, &Json)| {
        let (more, beneath) = extent(inner);
        (size + key + more, height.max(beneath + 1))
    };
    match value {
        Json::Array(items) => items.iter().map(|item| (0, item)).fold((VALUE_SIZE, 0), add),
        Json::Object(fields) => {
            fields.iter().map(|(key, field)| (key.len(), field)).fold((VALUE_SIZE, 0), add)
        }
        other => (VALUE_SIZE + other.as_str().map_or(0, str::len), 0),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_tags_and_merges_mean_what_they_mean_to_kubectl() {
        let text = "quoted: 'no'\n0x50: http\non: 1\na: 1\na: 2\nt: !!str 5\nb: !!binary aGk=\ni: !!int '7'\n\
            base: &base {p: 1, q: 1}\nboth: {<<: [{p: 0}, *base], q: 2}\n";
        let expected = json!({
            "quoted": "no", "80": "http", "true": 1, "a": 2, "t": "5", "b": "hi", "i": 7,
            "base": { "p": 1, "q": 1 }, "both": { "p": 0, "q": 2 },
        });
        assert_eq!(read(text, "it").unwrap(), [expected]);
        assert_eq!(read("{\"a\": 1}\n{\"a\":\t2}", "it").unwrap(), [json!({ "a": 1 }), json!({ "a": 2 })]);
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = "a: |\n  café\n  two\n---\n---\n# nothing\n---\nb: &x [1]\nc: *x\n";
        let saved = format!("\u{feff}# Résumé\r\n{}", clean.replace('\n', "\r\n"));
        assert_eq!(
            read(&saved, "it").unwrap(),
            [json!({ "a": "café\ntwo\n" }), json!({ "b": [1], "c": [1] })]
        );
        assert_eq!(read(&saved, "it"), read(clean, "it"));
        let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!((decode(&wide).unwrap(), decode(&wide[..9])), (saved.into(), None));
    }

    #[test]
    fn what_is_written_reads_back() {
        let object = json!({ "data": { "a": "yes", "b": "0644", "c": "1e3", "d": "x\n y\n", "n": "", "on": "~", "t": "12:30", "u": "089", "v": "1_0", "y": "0b1" } });
        assert_eq!(read(&write(&object).unwrap(), "it").unwrap(), [object]);
    }

    #[test]
    fn bad_text_is_refused_with_its_line_and_without_its_content() {
        let error = read("a: 1\npassword: [hunter2\n", "app.yaml").unwrap_err();
        assert!(error.message.starts_with("app.yaml") && error.message.contains("line"), "{error}");
        assert!(!error.message.contains("hunter2"), "{error}");
        assert!(read(&format!("a: {}", "[".repeat(100_000)), "it").is_err());
        assert!(read("just words", "it").is_err());
        let doubled = |n: usize| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1);
        let bomb = format!("a0: &a0 {}\n{}", "x".repeat(10_000), (1..60).map(doubled).collect::<String>());
        assert!(read(&bomb, "it").unwrap_err().message.contains("aliases"));
    }
}
