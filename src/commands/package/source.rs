//! Where a schema comes from.

use std::path::Path;

use clap::Args;
use plumb_codegen::Identity;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use plumb_plugin::{LocalPlugin, PluginKind};
use plumb_project::{PackageSpec, Project, files};
use plumb_workspace::Hosts;
use serde_json::{Value as Json, json};

use crate::commands::install::progress;
use crate::context::Context;
use crate::{codes, exit};

const KUBERNETES: &str = "kubernetes";
const PLUGIN_PREFIX: &str = "pulumi-resource-";
const TERRAFORM_PREFIX: &str = "terraform-provider-";

#[derive(Args, Default)]
pub struct Source {
    /// A provider's name, NAME@VERSION, a git repository, the path of a plugin or of a schema file, or `terraform-provider`
    pub source: String,
    /// For the provider, such as a Terraform provider's address and version. Put `--` before those with dashes
    pub parameters: Vec<String>,
    /// Download the plugin from this server
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// Make a package that adds types to the provider, from these arguments
    #[arg(long, value_name = "ARGUMENTS", conflicts_with = "parameters")]
    pub extension: Option<String>,
}

impl Source {
    /// The source as an entry of `packages:` has it, with paths from the project's folder.
    pub fn spec(&self, context: &Context) -> Result<PackageSpec, Diagnostic> {
        let root = context.find_project()?.map_or(context.folder(), Project::root);
        self.spec_from(context.folder().strip_prefix(root).unwrap_or(context.folder()))
    }

    /// As [`Self::spec`], given the way from the project's folder to the current one.
    pub fn spec_from(&self, here: &Path) -> Result<PackageSpec, Diagnostic> {
        let rebase = |path: &str| {
            Path::new(".")
                .join(here)
                .join(path)
                .components()
                .collect::<std::path::PathBuf>()
                .display()
                .to_string()
        };
        let extensions = shlex::split(self.extension.as_deref().unwrap_or_default())
            .filter(|words| words.is_empty() == self.extension.is_none())
            .ok_or_else(|| {
                exit::usage("`--extension` is empty, or has an open quote", "write it as for a shell")
            })?;
        let mut spec = PackageSpec {
            extensions,
            source: self.source.clone(),
            parameters: self.parameters.clone(),
            download_url: self.server.clone(),
            ..PackageSpec::default()
        };
        let is_path = spec.is_local()
            || spec.is_schema_file()
            || (self.source.contains('/') && Path::new(&self.source).exists());
        if is_path {
            std::fs::metadata(&self.source)
                .map_err(|error| files::failure("read", Path::new(&self.source), &error))?;
            spec.source = rebase(&self.source);
        } else if let Some((name, version)) = self.source.rsplit_once('@') {
            (spec.source, spec.version) = (name.to_owned(), Some(version.to_owned()));
        }
        if spec.is_plugin_path() && file_name(&spec.source).starts_with(TERRAFORM_PREFIX) {
            spec.parameters
                .insert(0, std::mem::replace(&mut spec.source, plumb_terraform::PLUGIN.to_owned()));
        } else if spec.source == plumb_terraform::PLUGIN {
            spec.parameters
                .iter_mut()
                .take(1)
                .filter(|first| first.starts_with('.'))
                .for_each(|path| *path = rebase(path));
        }
        Ok(spec)
    }

    pub async fn schema(&self, context: &Context) -> Result<String, Diagnostic> {
        let (spec, display) = (self.spec(context)?, progress(context));
        schema(context, context.find_project()?, &likely_name(&spec), &spec, &display.events()).await
    }
}

fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// What a package is called, as far as can be told without its schema.
pub fn likely_name(spec: &PackageSpec) -> String {
    let terraform = spec.parameters.first().filter(|_| spec.source == plumb_terraform::PLUGIN);
    let name = file_name(terraform.unwrap_or(&spec.source));
    match name.strip_prefix(TERRAFORM_PREFIX) {
        Some(versioned) => versioned.split('_').next().unwrap_or(versioned).to_owned(),
        None => name.trim_start_matches(PLUGIN_PREFIX).trim_end_matches(".git").to_owned(),
    }
}

