//! Opening a database, and its transactions.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::driver::{Access, Backend, Driver, Row, Select, Value};
use crate::postgres::{Pool, Postgres, PostgresOptions};
use crate::sqlite::{self, OnDisk, Pausing, Sqlite};
use crate::work::Meter;
use crate::{Error, Result, Work, schema};

/// An open database. Clones share it. Every call blocks.
#[derive(Clone)]
pub struct Store(Arc<Connections>, Arc<Mutex<Meter>>, Precedence);

/// Who goes first when reads and the scheduler want the same connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precedence {
    Ordinary,
    /// The reads of callers, who may ask for any amount.
    GivesWay,
}

enum Connections {
    Memory(Mutex<Sqlite>),
    File(OnDisk),
    Postgres(Pool),
}

impl Store {
    /// How many connections to an SQLite file are kept for reading.
    pub const READERS: usize = 8;

    /// A database that ends with the process.
    pub fn in_memory() -> Result<Self> {
        Self::migrated(Connections::Memory(Mutex::new(Sqlite::in_memory()?)))
    }

    /// Opens or creates an SQLite file, as its only server. Another server is refused, and shown `holder`.
    pub fn sqlite(path: &Path, holder: &str) -> Result<Self> {
        let open = || {
            let lock = sqlite::hold(path, holder)?;
            let mut driver = Sqlite::open(path)?;
            schema::format(&mut Reader {
                driver: &mut driver,
            })?;
            driver.make_durable()?;
            Self::migrated(Connections::File(OnDisk::new(path, driver, lock)))
        };
        open().map_err(|error| match error {
            Error::Database(cause) => Error::Open {
                path: path.to_owned(),
                cause,
            },
            other => other,
        })
    }

    /// Opens a PostgreSQL database, which other servers may share. An empty one is given its tables.
    ///
    /// ```no_run
    /// let store = tocsin_store::Store::postgres("postgres://tocsin@db/tocsin".parse()?)?;
    /// # Ok::<(), tocsin_store::Error>(())
    /// ```
    pub fn postgres(options: PostgresOptions) -> Result<Self> {
        Self::migrated(Connections::Postgres(Pool::new(options)))
    }

    fn migrated(connections: Connections) -> Result<Self> {
        let store = Self(Arc::new(connections), Arc::default(), Precedence::Ordinary);
        store.write(schema::migrate)?;
        Ok(store)
    }

    /// A clone whose reads give way to all other work.
    ///
    /// They never take the last connection to PostgreSQL. In memory, a long one pauses between its
    /// statements, and then sees what has been written meanwhile.
    pub fn giving_way(&self) -> Self {
        Self(self.0.clone(), self.1.clone(), Precedence::GivesWay)
    }

    /// Whether other servers may be using the same database.
    pub fn is_shared(&self) -> bool {
        matches!(*self.0, Connections::Postgres(_))
    }

    /// What it and its clones have done since it was opened.
    pub fn work(&self) -> Work {
        self.1.lock().total
    }

    /// For each count, the most that one writing transaction has done since this was last asked.
    pub fn take_largest_write(&self) -> Work {
        std::mem::take(&mut self.1.lock().largest_write)
    }

    /// Empties the cache that a burst of changes has filled.
    pub fn release_memory(&self) -> Result<()> {
        match &*self.0 {
            Connections::File(file) => file.release_memory(),
            Connections::Memory(_) | Connections::Postgres(_) => Ok(()),
        }
    }

    /// Leaves an SQLite database as one file, whoever still has a clone. Later transactions fail.
    pub fn close(&self) -> Result<()> {
        match &*self.0 {
            Connections::File(file) => file.close(),
            Connections::Memory(_) | Connections::Postgres(_) => Ok(()),
        }
    }

    /// Opens a session outside the pool, such as for `LISTEN`. A store that is not shared has none.
    pub(crate) fn dedicated(&self) -> Result<Option<Postgres>> {
        match &*self.0 {
            Connections::Postgres(pool) => Postgres::connect(pool.options.clone()).map(Some),
            Connections::Memory(_) | Connections::File(_) => Ok(None),
        }
    }

