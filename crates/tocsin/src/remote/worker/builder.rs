//! What a program says before its worker starts.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::{Worker, thread};
use crate::handler::Handlers;
use crate::remote::connection::Connection;
use crate::{Error, Handler, host};

/// Sets up a [`Worker`]. Mistakes are reported by [`start`](Self::start).
#[must_use]
pub struct WorkerBuilder {
    pub(super) connection: Connection,
    pub(super) node: String,
    pub(super) max_running: usize,
    pub(super) grace: Duration,
    pub(super) handlers: Handlers,
    /// The first mistake.
    fault: Option<Error>,
}

impl WorkerBuilder {
    pub(super) fn new() -> Self {
        Self {
            connection: Connection::default(),
            node: host::name(),
            max_running: 10,
            grace: tocsin_worker::Worker::KILL_AFTER,
            handlers: Handlers::default(),
            fault: None,
        }
    }

    /// The server's address, or those of a cluster with commas between them.
    ///
    /// The default is `TOCSIN_URL`, or else `http://127.0.0.1:7420`.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.connection.url = Some(url.into());
        self
    }

    /// A token of the role `worker`, which allows all its handlers. The default is `TOCSIN_TOKEN`.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.connection.token = Some(token.into());
        self
    }

    /// A PEM file of the authorities to trust in place of the system's. The default is `TOCSIN_CA_FILE`.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.connection.ca_file = Some(path.into());
        self
    }

    /// Allows plain HTTP beyond this machine. Whoever can answer there can then call the handlers.
    pub fn allow_http(mut self, is_allowed: bool) -> Self {
        self.connection.allows_plain_http = is_allowed;
        self
    }

    /// Adds a function that the server's jobs and steps can call with `handler = "NAME"`.
    pub fn handler<F>(mut self, name: impl Into<String>, handler: impl Handler<F>) -> Self {
        let name = name.into();
        match self.handlers.insert(&name, handler) {
            true => self,
            false => self.refuse(format!("there are two handlers `{name}`")),
        }
    }

    /// The name that its attempts carry. The default is the host's.
    pub fn node(mut self, name: impl AsRef<str>) -> Self {
        match host::check_name(name.as_ref()) {
            Ok(name) => self.node = name,
            Err(error) => return self.refuse(format!("node: {error}")),
        }
        self
    }

    /// The most attempts to run at once. The default is 10.
    pub fn max_running(mut self, most: usize) -> Self {
        self.max_running = most;
        match most {
            0 => self.refuse("expected a `max_running` of at least 1"),
            _ => self,
        }
    }

    /// How long a handler has to end once it is told to stop: up to 24 h. The default is 10 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        match grace > Duration::from_hours(24) {
            true => self.refuse("expected a `grace` of at most 24h"),
            false => self,
        }
    }

    /// Registers with a server, and starts taking attempts. Handlers run on this Tokio runtime.
    ///
    /// It waits for as long as no server answers. Dropping the future gives up.
    ///
    /// # Errors
    /// If a setting is wrong, or the server refuses the token or one of the handlers.
    pub async fn start(mut self) -> Result<Worker, Error> {
        self.fault.take().map_or(Ok(()), Err)?;
        if self.handlers.names().next().is_none() {
            return Err(Error::invalid("the worker has no handler").with_help("call `handler`"));
        }
        let worker = thread::start(self).await?;
        worker.remote.registered().await.map_err(Error::of_remote)?;
        Ok(worker)
    }

    fn refuse(mut self, message: impl ToString) -> Self {
        self.fault.get_or_insert_with(|| Error::invalid(message));
        self
    }
}

/// It leaves out the token.
impl fmt::Debug for WorkerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerBuilder")
            .field("node", &self.node)
            .finish_non_exhaustive()
    }
}
