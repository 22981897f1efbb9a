//! Diffs inside strings: as JSON, as YAML, or line by line.

use std::time::Duration;

use plumb_core::Value;
use similar::{ChangeTag, TextDiff};

use super::Body;
use crate::text::{Line, Tone, count};

const CONTEXT_LINES: usize = 2;
/// After this long the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// Both strings as maps or lists, with the name of the format that they share.
pub fn documents(old: &str, new: &str) -> Option<(&'static str, Value, Value)> {
    let both = |format, parse: fn(&str) -> Option<serde_json::Value>| {
        let document = |text| parse(text).filter(|json| json.is_object() || json.is_array()).map(Value::from);
        Some((format, document(old)?, document(new)?))
    };
    // Parsing drops comments, and with them a change that the reader should see.
    let comments = |text| str::lines(text).filter_map(|line| line.find('#').map(|at| &line[at..]));
    let may_be_yaml = is_multiline(old) && is_multiline(new) && comments(old).eq(comments(new));
    both("json", |text| serde_json::from_str(text).ok())
        .or_else(|| may_be_yaml.then(|| both("yaml", |text| serde_saphyr::from_str(text).ok()))?)
}

pub fn is_multiline(text: &str) -> bool {
    text.trim_end().contains('\n')
}

/// Nothing, if neither string has several lines or no line differs.
pub fn line_diff(old: &str, new: &str) -> Option<Body> {
    if !is_multiline(old) && !is_multiline(new) {
        return None;
    }
    // A carriage return stays on its line, so that a change of line endings can be seen.
    let (old, new): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
    let shared_end = usize::from(old.last() == Some(&"") && new.last() == Some(&""));
    let (old, new) = (&old[..old.len() - shared_end], &new[..new.len() - shared_end]);
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(old, new);

    let (mut lines, mut added, mut removed, mut next) = (Vec::new(), 0, 0, 0);
    let fold = |hidden: usize| {
        let text = format!("  … {}", count(hidden, "unchanged line", "unchanged lines"));
        (hidden > 0).then(|| Line::new(Tone::Faint, text))
    };
    for op in diff.grouped_ops(CONTEXT_LINES).iter().flatten() {
        lines.extend(fold(op.old_range().start.saturating_sub(next)));
        next = op.old_range().end;
        for change in diff.iter_changes(op) {
            let (tone, sign) = match change.tag() {
                ChangeTag::Equal => (Tone::Faint, ' '),
                ChangeTag::Insert => (Tone::Add, '+'),
                ChangeTag::Delete => (Tone::Remove, '-'),
            };
            added += usize::from(sign == '+');
            removed += usize::from(sign == '-');
            lines.push(Line::new(tone, format!("{sign} {}", change.value()).trim_end_matches(' ')));
        }
    }
    lines.extend(fold(old.len().saturating_sub(next)));
    (added + removed > 0).then_some(Body::Text { lines, added, removed })
}
