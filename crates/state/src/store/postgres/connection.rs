//! Connecting as the driver that Pulumi uses does.

use std::error::Error;

use plumb_base::Environment;
use plumb_cloud::Attempt;
use rand::seq::SliceRandom;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{parameters, tls};
use crate::location::Location;

/// The client reads these as libpq does. Any other parameter that is left is a setting of the server's.
const PASSED_ON: [&str; 12] = [
    "user",
    "password",
    "dbname",
    "application_name",
    "sslnegotiation",
    "connect_timeout",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "target_session_attrs",
    "channel_binding",
];
/// These tune a driver, and change neither what is stored nor how it is protected.
const WITHOUT_EFFECT: [&str; 10] = [
    "binary_parameters",
    "disable_prepared_binary_result",
    "client_encoding",
    "sslcompression",
    "min_protocol_version",
    "max_protocol_version",
    "krbsrvname",
    "krbspn",
    "gsslib",
    "gssdelegation",
];
/// These ask for a protection that the client lacks, with the values that ask for none.
const REFUSED: [(&str, &[&str]); 6] = [
    ("gssencmode", &["disable", "prefer"]),
    ("sslcertmode", &["allow"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("sslpassword", &[]),
    ("sslcrldir", &[]),
];

pub(super) struct Connector {
    /// One for each server, in the order in which they are tried.
    configs: Vec<Config>,
    tls: MakeRustlsConnect,
}

impl Connector {
    pub fn new(mut location: Location, environment: &Environment) -> Attempt<Self> {
        parameters::complete(&mut location, environment)?;
        location.ignore(&WITHOUT_EFFECT);
        for (name, harmless) in REFUSED {
            if location.take(name).is_some_and(|value| !harmless.contains(&value.as_str())) {
                return Err(format!("the parameter `{name}` is not supported"));
            }
        }
        let (mode, tls) = tls::configure(&mut location, environment)?;
        let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| {
            location.take(name).unwrap_or_default().split(',').map(str::to_owned).collect::<Vec<_>>()
        });
        let is_shuffled = location.take("load_balance_hosts").is_some_and(|order| order == "random");
        let passwords = password_file(&mut location, environment)?;
        let shared = shared_config(location)?;

        let mut configs = Vec::new();
        for index in 0..hosts.len().max(addresses.len()) {
            let nth = |list: &[String]| list.get(index).filter(|item| !item.is_empty()).cloned();
            let (host, port) = (
                nth(&hosts).or(nth(&addresses)),
                if ports.len() == 1 { ports.first().cloned() } else { nth(&ports) },
            );
            let (host, port) = (
                host.unwrap_or("localhost".into()),
                port.filter(|port| !port.is_empty()).unwrap_or("5432".into()),
            );
            let (mut config, is_socket) = (shared.clone(), host.starts_with('/'));
            config.host(&host).port(port.parse().map_err(|_| "a port is not a number")?);
            config.ssl_mode(if is_socket { SslMode::Disable } else { mode });
            if let Some(address) = nth(&addresses) {
                config.hostaddr(address.parse().map_err(|_| "`hostaddr` is not an IP address")?);
            }
            let user =
                shared.get_user().map_or_else(|| whoami::username().unwrap_or_default(), str::to_owned);
            let stored = |host| {
                parameters::stored_password(
                    &passwords,
                    [host, &port, shared.get_dbname().unwrap_or(&user), &user],
                )
            };
            let stored = stored(&host).or_else(|| stored("localhost").filter(|_| is_socket));
            if let (None, Some(password)) = (shared.get_password(), stored) {
                config.password(password);
            }
            configs.push(config);
        }
        if is_shuffled {
            configs.shuffle(&mut rand::rng());
        }
        Ok(Self { configs, tls: MakeRustlsConnect::new(tls) })
    }

    pub async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let mut outcome = self.configs[0].connect(self.tls.clone()).await;
        for config in &self.configs[1..] {
            if outcome.is_err() {
                outcome = config.connect(self.tls.clone()).await;
            }
        }
        let (client, connection) = outcome?;
        // It ends with the client, whose requests report its failures.
        tokio::spawn(connection);
        Ok(client)
    }
}

/// Its text. As in libpq, a file that others can read is passed over.
fn password_file(location: &mut Location, environment: &Environment) -> Attempt<String> {
    let given = location.take("passfile").map(|path| environment.absolute(path));
    let path = given.or(parameters::in_home(environment, ".pgpass"));
    let Some((metadata, path)) = path.and_then(|path| Some((path.metadata().ok()?, path))) else {
        return Ok(String::new());
    };
    if plumb_base::file::mode(&metadata).is_some_and(|mode| mode & 0o077 != 0) {
        tracing::warn!("{} is not used, since others than its owner can read it", path.display());
        return Ok(String::new());
    }
    plumb_base::text::read(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

/// All that does not depend on the server.
fn shared_config(mut location: Location) -> Attempt<Config> {
    let mut options = location.take("options").unwrap_or_default();
    let mut pairs = Vec::new();
    for (name, value) in location.into_options() {
        match (name.as_str(), value.as_str()) {
            ("keepalives_count", _) => pairs.push(("keepalives_retries".into(), value)),
            ("target_session_attrs", "primary") => pairs.push((name, "read-write".into())),
            ("target_session_attrs", "standby") => pairs.push((name, "read-only".into())),
            ("target_session_attrs", "prefer-standby") => pairs.push((name, "any".into())),
            // libpq counts it in milliseconds, and the client in seconds.
            ("tcp_user_timeout", time) => {
                let time: u64 = time.parse().map_err(|_| "`tcp_user_timeout` is not a number")?;
                pairs.push((name, time.div_ceil(1000).to_string()));
            }
            _ if PASSED_ON.contains(&name.as_str()) => pairs.push((name, value)),
            // The server refuses a setting that it does not know, by name.
            _ => {
                options +=
                    &format!(" -c {}", format!("{name}={value}").replace('\\', "\\\\").replace(' ', "\\ "))
            }
        }
    }
    pairs.extend((!options.is_empty()).then(|| ("options".into(), options)));
    let quoted = |value: &str| value.replace('\\', "\\\\").replace('\'', "\\'");
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}='{}'", quoted(value))).collect();
    pairs.join(" ").parse().map_err(|error| causes(&error))
}

/// An error with all that lies beneath it, each said once.
pub(super) fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    chain
        .reduce(|said, next| if said.contains(&next) { said } else { format!("{said}: {next}") })
        .unwrap_or_default()
}
