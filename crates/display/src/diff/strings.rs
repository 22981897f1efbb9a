//! Diffs inside strings: as JSON, as YAML, or line by line.

use imara_diff::{Algorithm, Diff, InternedInput};
use plumb_core::Value;

use super::Body;
use crate::text::{Line, Tone, count};

const CONTEXT_LINES: usize = 2;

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
        .or_else(|| may_be_yaml.then(|| both("yaml", |text| plumb_project::yaml::to_json(text).ok()))?)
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
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let diff = Diff::compute(Algorithm::Myers, &input);

    let signed = |tone, sign: char, texts: &[&str]| -> Vec<Line> {
        texts.iter().map(|text| Line::new(tone, format!("{sign} {text}").trim_end_matches(' '))).collect()
    };
    // Of the lines between changes, the first `head` and the last `tail` are shown.
    let unchanged = |texts: &[&str], head: usize, tail: usize| match texts.len().saturating_sub(head + tail) {
        0 => signed(Tone::Faint, ' ', texts),
        hidden => {
            let fold =
                Line::new(Tone::Faint, format!("  … {}", count(hidden, "unchanged line", "unchanged lines")));
            let (first, last) = (&texts[..head], &texts[head + hidden..]);
            signed(Tone::Faint, ' ', first)
                .into_iter()
                .chain([fold])
                .chain(signed(Tone::Faint, ' ', last))
                .collect()
        }
    };
    let (mut lines, mut next, mut head) = (Vec::new(), 0, 0);
    for hunk in diff.hunks() {
        let [before, after] = [hunk.before, hunk.after].map(|range| range.start as usize..range.end as usize);
        lines.extend(unchanged(&old[next..before.start], head, CONTEXT_LINES));
        (next, head) = (before.end, CONTEXT_LINES);
        lines.extend(signed(Tone::Remove, '-', &old[before]));
        lines.extend(signed(Tone::Add, '+', &new[after]));
    }
    lines.extend(unchanged(&old[next..], head, 0));
    let (added, removed) = (diff.count_additions() as usize, diff.count_removals() as usize);
    (added + removed > 0).then_some(Body::Text { lines, added, removed })
}
