//! libpq's connection parameters: from the URL, then a service file, then the `PG*` variables.

use std::path::PathBuf;

use plumb_base::{Environment, text};
use plumb_cloud::Attempt;

use crate::location::Location;

/// The parameters that a variable stands in for. Its name is `PG` and theirs, with no underscore.
const REGULAR: [&str; 24] = [
    "host",
    "hostaddr",
    "port",
    "user",
    "password",
    "passfile",
    "options",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslcrl",
    "sslcrldir",
    "sslsni",
    "sslcertmode",
    "sslnegotiation",
    "ssl_min_protocol_version",
    "ssl_max_protocol_version",
    "channel_binding",
    "target_session_attrs",
    "load_balance_hosts",
    "gssencmode",
    "require_auth",
    "requirepeer",
];
const IRREGULAR: [(&str, &str); 3] =
    [("dbname", "PGDATABASE"), ("application_name", "PGAPPNAME"), ("connect_timeout", "PGCONNECT_TIMEOUT")];

/// Gives `location` an option for each parameter that is set anywhere.
pub(super) fn complete(location: &mut Location, environment: &Environment) -> Attempt<()> {
    for (name, value) in location.login_options() {
        location.set_default(name, &value);
    }
    if let Some(service) = location.take("service").or(environment.get("PGSERVICE").map(str::to_owned)) {
        for (name, value) in service_parameters(&service, environment)? {
            location.set_default(&name, &value);
        }
    }
    let regular = REGULAR.map(|name| (name, format!("PG{}", name.replace('_', "").to_uppercase())));
    for (name, variable) in
        regular.into_iter().chain(IRREGULAR.map(|(name, variable)| (name, variable.into())))
    {
        location.set_default(name, environment.get(&variable).unwrap_or_default());
    }
    let fallback = location.take("fallback_application_name").unwrap_or_else(|| "plumb".into());
    location.set_default("application_name", &fallback);
    location.set_default("connect_timeout", "10");
    Ok(())
}

pub(super) fn in_home(environment: &Environment, path: &str) -> Option<PathBuf> {
    environment.home().map(|home| home.join(path)).filter(|path| path.exists())
}

fn service_parameters(service: &str, environment: &Environment) -> Attempt<Vec<(String, String)>> {
    let own = environment.path("PGSERVICEFILE").or(in_home(environment, ".pg_service.conf"));
    let shared = environment.path("PGSYSCONFDIR").map(|folder| folder.join("pg_service.conf"));
    for path in own.into_iter().chain(shared) {
        let text =
            text::read_settings(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        if lines.any(|line| line == format!("[{service}]")) {
            let pairs =
                lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
            return Ok(pairs.map(|(name, value)| (name.trim().into(), value.trim().into())).collect());
        }
    }
    Err(format!("no service file defines the service `{service}`"))
}

/// The password on the first line of a password file that matches the host, port, database and user.
pub(super) fn stored_password(file: &str, login: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(characters.next()),
                _ => fields.last_mut()?.push(character),
            }
        }
        let matches = fields.iter().zip(login).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_drained_pipe_does_not_give_way_to_the_machines_service_file() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("pg_service.conf"), "[state]\ndbname=other").unwrap();
        let (path, _pipe) = plumb_testkit::piped("[state]\ndbname=ours");
        let environment =
            Environment::empty(folder.path()).with("PGSERVICEFILE", path).with("PGSYSCONFDIR", folder.path());
        assert_eq!(service_parameters("state", &environment).unwrap(), [("dbname".into(), "ours".into())]);
        let again = service_parameters("state", &environment).unwrap_err();
        assert!(again.contains("a pipe with nothing left in it"), "{again}");
    }
}
