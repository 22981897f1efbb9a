//! What is in flight, and what the preview said is still to come.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use plumb_core::step::{Op, Step};
use plumb_core::{Role, Urn};
use plumb_engine::Event;

use crate::context::Context;
use crate::report::Report;
use crate::review::{self, subject};
use crate::text::{Line, Tone, prose};

/// How a step that acts on an object is told.
#[derive(Clone, Copy)]
pub struct Words {
    pub tone: Tone,
    pub sign: &'static str,
    pub verb: &'static str,
    pub doing: &'static str,
    pub done: &'static str,
}

/// Nothing for a step that only looks or marks, and for a default provider.
pub fn words(step: &Step) -> Option<Words> {
    let (tone, sign, verb, doing, done) = match step.op {
        _ if step.urn.is_default_provider() => return None,
        Op::Create | Op::CreateReplacement => (Tone::Add, " +", "create", "creating", "created"),
        Op::Update => (Tone::Change, " ~", "update", "updating", "updated"),
        Op::Delete | Op::DeleteReplaced if review::is_retained(step) => {
            (Tone::Hint, " *", "keep", "keeping", "kept")
        }
        Op::Delete | Op::DeleteReplaced => (Tone::Remove, " -", "delete", "deleting", "deleted"),
        Op::Import | Op::ImportReplacement => (Tone::Add, " <", "import", "importing", "imported"),
        _ => return None,
    };
    Some(Words { tone, sign, verb, doing, done })
}

impl Words {
    pub fn line(&self, step: &Step, word: &str, context: &Context) -> Line {
        let which = match step.op {
            Op::CreateReplacement | Op::ImportReplacement => "  [new]",
            Op::DeleteReplaced => "  [old]",
            _ => "",
        };
        let (sign, word) = (Line::new(self.tone, self.sign), Line::new(self.tone, format!("{word:9}")));
        step_line(sign, word, step, context).with(Tone::Replace, which)
    }
}

pub fn step_line(sign: Line, word: Line, step: &Step, context: &Context) -> Line {
    sign.plain(" ").then(word).plain(" ").then(review::title(step, context)).indented(2)
}

/// Whether the step can take time. Those of components and providers end as they start.
pub fn calls_provider(step: &Step) -> bool {
    !step.urn.is_provider() && subject(step).is_some_and(|resource| resource.role != Role::Component)
}

/// A resource has at most one of each in flight: its old object may be deleted while its new one is made.
type Key = (Urn, bool);

fn key(step: &Step) -> Key {
    (step.urn.clone(), matches!(step.op, Op::Delete | Op::DeleteReplaced))
}

pub struct Task {
    pub urn: Urn,
    pub tone: Tone,
    pub sign: &'static str,
    pub doing: &'static str,
    pub since: Duration,
    pub status: Option<String>,
    /// Of a step that has not started: the planned steps that must end first.
    after: Vec<Key>,
}

/// Tasks in the order of their arrival, to be found by key.
#[derive(Default)]
struct Queue {
    tasks: BTreeMap<usize, Task>,
    positions: HashMap<Key, usize>,
    arrivals: usize,
}

impl Queue {
    fn push(&mut self, key: Key, task: Task) {
        self.remove(&key);
        self.arrivals += 1;
        self.positions.insert(key, self.arrivals);
        self.tasks.insert(self.arrivals, task);
    }

    fn remove(&mut self, key: &Key) -> Option<Task> {
        self.tasks.remove(&self.positions.remove(key)?)
    }
}

#[derive(Default)]
pub struct Progress {
    /// When the run began, until it has ended.
    pub began: Option<Duration>,
    pub is_preview: bool,
    pub is_stopping: bool,
    /// How many resources have been looked at or changed.
    pub seen: usize,
    pub done: usize,
    pub failed: usize,
    /// The bytes received and expected, by plugin.
    pub downloads: BTreeMap<String, (u64, Option<u64>)>,
    pub parents: HashMap<Urn, Urn>,
    running: Queue,
    planned: Queue,
}

impl Progress {
    pub fn start(&mut self, preview: Option<&Report>, now: Duration) {
        *self = Self { began: Some(now), ..Self::default() };
        let steps = preview.iter().flat_map(|report| &report.steps);
        let steps: Vec<_> = steps.filter(|step| calls_provider(step) && words(step).is_some()).collect();
        let mut waits = waits(&steps);
        for step in steps {
            self.note_parent(step);
            if let Some(Words { tone, sign, verb, .. }) = words(step) {
                let (urn, after) = (step.urn.clone(), waits.remove(&key(step)).unwrap_or_default());
                self.planned
                    .push(key(step), Task { urn, tone, sign, doing: verb, since: now, status: None, after });
            }
        }
    }

