//! Backend URLs.

use plumb_core::Diagnostic;

use crate::codes;

const HIDDEN: &str = "****";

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

pub(super) fn unsupported(url: &str) -> Diagnostic {
    let error = invalid(url, "it is not a kind of backend that Plumb supports").remedy(
        "log in to a file://, s3://, gs://, azblob:// or postgres:// URL, or run `plumb login --local`",
    );
    if url.starts_with("http") {
        return error.note(
            "Plumb does not talk to Pulumi Cloud: move a stack with `pulumi stack export --show-secrets` and \
             `plumb stack import`",
        );
    }
    error
}

pub(super) fn invalid(url: &str, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::INVALID_BACKEND, format!("cannot use the backend {}: {reason}", redact_url(url)))
        .remedy("correct the URL; docs/backends.md lists each backend's options")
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
