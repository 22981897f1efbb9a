//! What is to be imported, as the arguments or a file say it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use plumb_core::package::parse_version;
use plumb_core::urn::PROVIDER_TYPE_PREFIX;
use plumb_core::value::json::{Cipher, decode_properties};
use plumb_core::{Diagnostic, Properties, ProviderRef, Snapshot, SourcePosition, Status, Urn};
use plumb_engine::monitor::PluginChoice;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::codes;

/// Stands in a file for what the user has yet to fill in.
pub(super) const PLACEHOLDER: &str = "<PLACEHOLDER>";

/// The objects to import.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportRequest {
    /// Names for resources of the stack, by which entries refer to their parents and providers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) name_table: BTreeMap<String, String>,
    pub(super) resources: Vec<Entry>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Entry {
    pub r#type: String,
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub logical_name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub plugin_download_url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub properties: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub component: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub remote: bool,
    /// The settings of a provider that the import makes, with secrets under the stack's key.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Map<String, Json>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One resource to register.
pub(crate) struct Item {
    pub urn: Urn,
    /// `None` for a component and for a provider.
    pub id: Option<String>,
    pub parent: Option<Urn>,
    pub provider: Option<ProviderRef>,
    /// The provider, if it is one of the items.
    pub new_provider: Option<Urn>,
    pub inputs: Properties,
    pub plugin: PluginChoice,
    /// The inputs to put into the code. Empty for all.
    pub properties: Vec<String>,
    /// Earlier items.
    pub dependencies: Vec<Urn>,
    /// An earlier import has taken it in, and it stays as it is.
    pub is_in_stack: bool,
}

impl Item {
    pub fn new(urn: Urn, id: Option<String>, plugin: PluginChoice) -> Self {
        let (parent, provider, new_provider, inputs, properties, dependencies) = Default::default();
        Self {
            urn,
            id,
            parent,
            provider,
            new_provider,
            inputs,
            plugin,
            properties,
            dependencies,
            is_in_stack: false,
        }
    }
}

impl ImportRequest {
    /// Reads a file in the form of `pulumi import --file`. `path` names it in messages.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self, Diagnostic> {
        serde_json::from_slice(plumb_base::text::bytes_without_bom(bytes)).map_err(|error| {
            let line = error.line().max(1) as u32;
            let file = path.display().to_string();
            invalid(format!("{} is not a list of resources to import: {error}", path.display()))
                .at_source(SourcePosition { file, line, column: None })
        })
    }

    /// One object. Pulumi's `--parent` and `--provider` may read `name=URN`.
    pub fn single(
        type_name_and_id: [Option<String>; 3],
        parent: Option<String>,
        provider: Option<String>,
        properties: Vec<String>,
    ) -> Self {
        let [r#type, name, id] = type_name_and_id.map(Option::unwrap_or_default);
        let urn_of =
            |text: String| text.find("=urn:pulumi:").map_or(text.clone(), |at| text[at + 1..].to_owned());
        let (parent, provider) = (parent.map(urn_of), provider.map(urn_of));
        Self {
            resources: vec![Entry { r#type, name, id, parent, provider, properties, ..Entry::default() }],
            ..Self::default()
        }
    }

    /// The items with their references looked up, parents first.
    pub(super) fn resolve(
        self,
        state: &Snapshot,
        stack: &str,
        project: &str,
        key: &dyn Cipher,
    ) -> Result<Vec<Item>, Diagnostic> {
        let in_state = |name: &str| {
            let name = self.name_table.get(name).map_or(name, String::as_str);
            plumb_edit::resolve(state.resources.iter().map(|resource| &resource.urn), name)
        };
        let mut listed: HashMap<&str, Urn> = HashMap::new();
        let (mut items, entries) = (Vec::new(), self.parents_first()?);
        for entry in &entries {
            entry.check()?;
            let parent = entry.parent.as_deref().map(|name| match listed.get(name) {
                Some(urn) if !self.name_table.contains_key(name) => Ok(urn.clone()),
                _ => in_state(name),
            });
            let parent = parent.transpose()?;
            let name = entry.logical_name.as_ref().unwrap_or(&entry.name);
            let urn = Urn::new(stack, project, parent.as_ref(), &entry.r#type, name);
            listed.insert(&entry.name, urn.clone());
            let version = entry.version.as_deref().and_then(parse_version);
            let plugin = PluginChoice {
                version,
                download_url: entry.plugin_download_url.clone(),
                ..PluginChoice::default()
            };
            let id = Some(entry.id.clone()).filter(|_| !entry.component && !urn.is_provider());
            let (inputs, properties) =
                (decode_properties(entry.inputs.clone(), Some(key))?, entry.properties.clone());
            items.push(Item { parent, inputs, properties, ..Item::new(urn, id, plugin) });
        }
        for (item, entry) in items.iter_mut().zip(entries) {
            let Some(name) = entry.provider.as_deref() else { continue };
            match listed.get(name).filter(|urn| urn.is_provider() && !self.name_table.contains_key(name)) {
                Some(urn) => item.new_provider = Some(urn.clone()),
                None => item.provider = Some(provider_named(state, &in_state(name)?)?),
            }
        }
        // With other settings, a provider that the stack has would lose sight of its objects.
        let known =
            |item: &&Item| item.urn.is_provider() && state.resources.iter().any(|own| own.urn == item.urn);
        if let Some(item) = items.iter().find(known) {
            return Err(invalid("the stack has this provider already: name it in `nameTable`").on(&item.urn));
        }
        if items.is_empty() { Err(invalid("the file lists no resources")) } else { Ok(items) }
    }

    fn parents_first(&self) -> Result<Vec<&Entry>, Diagnostic> {
        let by_name: HashMap<&str, &Entry> =
            self.resources.iter().map(|entry| (entry.name.as_str(), entry)).collect();
        let parent_of = |entry: &&Entry| {
            let name = entry.parent.as_deref().filter(|name| !self.name_table.contains_key(*name))?;
            by_name.get(name).copied().filter(|parent| !std::ptr::eq(*parent, *entry))
        };
        let depth =
            |entry| std::iter::successors(Some(entry), parent_of).take(self.resources.len() + 1).count();
        let mut entries: Vec<(usize, &Entry)> =
            self.resources.iter().map(|entry| (depth(entry), entry)).collect();
        entries.sort_by_key(|(depth, _)| *depth);
        match entries.last() {
            Some((depth, entry)) if *depth > entries.len() => {
                Err(invalid(format!("`{}` is its own ancestor", entry.name)))
            }
            _ => Ok(entries.into_iter().map(|(_, entry)| entry).collect()),
        }
    }
}

impl Entry {
    fn check(&self) -> Result<(), Diagnostic> {
        let fault = match self {
            _ if self.name.is_empty() => "has no name",
            _ if self.r#type.split(':').count() < 3 && !self.component => {
                "needs a type such as aws:s3/bucket:Bucket"
            }
            _ if self.r#type.is_empty() => "has no type",
            _ if self.inputs.values().any(|value| value == PLACEHOLDER) => {
                "still has a placeholder among its inputs"
            }
            _ if self.r#type.starts_with(PROVIDER_TYPE_PREFIX) => return Ok(()),
            _ if !self.inputs.is_empty() => "has inputs, which only a provider may",
            _ if self.id.is_empty() && !self.component => "has no id",
            _ if self.id == PLACEHOLDER => "still has a placeholder for its id",
            _ => return Ok(()),
        };
        Err(invalid(format!("the resource `{}` to import {fault}", self.name)))
    }
}

fn provider_named(state: &Snapshot, urn: &Urn) -> Result<ProviderRef, Diagnostic> {
    let live =
        state.resources.iter().find(|resource| resource.urn == *urn && resource.status == Status::Live);
    live.and_then(|resource| resource.as_provider_ref())
        .ok_or_else(|| invalid(format!("{urn} is not a provider")))
}

pub(super) fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::INVALID_INPUT_FILE, message).remedy("see `plumb import --help`")
}
