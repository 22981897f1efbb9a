//! A program's declarations: config, variables, resources and outputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use plumb_core::{Diagnostic, Package};

use super::expr::{Expr, Token, Use};
use super::record::{Record, entries_of};
use super::tree::{Entry, Node};
use crate::fault::{MAX_ERRORS, Position};

#[derive(Default)]
pub(crate) struct Template {
    pub declarations: Vec<Declaration>,
}

pub(crate) struct Declaration {
    pub name: Arc<str>,
    pub at: Position,
    pub body: Body,
}

pub(crate) enum Body {
    Config(Config),
    Variable(Expr),
    Resource(Box<Resource>),
    Output(Expr),
    /// The releases of Pulumi that may run the program.
    RequiredVersion(Expr),
}

pub(crate) struct Config {
    /// The key in the stack's config, if it is not the declaration's name.
    pub key: Option<String>,
    pub ty: Option<ConfigType>,
    pub default: Option<Expr>,
    pub secret: bool,
}

#[derive(Clone)]
pub(crate) enum ConfigType {
    String,
    Number,
    Integer,
    Boolean,
    Object,
    /// With the type of its items, if that is given.
    List(Option<Box<ConfigType>>),
}

pub(crate) struct Resource {
    pub token: Token,
    /// The name in the URN, if it is not the declaration's.
    pub name: Option<String>,
    pub is_default_provider: bool,
    /// For a resource that is only read, its `get.state`.
    pub properties: Option<Expr>,
    /// The id of a resource that is only read.
    pub get_id: Option<Expr>,
    /// Each under its spelling in [`OPTIONS`].
    pub options: Vec<(&'static str, Expr)>,
}

const OPTIONS: [&str; 20] = [
    "additionalSecretOutputs",
    "aliases",
    "customTimeouts",
    "deleteBeforeReplace",
    "deletedWith",
    "dependsOn",
    "envVarMappings",
    "hideDiffs",
    "ignoreChanges",
    "import",
    "parent",
    "pluginDownloadURL",
    "protect",
    "provider",
    "providers",
    "replaceOnChanges",
    "replaceWith",
    "replacementTrigger",
    "retainOnDelete",
    "version",
];

type ReadBody = fn(&Entry, &mut Vec<Diagnostic>) -> Result<Body, Diagnostic>;

/// A program has all but the first, and a component all but the next two.
const SECTIONS: [(&str, ReadBody); 6] = [
    ("inputs", config),
    ("configuration", config),
    ("config", config),
    ("variables", |entry, warnings| Expr::read(&entry.value, warnings).map(Body::Variable)),
    ("resources", resource),
    ("outputs", |entry, warnings| Expr::read(&entry.value, warnings).map(Body::Output)),
];

impl Template {
    /// Adds every error and warning to `findings`, and leaves out the declarations that have an error.
    pub(crate) fn read(tree: &Node, findings: &mut Vec<Diagnostic>) -> Self {
        let open = |_: &mut _| {
            // The file may be the project's too. A misspelt `resources` must not pass: it would delete them all.
            let top = Record::open(tree, "a program")?;
            top.refuse_misspellings(&SECTIONS.map(|(name, _)| name)[1..])?;
            top.get("components").map_or(Ok(top), |components| {
                let remedy =
                    "move them to the PulumiPlugin.yaml of a folder, and name that under `packages:`";
                Err(components.at.malformed("components belong to a plugin, and not to a program", remedy))
            })
        };
        Self::of_sections(open, &SECTIONS[1..], findings)
    }

    /// [`Self::read`] for an entry of a plugin's `components`.
    pub(crate) fn read_component(node: &Node, findings: &mut Vec<Diagnostic>) -> Self {
        const KEYS: [&str; 7] =
            ["name", "description", "pulumi", "inputs", "variables", "resources", "outputs"];
        let open = |findings: &mut _| Record::with_keys(node, "a component", &KEYS, findings);
        Self::of_sections(open, &[&SECTIONS[..1], &SECTIONS[3..]].concat(), findings)
    }

    fn of_sections<'a>(
        open: impl FnOnce(&mut Vec<Diagnostic>) -> Result<Record<'a>, Diagnostic>,
        sections: &[(&str, ReadBody)],
        findings: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut template = Self::default();
        if let Err(error) = open(findings).and_then(|top| template.read_sections(&top, sections, findings)) {
            findings.push(error);
        }
        template
    }

    fn read_sections(
        &mut self,
        top: &Record,
        sections: &[(&str, ReadBody)],
        findings: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        if let Some(settings) = top.get("pulumi") {
            let settings = Record::with_keys(settings, "`pulumi`", &["requiredVersion"], findings)?;
            if let Some(node) = settings.get("requiredVersion") {
                let body = Body::RequiredVersion(Expr::read(node, findings)?);
                self.declarations.push(Declaration { name: "requiredVersion".into(), at: node.at, body });
            }
        }
        let mut errors = 0;
        for (section, read) in sections {
            let Some(node) = top.get(section) else { continue };
            for entry in entries_of(node, &format!("`{section}`"))? {
                match read(entry, findings) {
                    Ok(body) => self.declarations.push(Declaration {
                        name: entry.key.clone(),
                        at: entry.key_at,
                        body,
                    }),
                    Err(error) if errors + 1 == MAX_ERRORS => return Err(error),
                    Err(error) => {
                        errors += 1;
                        findings.push(error);
                    }
                }
            }
        }
        Ok(())
    }

