//! A resource's `options:`, from their values to what the engine takes.

use jiff::SignedDuration;
use plumb_core::package::map_variables;
use plumb_core::resource::CustomTimeouts;
use plumb_core::urn::PROVIDER_TYPE_PREFIX;
use plumb_core::value::{Reference, ReferenceId, UNKNOWN_STRING};
use plumb_core::{CollectMap, Diagnostic, Properties, ProviderRef, Urn, Value};
use plumb_engine::monitor::{Alias, AliasParent, AliasSpec, Registration};

use super::marks::noun;
use crate::fault::Position;

/// The value of one option.
pub(super) struct Given {
    name: &'static str,
    at: Position,
    value: Value,
}

type Checked<T> = Result<T, Diagnostic>;

impl Given {
    pub(super) fn new(name: &'static str, at: Position, mut value: Value) -> Self {
        value.lower_outputs(&mut Vec::new());
        Self { name, at, value }
    }

    pub(super) fn apply(self, registration: &mut Registration) -> Checked<()> {
        let options = &mut registration.options;
        let urns = || {
            Ok::<_, Diagnostic>(self.resources()?.into_iter().map(|resource| resource.urn.clone()).collect())
        };
        match self.name {
            _ if self.value.is_null() => {}
            "additionalSecretOutputs" => options.additional_secret_outputs = self.texts()?,
            "aliases" => options.aliases = self.each(|item| self.alias(item))?,
            "customTimeouts" => options.custom_timeouts = self.timeouts()?,
            "deleteBeforeReplace" => options.delete_before_replace = Some(self.flag(&self.value)?),
            "deletedWith" => options.deleted_with = Some(self.resource()?.urn.clone()),
            "dependsOn" => options.depends_on = urns()?,
            "envVarMappings" => {
                map_variables(&mut registration.inputs, self.mappings(&registration.type_token)?)
            }
            "hideDiffs" => options.hide_diff = self.texts()?,
            "ignoreChanges" => options.ignore_changes = self.texts()?,
            "import" => options.import_id = Some(self.text(&self.value)?).filter(|id| !id.is_empty()),
            "parent" => registration.parent = Some(self.resource()?.urn.clone()),
            "protect" => options.protect = Some(self.flag(&self.value)?),
            "provider" => options.provider = Some(self.provider()?),
            "providers" => {
                let providers = self.each(|item| self.as_provider(item))?.into_iter();
                options.providers =
                    providers.map(|provider| (provider.package().to_owned(), provider)).collect_map();
            }
            "replaceOnChanges" => options.replace_on_changes = self.texts()?,
            "replaceWith" => options.replace_with = urns()?,
            "replacementTrigger" => options.replacement_trigger = self.value,
            "retainOnDelete" => options.retain_on_delete = Some(self.flag(&self.value)?),
            // `version` and `pluginDownloadURL` have chosen the plugin already.
            _ => {}
        }
        Ok(())
    }

    fn wants(&self, wanted: &str, found: &Value, example: &str) -> Diagnostic {
        let message = format!("`{}` takes {wanted}, not {}", self.name, noun(found));
        self.at.bad_value(message, format!("write {example}"))
    }

    /// Reads each item of a list or, as `providers` may be one, each value of a map.
    fn each<'v, T>(&'v self, read: impl FnMut(&'v Value) -> Checked<T>) -> Checked<Vec<T>> {
        match self.value.unwrapped() {
            Value::Array(items) => items.iter().map(read).collect(),
            Value::Object(fields) if self.name == "providers" => fields.values().map(read).collect(),
            other => Err(self.wants("a list", other, "each item on a line that starts with `- `")),
        }
    }

    fn flag(&self, value: &Value) -> Checked<bool> {
        value.as_bool().ok_or_else(|| self.wants("a flag", value, "true or false"))
    }

    /// Options are stored in the clear, so none may be a secret.
    fn text(&self, value: &Value) -> Checked<String> {
        if self.value.contains_secret() {
            let message = format!("`{}` is stored in the clear, and cannot take a secret", self.name);
            return Err(self.at.bad_value(message, "pass the value through `fn::unsecret`, if that is safe"));
        }
        value.as_str().map(str::to_owned).ok_or_else(|| self.wants("text", value, "it in quotes"))
    }

    fn texts(&self) -> Checked<Vec<String>> {
        self.each(|item| self.text(item))
    }

