//! What has been loaded from jobs files, and whose file was refused.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::driver::params;
use crate::{Reader, Result, Writer};

/// A version is forgotten after this many later ones, and then passes for new.
const VERSIONS_KEPT: i64 = 1000;

impl Reader<'_> {
    /// How many versions of `file` have been loaded since the one with this digest, if it ever was.
    pub fn versions_since(&mut self, file: &str, digest: &str) -> Result<Option<u64>> {
        let sql = "SELECT (SELECT max(number) FROM file_versions WHERE file = ?1) - number \
            FROM file_versions WHERE file = ?1 AND digest = ?2";
        self.first(sql, params![file, digest], |row| row.number(0))
    }

    /// The names of the servers whose jobs file has an error, and since when. Those that are gone or draining are left out.
    pub fn refused_files(&mut self) -> Result<BTreeMap<String, Timestamp>> {
        let mut refused = self.all("SELECT node, since FROM refused_files", params![], |row| {
            Ok((row.text(0)?.to_owned(), row.time(1)?))
        })?;
        if !refused.is_empty() {
            let nodes = self.nodes()?;
            refused.retain(|(name, _)| nodes.iter().any(|it| it.name == *name && !it.draining));
        }
        Ok(refused.into_iter().collect())
    }
}

impl Writer<'_> {
    /// Makes this the version of `file` that is in force.
    pub fn set_version(&mut self, file: &str, digest: &str) -> Result<()> {
        if self.versions_since(file, digest)? == Some(0) {
            return Ok(());
        }
        let sql = "SELECT coalesce(max(number), 0) + 1 FROM file_versions WHERE file = ?1";
        let number: Option<i64> = self.first(sql, params![file], |row| row.number(0))?;
        let number = number.unwrap_or(1);
        self.execute(
            "INSERT INTO file_versions (file, digest, number) VALUES (?1, ?2, ?3) \
             ON CONFLICT (file, digest) DO UPDATE SET number = excluded.number",
            params![file, digest, number],
        )?;
        let sql = "DELETE FROM file_versions WHERE file = ?1 AND number < ?2";
        self.execute(sql, params![file, number - VERSIONS_KEPT])
            .map(drop)
    }

    /// Records that the jobs file of the server `node` has an error.
    pub fn refuse_file(&mut self, node: &str, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO refused_files (node, since) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.execute(sql, params![node, now]).map(drop)
    }

    /// Records that it has none, and forgets the servers that are gone.
    pub fn accept_file(&mut self, node: &str) -> Result<()> {
        let sql =
            "DELETE FROM refused_files WHERE node = ?1 OR node NOT IN (SELECT name FROM nodes)";
        self.execute(sql, params![node]).map(drop)
    }
}
