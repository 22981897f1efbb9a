//! Sends a run's events to the Automation API, for `--event-log tcp://ADDRESS`.

use plumb_core::Diagnostic;
use plumb_proto::EventRequest;
use plumb_proto::events_client::EventsClient;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use crate::{codes, wire};

pub struct EventStream {
    queue: mpsc::UnboundedSender<EventRequest>,
    delivery: JoinHandle<Result<(), Status>>,
}

impl EventStream {
    /// `address` is `host:port`. A server that cannot be reached shows in [`Self::finish`].
    pub async fn connect(address: &str) -> Result<Self, Diagnostic> {
        let mut client = EventsClient::new(wire::channel(address)?);
        let (queue, events) = mpsc::unbounded_channel();
        let deliver =
            async move { client.stream_events(UnboundedReceiverStream::new(events)).await.map(drop) };
        Ok(Self { queue, delivery: tokio::spawn(deliver) })
    }

    /// Queues one event, as JSON text. It never blocks.
    pub fn send(&self, event: String) {
        // If the listener has gone, the run must still go on.
        self.queue.send(EventRequest { event }).ok();
    }

    /// Waits until the listener has all events.
    pub async fn finish(self) -> Result<(), Diagnostic> {
        drop(self.queue);
        self.delivery.await.unwrap_or(Ok(())).map_err(|status| {
            Diagnostic::warning(
                codes::AUTOMATION_UNREACHABLE,
                format!("events could not be delivered: {}", status.message()),
            )
            .remedy("keep the listener that --event-log names running until the operation ends")
        })
    }
}
