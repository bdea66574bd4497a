//! Workers behind faulty relays, while they and their servers are killed and frozen.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tocsin_testing::Database;

use super::{Fault, LEASE, check_steps, flow, setting, settle};
use crate::cluster::harness::{Cluster, instant, list, listening, text};
use crate::cluster::relay::{self, Relay};
use crate::cluster::witness::{EACH_SECOND, POOL, check_each_second, job};
use crate::process::{Running, eventually};
use crate::server::Server;
use crate::support::command;

const WORKERS: [&str; 3] = ["x", "y", "z"];

const OVERTIME: Duration = Duration::from_secs(120);

/// So many lines, each of which names its attempt, over about a second.
const LINES: usize = 300;
const TALK: &str = r#"exec 2> /dev/null; n=0; while [ $n -lt 300 ]; do
    [ $((n % 50)) = 25 ] && sleep 0.15; echo "é $TOCSIN_RUN_ID $TOCSIN_ATTEMPT $((n += 1))"; done"#;

/// Each job's name, its keys, and what it does before it talks.
const JOBS: &[(&str, &str, &str)] = &[
    ("skip", "", "alone"),
    ("queue", "overlap = 'queue'", "alone"),
    ("replace", "overlap = 'replace'", "alone; gate calm"),
    ("allow", "overlap = 'allow'", "punctual"),
    ("again", "on_lost = 'rerun'", "alone"),
    ("endless", "on_lost = 'rerun'", "alone; gate calm"),
    (
        "flaky",
        "retry = { attempts = 4, backoff = '200ms' }",
        "alone; [ $TOCSIN_ATTEMPT != 1 ] || exit 3",
    ),
    ("pool-1", "pool = 'pair'", "alone; pooled"),
    ("pool-2", "pool = 'pair'", "alone; pooled"),
    ("pool-3", "pool = 'pair'", "alone; pooled"),
];

const INBOX: &str = "schedule = 'on new file arrives'\nwatch = 'inbox/*'\nsettle = '100ms'
    overlap = 'allow'\non_lost = 'rerun'";

/// How many kills and freezes a process has had.
type Suffered = [usize; 2];

/// Keeps a process in trouble until `end`, and returns it running.
fn torment(
    mut process: Running,
    (seed, end): (u64, Instant),
    before_kill: impl Fn(),
    start: impl Fn() -> Running,
) -> (Running, Suffered) {
    let (mut random, mut suffered) = (Rng::with_seed(seed), [0; 2]);
    let mut hand = Vec::new();
    while Instant::now() < end || suffered.contains(&0) {
        sleep(Duration::from_millis(random.u64(2000..5000)));
        if hand.is_empty() {
            hand = Fault::hand(&mut random);
            // Even a short soak has both kinds.
            hand.sort_by_key(|it| matches!(it, Fault::Kill(_)));
            hand.swap(2, 3);
        }
        match hand.pop().expect("a fault") {
            Fault::Kill(pause) => {
                before_kill();
                process.signal(Signal::KILL);
                let ended = process.wait();
                assert!(ended.status.is_none(), "it ended by itself: {ended:#?}");
                assert!(!ended.stderr.contains("panicked"), "{}", ended.stderr);
                sleep(pause / 2);
                (process, suffered[0]) = (start(), suffered[0] + 1);
            }
            Fault::Freeze(pause) => {
                process.signal(Signal::STOP);
                sleep(pause);
                process.signal(Signal::CONT);
                suffered[1] += 1;
            }
        }
    }
    (process, suffered)
}

fn serve(cluster: &Cluster, name: &str, relay: &Relay) -> Server {
    let process = Running::start(cluster.command(name).args(["--max-running", "0"]));
    let server = listening(process);
    relay.lead_to(Some(&server.url));
    server
}

