use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::Args;
use plumb_engine::Operation;
use plumb_project::files;

use super::flags::{KeyFlag, RunFlags, UpdateFlags};
use super::{Job, Stages};
use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::{signals, terminal};

/// How often the files are looked at. They must also be still for this long, since an editor saves in steps.
const PAUSE: Duration = Duration::from_millis(400);
/// What tools write while a program runs. Hidden files and folders are passed over too.
const BUILD_PRODUCTS: [&str; 10] =
    ["node_modules", "__pycache__", "venv", "target", "bin", "obj", "build", "dist", "sdks", "Cargo.lock"];

/// Update the stack, with no preview or question, each time that its files change
#[derive(Args)]
#[command(after_help = "Example:\n  plumb watch --stack scratch --path . --path ../service")]
pub struct Watch {
    /// Watch this file or folder, as seen from the project's, in place of that
    #[arg(long)]
    path: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyFlag,
    #[command(flatten)]
    update: UpdateFlags,
    #[command(flatten)]
    flags: RunFlags,
}

/// Each file's size and time.
type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

impl Watch {
    pub async fn run(self, context: &Context) -> Outcome {
        let mut job = Job::new(Operation::Update, Stages::Apply(Consent::GIVEN), self.flags, context);
        self.update.apply_to(&mut job.options)?;
        // A `stack select` in another terminal must not turn this on another stack.
        let stack = context.stack().await?.existing().await?;
        let (name, project) = (stack.name().to_string(), stack.project()?);
        self.key.apply_to(&stack).await?;
        let paths = if self.path.is_empty() { vec![PathBuf::new()] } else { self.path };
        let roots: Vec<_> = paths.iter().map(|path| project.root().join(path)).collect();
        for root in &roots {
            root.metadata().map_err(|error| files::failure("watch", root, &error))?;
        }
        crate::commands::config::save_assignments(
            &stack,
            &std::mem::take(&mut job.flags.config),
            job.flags.config_path,
        )
        .await?;

        let (interrupt, mut seen) = (signals::interrupt(), stamps(&roots));
        loop {
            let update = async {
                let context = context.reopened();
                job.run(&context, &context.stack_or(Some(&name)).await?).await
            };
            match update.await {
                Err(exit) if interrupt.is_cancelled() => return Err(exit),
                Err(Exit::Error(error)) => context.report(&error),
                Err(Exit::Status(_)) | Ok(_) => {}
            }
            terminal::tell("Watching for changes. Ctrl-C ends this.");
            match interrupt.run_until_cancelled(changed(&roots, &seen)).await {
                Some(now) => seen = now,
                None => return Ok(()),
            }
        }
    }
}

async fn changed(roots: &[PathBuf], seen: &Stamps) -> Stamps {
    let mut last = seen.clone();
    loop {
        tokio::time::sleep(PAUSE).await;
        let now = stamps(roots);
        if now != *seen && now == last {
            return now;
        }
        last = now;
    }
}

fn stamps(roots: &[PathBuf]) -> Stamps {
    let mut found = Stamps::new();
    roots.iter().for_each(|root| walk(root, &mut found));
    found
}

/// A file that goes while it is looked at is simply not there.
fn walk(path: &Path, found: &mut Stamps) {
    if let Some(file) = path.metadata().ok().filter(|file| file.is_file()) {
        found.insert(path.to_owned(), (file.len(), file.modified().ok()));
    }
    for entry in path.read_dir().into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let is_link_to_folder = entry.file_type().is_ok_and(|kind| kind.is_symlink()) && path.is_dir();
        if !name.starts_with('.') && !BUILD_PRODUCTS.contains(&name.as_str()) && !is_link_to_folder {
            walk(&path, found);
        }
    }
}
