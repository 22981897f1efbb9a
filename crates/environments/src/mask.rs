//! Hides secrets in what a command prints, however that is cut into pieces.

use aho_corasick::AhoCorasick;
use plumb_core::value::json::MASK;

/// To hide a shorter text would garble the output, and so give the text away.
const SHORTEST: usize = 3;

#[derive(Clone)]
pub struct Masker {
    /// Each line of a secret counts by itself, since a program may indent the lines or change their endings.
    lines: Vec<String>,
    finder: AhoCorasick,
    /// The end of the output so far, which may be the start of a secret.
    held: Vec<u8>,
}

impl Masker {
    /// `None` if there is nothing to hide.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let lines =
            secrets.into_iter().flat_map(str::lines).map(str::trim).filter(|line| line.len() >= SHORTEST);
        let lines: Vec<_> = lines.map(str::to_owned).collect();
        let finder = AhoCorasick::new(&lines).expect("an environment is far smaller than the finder's limit");
        (!lines.is_empty()).then(|| Self { lines, finder, held: Vec::new() })
    }

    /// What may be shown, now that `piece` has come. An empty piece is the end.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(piece);
        let mut spans: Vec<_> =
            self.finder.find_overlapping_iter(&self.held).map(|own| own.range()).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        let open = if piece.is_empty() { self.held.len() } else { self.open_start() };
        let end = spans.iter().find(|span| span.contains(&open)).map_or(open, |span| span.start);
        let (mut shown, mut done) = (Vec::new(), 0);
        for span in spans.iter().filter(|span| span.start < end) {
            shown.extend([&self.held[done..span.start], MASK.as_bytes()].concat());
            done = span.end;
        }
        shown.extend(self.held.drain(..end).skip(done));
        shown
    }

    /// Where the first secret may start that has not come in full.
    fn open_start(&self) -> usize {
        let length = self.held.len();
        let start = |line: &String| {
            (length.saturating_sub(line.len() - 1)..length)
                .find(|at| line.as_bytes().starts_with(&self.held[*at..]))
        };
        self.lines.iter().filter_map(start).min().unwrap_or(length)
    }
}
