//! Statements that are applied to many rows of parameters at once.
//!
//! PostgreSQL gets one statement over arrays, because a round trip and a plan cost far more than a
//! row. SQLite has neither cost, and is quickest with a simple statement for each row.

use std::sync::OnceLock;

use crate::driver::{Row, Value};
use crate::{Reader, Result, Writer};

/// A statement over the table `batch`, whose `N` columns are declared as in `job TEXT, run BIGINT`.
pub(crate) struct Batch<const N: usize> {
    columns: &'static str,
    shape: Shape,
    on_sqlite: OnceLock<String>,
    on_postgres: OnceLock<String>,
}

#[derive(Clone, Copy)]
enum Shape {
    Insert { table: &'static str },
    Change(&'static str),
    Query(&'static str),
}

impl<const N: usize> Batch<N> {
    /// Adds the rows to `table`, which has columns of the same names.
    pub(crate) const fn insert(table: &'static str, columns: &'static str) -> Self {
        Self::new(columns, Shape::Insert { table })
    }

    /// An `UPDATE … FROM batch`, or a `DELETE … USING batch`.
    pub(crate) const fn change(columns: &'static str, sql: &'static str) -> Self {
        Self::new(columns, Shape::Change(sql))
    }

    /// A query that is asked for each row in turn. It may end in a row lock, which SQLite does without.
    pub(crate) const fn query(columns: &'static str, sql: &'static str) -> Self {
        Self::new(columns, Shape::Query(sql))
    }

    const fn new(columns: &'static str, shape: Shape) -> Self {
        Self {
            columns,
            shape,
            on_sqlite: OnceLock::new(),
            on_postgres: OnceLock::new(),
        }
    }

    /// Each column's name and type.
    fn columns(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.columns
            .split(',')
            .filter_map(|column| column.trim().split_once(' '))
    }

    fn list(&self, item: impl Fn(usize, &str, &str) -> String) -> String {
        let items = self.columns().zip(1..);
        let items: Vec<_> = items.map(|((name, kind), n)| item(n, name, kind)).collect();
        items.join(", ")
    }

    fn names(&self) -> String {
        self.list(|_, name, _| name.to_owned())
    }

    fn for_sqlite(&self) -> &str {
        self.on_sqlite.get_or_init(|| match self.shape {
            Shape::Insert { table } => {
                let values = self.list(|n, _, _| format!("?{n}"));
                format!("INSERT INTO {table} ({}) VALUES ({values})", self.names())
            }
            Shape::Change(sql) => {
                self.with_parameters(&sql.replace(" FROM batch", "").replace(" USING batch", ""))
            }
            Shape::Query(sql) => self.with_parameters(
                sql.split_once(" FOR UPDATE")
                    .map_or(sql, |(query, _)| query),
            ),
        })
    }

    /// Turns each `batch.name` into its column's parameter.
    fn with_parameters(&self, sql: &str) -> String {
        let mut columns: Vec<_> = self.columns().map(|(name, _)| name).zip(1..).collect();
        // One name may begin with another.
        columns.sort_by_key(|(name, _)| usize::MAX - name.len());
        columns.iter().fold(sql.to_owned(), |sql, (name, n)| {
            sql.replace(&format!("batch.{name}"), &format!("?{n}"))
        })
    }

    fn for_postgres(&self) -> &str {
        self.on_postgres.get_or_init(|| {
            let arrays = self.list(|n, _, kind| format!("CAST(?{n} AS {kind}[])"));
            let names = self.names();
            let statement = match self.shape {
                Shape::Insert { table } => {
                    format!("INSERT INTO {table} ({names}) SELECT * FROM batch")
                }
                Shape::Change(sql) => self.driven_by_batch(sql),
                // The offset keeps the planner from turning the look-ups into a join.
                Shape::Query(sql) => {
                    format!("SELECT found.* FROM batch, LATERAL (({sql}) OFFSET 0) AS found")
                }
            };
            format!("WITH batch ({names}) AS (SELECT * FROM unnest({arrays})) {statement}")
        })
    }

    /// For a table that was small when last analysed, the planner would walk all of its index and
    /// search the batch for each row. `= ANY` on the first column can only be used to look rows up.
    fn driven_by_batch(&self, sql: &str) -> String {
        let (Some((change, condition)), Some((key, _))) =
            (sql.split_once(" batch WHERE "), self.columns().next())
        else {
            return sql.to_owned();
        };
        let (equal, any) = (
            format!("= batch.{key} "),
            format!("= ANY (ARRAY[batch.{key}]) "),
        );
        format!(
            "{change} batch WHERE {}",
            format!("{condition} ").replacen(&equal, &any, 1)
        )
    }

    /// One array for each column; `None` if there are no rows.
    fn arrays<'a>(&self, rows: impl Iterator<Item = [Value<'a>; N]>) -> Option<Vec<Value<'a>>> {
        let mut rows = rows.peekable();
        rows.peek()?;
        let empty = |(_, kind)| match kind {
            "TEXT" => Value::Texts(Vec::new()),
            _ => Value::Integers(Vec::new()),
        };
        let mut arrays: Vec<_> = self.columns().map(empty).collect();
        for row in rows {
            for (array, value) in arrays.iter_mut().zip(row) {
                match (array, value) {
                    (Value::Texts(array), Value::Text(text)) => array.push(Some(text)),
                    (Value::Texts(array), Value::Null) => array.push(None),
                    (Value::Integers(array), Value::Integer(number)) => array.push(Some(number)),
                    (Value::Integers(array), Value::Null) => array.push(None),
                    (_, value) => unreachable!("{value:?} fits no column of {}", self.columns),
                }
            }
        }
        Some(arrays)
    }
}

/// Builds one row of a batch.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::driver::Value::from($value)),*] };
}
pub(crate) use row;

impl Reader<'_> {
    /// Asks a query for each of `rows`, and hands every row of every answer to `each`.
    pub(crate) fn query_batch<'a, const N: usize>(
        &mut self,
        batch: &Batch<N>,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
        mut each: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        match self.driver.as_sqlite() {
            Some(sqlite) => sqlite.query_each(batch.for_sqlite(), rows, &mut each),
            None => batch.arrays(rows.into_iter()).map_or(Ok(()), |arrays| {
                self.driver.query(batch.for_postgres(), &arrays, &mut each)
            }),
        }
    }
}

impl Writer<'_> {
    /// Applies a statement to `rows`, no two of which may touch the same row. Returns how many it changed.
    pub(crate) fn execute_batch<'a, const N: usize>(
        &mut self,
        batch: &Batch<N>,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<u64> {
        match self.driver.as_sqlite() {
            Some(sqlite) => sqlite.execute_each(batch.for_sqlite(), rows),
            None => batch
                .arrays(rows.into_iter())
                .map_or(Ok(0), |arrays| self.execute(batch.for_postgres(), &arrays)),
        }
    }
}
