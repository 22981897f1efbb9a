//! Reads the monitor's requests into the engine's types.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::package::{Parameterization, map_variables};
use plumb_core::urn::PROVIDER_TYPE_PREFIX;
use plumb_core::value::UNKNOWN_STRING;
use plumb_core::{Diagnostic, Package, Properties, SourcePosition, Value};
use plumb_engine::monitor::{
    Invocation, Kind, Lookup, Migration, PluginChoice, Registration, ResourceOptions, Transform,
};
use plumb_engine::provider::Traced;
use plumb_proto as pb;
use semver::Version;
use tonic::transport::Channel;

use super::callbacks::Callback;
use crate::wire::value::decode_properties;
use crate::wire::{self, invalid, options, parse_dependencies, parse_optional, parse_urns, present, source};

/// What one peer's requests may refer back to.
pub struct Reader {
    root: PathBuf,
    /// A package reference is an index into this.
    packages: Mutex<Vec<Package>>,
    callback_servers: Mutex<BTreeMap<String, Channel>>,
}

pub fn decode_package(wire: pb::RegisterPackageRequest) -> Result<Package, Diagnostic> {
    let decode = |wire: pb::Parameterization| {
        let version = options::version(&wire.version)?.unwrap_or(Version::new(0, 0, 0));
        Ok::<_, Diagnostic>(Parameterization { name: wire.name, version, value: wire.value })
    };
    Ok(Package {
        plugin: wire.name,
        version: options::version(&wire.version)?,
        download_url: present(wire.download_url),
        checksums: wire.checksums,
        parameterization: wire.parameterization.map(decode).transpose()?,
        extension: wire.extension.map(decode).transpose()?.map(Arc::new),
        ..Package::default()
    })
}

/// Go's SDK does not send a read whose id is unknown. It gives that resource an empty URN, and outputs of null.
pub fn inputs_from_unmade_reads(wire: &pb::RegisterResourceRequest) -> Properties {
    let inputs =
        wire.property_dependencies.iter().filter(|(_, sources)| sources.urns.iter().any(String::is_empty));
    inputs.map(|(key, _)| (key.clone(), Value::Unknown)).collect()
}

