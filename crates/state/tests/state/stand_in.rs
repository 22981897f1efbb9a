//! A small HTTP server that stands in for a cloud's token and key services.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value as Json;

#[derive(Debug)]
pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// Whether the form or the query has this field.
    pub fn has(&self, name: &str, value: &str) -> bool {
        let texts = [self.body.as_str(), self.path.split_once('?').unwrap_or_default().1];
        texts
            .iter()
            .flat_map(|text| url::form_urlencoded::parse(text.as_bytes()))
            .any(|pair| pair == (name.into(), value.into()))
    }
}

/// Gives the server's URL. A request that `answer` has nothing for is forbidden. A JSON string is sent bare.
pub fn serve(answer: impl Fn(&Request) -> Option<Json> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let Some(request) = read(&stream) else { continue };
            let (status, body) = match answer(&request) {
                Some(Json::String(text)) => (200, text),
                Some(json) => (200, json.to_string()),
                None => (403, r#"{"error":"access denied"}"#.into()),
            };
            let _ = write!(
                stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\nmetadata-flavor: Google\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    url
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let split =
        |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(split).collect();
    let mut body = String::new();
    reader
        .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
        .read_to_string(&mut body)
        .ok()?;
    Some(Request { path, headers, body })
}
