//! Finds a provider plugin and starts it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::package::Parameterization;
use plumb_core::{CollectMap, Diagnostic, Package};
use plumb_engine::monitor::RunInfo;
use plumb_engine::{Events, Monitor, Provider, ProviderError, ProviderHost};
use plumb_proto::parameterize_request::Parameters;
use plumb_proto::{self as pb};
use plumb_yaml::Components;
use serde_json::Value as Json;

use super::PluginProvider;
use super::connection::{Abilities, Connection};
use super::schema::CacheEntry;
use crate::child::Child;
use crate::folder::Repository;
use crate::runtime::{Config, Location, PluginLaunch, Role, Site};
use crate::server::{Log, Peer, Server};
use crate::{Host, PluginKind, Project, codes, wire};

/// A provider that has been greeted and told its package.
pub struct Started {
    pub connection: Connection,
    pub abilities: Option<Abilities>,
    pub schema_request: pb::GetSchemaRequest,
    /// The file that stands for this build of the plugin, if its schema may be cached.
    identity: Option<PathBuf>,
}

/// A provider that belongs to no run yet.
pub enum Opened {
    Plugin(Box<Started>),
    Yaml(Components),
}

/// The runtime of the program whose code the provider of this name runs.
pub fn dynamic_runtime(plugin: &str) -> Option<&str> {
    plugin.strip_prefix("pulumi-").filter(|runtime| matches!(*runtime, "nodejs" | "python"))
}

#[async_trait]
impl ProviderHost for Host {
    async fn launch(
        &self,
        package: &Package,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        let opened = match self.expected.take(package).await {
            Some(opened) => opened,
            None => self.open(package, monitor.info(), monitor.events()).await,
        };
        let started = match opened? {
            Opened::Plugin(started) => *started,
            Opened::Yaml(components) => return Ok(components.provider(monitor)),
        };
        let environment = &self.site().environment;
        let cache = started.identity.as_ref().and_then(|file| CacheEntry::new(environment, package, file));
        Ok(Arc::new(PluginProvider::new(package, started, cache, monitor, &self.site().root)))
    }

    fn expect(&self, package: &Package, info: &RunInfo, events: &Events) {
        // The task must not hold what ends it.
        let mut host = self.clone();
        host.expected = Arc::default();
        let (own, info) = (package.clone(), info.clone());
        self.expected.add(package, events, async move |events| host.open(&own, &info, &events).await);
    }

    fn variables(&self, package: &Package, info: &RunInfo) -> Vec<(String, String)> {
        let options = self.site().runtime.options.iter().map(|(key, value)| {
            let text = if let Json::String(text) = value { text.clone() } else { value.to_string() };
            (format!("PULUMI_RUNTIME_{}", key.to_uppercase()), text)
        });
        let mut variables: Vec<_> = options.collect();
        variables.push(("PULUMI_PROJECT".to_owned(), info.project.clone()));
        let mapped = package.mapped_variables(|name| self.site().environment.raw(name)?.to_str());
        variables.extend(mapped.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
        if package.plugin == "pulumi-nodejs" {
            variables.push(("PULUMI_NODEJS_PROJECT".to_owned(), info.project.clone()));
        }
        variables
    }
}

pub fn as_parameters(stored: &Parameterization) -> Parameters {
    let Parameterization { name, version, value } = stored.clone();
    Parameters::Value(pb::Parameterization { name, version: version.to_string(), value })
}

/// A package comes with its extension only when that one's schema is wanted.
fn stored_parameters(package: &Package) -> Vec<Parameters> {
    package.parameterization.iter().chain(package.extension.as_deref()).map(as_parameters).collect()
}

/// The keys in the plugin's namespace, without that.
fn own_config(package: &Package, info: &RunInfo) -> Config {
    let prefix = format!("{}:", package.plugin);
    let own = info
        .config
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.into(), value.text.clone())));
    Config { values: own.collect_map(), secret_keys: Vec::new() }
}

impl Host {
    async fn open(&self, package: &Package, info: &RunInfo, events: &Events) -> Result<Opened, Diagnostic> {
        let location = self.locate_provider(package, events).await?;
        if let Some(components) = self.yaml_components(package, location.as_ref()).await? {
            return Ok(Opened::Yaml(components));
        }
        let server = Server::for_log(Log::for_run(Peer::Plugin, info, events))?;
        let parameters = stored_parameters(package);
        let started = self.start_provider(package, location, parameters, server, Some(info), events).await?;
        Ok(Opened::Plugin(Box::new(started)))
    }

    /// Asks a plugin for its schema, outside any run. `parameters` are those of a `packages` entry.
    pub async fn schema_json(
        &self,
        package: &Package,
        parameters: &[String],
        events: &Events,
    ) -> Result<String, Diagnostic> {
        let location = self.locate_provider(package, events).await?;
        let schema = match self.yaml_components(package, location.as_ref()).await? {
            Some(components) => components.schema_json().to_owned(),
            None => self.ask_for_schema(package, location, parameters, events).await?,
        };
        let installed = Repository::of(package)?.map(|_| self.plugins().find(PluginKind::Resource, package));
        let installed = installed.transpose()?.flatten();
        // An SDK must ask for the very repository and version that it was made from.
        let pinned = installed.and_then(|plugin| {
            let mut schema: serde_json::Map<_, _> = serde_json::from_str(&schema).ok()?;
            schema.insert("version".into(), plugin.version.to_string().into());
            schema.insert("pluginDownloadURL".into(), package.download_url.clone().into());
            Some(Json::Object(schema).to_string())
        });
        Ok(pinned.unwrap_or(schema))
    }

