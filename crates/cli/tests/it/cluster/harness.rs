//! Servers that share a database, a jobs file and a working folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;
use tocsin_testing::Database;

use super::witness;
use crate::process::{Running, eventually};
use crate::server::{Server, folder_with, serve_command};

/// For tests that wait for a lease to end. A busy machine still renews it in time.
pub(crate) const SHORT_LEASE: Duration = Duration::from_secs(4);

/// Outlasts any test, so that the end of a lease cannot mend what a fault has left stuck.
const LONG_LEASE: Duration = Duration::from_secs(600);

/// Declare it before its servers, so that they are dropped first.
pub(crate) struct Cluster {
    /// The address that the next server is given.
    pub(crate) url: String,
    lease: Duration,
    folder: TempDir,
    /// Unset if the test has a PostgreSQL of its own.
    database: Option<Database>,
}

impl Cluster {
    /// An empty database, and no server yet.
    pub(crate) fn new(jobs: &str) -> Self {
        Self::on(Database::fresh(), jobs)
    }

    /// The same on a database that a proxy can reach, since the shared one has only a Unix socket.
    pub(crate) fn over_tcp(jobs: &str) -> Self {
        Self::on(Database::private(), jobs)
    }

    fn on(database: Database, jobs: &str) -> Self {
        let mut cluster = Self::at(database.url(), jobs);
        cluster.database = Some(database);
        cluster
    }

    /// The same on a database that the test looks after.
    pub(crate) fn at(url: impl Into<String>, jobs: &str) -> Self {
        let folder = folder_with(jobs);
        witness::install(folder.path());
        Self {
            url: url.into(),
            lease: LONG_LEASE,
            folder,
            database: None,
        }
    }

    pub(crate) fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// `tocsin serve` under `name`, which is also its label, and `$SERVER` to its commands.
    pub(crate) fn command(&self, name: &str) -> Command {
        let mut serve = serve_command(&self.folder);
        serve
            .args(["--node", name, "--label", name, "--lease"])
            .arg(format!("{}ms", self.lease.as_millis()))
            .env("TOCSIN_DB", &self.url)
            .env("SERVER", name);
        serve
    }

    pub(crate) fn serve(&self, name: &str) -> Server {
        self.serve_with(name, &[])
    }

    pub(crate) fn serve_with(&self, name: &str, args: &[&str]) -> Server {
        listening(Running::start(self.command(name).args(args)))
    }

    /// Replaces the jobs file, which every server then reloads.
    pub(crate) fn set_jobs(&self, jobs: &str) {
        fs::write(self.path("jobs.new"), jobs).expect("the jobs are written");
        fs::rename(self.path("jobs.new"), self.path("jobs.toml")).expect("they are put in place");
    }

    /// A file in the folder where commands run.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Lets the commands go on that wait at `gate NAME`.
    pub(crate) fn open(&self, name: &str) {
        fs::write(self.path(&format!("{name}.open")), "").expect("the gate opens");
    }

    pub(crate) fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        let database = self.database.as_ref();
        database.expect("made by `Cluster::new`").sql(sql)
    }
}

/// Waits until a process from [`Cluster::command`] listens.
pub(crate) fn listening(process: Running) -> Server {
    Server::attach(process, TempDir::new().expect("a folder"))
}

impl Server {
    /// The live servers, as this one sees them.
    pub(crate) fn nodes(&self) -> Vec<Value> {
        list(&self.get("/nodes")["items"]).to_vec()
    }

    pub(crate) fn node(&self, name: &str) -> Option<Value> {
        self.nodes().into_iter().find(|node| node["name"] == name)
    }

    /// Triggers a run, and returns its id.
    pub(crate) fn trigger_run(&self, job: &str) -> String {
        text(&self.post(&format!("/jobs/{job}/runs"), json!({}))["id"]).to_owned()
    }

    #[track_caller]
    pub(crate) fn has_health(&self, status: u16) {
        eventually(&format!("health is {status}"), || {
            (self.health() == status).then_some(())
        });
    }

    /// Waits for a success of an occurrence that comes after this call.
    #[track_caller]
    pub(crate) fn succeeds_again(&self, job: &str) -> Value {
        self.succeeds_after(job, Timestamp::now())
    }

    #[track_caller]
    pub(crate) fn succeeds_after(&self, job: &str, time: Timestamp) -> Value {
        let is_new =
            |run: &Value| run["state"] == "succeeded" && instant(&run["scheduled_at"]) > time;
        eventually(&format!("{job} succeeds after {time}"), || {
            self.runs(job).into_iter().find(is_new)
        })
    }
}

#[track_caller]
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

#[track_caller]
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

#[track_caller]
pub(crate) fn instant(value: &Value) -> Timestamp {
    text(value).parse().expect("an instant")
}

/// Each attempt of a run as `NODE OUTCOME`, such as `a lost` or `b running`.
pub(crate) fn attempts(run: &Value) -> Vec<String> {
    let describe = |attempt: &Value| {
        let outcome = attempt["outcome"].as_str().unwrap_or("running");
        format!("{} {outcome}", text(&attempt["node"]))
    };
    list(&run["attempts"]).iter().map(describe).collect()
}

/// Lets real time pass, where a test is about what must not happen meanwhile.
pub(crate) fn sleep_until(time: Timestamp) {
    let left = Timestamp::now().duration_until(time);
    std::thread::sleep(left.try_into().unwrap_or_default());
}
