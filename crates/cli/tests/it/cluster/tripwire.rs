//! A trigger in the database that acts on the first transaction to write a chosen row.

use super::harness::Cluster;
use crate::process::eventually;

/// A cluster has one at a time. Sequences keep its state, since no rollback undoes them.
pub(super) struct Tripwire<'a>(&'a Cluster);

impl<'a> Tripwire<'a> {
    /// Runs `action`, in PL/pgSQL, as that transaction commits.
    pub(super) fn at_commit(cluster: &'a Cluster, table: &str, row: &str, action: &str) -> Self {
        Self::set(cluster, table, row, "DEFERRED", action)
    }

    /// Holds that transaction until [`release`](Self::release), in its commit or else at the write.
    pub(super) fn holding(cluster: &'a Cluster, table: &str, row: &str, in_commit: bool) -> Self {
        let wait = "WHILE NOT (SELECT is_called FROM tripwire.released) LOOP PERFORM pg_sleep(0.01); END LOOP";
        let timing = if in_commit { "DEFERRED" } else { "IMMEDIATE" };
        Self::set(cluster, table, row, timing, wait)
    }

    fn set(cluster: &'a Cluster, table: &str, row: &str, timing: &str, action: &str) -> Self {
        cluster.sql(&format!(
            "CREATE SCHEMA tripwire;
             CREATE SEQUENCE tripwire.tripped;
             CREATE SEQUENCE tripwire.released;
             CREATE FUNCTION tripwire.trip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 IF nextval('tripwire.tripped') = 1 THEN {action}; END IF;
                 RETURN NULL;
             END $$;
             CREATE CONSTRAINT TRIGGER tripwire AFTER INSERT OR UPDATE ON {table}
                 INITIALLY {timing} FOR EACH ROW WHEN ({row}) EXECUTE FUNCTION tripwire.trip()"
        ));
        Self(cluster)
    }

    /// Waits until such a transaction has come.
    #[track_caller]
    pub(super) fn trips(&self) {
        let tripped = || self.0.sql("SELECT 1 FROM tripwire.tripped WHERE is_called");
        eventually("the tripwire trips", || tripped().pop());
    }

    pub(super) fn release(&self) {
        self.0.sql("SELECT nextval('tripwire.released')");
    }

    /// Makes room for the next.
    pub(super) fn remove(self, table: &str) {
        self.0.sql(&format!("DROP TRIGGER tripwire ON {table}"));
        self.0.sql("DROP SCHEMA tripwire CASCADE");
    }
}
