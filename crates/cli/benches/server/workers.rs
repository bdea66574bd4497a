//! What idle workers cost their server, beside a server that has none.

use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::process::cpu_a_minute;
use crate::server::Server;
use crate::site::{Backend, Site};
use crate::table::{Row, Target};
use crate::{Result, scaled};

/// How long the clients let a poll be held.
const WAIT_SECONDS: usize = 30;

const JOBS: &str = "[jobs.task]\nhandler = 'task'\nmax_running = 1000\n";

pub(crate) fn run() -> Result<()> {
    let count = scaled(200);
    let sites = [Site::new(Backend::Postgres)?, Site::new(Backend::Postgres)?];
    let serve = |site: &Site| site.deploy(JOBS).and_then(|()| site.serve("only"));
    let (server, bare) = (serve(&sites[0])?, serve(&sites[1])?);
    let token = server.worker_token()?;
    let mut workers = Vec::new();
    for number in 0..count {
        let worker = Worker::register(&server, &token, number)?;
        workers.push(std::thread::spawn(move || worker.poll()));
    }

    // Every worker's poll is answered and sent again once in this time.
    let [cpu, bare_cpu] = cpu_a_minute([&server.process, &bare.process], WAIT_SECONDS)?;
    let (memory, bare_memory) = (server.process.resident()?, bare.process.resident()?);
    if let Some(ended) = workers.into_iter().find(|it| it.is_finished()) {
        return ended.join().map_err(|_| "a worker has panicked")?;
    }
    let share_of_core = |milliseconds: f64| milliseconds / 600.0;
    Row::new(
        format!("{count} idle workers, the server's CPU"),
        share_of_core(cpu),
        "% of a core",
    )
    .beside("none", share_of_core(bare_cpu))
    .target(Target::Within(2.0))
    .print();
    Row::new(
        format!("{count} idle workers, the server's memory"),
        memory,
        "MiB",
    )
    .beside("none", bare_memory)
    .target(Target::Within(50.0))
    .print();
    Ok(())
}

/// One with a connection of its own, which sends what the clients send.
struct Worker {
    http: Client,
    url: String,
    token: String,
}

impl Worker {
    fn register(server: &Server, token: &str, number: usize) -> Result<Self> {
        let patience = Duration::from_secs(WAIT_SECONDS as u64 + 10);
        let worker = Self {
            http: Client::builder().no_proxy().timeout(patience).build()?,
            url: format!("{}/api/v1/workers/idle-worker-{number:08}", server.url),
            token: token.into(),
        };
        let registration =
            json!({"name": format!("idle-{number}"), "max_running": 10, "handlers": ["task"]});
        let request = worker.http.put(&worker.url).bearer_auth(token);
        request.json(&registration).send()?.error_for_status()?;
        Ok(worker)
    }

    /// Returns only if something has failed, as it does once the server has gone.
    fn poll(&self) -> Result<()> {
        let poll = json!({"received": 0, "stopping": [], "wait": WAIT_SECONDS});
        loop {
            let request = self.http.post(format!("{}/poll", self.url));
            let answer = request.bearer_auth(&self.token).json(&poll).send()?;
            answer.error_for_status()?.json::<Value>()?;
        }
    }
}
