//! Keeps the machine's other users away from a port on loopback.
//!
//! The published SDKs send no credentials, and those of Java and .NET cannot use a Unix socket. So the system is
//! asked who owns the other end of each connection.

use std::net::{IpAddr, SocketAddr};
use std::process::Stdio;

use tokio::net::TcpStream;

/// The system may leave a line out of a table that changes while it is read.
const ATTEMPTS: usize = 5;
const ESTABLISHED: &str = "01";

/// Whether the other end belongs to this user or to root, who can read this process anyway.
pub async fn is_trusted(connection: &TcpStream) -> bool {
    let (Ok(peer), Ok(own)) = (connection.peer_addr(), connection.local_addr()) else { return false };
    let user = rustix::process::geteuid().as_raw();
    let owner = match cfg!(target_os = "linux") {
        true => owner_by_table(peer, own).await,
        false => owner_by_lsof(peer, own).await,
    };
    let is_trusted = owner.is_some_and(|owner| owner == user || owner == 0);
    if !is_trusted {
        tracing::info!(?owner, "refused a connection that is not known to be this user's");
    }
    is_trusted
}

async fn owner_by_table(peer: SocketAddr, own: SocketAddr) -> Option<u32> {
    // Many clients reach an IPv4 address through an IPv6 socket.
    for file in ["/proc/net/tcp", "/proc/net/tcp6"].repeat(ATTEMPTS) {
        let table = tokio::fs::read_to_string(file).await.unwrap_or_default();
        if let Some(owner) = owner_in(&table, peer, own) {
            return Some(owner);
        }
    }
    None
}

/// A socket that has been closed is listed as root's, so only an open one counts.
fn owner_in(table: &str, peer: SocketAddr, own: SocketAddr) -> Option<u32> {
    table.lines().find_map(|line| {
        let [_, from, to, ESTABLISHED, _, _, _, owner, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        ((address(from)?, address(to)?) == (peer, own)).then(|| owner.parse().ok())?
    })
}

/// The table writes an address as 32-bit words in the machine's own byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let words = hex::decode(host).ok()?;
    let bytes: Vec<u8> =
        words.as_chunks().0.iter().flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()).collect();
    let host = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
    let host = host.or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from)).ok()?;
    Some((host.to_canonical(), u16::from_str_radix(port, 16).ok()?).into())
}

/// macOS has no such table, and comes with `lsof`.
#[allow(clippy::disallowed_methods, reason = "no variable of a project may choose who answers this")]
async fn owner_by_lsof(peer: SocketAddr, own: SocketAddr) -> Option<u32> {
    let mut lsof = tokio::process::Command::new("lsof");
    lsof.env_clear().env("PATH", "/usr/sbin:/usr/bin:/usr/local/sbin");
    lsof.args(["-nP", "-Fun", &format!("-iTCP:{}", peer.port())]).stdin(Stdio::null());
    let listing = String::from_utf8(lsof.output().await.ok()?.stdout).ok()?;
    let (before, _) = listing.split_once(&format!("\nn{peer}->{own}\n"))?;
    before.lines().rev().find_map(|line| line.strip_prefix('u')?.parse().ok())
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn the_system_names_the_owner_of_a_connection() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own = listener.local_addr().unwrap();
        let _client = TcpStream::connect(own).await.unwrap();
        let (_served, peer) = listener.accept().await.unwrap();
        assert_eq!(owner_by_table(peer, own).await, Some(rustix::process::geteuid().as_raw()));
    }

    #[tokio::test]
    #[ignore = "needs lsof"]
    async fn lsof_names_the_same_owner() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let owner = owner_by_lsof(client.local_addr().unwrap(), client.peer_addr().unwrap()).await;
        assert_eq!(owner, Some(rustix::process::geteuid().as_raw()));
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn the_owner_is_that_of_the_other_end() {
        let mapped = "0000000000000000FFFF00000100007F";
        let table = format!(
            "0: 0100007F:0050 0100007F:9000 01 0:0 0:0 0 1000 0 7\n1: {mapped}:9000 {mapped}:0050 01 0:0 0:0 0 1001 0 8"
        );
        let (peer, own) = ("127.0.0.1:36864".parse().unwrap(), "127.0.0.1:80".parse().unwrap());
        assert_eq!(owner_in(&table, peer, own), Some(1001));
    }
}
