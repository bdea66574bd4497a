//! Which jobs ask for labels or runners, and which of them nobody can take.

mod takers;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tocsin_engine::{Changes, Job, JobName, JobState, Runners};

use self::takers::Standing;
pub use self::takers::{Lack, Takers};
use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::jobs::Jobs;
use crate::{Node, Reader, Result, Writer};

/// In `jobs.runners` in place of [`Runners::SLOTS`], which would put every job in that column's index.
const NEEDS_NO_SLOT: u32 = 1 << 29;

/// A job's `jobs.runners`.
pub(crate) fn runners_of(job: &Job) -> u32 {
    let runners = Runners::of_job(job);
    match runners.meet(Runners::SLOTS) {
        true => runners.bits() & !Runners::SLOTS.bits(),
        false => runners.bits() | NEEDS_NO_SLOT,
    }
}

impl Node {
    /// Whether this server has the labels and the runners that `job` needs.
    pub fn fits(&self, job: &Job) -> bool {
        job.labels().is_subset(&self.labels) && !self.lacks.are_needed_by(&job.action)
    }

    /// Whether this server starts the jobs that ask for `labels`.
    pub fn takes(&self, labels: &BTreeSet<String>) -> bool {
        !self.draining && !self.runs_nothing() && labels.is_subset(&self.labels)
    }

    /// Whether this server leaves every attempt to others.
    pub fn runs_nothing(&self) -> bool {
        self.lacks.meet(Runners::SLOTS)
    }
}

/// What a job needs that a server or a worker may be without.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    /// Its handlers are among them.
    pub labels: BTreeSet<String>,
    /// Only those that somebody lacks.
    pub runners: Runners,
}

/// The jobs that have the same needs and the same lack, and of which the same has been told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LabelGroup {
    /// Empty for jobs that have stopped having any.
    pub needs: Needs,
    /// Set if they are stranded.
    pub lack: Option<Lack>,
    /// Whether it has been told that nobody can take them.
    pub is_told: bool,
    /// How many they are.
    pub jobs: usize,
    /// Their names, if a worker takes only some of the jobs that have these needs.
    pub names: Option<Vec<JobName>>,
}

/// A table of the jobs that `takers` may be unable to take: `job`, `labels`, `stranded` and `runners`.
///
/// A job without labels has no row in `job_labels` until it is told of, and is looked for only
/// if it has a runner that is in doubt.
pub(crate) fn jobs_with_needs(takers: &Takers) -> String {
    let lacked = takers.lacked();
    let (bits, slots) = (lacked.bits(), Runners::SLOTS.bits());
    let runners = match lacked.meet(Runners::SLOTS) {
        true => format!(
            "((runners & {bits}) | CASE runners & {NEEDS_NO_SLOT} WHEN 0 THEN {slots} ELSE 0 END)"
        ),
        false => format!("(runners & {bits})"),
    };
    // Where the labels differ, a run of an earlier definition is next.
    let enabled = "FROM jobs JOIN job_states AS states ON states.name = jobs.name \
         WHERE removed = 0 AND disabled = 0 AND states.labels = defined_labels";
    let of_labelled = match bits {
        0 => "CAST(0 AS BIGINT)".into(),
        _ => format!("COALESCE((SELECT {runners} {enabled} AND jobs.name = job_labels.job), 0)"),
    };
    let mut sql = format!("SELECT job, labels, stranded, {of_labelled} AS runners FROM job_labels");
    let doubted = takers.in_doubt().bits();
    if doubted != 0 {
        // The first two conditions are for the index.
        let least = 1_u32 << doubted.trailing_zeros();
        let have_one = match doubted & slots {
            0 => format!("runners <> 0 AND runners >= {least} AND (runners & {doubted}) <> 0"),
            _ => format!("(runners & {NEEDS_NO_SLOT}) = 0"),
        };
        sql += &format!(
            " UNION ALL SELECT jobs.name, '[]', 0, {runners} {enabled} AND {have_one} \
             AND NOT EXISTS (SELECT 1 FROM job_labels WHERE job = jobs.name)"
        );
    }
    format!("({sql}) AS needs")
}

/// A query for the names of the jobs that have the labels `?1` and the runners `?2`, and were told of as `?3`.
fn members(takers: &Takers) -> String {
    let table = jobs_with_needs(takers);
    format!("SELECT job FROM {table} WHERE labels = ?1 AND runners = ?2 AND stranded = ?3")
}

