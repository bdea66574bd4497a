//! Gives the jobs without a schedule the zone of their dates, which definitions before format 3 lack.

use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use tocsin_schedule::find_zone;

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Result, Writer};

pub(super) fn migrate(db: &mut Writer<'_>) -> Result<()> {
    static JOBS: Batch<2> = Batch::update("jobs", 1, "name TEXT, definition TEXT");
    let (host, mut after) = (TimeZone::system(), String::new());
    loop {
        let sql = "SELECT name, spec, inherited, definition FROM jobs WHERE name > ?1 ORDER BY name LIMIT 1000";
        let (mut last, mut rows) = (None, Vec::new());
        db.all(sql, params![after.as_str()], |row| {
            let name = last.insert(row.text(0)?.to_owned());
            let (Ok(spec), Ok(mut job)) = (row.json::<Value>(1), row.json::<Map<_, _>>(3)) else {
                return Ok(());
            };
            // The table's own, or else its file's, with which `inherited` begins.
            let named = [spec["timezone"].as_str(), row.text(2)?.split(' ').next()];
            let named = named.into_iter().find_map(|it| find_zone(it?).ok());
            let zone = named.as_ref().unwrap_or(&host).iana_name();
            if let Some(zone) = zone.filter(|&zone| zone != "UTC")
                && job.get("schedule").is_none_or(Value::is_null)
            {
                job.insert("timezone".into(), zone.into());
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
