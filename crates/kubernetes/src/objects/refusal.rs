//! Why a write did not happen, how long to wait for that to change, and what to tell the user.

use std::time::Duration;

use plumb_core::Diagnostic;
use plumb_core::diagnostic::shell_word;
use plumb_engine::ProviderError;
use plumb_engine::provider::ProviderResult;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};

use super::Objects;
use crate::cluster::error::ApiError;
use crate::codes;
use crate::rules::annotations::{self, OWNER};
use crate::rules::names::Id;
use crate::rules::{immutable, items, text};

/// How long a write waits for a namespace or definition that the program makes without saying so in `dependsOn`.
const NEIGHBOUR_PATIENCE: Duration = Duration::from_secs(20);
/// How long it waits for pods: a webhook's to start, or those of the object that had its name to end.
const POD_PATIENCE: Duration = Duration::from_secs(180);
/// A changed definition reaches each API server a moment after it is stored.
const DEFINITION_LAG: Duration = Duration::from_secs(3);

pub enum Refusal {
    Server(ApiError),
    UnknownKind,
    /// The object has fields that its kind lacks.
    Stray(Diagnostic),
    /// This object has the name to create, and is not ours.
    Exists(Json),
    /// An object of the name to create is still being deleted.
    Leaving(Id),
    /// The object to patch is not there.
    NothingToPatch(Id),
    /// The object in the state is gone, and another has its name.
    Impostor(Id),
}

impl From<ApiError> for Refusal {
    fn from(error: ApiError) -> Self {
        Self::Server(error)
    }
}

