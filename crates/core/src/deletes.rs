//! Whether a run deletes anything, which entries, and how each of them goes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::diagnostic::shell_word;
use crate::graph::Graph;
use crate::{Diagnostic, Resource, Role, Status, Urn, codes, decide};

/// What a run has made of an entry that the state had before it.
#[derive(Clone, Debug)]
pub enum Disposition {
    /// It has left the state.
    Gone,
    /// The program has brought it up to date, so its old dependencies no longer count.
    Registered,
    /// `--target` names other resources. It stays, with its old dependencies.
    NotTargeted,
    /// It is excluded, its step failed, or a guard keeps it. It stays, and so does all that it needs.
    Kept,
    /// A create that may have happened. Its provider stays, so that a later run can look again.
    InDoubt,
    /// Another object has taken its place. This is the entry as it is now.
    Replaced(Arc<Resource>),
    /// The program ran to its end, with all its values, and did not register it; or the stack is being destroyed.
    Removed(Arc<Resource>),
    /// The program did not register it, but may only have been kept from getting there.
    Unreached(Arc<Resource>, Gap),
}

/// What a program has had to do without. Code that waited for it never ran.
#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    /// The step of this resource failed, or was skipped after a failure.
    Failed(Urn),
    /// This resource was not created or read, as the run is limited to others.
    LeftOut(Urn),
    /// This function or method could not be called.
    NotCalled(String),
}

/// How the run has gone up to its deletes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// Nothing has failed.
    Sound,
    /// Steps have failed, and the user has asked to go on.
    GoesOnAfterErrors,
    /// The program has failed or logged an error, a step's failure stops the run, or it was interrupted.
    Stopped,
}

/// What becomes of a protected resource that is not wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// It is an error.
    Enforce,
    /// It stays, without an error.
    Skip,
    /// It is deleted.
    Ignore,
}

/// All that the decision rests on.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The old state.
    pub prior: &'a [Arc<Resource>],
    /// The graph of `prior`.
    pub graph: &'a Graph,
    /// One for each of `prior`.
    pub dispositions: &'a [Disposition],
    /// How the run has gone.
    pub course: Course,
    /// What becomes of protected resources.
    pub protection: Protection,
}

/// Entries that are to go, by their position in the old state.
pub type Doomed = BTreeMap<usize, Arc<Resource>>;

/// What [`plan`] has decided.
#[derive(Debug, Default)]
pub struct Plan {
    /// What goes.
    pub doomed: Doomed,
    /// Why something that is not wanted stays. After an error, nothing goes unless the run goes on after errors.
    pub diagnostics: Vec<Diagnostic>,
}

/// Decides which entries are deleted at the end of a run.
pub fn plan(request: Request<'_>) -> Plan {
    let Request { prior, graph, dispositions, course, protection } = request;
    if course == Course::Stopped {
        return Plan::default();
    }
    let mut diagnostics = Vec::new();
    let mut held = vec![false; prior.len()];
    for (index, disposition) in dispositions.iter().enumerate() {
        held[index] = match disposition {
            Disposition::Kept | Disposition::Unreached(..) => true,
            Disposition::Removed(resource) if is_protected(resource) && protection != Protection::Ignore => {
                diagnostics.extend(
                    (protection == Protection::Enforce).then(|| decide::protected(resource, "deleted")),
                );
                true
            }
            Disposition::Removed(resource) => {
                let needed_by = graph
                    .dependents(index)
                    .iter()
                    .find(|&&at| matches!(dispositions[at], Disposition::NotTargeted));
                // A provider that nobody named, and that is still in use, just stays.
                let blamed =
                    needed_by.filter(|_| !resource.urn.is_provider() && !resource.urn.is_root_stack());
                diagnostics.extend(blamed.map(|&at| still_needed(resource, &prior[at])));
                needed_by.is_some()
            }
            // What is deleted with it has not been given a new one.
            Disposition::Replaced(resource) => graph.dependents(index).iter().any(|&at| {
                matches!(dispositions[at], Disposition::NotTargeted)
                    && prior[at].deleted_with.as_ref() == Some(&resource.urn)
            }),
            _ => false,
        };
    }
    // What stays keeps what it needs. An entry that is up to date no longer needs what it did.
    for index in (0..prior.len()).rev() {
        let stays = held[index] && !matches!(dispositions[index], Disposition::Registered);
        graph.dependencies(index).iter().for_each(|&dependency| held[dependency] |= stays);
    }

    // An untargeted resource keeps its old provider, even one that has been replaced.
    let keeps_provider =
        |disposition: &Disposition| matches!(disposition, Disposition::NotTargeted | Disposition::InDoubt);
    let untargeted = prior.iter().zip(dispositions).filter(|(_, disposition)| keeps_provider(disposition));
    let in_use: HashSet<_> = untargeted.filter_map(|(resource, _)| resource.provider.as_ref()).collect();
    let unwanted = dispositions.iter().enumerate().filter_map(|(index, disposition)| match disposition {
        Disposition::Removed(resource)
        | Disposition::Replaced(resource)
        | Disposition::Unreached(resource, _) => Some((index, resource.clone())),
        _ => None,
    });
    let (staying, doomed): (Doomed, Doomed) = unwanted.partition(|(index, _)| {
        held[*index] || prior[*index].as_provider_ref().is_some_and(|own| in_use.contains(&own))
    });
    if diagnostics.is_empty() {
        diagnostics.extend(held_back(&staying, dispositions, course));
    }
    Plan { doomed, diagnostics }
}

