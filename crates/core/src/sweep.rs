//! Which entries are deleted at the end of a run.

use std::collections::HashSet;
use std::sync::Arc;

use crate::diagnostic::shell_word;
use crate::graph::Graph;
use crate::{Diagnostic, Resource, Role, Status, codes, decide};

/// What this run has made of an entry that the state had before it.
#[derive(Clone, Debug)]
pub enum Standing {
    /// It has left the state.
    Gone,
    /// The program has brought it up to date, so its old dependencies no longer count.
    Current,
    /// The run is limited to other resources. It stays, with its old dependencies.
    Untargeted,
    /// Its step failed, or the user has excluded it. It stays, and so does all that it needs.
    Unsettled,
    /// A create that may have happened. Its provider stays, so that a later run can look again.
    InDoubt,
    /// The program does not have it, or has replaced it. This is the entry as it is now.
    Unwanted(Arc<Resource>),
}

#[derive(Debug, Default)]
pub struct Sweep {
    /// By position in the old state.
    pub doomed: Vec<Option<Arc<Resource>>>,
    /// Reasons why something that is unwanted stays. Unless the run goes on after errors, nothing is deleted.
    pub errors: Vec<Diagnostic>,
    /// How many unwanted objects stay.
    pub spared: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Leave {
    /// Protected resources stay without an error.
    pub protected: bool,
    /// The program may not have got to its end, so only what it has replaced is known to be unwanted.
    pub unregistered: bool,
}

/// `standings` is parallel to `prior`, the list that `graph` was made from.
pub fn plan(prior: &[Arc<Resource>], graph: &Graph, standings: Vec<Standing>, leave: Leave) -> Sweep {
    let mut errors = Vec::new();
    let mut held = vec![false; prior.len()];
    for (index, standing) in standings.iter().enumerate() {
        held[index] = match standing {
            Standing::Unsettled => true,
            Standing::Unwanted(resource) if resource.status == Status::Condemned => false,
            Standing::Unwanted(_) if leave.unregistered => true,
            Standing::Unwanted(resource) if is_protected(resource) => {
                errors.extend((!leave.protected).then(|| decide::protected(resource, "deleted")));
                true
            }
            Standing::Unwanted(resource) => {
                let needed_by =
                    graph.dependents(index).iter().find(|&&at| matches!(standings[at], Standing::Untargeted));
                // A provider that nobody named, and that is still in use, just stays.
                let blamed =
                    needed_by.filter(|_| !resource.urn.is_provider() && !resource.urn.is_root_stack());
                errors.extend(blamed.map(|&at| still_needed(resource, &prior[at])));
                needed_by.is_some()
            }
            Standing::Gone | Standing::Current | Standing::Untargeted | Standing::InDoubt => false,
        };
    }
    // What stays keeps what it needs. An entry that is up to date no longer needs what it did.
    for index in (0..prior.len()).rev() {
        let stays = held[index] && !matches!(standings[index], Standing::Current);
        graph.dependencies(index).iter().for_each(|&dependency| held[dependency] |= stays);
    }

    // An untargeted resource keeps its old provider, even one that has been replaced.
    let keeps_provider = |standing: &Standing| matches!(standing, Standing::Untargeted | Standing::InDoubt);
    let untargeted = prior.iter().zip(&standings).filter(|(_, standing)| keeps_provider(standing));
    let in_use: HashSet<_> = untargeted.filter_map(|(resource, _)| resource.provider.as_ref()).collect();
    let is_object = |resource: &Resource| resource.role == Role::Managed && !resource.urn.is_provider();
    let spared = (standings.iter().zip(&held))
        .filter(|(standing, held)| {
            **held && matches!(standing, Standing::Unwanted(resource) if is_object(resource))
        })
        .count();
    let doomed = standings.into_iter().enumerate().map(|(index, standing)| match standing {
        Standing::Unwanted(_) if prior[index].as_provider_ref().is_some_and(|own| in_use.contains(&own)) => {
            None
        }
        Standing::Unwanted(resource) if !held[index] => Some(resource),
        _ => None,
    });
    Sweep { doomed: doomed.collect(), errors, spared }
}

fn is_protected(resource: &Resource) -> bool {
    resource.protect && resource.role != Role::External && resource.status == Status::Live
}

fn still_needed(resource: &Resource, dependent: &Resource) -> Diagnostic {
    let message =
        format!("the resource cannot be deleted, as {} depends on it and is not a target", dependent.urn);
    Diagnostic::error(codes::TARGET, message)
        .on(&resource.urn)
        .remedy(format!("add `--target-dependents`, or `--target {}`", shell_word(dependent.urn.as_str())))
}