    /// Runs `work` on one consistent view, without holding up the writer.
    pub fn read<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Reader<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact(Access::Read, |db| work(db))
    }

    /// Runs `work` in a transaction, which is committed and synced if it succeeds, and undone if not.
    pub fn write<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact(Access::Exclusive, work)
    }

    /// Like [`write`](Self::write), but other servers may do the same meanwhile. `work` must lock what it changes.
    pub fn write_shared<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact(Access::Shared, work)
    }

    fn transact<T, E: From<Error>>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let work = |db: &mut Writer<'_>| {
            let result = work(db);
            (self.1.lock()).count_transaction(access, db.driver.take_work());
            result
        };
        match &*self.0 {
            Connections::Postgres(pool) => {
                pool.lend(access, self.2, |driver| transact(driver, access, work))?
            }
            Connections::File(file) => file.transact(access, work),
            Connections::Memory(only)
                if access == Access::Read && self.2 == Precedence::GivesWay =>
            {
                transact(&mut Pausing::new(only.lock()), access, work)
            }
            Connections::Memory(writer) => transact(&mut *writer.lock(), access, work),
        }
    }
}

pub(crate) fn transact<T, E: From<Error>>(
    driver: &mut dyn Driver,
    access: Access,
    work: impl FnOnce(&mut Writer<'_>) -> Result<T, E>,
) -> Result<T, E> {
    driver.begin(access)?;
    let mut db = Writer::new(driver);
    let result = work(&mut db).and_then(|value| {
        db.store_job_count()?;
        db.driver.commit()?;
        Ok(value)
    });
    if result.is_err() {
        // The database may have rolled back by itself, and the first error is the one that matters.
        let _ = driver.script("ROLLBACK");
    }
    result
}

/// The questions that can be asked in a transaction.
pub struct Reader<'a> {
    pub(crate) driver: &'a mut dyn Driver,
}

impl Reader<'_> {
    /// See [`Store::is_shared`].
    pub fn is_shared(&self) -> bool {
        self.driver.backend() == Backend::Postgres
    }

    /// A clause that SQLite neither knows nor needs, such as a row lock.
    pub(crate) fn on_postgres(&self, clause: &'static str) -> &'static str {
        match self.driver.backend() {
            Backend::Postgres => clause,
            Backend::Sqlite => "",
        }
    }

    pub(crate) fn all<T>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        mut read: impl FnMut(Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.driver.query(sql, params, &mut |row| {
            read(row).map(|value| rows.push(value))
        })?;
        Ok(rows)
    }

    pub(crate) fn first<T>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        read: impl FnMut(Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    pub(crate) fn select<T>(
        &mut self,
        select: &Select<'_>,
        read: impl FnMut(Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.all(&select.sql, &select.params, read)
    }
}

impl Reader<'_> {
    /// The first `limit` rows of `select` that can be read. One that is damaged must not hide the others.
    pub(crate) fn select_readable<T>(
        &mut self,
        what: &str,
        select: &Select<'_>,
        limit: usize,
        read: impl Fn(Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut asked = limit;
        loop {
            let mut select = select.clone();
            select.push("LIMIT ?", &[asked.into()]);
            let rows = self.select(&select, |row| Ok(read(row)))?;
            if rows.len() < asked || rows.iter().flatten().count() >= limit {
                let mut causes = rows.iter().filter_map(|row| row.as_ref().err());
                if let Some(cause) = causes.next() {
                    let count = 1 + causes.count();
                    tracing::warn!(
                        "a list of {what} leaves out {count} that cannot be read: {cause}"
                    );
                }
                return Ok(rows.into_iter().flatten().take(limit).collect());
            }
            asked = asked.saturating_mul(2);
        }
    }
}

/// The changes that can be made in a transaction. It is also a [`Reader`].
pub struct Writer<'a> {
    reader: Reader<'a>,
    /// Stored once, at the end: PostgreSQL slows down on a row that one transaction keeps changing.
    pub(crate) jobs_gained: i64,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(driver: &'a mut dyn Driver) -> Self {
        Self {
            reader: Reader { driver },
            jobs_gained: 0,
        }
    }

    pub(crate) fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        self.reader.driver.execute(sql, params)
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}
