use std::path::Path;

use clap::Args;
use plumb_core::Diagnostic;
use plumb_project::files;

use crate::arguments::Consent;
use crate::context::Context;
use crate::editing::{self, Confirmation};
use crate::exit::{self, Outcome};
use crate::terminal;

/// Edit the state as JSON, in $EDITOR. Secrets stay encrypted, and the stack is locked meanwhile
#[derive(Args)]
#[command(after_help = "Example:\n  EDITOR='code --wait' plumb state edit")]
pub struct Edit {
    #[command(flatten)]
    consent: Consent,
}

impl Edit {
    pub async fn run(self, context: &Context) -> Outcome {
        self.consent.check_possible(context)?;
        let editor =
            context.environment().first(&["EDITOR", "VISUAL"]).and_then(shlex::split).unwrap_or_default();
        let (program, arguments) =
            editor.split_first().ok_or_else(|| exit::usage("no editor is set", "set EDITOR"))?;
        let draft = tempfile::Builder::new().prefix("plumb-state-").suffix(".json").tempfile();
        let mut draft =
            draft.map_err(|error| files::failure("make", Path::new("a temporary file"), &error))?;
        let (path, mut is_edited) = (draft.path().to_owned(), false);

        let edit = async |text: String, fault: Option<Diagnostic>| {
            match fault {
                None => {
                    std::fs::write(&path, &text).map_err(|error| files::failure("write", &path, &error))?
                }
                Some(fault) if !context.interactive => return Err(fault),
                Some(fault) => {
                    context.report(&fault);
                    terminal::ask("Press Enter to edit it again, or Ctrl-C to give up.").await?;
                }
            }
            let status = context.environment().command(program).args(arguments).arg(&path).status().await;
            if !status.map_err(|error| files::failure("run", Path::new(program), &error))?.success() {
                return Err(terminal::declined().note("the editor ended with a failure"));
            }
            let edited =
                plumb_base::text::read(&path).map_err(|error| files::failure("read", &path, &error))?;
            is_edited |= edited != text;
            Ok(edited)
        };
        let outcome =
            context.stack().await?.edit_as_text(edit, &Confirmation { context, consent: self.consent }).await;
        editing::conclude(outcome.map_err(|error| {
            draft.disable_cleanup(is_edited);
            if is_edited { error.note(format!("your text is kept in {}", path.display())) } else { error }
        })?)
    }
}
