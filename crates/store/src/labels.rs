//! Which jobs ask for labels or runners, and which of them no server can take.

use std::collections::BTreeSet;

use tocsin_engine::{Changes, Job, JobName, JobState, Runners};

use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::jobs::Jobs;
use crate::{Node, Reader, Result, Writer};

impl Node {
    /// Whether this server has the labels and the runners that `job` needs.
    pub fn fits(&self, job: &Job) -> bool {
        job.labels().is_subset(&self.labels) && !self.lacks.are_needed_by(&job.action)
    }

    /// Whether this server starts the jobs that ask for `labels`.
    pub fn takes(&self, labels: &BTreeSet<String>) -> bool {
        !self.draining && labels.is_subset(&self.labels)
    }
}

/// What a job needs that a server may be without.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    /// Its handlers are among them.
    pub labels: BTreeSet<String>,
    /// Only those that some server lacks.
    pub runners: Runners,
}

impl Needs {
    /// Whether there are any, and none of `nodes` meets them all.
    pub fn are_unmet(&self, nodes: &[Node]) -> bool {
        let meets = |node: &Node| node.takes(&self.labels) && !node.lacks.meet(self.runners);
        (!self.labels.is_empty() || self.runners != Runners::NONE) && !nodes.iter().any(meets)
    }
}

/// The jobs that have the same needs, and of which the same has been told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LabelGroup {
    /// Empty for jobs that have stopped having any.
    pub needs: Needs,
    /// Whether it has been told that no server can take them.
    pub is_told: bool,
    /// How many they are.
    pub jobs: usize,
}

impl LabelGroup {
    /// Whether none of `nodes` can take these jobs.
    pub fn is_stranded(&self, nodes: &[Node]) -> bool {
        self.needs.are_unmet(nodes)
    }
}

/// The bits of the runners that any of `nodes` lacks.
fn lacked(nodes: &[Node]) -> u32 {
    nodes.iter().fold(0, |all, node| all | node.lacks.bits())
}

/// A table of the jobs that `nodes` may be unable to take: `job`, `labels`, `stranded` and `runners`.
///
/// A job without labels has no row in `job_labels` until it is told of, and is looked for only
/// while no active server has every runner.
pub(crate) fn jobs_with_needs(nodes: &[Node]) -> String {
    let bits = lacked(nodes);
    // Where the labels differ, a run of an earlier definition is next.
    let lacking = format!(
        "FROM jobs JOIN job_states AS states ON states.name = jobs.name \
         WHERE runners <> 0 AND (runners & {bits}) <> 0 \
         AND removed = 0 AND disabled = 0 AND states.labels = defined_labels"
    );
    let runners = match bits {
        0 => "CAST(0 AS BIGINT)".into(),
        _ => format!(
            "COALESCE((SELECT runners & {bits} {lacking} AND jobs.name = job_labels.job), 0)"
        ),
    };
    let mut sql = format!("SELECT job, labels, stranded, {runners} AS runners FROM job_labels");
    if bits != 0 && (nodes.iter()).all(|node| node.draining || node.lacks != Runners::NONE) {
        sql += &format!(
            " UNION ALL SELECT jobs.name, '[]', 0, runners & {bits} {lacking} \
             AND NOT EXISTS (SELECT 1 FROM job_labels WHERE job = jobs.name)"
        );
    }
    format!("({sql}) AS needs")
}

impl Reader<'_> {
    /// What a defined job needs, if no server can take it.
    pub fn unmet_needs(&mut self, job: &Job, state: &JobState) -> Result<Option<Needs>> {
        let labels = state.labels(job).into_owned();
        let runners = match state.has_kept_labels() {
            true => Runners::NONE,
            false => Runners::of(&job.action),
        };
        if !state.is_defined() || (labels.is_empty() && runners == Runners::NONE) {
            return Ok(None);
        }
        let nodes = self.nodes()?;
        let runners = Runners::from_bits(runners.bits() & lacked(&nodes));
        Ok(Some(Needs { labels, runners }).filter(|needs| needs.are_unmet(&nodes)))
    }

    /// The enabled jobs that `nodes` may be unable to take, in groups.
    pub fn label_groups(&mut self, nodes: &[Node]) -> Result<Vec<LabelGroup>> {
        let columns = match lacked(nodes) {
            // The index has this order.
            0 => "labels, stranded",
            _ => "labels, stranded, runners",
        };
        let sql = format!(
            "SELECT labels, max(runners), stranded, count(*) FROM {} GROUP BY {columns} ORDER BY {columns}",
            jobs_with_needs(nodes)
        );
        self.all(&sql, params![], |row| {
            let (labels, runners) = (row.json(0)?, Runners::from_bits(row.number(1)?));
            Ok(LabelGroup {
                needs: Needs { labels, runners },
                is_told: row.number::<i64>(2)? != 0,
                jobs: row.number(3)?,
            })
        })
    }

    /// Up to `limit` of a group's jobs, by name.
    pub fn jobs_in(
        &mut self,
        group: &LabelGroup,
        nodes: &[Node],
        limit: usize,
    ) -> Result<Vec<JobName>> {
        let sql = format!(
            "SELECT job FROM {} WHERE labels = ?1 AND runners = ?2 AND stranded = ?3 ORDER BY job LIMIT ?4",
            jobs_with_needs(nodes)
        );
        let (labels, runners) = (
            Value::json(&group.needs.labels)?,
            group.needs.runners.bits(),
        );
        self.all(
            &sql,
            params![labels, runners, group.is_told, limit],
            |row| row.parse(0),
        )
    }
}

static ASK_FOR: Batch<2> = Batch::insert("job_labels", "job TEXT, labels TEXT")
    .with("ON CONFLICT (job) DO UPDATE SET labels = excluded.labels");

/// The row stays, since the end of its trouble may have to be told.
static ASK_FOR_NONE: Batch<1> = Batch::update("job_labels", 1, "job TEXT").with("labels = '[]'");

impl Writer<'_> {
    /// Records what has been told of a job: that no server can take it, or that this is over.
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
