//! Asks whether a resource that stays, in this stack or another, holds the object of one that goes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::deletes::{self, Doomed};
use plumb_core::evidence::Answer;
use plumb_core::guard::users::OtherStack;
use plumb_core::guard::{errors, identity, reach};
use plumb_core::journal::EntryId;
use plumb_core::{Resource, Urn};

use super::Deleter;
use crate::provider::{DiffRequest, Effect, Identity, Provider};
use crate::run::Done;
use crate::run::entries::stored;
use crate::run::memo::Memo;
use crate::run::neighbours::Others;
use crate::run::state::Entry;

/// What the provider reports of an entry now, or why it cannot be asked.
type Live = Result<Arc<Resource>, String>;

pub(super) struct Sharing<'a> {
    deleter: &'a Deleter,
    /// The managed entries that stay, by the ids of the doomed. Where all ids are one, they are listed only once.
    staying: HashMap<&'a str, Vec<Entry>>,
    reads: Memo<EntryId, Live>,
    /// For a type, and the inputs in which two of its objects differ: those that force a replacement.
    replacing: Memo<(String, Vec<String>), Option<Vec<String>>>,
}

impl<'a> Sharing<'a> {
    /// The objects of the `retained` stay too, although their entries go.
    pub fn new(deleter: &'a Deleter, doomed: &'a Doomed, retained: &HashSet<usize>) -> Self {
        let mut staying = HashMap::new();
        for id in doomed
            .values()
            .filter(|resource| deletes::owns_object(resource))
            .filter_map(|resource| resource.id.as_deref())
        {
            let stays = |holder: &Entry| {
                let index = holder.id.0;
                (!doomed.contains_key(&index) || retained.contains(&index))
                    && deletes::owns_object(&holder.resource)
            };
            staying
                .entry(id)
                .or_insert_with(|| deleter.state.holders(id).into_iter().filter(stays).collect());
        }
        Self { deleter, staying, reads: Memo::default(), replacing: Memo::default() }
    }

    /// A resource that holds the object of `old`, or failing that one that may, as a message names it.
    pub async fn holder_of(
        &self,
        provider: &dyn Provider,
        old: &Arc<Resource>,
        others: &Others,
    ) -> Done<Option<(String, Answer)>> {
        let own_identity = provider.identity(&old.urn, stored(old));
        if own_identity == Identity::Unshared {
            return Ok(None);
        }
        let by_provider =
            |holder: &Resource| match (&own_identity, provider.identity(&holder.urn, stored(holder))) {
                (Identity::Key(own), Identity::Key(theirs)) if *own == theirs => {
                    Some(Answer::yes("the provider says that they are one"))
                }
                (Identity::Key(_), Identity::Key(_)) | (_, Identity::Unshared) => {
                    Some(Answer::no("the provider says so"))
                }
                _ => None,
            };
        let (mut doubt, own_read) = (None, tokio::sync::OnceCell::new());
        for holder in self
            .staying
            .get(old.id_str())
            .into_iter()
            .flatten()
            .filter(|holder| is_same_package(&old.urn, &holder.resource.urn))
        {
            let answer = match by_provider(&holder.resource) {
                Some(answer) => answer,
                None if !are_one_type(provider, old, &holder.resource).await => continue,
                None => self.compare(provider, old, holder, &own_read).await?,
            };
            let named = Some((format!("`{}`", holder.resource.urn.name()), answer.clone()));
            match answer {
                Answer::Yes(_) => return Ok(named),
                Answer::Unknown(_) => doubt = doubt.or(named),
                Answer::No(_) => {}
            }
        }
        for (stack, holder) in
            others.holders(old.id_str()).filter(|(_, holder)| is_same_package(&old.urn, &holder.urn))
        {
            let answer = match by_provider(holder) {
                None if are_one_type(provider, old, holder).await => {
                    identity::across_stacks(old, holder, self.has_same_settings(old, stack, holder))
                }
                answer => answer,
            };
            let named =
                |answer| Some((format!("`{}` of the stack {}", holder.urn.name(), stack.name), answer));
            match answer {
                Some(answer @ Answer::Yes(_)) => return Ok(named(answer)),
                Some(answer @ Answer::Unknown(_)) => doubt = doubt.or(named(answer)),
                Some(Answer::No(_)) | None => {}
            }
        }
        Ok(doubt)
    }

    fn has_same_settings(&self, old: &Resource, stack: &OtherStack, holder: &Resource) -> bool {
        let theirs = stack
            .entries()
            .find(|entry| entry.urn.is_provider() && entry.as_provider_ref() == holder.provider);
        let own = self.deleter.providers.instance_of(old).ok();
        own.zip(theirs).is_some_and(|(own, theirs)| {
            reach::changed_settings(&own.resource.inputs, &theirs.inputs).is_empty()
        })
    }

