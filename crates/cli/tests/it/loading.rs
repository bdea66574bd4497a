//! Jobs files and calendars that are pipes, and starts that have much to wait for.

use std::fs;
use std::io::{PipeWriter, Write, pipe};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;
use tocsin_config::JobsFile;
use tocsin_runtime::{Clock, Scheduler, Settings};
use tocsin_store::{LoadState, Owner, Store};

use crate::process::{Running, eventually};
use crate::server::{Server, folder_with, serve_command};
use crate::support::{command, finish};

const JOB: &str = "jobs.first = { command = ['true'] }\n";

fn replace_with_pipe(path: &Path) {
    let new = path.with_extension("new");
    mkfifoat(CWD, &new, Mode::RWXU).expect("a pipe");
    fs::rename(new, path).expect("it is moved");
}

fn deploy(server: &Server, jobs: &str) {
    fs::write(server.path("jobs.new"), jobs).expect("it is written");
    fs::rename(server.path("jobs.new"), server.path("jobs.toml")).expect("it is moved");
}

fn await_refusal(server: &Server, cause: &str) {
    server.has_logged(cause, 1);
    eventually("the status tells of it", || {
        (server.get("/status")["refused_files"] != json!([])).then_some(())
    });
    server.get("/jobs/first");
}

fn later_deploy_works(server: &Server) {
    deploy(server, "jobs.later = { command = ['false'] }");
    server.has_logged("jobs loaded", 1);
    server.get("/jobs/later");
    assert_eq!(server.get("/status")["refused_files"], json!([]));
}

#[test]
fn a_calendar_that_becomes_a_pipe_is_refused_also_after_a_restart() {
    const CAUSE: &str = "c.txt`: it is a pipe, not a regular file";
    let folder = folder_with(&format!("{JOB}calendars.c = {{ ics = 'c.txt' }}"));
    fs::write(folder.path().join("c.txt"), "2099-01-01\n").expect("it is written");
    let server = Server::start_in(folder, |_| {});
    replace_with_pipe(&server.path("c.txt"));
    await_refusal(&server, CAUSE);
    let server = server.restart(Signal::TERM);
    await_refusal(&server, CAUSE);
    later_deploy_works(&server);
}

#[test]
fn a_jobs_file_that_becomes_a_pipe_is_refused_also_after_a_restart() {
    let server = Server::start(JOB);
    replace_with_pipe(&server.path("jobs.toml"));
    await_refusal(&server, "jobs.toml`: it is a pipe, not a regular file");
    let server = server.restart(Signal::TERM);
    await_refusal(&server, "jobs.toml`: no answer within 5 seconds");
    later_deploy_works(&server);
}

#[test]
fn a_pipe_in_a_folder_of_jobs_is_refused() {
    let folder = folder_with(JOB);
    replace_with_pipe(&folder.path().join("more.toml"));
    finish(command(&["check", "--jobs", "."]).current_dir(&folder))
        .exits(1)
        .says("it is a pipe, not a regular file");
}

/// A server whose jobs file is its standard input.
fn serve_from_pipe() -> (Running, PipeWriter, TempDir) {
    let (folder, (reader, writer)) = (TempDir::new().expect("a folder"), pipe().expect("a pipe"));
    std::os::unix::fs::symlink("/dev/stdin", folder.path().join("jobs.toml")).expect("a link");
    let process = Running::start(serve_command(&folder).stdin(reader));
    (process, writer, folder)
}

#[test]
fn jobs_can_be_given_through_a_pipe() {
    let jobs = format!("{JOB}calendars.c = {{ ics = 'c.txt' }}");
    let (process, mut writer, folder) = serve_from_pipe();
    fs::write(folder.path().join("c.txt"), "2099-01-01\n").expect("it is written");
    writer.write_all(jobs.as_bytes()).expect("it is written");
    drop(writer);
    Server::attach(process, folder).get("/jobs/first");

    let (reader, mut writer) = pipe().expect("a pipe");
    writer.write_all(JOB.as_bytes()).expect("it is written");
    drop(writer);
    finish(command(&["check", "--jobs", "/dev/stdin"]).stdin(reader)).exits(0);
}

#[test]
fn term_ends_a_start_that_waits_for_its_jobs() {
    let (process, _never_closed, folder) = serve_from_pipe();
    eventually("it has made its database", || {
        folder.path().join("tocsin.db").exists().then_some(())
    });
    process.signal(Signal::TERM);
    process
        .wait()
        .exits(0)
        .says("stopped before anything was scheduled");
}

/// Ends a load as a crash would, once that is in force.
struct Crash(Store);

impl Clock for Crash {
    fn now(&self) -> Timestamp {
        if self.0.read(|db| db.load()).expect("a load").state == LoadState::Applying {
            resume_unwind(Box::new(()));
        }
        Timestamp::now()
    }
}

#[test]
fn the_log_tells_that_an_unfinished_load_was_finished() {
    let jobs = |prefix: &str| {
        let job = |n| format!("jobs.{prefix}{n} = {{ command = 'echo {n}' }}\n");
        (0..500).map(job).collect::<String>()
    };
    let (_, folder) = Server::start(&jobs("old")).stop(Signal::TERM);
    let path = folder
        .path()
        .canonicalize()
        .expect("it exists")
        .join("jobs.toml");
    fs::write(&path, jobs("new")).expect("it is written");
    {
        let (now, store) = (
            Timestamp::now(),
            Store::sqlite(&path.with_file_name("tocsin.db"), "a test"),
        );
        let file = JobsFile::load(&path, &TimeZone::UTC, now).expect("it is valid");
        let crash = Crash(store.expect("it opens"));
        let mut core =
            Scheduler::join(crash.0.clone(), &Settings::new("here", 7), now).expect("it joins");
        let load = || core.load_file(&crash, &Owner::Servers, file);
        assert!(catch_unwind(AssertUnwindSafe(load)).is_err());
    }
    let server = Server::start_in(folder, |_| {});
    server.has_logged("jobs loaded", 1);
    let log = server.process.stderr();
    let place = |part| log.find(part).expect(&log);
    assert!(place("unfinished at the start has been finished") < place("jobs loaded"));
    assert!(!log.contains("renamed=0"), "{log}");
    server.get("/jobs/new99");
}
