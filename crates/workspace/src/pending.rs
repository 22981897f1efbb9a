//! The user's word on creates whose outcome was lost.

use plumb_core::snapshot::OperationKind;
use plumb_engine::deployment::Settlement;

use crate::{Result, Stack, errors};

impl Stack {
    /// For `RunOptions::engine` of a refresh. Each of `told` is the name or URN of a pending create, and the id of its
    /// object if it made one. With `clears_rest`, all other pending creates are said to have made nothing.
    pub async fn settlements(
        &self,
        told: Vec<(String, Option<String>)>,
        clears_rest: bool,
    ) -> Result<Vec<Settlement>> {
        let pending = self.stored.read().await?.snapshot(None).await?.pending;
        let creates = pending.iter().filter(|operation| operation.kind == OperationKind::Creating);
        let mut open: Vec<_> = creates.map(|operation| &operation.resource.urn).collect();
        let mut settlements = Vec::new();
        for (name, id) in told {
            let urn = plumb_edit::resolve(open.iter().copied(), &name).map_err(|error| {
                error
                    .note("only resources whose create is pending count")
                    .remedy("run `plumb recover` to list their URNs")
            })?;
            if id.as_ref().is_some_and(String::is_empty) {
                return Err(errors::usage(format!("the id for `{name}` is empty"), "give the object's id"));
            }
            open.retain(|other| **other != urn);
            settlements.push(Settlement { urn, id });
        }
        let rest =
            open.into_iter().filter(|_| clears_rest).map(|urn| Settlement { urn: urn.clone(), id: None });
        Ok(settlements.into_iter().chain(rest).collect())
    }
}
