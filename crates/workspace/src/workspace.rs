//! Where work is done: the project, the user's home and the backend, each found when it is first needed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_project::{Home, Project, files};
use plumb_state::{Backend, Keyring, Logins, PULUMI_CLOUD, StackName, redact_url, service_url};
use tokio::sync::OnceCell;

use crate::keys::{self, Keys};
use crate::{Frontend, Result, Stack, Unattended, codes, errors, variables};

/// How a [`Workspace`] treats its stacks.
#[derive(Clone)]
pub struct Settings {
    /// Takes notices, and gives passphrases and interrupts.
    pub frontend: Arc<dyn Frontend>,
    /// The config file, in place of `Pulumi.<stack>.yaml`.
    pub config_file: Option<PathBuf>,
    /// How long to wait for a stack that is locked.
    pub lock_timeout: Option<Duration>,
    /// Messages name the project's own stacks in full too.
    pub full_names: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { frontend: Arc::new(Unattended), config_file: None, lock_timeout: None, full_names: false }
    }
}

/// A folder, with the project that it lies in and the backend that holds that project's stacks. Clones share it.
#[derive(Clone)]
pub struct Workspace(Arc<Shared>);

#[derive(Clone)]
struct Shared {
    environment: Environment,
    settings: Settings,
    home: Home,
    keys: Arc<Keys>,
    /// The same, unless the environments have a passphrase of their own.
    environment_keys: Arc<Keys>,
    project: OnceLock<Result<Option<Project>>>,
    backend: OnceCell<Backend>,
}

impl Workspace {
    /// Opens the folder of `environment`. Nothing is read yet.
    pub fn open(environment: Environment, settings: Settings) -> Result<Self> {
        let home = environment.pulumi_home();
        let home = home.ok_or_else(|| errors::usage("you have no home folder", "set PULUMI_HOME"))?;
        // Hosts run in other folders, from which a relative path would lead elsewhere.
        let environment = match environment.get("PULUMI_HOME") {
            Some(_) => environment.with("PULUMI_HOME", &home),
            None => environment,
        };
        let home = Home::new(home);
        let keys_of = |environment| Keys::new(environment, home.clone(), settings.frontend.clone());
        let keys = keys_of(environment.clone());
        let environment_keys = keys::for_environments(&environment).map_or_else(|| keys.clone(), keys_of);
        let (project, backend) = Default::default();
        Ok(Self(Arc::new(Shared { environment, settings, home, keys, environment_keys, project, backend })))
    }

    /// [`Self::open`] for a project called `name` that has no `Pulumi.yaml`, since its program is inline.
    pub fn inline(name: &str, environment: Environment, settings: Settings) -> Result<Self> {
        let text = serde_json::json!({ "name": name, "runtime": "rust" }).to_string();
        let project = Project::parse(&environment.absolute("Pulumi.yaml"), &text)?;
        let workspace = Self::open(environment, settings)?;
        workspace.0.project.get_or_init(|| Ok(Some(project)));
        Ok(workspace)
    }

    /// The same with the project still to be read. The backend and the unlocked keys stay.
    pub fn reopened(&self) -> Self {
        Self(Arc::new(Shared { project: OnceLock::new(), ..(*self.0).clone() }))
    }

    /// That of the folder of `environment`, which shares the unlocked keys.
    pub(crate) fn elsewhere(&self, environment: Environment) -> Self {
        let (project, backend) = Default::default();
        Self(Arc::new(Shared { environment, project, backend, ..(*self.0).clone() }))
    }

    /// That of a project which lies in another folder. The unlocked keys are shared, and so is the backend of the first
    /// of `siblings` that has the same.
    pub(crate) fn of_project(
        &self,
        project: Project,
        environment: Environment,
        siblings: &[Self],
    ) -> Result<Self> {
        let mut own = self.elsewhere(environment.in_folder(project.root()));
        own.0.project.get_or_init(|| Ok(Some(project)));
        let backend = own.backend_identity()?;
        let shares = |other: &&Self| other.backend_identity().is_ok_and(|theirs| theirs == backend);
        if let Some((shared, other)) = Arc::get_mut(&mut own.0).zip(siblings.iter().find(shares)) {
            shared.backend = other.0.backend.clone();
        }
        Ok(own)
    }

    /// The variables and the folder that programs, providers and backends get.
    pub fn environment(&self) -> &Environment {
        &self.0.environment
    }

    /// The folder that was opened, which may lie below the project's.
    pub fn folder(&self) -> &Path {
        self.0.environment.folder()
    }

    /// As they were given.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The chosen backend and the tokens, which Pulumi shares.
    pub fn logins(&self) -> Result<Logins> {
        Logins::new(self.environment())
    }

    /// The Pulumi home, with the selected stacks.
    pub fn home(&self) -> &Home {
        &self.0.home
    }

    /// The keys that this workspace has unlocked.
    pub fn keyring(&self) -> &Keyring {
        &self.keys().keyring
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.0.keys
    }

    pub(crate) fn environment_keys(&self) -> &Keys {
        &self.0.environment_keys
    }

    /// Hands the frontend a warning or a notice that belongs to no run.
    pub fn notice(&self, notice: &Diagnostic) {
        self.0.settings.frontend.notice(notice);
    }

    /// Fails if [`Settings::config_file`] is not there: a slip in its name must not pass for an empty config.
    pub fn check_config_file(&self) -> Result<()> {
        match &self.settings().config_file {
            Some(path) if !self.environment().absolute(path).exists() => Err(errors::usage(
                format!("there is no config file {}", path.display()),
                "correct --config-file, or make the file with `plumb config set`",
            )),
            _ => Ok(()),
        }
    }

