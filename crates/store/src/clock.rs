//! What follows from a clock that has jumped, and from zones whose rules have changed.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{ClockHistory, Job, JobName, ON_TIME, later};
use tocsin_schedule::{Schedule, find_zone};

use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::{Reader, Result, Store, Writer};

/// The rules are compared from 2020 to 2100, in seconds since 1970.
const COMPARED: std::ops::Range<i64> = 1_577_836_800..4_102_444_800;

/// No alert is held back for longer.
const LONGEST_QUIET: Duration = Duration::from_hours(24);

/// When a zone's rules have changed, this many jobs get a step at a time, a pause apart.
const JOBS_A_SLICE: usize = 256;
const SLICE_PAUSE: Duration = Duration::from_millis(100);

/// The names of the zones whose rules a job's position depends on.
pub(crate) fn zones_of(job: &Job) -> String {
    let zones = job
        .schedule
        .iter()
        .flat_map(Schedule::members)
        .map(Schedule::zone);
    let ruled = zones.filter(|zone| zone.to_fixed_offset().is_err());
    let names: BTreeSet<_> = ruled.filter_map(|zone| zone.iana_name()).collect();
    Vec::from_iter(names).join(" ")
}

/// Changes with any offset or transition of these zones.
fn digest(zones: &str) -> i64 {
    let from = Timestamp::from_second(COMPARED.start).unwrap_or_default();
    let mut digest = 1_i64;
    let mut add = |number: i64| digest = digest.wrapping_mul(0x100_0000_01b3).wrapping_add(number);
    for zone in zones.split(' ').filter_map(|name| find_zone(name).ok()) {
        add(zone.to_offset(from).seconds().into());
        let changes = zone
            .following(from)
            .map(|it| (it.timestamp().as_second(), it.offset()));
        for (at, offset) in changes.take_while(|(at, _)| COMPARED.contains(at)) {
            add(at);
            add(offset.seconds().into());
        }
    }
    digest
}

impl Reader<'_> {
    /// What has been seen of the clock.
    pub fn clock_history(&mut self) -> Result<ClockHistory> {
        let sql = "SELECT value FROM settings WHERE name = 'clock'";
        // A damaged one must not stop the scheduler.
        let history = self.first(sql, params![], |row| Ok(row.json(0).ok()))?;
        Ok(history.flatten().unwrap_or_default())
    }
}

impl Store {
    /// Gives a step to each job whose zones have other rules here than at the last start.
    ///
    /// The steps are spread out from `now`, so that no job that is due waits behind them all.
    pub fn follow_zone_rules(&self, now: Timestamp) -> Result<()> {
        static WAKE: Batch<2> = Batch::update("job_states", 1, "name TEXT, wake_at BIGINT")
            .only_if(|[_, at]| format!("job_states.wake_at > {at}"));
        static NOTE: Batch<2> = Batch::update("zone_rules", 1, "zones TEXT, digest BIGINT");
        let known = self.read(|db| {
            db.all("SELECT zones, digest FROM zone_rules", params![], |row| {
                Ok((row.text(0)?.to_owned(), row.number::<i64>(1)?))
            })
        })?;
        let mut changed = BTreeSet::new();
        changed.extend(
            known
                .iter()
                .filter(|it| digest(&it.0) != it.1)
                .map(|it| &*it.0),
        );
        if changed.is_empty() {
            return Ok(());
        }
        let (mut after, mut at) = (String::new(), now);
        loop {
            let sql = "SELECT name, zones FROM job_states WHERE name > ?1 ORDER BY name LIMIT ?2";
            let page: Vec<(JobName, bool)> = self.read(|db| {
                db.all(sql, params![after.as_str(), JOBS_A_SLICE], |row| {
                    Ok((row.parse(0)?, changed.contains(row.text(1)?)))
                })
            })?;
            let Some((last, _)) = page.last() else { break };
            after = last.to_string();
            let rows = Vec::from_iter(page.iter().filter(|it| it.1).map(|it| row![&it.0, at]));
            if !rows.is_empty() {
                self.write(|db| db.execute_batch(&WAKE, rows))?;
                at = later(at, SLICE_PAUSE);
            }
        }
        // Last, so that a start which is cut short is made up for by the next.
        let rows = changed.into_iter().map(|zones| row![zones, digest(zones)]);
        self.write(|db| db.execute_batch(&NOTE, rows)).map(drop)
    }
}

impl Writer<'_> {
    /// Adds to the clock's history, and gives a step to whatever was dealt with after `now`.
    pub fn note_clock(
        &mut self,
        now: Timestamp,
        note: impl FnOnce(&mut ClockHistory),
    ) -> Result<ClockHistory> {
        let mut history = self.clock_history()?;
        note(&mut history);
        self.execute(
            "INSERT INTO settings (name, value) VALUES ('clock', ?1) \
             ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            params![Value::json(&history)?],
        )?;
        for ahead in [
            "dealt_until > ?2",
            "absent_since > ?2",
            // One that had asked to go on at once is filed by the wrong clock, with its occurrence still due.
            "late_at IS NOT NULL AND wake_at > ?2 AND wake_at > next_run",
            "name IN (SELECT job FROM runs WHERE state IN ('retrying', 'running', 'waiting') \
             AND state <> 'succeeded' AND changed_at > ?2)",
        ] {
            let sql = format!("UPDATE job_states SET wake_at = ?1 WHERE {ahead}");
            self.execute(&sql, params![now, later(now, ON_TIME)])?;
        }
        self.driver.lock_alerts()?;
        let sql = "UPDATE flood_gates SET release_at = ?1 WHERE release_at > ?2";
        self.execute(sql, params![now, later(now, LONGEST_QUIET)])?;
        Ok(history)
    }

    /// Notes the rules that some job's zones have now, unless those of an earlier start are known.
    pub(crate) fn note_zones(&mut self, zones: &str) -> Result<()> {
        let sql = "SELECT digest FROM zone_rules WHERE zones = ?1";
        if !zones.is_empty() && self.first(sql, params![zones], |_| Ok(()))?.is_none() {
            let sql = "INSERT INTO zone_rules (zones, digest) VALUES (?1, ?2)";
            self.execute(sql, params![zones, digest(zones)])?;
        }
        Ok(())
    }
}
