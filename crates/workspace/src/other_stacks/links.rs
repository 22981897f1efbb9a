//! Which stacks a stack needs: as its state shows, and as its config declares.

use std::collections::BTreeSet;

use plumb_core::urn::STACK_REFERENCE;
use plumb_core::{Resource, Snapshot, Urn, Value};
use plumb_project::Key;
use plumb_state::StackName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Result, Stack};

/// The config key that lists the stacks which a stack needs without reading them.
const DEPENDS_ON: &str = "plumb:dependsOn";

/// What a state says of other stacks, with their names as they are written there.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Links {
    references: Vec<(Urn, String)>,
    declared: Vec<String>,
}

impl Links {
    pub fn of(snapshot: &Snapshot) -> Self {
        let link = |entry: &Resource| {
            let name = entry.inputs.get("name").and_then(Value::as_str).unwrap_or(entry.id_str());
            (entry.urn.type_token() == STACK_REFERENCE).then(|| (entry.urn.clone(), name.to_owned()))
        };
        Self {
            references: snapshot.resources.iter().filter_map(|entry| link(entry)).collect(),
            declared: snapshot.root_stack().map(|root| root.notes.depends_on.clone()).unwrap_or_default(),
        }
    }

    /// The references of `owner`, each with the stack that it reads.
    pub fn read<'a>(&'a self, owner: &'a Stack) -> impl Iterator<Item = (&'a Urn, StackName)> {
        self.references.iter().filter_map(|(urn, name)| Some((urn, beside(owner, name)?)))
    }

    pub fn declared<'a>(&'a self, owner: &'a Stack) -> impl Iterator<Item = StackName> {
        self.declared.iter().filter_map(|name| beside(owner, name))
    }

    /// Both kinds, less `owner` itself.
    pub fn needs(&self, owner: &Stack) -> BTreeSet<StackName> {
        let all = self.read(owner).map(|(_, name)| name).chain(self.declared(owner));
        all.filter(|name| name != owner.name()).collect()
    }
}

/// The stack that `name` means in the organization of `owner`. A migrated program still names the one that it was in,
/// and to take a stranger for a neighbour only adds caution.
fn beside(owner: &Stack, name: &str) -> Option<StackName> {
    let (backend, own) = (owner.stored.backend(), owner.name());
    let rest = name.split_once('/').map_or(name, |(_, rest)| rest);
    let moved = backend.parse_name(&format!("{}/{rest}", own.organization()), own.project());
    moved.or_else(|_| backend.parse_name(name, own.project())).ok()
}

/// The stacks that a stack needs and that its program does not read.
#[derive(Clone, Default)]
pub(crate) struct Declared {
    /// Under [`DEPENDS_ON`].
    pub listed: BTreeSet<StackName>,
    /// Those whose outputs its environments read.
    pub in_environment: BTreeSet<StackName>,
}

impl Declared {
    pub fn all(&self) -> impl Iterator<Item = &StackName> {
        self.listed.union(&self.in_environment)
    }
}

impl Stack {
    /// A key of Plumb's own, from the stack's config file or the project's. It must be `form`.
    pub(crate) fn setting<T: DeserializeOwned>(&self, key: &str, form: &str) -> Result<Option<T>> {
        let Some(file) = self.find_file()? else { return Ok(None) };
        let config = match self.find_project()? {
            Some(project) => project.with_defaults(&file.config)?,
            None => file.config,
        };
        let Some(value) = config.0.get(&Key::parse(key, self.project_name()?)?) else { return Ok(None) };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // Whether it is a secret is not known here, so an error must not quote it.
        plumb_core::setting::parse(key, form, &text, true)
    }

    pub(crate) async fn declared_needs(&self) -> Result<Declared> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Names {
            One(String),
            Many(Vec<String>),
        }
        let names = match self.setting(DEPENDS_ON, "a list of `project` or `project/stack`")? {
            Some(Names::One(name)) => vec![name],
            Some(Names::Many(names)) => names,
            None => Vec::new(),
        };
        let (backend, own) = (self.stored.backend(), self.name());
        let parse = |name: &str| backend.parse_name(name, own.project());
        let in_full = |name: &String| match name.matches('/').count() {
            0 => format!("{}/{name}/{}", own.organization(), own.stack()),
            1 => format!("{}/{name}", own.organization()),
            _ => name.clone(),
        };
        let listed = names
            .iter()
            .map(|name| parse(&in_full(name)).map_err(|error| error.note(format!("in `{DEPENDS_ON}`"))));
        let read = self.stacks_read_by_environment().await?;
        let mut declared = Declared {
            listed: listed.collect::<Result<_>>()?,
            in_environment: read.iter().map(|name| parse(name)).collect::<Result<_>>()?,
        };
        declared.listed.remove(own);
        declared.in_environment.remove(own);
        Ok(declared)
    }
}
