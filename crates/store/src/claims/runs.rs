//! The unfinished runs that come with a claim. However many a job has, they are few.

use std::collections::btree_map::Entry;

use tocsin_engine::{JobName, JobState, Lane, Queue, Run, RunGroup, RunId};

use super::{Claim, ClaimVersion, Claims, StoredRun};
use crate::batch::{Batch, row};
use crate::checkpoints::ANY_CHECKPOINT;
use crate::driver::{Row, Value, params};
use crate::runs::{LAST_GROUP, PRIORITISED, RUN, lane_of_group, run};
use crate::{Reader, Result};

/// With more runs than this outside its groups, a job has a queue that its claim cannot bring whole.
const LONG_QUEUE: usize = 5 * Queue::HEAD;

fn claimed_run(row: Row<'_>) -> Result<(Run, StoredRun)> {
    let run = run(row)?;
    let stored = StoredRun {
        definition: run.notes.definition.clone(),
        revision: row.optional(2, Row::number)?,
        has_checkpoints: row.optional(5, Row::number::<i64>)?.is_some(),
    };
    Ok((run, stored))
}

fn select(job: &str, which: &str) -> String {
    format!("SELECT {RUN}, job, {ANY_CHECKPOINT} FROM runs WHERE job = {job} AND {which}")
}

fn head_of_group([job, lane]: [String; 2], order: &str) -> String {
    // These queries also find the runs that have a priority.
    const { assert!(RunGroup::HEAD == Queue::HEAD) };
    let most = RunGroup::HEAD;
    let which =
        format!("lane = {lane} AND {order} IS NOT NULL ORDER BY {order}, number LIMIT {most}");
    select(&job, &which)
}

fn readable(claims: &Claims) -> impl Iterator<Item = (&JobName, &Claim)> {
    (claims.iter()).filter_map(|(name, claim)| Some((name, claim.as_ref().ok()?)))
}

