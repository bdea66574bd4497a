//! Values that are used up and dropped on a thread.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::{BEGINS_WITHIN, Share};

/// A value whose drop may hang, and is therefore left to a thread.
pub(crate) struct DroppedElsewhere<T: Send + 'static>(Share, Option<T>);

impl<T: Send + 'static> DroppedElsewhere<T> {
    pub(crate) fn new(share: Share, value: T) -> Self {
        Self(share, Some(value))
    }

    /// Gives the value to `work`, on a thread. `interrupted` counts only once that has had `grace`.
    pub(crate) async fn consume<R: Send + 'static, E>(
        mut self,
        work: impl FnOnce(T) -> R + Send + 'static,
        grace: Duration,
        interrupted: impl Future<Output = E>,
    ) -> Result<Result<R, String>, E> {
        let (share, (begin, begun)) = (self.0, oneshot::channel());
        // All of `self` moves, so work that is withdrawn still drops the value on a thread.
        let done = share.run(move || {
            let _ = begin.send(());
            self.take().map(work)
        });
        let interrupted = async {
            let _ = timeout(BEGINS_WITHIN, begun).await;
            sleep(grace).await;
            interrupted.await
        };
        tokio::select! {
            biased;
            done = done => Ok(done.and_then(|it| it.ok_or_else(|| "it has been used".into()))),
            cause = interrupted => Err(cause),
        }
    }

    fn take(&mut self) -> Option<T> {
        self.1.take()
    }
}

impl<T: Send + 'static> Drop for DroppedElsewhere<T> {
    fn drop(&mut self) {
        if let Some(value) = self.take() {
            self.0.detach(|| drop(value));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::{Arc, Barrier};

    use super::*;
    use crate::blocking::MOST_THREADS;

    #[tokio::test]
    async fn the_wait_for_a_thread_is_no_part_of_the_grace() {
        let (share, gate) = (
            Share::of("full", ()),
            Arc::new(Barrier::new(MOST_THREADS + 1)),
        );
        for gate in vec![gate.clone(); MOST_THREADS] {
            share.detach(move || _ = (gate.wait(), gate.wait()));
        }
        gate.wait();
        let value = DroppedElsewhere::new(share, ());
        let consumed = pin!(value.consume(drop, Duration::ZERO, async {}));
        let early = timeout(Duration::from_millis(20), consumed).await;
        gate.wait();
        assert!(early.is_err(), "{early:?}");
    }
}
