//! Small HTTP servers on loopback: a relay in front of the API server that misbehaves on request, and a file server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::fixture::{Kube, kubeconfig};
use crate::harness::{Running, wait_until};

pub struct Request {
    /// `GET /path?query`
    pub line: String,
    pub authorization: String,
    headers: String,
    body: Vec<u8>,
}

/// Answers one request on each connection, and returns the address.
pub fn serve(answer: impl Fn(Request, TcpStream) -> io::Result<()> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, answer) = (listener.local_addr().unwrap().to_string(), Arc::new(answer));
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || answer(read_request(&connection)?, connection));
        }
    });
    address
}

/// An address that this process holds, and at which connections are refused.
pub fn dead_address() -> String {
    let socket = Box::leak(Box::new(tokio::net::TcpSocket::new_v4().unwrap()));
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    format!("http://{}", socket.local_addr().unwrap())
}

fn read_request(connection: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(connection);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (line, headers) = head.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
    let is = |header: &str, name: &str| header.to_lowercase().starts_with(name);
    let value =
        |name: &str| Some(headers.iter().find(|header| is(header, name))?[name.len()..].trim().to_owned());
    let mut body = vec![0; value("content-length:").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Request {
        line: line.trim_end_matches(" HTTP/1.1").into(),
        authorization: value("authorization:").unwrap_or_default(),
        headers: headers
            .iter()
            .filter(|header| !is(header, "authorization:"))
            .map(|header| format!("{header}\r\n"))
            .collect(),
        body,
    })
}

pub fn respond(mut connection: TcpStream, status: u16, headers: &str, body: &[u8]) -> io::Result<()> {
    write!(
        connection,
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    )?;
    connection.write_all(body)
}

#[derive(Clone, Copy)]
pub enum Fault {
    Status(u16),
    /// The request is carried out, and the connection drops before the answer.
    LoseAnswer,
    /// The request is carried out, and no answer ever comes.
    Hang,
}

#[derive(Default)]
pub struct Plan {
    /// Each strikes once, at the next request whose line starts with the method and holds the text.
    pub faults: Vec<(&'static str, &'static str, Fault)>,
    /// The status and body with which every request is answered whose line holds the text.
    pub standing: Option<(&'static str, u16, &'static str)>,
    /// The only token that is accepted.
    pub token: Option<&'static str>,
    seen: Vec<String>,
    open: Vec<TcpStream>,
}

pub struct Relay {
    pub url: String,
    plan: Arc<Mutex<Plan>>,
    _proxy: Running,
}

impl Relay {
    /// Puts a relay between the project and the cluster.
    pub fn before(kube: &mut Kube) -> Self {
        let socket = tempfile::tempdir_in(kube.root()).unwrap().keep().join("api");
        let plan = Arc::new(Mutex::new(Plan::default()));
        let mut proxy = kube.command("kubectl", &["proxy", "--unix-socket", socket.to_str().unwrap()]);
        proxy.env("KUBECONFIG", kubeconfig());
        let proxy = kube.spawn(proxy);
        wait_until("kubectl proxy listens", || UnixStream::connect(&socket).is_ok());
        let shared = plan.clone();
        let address = serve(move |request, mut connection| {
            let fault = shared.lock().unwrap().admit(&request, &connection);
            let standing = shared.lock().unwrap().standing;
            if let Some((_, status, body)) = standing.filter(|(text, ..)| request.line.contains(text)) {
                return respond(connection, status, "", body.as_bytes());
            }
            if let Some(Fault::Status(status)) = fault {
                return respond(connection, status, "", br#"{"kind":"Status","message":"planned"}"#);
            }
            let mut upstream = UnixStream::connect(&socket)?;
            write!(upstream, "{} HTTP/1.1\r\nConnection: close\r\n{}\r\n", request.line, request.headers)?;
            upstream.write_all(&request.body)?;
            match fault {
                None => io::copy(&mut upstream, &mut connection)?,
                Some(_) => io::copy(&mut upstream, &mut io::sink())?,
            };
            if matches!(fault, Some(Fault::Hang)) { Ok(()) } else { connection.shutdown(Shutdown::Both) }
        });
        let relay = Self { url: format!("http://{address}"), plan, _proxy: proxy };
        relay.log_in(kube, json!({}));
        relay
    }

    /// Points the project's kubeconfig at the relay, as this user.
    pub fn log_in(&self, kube: &mut Kube, user: serde_json::Value) {
        kube.write("../kubeconfig", &kubeconfig_for(&self.url, user));
        kube.app.set_env("KUBECONFIG", kube.root().join("kubeconfig"));
    }

    pub fn plan(&self) -> std::sync::MutexGuard<'_, Plan> {
        self.plan.lock().unwrap()
    }

    /// How many request lines have held all of these texts.
    pub fn count(&self, texts: &[&str]) -> usize {
        self.plan().seen.iter().filter(|line| texts.iter().all(|text| line.contains(text))).count()
    }

    pub fn drop_connections(&self) {
        for connection in self.plan().open.drain(..) {
            connection.shutdown(Shutdown::Both).ok();
        }
    }
}

impl Plan {
    fn admit(&mut self, request: &Request, connection: &TcpStream) -> Option<Fault> {
        self.seen.push(request.line.clone());
        self.open.extend(connection.try_clone());
        if self.token.is_some_and(|token| request.authorization != format!("Bearer {token}")) {
            return Some(Fault::Status(401));
        }
        let strikes = |(method, text, _): &(&str, &str, _)| {
            request.line.starts_with(method) && request.line.contains(text)
        };
        self.faults.iter().position(strikes).map(|index| self.faults.remove(index).2)
    }
}

pub fn kubeconfig_for(url: &str, user: serde_json::Value) -> String {
    let config = json!({
        "current-context": "it",
        "contexts": [{ "name": "it", "context": { "cluster": "it", "user": "it" } }],
        "clusters": [{ "name": "it", "cluster": { "server": url } }],
        "users": [{ "name": "it", "user": user }],
    });
    config.to_string()
}