    fn mappings(&self, type_token: &str) -> Checked<Properties> {
        if !type_token.starts_with(PROVIDER_TYPE_PREFIX) {
            return Err(self
                .at
                .bad_value("only a provider takes `envVarMappings`", "move the option to the provider"));
        }
        let fields = self.value.as_object().ok_or_else(|| self.wants("a map", &self.value, "`FROM: TO`"))?;
        fields.iter().map(|(from, to)| Ok((from.clone(), self.text(to)?.into()))).collect()
    }

    fn as_resource<'v>(&self, value: &'v Value) -> Checked<&'v Reference> {
        match value.unwrapped() {
            Value::Reference(reference) => Ok(reference),
            other => Err(self.wants("a resource", other, "`${name}`, with the name of a resource")),
        }
    }

    pub(super) fn resource(&self) -> Checked<&Reference> {
        self.as_resource(&self.value)
    }

    pub(super) fn resources(&self) -> Checked<Vec<&Reference>> {
        self.each(|item| self.as_resource(item))
    }

    fn as_provider(&self, value: &Value) -> Checked<ProviderRef> {
        let resource = self.as_resource(value)?;
        provider_ref(resource).ok_or_else(|| {
            let remedy = "name a resource of the type `pulumi:providers:<package>`";
            self.at.bad_value(format!("`{}` is not a provider", resource.urn.name()), remedy)
        })
    }

    pub(super) fn provider(&self) -> Checked<ProviderRef> {
        self.as_provider(&self.value)
    }

    fn urn(&self, value: &Value) -> Checked<Urn> {
        match value.unwrapped() {
            Value::Reference(reference) => Ok(reference.urn.clone()),
            _ => self.text(value)?.parse().map_err(|error: Diagnostic| error.at_source(self.at.in_file(""))),
        }
    }

    fn alias(&self, value: &Value) -> Checked<Alias> {
        const KEYS: [&str; 7] = ["urn", "name", "type", "stack", "project", "parent", "noParent"];
        let Some(fields) = value.as_object() else { return self.urn(value).map(Alias::Urn) };
        let mut spec = AliasSpec::default();
        for (key, field) in fields {
            match key.as_str() {
                "urn" => return self.urn(field).map(Alias::Urn),
                "name" => spec.name = Some(self.text(field)?),
                "type" => spec.type_token = Some(self.text(field)?),
                "stack" => spec.stack = Some(self.text(field)?),
                "project" => spec.project = Some(self.text(field)?),
                "parent" => spec.parent = AliasParent::Urn(self.urn(field)?),
                "noParent" if self.flag(field)? => spec.parent = AliasParent::None,
                "noParent" => {}
                _ => {
                    return Err(self.at.not_among(
                        format!("an alias has no key `{key}`"),
                        key,
                        KEYS.into_iter(),
                    ));
                }
            }
        }
        Ok(Alias::Spec(spec))
    }

    fn timeouts(&self) -> Checked<CustomTimeouts> {
        const KEYS: [&str; 4] = ["create", "update", "delete", "read"];
        let fields =
            self.value.as_object().ok_or_else(|| self.wants("a map", &self.value, "`create: 5m`"))?;
        let mut timeouts = CustomTimeouts::default();
        for (key, field) in fields {
            let seconds = match key.to_lowercase().as_str() {
                "create" => &mut timeouts.create,
                "update" => &mut timeouts.update,
                "delete" => &mut timeouts.delete,
                "read" => &mut timeouts.read,
                _ => {
                    return Err(self.at.not_among(
                        format!("there is no time-out `{key}`"),
                        key,
                        KEYS.into_iter(),
                    ));
                }
            };
            let duration = field.as_str().and_then(|text| text.parse::<SignedDuration>().ok());
            *seconds = (duration.filter(|duration| !duration.is_negative()))
                .ok_or_else(|| {
                    self.at.bad_value(
                        format!("the time-out `{key}` is not a duration"),
                        "write one such as 90s, 5m or 1h30m",
                    )
                })?
                .as_secs_f64();
        }
        Ok(timeouts)
    }
}

pub(super) fn provider_ref(resource: &Reference) -> Option<ProviderRef> {
    let id = if let ReferenceId::Known(id) = &resource.id { id } else { UNKNOWN_STRING };
    resource.urn.is_provider().then(|| ProviderRef { urn: resource.urn.clone(), id: id.into() })
}
