//! The attempts that workers have been given, and whose results have not come.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::workers::WorkerId;
use tocsin_engine::{AttemptId, StepName};

use crate::batch::{Batch, row};
use crate::driver::{Row, Value, params};
use crate::slots::attempt;
use crate::{NodeId, Reader, Result, Writer};

/// An attempt that a worker has yet to report the end of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerClaim {
    /// What the worker calls it.
    pub number: u64,
    /// Its id, under its job's present name.
    pub attempt: AttemptId,
    /// In a workflow, its step and its item.
    pub task: Option<(StepName, u32)>,
    /// Whether it still holds its slot.
    pub state: ClaimState,
    /// When it was given.
    pub given_at: Timestamp,
    /// When the worker says that it began.
    pub began_at: Option<Timestamp>,
    /// It is lost this long after the worker's last contact.
    pub allowance: Duration,
    /// Whether that grows with the time that it has run.
    pub grows: bool,
    /// How much of its log is kept.
    pub log_bytes: u64,
    /// Where the output that has come ends, by the worker's count.
    pub log_taken: u64,
    /// Where its stored log ends. Masking changes the length.
    pub log_end: u64,
    /// The number of its last checkpoint.
    pub checkpoint: u64,
}

/// Whether a worker's attempt still holds its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimState {
    /// It does.
    Running,
    /// It does, and has been asked to stop.
    Cancelled,
    /// It has been marked lost. Its log and its result are still taken.
    Lost {
        /// When.
        at: Timestamp,
        /// Whether the worker has polled since.
        is_told: bool,
    },
}

impl WorkerClaim {
    /// An allowance of this length or more never ends.
    pub const FOREVER: Duration = Duration::from_hours(100 * 365 * 24);

    /// Whether it has been marked lost.
    pub fn is_lost(&self) -> bool {
        matches!(self.state, ClaimState::Lost { .. })
    }

    fn changing_columns(&self, worker: NodeId) -> [Value<'_>; 9] {
        let (lost_at, is_told) = match self.state {
            ClaimState::Lost { at, is_told } => (Some(at), is_told),
            ClaimState::Running | ClaimState::Cancelled => (None, false),
        };
        row![
            worker.0,
            self.number,
            lost_at,
            is_told,
            self.began_at,
            millis(self.allowance),
            self.log_taken,
            self.log_end,
            self.checkpoint
        ]
    }
}

/// How long a worker that holds slots has been silent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Silence {
    /// The hash of its token.
    pub token: String,
    /// The id that it gave itself.
    pub own_id: WorkerId,
    /// Its last contact.
    pub contact_at: Timestamp,
    /// The shortest among its attempts.
    pub allowance: Duration,
}

fn millis(length: Duration) -> i64 {
    length.as_millis().try_into().unwrap_or(i64::MAX)
}

fn claim(row: Row<'_>) -> Result<WorkerClaim> {
    let is_set =
        |column| Ok::<_, crate::Error>(row.optional(column, Row::number::<i64>)? == Some(1));
    let state = match row.optional(6, Row::time)? {
        Some(at) => ClaimState::Lost {
            at,
            is_told: is_set(7)?,
        },
        None if is_set(16)? => ClaimState::Cancelled,
        None => ClaimState::Running,
    };
    Ok(WorkerClaim {
        attempt: attempt(row)?,
        number: row.number(3)?,
        task: row.optional(4, Row::parse)?.zip(Some(row.number(5)?)),
        state,
        given_at: row.time(8)?,
        began_at: row.optional(9, Row::time)?,
        allowance: Duration::from_millis(row.number(10)?),
        grows: is_set(11)?,
        log_bytes: row.number(12)?,
        log_taken: row.number(13)?,
        log_end: row.number(14)?,
        checkpoint: row.number(15)?,
    })
}

