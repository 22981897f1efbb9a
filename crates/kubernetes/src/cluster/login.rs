//! The credentials of a kubeconfig's user: given outright, in files, or from a program or an identity provider.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use plumb_base::{Environment, http};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value as Json, json};
use tempfile::NamedTempFile;

use super::client::escape;
use super::kubeconfig::{Access, ORIGIN, data_or_file};
use super::transport::KeyPair;
use crate::rules::{fields, items, text};

/// The file of a pod's token is rewritten well before the token expires.
const FILE_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Credentials {
    pub headers: HeaderMap,
    pub key_pair: Option<KeyPair>,
    pub expires: Option<Timestamp>,
}

impl Credentials {
    /// Renewed OIDC tokens are written back to `access`. An error never holds a credential.
    pub async fn obtain(access: &mut Access, environment: &Environment) -> Result<Self, String> {
        let user = &access.user;
        let key_pair = data_or_file(user, "client-certificate")?.zip(data_or_file(user, "client-key")?);
        let mut found = Self {
            key_pair: key_pair.map(|(certificates, key)| KeyPair { certificates, key }),
            ..Self::default()
        };
        found.impersonate(user)?;
        let [file, token, name] = ["tokenFile", "token", "username"].map(|key| text(&user[key]));
        if !file.is_empty() {
            match fs_err::read_to_string(file) {
                Ok(token) => found.bear(plumb_base::text::without_bom(&token))?,
                Err(error) if token.is_empty() => return Err(error.to_string()),
                Err(_) => found.bear(token)?,
            }
            found.expires = Some(Timestamp::now() + FILE_LIFETIME);
        } else if !token.is_empty() {
            found.bear(token)?;
        } else if !name.is_empty() {
            let pair = BASE64_STANDARD.encode(format!("{name}:{}", text(&user["password"])));
            found.add(AUTHORIZATION.as_str(), &format!("Basic {pair}"))?;
        } else if user["exec"].is_object() && found.key_pair.is_none() {
            found.take_exec_credential(&run_program(access, environment).await?)?;
        } else if let Some(provider) = access.user.get_mut("auth-provider").filter(|it| it.is_object()) {
            let token = oidc_token(provider, environment).await?;
            found.expires = expiry_of(&token);
            found.bear(&token)?;
        }
        Ok(found)
    }

    fn bear(&mut self, token: &str) -> Result<(), String> {
        self.add(AUTHORIZATION.as_str(), &format!("Bearer {}", token.trim()))
    }

    fn add(&mut self, name: &str, value: &str) -> Result<(), String> {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) =
            header.ok_or_else(|| format!("they cannot be sent in the header `{name}`"))?;
        value.set_sensitive(true);
        self.headers.append(name, value);
        Ok(())
    }

    fn impersonate(&mut self, user: &Json) -> Result<(), String> {
        let one = [("User", &user["as"]), ("Uid", &user["as-uid"])].map(|(key, value)| (key.into(), value));
        let groups = items(&user["as-groups"]).iter().map(|group| ("Group".to_owned(), group));
        let extra = fields(&user["as-user-extra"]).flat_map(|(key, values)| {
            items(values).iter().map(move |value| (format!("Extra-{}", escape(key)), value))
        });
        let mut all = one.into_iter().chain(groups).chain(extra).filter(|(_, value)| !text(value).is_empty());
        all.try_for_each(|(key, value)| self.add(&format!("Impersonate-{key}"), text(value)))
    }

    fn take_exec_credential(&mut self, status: &Json) -> Result<(), String> {
        let [certificates, key] = ["clientCertificateData", "clientKeyData"].map(|key| status[key].as_str());
        let key_pair = certificates.zip(key).filter(|(certificates, _)| !certificates.is_empty());
        self.key_pair = key_pair
            .map(|(certificates, key)| KeyPair { certificates: certificates.into(), key: key.into() });
        self.expires = text(&status["expirationTimestamp"]).parse().ok();
        match text(&status["token"]) {
            "" if self.key_pair.is_none() => Err("its program printed no ExecCredential".into()),
            "" => Ok(()),
            token => self.bear(token),
        }
    }
}

