//! What has been concluded about the workers that fell silent.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::driver::params;
use crate::{NodeId, Reader, Result, Writer};

/// What became of a silent worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerFate {
    /// An alert has been raised, and its end has not.
    Lost,
    /// One of its name has started since, so nobody misses it.
    Replaced,
}

/// A silent worker. This outlasts its own row, since the end of its loss may have to be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostWorker {
    /// Its name.
    pub name: String,
    /// When it was last heard.
    pub contact_at: Timestamp,
    /// What became of it.
    pub fate: WorkerFate,
}

impl Reader<'_> {
    /// The silent workers that have a fate.
    pub fn lost_workers(&mut self) -> Result<BTreeMap<NodeId, LostWorker>> {
        let sql = "SELECT id, name, contact_at, replaced FROM lost_workers";
        let all = self.all(sql, params![], |row| {
            let lost = LostWorker {
                name: row.text(1)?.to_owned(),
                contact_at: row.time(2)?,
                fate: match row.number::<i64>(3)? {
                    0 => WorkerFate::Lost,
                    _ => WorkerFate::Replaced,
                },
            };
            Ok((NodeId(row.number(0)?), lost))
        })?;
        Ok(all.into_iter().collect())
    }
}

impl Writer<'_> {
    /// Records a silent worker's fate, or with `None` forgets it.
    pub fn set_lost_worker(&mut self, id: NodeId, lost: Option<&LostWorker>) -> Result<()> {
        self.execute("DELETE FROM lost_workers WHERE id = ?1", params![id.0])?;
        let Some(lost) = lost else {
            return Ok(());
        };
        let sql =
            "INSERT INTO lost_workers (id, name, contact_at, replaced) VALUES (?1, ?2, ?3, ?4)";
        let is_replaced = lost.fate == WorkerFate::Replaced;
        let values = params![id.0, lost.name.as_str(), lost.contact_at, is_replaced];
        self.execute(sql, values).map(drop)
    }
}
