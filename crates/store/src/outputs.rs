//! The outputs of runs, and of workflows' steps. They are kept apart from the records.

use std::collections::BTreeMap;

use serde_json::Value;
use tocsin_engine::{Input, Run, RunId, StepName, TaskOutput};

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Error, Reader, Result, Writer};

pub(crate) static DELETE_OUTPUTS: Batch<2> = Batch::delete("outputs", "job TEXT, run BIGINT");

/// A step that runs afresh replaces what it gave before. The step of a run that is no workflow is empty.
static PUT: Batch<5> = Batch::insert(
    "outputs",
    "job TEXT, run BIGINT, step TEXT, item BIGINT, value TEXT",
)
.with("ON CONFLICT (job, run, step, item) DO UPDATE SET value = excluded.value");

impl Reader<'_> {
    /// What a run that is no workflow gave, if anything.
    pub fn run_output(&mut self, run: &RunId) -> Result<Option<Value>> {
        let sql = "SELECT value FROM outputs WHERE job = ?1 AND run = ?2 AND step = ''";
        self.first(sql, params![&run.job, run.number], |row| row.json(0))
    }

    /// The output of each step of a run that has succeeded, or was skipped by a condition.
    pub fn outputs(&mut self, run: &Run) -> Result<BTreeMap<StepName, Value>> {
        let steps = run.steps.iter().enumerate();
        steps
            .filter(|(_, step)| step.has_output() || step.skip_reason.is_some())
            .map(|(at, step)| {
                Ok((
                    step.name.clone(),
                    self.input(&run.id, &Input::of(at, step))?,
                ))
            })
            .collect()
    }

    /// The output of one step, if it has succeeded. Under `for_each` it is the list of its tasks' outputs.
    pub fn output(&mut self, run: &Run, step: &StepName) -> Result<Option<Value>> {
        let found = (run.steps.iter().enumerate()).find(|(_, it)| it.name == *step);
        found
            .filter(|(_, step)| step.has_output() || step.skip_reason.is_some())
            .map(|(at, step)| self.input(&run.id, &Input::of(at, step)))
            .transpose()
    }

    /// What one task gave, if it was kept. Without `for_each`, its `item` is 0.
    pub fn task_output(
        &mut self,
        run: &RunId,
        step: &StepName,
        item: u32,
    ) -> Result<Option<Value>> {
        self.first(
            "SELECT value FROM outputs WHERE job = ?1 AND run = ?2 AND step = ?3 AND item = ?4",
            params![&run.job, run.number, step.as_str(), item],
            |row| row.json(0),
        )
    }

    /// The rows that hold an input: one task's output, or the list of all. A list that one task gave comes whole.
    pub fn input(&mut self, run: &RunId, input: &Input) -> Result<Value> {
        if input.is_null {
            return Ok(Value::Null);
        }
        let (items, is_list) = match (input.tasks, input.item) {
            (None, _) => (0..1, false),
            (Some(_), Some(item)) => (item..item + 1, false),
            (Some(tasks), None) => (0..tasks, true),
        };
        let mut values: Vec<Value> = self.all(
            "SELECT value FROM outputs WHERE job = ?1 AND run = ?2 AND step = ?3 \
             AND item >= ?4 AND item < ?5 ORDER BY item",
            params![
                &run.job,
                run.number,
                input.step.as_str(),
                items.start,
                items.end
            ],
            |row| row.json(0),
        )?;
        if values.len() != items.len() {
            let cause = format!("the output of step `{}` of {run} is missing", input.step);
            return Err(Error::Unreadable(cause));
        }
        Ok(if is_list {
            Value::Array(values)
        } else {
            values.pop().unwrap_or_default()
        })
    }
}

impl Writer<'_> {
    /// Stores the output of a run that is no workflow. It is pruned with the run.
    pub fn put_run_output(&mut self, run: &RunId, output: &Value) -> Result<()> {
        let row = row![&run.job, run.number, "", 0, output.to_string()];
        self.execute_batch(&PUT, [row]).map(drop)
    }

    pub(crate) fn put_outputs<'a>(
        &mut self,
        outputs: impl Iterator<Item = &'a TaskOutput>,
    ) -> Result<()> {
        let latest: BTreeMap<_, _> = outputs
            .map(|it| ((&it.run, &it.step, it.item), it.json.as_str()))
            .collect();
        let rows = latest
            .into_iter()
            .map(|((run, step, item), json)| row![&run.job, run.number, step.as_str(), item, json]);
        self.execute_batch(&PUT, rows).map(drop)
    }
}
