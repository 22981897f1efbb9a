use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// Removes `folder` when its input closes. No signal of a terminal reaches it.
#[expect(clippy::disallowed_methods, reason = "it takes nothing from any environment")]
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$0""#]).arg(folder);
    command.env_clear().current_dir("/").process_group(0);
    command
}
