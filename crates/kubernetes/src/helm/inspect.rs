//! Looks inside a release: what an install or upgrade would do to each object, and what others have done to them.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use plumb_core::diff::PARTS;
use plumb_core::value::contains_unknown;
use plumb_core::{Properties, PropertyPath, Value};
use plumb_engine::provider::{ObjectState, ProviderResult, Stored};
use serde_json::{Value as Json, json};

use super::holders::Found;
use super::parts;
use super::release::Releases;
use super::release_store::{Record, Store};
use crate::cluster::client::Call;
use crate::manifests::arguments::Arguments;
use crate::manifests::secrecy::Manifest;
use crate::objects::echo;
use crate::rules::names::Kind;
use crate::rules::{fields, items, text};

/// In outputs, if the values hold a secret: the secret places of each object of the stored revision.
pub const SECRET_PLACES: &str = "__secretPlaces";

/// How an object differs from the release's manifest.
enum Drift {
    Gone,
    /// `wanted` and `actual` hold the fields that the chart sets.
    Edited {
        found: Box<Found>,
        wanted: Json,
        actual: Json,
    },
}

impl Store<'_> {
    async fn drift_of(&self, object: &Json) -> ProviderResult<Option<Drift>> {
        let Some(found) = self.find(object).await? else {
            // To bring back a job that has cleaned up after itself would be to run it again.
            let cleans_up = !object["spec"]["ttlSecondsAfterFinished"].is_null();
            return Ok((!cleans_up).then_some(Drift::Gone));
        };
        if self.has_lost(&found.live) || found.resource.kind != Kind::of(object) {
            return Ok(None);
        }
        let declared = parts::declared(object, &found.live);
        let actual = parts::project(&declared, &found.live);
        if actual == declared {
            return Ok(None);
        }
        // The server and its webhooks may rewrite or drop what they are sent, which is no drift.
        let trial = Call::merge(found.path(), &declared).query("dryRun", "All");
        let wanted = match self.session.destination()?.client.send(&trial).await {
            Ok(reply) => parts::project(&declared, &reply.body),
            Err(error) if error.transient || error.code.is_none() => return Err(error.into()),
            Err(_) => declared,
        };
        Ok((wanted != actual).then(|| Drift::Edited { found: found.into(), wanted, actual }))
    }

    /// The value of the output `PARTS` after a read.
    pub(super) async fn drift(&self, deployed: &[Manifest]) -> ProviderResult<Properties> {
        let drifts = try_join_all(deployed.iter().map(|manifest| self.drift_of(&manifest.object))).await?;
        let part = |(manifest, drift): (&Manifest, Option<Drift>)| {
            let part = match drift? {
                Drift::Gone => parts::contrast(Some(manifest), None),
                Drift::Edited { wanted, actual, .. } => {
                    parts::contrast(Some(&manifest.with_object(wanted)), Some(&manifest.with_object(actual)))
                }
            };
            Some((self.label(&manifest.object), part?))
        };
        Ok(deployed.iter().zip(drifts).filter_map(part).collect())
    }

    /// Helm undoes edits to built-in kinds. A custom resource it compares only with its own last manifest.
    pub(super) async fn undo_edits(&self) -> ProviderResult<()> {
        let Some(record) = self.newest().await? else { return Ok(()) };
        for object in record.objects.iter().filter(|object| Kind::of(object).built_in().is_none()) {
            if let Some(Drift::Edited { found, .. }) = self.drift_of(object).await? {
                let call = Call::merge(found.path(), &parts::declared(object, &found.live));
                self.session.destination()?.client.send(&call.query("fieldManager", "helm")).await?;
            }
        }
        Ok(())
    }

    /// The value of the output [`SECRET_PLACES`].
    pub(super) fn secret_places(&self, manifests: &[Manifest]) -> Value {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for Manifest { object, secrets } in manifests {
            places.entry(self.label(object)).or_default().extend(secrets.iter().map(ToString::to_string));
        }
        places.retain(|_, paths| !paths.is_empty());
        json!(places).into()
    }

    /// The objects of `record`. Where the state does not say which parts of them are secret, all may be.
    pub(super) fn deployed(&self, record: &Record, known: Stored<'_>) -> Vec<Manifest> {
        let places = known.outputs.get(SECRET_PLACES).map(Value::to_revealed_json);
        let has_secrets = known.inputs.get("values").is_some_and(Value::contains_secret);
        let is_traced = record.is_stored_in(known.outputs) && (places.is_some() || !has_secrets);
        let places = places.unwrap_or_default();
        let mark = |object: &Json| {
            let paths = items(&places[self.label(object)]).iter().map(text).map(PropertyPath::parse_or_key);
            match is_traced {
                true => Manifest { object: object.clone(), secrets: paths.collect() },
                false => Manifest::secret(object.clone()),
            }
        };
        record.objects.iter().map(mark).collect()
    }
}

