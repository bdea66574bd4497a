//! Which of several servers' jobs files is in force.
//!
//! Clocks and modification times cannot tell, so the database remembers the order in which contents
//! were loaded. A content that it has not seen is new, and one that it has seen replaced is old.

use std::collections::BTreeMap;

use tocsin_engine::{Alert, AlertKind};
use tocsin_store::{Error as StoreError, NodeId, Owner, Reader};

use super::program::program_of;
use super::staging::Offer;
use crate::{Error, Pass};

/// A digest of the contents of each file, under a name that is the same on every server.
pub(crate) type FileDigests = BTreeMap<String, String>;

/// How a server came by its jobs files.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileReading {
    /// Whose files they are.
    pub(crate) owner: Owner,
    /// The server's name.
    pub(crate) node: String,
    /// This start of it, from its first pass on.
    pub(crate) id: Option<NodeId>,
    /// What this process offered last.
    pub(crate) previous: FileDigests,
    /// What it has just read.
    pub(crate) digests: FileDigests,
    /// A digest of each way to spell the path that it was given.
    pub(crate) paths: Vec<String>,
    /// Whether an operator asked for these very files.
    pub(crate) is_ordered: bool,
}

/// The other active processes that read an owner's files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Peers {
    None,
    /// Each has a name of its own.
    Distinct,
    /// One has this one's name, as the copies of a program on one host do.
    Namesake,
}

impl FileReading {
    pub(super) fn peers(&self, db: &mut Reader<'_>) -> Result<Peers, StoreError> {
        let mut nodes = db.nodes()?;
        nodes.retain(|node| {
            // A server that was killed is still listed, under the name of its successor.
            let is_self = match self.owner {
                Owner::Servers => node.name == self.node,
                _ => Some(node.id) == self.id,
            };
            !is_self && !node.draining && program_of(node).map(|it| it.0) == self.owner.program()
        });
        Ok(match nodes.iter().any(|node| node.name == self.node) {
            true => Peers::Namesake,
            false if nodes.is_empty() => Peers::None,
            false => Peers::Distinct,
        })
    }
}

impl Offer for FileReading {
    fn owner(&self) -> Owner {
        self.owner.clone()
    }

    fn superseded(&self, db: &mut Reader<'_>) -> Result<Option<String>, StoreError> {
        if self.is_ordered || !db.is_shared() {
            return Ok(None);
        }
        let previous = match self.peers(db)? {
            Peers::None => return Ok(None),
            // What is stored under the name may be the other's reading.
            Peers::Namesake => self.previous.clone(),
            Peers::Distinct => db.files_read_by(&self.node)?,
        };
        for (name, digest) in &self.digests {
            let Some(age @ 1..) = db.versions_since(name, digest)? else {
                continue;
            };
            // Going back is a rollback. Going forward to an old version is a deployment that lags.
            let went_back = match previous.get(name) {
                Some(previous) => db.versions_since(name, previous)?.unwrap_or(0) < age,
                None => false,
            };
            if !went_back {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    fn record(&self, pass: &mut Pass<'_, '_>, is_loaded: bool) -> Result<(), Error> {
        for (name, digest) in self.digests.iter().filter(|_| is_loaded) {
            pass.db.set_version(name, digest)?;
        }
        if self.owner == Owner::Servers {
            let is_alone = self.peers(pass.db)? == Peers::None;
            pass.db.note_paths(&self.paths, is_alone)?;
        }
        pass.accept_file(&self.node, &self.digests)
    }
}

impl Pass<'_, '_> {
    /// Records that the server `node` has these files and none with an error, and tells if no server has one any more.
    pub(crate) fn accept_file(&mut self, node: &str, digests: &FileDigests) -> Result<(), Error> {
        let now = self.now();
        self.db.note_files_read(node, digests, now)?;
        self.db.accept_file(node)?;
        if self.db.refused_files()?.is_empty() {
            let summary = &match digests.is_empty() {
                true => format!(
                    "the server {node} has started without a jobs file; the refused one is no longer read, and the last good one stays in force"
                ),
                false => "the jobs file is valid again".to_owned(),
            };
            self.raise_alert(Alert::new(AlertKind::Reloaded, self.now(), summary))?;
        }
        Ok(())
    }

    /// Records that the jobs file of the server `node` has an error, and raises `alert`.
    pub(crate) fn refuse_file(&mut self, node: &str, alert: Alert) -> Result<(), Error> {
        let now = self.now();
        self.db.refuse_file(node, now)?;
        Ok(self.raise_alert(alert)?)
    }
}
