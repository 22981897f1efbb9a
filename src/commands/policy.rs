use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use plumb_core::{Diagnostic, Severity};
use plumb_project::{Document, Project};
use plumb_workspace::{Hosts, Template, TemplateValues};
use serde_json::json;

use super::install::progress;
use super::new::{RuntimeOptions, usual_name};
use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Make policy packs, which `up --policy-pack` holds resources to
#[derive(Args)]
#[command(after_help = "Example:\n  plumb policy new python --dir rules")]
pub struct PolicyCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    New(New),
}

impl PolicyCommand {
    pub async fn run(self, context: &Context) -> Outcome {
        let Action::New(command) = self.action;
        command.run(context).await
    }
}

/// Make a policy pack, and install what it needs
#[derive(Args)]
#[command(after_help = "Example:\n  plumb policy new typescript --dir rules")]
struct New {
    /// typescript or python, perhaps after a provider and a hyphen; or a template's folder or git URL
    template: String,
    /// The pack's folder, in place of the current one
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Only write the files
    #[arg(short, long)]
    generate_only: bool,
    /// Overwrite files that are in the way
    #[arg(short, long)]
    force: bool,
    /// Fetch no template
    #[arg(short, long)]
    offline: bool,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

impl New {
    async fn run(self, context: &Context) -> Outcome {
        let (environment, source) = (context.environment(), self.template.as_str());
        let template = match Template::is_named_by(source, Template::POLICY_PACK, environment) {
            true => Template::read(source, Template::POLICY_PACK, self.offline, environment).await?,
            false => source.rsplit('-').next().and_then(Template::policy_pack).ok_or_else(|| {
                exit::usage(
                    format!("there is no template `{source}`"),
                    "write typescript or python, a folder or a git URL",
                )
            })?,
        };
        let folder = environment.absolute(self.dir.as_deref().unwrap_or(Path::new("")));
        let name = usual_name(&folder);
        template.write(&folder, TemplateValues { name: &name, description: None, overwrites: self.force })?;
        self.runtime.save(&folder.join(Template::POLICY_PACK))?;
        terminal::print(&format!("Created the policy pack '{name}' in {}", folder.display()))?;
        if !self.generate_only
            && let Err(error) = install(context, &folder).await
        {
            context.report(&error.with_severity(Severity::Warning));
        }
        Ok(terminal::print("Next, run `plumb preview --policy-pack FOLDER` in a project.")?)
    }
}

/// A pack's runtime takes the same options as a project's.
async fn install(context: &Context, folder: &Path) -> Result<(), Diagnostic> {
    let manifest = Document::load(&folder.join(Template::POLICY_PACK))?;
    let text = json!({ "name": "pack", "runtime": manifest.fields.get("runtime") }).to_string();
    let project = Project::parse(&folder.join(Template::PROJECT), &text)?;
    Hosts::new(context, Some(&project)).plugins.install_dependencies(&progress(context).events()).await
}
