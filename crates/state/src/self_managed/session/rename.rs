//! Giving a stack another name.

use std::time::Duration;

use super::StoreSession;
use crate::checkpoint::Decoding;
use crate::self_managed::StoredStack;
use crate::self_managed::lock::{Claim, Lock};
use crate::traits::Session;
use crate::{Result, Update};

impl StoreSession {
    pub(super) async fn copy_to(&self, target: &StoredStack) -> Result<()> {
        let state = self.state()?;
        let (snapshot, name) = (state.decode_aside(Decoding::Verbatim).await?, target.name());
        let snapshot = plumb_edit::rename_stack(&snapshot, name.stack(), name.project());
        target.refuse_if_exists().await?;
        let lock = Lock::acquire(target, Claim::Wait(Duration::ZERO)).await?;
        let copied = async {
            let checkpoint = target.create_from(state.frame().clone(), &snapshot).await?;
            self.stack.copy_history_to(target).await?;
            target.set_tags(&self.stack.tags().await?).await?;
            let update = Update::new("rename", format!("renamed from {}", self.stack.name()));
            target.archive(&checkpoint, Some(update)).await
        };
        copied.await.and(lock.release().await)
    }
}
