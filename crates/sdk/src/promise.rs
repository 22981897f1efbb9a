//! Results that arrive later.

use tokio::sync::SetOnce;

use crate::context::context;
use crate::error::Failed;

/// A shared result. It is never freed, which is what lets outputs and resources be `Copy`: a program
/// needs nearly all of them until it ends.
pub(crate) struct Promise<T: 'static>(&'static SetOnce<Result<T, Failed>>);

impl<T> Clone for Promise<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Promise<T> {}

impl<T> Promise<T> {
    pub fn ready(value: T) -> Self {
        Self(Box::leak(Box::new(SetOnce::new_with(Some(Ok(value))))))
    }

    /// Starts work that the program will not end without.
    pub fn spawn(work: impl Future<Output = Result<T, Failed>> + 'static) -> Self {
        let promise = Self(Box::leak(Box::new(SetOnce::new())));
        context().spawn(Box::pin(async move {
            // This is the only writer, so the cell is empty.
            let _ = promise.0.set(work.await);
        }));
        promise
    }

    pub async fn get(self) -> Result<&'static T, Failed> {
        self.0.wait().await.as_ref().map_err(|failed| *failed)
    }
}