/// Puts a file in the inbox twice a second, and returns how many.
///
/// On a slow machine it goes on past `end`, for the relays to have enough requests.
fn upload(cluster: &Cluster, relays: &[Relay], end: Instant) -> usize {
    let goes_on = |now| now < end || (now < end + OVERTIME && !have_met_all_faults(relays));
    let numbers = (0..).take_while(|_| goes_on(Instant::now()));
    let put = |number: &usize| {
        fs::write(cluster.path("upload"), "data").expect("the file is written");
        let place = cluster.path(&format!("inbox/{number}"));
        fs::rename(cluster.path("upload"), place).expect("it is put in place");
        sleep(Duration::from_millis(500));
    };
    numbers.inspect(put).count()
}

/// Waits for the files and the runs that have piled up. That takes longer after a longer soak.
fn work_off_backlog(server: &Server, uploads: usize) {
    let calm_since = Timestamp::now();
    let left = || {
        let (files, runs) = (server.runs("inbox"), server.runs("allow"));
        let done = files.iter().filter(|run| run["state"] == "succeeded");
        let is_old = |run: &&Value| instant(&run["scheduled_at"]) < calm_since;
        let queued = runs.iter().filter(|run| run["state"] == "queued");
        uploads.saturating_sub(done.count()) + queued.filter(is_old).count()
    };
    let mut before = left();
    while before > 0 {
        before = eventually("the backlog shrinks", || {
            sleep(Duration::from_millis(500));
            Some(left()).filter(|now| *now < before)
        });
    }
}

/// An attempt that ran to its end has its whole log, and any other a beginning of that. Counts the former.
fn check_logs(server: &Server, run: &Value) -> usize {
    let (id, mut whole) = (text(&run["id"]), 0);
    for (attempt, number) in list(&run["attempts"]).iter().zip(1..) {
        let path = format!("/runs/{id}/log?attempt={number}&dividers=false");
        let (status, log) = server.send(Method::GET, &path, None);
        let written = String::from_iter((1..=LINES).map(|n| format!("é {id} {number} {n}\n")));
        let is_whole = attempt["exit_code"] == 0;
        assert!(
            status == 200 && written.starts_with(&log) && (!is_whole || log == written),
            "attempt {number} of {run:#} has the log:\n{log}"
        );
        whole += usize::from(is_whole);
    }
    whole
}

/// The faults that each route has met, and how often.
fn faults(relays: &[Relay]) -> BTreeMap<String, BTreeMap<relay::Fault, usize>> {
    let mut by_route = BTreeMap::<_, BTreeMap<_, _>>::new();
    for ((route, fault), count) in relays.iter().flat_map(Relay::counts) {
        *by_route.entry(route).or_default().entry(fault).or_default() += count;
    }
    by_route
}

/// Whether polls and reports have met every fault, a start has been lost, and a finding troubled.
fn have_met_all_faults(relays: &[Relay]) -> bool {
    let faults = faults(relays);
    let kinds = |route| faults.get(route).map_or(0, BTreeMap::len);
    [kinds("poll"), kinds("report")] == [relay::Fault::ALL.len(); 2]
        && kinds("found") > 0
        && (faults.get("start")).is_some_and(|it| it.contains_key(&relay::Fault::DropAnswer))
}

