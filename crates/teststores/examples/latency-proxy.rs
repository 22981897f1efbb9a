//! `latency-proxy PORT MILLISECONDS` adds that latency to each round trip to a loopback port.
//!
//! It prints the port that it listens on, and serves until its standard input closes.

#![allow(clippy::print_stdout)]

use std::time::Duration;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [port, milliseconds] = &arguments[..] else {
        return Err("usage: latency-proxy PORT MILLISECONDS".into());
    };
    let proxy = plumb_teststores::Proxy::start(port.parse()?, Duration::from_millis(milliseconds.parse()?));
    println!("{}", proxy.port);
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    Ok(())
}
