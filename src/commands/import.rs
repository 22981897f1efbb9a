//! `import`: takes objects that exist into the state, and prints the code that declares them.

use std::path::PathBuf;

use clap::{ArgAction, Args};
use plumb_codegen::import::Language;
use plumb_core::Diagnostic;
use plumb_engine::Operation;
use plumb_project::files::{self, Readers};
use plumb_workspace::ImportRequest;

use crate::arguments::Consent;
use crate::context::Context;
use crate::deploy::{Job, RunFlags, Stages};
use crate::exit::Outcome;
use crate::terminal;

const HELP: &str = r#"Examples:
  plumb import aws:s3/bucket:Bucket logs my-log-bucket
  plumb import --file resources.json --out imported.ts

The file has Pulumi's form:
  {"resources": [{"type": "aws:s3/bucket:Bucket", "name": "logs", "id": "my-log-bucket"}]}"#;

/// Manage objects that exist already, and print the code for them. No object is changed
#[derive(Args)]
#[command(after_help = HELP)]
pub struct Import {
    /// The resource's type, such as aws:s3/bucket:Bucket
    #[arg(value_name = "TYPE", required_unless_present = "file", requires = "id")]
    type_token: Option<String>,
    /// Its name in the program
    name: Option<String>,
    /// The object's id
    id: Option<String>,
    /// Import all that this JSON file lists
    #[arg(short, long, conflicts_with_all = ["type_token", "parent", "provider"])]
    file: Option<PathBuf>,
    /// The parent's name or URN
    #[arg(long, value_name = "RESOURCE")]
    parent: Option<String>,
    /// The name or URN of a provider of the stack, in place of the default one
    #[arg(long, value_name = "RESOURCE")]
    provider: Option<String>,
    /// Put only these properties into the code
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "file")]
    properties: Vec<String>,
    /// Protect the resources, so that an update without their code cannot delete them
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    protect: bool,
    /// Print the code
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    generate_code: bool,
    /// Write the code to this file
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Show what would be imported, and its code
    #[arg(long, conflicts_with = "skip_preview")]
    preview_only: bool,
    /// Start without a preview
    #[arg(long)]
    skip_preview: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flags: RunFlags,
}

impl Import {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?;
        let project = stack.project()?;
        let request = match &self.file {
            Some(path) => ImportRequest::parse(
                &terminal::read_input(Some(path))?,
                &context.environment().absolute(path),
            )?,
            None => ImportRequest::single(
                [self.type_token, self.name, self.id],
                self.parent,
                self.provider,
                self.properties,
            ),
        };
        let is_json = self.flags.output.json || self.flags.output.is_summary();
        let stages = Stages::of(self.preview_only, self.skip_preview, self.consent);
        let mut job = Job::new(Operation::Update, stages, self.flags, context);
        let imported = stack.prepare_import(request, self.protect, &mut job.options).await?;
        let snapshot = job.run(context, &stack).await?;
        if self.generate_code && (self.out.is_some() || !is_json) {
            let runtime = project.runtime.as_ref().map_or("yaml", |runtime| &runtime.name);
            let folder = project.root().join(project.main.as_deref().unwrap_or_default());
            let is_javascript = folder.join("index.js").exists() && !folder.join("index.ts").exists();
            let language = match Language::of_runtime(runtime) {
                Some(Language::TypeScript) if is_javascript => Language::JavaScript,
                Some(language) => language,
                None => {
                    terminal::tell(&format!(
                        "Plumb writes no code for the runtime `{runtime}`, so this is YAML."
                    ));
                    Language::Yaml
                }
            };
            deliver_code(&imported.code(&snapshot, language), self.out)?;
        }
        Ok(())
    }
}

fn deliver_code(code: &str, out: Option<PathBuf>) -> Result<(), Diagnostic> {
    match out {
        Some(path) => {
            files::write(&path, code.as_bytes(), Readers::Anyone)?;
            terminal::tell(&format!(
                "Add the code in {} to the program before the next update.",
                path.display()
            ));
            Ok(())
        }
        None => terminal::print(&format!(
            "\nAdd this to the program before the next update:\n\n{}",
            code.trim_end()
        )),
    }
}
