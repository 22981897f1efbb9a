//! From a declaration to the request that the engine gets.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;

use serde_json::Value;

use super::{Handle, Kind, PROVIDER_PREFIX, ResourceType, State, package_of, provider_reference, urns_of};
use crate::context::context;
use crate::error::{Error, Failed};
use crate::input::Node;
use crate::options::{Alias, Options};
use crate::package::{Package, Plugin};
use crate::promise::Promise;
use crate::{marks, transform, wire};

/// All that is known of a resource when it is declared.
pub(super) struct Declaration {
    pub kind: Kind,
    pub token: String,
    /// With the parent filled in, components expanded and the schema's own options added.
    pub options: Options,
    pub providers: BTreeMap<String, Handle>,
    name: String,
    package: &'static Package,
    stack_transforms: Vec<Promise<()>>,
    location: Option<&'static Location<'static>>,
}

impl Declaration {
    pub fn new(
        of: ResourceType<'_>,
        name: String,
        options: &Options,
        location: Option<&'static Location<'static>>,
    ) -> Self {
        let mut options = options
            .clone()
            .additional_secret_outputs(of.secret_outputs.iter().copied())
            .replace_on_changes(of.replace_on_changes.iter().copied());
        options.aliases.extend(of.aliases.iter().map(|token| Alias::new().type_token(*token)));
        options.parent = options.parent.or(context().parent.get());
        options.depends_on = Handle::expand(&options.depends_on);
        if let (Kind::Custom, Some(provider), Some(location)) = (of.kind, options.provider, location) {
            provider.check_serves(of.token, location);
        }
        let mut providers = options.parent.map(|parent| parent.0.providers.clone()).unwrap_or_default();
        let own = options.providers.iter().chain(&options.provider);
        providers.extend(own.map(|provider| (provider.package().to_owned(), *provider)));
        let (token, stack_transforms) = (of.token.to_owned(), context().transforms.borrow().clone());
        Self {
            kind: of.kind,
            token,
            options,
            providers,
            name,
            package: of.package,
            stack_transforms,
            location,
        }
    }

    pub async fn register(self, inputs: BTreeMap<String, Node>) -> Result<State, Failed> {
        for transform in &self.stack_transforms {
            transform.get().await?;
        }
        let (object, property_dependencies) = resolve_fields(&inputs).await?;
        let mut dependencies = self.explicit_dependencies().await?;
        dependencies.extend(property_dependencies.values().flat_map(|each| each.urns.iter().cloned()));
        let plugin = self.plugin().await?;
        let request = wire::RegisterRequest {
            type_token: self.token.clone(),
            name: self.name.clone(),
            parent: urn_of(self.options.parent).await?,
            custom: self.kind == Kind::Custom,
            remote: self.kind == Kind::Remote,
            object: wire::to_struct(&object),
            dependencies: dependencies.into_iter().collect(),
            property_dependencies,
            provider: self.provider().await?,
            providers: self.providers_for_children().await?,
            version: plugin.version,
            plugin_download_url: plugin.download_url,
            package_ref: plugin.reference,
            source_position: self.location.map(source_position),
            accept_secrets: true,
            accept_resources: true,
            supports_partial_values: true,
            alias_specs: true,
            ..request_with(self.options).await?
        };
        let reply: wire::RegisterResponse = context().request(wire::REGISTER, request).await?;
        let id = match self.kind {
            Kind::Custom if reply.id.is_empty() => marks::unknown(),
            Kind::Custom => reply.id.into(),
            Kind::Component | Kind::Remote => Value::Null,
        };
        Ok(State {
            urn: reply.urn,
            partial: context().settings.preview || reply.unknown || marks::is_unknown(&id),
            id,
            outputs: wire::from_struct(reply.object),
            dependencies: reply.property_dependencies,
        })
    }

    pub async fn read(self, id: Node, known: BTreeMap<String, Node>) -> Result<State, Failed> {
        let id = id.resolve().await?;
        let Some(id_text) = id.value.as_str() else {
            let message = format!("the id to look `{}` up by is absent or secret", self.name);
            return Err(context().fail(Error { message, place: self.location.map(ToString::to_string) }));
        };
        let plugin = self.plugin().await?;
        let request = wire::ReadRequest {
            id: id_text.to_owned(),
            properties: wire::to_struct(&resolve_fields(&known).await?.0),
            parent: urn_of(self.options.parent).await?,
            dependencies: self.explicit_dependencies().await?.union(&id.dependencies).cloned().collect(),
            provider: self.provider().await?,
            version: plugin.version,
            plugin_download_url: plugin.download_url,
            package_ref: plugin.reference,
            source_position: self.location.map(source_position),
            accept_secrets: true,
            accept_resources: true,
            additional_secret_outputs: self.options.secret_outputs,
            type_token: self.token,
            name: self.name,
        };
        let reply: wire::ResourceValues = context().request(wire::READ, request).await?;
        let outputs = wire::from_struct(reply.values);
        let partial = marks::is_unknown(&id.value) || outputs.get(wire::UNKNOWN).is_some();
        Ok(State { urn: reply.urn, id: id.value, outputs, partial, ..State::default() })
    }

