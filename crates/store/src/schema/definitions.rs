//! Rewriting the stored definitions of all jobs, a page at a time.

use serde_json::{Map, Value};

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Result, Writer};

/// Gives `edit` each job's table, what it inherited and the text of its definition, and stores the definition that it returns.
///
/// A job whose table is not JSON stays as it is.
pub(super) fn rewrite(
    db: &mut Writer<'_>,
    mut edit: impl FnMut(&Value, &str, &str) -> Option<Map<String, Value>>,
) -> Result<()> {
    static JOBS: Batch<2> = Batch::update("jobs", 1, "name TEXT, definition TEXT");
    let mut after = String::new();
    loop {
        let sql = "SELECT name, spec, inherited, definition FROM jobs WHERE name > ?1 ORDER BY name LIMIT 1000";
        let (mut last, mut rows) = (None, Vec::new());
        db.all(sql, params![after.as_str()], |row| {
            let name = last.insert(row.text(0)?.to_owned());
            if let Ok(spec) = row.json(1)
                && let Some(job) = edit(&spec, row.text(2)?, row.text(3)?)
            {
                rows.push(row![name.clone(), Value::from(job).to_string()]);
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
