//! The ResourceStatus service, in which a provider reports the views of a resource during a call for that resource.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use plumb_core::Diagnostic;
use plumb_core::step::Op;
use plumb_engine::view::ViewStep;
use plumb_proto::resource_status_server::ResourceStatus;
use plumb_proto::{self as pb, view_step};
use tonic::{Request, Response, Status};

use super::log::to_status;
use crate::provider::decode_diff;
use crate::wire::value::decode_properties;
use crate::wire::{invalid, present};

#[derive(Default)]
pub struct Views {
    last_token: AtomicU64,
    /// By the token of each call in flight.
    steps: Mutex<HashMap<String, Vec<ViewStep>>>,
}

/// Steps are taken for this token until it is dropped.
pub struct Token<'a> {
    views: &'a Views,
    pub text: String,
}

impl Views {
    pub fn token(&self) -> Token<'_> {
        let text = self.last_token.fetch_add(1, Ordering::Relaxed).to_string();
        self.steps.lock().insert(text.clone(), Vec::new());
        Token { views: self, text }
    }
}

impl Token<'_> {
    pub fn into_steps(self) -> Vec<ViewStep> {
        self.views.steps.lock().remove(&self.text).unwrap_or_default()
    }
}

impl Drop for Token<'_> {
    fn drop(&mut self) {
        self.views.steps.lock().remove(&self.text);
    }
}

#[tonic::async_trait]
impl ResourceStatus for Views {
    async fn publish_view_steps(
        &self,
        request: Request<pb::PublishViewStepsRequest>,
    ) -> Result<Response<pb::Empty>, Status> {
        let pb::PublishViewStepsRequest { token, steps } = request.into_inner();
        let steps: Result<Vec<_>, _> = steps.into_iter().map(decode_step).collect();
        let steps = steps.map_err(|error| to_status(&error))?;
        let mut calls = self.steps.lock();
        calls
            .get_mut(&token)
            .ok_or_else(|| Status::not_found("no call in flight has this token"))?
            .extend(steps);
        Ok(pb::Empty {}.into())
    }
}

fn decode_op(wire: view_step::Op) -> Option<Op> {
    use view_step::Op as Wire;
    Some(match wire {
        Wire::Unspecified => return None,
        Wire::Same => Op::Same,
        Wire::Create => Op::Create,
        Wire::Update => Op::Update,
        Wire::Delete => Op::Delete,
        Wire::Replace => Op::Replace,
        Wire::CreateReplacement => Op::CreateReplacement,
        Wire::DeleteReplaced => Op::DeleteReplaced,
        Wire::Read => Op::Read,
        Wire::ReadReplacement => Op::ReadReplacement,
        Wire::Refresh => Op::Refresh,
        Wire::ReadDiscard => Op::Discard,
        Wire::DiscardReplaced => Op::DiscardReplaced,
        Wire::RemovePendingReplace => Op::RemovePendingReplace,
        Wire::Import => Op::Import,
        Wire::ImportReplacement => Op::ImportReplacement,
    })
}

fn decode_step(wire: pb::ViewStep) -> Result<ViewStep, Diagnostic> {
    let op =
        decode_op(wire.op()).ok_or_else(|| invalid("a view's step has no operation that Plumb knows"))?;
    let has_failed = wire.status != view_step::Status::Ok as i32;
    let (type_token, name) = match wire.new.as_ref().or(wire.old.as_ref()) {
        Some(view) => (view.r#type.clone(), view.name.clone()),
        None => (wire.r#type, wire.name),
    };
    if type_token.is_empty() || type_token.contains("::") || type_token.contains('$') {
        return Err(invalid(format!("`{type_token}` is not the type of a view")));
    }
    let state = |view: pb::View| {
        Ok::<_, Diagnostic>((decode_properties(view.inputs)?, decode_properties(view.outputs)?))
    };
    let is_same = matches!(op, Op::Same | Op::Read | Op::Refresh)
        && wire.diffs.is_empty()
        && wire.detailed_diff.is_empty();
    let changes = if is_same { pb::diff_response::Changes::None } else { pb::diff_response::Changes::Some };
    Ok(ViewStep {
        op,
        type_token,
        name,
        new: wire.new.map(state).transpose()?,
        diff: decode_diff(pb::DiffResponse {
            replaces: wire.keys,
            delete_before_replace: false,
            changes: changes.into(),
            diffs: wire.diffs,
            detailed_diff: wire.detailed_diff,
            has_detailed_diff: wire.has_detailed_diff,
        }),
        failure: present(wire.error)
            .or_else(|| has_failed.then(|| "the provider's step has failed".to_owned())),
    })
}
