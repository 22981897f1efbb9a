//! The front door: one project, and all that Plumb starts for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use plumb_base::Environment;
use plumb_core::{Diagnostic, Package, Properties};
use plumb_engine::monitor::ConfigValue;
use plumb_engine::{Events, Program};

use crate::provider::Expected;
use crate::runtime::{Ahead, Closure, Config, HostedProgram, Inline, Language, Site, patches};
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
    ahead: Arc<Ahead>,
    pub(crate) expected: Arc<Expected>,
}

impl Host {
    pub fn new(project: Project, environment: Environment) -> Self {
        let site = Site::of_project(&project, &environment);
        Self {
            language: site.clone().language(),
            site: Arc::new(site),
            plugins: PluginFolder::new(&environment).pinning(&project.pinned),
            ahead: Arc::default(),
            expected: Arc::default(),
        }
    }

    /// The project's program. A runtime that Plumb does not start itself goes through its language plugin.
    pub fn program(&self) -> Arc<dyn Program> {
        let program =
            HostedProgram::new(self.site.clone(), self.language.clone(), Some(&self.site.runtime.name));
        Arc::new(program.with(self.ahead.clone()))
    }

    /// Says that [`Self::program`] is about to run so many times in a row. The runtime of each run is then started
    /// early, short of the user's code: the first now, and the next while the one before it runs.
    pub async fn expect_runs(&self, runs: usize, config: &BTreeMap<String, ConfigValue>) {
        if patches(&self.site.environment) {
            self.ahead.expect(runs);
            self.ahead.start_next(&*self.language, Config::new(config)).await;
        }
    }

    /// An inline program of the Automation API, which waits at `address`.
    pub fn inline_program(&self, address: &str) -> Arc<dyn Program> {
        let inline = Inline::Served(self.site.clone(), address.to_owned());
        Arc::new(HostedProgram::new(self.site.clone(), Arc::new(inline), None))
    }

    /// A Rust program in this process. It is called on a thread of its own, with the variables that it would
    /// get as a process, and says whether it succeeded.
    pub fn closure_program(&self, closure: Closure) -> Arc<dyn Program> {
        let inline = Inline::Called(self.site.clone(), closure);
        Arc::new(HostedProgram::new(self.site.clone(), Arc::new(inline), Some("rust")))
    }

    /// Runs the package manager for each source-based plugin that the project points at.
    pub async fn install_source_plugins(&self, events: &Events) -> Result<(), Diagnostic> {
        for plugin in self.site.source_plugins()? {
            plugin.install(events).await?;
        }
        Ok(())
    }

    /// Runs the package manager for the program.
    pub async fn install_dependencies(&self, events: &Events) -> Result<(), Diagnostic> {
        self.site().clone().install(events).await
    }

    /// The folders that the program's package manager installs together with it.
    pub fn workspace_members(&self) -> Vec<std::path::PathBuf> {
        crate::members::around(&self.site.folder, &self.site.runtime.name)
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
        let own = &self.site.runtime;
        let is_own = own.name == name || (own.name == "bun" && name == "nodejs");
        if is_own && !self.site.names_language_plugin() {
            return self.language.clone();
        }
        let options = if is_own { own.options.clone() } else { Default::default() };
        Site {
            runtime: Runtime { name: name.to_owned(), options },
            plugins: Vec::new(),
            ..self.site().clone()
        }
        .language()
    }
}
