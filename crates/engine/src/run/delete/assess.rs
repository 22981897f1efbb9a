//! Finds, before anything is deleted, the objects that must live on and the deletes that cannot be made.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use plumb_core::deletes::{self, Doomed, Method};
use plumb_core::diagnostic::shell_word;
use plumb_core::evidence::Answer;
use plumb_core::guard::{Guard, Level, inline, users};
use plumb_core::journal::EntryId;
use plumb_core::resource::HookPoint;
use plumb_core::{Diagnostic, Resource, Role, Status, codes};

use super::Deleter;
use super::shared::Sharing;
use crate::run::entries::stored;
use crate::run::neighbours::Others;
use crate::run::progress::Findings;
use crate::run::{Done, Stop};

/// All by position in the old state.
#[derive(Default)]
pub(super) struct Assessment {
    pub methods: BTreeMap<usize, Method>,
    /// The entries that cannot go, each with the failure that this is, if it is one.
    pub obstacles: BTreeMap<usize, Option<Stop>>,
    /// The objects that another stack uses, or may use.
    pub in_use: BTreeMap<usize, Diagnostic>,
    /// What is to be told if the deletes go ahead.
    pub notices: Findings,
}

/// What has been found of one object.
#[derive(Default)]
struct Finding {
    lives_on: bool,
    notice: Option<(Guard, Diagnostic)>,
}

impl Deleter {
    pub(super) async fn assess(&self, doomed: &Doomed, others: &Others) -> Assessment {
        let mut assessment = Assessment::default();
        for (&index, resource) in doomed.iter().filter(|(_, resource)| runs_hooks(resource)) {
            let missing = [HookPoint::BeforeDelete, HookPoint::AfterDelete]
                .map(|point| self.executor.callbacks.hooks_at(resource, point).err());
            assessment.obstacles.extend(missing.into_iter().flatten().map(|stop| (index, Some(stop))));
        }
        let mut retained: HashSet<_> = doomed
            .iter()
            .filter(|(_, resource)| self.is_retained(resource))
            .map(|(&index, _)| index)
            .collect();
        let (sharing, mut examined) = (Sharing::new(self, doomed, &retained), HashSet::new());
        // What was to go with an object that turns out to live on needs a delete of its own, and so a look.
        loop {
            assessment.methods = deletes::methods(self.state.prior(), self.state.graph(), doomed, &retained);
            let to_delete = assessment
                .methods
                .iter()
                .filter(|(_, method)| **method == Method::Delete)
                .map(|(&index, _)| index);
            let unexamined: Vec<_> = to_delete.filter(|&index| examined.insert(index)).collect();
            if unexamined.is_empty() {
                break;
            }
            let examine = |index: usize| {
                let sharing = &sharing;
                async move { (index, self.examine(index, doomed, sharing, others).await) }
            };
            let mut findings =
                futures::stream::iter(unexamined).map(examine).buffered(self.config.info.parallel);
            while let Some((index, finding)) = findings.next().await {
                match finding {
                    Ok(Finding { lives_on, notice }) => {
                        retained.extend(lives_on.then_some(index));
                        assessment.notices.extend(notice);
                    }
                    Err(stop) => drop(assessment.obstacles.insert(index, Some(stop))),
                }
            }
        }
        self.find_users(doomed, others, &mut assessment);
        assessment
    }

    /// The option that is written along with a replacing edit, or after it, is meant for the object that was there.
    fn is_retained(&self, resource: &Resource) -> bool {
        let successor = || {
            self.registry.current(&resource.urn).or_else(|| Some(self.state.live(&resource.urn)?.resource))
        };
        let was_replaced = resource.status == Status::Condemned && !resource.notes.spare;
        resource.retain_on_delete
            || was_replaced && successor().is_some_and(|successor| successor.retain_on_delete)
    }

