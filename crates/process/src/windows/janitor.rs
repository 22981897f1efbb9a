use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;

use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

/// Removes `folder` when its input closes. It has a console of its own, which no key reaches.
#[expect(clippy::disallowed_methods, reason = "it is the system's shell, whatever a project's PATH says")]
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("cmd.exe");
    // A path holds no quote, and a variable is expanded only once.
    command.raw_arg(r#"/D /V:OFF /C set /p _= & rd /s /q "%PLUMB_FOLDER%""#).env("PLUMB_FOLDER", folder);
    command.creation_flags(CREATE_NO_WINDOW);
    command
}
