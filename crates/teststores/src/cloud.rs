//! The stand-in for Pulumi Cloud. `tests/service/serve.py` describes it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};

/// It ends when this is dropped, and then fails the test if any request broke the protocol.
pub struct Cloud {
    pub url: String,
    process: Child,
}

impl Cloud {
    /// The tokens of two users, `ada` and `ben`, who share the organization `acme`.
    pub const TOKENS: [&str; 2] = ["token-of-ada", "token-of-ben"];

    pub fn start(options: Json) -> Self {
        let mut command = Command::new(plumb_testkit::tools("python").join("bin/python"));
        command.arg("-B").arg(plumb_testkit::checkout().join("tests/service/serve.py"));
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("Python starts");
        let mut url = String::new();
        BufReader::new(process.stdout.take().expect("it is piped"))
            .read_line(&mut url)
            .expect("it prints its URL");
        let cloud = Self { url: url.trim().to_owned(), process };
        cloud.set(options);
        cloud
    }

    /// Changes options, or plans `faults`. Gives each request since the last call, with the size of its body.
    pub fn set(&self, options: Json) -> Vec<(String, usize)> {
        serde_json::from_value(self.control(&options)["requests"].take()).expect("it lists requests")
    }

    /// Answers the next `times` requests that match `pattern` with a status, or loses their answers: `"lost"`.
    pub fn fail(&self, pattern: &str, answer: impl Into<Json>, times: usize) {
        self.set(json!({ "faults": [{ "on": pattern, "answer": answer.into(), "times": times }] }));
    }

    fn control(&self, options: &Json) -> Json {
        let (body, mut answer) = (options.to_string(), String::new());
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).expect("it listens");
        write!(stream, "POST /control HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            .expect("it reads");
        stream.read_to_string(&mut answer).expect("it answers");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap_or_default().1).expect("its answer is JSON")
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        let violations = self.control(&json!({}))["violations"].take();
        let _ = (self.process.kill(), self.process.wait());
        assert!(std::thread::panicking() || violations == json!([]), "{violations:#}");
    }
}
