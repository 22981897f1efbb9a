use std::time::Duration;

use plumb_base::retry::{Patience, Retries};
use plumb_base::{Environment, http, text};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// Answers one request with each status, and gives the requests' first lines.
async fn server(
    statuses: &'static [u16],
) -> std::io::Result<(String, JoinHandle<std::io::Result<Vec<String>>>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let serve = async move {
        let mut seen = Vec::new();
        for status in statuses {
            let mut lines = BufReader::new(listener.accept().await?.0).lines();
            seen.extend(lines.next_line().await?);
            while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
            let answer = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
            lines.into_inner().write_all(answer.as_bytes()).await?;
        }
        Ok(seen)
    };
    Ok((url, tokio::spawn(serve)))
}

#[tokio::test]
async fn a_child_has_the_values_variables_and_folder_alone() {
    let environment = Environment::empty("/").with("PATH", "/usr/bin:/bin").with("A", "1").in_folder("./usr");
    let script = r#"echo "$A $CARGO_PKG_NAME $(pwd)""#;
    let output = environment.command("sh").args(["-c", script]).output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "1  /usr\n");
    assert!(environment.with("PATH", "/nonexistent").command("sh").output().await.is_err());
}

#[test]
fn paths_start_from_the_values_folder() {
    let environment =
        Environment::empty("/w").with("HOME", "/h").with("LIST", "a::/b").with("KEY", "hunter2");
    assert_eq!(environment.pulumi_home(), Some("/h/.pulumi".into()));
    assert_eq!(environment.paths("LIST"), ["/w/a", "/b"].map(std::path::PathBuf::from));
    assert!(!format!("{environment:?}").contains("hunter2"));
    assert_eq!(environment.with("PULUMI_HOME", "p").pulumi_home(), Some("/w/p".into()));
}

#[test]
fn a_byte_order_mark_is_no_part_of_the_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}née\r\n").unwrap();
    assert_eq!(text::read(&file).unwrap(), "née\r\n");
}

#[tokio::test]
async fn the_values_proxy_is_used_but_not_for_this_machine() {
    let (url, seen) = server(&[200, 200]).await.unwrap();
    let client = http::client(&Environment::empty("/").with("http_proxy", &url)).unwrap();
    http::send(client.get("http://plumb.invalid/a")).await.unwrap();
    http::send(client.get(format!("{url}/b"))).await.unwrap();
    assert_eq!(seen.await.unwrap().unwrap(), ["GET http://plumb.invalid/a HTTP/1.1", "GET /b HTTP/1.1"]);
}

#[tokio::test]
async fn only_a_failure_that_may_pass_is_tried_again() {
    let (url, seen) = server(&[503, 429, 404]).await.unwrap();
    let client = http::client(&Environment::empty("/")).unwrap();
    let error = http::send_retrying(|| client.get(format!("{url}/a?signature=s"))).await.unwrap_err();
    assert_eq!(http::describe(error), format!("{url}/a: 404 Not Found"));
    assert_eq!(seen.await.unwrap().unwrap().len(), 3);
}

#[test]
fn roots_that_cannot_be_read_are_an_error() {
    let error = http::client(&Environment::empty("/").with("SSL_CERT_FILE", "/nonexistent")).unwrap_err();
    assert!(error.contains("SSL_CERT_FILE"), "{error}");
}

#[tokio::test]
async fn a_pause_that_would_outlast_the_patience_is_not_begun() {
    let (minute, mut retries) = (Duration::from_secs(60), Retries::default());
    assert!(!retries.wait(Patience::For(minute), Some(2 * minute)).await);
    assert!(!retries.wait(Patience::For(Duration::ZERO), None).await);
    let mut answers = Vec::new();
    for patience in [Patience::Few, Patience::Few, Patience::Few, Patience::Few, Patience::For(minute)] {
        answers.push(retries.wait(patience, None).await);
    }
    assert_eq!(answers, [true, true, true, false, true]);
}
