//! Getting a lock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use plumb_core::{CollectMap, Diagnostic};

use super::{Claim, HeldLock, Lock, Predecessor};
use crate::holder::{Holder, Liveness};
use crate::self_managed::StoredStack;
use crate::stack::WAIT_OR_CANCEL;
use crate::store::{Condition, Object};
use crate::{Result, codes};

/// How the name of each of Plumb's lock files ends.
const ENDING: &str = "plumb.json";
/// Stores give the time of a write in whole seconds.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);
/// How many races for the lock may be lost in a row.
const MAX_RACES: u32 = 20;
/// An attempt that took longer met an outage, and says nothing of the next one.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(5);

/// Lock files, by key.
type Locks = BTreeMap<String, Object>;

enum Attempt {
    Won(Vec<Predecessor>),
    /// Another lock came, or was renewed, while ours was being written.
    Raced,
    /// With a description of each lock that is in the way.
    Refused(Vec<String>),
}

struct Contender<'a> {
    stack: &'a StoredStack,
    holder: Holder,
    key: String,
    force: bool,
}

impl Lock {
    pub async fn acquire(stack: &StoredStack, claim: Claim) -> Result<Self> {
        // Only in a folder is a lock without an end: there, a dead holder can usually be proved so.
        let lease = stack.store().as_folder().is_none().then_some(stack.settings().lease);
        let (id, folder) = (uuid::Uuid::new_v4().simple().to_string(), stack.name().lock_folder());
        let (key, force) = (format!("{folder}/{id}.{ENDING}"), matches!(claim, Claim::Force));
        let contender = Contender { stack, holder: Holder::this_process(&id, lease), key, force };
        let (started, mut pause, mut races) = (Instant::now(), Duration::from_millis(50), 0_u32);
        // A stack is mostly free, so across a network the first attempt does not look before it writes.
        let mut is_hopeful = lease.is_some() && !force;
        let predecessors = loop {
            let began = Instant::now();
            let attempt = match std::mem::take(&mut is_hopeful) {
                true => contender.claim(Locks::new(), Vec::new()).await?,
                false => contender.attempt().await?,
            };
            match (attempt, &claim) {
                (Attempt::Won(predecessors), _) => break predecessors,
                (Attempt::Refused(locks), Claim::Wait(timeout)) if started.elapsed() >= *timeout => {
                    return Err(locked(locks));
                }
                (Attempt::Raced, _) if races == MAX_RACES => {
                    return Err(locked(vec![format!(
                        "{} keeps changing hands",
                        stack.store().locate(&folder)
                    )]));
                }
                (Attempt::Raced, _) => races += 1,
                (Attempt::Refused(_), _) => races = 0,
            }
            // Those who raced part only if their pauses differ by more than an attempt takes, however slow the store is.
            let spread = pause.max(began.elapsed().min(LONGEST_ATTEMPT) * races.min(4));
            tokio::time::sleep(spread.mul_f64(rand::random_range(0.2..1.0))).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        };
        let Contender { holder, key, .. } = contender;
        let held =
            HeldLock { id, stack: stack.clone(), key, holder: Some(holder).into(), lost: false.into() };
        Ok(Self::new(held, predecessors, lease))
    }
}