    async fn explicit_dependencies(&self) -> Result<BTreeSet<String>, Failed> {
        let mut urns = urns_of(&self.options.depends_on).await?;
        for output in &self.options.depends_on_outputs {
            urns.extend(output.resolve().await?.dependencies);
        }
        Ok(urns)
    }

    async fn plugin(&self) -> Result<Plugin, Failed> {
        self.package
            .plugin(self.options.version.as_deref(), self.options.plugin_download_url.as_deref())
            .await
    }

    async fn provider(&self) -> Result<String, Failed> {
        let needs_one = self.kind != Kind::Component && !self.token.starts_with(PROVIDER_PREFIX);
        provider_reference(self.providers.get(package_of(&self.token)).copied().filter(|_| needs_one)).await
    }

    async fn providers_for_children(&self) -> Result<BTreeMap<String, String>, Failed> {
        let mut references = BTreeMap::new();
        if self.kind != Kind::Custom {
            for (package, provider) in &self.providers {
                references.insert(package.clone(), provider_reference(Some(*provider)).await?);
            }
        }
        Ok(references)
    }
}

/// A request with the options that pass straight through.
async fn request_with(options: Options) -> Result<wire::RegisterRequest, Failed> {
    let mut aliases = Vec::new();
    for Alias { urn, mut spec, parent } in options.aliases {
        spec.parent_urn = urns_of(&parent).await?.pop_first();
        aliases.push(wire::Alias { spec: urn.is_none().then_some(spec), urn });
    }
    let replacement_trigger = match options.replacement_trigger {
        Some(trigger) => Some(wire::to_value(&trigger.resolve().await?.value)),
        None => None,
    };
    Ok(wire::RegisterRequest {
        aliases,
        replacement_trigger,
        protect: options.protect,
        retain_on_delete: options.retain_on_delete,
        delete_before_replace: options.delete_before_replace.unwrap_or_default(),
        delete_before_replace_defined: options.delete_before_replace.is_some(),
        deleted_with: urn_of(options.deleted_with).await?,
        replace_with: urns_of(&options.replace_with).await?.into_iter().collect(),
        ignore_changes: options.ignore_changes,
        replace_on_changes: options.replace_on_changes,
        additional_secret_outputs: options.secret_outputs,
        hide_diffs: options.hide_diffs,
        custom_timeouts: options.timeouts,
        import_id: options.import.unwrap_or_default(),
        transforms: options.transforms.into_iter().map(transform::serve).collect::<Result<_, _>>()?,
        hooks: options.hooks.names().await?,
        ..wire::RegisterRequest::default()
    })
}

async fn urn_of(resource: Option<Handle>) -> Result<String, Failed> {
    Ok(urns_of(&resource).await?.pop_first().unwrap_or_default())
}

/// An object of the fields that have values, and what each of them depends on.
pub(crate) async fn resolve_fields(
    fields: &BTreeMap<String, Node>,
) -> Result<(Value, BTreeMap<String, wire::Urns>), Failed> {
    let (mut values, mut dependencies) = (serde_json::Map::new(), BTreeMap::new());
    for (key, node) in fields {
        let field = node.resolve().await?;
        dependencies.insert(key.clone(), wire::Urns { urns: field.dependencies.into_iter().collect() });
        if !marks::bare(&field.value).is_null() {
            values.insert(key.clone(), field.value);
        }
    }
    Ok((values.into(), dependencies))
}

pub(crate) fn source_position(location: &Location<'_>) -> wire::SourcePosition {
    // Cargo gives paths from the workspace's root, which is the program's folder or one above it.
    let here = std::env::current_dir().unwrap_or_default();
    let found = here.ancestors().map(|folder| folder.join(location.file())).find(|path| path.exists());
    let path = found.unwrap_or_else(|| here.join(location.file()));
    let path = path.to_string_lossy().replace('%', "%25").replace('#', "%23").replace('?', "%3F");
    let number = |number: u32| number.try_into().unwrap_or_default();
    wire::SourcePosition {
        uri: format!("file://{path}"),
        line: number(location.line()),
        column: number(location.column()),
    }
}
