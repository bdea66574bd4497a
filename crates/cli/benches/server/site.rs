//! A folder with a jobs file and a database of either kind.

use std::fmt::{self, Display};
use std::fs;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tempfile::TempDir;
use tocsin_config::JobsFile;
use tocsin_runtime::{Scheduler, Settings};
use tocsin_store::{Owner, Store};
use tocsin_testing::Postgres;

use crate::Result;
use crate::floor::Database;
use crate::server::{Server, folder};

const SQLITE_FILE: &str = "tocsin.db";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Backend {
    Sqlite,
    Postgres,
}

impl Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
        })
    }
}

pub(crate) struct Site {
    pub(crate) folder: TempDir,
    postgres: Option<Postgres>,
}

impl Site {
    pub(crate) fn new(backend: Backend) -> Result<Self> {
        Ok(Self {
            folder: folder()?,
            postgres: (backend == Backend::Postgres).then(Postgres::durable),
        })
    }

    /// What `--db` takes.
    pub(crate) fn address(&self) -> String {
        (self.postgres.as_ref()).map_or(SQLITE_FILE.into(), Postgres::url)
    }

    pub(crate) fn database(&self) -> Result<Database> {
        match &self.postgres {
            Some(postgres) => Database::postgres(&postgres.url()),
            None => Database::sqlite(&self.folder.path().join(SQLITE_FILE)),
        }
    }

    /// Replaces the jobs file in one step, as a deploy does.
    pub(crate) fn deploy(&self, jobs: &str) -> Result<()> {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, jobs)?;
        Ok(fs::rename(draft, self.folder.path().join("jobs.toml"))?)
    }

    /// Deploys and loads `jobs` as a server would have at `then`, which has been down since.
    pub(crate) fn deploy_in_the_past(&self, jobs: &str, then: Timestamp) -> Result<()> {
        self.deploy(jobs)?;
        let store = match &self.postgres {
            Some(postgres) => Store::postgres(postgres.url().parse()?)?,
            None => Store::sqlite(&self.folder.path().join(SQLITE_FILE), "a benchmark")?,
        };
        let path = self.folder.path().join("jobs.toml");
        let file = JobsFile::load(&path, &TimeZone::UTC, then).map_err(|it| format!("{it:?}"))?;
        let mut scheduler = Scheduler::join(store, &Settings::new("past", 1), then)?;
        scheduler.pass(then, |pass| pass.load_file(&Owner::Servers, file))?;
        Ok(())
    }

    /// Starts the server `node` on the jobs file.
    pub(crate) fn serve(&self, node: &str) -> Result<Server> {
        Server::with(&self.folder, node, &["jobs.toml", "--db", &self.address()])
    }
}
