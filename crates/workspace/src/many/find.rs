//! Which stacks a run takes: the projects below a folder, and the filters on them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use plumb_core::Diagnostic;
use plumb_engine::Operation;
use plumb_project::Project;
use plumb_state::StackName;

use super::graph::Graph;
use super::{Member, Stacks, StacksOptions};
use crate::other_stacks::links::Links;
use crate::{Result, RunOptions, Stack, Unattended, Workspace, codes, errors};

const PROJECT_FILES: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];
/// Has the launchers of Node and Python keep one unknown output of a reference from spreading to the others.
const PLANNED_OUTPUTS: &str = "PLUMB_PLANNED_OUTPUTS";

/// Which stacks to take. Any name may hold `*` and `?`.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Stacks as `dev`, `organization/dev` or `organization/project/dev`. Each project gives those that it has.
    pub stacks: Vec<String>,
    /// If there are any, take only these: each a `project`, a `project/stack`, or a folder with all below it.
    pub only: Vec<String>,
    /// Leave these out, whatever else is said.
    pub except: Vec<String>,
    /// Add the stacks that need one of `only`, through any number of others.
    pub with_dependents: bool,
    /// Add the stacks that one of `only` needs.
    pub with_dependencies: bool,
}

/// The patterns of one flag. A slip in one must not pass in silence, so each has to match something.
struct Patterns {
    flag: &'static str,
    all: Vec<(Pattern, bool)>,
}

fn pattern(text: &str) -> Result<Pattern> {
    Pattern::new(text).map_err(|error| {
        errors::usage(format!("`{text}` is not a pattern: {}", error.msg), "use `*` for any part of a name")
    })
}

impl Patterns {
    fn new(flag: &'static str, texts: &[String]) -> Result<Self> {
        let all = texts
            .iter()
            .map(|text| Ok((pattern(text.trim_start_matches("./").trim_end_matches('/'))?, false)));
        Ok(Self { flag, all: all.collect::<Result<_>>()? })
    }

    fn matches(&mut self, names: &[&str]) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let fitting =
            self.all.iter_mut().filter(|(own, _)| names.iter().any(|name| own.matches_with(name, options)));
        fitting.map(|(_, is_used)| *is_used = true).count() > 0
    }

    fn matches_folder(&mut self, folder: &str) -> bool {
        let above = Path::new(folder).ancestors().filter_map(Path::to_str).filter(|above| !above.is_empty());
        self.matches(&if folder.is_empty() { vec!["."] } else { above.collect() })
    }

    fn matches_stack(&mut self, stack: &Stack) -> Result<bool> {
        let project = stack.project_name()?;
        Ok(self.matches(&[
            project,
            &format!("{project}/{}", stack.name().stack()),
            &stack.name().to_string(),
        ]))
    }

    fn check_used(&self) -> Result<()> {
        self.all.iter().find(|(_, is_used)| !is_used).map_or(Ok(()), |(unused, _)| {
            let message = format!("{} {unused} matches no project, stack or folder", self.flag);
            Err(errors::usage(message, "see them with `plumb stack graph --all`"))
        })
    }
}

/// The folders that hold a project, from `root`. Hidden and ignored ones are passed over, and so are packages.
fn project_folders(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let is_own = |entry: &ignore::DirEntry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        is_folder && entry.file_name() != "node_modules" && !entry.path().join("pyvenv.cfg").exists()
    };
    let mut found = BTreeSet::new();
    // The user's own list of ignored files would have two machines deploy different stacks.
    for entry in ignore::WalkBuilder::new(root)
        .require_git(false)
        .git_global(false)
        .ignore(false)
        .filter_entry(is_own)
        .build()
    {
        let entry = entry.map_err(|error| {
            errors::usage(
                format!("cannot search for projects: {error}"),
                "make it readable, or list it in .gitignore",
            )
        })?;
        if PROJECT_FILES.iter().any(|name| entry.path().join(name).is_file()) {
            found.extend(entry.path().strip_prefix(root).map(Path::to_owned));
        }
    }
    Ok(found)
}

