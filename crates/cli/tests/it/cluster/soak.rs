//! Three servers under random kills and freezes, and a restart of the database.
//!
//! `TOCSIN_SOAK_SEED` chooses the faults, and `TOCSIN_SOAK_SECONDS` how long they go on.

mod workers;

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};
use tocsin_testing::Postgres;

use super::harness::{Cluster, attempts, instant, list, listening, sleep_until};
use super::witness::{EACH_SECOND, POOL, check_each_second, job, step};
use crate::process::{Running, eventually};
use crate::server::Server;
use crate::watchdog::lives;

const LEASE: Duration = Duration::from_secs(3);
const NAMES: [&str; 3] = ["a", "b", "c"];

/// Each job's name, keys and script. Once the gate `calm` is open, every command succeeds quickly.
const JOBS: &[(&str, &str, &str)] = &[
    ("skip", "", "alone; sleep 1.4"),
    ("queue", "overlap = 'queue'", "alone; sleep 1.4"),
    ("replace", "overlap = 'replace'", "alone; gate calm"),
    ("allow", "overlap = 'allow'", "punctual; sleep 1.4"),
    ("all", "catch_up = 'all'\non_lost = 'rerun'", "alone"),
    ("none", "catch_up = 'none'", "alone; punctual"),
    ("endless", "on_lost = 'rerun'", "alone; gate calm"),
    (
        "flaky",
        "retry = { attempts = 4, backoff = '200ms' }",
        "alone; [ $TOCSIN_ATTEMPT != 1 ]",
    ),
    // Each of its occurrences succeeds in the end, so each run of `sink` must be released.
    (
        "source",
        "catch_up = 'all'\non_lost = 'rerun'\noverlap = 'allow'",
        "touch $TOCSIN_SCHEDULED_AT.source",
    ),
    (
        "sink",
        "after = [{ job = 'source', wait = '1h' }]\noverlap = 'allow'",
        "[ -e $TOCSIN_SCHEDULED_AT.source -o -e ending.open ] || breach 'starts before its upstream'",
    ),
    (
        "impatient",
        "after = [{ job = 'skip', wait = '3s' }, { job = 'sink', wait = '5s' }]",
        "alone",
    ),
    ("pool-1", "pool = 'pair'", "alone; pooled; sleep 0.7"),
    ("pool-2", "pool = 'pair'", "alone; pooled; sleep 0.7"),
    ("pool-3", "pool = 'pair'", "alone; pooled; sleep 0.7"),
    ("pool-4", "pool = 'pair'", "alone; pooled; sleep 0.7"),
];

/// The steps of the workflow `flow`, in the same form. Each fails unless those that it needs have run.
const STEPS: &[(&str, &str, &str)] = &[
    ("first", "", "alone; touch $TOCSIN_RUN_ID.first"),
    (
        "slow",
        "needs = ['first']",
        "alone; sleep 1; cp $TOCSIN_RUN_ID.first $TOCSIN_RUN_ID.slow",
    ),
    (
        "flaky",
        "needs = ['first']\nretry = { attempts = 3, backoff = '200ms' }",
        "alone; [ $TOCSIN_ATTEMPT != 1 ] && cp $TOCSIN_RUN_ID.first $TOCSIN_RUN_ID.flaky",
    ),
    (
        "last",
        "needs = ['slow', 'flaky']",
        "alone; cat $TOCSIN_RUN_ID.slow $TOCSIN_RUN_ID.flaky",
    ),
];

/// The workflow `flow`, with the keys `common`.
fn flow(common: &str) -> String {
    let mut job = format!("[jobs.flow]\n{common}\non_lost = 'rerun'\n");
    job.extend((STEPS.iter()).map(|(name, keys, script)| step("flow", name, keys, script)));
    job
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// And a new start after this long.
    Kill(Duration),
    Freeze(Duration),
}

impl Fault {
    /// One of each kind, in a random order, so that even a short soak meets them all.
    fn hand(random: &mut Rng) -> Vec<Self> {
        let mut leases = |percent| LEASE * random.u32(percent) / 100;
        let mut hand = vec![
            Self::Kill(Duration::ZERO),
            Self::Kill(leases(20..150)),
            Self::Freeze(leases(5..50)),
            Self::Freeze(leases(50..110)),
            Self::Freeze(leases(110..200)),
        ];
        random.shuffle(&mut hand);
        hand
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| {
        (value.parse()).unwrap_or_else(|_| panic!("{name} must be a number, not {value:?}"))
    })
}

/// Few places, so that every server has a share of the work.
fn launch(cluster: &Cluster, name: &str) -> Running {
    Running::start(cluster.command(name).args(["--max-running", "6"]))
}

/// Keeps one server in trouble until `end`, and returns it running.
fn torment(cluster: &Cluster, name: &str, mut server: Running, seed: u64, end: Instant) -> Running {
    let mut random = Rng::with_seed(seed);
    loop {
        for fault in Fault::hand(&mut random) {
            // Half are aimed at the first moments of a second, when starts are stored and made.
            let second = Timestamp::now().as_second() + random.i64(2..6);
            let spread = if random.bool() { 40 } else { 1000 };
            let time = Timestamp::from_millisecond(second * 1000 + random.i64(0..spread));
            sleep_until(time.expect("an instant"));
            if !lives(server.pid()) {
                // Only a start while the database is down may end by itself.
                let finished = server.wait().exits(1);
                assert!(!finished.stderr.contains("listening on"), "{finished:#?}");
                server = launch(cluster, name);
                continue;
            }
            if Instant::now() > end {
                return server;
            }
            println!("{} {name}: {fault:?}", Timestamp::now());
            match fault {
                Fault::Kill(pause) => {
                    server.signal(Signal::KILL);
                    let log = server.wait().stderr;
                    assert!(!log.contains("panicked"), "{log}");
                    sleep(pause);
                    server = launch(cluster, name);
                }
                Fault::Freeze(pause) => {
                    server.signal(Signal::STOP);
                    sleep(pause);
                    server.signal(Signal::CONT);
                }
            }
        }
    }
}

