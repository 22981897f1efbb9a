//! Starting a server that cannot outlive the tests.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// Runs its arguments until its input closes, which it does however the tests end.
const WATCHDOG: &str =
    r#"folder=$1; shift; "$@" & read -r _; kill -KILL $!; wait; sleep 1; rm -rf "$folder""#;

pub struct Server {
    pub port: u16,
    pub folder: PathBuf,
    watchdog: Option<Child>,
}

pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

impl Server {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("plumb-server-").tempdir().unwrap().keep();
        Self { port: free_port(), folder, watchdog: None }
    }

    /// The watchdog's command, to which the caller adds the server's.
    pub fn command(&self) -> Command {
        let (mut command, log) = (Command::new("sh"), File::create(self.folder.join("log")).unwrap());
        command.args(["-c", WATCHDOG, "sh"]).arg(&self.folder).current_dir(&self.folder).process_group(0);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", &self.folder);
        command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        command
    }

    pub fn start(mut self, command: &mut Command, is_ready: impl Fn(&Self) -> bool) -> Self {
        self.watchdog = Some(command.spawn().unwrap());
        let started = Instant::now();
        while !is_ready(&self) {
            let log = || fs::read_to_string(self.folder.join("log")).unwrap();
            assert!(started.elapsed() < START_TIMEOUT, "the server did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(100));
        }
        self
    }
}

/// Sends one request to a loopback port, and says whether it succeeded. Each header ends in CRLF.
pub fn http(port: u16, method_and_path: &str, headers: &str, body: &str) -> bool {
    let exchange = || {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        let head =
            format!("Host: 127.0.0.1:{port}\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        stream.write_all(format!("{method_and_path} HTTP/1.1\r\n{head}{headers}\r\n{body}").as_bytes())?;
        let mut start = [0; 10];
        stream.read_exact(&mut start).map(|()| &start == b"HTTP/1.1 2")
    };
    exchange().unwrap_or(false)
}
