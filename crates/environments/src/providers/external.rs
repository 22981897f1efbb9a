//! `external`: a service of the user's own, or a command.

use std::process::Stdio;
use std::time::Duration;

use plumb_base::Environment;
use plumb_cloud::exchange;
use reqwest::Url;
use tokio::io::AsyncWriteExt;

use super::{Inputs, Outcome, client, oidc};
use crate::value::Value;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn open(inputs: &Value, environment: &Environment) -> Outcome {
    let inputs = Inputs::new(inputs, &["url", "command", "request", "secret"])?;
    let (request, is_secret) =
        (inputs.get("request").map(Value::to_json_text), inputs.flag("secret")? != Some(false));
    let answer = match inputs.has_first_of("url", "command")? {
        true => post(inputs.text("url")?, request.unwrap_or_else(|| "{}".to_owned()), environment).await?,
        false => run(&inputs.texts("command")?, request.unwrap_or_default(), environment).await?,
    };
    Ok(Value::map([("response", answer.marked(is_secret))]))
}

async fn post(address: &str, request: String, environment: &Environment) -> Outcome {
    let is_local = |url: &Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let url = address.parse().ok().filter(|url: &Url| url.scheme() == "https" || is_local(url));
    let url = url.ok_or_else(|| "`url` must be an https URL".to_owned())?;
    let token = oidc::token(environment, address).await?;
    // The service could log in to a cloud with a token that is meant for one.
    if !oidc::is_only_for(&token, address) {
        return Err("the OIDC token is not sent, since its audience is not the `url` alone"
            .to_owned()
            .into());
    }
    let request = client(environment)?
        .post(url)
        .bearer_auth(token)
        .header("content-type", "application/json")
        .body(request);
    let answer = exchange(request, PATIENCE).await?.success()?;
    Ok(Value::parse_json(answer.text()).map_err(|why| format!("its answer cannot be read: {why}"))?)
}

/// Gives what the command prints, as text. It shares the terminal, where it may ask for a password.
async fn run(words: &[&str], request: String, environment: &Environment) -> Outcome {
    let (program, arguments) = words.split_first().ok_or_else(|| "`command` is empty".to_owned())?;
    let failed = |cause| format!("cannot run {program}: {cause}");
    let mut command = environment.command(program);
    let command =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::inherit());
    let mut child = command.kill_on_drop(true).spawn().map_err(failed)?;
    let input = child.stdin.take();
    // A command that needs no request may end without reading it.
    let feed = async move { input?.write_all(request.as_bytes()).await.ok() };
    let mut output = tokio::join!(child.wait_with_output(), feed).0.map_err(failed)?;
    if !output.status.success() {
        return Err(format!("{program} ended with {}", output.status).into());
    }
    output.stdout.pop_if(|last| *last == b'\n');
    Ok(Value::of_bytes(output.stdout))
}
