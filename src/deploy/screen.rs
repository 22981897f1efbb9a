//! Shows runs on the terminal, and asks their questions.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::{Diagnostic, Severity};
use plumb_display::{Display, Format, Settings, StackReport, StacksReport};
use plumb_engine::{Event, Events};
use plumb_state::StackName;
use plumb_workspace::{Question, Reviewer, Stack, StackOutcome, StacksOutcome};

use super::flags::{OutputFlags, RunFlags};
use crate::context::Context;
use crate::{env, logging, terminal};

pub struct Screen {
    displays: Mutex<BTreeMap<StackName, Arc<Display>>>,
    output: OutputFlags,
    format: Format,
    event_log: Mutex<Option<File>>,
    is_live: bool,
    all_on_stdout: bool,
    /// Somebody is there to answer.
    interactive: bool,
    /// They have not given their consent beforehand.
    asks: bool,
    /// It shows a run of many stacks.
    is_many: bool,
    /// Held during a question, since stacks that run side by side may each have one.
    asking: tokio::sync::Mutex<()>,
}

impl Screen {
    pub fn new(context: &Context, flags: &RunFlags, event_log: Option<File>, asks: bool) -> Self {
        Self {
            displays: Mutex::default(),
            output: flags.output.clone(),
            format: match flags.output.json {
                true if context.environment().is_on(env::STREAMING_JSON_PREVIEW) => Format::JsonEvents,
                true => Format::Json,
                false if flags.output.is_summary() => Format::Summary,
                false => Format::Text,
            },
            event_log: Mutex::new(event_log),
            is_live: context.is_live(),
            all_on_stdout: flags.automation.wants_diagnostics_on_stdout(),
            interactive: context.interactive,
            asks,
            is_many: false,
            asking: Default::default(),
        }
    }

    /// The same for many stacks, whose lines bear their names.
    pub fn for_many(self) -> Self {
        Self { is_many: true, is_live: false, ..self }
    }

    fn report(&self, all: &StacksOutcome) -> StacksReport {
        self.displays().iter().for_each(|display| display.flush());
        let report = |own: &StackOutcome| StackReport {
            name: own.stack.title(),
            result: own.ending.word(),
            reason: own.ending.reason().map(str::to_owned),
            needs: own.needs.clone(),
            report: self.display_of_run(own, all).map(|display| display.report()),
        };
        StacksReport(all.stacks.iter().map(report).collect())
    }

    fn display_of_run(&self, own: &StackOutcome, all: &StacksOutcome) -> Option<Arc<Display>> {
        own.outcome.as_ref().filter(|outcome| outcome.is_preview == all.is_preview)?;
        self.display(own.stack.name())
    }

    /// Ends a run of many stacks with a result for each. JSON is one line, unless it is all that the command prints.
    pub fn sum_up(&self, all: &StacksOutcome, is_only_preview: bool) -> Result<StacksReport, Diagnostic> {
        let report = self.report(all);
        let digest =
            |at: usize| self.display_of_run(&all.stacks[at], all).filter(|_| all.is_preview)?.digest();
        match self.format {
            Format::Text => report.print(),
            Format::Json if is_only_preview => terminal::print_json(&report.json(digest))?,
            _ => terminal::print(&report.json(digest).to_string())?,
        }
        Ok(report)
    }

    pub fn display(&self, stack: &StackName) -> Option<Arc<Display>> {
        self.displays.lock().get(stack).cloned()
    }

    fn displays(&self) -> Vec<Arc<Display>> {
        self.displays.lock().values().cloned().collect()
    }

    fn show_details(&self) {
        for (stack, display) in self.displays.lock().clone() {
            if self.is_many && !display.report().has_changes() {
                continue;
            } else if self.is_many {
                terminal::tell(&format!("\n{stack}"));
            }
            display.show_details();
        }
    }

    /// Writes what is left.
    pub fn close(&self) {
        self.displays().iter().for_each(|display| display.close());
        self.event_log.lock().take();
    }
}

#[async_trait]
impl Reviewer for Screen {
    fn prepare(&self, stack: &Stack, config: BTreeMap<String, String>) {
        let (project, output) = (stack.find_project().ok().flatten(), &self.output);
        let runtime = project.and_then(|project| project.runtime.as_ref());
        let settings = Settings {
            format: self.format,
            options: plumb_display::Options {
                diff: output.diff,
                show_secrets: output.show_secrets,
                show_sames: output.show_sames,
                show_urns: output.show_urns,
                suppress_outputs: output.suppress_outputs,
                debug: output.debug,
                runtime: runtime.map(|runtime| runtime.name.clone()).unwrap_or_default(),
            },
            project_dir: project.map(|project| project.root().to_owned()),
            live: self.is_live,
            all_on_stdout: self.all_on_stdout,
            event_log: self.event_log.lock().take(),
            config,
            stack: self.is_many.then(|| stack.title()),
        };
        if self.is_many && self.format == Format::Text {
            terminal::tell(&format!("Starting {}", stack.title()));
        }
        self.displays.lock().insert(stack.name().clone(), Arc::new(Display::start(settings)));
    }

    fn secrets(&self, stack: &StackName, known: &Events) {
        self.display(stack).iter().for_each(|display| display.mask_secrets_of(known));
        logging::mask_secrets_of(known);
    }

    fn event(&self, stack: &StackName, event: Event) {
        if let Some(display) = self.display(stack) {
            display.show(event);
        }
    }

    fn replay(&self, stack: &StackName, events: Vec<Event>) {
        if let Some(display) = self.display(stack) {
            events.into_iter().for_each(|event| display.show(event));
            display.flush();
        }
    }

    fn previewed(&self, all: &StacksOutcome) {
        if self.format == Format::Text {
            self.report(all).print();
        }
    }

    fn may_pause(&self) -> bool {
        self.asks
    }

    async fn confirm(&self, question: Question<'_>) -> Result<(), Diagnostic> {
        let _turn = self.asking.lock().await;
        let displays = self.displays();
        let _pauses: Vec<_> = displays.iter().map(|display| display.pause()).collect();
        match question {
            Question::Apply if !self.asks => Ok(()),
            Question::Apply => ask("Go ahead?", || self.show_details()).await,
            Question::Unpreviewed { stack, step, deviation } if self.interactive => {
                // What was typed while the update ran is no answer to a question that had not been asked.
                plumb_process::signals::discard_typed_input();
                let (display, warning) =
                    (self.display(stack), deviation.clone().with_severity(Severity::Warning));
                let show =
                    |in_full| display.iter().for_each(|display| display.show_step(step, &warning, in_full));
                show(false);
                let place = if self.is_many { format!(" in {stack}") } else { String::new() };
                ask(&format!("Do this too{place}?"), || show(true)).await
            }
            Question::Deferred(stack) if self.interactive => {
                plumb_process::signals::discard_typed_input();
                let show = || self.display(stack.name()).iter().for_each(|display| display.show_details());
                ask(&format!("{} was deferred, and deletes or replaces. Go ahead?", stack.title()), show)
                    .await
            }
            _ => Err(terminal::declined()),
        }
    }
}

/// Asks until the answer is yes or no. An empty one is a no.
async fn ask(question: &str, show_details: impl Fn()) -> Result<(), Diagnostic> {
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
