//! A TCP proxy between two loopback ports.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub enum Fault {
    #[default]
    None,
    /// Every connection is cut as soon as it is used.
    Outage,
    /// The next request that holds both texts reaches the server, and its reply is lost. Then the fault is over.
    LoseReply(&'static str, &'static str),
    /// Requests have the one text replaced by the other, which must be as long.
    Rewrite(&'static str, &'static str),
}

#[derive(Default)]
struct Shared {
    fault: Mutex<Fault>,
    sent: AtomicU64,
    /// The longest chain of answered requests in which each was sent after the one before it was answered.
    round_trips: AtomicU64,
}

/// It serves until the process ends.
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Adds `latency` to each round trip, half in each direction, without limiting the throughput.
    pub fn start(target: u16, latency: Duration) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) {
                    join(client, server, latency / 2, shared.clone());
                }
            }
        });
        proxy
    }

    pub fn set(&self, fault: Fault) {
        *self.shared.fault.lock().unwrap() = fault;
    }

    /// Whether no fault is set, or waiting to happen.
    pub fn is_sound(&self) -> bool {
        matches!(*self.shared.fault.lock().unwrap(), Fault::None)
    }

    /// How many round trips clients have waited for in a row. Requests that are under way together count once.
    pub fn round_trips(&self) -> u64 {
        self.shared.round_trips.load(Ordering::SeqCst)
    }

    /// How many bytes clients have sent.
    pub fn sent(&self) -> u64 {
        self.shared.sent.load(Ordering::Relaxed)
    }
}

fn join(client: TcpStream, server: TcpStream, delay: Duration, shared: Arc<Shared>) {
    let (client, server, is_doomed) = (Arc::new(client), Arc::new(server), Arc::new(Mutex::new(false)));
    let (doom, counts, place_in_chain) = (is_doomed.clone(), shared.clone(), Arc::new(AtomicU64::default()));
    let place = place_in_chain.clone();
    let inspect = move |request: &mut [u8]| {
        place.store(shared.round_trips.load(Ordering::SeqCst) + 1, Ordering::SeqCst);
        shared.sent.fetch_add(request.len() as u64, Ordering::Relaxed);
        let mut fault = shared.fault.lock().unwrap();
        match *fault {
            Fault::Outage => return false,
            Fault::LoseReply(one, other) if find(request, one).and(find(request, other)).is_some() => {
                (*doom.lock().unwrap(), *fault) = (true, Fault::None);
            }
            Fault::Rewrite(from, to) => {
                if let Some(start) = find(request, from) {
                    request[start..][..to.len()].copy_from_slice(to.as_bytes());
                }
            }
            _ => {}
        }
        true
    };
    let count = move || {
        counts.round_trips.fetch_max(place_in_chain.load(Ordering::SeqCst), Ordering::SeqCst);
    };
    pump(client.clone(), server.clone(), delay, inspect, || {});
    pump(server, client, delay, move |_| !*is_doomed.lock().unwrap(), count);
}

/// Copies one direction, for as long as `pass` allows.
fn pump(
    from: Arc<TcpStream>,
    to: Arc<TcpStream>,
    delay: Duration,
    pass: impl Fn(&mut [u8]) -> bool + Send + 'static,
    before_delivery: impl Fn() + Send + 'static,
) {
    let (sender, receiver) = mpsc::channel::<(Instant, Vec<u8>)>();
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = (&*from).read(&mut buffer) {
            let chunk = &mut buffer[..length];
            if !pass(chunk) || sender.send((Instant::now() + delay, chunk.to_vec())).is_err() {
                break;
            }
        }
        let _ = from.shutdown(Shutdown::Both);
    });
    thread::spawn(move || {
        for (due, chunk) in receiver {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            before_delivery();
            if (&*to).write_all(&chunk).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}
