//! Finds the cluster and the user that the settings ask for, as `kubectl` would.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plumb_base::Environment;
use plumb_core::{Diagnostic, PropertyPath};
use reqwest::Url;
use serde_json::{Value as Json, json};

use crate::codes;
use crate::manifests::yaml;
use crate::rules::{is_zero, items, remove, text};
use crate::settings::Settings;

/// Where a pod finds its own account.
const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The places in a kubeconfig's clusters and users that name a file, relative to the kubeconfig itself.
const FILES: [&str; 4] =
    ["/cluster/certificate-authority", "/user/client-certificate", "/user/client-key", "/user/tokenFile"];

/// In an `auth-provider`: the file that it came from.
pub const ORIGIN: &str = "plumb-origin";

#[derive(Clone)]
pub struct Access {
    /// It may have a path, behind which a gateway serves the cluster.
    pub url: Url,
    pub namespace: String,
    /// The kubeconfig's entries for the cluster and the user.
    pub cluster: Json,
    pub user: Json,
    /// It is the account of the pod that Plumb runs in.
    pub in_pod: bool,
}

impl Access {
    /// `None` if neither the settings nor the environment name any cluster.
    pub fn find(settings: &Settings, environment: &Environment) -> Result<Option<Self>, Diagnostic> {
        let files = match &settings.kubeconfig {
            Some(given) => given_files(given, environment)?,
            None => read_all(ambient_paths(environment))?,
        };
        if settings.kubeconfig.is_none() && files.iter().all(|file| is_zero(&file["contexts"])) {
            return Self::of_pod(environment);
        }
        Self::select(&files, settings).map(Some)
    }

    pub fn server(&self) -> String {
        let mut url = self.url.clone();
        // It is shown and stored.
        url.set_password(None).and(url.set_username("")).ok();
        url.as_str().trim_end_matches('/').into()
    }

    /// Of several files, the first to define a name wins.
    fn select(files: &[Json], settings: &Settings) -> Result<Self, Diagnostic> {
        let all = |kind: &'static str| files.iter().flat_map(move |file| items(&file[format!("{kind}s")]));
        let named = |kind, name: &str| {
            all(kind).find(|entry| word(&entry["name"]) == name).map(|entry| entry[kind].clone())
        };
        let remedy = match all("context").map(|context| word(&context["name"])).collect::<Vec<_>>().join(", ")
        {
            none if none.is_empty() => "give a kubeconfig that has one".to_owned(),
            names => format!("set the provider's `context` to one of: {names}"),
        };
        let current = files.iter().map(|file| word(&file["current-context"]));
        let wanted = settings.context.clone().into_iter().chain(current).find(|name| !name.is_empty());
        let context = match (&wanted, &settings.cluster) {
            (Some(name), _) => named("context", name)
                .ok_or_else(|| fault(&format!("the kubeconfig has no context `{name}`")).remedy(remedy))?,
            (None, Some(_)) => Json::Null,
            (None, None) => return Err(fault("the kubeconfig has no current context").remedy(remedy)),
        };
        let name = settings.cluster.clone().unwrap_or_else(|| word(&context["cluster"]));
        let cluster =
            named("cluster", &name).ok_or_else(|| unusable(&format!("it has no cluster `{name}`")))?;
        let user = named("user", &word(&context["user"])).filter(Json::is_object).unwrap_or(json!({}));
        Self::new(cluster, user, word(&context["namespace"]))
    }

    /// A kubeconfig with nothing but the chosen context, for `helm`. A pod's own account needs none.
    pub fn kubeconfig(&self) -> Option<Json> {
        let user = match self.user["auth-provider"]["config"]["id-token"].as_str() {
            // Helm would renew it in a copy, and so spend the refresh token.
            Some(token) => {
                let mut user = self.user.clone();
                remove(&mut user, "/auth-provider");
                user["token"] = token.into();
                user
            }
            None => self.user.clone(),
        };
        let context = json!({ "cluster": "chosen", "user": "chosen", "namespace": self.namespace });
        (!self.in_pod).then(|| {
            json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "chosen",
                "contexts": [{ "name": "chosen", "context": context }],
                "clusters": [{ "name": "chosen", "cluster": self.cluster }],
                "users": [{ "name": "chosen", "user": user }],
            })
        })
    }

    fn of_pod(environment: &Environment) -> Result<Option<Self>, Diagnostic> {
        let [host, port] =
            ["HOST", "PORT"].map(|part| environment.get(&format!("KUBERNETES_SERVICE_{part}")));
        let token = format!("{POD_ACCOUNT}/token");
        let Some((host, port)) = host.zip(port).filter(|_| Path::new(&token).is_file()) else {
            return Ok(None);
        };
        let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
        let server = format!("https://{host}:{port}");
        let cluster = json!({ "server": server, "certificate-authority": format!("{POD_ACCOUNT}/ca.crt") });
        let namespace = (environment.get("POD_NAMESPACE").map(Into::into)).unwrap_or_else(|| {
            plumb_base::text::read(format!("{POD_ACCOUNT}/namespace")).unwrap_or_default()
        });
        let access = Self::new(cluster, json!({ "tokenFile": token }), namespace.trim().into())?;
        Ok(Some(Self { in_pod: true, ..access }))
    }

    fn new(cluster: Json, user: Json, namespace: String) -> Result<Self, Diagnostic> {
        let has = |entry: &Json, key: &str| !is_zero(&entry[key]) || !is_zero(&entry[format!("{key}-data")]);
        let uses_tls = has(&cluster, "certificate-authority")
            || has(&cluster, "insecure-skip-tls-verify")
            || has(&user, "client-certificate");
        let url = match text(&cluster["server"]) {
            whole if whole.contains("://") => whole.to_owned(),
            bare => format!("{}://{bare}", if uses_tls { "https" } else { "http" }),
        };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| unusable("its `server` is no HTTP address"))?;
        let namespace = if namespace.is_empty() { "default".into() } else { namespace };
        Ok(Self { url, namespace, cluster, user, in_pod: false })
    }
}

