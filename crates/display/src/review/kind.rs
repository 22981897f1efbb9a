//! The kinds of change that a person tells apart, with their words and signs.

use plumb_core::step::{Op, Step};

use crate::text::{Line, Tone};

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Replace,
    Delete,
    /// It leaves the state, and its object stays.
    Keep,
    /// A refresh found the object changed or gone.
    Drift,
    Update,
    Create,
    Import,
    /// Renamed, protected or forgotten: the object itself is not touched.
    State,
    Read,
    Same,
}

impl Kind {
    /// Nothing for the parts of a replacement, and for what is not worth a line.
    pub fn of(step: &Step) -> Option<Self> {
        Some(match (step.op, step.counts_as()?) {
            (Op::Refresh, Op::Same) => return None,
            (Op::Refresh, _) => Self::Drift,
            (_, Op::Replace) => Self::Replace,
            (_, Op::Delete) if is_retained(step) => Self::Keep,
            (_, Op::Delete) => Self::Delete,
            (_, Op::Update) => Self::Update,
            (_, Op::Create) => Self::Create,
            (_, Op::Import) => Self::Import,
            (_, Op::Read) => Self::Read,
            (_, Op::Discard) => Self::State,
            _ => match step.old.as_ref().zip(step.new.as_ref()) {
                Some((old, new)) if old.urn != new.urn || old.protect != new.protect => Self::State,
                _ => Self::Same,
            },
        })
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Replace => "Replace",
            Self::Delete => "Delete",
            Self::Keep => "Keep, and drop from the state",
            Self::Drift => "Drift: changed outside Plumb",
            Self::Update => "Update",
            Self::Create => "Create",
            Self::Import => "Import",
            Self::State => "Change in the state only",
            Self::Read => "Read",
            Self::Same => "Unchanged",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Replace => Tone::Replace,
            Self::Delete => Tone::Remove,
            Self::Update => Tone::Change,
            Self::Create | Self::Import => Tone::Add,
            Self::Keep | Self::Drift | Self::State | Self::Read => Tone::Hint,
            Self::Same => Tone::Plain,
        }
    }

    /// Two columns wide. Those of a replacement are in the order of its create and its delete.
    pub fn sign(self, step: &Step) -> Line {
        let sign = match self {
            Self::Replace if step.replacement.as_ref().is_some_and(|how| how.delete_first) => "-+",
            Self::Replace => "+-",
            Self::Delete if step.uncertain => "?-",
            Self::Delete => " -",
            Self::Drift => " !",
            Self::Update => " ~",
            Self::Create => " +",
            Self::Import => " <",
            Self::Keep | Self::State => " *",
            Self::Read => " >",
            Self::Same => " =",
        };
        Line::new(self.tone(), sign)
    }

    /// What follows a number, before and after the fact.
    fn counted(self) -> (&'static str, &'static str) {
        match self {
            Self::Replace => ("to replace", "replaced"),
            Self::Delete => ("to delete", "deleted"),
            Self::Keep => ("to keep", "kept"),
            Self::Drift => ("drifted", "drifted"),
            Self::Update => ("to update", "updated"),
            Self::Create => ("to create", "created"),
            Self::Import => ("to import", "imported"),
            Self::State => ("to change in the state", "changed in the state"),
            Self::Read => ("to read", "read"),
            Self::Same => ("unchanged", "unchanged"),
        }
    }
}

/// Whether the old object outlives this delete or replacement.
pub fn is_retained(step: &Step) -> bool {
    step.retained || step.old.as_ref().is_some_and(|old| old.retain_on_delete)
}

/// "1 to replace, 2 to create", or "1 replaced, 2 created".
pub fn tally(counts: impl IntoIterator<Item = (Kind, usize)>, planned: bool) -> Line {
    counts.into_iter().filter(|(_, number)| *number > 0).fold(Line::default(), |line, (kind, number)| {
        let words = if planned { kind.counted().0 } else { kind.counted().1 };
        let comma = if line.is_empty() { "" } else { ", " };
        line.plain(comma).with(kind.tone(), format!("{number} {words}"))
    })
}
