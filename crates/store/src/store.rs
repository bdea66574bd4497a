//! Opening a database, and its transactions.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::driver::{Access, Backend, Driver, Row, Select, Value};
use crate::postgres::{Pool, Postgres, PostgresOptions};
use crate::sqlite::{self, OnDisk, Sqlite};
use crate::work::Meter;
use crate::{Error, Result, Work, schema};

/// An open database. Clones share it. Every call blocks.
#[derive(Clone)]
pub struct Store(Arc<Connections>, Arc<Mutex<Meter>>);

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
        let store = Self(Arc::new(connections), Arc::default());
        store.write(schema::migrate)?;
        Ok(store)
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
                pool.lend(access, |driver| transact(driver, access, work))?
            }
            Connections::File(file) => file.transact(access, work),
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
    let result = work(&mut Writer::new(driver)).and_then(|value| {
        driver.commit()?;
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

/// The changes that can be made in a transaction. It is also a [`Reader`].
pub struct Writer<'a>(Reader<'a>);

impl<'a> Writer<'a> {
    pub(crate) fn new(driver: &'a mut dyn Driver) -> Self {
        Self(Reader { driver })
    }

    pub(crate) fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        self.0.driver.execute(sql, params)
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.0
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
