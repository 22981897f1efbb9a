//! No unresolved value reaches a provider: finds the text that SDKs give for an Output in a string.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::path::Segment;
use crate::secrets::{base64_forms, unwrapped_base64};
use crate::value::{ArchiveSource, AssetSource};
use crate::{Diagnostic, Properties, PropertyPath, Value, codes};

/// A language whose SDK has a text for an Output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Language {
    Node,
    Python,
    Dotnet,
    Java,
    Go,
}

impl Language {
    fn remedy(self) -> &'static str {
        match self {
            Self::Node => {
                "use pulumi.interpolate`https://${output}`, pulumi.jsonStringify(value), or output.apply(v => ...)"
            }
            Self::Python => {
                r#"use pulumi.Output.format("https://{}", output), pulumi.Output.json_dumps(value), or output.apply(lambda v: ...)"#
            }
            Self::Dotnet => r#"use Output.Format($"https://{output}"), or output.Apply(v => ...)"#,
            Self::Java => r#"use Output.format("https://%s", output), or output.applyValue(v -> ...)"#,
            Self::Go => {
                r#"use pulumi.Sprintf("https://%s", output), or output.ApplyT(func(v string) string { ... })"#
            }
        }
    }

    /// Whether a program with this `runtime` can give this language's text. `None` stands for any program.
    fn arises_in(self, runtime: Option<&str>) -> bool {
        runtime.is_none_or(|runtime| match runtime {
            "nodejs" | "bun" => self == Self::Node,
            "python" => self == Self::Python,
            "dotnet" => self == Self::Dotnet,
            "java" => self == Self::Java,
            "go" => self == Self::Go,
            _ => false,
        })
    }
}

/// Each stops short of `<`, which some JSON encoders escape.
const MARKERS: [(&str, Language); 9] = [
    ("Calling [toString] on an [Output", Language::Node),
    ("Calling [toJSON] on an [Output", Language::Node),
    ("Calling __str__ on an Output[T]", Language::Python),
    ("pulumi.output.Output object at 0x", Language::Python),
    ("Calling [ToString] on an [Output", Language::Dotnet),
    ("Calling 'toString' on an 'Output", Language::Java),
    ("(*internal.OutputState=", Language::Go),
    ("(*pulumi.OutputState=", Language::Go),
    ("{OutputState:0x", Language::Go),
];

/// How much of a marker is left when a text is cut inside it, and how much where more text follows.
const LEAST_AT_THE_END: usize = 12;
const LEAST_INSIDE: usize = 20;
/// A marker as it is, and in two base64 alphabets at each of three alignments.
const FORMS: usize = 7;

static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let forms =
        MARKERS.iter().flat_map(|(marker, _)| base64_forms(marker.as_bytes()).chain([(*marker).to_owned()]));
    AhoCorasick::new(forms).expect("a few short patterns always fit")
});

/// Words of which a marker keeps one, whatever is done to its case and punctuation.
static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let builder = AhoCorasick::builder().ascii_case_insensitive(true).build(["calling", "output"]);
    builder.expect("a few short patterns always fit")
});

/// The letters and digits of `text` in lower case, without the escapes of a URL.
fn letters(text: &str) -> String {
    let mut pieces = text.split('%');
    let is_escape =
        |piece: &&str| piece.get(..2).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| if is_escape(&piece) { &piece[2..] } else { piece });
    [first]
        .into_iter()
        .chain(rest)
        .flat_map(str::chars)
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

/// Whether `letters` are what is left of `marker` after it was made fit for a name or a URL.
fn holds_mangled(letters: &str, marker: &str) -> bool {
    let marker = self::letters(marker);
    let inside = &marker[..marker.len().min(LEAST_INSIDE)];
    letters.contains(inside)
        || (LEAST_AT_THE_END..inside.len()).any(|length| letters.ends_with(&marker[..length]))
}

/// A string that holds an Output's help text.
#[derive(Clone, Debug, PartialEq)]
pub struct Stringified {
    /// Where the string is.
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
fn remedy_for(text: &str, runtime: Option<&str>) -> Option<&'static str> {
    let whole = |text: &str| {
        let languages =
            FINDER.find_overlapping_iter(text).map(|found| MARKERS[found.pattern().as_usize() / FORMS].1);
        languages.into_iter().find(|language| language.arises_in(runtime))
    };
    let mangled = || {
        let letters = SIGNS.is_match(text).then(|| letters(text))?;
        let mut markers = MARKERS.iter().filter(|(_, language)| language.arises_in(runtime));
        markers.find(|(marker, _)| holds_mangled(&letters, marker)).map(|(_, language)| *language)
    };
    let address = || Some(Language::Go).filter(|go| go.arises_in(runtime) && holds_go_address(text));
    let language = whole(text).or_else(|| whole(&unwrapped_base64(text)?)).or_else(mangled).or_else(address);
    language.map(Language::remedy)
}

/// The error for a name or an id, called `what`, that holds an Output's help text.
pub fn in_text(what: &str, text: &str, runtime: Option<&str>) -> Option<Diagnostic> {
    let remedy = remedy_for(text, runtime)?;
    Some(
        Diagnostic::error(codes::STRINGIFIED_OUTPUT, format!("an Output was formatted into {what}"))
            .remedy(remedy),
    )
}

/// Looks in strings, keys, secrets and the text of assets, for the texts that a program of this `runtime` can give.
pub fn find(properties: &Properties, runtime: Option<&str>) -> Vec<Stringified> {
    let mut found = in_fields(properties, runtime);
    found.iter_mut().for_each(|finding| finding.path.0.reverse());
    found
}

impl Stringified {
    /// The error, which shows no key inside a secret of `properties`.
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

fn here(text: &str, runtime: Option<&str>) -> Vec<Stringified> {
    remedy_for(text, runtime)
        .map(|remedy| Stringified { path: PropertyPath::default(), remedy })
        .into_iter()
        .collect()
}

/// Paths are built from the leaf up.
fn beneath(value: &Value, runtime: Option<&str>, segment: &dyn Fn() -> Segment) -> Vec<Stringified> {
    let mut found = match value.unwrapped() {
        Value::String(text) => here(text, runtime),
        Value::Object(fields) => in_fields(fields, runtime),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| beneath(item, runtime, &|| Segment::Index(index)))
            .collect(),
        Value::Asset(asset) => {
            let (AssetSource::Text(text) | AssetSource::Path(text) | AssetSource::Uri(text)) = &asset.source;
            here(text, runtime)
        }
        Value::Archive(archive) => match &archive.source {
            ArchiveSource::Members(members) => in_fields(members, runtime),
            ArchiveSource::Path(text) | ArchiveSource::Uri(text) => here(text, runtime),
        },
        _ => Vec::new(),
    };
    found.iter_mut().for_each(|finding| finding.path.0.push(segment()));
    found
}

fn in_fields(fields: &Properties, runtime: Option<&str>) -> Vec<Stringified> {
    let mut found = Vec::new();
    // A dynamic provider's serialised code may hold the SDK's own source, markers and all.
    for (key, value) in fields.iter().filter(|(key, _)| *key != "__provider") {
        found.extend(here(key, runtime));
        found.extend(beneath(value, runtime, &|| Segment::Key(key.clone())));
    }
    found
}
