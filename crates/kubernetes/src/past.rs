//! What the state that a run starts from says of a provider's objects, and so of their cluster.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use plumb_core::evidence::Answer;
use plumb_core::{Properties, ProviderRef, Resource, Role, Status, Urn};

use crate::cluster::Cluster;
use crate::cluster::error::ApiError;
use crate::cluster::identity::recorded;
use crate::rules::names::{Id, Type};
use crate::rules::state;
use crate::settings::same_destination;

/// How many objects are looked for at once. In the right cluster, the first is nearly always there.
const WITNESSES_AT_ONCE: usize = 4;

#[derive(Default)]
pub struct Past {
    /// The objects and releases in this provider's cluster.
    entries: Vec<Arc<Resource>>,
    /// The resource that manages each uid.
    holders: HashMap<String, Urn>,
    /// The resources that only read.
    readers: HashSet<Urn>,
    /// The resources whose last wait did not end well.
    unready: HashSet<Urn>,
    namespaces: HashMap<Urn, String>,
    /// How many of a parent's children are in each namespace, counting only those that record no default one.
    crowds: HashMap<Urn, BTreeMap<String, usize>>,
}

/// What came of looking for the stack's objects by their uids.
#[derive(Clone, Copy, PartialEq)]
pub enum Sighting {
    One,
    /// The API server says of each that it is not there.
    None,
    /// Some could not be asked for.
    Unclear,
    NothingToLookFor,
}

impl Past {
    /// The objects of the provider `reference`, and of those that had its `settings`, such as its earlier versions.
    pub fn of_provider(state: &[Arc<Resource>], reference: &ProviderRef, settings: &Properties) -> Self {
        let alike =
            state.iter().filter(|entry| entry.urn.is_provider() && same_destination(&entry.inputs, settings));
        let ids: HashSet<&str> = alike.map(|provider| provider.id_str()).chain([&*reference.id]).collect();
        Self::new(state, |id| ids.contains(id))
    }

    /// The objects whose providers' ids pass `is_ours`.
    pub fn new(state: &[Arc<Resource>], is_ours: impl Fn(&str) -> bool) -> Self {
        let mut past = Self::default();
        for entry in state.iter().filter(|entry| entry.urn.type_token().starts_with("kubernetes:")) {
            if entry.role == Role::External {
                past.readers.insert(entry.urn.clone());
            } else if let Some(provider) = &entry.provider {
                past.add(entry, is_ours(&provider.id));
            }
        }
        past
    }

    fn add(&mut self, entry: &Arc<Resource>, is_ours: bool) {
        let is_whole = Type::of(&entry.urn, &entry.inputs).is_ok_and(|of| !of.is_patch);
        if let Some(uid) = state::uid(&entry.outputs).filter(|_| is_whole) {
            self.holders.insert(uid.into(), entry.urn.clone());
        }
        if let Some((namespace, _)) =
            entry.id_str().split_once('/').filter(|_| entry.status != Status::Condemned)
        {
            self.namespaces.insert(entry.urn.clone(), namespace.into());
            if let Some(parent) = &entry.parent {
                let count =
                    self.crowds.entry(parent.clone()).or_default().entry(namespace.into()).or_default();
                *count += usize::from(recorded(&entry.outputs, "namespace").is_none());
            }
        }
        self.unready.extend((!entry.init_errors.is_empty()).then(|| entry.urn.clone()));
        if is_ours && entry.status != Status::AwaitingReplacement {
            self.entries.push(entry.clone());
        }
    }

    pub fn holder(&self, uid: &str) -> Option<&Urn> {
        self.holders.get(uid)
    }

    pub fn was_unready(&self, urn: &Urn) -> bool {
        self.unready.contains(urn)
    }

    pub fn only_reads(&self, urn: &Urn) -> bool {
        self.readers.contains(urn)
    }

    /// The namespace that the kubeconfig gave when the objects were written.
    pub fn default_namespace(&self) -> Option<&str> {
        self.entries.iter().find_map(|entry| recorded(&entry.outputs, "namespace"))
    }

