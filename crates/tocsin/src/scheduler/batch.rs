//! A request for many runs.

use tocsin_api::NewRuns;

use super::trigger::check_key;
use crate::{Error, Trigger};

/// Up to 1,000 [`Trigger`]s of one job, for [`Scheduler::queue_all`](crate::Scheduler::queue_all).
///
/// Together they have at most 1 MiB of JSON. None may be forced, name an occurrence, or have a key of its own.
///
/// ```
/// use tocsin::{Batch, Trigger};
///
/// let invoices = (1..=500).map(|customer| Trigger::new("invoice").payload(customer));
/// let batch = Batch::new(invoices).idempotency_key("march");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Batch {
    triggers: Vec<Trigger>,
    key: Option<String>,
}

impl Batch {
    /// The runs, in the order of their ids.
    pub fn new(triggers: impl IntoIterator<Item = Trigger>) -> Self {
        Self {
            triggers: triggers.into_iter().collect(),
            key: None,
        }
    }

    /// Makes it safe to repeat, as [`Trigger::idempotency_key`] does for one run.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Its job, unless it is empty.
    pub(crate) fn job(&self) -> Option<&str> {
        self.triggers.first().map(|it| it.job.as_str())
    }

    /// The request as the service takes it, and its key.
    pub(crate) fn parts(&self) -> Result<(NewRuns, Option<String>), Error> {
        check_key(self.key.as_deref())?;
        let job = self.job().unwrap_or_default();
        let runs = self.triggers.iter().enumerate().map(|(index, trigger)| {
            let cause = match trigger.parts() {
                Ok(_) if trigger.job != job => {
                    format!(
                        "expected a run of {job:?}, like the first, found one of {:?}",
                        trigger.job
                    )
                }
                Ok((run, None)) => return Ok(run),
                Ok(_) => "expected the idempotency key on the batch, and not on a run".into(),
                Err(error) => error.to_string(),
            };
            Err(Error::invalid(format!("runs/{index}: {cause}")))
        });
        let runs = runs.collect::<Result<_, _>>()?;
        Ok((NewRuns { runs }, self.key.clone()))
    }
}