impl Contender<'_> {
    /// Of two who both write, at least one sees the other. It withdraws, and tries again.
    async fn attempt(&self) -> Result<Attempt> {
        let others = self.read(self.other_keys().await?).await?;
        let (mut predecessors, mut in_the_way) = (Vec::new(), Vec::new());
        for (key, lock) in &others {
            match self.judge(lock).await? {
                // Only force removes Pulumi's locks: they say too little to prove their holder dead.
                _ if self.force && !key.ends_with(ENDING) => {}
                Some(predecessor) => predecessors.push(predecessor),
                None => in_the_way.push(self.describe(key, lock)),
            }
        }
        if !in_the_way.is_empty() {
            return Ok(Attempt::Refused(in_the_way));
        }
        self.claim(others, predecessors).await
    }

    /// [`Self::take_from`], which withdraws our lock unless it has won.
    async fn claim(&self, judged: Locks, predecessors: Vec<Predecessor>) -> Result<Attempt> {
        let taken = self.take_from(judged).await;
        if let Ok(true) = taken {
            return Ok(Attempt::Won(predecessors));
        }
        taken.and(self.stack.store().delete_all(vec![self.key.clone()]).await).map(|()| Attempt::Raced)
    }

    /// Writes our lock, and only then removes those `judged` to be over, so that Pulumi is never let in.
    async fn take_from(&self, judged: Locks) -> Result<bool> {
        let (store, patience) = (self.stack.store(), self.stack.settings().patience);
        let written =
            store.put_surely(&self.key, self.holder.to_bytes(), Condition::Absent, patience).await?;
        let Some(version) = written else { return Ok(false) };
        let (keys, fencing) = futures::join!(
            self.other_keys(),
            store.prove_fencing(&self.key, self.holder.to_bytes(), &version)
        );
        let keys = fencing.and(keys)?;
        if !keys.iter().all(|key| judged.contains_key(key)) {
            return Ok(false);
        }
        let others = self.read(keys).await?;
        let was_judged = |(key, lock): (&String, &Object)| {
            judged.get(key).is_some_and(|judged| self.force || judged.version == lock.version)
        };
        if !others.iter().all(was_judged) {
            return Ok(false);
        }
        store.delete_all(others.into_keys().collect()).await.map(|()| true)
    }

    async fn other_keys(&self) -> Result<Vec<String>> {
        let folder = self.stack.name().lock_folder();
        let files = self.stack.store().children(&folder).await?.into_iter();
        Ok(files.map(|file| format!("{folder}/{}", file.name)).filter(|key| *key != self.key).collect())
    }

    async fn read(&self, keys: Vec<String>) -> Result<Locks> {
        let locks = self.stack.store().get_all(keys.clone()).await?;
        Ok(keys.into_iter().zip(locks).filter_map(|(key, lock)| Some((key, lock?))).collect_map())
    }

    /// What the holder of `lock` becomes, if it may be replaced.
    async fn judge(&self, lock: &Object) -> Result<Option<Predecessor>> {
        let holder = Holder::parse(&lock.bytes);
        let is_on_own_disk = self.stack.store().as_folder().is_some_and(|folder| folder.is_on_own_disk());
        let liveness = |holder: &Holder| holder.liveness(&self.holder, is_on_own_disk);
        Ok(match holder.as_ref().map_or(Liveness::Unknown, liveness) {
            Liveness::Dead => {
                holder.as_ref().and_then(Holder::id).map(|id| Predecessor::Dead { id: id.to_owned() })
            }
            _ if self.force => Some(Predecessor::Displaced),
            Liveness::Leased(lease) => {
                (self.age(lock).await? > lease.saturating_add(CLOCK_GRAIN)).then_some(Predecessor::Displaced)
            }
            Liveness::Unknown => None,
        })
    }

    /// By the store's own clock, so that no machine's clock matters.
    async fn age(&self, lock: &Object) -> Result<Duration> {
        let (store, key) = (self.stack.store(), format!(".pulumi/staging/{}", uuid::Uuid::new_v4()));
        store.overwrite(&key, "What time is it?").await?;
        let now = store.get(&key).await?.map_or(lock.modified, |probe| probe.modified);
        store.delete(&key).await?;
        Ok(now.duration_since(lock.modified).try_into().unwrap_or_default())
    }

    fn describe(&self, key: &str, lock: &Object) -> String {
        let holder = Holder::parse(&lock.bytes)
            .map_or("its content cannot be read".into(), |holder| holder.to_string());
        format!("{}: {holder}", self.stack.store().locate(key))
    }
}

/// The Automation API knows this error by its first words.
fn locked(locks: Vec<String>) -> Diagnostic {
    let message = format!("the stack is currently locked by {} lock(s)", locks.len());
    locks
        .into_iter()
        .fold(Diagnostic::error(codes::STACK_LOCKED, message), Diagnostic::note)
        .remedy(WAIT_OR_CANCEL)
}
