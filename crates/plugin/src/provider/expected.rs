//! The providers that are started before their run, while its state is decrypted.

use futures::FutureExt;
use parking_lot::Mutex;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use tokio_util::task::AbortOnDropHandle;

use super::launch::Opened;

/// One that no run takes is ended when this is dropped.
#[derive(Default)]
pub struct Expected(Mutex<Vec<Waiting>>);

struct Waiting {
    package: Package,
    opening: AbortOnDropHandle<Result<Opened, Diagnostic>>,
    /// Held until its run knows the state's secrets, and so can mask them.
    said: Events,
}

impl Expected {
    pub fn add<F>(&self, package: &Package, events: &Events, open: impl FnOnce(Events) -> F)
    where
        F: Future<Output = Result<Opened, Diagnostic>> + Send + 'static,
    {
        let events = events.clone();
        let said = Events::new(move |event| events.emit(event));
        said.hold();
        let mut open = Box::pin(open(said.clone()));
        // This goes as far as to start the process, which would else wait for a core behind the caller's next work.
        let early = open.as_mut().now_or_never();
        let rest = tokio::spawn(async { if let Some(opened) = early { opened } else { open.await } });
        self.0.lock().push(Waiting { package: package.clone(), opening: AbortOnDropHandle::new(rest), said });
    }

    pub async fn take(&self, package: &Package) -> Option<Result<Opened, Diagnostic>> {
        let waiting = self.0.lock().extract_if(.., |waiting| waiting.package == *package).next()?;
        waiting.said.release();
        waiting.opening.await.ok()
    }
}
