//! What a run of the engine is plugged into: the program, the providers and the policy packs.

mod packages;

use std::path::PathBuf;
use std::sync::Arc;

use plumb_base::Environment;
use plumb_builtin::Router;
use plumb_core::guard::reach::Variables;
use plumb_core::package::parse_version;
use plumb_core::{CollectMap, Diagnostic};
use plumb_engine::Program;
use plumb_plugin::{LocalPlugin, PluginKind};
use plumb_project::Project;
use plumb_yaml::YamlProgram;

use crate::config::RunConfig;
use crate::{Result, Stack, Workspace};

/// The hosts of one project. They do nothing until they are asked.
pub struct Hosts {
    /// Programs, plugins and policy packs that speak Pulumi's protocol.
    pub plugins: plumb_plugin::Host,
    /// Terraform's providers.
    pub terraform: Arc<plumb_terraform::Host>,
    /// Every provider, built in or not.
    pub providers: Arc<Router>,
    beside_program: Environment,
}

impl Hosts {
    /// Without a project there is no program, and providers run in the workspace's folder.
    pub fn new(workspace: &Workspace, project: Option<&Project>) -> Self {
        Self::within(workspace.environment(), project)
    }

    fn within(environment: &Environment, project: Option<&Project>) -> Self {
        let root = project.map_or(environment.folder(), Project::root);
        let main = project.and_then(|project| project.main.clone());
        let mut program_folder: PathBuf = root.join(main.as_deref().unwrap_or(".")).components().collect();
        if !program_folder.is_dir() {
            program_folder.pop();
        }
        let runtime = project.and_then(|project| project.runtime.clone());
        let runtime = runtime.map(|own| plumb_plugin::Runtime { name: own.name, options: own.options });
        let description = plumb_plugin::Project {
            root: root.to_owned(),
            main,
            runtime: runtime.unwrap_or_default(),
            plugins: project.map(local_plugins).unwrap_or_default(),
            pinned: project.map(packages::pinned).unwrap_or_default(),
        };
        let plugins = plumb_plugin::Host::new(description, environment.clone());
        let beside_program = environment.in_folder(&program_folder);
        let terraform = Arc::new(plumb_terraform::Host::new(environment.in_folder(root)));
        let providers = Router::new(Arc::new(plugins.clone()), beside_program.clone())
            .with("kubernetes", Arc::new(plumb_kubernetes::Host::new(beside_program.clone())))
            .with(plumb_terraform::PLUGIN, terraform.clone());
        Self { plugins, terraform, providers: Arc::new(providers), beside_program }
    }

    /// [`Self::new`] for a run of the engine, which the project may hold to a range of Pulumi's versions.
    pub(crate) fn for_run(stack: &Stack, config: &RunConfig) -> Result<Self> {
        let project = stack.find_project()?;
        if let Some((project, range)) = project.and_then(|own| Some((own, own.required_version.as_ref()?))) {
            plumb_plugin::check_pulumi_version(range)
                .map_err(|error| error.at_source(project.position(&["requiredPulumiVersion"])))?;
        }
        Ok(Self::within(&stack.workspace.environment().clone().with_all(&config.variables), project))
    }

    /// The environment of the providers, as far as it is text.
    pub(crate) fn variables(&self) -> Variables {
        let all = self.beside_program.variables();
        all.filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.to_str()?.to_owned())))
            .collect_map()
    }

    /// The project's own program.
    pub async fn program(&self, project: &Project) -> Result<Arc<dyn Program>> {
        let runtime = project.runtime.as_ref().ok_or_else(|| {
            Diagnostic::error(plumb_project::codes::INVALID_PROJECT_FILE, "the project file has no `runtime`")
                .at_source(project.position(&[]))
                .remedy("add a line such as `runtime: nodejs`, `runtime: python` or `runtime: yaml`")
        })?;
        if runtime.name != "yaml" {
            return Ok(self.plugins.program());
        }
        let packages = self.declared_packages(project).await?;
        let program = YamlProgram::new(project.root().to_owned(), self.beside_program.clone(), packages);
        Ok(Arc::new(match runtime.options.get("compiler").and_then(|command| command.as_str()) {
            Some(command) => program.with_compiler(command),
            None => program,
        }))
    }
}

fn local_plugins(project: &Project) -> Vec<LocalPlugin> {
    let listed = project.local_plugins.iter().map(|(kind, plugin)| LocalPlugin {
        kind: kind.parse().unwrap_or(PluginKind::Resource),
        name: plugin.name.clone(),
        version: plugin.version.as_deref().and_then(parse_version),
        path: plugin.path.clone(),
    });
    let packaged =
        project.packages.iter().filter(|(_, spec)| spec.is_plugin_path()).map(|(name, spec)| LocalPlugin {
            kind: PluginKind::Resource,
            name: name.clone(),
            version: None,
            path: spec.source.clone().into(),
        });
    listed.chain(packaged).collect()
}
