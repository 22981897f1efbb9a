//! Looks for an object by its name, where the provider has no ownership marker and no id is known.

use std::sync::Arc;

use plumb_core::guard::recovery::{self, Guesses, IdForm};
use plumb_core::{Properties, PropertyPath, Resource};

use super::check::Checker;
use super::read::Reader;
use super::state::State;
use crate::provider::{Effect, Partial, Provider, ProviderError};

pub(super) struct Searcher {
    pub state: Arc<State>,
    pub reader: Arc<Reader>,
    pub checker: Arc<Checker>,
}

/// The name that a create gives its object.
#[derive(Clone, Debug)]
pub(super) struct Name {
    pub path: PropertyPath,
    pub text: String,
    /// It has a random part, so nobody else can have chosen it.
    pub is_generated: bool,
    /// A name of the same form that no object has. A read of it shows whether reads can say "not found".
    decoy: String,
}

/// What reads have shown under a name.
pub(super) enum Sighting {
    Found(Partial),
    /// Nothing under the ids that were tried. What that proves depends on how the type's ids are formed.
    Nothing(IdForm),
    /// The provider claims to find any id, even a made-up one.
    Echo,
}

impl Searcher {
    /// `program` has the inputs as the program gave them, where it has registered the resource.
    pub async fn name_of(
        &self,
        provider: &dyn Provider,
        created: &Resource,
        program: Option<&Properties>,
    ) -> Option<Name> {
        let paths = recovery::name_paths(created, program);
        let mut unnamed = created.inputs.clone();
        paths.iter().for_each(|path| drop(path.remove(&mut unnamed)));
        if !paths.is_empty()
            && let Ok((drawn_again, _)) =
                self.checker.ask(provider, &created.urn, &unnamed, &Properties::new(), &rand::random()).await
            && let Some(generated) = recovery::generated_name(created, &paths, &drawn_again.inputs)
        {
            return Some(Name {
                path: generated.path,
                text: generated.name,
                is_generated: true,
                decoy: generated.decoy,
            });
        }
        Name::given(created)
    }

    pub async fn look(&self, provider: &dyn Provider, created: &Resource, name: &Name) -> Sighting {
        let entries = self.state.entries();
        let state = entries.iter().map(|entry| &*entry.resource).filter(|entry| entry.has_object());
        self.look_under(provider, created, name, recovery::guess_ids(created, &name.path, &name.text, state))
            .await
    }

    /// Tries the ids that an "already exists" error shows.
    pub async fn look_in_error(
        &self,
        provider: &dyn Provider,
        created: &Resource,
        name: &Name,
        message: &str,
    ) -> Sighting {
        let guesses = Guesses { ids: recovery::ids_in_error(message, &name.text), form: IdForm::HoldsName };
        self.look_under(provider, created, name, guesses).await
    }

    /// The first of the ids that exists, provided that the same id under the decoy name does not.
    async fn look_under(
        &self,
        provider: &dyn Provider,
        created: &Resource,
        name: &Name,
        guesses: Guesses,
    ) -> Sighting {
        let mut form = guesses.form;
        let unproved = if form == IdForm::Guessed { IdForm::HoldsName } else { form };
        for id in &guesses.ids {
            match self.reader.read_by_id(provider, created, id).await {
                Ok(None) => {}
                Ok(Some(found)) => {
                    return match self
                        .reader
                        .read_by_id(provider, created, &id.replace(&name.text, &name.decoy))
                        .await
                    {
                        // An error is no echo either.
                        Ok(None) | Err(ProviderError { effect: Effect::None | Effect::Unstated, .. }) => {
                            Sighting::Found(found)
                        }
                        Ok(Some(_)) => Sighting::Echo,
                        Err(_) => Sighting::Nothing(unproved),
                    };
                }
                Err(_) => form = unproved,
            }
        }
        Sighting::Nothing(form)
    }

    /// Whether an entry of this stack has the object that was found for `created`.
    pub fn is_managed(&self, created: &Resource, name: &Name, found: &Partial) -> bool {
        self.state.has_holder(&found.state.id, |holder| {
            let holder = &holder.resource;
            plumb_core::deletes::owns_object(holder)
                && holder.urn.type_token() == created.urn.type_token()
                && (name.is_generated || holder.provider == created.provider)
        })
    }
}

impl Name {
    /// The name that the program has chosen for `resource`.
    pub fn given(resource: &Resource) -> Option<Self> {
        let (path, text) = recovery::given_name(resource)?;
        let decoy = format!("plumb{:08x}", rand::random::<u32>());
        Some(Self { path, text: text.to_owned(), is_generated: false, decoy })
    }
}
