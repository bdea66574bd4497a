//! Reading a run's output, as far as it goes or as it is written.

use tocsin_engine::{AttemptId, Run, RunId};
use tocsin_store::Reader;

use super::{runs, words};
use crate::problem::{Problem, Result};
use crate::service::Service;

/// A place in a run's output. It reads the store alone, so any server can follow any run.
#[derive(Clone)]
pub(crate) struct LogReader {
    at: AttemptId,
    offset: u64,
    is_one_attempt: bool,
    follows: bool,
}

/// What a reader found, and what to do next.
pub(crate) struct Piece {
    pub(crate) bytes: Vec<u8>,
    /// Unset at the end.
    pub(crate) rest: Option<LogReader>,
    /// More is in the store already.
    pub(crate) is_behind: bool,
}

impl LogReader {
    /// Reads one attempt, or all in order.
    pub(crate) async fn open(
        service: &Service,
        id: RunId,
        attempt: Option<u32>,
        follows: bool,
    ) -> Result<Self> {
        let run = runs::get(service, id).await?;
        let may_come = follows && !run.state().is_finished();
        if let Some(number) =
            attempt.filter(|&number| number as usize > run.attempts.len() && !may_come)
        {
            let made = words::count(run.attempts.len() as u64, "attempt");
            return Err(Problem::not_found(format!(
                "run {} has no attempt {number}: it has made {made}",
                run.id
            )));
        }
        Ok(Self {
            at: AttemptId {
                run: run.id,
                number: attempt.unwrap_or(1),
            },
            offset: 0,
            is_one_attempt: attempt.is_some(),
            follows,
        })
    }

    /// Reads what is new in one attempt.
    pub(crate) async fn read(self, service: &Service) -> Result<Piece> {
        service.read(move |db| self.read_from(db)).await
    }

    fn read_from(mut self, db: &mut Reader<'_>) -> Result<Piece> {
        // The record is read first: all of an attempt's output is stored before its ending is.
        let run = runs::require(db, &self.at.run)?;
        let mut bytes = Vec::new();
        for chunk in db.log(&self.at, self.offset)? {
            if chunk.offset > self.offset {
                let missing = words::count(chunk.offset - self.offset, "byte");
                bytes.extend(format!("\n[{missing} left out]\n").as_bytes());
            }
            self.offset = chunk.end();
            bytes.extend(chunk.bytes);
        }
        let is_behind = !self.is_one_attempt && (self.at.number as usize) < run.attempts.len();
        if is_behind {
            (self.at.number, self.offset) = (self.at.number + 1, 0);
        }
        let goes_on = is_behind || (self.follows && !self.is_complete(&run));
        Ok(Piece {
            bytes,
            rest: goes_on.then_some(self),
            is_behind,
        })
    }

    fn is_complete(&self, run: &Run) -> bool {
        let attempt = run
            .attempts
            .get((self.at.number as usize).saturating_sub(1));
        run.state().is_finished()
            || (self.is_one_attempt && attempt.is_some_and(|attempt| attempt.outcome.is_some()))
    }
}
