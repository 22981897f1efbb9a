//! `import`: takes objects that exist into the state, and prints the code that declares them.

use std::path::{Path, PathBuf};

use clap::{ArgAction, Args};
use plumb_codegen::import::Language;
use plumb_core::Diagnostic;
use plumb_engine::Operation;
use plumb_project::Project;
use plumb_project::files::{self, Readers};
use plumb_workspace::ImportRequest;

use crate::arguments::Consent;
use crate::context::Context;
use crate::deploy::{Job, RunFlags, Stages};
use crate::exit::{self, Outcome};
use crate::terminal;

const HELP: &str = r#"Examples:
  plumb import aws:s3/bucket:Bucket logs my-log-bucket
  plumb import --file resources.json --out imported.ts
  plumb import --from terraform terraform.tfstate --out imported.ts

The file has Pulumi's form:
  {"resources": [{"type": "aws:s3/bucket:Bucket", "name": "logs", "id": "my-log-bucket"}]}"#;

/// Manage objects that exist already, and print the code for them. No object is changed
#[derive(Args)]
#[command(after_help = HELP)]
pub struct Import {
    /// The resource's type, such as aws:s3/bucket:Bucket. With --from, the state file, or `-` for standard input
    #[arg(value_name = "TYPE", required_unless_present = "file")]
    type_token: Option<String>,
    /// Its name in the program
    name: Option<String>,
    /// The object's id
    #[arg(required_unless_present_any = ["file", "from"])]
    id: Option<String>,
    /// Import all that this JSON file lists
    #[arg(short, long, conflicts_with_all = ["type_token", "parent", "provider"])]
    file: Option<PathBuf>,
    /// `terraform`, to import all that a state of Terraform or OpenTofu has
    #[arg(long, value_name = "TOOL", conflicts_with_all = ["name", "file", "parent", "provider", "properties"])]
    from: Option<String>,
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
        if let Some(tool) = self.from.as_ref().filter(|tool| *tool != "terraform") {
            let remedy = "pass `--from terraform`, or run Pulumi for its other converters";
            return Err(exit::unsupported(&format!("`--from {tool}`"), remedy).into());
        }
        let stack = context.stack().await?;
        let project = stack.project()?;
        let is_json = self.flags.output.json || self.flags.output.is_summary();
        let wants_code = self.generate_code && (self.out.is_some() || !is_json);
        let stages = Stages::of(self.preview_only, self.skip_preview, self.consent);
        let mut job = Job::new(Operation::Update, stages, self.flags, context);
        if self.from.is_some() {
            let state = terminal::read_input(self.type_token.as_deref().map(Path::new))?;
            let imported = stack.prepare_terraform_import(&state, self.protect, &mut job.options).await?;
            let snapshot = job.run(context, &stack).await?;
            if wants_code {
                let (code, secrets) = imported.code(&snapshot, language_of(project)).await?;
                if !self.preview_only {
                    stack.set_all_config(secrets).await?;
                }
                deliver_code(&code, self.out)?;
            }
            if !self.preview_only {
                terminal::tell(
                    "Terraform's state still lists these objects: never apply or destroy it again.",
                );
            }
            return Ok(());
        }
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
        let imported = stack.prepare_import(request, self.protect, &mut job.options).await?;
        let snapshot = job.run(context, &stack).await?;
        if wants_code {
            deliver_code(&imported.code(&snapshot, language_of(project)), self.out)?;
        }
        Ok(())
    }
}

fn language_of(project: &Project) -> Language {
    let runtime = project.runtime.as_ref().map_or("yaml", |runtime| &runtime.name);
    let folder = project.root().join(project.main.as_deref().unwrap_or_default());
    let is_javascript = folder.join("index.js").exists() && !folder.join("index.ts").exists();
    match Language::of_runtime(runtime) {
        Some(Language::TypeScript) if is_javascript => Language::JavaScript,
        Some(language) => language,
        None => {
            terminal::tell(&format!("Plumb writes no code for the runtime `{runtime}`, so this is YAML."));
            Language::Yaml
        }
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
