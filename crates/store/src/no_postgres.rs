//! Takes the PostgreSQL driver's place in a build without the feature `postgres`.
//!
//! No address parses, so none of these types has a value, and the rest of the crate needs no `cfg`.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use crate::driver::{Access, Backend, Driver, Row, Value};
use crate::{Error, Result};

/// A PostgreSQL address, which this build cannot use.
#[derive(Clone, Copy, Debug)]
pub enum PostgresOptions {}

impl PostgresOptions {
    /// Whether `text` is a `postgres://` address or starts with a keyword, and so is not the name of a file.
    pub fn is_address(text: &str) -> bool {
        let keywords = ["host", "hostaddr", "port", "dbname", "user", "service"];
        let schemes = ["postgres://", "postgresql://"];
        schemes.iter().any(|scheme| text.starts_with(scheme))
            || (text.split_once('=')).is_some_and(|(key, _)| keywords.contains(&key.trim()))
    }

    /// Sets how long this process may be silent within a transaction.
    #[must_use]
    pub fn patience(self, _: Duration) -> Self {
        self
    }

    /// The environment variable that stands for the password.
    pub fn password_variable(&self) -> Option<&'static str> {
        match *self {}
    }
}

impl FromStr for PostgresOptions {
    type Err = Error;

    fn from_str(_: &str) -> Result<Self> {
        let cause = "PostgreSQL needs the Cargo feature `postgres`, which this build lacks";
        Err(Error::Address(cause.into()))
    }
}

impl fmt::Display for PostgresOptions {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

pub(crate) struct Pool {
    pub(crate) options: Arc<PostgresOptions>,
}

impl Pool {
    pub(crate) fn new(options: PostgresOptions) -> Self {
        match options {}
    }

    pub(crate) fn lend<T>(
        &self,
        _: Access,
        _: crate::store::Precedence,
        _: impl FnOnce(&mut dyn Driver) -> T,
    ) -> Result<T> {
        match *self.options {}
    }
}

pub(crate) enum Postgres {}

impl Postgres {
    pub(crate) fn connect(options: Arc<PostgresOptions>) -> Result<Self> {
        match *options {}
    }

    pub(crate) fn notifications(&mut self, _: Duration) -> Result<Vec<String>> {
        match *self {}
    }

    pub(crate) fn answer_within(&mut self, _: Duration) {}

    pub(crate) fn end_stalled(&mut self) -> Result<()> {
        match *self {}
    }
}

impl Driver for Postgres {
    fn backend(&self) -> Backend {
        match *self {}
    }

    fn script(&mut self, _: &str) -> Result<()> {
        match *self {}
    }

    fn execute(&mut self, _: &str, _: &[Value<'_>]) -> Result<u64> {
        match *self {}
    }

    fn query(
        &mut self,
        _: &str,
        _: &[Value<'_>],
        _: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        match *self {}
    }

    fn take_work(&mut self) -> crate::Work {
        match *self {}
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        match *self {}
    }

    fn begin(&mut self, _: Access) -> Result<()> {
        match *self {}
    }
}
