//! What the tests of several crates share.

#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate lies two folders down")
}

/// The folder of a tool set of `tests/tools`, which is installed first if need be.
pub fn tools(set: &str) -> PathBuf {
    static FOLDERS: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
    folders.entry(set.to_owned()).or_insert_with(|| install(set, None)).clone()
}

/// Installs a tool set under `parent`, or else in the usual place, and gives its folder.
pub fn install(set: &str, parent: Option<&Path>) -> PathBuf {
    let mut command = Command::new("python3");
    command.arg(checkout().join("scripts/tools.py")).arg(set);
    command.envs(parent.map(|parent| ("PLUMB_TEST_TOOLS", parent)));
    let output = command.output().expect("the tests need python3");
    assert!(output.status.success(), "cannot install {set}: {}", String::from_utf8_lossy(&output.stderr));
    PathBuf::from(String::from_utf8_lossy(&output.stdout).trim_end())
}

/// A pipe that gives a short `text` once, as a shell's `<(…)` does: its path, and what keeps it open.
#[cfg(unix)]
pub fn piped(text: &str) -> (String, std::io::PipeReader) {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().expect("a pipe can be made");
    writer.write_all(text.as_bytes()).expect("the pipe is open");
    (format!("/dev/fd/{}", reader.as_raw_fd()), reader)
}
