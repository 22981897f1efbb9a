//! The questions of a run: after its preview, and again when it comes to something that the preview did not show.

use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::Diagnostic;
use plumb_core::step::Step;
use plumb_display::Display;
use plumb_plan::Approver;

use crate::terminal;

/// Asks until the answer is yes or no. An empty one is a no.
async fn confirm(question: &str, show_details: impl Fn()) -> Result<(), Diagnostic> {
    loop {
        terminal::tell("");
        match terminal::ask(&format!("{question} [yes/No/details]")).await?.to_lowercase().as_str() {
            "y" | "yes" => return Ok(()),
            "" | "n" | "no" => return Err(terminal::declined()),
            "d" | "details" => show_details(),
            _ => terminal::tell("Answer y, n or d."),
        }
    }
}

pub async fn confirm_preview(display: &Display) -> Result<(), Diagnostic> {
    let _pause = display.pause();
    confirm("Go ahead?", || display.show_details()).await
}

/// The person at the terminal.
pub struct User(pub Arc<Display>);

#[async_trait]
impl Approver for User {
    async fn approve(&self, step: &Step, deviation: &Diagnostic) -> bool {
        let _pause = self.0.pause();
        // What was typed while the update ran is no answer to a question that had not been asked.
        let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
        let warning = deviation.clone().with_severity(plumb_core::Severity::Warning);
        self.0.show_step(step, &warning, false);
        confirm("Do this too?", || self.0.show_step(step, &warning, true)).await.is_ok()
    }
}
