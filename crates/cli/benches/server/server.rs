//! A server to measure.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::Duration;

use reqwest::blocking::Client;
use reqwest::redirect::Policy;
use serde_json::Value;
use tempfile::TempDir;

use crate::Result;

const TOKEN: &str = "token-for-benchmarks";

pub(crate) struct Server {
    child: Child,
    url: String,
    http: Client,
}

/// A folder on the disk that holds the build, since the temporary one may be in memory.
pub(crate) fn folder() -> Result<TempDir> {
    Ok(TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?)
}

impl Server {
    /// Serves `jobs` on the database in `folder`.
    pub(crate) fn start(folder: &TempDir, jobs: &str) -> Result<Self> {
        fs::write(folder.path().join("jobs.toml"), jobs)?;
        Self::with(folder, "only", &["jobs.toml", "--db", "tocsin.db"])
    }

    /// Starts the server `node` in `folder`, with more arguments.
    pub(crate) fn with(folder: &TempDir, node: &str, args: &[&str]) -> Result<Self> {
        let log = folder.path().join(node).with_extension("log");
        let child = Command::new(env!("CARGO_BIN_EXE_tocsin"))
            .args(["serve", "--listen", "127.0.0.1:0", "--node", node])
            .args(args)
            .current_dir(folder)
            .env("TOCSIN_TOKEN", TOKEN)
            .stderr(File::create(&log)?)
            .spawn()?;
        #[expect(deprecated, reason = "the one provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut server = Self {
            child,
            url: String::new(),
            http: Client::builder()
                .no_proxy()
                .redirect(Policy::none())
                .build()?,
        };
        while server.url.is_empty() {
            std::thread::sleep(Duration::from_millis(10));
            let log = fs::read_to_string(&log)?;
            if server.child.try_wait()?.is_some() {
                return Err(log.into());
            }
            let said = log
                .split_once("listening on ")
                .and_then(|(_, rest)| rest.split_once(' '));
            server.url = said.map(|(url, _)| url.to_owned()).unwrap_or_default();
        }
        Ok(server)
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

    /// A line of `/proc/PID/status`, such as `VmRSS`, in MiB.
    pub(crate) fn memory(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status
            .lines()
            .find(|line| line.starts_with(field))
            .ok_or("no such field")?;
        Ok(line
            .split_whitespace()
            .nth(1)
            .ok_or("no value")?
            .parse::<f64>()?
            / 1024.0)
    }

    /// The processor time that each thread has used, by its id.
    pub(crate) fn thread_times(&self) -> Result<Vec<(String, Duration)>> {
        let mut times = Vec::new();
        for task in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let task = task?.path();
            let stat = fs::read_to_string(task.join("schedstat"))?;
            let nanoseconds = stat.split(' ').next().unwrap_or_default().parse()?;
            times.push((
                task.display().to_string(),
                Duration::from_nanos(nanoseconds),
            ));
        }
        Ok(times)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
