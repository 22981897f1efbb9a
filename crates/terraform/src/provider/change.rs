//! Diffs, creates, updates and deletes, each as a plan and perhaps its apply.

use std::time::Duration;

use plumb_core::diff::Diff;
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, PropertyPath};
use plumb_engine::provider::{
    CreateRequest, DeleteRequest, DiffRequest, Effect, ObjectState, Partial, ProviderError, ProviderResult,
    UpdateRequest,
};

use super::calls::{Calls, Plan};
use super::identity::would_collide;
use super::timeouts::{self, within};
use crate::convert::{State, to_cty};
use crate::cty::Cty;
use crate::plan::{Change, keep_prior};

impl Calls<'_> {
    pub async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let prior = self.upgrade(request.old.outputs).await?;
        let config = self.config(request.inputs, &prior, request.ignore_changes)?;
        let mut diff = self.changes(&self.plan(prior, config).await?);
        diff.delete_before_replace = diff.replaces() && would_collide(request.old.outputs, request.inputs);
        Ok(diff)
    }

    pub async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        let config = to_cty(&self.kind.ty, request.inputs)?;
        if request.preview {
            let plan = self.plan(State::default(), config).await?;
            return Ok(ObjectState { id: String::new(), ..self.object(&plan.planned, request.inputs) });
        }
        self.plan_and_apply(State::default(), config, request.inputs, request.timeout).await
    }

    pub async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        let prior = self.upgrade(request.old.outputs).await?;
        let config = self.config(request.inputs, &prior, request.ignore_changes)?;
        if request.preview {
            return Ok(self.object(&self.plan(prior, config).await?.planned, request.inputs));
        }
        self.plan_and_apply(prior, config, request.inputs, request.timeout).await
    }

    pub async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        let mut prior = self.upgrade(request.old.outputs).await?;
        let limit = timeouts::hand_over(self.kind, &mut prior.value, "delete", request.timeout);
        if let Some(private) =
            request.timeout.and_then(|timeout| timeouts::with_delete_timeout(&prior.private, timeout))
        {
            prior.private = private;
        }
        let plan = if self.catalog.capabilities.plan_destroy {
            self.plan(prior, Cty::Null).await?
        } else {
            Plan::of_delete(prior)
        };
        match within(limit, Effect::Unknown, self.apply(plan)).await? {
            (_, Some(failure)) => Err(failed(failure)),
            (left, None) if left.value.is_null() => Ok(()),
            (_, None) => {
                Err(ProviderError::refused("the provider reported no error, but did not delete the object"))
            }
        }
    }

    fn config(
        &self,
        inputs: &Properties,
        prior: &State,
        ignore_changes: &[String],
    ) -> Result<Cty, Diagnostic> {
        let mut config = to_cty(&self.kind.ty, inputs)?;
        for path in ignore_changes {
            keep_prior(&self.kind.ty, &PropertyPath::parse_or_key(path).0, &prior.value, &mut config);
        }
        Ok(config)
    }

    pub fn changes(&self, plan: &Plan) -> Diff {
        let change = Change { prior: &plan.prior, planned: &plan.planned.value, config: &plan.config };
        change.to_diff(&self.kind.ty, &plan.requires_replace)
    }

    /// What is secret in `secrets` is secret in the outputs too.
    pub fn object(&self, state: &State, secrets: &Properties) -> ObjectState {
        let mut outputs = state.to_outputs(self.kind, self.reach);
        inherit_secrecy(&mut outputs, secrets);
        ObjectState { id: state.id(self.kind), outputs, ..ObjectState::default() }
    }

    /// An update, or a create if `prior` is null.
    async fn plan_and_apply(
        &self,
        prior: State,
        mut config: Cty,
        inputs: &Properties,
        timeout: Option<Duration>,
    ) -> ProviderResult<ObjectState> {
        let (is_create, own_timeouts) = (prior.value.is_null(), config.get(timeouts::BLOCK).clone());
        let limit =
            timeouts::hand_over(self.kind, &mut config, if is_create { "create" } else { "update" }, timeout);
        let plan = self.plan(prior, config).await?;
        if !is_create {
            refuse_replacement(&self.changes(&plan))?;
        }
        let (mut state, failure) = within(limit, Effect::Unknown, self.apply(plan)).await?;
        if timeout.is_some() {
            // Otherwise the next diff, which knows of no custom timeout, would find one to take away.
            state.value.set(timeouts::BLOCK, own_timeouts);
        }
        match (state.value.is_null(), failure) {
            (false, None) => Ok(self.object(&state, inputs)),
            (false, Some(diagnostic)) => {
                let partial =
                    Partial { state: self.object(&state, inputs), reasons: vec![diagnostic.message.clone()] };
                Err(ProviderError { effect: Effect::Partial(partial.into()), diagnostic })
            }
            (true, Some(failure)) => Err(failed(failure)),
            (true, None) => {
                Err(ProviderError::unknown_outcome("the provider reported neither an object nor an error"))
            }
        }
    }
}

/// A provider applies any plan that it is given, even one that it cannot carry out in place.
fn refuse_replacement(diff: &Diff) -> Result<(), ProviderError> {
    if !diff.replaces() {
        return Ok(());
    }
    let causes = diff.replace_keys.join("`, `");
    let mut error =
        ProviderError::refused(format!("this was to be an update, but `{causes}` now needs a replacement"));
    error.diagnostic.remedy = Some("nothing was changed: run `plumb refresh`, and preview again".into());
    Err(error)
}

/// An apply that fails may have sent requests that took effect, and a provider does not say.
fn failed(diagnostic: Diagnostic) -> ProviderError {
    ProviderError { effect: Effect::Unstated, diagnostic }
}
