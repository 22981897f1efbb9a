//! A socket whose small writes leave together.
//!
//! HTTP/2 writes the head, the body and the end of each message apart, and each write wakes the other process. With many
//! calls in flight, that costs both sides more than the calls themselves.

use std::io;

use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpStream;

const BUFFER: usize = 64 << 10;

/// Stands for `socket`, which is closed once this is dropped and all that was written has been sent.
pub fn batched(mut socket: TcpStream) -> DuplexStream {
    let (near, far) = tokio::io::duplex(BUFFER);
    tokio::spawn(async move {
        let ((from_socket, to_socket), (outgoing, mut incoming)) = (socket.split(), tokio::io::split(far));
        let receive = async {
            // A broken socket ends the input, as a closed one does.
            let _ =
                tokio::io::copy_buf(&mut BufReader::with_capacity(BUFFER, from_socket), &mut incoming).await;
            let _ = incoming.shutdown().await;
            std::future::pending().await
        };
        tokio::select! {
            _ = send(outgoing, to_socket) => {}
            () = receive => {}
        }
    });
    near
}

async fn send(mut outgoing: impl AsyncRead + Unpin, mut socket: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut batch = Vec::with_capacity(BUFFER);
    while outgoing.read_buf(&mut batch).await? > 0 {
        // The tasks that are ready write their parts first. Nothing waits for one that is not.
        tokio::task::yield_now().await;
        outgoing.read_buf(&mut batch).now_or_never().transpose()?;
        socket.write_all(&batch).await?;
        batch.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    async fn pair() -> (DuplexStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (batched(own), listener.accept().await.unwrap().0)
    }

    async fn pass(mut from: impl AsyncWrite + Unpin, mut to: impl AsyncRead + Unpin) {
        let (sent, mut received) = (Vec::from_iter((0..100 * BUFFER).map(|at| (at % 251) as u8)), Vec::new());
        let write = async {
            for part in sent.chunks(999) {
                from.write_all(part).await.unwrap();
            }
            drop(from);
        };
        tokio::join!(write, to.read_to_end(&mut received)).1.unwrap();
        assert!(sent == received);
    }

    #[tokio::test]
    async fn all_that_one_end_writes_before_it_closes_reaches_the_other() {
        let (own, peer) = pair().await;
        pass(own, peer).await;
        let (own, peer) = pair().await;
        pass(peer, own).await;
    }
}
