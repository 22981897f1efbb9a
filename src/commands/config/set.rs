//! `config set` and `config set-all`.

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};
use plumb_core::Diagnostic;
use plumb_project::{KeyPath, config};
use plumb_workspace::{Assignment, Stack};
use serde::Deserialize;
use serde_json::Value as Json;

use super::PathFlag;
use crate::{codes, exit, terminal};

/// Set one value. The file's comments and order stay
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb config set aws:region eu-west-1\n  plumb config set --path 'ports[0]' 443\n  \
    plumb config set --secret tlsKey < key.pem"
)]
pub struct Set {
    key: String,
    /// Without one, it is asked for or read from standard input
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Encrypt the value
    #[arg(long)]
    secret: bool,
    /// Store it in the clear, though it looks like a secret
    #[arg(long, conflicts_with = "secret")]
    plaintext: bool,
    #[command(flatten)]
    path: PathFlag,
    /// Store it as this type
    #[arg(long = "type", value_name = "TYPE", conflicts_with = "secret")]
    kind: Option<Kind>,
    /// Keep the final line break of standard input
    #[arg(long)]
    raw: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    String,
    Int,
    Float,
    Bool,
}

fn of_text(path: KeyPath, text: &str, secret: bool) -> Assignment {
    let value = if secret || path.inside.is_empty() { text.into() } else { config::infer_type(text) };
    Assignment { path, value, secret }
}

/// Reads `KEY=VALUE`. A path may hold `=` between its quotes.
fn parse_pair(stack: &Stack, pair: &str, flag: PathFlag, secret: bool) -> Result<Assignment, Diagnostic> {
    let is_outside_quotes = |(at, _): &(usize, &str)| pair[..*at].matches('"').count().is_multiple_of(2);
    let (at, _) = (pair.match_indices('=').find(is_outside_quotes))
        .ok_or_else(|| exit::usage("a config value has no `=`", "write it as KEY=VALUE"))?;
    Ok(of_text(flag.parse(stack, &pair[..at])?, &pair[at + 1..], secret))
}

impl Set {
    pub async fn run(self, stack: &Stack, interactive: bool) -> Result<(), Diagnostic> {
        let path = self.path.parse(stack, &self.key)?;
        let text = match &self.value {
            Some(text) => text.clone(),
            None => read_value(interactive, self.secret, self.raw).await?,
        };
        if !self.secret && !self.plaintext {
            check_not_secret(&self.key, &text)?;
        }
        let mut assignment = of_text(path, &text, self.secret);
        if let Some(kind) = self.kind {
            let wrong =
                || exit::usage("the value is not of the type that --type gives", "correct one of them");
            assignment.value = kind.convert(&text).ok_or_else(wrong)?;
        }
        stack.set_all_config(vec![assignment]).await
    }
}

/// Asks for a value, or reads it from standard input, whose final line break only `raw` keeps.
pub async fn read_value(interactive: bool, secret: bool, raw: bool) -> Result<String, Diagnostic> {
    if interactive {
        return if secret { terminal::ask_hidden("Value:") } else { terminal::ask("Value:").await };
    }
    let text = terminal::read_piped_text()?;
    Ok(if raw { text } else { terminal::without_line_ending(&text).to_owned() })
}

pub fn check_not_secret(key: &str, value: &str) -> Result<(), Diagnostic> {
    let refusal = Diagnostic::error(codes::LOOKS_SECRET, format!("the value of `{key}` looks like a secret"))
        .remedy("pass --secret to encrypt it, or --plaintext to store it in the clear");
    if looks_secret(key, value) { Err(refusal) } else { Ok(()) }
}

impl Kind {
    fn convert(self, text: &str) -> Option<Json> {
        match self {
            Self::String => Some(text.into()),
            Self::Int => text.parse::<i64>().ok().map(Json::from),
            Self::Float => serde_json::Number::from_f64(text.parse().ok()?).map(Json::from),
            Self::Bool => text.parse::<bool>().ok().map(Json::from),
        }
    }
}

/// Only what is hard to take for anything else: a refusal breaks a script that Pulumi lets through.
fn looks_secret(key: &str, value: &str) -> bool {
    let key = key.to_lowercase();
    let has = |test: fn(&char) -> bool| value.chars().filter(test).count() >= 2;
    ["pass", "pwd", "secret", "token"].iter().any(|word| key.contains(word))
        && value.len() >= 16
        && !value.contains([' ', ':', '.', '-', '/'])
        && [char::is_ascii_lowercase, char::is_ascii_uppercase, char::is_ascii_digit].into_iter().all(has)
}

/// Set several values in one write
#[derive(Args)]
#[command(
    after_help = "Example:\n  plumb config set-all --plaintext size=3 --plaintext aws:region=eu-west-1"
)]
pub struct SetAll {
    /// Store this in the clear
    #[arg(long, value_name = "KEY=VALUE")]
    plaintext: Vec<String>,
    /// Encrypt this
    #[arg(long, value_name = "KEY=VALUE")]
    secret: Vec<String>,
    #[command(flatten)]
    path: PathFlag,
    /// The values as `plumb config --json --show-secrets` prints them
    #[arg(long, conflicts_with_all = ["plaintext", "secret", "path"])]
    json: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    value: String,
    object_value: Option<Json>,
    #[serde(default)]
    secret: bool,
}

impl SetAll {
    pub async fn run(self, stack: &Stack) -> Result<(), Diagnostic> {
        let pairs = self
            .plaintext
            .iter()
            .map(|pair| (pair, false))
            .chain(self.secret.iter().map(|pair| (pair, true)));
        let mut assignments = pairs
            .map(|(pair, secret)| parse_pair(stack, pair, self.path, secret))
            .collect::<Result<Vec<_>, _>>()?;
        // The parser's own message could quote a secret.
        let listed: BTreeMap<String, Listed> = serde_json::from_str(self.json.as_deref().unwrap_or("{}"))
            .map_err(|_| {
                exit::usage(
                    "--json is not a map of config values",
                    r#"write it like {"key": {"value": "text", "secret": false}}"#,
                )
            })?;
        for (key, Listed { value, object_value, secret }) in listed {
            assignments.push(Assignment {
                path: self.path.parse(stack, &key)?,
                value: object_value.unwrap_or(value.into()),
                secret,
            });
        }
        stack.set_all_config(assignments).await
    }
}

/// Saves the `KEY=VALUE` pairs of a deployment's `--config`.
pub async fn save_assignments(stack: &Stack, pairs: &[String], path: bool) -> Result<(), Diagnostic> {
    let assignments = pairs.iter().map(|pair| parse_pair(stack, pair, PathFlag { path }, false));
    stack.set_all_config(assignments.collect::<Result<_, _>>()?).await
}
