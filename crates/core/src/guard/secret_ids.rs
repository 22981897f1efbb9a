//! Which ids hold a secret, and which values repeat such an id. [`crate::encrypted_parts`] keeps both out of the stored state.
//!
//! Pulumi cannot open a state with an encrypted id. So a secret counts only while the state does not show it anyway.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::encrypted_parts::EncryptedParts;
use crate::journal::Ledger;
use crate::secrets::{KnownSecrets, for_each_leaf};
use crate::value::{AssetSource, ReferenceId};
use crate::{Diagnostic, Properties, Resource, Role, Value, codes};

/// Each takes a pass over the state. A secret that is not searched for counts.
const MOST_SEARCHES: usize = 100;

/// What a run has learnt of the secrets in its ids.
#[derive(Default)]
pub struct SecretIds {
    /// Each id that holds a secret, with its masked form.
    masked: HashMap<String, String>,
    /// Those ids, and the secrets in them.
    hidden: KnownSecrets,
    /// The secrets among the providers' settings.
    settings: KnownSecrets,
    /// The secrets that the state is known to have in the clear.
    exposed: HashSet<String>,
    /// How many secrets the state has been searched for.
    searches: usize,
}

/// The strings in `properties` that are secret, or else those that are not.
fn strings(properties: &Properties, secret: bool) -> Vec<&str> {
    let mut found = Vec::new();
    for (key, value) in properties.iter().filter(|(key, _)| !key.starts_with("__")) {
        for_each_leaf(value, key, false, &mut |_, text, is_secret| {
            found.extend((is_secret == secret).then_some(text))
        });
    }
    found
}

/// Whether `entry` has `secret` in the clear in a place from which clouds build ids: its own id, or a provider's settings.
fn exposes(entry: &Resource, secret: &str) -> bool {
    match entry.urn.is_provider() {
        true => strings(&entry.inputs, false).iter().any(|setting| setting.contains(secret)),
        false => entry.shown_id().contains(secret),
    }
}

impl SecretIds {
    /// For a run on the `old` state. Its secret ids become `known`, even if no value has their secrets any more.
    pub fn new(old: &[Arc<Resource>], known: &mut KnownSecrets) -> Self {
        let mut ids = Self::default();
        for entry in old {
            ids.learn_settings(entry);
            let (id, secrets) = (entry.id_str(), known.pieces_of(entry.id_str()));
            match entry.masked_id() {
                Some(masked) => ids.learn(id, masked, &secrets, known),
                None => ids.exposed.extend(secrets.into_iter().map(str::to_owned)),
            }
        }
        ids
    }

    fn learn_settings(&mut self, entry: &Resource) {
        if entry.urn.is_provider() {
            strings(&entry.inputs, true).into_iter().for_each(|secret| self.settings.add(secret));
        }
    }

    fn learn(&mut self, id: &str, masked: &str, secrets: &[&str], known: &mut KnownSecrets) {
        self.masked.insert(id.into(), masked.into());
        secrets.iter().chain([&id]).for_each(|secret| self.hidden.add(secret));
        if !known.is_in(id) {
            known.add(id);
        }
    }

    /// Looks at an entry that is about to go into `state`, and says whether its id is newly found to hold a secret.
    /// `is_stored` tells whether the state has that id already.
    pub fn observe(
        &mut self,
        entry: &Resource,
        state: &Ledger,
        known: &mut KnownSecrets,
        is_stored: impl Fn() -> bool,
    ) -> bool {
        self.learn_settings(entry);
        let id = entry.id_str();
        if !entry.has_object()
            || known.pieces_of(id).is_empty()
            || self.masked.contains_key(id)
            || is_stored()
        {
            return false;
        }
        let secrets = self.secrets_in_id(entry, state, known);
        if !secrets.is_empty() {
            let mut masked = id.to_owned();
            KnownSecrets::from_iter(secrets.iter().copied()).mask(&mut masked);
            self.learn(id, &masked, &secrets, known);
        }
        !secrets.is_empty()
    }

