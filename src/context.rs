//! Where a command runs: a workspace, with the global flags and the terminal.

use std::io::{self, IsTerminal};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_display::print_diagnostic;
use plumb_project::{Project, files};
use plumb_workspace::{Frontend, Settings, Stack, Workspace, errors};
use tokio_util::sync::CancellationToken;

use crate::arguments::Globals;
use crate::{env, signals, terminal};

const PROMPTS: u32 = 3;

pub struct Context {
    pub globals: Globals,
    /// Somebody is there to answer.
    pub interactive: bool,
    workspace: Workspace,
}

impl Deref for Context {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl Context {
    pub fn new(globals: Globals, environment: Environment) -> Result<Self, Diagnostic> {
        let at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        let is_ci = environment.is_on("CI") || environment.get(env::CI_SYSTEM).is_some();
        let is_unattended = is_ci && environment.get(env::DISABLE_CI_DETECTION).is_none()
            || environment.get("TERM") == Some("dumb");
        let interactive = at_terminal && !globals.non_interactive && !is_unattended;
        let settings = Settings {
            frontend: Arc::new(Terminal { interactive, folder: environment.folder().to_owned() }),
            config_file: globals.config_file.clone(),
            lock_timeout: globals.lock_timeout,
            full_names: globals.fully_qualify_stack_names,
        };
        Ok(Self { globals, interactive, workspace: Workspace::open(environment, settings)? })
    }

    /// The same command, as if started in another folder.
    pub fn in_folder(&self, folder: &Path) -> Result<Self, Diagnostic> {
        let folder = plumb_base::file::canonicalize(folder)
            .map_err(|error| files::failure("enter", folder, &error))?;
        Self::new(self.globals.clone(), self.environment().in_folder(folder))
    }

    /// The same command, with the project read anew.
    pub fn reopened(&self) -> Self {
        Self {
            globals: self.globals.clone(),
            interactive: self.interactive,
            workspace: self.workspace.reopened(),
        }
    }

    /// Whether the terminal can show a view that moves.
    pub fn is_live(&self) -> bool {
        self.interactive && self.environment().get("TERM").is_some() && self.globals.verbose == 0
    }

    /// Shows an error, a warning or a notice that belongs to no run.
    pub fn report(&self, diagnostic: &Diagnostic) {
        print_diagnostic(
            diagnostic,
            Some(self.find_project().ok().flatten().map_or(self.folder(), Project::root)),
        );
    }

    /// The stack that `--stack` names, or else the selected one. It need not exist.
    pub async fn stack(&self) -> Result<Stack, Diagnostic> {
        self.stack_or(None).await
    }

    /// [`Self::stack`], for a command that also takes the name as an argument. Only one of them may name a stack.
    pub async fn stack_called(&self, name: Option<&str>) -> Result<Stack, Diagnostic> {
        let flag =
            self.globals.stack.as_deref().filter(|flag| self.environment().get(env::STACK) != Some(flag));
        match name.zip(flag).filter(|(name, flag)| name != flag) {
            Some((name, flag)) => Err(errors::usage(
                format!("both `{name}` and `--stack {flag}` name the stack"),
                "leave out one of them",
            )),
            None => self.stack_or(name).await,
        }
    }

    /// The stack `name`, or else [`Self::stack`].
    pub async fn stack_or(&self, name: Option<&str>) -> Result<Stack, Diagnostic> {
        match name.or(self.globals.stack.as_deref()) {
            Some(name) => self.workspace.stack(name).await,
            None => self.current_stack().await,
        }
    }
}

struct Terminal {
    interactive: bool,
    folder: PathBuf,
}

impl Frontend for Terminal {
    fn notice(&self, notice: &Diagnostic) {
        print_diagnostic(notice, Some(&self.folder));
    }

    fn is_interactive(&self) -> bool {
        self.interactive
    }

    fn passphrase(&self, attempt: u32) -> Result<Option<String>, Diagnostic> {
        match attempt {
            _ if !self.interactive => Err(errors::no_passphrase()),
            0 => terminal::ask_hidden("The stack's passphrase:").map(Some),
            1..PROMPTS => terminal::ask_hidden("That is not it. The stack's passphrase:").map(Some),
            _ => Ok(None),
        }
    }

    fn interrupt(&self) -> CancellationToken {
        signals::interrupt()
    }
}