/// Shows that each job still works, and then ends its schedule and waits for its last run. A pause
/// would hold the retries too.
fn settle(cluster: &Cluster, server: &Server, jobs: &str, names: &[&str]) {
    let calm_since = Timestamp::now();
    for name in names {
        server.succeeds_after(name, calm_since);
    }
    // The edit has every blocked run checked, and so would hide one that nobody has woken.
    eventually("no run of the troubled time is still blocked", || {
        let waiting = server.get("/runs?state=waiting&limit=1000");
        let is_new = |run: &Value| instant(&run["scheduled_at"]) > calm_since;
        list(&waiting["items"]).iter().all(is_new).then_some(())
    });
    cluster.open("ending");
    let distant = "0 0 29 2 *";
    cluster.set_jobs(&jobs.replace(EACH_SECOND, &format!("schedule = '{distant}'")));
    eventually("the file is reloaded", || {
        (server.get("/jobs/flow")["schedule"] == distant).then_some(())
    });
    for state in ["queued", "running", "retrying", "waiting"] {
        eventually(&format!("no run is {state}"), || {
            (server.get(&format!("/runs?state={state}"))["items"] == json!([])).then_some(())
        });
    }
}

/// Each step succeeded, and was not started after that was known. With `on_lost = "rerun"`, it is
/// repeated if its result is over a lease late.
fn check_steps(run: &Value) {
    for (name, ..) in STEPS {
        let tries = list(&run["attempts"]).iter();
        let tries: Vec<_> = tries.filter(|attempt| attempt["step"] == *name).collect();
        let (last, earlier) = tries.split_last().expect("the step has run");
        let is_late = |it: &&Value| it["message"].to_string().contains("had been marked lost");
        let is_excused = |it: &&Value| it["outcome"] != "succeeded" || is_late(it);
        assert!(
            last["outcome"] == "succeeded" && earlier.iter().all(is_excused),
            "{name}: {run:#}"
        );
    }
}

#[test]
fn three_servers_under_random_faults_keep_every_promise() {
    let seed = setting("TOCSIN_SOAK_SEED", 1);
    let length = Duration::from_secs(setting("TOCSIN_SOAK_SECONDS", 30));
    println!("TOCSIN_SOAK_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let common = format!("{EACH_SECOND}\nkeep = {{ runs = 1000000 }}");
    let mut jobs = POOL.to_owned();
    let mut names = Vec::new();
    for (name, keys, script) in JOBS {
        jobs += &job(name, &format!("{common}\n{keys}"), script);
        names.push(*name);
    }
    jobs += &flow(&common);
    names.push("flow");
    let postgres = Postgres::start();
    let cluster = &Cluster::at(postgres.url(), &jobs).with_lease(LEASE);
    let servers = NAMES.map(|name| (name, listening(launch(cluster, name)).process));
    let defined_by = Timestamp::now();

    let end = Instant::now() + length;
    let servers = std::thread::scope(|scope| {
        let tormentors = servers.map(|(name, server)| {
            let seed = random.u64(..);
            scope.spawn(move || torment(cluster, name, server, seed, end))
        });
        sleep(length * random.u32(20..60) / 100);
        println!("{} the database crashes", Timestamp::now());
        postgres.crash();
        sleep(LEASE * random.u32(0..120) / 100);
        postgres.resume();
        tormentors.map(|tormentor| tormentor.join().expect("the server bore its faults"))
    });

    let servers = servers.map(listening);
    servers.iter().for_each(|server| server.has_health(200));
    cluster.open("calm");
    settle(cluster, &servers[0], &jobs, &names);
    let mut records: Vec<Value> = Vec::new();
    for (name, server) in names.iter().zip(servers.iter().cycle()) {
        let runs = cluster.audit(server, name);
        assert!(instant(&runs[0]["scheduled_at"]) <= defined_by + Duration::from_secs(1));
        check_each_second(&runs);
        records.extend(runs);
    }
    let workflows = records.iter().filter(|run| run["job"] == "flow");
    (workflows.filter(|run| run["state"] != "skipped")).for_each(check_steps);
    assert_eq!(postgres.sql("SELECT count(*) FROM places"), [["0"]]);
    eventually("only the living are listed", || {
        (servers[0].nodes().len() == NAMES.len()).then_some(())
    });
    for server in &servers {
        assert!(!server.process.stderr().contains("panicked"));
    }

    // A soak in which the faults hit nothing would prove nothing.
    let starts = cluster.all_starts();
    let used: HashSet<_> = starts.iter().map(|start| &start.server).collect();
    let all_attempts = records.iter().flat_map(attempts);
    let lost = all_attempts
        .filter(|attempt| attempt.ends_with("lost"))
        .count();
    println!(
        "{} records, {} starts, {lost} lost",
        records.len(),
        starts.len()
    );
    assert!(used.len() == NAMES.len() && lost > 0);
}
