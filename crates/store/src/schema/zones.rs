//! Gives the jobs without a schedule the zone of their dates, which definitions before format 3 lack.

use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use tocsin_engine::read_json;
use tocsin_schedule::find_zone;

use super::definitions::rewrite;
use crate::{Result, Writer};

pub(super) fn migrate(db: &mut Writer<'_>) -> Result<()> {
    let host = TimeZone::system();
    rewrite(db, |spec, inherited, definition| {
        let mut job: Map<_, _> = read_json(definition).ok()?;
        // The table's own, or else its file's, with which `inherited` begins.
        let named = [spec["timezone"].as_str(), inherited.split(' ').next()];
        let named = named.into_iter().find_map(|it| find_zone(it?).ok());
        let zone = named.as_ref().unwrap_or(&host).iana_name()?;
        (zone != "UTC" && job.get("schedule").is_none_or(Value::is_null)).then(|| {
            job.insert("timezone".into(), zone.into());
            job
        })
    })
}