/// What an entry holds under `KEY-data`, or else in the file that `KEY` names.
pub fn data_or_file(entry: &Json, key: &str) -> Result<Option<Vec<u8>>, String> {
    let data: String = text(&entry[format!("{key}-data")]).split_whitespace().collect();
    match text(&entry[key]) {
        _ if !data.is_empty() => {
            BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("its `{key}-data` is not base64"))
        }
        "" => Ok(None),
        path => fs_err::read(path).map(Some).map_err(|error| error.to_string()),
    }
}

pub fn none_found() -> Diagnostic {
    fault("there is no kubeconfig").remedy("set the provider's `kubeconfig`, or the variable KUBECONFIG")
}

/// A name, which YAML may have taken for a number.
fn word(json: &Json) -> String {
    json.as_number().map_or_else(|| text(json).into(), ToString::to_string)
}

/// Whether the setting holds a kubeconfig itself, and not its path.
pub fn is_text(given: &str) -> bool {
    given.contains('\n') || given.contains(": ") || given.trim_start().starts_with('{')
}

fn given_files(given: &str, environment: &Environment) -> Result<Vec<Json>, Diagnostic> {
    if is_text(given) {
        return Ok(vec![parse(given, environment.folder())?]);
    }
    let resolve = |path: PathBuf| match (path.strip_prefix("~"), environment.home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => environment.absolute(path),
    };
    let files = read_all(given.split(':').map(PathBuf::from).map(resolve).collect())?;
    if files.is_empty() {
        // What is no path may be a credential in the wrong form, such as base64.
        let shown = if given.len() < 200 { format!(" `{given}`") } else { String::new() };
        return Err(fault(&format!("the kubeconfig{shown} is neither a file nor YAML"))
            .remedy("give the path of a kubeconfig, or its text"));
    }
    Ok(files)
}

fn ambient_paths(environment: &Environment) -> Vec<PathBuf> {
    match environment.paths("KUBECONFIG") {
        none if none.is_empty() => {
            environment.home().map(|home| home.join(".kube/config")).into_iter().collect()
        }
        listed => listed,
    }
}

/// Missing files are passed over.
fn read_all(paths: Vec<PathBuf>) -> Result<Vec<Json>, Diagnostic> {
    let read = |path: &PathBuf| {
        let bytes = fs_err::read(path).map_err(|error| unusable(&error.to_string()))?;
        // To pass over it would lead to another cluster: that of the next file, or of the pod.
        if bytes.is_empty() && plumb_base::file::is_irregular(path) {
            return Err(fault(&format!(
                "the kubeconfig {} is a pipe with nothing left in it",
                path.display()
            ))
            .remedy("save it in a file, since a run reads it more than once"));
        }
        let contents = yaml::decode(&bytes).ok_or_else(|| unusable("it is not UTF-8 text"))?;
        let mut file = parse(&contents, path.parent().unwrap_or(path))?;
        for user in file.get_mut("users").and_then(Json::as_array_mut).into_iter().flatten() {
            if let Some(Json::Object(provider)) = user.pointer_mut("/user/auth-provider") {
                provider.insert(ORIGIN.into(), path.to_string_lossy().into());
            }
        }
        Ok(file)
    };
    paths.iter().filter(|path| path.try_exists().unwrap_or(true) && !path.is_dir()).map(read).collect()
}

