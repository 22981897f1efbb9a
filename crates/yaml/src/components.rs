//! A plugin whose components are written in YAML.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::diff::Diff;
use plumb_core::package::parse_version;
use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::{Diagnostic, Package};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, ConstructRequest, Constructed, CreateRequest, DeleteRequest,
    DiffRequest, ObjectState, ProviderResult, ReadRequest, UpdateRequest,
};
use plumb_engine::{Monitor, Provider, ProviderError};
use serde_json::{Map, Value as Json, json};

use crate::fault::name_file;
use crate::source::{Loaded, Source, read_text};
use crate::syntax::expr::{Expr, Form};
use crate::syntax::template::{Body, Config, ConfigType, Template};
use crate::syntax::tree::{self, Node};
use crate::{codes, run};

/// The components in the `.yaml` files of a plugin's folder.
pub struct Components {
    /// Relative paths start at the program's folder, as they do for every plugin.
    source: Source,
    by_name: BTreeMap<String, Loaded>,
    schema: String,
}

impl Components {
    /// `manifest` is the plugin's `PulumiPlugin.yaml`, and `name` serves if that gives none.
    pub async fn load(manifest: &Path, name: &str, environment: &Environment) -> Result<Self, Diagnostic> {
        let folder = manifest.parent().unwrap_or(manifest);
        let at = |environment| Source {
            project_folder: folder.into(),
            environment,
            packages: BTreeMap::new(),
            compiler: None,
        };
        let parse = async |path: &Path| {
            let file = path.display().to_string();
            Ok::<_, Diagnostic>((
                tree::parse(&read_text(path).await?).map_err(|error| name_file(error, &file))?,
                file,
            ))
        };
        let (about, file) = parse(manifest).await?;
        let mut packages = at(environment.in_folder(folder)).added_packages().await?;
        add_declared_packages(&about, &mut packages).map_err(|error| name_file(error, &file))?;

        let text = |node: &Node, key| Some(node.get(key)?.as_text()?.to_owned());
        let name = text(&about, "name").unwrap_or_else(|| name.to_owned());
        let (mut by_name, mut resources) = (BTreeMap::new(), Map::new());
        let pattern = format!("{}/*.yaml", glob::Pattern::escape(&folder.to_string_lossy()));
        for path in glob::glob(&pattern).into_iter().flatten().flatten() {
            let (tree, file) = parse(&path).await?;
            for entry in tree.get("components").and_then(Node::as_map).unwrap_or_default() {
                let mut findings = Vec::new();
                let template = Template::read_component(&entry.value, &mut findings);
                if let Some(error) = findings.iter().find(|finding| finding.is_error()) {
                    return Err(name_file(error.clone(), &file));
                }
                let spec = resource_spec(&template, text(&entry.value, "description"));
                if resources.insert(format!("{name}:index:{}", entry.key), spec).is_some() {
                    let twice = entry
                        .key_at
                        .malformed(format!("the plugin has two components `{}`", entry.key), "rename one");
                    return Err(name_file(twice, &file));
                }
                let packages = template.versioned_packages().into_iter().chain(packages.clone()).collect();
                by_name.insert(
                    entry.key.to_string(),
                    Loaded { file: file.clone(), template, findings, packages },
                );
            }
        }
        let mut schema = json!({ "name": name, "version": "0.0.0", "resources": resources });
        for key in ["version", "namespace", "description"] {
            text(&about, key).into_iter().for_each(|value| schema[key] = value.into());
        }
        Ok(Self { source: at(environment.clone()), by_name, schema: schema.to_string() })
    }

    /// In Pulumi's JSON format.
    pub fn schema_json(&self) -> &str {
        &self.schema
    }

    /// The provider that builds them in the run of `monitor`.
    pub fn provider(self, monitor: &Arc<dyn Monitor>) -> Arc<dyn Provider> {
        Arc::new(Builder { components: self, monitor: monitor.clone() })
    }
}

