//! Giving a stack another name.

use std::sync::Arc;
use std::time::Duration;

use plumb_core::urn::STACK_TYPE;
use plumb_core::{Resource, Urn};

use super::StoreSession;
use crate::checkpoint::Decoding;
use crate::self_managed::StoredStack;
use crate::self_managed::lock::{Claim, Lock};
use crate::traits::Session;
use crate::{Result, StackName, Update};

impl StoreSession {
    pub(super) async fn copy_to(&self, target: &StoredStack) -> Result<()> {
        let state = self.state()?;
        let mut snapshot = state.decode_aside(Decoding::Verbatim).await?;
        let pending = snapshot.pending.iter_mut().map(|operation| &mut operation.resource);
        for resource in snapshot.resources.iter_mut().chain(pending) {
            move_resource(Arc::make_mut(resource), target.name());
        }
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

fn move_resource(resource: &mut Resource, name: &StackName) {
    let moved = |urn: &Urn| {
        let (stack, project) = (name.stack(), name.project().unwrap_or(urn.project()));
        match urn.qualified_type() {
            STACK_TYPE => Urn::root_stack(stack, project),
            qualified_type => Urn::from_parts(stack, project, qualified_type, urn.name()),
        }
    };
    resource.urn = moved(&resource.urn);
    resource.retarget(|urn| Some(moved(urn)));
    if let Some(provider) = &mut resource.provider {
        provider.urn = moved(&provider.urn);
    }
}
