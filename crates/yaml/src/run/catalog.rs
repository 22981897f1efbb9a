//! What the program's types and functions are, by their packages' schemas. All is settled before the first change.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use plumb_core::guard::fields::nearest_spelling;
use plumb_core::schema::{ResourceSchema, Schema};
use plumb_core::{Diagnostic, Package};
use plumb_engine::Monitor;
use plumb_engine::monitor::{Failure, PluginChoice};

use super::graph::{Binding, Graph, PULUMI};
use crate::fault::{MAX_ERRORS, Position};
use crate::syntax::expr::{Token, Use};
use crate::syntax::interpolation::{Access, Step};
use crate::syntax::template::{Body, Declaration};

/// A type or a function, under its full token.
pub(super) struct Resolved {
    pub token: String,
    pub plugin: PluginChoice,
    /// Empty for a function, and for a type that the schema lacks.
    pub schema: Arc<ResourceSchema>,
    /// The package's schema, for the types that `schema` names.
    pub types: Option<Arc<dyn Schema>>,
    /// The function's result is the one field of the map that the provider answers with.
    pub returns_bare_value: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key<'a> {
    text: &'a str,
    pinned: Option<&'a Package>,
    is_function: bool,
}

impl<'a> Key<'a> {
    fn new(token: &'a Token, is_function: bool) -> Self {
        Self { text: &token.text, pinned: token.pinned.as_deref(), is_function }
    }
}

pub(super) struct Catalog<'a>(HashMap<Key<'a>, Resolved>);

impl<'a> Catalog<'a> {
    pub(super) async fn new(
        declarations: &'a [Declaration],
        packages: &BTreeMap<String, Package>,
        monitor: &dyn Monitor,
    ) -> Result<Self, Vec<Failure>> {
        let mut uses = HashMap::new();
        for declaration in declarations {
            declaration.walk(&mut |used| {
                if let Use::Type { token, .. } | Use::Function { token, .. } = used {
                    uses.entry(Key::new(token, matches!(used, Use::Function { .. }))).or_insert(token);
                }
            });
        }
        let mut uses: Vec<_> =
            uses.into_iter().map(|(key, token)| (key, token, package_for(token, packages))).collect();
        uses.sort_by_key(|(_, token, _)| (token.at.line, token.at.column));
        let schemas =
            load_schemas(uses.iter().map(|(_, token, package)| (package, token.at)), monitor).await?;
        let (mut catalog, mut errors) = (HashMap::new(), Vec::new());
        for (key, token, package) in &uses {
            let types = schemas.get(package).cloned().flatten();
            let schema = types.as_deref();
            match full_token(token, key.is_function, schema) {
                Ok(full) => {
                    let returns_bare_value = schema.is_some_and(|schema| schema.returns_bare_value(&full));
                    let schema = schema.and_then(|schema| schema.resource(&full)).unwrap_or_default();
                    catalog.insert(
                        *key,
                        Resolved {
                            token: full,
                            plugin: choice(token, package),
                            schema,
                            types,
                            returns_bare_value,
                        },
                    );
                }
                Err(error) => errors.push(error.into()),
            }
            if errors.len() == MAX_ERRORS {
                break;
            }
        }
        if errors.is_empty() { Ok(Self(catalog)) } else { Err(errors) }
    }

    pub(super) fn resource(&self, token: &'a Token) -> &Resolved {
        &self.0[&Key::new(token, false)]
    }

    pub(super) fn function(&self, token: &'a Token) -> &Resolved {
        &self.0[&Key::new(token, true)]
    }

    /// Finds each `${resource.output}` whose resource has no such output.
    pub(super) fn check_outputs(&self, declarations: &'a [Declaration], graph: &Graph) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for declaration in declarations {
            declaration.walk(&mut |used| {
                if let Use::Access(access, at) = used
                    && errors.len() < MAX_ERRORS
                    && let Some(Binding::Declared(index)) = graph.bind(&access.root)
                    && let Body::Resource(resource) = &declarations[index].body
                {
                    errors.extend(missing_output(&self.resource(&resource.token).schema, access, at));
                }
            });
        }
        errors
    }
}

fn missing_output(schema: &ResourceSchema, access: &Access, at: Position) -> Option<Diagnostic> {
    let Some(Step::Key(name)) = access.steps.first() else { return None };
    let outputs = ["id", "urn"].into_iter().chain(schema.outputs.iter().map(String::as_str));
    let exists = schema.outputs.is_empty()
        || schema.inputs.contains_key(name)
        || outputs.clone().any(|output| output == name);
    (!exists).then(|| at.not_among(format!("`{}` has no output `{name}`", access.root), name, outputs))
}

