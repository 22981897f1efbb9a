//! Edits of what a stack remembers. Each is checked, confirmed and kept in the history, and none touches an object.

use std::collections::BTreeMap;
use std::sync::Arc;

use plumb_core::{Diagnostic, Severity, Snapshot, Urn};
use plumb_edit::Transfer;
use plumb_project::files;
use plumb_state::codes::CORRUPT_STATE;
use plumb_state::{Key, SecretsProvider, StackName, State, Update};
use serde_json::value::RawValue;

use crate::{Proposal, Question, Result, Reviewer, Revision, Stack, codes, errors, keys};

/// A state to put in the place of a stack's.
pub struct Replacement {
    /// An export, or a version from the history.
    pub state: State,
    /// It is from the stack's own history, and so may bear a name that the stack once had.
    pub is_own: bool,
    /// Take it even if it is another stack's, or contradicts itself.
    pub force: bool,
    /// Describes it in the history.
    pub message: String,
}

/// Resources to move to another stack of the same backend, with their children.
pub struct Move<'a> {
    /// Names or URNs.
    pub resources: &'a [String],
    /// The stack that is to have them.
    pub destination: &'a Stack,
    /// Move their parents too, without their other children.
    pub include_parents: bool,
}

/// The URNs of the resources that a user named, each by its URN or its name.
pub fn resolve_all(snapshot: &Snapshot, names: &[String]) -> Result<Vec<Urn>> {
    let urns = || snapshot.resources.iter().map(|resource| &resource.urn);
    names.iter().map(|name| plumb_edit::resolve(urns(), name)).collect()
}

/// The start of an export, on one line, and its `deployment`, which is all that Pulumi gives to an editor.
fn split_export(export: &[u8]) -> (String, String) {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(export).unwrap_or_default();
    let deployment = fields.remove("deployment").map_or("{}", RawValue::get).replace("\n    ", "\n");
    let head: String =
        fields.iter().map(|(name, value)| format!("{name:?}:{},", value.get().replace('\n', ""))).collect();
    (format!("{{{head}"), deployment + "\n")
}

impl Stack {
    /// Applies `change`, such as one of `plumb_edit`'s, to the state. Gives whether that made a difference.
    pub async fn edit(
        &self,
        message: &str,
        change: impl FnOnce(&Snapshot) -> Result<Snapshot>,
        reviewer: &dyn Reviewer,
    ) -> Result<bool> {
        let mut session = self.lock().await?;
        let work = async {
            let old = session.load(self.workspace.keyring()).await?;
            let new = change(&old)?;
            // An edit of a state that is broken already may be a step towards mending it.
            match (new.verify(), old.verify()) {
                (Err(error), Ok(())) => return Err(error.remedy("nothing was changed")),
                (Err(error), Err(_)) => self.warn(error),
                (Ok(()), _) => {}
            }
            self.propose(&old, new, self.history_entry("edit", message)?, reviewer).await
        };
        let result = work.await;
        self.conclude(session, result).await
    }

    /// Lets `edit` change the state's JSON, in which secrets stay encrypted. It is called again, with the fault, for as long
    /// as the text is not a sound state of this stack. Gives whether that made a difference.
    pub async fn edit_as_text(
        &self,
        mut edit: impl AsyncFnMut(String, Option<Diagnostic>) -> Result<String>,
        reviewer: &dyn Reviewer,
    ) -> Result<bool> {
        const ORIGIN: &str = "the edited state";
        let (keyring, key) = (self.workspace.keyring(), self.key().await?);
        let mut session = self.lock().await?;
        let work = async {
            let old = session.load(keyring).await?;
            let export = self.stored.read().await?.export(None).await?;
            let (head, mut text) = split_export(&export);
            let mut fault = None;
            let new = loop {
                text = edit(text, fault).await?;
                let read = async {
                    let state = State::parse(format!("{head}\"deployment\":{text}}}").into(), ORIGIN)?;
                    let new = session.import(&state, keyring).await?;
                    self.check_own(&new).map(|()| new)
                };
                match read.await {
                    Ok(new) => break new,
                    Err(error) => fault = Some(error.remedy("correct the text")),
                }
            };
            session.set_key(key);
            self.propose(&old, new, self.history_entry("edit", "state edit")?, reviewer).await
        };
        let result = work.await;
        self.conclude(session, result).await
    }

