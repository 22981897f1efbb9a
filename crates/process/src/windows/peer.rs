//! Keeps the machine's other users away from a port on loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use tokio::net::TcpStream;
use windows_sys::Win32::Foundation::{ERROR_INSUFFICIENT_BUFFER, NO_ERROR};
use windows_sys::Win32::NetworkManagement::IpHelper::{GetExtendedTcpTable, TCP_TABLE_OWNER_PID_CONNECTIONS};
use windows_sys::Win32::Security::{EqualSid, GetTokenInformation, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::Threading::{OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION};

const IPV4: u32 = 2;
const ESTABLISHED: u32 = 5;

/// Whether the other end belongs to this user.
pub async fn is_trusted(connection: &TcpStream) -> bool {
    let (Ok(peer), Ok(own)) = (connection.peer_addr(), connection.local_addr()) else { return false };
    let is_trusted = holder(peer, own).and_then(is_this_users) == Some(true);
    if !is_trusted {
        tracing::info!("refused a connection that is not known to be this user's");
    }
    is_trusted
}

/// The pid at the other end. The table is a count, and then six words for each connection.
fn holder(peer: SocketAddr, own: SocketAddr) -> Option<u32> {
    let mut table = vec![0u32; 4096];
    loop {
        let (start, mut size) = (table.as_mut_ptr().cast(), u32::try_from(size_of_val(&*table)).ok()?);
        // SAFETY: `start` points to `size` bytes.
        match unsafe { GetExtendedTcpTable(start, &mut size, 0, IPV4, TCP_TABLE_OWNER_PID_CONNECTIONS, 0) } {
            NO_ERROR => break,
            ERROR_INSUFFICIENT_BUFFER => table.resize(size as usize, 0),
            _ => return None,
        }
    }
    let address =
        |host: u32, port: u32| (Ipv4Addr::from(u32::from_be(host)), u16::from_be(port as u16)).into();
    table[1..].as_chunks().0.iter().take(table[0] as usize).find_map(|row| {
        let [ESTABLISHED, from, from_port, to, to_port, pid] = *row else { return None };
        ((peer, own) == (address(from, from_port), address(to, to_port))).then_some(pid)
    })
}

fn is_this_users(pid: u32) -> Option<bool> {
    let (theirs, ours) = (user_of(pid)?, user_of(std::process::id())?);
    // SAFETY: each points into its own buffer, which is still there.
    Some(unsafe { EqualSid(theirs[0].User.Sid, ours[0].User.Sid) } != 0)
}

/// The first element is the answer, and the others are room for the user's id, of at most 68 bytes.
fn user_of(pid: u32) -> Option<Vec<TOKEN_USER>> {
    let process = super::open_process(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    let (mut token, mut answer) = (null_mut(), vec![TOKEN_USER::default(); 16]);
    let (start, mut size) = (answer.as_mut_ptr().cast(), size_of_val(&*answer) as u32);
    // SAFETY: a token that was opened is ours to close, and `start` points to `size` bytes.
    unsafe {
        let is_open = OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token) != 0;
        let token = is_open.then(|| OwnedHandle::from_raw_handle(token))?;
        (GetTokenInformation(token.as_raw_handle(), TokenUser, start, size, &mut size) != 0).then_some(answer)
    }
}