    /// A version that one option gives serves the whole package by default. Of several, the newest does.
    pub(crate) fn versioned_packages(&self) -> BTreeMap<String, Package> {
        let mut packages = BTreeMap::<String, Package>::new();
        for declaration in &self.declarations {
            declaration.walk(&mut |used| {
                if let Use::Type { token, .. } | Use::Function { token, .. } = used
                    && let Some(pinned) = &token.pinned
                {
                    let package = packages
                        .entry(pinned.plugin.clone())
                        .or_insert_with(|| Package::named(&pinned.plugin));
                    package.version = package.version.take().max(pinned.version.clone());
                    package.download_url = package.download_url.take().or(pinned.download_url.clone());
                }
            });
        }
        packages
    }
}

impl Declaration {
    /// Shows `visit` all that this declaration needs.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(Use<'a>)) {
        match &self.body {
            Body::Config(config) => config.default.iter().for_each(|default| default.walk(visit)),
            Body::Variable(expr) | Body::Output(expr) | Body::RequiredVersion(expr) => expr.walk(visit),
            Body::Resource(resource) => {
                let has_provider = resource.options.iter().any(|(name, _)| *name == "provider");
                visit(Use::Type { token: &resource.token, has_provider });
                let options = resource.options.iter().map(|(_, option)| option);
                resource
                    .properties
                    .iter()
                    .chain(&resource.get_id)
                    .chain(options)
                    .for_each(|expr| expr.walk(visit));
            }
        }
    }
}

fn config(entry: &Entry, warnings: &mut Vec<Diagnostic>) -> Result<Body, Diagnostic> {
    const KEYS: [&str; 7] = ["type", "items", "default", "value", "secret", "name", "description"];
    if entry.value.as_map().is_none() {
        let default = (!entry.value.is_null()).then(|| Expr::read(&entry.value, warnings)).transpose()?;
        return Ok(Body::Config(Config { key: None, ty: None, default, secret: false }));
    }
    let record = Record::with_keys(&entry.value, "a config declaration", &KEYS, warnings)?;
    Ok(Body::Config(Config {
        key: record.text("name")?,
        ty: config_type(&record)?,
        default: record.expr("default", warnings)?.or(record.expr("value", warnings)?),
        secret: record.flag("secret")?.unwrap_or_default(),
    }))
}

fn config_type(record: &Record) -> Result<Option<ConfigType>, Diagnostic> {
    let Some(node) = record.get("type") else { return Ok(None) };
    let name = node.as_text().unwrap_or_default().to_lowercase();
    let scalar = |name: &str| match name.trim() {
        "string" => Ok(ConfigType::String),
        "number" => Ok(ConfigType::Number),
        "int" | "integer" => Ok(ConfigType::Integer),
        "bool" | "boolean" => Ok(ConfigType::Boolean),
        "object" => Ok(ConfigType::Object),
        other => {
            let names = ["string", "number", "integer", "boolean", "object", "array"];
            Err(node.at.not_among(format!("`{other}` is not a config type"), other, names.into_iter()))
        }
    };
    let items = match name.strip_prefix("list<").and_then(|rest| rest.strip_suffix('>')) {
        Some(items) if items.starts_with("list<") => Some(ConfigType::List(None)),
        Some(items) => Some(scalar(items)?),
        None if name == "array" => {
            record.get("items").map_or(Ok(None), |items| config_type(&Record::open(items, "`items`")?))?
        }
        None => return scalar(&name).map(Some),
    };
    Ok(Some(ConfigType::List(items.map(Box::new))))
}

fn resource(entry: &Entry, warnings: &mut Vec<Diagnostic>) -> Result<Body, Diagnostic> {
    const KEYS: [&str; 6] = ["type", "name", "properties", "options", "get", "defaultProvider"];
    let record = Record::with_keys(&entry.value, "a resource", &KEYS, warnings)?;
    let options =
        record.get("options").map(|node| Record::with_keys(node, "a resource's options", &OPTIONS, warnings));
    let options = options.transpose()?;
    let mut resource = Resource {
        token: Token::read(record.require("type")?, "type", options.as_ref())?,
        name: record.text("name")?.filter(|name| !name.is_empty()),
        is_default_provider: record.flag("defaultProvider")?.unwrap_or_default(),
        properties: record.expr("properties", warnings)?,
        get_id: None,
        options: options.map_or(Ok(Vec::new()), |options| option_exprs(&options, warnings))?,
    };
    if resource.is_default_provider && resource.token.provided_package().is_none() {
        let message = format!("`{}` is not a provider, so it cannot be a default one", entry.key);
        return Err(entry.key_at.malformed(message, "remove `defaultProvider`"));
    }
    if let Some(node) = record.get("get") {
        if resource.properties.is_some() {
            let remedy = "move them to `get.state`, or remove `get` to manage the resource";
            return Err(node
                .at
                .malformed("a resource that is read with `get` takes no `properties`", remedy));
        }
        let get = Record::with_keys(node, "`get`", &["id", "state"], warnings)?;
        resource.get_id = Some(Expr::read(get.require("id")?, warnings)?);
        resource.properties = get.expr("state", warnings)?;
    }
    Ok(Body::Resource(Box::new(resource)))
}

fn option_exprs(
    options: &Record,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<(&'static str, Expr)>, Diagnostic> {
    let given = OPTIONS.into_iter().filter_map(|name| Some((name, options.get(name)?)));
    given.map(|(name, node)| Ok((name, Expr::read(node, warnings)?))).collect()
}
