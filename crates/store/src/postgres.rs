//! The PostgreSQL driver.

mod address;
mod conninfo;
mod endpoint;
mod link;
mod parameters;
mod passfile;
mod pool;
mod service;
mod socket;
mod tls;
mod values;

use std::sync::Arc;
use std::time::Duration;

pub use address::PostgresOptions;
use link::Link;
pub(crate) use pool::Pool;

use crate::driver::{Access, Backend, Driver, Row, Value};
use crate::{Error, Result, Work};

// The advisory locks' keys are the bytes of "tocsin", and then 1 for writers or 2 for alerts.
const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
const BEGIN_EXCLUSIVE: &str = "BEGIN; SELECT pg_advisory_xact_lock(x'746f6373696e0001'::bigint)";
const BEGIN_SHARED: &str =
    "BEGIN; SELECT pg_advisory_xact_lock_shared(x'746f6373696e0001'::bigint)";
const LOCK_ALERTS: &str = "SELECT pg_advisory_xact_lock(x'746f6373696e0002'::bigint)";

/// Ends the transactions that other servers began under a lease which has since run out. No timeout
/// of the database's applies to a client that froze in the middle of a result or a statement.
///
/// A server that has joined again is not frozen, and a database may have yet to be migrated.
const END_STALLED: &str = "DO $$ BEGIN \
    PERFORM pg_terminate_backend(activity.pid) FROM nodes \
    JOIN pg_locks ON locktype = 'advisory' AND objsubid = 1 AND ((classid::bigint << 32) | objid::bigint) = mark \
    JOIN pg_stat_activity activity ON activity.pid = pg_locks.pid \
    WHERE to_timestamp(lease_until / 1000.0) BETWEEN xact_start AND clock_timestamp() \
    AND datname = current_database() AND pg_has_role(usesysid, 'USAGE') \
    AND mark <> current_setting('tocsin.mark')::bigint \
    AND NOT EXISTS (SELECT FROM nodes later WHERE later.mark = nodes.mark \
        AND to_timestamp(later.lease_until / 1000.0) > clock_timestamp()); \
    EXCEPTION WHEN undefined_table OR undefined_column OR insufficient_privilege THEN NULL; END $$";

/// How long a migration or a copy may wait for one answer.
const LONG_CALL: Duration = Duration::from_hours(6);

/// One session. If it breaks, the next transaction opens another.
pub(crate) struct Postgres {
    options: Arc<PostgresOptions>,
    link: Option<Link>,
    holds_alerts: bool,
    /// The last statement failed, so COMMIT would roll back without saying so.
    aborted: bool,
    work: Work,
}

impl Postgres {
    fn unconnected(options: Arc<PostgresOptions>) -> Self {
        Self {
            options,
            link: None,
            holds_alerts: false,
            aborted: false,
            work: Work::default(),
        }
    }

    pub(crate) fn connect(options: Arc<PostgresOptions>) -> Result<Self> {
        let mut session = Self::unconnected(options);
        session.link = Some(Link::open(&session.options)?);
        Ok(session)
    }

    /// The payloads that have come since `LISTEN` or the last call. Waits up to `wait` for the first.
    ///
    /// After an error the session has ended, and whatever is sent until another listens is missed.
    pub(crate) fn notifications(&mut self, wait: Duration) -> Result<Vec<String>> {
        self.call(|link| link.notifications(wait))
    }

    /// Bounds the wait for each answer outside a transaction.
    pub(crate) fn answer_within(&mut self, bound: Duration) {
        if let Some(link) = &mut self.link {
            link.bound = bound;
        }
    }

    pub(crate) fn end_stalled(&mut self) -> Result<()> {
        self.script(END_STALLED)
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut Link) -> Result<T, link::Fault>) -> Result<T> {
        let Some(link) = &mut self.link else {
            return Err(Error::Database("the connection was lost".into()));
        };
        let result = call(link);
        self.aborted = result.is_err();
        result.map_err(|fault| {
            if fault.ends_session() {
                self.link = None;
            }
            Error::Database(fault.into())
        })
    }
}

impl Driver for Postgres {
    fn backend(&self) -> Backend {
        Backend::Postgres
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.call(|link| link.script(sql))
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        let rows = self.call(|link| link.execute(sql, params))?;
        self.work.count_change(params, rows);
        Ok(rows)
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        each: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut work = self.work;
        work.statements += 1;
        let result = self.call(|link| {
            link.query(sql, params, |row| {
                let values = values::read(row)?;
                work.count_row(&values);
                each(Row(&values))
            })
        });
        self.work = work;
        result?
    }

    fn take_work(&mut self) -> Work {
        std::mem::take(&mut self.work)
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() \
            AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e' AND classid = 'pg_class'::regclass \
            AND objid = format('%I.%I', schemaname, tablename)::regclass) ORDER BY 1";
        let mut tables = Vec::new();
        self.query(sql, &[], &mut |row| {
            row.text(0).map(|name| tables.push(name.to_owned()))
        })?;
        Ok(tables)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let sql = match access {
            Access::Read => BEGIN_READ,
            Access::Exclusive => BEGIN_EXCLUSIVE,
            Access::Shared => BEGIN_SHARED,
        };
        self.holds_alerts = access == Access::Exclusive;
        self.aborted = false;
        if let Some(mut link) = self.link.take() {
            link.bound = self.options.answer_bound();
            match link.script(sql) {
                Ok(()) => {
                    self.link = Some(link);
                    return Ok(());
                }
                // It was closed while idle, as by a restart. Nothing has been done yet.
                Err(fault) if fault.ends_session() && !fault.is_silence() => {}
                Err(fault) => return Err(Error::Database(fault.into())),
            }
        }
        self.link = Some(Link::open(&self.options)?);
        // A server reaps only once it has joined, and the lock that it needs for that may be a frozen one's.
        if access != Access::Read {
            self.end_stalled().inspect_err(|_| self.link = None)?;
        }
        self.script(sql).inspect_err(|_| self.link = None)
    }

    fn commit(&mut self) -> Result<()> {
        if self.aborted {
            return Err(Error::Database(
                "a statement failed, which has undone its transaction".into(),
            ));
        }
        self.script("COMMIT")
    }

    fn lock_alerts(&mut self) -> Result<()> {
        if !self.holds_alerts {
            self.execute(LOCK_ALERTS, &[])?;
            self.holds_alerts = true;
        }
        Ok(())
    }

    fn allow_long_calls(&mut self) -> Result<()> {
        self.call(|link| {
            link.script(
                "SET LOCAL statement_timeout = 0; SET LOCAL tcp_user_timeout = '10min'; \
                 SET LOCAL idle_in_transaction_session_timeout = '10min'",
            )?;
            link.bound = LONG_CALL;
            Ok(())
        })
    }
}