    async fn compare(
        &self,
        provider: &dyn Provider,
        old: &Arc<Resource>,
        holder: &Entry,
        own_read: &tokio::sync::OnceCell<Live>,
    ) -> Done<Answer> {
        let (other, providers) = (&holder.resource, &self.deleter.providers);
        let coexisted = identity::stood_side_by_side(old, other);
        match (identity::by_outputs(old, other), identity::by_inputs(old, other, None)) {
            (Answer::Unknown(_), apart @ Answer::No(_)) if coexisted && errors::is_dynamic(old) => {
                return Ok(apart);
            }
            (Answer::Unknown(_), _) => {}
            (known, _) => return Ok(known),
        }
        let (Some(from), Some(to)) = (&old.provider, &other.provider) else {
            return Ok(Answer::no("one of them has no provider"));
        };
        let mut changed = if from == to { Vec::new() } else { providers.settings_between(from, to)? };
        changed.extend(
            providers
                .changed_settings(old)
                .into_iter()
                .filter(|key| !providers.changed_settings(other).contains(key)),
        );
        let is_elsewhere =
            providers.moves(from, to).await? || changed.iter().any(|key| reach::names_a_place(key));
        if is_elsewhere && coexisted {
            return Ok(Answer::no(
                "the program has had both at once, under providers that reach different places",
            ));
        }

        let their_provider = providers.of(other).await?;
        let own = own_read.get_or_init(|| self.read(provider, old)).await.clone();
        let (own, theirs) = match (own, self.reads.get(holder.id, self.read(&*their_provider, other)).await) {
            (Ok(own), Ok(theirs)) => (own, theirs),
            (Err(cause), _) | (_, Err(cause)) => {
                return Ok(Answer::unknown(format!("they cannot be read: {cause}")));
            }
        };
        let look_alike = identity::look_alike(&own.outputs, &theirs.outputs);
        // Objects in two places can become alike by chance.
        let was_overwritten =
            look_alike && !is_elsewhere && !identity::look_alike(&old.outputs, &other.outputs);
        Ok(match identity::by_outputs(&own, &theirs) {
            Answer::Unknown(_) if was_overwritten => Answer::yes("the one now reads as the other"),
            Answer::Unknown(_) if is_elsewhere && !look_alike => {
                Answer::no("their providers reach different places")
            }
            Answer::Unknown(_) => match identity::by_inputs(
                &own,
                &theirs,
                self.replacing(provider, &own, &theirs).await.as_deref(),
            ) {
                Answer::Yes(_) if is_elsewhere || !changed.is_empty() => Answer::unknown(
                    "their providers have different settings, which may reach the same object",
                ),
                answer => answer,
            },
            known => known,
        })
    }

    /// An entry that no read finds is judged by its stored state: such a read may need more than the id.
    async fn read(&self, provider: &dyn Provider, entry: &Arc<Resource>) -> Live {
        match self.deleter.reader.read(provider, entry).await {
            Ok(Some(found)) => Ok(Arc::new(Resource { outputs: found.state.outputs, ..(**entry).clone() })),
            Ok(None) => Ok(entry.clone()),
            Err(error) if error.effect == Effect::Unsupported => Ok(entry.clone()),
            Err(error) => Err(error.diagnostic.message.clone()),
        }
    }

    /// The inputs for which the provider would replace `one` to get `other`. `None` if it has no opinion.
    async fn replacing(
        &self,
        provider: &dyn Provider,
        one: &Resource,
        other: &Resource,
    ) -> Option<Vec<String>> {
        let ask = async {
            let request =
                DiffRequest { urn: &one.urn, old: stored(one), inputs: &other.inputs, ignore_changes: &[] };
            let diff = provider.diff(request).await.ok()?;
            let detailed = diff.detailed.iter().flatten().filter(|(_, change)| change.replaces);
            let keys: Vec<_> = detailed
                .filter_map(|(path, _)| Some(path.root_key()?.to_owned()))
                .chain(diff.replace_keys.clone())
                .collect();
            // A dynamic provider's diff often says no more than that something has changed.
            let has_opinion = !keys.is_empty() || diff.changed.is_some() && !errors::is_dynamic(one);
            has_opinion.then_some(keys)
        };
        let key = (one.urn.type_token().to_owned(), identity::differing_inputs(one, other));
        if errors::is_dynamic(one) { ask.await } else { self.replacing.get(key, ask).await }
    }
}

fn is_same_package(one: &Urn, other: &Urn) -> bool {
    plumb_core::urn::package_of(one.type_token()) == plumb_core::urn::package_of(other.type_token())
}

async fn are_one_type(provider: &dyn Provider, one: &Resource, other: &Resource) -> bool {
    let tokens = [one.urn.type_token(), other.urn.type_token()];
    let schema = if tokens[0] == tokens[1] { None } else { provider.schema().await };
    let schemas = tokens.iter().filter_map(|token| schema.as_ref()?.resource(token));
    identity::are_one_type(one, other, &schemas.flat_map(|schema| schema.aliases.clone()).collect::<Vec<_>>())
}