    async fn propose(
        &self,
        old: &Snapshot,
        new: Snapshot,
        update: Update,
        reviewer: &dyn Reviewer,
    ) -> Result<(bool, Option<Revision>)> {
        if *old == new {
            return Ok((false, None));
        }
        reviewer.confirm(Question::Edit(Proposal { stack: self, old, new: &new })).await?;
        Ok((true, Some(Revision { snapshot: new, update })))
    }

    fn warn(&self, error: Diagnostic) {
        self.workspace.notice(&error.with_severity(Severity::Warning));
    }

    /// Replaces the state, even one that cannot be read. Gives whether that made a difference.
    pub async fn replace_state(&self, replacement: Replacement, reviewer: &dyn Reviewer) -> Result<bool> {
        let keyring = self.workspace.keyring();
        let key = match (self.key().await, replacement.state.secrets_provider()) {
            (Err(error), Some(provider)) if error.code == CORRUPT_STATE => keyring.unlock(provider).await?,
            (Err(error), None) if error.code == CORRUPT_STATE => self.new_key(None).await?,
            (key, _) => key?,
        };
        let mut session = self.lock().await?;
        let work = async {
            let old = match session.load(keyring).await {
                Err(error) if error.code == CORRUPT_STATE => {
                    self.warn(error);
                    None
                }
                loaded => Some(loaded?),
            };
            let mut new = session.import(&replacement.state, keyring).await?;
            if replacement.is_own {
                new = plumb_edit::rename_stack(&new, self.name().stack(), self.name().project());
            }
            match self.check_own(&new) {
                Err(error) if replacement.force => self.warn(error),
                checked => checked
                    .map_err(|error| error.remedy("correct that, or pass --force to take it as it is"))?,
            }
            session.set_key(key);
            let update = self.history_entry("import", &replacement.message)?;
            if let Some(old) = old {
                return self.propose(&old, new, update, reviewer).await;
            }
            let proposal = Proposal { stack: self, old: &Snapshot::default(), new: &new };
            reviewer.confirm(Question::ReplaceDamaged(proposal)).await?;
            Ok((true, Some(Revision { snapshot: new, update })))
        };
        let result = work.await;
        self.conclude(session, result).await
    }

    /// An update would delete every resource whose URN is another stack's.
    fn check_own(&self, snapshot: &Snapshot) -> Result<()> {
        let name = self.name();
        let is_foreign = |urn: &&Urn| {
            urn.stack() != name.stack() || name.project().is_some_and(|own| own != urn.project())
        };
        let Some(urn) = snapshot.resources.iter().map(|resource| &resource.urn).find(is_foreign) else {
            return snapshot.verify();
        };
        let message =
            format!("the state is from a different stack ({}/{}), not {name}", urn.project(), urn.stack());
        Err(Diagnostic::error(plumb_edit::codes::EDIT_REFUSED, message).on(urn))
    }

    /// The destination is saved first. A move that is cut short then loses nothing, and can be run again.
    pub async fn move_resources(&self, request: Move<'_>, reviewer: &dyn Reviewer) -> Result<()> {
        let (destination, keyring) = (request.destination, self.workspace.keyring());
        if self.name() == destination.name() {
            let message = "the source and the destination are the same stack";
            return Err(errors::usage(message, "name another with --dest"));
        }
        let key = destination.key().await?;
        let mut own = self.lock().await?;
        let take_out = async {
            let (old, names) = (own.load(keyring).await?, request.resources.join(" "));
            let update = self.history_entry("edit", &format!("moved {names} to {}", destination.name()))?;
            let mut other = destination.lock().await?;
            let put_in = async {
                let present = other.load(keyring).await?;
                other.set_key(key);
                let [left, snapshot] = self.plan_move(&request, [&old, &present], reviewer).await?;
                let update =
                    destination.history_entry("edit", &format!("moved {names} from {}", self.name()))?;
                Ok((left, Some(Revision { snapshot, update })))
            };
            let result = put_in.await;
            Ok(((), Some(Revision { snapshot: destination.conclude(other, result).await?, update })))
        };
        let result = take_out.await;
        self.conclude(own, result).await
    }

