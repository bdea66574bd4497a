//! Which jobs watch files, and which server or worker watches for each.

mod workers;

use std::collections::BTreeSet;
use tocsin_engine::{JobName, Runners};

use self::workers::Hold;
pub use self::workers::{LastFinding, Watcher};
use crate::batch::Batch;
use crate::driver::{Row, params};
use crate::jobs::Jobs;
use crate::{Node, NodeId, Reader, Result, Writer};

/// A job that has `watch`, and the server that last claimed its files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WatchClaim {
    /// The job.
    pub job: JobName,
    /// Changes with each of the job's steps and edits.
    pub version: i64,
    labels: BTreeSet<String>,
    runners: Runners,
    node: Option<NodeId>,
    /// Set once a worker has claimed it.
    hold: Option<Hold>,
}

impl WatchClaim {
    /// Which of the live `nodes` watches. A claim lapses when its server dies, drains or no longer fits.
    pub fn holder<'n>(&self, nodes: &'n [Node]) -> Option<&'n Node> {
        (nodes.iter()).find(|node| Some(node.id) == self.node && self.fits(node))
    }

    /// Whether `node` may claim it.
    pub fn is_open_to(&self, node: NodeId, nodes: &[Node]) -> bool {
        self.holder(nodes).is_none() && (nodes.iter()).any(|it| it.id == node && self.fits(it))
    }

    /// What decides who may watch.
    pub fn needs(&self) -> (&JobName, &BTreeSet<String>, u32) {
        (&self.job, &self.labels, self.runners.bits())
    }

    fn fits(&self, node: &Node) -> bool {
        node.takes(&self.labels) && !node.lacks.meet(self.runners)
    }
}

impl Reader<'_> {
    /// The jobs that have `watch`.
    pub fn watching_jobs(&mut self) -> Result<Vec<JobName>> {
        self.all("SELECT job FROM watchers", params![], |row| row.parse(0))
    }

    /// Who watches for each job that has `watch`.
    pub fn watch_claims(&mut self) -> Result<Vec<WatchClaim>> {
        let sql = "SELECT job, version, defined_labels, node, runners, term, held_until, \
            (SELECT 1 FROM workers WHERE term IS NOT NULL AND id = node AND has_left = 0 AND draining = 0 \
                AND (SELECT 1 FROM tokens WHERE hash = workers.token) IS NOT NULL) FROM watchers \
            JOIN job_states ON job_states.name = job JOIN jobs ON jobs.name = job";
        self.all(sql, params![], |row| {
            let is_active = row.optional(7, Row::number::<i64>)?.is_some();
            let hold = row
                .optional(5, Row::number)?
                .zip(row.optional(6, Row::time)?);
            Ok(WatchClaim {
                hold: hold.map(|(term, until)| Hold {
                    term,
                    until,
                    is_active,
                }),
                job: row.parse(0)?,
                version: row.number(1)?,
                labels: row.json(2)?,
                runners: Runners::from_bits(row.number(4)?),
                node: row.optional(3, Row::number)?.map(NodeId),
            })
        })
    }

    /// Whether `node` was the last to claim a job's files.
    pub fn is_watched_by(&mut self, job: &JobName, node: NodeId) -> Result<bool> {
        let sql = "SELECT job FROM watchers WHERE job = ?1 AND node = ?2";
        let row = self.first(sql, params![job, node.0], |_| Ok(()))?;
        Ok(row.is_some())
    }
}

impl Writer<'_> {
    /// Gives `node` the files of every job that it can take and that nobody watches for.
    pub fn claim_watches(&mut self, node: NodeId) -> Result<()> {
        let nodes = self.nodes()?;
        for claim in self.watch_claims()? {
            if claim.is_open_to(node, &nodes) {
                let sql = "UPDATE watchers SET node = ?2 WHERE job = ?1";
                self.execute(sql, params![&claim.job, node.0])?;
            }
        }
        Ok(())
    }

    pub(crate) fn define_watches(&mut self, jobs: &Jobs<'_>, edited: &Jobs<'_>) -> Result<()> {
        static ADD: Batch<1> = Batch::insert("watchers", "job TEXT").with("ON CONFLICT DO NOTHING");
        self.end_watches(
            edited
                .iter()
                .filter(|it| it.1.watch.is_none())
                .map(|it| it.0),
        )?;
        self.for_jobs(
            &ADD,
            jobs.iter().filter(|it| it.1.watch.is_some()).map(|it| it.0),
        )
    }

    pub(crate) fn end_watches<'n>(
        &mut self,
        names: impl Iterator<Item = &'n JobName>,
    ) -> Result<()> {
        static END: Batch<1> = Batch::delete("watchers", "job TEXT");
        self.for_jobs(&END, names)
    }
}
