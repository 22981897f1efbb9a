use std::path::{Path, PathBuf};

use clap::Args;
use plumb_codegen::{ProjectLanguage, Starter, Template};
use plumb_core::{Diagnostic, Severity};
use plumb_project::{Project, config};
use plumb_workspace::{
    Stack, Template as OwnTemplate, TemplateSettings, TemplateValues, set_runtime_options,
};
use serde_json::Value as Json;

use super::install::Install;
use super::package::source::{Source, likely_name};
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::terminal;

const LANGUAGES: [(&str, ProjectLanguage); 7] = [
    ("typescript", ProjectLanguage::TypeScript),
    ("nodejs", ProjectLanguage::TypeScript),
    ("python", ProjectLanguage::Python),
    ("go", ProjectLanguage::Go),
    ("java", ProjectLanguage::Java),
    ("yaml", ProjectLanguage::Yaml),
    ("rust", ProjectLanguage::Rust),
];
const CHOICES: &str = "typescript, python, go, java, yaml or rust";

/// Make a project and its first stack, and install what it needs
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb new rust --yes\n  plumb new kubernetes-typescript --dir web\n  \
    plumb new python --provider terraform-provider hashicorp/tls")]
pub struct New {
    /// typescript, python, go, java, yaml or rust, perhaps after a provider: kubernetes-rust, random-python.
    /// Or the folder or git URL of a template
    #[arg(conflicts_with = "language")]
    template: Option<String>,
    #[arg(long, hide = true)]
    language: Option<String>,
    /// The provider, with its parameters, as `plumb package add` takes them
    #[arg(long, num_args = 1.., value_name = "SOURCE")]
    provider: Vec<String>,
    /// The project's name, in place of its folder's
    #[arg(short, long)]
    name: Option<String>,
    #[arg(short, long)]
    description: Option<String>,
    /// The project's folder, in place of the current one
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// `passphrase`, or the URL of a key, as for `plumb stack init`
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
    /// Only write the files: make no stack, and install nothing
    #[arg(short, long)]
    generate_only: bool,
    /// Overwrite files that are in the way
    #[arg(short, long)]
    force: bool,
    /// Ask nothing, and take the defaults
    #[arg(short, long)]
    yes: bool,
    /// Fetch no template
    #[arg(short, long)]
    offline: bool,
    /// Set a config value of the new stack
    #[arg(short, long, value_name = "KEY=VALUE", conflicts_with = "generate_only")]
    config: Vec<String>,
    /// Read the keys of --config as paths
    #[arg(long, hide_short_help = true)]
    config_path: bool,
    /// List the templates that are built in
    #[arg(short, long)]
    list_templates: bool,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

#[derive(Args)]
pub struct RuntimeOptions {
    /// Set options of the runtime
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_option)]
    runtime_options: Vec<(String, Json)>,
}

fn parse_option(text: &str) -> Result<(String, Json), &'static str> {
    let (key, value) = text.trim().split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.parse::<bool>().map_or(value.into(), Json::from)))
}

impl RuntimeOptions {
    pub fn save(&self, manifest: &Path) -> Result<(), Diagnostic> {
        if self.runtime_options.is_empty() {
            Ok(())
        } else {
            set_runtime_options(manifest, &self.runtime_options)
        }
    }
}

/// The folder's own name, as far as a project may bear it.
pub fn usual_name(folder: &Path) -> String {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    folder
        .file_name()
        .map_or("project".into(), |name| name.to_string_lossy().replace(|letter| !is_allowed(letter), "-"))
}

