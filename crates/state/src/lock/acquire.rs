//! Getting a lock.

use std::time::{Duration, Instant};

use plumb_core::Diagnostic;

use super::holder::{Holder, Standing};
use super::{Claim, Lock, Predecessor, Tenure};
use crate::store::{Condition, Object, Version};
use crate::{Result, Stack, codes};

const OURS: &str = "plumb.json";
/// Stores give the time of a write in whole seconds.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);
/// How many races for the lock may be lost in a row.
const MAX_RACES: u32 = 20;

enum Attempt {
    Won(Option<Predecessor>),
    /// The lock changed hands while we looked at it.
    Raced,
    /// With a description of each lock that is in the way.
    Refused(Vec<String>),
}

struct Contender<'a> {
    stack: &'a Stack,
    holder: Holder,
    key: String,
    force: bool,
}

impl Lock {
    pub async fn acquire(stack: &Stack, claim: Claim) -> Result<Self> {
        // Only in a folder is a lock without an end: there, a dead holder can usually be proved so.
        let lease = stack.store().as_folder().is_none().then_some(stack.settings().lease);
        let (id, key) =
            (uuid::Uuid::new_v4().simple().to_string(), format!("{}/{OURS}", stack.name().lock_folder()));
        let force = matches!(claim, Claim::Force);
        let contender = Contender { stack, holder: Holder::this_process(&id, lease), key, force };
        let (started, mut pause, mut races) = (Instant::now(), Duration::from_millis(50), 0);
        let predecessor = loop {
            match (contender.attempt().await?, &claim) {
                (Attempt::Won(predecessor), _) => break predecessor,
                (Attempt::Refused(locks), Claim::Wait(timeout)) if started.elapsed() >= *timeout => {
                    return Err(locked(locks));
                }
                (Attempt::Raced, _) if races == MAX_RACES => {
                    return Err(locked(vec![format!(
                        "{} keeps changing hands",
                        stack.store().locate(&contender.key)
                    )]));
                }
                (Attempt::Raced, _) => races += 1,
                (Attempt::Refused(_), _) => races = 0,
            }
            tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        };
        let Contender { holder, key, .. } = contender;
        let held = Some(holder).into();
        Ok(Self::new(Tenure { id, stack: stack.clone(), key, held, lost: false.into() }, predecessor, lease))
    }
}

impl Contender<'_> {
    async fn attempt(&self) -> Result<Attempt> {
        let store = self.stack.store();
        let (current, foreign) = futures::try_join!(store.get(&self.key), self.foreign_locks())?;
        if !foreign.is_empty() {
            return Ok(Attempt::Refused(foreign));
        }
        let predecessor = match &current {
            None => None,
            Some(current) => match self.judge(current).await? {
                None => return Ok(Attempt::Refused(vec![self.describe(&self.key, current)])),
                predecessor => predecessor,
            },
        };
        let condition =
            current.as_ref().map_or(Condition::Absent, |current| Condition::Unchanged(&current.version));
        let patience = self.stack.settings().patience;
        let Some(version) = store.put_surely(&self.key, self.holder.to_bytes(), condition, patience).await?
        else {
            return Ok(Attempt::Raced);
        };
        let checks = futures::try_join!(self.foreign_locks(), self.prove_fencing(&version));
        if checks.as_ref().is_ok_and(|(foreign, ())| foreign.is_empty()) {
            return Ok(Attempt::Won(predecessor));
        }
        // A predecessor's lock goes back, since its journal is still to be folded.
        let undone = match current {
            Some(current) => {
                store.put(&self.key, current.bytes, Condition::Unchanged(&version)).await.map(drop)
            }
            None => store.delete(&self.key).await,
        };
        let (foreign, ()) = checks?;
        undone.map(|()| Attempt::Refused(foreign))
    }

    /// What the holder of `lock` becomes, if it may be replaced.
    async fn judge(&self, lock: &Object) -> Result<Option<Predecessor>> {
        let holder = Holder::parse(&lock.bytes);
        let is_on_own_disk = self.stack.store().as_folder().is_some_and(|folder| folder.is_on_own_disk());
        let standing = |holder: &Holder| holder.standing(&self.holder, is_on_own_disk);
        Ok(match holder.as_ref().map_or(Standing::Held, standing) {
            Standing::Dead => {
                holder.as_ref().and_then(Holder::id).map(|id| Predecessor::Dead { id: id.to_owned() })
            }
            _ if self.force => Some(Predecessor::Displaced),
            Standing::Leased(lease) => {
                (self.age(lock).await? > lease.saturating_add(CLOCK_GRAIN)).then_some(Predecessor::Displaced)
            }
            Standing::Held => None,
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

    /// Describes Pulumi's locks. Only force removes them: they say too little to prove their holder dead.
    async fn foreign_locks(&self) -> Result<Vec<String>> {
        let (store, folder) = (self.stack.store(), self.stack.name().lock_folder());
        let files = store.children(&folder).await?.into_iter().filter(|file| file.name != OURS);
        let keys: Vec<_> = files.map(|file| format!("{folder}/{}", file.name)).collect();
        if self.force {
            return store.delete_all(keys).await.map(|()| Vec::new());
        }
        let locks = store.get_all(keys.clone()).await?;
        Ok(keys.iter().zip(locks).filter_map(|(key, lock)| Some(self.describe(key, &lock?))).collect())
    }

    /// Makes two writes that the store must refuse. Some S3 look-alikes ignore conditions without a word.
    async fn prove_fencing(&self, version: &Version) -> Result<()> {
        let store = self.stack.store();
        if store.as_folder().is_some() {
            return Ok(());
        }
        let other = version.another();
        let put = |condition| store.put(&self.key, self.holder.to_bytes(), condition);
        match futures::try_join!(put(Condition::Absent), put(Condition::Unchanged(&other)))? {
            (None, None) => Ok(()),
            _ => Err(crate::store::cannot_fence(self.stack.backend().url())),
        }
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
    locks.into_iter().fold(Diagnostic::error(codes::STACK_LOCKED, message), Diagnostic::note).remedy(
        "wait for the other run, as `--lock-timeout` does; if you are sure that it has ended, run `plumb cancel`",
    )
}
