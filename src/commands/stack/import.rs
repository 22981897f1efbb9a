//! `stack import` and `stack restore`: putting another state in the place of a stack's.

use std::path::PathBuf;

use clap::Args;
use plumb_core::{Diagnostic, Severity, Snapshot};
use plumb_state::State;
use plumb_state::codes::CORRUPT_STATE;

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;
use crate::stack::{Revision, Stack};
use crate::{editing, keys, terminal};

/// Replace the stack's state with an export. Its secrets are encrypted with the stack's key
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack import --file state.json")]
pub struct Import {
    /// Read this file, not standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Take a state that is another stack's, or contradicts itself
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Import {
    pub async fn run(self, context: &Context) -> Outcome {
        let origin =
            self.file.as_ref().map_or("standard input".to_owned(), |path| path.display().to_string());
        let state = State::parse(terminal::read_input(self.file.as_deref())?, &origin)?;
        let (consent, message) = (self.consent.or_unattended(context), format!("imported from {origin}"));
        Replacement { state, is_own: false, force: self.force, consent, message }
            .apply(&context.stack().await?)
            .await
    }
}

/// Go back to a version of the state from the history. No object is touched
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack history\n  plumb stack restore 12")]
pub struct Restore {
    /// A version that `plumb stack history` lists
    version: usize,
    /// Take a state that contradicts itself
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Restore {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?;
        let (state, message) =
            (stack.stored.read_version(self.version).await?, format!("restored version {}", self.version));
        Replacement { state, is_own: true, force: self.force, consent: self.consent, message }
            .apply(&stack)
            .await
    }
}

struct Replacement {
    state: State,
    /// It is from the stack's own history, and so may bear a name that the stack once had.
    is_own: bool,
    force: bool,
    consent: Consent,
    message: String,
}

impl Replacement {
    async fn apply(self, stack: &Stack<'_>) -> Outcome {
        let context = stack.context;
        let key = match (stack.key().await, self.state.secrets_provider()) {
            (Err(error), Some(provider)) if error.code == CORRUPT_STATE => {
                context.keyring.unlock(provider).await?
            }
            (Err(error), None) if error.code == CORRUPT_STATE => keys::new_key(context, None).await?,
            (key, _) => key?,
        };
        let replace = async |session: &mut plumb_state::Session| {
            // This is also the way out of a checkpoint that cannot be read.
            let old = match session.load(&context.keyring).await {
                Err(error) if error.code == CORRUPT_STATE => {
                    context.report(&error.with_severity(Severity::Warning));
                    None
                }
                loaded => Some(loaded?),
            };
            let mut new = session.import(&self.state, &context.keyring).await?;
            if self.is_own {
                new = plumb_edit::rename_stack(&new, stack.name().stack(), stack.name().project());
            }
            match check(stack, &new) {
                Err(error) if self.force => context.report(&error.with_severity(Severity::Warning)),
                checked => checked
                    .map_err(|error| error.remedy("correct that, or pass --force to take it as it is"))?,
            }
            session.set_key(key);
            let update = stack.update("import", self.message)?;
            match old {
                Some(old) => editing::propose(stack, self.consent, &old, new, update).await,
                None => {
                    editing::preview(stack, &Snapshot::default(), &new)?;
                    self.consent.obtain(context, "Replace the damaged state?").await?;
                    Ok(Some(Revision { snapshot: new, update }))
                }
            }
        };
        stack.change(replace).await
    }
}

/// An update would delete every resource whose URN is another stack's.
fn check(stack: &Stack<'_>, snapshot: &Snapshot) -> Result<(), Diagnostic> {
    let name = stack.name();
    let mut urns = snapshot.resources.iter().map(|resource| &resource.urn);
    match urns
        .find(|urn| urn.stack() != name.stack() || name.project().is_some_and(|own| own != urn.project()))
    {
        Some(urn) => Err(Diagnostic::error(
            plumb_edit::codes::EDIT_REFUSED,
            format!("the state is from a different stack ({}/{}), not {name}", urn.project(), urn.stack()),
        )
        .on(urn)),
        None => snapshot.verify(),
    }
}