/// Only a plain plugin can be used without the description that `pulumi package add` writes.
fn add_declared_packages(
    manifest: &Node,
    packages: &mut BTreeMap<String, Package>,
) -> Result<(), Diagnostic> {
    for entry in manifest.get("packages").and_then(Node::as_map).unwrap_or_default() {
        let field = |key| entry.value.get(key).and_then(Node::as_text);
        let source = entry.value.as_text().or(field("source")).unwrap_or_default();
        let (plugin, version) = source
            .split_once('@')
            .map_or((source, field("version")), |(name, version)| (name, Some(version)));
        if packages.contains_key(&*entry.key) {
            continue;
        }
        if plugin != &*entry.key || entry.value.get("parameters").is_some() {
            let message = format!(
                "a YAML component can use `{}` only as a plugin of that name, without parameters",
                entry.key
            );
            return Err(entry.key_at.error(
                codes::UNSUPPORTED_YAML,
                message,
                "describe it under `sdks/` with `pulumi package add`",
            ));
        }
        let (version, download_url) =
            (version.and_then(parse_version), field("pluginDownloadURL").map(str::to_owned));
        packages.insert(plugin.to_owned(), Package { version, download_url, ..Package::named(plugin) });
    }
    Ok(())
}

fn type_spec(ty: Option<&ConfigType>) -> Json {
    match ty {
        None => json!({ "$ref": "pulumi.json#/Any" }),
        Some(ConfigType::List(items)) => json!({ "type": "array", "items": type_spec(items.as_deref()) }),
        Some(ConfigType::Object) => json!({ "type": "object", "additionalProperties": type_spec(None) }),
        Some(scalar) => json!({ "type": scalar.name() }),
    }
}

fn resource_spec(template: &Template, description: Option<String>) -> Json {
    let (mut inputs, mut required, mut outputs) = (Map::new(), Vec::new(), Map::new());
    for declaration in &template.declarations {
        let name = declaration.name.to_string();
        match &declaration.body {
            Body::Config(Config { ty, default, secret, .. }) => {
                let mut spec = type_spec(ty.as_ref());
                spec["secret"] = (*secret).into();
                match default {
                    Some(Expr { form: Form::Literal(value), .. }) => {
                        spec["default"] = value.to_revealed_json()
                    }
                    Some(_) => {}
                    None => required.push(name.clone()),
                }
                inputs.insert(name, spec);
            }
            Body::Output(_) => drop(outputs.insert(name, type_spec(None))),
            _ => {}
        }
    }
    json!({
        "isComponent": true, "description": description.unwrap_or_default(),
        "inputProperties": inputs, "requiredInputs": required,
        "required": outputs.keys().collect::<Vec<_>>(), "properties": outputs,
    })
}

struct Builder {
    components: Components,
    monitor: Arc<dyn Monitor>,
}

fn only_components<T>() -> ProviderResult<T> {
    Err(ProviderError::unsupported("resources other than its components"))
}

#[async_trait]
impl Provider for Builder {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        Some(Arc::new(SchemaIndex::build(&self.components.schema).ok()?))
    }

    async fn schema_json(&self) -> ProviderResult<String> {
        Ok(self.components.schema.clone())
    }

    async fn construct(&self, request: ConstructRequest) -> ProviderResult<Constructed> {
        let (Components { source, by_name, .. }, token) = (&self.components, request.type_token.clone());
        let loaded = by_name.get(token.rsplit(':').next().unwrap_or_default());
        let loaded = loaded.ok_or_else(|| ProviderError::unsupported(&format!("the component {token}")))?;
        let built = run::construct(source, loaded, &*self.monitor, request).await;
        built.map_err(|_| ProviderError::refused(format!("the component {token} could not be built")))
    }

    async fn configure(&self, _: ConfigureRequest<'_>) -> ProviderResult<()> {
        Ok(())
    }

    async fn check(&self, _: CheckRequest<'_>) -> ProviderResult<Checked> {
        only_components()
    }

    async fn diff(&self, _: DiffRequest<'_>) -> ProviderResult<Diff> {
        only_components()
    }

    async fn create(&self, _: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        only_components()
    }

    async fn read(&self, _: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        only_components()
    }

    async fn update(&self, _: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        only_components()
    }

    async fn delete(&self, _: DeleteRequest<'_>) -> ProviderResult<()> {
        only_components()
    }
}