/// The stacks of a workspace's project that `wanted` means, each with whether it is new. `listed` are its backend's.
async fn stacks_of(workspace: &Workspace, wanted: &str, listed: &[StackName]) -> Result<Vec<(Stack, bool)>> {
    let (backend, project) = (workspace.backend().await?, workspace.project()?);
    let (organization, projects, stacks) = match *wanted.split('/').collect::<Vec<_>>() {
        [stacks] => (backend.default_organization(), "*", stacks),
        [organization, stacks] => (organization, "*", stacks),
        [organization, projects, stacks] => (organization, projects, stacks),
        _ => {
            return Err(errors::usage(
                format!("`{wanted}` has more than three parts"),
                "name stacks as `dev` or `prod-*`",
            ));
        }
    };
    if !pattern(projects)?.matches(&project.name) {
        return Ok(Vec::new());
    }
    let fitting = pattern(stacks)?;
    let is_meant = |name: &&StackName| {
        name.organization() == organization
            && name.project().is_none_or(|own| own == project.name)
            && fitting.matches(name.stack())
    };
    let open = |name: &StackName| (Stack::new(workspace, backend.stack(name.clone())), false);
    let mut found: Vec<_> = listed.iter().filter(is_meant).map(open).collect();
    // A pattern makes no stack: the config files that it fits may belong to other backends.
    if found.is_empty() && Pattern::escape(stacks) == stacks && project.stack_file(stacks).is_file() {
        let stack = workspace.stack(wanted).await?;
        let is_new = !stack.stored.exists().await?;
        found.push((stack, is_new));
    }
    Ok(found)
}

impl Stacks {
    /// The stacks of the projects in and below the folder of `workspace`. Only for an update does that include those
    /// which have a config file and are not in the backend yet.
    pub async fn find(workspace: &Workspace, filter: &Filter, operation: Operation) -> Result<Self> {
        if workspace.settings().config_file.is_some() {
            return Err(errors::usage("many stacks cannot share one config file", "leave out --config-file"));
        }
        let (mut only, mut except) =
            (Patterns::new("--only", &filter.only)?, Patterns::new("--except", &filter.except)?);
        let mut wanted: BTreeMap<_, _> = filter.stacks.iter().map(|name| (name.as_str(), false)).collect();
        let environment = workspace.environment().clone().with(PLANNED_OUTPUTS, "true");
        let (mut opened, mut listings, mut found) = (Vec::new(), BTreeMap::new(), Vec::new());
        for path in project_folders(workspace.folder())? {
            let folder = path.to_string_lossy().into_owned();
            if except.matches_folder(&folder) {
                continue;
            }
            let leave_out =
                |error: Diagnostic| error.note(format!("to leave the project out: --except ./{folder}"));
            let Some(project) = Project::find(&workspace.environment().absolute(&path)).map_err(leave_out)?
            else {
                continue;
            };
            if except.matches(&[&project.name]) {
                continue;
            }
            let own = workspace.of_project(project, environment.clone(), &opened)?;
            let backend = own.backend_identity()?;
            if !listings.contains_key(&backend) {
                listings.insert(backend.clone(), own.backend().await.map_err(leave_out)?.list(None).await?);
                opened.push(own.clone());
            }
            let mut stacks = BTreeMap::new();
            for (name, is_used) in &mut wanted {
                let meant = stacks_of(&own, name, &listings[&backend]).await?;
                *is_used |= !meant.is_empty();
                stacks
                    .extend(meant.into_iter().map(|(stack, is_new)| (stack.name().clone(), (stack, is_new))));
            }
            if stacks.is_empty() && filter.only.is_empty() {
                let message =
                    format!("./{folder} is left out, as it has no stack {}", filter.stacks.join(" or "));
                workspace.notice(&Diagnostic::info(codes::PROJECT_LEFT_OUT, message));
            }
            for (stack, is_new) in stacks.into_values() {
                let is_chosen =
                    only.matches_folder(&folder) | only.matches_stack(&stack)? || filter.only.is_empty();
                if !except.matches_stack(&stack)? && (!is_new || operation == Operation::Update) {
                    let (backend, folder) = (backend.clone(), folder.clone());
                    found.push((
                        Member { stack, backend, folder, is_new, declared: Default::default() },
                        is_chosen,
                    ));
                }
            }
        }
        if let Some((name, _)) = wanted.iter().find(|(_, is_used)| !**is_used) {
            let message =
                format!("no project in or below {} has a stack {name}", workspace.folder().display());
            return Err(Diagnostic::error(plumb_state::codes::STACK_NOT_FOUND, message)
                .remedy("run this above the projects, and make each one's stack with `plumb stack init`"));
        }
        only.check_used().and(except.check_used())?;

        let follows_edges = filter.with_dependents || filter.with_dependencies;
        found.retain(|(_, is_chosen)| *is_chosen || follows_edges);
        found.sort_by_cached_key(|(member, _)| member.stack.name().clone());
        let (mut members, mut is_chosen): (Vec<Member>, Vec<bool>) = found.into_iter().unzip();
        check_distinct(&members)?;
        for member in &mut members {
            member.declared = match member.stack.declared_needs().await {
                Ok(declared) => declared,
                // Its own run will fail for this, and its state still has what it last declared.
                Err(_) if operation != Operation::Update => Default::default(),
                Err(error) => return Err(member.blame(error)),
            };
        }
        let all = Self(members);
        if follows_edges {
            all.widen(filter, operation, &mut is_chosen).await?;
        }
        Ok(all.subset(|at| is_chosen[at]))
    }

