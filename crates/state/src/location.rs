//! The URLs of backends and key services.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use plumb_cloud::{Attempt, aws};
use plumb_core::CollectMap;

const HIDDEN: &str = "****";

/// A parsed URL whose options are taken one by one, so that one that nobody takes can be refused.
///
/// It is split here, as a database's URL may have several hosts or none, and a folder's has no host.
pub(crate) struct Location {
    pub scheme: String,
    login: String,
    /// With the port.
    pub host: String,
    pub path: String,
    options: BTreeMap<String, String>,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The name and the port of each of several hosts.
fn split_hosts(hosts: &str) -> impl Iterator<Item = (&str, &str)> {
    hosts.split(',').map(|host| host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, "")))
}

impl Location {
    pub fn parse(text: &str) -> Attempt<Self> {
        let (scheme, rest) = text.split_once("://").ok_or("it is not a URL")?;
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) =
            place.split_at(if scheme == "file" { 0 } else { place.find('/').unwrap_or(place.len()) });
        let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        // What was meant as a password would be taken for a host, a path or an option, and shown as one.
        let has_bad_port =
            split_hosts(host).any(|(_, port)| !port.is_empty() && port.parse::<u16>().is_err());
        let has_stray_login = login.is_empty() && host.contains(':') && path.contains('@');
        if has_bad_port || has_stray_login || scheme != "file" && rest.contains('#') {
            return Err("it is not a URL; a `#`, `/` or `?` in a password must be percent-encoded".into());
        }
        let mut options = BTreeMap::new();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()).into_owned() {
            if name.contains('@') {
                return Err("it is not a URL; a `?` in a password must be percent-encoded".into());
            } else if options.insert(name.clone(), value.clone()).is_some_and(|other| other != value) {
                return Err(format!("the option {name:?} has two values"));
            }
        }
        Ok(Self {
            scheme: scheme.into(),
            login: login.into(),
            host: host.into(),
            path: decoded(path),
            options,
        })
    }

    /// The host and path as one name, as the URL of a key has it.
    pub fn name(&self) -> String {
        format!("{}{}", self.host, self.path).trim_matches('/').to_owned()
    }

    /// [`Self::name`], to be put in the path of a request.
    pub fn plain_name(&self) -> Attempt<String> {
        plain_path(self.name())
    }

    /// The host, to be put in the path of a request.
    pub fn bucket(&self) -> Attempt<String> {
        check_folders(self.path.trim_matches('/'), "its path")?;
        let name = plain_path(self.host.clone()).ok().filter(|_| self.login.is_empty());
        name.ok_or_else(|| "it does not start with the name of a bucket".into())
    }

    /// What the option `prefix` puts before every key. As in Pulumi, no slash is added.
    pub fn prefix(&mut self) -> Attempt<String> {
        let prefix = self.take("prefix").unwrap_or_default();
        check_folders(&format!("{prefix}.pulumi"), "the option `prefix`").map(|()| prefix)
    }

    /// The parts of a database's URL, by the names that they have as options.
    pub fn login_options(&self) -> [(&'static str, String); 5] {
        let (hosts, ports): (Vec<_>, Vec<_>) = split_hosts(&self.host)
            .map(|(host, port)| (decoded(host.trim_matches(['[', ']'])), port))
            .unzip();
        let (user, password) = self.login.split_once(':').unwrap_or((&self.login, ""));
        [
            ("host", hosts.join(",")),
            ("port", if ports.concat().is_empty() { String::new() } else { ports.join(",") }),
            ("user", decoded(user)),
            ("password", decoded(password)),
            ("dbname", self.path.trim_start_matches('/').to_owned()),
        ]
    }

    /// Takes the options that all AWS URLs share.
    pub fn aws_options(&mut self) -> Attempt<aws::Options> {
        // These tune Go's SDK, and change nothing about where the data is.
        self.ignore(&[
            "awssdk",
            "rate_limiter_capacity",
            "request_checksum_calculation",
            "response_checksum_validation",
        ]);
        let scheme = if self.flag(&["disableSSL", "disable_https"])? { "http" } else { "https" };
        Ok(aws::Options {
            region: self.take("region"),
            profile: self.take("profile"),
            role: self.take("role"),
            endpoint: self
                .take("endpoint")
                .map(|url| if url.contains("://") { url } else { format!("{scheme}://{url}") }),
            fips: self.flag(&["fips"])?,
            dual_stack: self.flag(&["dualstack"])?,
        })
    }

    pub fn set_default(&mut self, name: &str, value: &str) {
        if !value.is_empty() && self.options.get(name).is_none_or(String::is_empty) {
            self.options.insert(name.to_owned(), value.to_owned());
        }
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.options.remove(name).filter(|value| !value.is_empty())
    }

    /// Takes the options that start with `prefix`, and names them by the rest.
    pub fn take_prefixed(&mut self, prefix: &str) -> BTreeMap<String, String> {
        let taken = self.options.extract_if(.., |name, _| name.starts_with(prefix));
        taken.map(|(name, value)| (name[prefix.len()..].to_owned(), value)).collect_map()
    }

    /// Whether any spelling of a switch is on.
    pub fn flag(&mut self, names: &[&str]) -> Attempt<bool> {
        names.iter().try_fold(false, |is_on, name| Ok(parse_flag(name, self.take(name))? || is_on))
    }

    pub fn ignore(&mut self, names: &[&str]) {
        self.options.retain(|name, _| !names.contains(&name.as_str()));
    }

    pub fn into_options(self) -> impl Iterator<Item = (String, String)> {
        self.options.into_iter()
    }

    pub fn finish(self) -> Attempt<()> {
        self.into_options()
            .next()
            .map_or(Ok(()), |(name, _)| Err(format!("the option {name:?} is not supported")))
    }
}

