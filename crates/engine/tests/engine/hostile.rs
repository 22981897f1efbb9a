//! Random histories on the cloud of `wild`, with every option. `PLUMB_TEST_SEEDS` sets how many.

use std::collections::{BTreeSet, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use plumb_core::deletes::owns_object;
use plumb_core::snapshot::OperationKind;
use plumb_core::step::Op;
use plumb_core::{Resource, Snapshot, Status, Value, codes, props};
use plumb_engine::deployment::{RunStatus, Settlement};
use plumb_engine::monitor::Registration;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::histories::seeds;
use crate::program::{Listing, Spec};
use crate::stack::{Crash, Report, Stack};
use crate::wild::{Key, Object, key, kind, place, wild, wild_provider};

const KINDS: [&str; 5] = ["Plain", "Upsert", "Scoped", "Opaque", "Constant"];
const CANARY: &str = "canary-7Qx9Zr";
/// What the canary shows of itself in the cloud's base64.
const ENCODED_CANARY: &str = "YW5hcnktN1F4OVpy";

/// Histories that reach what the first few do not: a late adoption, a secret sent by a failed update, a retained twin,
/// namesakes in two regions, and a retry with other inputs.
const RARE: [u64; 5] = [429, 858, 22020, 22032, 25952];

fn pick<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

fn plain_key(name: &str) -> Key {
    (String::new(), "Plain".into(), name.into())
}

/// Its resources take their names from a small stock, so that one often has what another had a run before.
fn random_program(rng: &mut StdRng, kinds: [&str; 2]) -> Vec<Spec> {
    let region = if rng.random_bool(0.85) { "east" } else { "west" };
    let mut specs = vec![wild_provider("p").set("region", region)];
    let (mut taken, mut names) = (HashSet::new(), Vec::new());
    for (position, name) in ["a", "b", "c", "d", "e"].into_iter().enumerate() {
        let kind = kinds[position % 2];
        let (own, bucket, is_regional) =
            (pick(rng, &["xx1", "xx2", "xx3", ""]), pick(rng, &["blue", "green"]), rng.random_bool(0.2));
        let is_fixed = !own.is_empty() || kind == "Constant";
        if rng.random_bool(0.3)
            || is_fixed && !taken.insert((kind, own, (kind == "Scoped").then_some(bucket), is_regional))
        {
            continue;
        }
        let (name, former) = match name {
            "a" if rng.random() => ("a2", "a"),
            "a" => ("a", "a2"),
            _ => (name, name),
        };
        let mut spec = wild(kind, name).was_called(former).set("value", pick(rng, &["1", "2"]));
        spec = spec.set(
            "zones",
            pick(rng, &[&json!(["c", "a"]), &json!(["c", "a"]), &json!(["c", "a", "b"])]).clone(),
        );
        spec = match kind {
            "Constant" => spec.set("path", format!("/{own}")),
            _ if is_fixed => spec.set("name", own),
            _ => spec,
        };
        spec = if kind == "Scoped" { spec.set("bucket", bucket) } else { spec };
        spec = if is_regional { spec.provider("p") } else { spec };
        spec = if rng.random_bool(0.4) { spec.delete_first() } else { spec };
        spec = if rng.random_bool(0.3) { spec.set("password", Value::secret(CANARY)) } else { spec };
        let (protect, retain) = (rng.random_bool(0.04), rng.random_bool(0.06));
        spec =
            spec.with(|options| (options.protect, options.retain_on_delete) = (Some(protect), Some(retain)));
        if let Some(&other) = names.choose(rng) {
            spec = match rng.random_range(0..6) {
                0 => spec.id_of("needs", other),
                1 => spec.depends_on(other),
                2 | 3 => spec.within(other),
                _ => spec,
            };
        }
        names.push(name);
        specs.push(spec);
    }
    if rng.random_bool(0.4) {
        specs.push(wild("Opaque", "owner").set("zone", pick(rng, &["1", "1", "2"])));
        specs.extend(
            rng.random_bool(0.8)
                .then(|| wild("Plain", "inner").id_of("owner", "owner").deleted_with("owner")),
        );
    }
    if rng.random_bool(0.3) {
        let read = wild("Plain", "seen").get("theirs");
        specs.push(names.choose(rng).map_or(read.clone(), |other| read.depends_on(other)));
        specs.push(wild("Opaque", "reader").output_of("value", "seen"));
    }
    if rng.random_bool(0.1) {
        specs.push(
            wild("Plain", "taken")
                .set("name", "legacy")
                .with(|options| options.import_id = Some("legacy".into())),
        );
    }
    specs
}

fn key_of(snapshot: &Snapshot, entry: &Resource) -> Key {
    let provider = snapshot.resources.iter().find(|other| {
        other.urn.is_provider() && Some(other.id_str()) == entry.provider.as_ref().map(|own| &*own.id)
    });
    key(
        &place(&provider.expect("every entry keeps its provider").inputs),
        &entry.urn,
        entry.id_str(),
        &entry.inputs,
    )
}

/// Whether `object` is what the pending create `pending` would have made.
fn is_made_by(snapshot: &Snapshot, pending: &Resource, (own, object): (&Key, &Object)) -> bool {
    let name = object.values.get("name");
    name == pending.inputs.get("name")
        && *own == key_of(snapshot, &Resource { id: Some(object.id.clone()), ..pending.clone() })
}

struct History {
    stack: Stack,
    /// The objects that the stack has been told to leave behind, and those that were there before it.
    released: BTreeSet<Key>,
    /// The objects at the start of the run.
    existed: BTreeSet<Key>,
    /// What each run was given and did, for the message of a failure.
    log: String,
}

impl History {
    fn new() -> Self {
        let stack = Stack::default();
        for name in ["theirs", "legacy"] {
            let object =
                Object { id: name.into(), values: props! { "name": name, "value": "precious" }, lags: false };
            stack.cloud.0.lock().wild.all.insert(plain_key(name), object);
        }
        let released = [plain_key("theirs"), plain_key("legacy")].into();
        Self { stack, released, existed: BTreeSet::new(), log: String::new() }
    }

    fn objects(&self) -> Vec<(Key, Object)> {
        self.stack.cloud.0.lock().wild.all.clone().into_iter().collect()
    }

    fn entries(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.stack.snapshot.resources.iter().filter(|entry| owns_object(entry))
    }

    fn unmanaged(&self) -> Vec<(Key, Object)> {
        let managed: BTreeSet<_> = self.entries().map(|entry| key_of(&self.stack.snapshot, entry)).collect();
        self.objects().into_iter().filter(|(key, _)| !managed.contains(key)).collect()
    }

    fn before_run(&mut self) -> Snapshot {
        self.existed = self.stack.cloud.0.lock().wild.all.keys().cloned().collect();
        self.stack.snapshot.clone()
    }

    /// `program` is absent in a destroy or a refresh.
    fn check(&mut self, before: &Snapshot, program: Option<&[Spec]>, report: &Report) -> Result<(), String> {
        let after = self.stack.snapshot.clone();
        let existed = std::mem::take(&mut self.existed);
        let deleted = std::mem::take(&mut self.stack.cloud.0.lock().wild.deleted);
        let exists = |key: &Key| self.stack.cloud.0.lock().wild.all.contains_key(key);
        let spec_of = |entry: &Resource| {
            program?.iter().find(|spec| {
                spec.registration.name[..1] == entry.urn.name()[..1]
                    && spec.registration.type_token == entry.urn.type_token()
            })
        };
        let is_retained = |old: &Resource| {
            let mut successors = before
                .resources
                .iter()
                .chain(&after.resources)
                .chain(before.pending.iter().map(|pending| &pending.resource));
            successors.any(|other| other.urn.name()[..1] == old.urn.name()[..1] && other.retain_on_delete)
                || spec_of(old).is_some_and(|spec| spec.registration.options.retain_on_delete == Some(true))
        };
        let require = |holds: bool, fault: String| if holds { Ok(()) } else { Err(fault) };
        let internal = report
            .diagnostics
            .iter()
            .find(|said| [codes::INTERNAL, codes::BROKEN_JOURNAL].contains(&said.code));
        require(internal.is_none(), format!("{internal:?}"))?;

        for old in before.resources.iter().filter(|old| owns_object(old)) {
            let (key, spec) = (key_of(before, old), spec_of(old));
            if is_retained(old) {
                self.released.insert(key.clone());
            }
            let is_own = |step: &&Arc<plumb_core::step::Step>| {
                step.old
                    .as_ref()
                    .is_some_and(|own| own.id == old.id && own.urn.name()[..1] == old.urn.name()[..1])
            };
            let is_replaced = old.status == Status::Condemned
                || report.started.iter().filter(is_own).any(|step| step.replacement.is_some());
            let is_owner_gone = old.deleted_with.is_some()
                && deleted.iter().any(|gone| Some(gone.2.as_str()) == old.inputs["owner"].as_str());
            let has_twin = before
                .resources
                .iter()
                .filter(|other| !Arc::ptr_eq(other, old))
                .any(|other| owns_object(other) && key_of(before, other) == key);
            // A replacement under an alias, once its create is settled, has left the resource under both names.
            let has_successor =
                before.resources.iter().chain(before.pending.iter().map(|pending| &pending.resource)).any(
                    |other| {
                        other.urn != old.urn
                            && other.urn.name()[..1] == old.urn.name()[..1]
                            && other.status == Status::Live
                    },
                );
            require(
                !deleted.contains(&key)
                    || spec.is_none()
                    || is_replaced
                    || is_owner_gone
                    || has_twin
                    || has_successor,
                format!("{key:?} is still wanted, and was deleted"),
            )?;
        }
        for pending in before.pending.iter().filter(|pending| is_retained(&pending.resource)) {
            let made = self
                .unmanaged()
                .into_iter()
                .filter(|(key, object)| is_made_by(before, &pending.resource, (key, object)));
            self.released.extend(made.map(|(key, _)| key).filter(|_| !after.pending.contains(pending)));
        }
        for entry in self.entries().filter(|entry| entry.status == Status::Live && !entry.notes.unverified) {
            let is_pending = after
                .pending
                .iter()
                .any(|pending| pending.kind == OperationKind::Deleting && pending.resource.id == entry.id);
            let key = key_of(&after, entry);
            require(
                exists(&key) || is_pending || !deleted.contains(&key),
                format!("{key:?} was deleted, and {} still has it", entry.urn),
            )?;
        }
        for step in report.steps.iter().filter(|step| {
            matches!(step.op, Op::Delete | Op::DeleteReplaced) && !step.retained && !report.crashed
        }) {
            let old = step.old.as_ref().unwrap();
            let key = before
                .resources
                .iter()
                .any(|entry| entry.as_provider_ref() == old.provider && owns_object(old))
                .then(|| key_of(before, old));
            require(
                key.iter().all(|key| !exists(key) || deleted.contains(key) || !existed.contains(key)),
                format!("{key:?} is reported as deleted, and is there"),
            )?;
        }
        let mut doubts: Vec<_> =
            after.pending.iter().filter(|pending| pending.kind == OperationKind::Creating).collect();
        for (key, object) in self.unmanaged().iter().filter(|(key, _)| !self.released.contains(key)) {
            let doubt =
                doubts.iter().position(|pending| is_made_by(&after, &pending.resource, (key, object)));
            doubts.remove(doubt.ok_or(format!("{key:?} is neither in the state nor in doubt"))?);
        }
        self.disown_secrets();
        require(exists(&plain_key("theirs")), "an object that was only read was deleted".into())?;
        let is_blanked = |(_, object): &(Key, Object)| object.values.get("value").is_some_and(Value::is_null);
        require(!self.objects().iter().any(is_blanked), "a read that was not made gave a null".into())?;
        let shown = format!("{after:?} {:?} {:?}", report.diagnostics, report.steps);
        require(
            !shown.contains(CANARY) && !shown.contains(ENCODED_CANARY),
            format!("a secret shows in {shown}"),
        )
    }

    /// A secret is no longer the stack's once no entry of its object knows of it: when the object is left
    /// behind, or when it was another resource's upsert that wrote it.
    fn disown_secrets(&self) {
        let after = &self.stack.snapshot;
        let entries = || after.resources.iter().chain(after.pending.iter().map(|pending| &pending.resource));
        let is_known = |key: &Key| {
            let knows = |entry: &Resource| {
                entry.inputs.contains_key("password") || !entry.additional_secret_outputs.is_empty()
            };
            entries()
                .any(|entry| entry.inputs.get("name").and_then(Value::as_str) == Some(&key.2) && knows(entry))
        };
        let left = self.unmanaged().into_iter().map(|(key, _)| key).filter(|key| self.released.contains(key));
        let overwritten =
            self.objects().into_iter().map(|(key, _)| key).filter(|key| key.1 == "Upsert" && !is_known(key));
        for key in left.chain(overwritten) {
            self.stack
                .cloud
                .0
                .lock()
                .wild
                .all
                .entry(key)
                .and_modify(|left| drop(left.values.remove("password")));
        }
    }

    /// Looks in the cloud as a user would, and tells the engine what became of each pending create.
    fn settle(&mut self) -> Result<(), String> {
        while let Some(pending) =
            self.stack.snapshot.pending.iter().find(|pending| pending.kind == OperationKind::Creating)
        {
            let (urn, snapshot) = (pending.resource.urn.clone(), self.stack.snapshot.clone());
            let mut made = self.unmanaged();
            made.retain(|(key, object)| is_made_by(&snapshot, &pending.resource, (key, object)));
            // What was left behind earlier may bear the same name.
            let made = made.into_iter().find(|(key, _)| key.1 != "Opaque" || !self.released.contains(key));
            // Neither can be read by its id alone, so the user removes it.
            let id = made.filter(|(key, _)| {
                matches!(kind(&urn), "Opaque" | "Plain" | "Upsert")
                    || self.stack.cloud.0.lock().wild.all.remove(key).is_none()
            });
            if id.is_none() {
                self.stack.snapshot.pending.retain(|other| {
                    !Arc::ptr_eq(
                        &other.resource,
                        &snapshot
                            .pending
                            .iter()
                            .find(|own| own.resource.urn == urn && own.kind == OperationKind::Creating)
                            .unwrap()
                            .resource,
                    )
                });
                continue;
            }
            let settlement = Settlement { urn, id: id.map(|(_, object)| object.id) };
            let report = self.stack.flags(|flags| flags.settlements = vec![settlement]).refresh();
            if report.status != RunStatus::Succeeded {
                return Err(format!("{:#?}", report.diagnostics));
            }
        }
        self.disown_secrets();
        Ok(())
    }

    fn calm_down(&self, chance: Option<StdRng>) {
        let objects = &mut self.stack.cloud.0.lock().wild;
        objects.all.values_mut().for_each(|object| object.lags &= chance.is_some());
        objects.chance = chance;
    }

    fn turn(&mut self, rng: &mut StdRng, kinds: [&str; 2]) -> Result<(), String> {
        if rng.random_bool(0.4) {
            self.calm_down(None);
            self.settle()?;
        }
        self.calm_down(rng.random_bool(0.6).then(|| StdRng::seed_from_u64(rng.random())));
        let next = &mut self.stack.next;
        next.crash = rng
            .random_bool(0.25)
            .then(|| Crash { at_record: rng.random_range(0..24), loses_unsynced: rng.random() });
        next.parallel = Some(rng.random_range(1..5));
        (next.options.continue_on_error, next.options.refresh) =
            (rng.random_bool(0.4), rng.random_bool(0.15));
        let named = vec![format!("**::{}", pick(rng, &["b", "c", "d", "owner", "inner", "reader"]))];
        match rng.random_range(0..10) {
            0 => (next.options.targets, next.options.target_dependents) = (named, rng.random()),
            1 => (next.options.excludes, next.options.exclude_dependents) = (named, rng.random()),
            _ => {}
        }
        let (before, program) = (self.before_run(), random_program(rng, kinds));
        let options = &self.stack.next.options;
        self.log += &format!(
            "\n{:?} targets {:?} excludes {:?} refresh {}\n",
            self.stack.next.crash, options.targets, options.excludes, options.refresh
        );
        let (report, program) = match rng.random_range(0..12) {
            0 => (self.stack.destroy(), None),
            1 => (self.stack.refresh(), None),
            _ => (
                self.stack.up(Listing {
                    specs: program.clone(),
                    throws: rng.random_bool(0.05),
                    prelude: None,
                }),
                Some(&program[..]),
            ),
        };
        let specs = program.into_iter().flatten().map(|spec| {
            let Registration { name, inputs, options, .. } = &spec.registration;
            let retain = if options.retain_on_delete == Some(true) { "retained" } else { "" };
            format!("  wants {name} {inputs:?} {retain}\n")
        });
        let said = report.diagnostics.iter().map(|said| {
            format!("  said {:?}: {said} {:?}\n", said.urn.as_ref().map(|urn| urn.name()), said.notes)
        });
        let entries = self
            .stack
            .snapshot
            .resources
            .iter()
            .chain(self.stack.snapshot.pending.iter().map(|pending| &pending.resource));
        let entries = entries.filter(|entry| entry.has_object()).map(|entry| {
            format!(
                "  has {} {:?} under {} {:?} {:?} {:?}\n",
                entry.urn.name(),
                entry.id,
                entry.provider.as_ref().map_or("", |provider| provider.urn.name()),
                entry.status,
                entry.inputs,
                entry.notes
            )
        });
        self.log += &specs
            .chain([format!("  did {:?}\n", report.calls)])
            .chain(said)
            .chain(entries)
            .collect::<String>();
        self.check(&before, program, &report)
    }

    /// Once the doubts are settled, a destroy leaves only what was released.
    fn clear(&mut self) -> Result<(), String> {
        self.calm_down(None);
        self.settle()?;
        let before = self.before_run();
        // A retained resource may be the twin of one that goes. The user lets that go.
        self.stack.configure("plumb:sharedIds", "warn");
        let report = self.stack.flags(|flags| flags.ignore_protect = true).destroy();
        self.check(&before, None, &report)?;
        let is_clean = report.status == RunStatus::Succeeded && self.stack.snapshot == Snapshot::default();
        if is_clean {
            Ok(())
        } else {
            Err(format!("the destroy has left something: {:#?}", report.diagnostics))
        }
    }
}

#[test]
fn nothing_is_lost_wrongly_deleted_or_leaked_in_a_hostile_cloud() {
    let faults = seeds(60).chain(RARE).filter_map(|seed| {
        let (rng, mut history) = (&mut StdRng::seed_from_u64(seed), History::new());
        let kinds = [pick(rng, &KINDS), pick(rng, &KINDS)];
        let live = AssertUnwindSafe(|| {
            (0..6).try_for_each(|turn| {
                history.turn(rng, kinds).map_err(|fault| format!("turn {turn}: {fault}"))
            })?;
            history.clear()
        });
        let fault = catch_unwind(live).unwrap_or(Err("it has panicked".into())).err()?;
        Some(format!("seed {seed}, {kinds:?}, {fault}\n{}", history.log))
    });
    let faults: Vec<_> = faults.take(40).collect();
    let first_lines: Vec<_> = faults
        .iter()
        .map(|fault| fault.lines().next().unwrap().chars().take(200).collect::<String>())
        .collect();
    assert!(faults.is_empty(), "{}\n\n{}", first_lines.join("\n"), faults[0]);
}
