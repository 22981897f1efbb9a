//! The front door: one project, and all that Plumb starts for it.

use std::sync::Arc;

use plumb_base::Environment;
use plumb_core::{Diagnostic, Package, Properties};
use plumb_engine::{Events, Program};

use crate::runtime::{HostedProgram, Inline, Language, Site};
use crate::{PluginFolder, Project, Runtime, assets};

/// Starts a project's program, providers and policy packs. Clones share it.
///
/// The program is built and type-checked once, so that an update runs what was previewed. Make a new host to
/// see later edits.
#[derive(Clone)]
pub struct Host {
    site: Arc<Site>,
    language: Arc<dyn Language>,
    plugins: PluginFolder,
}

impl Host {
    pub fn new(project: Project, environment: Environment) -> Self {
        let site = Site::of_project(&project, &environment);
        Self {
            language: site.clone().language(),
            site: Arc::new(site),
            plugins: PluginFolder::new(&environment),
        }
    }

    /// The project's program. Plumb starts Node, Python, Go and Rust itself, and others through their plugins.
    pub fn program(&self) -> Arc<dyn Program> {
        Arc::new(HostedProgram::new(self.site.clone(), self.language.clone()))
    }

    /// An inline program of the Automation API, which waits at `address`.
    pub fn inline_program(&self, address: &str) -> Arc<dyn Program> {
        Arc::new(HostedProgram::new(self.site.clone(), Arc::new(Inline::new(self.site.clone(), address))))
    }

    /// Runs the package manager for the program, and for each source-based plugin that the project points at.
    pub async fn install_dependencies(&self, events: &Events) -> Result<(), Diagnostic> {
        for plugin in self.site.source_plugins()? {
            plugin.language().install(events).await?;
        }
        // A YAML program has none, and Plumb needs no plugin for it.
        if self.site.runtime.name == "yaml" { Ok(()) } else { self.language.install(events).await }
    }

    /// The provider plugins that the program's installed SDKs ask for.
    pub async fn required_packages(&self, events: &Events) -> Result<Vec<Package>, Diagnostic> {
        if self.site.runtime.name == "yaml" { Ok(Vec::new()) } else { self.language.packages(events).await }
    }

    /// Fills in the hash of each asset and archive that has none. Paths are relative to the program's folder.
    pub async fn hash_assets(&self, properties: &mut Properties) -> Result<(), Diagnostic> {
        assets::hash_all(properties, &self.site.environment.in_folder(&self.site.folder)).await
    }

    pub fn plugins(&self) -> &PluginFolder {
        &self.plugins
    }

    pub(crate) fn site(&self) -> &Site {
        &self.site
    }

    /// The project's own language if it has this name, and else that language with its default options.
    pub(crate) fn language_named(&self, name: &str) -> Arc<dyn Language> {
        if self.site.runtime.name == name && self.site.is_native() {
            return self.language.clone();
        }
        let options = if self.site.runtime.name == name {
            self.site.runtime.options.clone()
        } else {
            Default::default()
        };
        Site {
            runtime: Runtime { name: name.to_owned(), options },
            plugins: Vec::new(),
            ..self.site().clone()
        }
        .language()
    }
}