    fn secrets_in_id<'a>(
        &mut self,
        entry: &'a Resource,
        state: &Ledger,
        known: &KnownSecrets,
    ) -> Vec<&'a str> {
        let id = entry.id_str();
        let own: KnownSecrets =
            [&entry.inputs, &entry.outputs].into_iter().flat_map(|values| strings(values, true)).collect();
        let (own, settings, hidden) =
            (own.pieces_of(id), self.settings.pieces_of(id), self.hidden.pieces_of(id));
        // The program gave such an id, and no SDK can send one with a mark.
        let is_given = entry.role == Role::External || entry.import_id.is_some();
        let plain = strings(&entry.inputs, false).into_iter().chain([entry.urn.as_str()]);
        let shown: HashSet<_> = plain.flat_map(|text| known.pieces_of(text)).collect();

        let mut secrets = known.pieces_of(id);
        secrets.retain(|secret| {
            let counts = known.is_in(secret) || own.contains(secret) || settings.contains(secret) || is_given;
            counts && !shown.contains(secret) && !known.is_public(secret) && !self.exposed.contains(*secret)
        });
        secrets.retain(|secret| {
            own.contains(secret) || hidden.contains(secret) || !self.finds_exposed(secret, state)
        });
        [secrets, hidden].concat()
    }

    /// For another resource's secret, such as an account or a region that a Kubernetes Secret repeats.
    fn finds_exposed(&mut self, secret: &str, state: &Ledger) -> bool {
        self.searches += 1;
        let is_exposed =
            self.searches <= MOST_SEARCHES && state.iter().any(|(_, other)| exposes(other, secret));
        self.exposed.extend(is_exposed.then(|| secret.to_owned()));
        is_exposed
    }

    /// Whether `value` shows a secret id, or the secret in one, outside its marks.
    fn shows_in(&self, value: &Value) -> bool {
        let holds = |text: &str| !self.hidden.pieces_of(text).is_empty();
        match value {
            Value::String(text) => holds(text),
            Value::Array(items) => items.iter().any(|item| self.shows_in(item)),
            Value::Object(fields) => fields.iter().any(|(key, field)| holds(key) || self.shows_in(field)),
            Value::Output(output) => self.shows_in(&output.value),
            Value::Reference(reference) => matches!(&reference.id, ReferenceId::Known(id) if holds(id)),
            Value::Asset(asset) => match &asset.source {
                AssetSource::Text(text) | AssetSource::Path(text) | AssetSource::Uri(text) => holds(text),
            },
            Value::Archive(_) => holds(&value.to_masked_json().to_string()),
            _ => false,
        }
    }

    /// What of `entry` is to be stored encrypted. What was so `before` stays so, as its secret may be forgotten by now.
    pub fn parts_to_encrypt(&self, entry: &Resource, before: Option<&Resource>) -> Option<EncryptedParts> {
        let earlier = before.into_iter().chain([entry]).filter_map(|entry| entry.notes.encrypted.as_ref());
        let mut keys: BTreeSet<_> = earlier.flat_map(|encrypted| &encrypted.keys).collect();
        if !self.masked.is_empty() && !entry.urn.is_root_stack() {
            let values = entry.inputs.iter().chain(entry.outputs.iter());
            keys.extend(values.filter(|(_, value)| self.shows_in(value)).map(|(key, _)| key));
        }
        let masked_id = self.masked.get(entry.id_str()).filter(|_| entry.has_object()).cloned();
        Some(EncryptedParts { masked_id, keys: keys.into_iter().cloned().collect() })
            .filter(|encrypted| *encrypted != EncryptedParts::default())
    }

    /// Marks the stack's outputs that repeat a secret id. People and other stacks read those, and no provider does.
    pub fn mark_outputs(&self, outputs: &mut Properties) {
        for value in outputs.values_mut().filter(|value| self.shows_in(value)) {
            *value = Value::secret(std::mem::take(value));
        }
    }
}

/// Tells of an id that holds a secret, and that is stored encrypted or else in the clear.
pub fn warning(is_encrypted: bool) -> Diagnostic {
    let result = match is_encrypted {
        true => "so it is stored encrypted, and Pulumi cannot open this stack",
        false => "and is stored in the clear",
    };
    Diagnostic::warning(codes::SECRET_ID, format!("the object's id holds a secret, {result}"))
        .remedy("do not name an object after a secret")
}