    async fn examine(
        &self,
        index: usize,
        doomed: &Doomed,
        sharing: &Sharing<'_>,
        others: &Others,
    ) -> Done<Finding> {
        let resource = &doomed[&index];
        self.check_group_of(resource)?;
        let provider = self.providers.of(resource).await?;
        if provider.is_taken_over(&resource.urn, stored(resource)) {
            return Ok(Finding { lives_on: true, notice: None });
        }
        if let Some(parent) = self.inline_owner(index, doomed) {
            return Ok(self.held(
                Guard::TwoOwners,
                resource,
                &format!("`{parent}`"),
                "it lists the object inline",
            ));
        }
        if self.progress.level(Guard::SharedIds) != Level::Off
            && let Some((holder, answer)) = sharing.holder_of(&*provider, resource, others).await?
        {
            match answer {
                Answer::Yes(evidence) => {
                    return Ok(self.held(Guard::SharedIds, resource, &holder, &evidence));
                }
                Answer::Unknown(reason) => {
                    self.progress.raise(Guard::SharedIds, may_be_shared(resource, &holder, reason))?
                }
                Answer::No(_) => {}
            }
        }
        self.reader.check_reach(&*provider, resource).await?;
        Ok(Finding::default())
    }

    /// An object that another resource has, and which lives on unless the guard is lowered.
    fn held(&self, guard: Guard, resource: &Resource, holder: &str, evidence: &str) -> Finding {
        let lives_on = self.progress.level(guard) == Level::On;
        let outcome = if lives_on {
            "so it is dropped from the state and not deleted"
        } else {
            "and loses it by this delete"
        };
        let code = if guard == Guard::SharedIds { codes::SHARED_ID } else { codes::TWO_OWNERS };
        let notice =
            Diagnostic::warning(code, format!("{holder} now holds this resource's object, {outcome}"));
        Finding {
            lives_on,
            notice: Some((
                guard,
                notice.on(&resource.urn).note(format!("its id is {}, and {evidence}", resource.id_str())),
            )),
        }
    }

    /// The name of the parent that now declares this child inline.
    fn inline_owner(&self, index: usize, doomed: &Doomed) -> Option<String> {
        let child = Some(&doomed[&index]).filter(|child| child.status == Status::Live)?;
        let dependencies =
            self.state.graph().dependencies(index).iter().filter_map(|&at| self.state.entry(EntryId(at)));
        let above =
            child.id_str().match_indices('/').flat_map(|(at, _)| self.state.holders(&child.id_str()[..at]));
        let mut staying = dependencies.chain(above).filter(|parent| !doomed.contains_key(&parent.id.0));
        staying
            .find(|parent| inline::has_taken_over(&parent.resource, child))
            .map(|parent| parent.resource.urn.name().to_owned())
    }

    fn find_users(&self, doomed: &Doomed, others: &Others, assessment: &mut Assessment) {
        let going = assessment
            .methods
            .iter()
            .filter(|(_, method)| matches!(method, Method::Delete | Method::With(_)));
        let (indexes, objects): (Vec<usize>, Vec<&Resource>) =
            going.map(|(index, _)| (*index, &*doomed[index])).unzip();
        for (index, answer) in
            indexes.into_iter().zip(users::uses(self.state.old_state(), &objects, &others.stacks))
        {
            let (message, evidence) = match answer {
                Answer::Yes(evidence) => ("another stack still uses this object", evidence),
                Answer::Unknown(reason) => ("another stack may still use this object", reason),
                Answer::No(_) => continue,
            };
            let finding = Diagnostic::error(codes::IN_USE, message).on(&doomed[&index].urn).note(evidence);
            match self.progress.level(Guard::OtherStacks) {
                Level::On => drop(assessment.in_use.insert(index, finding)),
                Level::Warn | Level::Off => assessment.notices.push((Guard::OtherStacks, finding)),
            }
        }
    }
}

/// To forget somebody else's object, or one that has been deleted already, is no delete: it runs no hooks.
pub(super) fn runs_hooks(resource: &Resource) -> bool {
    resource.role != Role::External && resource.status != Status::AwaitingReplacement
}

fn may_be_shared(resource: &Resource, holder: &str, reason: String) -> Diagnostic {
    let message =
        format!("the object is not deleted, as {holder} has the same id and may be the same object");
    let forget = match resource.status {
        Status::Live => format!("run `plumb state delete {}`", shell_word(resource.urn.as_str())),
        _ => "give the resource the option `retainOnDelete` for one update".to_owned(),
    };
    Diagnostic::error(codes::SHARED_ID, message)
        .on(&resource.urn)
        .note(format!("the id is {}, and {reason}", resource.id_str()))
        .remedy(format!("if they are one object, {forget}; if they are two, lower this guard for one update"))
}
