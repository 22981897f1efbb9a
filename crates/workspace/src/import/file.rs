//! The import file that a preview writes: all that it would create, with a placeholder for each id.

use std::collections::{BTreeMap, HashMap, HashSet};

use plumb_core::package::settings_of;
use plumb_core::step::Op;
use plumb_core::value::json::{Encoded, Secrets};
use plumb_core::{Diagnostic, Package, Properties, Resource, Role, Status, Urn};

use super::request::{Entry, ImportRequest, PLACEHOLDER};
use crate::{Outcome, Result, Stack, codes};

/// Gives each resource a name that no other in the file has.
#[derive(Default)]
struct Names<'a> {
    given: HashMap<&'a Urn, String>,
    taken: HashSet<String>,
}

impl<'a> Names<'a> {
    fn of(&mut self, urn: &'a Urn) -> String {
        let unique = || {
            let typed = format!("{}{}", urn.name(), urn.type_token().rsplit(':').next().unwrap_or_default());
            let numbered = (2..).map(|number| format!("{typed}{number}"));
            let mut candidates = [urn.name().to_owned(), typed.clone()].into_iter().chain(numbered);
            candidates.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
        };
        self.given.entry(urn).or_insert_with(unique).clone()
    }
}

impl Stack {
    /// What would import, in place of creating them, the resources that `preview` would create.
    pub async fn import_request_for(&self, preview: &Outcome) -> Result<ImportRequest> {
        let creates = preview.steps.iter().filter(|step| step.op == Op::Create).map(|step| &step.urn);
        let created: HashSet<_> =
            creates.filter(|urn| !urn.is_root_stack() && !urn.is_default_provider()).collect();
        let live = || preview.snapshot.resources.iter().filter(|resource| resource.status == Status::Live);
        let providers: HashMap<_, _> =
            live().filter(|own| own.urn.is_provider()).map(|own| (&own.urn, &own.inputs)).collect();
        let (mut names, mut name_table, mut resources) = (Names::default(), BTreeMap::new(), Vec::new());
        // A stack reference has no object, and the program makes it anew.
        let is_listed = |resource: &Resource| {
            resource.role == Role::Component || resource.has_object() || resource.urn.is_provider()
        };
        for resource in live().filter(|resource| created.contains(&resource.urn) && is_listed(resource)) {
            let (urn, provider) = (&resource.urn, resource.provider.as_ref().map(|provider| &provider.urn));
            let name = names.of(urn);
            let references = [resource.parent.as_ref(), provider];
            let [parent_name, provider_name] = references.map(|other| {
                let other = other.filter(|other| !other.is_root_stack() && !other.is_default_provider())?;
                let name = names.of(other);
                name_table.extend((!created.contains(other)).then(|| (name.clone(), other.to_string())));
                Some(name)
            });
            let plugin = providers.get_key_value(provider.unwrap_or(urn));
            let plugin =
                plugin.map(|(urn, inputs)| Package::load(urn.provided_package().unwrap_or_default(), inputs));
            resources.push(Entry {
                r#type: urn.type_token().to_owned(),
                id: if resource.has_object() { PLACEHOLDER.into() } else { String::new() },
                logical_name: (name != urn.name()).then(|| urn.name().to_owned()),
                name,
                parent: parent_name,
                provider: provider_name,
                version: plugin.as_ref().and_then(|plugin| Some(plugin.version.as_ref()?.to_string())),
                plugin_download_url: plugin.and_then(|plugin| plugin.download_url),
                inputs: if urn.is_provider() {
                    self.settings_for_file(resource).await?
                } else {
                    Default::default()
                },
                component: resource.role == Role::Component,
                remote: resource.role == Role::Component && provider.is_some(),
                ..Entry::default()
            });
        }
        Ok(ImportRequest { name_table, resources })
    }

    /// An unknown setting is left as a placeholder. Without it the provider might read from another account.
    async fn settings_for_file(
        &self,
        provider: &Resource,
    ) -> Result<serde_json::Map<String, serde_json::Value>> {
        let mut settings: Properties = settings_of(&provider.inputs);
        settings
            .values_mut()
            .filter(|value| value.contains_unknown())
            .for_each(|value| *value = PLACEHOLDER.into());
        let key = self.key().await?;
        let encoded = serde_json::to_value(Encoded(&settings, Secrets::Encrypted(&*key)));
        encoded.and_then(serde_json::from_value).map_err(|cause| {
            Diagnostic::error(
                codes::INVALID_INPUT_FILE,
                format!("cannot write the provider's settings: {cause}"),
            )
            .on(&provider.urn)
        })
    }
}
