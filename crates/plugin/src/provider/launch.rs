//! Finds a provider plugin and starts it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use plumb_engine::monitor::RunInfo;
use plumb_engine::{Events, Monitor, Provider, ProviderError, ProviderHost};
use plumb_proto::parameterize_request::Parameters;
use plumb_proto::{self as pb};
use serde_json::Value as Json;

use super::PluginProvider;
use super::connection::{Abilities, Connection};
use super::schema::CacheEntry;
use crate::child::Child;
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
        let server = Server::for_log(Log::for_run(Peer::Plugin, monitor.info(), monitor.events()))?;
        let (parameters, info) = (stored_parameters(package), Some(monitor.info()));
        let started = self.start_provider(package, parameters, server, info, monitor.events()).await?;
        let environment = &self.site().environment;
        let cache = started.identity.as_ref().and_then(|file| CacheEntry::new(environment, package, file));
        Ok(Arc::new(PluginProvider::new(package, started, cache, monitor, &self.site().root)))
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

fn stored_parameters(package: &Package) -> Option<Parameters> {
    let stored = package.parameterization.clone()?;
    let version = stored.version.to_string();
    Some(Parameters::Value(pb::Parameterization { name: stored.name, version, value: stored.value }))
}

/// The keys in the plugin's namespace, without that.
fn own_config(package: &Package, info: &RunInfo) -> Config {
    let prefix = format!("{}:", package.plugin);
    let own = info
        .config
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.into(), value.text.clone())));
    Config { values: own.collect(), secret_keys: Vec::new() }
}

impl Host {
    /// Asks a plugin for its schema, outside any run. `parameters` are those of a `packages` entry.
    pub async fn schema_json(
        &self,
        package: &Package,
        parameters: &[String],
        events: &Events,
    ) -> Result<String, Diagnostic> {
        let given = (!parameters.is_empty())
            .then(|| Parameters::Args(pb::ParameterArgs { args: parameters.to_vec() }));
        let (parameters, server) =
            (given.or_else(|| stored_parameters(package)), Server::for_events(events)?);
        let started = self.start_provider(package, parameters, server, None, events).await?;
        let schema = started.connection.schema(started.schema_request).await;
        started.connection.close().await;
        schema.map_err(|error| error.diagnostic)
    }

    async fn start_provider(
        &self,
        package: &Package,
        parameters: Option<Parameters>,
        server: Server,
        info: Option<&RunInfo>,
        events: &Events,
    ) -> Result<Started, Diagnostic> {
        let label = format!("the provider plugin `{}`", package.plugin);
        let (connection, location) = match self.debug_port(&package.plugin) {
            Some(port) => (Connection::new(wire::channel(&format!("127.0.0.1:{port}"))?, None, server), None),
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
                let (child, location) = self.start_process(package, launch).await?;
                (Connection::new(child.channel.clone(), Some(child), server), location)
            }
        };
        let greet = async {
            let abilities = connection.handshake(location.as_ref().map(Location::folder)).await?;
            Ok::<_, ProviderError>((abilities, connection.parameterize(parameters).await?))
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
        launch: PluginLaunch<'_>,
    ) -> Result<(Child, Option<Location>), Diagnostic> {
        if let Some(runtime) = dynamic_runtime(&package.plugin) {
            let launch = PluginLaunch { role: Role::DynamicProvider, ..launch };
            return Ok((self.language_named(runtime).start_plugin(launch).await?, None));
        }
        let location = self.site().locate(PluginKind::Resource, package, launch.events).await?;
        let child = match &location {
            Location::Executable(file) => self.start_executable(file, launch).await?,
            Location::Source(manifest) => {
                let project = Project::from_manifest(manifest, codes::PLUGIN_START_FAILED)?;
                Site::of_plugin(&project, &self.site().environment).language().start_plugin(launch).await?
            }
        };
        Ok((child, Some(location)))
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
