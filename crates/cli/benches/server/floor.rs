//! Plain batched SQL that writes a history: each row is inserted as running, then updated as finished.
//!
//! A batch is one row for each job, and is synced, like a pass.

use std::path::Path;
use std::time::Instant;

use tokio::runtime::Runtime;
use tokio_postgres::{Client, NoTls};

use crate::Result;

pub(crate) trait Connection {
    fn number(&mut self, sql: &str) -> Result<i64>;
    fn text(&mut self, sql: &str) -> Result<String>;
    /// Makes the empty table `floor` with the columns and key of `runs`, and perhaps its other indexes.
    fn make_table(&mut self, indexed: bool) -> Result<()>;
    /// Runs `statement` for each of `jobs` in one transaction, with `$2` as the run's number and `$3` as its record.
    fn batch(
        &mut self,
        statement: Statement,
        jobs: &[String],
        run: i64,
        record: &str,
    ) -> Result<()>;
}

#[derive(Clone, Copy)]
pub(crate) enum Statement {
    Insert,
    Update,
}

const INSERT: &str =
    "INSERT INTO floor (job, number, scheduled_at, state, lane, plan, changed_at, record)";
const UPDATE: &str =
    "UPDATE floor SET state = 'succeeded', lane = NULL, plan = NULL, finish_order = number";

/// Runs a second, with the history's indexes and with its key alone.
pub(crate) fn rates(database: &mut dyn Connection, jobs: usize, runs: usize) -> Result<[f64; 2]> {
    let record = database.text("SELECT record FROM runs LIMIT 1")?;
    let mut names: Vec<_> = (0..jobs).map(|n| format!("job-{n}")).collect();
    names.sort();
    let mut rate = |indexed| -> Result<f64> {
        database.make_table(indexed)?;
        let began = Instant::now();
        for run in 1..=i64::try_from(runs)? {
            database.batch(Statement::Insert, &names, run, &record)?;
            database.batch(Statement::Update, &names, run, &record)?;
        }
        let took = began.elapsed();
        let written = database.number("SELECT count(*) FROM floor WHERE state = 'succeeded'")?;
        assert_eq!(written, i64::try_from(jobs * runs)?);
        Ok(written as f64 / took.as_secs_f64())
    };
    Ok([rate(true)?, rate(false)?])
}

pub(crate) struct OnSqlite(rusqlite::Connection);

impl OnSqlite {
    pub(crate) fn open(file: &Path) -> Result<Self> {
        let connection = rusqlite::Connection::open(file)?;
        connection.execute_batch("PRAGMA synchronous = FULL")?;
        Ok(Self(connection))
    }
}

impl Connection for OnSqlite {
    fn number(&mut self, sql: &str) -> Result<i64> {
        Ok(self.0.query_row(sql, [], |row| row.get(0))?)
    }

    fn text(&mut self, sql: &str) -> Result<String> {
        Ok(self.0.query_row(sql, [], |row| row.get(0))?)
    }

    fn make_table(&mut self, indexed: bool) -> Result<()> {
        let script = self.text(&format!(
            "SELECT group_concat(sql, ';') FROM sqlite_schema WHERE tbl_name = 'runs' AND (type = 'table' OR {indexed})"
        ))?;
        self.0.execute_batch("DROP TABLE IF EXISTS floor")?;
        Ok(self.0.execute_batch(&script.replace("runs", "floor"))?)
    }

    fn batch(
        &mut self,
        statement: Statement,
        jobs: &[String],
        run: i64,
        record: &str,
    ) -> Result<()> {
        let sql = match statement {
            Statement::Insert => {
                format!("{INSERT} VALUES (?1, ?2, ?2, 'running', 0, '{{}}', ?2, ?3)")
            }
            Statement::Update => format!("{UPDATE}, record = ?3 WHERE job = ?1 AND number = ?2"),
        };
        let transaction = self.0.transaction()?;
        let mut statement = transaction.prepare_cached(&sql)?;
        for job in jobs {
            statement.execute((job, run, record))?;
        }
        drop(statement);
        Ok(transaction.commit()?)
    }
}

pub(crate) struct OnPostgres(Runtime, Client);

impl OnPostgres {
    pub(crate) fn open(url: &str) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let (client, connection) = runtime.block_on(tokio_postgres::connect(url, NoTls))?;
        runtime.spawn(connection);
        // A table that has never been analysed would be scanned for each batch.
        let by_index = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off";
        runtime.block_on(client.batch_execute(by_index))?;
        Ok(Self(runtime, client))
    }
}

impl Connection for OnPostgres {
    fn number(&mut self, sql: &str) -> Result<i64> {
        Ok(self.0.block_on(self.1.query_one(sql, &[]))?.try_get(0)?)
    }

    fn text(&mut self, sql: &str) -> Result<String> {
        Ok(self.0.block_on(self.1.query_one(sql, &[]))?.try_get(0)?)
    }

    fn make_table(&mut self, indexed: bool) -> Result<()> {
        let indexes = if indexed {
            " INCLUDING INDEXES"
        } else {
            ", PRIMARY KEY (job, number)"
        };
        let script = format!("DROP TABLE IF EXISTS floor; CREATE TABLE floor (LIKE runs{indexes})");
        Ok(self.0.block_on(self.1.batch_execute(&script))?)
    }

    fn batch(
        &mut self,
        statement: Statement,
        jobs: &[String],
        run: i64,
        record: &str,
    ) -> Result<()> {
        const JOBS: &str = "FROM unnest($1::text[], $3::text[]) AS batch (name, written)";
        let sql = match statement {
            Statement::Insert => {
                format!(
                    "{INSERT} SELECT name, $2::bigint, $2, 'running', 0, '{{}}', $2, written {JOBS}"
                )
            }
            Statement::Update => {
                format!("{UPDATE}, record = written {JOBS} WHERE job = name AND number = $2")
            }
        };
        let records = vec![record; jobs.len()];
        self.0
            .block_on(self.1.execute(&sql, &[&jobs, &run, &records]))?;
        Ok(())
    }
}
