//! The providers that are started before their run, while its state is decrypted.

use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use plumb_core::{Diagnostic, Package};
use plumb_engine::{Event, Events};
use tokio_util::task::AbortOnDropHandle;

use super::launch::Opened;

/// One that no run takes is ended when this is dropped.
#[derive(Default)]
pub struct Expected(Mutex<Vec<Waiting>>);

struct Waiting {
    package: Package,
    opening: AbortOnDropHandle<Result<Opened, Diagnostic>>,
    relay: Arc<Relay>,
}

/// Holds back what a provider says until its run knows the state's secrets, and so can mask them.
struct Relay {
    held: Mutex<Option<Vec<Event>>>,
    events: Events,
}

impl Relay {
    fn pass(&self, event: Event) {
        match &mut *self.held.lock() {
            Some(held) => held.push(event),
            None => self.events.emit(event),
        }
    }

    fn release(&self) {
        let mut held = self.held.lock();
        held.take().into_iter().flatten().for_each(|event| self.events.emit(event));
    }
}

impl Expected {
    pub fn add<F>(&self, package: &Package, events: &Events, open: impl FnOnce(Events) -> F)
    where
        F: Future<Output = Result<Opened, Diagnostic>> + Send + 'static,
    {
        let relay = Arc::new(Relay { held: Mutex::new(Some(Vec::new())), events: events.clone() });
        let inlet = relay.clone();
        let mut open = Box::pin(open(Events::new(move |event| inlet.pass(event))));
        // This goes as far as to start the process, which would else wait for a core behind the caller's next work.
        let early = open.as_mut().now_or_never();
        let rest = tokio::spawn(async { if let Some(opened) = early { opened } else { open.await } });
        self.0.lock().push(Waiting {
            package: package.clone(),
            opening: AbortOnDropHandle::new(rest),
            relay,
        });
    }

    pub async fn take(&self, package: &Package) -> Option<Result<Opened, Diagnostic>> {
        let waiting = self.0.lock().extract_if(.., |waiting| waiting.package == *package).next()?;
        waiting.relay.release();
        waiting.opening.await.ok()
    }
}