impl Releases<'_> {
    /// The outputs in a preview, with what would happen to each object. `old` is `None` for an install.
    pub(super) async fn preview(
        &self,
        inputs: &Properties,
        old: Option<Stored<'_>>,
    ) -> ProviderResult<ObjectState> {
        let mut state = echo(inputs);
        if self.session.cluster().is_none() || contains_unknown(inputs) {
            return Ok(state);
        }
        let (store, given) = (self.store_for(inputs)?, Arguments(inputs));
        let before = match old {
            Some(_) => store.newest().await?,
            None => self.adoptable(&store, inputs, true).await?,
        };
        let template = self.template(&store, given, before.as_ref()).await?;
        let rendered = match template.manifests().await {
            Ok(rendered) => rendered,
            // The chart may ask for something that an earlier step of this run makes.
            Err(error) => {
                self.session.notice(
                    self.urn,
                    format!("its objects cannot be previewed: {}", error.diagnostic.message),
                );
                return Ok(state);
            }
        };
        let inherited = self.inheritance(&store, given, before.as_ref()).await?;

        let nothing = Properties::new();
        let known = old.unwrap_or(Stored { id: "", inputs: &nothing, outputs: &nothing });
        let mut sides = BTreeMap::<String, [Option<Manifest>; 2]>::new();
        for manifest in before.iter().flat_map(|record| store.deployed(record, known)) {
            sides.entry(store.label(&manifest.object)).or_default()[0].replace(manifest);
        }
        for manifest in rendered {
            sides.entry(store.label(&manifest.object)).or_default()[1].replace(manifest);
        }
        let drifted = known.outputs.get(PARTS).map(Value::to_revealed_json).unwrap_or_default();
        let inherited = inherited.iter().map(|found| store.label(&found.live));
        for label in fields(&drifted).map(|(label, _)| label.clone()).chain(inherited) {
            if let Some([old, Some(new)]) = sides.get_mut(&label) {
                *old = as_it_is(&store, old.take(), new).await?;
            }
        }
        let is_kept =
            |manifest: &Manifest| manifest.object["metadata"]["annotations"][super::POLICY] == "keep";
        sides.retain(|_, [old, new]| new.is_some() || !old.as_ref().is_some_and(is_kept));
        let part = |(label, [old, new]): (String, [Option<Manifest>; 2])| {
            Some((label, parts::contrast(old.as_ref(), new.as_ref())?))
        };
        state.outputs.insert(PARTS.into(), sides.into_iter().filter_map(part).collect::<Properties>().into());
        Ok(state)
    }
}

/// The live object in the places that `new` sets, for one that is not as the release's manifest has it.
async fn as_it_is(
    store: &Store<'_>,
    old: Option<Manifest>,
    new: &mut Manifest,
) -> ProviderResult<Option<Manifest>> {
    let Some(Found { live, .. }) = store.find(&new.object).await? else { return Ok(None) };
    new.object = parts::declared(&new.object, &live);
    let object = parts::project(&new.object, &live);
    Ok(Some(match old {
        Some(old) => old.with_object(object),
        // Nothing says which of the values of its last holder were secret.
        None => Manifest::against(object, &new.object),
    }))
}
