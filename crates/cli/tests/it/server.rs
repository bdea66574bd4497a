//! A real `tocsin serve`, with a folder and a port of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use reqwest::Method;
use reqwest::blocking::Client;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Running, eventually};
use crate::support::{Finished, command, finish};

pub(crate) const TOKEN: &str = "token-for-tests";

pub(crate) struct Server {
    pub(crate) process: Running,
    /// Such as `http://127.0.0.1:40123`.
    pub(crate) url: String,
    /// The working folder, with `jobs.toml` and `tocsin.db`.
    pub(crate) folder: TempDir,
    http: Client,
}

/// A new folder whose `jobs.toml` holds `jobs`.
pub(crate) fn folder_with(jobs: &str) -> TempDir {
    let folder = TempDir::new().expect("a folder");
    fs::write(folder.path().join("jobs.toml"), jobs).expect("the jobs file is written");
    folder
}

/// `tocsin serve jobs.toml` in `folder`, on a free port.
pub(crate) fn serve_command(folder: &TempDir) -> Command {
    let mut serve = command(&["serve", "jobs.toml", "--listen", "127.0.0.1:0"]);
    serve
        .current_dir(folder)
        .env("TOCSIN_DB", "tocsin.db")
        .env("TOCSIN_TOKEN", TOKEN);
    serve.env("XDG_STATE_HOME", folder.path().join("state"));
    serve
}

impl Server {
    pub(crate) fn start(jobs: &str) -> Self {
        Self::start_in(folder_with(jobs), |_| {})
    }

    /// Starts on what `folder` holds, with further arguments or variables.
    pub(crate) fn start_in(folder: TempDir, adjust: impl FnOnce(&mut Command)) -> Self {
        let mut serve = serve_command(&folder);
        adjust(&mut serve);
        Self::attach(Running::start(&mut serve), folder)
    }

    /// Waits until `process` says where it listens.
    pub(crate) fn attach(process: Running, folder: TempDir) -> Self {
        let url = eventually("the server listens", || {
            let log = process.stderr();
            let (_, rest) = log.split_once("listening on ")?;
            Some(rest.split_once([' ', '"'])?.0.to_owned())
        });
        #[expect(deprecated, reason = "the one provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .expect("an HTTP client");
        Self {
            process,
            url,
            folder,
            http,
        }
    }

    /// Sends `signal`, and waits for the end. The folder is for the next start.
    pub(crate) fn stop(self, signal: Signal) -> (Finished, TempDir) {
        self.process.signal(signal);
        (self.process.wait(), self.folder)
    }

    pub(crate) fn restart(self, signal: Signal) -> Self {
        Self::start_in(self.stop(signal).1, |_| {})
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A client command against this server.
    pub(crate) fn client(&self, args: &[&str]) -> Finished {
        finish(
            command(args)
                .env("TOCSIN_URL", &self.url)
                .env("TOCSIN_TOKEN", TOKEN),
        )
    }

    /// The status and text of an answer from under `/api/v1`.
    pub(crate) fn send(&self, method: Method, path: &str, body: Option<Value>) -> (u16, String) {
        let request = self
            .http
            .request(method, format!("{}/api/v1{path}", self.url))
            .bearer_auth(TOKEN);
        let answer = body
            .iter()
            .fold(request, |request, body| request.json(body))
            .send()
            .expect("an answer");
        (answer.status().as_u16(), answer.text().expect("a body"))
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        successful(self.send(Method::GET, path, None))
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: Value) -> Value {
        successful(self.send(Method::POST, path, Some(body)))
    }

    /// A web page, as the administrator sees it.
    pub(crate) fn page(&self, path: &str) -> String {
        let client = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        let sign_in = (client.build().expect("an HTTP client"))
            .post(format!("{}/sign-in", self.url))
            .header("origin", &self.url)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("token={TOKEN}"));
        let answer = sign_in.send().expect("an answer");
        let cookie = answer.headers()["set-cookie"].to_str().expect("a cookie");
        let cookie = cookie.split(';').next().unwrap_or_default();
        let page = self
            .http
            .get(format!("{}{path}", self.url))
            .header("cookie", cookie);
        page.send()
            .and_then(|answer| answer.text())
            .expect("a page")
    }

    pub(crate) fn health(&self) -> u16 {
        self.http
            .get(format!("{}/healthz", self.url))
            .send()
            .expect("an answer")
            .status()
            .as_u16()
    }

    pub(crate) fn metrics(&self) -> String {
        let request = self.http.get(format!("{}/metrics", self.url));
        let answer = request.bearer_auth(TOKEN).send().expect("an answer");
        answer.text().expect("a body")
    }

    /// Every run of a job, oldest first.
    pub(crate) fn runs(&self, job: &str) -> Vec<Value> {
        let (mut runs, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("/runs?job={job}&limit=1000{cursor}"));
            runs.extend(page["items"].as_array().expect("a list").iter().cloned());
            let Some(next) = page["next_cursor"].as_str() else {
                break;
            };
            cursor = format!("&cursor={next}");
        }
        runs.reverse();
        runs
    }

    /// Waits until some run of `job` is in `state`, and returns the oldest such.
    #[track_caller]
    pub(crate) fn run_in(&self, job: &str, state: &str) -> Value {
        eventually(&format!("a run of {job} is {state}"), || {
            self.runs(job).into_iter().find(|run| run["state"] == state)
        })
    }
}

#[track_caller]
fn successful((status, text): (u16, String)) -> Value {
    assert!((200..300).contains(&status), "{status}: {text}");
    serde_json::from_str(&text).expect("the answer is JSON")
}