/// Says why objects that the program does not have are still there.
fn held_back(staying: &Doomed, dispositions: &[Disposition], course: Course) -> Option<Diagnostic> {
    let gap = dispositions.iter().find_map(|disposition| match disposition {
        Disposition::Unreached(_, gap) => Some(gap),
        _ => None,
    });
    let reason = match gap {
        Some(Gap::Failed(urn)) => {
            format!("`{}` has failed, so code that waits for it has not run", urn.name())
        }
        Some(Gap::LeftOut(urn)) => {
            format!("`{}` was left out, so code that waits for it has not run", urn.name())
        }
        Some(Gap::NotCalled(token)) => {
            format!("{token} could not be called, so code that waits for it has not run")
        }
        None if course == Course::GoesOnAfterErrors => {
            "resources whose steps have failed still need them".to_owned()
        }
        None => return None,
    };
    let objects = staying.values().filter(|resource| resource.role == Role::Managed && resource.has_object());
    let names: Vec<_> = objects.map(|resource| format!("`{}`", resource.urn.name())).collect();
    let shown = names[..names.len().min(5)].join(", ");
    let message = match names.len() {
        0 => return None,
        1 => format!("{shown} was not registered, and is not deleted"),
        count @ 2..=5 => format!("{count} resources were not registered, and are not deleted: {shown}"),
        count => format!("{count} resources were not registered, and are not deleted: {shown}, ..."),
    };
    let remedy = "a whole run that succeeds deletes what the program no longer has; `plumb destroy --target URN` does so now";
    Some(Diagnostic::warning(codes::DELETES_HELD, message).note(reason).remedy(remedy))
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

/// Whether the entry stands for an object that exists and is this stack's to delete.
pub fn owns_object(resource: &Resource) -> bool {
    resource.role == Role::Managed && resource.has_object() && resource.status != Status::AwaitingReplacement
}

/// How an entry leaves the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Its provider deletes the object.
    Delete,
    /// There is no object to delete.
    Drop,
    /// The object lives on.
    Retain,
    /// `deletedWith`: its object goes with that of the entry at this position, and its entry goes no sooner.
    With(usize),
}

/// How each of the `doomed` goes. `retained` are those whose objects are to live on.
pub fn methods(
    prior: &[Arc<Resource>],
    graph: &Graph,
    doomed: &Doomed,
    retained: &HashSet<usize>,
) -> BTreeMap<usize, Method> {
    let mut methods = BTreeMap::new();
    // An owner comes before what goes with it, so its method is known by then.
    for (&index, resource) in doomed {
        let with_owner = || {
            let urn = resource.deleted_with.as_ref()?;
            let mut owners: Vec<_> =
                graph.dependencies(index).iter().copied().filter(|&owner| prior[owner].urn == *urn).collect();
            // While the owner is being replaced, two entries have its name. Only an input can tell which is meant.
            if owners.len() > 1 {
                owners.retain(|&owner| {
                    resource.inputs.values().any(|input| input.as_str() == Some(prior[owner].id_str()))
                });
            }
            let &[owner] = owners.as_slice() else { return None };
            match (doomed.get(&owner)?, methods.get(&owner)?) {
                (_, Method::Delete) => Some(Method::With(owner)),
                (_, Method::With(above)) => Some(Method::With(*above)),
                (held, _) if held.status == Status::AwaitingReplacement => Some(Method::Drop),
                (held, _) if held.role == Role::Component => {
                    takes_objects_along(prior, graph, doomed, retained, owner).then_some(Method::With(owner))
                }
                _ => None,
            }
        };
        let method = if !owns_object(resource) {
            Method::Drop
        } else if retained.contains(&index) {
            Method::Retain
        } else {
            with_owner().unwrap_or(Method::Delete)
        };
        methods.insert(index, method);
    }
    methods
}

/// Whether the component at `index` holds objects, and all of them are deleted.
fn takes_objects_along(
    prior: &[Arc<Resource>],
    graph: &Graph,
    doomed: &Doomed,
    retained: &HashSet<usize>,
    index: usize,
) -> bool {
    let (mut parents, mut holds_any) = (vec![index], false);
    while let Some(parent) = parents.pop() {
        for &child in graph
            .dependents(parent)
            .iter()
            .filter(|&&at| prior[at].parent.as_ref() == Some(&prior[parent].urn))
        {
            if owns_object(&prior[child]) && prior[child].deleted_with.is_none() {
                if !doomed.contains_key(&child) || retained.contains(&child) {
                    return false;
                }
                holds_any = true;
            }
            parents.push(child);
        }
    }
    holds_any
}
