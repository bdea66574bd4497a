//! Maintenances, and the jobs that wait for their ends.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tocsin_engine::{JobName, Maintenance, Maintenances, ON_TIME, earlier, later};

use crate::batch::{Batch, row};
use crate::driver::{Row, Value, params};
use crate::{Reader, Result, Writer};

/// Counts the changes to maintenances, as text. It is null before the first.
pub(crate) const MAINTENANCE_VERSION: &str =
    "(SELECT value FROM settings WHERE name = 'maintenance')";

/// Of those that are over, only this many are kept.
const PAST_KEPT: usize = 1000;

/// Reads the column [`MAINTENANCE_VERSION`].
pub(crate) fn version(row: Row<'_>, column: usize) -> Result<i64> {
    Ok(row.optional(column, Row::parse)?.unwrap_or(0))
}

impl Reader<'_> {
    /// Every maintenance that is kept.
    pub fn maintenances(&mut self) -> Result<Maintenances> {
        self.maintenances_since(Timestamp::MIN)
    }

    /// The maintenances that did not end before `at`.
    pub fn maintenances_since(&mut self, at: Timestamp) -> Result<Maintenances> {
        let sql =
            format!("SELECT {MAINTENANCE_VERSION}, record FROM maintenance WHERE ends_at >= ?1");
        let mut found = 0;
        let all = self.all(&sql, params![at], |row| {
            found = version(row, 0)?;
            row.json(1)
        })?;
        Ok(Maintenances::new(found, all))
    }

    /// Whether some job has the tag, in any case.
    pub fn is_tag_in_use(&mut self, tag: &str) -> Result<bool> {
        let sql = "SELECT job FROM job_tags WHERE tag = ?1 \
            AND EXISTS (SELECT 1 FROM job_words WHERE job_words.job = job_tags.job) LIMIT 1";
        Ok(self
            .first(sql, params![crate::fold_tag(tag)], |_| Ok(()))?
            .is_some())
    }

    /// Each job that has attempts running, with their number and its tags.
    pub fn running_jobs(&mut self) -> Result<BTreeMap<JobName, (usize, Vec<String>)>> {
        static TAGS: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT job, tag FROM job_tags WHERE job = {name}")
        });
        let sql = "SELECT job, count(*) FROM places GROUP BY job";
        let counts: Vec<(JobName, usize)> =
            self.all(sql, params![], |row| Ok((row.parse(0)?, row.number(1)?)))?;
        let mut tags = BTreeMap::<JobName, Vec<String>>::new();
        self.query_batch(&TAGS, counts.iter().map(|it| row![&it.0]), |row| {
            tags.entry(row.parse(0)?)
                .or_default()
                .push(row.text(1)?.into());
            Ok(())
        })?;
        let with_tags = |(job, count)| {
            let tags = tags.remove(&job).unwrap_or_default();
            (job, (count, tags))
        };
        Ok(counts.into_iter().map(with_tags).collect())
    }
}

impl Writer<'_> {
    /// Stores maintenances that are new or changed, as the next version. The transaction must be exclusive.
    pub fn put_maintenances(&mut self, changed: &[Maintenance]) -> Result<()> {
        for maintenance in changed {
            self.execute(
                "INSERT INTO maintenance (number, ends_at, record) VALUES (?1, ?2, ?3) \
                 ON CONFLICT (number) DO UPDATE SET ends_at = excluded.ends_at, record = excluded.record",
                params![maintenance.number, maintenance.last_end(), Value::json(maintenance)?],
            )?;
        }
        match changed.is_empty() {
            true => Ok(()),
            false => self.count_maintenance_change(),
        }
    }

    fn count_maintenance_change(&mut self) -> Result<()> {
        let sql = format!("SELECT {MAINTENANCE_VERSION}");
        let last = self.first(&sql, params![], |row| version(row, 0))?;
        self.execute(
            "INSERT INTO settings (name, value) VALUES ('maintenance', ?1) \
             ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            params![(last.unwrap_or(0) + 1).to_string()],
        )
        .map(drop)
    }

    /// Forgets the maintenances that ended long ago. The newest stays, so that no number is used again.
    pub fn prune_maintenances(&mut self, now: Timestamp) -> Result<()> {
        let sql = "SELECT ends_at FROM maintenance WHERE ends_at < ?1 ORDER BY ends_at DESC LIMIT 1 OFFSET ?2";
        let surplus = self.first(sql, params![now, PAST_KEPT], |row| row.time(0))?;
        let last = surplus
            .into_iter()
            .fold(earlier(now, Maintenance::KEPT), Ord::max);
        let sql = "DELETE FROM maintenance WHERE ends_at <= ?1 AND number < (SELECT max(number) FROM maintenance)";
        match self.execute(sql, params![last])? {
            0 => Ok(()),
            _ => self.count_maintenance_change(),
        }
    }

    /// Takes back what a clock that was ahead has put in the maintenances' future.
    pub fn set_maintenances_back(&mut self, now: Timestamp) -> Result<()> {
        // Servers read one clock, but not at one instant.
        let ahead = later(now, ON_TIME);
        let mut changed = self.maintenances_since(now)?.all().to_vec();
        changed.retain_mut(|it| it.clone().set_clock_back(ahead) && it.set_clock_back(now));
        self.put_maintenances(&changed)
    }

    /// Notes that claimed jobs wait for the end of a maintenance, as those stood in `version`.
    pub fn note_held<'n>(
        &mut self,
        jobs: impl IntoIterator<Item = &'n JobName>,
        version: i64,
    ) -> Result<()> {
        static HOLD: Batch<2> = Batch::insert("held_jobs", "job TEXT, version BIGINT")
            .with("ON CONFLICT (job) DO UPDATE SET version = excluded.version");
        let rows = jobs.into_iter().map(|job| row![job, version]);
        self.execute_batch(&HOLD, rows).map(drop)
    }

    /// Has [`wake_held`](Self::wake_held) find every job that is late or about to be, whatever its `version`.
    pub fn hold_late_jobs(&mut self) -> Result<()> {
        let sql = "INSERT INTO held_jobs (job, version) SELECT name, -1 FROM job_states WHERE late_at IS NOT NULL \
            ON CONFLICT (job) DO UPDATE SET version = excluded.version";
        self.execute(sql, params![]).map(drop)
    }

    /// Makes up to `limit` of the jobs that were held before `version` due, as old work.
    ///
    /// Returns how many it found, and how many of those it has left because another server holds them.
    pub fn wake_held(
        &mut self,
        version: i64,
        now: Timestamp,
        limit: usize,
    ) -> Result<(usize, usize)> {
        static FREE: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT name FROM job_states WHERE name = {name}")
        })
        .with("FOR UPDATE SKIP LOCKED");
        static WAKE: Batch<2> = Batch::update("job_states", 1, "name TEXT, wake_at BIGINT");
        static FORGET: Batch<1> = Batch::delete("held_jobs", "job TEXT");
        let sql = "SELECT job FROM held_jobs WHERE version < ?1 ORDER BY version LIMIT ?2";
        let held: Vec<JobName> = self.all(sql, params![version, limit], |row| row.parse(0))?;
        let mut free = Vec::<JobName>::new();
        self.query_batch(&FREE, held.iter().map(|it| row![it]), |row| {
            row.parse(0).map(|name| free.push(name))
        })?;
        let due = earlier(now, ON_TIME);
        self.execute_batch(&WAKE, free.iter().map(|it| row![it, due]))?;
        self.for_jobs(&FORGET, &free)?;
        Ok((held.len(), held.len() - free.len()))
    }
}
