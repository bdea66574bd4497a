//! Holiday calendars. Each version of one is stored once, under a digest by which jobs refer to it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tocsin_engine::{Job, JobName, WorkingDays};

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Error, Reader, Result, Writer};

/// Versions by digest. A digest means the same in every database, so no entry is ever out of date.
static PARSED: Mutex<BTreeMap<String, Arc<WorkingDays>>> = Mutex::new(BTreeMap::new());

/// Versions past this many are parsed again when needed.
const MOST_PARSED: usize = 1024;

fn remember(digest: &str, days: &Arc<WorkingDays>) {
    let mut parsed = PARSED.lock();
    if parsed.len() >= MOST_PARSED {
        parsed.clear();
    }
    parsed.insert(digest.to_owned(), days.clone());
}

fn digest_of(days: &Arc<WorkingDays>) -> Result<String> {
    if let Some((digest, _)) = PARSED.lock().iter().find(|it| Arc::ptr_eq(it.1, days)) {
        return Ok(digest.clone());
    }
    let hash = Sha256::digest(serde_json::to_vec(days)?);
    let digest = hex::encode(&hash[..16]);
    remember(&digest, days);
    Ok(digest)
}

/// `job` as it is stored: with the name of its calendar, but not the days.
pub(crate) fn without_days(job: &Job) -> Cow<'_, Job> {
    let mut job = Cow::Borrowed(job);
    if job.holidays.is_some()
        && let Some(holidays) = &mut job.to_mut().holidays
    {
        holidays.days = None;
    }
    job
}

impl Reader<'_> {
    /// Every calendar, by name.
    pub fn calendars(&mut self) -> Result<BTreeMap<String, Arc<WorkingDays>>> {
        let rows = self.all("SELECT name, digest FROM calendars", params![], |row| {
            Ok((row.text(0)?.to_owned(), row.text(1)?.to_owned()))
        })?;
        (rows.into_iter())
            .map(|(name, digest)| Ok((name, self.days(&digest)?)))
            .collect()
    }

    /// One calendar.
    pub fn calendar(&mut self, name: &str) -> Result<Option<Arc<WorkingDays>>> {
        let sql = "SELECT digest FROM calendars WHERE name = ?1";
        let digest = self.first(sql, params![name], |row| Ok(row.text(0)?.to_owned()))?;
        digest.map(|digest| self.days(&digest)).transpose()
    }

    fn days(&mut self, digest: &str) -> Result<Arc<WorkingDays>> {
        if let Some(days) = PARSED.lock().get(digest) {
            return Ok(days.clone());
        }
        let sql = "SELECT days FROM calendar_days WHERE digest = ?1";
        let days = self.first(sql, params![digest], |row| row.json(0))?;
        let days = days.ok_or_else(|| Error::Unreadable("a calendar has no days".into()))?;
        remember(digest, &days);
        Ok(days)
    }

    /// Gives a definition that has just been read the days that its row refers to.
    pub(crate) fn attach_days(&mut self, job: &mut Arc<Job>, digest: Option<&str>) -> Result<()> {
        if let Some(digest) = digest
            && let Some(holidays) = &mut Arc::make_mut(job).holidays
        {
            holidays.days = Some(self.days(digest)?);
        }
        Ok(())
    }

    /// Up to `limit` jobs that still follow an earlier version of their calendar.
    pub fn jobs_behind_calendars(&mut self, limit: usize) -> Result<Vec<JobName>> {
        // Each calendar's first version in the index, and its first after the present one.
        let first_from = |digest| {
            format!(
                "(SELECT CASE WHEN calendar = calendars.name AND days <> calendars.digest THEN days END \
                 FROM jobs WHERE calendar IS NOT NULL AND (calendar, days) >= (calendars.name, {digest}) \
                 ORDER BY calendar, days LIMIT 1)"
            )
        };
        let [first, later] = ["''", "calendars.digest || '0'"].map(first_from);
        let sql = format!("SELECT name, {first}, {later} FROM calendars");
        let mut earlier = BTreeSet::new();
        self.all(&sql, params![], |row| {
            for column in [1, 2] {
                if let Some(digest) = row.optional(column, |row, column| row.text(column))? {
                    earlier.insert((row.text(0)?.to_owned(), digest.to_owned()));
                }
            }
            Ok(())
        })?;
        let mut names = Vec::new();
        for (calendar, digest) in earlier {
            if names.len() < limit {
                let sql = "SELECT name FROM jobs WHERE calendar = ?1 AND days = ?2 LIMIT ?3";
                let wanted = params![calendar, digest, limit - names.len()];
                names.extend(self.all(sql, wanted, |row| row.parse::<JobName>(0))?);
            }
        }
        Ok(names)
    }

    /// Those of these jobs that still follow an earlier version of their calendar.
    pub fn behind_calendars<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<Vec<JobName>> {
        static BEHIND: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!(
                "SELECT name FROM jobs WHERE name = {name} \
                 AND days <> (SELECT digest FROM calendars WHERE calendars.name = jobs.calendar)"
            )
        });
        let mut behind = Vec::new();
        self.query_batch(&BEHIND, names.into_iter().map(|it| row![it]), |row| {
            row.parse(0).map(|name| behind.push(name))
        })?;
        Ok(behind)
    }
}