impl New {
    pub async fn run(self, context: &Context) -> Outcome {
        if self.list_templates {
            return Ok(terminal::print(
                &LANGUAGES.map(|(name, _)| format!("{name}\nkubernetes-{name}")).join("\n"),
            )?);
        }
        let (environment, manifest) = (context.environment(), OwnTemplate::PROJECT);
        let folder = context.folder().join(self.dir.as_deref().unwrap_or(Path::new("")));
        let (name, settings) = match self
            .template
            .as_deref()
            .filter(|name| OwnTemplate::is_named_by(name, manifest, environment))
        {
            Some(source) => self.copy(context, source, &folder).await?,
            None => (self.generate(context, &folder).await?, TemplateSettings::default()),
        };
        self.runtime.save(&folder.join(manifest))?;
        terminal::print(&format!("Created the project '{name}' in {}", folder.display()))?;

        let next = if self.generate_only {
            "run `plumb install`, `plumb stack init dev` and `plumb up`"
        } else {
            let context = context.in_folder(&folder)?;
            let stack = self.make_stack(&context).await?;
            self.configure(&context, &stack, &settings).await?;
            if install(&context).await { "run `plumb up`" } else { "run `plumb install`, then `plumb up`" }
        };
        settings.quickstart.iter().try_for_each(|text| terminal::print(text))?;
        Ok(terminal::print(&format!("Next, {next}{}.", if self.dir.is_some() { " there" } else { "" }))?)
    }

    /// Writes a project of those that are built in, and gives its name.
    async fn generate(&self, context: &Context, folder: &Path) -> Result<String, Diagnostic> {
        let template = self.template(context, folder).await?;
        let files = template.files();
        // What would make the project unreadable, such as a bad name, is refused before anything is written.
        for (path, text) in files.iter().filter(|(path, _)| *path == OwnTemplate::PROJECT) {
            Project::parse(&folder.join(path), text).map_err(|error| error.at_source(None))?;
        }
        if self.force { files.overwrite(folder) } else { files.create(folder) }.map(|()| template.name)
    }

    async fn copy(
        &self,
        context: &Context,
        source: &str,
        folder: &Path,
    ) -> Result<(String, TemplateSettings), Diagnostic> {
        if !self.provider.is_empty() {
            return Err(exit::usage(
                "a template brings its own providers",
                "run `plumb package add` afterwards",
            ));
        }
        let template =
            OwnTemplate::read(source, OwnTemplate::PROJECT, self.offline, context.environment()).await?;
        let name = self.name(context, folder).await?;
        let settings = template.settings(&name)?;
        let description = self.description.as_deref().or(settings.description.as_deref());
        template.write(folder, TemplateValues { name: &name, description, overwrites: self.force })?;
        Ok((name, settings))
    }

    async fn name(&self, context: &Context, folder: &Path) -> Result<String, Diagnostic> {
        let usual = usual_name(folder);
        let name = match &self.name {
            Some(name) => name.clone(),
            None if context.interactive && !self.yes => {
                terminal::ask(&format!("The project's name [{usual}]:")).await?
            }
            None => String::new(),
        };
        Ok(if name.is_empty() { usual } else { name })
    }

    /// A value that the template calls secret is encrypted, even if a flag gives it.
    async fn configure(
        &self,
        context: &Context,
        stack: &Stack,
        settings: &TemplateSettings,
    ) -> Result<(), Diagnostic> {
        let (mut pairs, namespace) = (self.config.clone(), format!("{}:", stack.project_name()?));
        let short = |key: &str| key.strip_prefix(&namespace).unwrap_or(key).to_owned();
        for (key, wanted) in &settings.config {
            let start = format!("{}=", short(key));
            let given = pairs.extract_if(.., |pair| short(pair).starts_with(&start)).last();
            let (usual, question) =
                (config::to_text(&wanted.default), wanted.description.as_deref().unwrap_or(key));
            let usual = if wanted.default.is_null() { String::new() } else { usual };
            let answer = match given {
                Some(pair) => short(&pair)[start.len()..].to_owned(),
                None if !context.interactive || self.yes => String::new(),
                None if wanted.secret => {
                    terminal::ask_hidden(&format!("{}:", plumb_display::printable(question)))?
                }
                None => terminal::ask(&format!("{question} [{usual}]:")).await?,
            };
            if let Some(value) = [answer, usual].into_iter().find(|value| !value.is_empty()) {
                stack.set_config(key, value, wanted.secret).await?;
            }
        }
        super::config::save_assignments(stack, &pairs, self.config_path).await
    }

