//! Long reads of a database in memory, which has only one connection.

use parking_lot::MutexGuard;

use super::Sqlite;
use crate::driver::{Access, Backend, Driver, Row, Value};
use crate::{Result, Work};

/// The statements and rows, or else the bytes, between two pauses. Either takes some milliseconds.
const ROWS_A_TURN: u64 = 5000;
const BYTES_A_TURN: u64 = 4 << 20;

/// A read that lets those who wait go first, whenever it has done a turn's work.
pub(crate) struct Pausing<'a> {
    connection: MutexGuard<'a, Sqlite>,
    /// In this turn, and in those before.
    turn: Work,
    earlier: Work,
}

impl<'a> Pausing<'a> {
    pub(crate) fn new(connection: MutexGuard<'a, Sqlite>) -> Self {
        Self {
            connection,
            turn: Work::default(),
            earlier: Work::default(),
        }
    }
}

impl Driver for Pausing<'_> {
    fn backend(&self) -> Backend {
        Backend::Sqlite
    }

    fn as_sqlite(&self) -> Option<&Sqlite> {
        Some(&self.connection)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.connection.script(sql)
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        self.connection.execute(sql, params)
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        each: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.turn += self.connection.take_work();
        let turn = self.turn;
        if turn.statements + turn.rows_read > ROWS_A_TURN || turn.bytes_read > BYTES_A_TURN {
            self.earlier += std::mem::take(&mut self.turn);
            self.connection.commit()?;
            MutexGuard::bump(&mut self.connection);
            self.connection.begin(Access::Read)?;
        }
        self.connection.query(sql, params, each)
    }

    fn take_work(&mut self) -> Work {
        let mut work = self.connection.take_work();
        work += std::mem::take(&mut self.turn);
        work += std::mem::take(&mut self.earlier);
        work
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        self.connection.tables()
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.connection.begin(access)
    }
}
