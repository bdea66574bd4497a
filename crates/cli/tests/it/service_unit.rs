//! The server and the worker as services of systemd.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::Command;
use std::time::Duration;

use reqwest::Method;

use crate::process::eventually;
use crate::server::{Server, folder_with};
use crate::support::finish;

const UNIT: &str = include_str!("../../../../packaging/tocsin.service");
const WORKER_UNIT: &str = include_str!("../../../../packaging/tocsin-worker.service");

#[test]
fn systemd_reads_the_unit_as_one_that_outlasts_a_late_database_and_a_killed_job() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tocsin.service");
    fs::write(
        &path,
        UNIT.replace("/usr/bin/tocsin", env!("CARGO_BIN_EXE_tocsin")),
    )
    .unwrap();
    let mut verify = Command::new("systemd-analyze");
    verify.args(["verify", "--man=no"]).arg(path);
    assert_eq!(finish(&mut verify).exits(0).stderr, "");
    (finish(verify.env("SYSTEMD_LOG_LEVEL", "debug")))
        .prints("OOMPolicy: continue")
        .prints("RestartSec: 5s");
    let (head, _) = UNIT.split_once("[Service]").unwrap();
    assert!(head.contains("\nStartLimitIntervalSec=0\n"));
}

#[test]
fn the_workers_unit_shares_nothing_with_the_servers_and_does_not_follow_its_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tocsin-worker.service");
    let unit = WORKER_UNIT.replace("/usr/bin/tocsin", env!("CARGO_BIN_EXE_tocsin"));
    fs::write(&path, unit).unwrap();
    let mut verify = Command::new("systemd-analyze");
    verify.args(["verify", "--man=no"]).arg(path);
    assert_eq!(finish(&mut verify).exits(0).stderr, "");
    let dump = finish(verify.env("SYSTEMD_LOG_LEVEL", "debug")).prints("KillMode: mixed");
    let ties = dump
        .stdout
        .lines()
        .filter(|it| it.contains(": tocsin.service"));
    let ties = Vec::from_iter(ties.filter_map(|it| it.split_whitespace().next()));
    assert_eq!(ties, ["After:", "References:"]);
    for key in ["User=", "StateDirectory=", "EnvironmentFile="] {
        let [own, servers] = [WORKER_UNIT, UNIT].map(|unit| {
            let value = unit.lines().find_map(|it| it.strip_prefix(key));
            value.unwrap().trim_start_matches('-')
        });
        assert_ne!(own, servers);
    }
}

#[test]
fn the_unit_reloads_with_a_shell_alone() {
    let line = UNIT
        .lines()
        .find_map(|it| it.strip_prefix("ExecReload=/bin/sh -c "));
    let server = Server::start("jobs.old.noop = true");
    fs::write(server.path("jobs.toml"), "jobs.new.noop = true").unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line.unwrap().trim_matches('\'')]);
    shell.env("PATH", server.path("nothing"));
    finish(shell.env("MAINPID", server.process.pid().as_raw_nonzero().to_string())).exits(0);
    eventually("the new job is loaded", || {
        (server.send(Method::GET, "/jobs/new", None).0 == 200).then_some(())
    });
}

#[test]
fn an_abstract_socket_hears_that_the_server_is_ready() {
    let folder = folder_with("jobs.one.noop = true");
    let name = folder.path().display().to_string();
    let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let _server = Server::start_in(folder, |serve| {
        _ = serve.env("NOTIFY_SOCKET", format!("@{name}"))
    });
    let mut message = [0; 64];
    let length = socket.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1\n");
}
