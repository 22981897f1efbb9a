//! Text as people save it: UTF-8, which some editors start with a byte-order mark.

use std::io;
use std::path::Path;

/// For a writer that keeps a file as it was saved.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// `text` without its byte-order mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

/// [`without_bom`], for a parser that takes bytes.
pub fn bytes_without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes)
}

/// The text of a file, without its byte-order mark. The error does not name the file.
pub fn read(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(without_bom(&std::fs::read_to_string(path)?).to_owned())
}

/// [`read`], for a file whose settings are sought elsewhere if it lacks them. A drained pipe must not pass for one that does.
pub fn read_settings(path: &Path) -> io::Result<String> {
    let text = read(path)?;
    if text.is_empty() && crate::file::is_irregular(path) {
        return Err(io::Error::other(
            "it is a pipe with nothing left in it; save it in a file, since a run reads it more than once",
        ));
    }
    Ok(text)
}
