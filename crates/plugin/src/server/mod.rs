//! The gRPC server that a program or a plugin talks to. Each gets its own, so that Plumb knows who speaks.

mod callbacks;
mod log;
mod monitor;
mod progress;
mod requests;
mod views;

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use plumb_core::Diagnostic;
use plumb_engine::{Events, Monitor};
use plumb_proto::MAX_MESSAGE;
use plumb_proto::engine_server::EngineServer;
use plumb_proto::resource_monitor_server::ResourceMonitorServer;
use plumb_proto::resource_status_server::ResourceStatusServer;
use tokio::net::TcpStream;
use tokio_stream::StreamExt;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::transport::server::TcpIncoming;

pub use self::log::Log;
use self::monitor::MonitorService;
pub use self::progress::Progress;
pub use self::requests::decode_package;
pub use self::views::Views;
use crate::{codes, wire};

/// Who is at the other end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    /// Only the program may say that the run has no more resources.
    Program,
    Plugin,
}

/// Serves until it is dropped.
pub struct Server {
    pub address: String,
    pub log: Arc<Log>,
    pub views: Arc<Views>,
    log_only: OnceLock<Box<Server>>,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl Server {
    /// Serves the monitor, logging and health. `root` is the project's folder.
    pub fn for_monitor(log: Arc<Log>, monitor: Arc<dyn Monitor>, root: &Path) -> Result<Self, Diagnostic> {
        let stop = CancellationToken::new();
        let service = MonitorService::new(monitor, log.clone(), root, stop.clone());
        Self::serve(log, Some(service), stop)
    }

    /// Serves only logging, views and health.
    pub fn for_log(log: Log) -> Result<Self, Diagnostic> {
        Self::serve(Arc::new(log), None, CancellationToken::new())
    }

    /// [`Self::for_log`] for a plugin that belongs to no stack.
    pub fn for_events(events: &Events) -> Result<Self, Diagnostic> {
        Self::for_log(Log::new(Peer::Plugin, events))
    }

    fn serve(
        log: Arc<Log>,
        monitor: Option<MonitorService>,
        stop: CancellationToken,
    ) -> Result<Self, Diagnostic> {
        let cannot_listen = |error| {
            Diagnostic::error(codes::PLUGIN_START_FAILED, format!("cannot listen on 127.0.0.1: {error}"))
                .remedy("let Plumb open a port on the loopback interface")
        };
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()).map_err(cannot_listen)?;
        let address = incoming.local_addr().map_err(cannot_listen)?.to_string();
        let monitor =
            monitor.map(|service| ResourceMonitorServer::new(service).max_decoding_message_size(MAX_MESSAGE));
        let admit = async |connection: std::io::Result<TcpStream>| match &connection {
            Ok(stream) if !plumb_process::peer::is_trusted(stream).await => None,
            _ => Some(connection.map(wire::socket::batched)),
        };
        let admitted = incoming.with_nodelay(Some(true)).then(admit).filter_map(|connection| connection);
        let views = Arc::<Views>::default();
        let serving = tonic::transport::Server::builder()
            .initial_stream_window_size(wire::WINDOW)
            .initial_connection_window_size(wire::WINDOW)
            .add_service(tonic_health::server::health_reporter().1)
            .add_service(EngineServer::from_arc(log.clone()).max_decoding_message_size(MAX_MESSAGE))
            .add_service(ResourceStatusServer::from_arc(views.clone()).max_decoding_message_size(MAX_MESSAGE))
            .add_optional_service(monitor)
            .serve_with_incoming(admitted);
        // Connections end with their peers, which may still log while they are being stopped.
        tokio::spawn(stop.clone().run_until_cancelled_owned(serving));
        Ok(Self {
            address,
            log,
            views,
            log_only: OnceLock::new(),
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        })
    }

    /// An address that serves the same log and no monitor, for a command line.
    pub fn log_address(&self) -> Result<&str, Diagnostic> {
        let server = Self::serve(self.log.clone(), None, CancellationToken::new())?;
        Ok(&self.log_only.get_or_init(|| Box::new(server)).address)
    }

    /// Fails the requests that are waiting, and all later ones, so that the peer can end.
    pub fn refuse_requests(&self) {
        self.stop.cancel();
    }
}
