//! A server on a free port, and a client for it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;
use tocsin_engine::Outcome;
use tocsin_runtime::service::{Config, Service};
use tocsin_runtime::{Clock, Error, Handle, Pass, Runtime, Scheduler, Settings};
use tocsin_store::Store;
use tocsin_testing::Database;
use tocsin_worker::{Commands, Output, Worker};
use tokio::sync::oneshot;

pub(crate) const ADMIN: &str = "the-administrator";
const PATIENCE: Duration = Duration::from_secs(60);

/// A time of day on Monday 2 March 2026, in UTC. The clock starts at 08:30.
pub(crate) fn at(time: &str) -> String {
    format!(
        "2026-03-02T{time}{}Z",
        if time.len() == 5 { ":00" } else { "" }
    )
}

struct SetClock(Mutex<Timestamp>);

impl Clock for SetClock {
    fn now(&self) -> Timestamp {
        *self.0.lock().unwrap()
    }
}

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) client: Client,
    pub(crate) handle: Handle,
    pub(crate) service: Arc<Service>,
    pub(crate) folder: TempDir,
    clock: Arc<SetClock>,
    serving: Option<(
        oneshot::Sender<()>,
        tokio::task::JoinHandle<std::io::Result<()>>,
    )>,
    pub(crate) tokio: tokio::runtime::Runtime,
    _database: Option<Database>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    /// JSON, or else the text as a string.
    pub(crate) body: Value,
}

impl Answer {
    pub(crate) fn to(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().unwrap();
        Self {
            status,
            headers,
            body: tocsin_engine::read_json(&text).unwrap_or(text.into()),
        }
    }

    #[track_caller]
    pub(crate) fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Checks that this is a problem document whose `detail` has `words`.
    #[track_caller]
    pub(crate) fn refuses(self, status: u16, words: &str) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(self.body["status"], status);
        assert!(
            self.body["detail"].as_str().unwrap().contains(words),
            "{}",
            self.body
        );
        self.body
    }
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::behind(None)
    }

    pub(crate) fn behind(public_url: Option<&str>) -> Self {
        let database = Database::if_chosen();
        let store = match &database {
            Some(database) => Store::postgres(database.url().parse().unwrap()).unwrap(),
            None => Store::in_memory().unwrap(),
        };
        let pools = BTreeMap::from([("narrow".to_owned(), NonZeroU32::MIN)]);
        store.write(|db| db.set_pools(&pools)).unwrap();
        Self::on(store, database, public_url)
    }

    /// Serves what `store` holds, and keeps its `database` for as long.
    pub(crate) fn on(store: Store, database: Option<Database>, public_url: Option<&str>) -> Self {
        #[expect(
            deprecated,
            reason = "the client needs some provider, and speaks plain HTTP"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let tokio = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let inside = tokio.enter();
        let clock = Arc::new(SetClock(Mutex::new(at("08:30").parse().unwrap())));
        let mut scheduler = Scheduler::join(store, &Settings::new("here", 7), clock.now()).unwrap();
        let first = scheduler.tick(clock.now()).unwrap();
        let worker = Worker::new(Output::Stored).with(Commands::new(None));
        let handle = Runtime::start(scheduler, first, worker, clock.clone(), drop).unwrap();

        let folder = tempfile::tempdir().unwrap();
        let config = Config {
            host_zone: TimeZone::UTC,
            base_dir: folder.path().to_owned(),
            admin_token: Some(ADMIN.into()),
        };
        let service = Service::new(handle.clone(), config);
        let listener = tokio
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (stop, stopped) = oneshot::channel();
        let task = tokio.spawn(tocsin_server::serve(
            listener,
            None,
            service.clone(),
            public_url.map(|url| url.parse().unwrap()),
            async { drop(stopped.await) },
        ));
        drop(inside);
        let client = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE)
            .build()
            .unwrap();
        Self {
            url,
            client,
            handle,
            service,
            folder,
            clock,
            serving: Some((stop, task)),
            tokio,
            _database: database,
        }
    }

    /// Waits until `serve` has returned.
    pub(crate) fn shut_down(&mut self) {
        let (stop, task) = self.serving.take().unwrap();
        stop.send(()).unwrap();
        self.tokio.block_on(task).unwrap().unwrap();
    }

    /// A request without a token, for a whole path.
    pub(crate) fn bare(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(
            method.to_uppercase().parse().unwrap(),
            format!("{}{path}", self.url),
        )
    }

    /// An administrator's request, for a path inside the API.
    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.bare(method, &format!("/api/v1{path}"))
            .bearer_auth(ADMIN)
    }

    pub(crate) fn send(&self, method: &str, path: &str, body: Value) -> Answer {
        Answer::to(self.request(method, path).json(&body))
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path))
    }

    pub(crate) fn post(&self, path: &str) -> Answer {
        Answer::to(self.request("POST", path))
    }

    /// Adds a job, which does nothing unless it has a command or steps.
    #[track_caller]
    pub(crate) fn add(&self, name: &str, mut job: Value) -> Value {
        job["name"] = name.into();
        if job.get("command").is_none() && job.get("steps").is_none() {
            job["noop"] = true.into();
        }
        self.send("POST", "/jobs", job).is(201)
    }

    pub(crate) fn token(&self, role: &str) -> String {
        let request = json!({"name": role, "role": role, "default": role == "worker"});
        let made = self.send("POST", "/tokens", request).is(201);
        made["token"].as_str().unwrap().to_owned()
    }

    pub(crate) fn act<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error> + Send + 'static,
    ) -> T {
        self.tokio.block_on(self.handle.act(work)).unwrap()
    }

    /// Sets the clock, and waits for a pass at that time.
    pub(crate) fn set_clock(&self, time: &str) {
        self.set_instant(&at(time));
    }

    pub(crate) fn set_instant(&self, instant: &str) {
        *self.clock.0.lock().unwrap() = instant.parse().unwrap();
        self.act(|_| Ok(()));
    }

    /// Sets the clock, and waits until nothing runs.
    pub(crate) fn pass_to(&self, time: &str) {
        self.set_clock(time);
        self.settle();
    }

    pub(crate) fn settle(&self) {
        eventually(|| self.get("/runs?state=running").is(200)["items"] == json!([]));
    }

    pub(crate) fn await_state(&self, id: &str, state: &str) {
        eventually(|| self.get(&format!("/runs/{id}")).body["state"] == state);
    }

    /// Lets [`HELD`] commands end.
    pub(crate) fn release(&self) {
        std::fs::write(self.folder.path().join("released"), "").unwrap();
    }
}

/// A command that runs until [`Server::release`].
pub(crate) const HELD: &str = "echo before; until [ -e released ]; do sleep 0.05; done; echo after";

impl Drop for Server {
    fn drop(&mut self) {
        self.handle.kill(Outcome::Lost);
        self.tokio.block_on(self.handle.stopped());
    }
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// One key of each of a list's items.
pub(crate) fn column(list: &Value, key: &str) -> Value {
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].clone())
        .collect()
}