impl Reader<'_> {
    /// The unfinished runs that a claim of the job would bring, without taking it.
    pub fn unfinished_runs(&mut self, name: &JobName, state: &JobState) -> Result<Vec<Run>> {
        let claim = Claim {
            revision: 0,
            claim_version: ClaimVersion::default(),
            state: state.clone(),
            runs: Vec::new(),
        };
        let mut claims = self.with_runs([(name.clone(), Ok(claim))].into())?;
        let claim = claims.remove(name).transpose()?;
        self.whole(claim.map(|claim| claim.runs).unwrap_or_default())
    }

    /// These runs as a claim would bring them, but for any that cannot be read.
    pub fn named_runs<'a>(&mut self, ids: impl IntoIterator<Item = &'a RunId>) -> Result<Vec<Run>> {
        static NAMED: Batch<2> = Batch::query("job TEXT, number BIGINT", |[job, number]| {
            format!("SELECT {RUN} FROM runs WHERE job = {job} AND number = {number}")
        });
        let mut runs = Vec::new();
        let ids = ids.into_iter().map(|id| row![&id.job, id.number]);
        self.query_batch(&NAMED, ids, |row| {
            runs.extend(run(row));
            Ok(())
        })?;
        Ok(runs)
    }

    /// Does [`named_runs`](Self::named_runs) for a whole group.
    pub fn runs_of_group(&mut self, job: &JobName, group: RunGroup) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {RUN} FROM runs WHERE job = ?1 AND lane = ?2 ORDER BY scheduled_at, number"
        );
        let runs = self.all(&sql, params![job, lane_of_group(group)], |row| Ok(run(row)))?;
        Ok(runs.into_iter().flatten().collect())
    }

    /// Up to `most` more runs of a claimed job's queue, after the first `loaded`.
    pub fn runs_behind(
        &mut self,
        job: &JobName,
        claim_version: &mut ClaimVersion,
        (queue, loaded): (Queue, usize),
        most: usize,
    ) -> Result<Vec<Run>> {
        let (lane, order) = match queue {
            Queue::Delayed => (PRIORITISED, "rank_deadline"),
            Queue::Prioritised => (PRIORITISED, "rank_at"),
            Queue::Lane(lane) => (lane as i64, "scheduled_at"),
        };
        // With `=`, PostgreSQL could read all the job's runs in order of time.
        let which = format!(
            "lane BETWEEN ?2 AND ?2 AND {order} IS NOT NULL ORDER BY lane, {order}, number LIMIT ?3 OFFSET ?4"
        );
        let params = params![job, lane, most, loaded];
        let found = self.all(&select("?1", &which), params, claimed_run)?;
        let runs = found.into_iter().map(|(run, stored)| {
            claim_version.unfinished.insert(run.id.number, stored);
            run
        });
        Ok(runs.collect())
    }

    /// Adds the active runs that are in no group, and the head of each queue and group.
    pub(super) fn with_runs(&mut self, mut claims: Claims) -> Result<Claims> {
        static IN_LANES: Batch<4> = Batch::query(
            "job TEXT, from_lane BIGINT, to_lane BIGINT, most BIGINT",
            |[job, from, to, most]| {
                let which = format!(
                    "lane BETWEEN {from} AND {to} ORDER BY lane, scheduled_at, number LIMIT {most}"
                );
                select(&job, &which)
            },
        );
        static FIRST_DUE: Batch<2> =
            Batch::query("job TEXT, lane BIGINT", |it| head_of_group(it, "rank_at"));
        static FIRST_OUT_OF_TIME: Batch<2> = Batch::query("job TEXT, lane BIGINT", |it| {
            head_of_group(it, "rank_deadline")
        });

        let lanes = || [Lane::Active].iter().chain(Lane::QUEUES).copied();
        for turn in lanes() {
            let wanted = readable(&claims).flat_map(|(name, claim)| {
                let (total, groups) = (claim.state.unfinished(), claim.state.groups());
                let ungrouped = total.saturating_sub(groups.values().sum());
                // Most jobs' runs are all found in the first lanes. The others' take one statement.
                let is_wanted = move |&lane: &Lane| match ungrouped > LONG_QUEUE {
                    true => turn == Lane::Active,
                    false => turn == lane && claim.runs.len() < ungrouped,
                };
                lanes().filter(is_wanted).map(move |lane| {
                    let (from, most) = match lane {
                        // With any groups that the state has lost, as a server of format 2 would cause.
                        Lane::Active if groups.is_empty() => (LAST_GROUP, total),
                        Lane::Active => (lane as i64, total),
                        _ => (lane as i64, Queue::HEAD),
                    };
                    row![name, from, lane as i64, most]
                })
            });
            let found = self.find_runs(&IN_LANES, wanted)?;
            add_runs(&mut claims, found);
        }

        let groups = || {
            readable(&claims).flat_map(|(name, claim)| {
                (claim.state.groups().iter()).map(move |(&group, &size)| (name, group, size))
            })
        };
        let key = |(name, group, _)| row![name, lane_of_group(group)];
        let prioritised = || {
            let jobs = readable(&claims).filter(|(_, claim)| claim.state.has_priorities());
            jobs.map(|(name, _)| row![name, PRIORITISED])
        };
        let mut found = self.find_runs(&FIRST_DUE, groups().map(key).chain(prioritised()))?;
        let timed =
            groups().filter(|&(_, group, size)| group.has_deadline() && size > RunGroup::HEAD);
        found.extend(self.find_runs(&FIRST_OUT_OF_TIME, timed.map(key).chain(prioritised()))?);
        add_runs(&mut claims, found);
        Ok(claims)
    }

    fn find_runs<'a, const N: usize>(
        &mut self,
        query: &Batch<N>,
        rows: impl Iterator<Item = [Value<'a>; N]>,
    ) -> Result<Found> {
        let (mut rows, mut found) = (rows.peekable(), Vec::new());
        if rows.peek().is_some() {
            self.query_batch(query, rows, |row| {
                found.push((row.parse(4)?, claimed_run(row)));
                Ok(())
            })?;
        }
        Ok(found)
    }
}

type Found = Vec<(JobName, Result<(Run, StoredRun)>)>;

fn add_runs(claims: &mut Claims, found: Found) {
    for (name, run) in found {
        match (claims.get_mut(&name), run) {
            (Some(Ok(claim)), Ok((run, stored))) => {
                // A run may head its group in both orders.
                if let Entry::Vacant(entry) = claim.claim_version.unfinished.entry(run.id.number) {
                    entry.insert(stored);
                    claim.runs.push(run);
                }
            }
            (Some(claim), Err(error)) => *claim = Err(error),
            _ => {}
        }
    }
}
