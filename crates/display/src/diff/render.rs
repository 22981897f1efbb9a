//! A change as lines.

use super::value::Shown;
use super::{Body, Change};
use crate::text::{Line, Tone, count, head_of};

/// The widest that a value gets in brief.
const BRIEF: usize = 48;
/// In brief, a text with more changed lines than these is summed up.
const BRIEF_LINES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// About one line for each change, with long values cut.
    Brief,
    Full,
}

impl Change {
    /// Whether the new value will be known only during the update.
    pub fn is_unknown(&self) -> bool {
        matches!(&self.body, Body::Added(new) | Body::Changed(_, new) if new.is_unknown())
    }

    fn sign(&self) -> (Tone, &'static str) {
        match self.body {
            Body::Added(_) => (Tone::Add, "+ "),
            Body::Removed(_) => (Tone::Remove, "- "),
            _ => (Tone::Change, "~ "),
        }
    }

    /// `zone: "east" → "west"`, with no sign before it.
    pub fn phrase(&self) -> Line {
        let unset = || Shown::Word("(not set)".into());
        let values = match &self.body {
            Body::Added(new) => arrow(&unset(), new),
            Body::Removed(old) => arrow(old, &unset()),
            _ => self.brief_values(),
        };
        Line::new(Tone::Plain, format!("{}: ", self.label)).then(values).then(self.drift_tag())
    }

    fn brief_values(&self) -> Line {
        match &self.body {
            Body::Added(value) | Body::Removed(value) => {
                Line::new(self.sign().0, value.inline()).cut(2 * BRIEF)
            }
            Body::Changed(old, new) => arrow(old, new),
            Body::Text { added, removed, .. } => {
                Line::new(Tone::Plain, format!("{} added, {removed} removed", count(*added, "line", "lines")))
            }
            Body::Said(words) => Line::new(Tone::Faint, words),
        }
    }

    fn drift_tag(&self) -> Line {
        Line::new(Tone::Hint, if self.drift { "  (undoes drift)" } else { "" })
    }

    pub fn lines(&self, detail: Detail) -> Vec<Line> {
        let (tone, sign) = self.sign();
        let (beside, beneath) = match (&self.body, detail) {
            (Body::Text { lines, added, removed }, Detail::Brief) if added + removed <= BRIEF_LINES => {
                let changed = lines.iter().filter(|line| line.spans().any(|(tone, _)| tone != Tone::Faint));
                (Line::default(), changed.map(|line| line.clone().cut(2 * BRIEF)).collect())
            }
            (_, Detail::Brief) | (Body::Said(_), _) => (self.brief_values(), Vec::new()),
            (Body::Added(value) | Body::Removed(value), _) => in_full(value, tone),
            (Body::Text { lines, .. }, _) => (Line::default(), lines.clone()),
            (Body::Changed(old, new), _) => match (old.narrow(), new.narrow()) {
                (Some(old), Some(new)) if old.len() + new.len() <= 2 * BRIEF => {
                    (joined(&old, &new), Vec::new())
                }
                _ => (
                    Line::default(),
                    signed(old, Tone::Remove, '-').chain(signed(new, Tone::Add, '+')).collect(),
                ),
            },
        };
        let head = Line::new(tone, sign)
            .then(self.labelled(beside))
            .with(Tone::Replace, if self.replaces { "  (forces replacement)" } else { "" })
            .then(self.drift_tag());
        std::iter::once(head).chain(beneath.into_iter().map(|line| line.indented(4))).collect()
    }

    /// The new value alone and in full, for a list of outputs.
    pub fn value_lines(&self) -> Vec<Line> {
        let Body::Added(value) = &self.body else { return self.lines(Detail::Full) };
        let (beside, beneath) = in_full(value, Tone::Plain);
        std::iter::once(self.labelled(beside))
            .chain(beneath.into_iter().map(|line| line.indented(2)))
            .collect()
    }

    fn labelled(&self, value: Line) -> Line {
        Line::new(Tone::Plain, &self.label).plain(if value.is_empty() { ":" } else { ": " }).then(value)
    }
}

/// What goes beside the label, and what beneath it.
fn in_full(value: &Shown, tone: Tone) -> (Line, Vec<Line>) {
    match value.narrow() {
        Some(line) => (Line::new(tone, line), Vec::new()),
        None => (Line::default(), value.block().iter().map(|line| Line::new(tone, line)).collect()),
    }
}

fn signed(value: &Shown, tone: Tone, sign: char) -> impl Iterator<Item = Line> {
    value.block().into_iter().map(move |line| Line::new(tone, format!("{sign} {line}")))
}

fn joined(old: &str, new: &str) -> Line {
    Line::new(Tone::Remove, old).plain(" → ").with(Tone::Add, new)
}

/// Long values are cut around the place where they begin to differ.
fn arrow(old: &Shown, new: &Shown) -> Line {
    let (old, new) = (old.inline(), new.inline());
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let is_long = old.len().max(new.len()) > BRIEF;
    let skipped = if is_long && shared > BRIEF / 2 { shared - BRIEF / 3 } else { 0 };
    let window = |text: &str| {
        let rest: String = text.chars().skip(skipped).collect();
        let head = head_of(&rest, BRIEF);
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        format!("{}{head}{}", dots(skipped > 0), dots(head.len() < rest.len()))
    };
    joined(&window(&old), &window(&new))
}