fn is_plain(package: &Package) -> bool {
    package.parameterization.is_none() && package.extension.is_none()
}

/// The token's package as the program declares it, with what the token's own options say.
fn package_for(token: &Token, packages: &BTreeMap<String, Package>) -> Package {
    let mut package =
        packages.get(token.package()).cloned().unwrap_or_else(|| Package::named(token.package()));
    if let Some(pinned) = token.pinned.as_ref().filter(|_| is_plain(&package)) {
        package.version = pinned.version.clone().or(package.version);
        package.download_url = pinned.download_url.clone().or(package.download_url);
    }
    package
}

fn choice(token: &Token, package: &Package) -> PluginChoice {
    match &token.pinned {
        Some(pinned) if is_plain(package) => {
            let Package { version, download_url, .. } = (**pinned).clone();
            PluginChoice { version, download_url, ..PluginChoice::default() }
        }
        _ if *package == Package::named(token.package()) => PluginChoice::default(),
        _ => PluginChoice { package: Some(package.clone()), ..PluginChoice::default() },
    }
}

/// Loads each package's schema once, all at the same time. A failure points at the package's first use.
async fn load_schemas<'p>(
    uses: impl Iterator<Item = (&'p Package, Position)>,
    monitor: &dyn Monitor,
) -> Result<HashMap<&'p Package, Option<Arc<dyn Schema>>>, Vec<Failure>> {
    let mut first_uses = HashMap::new();
    for (package, at) in uses.filter(|(package, _)| package.plugin != PULUMI) {
        first_uses.entry(package).or_insert(at);
    }
    let loads: Vec<_> = first_uses.keys().map(|package| monitor.schema(package)).collect();
    let (mut schemas, mut failures) = (HashMap::new(), Vec::new());
    for (loaded, (package, at)) in join_all(loads).await.into_iter().zip(first_uses) {
        match loaded {
            Ok(schema) => drop(schemas.insert(package, schema)),
            Err(failure) => failures.push(super::located(failure, at)),
        }
    }
    if failures.is_empty() { Ok(schemas) } else { Err(failures) }
}

/// Expands `tls:PrivateKey` to `tls:index/privateKey:PrivateKey`.
///
/// A token that the schema lacks is left to the provider, which may serve more than it describes.
fn full_token(token: &Token, is_function: bool, schema: Option<&dyn Schema>) -> Result<String, Diagnostic> {
    let (package, module, name) = parts(&token.text);
    let plain = format!("{package}:{module}:{name}");
    let Some(schema) = schema.filter(|_| token.provided_package().is_none()) else { return Ok(plain) };
    let lower_first: String =
        name.chars().take(1).flat_map(char::to_lowercase).chain(name.chars().skip(1)).collect();
    let nested = format!("{package}:{module}/{lower_first}:{name}");
    let exists = |token: &&String| {
        if is_function { schema.has_function(token) } else { schema.resource(token).is_some() }
    };
    if let Some(found) = [&plain, &nested].into_iter().find(exists) {
        return Ok(found.clone());
    }
    let known = if is_function { Vec::new() } else { schema.resource_tokens() };
    if let Some(found) =
        known.iter().find(|known| known.eq_ignore_ascii_case(&plain) || known.eq_ignore_ascii_case(&nested))
    {
        return Ok(found.clone());
    }
    let in_module = known.iter().map(|known| parts(known)).filter(|(_, own, name)| {
        *own == module
            || own
                .rsplit_once('/')
                .is_some_and(|(own, file)| own == module && file.eq_ignore_ascii_case(name))
    });
    match nearest_spelling(name, in_module.map(|(_, _, name)| name)) {
        Some(meant) => {
            let meant = format!("{}{meant}", token.text.strip_suffix(name).unwrap_or_default());
            Err(token.at.misspelt(format!("`{package}` has no type `{}`", token.text), &meant))
        }
        None => Ok(plain),
    }
}

fn parts(token: &str) -> (&str, &str, &str) {
    let (package, rest) = token.split_once(':').unwrap_or_default();
    let (module, name) = rest.split_once(':').unwrap_or(("index", rest));
    (package, module, name)
}
