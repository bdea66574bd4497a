//! The variables that jobs refer to. One job's secret is in the environment that the others inherit.

use std::collections::BTreeSet;

use tocsin_engine::secrecy::Written;

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::jobs::Jobs;
use crate::{Reader, Result, Writer};

impl Reader<'_> {
    /// The variables that any job refers to or lists as secret. A removed job's stay secret.
    pub fn job_variables(&mut self) -> Result<BTreeSet<String>> {
        // One index look-up for each name, however many jobs share it.
        let sql = "WITH RECURSIVE found (name) AS (SELECT min(name) FROM job_variables UNION ALL \
            SELECT (SELECT min(name) FROM job_variables WHERE job_variables.name > found.name) \
            FROM found WHERE found.name IS NOT NULL) SELECT name FROM found WHERE name IS NOT NULL";
        let names = self.all(sql, params![], |row| Ok(row.text(0)?.to_owned()))?;
        Ok(names.into_iter().collect())
    }
}

impl Writer<'_> {
    pub(crate) fn define_variables(&mut self, jobs: &Jobs<'_>, edited: &Jobs<'_>) -> Result<()> {
        static DELETE: Batch<1> = Batch::delete("job_variables", "job TEXT");
        self.for_jobs(&DELETE, edited.iter().map(|it| it.0))?;
        self.add_variables(jobs)
    }

    pub(crate) fn add_variables(&mut self, jobs: &Jobs<'_>) -> Result<()> {
        static ADD: Batch<2> = Batch::insert("job_variables", "name TEXT, job TEXT");
        let rows = jobs.iter().flat_map(|&(name, job)| {
            let variables = Written::of_job(job).variables.into_iter();
            variables.map(move |variable| row![variable, name])
        });
        self.execute_batch(&ADD, rows).map(drop)
    }
}
