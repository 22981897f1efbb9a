use clap::Args;
use plumb_core::{Diagnostic, Snapshot};
use plumb_edit::Transfer;
use plumb_state::Session;

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::stack::{Revision, Stack};
use crate::{codes, editing};

/// Move resources, with their children, to another stack of the same backend
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state move --source dev --dest organization/network/dev vpc")]
pub struct Move {
    /// Names or URNs
    #[arg(required = true)]
    resources: Vec<String>,
    /// The stack that has them, in place of the selected one
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The stack that is to have them, in place of the selected one
    #[arg(long, value_name = "NAME", required_unless_present = "source")]
    dest: Option<String>,
    /// Move their parents too, with all their children
    #[arg(long)]
    include_parents: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Move {
    /// The destination is saved first. A move that is cut short then loses nothing, and can be run again.
    pub async fn run(self, context: &Context) -> Outcome {
        let source = context.stack_or(self.source.as_deref()).await?;
        let destination = context.stack_or(self.dest.as_deref()).await?;
        if source.name() == destination.name() {
            return Err(exit::usage(
                "the source and the destination are the same stack",
                "name another with --dest",
            )
            .into());
        }
        let key = destination.key().await?;
        let take_out = async |session: &mut Session| {
            let old = session.load(&context.keyring).await?;
            let update = source
                .update("edit", format!("moved {} to {}", self.resources.join(" "), destination.name()))?;
            let mut rest = None;
            let put_in = async |session: &mut Session| {
                let present = session.load(&context.keyring).await?;
                session.set_key(key);
                let (left, revision) = self.plan([&source, &destination], [&old, &present]).await?;
                rest = Some(left);
                Ok(Some(revision))
            };
            destination.change(put_in).await?;
            Ok(rest.map(|snapshot| Revision { snapshot, update }))
        };
        source.change(take_out).await
    }

    /// Gives what is left of the source, and the destination's revision, once the user agrees.
    async fn plan(
        &self,
        stacks: [&Stack<'_>; 2],
        states: [&Snapshot; 2],
    ) -> Result<(Snapshot, Revision), Exit> {
        let ([source, destination], context) = (stacks, stacks[0].context);
        states.into_iter().try_for_each(Snapshot::verify)?;
        let request = Transfer {
            urns: &editing::resolve_all(states[0], &self.resources)?,
            include_parents: self.include_parents,
            stack: destination.name().stack(),
            project: destination.project_name()?,
        };
        let moved = plumb_edit::transfer(states[0], states[1], request)?;
        for ((stack, old), new) in stacks.into_iter().zip(states).zip([&moved.source, &moved.destination]) {
            new.verify()?;
            editing::preview(stack, old, new)?;
        }
        for (dependent, dependency) in &moved.severed {
            let message =
                format!("its dependency on {dependency} is dropped, as they will be in different stacks");
            let remedy = "pass what it needs through a stack reference or config";
            context.report(
                &Diagnostic::warning(codes::SEVERED_DEPENDENCY, message).on(dependent).remedy(remedy),
            );
        }
        self.consent
            .obtain(context, "Move them? Their code must move too, before either stack's next update.")
            .await?;
        editing::tell_way_back(source).await?;
        editing::tell_way_back(destination).await?;
        let update = destination
            .update("edit", format!("moved {} from {}", self.resources.join(" "), source.name()))?;
        Ok((moved.source, Revision { snapshot: moved.destination, update }))
    }
}
