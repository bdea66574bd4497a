//! Statements that are applied to many rows of parameters at once.
//!
//! PostgreSQL gets one statement over arrays, because a round trip and a plan cost far more than a
//! row. SQLite has neither cost, and is quickest with a simple statement for each row.

use std::sync::OnceLock;

use crate::driver::{Backend, Row, Value};
use crate::{Reader, Result, Writer};

/// Writes a piece of SQL, given the expression that stands for each of a batch's columns.
type Sql<const N: usize> = fn([String; N]) -> String;

/// A statement for rows of `N` columns, which are declared as in `job TEXT, run BIGINT`.
pub(crate) struct Batch<const N: usize> {
    columns: &'static str,
    shape: Shape<N>,
    condition: Option<Sql<N>>,
    extra: Option<&'static str>,
    on_sqlite: OnceLock<String>,
    on_postgres: OnceLock<String>,
}

#[derive(Clone, Copy)]
enum Shape<const N: usize> {
    Insert { table: &'static str },
    Update { table: &'static str, keys: usize },
    Move { table: &'static str },
    Delete { table: &'static str },
    Query(Sql<N>),
}

impl<const N: usize> Batch<N> {
    /// Adds the rows to `table`, which has columns of the same names.
    pub(crate) const fn insert(table: &'static str, columns: &'static str) -> Self {
        Self::new(columns, Shape::Insert { table })
    }

    /// Finds rows of `table` by the first `keys` columns, and sets the other columns.
    pub(crate) const fn update(table: &'static str, keys: usize, columns: &'static str) -> Self {
        Self::new(columns, Shape::Update { table, keys })
    }

    /// Finds rows of `table` by the first column, and gives that the value of the second.
    pub(crate) const fn move_rows(table: &'static str, columns: &'static str) -> Self {
        Self::new(columns, Shape::Move { table })
    }

    /// Deletes the rows of `table` that match in every column.
    pub(crate) const fn delete(table: &'static str, columns: &'static str) -> Self {
        Self::new(columns, Shape::Delete { table })
    }

    /// A query that is asked for each row in turn.
    pub(crate) const fn query(columns: &'static str, sql: Sql<N>) -> Self {
        Self::new(columns, Shape::Query(sql))
    }

    /// Narrows an update or a delete.
    pub(crate) const fn only_if(mut self, condition: Sql<N>) -> Self {
        self.condition = Some(condition);
        self
    }

    /// Adds an insert's `ON CONFLICT`, an update's further assignments, or a query's row lock, which SQLite does without.
    pub(crate) const fn with(mut self, clause: &'static str) -> Self {
        self.extra = Some(clause);
        self
    }

    const fn new(columns: &'static str, shape: Shape<N>) -> Self {
        Self {
            columns,
            shape,
            condition: None,
            extra: None,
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

    fn sql(&self, backend: Backend) -> &str {
        match backend {
            Backend::Sqlite => &self.on_sqlite,
            Backend::Postgres => &self.on_postgres,
        }
        .get_or_init(|| self.compose(backend == Backend::Postgres))
    }

    fn compose(&self, on_postgres: bool) -> String {
        let names: Vec<_> = self.columns().map(|(name, _)| name).collect();
        let values: [String; N] = std::array::from_fn(|index| match on_postgres {
            true => format!("batch.{}", names[index]),
            false => format!("?{}", index + 1),
        });
        let matching = |table, keys| {
            let equal = (0..keys).map(|index| match (names[index], &values[index]) {
                // For a table that was small when last analysed, the planner would walk all of its
                // index and search the batch for each row. `= ANY` can only be used to look rows up.
                (name, value) if on_postgres && index == 0 => {
                    format!("{table}.{name} = ANY (ARRAY[{value}])")
                }
                (name, value) => format!("{table}.{name} = {value}"),
            });
            let further = self
                .condition
                .map(|sql| format!("({})", sql(values.clone())));
            Vec::from_iter(equal.chain(further)).join(" AND ")
        };
        let [from, using] = match on_postgres {
            true => ["FROM batch", "USING batch"],
            false => ["", ""],
        };
        let (list, extra) = (names.join(", "), self.extra.unwrap_or_default());
        let statement = match self.shape {
            Shape::Insert { table } if on_postgres => {
                format!("INSERT INTO {table} ({list}) SELECT * FROM batch {extra}")
            }
            Shape::Insert { table } => {
                let values = values.join(", ");
                format!("INSERT INTO {table} ({list}) VALUES ({values}) {extra}")
            }
            Shape::Update { table, keys } => {
                let set = (keys..N).map(|index| format!("{} = {}", names[index], values[index]));
                let set = Vec::from_iter(set.chain(self.extra.map(String::from))).join(", ");
                let found = matching(table, keys);
                format!("UPDATE {table} SET {set} {from} WHERE {found}")
            }
            Shape::Move { table } => {
                let set = [format!("{} = {}", names[0], values[1])].into_iter();
                let set = Vec::from_iter(set.chain(self.extra.map(String::from))).join(", ");
                format!(
                    "UPDATE {table} SET {set} {from} WHERE {}",
                    matching(table, 1)
                )
            }
            Shape::Delete { table } => {
                format!("DELETE FROM {table} {using} WHERE {}", matching(table, N))
            }
            // The offset keeps the planner from turning the look-ups into a join.
            Shape::Query(sql) if on_postgres => {
                let query = sql(values);
                format!("SELECT found.* FROM batch, LATERAL (({query} {extra}) OFFSET 0) AS found")
            }
            Shape::Query(sql) => sql(values),
        };
        if !on_postgres {
            return statement;
        }
        let arrays = self.columns().zip(1..);
        let arrays = arrays.map(|((_, kind), n)| format!("CAST(?{n} AS {kind}[])"));
        let arrays = Vec::from_iter(arrays).join(", ");
        format!("WITH batch ({list}) AS (SELECT * FROM unnest({arrays})) {statement}")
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
            Some(sqlite) => sqlite.query_each(batch.sql(Backend::Sqlite), rows, &mut each),
            None => batch.arrays(rows.into_iter()).map_or(Ok(()), |arrays| {
                self.driver
                    .query(batch.sql(Backend::Postgres), &arrays, &mut each)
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
            Some(sqlite) => sqlite.execute_each(batch.sql(Backend::Sqlite), rows),
            None => batch.arrays(rows.into_iter()).map_or(Ok(0), |arrays| {
                self.execute(batch.sql(Backend::Postgres), &arrays)
            }),
        }
    }
}
