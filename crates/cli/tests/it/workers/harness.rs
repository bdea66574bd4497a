//! A server that comes back at the same address, and workers for it.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::json;

use crate::cluster::harness::{Cluster, listening, text};
use crate::process::{Running, eventually};
use crate::server::Server;
use crate::support::command;

/// Sends a job to the workers, and to no server.
pub(crate) const ON_WORKER: &str = "nodes = ['w']";

/// The same for a job that would repeat at once whatever is not known to have succeeded.
pub(crate) const RETRIED: &str = "nodes = ['w']\nretry = { attempts = 3, backoff = '0s' }";

/// Its workers share the cluster's folder, one state folder, and one token with the label `w`.
pub(crate) struct Fleet {
    cluster: Cluster,
    pub(crate) address: SocketAddr,
    token: OnceLock<String>,
}

/// Runs `test` on an SQLite file, and then on PostgreSQL.
pub(crate) fn on_both_databases(jobs: &str, test: impl Fn(&Fleet)) {
    test(&Fleet::sqlite(jobs));
    test(&Fleet::on(Cluster::new(jobs)));
}

/// A free port on a loopback address of its own, so that no other test takes it between two starts.
pub(crate) fn own_address() -> SocketAddr {
    let host = Ipv4Addr::new(
        127,
        fastrand::u8(1..),
        fastrand::u8(..),
        fastrand::u8(1..255),
    );
    let listener = TcpListener::bind((host, 0)).expect("a port");
    listener.local_addr().expect("an address")
}

/// Makes a worker's token with the label `w`.
pub(crate) fn new_token(server: &Server, name: &str) -> String {
    let wanted = json!({ "name": name, "role": "worker", "labels": ["w"] });
    text(&server.post("/tokens", wanted)["token"]).to_owned()
}

/// Starts a worker, and waits until a server has taken it on.
pub(crate) fn working(worker: &mut Command) -> Running {
    let worker = Running::start(worker);
    worker.shows("working for");
    worker
}

impl Deref for Fleet {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Fleet {
    pub(crate) fn on(cluster: Cluster) -> Self {
        Self {
            cluster,
            address: own_address(),
            token: OnceLock::new(),
        }
    }

    pub(crate) fn sqlite(jobs: &str) -> Self {
        Self::on(Cluster::at("tocsin.db", jobs))
    }

    pub(crate) fn server_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Starts the server `a`. The first start makes the workers' token.
    pub(crate) fn server(&self) -> Server {
        self.server_at("a", self.address)
    }

    pub(crate) fn server_at(&self, name: &str, address: SocketAddr) -> Server {
        let (usual, address) = (self.command(name), address.to_string());
        let mut serve = command(&[]);
        for word in usual.get_args() {
            serve.arg(if word == "127.0.0.1:0" {
                address.as_ref()
            } else {
                word
            });
        }
        serve.envs((usual.get_envs()).filter_map(|(name, value)| Some((name, value?))));
        let server = listening(Running::start(serve.current_dir(self.path(""))));
        self.token.get_or_init(|| new_token(&server, "workers"));
        server
    }

    pub(crate) fn token(&self) -> &str {
        self.token.get().expect("a server has started")
    }

    /// `tocsin worker` under `name`, which is `$SERVER` to its commands.
    pub(crate) fn worker_command(&self, name: &str) -> Command {
        let mut worker = command(&["worker", "--node", name, "--cwd"]);
        worker
            .arg(self.path(""))
            .env("TOCSIN_URL", self.server_url())
            .env("TOCSIN_TOKEN", self.token())
            .env("XDG_STATE_HOME", self.path("worker-state"))
            .env("SERVER", name);
        worker
    }

    pub(crate) fn worker(&self, name: &str) -> Running {
        working(&mut self.worker_command(name))
    }

    /// The folder of each worker that has a spool.
    pub(crate) fn spools(&self) -> Vec<PathBuf> {
        let folders = fs::read_dir(self.path("worker-state/tocsin/worker"));
        let folders = folders.into_iter().flatten().flatten();
        folders.map(|it| it.path()).collect()
    }

    /// Waits until some file of a spool holds `part`.
    #[track_caller]
    pub(crate) fn has_spooled(&self, part: &str) {
        eventually(&format!("a spool holds {part:?}"), || {
            let files = self.spools().into_iter().flat_map(fs::read_dir).flatten();
            let mut contents = files.flatten().flat_map(|it| fs::read(it.path()));
            (contents.any(|it| String::from_utf8_lossy(&it).contains(part))).then_some(())
        });
    }
}

impl Server {
    /// Waits until a run's log holds `part`.
    #[track_caller]
    pub(crate) fn has_output(&self, run: &str, part: &str) {
        eventually(&format!("{run} has logged {part:?}"), || {
            self.log_text(run).contains(part).then_some(())
        });
    }
}