    /// The project in this folder or above it, if there is one.
    pub fn find_project(&self) -> Result<Option<&Project>> {
        let found = self.0.project.get_or_init(|| Project::find(self.folder()));
        found.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// [`Self::find_project`], where there must be one.
    pub fn project(&self) -> Result<&Project> {
        self.find_project()?.ok_or_else(|| {
            let message = format!("no Pulumi.yaml was found in {} or above it", self.folder().display());
            Diagnostic::error(plumb_project::codes::NO_PROJECT, message)
                .remedy("change to the project's folder, or name it with --cwd")
        })
    }

    /// The name of the project, if there is one.
    pub fn project_name(&self) -> Result<Option<&str>> {
        Ok(self.find_project()?.map(|project| project.name.as_str()))
    }

    /// The backend that the environment or the project asks for, which a login does not override.
    pub fn demanded_backend_url(&self) -> Result<Option<String>> {
        match self.environment().get(variables::BACKEND_URL) {
            Some(url) => Ok(Some(url.to_owned())),
            None => Ok(self.find_project()?.and_then(|project| project.backend_url.clone())),
        }
    }

    /// The backend that is demanded, or else that of the login or of the service's variables, or else the local one.
    pub fn backend_url(&self) -> Result<String> {
        let chosen =
            self.demanded_backend_url()?.map_or_else(|| self.logins()?.current(), |url| Ok(Some(url)))?;
        let url = match chosen {
            Some(url) => url,
            // Starting from an empty local state would deploy a second copy of everything.
            None => match (
                self.environment().get(variables::API),
                self.environment().get(variables::ACCESS_TOKEN),
            ) {
                (None, None) => self.local_backend_url(),
                (url, _) => url.unwrap_or(PULUMI_CLOUD).to_owned(),
            },
        };
        Ok(service_url(&url).unwrap_or(url))
    }

    /// Equal for workspaces that have one backend, even if each names its folder from its own.
    pub(crate) fn backend_identity(&self) -> Result<String> {
        let url = self.backend_url()?;
        let Some(rest) = url.strip_prefix("file://").filter(|rest| !rest.starts_with('~')) else {
            return Ok(url);
        };
        let (path, options) = rest.split_once('?').unwrap_or((rest, ""));
        let folder = self.environment().absolute(path);
        Ok(format!("file://{}?{options}", folder.canonicalize().unwrap_or(folder).display()))
    }

    /// The backend that keeps state in the Pulumi home. For the usual home, it is `pulumi login --local`'s.
    pub fn local_backend_url(&self) -> String {
        match self.local_backend_folder() {
            folder if self.environment().home().as_deref() == Some(folder) => "file://~".to_owned(),
            folder => format!("file://{}", folder.display()),
        }
    }

    /// A backend keeps everything in a `.pulumi` folder below its own.
    fn local_backend_folder(&self) -> &Path {
        let home = self.home().folder();
        home.parent().filter(|_| home.ends_with(".pulumi")).unwrap_or(home)
    }

    /// The backend at [`Self::backend_url`], which is opened once.
    pub async fn backend(&self) -> Result<&Backend> {
        self.0.backend.get_or_try_init(|| async { self.open_backend(&self.backend_url()?).await }).await
    }

    /// Any backend, with this workspace's credentials.
    pub async fn open_backend(&self, url: &str) -> Result<Backend> {
        self.open_backend_in(url, self.environment().clone()).await
    }

    /// What a backend is opened with.
    pub fn backend_settings(&self) -> Result<plumb_state::Settings> {
        self.backend_settings_in(self.environment().clone())
    }

    fn backend_settings_in(&self, environment: Environment) -> Result<plumb_state::Settings> {
        plumb_state::Settings::new(environment, self.home().folder().join("plumb/rescue"))
    }

    pub(crate) async fn open_backend_in(&self, url: &str, environment: Environment) -> Result<Backend> {
        if url == self.local_backend_url() {
            let folder = self.local_backend_folder();
            std::fs::create_dir_all(folder).map_err(|error| files::failure("make", folder, &error))?;
        }
        tracing::debug!("opening the backend {}", redact_url(url));
        let backend = Backend::open(url, self.backend_settings_in(environment)?).await?;
        self.keyring().trust(&backend);
        Ok(backend)
    }

    /// The stack called `dev` or `organization/project/dev`. It need not exist.
    pub async fn stack(&self, name: &str) -> Result<Stack> {
        let backend = self.backend().await?;
        Ok(Stack::new(self, backend.stack(backend.parse_name(name, self.project_name()?)?)))
    }

    /// The stack that is selected in the project. It need not exist.
    pub async fn current_stack(&self) -> Result<Stack> {
        let backend = self.backend().await?;
        self.project()?;
        let name = self.selected_stack().await?.ok_or_else(|| {
            Diagnostic::error(codes::NO_STACK_SELECTED, "no stack is selected")
                .remedy("run `plumb stack select NAME`, or make one with `plumb stack init NAME`")
        })?;
        Ok(Stack::new(self, backend.stack(name)))
    }

    /// The name of the selected stack, if there is a project and one is selected.
    pub async fn selected_stack(&self) -> Result<Option<StackName>> {
        let Some(project) = self.find_project()? else { return Ok(None) };
        let (backend, selected) =
            (self.backend().await?, self.home().selected_stack(project, &self.backend_url()?)?);
        // A name that does not fit was selected for another backend.
        Ok(selected.and_then(|name| backend.parse_name(&name, Some(&project.name)).ok()))
    }

    /// Selects a stack, or none. Pulumi shares the choice.
    pub fn select_stack(&self, name: Option<&StackName>) -> Result<()> {
        let name = name.map(StackName::to_string);
        self.home().select_stack(self.project()?, &self.backend_url()?, name.as_deref())
    }
}
