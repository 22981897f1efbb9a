//! Styled lines. Text can enter one only through [`printable`], so no renderer can emit a control character.

use std::fmt::{self, Write as _};
use std::time::Duration;

use anstyle::AnsiColor;
use plumb_core::Urn;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// What a piece of text means. Each output format chooses how that looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Add,
    Change,
    Remove,
    Replace,
    Error,
    Warning,
    Hint,
}

impl Tone {
    fn ansi(self) -> anstyle::Style {
        match self {
            Self::Plain => anstyle::Style::new(),
            Self::Strong => anstyle::Style::new().bold(),
            Self::Faint => anstyle::Style::new().dimmed(),
            Self::Add => AnsiColor::Green.on_default(),
            Self::Change => AnsiColor::Yellow.on_default(),
            Self::Remove => AnsiColor::Red.on_default(),
            Self::Replace => AnsiColor::Magenta.on_default(),
            Self::Error => AnsiColor::Red.on_default().bold(),
            Self::Warning => AnsiColor::Yellow.on_default().bold(),
            Self::Hint => AnsiColor::Cyan.on_default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(Vec<(Tone, String)>);

impl Line {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::default().with(tone, text)
    }

    pub fn with(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        if !text.as_ref().is_empty() {
            self.0.push((tone, printable(text.as_ref())));
        }
        self
    }

    pub fn plain(self, text: impl AsRef<str>) -> Self {
        self.with(Tone::Plain, text)
    }

    pub fn faint(self, text: impl AsRef<str>) -> Self {
        self.with(Tone::Faint, text)
    }

    pub fn then(mut self, rest: Line) -> Self {
        self.0.extend(rest.0);
        self
    }

    pub fn indented(self, columns: usize) -> Self {
        if self.is_empty() { self } else { Self::new(Tone::Plain, " ".repeat(columns)).then(self) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn spans(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.0.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    pub fn width(&self) -> usize {
        self.spans().map(|(_, text)| text.width()).sum()
    }

    /// At most `columns` wide, with an ellipsis where it was cut.
    pub fn cut(self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let (mut kept, mut room) = (Self::default(), columns.saturating_sub(1));
        for (tone, text) in self.spans() {
            let head = head_of(text, room);
            room = room.saturating_sub(head.width());
            kept = kept.with(tone, head);
            if head.len() < text.len() {
                break;
            }
        }
        kept.faint("…")
    }

    /// The line with the escape sequences that colour it.
    pub fn coloured(&self) -> String {
        self.spans().fold(String::new(), |mut line, (tone, text)| {
            let style = tone.ansi();
            let _ = write!(line, "{style}{text}{style:#}");
            line
        })
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans().try_for_each(|(_, text)| f.write_str(text))
    }
}

/// The longest start of `text` that fits in `columns`.
pub fn head_of(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let end = text.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or(0);
        used > columns
    });
    end.map_or(text, |(at, _)| &text[..at])
}

/// Whether a terminal or a browser would act on `c`, or reorder the text around it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with each control character written as an escape, such as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => safe.push_str("    "),
            c if is_control(c) => safe.extend(c.escape_default()),
            c => safe.push(c),
        }
    }
    safe
}

/// The lines of a message from a program or a provider, without the colours that it may bring.
pub fn prose(text: &str) -> impl Iterator<Item = String> {
    text.trim_end().split('\n').map(|line| anstream::adapter::strip_str(line.trim_end()).to_string())
}

/// "1 resource", "2 resources".
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// The last part of a resource's type: `Deployment`.
pub fn kind_of(urn: &Urn) -> &str {
    urn.type_token().rsplit(':').next().unwrap_or_default()
}

/// `Deployment web`. A name alone may stand for several resources.
pub fn kind_and_name(urn: &Urn) -> String {
    format!("{} {}", kind_of(urn), urn.name())
}

/// "a, b, c and 7 more". Reads no more of `names` than it shows.
pub fn some_of(names: impl ExactSizeIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    let shown: Vec<_> = names.take(most).map(|name| name.as_ref().to_owned()).collect();
    if more == 0 { shown.join(", ") } else { format!("{} and {more} more", shown.join(", ")) }
}

/// "42s", "3m 5s", "1h 2m".
pub fn span_of(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// " (42s)", or nothing for less than a second.
pub fn took(duration: Duration) -> String {
    if duration.as_secs() == 0 { String::new() } else { format!(" ({})", span_of(duration)) }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
