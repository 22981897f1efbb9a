//! `age://<recipient>,<recipient>`: the key is wrapped by the `age` program, which also knows SSH keys and plugins.

use std::io::{self, Write};
use std::process::Stdio;

use plumb_base::Environment;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const IDENTITY: &str = "PLUMB_AGE_IDENTITY";
const IDENTITY_FILE: &str = "PLUMB_AGE_IDENTITY_FILE";

/// The recipients are wrapped with the key, so that one who is struck from the URL does not seem to be locked out.
pub(super) async fn wrap(recipients: &str, key: &[u8], environment: &Environment) -> Result<Vec<u8>, String> {
    let mut command = environment.command("age");
    command.args(recipients.split(',').map(|recipient| format!("--recipient={}", recipient.trim())));
    run(command, &zeroize::Zeroizing::new([key, recipients.as_bytes()].concat())).await
}

pub(super) async fn unwrap(
    recipients: &str,
    wrapped: &[u8],
    environment: &Environment,
) -> Result<Vec<u8>, String> {
    let (identity, input) = match (environment.get(IDENTITY), environment.path(IDENTITY_FILE)) {
        (Some(identity), _) => ("-".into(), identity),
        (None, Some(path)) => (path, ""),
        (None, None) => return Err(format!("neither {IDENTITY} nor {IDENTITY_FILE} is set")),
    };
    let folder = environment.temporary_folder();
    let file =
        tempfile::NamedTempFile::new_in(folder).and_then(|mut file| file.write_all(wrapped).map(|()| file));
    let file = file.map_err(|cause| format!("cannot write a temporary file: {cause}"))?;
    let mut command = environment.command("age");
    command.args(["--decrypt", "--identity"]).arg(identity).arg(file.path());
    let mut key = run(command, input.as_bytes()).await?;
    if key.split_off(key.len().min(32)) != recipients.as_bytes() {
        return Err("its recipients were edited; restore them, and use `change-secrets-provider`".into());
    }
    Ok(key)
}

async fn run(mut command: Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let failed = |cause: io::Error| format!("cannot run `age`, which must be on the PATH: {cause}");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(failed)?;
    let pipe = child.stdin.take();
    // If it ends without reading, its status says why.
    let feed = async move { pipe?.write_all(input).await.ok() };
    let output = tokio::join!(child.wait_with_output(), feed).0.map_err(failed)?;
    let complaint = || String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned();
    if output.status.success() { Ok(output.stdout) } else { Err(complaint()) }
}
