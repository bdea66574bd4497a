//! Jobs whose files are on a mount that never answers, beside a job whose files are not.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use reqwest::Method;
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use super::{output, run, start_under, trigger};
use crate::process::{eventually, exists};
use crate::server::{Server, folder_with};
use crate::support::finish;
use crate::watchdog::children;

/// The most threads that one job can lose.
const THREADS: usize = 16;

/// A server in a mount namespace of its own, with `jobs` and the job `other`.
fn start(jobs: &str) -> Server {
    let wrapper = tocsin_testing::with_hung_mount();
    // This says why, if the machine allows no such mount.
    let (mut trial, folder) = (Command::new(wrapper[0]), folder_with(""));
    finish(trial.args(&wrapper[1..]).arg("true").current_dir(&folder)).exits(0);
    let other = "jobs.other = { schedule = 'every 200ms', command = ['cat'], stdin = 'text' }";
    start_under(&wrapper, &format!("{other}\n{jobs}"), |serve| {
        serve.args(["--drain", "1ms"]);
    })
}

fn count(server: &Server, job: &str, state: &str) -> usize {
    let runs = server.runs(job);
    runs.iter().filter(|run| run["state"] == state).count()
}

#[track_caller]
fn other_goes_on(server: &Server) {
    let before = count(server, "other", "succeeded");
    eventually("the other job succeeds three more times", || {
        (count(server, "other", "succeeded") >= before + 3).then_some(())
    });
}

/// Waits until exactly `wanted` children have yet to become their programs.
#[track_caller]
fn stuck_children(server: &Server, wanted: usize) -> Vec<Pid> {
    let is_stuck = |pid: &Pid| {
        fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "blocking\n")
    };
    let look = || children(server.process.pid()).into_iter().filter(is_stuck);
    eventually(&format!("{wanted} children are stuck"), || {
        // One of the other job's looks the same for a moment.
        let first: Vec<_> = look().collect();
        let stuck: Vec<_> = look().filter(|pid| first.contains(pid)).collect();
        (stuck.len() == wanted).then_some(stuck)
    })
}

#[track_caller]
fn timed_out(run: &Value, stage: &str) {
    let error = run["attempts"][0]["error"].as_str().unwrap_or_default();
    assert_eq!(run["attempts"][0]["outcome"], "timed_out", "{run}");
    assert!(error.starts_with("it timed out while "), "{error}");
    assert!(error.contains(stage), "{error}");
}

#[test]
fn starts_that_hang_hold_up_no_other_job_and_are_killed_by_a_cancel_and_by_a_shutdown() {
    let jobs = 4 * std::thread::available_parallelism().map_or(1, usize::from);
    let job = |n| format!("jobs.stuck-{n} = {{ command = ['true'], cwd = 'hung' }}\n");
    let server = start(&(0..jobs).map(job).collect::<String>());
    let runs: Vec<_> = (0..jobs)
        .map(|n| trigger(&server, &format!("stuck-{n}")))
        .collect();
    stuck_children(&server, jobs);
    other_goes_on(&server);
    assert_eq!(server.health(), 200);

    let stuck = stuck_children(&server, jobs);
    for pid in &stuck {
        // It would keep the database locked if the server died.
        let files = fs::read_dir(format!("/proc/{pid}/fd")).expect("its files");
        let files = files.flatten().flat_map(|it| fs::read_link(it.path()));
        let files: Vec<_> = files
            .filter(|it| it.starts_with(server.folder.path()))
            .collect();
        assert!(files.is_empty(), "{files:?}");
    }
    server.post(&format!("/runs/{}/cancel", runs[0]), json!({}));
    server.run_in("stuck-0", "cancelled");
    stuck_children(&server, jobs - 1);
    assert_eq!(count(&server, "stuck-1", "running"), 1);

    server.stop(Signal::TERM);
    eventually("no child is left", || {
        (!stuck.iter().any(is_alive)).then_some(())
    });
}

#[test]
fn calendars_that_hang_are_refused_at_the_cost_of_one_thread_and_later_deploys_work() {
    let server = start("");
    let deploy = |jobs: &str| fs::write(server.path("jobs.toml"), jobs).expect("it is written");
    let calendar = |n| format!("calendars.c{n} = {{ ics = 'hung/{n}.ics' }}\n");
    deploy(&(0..20).map(calendar).collect::<String>());
    server.has_logged("0.ics`: no answer within 5 seconds", 1);
    eventually("the status tells of it", || {
        (server.get("/status")["refused_files"] != json!([])).then_some(())
    });
    other_goes_on(&server);

    deploy("jobs.later = { command = ['true'] }");
    server.has_logged("jobs loaded", 2);
    server.get("/jobs/later");
    assert_eq!(server.get("/status")["refused_files"], json!([]));
    let threads = fs::read_dir(format!("/proc/{}/task", server.process.pid()));
    let readers = threads.expect("its threads").flatten().filter(|it| {
        fs::read_to_string(it.path().join("comm")).is_ok_and(|name| name == "file reader\n")
    });
    // The others serve the thread that started the server, and the one that watches the file.
    assert!((2..=3).contains(&readers.count()));
}

/// An orphan stays a zombie where process 1 collects none.
fn is_alive(pid: &Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    exists(*pid) && !status.contains("(zombie)")
}

#[test]
fn the_watchdog_kills_a_start_that_hangs_when_the_server_dies() {
    let server = start("jobs.stuck = { command = ['true'], cwd = 'hung' }");
    trigger(&server, "stuck");
    other_goes_on(&server);
    let stuck = stuck_children(&server, 1);
    server.stop(Signal::KILL);
    eventually("it is killed", || (!is_alive(&stuck[0])).then_some(()));
}

