//! The little that a database must do for the store: bind values, and return rows.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use tocsin_engine::JobName;

use crate::sqlite::Sqlite;
use crate::{Error, Result, Work};

/// One connection. Parameters are written `?1`, `?2` and so on.
pub(crate) trait Driver {
    /// Which database this is.
    fn backend(&self) -> Backend;
    /// The connection itself if it is to SQLite, which takes a batch row by row.
    fn as_sqlite(&self) -> Option<&Sqlite> {
        None
    }
    /// Runs statements that take no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;
    /// Runs one statement, and returns how many rows it changed.
    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64>;
    /// Runs one statement, and hands each row to `each`.
    fn query(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        each: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()>;
    /// What it has done since this was last asked.
    fn take_work(&mut self) -> Work;
    /// The names of the database's tables.
    fn tables(&mut self) -> Result<Vec<String>>;
    /// Starts a transaction.
    fn begin(&mut self, access: Access) -> Result<()>;
    /// Ends a transaction, and fails unless all of it is kept.
    fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")
    }
    /// Keeps other writers from notifiers, alerts and flood gates until this transaction ends.
    fn lock_alerts(&mut self) -> Result<()> {
        Ok(())
    }
    /// Lifts the bound on this transaction's calls, for work that grows with the database.
    fn allow_long_calls(&mut self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Sqlite,
    Postgres,
}

/// What a transaction does, and so what may happen meanwhile. SQLite has one writer whatever is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Reads one consistent view.
    Read,
    /// Writes while no `Exclusive` or `Shared` transaction does.
    Exclusive,
    /// Writes beside others of its kind, under row locks.
    Shared,
}

/// Builds a statement's parameters.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::driver::Value::from($value)),*] };
}
pub(crate) use params;

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    /// A column of a batch, which only PostgreSQL is given.
    Integers(Vec<Option<i64>>),
    /// As `Integers`.
    Texts(Vec<Option<Cow<'a, str>>>),
}

impl Value<'_> {
    pub(crate) fn json(value: &impl Serialize) -> Result<Self> {
        // Room for a usual record or state, which would otherwise be moved twice as it grew.
        let mut text = Vec::with_capacity(512);
        serde_json::to_writer(&mut text, value)?;
        let text = String::from_utf8(text).map_err(|it| Error::Unreadable(it.to_string()))?;
        Ok(text.into())
    }

    /// Rounds up, so that a row is never found due before its deadline.
    pub(crate) fn deadline(at: Option<Timestamp>) -> Self {
        at.map(|at| at.as_millisecond() + i64::from(at.subsec_nanosecond() % 1_000_000 > 0))
            .into()
    }
}

macro_rules! values_from {
    ($($source:ty => |$value:ident| $made:expr;)*) => {
        $(impl<'a> From<$source> for Value<'a> {
            fn from($value: $source) -> Self { $made }
        })*
    };
}

values_from! {
    i64 => |number| Self::Integer(number);
    i32 => |number| Self::Integer(number.into());
    u32 => |number| Self::Integer(number.into());
    usize => |number| Self::Integer(number.try_into().unwrap_or(i64::MAX));
    u64 => |number| Self::Integer(number.try_into().unwrap_or(i64::MAX));
    bool => |flag| Self::Integer(flag.into());
    Timestamp => |at| Self::Integer(at.as_millisecond());
    &'a str => |text| Self::Text(text.into());
    String => |text| Self::Text(text.into());
    &'a JobName => |name| Self::Text(name.as_str().into());
    &'a [u8] => |bytes| Self::Bytes(bytes);
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// One row of an answer.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a>(pub(crate) &'a [Value<'a>]);

impl<'a> Row<'a> {
    /// Reads a column that may be null, as in `row.optional(2, Row::time)`.
    pub(crate) fn optional<T>(
        self,
        column: usize,
        read: fn(Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.0.get(column) {
            Some(Value::Null) => Ok(None),
            _ => read(self, column).map(Some),
        }
    }

    pub(crate) fn number<T: TryFrom<i64>>(self, column: usize) -> Result<T> {
        match self.0.get(column) {
            Some(&Value::Integer(number)) => number
                .try_into()
                .map_err(|_| self.mismatch(column, "a smaller number")),
            _ => Err(self.mismatch(column, "a number")),
        }
    }

    pub(crate) fn text(self, column: usize) -> Result<&'a str> {
        match self.0.get(column) {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(self.mismatch(column, "text")),
        }
    }

    pub(crate) fn bytes(self, column: usize) -> Result<&'a [u8]> {
        match self.0.get(column) {
            Some(Value::Bytes(bytes)) => Ok(bytes),
            _ => Err(self.mismatch(column, "bytes")),
        }
    }

    pub(crate) fn time(self, column: usize) -> Result<Timestamp> {
        // A deadline at the end of time is rounded up past it.
        Ok(Timestamp::from_millisecond(self.number(column)?).unwrap_or(Timestamp::MAX))
    }

    pub(crate) fn json<T: DeserializeOwned>(self, column: usize) -> Result<T> {
        Ok(tocsin_engine::read_json(self.text(column)?)?)
    }

    /// Reads the name of an enum's variant.
    pub(crate) fn word<T: DeserializeOwned>(self, column: usize) -> Result<T> {
        Ok(T::deserialize(StrDeserializer::<serde_json::Error>::new(
            self.text(column)?,
        ))?)
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(self, column: usize) -> Result<T> {
        self.text(column)?
            .parse()
            .map_err(|error: T::Err| Error::Unreadable(error.to_string()))
    }

    fn mismatch(self, column: usize, expected: &str) -> Error {
        Error::Unreadable(format!(
            "expected {expected} in column {column}, found {:?}",
            self.0.get(column)
        ))
    }
}

/// A query whose conditions depend on a filter. Users' values are only ever bound.
#[derive(Clone)]
pub(crate) struct Select<'a> {
    pub(crate) sql: String,
    pub(crate) params: Vec<Value<'a>>,
}

impl<'a> Select<'a> {
    pub(crate) fn new(sql: &str) -> Self {
        Self {
            sql: sql.to_owned(),
            params: Vec::new(),
        }
    }

    /// Appends `clause`, in which each `?` stands for one of `values`.
    pub(crate) fn push(&mut self, clause: &'static str, values: &[Value<'a>]) {
        let mut pieces = clause.split('?');
        self.sql.push(' ');
        self.sql.extend(pieces.next());
        for (piece, value) in pieces.zip(values) {
            self.params.push(value.clone());
            self.sql += &format!("?{}{piece}", self.params.len());
        }
    }
}