/// The `status` of the ExecCredential that the user's program prints.
async fn run_program(access: &Access, environment: &Environment) -> Result<Json, String> {
    let exec = &access.user["exec"];
    let program = text(&exec["command"]);
    let interactive = exec["interactiveMode"] != "Never" && std::io::stdin().is_terminal();
    let mut info = json!({ "apiVersion": exec["apiVersion"], "kind": "ExecCredential", "spec": { "interactive": interactive } });
    if exec["provideClusterInfo"] == true {
        info["spec"]["cluster"] = cluster_info(&access.cluster)?;
    }
    let mut command = environment.command(program);
    command
        .args(
            items(&exec["args"])
                .iter()
                .map(|word| word.as_str().map_or_else(|| word.to_string(), Into::into)),
        )
        .envs(items(&exec["env"]).iter().map(|variable| (text(&variable["name"]), text(&variable["value"]))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    if !interactive {
        command.stdin(Stdio::null()).stderr(Stdio::piped());
    }
    tracing::debug!("running {program} for the cluster's credentials");
    let ended = async { command.spawn()?.wait_with_output().await }.await.map_err(|error| {
        format!("cannot run `{program}`: {error} {}", text(&exec["installHint"])).trim_end().to_owned()
    })?;
    if !ended.status.success() {
        let complaint = String::from_utf8_lossy(&ended.stderr);
        return Err(format!("`{program}` ended with {} {}", ended.status, complaint.trim()));
    }
    Ok(serde_json::from_slice::<Json>(&ended.stdout).unwrap_or_default()["status"].clone())
}

fn cluster_info(cluster: &Json) -> Result<Json, String> {
    let extension =
        items(&cluster["extensions"]).iter().find(|it| it["name"] == "client.authentication.k8s.io/exec");
    let authority = data_or_file(cluster, "certificate-authority")?;
    let mut info = json!({
        "certificate-authority-data": authority.map(|pem| BASE64_STANDARD.encode(pem)),
        "config": extension.map(|it| &it["extension"]),
    });
    for key in ["server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"] {
        info[key] = cluster[key].clone();
    }
    Ok(info)
}

/// The id token of the one `auth-provider` that Kubernetes still has, renewed if it has expired.
async fn oidc_token(provider: &mut Json, environment: &Environment) -> Result<String, String> {
    if provider["name"] != "oidc" || !provider["config"].is_object() {
        return Err(format!(
            "the auth-provider `{}` has given way to an `exec` program",
            text(&provider["name"])
        ));
    }
    let origin = provider[ORIGIN].as_str().map(PathBuf::from);
    let config = &mut provider["config"];
    let before = config.clone();
    let soon = Timestamp::now() + Duration::from_secs(10);
    if expiry_of(text(&config["id-token"])).is_none_or(|expiry| expiry <= soon) {
        let renewed =
            renew(config, environment).await.map_err(|why| format!("cannot renew the id token: {why}"))?;
        for (ours, theirs) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
            renewed[theirs].as_str().inspect(|token| config[ours] = (**token).into());
        }
        if let Some(path) = origin {
            write_back(&path, &before, config)
                .map_err(|error| format!("cannot save the renewed tokens in {}: {error}", path.display()))?;
        }
    }
    Ok(text(&config["id-token"]).into())
}

/// A refresh token may work only once, so the kubeconfig must have its successor. The rest of the file stays as it is.
fn write_back(path: &Path, old: &Json, new: &Json) -> io::Result<()> {
    let path = fs_err::canonicalize(path)?;
    let mut contents = fs_err::read_to_string(&path)?;
    for key in ["id-token", "refresh-token"].into_iter().filter(|key| !text(&old[key]).is_empty()) {
        contents = contents.replace(text(&old[key]), text(&new[key]));
    }
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.as_file().set_permissions(fs_err::metadata(&path)?.permissions())?;
    file.write_all(contents.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

async fn renew(config: &Json, environment: &Environment) -> Result<Json, String> {
    let mut builder = http::builder(environment)?;
    if let Some(pem) = data_or_file(config, "idp-certificate-authority")? {
        builder = builder.tls_certs_only(reqwest::Certificate::from_pem_bundle(&pem).map_err(http::cause)?);
    }
    let exchange = async {
        let client = builder.build()?;
        let issuer = text(&config["idp-issuer-url"]).trim_end_matches('/');
        let about = http::send_retrying(|| client.get(format!("{issuer}/.well-known/openid-configuration")));
        let about: Json = about.await?.json().await?;
        let form = [
            ("grant_type", "refresh_token"),
            ("refresh_token", text(&config["refresh-token"])),
            ("client_id", text(&config["client-id"])),
        ];
        let request = || client.post(text(&about["token_endpoint"]));
        // Providers differ in where they take the client's secret.
        let secret = text(&config["client-secret"]);
        let mut answer = http::send(request().basic_auth(form[2].1, Some(secret)).form(&form)).await?;
        if answer.status().is_client_error() {
            answer = http::send(request().form(&[&form[..], &[("client_secret", secret)]].concat())).await?;
        }
        answer.error_for_status()?.json().await
    };
    exchange.await.map_err(http::describe)
}

fn expiry_of(token: &str) -> Option<Timestamp> {
    let claims: Json =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}
