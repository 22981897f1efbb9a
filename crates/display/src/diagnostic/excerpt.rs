//! The user's own line, without the secrets that may be written in it.

use std::sync::LazyLock;

use plumb_core::SourcePosition;
use plumb_core::value::json::MASK;
use regex::Regex;
use unicode_width::UnicodeWidthStr;

use crate::context::Context;
use crate::text::{Line, Tone, printable};

const WIDEST: usize = 160;
/// How many lines above are searched for the start of a secret that is still open.
const LOOK_BACK: usize = 200;

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The calls that make a secret of their argument, in each language. `require_secret("key")` is not one.
static CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(secret|ToSecret|CreateSecret|ofSecret)(<.*?>)?\("));
static YAML_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)\b(fn::secret|secure)["']?:"#));
/// A literal that is given to something with a telling name. The engine may never have seen it as a secret.
static TELLING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)((?:password|passphrase|secret|token|(?:api|private|secret|access)_?key)["']?\s*[:=]\s*)("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"#,
    )
});

pub fn render(source: &SourcePosition, margin: usize, context: &Context) -> Vec<Line> {
    let file = (context.sources)(&source.file);
    let shown = SourcePosition { file: file.name.clone(), ..*source };
    let mut lines = vec![Line::new(Tone::Hint, "--> ").plain(shown.to_string()).indented(margin)];
    let Some(index) = (source.line as usize).checked_sub(1).filter(|index| *index < file.lines.len()) else {
        return lines;
    };
    let written = file.lines[index].trim_end();
    let safe =
        context.masked(&without_literals(&file.lines[index.saturating_sub(LOOK_BACK)..index], written));
    let gutter = |label: &str| Line::new(Tone::Hint, format!("{label:>margin$} |"));
    let code = Line::new(Tone::Plain, format!(" {safe}").trim_end()).cut(WIDEST);
    lines.extend([gutter(""), gutter(&source.line.to_string()).then(code)]);
    lines.push(gutter("").then(underline(written, &safe, source.column).unwrap_or_default()));
    lines
}

/// Carets under the word at `column`, unless masking has moved it.
fn underline(written: &str, safe: &str, column: Option<u32>) -> Option<Line> {
    let (start, _) = written.char_indices().nth((column? as usize).checked_sub(1)?)?;
    let rest = safe.strip_prefix(&written[..start])?;
    let word = rest.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c)).next().unwrap_or_default();
    let offset = printable(&written[..start]).width() + 1;
    (offset + word.width() < WIDEST)
        .then(|| Line::new(Tone::Hint, "^".repeat(word.width().max(1))).indented(offset))
}

fn without_literals(above: &[String], line: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut shallowest = indent(line);
    for earlier in above.iter().rev().filter(|earlier| !earlier.trim().is_empty()) {
        if indent(earlier) < shallowest && YAML_KEY.is_match(earlier) {
            return format!("{}{MASK}", &line[..indent(line)]);
        }
        shallowest = shallowest.min(indent(earlier));
    }
    let mut scan = Scan::default();
    above.iter().for_each(|earlier| drop(scan.mask(earlier)));
    let mut safe = scan.mask(line);
    if let Some(key) = YAML_KEY.find(&safe).filter(|key| key.end() < safe.len()) {
        safe.replace_range(key.end().., &format!(" {MASK}"));
    }
    TELLING.replace_all(&safe, format!("${{1}}{MASK}")).into_owned()
}

/// Follows the arguments of secret-making calls from line to line.
#[derive(Default)]
struct Scan {
    /// The parentheses that are open, from that of the call on.
    depth: usize,
    quote: Option<char>,
}

impl Scan {
    fn mask(&mut self, mut rest: &str) -> String {
        let mut safe = String::new();
        loop {
            if self.depth == 0 {
                let Some(call) = CALL.find(rest) else { return safe + rest };
                safe.push_str(&rest[..call.end()]);
                (rest, self.depth) = (&rest[call.end()..], 1);
            }
            let end = self.end_of_arguments(rest);
            if !rest[..end.unwrap_or(rest.len())].trim().is_empty() {
                safe.push_str(MASK);
            }
            let Some(end) = end else { return safe };
            rest = &rest[end..];
        }
    }

    fn end_of_arguments(&mut self, text: &str) -> Option<usize> {
        let mut escaped = false;
        for (at, c) in text.char_indices() {
            match (self.quote, c) {
                _ if escaped => escaped = false,
                (Some(_), '\\') => escaped = true,
                (Some(quote), c) if c == quote => self.quote = None,
                (None, '"' | '\'' | '`') => self.quote = Some(c),
                (None, '(') => self.depth += 1,
                (None, ')') => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 {
                return Some(at);
            }
        }
        None
    }
}