impl Reader<'_> {
    /// Why nobody can take a defined job at `now`, if nobody can.
    pub fn lack_of(
        &mut self,
        name: &JobName,
        job: &Job,
        state: &JobState,
        now: Timestamp,
    ) -> Result<Option<Lack>> {
        let (labels, is_kept) = (state.labels(job).into_owned(), state.has_kept_labels());
        if !state.is_defined() || (labels.is_empty() && job.heartbeat().is_some()) {
            return Ok(None);
        }
        let nodes = self.nodes()?;
        if (nodes.iter()).any(|node| node.takes(&labels) && (is_kept || node.fits(job))) {
            return Ok(None);
        }
        let takers = Takers::new(nodes, &self.workers()?, now);
        let runners = match is_kept {
            true => Runners::NONE,
            false => Runners::from_bits(Runners::of_job(job).bits() & takers.lacked().bits()),
        };
        let needs = Needs { labels, runners };
        match takers.judge(&needs) {
            Standing::Same(lack) => Ok(lack),
            Standing::Varies => takers.judge_job(&needs, name, || Ok((!is_kept).then_some(job))),
        }
    }

    /// Who takes jobs at `now`.
    pub fn takers(&mut self, now: Timestamp) -> Result<Takers> {
        Ok(Takers::new(self.nodes()?, &self.workers()?, now))
    }

    /// The enabled jobs that `takers` may be unable to take, in groups.
    pub fn label_groups(&mut self, takers: &Takers) -> Result<Vec<LabelGroup>> {
        let columns = match takers.lacked() {
            // The index has this order.
            Runners::NONE => "labels, stranded",
            _ => "labels, stranded, runners",
        };
        let sql = format!(
            "SELECT labels, max(runners), stranded, count(*) FROM {} GROUP BY {columns} ORDER BY {columns}",
            jobs_with_needs(takers)
        );
        let alike = self.all(&sql, params![], |row| {
            let (labels, runners) = (row.json(0)?, Runners::from_bits(row.number(1)?));
            Ok(LabelGroup {
                needs: Needs { labels, runners },
                lack: None,
                is_told: row.number::<i64>(2)? != 0,
                jobs: row.number(3)?,
                names: None,
            })
        })?;
        let mut groups = Vec::new();
        for group in alike {
            match takers.judge(&group.needs) {
                Standing::Same(lack) => groups.push(LabelGroup { lack, ..group }),
                Standing::Varies => groups.extend(self.split(&group, takers)?),
            }
        }
        Ok(groups)
    }

    /// Judges each job of `group` by itself. A definition is read only for a worker of an older release.
    fn split(&mut self, group: &LabelGroup, takers: &Takers) -> Result<Vec<LabelGroup>> {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for name in self.jobs_in(group, takers, usize::MAX)? {
            let definition = || {
                let stored = self.listed_job(&name)?;
                let stored = stored.filter(|it| !it.state.has_kept_labels());
                Ok(stored.map(|it| it.definition.job))
            };
            let lack = takers.judge_job(&group.needs, &name, definition)?;
            parts.entry(lack).or_default().push(name);
        }
        let parts = parts.into_iter().map(|(lack, names)| LabelGroup {
            lack,
            jobs: names.len(),
            names: Some(names),
            ..group.clone()
        });
        Ok(parts.collect())
    }

    /// Up to `limit` of a group's jobs, by name. Of its `names`, those that have left it since are left out.
    pub fn jobs_in(
        &mut self,
        group: &LabelGroup,
        takers: &Takers,
        limit: usize,
    ) -> Result<Vec<JobName>> {
        let (labels, is_told) = (Value::json(&group.needs.labels)?, group.is_told);
        let (runners, members) = (group.needs.runners.bits(), members(takers));
        let Some(names) = &group.names else {
            let sql = format!("{members} ORDER BY job LIMIT ?4");
            let values = params![labels, runners, is_told, limit];
            return self.all(&sql, values, |row| row.parse(0));
        };
        let (sql, mut found) = (format!("{members} AND job = ?4"), Vec::new());
        for name in names.iter().take(limit) {
            let values = params![labels.clone(), runners, is_told, name];
            found.extend(self.first(&sql, values, |row| row.parse::<JobName>(0))?);
        }
        Ok(found)
    }
}

static ASK_FOR: Batch<2> = Batch::insert("job_labels", "job TEXT, labels TEXT")
    .with("ON CONFLICT (job) DO UPDATE SET labels = excluded.labels");

/// The row stays, since the end of its trouble may have to be told.
static ASK_FOR_NONE: Batch<1> = Batch::update("job_labels", 1, "job TEXT").with("labels = '[]'");

impl Writer<'_> {
    /// Records what has been told of a job: that nobody can take it, or that this is over.
    pub fn set_stranded(&mut self, job: &JobName, is_stranded: bool) -> Result<()> {
        let sql = "INSERT INTO job_labels (job, labels, stranded) VALUES (?1, '[]', ?2) \
            ON CONFLICT (job) DO UPDATE SET stranded = excluded.stranded";
        self.execute(sql, params![job, is_stranded]).map(drop)
    }

    pub(crate) fn define_labels(&mut self, jobs: &Jobs<'_>, edited: &Jobs<'_>) -> Result<()> {
        self.for_jobs(&ASK_FOR_NONE, edited.iter().map(|it| it.0))?;
        let mut rows = Vec::new();
        for &(name, job) in jobs {
            let labels = job.labels();
            if job.enabled && !labels.is_empty() {
                rows.push(row![name, Value::json(&labels)?]);
            }
        }
        self.execute_batch(&ASK_FOR, rows).map(drop)
    }

    /// Moves a job to the queue of the run that is next to start, which may have an earlier definition.
    pub(crate) fn relabel(&mut self, name: &JobName, changes: &Changes) -> Result<()> {
        let Some(job) = &changes.relabelled else {
            return Ok(());
        };
        let labels = &*changes.state.labels(job);
        let sql = "UPDATE job_states SET labels = ?2 WHERE name = ?1";
        self.execute(sql, params![name, Value::json(labels)?])?;
        if labels.is_empty() || !(job.enabled || changes.state.has_kept_labels()) {
            return self.for_jobs(&ASK_FOR_NONE, [name]);
        }
        self.execute_batch(&ASK_FOR, [row![name, Value::json(labels)?]])
            .map(drop)
    }

    pub(crate) fn forget_labels<'n>(
        &mut self,
        names: impl Iterator<Item = &'n JobName>,
    ) -> Result<()> {
        static FORGET: Batch<1> = Batch::delete("job_labels", "job TEXT");
        self.for_jobs(&FORGET, names)
    }
}
