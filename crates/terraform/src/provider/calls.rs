//! The protocol's calls for one type, in terms of decoded values.

use plumb_core::{Diagnostic, Properties, Urn};
use plumb_engine::provider::{ProviderError, ProviderResult};
use prost::bytes::Bytes;

use super::messages::{Messages, merge};
use crate::convert::{Reach, State, StoredState};
use crate::cty::{Cty, msgpack};
use crate::plan::proposed_state;
use crate::plugin::{Client, Method};
use crate::schema::{Catalog, Kind};
use crate::wire::{self, AttributePath, CAPABILITIES, DynamicValue};

pub struct Calls<'a> {
    pub client: &'a Client,
    pub catalog: &'a Catalog,
    pub messages: &'a Messages,
    pub kind: &'a Kind,
    /// Whose warnings these are.
    pub urn: Option<&'a Urn>,
    /// Recorded with each object that these calls see.
    pub reach: Option<&'a Reach>,
}

/// A provider's plan, with what it was made from.
pub struct Plan {
    pub prior: Cty,
    pub config: Cty,
    pub planned: State,
    pub requires_replace: Vec<AttributePath>,
    /// `planned` as it came. An apply gets the very same bytes.
    encoded: Option<DynamicValue>,
}

pub fn encode(value: &Cty) -> Option<DynamicValue> {
    Some(DynamicValue { msgpack: msgpack::encode(value).into() })
}

impl Plan {
    /// A delete, for a provider that does not plan those.
    pub fn of_delete(prior: State) -> Self {
        let planned = State { value: Cty::Null, private: prior.private };
        Self {
            prior: prior.value,
            config: Cty::Null,
            planned,
            requires_replace: Vec::new(),
            encoded: encode(&Cty::Null),
        }
    }
}

impl Calls<'_> {
    pub fn errors(&self, diagnostics: &[wire::Diagnostic]) -> Vec<Diagnostic> {
        self.messages.sift(diagnostics, &self.kind.ty, self.urn)
    }

    pub fn succeed(&self, diagnostics: &[wire::Diagnostic]) -> Result<(), Diagnostic> {
        merge(self.errors(diagnostics))
    }

    pub fn decode(&self, value: Option<&DynamicValue>, private: Bytes) -> ProviderResult<State> {
        let value =
            msgpack::decode(value.map_or(&[], |value| &value.msgpack), &self.kind.ty).ok_or_else(|| {
                ProviderError::refused(format!(
                    "the provider's answer does not fit its own schema of `{}`",
                    self.kind.name
                ))
            })?;
        Ok(State { value, private })
    }

    pub fn provider_meta(&self) -> Option<DynamicValue> {
        encode(&Cty::Null).filter(|_| self.catalog.takes_meta())
    }

    /// The provider's diagnostics are returned unreported, since the caller may be trying a configuration out.
    pub async fn validate(&self, method: Method, config: &Cty) -> ProviderResult<Vec<wire::Diagnostic>> {
        let capabilities = CAPABILITIES.filter(|_| method == Method::ValidateResource);
        let request =
            wire::ValidateRequest { type_name: self.kind.name.clone(), config: encode(config), capabilities };
        Ok(self.client.call::<wire::Diagnostics>(method, request).await?.diagnostics)
    }

    /// Stored outputs as the provider has them today. It is asked even at its own version, as Terraform does.
    pub async fn upgrade(&self, outputs: &Properties) -> ProviderResult<State> {
        self.upgrade_stored(StoredState::from_outputs(self.kind, outputs)?).await
    }

    pub async fn upgrade_stored(
        &self,
        StoredState { version, json, private }: StoredState,
    ) -> ProviderResult<State> {
        let state = Some(wire::upgrade_request::RawState { json: json.into() });
        let request = wire::UpgradeRequest { type_name: self.kind.name.clone(), version, state };
        let answer: wire::StateResponse = self.client.call(Method::Upgrade, request).await?;
        self.succeed(&answer.diagnostics)?;
        let upgraded = self.decode(answer.state.as_ref(), private)?;
        if upgraded.value.is_null() {
            // Passed on, it would read as an object that is gone, or plan a second one.
            return Err(ProviderError::refused("the provider upgraded the stored state to nothing"));
        }
        Ok(upgraded)
    }

    pub async fn refresh(&self, state: State) -> ProviderResult<Option<State>> {
        let request = wire::ReadRequest {
            type_name: self.kind.name.clone(),
            state: encode(&state.value),
            private: state.private,
            provider_meta: self.provider_meta(),
            capabilities: CAPABILITIES,
        };
        let answer: wire::StateResponse = self.client.call(Method::Read, request).await?;
        self.succeed(&answer.diagnostics)?;
        let State { value, private } = self.decode(answer.state.as_ref(), answer.private)?;
        Ok((!value.is_null()).then(|| State { value: value.unknowns_as_null(), private }))
    }

    /// A null `prior` plans a create, and a null `config` a delete.
    pub async fn plan(&self, prior: State, config: Cty) -> ProviderResult<Plan> {
        let request = wire::PlanRequest {
            type_name: self.kind.name.clone(),
            prior: encode(&prior.value),
            proposed: encode(&proposed_state(&self.kind.ty, &prior.value, &config)),
            config: encode(&config),
            private: prior.private,
            provider_meta: self.provider_meta(),
            capabilities: CAPABILITIES,
        };
        let answer: wire::PlanResponse = self.client.call(Method::Plan, request).await?;
        self.succeed(&answer.diagnostics)?;
        let planned = self.decode(answer.planned.as_ref(), answer.private)?;
        if planned.value.is_null() != config.is_null() {
            // An apply deletes exactly when the plan is null.
            return Err(ProviderError::refused(
                "the provider's plan is for another operation than was asked for",
            ));
        }
        Ok(Plan {
            prior: prior.value,
            config,
            planned,
            requires_replace: answer.requires_replace,
            encoded: answer.planned,
        })
    }

    /// The object as the apply left it, and the failure that came with it, if any.
    pub async fn apply(&self, plan: Plan) -> ProviderResult<(State, Option<Diagnostic>)> {
        let request = wire::ApplyRequest {
            type_name: self.kind.name.clone(),
            prior: encode(&plan.prior),
            planned: plan.encoded,
            config: encode(&plan.config),
            private: plan.planned.private,
            provider_meta: self.provider_meta(),
        };
        let answer: wire::ApplyResponse = self.client.call(Method::Apply, request).await?;
        let State { value, private } = (self.decode(answer.state.as_ref(), answer.private))
            .map_err(|error| ProviderError::unknown_outcome(error.diagnostic.to_string()))?;
        Ok((State { value: value.unknowns_as_null(), private }, self.succeed(&answer.diagnostics).err()))
    }
}