impl Reader<'_> {
    /// A worker's claims, by number.
    pub fn worker_claims(&mut self, worker: NodeId) -> Result<Vec<WorkerClaim>> {
        let sql = "SELECT job, run, attempt, number, step, item, lost_at, told, given_at, began_at, allowance, grows, \
                log_bytes, log_taken, log_end, checkpoint, \
                (SELECT stop_asked FROM places WHERE places.job = worker_claims.job \
                    AND places.run = worker_claims.run AND places.attempt = worker_claims.attempt) \
            FROM worker_claims WHERE worker = ?1 ORDER BY number";
        self.all(sql, params![worker.0], claim)
    }

    /// What a worker was told when it was given the attempt of this `number`.
    pub fn worker_start(&mut self, worker: NodeId, number: u64) -> Result<Option<String>> {
        let sql = "SELECT start FROM worker_claims WHERE worker = ?1 AND number = ?2";
        self.first(sql, params![worker.0, number], |row| row.parse(0))
    }

    /// That of each worker with an attempt that has not been marked lost.
    pub fn silences(&mut self) -> Result<Vec<Silence>> {
        let sql = "SELECT token, own_id, contact_at, \
                (SELECT min(allowance) FROM worker_claims WHERE worker = workers.id AND lost_at IS NULL) \
            FROM workers WHERE has_left = 0";
        let rows = self.all(sql, params![], |row| {
            let Some(allowance) = row.optional(3, Row::number)? else {
                return Ok(None);
            };
            Ok(Some(Silence {
                token: row.parse(0)?,
                own_id: row.parse(1)?,
                contact_at: row.time(2)?,
                allowance: Duration::from_millis(allowance),
            }))
        })?;
        Ok(rows.into_iter().flatten().collect())
    }
}

impl Writer<'_> {
    /// Stores new claims, each with the text for [`worker_start`](Reader::worker_start).
    pub fn add_worker_claims<'a>(
        &mut self,
        claims: impl IntoIterator<Item = (NodeId, &'a WorkerClaim, &'a str)>,
    ) -> Result<()> {
        static ADD: Batch<12> = Batch::insert(
            "worker_claims",
            "worker BIGINT, number BIGINT, job TEXT, run BIGINT, attempt BIGINT, step TEXT, item BIGINT, \
             given_at BIGINT, allowance BIGINT, grows BIGINT, log_bytes BIGINT, start TEXT",
        );
        let rows = claims.into_iter().map(|(worker, claim, start)| {
            row![
                worker.0,
                claim.number,
                &claim.attempt.run.job,
                claim.attempt.run.number,
                claim.attempt.number,
                claim.task.as_ref().map(|task| task.0.as_str()),
                claim.task.as_ref().map_or(0, |task| task.1),
                claim.given_at,
                millis(claim.allowance),
                claim.grows,
                claim.log_bytes,
                start
            ]
        });
        self.execute_batch(&ADD, rows).map(drop)
    }

    /// Stores what has changed in these claims.
    pub fn save_worker_claims<'a>(
        &mut self,
        claims: impl IntoIterator<Item = (NodeId, &'a WorkerClaim)>,
    ) -> Result<()> {
        static SAVE: Batch<9> = Batch::update(
            "worker_claims",
            2,
            "worker BIGINT, number BIGINT, lost_at BIGINT, told BIGINT, began_at BIGINT, allowance BIGINT, \
             log_taken BIGINT, log_end BIGINT, checkpoint BIGINT",
        );
        let rows = (claims.into_iter()).map(|(worker, claim)| claim.changing_columns(worker));
        self.execute_batch(&SAVE, rows).map(drop)
    }

    /// Gives the allowance `to` to the claims of revoked tokens that have `from` or more. Says whether there were any.
    pub fn shorten_revoked_claims(&mut self, from: Duration, to: Duration) -> Result<bool> {
        let sql = "UPDATE worker_claims SET allowance = ?2 WHERE allowance >= ?1 \
            AND (SELECT (SELECT name FROM tokens WHERE hash = workers.token) FROM workers WHERE id = worker) IS NULL";
        Ok(self.execute(sql, params![millis(from), millis(to)])? > 0)
    }

    /// Deletes the claims of these workers and numbers.
    pub fn drop_worker_claims(
        &mut self,
        claims: impl IntoIterator<Item = (NodeId, u64)>,
    ) -> Result<()> {
        static DROP: Batch<2> = Batch::delete("worker_claims", "worker BIGINT, number BIGINT");
        let rows = (claims.into_iter()).map(|(worker, number)| row![worker.0, number]);
        self.execute_batch(&DROP, rows).map(drop)
    }
}
