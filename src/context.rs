//! Where a command runs: the project, the user's home and the backend, each found when it is first needed.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_project::{Home, Project, files};
use plumb_state::{Backend, Keyring, Settings, StackName, redact_url};
use tokio::sync::OnceCell;

use crate::arguments::Globals;
use crate::commands::Command;
use crate::stack::Stack;
use crate::{codes, env, exit, keys};

pub struct Context {
    pub globals: Globals,
    /// Absolute. `--cwd` has been applied.
    pub cwd: PathBuf,
    pub environment: Environment,
    pub home: Home,
    /// Somebody is there to answer.
    pub interactive: bool,
    pub keyring: Keyring,
    project: OnceLock<Result<Option<Project>, Diagnostic>>,
    backend: OnceCell<Backend>,
}

impl Context {
    pub fn new(globals: Globals, environment: Environment) -> Result<Self, Diagnostic> {
        let cwd = environment.folder().to_owned();
        let home = environment
            .pulumi_home()
            .ok_or_else(|| exit::usage("you have no home folder", "set PULUMI_HOME"))?;
        let home = Home::new(home, environment.path(env::CREDENTIALS_PATH));
        let at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        let is_unattended = environment.is_on("CI") || environment.get("TERM") == Some("dumb");
        let interactive = at_terminal && !globals.non_interactive && !is_unattended;
        let keyring = keys::keyring(environment.clone(), home.clone(), interactive);
        Ok(Self {
            globals,
            cwd,
            environment,
            home,
            interactive,
            keyring,
            project: OnceLock::new(),
            backend: OnceCell::new(),
        })
    }

    /// The same command, as if started in another folder.
    pub fn in_folder(&self, folder: &Path) -> Result<Self, Diagnostic> {
        let folder = folder.canonicalize().map_err(|error| files::failure("enter", folder, &error))?;
        Self::new(self.globals.clone(), self.environment.in_folder(folder))
    }

