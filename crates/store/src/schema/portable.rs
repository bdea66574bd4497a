//! Notes what workers need of each job, which definitions before format 3 lack.

use serde_json::{Map, json};
use tocsin_engine::{Job, read_json};

use super::definitions::rewrite;
use crate::{Result, Writer};

pub(super) fn migrate(db: &mut Writer<'_>) -> Result<()> {
    rewrite(db, |spec, _, definition| {
        let mut job: Job = read_json(definition).ok()?;
        let mut stored: Map<_, _> = read_json(definition).ok()?;
        job.prepare_for_workers(spec);
        // The rest of the definition keeps its text.
        let secret = job.holds_secret().then(|| ("holds_secret", json!(true)));
        let paths = job.paths.map(|paths| ("paths", json!(paths)));
        (paths.is_some() || secret.is_some()).then(|| {
            stored.extend((paths.into_iter().chain(secret)).map(|it| (it.0.into(), it.1)));
            stored
        })
    })
}