/// Makes the paths in it absolute, from `folder`.
fn parse(contents: &str, folder: &Path) -> Result<Json, Diagnostic> {
    let documents = yaml::read(plumb_base::text::without_bom(contents), "it").map_err(|error| {
        // The parser may quote the text, and with it the credentials.
        let after = error.message.split_once("line ").map_or("", |(_, after)| after);
        let line: String = after.chars().take_while(char::is_ascii_digit).collect();
        unusable(&format!("it is not well-formed{}{line}", if line.is_empty() { "" } else { " at line " }))
    })?;
    let mut file = documents.into_iter().next().unwrap_or_default();
    for list in ["clusters", "users"] {
        for entry in file.get_mut(list).and_then(Json::as_array_mut).into_iter().flatten() {
            // A bare command is looked for on the PATH.
            let command =
                text(&entry["user"]["exec"]["command"]).contains('/').then_some("/user/exec/command");
            for pointer in FILES.into_iter().chain(command) {
                if let Some(Json::String(path)) = entry.pointer_mut(pointer).filter(|path| !is_zero(path)) {
                    *path = folder.join(&path).to_string_lossy().into();
                }
            }
        }
    }
    Ok(file)
}

pub fn unusable(problem: &str) -> Diagnostic {
    fault(&format!("the kubeconfig cannot be used: {problem}"))
        .remedy("check it with `kubectl config view --kubeconfig FILE`")
}

fn fault(message: &str) -> Diagnostic {
    Diagnostic::error(codes::KUBECONFIG, message).at_path(PropertyPath::root("kubeconfig"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str = "# Café\ncurrent-context: a\n\
        contexts: [{name: a, context: {cluster: a, user: u, namespace: shop}}, {name: b, context: {cluster: b, user: u}}]\n\
        clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}, {name: b, cluster: {server: '127.0.0.1:2/k8s/'}}]\n\
        users: [{name: u, user: {tokenFile: token, token: hunter2}}]\n";

    fn find(
        kubeconfig: &str,
        [context, cluster]: [Option<&str>; 2],
        dir: &Path,
    ) -> Result<Access, Diagnostic> {
        let (context, cluster) = (context.map(Into::into), cluster.map(Into::into));
        let settings =
            Settings { kubeconfig: Some(kubeconfig.into()), context, cluster, ..Settings::default() };
        Ok(Access::find(&settings, &Environment::empty(dir))?.unwrap())
    }

    fn place(access: Result<Access, Diagnostic>) -> String {
        access.map_or_else(|error| format!("{error:?}"), |it| format!("{} {}", it.server(), it.namespace))
    }

    #[test]
    fn text_paths_and_lists_of_paths_read_alike() {
        let dir = tempfile::tempdir().unwrap();
        let as_saved = format!("\u{feff}{}", TWO.replace('\n', "\r\n"));
        let blank = "current-context: ''\ncontexts: null\nusers:\npreferences: {}\n";
        for (name, contents) in [("config", &*as_saved), ("empty", ""), ("blank", blank)] {
            fs_err::write(dir.path().join(name), contents).unwrap();
        }
        for given in [TWO, &as_saved, "config", "absent:empty:blank:config"] {
            let access = find(given, [None; 2], dir.path());
            assert_eq!(access.clone().unwrap().user["tokenFile"], json!(dir.path().join("token")));
            assert_eq!(place(access), "https://127.0.0.1:1 shop");
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_drained_pipe_does_not_give_way_to_the_next_file() {
        let dir = tempfile::tempdir().unwrap();
        fs_err::write(dir.path().join("config"), TWO.replace("context: a", "context: b")).unwrap();
        let (path, _pipe) = plumb_testkit::piped(TWO);
        let given = format!("/dev/null:{path}:config");
        assert_eq!(place(find(&given, [None; 2], dir.path())), "https://127.0.0.1:1 shop");
        let again = place(find(&given, [None; 2], dir.path()));
        assert!(again.contains("is a pipe with nothing left in it"), "{again}");
    }

    #[test]
    fn context_and_cluster_can_be_chosen() {
        let chosen = |choice| place(find(TWO, choice, Path::new("/")));
        assert_eq!(chosen([Some("b"), None]), "http://127.0.0.1:2/k8s default");
        assert_eq!(chosen([None, Some("b")]), "http://127.0.0.1:2/k8s shop");
        assert!(chosen([Some("c"), None]).contains("one of: a, b"));
    }

    #[test]
    fn a_broken_kubeconfig_is_refused_and_not_quoted() {
        for (part, broken) in [
            ("hunter2}}]", "hunter2"),
            ("'https://127.0.0.1:1'", "'https://u:hunter2@'"),
            ("{server: 'https://127.0.0.1:1'}", "[hunter2]"),
            ("contexts: [", "contexts: hunter2\nothers: ["),
        ] {
            let said = place(find(&TWO.replace(part, broken), [None; 2], Path::new("/")));
            assert!(said.contains("the kubeconfig") && !said.contains("hunter2"), "{said}");
        }
    }
}
