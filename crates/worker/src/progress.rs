//! Passing on an attempt's progress, at a cost that does not grow with how often it is reported.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tocsin_engine::{AttemptId, AttemptProgress};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::Source;

/// An attempt that ends sooner than this stores its progress with its result.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

const PAUSE: Duration = Duration::from_secs(1);

/// Takes one attempt's progress. Clones share it.
#[derive(Clone, Default)]
pub struct Reporter(watch::Sender<Option<AttemptProgress>>);

impl Reporter {
    /// Replaces the progress, without waiting.
    pub fn report(&self, progress: AttemptProgress) {
        self.0.send_if_modified(|latest| {
            let is_news = latest.as_ref() != Some(&progress);
            *latest = Some(progress);
            is_news
        });
    }

    pub(crate) fn latest(&self) -> Option<Box<AttemptProgress>> {
        self.0.borrow().clone().map(Box::new)
    }

    /// Keeps the attempt's record up to date. A slow source is asked less often.
    pub(crate) async fn record(&self, source: &dyn Source, id: &AttemptId) -> Infallible {
        let (mut news, mut number, mut pause) = (self.0.subscribe(), 0, FIRST_PAUSE);
        if news.borrow().is_some() {
            news.mark_changed();
        }
        while news.changed().await.is_ok() {
            sleep(std::mem::replace(&mut pause, PAUSE)).await;
            number += 1;
            let latest = news.borrow_and_update().clone();
            if let Some(progress) = latest
                && source.progress(id, number, &progress).await.is_err()
            {
                news.mark_changed();
            }
        }
        pending().await
    }
}