    /// The outputs that the resource had, which are none if it is new.
    pub fn outputs_of(&self, urn: &Urn) -> &Properties {
        static NONE: Properties = Properties::new();
        self.entries.iter().find(|entry| entry.urn == *urn).map_or(&NONE, |entry| &entry.outputs)
    }

    /// Where the resource's object is.
    pub fn namespace_of(&self, urn: &Urn) -> Option<&str> {
        self.namespaces.get(urn).map(String::as_str)
    }

    /// Where most of a component's objects are, if none is in `default`.
    pub fn namespace_of_children(&self, urn: &Urn, default: Option<&str>) -> Option<&str> {
        let crowd = self.crowds.get(urn).filter(|crowd| default.is_none_or(|it| !crowd.contains_key(it)))?;
        crowd
            .iter()
            .filter(|(_, count)| **count > 0)
            .max_by_key(|(_, count)| **count)
            .map(|(namespace, _)| namespace.as_str())
    }

    /// When the resource was made, and when it was last changed, as far as the state says.
    pub fn times_of(&self, urn: &Urn, id: &str) -> [Option<Timestamp>; 2] {
        let with_id = || {
            self.entries
                .iter()
                .filter(|entry| entry.id_str() == id && entry.urn.type_token() == urn.type_token())
        };
        let entry = with_id().find(|entry| entry.urn == *urn).or_else(|| with_id().next());
        let times =
            entry.map(|entry| [&entry.created, &entry.modified].map(|time| time.as_ref()?.parse().ok()));
        times.unwrap_or_default()
    }

    /// The address of the objects' cluster, if it is on record.
    pub fn server(&self) -> Option<&str> {
        self.entries.iter().find_map(|entry| recorded(&entry.outputs, "server"))
    }

    /// Whether `cluster` is the one that holds the objects. The sighting is `None` if the records settle it.
    pub async fn survey(&self, cluster: &Cluster) -> (Answer, Option<Sighting>) {
        let on_record = self.entries.iter().map(|entry| cluster.identity.holds(&entry.outputs));
        let weakness = |answer: &Answer| match answer {
            Answer::Yes(_) => 0,
            Answer::No(_) => 1,
            Answer::Unknown(_) => 2,
        };
        match on_record.min_by_key(weakness).unwrap_or(Answer::unknown("the state names no cluster")) {
            Answer::Unknown(doubt) => match self.look_in(cluster).await {
                Sighting::One => (Answer::yes("an object has the recorded uid"), Some(Sighting::One)),
                sighting => (Answer::Unknown(doubt), Some(sighting)),
            },
            settled => (settled, None),
        }
    }

    pub async fn look_in(&self, cluster: &Cluster) -> Sighting {
        let witnesses = self.entries.iter().filter(|entry| state::uid(&entry.outputs).is_some());
        let looks: Vec<_> = witnesses.map(|entry| is_in(cluster, entry)).collect();
        let mut answers = futures::stream::iter(looks).buffer_unordered(WITNESSES_AT_ONCE);
        let mut sighting = Sighting::NothingToLookFor;
        while let Some(answer) = answers.next().await {
            sighting = match answer {
                Ok(true) => return Sighting::One,
                // The others would fare no better, and each would take its time.
                Err(error) if error.transient => return Sighting::Unclear,
                Ok(false) if sighting != Sighting::Unclear => Sighting::None,
                _ => Sighting::Unclear,
            };
        }
        sighting
    }
}

async fn is_in(cluster: &Cluster, entry: &Resource) -> Result<bool, ApiError> {
    let (Ok(of), Ok(id)) = (Type::of(&entry.urn, &entry.inputs), Id::parse(entry.id_str())) else {
        return Ok(false);
    };
    let Some(resource) = cluster.discovery.find_in_any_version(&of.kind).await? else { return Ok(false) };
    let live = cluster.get(&resource, &id).await?;
    Ok(live.is_some_and(|live| live["metadata"]["uid"].as_str() == state::uid(&entry.outputs)))
}