    /// A slip in the file's name must not pass for an empty config, which could replace everything.
    pub fn check_config_file(&self, command: &Command) -> Result<(), Diagnostic> {
        match &self.globals.config_file {
            Some(path) if !command.may_make_config_file() && !self.cwd.join(path).exists() => {
                Err(exit::usage(
                    format!("there is no config file {}", path.display()),
                    "correct --config-file, or make the file with `plumb config set`",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Whether the terminal can show a view that moves.
    pub fn is_live(&self) -> bool {
        self.interactive && self.environment.get("TERM").is_some() && self.globals.verbose == 0
    }

    /// Shows an error, a warning or a notice that belongs to no run.
    pub fn report(&self, diagnostic: &Diagnostic) {
        let project = self.project.get().and_then(|found| found.as_ref().ok()?.as_ref());
        plumb_display::print_diagnostic(diagnostic, Some(project.map_or(&self.cwd, Project::root)));
    }

    pub fn find_project(&self) -> Result<Option<&Project>, Diagnostic> {
        self.project
            .get_or_init(|| Project::find(&self.cwd))
            .as_ref()
            .map(Option::as_ref)
            .map_err(Clone::clone)
    }

    pub fn project(&self) -> Result<&Project, Diagnostic> {
        self.find_project()?.ok_or_else(|| {
            let message = format!("no Pulumi.yaml was found in {} or above it", self.cwd.display());
            Diagnostic::error(plumb_project::codes::NO_PROJECT, message)
                .remedy("change to the project's folder, or name it with --cwd")
        })
    }

    pub fn project_name(&self) -> Result<Option<&str>, Diagnostic> {
        Ok(self.find_project()?.map(|project| project.name.as_str()))
    }

    /// The backend that the environment or the project asks for, which a login does not override.
    pub fn demanded_backend_url(&self) -> Result<Option<String>, Diagnostic> {
        match self.environment.get(env::BACKEND_URL) {
            Some(url) => Ok(Some(url.to_owned())),
            None => Ok(self.find_project()?.and_then(|project| project.backend_url.clone())),
        }
    }

    pub fn backend_url(&self) -> Result<String, Diagnostic> {
        if let Some(url) = self.demanded_backend_url()? {
            return Ok(url);
        }
        match self.home.backend()? {
            Some(url) => Ok(url),
            // Starting from an empty local state would deploy a second copy of everything.
            None if self.environment.get(env::ACCESS_TOKEN).is_some() => {
                Err(in_pulumi_cloud(&format!("{} is set and no other backend is chosen", env::ACCESS_TOKEN)))
            }
            None => Ok(self.local_backend_url()),
        }
    }

    /// The backend that keeps state in the Pulumi home. For the usual home, it is `pulumi login --local`'s.
    pub fn local_backend_url(&self) -> String {
        match self.local_backend_folder() {
            folder if self.environment.home().as_deref() == Some(folder) => "file://~".to_owned(),
            folder => format!("file://{}", folder.display()),
        }
    }

    /// A backend keeps everything in a `.pulumi` folder below its own.
    fn local_backend_folder(&self) -> &Path {
        let home = self.home.folder();
        home.parent().filter(|_| home.ends_with(".pulumi")).unwrap_or(home)
    }

    pub async fn backend(&self) -> Result<&Backend, Diagnostic> {
        self.backend.get_or_try_init(async || self.open_backend(&self.backend_url()?).await).await
    }

    pub async fn open_backend(&self, url: &str) -> Result<Backend, Diagnostic> {
        if url.starts_with("https://") || url.starts_with("http://") {
            return Err(in_pulumi_cloud(&format!("the backend is {}", redact_url(url))));
        }
        if url == self.local_backend_url() {
            let folder = self.local_backend_folder();
            std::fs::create_dir_all(folder).map_err(|error| files::failure("make", folder, &error))?;
        }
        Backend::open(
            url,
            Settings::new(env::all(&self.environment), self.home.folder().join("plumb/rescue"))?,
        )
        .await
    }

    /// The stack that `--stack` names, or else the selected one. It need not exist.
    pub async fn stack(&self) -> Result<Stack<'_>, Diagnostic> {
        self.stack_or(None).await
    }

    /// [`Self::stack`], for a command that also takes the name as an argument.
    pub async fn stack_or(&self, name: Option<&str>) -> Result<Stack<'_>, Diagnostic> {
        let backend = self.backend().await?;
        let name = match name.or(self.globals.stack.as_deref()) {
            Some(name) => backend.parse_name(name, self.project_name()?)?,
            None => {
                self.project()?;
                self.selected_stack().await?.ok_or_else(|| {
                    Diagnostic::error(codes::NO_STACK_SELECTED, "no stack is selected")
                        .remedy("run `plumb stack select NAME`, or make one with `plumb stack init NAME`")
                })?
            }
        };
        Ok(Stack::new(self, backend.stack(name)))
    }

    pub async fn selected_stack(&self) -> Result<Option<StackName>, Diagnostic> {
        let Some(project) = self.find_project()? else { return Ok(None) };
        let (backend, selected) =
            (self.backend().await?, self.home.selected_stack(project, &self.backend_url()?)?);
        // A name that does not fit was selected for another backend.
        Ok(selected.and_then(|name| backend.parse_name(&name, Some(&project.name)).ok()))
    }

    pub fn select_stack(&self, name: Option<&StackName>) -> Result<(), Diagnostic> {
        let name = name.map(StackName::to_string);
        self.home.select_stack(self.project()?, &self.backend_url()?, name.as_deref())
    }
}

fn in_pulumi_cloud(sign: &str) -> Diagnostic {
    Diagnostic::error(codes::PULUMI_CLOUD, format!("{sign}, and Plumb does not support Pulumi Cloud"))
        .note(
            "to move a stack: `pulumi stack export --show-secrets --file state.json`, then log in as below,",
        )
        .note("and run `plumb stack init NAME` and `plumb stack import --file state.json`")
        .remedy("choose a backend with PULUMI_BACKEND_URL, `plumb login URL` or `plumb login --local`")
}
