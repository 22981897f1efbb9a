//! The URLs of backends and key services.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::Url;

use super::Attempt;

const HIDDEN: &str = "****";

/// A parsed URL whose options are taken one by one, so that one that nobody takes can be refused.
pub(crate) struct Location {
    pub scheme: String,
    /// With the port.
    pub host: String,
    pub path: String,
    url: Url,
    options: BTreeMap<String, String>,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Location {
    pub fn parse(text: &str) -> Attempt<Self> {
        let url = Url::parse(text).map_err(|cause| format!("it is not a URL ({cause})"))?;
        // What was meant as a password would be taken for a host or a path, and shown as one.
        if url.fragment().is_some() || url.port().is_some() && url.path().contains('@') {
            return Err("a `#`, `/` or `?` in it must be percent-encoded".into());
        }
        Ok(Self {
            scheme: url.scheme().to_owned(),
            host: url[url::Position::BeforeHost..url::Position::AfterPort].to_owned(),
            path: decoded(url.path()),
            options: url.query_pairs().into_owned().collect(),
            url,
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

    /// The parts of a database's URL, by the names that they have as options.
    pub fn login_options(&self) -> [(&'static str, String); 5] {
        [
            ("host", decoded(self.url.host_str().unwrap_or_default().trim_matches(['[', ']']))),
            ("port", self.url.port().map(|port| port.to_string()).unwrap_or_default()),
            ("user", decoded(self.url.username())),
            ("password", decoded(self.url.password().unwrap_or_default())),
            ("dbname", self.path.trim_start_matches('/').to_owned()),
        ]
    }

    pub fn set_default(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.options.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.options.remove(name).filter(|value| !value.is_empty())
    }

    /// Takes the options that start with `prefix`, and names them by the rest.
    pub fn take_prefixed(&mut self, prefix: &str) -> BTreeMap<String, String> {
        let taken = self.options.extract_if(.., |name, _| name.starts_with(prefix));
        taken.map(|(name, value)| (name[prefix.len()..].to_owned(), value)).collect()
    }

    /// Whether any spelling of a switch is on.
    pub fn flag(&mut self, names: &[&str]) -> Attempt<bool> {
        names.iter().try_fold(false, |is_on, name| {
            match self.take(name).map(|text| text.to_lowercase()).as_deref() {
                Some("1" | "t" | "true") => Ok(true),
                None | Some("0" | "f" | "false") => Ok(is_on),
                Some(_) => Err(format!("the option `{name}` is neither true nor false")),
            }
        })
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
