//! Finding and taking the jobs that wait for a slot.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tocsin_engine::{JobName, Runners};

use super::{CLAIMS, Claims, ReadyQueue, claim};
use crate::batch::{Batch, row};
use crate::driver::{Row, Value, params};
use crate::{NodeId, Result, Writer};

/// What a server or a worker passes over when it looks through a queue.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seeker<'a> {
    /// The jobs that need any of these.
    pub lacks: Runners,
    /// These jobs.
    pub but_for: Option<Holders>,
    /// The jobs whose names match none of these globs, which hold only a name's characters, `*` and `?`.
    pub allow: Option<&'a [String]>,
}

/// The jobs that hold a slot.
#[derive(Clone, Copy, Debug)]
pub enum Holders {
    /// On this server.
    On(NodeId),
    /// On any server.
    Anywhere,
}

impl Holders {
    /// Null unless the job is one of them. PostgreSQL would make a join of `EXISTS`.
    fn slot(self) -> &'static str {
        match self {
            Self::On(_) => {
                "(SELECT attempt FROM places WHERE places.job = job_states.name AND node = ?4 LIMIT 1)"
            }
            Self::Anywhere => {
                "(SELECT attempt FROM places WHERE places.job = job_states.name LIMIT 1)"
            }
        }
    }

    /// The parameter `?4` of [`slot`](Self::slot), if it has one.
    fn node(self) -> Option<NodeId> {
        match self {
            Self::On(node) => Some(node),
            Self::Anywhere => None,
        }
    }
}

/// A job that waits for a slot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WaitingJob {
    /// Its name.
    pub name: JobName,
    /// Its priority.
    pub priority: i32,
    /// When its next attempt fell due.
    pub since: Timestamp,
}

fn waiting_job(row: Row<'_>) -> Result<WaitingJob> {
    Ok(WaitingJob {
        name: row.parse(0)?,
        priority: row.number(1)?,
        since: row.time(2)?,
    })
}

/// The jobs in the queue of the pool `?1` and the labels `?2`, but for those that need what a server `lacks`.
fn in_queue(lacks: Runners) -> String {
    // Where the labels differ, a run of an earlier definition is next, and the caller must judge.
    let fits = match lacks.bits() {
        0 => String::new(),
        bits => format!(
            "AND (labels <> defined_labels OR EXISTS ( \
             SELECT 1 FROM jobs WHERE jobs.name = job_states.name AND (runners & {bits}) = 0))"
        ),
    };
    format!("WHERE pool = ?1 AND labels = ?2 AND ready_since IS NOT NULL {fits}")
}

impl Writer<'_> {
    /// Takes the first `limit` jobs in a queue that no other server holds, and that are not among those it `has`.
    pub fn claim_waiting(
        &mut self,
        queue: &ReadyQueue,
        seeker: Seeker<'_>,
        limit: usize,
        has: &BTreeMap<JobName, impl Sized>,
    ) -> Result<Claims> {
        let holds_none =
            (seeker.but_for).map_or_else(String::new, |it| format!("AND {} IS NULL", it.slot()));
        let node = seeker.but_for.and_then(Holders::node);
        let allow =
            (seeker.allow).map(|globs| self.matching(globs, 4 + usize::from(node.is_some())));
        let (is_allowed, globs) = allow.transpose()?.unzip();
        let is_allowed = is_allowed.unwrap_or_default();
        let which = &format!(
            "{} {is_allowed} {holds_none} ORDER BY priority DESC, ready_since LIMIT ?3",
            in_queue(seeker.lacks)
        );
        let pool = queue.pool.as_deref().unwrap_or_default();
        let labels = Value::json(&queue.labels)?;
        let mut look = |rows: usize| {
            let mut params = params![pool, labels.clone(), rows].to_vec();
            params.extend(node.map(|node| node.0.into()));
            params.extend(globs.clone());
            self.claim_free(which, &params, limit, |name| has.contains_key(name))
        };
        let (mut claims, found) = look(limit)?;
        // The rows of jobs that are already claimed are out of date, so look past any that were in the way.
        if found == limit && claims.len() < limit {
            (claims, _) = look(limit.saturating_add(has.len()))?;
        }
        self.with_runs(claims)
    }

    /// The condition that a job's name matches one of `globs`, and the value of its `parameter`.
    fn matching(&self, globs: &[String], parameter: usize) -> Result<(String, Value<'static>)> {
        if !self.is_shared() {
            let sql = format!(
                "AND EXISTS (SELECT 1 FROM json_each(?{parameter}) WHERE job_states.name GLOB value)"
            );
            return Ok((sql, serde_json::to_string(globs)?.into()));
        }
        let like = |glob: &String| glob.replace('_', "\\_").replace('*', "%").replace('?', "_");
        let patterns = globs.iter().map(|glob| Some(like(glob).into()));
        let sql = format!("AND name LIKE ANY (CAST(?{parameter} AS TEXT[]))");
        Ok((sql, Value::Texts(patterns.collect())))
    }

    /// The jobs in a queue that are `holders`, and whose priority is `above` some other. It takes none.
    pub fn waiting_holders(
        &mut self,
        queue: &ReadyQueue,
        lacks: Runners,
        holders: Holders,
        above: Option<i32>,
    ) -> Result<Vec<WaitingJob>> {
        let sql = format!(
            "SELECT name, priority, ready_since FROM job_states {} AND priority > ?3 AND {} IS NOT NULL",
            in_queue(lacks),
            holders.slot()
        );
        let pool = queue.pool.as_deref().unwrap_or_default();
        let above = above.map_or(i64::MIN, i64::from);
        let labels = Value::json(&queue.labels)?;
        let mut params = params![pool, labels, above].to_vec();
        params.extend(holders.node().map(|node| node.0.into()));
        self.all(&sql, &params, waiting_job)
    }

    /// The first `limit` jobs in a queue. It takes none.
    pub fn first_waiting(
        &mut self,
        queue: &ReadyQueue,
        lacks: Runners,
        limit: usize,
    ) -> Result<Vec<WaitingJob>> {
        let sql = format!(
            "SELECT name, priority, ready_since FROM job_states {} ORDER BY priority DESC, ready_since LIMIT ?3",
            in_queue(lacks)
        );
        let pool = queue.pool.as_deref().unwrap_or_default();
        let labels = Value::json(&queue.labels)?;
        self.all(&sql, params![pool, labels, limit], waiting_job)
    }

    /// Takes those of these jobs that no other server holds.
    pub fn claim_if_free<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a JobName>,
    ) -> Result<Claims> {
        static FREE: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("{CLAIMS} WHERE name = {name}")
        })
        .with("FOR UPDATE SKIP LOCKED");
        let mut claims = Claims::new();
        self.query_batch(&FREE, names.into_iter().map(|name| row![name]), |row| {
            claims.insert(row.parse(0)?, claim(row));
            Ok(())
        })?;
        self.with_runs(claims)
    }
}
