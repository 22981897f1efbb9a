//! Finds the cluster and the credentials that the settings ask for.

use std::path::PathBuf;

use kube::Config;
use kube::config::{Kubeconfig, KubeconfigError};
use plumb_base::Environment;
use plumb_core::{Diagnostic, PropertyPath};

use crate::codes;
use crate::settings::Settings;

#[derive(Clone)]
pub struct Access {
    pub config: Config,
    /// The kubeconfig with the chosen context as its current one, for `helm`. A pod's own account has none.
    pub kubeconfig: Option<Kubeconfig>,
}

impl Access {
    /// `None` if neither the settings nor the environment name any cluster.
    pub fn find(settings: &Settings, environment: &Environment) -> Result<Option<Self>, Diagnostic> {
        let kubeconfig = match &settings.kubeconfig {
            Some(given) => Some(given_kubeconfig(given, environment)?),
            None => merged(ambient_paths(environment))?,
        };
        let Some(kubeconfig) = kubeconfig else {
            return Ok(Config::incluster().ok().map(|config| Self { config, kubeconfig: None }));
        };
        let kubeconfig = select(kubeconfig, settings)?;
        let config = Config::try_from(kubeconfig.clone()).map_err(unreadable)?;
        Ok(Some(Self { config, kubeconfig: Some(kubeconfig) }))
    }

    pub fn server(&self) -> String {
        server_of(&self.config)
    }
}

pub fn server_of(config: &Config) -> String {
    config.cluster_url.to_string().trim_end_matches('/').into()
}

pub fn none_found() -> Diagnostic {
    fault("there is no kubeconfig").remedy("set the provider's `kubeconfig`, or the variable KUBECONFIG")
}

fn given_kubeconfig(given: &str, environment: &Environment) -> Result<Kubeconfig, Diagnostic> {
    if given.contains('\n') || given.contains(": ") || given.trim_start().starts_with('{') {
        return Kubeconfig::from_yaml(given).map_err(unreadable);
    }
    let resolve = |path: PathBuf| match (path.strip_prefix("~"), environment.home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => environment.absolute(path),
    };
    merged(given.split(':').map(PathBuf::from).map(resolve).collect())?.ok_or_else(|| {
        // What is no path may be a credential in the wrong form, such as base64.
        let shown = if given.len() < 200 { format!(" `{given}`") } else { String::new() };
        fault(&format!("the kubeconfig{shown} is neither a file nor YAML"))
            .remedy("give the path of a kubeconfig, or its text")
    })
}

fn ambient_paths(environment: &Environment) -> Vec<PathBuf> {
    match environment.paths("KUBECONFIG") {
        none if none.is_empty() => {
            environment.home().map(|home| home.join(".kube/config")).into_iter().collect()
        }
        listed => listed,
    }
}

/// As for kubectl, missing files are passed over and the first to define a name wins.
fn merged(paths: Vec<PathBuf>) -> Result<Option<Kubeconfig>, Diagnostic> {
    let mut files = paths.into_iter().filter(|path| path.is_file()).map(Kubeconfig::read_from);
    let first = files.next().map(|first| files.try_fold(first?, |all, next| all.merge(next?)));
    first.transpose().map_err(unreadable)
}

fn select(mut kubeconfig: Kubeconfig, settings: &Settings) -> Result<Kubeconfig, Diagnostic> {
    let names: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let remedy = match names.join(", ") {
        none if none.is_empty() => "give a kubeconfig that has one".to_owned(),
        names => format!("set the provider's `context` to one of: {names}"),
    };
    let wanted =
        settings.context.clone().or(kubeconfig.current_context.take()).filter(|name| !name.is_empty());
    let wanted = wanted.ok_or_else(|| fault("the kubeconfig has no current context").remedy(&remedy))?;
    kubeconfig.contexts.retain(|context| context.name == wanted);
    let context = kubeconfig.contexts.first_mut().and_then(|named| named.context.as_mut());
    let context =
        context.ok_or_else(|| fault(&format!("the kubeconfig has no context `{wanted}`")).remedy(remedy))?;
    if let Some(cluster) = &settings.cluster {
        context.cluster.clone_from(cluster);
    }
    kubeconfig.clusters.retain(|cluster| cluster.name == context.cluster);
    kubeconfig.auth_infos.retain(|user| Some(&user.name) == context.user.as_ref());
    kubeconfig.current_context = Some(wanted);
    Ok(kubeconfig)
}

fn unreadable(error: KubeconfigError) -> Diagnostic {
    let problem = match error {
        // The parser would quote the text, and with it the credentials.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|place| format!(" at line {}", place.line())).unwrap_or_default();
            format!("it is not well-formed{line}")
        }
        other => other.to_string(),
    };
    fault(&format!("the kubeconfig cannot be used: {problem}"))
        .remedy("check it with `kubectl config view --kubeconfig FILE`")
}

fn fault(message: &str) -> Diagnostic {
    Diagnostic::error(codes::KUBECONFIG, message).at_path(PropertyPath::root("kubeconfig"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const TWO: &str = "# Café\ncurrent-context: a\n\
        contexts: [{name: a, context: {cluster: a, user: u, namespace: shop}}, {name: b, context: {cluster: b, user: u}}]\n\
        clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}, {name: b, cluster: {server: 'https://127.0.0.1:2'}}]\n\
        users: [{name: u, user: {token: hunter2}}]\n";

    fn find(
        kubeconfig: &str,
        context: Option<&str>,
        cluster: Option<&str>,
        dir: &Path,
    ) -> Result<String, Diagnostic> {
        let (context, cluster) = (context.map(Into::into), cluster.map(Into::into));
        let settings =
            Settings { kubeconfig: Some(kubeconfig.into()), context, cluster, ..Settings::default() };
        let access = Access::find(&settings, &Environment::empty(dir))?.unwrap();
        Ok(format!("{} {}", access.server(), access.config.default_namespace))
    }

    #[test]
    fn text_paths_and_lists_of_paths_read_alike() {
        let dir = tempfile::tempdir().unwrap();
        let as_saved = format!("\u{feff}{}", TWO.replace('\n', "\r\n"));
        std::fs::write(dir.path().join("config"), &as_saved).unwrap();
        for given in [TWO, &as_saved, "config", "absent:config"] {
            assert_eq!(find(given, None, None, dir.path()).unwrap(), "https://127.0.0.1:1 shop");
        }
    }

    #[test]
    fn context_and_cluster_can_be_chosen() {
        let here = Path::new(".");
        assert_eq!(find(TWO, Some("b"), None, here).unwrap(), "https://127.0.0.1:2 default");
        assert_eq!(find(TWO, None, Some("b"), here).unwrap(), "https://127.0.0.1:2 shop");
        assert!(find(TWO, Some("c"), None, here).unwrap_err().remedy.as_ref().unwrap().ends_with("a, b"));
    }

    #[test]
    fn a_broken_kubeconfig_is_not_quoted() {
        let error = find(&TWO.replace("hunter2}}]", "hunter2"), None, None, Path::new(".")).unwrap_err();
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}
