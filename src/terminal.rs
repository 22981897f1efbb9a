//! Talking to the user. Data goes to standard output, and all else to standard error.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use plumb_core::Diagnostic;
use plumb_display::printable;
use plumb_project::files;
pub use plumb_workspace::errors::declined;
use serde::Serialize;

use crate::signals;

/// Writes data as it is. A reader that has gone, such as `head`, is no error, but a full disk is.
pub fn write(data: &[u8]) -> Result<(), Diagnostic> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(data).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(files::failure("write", Path::new("standard output"), &error))
        }
        _ => Ok(()),
    }
}

/// Writes a line of data: exactly to a pipe or a file, and with control characters escaped to a terminal.
pub fn print(text: &str) -> Result<(), Diagnostic> {
    let text = if io::stdout().is_terminal() { harmless(text) } else { text.to_owned() };
    write((text + "\n").as_bytes())
}

pub fn print_json(value: &impl Serialize) -> Result<(), Diagnostic> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|error| files::failure("write", Path::new("standard output"), &error.into()))?;
    print(&text)
}

/// Prints rows in aligned columns. The first row is the heading.
pub fn print_table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<(), Diagnostic> {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell).to_string()));
    let rows: Vec<[String; N]> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padding = |cell: &str, width: usize| " ".repeat(width + 2 - cell.chars().count());
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell}{}", padding(cell, width)));
        cells.collect::<String>().trim_end().to_owned()
    };
    print(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// Says what is happening. Nothing depends on its being heard.
pub fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{}", harmless(text));
}

fn harmless(text: &str) -> String {
    text.split('\n').map(|line| printable(line).to_string()).collect::<Vec<_>>().join("\n")
}

/// `1 resource`, `2 resources`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The contents of a file, or of standard input for `None` and `-`.
pub fn read_input(path: Option<&Path>) -> Result<Vec<u8>, Diagnostic> {
    if let Some(path) = path.filter(|path| *path != Path::new("-")) {
        return std::fs::read(path).map_err(|error| files::failure("read", path, &error));
    }
    let mut data = Vec::new();
    io::stdin().read_to_end(&mut data).map_err(input_failure)?;
    Ok(data)
}

/// Asks for a line. An interrupt, or the end of the input, declines.
pub async fn ask(question: &str) -> Result<String, Diagnostic> {
    let interrupt = signals::interrupt();
    let _ = write!(io::stderr(), "{} ", harmless(question));
    let reading = tokio::task::spawn_blocking(|| io::stdin().lines().next());
    match interrupt.run_until_cancelled(reading).await {
        Some(Ok(Some(line))) => Ok(line.map_err(input_failure)?.trim().to_owned()),
        _ => {
            tell("");
            Err(declined())
        }
    }
}

/// Asks for a line, and does not show it.
pub fn ask_hidden(question: &str) -> Result<String, Diagnostic> {
    rpassword::prompt_password(format!("{question} ")).map_err(input_failure)
}

fn input_failure(error: io::Error) -> Diagnostic {
    files::failure("read", Path::new("standard input"), &error)
}

/// A time as Pulumi's JSON has it.
pub fn json_time(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// A time for people, in their own zone.
pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

/// All of standard input, as text, without the byte-order mark of a file that was piped there.
pub fn read_piped_text() -> Result<String, Diagnostic> {
    Ok(plumb_base::text::without_bom(&io::read_to_string(io::stdin()).map_err(input_failure)?).to_owned())
}

pub fn without_line_ending(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}
