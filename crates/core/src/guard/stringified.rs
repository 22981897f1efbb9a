//! No unresolved value reaches a provider: finds the text that SDKs give for an Output in a string.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine as _};

use crate::path::Segment;
use crate::value::{ArchiveSource, AssetSource};
use crate::{Diagnostic, Properties, PropertyPath, Value, codes};

const NODE: &str =
    "use pulumi.interpolate`https://${output}`, pulumi.jsonStringify(value), or output.apply(v => ...)";
const PYTHON: &str = r#"use pulumi.Output.format("https://{}", output), pulumi.Output.json_dumps(value), or output.apply(lambda v: ...)"#;
const DOTNET: &str = r#"use Output.Format($"https://{output}"), or output.Apply(v => ...)"#;
const GO: &str =
    r#"use pulumi.Sprintf("https://%s", output), or output.ApplyT(func(v string) string { ... })"#;

/// Each stops short of `<`, which some JSON encoders escape.
const MARKERS: [(&str, &str); 8] = [
    ("Calling [toString] on an [Output", NODE),
    ("Calling [toJSON] on an [Output", NODE),
    ("Calling __str__ on an Output[T] is not supported", PYTHON),
    ("pulumi.output.Output object at 0x", PYTHON),
    ("Calling [ToString] on an [Output", DOTNET),
    ("(*internal.OutputState=", GO),
    ("(*pulumi.OutputState=", GO),
    ("{OutputState:0x", GO),
];

/// A marker as it is, and in two base64 alphabets at each of three alignments.
const FORMS: usize = 7;

static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let forms = MARKERS.iter().flat_map(|(marker, _)| {
        let encoded = (0..3).flat_map(|skip| {
            let bytes = &marker.as_bytes()[skip..];
            let whole_groups = &bytes[..bytes.len() / 3 * 3];
            [BASE64_STANDARD_NO_PAD.encode(whole_groups), BASE64_URL_SAFE_NO_PAD.encode(whole_groups)]
        });
        encoded.chain([(*marker).to_owned()])
    });
    AhoCorasick::new(forms).expect("a few short patterns always fit")
});

/// A string that holds an Output's help text.
#[derive(Clone, Debug, PartialEq)]
pub struct Stringified {
    pub path: PropertyPath,
    remedy: &'static str,
}

/// Under `%v` a Go Output prints only its address on the heap, as in `{0xc000123450}`.
fn holds_go_address(text: &str) -> bool {
    text.split("{0x").skip(1).any(|rest| {
        let digits = rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')).count();
        let (address, after) = rest.split_at(digits);
        (10..=12).contains(&digits) && address.ends_with(['0', '8']) && after.starts_with('}')
    })
}

/// The remedy in the language whose marker `text` holds.
fn remedy_for(text: &str) -> Option<&'static str> {
    let is_wrapped_base64 =
        || matches!(text.lines().next().map(str::len), Some(64 | 76)) && !text.contains(' ');
    if holds_go_address(text) {
        return Some(GO);
    }
    let found = FINDER
        .find(text)
        .or_else(|| is_wrapped_base64().then(|| FINDER.find(&text.replace(['\r', '\n'], "")))?)?;
    Some(MARKERS[found.pattern().as_usize() / FORMS].1)
}

/// The error for a name or an id, called `what`, that holds an Output's help text.
pub fn in_text(what: &str, text: &str) -> Option<Diagnostic> {
    let remedy = remedy_for(text)?;
    Some(
        Diagnostic::error(codes::STRINGIFIED_OUTPUT, format!("an Output was formatted into {what}"))
            .remedy(remedy),
    )
}

/// Looks in strings, keys, secrets and the text of assets.
pub fn find(properties: &Properties) -> Vec<Stringified> {
    let mut found = in_fields(properties);
    found.iter_mut().for_each(|finding| finding.path.0.reverse());
    found
}

impl Stringified {
    pub fn diagnostic(&self, properties: &Properties) -> Diagnostic {
        let shown = self.path.public_part(properties);
        let place =
            if shown.0.is_empty() { "the name of a property".to_owned() } else { format!("`{shown}`") };
        Diagnostic::error(
            codes::STRINGIFIED_OUTPUT,
            format!("an Output was formatted into a string in {place}"),
        )
        .at_path(shown)
        .note("the string holds the SDK's help text, not the value")
        .remedy(self.remedy)
    }
}

fn here(text: &str) -> Vec<Stringified> {
    remedy_for(text).map(|remedy| Stringified { path: PropertyPath::default(), remedy }).into_iter().collect()
}

/// Paths are built from the leaf up.
fn beneath(value: &Value, segment: &dyn Fn() -> Segment) -> Vec<Stringified> {
    let mut found = match value.unwrapped() {
        Value::String(text) => here(text),
        Value::Object(fields) => in_fields(fields),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| beneath(item, &|| Segment::Index(index)))
            .collect(),
        Value::Asset(asset) => {
            let (AssetSource::Text(text) | AssetSource::Path(text) | AssetSource::Uri(text)) = &asset.source;
            here(text)
        }
        Value::Archive(archive) => match &archive.source {
            ArchiveSource::Members(members) => in_fields(members),
            ArchiveSource::Path(text) | ArchiveSource::Uri(text) => here(text),
        },
        _ => Vec::new(),
    };
    found.iter_mut().for_each(|finding| finding.path.0.push(segment()));
    found
}

fn in_fields(fields: &Properties) -> Vec<Stringified> {
    let mut found = Vec::new();
    // A dynamic provider's serialised code may hold the SDK's own source, markers and all.
    for (key, value) in fields.iter().filter(|(key, _)| *key != "__provider") {
        found.extend(here(key));
        found.extend(beneath(value, &|| Segment::Key(key.clone())));
    }
    found
}
