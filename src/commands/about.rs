use std::collections::BTreeMap;
use std::process::Stdio;

use clap::{Args, Subcommand};
use plumb_core::Diagnostic;
use plumb_plugin::PluginFolder;
use serde::Serialize;

use crate::arguments::table;
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// The programs that Plumb may start, with the argument that makes each print its version.
const RUNTIMES: [(&str, &str); 6] = [
    ("node", "--version"),
    ("python3", "--version"),
    ("uv", "--version"),
    ("go", "version"),
    ("cargo", "--version"),
    ("dotnet", "--version"),
];

/// Report the runtimes, plugins, project and backend that Plumb finds
#[derive(Args)]
#[command(after_help = "Example:\n  plumb about --json")]
pub struct About {
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    #[command(subcommand)]
    topic: Option<Topic>,
}

#[derive(Subcommand)]
enum Topic {
    /// List Pulumi's variables, and what Plumb does with each
    #[command(after_help = "Example:\n  plumb about env")]
    Env,
}

/// No value is shown, since some are secrets.
fn list_variables(context: &Context) -> Result<(), Diagnostic> {
    let row = |(name, support): (String, table::Support)| {
        let set = if context.environment().get(&name).is_some() { "yes" } else { "" };
        [name, set.to_owned(), support.to_string()]
    };
    terminal::print_table(["VARIABLE", "SET", "WHAT HAPPENS"], table::variables().map(row))
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Findings {
    version: &'static str,
    pulumi_version: &'static str,
    host: String,
    project: Option<String>,
    runtime: Option<String>,
    backend: Option<String>,
    stack: Option<String>,
    runtimes: BTreeMap<&'static str, String>,
    plugins: Vec<String>,
    /// This command is for when something is wrong, so it reports all that it can.
    errors: Vec<String>,
}

impl About {
    pub async fn run(self, context: &Context) -> Outcome {
        if let Some(Topic::Env) = self.topic {
            return Ok(list_variables(context)?);
        }
        let mut found = Findings {
            version: env!("CARGO_PKG_VERSION"),
            pulumi_version: plumb_plugin::PULUMI_VERSION,
            host: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            ..Findings::default()
        };
        for (program, argument) in RUNTIMES {
            found
                .runtimes
                .extend(version_of(context, program, argument).await.map(|version| (program, version)));
        }
        let problems = [found.look_at_plugins(context).err(), found.look_at_project(context).await.err()];
        found.errors = problems.into_iter().flatten().map(|error| error.message.clone()).collect();
        if self.json { Ok(terminal::print_json(&found)?) } else { Ok(found.print()?) }
    }
}

impl Findings {
    fn look_at_plugins(&mut self, context: &Context) -> Result<(), Diagnostic> {
        let plugins = PluginFolder::new(context.environment()).list()?;
        self.plugins =
            plugins.iter().map(|own| format!("{} {} {}", own.kind, own.name, own.version)).collect();
        Ok(())
    }

    async fn look_at_project(&mut self, context: &Context) -> Result<(), Diagnostic> {
        if let Some(project) = context.find_project()? {
            self.project = Some(format!("{} ({})", project.name, project.path().display()));
            self.runtime = project.runtime.as_ref().map(|runtime| runtime.name.clone());
        }
        self.backend = Some(plumb_state::redact_url(&context.backend_url()?));
        context.backend().await?;
        self.stack = context.stack().await.ok().map(|stack| stack.name().to_string());
        Ok(())
    }

    fn print(self) -> Result<(), Diagnostic> {
        let version =
            format!("{} on {}, standing in for Pulumi {}", self.version, self.host, self.pulumi_version);
        let facts = [
            ("project", self.project),
            ("runtime", self.runtime),
            ("backend", self.backend),
            ("stack", self.stack),
        ];
        let rows = (facts.into_iter().map(|(name, fact)| (name, fact.unwrap_or_else(|| "none".to_owned()))))
            .chain(self.runtimes)
            .chain(self.plugins.into_iter().map(|plugin| ("plugin", plugin)))
            .chain(self.errors.into_iter().map(|error| ("problem", error)));
        terminal::print_table(["plumb", &version], rows.map(|(name, fact)| [name.to_owned(), fact]))
    }
}

async fn version_of(context: &Context, program: &str, argument: &str) -> Option<String> {
    let output =
        context.environment().command(program).arg(argument).stdin(Stdio::null()).output().await.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
