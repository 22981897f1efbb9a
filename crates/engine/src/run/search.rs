//! Looks for the object of a pending create by its name, where the provider has no ownership marker.

use std::sync::Arc;

use plumb_core::guard::recovery::{self, GeneratedName};
use plumb_core::{Properties, PropertyPath, Resource, Value};

use super::Run;
use super::recover::Finding;
use crate::provider::{Effect, ObjectState, Provider, ProviderError, ProviderResult, ReadRequest, Stored};

/// Why reads prove nothing.
pub(super) enum Unreadable {
    Refused,
    Echoes,
}

impl Run {
    pub(super) async fn search_by_name(
        &self,
        provider: &dyn Provider,
        pending: &Resource,
        program: Option<&Properties>,
    ) -> Result<ObjectState, Finding> {
        let paths = recovery::name_paths(pending, program);
        let mut unnamed = pending.inputs.clone();
        paths.iter().for_each(|path| drop(path.remove(&mut unnamed)));
        let drawn_again =
            self.ask_check(provider, &pending.urn, &unnamed, &Properties::new(), &rand::random()).await;
        let name = drawn_again
            .ok()
            .and_then(|(checked, _)| recovery::generated_name(pending, &paths, &checked.inputs));
        let Some(name) = name else { return Err(self.search_fixed_name(provider, pending).await) };
        let guesses =
            recovery::guess_ids(pending, &name.path, &name.name, self.old_state().iter().map(|old| &**old));
        match self.read_guesses(provider, pending, &name, &guesses.ids).await {
            Ok(Some(state)) => Ok(state),
            Ok(None) => Err(Finding::NotFound { name, certain: guesses.exhaustive }),
            Err(Unreadable::Refused) => Err(Finding::NotFound { name, certain: false }),
            Err(Unreadable::Echoes) => Err(Finding::InDoubt(format!(
                "its name was to be `{}`, but the provider claims to find any id, even a made-up one",
                name.name
            ))),
        }
    }

    /// An object under a name that the program chose may be anybody's. Only its absence can be proved.
    async fn search_fixed_name(&self, provider: &dyn Provider, pending: &Resource) -> Finding {
        let path = PropertyPath::root("name");
        let Some(Value::String(name)) = path.get(&pending.inputs) else {
            return Finding::InDoubt("it has no generated name and no ownership marker to find it by".into());
        };
        let is_id_its_name = |old: &Arc<Resource>| {
            old.urn.type_token() == pending.urn.type_token()
                && path.get(&old.inputs).and_then(Value::as_str) == old.id.as_deref()
        };
        let ids_are_names = self.old_state().iter().any(|old| old.id.is_some() && is_id_its_name(old));
        match self.read_by_id(provider, pending, name).await {
            Ok(None) if ids_are_names => Finding::Closed,
            Ok(Some(found)) => Finding::InDoubt(format!(
                "an object with the id `{}` exists, but nothing proves that this create made it",
                found.id
            )),
            _ => Finding::InDoubt(format!(
                "its name, `{name}`, is not a generated one, so nothing would prove an object to be its own"
            )),
        }
    }

    /// The first of `ids` that exists, provided that the same id under the decoy name does not.
    pub(super) async fn read_guesses(
        &self,
        provider: &dyn Provider,
        pending: &Resource,
        name: &GeneratedName,
        ids: &[String],
    ) -> Result<Option<ObjectState>, Unreadable> {
        let mut outcome = Ok(None);
        for id in ids {
            match self.read_by_id(provider, pending, id).await {
                Ok(None) => {}
                Ok(Some(found)) => {
                    return match self
                        .read_by_id(provider, pending, &id.replace(&name.name, &name.decoy))
                        .await
                    {
                        Ok(None) | Err(ProviderError { effect: Effect::None, .. }) => Ok(Some(found)),
                        Ok(Some(_)) => Err(Unreadable::Echoes),
                        Err(_) => Err(Unreadable::Refused),
                    };
                }
                Err(_) => outcome = Err(Unreadable::Refused),
            }
        }
        outcome
    }

    /// Reads as an import does, so that the answer cannot be an echo of the inputs.
    pub(super) async fn read_by_id(
        &self,
        provider: &dyn Provider,
        pending: &Resource,
        id: &str,
    ) -> ProviderResult<Option<ObjectState>> {
        let nothing = Properties::new();
        // A dynamic provider's code is among the inputs.
        let outputs = if pending.inputs.contains_key("__provider") { &pending.inputs } else { &nothing };
        let request =
            ReadRequest { urn: &pending.urn, known: Stored { id, inputs: &nothing, outputs }, timeout: None };
        let found = self.ask_read(provider, request).await?;
        Ok(found.map(|state| ObjectState {
            id: if state.id.is_empty() { id.to_owned() } else { state.id },
            ..state
        }))
    }
}
