//! The SQLite driver.

mod file;
mod pausing;

use std::cell::RefCell;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params, Statement, StatementStatus, params_from_iter};

pub(crate) use self::file::OnDisk;
pub(crate) use self::pausing::Pausing;
use crate::driver::{Access, Backend, Driver, Row, Value};
use crate::{Error, Result, Work};

pub(crate) struct Sqlite(Connection, RefCell<Work>);

impl Sqlite {
    pub(crate) fn in_memory() -> Result<Self> {
        Self::new(Connection::open_in_memory()?)
    }

    /// Opens a connection without writing to the file.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::new(Connection::open(path)?)
    }

    fn new(connection: Connection) -> Result<Self> {
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise a statement is planned again whenever its LIMIT is bound.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        Ok(Self(connection, RefCell::default()))
    }

    /// Lets readers work beside the one writer, and syncs every commit.
    ///
    /// A pass touches a page of several indexes for each job. The cache holds those of a few
    /// thousand jobs.
    pub(crate) fn make_durable(&mut self) -> Result<()> {
        self.script(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -65536",
        )
    }

    /// Runs a statement once for each set of parameters, and returns how many rows it changed.
    pub(crate) fn execute_each<'a>(
        &self,
        sql: &str,
        sets: impl IntoIterator<Item: AsRef<[Value<'a>]>>,
    ) -> Result<u64> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut work = Work::default();
        for params in sets {
            let rows = statement.execute(bind(params.as_ref()))?;
            work.count_change(params.as_ref(), rows as u64);
        }
        self.count(work, &statement);
        Ok(work.rows_written)
    }

    /// Runs a query once for each set of parameters, and hands every row to `each`.
    pub(crate) fn query_each<'a>(
        &self,
        sql: &str,
        sets: impl IntoIterator<Item: AsRef<[Value<'a>]>>,
        each: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.0.prepare_cached(sql)?;
        let columns = statement.column_count();
        let mut work = Work::default();
        for params in sets {
            work.statements += 1;
            let mut rows = statement.query(bind(params.as_ref()))?;
            while let Some(row) = rows.next()? {
                let mut values = Vec::with_capacity(columns);
                for column in 0..columns {
                    values.push(value(row.get_ref(column)?)?);
                }
                work.count_row(&values);
                each(Row(&values))?;
            }
        }
        self.count(work, &statement);
        Ok(())
    }

    fn count(&self, mut work: Work, statement: &Statement<'_>) {
        work.steps = (statement
            .reset_status(StatementStatus::VmStep)
            .cast_unsigned())
        .into();
        *self.1.borrow_mut() += work;
    }
}

/// Makes this process the database's only server, until the returned file is closed.
///
/// The lock is on a file of its own, because closing any other handle on the database would drop
/// SQLite's locks.
pub(crate) fn hold(path: &Path, holder: &str) -> Result<File> {
    let failed = |cause: std::io::Error| Error::Open {
        path: path.to_owned(),
        cause: cause.into(),
    };
    // Logs may hold anything, so only the owner reads a new database.
    let private = |path: &Path| {
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
    };
    if !path.exists() {
        private(path).map_err(failed)?;
    }
    // Every link to the database must lead to the same lock.
    let lock_path = path
        .canonicalize()
        .map_err(failed)?
        .with_added_extension("lock");
    let mut lock = private(&lock_path).map_err(failed)?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            let holder = std::fs::read_to_string(&lock_path).map_err(failed)?;
            return Err(Error::Held {
                path: path.to_owned(),
                holder,
            });
        }
        Err(TryLockError::Error(cause)) => return Err(failed(cause)),
    }
    // The description is a courtesy, for which a full disk may have no room.
    let _ = (lock.set_len(0)).and_then(|()| lock.write_all(holder.as_bytes()));
    Ok(lock)
}

/// Whether a server has the database open. In doubt, it has.
pub(crate) fn is_served(path: &Path) -> bool {
    let look = || {
        let path = path.canonicalize()?;
        let mut log = path.clone().into_os_string();
        log.push("-wal");
        // Trying the lock could turn away a server that is starting, so it comes last.
        let is_served = Path::new(&log).try_exists()?
            && (File::open(path.with_added_extension("lock"))?.try_lock_shared()).is_err();
        Ok(is_served)
    };
    look().unwrap_or_else(|error: std::io::Error| error.kind() != std::io::ErrorKind::NotFound)
}

impl Driver for Sqlite {
    fn backend(&self) -> Backend {
        Backend::Sqlite
    }

    fn as_sqlite(&self) -> Option<&Self> {
        Some(self)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.execute_batch(sql)?)
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        self.execute_each(sql, [params])
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        each: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.query_each(sql, [params], each)
    }

    fn take_work(&mut self) -> Work {
        self.1.take()
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        let mut statement = self
            .0
            .prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
        Ok(statement
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        // A transaction that a panic or a failed rollback left open must never be committed.
        if !self.0.is_autocommit() {
            self.script("ROLLBACK")?;
        }
        self.script(match access {
            Access::Read => "BEGIN",
            Access::Exclusive | Access::Shared => "BEGIN IMMEDIATE",
        })
    }
}

fn value(column: ValueRef<'_>) -> Result<Value<'_>> {
    match column {
        ValueRef::Null => Ok(Value::Null),
        ValueRef::Integer(number) => Ok(number.into()),
        ValueRef::Blob(bytes) => Ok(bytes.into()),
        other => other
            .as_str()
            .map(Value::from)
            .map_err(|error| Error::Unreadable(error.to_string())),
    }
}

fn bind<'a>(params: &'a [Value<'_>]) -> impl Params + 'a {
    params_from_iter(params.iter().map(|value| match value {
        Value::Null | Value::Integers(_) | Value::Texts(_) => ValueRef::Null,
        Value::Integer(number) => ValueRef::Integer(*number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
    }))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.into())
    }
}
