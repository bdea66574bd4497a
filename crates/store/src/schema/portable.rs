//! Notes what workers need of each job, which definitions before format 3 lack.

use serde_json::{Value, json};
use tocsin_engine::Job;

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
            let (Ok(spec), Ok(mut job), Ok(Value::Object(mut stored))) = read else {
                return Ok(());
            };
            job.prepare_for_workers(&spec);
            // The rest of the definition keeps its text.
            let secret = job.holds_secret().then(|| ("holds_secret", json!(true)));
            let paths = job.paths.map(|paths| ("paths", json!(paths)));
            if paths.is_some() || secret.is_some() {
                stored.extend((paths.into_iter().chain(secret)).map(|it| (it.0.into(), it.1)));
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