impl Reader {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), packages: Mutex::default(), callback_servers: Mutex::default() }
    }

    pub fn source(
        &self,
        trace: Option<pb::StackTrace>,
        position: Option<pb::SourcePosition>,
    ) -> Option<SourcePosition> {
        source::own_line(&self.root, trace, position)
    }

    /// The same package always gets the same reference.
    pub fn reference_for(&self, package: Package) -> String {
        let mut packages = self.packages.lock();
        let index = packages.iter().position(|known| *known == package).unwrap_or_else(|| {
            packages.push(package);
            packages.len() - 1
        });
        index.to_string()
    }

    fn with_package(&self, choice: PluginChoice, reference: &str) -> Result<PluginChoice, Diagnostic> {
        if reference.is_empty() {
            return Ok(choice);
        }
        let package =
            reference.parse().ok().and_then(|index: usize| self.packages.lock().get(index).cloned());
        let unknown = || invalid(format!("no package was registered as `{reference}` in this run"));
        Ok(PluginChoice { package: Some(package.ok_or_else(unknown)?), ..choice })
    }

    pub fn callback(&self, wire: pb::Callback) -> Result<Arc<Callback>, Diagnostic> {
        let mut servers = self.callback_servers.lock();
        let channel = servers.get(&wire.target).cloned().map_or_else(|| wire::channel(&wire.target), Ok)?;
        servers.insert(wire.target, channel.clone());
        Ok(Arc::new(Callback::new(channel, wire.token, wire.accepts_byte_string)))
    }

    /// The caller fills in the source.
    pub fn registration(&self, wire: pb::RegisterResourceRequest) -> Result<Registration, Diagnostic> {
        let mut inputs = decode_properties(wire.object)?;
        if !wire.env_var_mappings.is_empty() {
            if !wire.r#type.starts_with(PROVIDER_TYPE_PREFIX) {
                return Err(invalid("only a provider takes `envVarMappings`")
                    .remedy("move the option to the provider"));
            }
            map_variables(
                &mut inputs,
                wire.env_var_mappings.into_iter().map(|(from, to)| (from, to.into())).collect(),
            );
        }
        let by_urn =
            wire.alias_urns.into_iter().map(|urn| pb::Alias { alias: Some(pb::alias::Alias::Urn(urn)) });
        let deletes_first = wire.delete_before_replace;
        let mut options = options::decode(pb::ResourceOptions {
            depends_on: wire.dependencies,
            protect: wire.protect,
            ignore_changes: wire.ignore_changes,
            replace_on_changes: wire.replace_on_changes,
            version: wire.version,
            aliases: by_urn.chain(wire.aliases).collect(),
            provider: wire.provider,
            custom_timeouts: wire.custom_timeouts,
            plugin_download_url: wire.plugin_download_url,
            retain_on_delete: wire.retain_on_delete,
            deleted_with: wire.deleted_with,
            delete_before_replace: (deletes_first || wire.delete_before_replace_defined)
                .then_some(deletes_first),
            additional_secret_outputs: wire.additional_secret_outputs,
            providers: wire.providers,
            plugin_checksums: wire.plugin_checksums,
            hooks: wire.hooks,
            import: wire.import_id,
            hide_diff: wire.hide_diffs,
            replace_with: wire.replace_with,
            replacement_trigger: wire.replacement_trigger,
            parent: String::new(),
        })?;
        options.plugin = self.with_package(options.plugin, &wire.package_ref)?;
        let transforms =
            wire.transforms.into_iter().map(|wire| Ok(self.callback(wire)? as Arc<dyn Transform>));
        let migrations =
            wire.state_migrations.into_iter().map(|wire| Ok(self.callback(wire)? as Arc<dyn Migration>));
        Ok(Registration {
            kind: match (wire.remote, wire.custom) {
                (true, _) => Kind::Remote,
                (false, true) => Kind::Custom,
                (false, false) => Kind::Component,
            },
            type_token: wire.r#type,
            name: wire.name,
            parent: parse_optional(&wire.parent)?,
            inputs,
            property_dependencies: parse_dependencies(wire.property_dependencies)?,
            options,
            transforms: transforms.collect::<Result<_, Diagnostic>>()?,
            migrations: migrations.collect::<Result<_, Diagnostic>>()?,
            source: None,
        })
    }

    pub fn lookup(&self, wire: pb::ReadResourceRequest) -> Result<Lookup, Diagnostic> {
        let choice = options::plugin_choice(&wire.version, wire.plugin_download_url, wire.plugin_checksums)?;
        Ok(Lookup {
            type_token: wire.r#type,
            name: wire.name,
            id: present(wire.id).filter(|id| id != UNKNOWN_STRING),
            parent: parse_optional(&wire.parent)?,
            properties: decode_properties(wire.properties)?,
            options: ResourceOptions {
                depends_on: parse_urns(&wire.dependencies)?,
                provider: parse_optional(&wire.provider)?,
                plugin: self.with_package(choice, &wire.package_ref)?,
                additional_secret_outputs: wire.additional_secret_outputs,
                ..ResourceOptions::default()
            },
            source: self.source(wire.stack_trace, wire.source_position),
        })
    }

    pub fn invoke(&self, wire: pb::ResourceInvokeRequest) -> Result<Invocation, Diagnostic> {
        let call = self.call(pb::ResourceCallRequest {
            tok: wire.tok,
            args: wire.args,
            arg_dependencies: BTreeMap::new(),
            provider: wire.provider,
            version: wire.version,
            plugin_download_url: wire.plugin_download_url,
            source_position: wire.source_position,
            plugin_checksums: wire.plugin_checksums,
            package_ref: wire.package_ref,
            stack_trace: wire.stack_trace,
            accepts_byte_string: wire.accepts_byte_string,
        })?;
        Ok(Invocation {
            parent: parse_optional(&wire.parent)?,
            depends_on: parse_urns(&wire.depends_on)?,
            ..call
        })
    }

    pub fn call(&self, wire: pb::ResourceCallRequest) -> Result<Invocation, Diagnostic> {
        let choice = options::plugin_choice(&wire.version, wire.plugin_download_url, wire.plugin_checksums)?;
        Ok(Invocation {
            token: wire.tok,
            arguments: Traced {
                values: decode_properties(wire.args)?,
                dependencies: parse_dependencies(wire.arg_dependencies)?,
            },
            provider: parse_optional(&wire.provider)?,
            plugin: self.with_package(choice, &wire.package_ref)?,
            source: self.source(wire.stack_trace, wire.source_position),
            ..Invocation::default()
        })
    }
}