impl Objects<'_> {
    /// Repeats `attempt` while it fails for want of something that may be on its way.
    pub(super) async fn persevere<T, F: Future<Output = Result<T, Refusal>>>(
        &self,
        timeout: Option<Duration>,
        attempt: impl Fn() -> F,
    ) -> ProviderResult<T> {
        let (start, mut in_doubt) = (Instant::now(), false);
        loop {
            let refusal = match attempt().await {
                Ok(done) => return Ok(done),
                Err(Refusal::Server(error)) => {
                    in_doubt |= error.in_doubt;
                    Refusal::Server(error.after(in_doubt))
                }
                Err(refusal) => refusal,
            };
            let patience = self.patience(&refusal).min(timeout.unwrap_or(Duration::MAX));
            if start.elapsed() >= patience || self.session.stop.is_cancelled() {
                return Err(self.refused(refusal));
            }
            self.session.status(self.urn, format!("trying again: {}", self.refused(refusal).diagnostic));
            sleep((start.elapsed() / 2).clamp(Duration::from_millis(100), Duration::from_secs(2))).await;
        }
    }

    fn patience(&self, refusal: &Refusal) -> Duration {
        match refusal {
            Refusal::UnknownKind if self.of.kind.built_in().is_none() => NEIGHBOUR_PATIENCE,
            Refusal::Leaving(_) => POD_PATIENCE,
            Refusal::NothingToPatch(_) => NEIGHBOUR_PATIENCE,
            Refusal::Server(error) if error.is_webhook_down() => POD_PATIENCE,
            Refusal::Server(error) if self.lacks_neighbour(error) => NEIGHBOUR_PATIENCE,
            // The object changed between our read and our write.
            Refusal::Server(error) if error.is(409) && error.conflicts().is_empty() => NEIGHBOUR_PATIENCE,
            Refusal::Server(error) if error.is_stray_field() && self.is_redefined() => DEFINITION_LAG,
            _ => Duration::ZERO,
        }
    }

    /// Whether this run changes the kind's definition.
    pub(super) fn is_redefined(&self) -> bool {
        self.session.definition(&self.of.kind).is_some_and(|found| found.changed.is_some())
    }

    /// A custom kind's path may be missing too.
    pub(super) fn lacks_neighbour(&self, error: &ApiError) -> bool {
        error.lacks_neighbour() || error.is(404) && self.of.kind.built_in().is_none()
    }

    pub(super) fn refused(&self, refusal: Refusal) -> ProviderError {
        let kind = &self.of.kind;
        let diagnostic = match refusal {
            Refusal::Server(error) if !error.conflicts().is_empty() => conflict(&error),
            Refusal::Server(error) if !self.of.is_patch && !immutable::complaints(&error).is_empty() => {
                let name = shell_word(self.urn.name());
                error.diagnostic().remedy(format!(
                    "take the change back; or, to delete the object with all that it holds and make it again, run \
                     `plumb up --replace {name}`"
                ))
            }
            Refusal::Server(error) => return error.into(),
            Refusal::Stray(fault) => fault,
            Refusal::UnknownKind => {
                Diagnostic::error(codes::UNKNOWN_KIND, format!("the cluster does not serve {kind}"))
                    .remedy("check `kubectl api-resources`; a custom resource must depend on its definition")
            }
            Refusal::Exists(live) => self.taken(&live),
            Refusal::NothingToPatch(id) => {
                Diagnostic::error(codes::REFUSED, format!("there is no {} {id} to patch", kind.name))
                    .remedy("check its name and namespace, and make the patch depend on what creates it")
            }
            Refusal::Leaving(id) => Diagnostic::error(
                codes::NOT_GONE,
                format!("an earlier {} {id} is still being deleted", kind.name),
            )
            .remedy("see to its finalizers, and run the command again"),
            Refusal::Impostor(id) => impostor(&id.to_string()),
        };
        diagnostic.into()
    }

    /// Says who has the name, and advises taking the object only where nobody else would lose it.
    fn taken(&self, live: &Json) -> Diagnostic {
        let (id, metadata) = (Id::of(live), &live["metadata"]);
        let adopt = format!("run `plumb up --adopt {}`", shell_word(self.urn.name()));
        let take = format!("give the resource the option `import: \"{id}\"`, or {adopt}");
        let release = annotations::get(live, "meta.helm.sh/release-name");
        let (holder, remedy) = if let Some(urn) = self.session.past.holder(text(&metadata["uid"])) {
            let remedy = format!("if that is this resource under its old name, give it the alias `{urn}`");
            (format!("it is the object of this stack's resource `{}`", urn.name()), remedy)
        } else if let Some(owner) = items(&metadata["ownerReferences"]).first() {
            let remedy = format!("to set some of its fields, declare a {}Patch", self.of.kind.name);
            (format!("it belongs to the {} `{}`", text(&owner["kind"]), text(&owner["name"])), remedy)
        } else if let Some(release) = release {
            let remedy = format!("if that release is never to be upgraded or uninstalled again, {take}");
            (format!("it belongs to the Helm release `{release}`"), remedy)
        } else if annotations::get(live, OWNER).is_some() {
            let remedy = format!("if no other stack manages it, {take}");
            ("Plumb made it for another stack, or for a resource that this one has let go".into(), remedy)
        } else {
            let writers =
                items(&metadata["managedFields"]).iter().filter(|entry| entry["subresource"].is_null());
            let first = writers.min_by_key(|entry| text(&entry["time"]));
            let author =
                first.map_or("somebody else".into(), |entry| format!("`{}`", text(&entry["manager"])));
            (
                format!("{author} made it at {}", text(&metadata["creationTimestamp"])),
                format!("to manage it, {take}"),
            )
        };
        Diagnostic::error(codes::NOT_OURS, format!("{} {id} already exists: {holder}", self.of.kind.name))
            .remedy(format!("{remedy}; otherwise use another name"))
    }
}

pub fn impostor(id: &str) -> Diagnostic {
    Diagnostic::error(codes::NOT_OURS, format!("{id} is another object than the one in the state"))
        .remedy("make sure that the kubeconfig leads to the right cluster, and run `plumb refresh`")
}

fn conflict(error: &ApiError) -> Diagnostic {
    let held = error
        .conflicts()
        .into_iter()
        .map(|(field, manager)| format!("`{field}` belongs to the field manager `{manager}`"));
    Diagnostic::error(codes::CONFLICT, format!("conflict: {}", held.collect::<Vec<_>>().join("; "))).remedy(
        "remove the field from the program or list it in `ignoreChanges`; to take it over, set the annotation \
         `pulumi.com/patchForce: \"true\"`",
    )
}