    async fn template(&self, context: &Context, folder: &Path) -> Result<Template, Diagnostic> {
        let may_ask = context.interactive && !self.yes;
        let chosen = match self.template.clone().or(self.language.clone()) {
            Some(chosen) => chosen,
            None if may_ask => terminal::ask(&format!("The language ({CHOICES}):")).await?,
            None => return Err(exit::usage("the project needs a language", format!("name one: {CHOICES}"))),
        };
        let (provider, language) = chosen
            .rsplit_once('-')
            .map_or((None, &*chosen), |(provider, language)| (Some(provider), language));
        let Some((_, language)) = LANGUAGES.into_iter().find(|(name, _)| *name == language) else {
            let remedy =
                format!("write {CHOICES}, perhaps after a provider and a hyphen; or a folder or a git URL");
            return Err(exit::usage(format!("there is no template `{chosen}`"), remedy));
        };
        let starter = self.starter(provider, language, context)?;
        Ok(Template {
            name: self.name(context, folder).await?,
            description: self.description.clone(),
            language,
            starter,
        })
    }

    fn starter(
        &self,
        prefix: Option<&str>,
        language: ProjectLanguage,
        context: &Context,
    ) -> Result<Starter, Diagnostic> {
        let source = match (prefix, self.provider.split_first()) {
            (None, None) => return Ok(Starter::Empty),
            (Some(_), Some(_)) => {
                return Err(exit::usage("the provider is named twice", "leave out `--provider`"));
            }
            (Some(name), None) => Source { source: name.to_owned(), ..Source::default() },
            (None, Some((source, parameters))) => {
                Source { source: source.clone(), parameters: parameters.to_vec(), ..Source::default() }
            }
        };
        if source.source == "kubernetes" {
            return Ok(Starter::Kubernetes);
        }
        let spec = source.spec_from(if self.dir.is_some() { context.folder() } else { Path::new("") })?;
        if language == ProjectLanguage::Java {
            return Err(exit::unsupported(
                "generating SDKs for Java",
                "run `plumb new java`, and add the provider's published SDK to pom.xml",
            ));
        }
        let package = likely_name(&spec);
        if !package.starts_with(|first: char| first.is_ascii_alphabetic())
            || package.contains(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
        {
            let message = format!("cannot tell the name of the package in `{}`", source.source);
            return Err(exit::usage(message, "make the project without it, then run `plumb package add`"));
        }
        let version =
            spec.version.filter(|_| spec.parameters.is_empty()).map(|version| format!("@{version}"));
        Ok(Starter::Provider {
            package,
            source: spec.source + &version.unwrap_or_default(),
            parameters: spec.parameters,
        })
    }

    async fn make_stack(&self, context: &Context) -> Result<Stack, Diagnostic> {
        let stack = context.stack_or(Some(context.globals.stack.as_deref().unwrap_or("dev"))).await?;
        // A stack of this name may hold another project's resources, which the new program would delete.
        stack.create(self.secrets_provider.as_deref()).await.map_err(|error| {
            error.note(
                "the project's files are written: `plumb stack init NAME` and `plumb install` finish it",
            )
        })?;
        context.select_stack(Some(stack.name()))?;
        terminal::print(&format!("Created stack '{}' in {}", stack.label(), stack.stored.backend().url()))?;
        Ok(stack)
    }
}

/// A project can be made with no network and no cluster, so a failure here is only a warning.
async fn install(context: &Context) -> bool {
    let outcome = Install::default().run(context).await;
    if let Err(Exit::Error(error)) = &outcome {
        context.report(&error.clone().with_severity(Severity::Warning));
    }
    outcome.is_ok()
}