    /// `None` for a provider that the user has started, or that an SDK holds.
    async fn locate_provider(
        &self,
        package: &Package,
        events: &Events,
    ) -> Result<Option<Location>, Diagnostic> {
        if self.debug_port(&package.plugin).or(dynamic_runtime(&package.plugin)).is_some() {
            return Ok(None);
        }
        self.site().locate(PluginKind::Resource, package, events).await.map(Some)
    }

    /// A plugin that is written in YAML runs inside Plumb.
    async fn yaml_components(
        &self,
        package: &Package,
        location: Option<&Location>,
    ) -> Result<Option<Components>, Diagnostic> {
        let Some(Location::Source(manifest)) = location else { return Ok(None) };
        if Project::from_manifest(manifest, codes::PLUGIN_START_FAILED)?.runtime.name != "yaml" {
            return Ok(None);
        }
        let environment = self.site().environment.in_folder(&self.site().folder);
        Components::load(manifest, package.name(), &environment).await.map(Some)
    }

    async fn ask_for_schema(
        &self,
        package: &Package,
        location: Option<Location>,
        parameters: &[String],
        events: &Events,
    ) -> Result<String, Diagnostic> {
        let given = (!parameters.is_empty())
            .then(|| Parameters::Args(pb::ParameterArgs { args: parameters.to_vec() }));
        let (parameters, server) = (
            given.map_or_else(|| stored_parameters(package), |given| vec![given]),
            Server::for_events(events)?,
        );
        let started = self.start_provider(package, location, parameters, server, None, events).await?;
        let schema = started.connection.schema(started.schema_request).await;
        started.connection.close().await;
        schema.map_err(|error| error.diagnostic)
    }

    async fn start_provider(
        &self,
        package: &Package,
        location: Option<Location>,
        parameters: Vec<Parameters>,
        server: Server,
        info: Option<&RunInfo>,
        events: &Events,
    ) -> Result<Started, Diagnostic> {
        let label = format!("the provider plugin `{}`", package.plugin);
        let connection = match self.debug_port(&package.plugin) {
            Some(port) => Connection::new(wire::channel(&format!("127.0.0.1:{port}"))?, None, server),
            None => {
                let (engine, folder) = (server.address.as_str(), self.site().folder.as_path());
                let launch = PluginLaunch {
                    label: label.clone(),
                    role: Role::Provider,
                    engine,
                    folder,
                    variables: info.map(|info| self.variables(package, info)).unwrap_or_default(),
                    config: info.map(|info| own_config(package, info)).unwrap_or_default(),
                    events,
                };
                let child = self.start_process(package, location.as_ref(), launch).await?;
                Connection::new(child.channel.clone(), Some(child), server)
            }
        };
        let greet = async {
            let abilities = connection.handshake(location.as_ref().map(Location::folder)).await?;
            let mut schema_request = pb::GetSchemaRequest::default();
            for parameters in parameters {
                schema_request = connection.parameterize(parameters).await?;
            }
            Ok::<_, ProviderError>((abilities, schema_request))
        };
        let (abilities, schema_request) = match greet.await {
            Ok(answers) => answers,
            Err(error) => {
                connection.close().await;
                return Err(error.diagnostic.note(format!("while starting {label}")));
            }
        };
        let identity = location.and_then(|location| match location {
            Location::Executable(file) => Some(file),
            // Source that the user works on changes unseen. An installed release does not.
            Location::Source(manifest) => self.plugins().holds(&manifest).then_some(manifest),
        });
        Ok(Started { connection, abilities, schema_request, identity })
    }

    async fn start_process(
        &self,
        package: &Package,
        location: Option<&Location>,
        launch: PluginLaunch<'_>,
    ) -> Result<Child, Diagnostic> {
        match location {
            Some(Location::Executable(file)) => self.start_executable(file, launch).await,
            Some(Location::Source(manifest)) => {
                let project = Project::from_manifest(manifest, codes::PLUGIN_START_FAILED)?;
                Site::of_plugin(&project, &self.site().environment).language().start_plugin(launch).await
            }
            None => {
                let language = self.language_named(dynamic_runtime(&package.plugin).unwrap_or_default());
                language.start_plugin(PluginLaunch { role: Role::DynamicProvider, ..launch }).await
            }
        }
    }

    async fn start_executable(&self, file: &Path, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let environment = &self.site().environment;
        let mut command = environment.in_folder(launch.folder).command(file);
        command.arg(launch.engine);
        launch.start(command, environment).await
    }

    /// From `PULUMI_DEBUG_PROVIDERS=aws:1234,random:5678`.
    fn debug_port(&self, plugin: &str) -> Option<&str> {
        let entries = self.site().environment.get("PULUMI_DEBUG_PROVIDERS")?.split(',');
        entries
            .filter_map(|entry| entry.trim().split_once(':'))
            .find(|(name, _)| *name == plugin)
            .map(|(_, port)| port)
    }
}
