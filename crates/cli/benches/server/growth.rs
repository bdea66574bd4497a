//! What ten times the work costs. Each figure is the median of three rounds, on SQLite.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::process::Process;
use crate::server::Server;
use crate::site::{Backend, Site};
use crate::table::{Row, Target, grouped};
use crate::{Result, scaled};

const ROUNDS: usize = 3;

/// Every first attempt has failed before the first retry is due.
const RETRY: &str = "{ attempts = 2, backoff = '15s' }";

/// The server's CPU time in milliseconds, and the MiB that it wrote to files and pipes.
pub(crate) type Cost = [f64; 2];

type Work = fn(usize) -> Result<Cost>;

const KINDS: [(&str, usize, Work); 4] = [
    ("files that wait to retry", 400, retrying_files),
    ("items that wait to retry", 300, retrying_items),
    ("items in two chained fan-outs", 150, chained_fan_outs),
    ("steps in a chain", 100, chain),
];

pub(crate) fn run() -> Result<()> {
    (KINDS.into_iter()).try_for_each(|(what, few, work)| compare(what, few, work))
}

/// Prints what `work` costs for ten times `few`, beside what it costs for `few`.
pub(crate) fn compare(what: &str, few: usize, work: Work) -> Result<()> {
    let sizes = [scaled(few), 10 * scaled(few)];
    let mut costs = [Vec::new(), Vec::new()];
    for _ in 0..scaled(ROUNDS) {
        for (costs, size) in costs.iter_mut().zip(sizes) {
            costs.push(work(size)?);
        }
    }
    for (part, (name, unit)) in [("CPU", "ms"), ("written", "MiB")].into_iter().enumerate() {
        let [small, large] = costs.each_mut().map(|costs| {
            costs.sort_by(|a, b| a[part].total_cmp(&b[part]));
            costs[costs.len() / 2][part]
        });
        Row::new(format!("{} {what}, {name}", grouped(sizes[1])), large, unit)
            .beside(&grouped(sizes[0]), small)
            .target(Target::RatioAtMost(12.0))
            .print();
    }
    Ok(())
}

fn retrying_files(count: usize) -> Result<Cost> {
    let job = format!(
        "schedule = 'on new file arrives'\nwatch = 'in/*.edi'\nsettle = '0s'\noverlap = 'allow'\n\
         command = ['false']\nretry = {RETRY}"
    );
    measure(&job, "failed", count, |site, _| {
        let ready = site.folder.path().join("ready");
        fs::create_dir(&ready)?;
        (0..count).try_for_each(|n| fs::write(ready.join(format!("{n}.edi")), ""))?;
        Ok(fs::rename(ready, site.folder.path().join("in"))?)
    })
}

fn retrying_items(count: usize) -> Result<Cost> {
    let job = format!(
        "steps.list.javascript.source = 'export default [...Array({count}).keys()]'\n\
         steps.each = {{ for_each = 'list', command = ['false'], retry = {RETRY} }}"
    );
    measure(&job, "failed", 1, trigger)
}

/// Each task of the second fan-out reads the whole list.
fn chained_fan_outs(count: usize) -> Result<Cost> {
    let job = format!(
        "steps.list.javascript.source = 'export default Array({count}).fill(\"x\".repeat(500))'\n\
         steps.first = {{ for_each = 'list', command = 'echo \"$TOCSIN_ITEM\" > \"$TOCSIN_OUTPUT\"' }}\n\
         steps.second = {{ for_each = 'list', needs = ['first'], command = 'cksum < \"$TOCSIN_INPUTS\" > /dev/null' }}"
    );
    measure(&job, "succeeded", 1, trigger)
}

fn chain(count: usize) -> Result<Cost> {
    let step = |n| format!("steps.s{n} = {{ needs = ['s{}'], noop = true }}\n", n - 1);
    let steps: String = (1..count).map(step).collect();
    measure(
        &format!("steps.s0.noop = true\n{steps}"),
        "succeeded",
        1,
        trigger,
    )
}

fn trigger(_: &Site, server: &Server) -> Result<()> {
    server.post("/jobs/work/runs", &json!({}))
}

/// The cost from `begin` until the job has `runs` runs in `state`.
fn measure(
    job: &str,
    state: &str,
    runs: usize,
    begin: impl FnOnce(&Site, &Server) -> Result<()>,
) -> Result<Cost> {
    let site = Site::new(Backend::Sqlite)?;
    site.deploy(&format!("[jobs.work]\n{job}"))?;
    let mut server = site.serve("only")?;
    let database = site.database()?;
    let before = cost(&server.process)?;
    begin(&site, &server)?;
    // Asking the server would add to its cost.
    server.wait_until(Duration::from_millis(50), |_| {
        let finished: i64 = database.value("SELECT finished FROM job_states")?;
        Ok(finished >= i64::try_from(runs)?)
    })?;
    let after = cost(&server.process)?;
    let others = format!("SELECT count(*) FROM runs WHERE state <> '{state}'");
    assert_eq!(database.value::<i64>(&others)?, 0, "{others}");
    Ok([0, 1].map(|part| after[part] - before[part]))
}

pub(crate) fn cost(process: &Process) -> Result<Cost> {
    Ok([process.cpu_time()?.as_secs_f64() * 1e3, process.written()?])
}