#[test]
fn the_timeout_ends_a_start_that_hangs_and_names_the_stage() {
    let server = start(
        "
        jobs.folder = { timeout = '2s', command = ['true'], cwd = 'hung' }
        jobs.program = { timeout = '2s', command = ['hung/program'] }
        jobs.search = { timeout = '2s', command = ['true'], env.PATH = 'hung:/bin' }
        jobs.variables = { timeout = '2s', command = ['true'], env_file = 'hung/env' }
        jobs.request = { timeout = '2s', http.url = '${URL}', env_file = 'hung/env' }
        jobs.script = { timeout = '2s', javascript.source = '1', env_file = 'hung/env' }
        ",
    );
    let stages = [
        ("folder", "entering `"),
        ("program", "hung/program`"),
        ("search", "finding and loading `true`"),
        ("variables", "reading its env_file"),
        ("request", "reading its env_file"),
        ("script", "reading its env_file"),
    ];
    let runs = stages.map(|(job, _)| trigger(&server, job));
    for ((job, stage), id) in stages.into_iter().zip(runs) {
        server.run_in(job, "failed");
        timed_out(&server.get(&format!("/runs/{id}")), stage);
    }
    stuck_children(&server, 0);
    other_goes_on(&server);
    server.stop(Signal::TERM).0.exits(0);
}

#[test]
fn a_job_whose_reads_never_come_back_loses_a_bounded_number_of_threads() {
    let server = start(
        "[jobs.stuck]
        command = ['true']
        env_file = 'hung/env'
        timeout = '500ms'
        overlap = 'allow'",
    );
    let attempts = 10 * THREADS;
    for _ in 0..attempts {
        trigger(&server, "stuck");
    }
    eventually("every attempt times out", || {
        (count(&server, "stuck", "failed") == attempts).then_some(())
    });
    timed_out(&run(&server, "stuck"), "waiting for a thread");
    other_goes_on(&server);
    let tasks = fs::read_dir(format!("/proc/{}/task", server.process.pid())).expect("its threads");
    let read = |task: fs::DirEntry| fs::read_to_string(task.path().join("status")).ok();
    let hangs =
        |status: &String| status.contains("\tblocking\n") && status.contains("(disk sleep)");
    let hung = tasks.flatten().filter_map(read).filter(hangs).count();
    // The load has lost one too, and one may be starting the other job.
    assert!((THREADS..=THREADS + 2).contains(&hung), "{hung}");
    server.stop(Signal::TERM).0.exits(0);
}

#[test]
fn a_notifier_a_watched_folder_and_a_jobs_file_that_hang_hold_up_nobody() {
    let server = start(
        "
        notifiers.reads = { command = ['true'], env_file = 'hung/env' }
        notifiers.enters = { command = ['hung/program'] }
        jobs.fails = { command = ['false'], notify = ['reads', 'enters'] }
        jobs.watches = { command = ['true'], schedule = 'on new file arrives', watch = 'hung/*.csv' }
        ",
    );
    assert_eq!(run(&server, "fails")["state"], "failed");
    stuck_children(&server, 1);
    symlink("hung/jobs.toml", server.path("link")).expect("a link");
    fs::rename(server.path("link"), server.path("jobs.toml")).expect("the file is replaced");
    server.process.signal(Signal::HUP);
    other_goes_on(&server);
    let job = json!({ "javascript": { "source": "1" }, "cwd": server.path("hung") });
    assert_eq!(server.send(Method::PUT, "/jobs/posted", Some(job)).0, 201);
    other_goes_on(&server);
    server.stop(Signal::TERM).0.exits(0);
}

#[test]
fn a_notifiers_file_is_read_again_after_a_read_has_hung() {
    let server = start(
        "
        notifiers.reads = { command = ['true'], env_file = 'env' }
        jobs.prints = { command = ['cat', 'real'] }
        ",
    );
    let point_at = |target| {
        symlink(target, server.path("link")).expect("a link");
        fs::rename(server.path("link"), server.path("env")).expect("the file is replaced");
    };
    other_goes_on(&server);
    point_at("hung/env");
    other_goes_on(&server);
    fs::write(server.path("real"), "API_TOKEN=correct-horse-battery").expect("a file");
    point_at("real");
    eventually("the new secret is masked", || {
        (output(&server, "prints") == "API_TOKEN=***").then_some(())
    });
    server.stop(Signal::TERM).0.exits(0);
}

#[test]
fn a_script_whose_import_hangs_is_accepted_unchecked() {
    let server = start("");
    let script = json!({ "source": "import './hung/module.js'" });
    let job = json!({ "javascript": script, "cwd": server.folder.path() });
    assert_eq!(server.send(Method::PUT, "/jobs/posted", Some(job)).0, 201);
    server.stop(Signal::TERM).0.exits(0);
}

#[test]
fn a_notifier_that_hangs_takes_no_threads_from_one_with_the_same_first_file() {
    let server = start(
        "
        notifiers.hangs = { command = ['true'], env_file = ['/dev/null', 'hung/env'] }
        notifiers.works = { command = ['true'], env_file = '/dev/null' }
        jobs.many = { command = ['true'], overlap = 'allow' }
        ",
    );
    let attempts = 2 * THREADS;
    for _ in 0..attempts {
        trigger(&server, "many");
    }
    eventually("every attempt succeeds", || {
        (count(&server, "many", "succeeded") == attempts).then_some(())
    });
    other_goes_on(&server);
    server.stop(Signal::TERM).0.exits(0);
}
