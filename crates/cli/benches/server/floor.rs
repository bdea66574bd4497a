//! Plain batched SQL that writes a history: each row is inserted as running, and then updated as
//! finished while the job's oldest is deleted.
//!
//! A batch is one row for each job, and is synced, like a pass.

use std::path::Path;
use std::time::Instant;

use tokio::runtime::Runtime;
use tokio_postgres::{Client, NoTls, types::FromSqlOwned};

use crate::Result;

pub(crate) enum Database {
    Sqlite(rusqlite::Connection),
    Postgres(Runtime, Client),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pruning {
    Oldest,
    Never,
}

#[derive(Clone, Copy)]
enum Statement<'a> {
    Insert(i64, &'a str),
    Update(i64, &'a str),
    Delete(i64),
}

const INSERT: &str =
    "INSERT INTO floor (job, number, scheduled_at, state, lane, plan, changed_at, record)";
const UPDATE: &str =
    "UPDATE floor SET state = 'succeeded', lane = NULL, plan = NULL, finish_order = number";

impl Database {
    pub(crate) fn sqlite(file: &Path) -> Result<Self> {
        let connection = rusqlite::Connection::open(file)?;
        // The server's own settings.
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 10000",
        )?;
        Ok(Self::Sqlite(connection))
    }

    pub(crate) fn postgres(url: &str) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let (client, connection) = runtime.block_on(tokio_postgres::connect(url, NoTls))?;
        runtime.spawn(connection);
        // A table that has never been analysed would be scanned for each batch.
        let by_index = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off";
        runtime.block_on(client.batch_execute(by_index))?;
        Ok(Self::Postgres(runtime, client))
    }

    pub(crate) fn value<T: rusqlite::types::FromSql + FromSqlOwned>(&self, sql: &str) -> Result<T> {
        Ok(match self {
            Self::Sqlite(connection) => connection.query_row(sql, [], |row| row.get(0))?,
            Self::Postgres(runtime, client) => {
                runtime.block_on(client.query_one(sql, &[]))?.try_get(0)?
            }
        })
    }

    /// Runs a second in a table like the history, in which each job has `kept` rows and gets as many more.
    pub(crate) fn floor(&mut self, jobs: usize, kept: usize, pruning: Pruning) -> Result<f64> {
        let record: String = self.value("SELECT record FROM runs LIMIT 1")?;
        let mut names: Vec<_> = (0..jobs).map(|n| format!("job-{n}")).collect();
        names.sort();
        self.make_table()?;
        let bound = i64::try_from(kept)?;
        let mut write = |run| {
            let mut end = vec![Statement::Update(run, &record)];
            if pruning == Pruning::Oldest && run > bound {
                end.push(Statement::Delete(run - bound));
            }
            self.batch(&[Statement::Insert(run, &record)], &names)?;
            self.batch(&end, &names)
        };
        (1..=bound).try_for_each(&mut write)?;
        let began = Instant::now();
        (bound + 1..=2 * bound).try_for_each(&mut write)?;
        let took = began.elapsed();
        let left: i64 = self.value("SELECT count(*) FROM floor WHERE state = 'succeeded'")?;
        let halves = if pruning == Pruning::Oldest { 1 } else { 2 };
        assert_eq!(left, i64::try_from(halves * jobs * kept)?);
        Ok((jobs * kept) as f64 / took.as_secs_f64())
    }

    /// Makes the empty table `floor` with the columns and indexes of `runs`.
    fn make_table(&self) -> Result<()> {
        const DROP: &str = "DROP TABLE IF EXISTS floor";
        match self {
            Self::Sqlite(connection) => {
                let script: String = self.value(
                    "SELECT group_concat(sql, ';') FROM sqlite_schema WHERE tbl_name = 'runs'",
                )?;
                connection
                    .execute_batch(&format!("{DROP}; {}", script.replace("runs", "floor")))?;
            }
            Self::Postgres(runtime, client) => {
                let script = format!(
                    "{DROP}; CREATE TABLE floor (LIKE runs INCLUDING DEFAULTS INCLUDING INDEXES)"
                );
                runtime.block_on(client.batch_execute(&script))?;
            }
        }
        Ok(())
    }

    /// Runs each statement for each of `jobs`, in one transaction.
    fn batch(&mut self, statements: &[Statement<'_>], jobs: &[String]) -> Result<()> {
        match self {
            Self::Sqlite(connection) => {
                let transaction = connection.transaction()?;
                for &statement in statements {
                    let mut prepared = transaction.prepare_cached(&statement.for_one_job())?;
                    for job in jobs {
                        match statement {
                            Statement::Insert(run, record) | Statement::Update(run, record) => {
                                prepared.execute((job, run, record))?
                            }
                            Statement::Delete(run) => prepared.execute((job, run))?,
                        };
                    }
                }
                transaction.commit()?;
            }
            Self::Postgres(runtime, client) => runtime.block_on(async {
                let transaction = client.transaction().await?;
                for &statement in statements {
                    let sql = statement.for_arrays();
                    match statement {
                        Statement::Insert(run, record) | Statement::Update(run, record) => {
                            let records = vec![record; jobs.len()];
                            transaction.execute(&sql, &[&jobs, &run, &records]).await?
                        }
                        Statement::Delete(run) => transaction.execute(&sql, &[&jobs, &run]).await?,
                    };
                }
                transaction.commit().await
            })?,
        }
        Ok(())
    }
}

/// The parameters are the job, the run's number and its record.
impl Statement<'_> {
    fn for_one_job(self) -> String {
        match self {
            Self::Insert(..) => {
                format!("{INSERT} VALUES (?1, ?2, ?2, 'running', 0, '{{}}', ?2, ?3)")
            }
            Self::Update(..) => format!("{UPDATE}, record = ?3 WHERE job = ?1 AND number = ?2"),
            Self::Delete(_) => "DELETE FROM floor WHERE job = ?1 AND number = ?2".into(),
        }
    }

    fn for_arrays(self) -> String {
        const JOBS: &str = "FROM unnest($1::text[], $3::text[]) AS batch (name, written)";
        match self {
            Self::Insert(..) => format!(
                "{INSERT} SELECT name, $2::bigint, $2, 'running', 0, '{{}}', $2, written {JOBS}"
            ),
            Self::Update(..) => {
                format!("{UPDATE}, record = written {JOBS} WHERE job = name AND number = $2")
            }
            Self::Delete(_) => "DELETE FROM floor WHERE job = ANY ($1) AND number = $2".into(),
        }
    }
}
