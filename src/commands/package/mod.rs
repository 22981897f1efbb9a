//! Schemas, and the SDKs that are generated from them.

mod info;
mod manifest;
pub mod source;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use plumb_codegen::{Files, Language, RUNTIME_CRATE, RuntimeCrate, SDKS_FOLDER, Sdk};
use plumb_core::Diagnostic;
use plumb_engine::Events;
use plumb_project::Project;
use plumb_workspace::Hosts;
use source::Source;

use super::install::progress;
use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Generate typed SDKs for a provider
#[derive(Args)]
#[command(after_help = "Example:\n  plumb package add terraform-provider hashicorp/tls")]
pub struct PackageCommand {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Generate a package's SDK in sdks/, and add it to the project
    #[command(after_help = "Examples:\n  plumb package add random\n  \
        plumb package add terraform-provider hashicorp/aws 6.46.0")]
    Add {
        #[command(flatten)]
        source: Source,
        /// Leave it to `plumb install` to run the package manager
        #[arg(long)]
        no_install: bool,
    },
    /// Generate a package's SDK in FOLDER/<language>
    #[command(after_help = "Example:\n  plumb package gen-sdk ./schema.json --language python --out sdk")]
    GenSdk {
        #[command(flatten)]
        source: Source,
        #[arg(long, value_delimiter = ',', default_value = "all")]
        language: Vec<Choice>,
        #[arg(short, long, value_name = "FOLDER", default_value = "sdk")]
        out: PathBuf,
        #[arg(long, hide = true)]
        local: bool,
    },
    Info(info::Info),
    /// Print a package's schema, in Pulumi's JSON format
    #[command(after_help = "Example:\n  plumb package get-schema kubernetes > schema.json")]
    GetSchema {
        #[command(flatten)]
        source: Source,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Choice {
    Rust,
    Python,
    #[value(aliases = ["typescript", "javascript"])]
    Nodejs,
    Go,
    All,
}

/// Each language with its choice, and the name of its runtime and of its folder.
const LANGUAGES: [(Language, Choice, &str); 4] = [
    (Language::Rust, Choice::Rust, "rust"),
    (Language::Python, Choice::Python, "python"),
    (Language::Nodejs, Choice::Nodejs, "nodejs"),
    (Language::Go, Choice::Go, "go"),
];

impl PackageCommand {
    pub async fn run(self, context: &Context) -> Outcome {
        match self.command {
            Command::Add { source, no_install } => add(context, &source, !no_install).await,
            Command::GenSdk { source, language, out, .. } => gen_sdk(context, &source, &language, &out).await,
            Command::Info(command) => command.run(context).await,
            Command::GetSchema { source } => {
                let schema = source.schema(context).await?;
                plumb_codegen::identify(&schema)?;
                Ok(terminal::print(schema.trim_end())?)
            }
        }
    }
}

async fn gen_sdk(context: &Context, source: &Source, choices: &[Choice], out: &Path) -> Outcome {
    let schema = source.schema(context).await?;
    for (language, choice, name) in LANGUAGES {
        if choices.contains(&choice) || choices.contains(&Choice::All) {
            plumb_codegen::generate(&schema, language, RuntimeCrate::Inside)?
                .files
                .regenerate(&out.join(name))?;
            terminal::print(&format!("Generated {}", out.join(name).display()))?;
        }
    }
    Ok(())
}

fn runtime_of(project: &Project) -> &str {
    project.runtime.as_ref().map_or("", |runtime| &runtime.name)
}

fn language_of(project: &Project) -> Option<Language> {
    let runtime = if runtime_of(project) == "bun" { "nodejs" } else { runtime_of(project) };
    LANGUAGES.iter().find(|(.., name)| *name == runtime).map(|(language, ..)| *language)
}

async fn add(context: &Context, source: &Source, install: bool) -> Outcome {
    let project = context.project()?;
    let language = language_of(project);
    if language.is_none() && runtime_of(project) != "yaml" {
        let what = format!("generating SDKs for the runtime `{}`", runtime_of(project));
        return Err(exit::unsupported(
            &what,
            "use the provider's published SDK, or run `pulumi package add`",
        )
        .into());
    }
    let schema = source.schema(context).await?;
    let identity = plumb_codegen::identify(&schema)?;
    let name = &identity.name;
    let sdk = language.map(|language| write_sdk(project, language, name, &schema)).transpose()?;
    project.save_field(&["packages", name], source::entry(source.spec(context)?, &identity))?;
    let Some((language, sdk)) = language.zip(sdk) else {
        return Ok(terminal::print(&format!("Added {name}. Its resources' types start with `{name}:`."))?);
    };
    write_runtime_crate(project)?;
    manifest::add_dependency(context.environment(), project, language, name).await?;
    if install {
        let display = progress(context);
        let hosts = Hosts::new(context, Some(project));
        hosts.plugins.install_source_plugins(&display.events()).await?;
        hosts.plugins.install_dependencies(&display.events()).await?;
    }
    Ok(terminal::print(&format!(
        "Added {name} in {SDKS_FOLDER}/{name}. {}",
        how_to_use(language, name, &sdk)
    ))?)
}

fn how_to_use(language: Language, name: &str, sdk: &Sdk) -> String {
    let (dependency, alias) = (language.dependency(name), name.replace('-', "_"));
    let import = match language {
        Language::Rust => format!("use {} as {alias};", dependency.replace('-', "_")),
        Language::Go => format!("import \"{dependency}\""),
        Language::Python => format!("import {dependency} as {alias}"),
        Language::Nodejs => format!("import * as {alias} from \"{dependency}\";"),
    };
    let features = format!(
        "\n\nOnly the modules that you turn on are compiled: `cargo add {dependency} --features NAME`."
    );
    format!("To use it:\n\n  {import}{}", if sdk.features.is_empty() { "" } else { &features })
}

fn write_sdk(project: &Project, language: Language, name: &str, schema: &str) -> Result<Sdk, Diagnostic> {
    let sdk = plumb_codegen::generate(schema, language, RuntimeCrate::Beside)?;
    sdk.files.regenerate(&project.root().join(SDKS_FOLDER).join(name))?;
    Ok(sdk)
}

fn write_runtime_crate(project: &Project) -> Result<(), Diagnostic> {
    if language_of(project) != Some(Language::Rust) {
        return Ok(());
    }
    plumb_codegen::runtime_crate().regenerate(&project.root().join(SDKS_FOLDER).join(RUNTIME_CRATE))
}

/// Generates the SDK of each entry of `packages:`, unless Pulumi has put one of its own there.
pub async fn regenerate_sdks(
    context: &Context,
    project: &Project,
    events: &Events,
) -> Result<(), Diagnostic> {
    let Some(language) = language_of(project) else { return Ok(()) };
    write_runtime_crate(project)?;
    for (entry, spec) in &project.packages {
        let is_pulumis = |name: &str| Files::is_foreign(&project.root().join(SDKS_FOLDER).join(name));
        if is_pulumis(entry) {
            continue;
        }
        let schema = source::schema(context, Some(project), entry, spec, events).await;
        let schema = schema.map_err(|error| error.at_source(project.position(&["packages", entry])))?;
        let name = plumb_codegen::identify(&schema)?.name;
        if !is_pulumis(&name) {
            write_sdk(project, language, &name, &schema)?;
        }
    }
    Ok(())
}