fn is_built_in(spec: &PackageSpec) -> bool {
    // A version of `kubernetes` means the plugin, whose schema needs no cluster.
    let is_cluster = spec.source == KUBERNETES && spec.version.is_none();
    spec.extensions.is_empty() && (is_cluster || plumb_builtin::schema_json(&spec.source).is_some())
}

/// The entry of `packages:`. A plugin's version is pinned, so that a clone gets the same SDK.
pub fn entry(mut spec: PackageSpec, identity: &Identity) -> Json {
    let has_arguments = !spec.parameters.is_empty() || !spec.extensions.is_empty();
    if !spec.is_local() && !has_arguments && !is_built_in(&spec) {
        spec.version = spec.version.or(identity.version.as_ref().map(ToString::to_string));
    }
    if !has_arguments && spec.download_url.is_none() {
        return json!(spec.source + &spec.version.map(|version| format!("@{version}")).unwrap_or_default());
    }
    let mut entry = json!({ "source": spec.source });
    let parameters = (!spec.parameters.is_empty()).then(|| json!(spec.parameters));
    let fields = [
        ("version", spec.version.map(Json::from)),
        ("parameters", parameters),
        ("extensions", (!spec.extensions.is_empty()).then(|| json!(spec.extensions))),
        ("pluginDownloadURL", spec.download_url.map(Json::from)),
    ];
    fields.into_iter().for_each(|(key, value)| value.into_iter().for_each(|value| entry[key] = value));
    entry
}

/// The schema of the entry `name` of `packages:`.
pub async fn schema(
    context: &Context,
    project: Option<&Project>,
    name: &str,
    spec: &PackageSpec,
    events: &Events,
) -> Result<String, Diagnostic> {
    let (hosts, root) = (Hosts::new(context, project), project.map_or(context.folder(), Project::root));
    let arguments = spec.arguments()?;
    if spec.source == plumb_terraform::PLUGIN {
        let provider =
            hosts.terraform.provider(&hosts.terraform.package(name, arguments).await?, events).await?;
        let schema = provider.schema_json().await;
        provider.close().await;
        return schema.map_err(|error| error.diagnostic);
    }
    if (spec.is_schema_file() || is_built_in(spec)) && !arguments.is_empty() {
        return Err(exit::usage(format!("`{}` takes no parameters", spec.source), "leave them out"));
    }
    if spec.is_schema_file() {
        return read_schema_file(&root.join(&spec.source));
    }
    if is_built_in(spec) {
        return match plumb_builtin::schema_json(&spec.source) {
            Some(schema) => Ok(schema),
            None => plumb_kubernetes::Host::new(context.environment().in_folder(root)).schema_json().await,
        };
    }
    if spec.is_local() {
        let name = plugin_in(&root.join(&spec.source)).unwrap_or_else(|| name.to_owned());
        let plugin = LocalPlugin {
            kind: PluginKind::Resource,
            name: name.clone(),
            version: None,
            path: spec.source.clone().into(),
        };
        let site =
            plumb_plugin::Project { root: root.to_owned(), plugins: vec![plugin], ..Default::default() };
        let host = plumb_plugin::Host::new(site, context.environment().clone());
        return host.schema_json(&Package::named(name), arguments, events).await;
    }
    hosts.plugins.schema_json(&Hosts::plugin_of(name, spec)?, arguments, events).await
}

/// The name of the plugin whose executable is in a folder.
fn plugin_in(folder: &Path) -> Option<String> {
    let names = folder.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.filter_map(|name| Some(name.strip_prefix(PLUGIN_PREFIX)?.to_owned())).min()
}

fn read_schema_file(path: &Path) -> Result<String, Diagnostic> {
    let text = plumb_base::text::read(path).map_err(|error| files::failure("read", path, &error))?;
    if path.extension().is_some_and(|extension| extension == "json") {
        return Ok(text);
    }
    let schema = plumb_project::yaml::to_json(&text).map_err(|error| {
        Diagnostic::error(codes::INVALID_INPUT_FILE, format!("{} is not YAML: {error}", path.display()))
            .remedy("mend the file")
    })?;
    Ok(format!("{schema:#}"))
}
