//! An empty database for one test.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::Postgres;
use crate::sql::rows;

/// An empty database, which is dropped with this value.
pub struct Database {
    url: String,
    home: Home,
}

enum Home {
    Shared { cluster: String, name: String },
    Private { _cluster: Postgres },
}

impl Database {
    /// Makes one in the cluster at `TOCSIN_TEST_POSTGRES`, or else in a cluster of its own.
    pub fn fresh() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let Ok(cluster) = std::env::var("TOCSIN_TEST_POSTGRES") else {
            return Self::private();
        };
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        let name = format!("test_{}_{number}", std::process::id());
        rows(&cluster, &format!("CREATE DATABASE {name}")).expect("a database is made");
        let (server, _) = (cluster.rsplit_once('/'))
            .expect("TOCSIN_TEST_POSTGRES is like postgres://user@host:port/database");
        Self {
            url: format!("{server}/{name}"),
            home: Home::Shared { cluster, name },
        }
    }

    /// A fresh one if `TOCSIN_TEST_STORE` is `postgres`, for tests that otherwise use SQLite.
    pub fn if_chosen() -> Option<Self> {
        let chosen = std::env::var("TOCSIN_TEST_STORE").is_ok_and(|store| store == "postgres");
        chosen.then(Self::fresh)
    }

    /// Makes one in a cluster of its own, which listens on TCP.
    pub fn private() -> Self {
        let cluster = Postgres::start();
        Self {
            url: cluster.url(),
            home: Home::Private { _cluster: cluster },
        }
    }

    /// Its address.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Runs statements, and gives their rows as text. A null is empty.
    pub fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        rows(&self.url, sql).expect("the statements succeed")
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Home::Shared { cluster, name } = &self.home {
            let _ = rows(cluster, &format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}