fn soak(database: &str, servers: &[&str]) {
    let seed = setting("TOCSIN_SOAK_SEED", 1);
    let length = Duration::from_secs(setting("TOCSIN_SOAK_SECONDS", 20));
    println!("TOCSIN_SOAK_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let always = format!("keep.runs = 1000000\nlost_after = '{}s'", LEASE.as_secs());
    let common = format!("{EACH_SECOND}\n{always}");
    let mut jobs = POOL.to_owned() + &flow(&common);
    jobs += &job("inbox", &format!("{INBOX}\n{always}"), TALK);
    for (name, keys, script) in JOBS {
        let script = format!("exec 2> /dev/null; {script}; {TALK}");
        jobs += &job(name, &format!("{common}\n{keys}"), &script);
    }
    let cluster = &Cluster::at(database, &jobs).with_lease(LEASE);
    fs::create_dir(cluster.path("inbox")).expect("the inbox is made");
    let relays = &Vec::from_iter(servers.iter().map(|_| Relay::start(random.u64(..))));
    let behind = || servers.iter().zip(relays);
    let started = Vec::from_iter(behind().map(|(name, relay)| serve(cluster, name, relay)));
    let grant = json!({ "name": "soak", "role": "worker", "default": true });
    let token = &started[0].post("/tokens", grant)["token"];
    let work = &|name: &str| {
        let urls = Vec::from_iter(relays.iter().map(|it| it.url.as_str()));
        let mut worker = command(&["worker", "--node", name, "--max-running", "6"]);
        (worker.current_dir(cluster.path(".")).env("SERVER", name))
            .env("XDG_STATE_HOME", cluster.path(name))
            .env("TOCSIN_URL", urls.join(","))
            .env("TOCSIN_TOKEN", text(token));
        Running::start(&mut worker)
    };

    let end = Instant::now() + length;
    let (mut processes, uploads) = scope(|scope| {
        let mut tormentors = Vec::new();
        for name in WORKERS {
            let plan = (random.u64(..), end);
            tormentors.push(scope.spawn(move || torment(work(name), plan, || {}, || work(name))));
        }
        for ((name, relay), Server { process, .. }) in behind().zip(started) {
            let plan = (random.u64(..), end);
            let start = move || serve(cluster, name, relay).process;
            tormentors
                .push(scope.spawn(move || torment(process, plan, || relay.lead_to(None), start)));
        }
        let uploads = upload(cluster, relays, end);
        let ended = tormentors.into_iter().map(|it| it.join());
        (
            Vec::from_iter(ended.map(|it| it.expect("it bore its faults"))),
            uploads,
        )
    });
    let suffered = Vec::from_iter(processes.iter().map(|it| it.1));
    println!("kills and freezes of the workers, then of the servers: {suffered:?}");
    let servers = processes.split_off(WORKERS.len()).into_iter();
    let servers = Vec::from_iter(servers.map(|it| listening(it.0)));
    let server = &servers[0];

    relays.iter().for_each(Relay::end_faults);
    servers.iter().for_each(|server| server.has_health(200));
    cluster.open("calm");
    work_off_backlog(server, uploads);
    let names = Vec::from_iter(JOBS.iter().map(|it| it.0).chain(["flow"]));
    settle(cluster, server, &jobs, &names);

    let mut records = cluster.audit(server, "inbox");
    let files = HashSet::<_>::from_iter(records.iter().map(|run| text(&run["file"])));
    assert_eq!((records.len(), files.len()), (uploads, uploads));
    assert!(records.iter().all(|run| run["state"] == "succeeded"));
    for name in names {
        let runs = cluster.audit(server, name);
        check_each_second(&runs);
        records.extend(runs);
    }
    let mut whole_logs = 0;
    for run in records.iter().filter(|run| run["state"] != "skipped") {
        match run["job"] == "flow" {
            true => check_steps(run),
            false => whole_logs += check_logs(server, run),
        }
    }
    let workers = processes.iter().map(|it| &it.0);
    for process in workers.chain(servers.iter().map(|it| &it.process)) {
        assert!(!process.stderr().contains("panicked"));
    }

    let starts = cluster.all_starts();
    let used = HashSet::from_iter(starts.iter().map(|start| start.server.as_str()));
    let attempts = records.iter().flat_map(|run| list(&run["attempts"]));
    let lost = attempts.filter(|it| it["outcome"] == "lost").count();
    let starts = starts.len();
    println!("{starts} starts, {lost} lost, {whole_logs} whole logs, {uploads} files");
    assert!(used == HashSet::from(WORKERS) && lost > 0 && whole_logs > uploads);
    faults(relays).iter().for_each(|it| println!("{it:?}"));
    // A soak in which the faults hit nothing would prove nothing.
    assert!(have_met_all_faults(relays));
    relays.iter().for_each(|relay| relay.lead_to(None));
}

#[test]
fn workers_under_random_faults_keep_every_promise_on_sqlite() {
    soak("tocsin.db", &["a"]);
}

#[test]
fn workers_under_random_faults_keep_every_promise_on_postgres() {
    let database = Database::fresh();
    soak(&database.url(), &["a", "b"]);
}
