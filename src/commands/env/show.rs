//! `env ls`, `env get` and `env open`.

use std::collections::BTreeMap;
use std::path::Path;

use clap::{Args, ValueEnum};
use plumb_core::diagnostic::shell_word;
use plumb_core::{Diagnostic, PropertyPath};
use plumb_environments::{Mode, Name, Origin, Value};
use plumb_workspace::Environments;
use serde_json::json;

use crate::context::Context;
use crate::{exit, terminal};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Json,
    Yaml,
    /// The bare value
    String,
    /// The variables, as NAME=value lines
    Dotenv,
    /// The variables, for `eval`
    Shell,
}

/// A path as seen from the working folder.
pub(super) fn relative(context: &Context, path: &Path) -> String {
    let mut folders = context.folder().ancestors().enumerate();
    let below = folders
        .find_map(|(up, folder)| Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(folder).ok()?)));
    below.as_deref().unwrap_or(path).display().to_string()
}

/// List the environments, and their files
#[derive(Args)]
#[command(after_help = "Example:\n  plumb env ls")]
pub struct List {
    /// Only those of this organization in Pulumi Cloud
    #[arg(short, long, value_name = "NAME")]
    organization: Option<String>,
    /// Only those of this group
    #[arg(short, long, value_name = "GROUP")]
    project: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl List {
    pub async fn run(self, context: &Context, environments: &Environments) -> Result<(), Diagnostic> {
        let all = environments.list().await?.into_iter();
        let wanted = all.filter(|(name, _)| self.project.as_ref().is_none_or(|own| *own == name.project));
        let wanted =
            wanted.filter(|(name, _)| self.organization.is_none() || self.organization == name.organization);
        let rows = wanted.map(|(name, path)| {
            let full = name.organization.as_ref().map(|own| format!("{own}/{}", name.in_full()));
            (full.unwrap_or_else(|| name.to_string()), path.map(|path| relative(context, &path)))
        });
        match self.json {
            true => terminal::print_json(&Vec::from_iter(
                rows.map(|(name, file)| json!({ "name": name, "file": file })),
            )),
            false => terminal::print_table(
                ["NAME", "FILE"],
                rows.map(|(name, file)| [name, file.unwrap_or_default()]),
            ),
        }
    }
}

/// Show values, and the line that each comes from. No provider is called
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb env get shared\n  plumb env get shared pulumiConfig.size --value string"
)]
pub struct Get {
    #[arg(value_parser = Name::parse)]
    name: Name,
    path: Option<PropertyPath>,
    /// Print only the value, in this format
    #[arg(long, value_name = "FORMAT")]
    value: Option<Format>,
    /// Print what the environment's own file says
    #[arg(long, conflicts_with = "value")]
    definition: bool,
    /// Decrypt its secrets
    #[arg(long)]
    show_secrets: bool,
}

impl Get {
    pub async fn run(self, context: &Context, environments: &Environments) -> Result<(), Diagnostic> {
        let path = self.path.unwrap_or_default();
        let missing = || super::no_such_value(&self.name, &path);
        if self.definition {
            let written =
                environments.definition(&self.name, &path, self.show_secrets).await?.ok_or_else(missing)?;
            return terminal::print(Value::from(&written).to_yaml().trim_end_matches('\n'));
        }
        let mode = if self.show_secrets { Mode::Reveal } else { Mode::Check };
        let value = environments.open(&self.name, mode).await?.at(&path.0).ok_or_else(missing)?;
        let shown = |value: &Value| if self.show_secrets { value.clone() } else { value.masked() };
        let Some(format) = self.value else {
            let place = |origin: &Origin| {
                format!("{}:{}", relative(context, Path::new(&*origin.file)), origin.at.line)
            };
            let row = |(path, leaf): (PropertyPath, &Value)| {
                let places: Vec<_> = leaf.origin().into_iter().chain(leaf.covered()).map(place).collect();
                let shown = shown(leaf);
                let text = shown.as_text().map_or_else(|| shown.to_json().to_string(), str::to_owned);
                [
                    path.to_string(),
                    if shown.is_unknown() { shown.to_text() } else { text },
                    places.join(", over "),
                ]
            };
            return terminal::print_table(
                ["PATH", "VALUE", "FROM"],
                leaves(path.clone(), &value).into_iter().map(row),
            );
        };
        print(&shown(&value), format, &path, |value| {
            let exports = super::exports_of(context, value)?;
            let files = exports.files.into_keys().map(|name| (name, Value::unknown()));
            Ok(exports
                .variables
                .into_iter()
                .chain(files)
                .map(|(name, value)| (name, value.to_text()))
                .collect())
        })
    }
}

/// Each value in nested maps. A list counts as one, since it is replaced as one.
fn leaves(path: PropertyPath, value: &Value) -> Vec<(PropertyPath, &Value)> {
    match value.as_map().filter(|fields| !value.is_secret() && (!fields.is_empty() || path.0.is_empty())) {
        Some(fields) => fields.iter().flat_map(|(key, field)| leaves(path.key(&**key), field)).collect(),
        None => vec![(path, value)],
    }
}

/// Call the providers, and print the values with their secrets
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb env open shared\n  eval \"$(plumb env open shared --format shell)\""
)]
pub struct Open {
    #[arg(value_parser = Name::parse)]
    name: Name,
    path: Option<PropertyPath>,
    /// How to print them
    #[arg(short, long, default_value = "json")]
    format: Format,
}

impl Open {
    pub async fn run(self, context: &Context, environments: &Environments) -> Result<(), Diagnostic> {
        let path = self.path.unwrap_or_default();
        let value = environments.open(&self.name, Mode::Open).await?.at(&path.0);
        print(&value.ok_or_else(|| super::no_such_value(&self.name, &path))?, self.format, &path, |value| {
            let (variables, files) = super::exports_of(context, value)?.write(context.environment())?;
            if let Some(folder) = files.keep() {
                terminal::tell(&format!("Remove {} when you have done with its files.", folder.display()));
            }
            Ok(variables)
        })
    }
}

fn print(
    value: &Value,
    format: Format,
    path: &PropertyPath,
    variables: impl FnOnce(&Value) -> Result<BTreeMap<String, String>, Diagnostic>,
) -> Result<(), Diagnostic> {
    terminal::print(&match format {
        Format::Json => format!("{:#}", value.to_json()),
        Format::Yaml => value.to_yaml().trim_end_matches('\n').to_owned(),
        Format::String => value.to_text(),
        _ if !path.0.is_empty() => {
            return Err(exit::usage("that format is for a whole environment", "leave out the path"));
        }
        Format::Dotenv | Format::Shell => {
            let lines = variables(value)?.into_iter().map(|(name, text)| assignment(&name, &text, format));
            lines.collect::<Result<Vec<_>, _>>()?.join("\n")
        }
    })
}

/// Quoted so that nothing in it is expanded.
fn assignment(name: &str, text: &str, format: Format) -> Result<String, Diagnostic> {
    if name.starts_with(|c: char| c.is_ascii_digit())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Err(exit::usage(format!("a shell cannot set the variable {name:?}"), "use `plumb env run`"));
    }
    Ok(match format {
        Format::Shell => format!("export {name}={}", shell_word(text)),
        _ if !text.contains(['\'', '\n', '\r']) => format!("{name}='{text}'"),
        _ => format!("{name}={}", json!(text).to_string().replace('$', "\\$").replace('`', "\\`")),
    })
}
