//! Moving everything from one database to another.

use std::fmt;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::driver::{Access, Driver, Value, params};
use crate::postgres::{Postgres, PostgresOptions};
use crate::sqlite::{self, Sqlite};
use crate::store::transact;
use crate::{Error, Reader, Result, Store, Writer, schema};

/// One statement inserts this many rows, or as many as make up [`BATCH_BYTES`].
const BATCH_ROWS: usize = 128;
const BATCH_BYTES: usize = 1 << 20;

/// Where a database is. It is shown without its password.
#[derive(Clone, Debug)]
pub enum Location {
    /// An SQLite file.
    Sqlite(PathBuf),
    /// A PostgreSQL database.
    Postgres(Box<PostgresOptions>),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(options) => options.fmt(f),
        }
    }
}

/// A table that has been copied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CopiedTable {
    /// Its name.
    pub name: String,
    /// How many rows both databases hold.
    pub rows: u64,
}

/// How far a copy has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CopyProgress<'a> {
    /// The table that is being copied.
    pub table: &'a str,
    /// The rows of all tables that have been copied.
    pub done: u64,
    /// The rows of all tables.
    pub total: u64,
}

/// Copies everything from a database that no server uses into an empty one, in one transaction.
///
/// `from` is left as it is, even if its format is an earlier one. A server that tries to open an
/// SQLite file meanwhile is shown `holder`.
pub fn copy(
    from: &Location,
    to: &Location,
    holder: &str,
    mut progress: impl FnMut(CopyProgress<'_>),
) -> Result<Vec<CopiedTable>> {
    let tables = Table::all()?;
    // Both ends are looked at before the source is locked, since they may be one database.
    let mut source = End::existing(from, holder)?;
    let mut target = End::open(to, holder)?;
    transact(target.driver.as_mut(), Access::Read, |db| {
        check_empty(db, &tables, to)
    })?;

    source.driver.begin(Access::Exclusive)?;
    // This transaction is never committed, so its migration is undone.
    let mut source = Writer::new(source.driver.as_mut());
    source.driver.allow_long_calls()?;
    schema::migrate(&mut source)?;
    if matches!(from, Location::Postgres(_)) {
        check_unused(&mut source, from)?;
    }
    let counted = tables.iter().map(|table| {
        let (name, rows) = (table.name.clone(), table.count(&mut source)?);
        Ok(CopiedTable { name, rows })
    });
    let counted: Vec<_> = counted.collect::<Result<_>>()?;
    let (mut done, total) = (0, counted.iter().map(|table| table.rows).sum());

    transact(target.driver.as_mut(), Access::Exclusive, |target| {
        target.driver.allow_long_calls()?;
        check_empty(target, &tables, to)?;
        schema::migrate(target)?;
        target.execute("DELETE FROM job_count", params![])?;
        for (table, CopiedTable { name, rows }) in tables.iter().zip(&counted) {
            table.copy(&mut source, target, |more| {
                done += more;
                let table = name;
                progress(CopyProgress { table, done, total });
            })?;
            let found = table.count(target)?;
            if found != *rows {
                let cause = format!("expected {rows} rows in the copy of {name}, found {found}");
                return Err(Error::Database(cause.into()));
            }
        }
        // Without statistics, PostgreSQL would plan for empty tables until it got round to them.
        let analyse = target.on_postgres("ANALYZE");
        if !analyse.is_empty() {
            let names: Vec<_> = tables.iter().map(|table| table.name.as_str()).collect();
            target
                .driver
                .script(&format!("{analyse} {}", names.join(", ")))?;
        }
        Ok(())
    })?;
    Ok(counted)
}

fn check_empty(db: &mut Reader<'_>, tables: &[Table], location: &Location) -> Result<()> {
    schema::format(db).map_err(|error| unfit(location, error))?;
    let present = db.driver.tables()?;
    // The count of jobs has its row from the start.
    let counts = |table: &&Table| present.contains(&table.name) && table.name != "job_count";
    for table in tables.iter().filter(counts) {
        let sql = format!("SELECT 1 FROM {} LIMIT 1", table.name);
        if db.first(&sql, params![], |_| Ok(()))?.is_some() {
            return Err(Error::NotEmpty(location.to_string()));
        }
    }
    Ok(())
}

fn check_unused(db: &mut Reader<'_>, location: &Location) -> Result<()> {
    let names: Vec<_> = db.nodes()?.into_iter().map(|node| node.name).collect();
    if names.is_empty() {
        return Ok(());
    }
    let cause = format!("the database is in use by {}", names.join(", "));
    Err(unfit(location, cause))
}

pub(crate) fn unfit(location: &impl fmt::Display, cause: impl fmt::Display) -> Error {
    Error::Unfit {
        location: location.to_string(),
        cause: cause.to_string(),
    }
}

/// A database that has been neither migrated nor changed.
struct End {
    driver: Box<dyn Driver>,
    _lock: Option<File>,
}

impl End {
    fn open(location: &Location, holder: &str) -> Result<Self> {
        Ok(match location {
            Location::Sqlite(path) => Self {
                _lock: Some(sqlite::hold(path, holder)?),
                driver: Box::new(Sqlite::open(path).map_err(|error| unfit(location, error))?),
            },
            Location::Postgres(options) => Self {
                _lock: None,
                driver: Box::new(Postgres::connect(Arc::new(*options.clone()))?),
            },
        })
    }

    fn existing(location: &Location, holder: &str) -> Result<Self> {
        if let Location::Sqlite(path) = location {
            path.metadata().map_err(|error| unfit(location, error))?;
        }
        let mut end = Self::open(location, holder)?;
        match transact(end.driver.as_mut(), Access::Read, |db| schema::format(db)) {
            Ok(0) => Err(unfit(location, "it holds none of Tocsin's tables")),
            Ok(_) => Ok(end),
            Err(error) => Err(unfit(location, error)),
        }
    }
}

struct Table {
    name: String,
    columns: Vec<String>,
}

impl Table {
    /// The tables that the migrations make, so that no list has to be kept.
    fn all() -> Result<Vec<Self>> {
        Store::in_memory()?.read(|db| {
            let mut names = db.driver.tables()?;
            names.retain(|name| name != "tocsin_format");
            names.sort();
            let table = |name: String| {
                let sql = "SELECT name FROM pragma_table_info(?1)";
                let columns = db.all(sql, params![&*name], |row| Ok(row.text(0)?.to_owned()))?;
                Ok(Self { name, columns })
            };
            names.into_iter().map(table).collect()
        })
    }

    fn count(&self, db: &mut Reader<'_>) -> Result<u64> {
        let sql = format!("SELECT count(*) FROM {}", self.name);
        let count = db.first(&sql, params![], |row| row.number(0))?;
        Ok(count.unwrap_or_default())
    }

    fn copy(
        &self,
        source: &mut Reader<'_>,
        target: &mut Writer<'_>,
        mut copied: impl FnMut(u64),
    ) -> Result<()> {
        let sql = format!("SELECT {} FROM {}", self.columns.join(", "), self.name);
        let (mut cells, mut bytes) = (Vec::new(), 0);
        source.driver.query(&sql, params![], &mut |row| {
            for value in row.0 {
                let cell = Cell::from(value);
                bytes += cell.size();
                cells.push(cell);
            }
            if bytes >= BATCH_BYTES || cells.len() >= BATCH_ROWS * self.columns.len() {
                copied(self.insert(target, &cells)?);
                cells.clear();
                bytes = 0;
            }
            Ok(())
        })?;
        if !cells.is_empty() {
            copied(self.insert(target, &cells)?);
        }
        Ok(())
    }

    fn insert(&self, target: &mut Writer<'_>, cells: &[Cell]) -> Result<u64> {
        let marks: Vec<_> = (1..=cells.len()).map(|n| format!("?{n}")).collect();
        let rows = marks.chunks(self.columns.len()).map(|row| row.join(", "));
        let sql = format!(
            "INSERT INTO {} ({}) VALUES ({})",
            self.name,
            self.columns.join(", "),
            rows.collect::<Vec<_>>().join("), (")
        );
        target.execute(&sql, &cells.iter().map(Cell::value).collect::<Vec<_>>())
    }
}

/// A value that outlives its row.
enum Cell {
    Number(Option<i64>),
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&Value<'_>> for Cell {
    fn from(value: &Value<'_>) -> Self {
        match value {
            Value::Integer(number) => Self::Number(Some(*number)),
            Value::Text(text) => Self::Text(text.to_string()),
            Value::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
            // No row holds an array.
            Value::Null | Value::Integers(_) | Value::Texts(_) => Self::Number(None),
        }
    }
}

impl Cell {
    fn size(&self) -> usize {
        match self {
            Self::Number(_) => size_of::<i64>(),
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Number(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
            Self::Bytes(bytes) => bytes.as_slice().into(),
        }
    }
}
