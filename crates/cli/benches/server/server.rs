//! A server to measure.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, Response};
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Result;
use crate::process::{Process, tethered};

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_tocsin");
pub(crate) const TOKEN: &str = "token-for-benchmarks";

pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) url: String,
    log: PathBuf,
    http: Client,
}

/// A folder on the disk that holds the build, since the temporary one may be in memory.
pub(crate) fn folder() -> Result<TempDir> {
    let given = std::env::var_os("TOCSIN_BENCH_FOLDER");
    Ok(TempDir::new_in(
        given.unwrap_or(env!("CARGO_TARGET_TMPDIR").into()),
    )?)
}

/// The size of the database in `folder` with its write-ahead log, in MiB.
pub(crate) fn database_size(folder: &TempDir) -> Result<f64> {
    let size = |name| folder.path().join(name).metadata().map(|it| it.len());
    Ok((size("tocsin.db")? + size("tocsin.db-wal").unwrap_or(0)) as f64 / f64::from(1 << 20))
}

impl Server {
    /// Serves `jobs` on the database in `folder`.
    pub(crate) fn start(folder: &TempDir, jobs: &str) -> Result<Self> {
        fs::write(folder.path().join("jobs.toml"), jobs)?;
        Self::with(folder, "only", &["jobs.toml", "--db", "tocsin.db"])
    }

    /// Starts the server `node` in `folder`, with more arguments.
    pub(crate) fn with(folder: &TempDir, node: &str, args: &[&str]) -> Result<Self> {
        Self::launch(tethered(PROGRAM), folder, node, args)
    }

    /// Like [`with`](Self::with), given a command that becomes [`PROGRAM`].
    pub(crate) fn launch(
        mut command: Command,
        folder: &TempDir,
        node: &str,
        args: &[&str],
    ) -> Result<Self> {
        let log = folder.path().join(node).with_extension("log");
        let child = command
            .args(["serve", "--listen", "127.0.0.1:0", "--node", node])
            .args(args)
            .current_dir(folder)
            .env("TOCSIN_TOKEN", TOKEN)
            .stderr(File::create(&log)?)
            .spawn()?;
        #[expect(deprecated, reason = "the one provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut server = Self {
            process: Process(child),
            url: String::new(),
            log,
            http: Client::builder()
                .no_proxy()
                .redirect(Policy::none())
                .build()?,
        };
        let mut url = None;
        server.wait_until(Duration::from_millis(2), |server| {
            let log = server.log()?;
            let said = (log.split_once("listening on ")).and_then(|(_, rest)| rest.split_once(' '));
            url = said.map(|(url, _)| url.to_owned());
            Ok(url.is_some())
        })?;
        server.url = url.unwrap_or_default();
        Ok(server)
    }

    /// What it has logged.
    pub(crate) fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    /// Asks `is_done` after every `pause`, and fails if the server ends first.
    pub(crate) fn wait_until(
        &mut self,
        pause: Duration,
        mut is_done: impl FnMut(&Self) -> Result<bool>,
    ) -> Result<()> {
        while !is_done(self)? {
            if let Some(status) = self.process.0.try_wait()? {
                let log = self.log()?;
                let last = log.lines().last().unwrap_or_default();
                return Err(format!("the server ended ({status}): {last}").into());
            }
            std::thread::sleep(pause);
        }
        Ok(())
    }

    pub(crate) fn put(&self, path: &str, body: &Value) -> Result<()> {
        self.send(Method::PUT, path, body).map(drop)
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Result<()> {
        self.send(Method::POST, path, body).map(drop)
    }

    /// Makes a token for workers with the handler `task`.
    pub(crate) fn worker_token(&self) -> Result<String> {
        let wanted = json!({"name": "workers", "role": "worker", "handlers": ["task"]});
        let issued: Value = self.send(Method::POST, "/tokens", &wanted)?.json()?;
        Ok(issued["token"].as_str().ok_or("no token")?.into())
    }

    fn send(&self, method: Method, path: &str, body: &Value) -> Result<Response> {
        let request = (self.http).request(method, format!("{}/api/v1{path}", self.url));
        let answer = request.bearer_auth(TOKEN).json(body).send()?;
        if !answer.status().is_success() {
            return Err(answer.text()?.into());
        }
        Ok(answer)
    }

    pub(crate) fn text(&self, path: &str) -> Result<String> {
        let answer = self
            .http
            .get(format!("{}{path}", self.url))
            .bearer_auth(TOKEN)
            .send()?;
        Ok(answer.error_for_status()?.text()?)
    }

    /// Returns the value for a `Cookie` header.
    pub(crate) fn sign_in(&self) -> Result<String> {
        let form = self
            .http
            .post(format!("{}/sign-in", self.url))
            .header("content-type", "application/x-www-form-urlencoded");
        let answer = form.body(format!("token={TOKEN}")).send()?;
        let line = answer.headers().get("set-cookie").ok_or("no cookie")?;
        Ok(line.to_str()?.split(';').take(1).collect())
    }

    /// Reads a page to its end.
    pub(crate) fn visit(&self, cookie: &str, path: &str) -> Result<String> {
        let request = self.http.get(format!("{}{path}", self.url));
        let answer = request.header("cookie", cookie).send()?;
        assert_eq!(answer.status(), 200, "{path}");
        Ok(answer.text()?)
    }

    pub(crate) fn items(&self, path: &str) -> Result<Vec<Value>> {
        let mut page: Value = serde_json::from_str(&self.text(&format!("/api/v1{path}"))?)?;
        Ok(serde_json::from_value(page["items"].take())?)
    }
}
