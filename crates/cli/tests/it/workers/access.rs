//! Whom a worker talks to, and who can learn its token.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;

use super::harness::{Fleet, ON_WORKER, new_token, working};
use crate::cluster::witness::{job, step};
use crate::https::certify;
use crate::server::{Server, TOKEN, folder_with};
use crate::site::{Site, answer};
use crate::support::{command, finish};

const JOBS: &str = "jobs.job = { command = 'echo done', nodes = ['w'] }";

fn worker_for(server: &Server, url: &str, token: &str) -> Command {
    let mut worker = command(&["worker", "--url", url]);
    worker
        .current_dir(server.path(""))
        .env("TOCSIN_TOKEN", token)
        .env("XDG_STATE_HOME", server.path("state"));
    worker
}

#[test]
fn no_job_can_find_the_token() {
    let everywhere = "env; for pid in $PPID $(cat /proc/$PPID/task/*/children); do \
                      cat /proc/$pid/environ /proc/$pid/cmdline; done; cat worker-state/*/*/*/*; true";
    let by_name = format!("{ON_WORKER}\nenv = {{ COPY = '${{TOCSIN_TOKEN}}' }}");
    let jobs = job("search", ON_WORKER, &format!("({everywhere}) > found"))
        + &job("name", &by_name, "true");
    let fleet = Fleet::sqlite(&jobs);
    let server = fleet.server();
    let worker = fleet.worker("w1");
    server.carry_out("search").succeeds();
    let found = String::from_utf8_lossy(&fs::read(fleet.path("found")).unwrap()).into_owned();
    assert!(found.contains("SERVER=w1") && !found.contains(fleet.token()));
    server.carry_out("name").is("failed", "is not set");
    assert!(!worker.stderr().contains(fleet.token()));
}

#[test]
fn a_workflow_runs_and_systemd_is_told() {
    let jobs = format!("[jobs.flow]\n{ON_WORKER}\n")
        + &step("flow", "first", "", "echo 7 > $TOCSIN_OUTPUT")
        + &step(
            "flow",
            "second",
            "needs = ['first']\nwhen = 'inputs.first == 7'",
            "cp $TOCSIN_INPUTS got",
        );
    let fleet = Fleet::sqlite(&jobs);
    let server = fleet.server();
    let systemd = UnixDatagram::bind(fleet.path("notify")).unwrap();
    systemd
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let told = || {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    let mut worker = fleet.worker_command("w1");
    let worker = working(worker.env("NOTIFY_SOCKET", fleet.path("notify")));
    assert_eq!(told(), "READY=1\n");
    server.carry_out("flow").succeeds();
    assert!(
        fs::read_to_string(fleet.path("got"))
            .unwrap()
            .contains(r#""first":7"#)
    );
    worker.signal(Signal::TERM);
    assert_eq!(told(), "STOPPING=1\n");
    worker.wait().exits(0);
}

#[test]
fn a_missing_or_wrong_token_is_a_clear_error_and_leaves_no_spool() {
    let server = Server::start(JOBS);
    let tried = |token| finish(&mut worker_for(&server, &server.url, token));
    tried("").exits(2).says("the worker has no token");
    tried("two words").exits(2).says("expected a token");
    for token in ["wrong", TOKEN] {
        tried(token).exits(1).says("refuses this worker's token");
    }
    let spools = fs::read_dir(server.path("state/tocsin/worker")).unwrap();
    assert_eq!(spools.count(), 0);
}

#[test]
fn plain_http_beyond_loopback_needs_a_flag_and_goes_through_no_proxy() {
    let server = Server::start(JOBS);
    let proxy = Site::start(|_, _| answer(502, "", ""));
    // It leads to this machine, though it is no loopback address.
    let url = server.url.replace("127.0.0.1", "0.0.0.0");
    let mut worker = worker_for(&server, &url, &new_token(&server, "w"));
    worker.envs(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|it| (it, &proxy.url)));
    worker.env_remove("NO_PROXY").env_remove("no_proxy");
    finish(&mut worker).exits(2).says("--allow-http");
    let _worker = working(worker.arg("--allow-http"));
    server.carry_out("job").succeeds();
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_redirect_is_not_followed() {
    let server = Server::start(JOBS);
    let target = Site::start(|_, _| answer(200, "", "{}"));
    let location = format!("Location: {}/\r\n", target.url);
    let site = Site::start(move |_, _| answer(307, &location, ""));
    let refused = finish(&mut worker_for(&server, &site.url, "token"));
    refused.exits(1).says("follows no redirect");
    assert!(target.requests().is_empty());
}

#[test]
fn a_server_is_trusted_only_with_a_certificate_from_the_right_authority() {
    let folder = folder_with(JOBS);
    for name in ["own", "other"] {
        certify(&folder, name, "ec -pkeyopt ec_paramgen_curve:P-256");
    }
    let plain = Server::start_in(folder, |_| {});
    let token = new_token(&plain, "w");
    let server = Server::start_in(plain.stop(Signal::TERM).1, |serve| {
        serve.args(["--tls-cert", "own.crt", "--tls-key", "own.key"]);
    });
    let trusting = |file| {
        let mut worker = worker_for(&server, &server.url, &token);
        worker.args(["--ca-file", file]);
        worker
    };
    let refused = finish(&mut trusting("other-ca.crt")).exits(1);
    refused.says("cannot trust").says("--ca-file");
    finish(&mut trusting("jobs.toml"))
        .exits(2)
        .says("expected a certificate");
    let _worker = working(&mut trusting("own-ca.crt"));
    let authority = server.path("own-ca.crt").display().to_string();
    (server.client(&["trigger", "job", "--wait", "--ca-file", &authority])).exits(0);
}
