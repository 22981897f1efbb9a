//! Which host serves a package.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use plumb_engine::monitor::RunInfo;
use plumb_engine::{Events, Monitor, Provider, ProviderHost};

use crate::codes;
use crate::command::CommandHost;
use crate::fallback::WithFallback;
use crate::random::RandomHost;

/// Lists the packages that are to run on their Pulumi plugin.
const PLUGINS_KEY: &str = "plumb:plugins";

/// For a package, the oldest release that its built-in provider behaves as, and the newest that it knows of.
const RELEASES: [(&str, Release, Release); 3] =
    [("command", (0, 7), (1, 2)), ("kubernetes", (4, 0), (4, u64::MAX)), ("random", (4, 9), (4, 21))];

/// A major and a minor version.
type Release = (u64, u64);

/// How well a built-in provider stands for the release that a program asks for.
#[derive(PartialEq)]
enum Fit {
    Exact,
    /// A later release of the same major version, which can only have added things.
    Newer,
    None,
}

fn fit(package: &Package) -> Fit {
    let Some((_, oldest, newest)) = RELEASES.iter().find(|(name, ..)| *name == package.plugin) else {
        return Fit::Exact;
    };
    match package.version.as_ref().map(|version| (version.major, version.minor)) {
        _ if package.parameterization.is_some() => Fit::None,
        Some(asked) if asked < *oldest || asked.0 > newest.0 => Fit::None,
        Some(asked) if asked > *newest => Fit::Newer,
        _ => Fit::Exact,
    }
}

/// Sends a package to its built-in host if it has one, and to the host of Pulumi plugins otherwise.
///
/// A call that a built-in provider answers with `Effect::Unsupported` goes on to the package's plugin.
pub struct Router {
    plugins: Arc<dyn ProviderHost>,
    built_in: BTreeMap<String, Arc<dyn ProviderHost>>,
}

impl Router {
    /// A router with `random` and `command` built in. Commands run in `environment`, whose folder is the program's.
    pub fn new(plugins: Arc<dyn ProviderHost>, environment: Environment) -> Self {
        let commands = CommandHost { environment, plugins: plugins.clone() };
        Self { plugins, built_in: BTreeMap::new() }
            .with("random", Arc::new(RandomHost))
            .with("command", Arc::new(commands))
    }

    /// Lets `host` stand in for the Pulumi plugin of that name.
    pub fn with(mut self, plugin: &str, host: Arc<dyn ProviderHost>) -> Self {
        self.built_in.insert(plugin.to_owned(), host);
        self
    }

    /// Whether the plugin of that name has a built-in host, so that it need not be installed.
    pub fn is_built_in(&self, plugin: &str) -> bool {
        self.built_in.contains_key(plugin)
    }

    fn built_in_for(
        &self,
        package: &Package,
        run: &RunInfo,
    ) -> Result<Option<&Arc<dyn ProviderHost>>, Diagnostic> {
        let wants_plugin = package.extension.is_some()
            || chosen_plugins(run)?.iter().any(|name| *name == package.plugin || name == package.name());
        Ok(self.built_in.get(&package.plugin).filter(|_| !wants_plugin && fit(package) != Fit::None))
    }
}

#[async_trait]
impl ProviderHost for Router {
    async fn launch(
        &self,
        package: &Package,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        let Some(host) = self.built_in_for(package, monitor.info())? else {
            return self.plugins.launch(package, monitor).await;
        };
        let built_in = host.launch(package, monitor).await?;
        // A parameterized host serves all of its package: the plugin would know no other tokens.
        if package.parameterization.is_some() {
            return Ok(built_in);
        }
        Ok(Arc::new(WithFallback::new(
            built_in,
            self.plugins.clone(),
            package.clone(),
            fit(package) == Fit::Newer,
            monitor,
        )))
    }

    fn expect(&self, package: &Package, run: &RunInfo, events: &Events) {
        if let Ok(host) = self.built_in_for(package, run) {
            host.unwrap_or(&self.plugins).expect(package, run, events);
        }
    }
}

/// Reads a JSON list of names or, as `plumb config set` writes it without `--path`, names between commas.
fn chosen_plugins(run: &RunInfo) -> Result<Vec<String>, Diagnostic> {
    let Some(value) = run.config.get(PLUGINS_KEY) else { return Ok(Vec::new()) };
    if !value.text.starts_with(['[', '{']) {
        return Ok(value.text.split(',').map(|name| name.trim().to_owned()).collect());
    }
    serde_json::from_str(&value.text).map_err(|_| {
        Diagnostic::error(
            codes::INVALID_PLUGIN_LIST,
            format!("`{PLUGINS_KEY}` is not a list of package names"),
        )
        .remedy(format!("write it as `{PLUGINS_KEY}: [random, command]`"))
    })
}