pub(crate) fn parse_flag(name: &str, value: Option<String>) -> Attempt<bool> {
    match value.map(|text| text.to_lowercase()).as_deref() {
        Some("1" | "t" | "true") => Ok(true),
        None | Some("0" | "f" | "false") => Ok(false),
        Some(_) => Err(format!("the option `{name}` is neither true nor false")),
    }
}

/// Pulumi escapes these in ways of its own for each store, and a file system or a server would follow them.
fn check_folders(path: &str, what: &str) -> Attempt<()> {
    let is_odd =
        |part: &str| matches!(part, "" | "." | "..") || part.contains(|c: char| c.is_control() || c == '\\');
    match path.is_empty() || !path.split('/').any(is_odd) {
        true => Ok(()),
        false => Err(format!("{what} has a leading or doubled slash, a backslash, `.` or `..`")),
    }
}

/// Refuses a path that would make a request go elsewhere than it seems to.
pub(crate) fn plain_path(path: String) -> Attempt<String> {
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    if path.split('/').all(is_plain) { Ok(path) } else { Err(format!("{path:?} is not the name of a key")) }
}

/// A backend's URL as it may be shown: without its password, wherever that is written.
///
/// This works on the text, since a URL that does not parse must not leak either.
pub fn redact_url(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |index| index + 3));
    if scheme == "file://" {
        return url.to_owned();
    }
    let is_secret = |name: &str| {
        let name = name.to_ascii_lowercase();
        name == "sig" || ["password", "secret", "token"].iter().any(|word| name.contains(word))
    };
    let pieces = rest.split_inclusive(['?', '&']).scan(false, |in_query, piece| {
        let shown = match piece.split_once('=') {
            Some((name, value)) if *in_query && is_secret(name) => {
                format!("{name}={HIDDEN}{}", if value.ends_with('&') { "&" } else { "" })
            }
            _ => piece.to_owned(),
        };
        *in_query = true;
        Some(shown)
    });
    let shown: String = pieces.collect();
    match shown.rsplit_once('@').and_then(|(login, place)| Some((login.split_once(':')?.0, place))) {
        Some((user, place)) => format!("{scheme}{user}:{HIDDEN}@{place}"),
        None => format!("{scheme}{shown}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_wherever_they_are() {
        for (url, shown) in [
            ("postgres://me:hunter2@db/x?table=t", "postgres://me:****@db/x?table=t"),
            ("postgres://me:h@n/t?r#2@db/x", "postgres://me:****@db/x"),
            ("postgres://db/x?password=hunter2&table=t", "postgres://db/x?password=****&table=t"),
            ("postgres://db:5432/x?password=hun@ter2", "postgres://db:5432/x?password=****"),
            ("me:hunter2@db", "me:****@db"),
            ("s3://bucket?endpoint=localhost:9000", "s3://bucket?endpoint=localhost:9000"),
            ("file:///a:b@c", "file:///a:b@c"),
        ] {
            assert_eq!(redact_url(url), shown);
        }
    }
}