    fn note_parent(&mut self, step: &Step) {
        let parent = subject(step).and_then(|resource| resource.parent.as_ref());
        if let Some(parent) = parent.filter(|parent| !parent.is_root_stack()) {
            self.parents.insert(step.urn.clone(), parent.clone());
        }
    }

    /// Returns how long the step took, if the event ends one.
    pub fn observe(&mut self, event: &Event, now: Duration) -> Duration {
        match event {
            Event::Started { preview, .. } => self.is_preview = *preview,
            Event::StepStarted(step) => self.step_started(step, now),
            Event::StepFinished(step) | Event::StepFailed(step) => {
                let has_failed = matches!(event, Event::StepFailed(_));
                self.failed += usize::from(has_failed);
                self.done += usize::from(!has_failed && calls_provider(step) && words(step).is_some());
                self.seen += usize::from(step.counts_as().is_some());
                // The marker of a replacement ends while its parts may not have.
                if step.op != Op::Replace {
                    self.drop_planned(step);
                    let task = self.running.remove(&key(step));
                    return task.map_or(Duration::ZERO, |task| now.saturating_sub(task.since));
                }
            }
            Event::Status { urn, message } => {
                let position =
                    [false, true].iter().find_map(|&old| self.running.positions.get(&(urn.clone(), old)));
                if let Some(task) = position.and_then(|position| self.running.tasks.get_mut(position)) {
                    task.status = prose(message).find(|line| !line.is_empty());
                }
            }
            Event::Download { name, done: true, .. } => drop(self.downloads.remove(name)),
            Event::Download { name, received, total, .. } => {
                self.downloads.insert(name.clone(), (*received, *total));
            }
            Event::Stopping => self.is_stopping = true,
            Event::Finished(_) => {
                (self.began, self.running) = (None, Queue::default());
                self.downloads.clear();
            }
            _ => {}
        }
        Duration::ZERO
    }

    fn step_started(&mut self, step: &Step, now: Duration) {
        self.note_parent(step);
        let (tone, sign, doing) = match (words(step), step.op) {
            _ if !calls_provider(step) => return,
            (Some(words), _) if self.is_preview => (words.tone, words.sign, "checking"),
            (Some(words), _) => (words.tone, words.sign, words.doing),
            (None, Op::Refresh | Op::Read | Op::ReadReplacement) => (Tone::Hint, " >", "reading"),
            (None, _) => return,
        };
        self.drop_planned(step);
        let task =
            Task { urn: step.urn.clone(), tone, sign, doing, since: now, status: None, after: Vec::new() };
        self.running.push(key(step), task);
    }

    fn drop_planned(&mut self, step: &Step) {
        if step.op != Op::Refresh {
            self.planned.remove(&key(step));
        }
        // Once values are known, a previewed replacement or delete may turn out not to be needed.
        if matches!(step.op, Op::Same | Op::Update) && step.old.is_some() {
            self.planned.remove(&(step.urn.clone(), true));
        }
    }

    /// The oldest first.
    pub fn running(&self) -> impl ExactSizeIterator<Item = &Task> {
        self.running.tasks.values()
    }

    pub fn waiting(&self) -> impl ExactSizeIterator<Item = &Task> {
        self.planned.tasks.values()
    }

    pub fn not_started(&self) -> usize {
        self.planned.tasks.len()
    }

    /// The resources whose steps `task` still waits for.
    pub fn blockers<'a>(&self, task: &'a Task) -> Vec<&'a Urn> {
        let is_open =
            |key: &&Key| self.running.positions.contains_key(key) || self.planned.positions.contains_key(key);
        task.after.iter().filter(is_open).map(|(urn, _)| urn).collect()
    }
}

/// A resource is made after what it depends on, and deleted after what depends on it.
fn waits(steps: &[&Arc<Step>]) -> HashMap<Key, Vec<Key>> {
    let mut waits: HashMap<Key, Vec<Key>> = HashMap::new();
    for step in steps {
        let own = key(step);
        if own.1 {
            for needed in step.old.iter().flat_map(|old| old.edges()) {
                waits.entry((needed.clone(), true)).or_default().push(own.clone());
            }
        } else {
            let needed = step.new.iter().flat_map(|new| new.edges()).map(|urn| (urn.clone(), false));
            waits.entry(own).or_default().extend(needed);
        }
    }
    for keys in waits.values_mut() {
        keys.sort();
        keys.dedup();
    }
    waits
}