impl Writer<'_> {
    /// Replaces the calendars. Their jobs are then [behind](Reader::jobs_behind_calendars) until each is defined again.
    pub fn set_calendars(&mut self, calendars: &BTreeMap<String, Arc<WorkingDays>>) -> Result<()> {
        static SET: Batch<2> = Batch::insert("calendars", "name TEXT, digest TEXT")
            .with("ON CONFLICT (name) DO UPDATE SET digest = excluded.digest");
        let sql = "DELETE FROM calendars WHERE name NOT IN (SELECT name FROM owners WHERE kind = 'calendar')";
        self.execute(sql, params![])?;
        let digests = self.keep_days(calendars.values().map(Some))?;
        let rows = calendars.keys().zip(digests);
        self.execute_batch(&SET, rows.map(|(name, digest)| row![name.as_str(), digest]))
            .map(drop)
    }

    /// Stores the versions that are new, and returns the digest of each.
    pub(crate) fn keep_days<'d>(
        &mut self,
        versions: impl IntoIterator<Item = Option<&'d Arc<WorkingDays>>>,
    ) -> Result<Vec<Option<String>>> {
        static KNOWN: Batch<1> = Batch::query("digest TEXT", |[digest]| {
            format!("SELECT digest FROM calendar_days WHERE digest = {digest}")
        });
        static KEEP: Batch<2> = Batch::insert("calendar_days", "digest TEXT, days TEXT");
        let (mut digests, mut new) = (Vec::new(), BTreeMap::new());
        for days in versions {
            let digest = days.map(digest_of).transpose()?;
            new.extend(digest.clone().zip(days));
            digests.push(digest);
        }
        let asked: Vec<_> = new.keys().map(|digest| row![digest.clone()]).collect();
        self.query_batch(&KNOWN, asked, |row| {
            new.remove(row.text(0)?);
            Ok(())
        })?;
        let rows =
            (new.into_iter()).map(|(digest, days)| Ok(row![digest, serde_json::to_string(days)?]));
        self.execute_batch(&KEEP, rows.collect::<Result<Vec<_>>>()?)?;
        Ok(digests)
    }

    /// Leaves these jobs with the days that they have, until they are defined again.
    pub fn detach_calendars<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<()> {
        static DETACH: Batch<1> = Batch::update("jobs", 1, "name TEXT")
            .with("calendar = NULL")
            .only_if(|_| "jobs.calendar IS NOT NULL".into());
        self.for_jobs(&DETACH, names)
    }

    /// Deletes the versions that nothing refers to.
    pub(crate) fn forget_unused_days(&mut self) -> Result<()> {
        let sql = "DELETE FROM calendar_days WHERE digest NOT IN (SELECT digest FROM calendars) \
            AND (SELECT days FROM jobs WHERE jobs.days = calendar_days.digest LIMIT 1) IS NULL";
        self.execute(sql, params![]).map(drop)
    }

    /// Format 2 had each calendar's days in the column that now holds their digest.
    pub(crate) fn migrate_calendars(&mut self) -> Result<()> {
        // A damaged one comes back with the next load.
        let calendars = self.all("SELECT name, digest FROM calendars", params![], |row| {
            let name = row.text(0)?.to_owned();
            Ok(row.json(1).ok().map(|days| (name, days)))
        })?;
        self.execute("DELETE FROM calendars", params![])?;
        self.set_calendars(&calendars.into_iter().flatten().collect())
    }
}
