use clap::Args;
use plumb_core::{Diagnostic, Package};
use plumb_display::{Display, Settings};
use plumb_engine::Events;
use plumb_plugin::PluginKind;
use plumb_project::Project;
use plumb_workspace::Hosts;

use super::{package, plugin};
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Install the program's dependencies, and the plugins that it needs
#[derive(Args, Default)]
#[command(after_help = "Example:\n  plumb install")]
pub struct Install {
    /// Leave out the language's packages
    #[arg(long)]
    pub no_dependencies: bool,
    /// Leave out the plugins
    #[arg(long)]
    pub no_plugins: bool,
    /// Download plugins again that are there already
    #[arg(long)]
    pub reinstall: bool,
}

impl Install {
    pub async fn run(self, context: &Context) -> Outcome {
        let project = context.project()?;
        let hosts = Hosts::new(context, Some(project));
        let display = progress(context);
        let events = display.events();
        if !self.no_dependencies {
            for project in hosts.projects_to_prepare(project)? {
                // A plugin that runs from its source must be able to give its schema.
                Hosts::new(context, Some(&project)).plugins.install_source_plugins(&events).await?;
                package::regenerate_sdks(context, &project, &events).await?;
            }
            if has_sdk(project) {
                hosts.plugins.install_dependencies(&events).await?;
            }
        }
        let packages =
            if self.no_plugins { Vec::new() } else { needed_packages(&hosts, project, &events).await? };
        let is_local = |name: &str| {
            project.local_plugins.iter().any(|(_, plugin)| plugin.name == name)
                || project.packages.get(name).is_some_and(|spec| spec.is_plugin_path())
        };
        for package in
            packages.iter().filter(|own| !hosts.providers.is_built_in(&own.plugin) && !is_local(&own.plugin))
        {
            let folder = hosts.plugins.plugins();
            if self.reinstall {
                plugin::remove_version(folder, PluginKind::Resource, package).await?;
            }
            folder.install(PluginKind::Resource, package, &events).await?;
        }
        drop(display);
        Ok(terminal::print("Everything is installed.")?)
    }
}

fn has_sdk(project: &Project) -> bool {
    project.runtime.as_ref().is_some_and(|runtime| runtime.name != "yaml")
}

pub async fn needed_packages(
    hosts: &Hosts,
    project: &Project,
    events: &Events,
) -> Result<Vec<Package>, Diagnostic> {
    match has_sdk(project) {
        true => hosts.plugins.required_packages(events).await,
        false => Ok(hosts.declared_packages(project).await?.into_values().collect()),
    }
}

/// Shows downloads and the output of package managers.
pub fn progress(context: &Context) -> Display {
    Display::start(Settings { live: context.is_live(), ..Settings::default() })
}
