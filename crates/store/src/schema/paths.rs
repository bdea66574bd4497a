//! Notes how each job's paths were written, which definitions before format 3 lack and workers need.

use serde_json::{Value, json};
use tocsin_engine::{Job, WrittenPaths};

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Result, Writer};

pub(super) fn migrate(db: &mut Writer<'_>) -> Result<()> {
    static JOBS: Batch<2> = Batch::update("jobs", 1, "name TEXT, definition TEXT");
    let mut after = String::new();
    loop {
        let sql =
            "SELECT name, spec, definition FROM jobs WHERE name > ?1 ORDER BY name LIMIT 1000";
        let (mut last, mut rows) = (None, Vec::new());
        db.all(sql, params![after.as_str()], |row| {
            let name = last.insert(row.text(0)?.to_owned());
            let read = (row.json::<Value>(1), row.json::<Job>(2), row.json(2));
            // The rest of the definition keeps its text.
            if let (Ok(spec), Ok(job), Ok(Value::Object(mut stored))) = read
                && let Some(paths) = WrittenPaths::of(&job, &spec)
            {
                stored.insert("paths".into(), json!(paths));
                rows.push(row![name.clone(), Value::from(stored).to_string()]);
            }
            Ok(())
        })?;
        db.execute_batch(&JOBS, rows)?;
        match last {
            Some(last) => after = last,
            None => return Ok(()),
        }
    }
}
