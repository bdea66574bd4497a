//! Chromium, through chromedriver.

use std::process::Command;
use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Driver, VIEWER_ZONE};
use crate::process::{Running, eventually};

const FLAGS: &[&str] = &[
    "--headless",
    "--window-size=1280,1600",
    // The sandbox cannot start as root or in most containers.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// chromedriver stays in the tests' process group, so that Ctrl-C ends it and its browser.
pub(super) struct Chromium {
    http: Client,
    session: String,
    _process: Running,
    _home: TempDir,
}

impl Chromium {
    pub(super) fn start() -> Self {
        let home = TempDir::new().expect("a folder for the profile");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TZ", VIEWER_ZONE);
        command.envs(["HOME", "TMPDIR"].map(|name| (name, home.path())));
        let (process, port) = listening(&mut command);
        let http = Client::builder().no_proxy().tls_certs_only([]);
        let http = http.timeout(Duration::from_secs(120)).build();
        let mut chromium = Self {
            http: http.expect("an HTTP client"),
            session: format!("http://127.0.0.1:{port}/session"),
            _process: process,
            _home: home,
        };
        let wanted = json!({
            // A test's proxy signs its own certificate.
            "acceptInsecureCerts": true,
            "goog:chromeOptions": { "args": FLAGS },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let made = chromium.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        let made = made.expect("Chromium starts");
        let id = made["sessionId"].as_str().expect("a session");
        chromium.session = format!("{}/{id}", chromium.session);
        chromium
    }
}

/// chromedriver takes a port that is free for IPv6, and exits if that port is in use for IPv4.
fn listening(command: &mut Command) -> (Running, u16) {
    let mut process = Running::start(command);
    let port = eventually("chromedriver listens", || {
        let said = process.stdout();
        if said.contains("port not available") {
            process = Running::start(command);
        }
        let (_, rest) = said.split_once("successfully on port ")?;
        rest.split_once('.')?.0.parse().ok()
    });
    (process, port)
}

impl Driver for Chromium {
    fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let failed = |error: reqwest::Error| json!(error.to_string());
        let request = self.http.post(format!("{}{path}", self.session));
        let answer = request.json(&body).send().map_err(failed)?;
        let is_success = answer.status().is_success();
        let value = answer.json::<Value>().map_err(failed)?["value"].take();
        if is_success { Ok(value) } else { Err(value) }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let _ = self.http.delete(&self.session).send();
    }
}