    fn subset(&self, is_taken: impl Fn(usize) -> bool) -> Self {
        Self((0..self.0.len()).filter(|&at| is_taken(at)).map(|at| self.0[at].clone()).collect())
    }

    async fn widen(&self, filter: &Filter, operation: Operation, is_chosen: &mut [bool]) -> Result<()> {
        let (mut needs, mut is_undeployed) = (Graph::default(), Vec::new());
        for (member, state) in self.0.iter().zip(self.read_all(false).await) {
            let state = state.map_err(|error| member.blame(error))?;
            needs.0.push(member.find_all(
                &self.0,
                Links::of(&state).needs(&member.stack).iter().chain(member.declared.all()),
            ));
            is_undeployed.push(state.resources.is_empty());
        }
        // Only its program can say what a stack that was never deployed reads, or that it is read.
        if operation == Operation::Update && is_undeployed.contains(&true) {
            let tried = self.subset(|at| is_undeployed[at] || is_chosen[at]);
            let options = StacksOptions::new(RunOptions::new(operation));
            let (mut run, mut parts) = tried.start_preview(options, Arc::new(Unattended)).await;
            run.is_quiet = true;
            let board = run.preview(&mut parts).await;
            for (member, findings) in tried.0.iter().zip(&board.findings) {
                let read = member.find_all(&self.0, &findings.lock().read);
                member
                    .find(&self.0, member.stack.name())
                    .into_iter()
                    .for_each(|at| needs.0[at].extend(&read));
            }
        }
        let chosen: Vec<_> = (0..is_chosen.len()).filter(|&at| is_chosen[at]).collect();
        for (is_wanted, edges) in
            [(filter.with_dependents, needs.reversed()), (filter.with_dependencies, needs)]
        {
            edges.reach(chosen.clone()).into_iter().for_each(|at| is_chosen[at] |= is_wanted);
        }
        Ok(())
    }
}

/// Two folders with one project name would take turns at one state, each deleting what the other made.
fn check_distinct(sorted: &[Member]) -> Result<()> {
    let Some([one, other]) =
        sorted.array_windows().find(|[one, other]| one.stack.name() == other.stack.name())
    else {
        return Ok(());
    };
    let message = format!("./{} and ./{} are both the stack {}", one.folder, other.folder, one.stack.title());
    Err(errors::usage(message, format!("rename one of the projects, or pass --except ./{}", other.folder)))
}