    /// Gives the new states of the source and the destination, once the reviewer agrees.
    async fn plan_move(
        &self,
        request: &Move<'_>,
        old: [&Snapshot; 2],
        reviewer: &dyn Reviewer,
    ) -> Result<[Snapshot; 2]> {
        old.into_iter().try_for_each(Snapshot::verify)?;
        let transfer = Transfer {
            urns: &resolve_all(old[0], request.resources)?,
            include_parents: request.include_parents,
            stack: request.destination.name().stack(),
            project: request.destination.project_name()?,
        };
        let moved = plumb_edit::transfer(old[0], old[1], transfer)?;
        moved.source.verify().and(moved.destination.verify())?;
        for (dependent, dependency) in &moved.severed {
            let message =
                format!("its dependency on {dependency} is dropped, as they will be in different stacks");
            let remedy = "pass what it needs through a stack reference or config";
            self.workspace.notice(
                &Diagnostic::warning(codes::SEVERED_DEPENDENCY, message).on(dependent).remedy(remedy),
            );
        }
        for (child, parent) in &moved.reparented {
            let message = format!("it stays while its parent leaves, so its parent is now {parent}");
            let remedy = "give it that parent in the program, or the next update replaces it";
            self.workspace
                .notice(&Diagnostic::warning(codes::SEVERED_DEPENDENCY, message).on(child).remedy(remedy));
        }
        let source = Proposal { stack: self, old: old[0], new: &moved.source };
        let destination = Proposal { stack: request.destination, old: old[1], new: &moved.destination };
        reviewer.confirm(Question::Move([source, destination])).await?;
        Ok([moved.source, moved.destination])
    }

    /// Gives the stack another name, with its URNs, history, tags and config file.
    pub async fn rename(&self, new: &StackName) -> Result<()> {
        let paths = self
            .find_project()?
            .map(|project| [self.name(), new].map(|name| project.stack_file(name.stack())));
        let paths = paths.filter(|[from, to]| from != to && from.exists());
        if let Some([_, to]) = &paths
            && to.exists()
            && !self.stored.backend().stack(new.clone()).exists().await?
        {
            return Err(errors::usage(format!("{} is in the way", to.display()), "move or delete it first"));
        }
        let was_selected = self.workspace.selected_stack().await?.as_ref() == Some(self.name());
        self.lock().await?.rename(new.clone()).await?;
        if let Some([from, to]) = paths {
            std::fs::rename(&from, to).map_err(|error| files::failure("rename", &from, &error))?;
        }
        if was_selected { self.workspace.select_stack(Some(new)) } else { Ok(()) }
    }

    /// Fails unless the stack has this secrets provider. One that has no resources yet is given it.
    pub async fn require_secrets_provider(&self, provider: &str) -> Result<()> {
        let (state, named) = (self.stored.read().await?, keys::named_by(&self.file()?.encryption));
        let is_wanted = |own: &SecretsProvider| match own {
            SecretsProvider::Passphrase { .. } => provider == "passphrase",
            own => keys::describe(own).provider.as_deref() == Some(provider),
        };
        if named.as_ref().or(state.secrets_provider()).is_some_and(is_wanted) {
            return Ok(());
        }
        if state.resource_count()? > 0 {
            let remedy = "leave out --secrets-provider, or run `plumb stack change-secrets-provider` first";
            return Err(errors::usage("the stack has another secrets provider", remedy));
        }
        self.change_key(self.new_key(Some(provider)).await?).await
    }

    /// Encrypts the state and the config with `new`. Each names its own key, so both stay readable whenever this stops.
    pub async fn change_key(&self, new: Arc<Key>) -> Result<()> {
        let mut file = self.file()?;
        if file.config.has_secrets() {
            file.config = keys::encrypt_anew(&file.config, &*self.key().await?, &new).await?;
        }
        file.encryption = keys::describe(new.provider());
        // A file that cannot be edited must stop this before the state has changed.
        file.to_text()?;
        let config = file.config.0.iter().map(|(key, value)| (key.to_string(), value.clone())).collect();
        let update = Update { config, ..Update::new("edit", "changed the secrets provider") };
        let mut session = self.lock().await?;
        let loaded = session.load(self.workspace.keyring()).await;
        session.set_key(new);
        self.conclude(session, loaded.map(|snapshot| ((), Some(Revision { snapshot, update })))).await?;
        file.save().map_err(|error| error.note("the state has the new key already: run this command again"))
    }
}
