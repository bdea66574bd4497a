//! What the commands themselves saw, kept in files, and its comparison with the records.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use rustix::process::Pid;
use serde_json::Value;

use super::harness::{Cluster, instant, list, text};
use crate::process::eventually;
use crate::server::Server;

/// The limit of the pool that `pooled` watches.
pub(crate) const POOL: &str = "[pools]\npair = 2\n";

pub(crate) const EACH_SECOND: &str = "schedule = '* * * * * *'";

/// Each command reads this first. The kernel frees a lock when the last process of its holder has gone.
const SCRIPT: &str = r#"
me="$TOCSIN_JOB $TOCSIN_RUN_ID ${TOCSIN_STEP:--} $TOCSIN_ATTEMPT $TOCSIN_SCHEDULED_AT $SERVER $$"
echo "$me" >> starts
breach() { echo "$me: $1" >> breaches; }
alone() { exec 9>> "$TOCSIN_JOB.$TOCSIN_STEP.lock"; flock -n 9 || breach "overlaps another attempt"; }
pooled() {
    for place in 1 2; do exec 8>> "pool.$place"; flock -n 8 && return; done
    breach "exceeds the pool"
}
punctual() {
    early=$(($(date -d "$TOCSIN_SCHEDULED_AT" +%s%3N) - $(LD_PRELOAD= date +%s%3N)))
    [ $early -le 0 ] || breach "starts $early ms early"
}
gate() { until [ -e "$1.open" ]; do sleep 0.1; done; }
"#;

pub(super) fn install(folder: &Path) {
    for (name, content) in [("witness", SCRIPT), ("starts", ""), ("breaches", "")] {
        fs::write(folder.join(name), content).expect("the file is written");
    }
}

/// A job whose command notes its start and then runs `script`, which may call:
///
/// - `alone`, to report any other attempt of the job that is alive;
/// - `pooled`, to report a third command that is alive in [`POOL`];
/// - `punctual`, to report a start before its time on the machine's true clock;
/// - `gate NAME`, to wait for [`Cluster::open`].
pub(crate) fn job(name: &str, keys: &str, script: &str) -> String {
    format!("[jobs.{name}]\n{keys}\ncommand = '''. ./witness; {script}'''\n")
}

/// The same for a step of a workflow, where `alone` looks for other attempts of that step.
pub(crate) fn step(workflow: &str, name: &str, keys: &str, script: &str) -> String {
    job(&format!("{workflow}.steps.{name}"), keys, script)
}

/// One start of a command.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub(crate) job: String,
    pub(crate) run: String,
    /// Set in a workflow.
    pub(crate) step: Option<String>,
    pub(crate) attempt: usize,
    pub(crate) scheduled_at: Timestamp,
    pub(crate) server: String,
    pub(crate) pid: Pid,
}

impl Start {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        Some(Self {
            job: fields.next()?.into(),
            run: fields.next()?.into(),
            step: fields.next().filter(|&step| step != "-").map(Into::into),
            attempt: fields.next()?.parse().ok()?,
            scheduled_at: fields.next()?.parse().ok()?,
            server: fields.next()?.into(),
            pid: Pid::from_raw(fields.next()?.parse().ok()?)?,
        })
    }
}

impl Cluster {
    /// Every start so far, in order.
    pub(crate) fn all_starts(&self) -> Vec<Start> {
        let lines = fs::read_to_string(self.path("starts")).expect("the starts");
        // The last line may be half written.
        let whole = lines.rsplit_once('\n').unwrap_or_default().0;
        let parse = |line| Start::parse(line).unwrap_or_else(|| panic!("not a start: {line}"));
        whole.lines().map(parse).collect()
    }

    pub(crate) fn starts(&self, job: &str) -> Vec<Start> {
        let mut starts = self.all_starts();
        starts.retain(|start| start.job == job);
        starts
    }

    /// Waits for a job's `number`th start, from 1.
    #[track_caller]
    pub(crate) fn start(&self, job: &str, number: usize) -> Start {
        eventually(&format!("{job} has had start {number}"), || {
            self.starts(job).into_iter().nth(number - 1)
        })
    }

    /// Checks that no command has reported a breach, and that the job's records agree with its
    /// commands. Returns the records.
    #[track_caller]
    pub(crate) fn audit(&self, server: &Server, job: &str) -> Vec<Value> {
        let breaches = fs::read_to_string(self.path("breaches")).expect("the breaches");
        assert!(breaches.is_empty(), "the commands report:\n{breaches}");
        // A start is stored before it is made, and made before its end is stored.
        let before = self.starts(job);
        let runs = server.runs(job);
        check_recorded(&before, &runs);
        check_witnessed(&self.starts(job), &runs);
        runs
    }
}

/// The record of the attempt that `start` says it is.
fn record_of<'a>(start: &Start, run: &'a Value) -> Option<&'a Value> {
    let attempts = list(&run["attempts"]).iter();
    attempts
        .filter(|attempt| attempt["step"].as_str() == start.step.as_deref())
        .nth(start.attempt - 1)
}

/// No attempt started twice, and each start has its record, which names the right server.
#[track_caller]
pub(crate) fn check_recorded(starts: &[Start], runs: &[Value]) {
    let runs: BTreeMap<_, _> = runs.iter().map(|run| (text(&run["id"]), run)).collect();
    let mut seen = HashSet::new();
    for start in starts {
        let is_first = seen.insert((&start.run, &start.step, start.attempt));
        assert!(is_first, "started twice: {start:?}");
        let run = runs.get(start.run.as_str());
        let agrees = run.is_some_and(|run| {
            instant(&run["scheduled_at"]) == start.scheduled_at
                && record_of(start, run).is_some_and(|attempt| attempt["node"] == *start.server)
        });
        assert!(agrees, "started without a record: {start:?}\n{run:#?}");
    }
}

/// Each attempt that is recorded with an exit code really ran.
#[track_caller]
fn check_witnessed(starts: &[Start], runs: &[Value]) {
    for run in runs {
        let of_run = starts.iter().filter(|start| run["id"] == *start.run);
        let witnessed = of_run.filter_map(|start| record_of(start, run));
        let has_exited = |attempt: &&Value| attempt["exit_code"].is_i64();
        assert_eq!(
            witnessed.filter(has_exited).count(),
            list(&run["attempts"]).iter().filter(has_exited).count(),
            "recorded, but never started: {run:#}"
        );
    }
}

/// Each second from the first record's to the last's has exactly one record, a run or a skip.
#[track_caller]
pub(crate) fn check_each_second(runs: &[Value]) {
    let mut expected = instant(&runs[0]["scheduled_at"]).as_second();
    for run in runs {
        let first = instant(&run["scheduled_at"]).as_second();
        assert_eq!(first, expected, "a gap or a repeat at {run}:\n{runs:#?}");
        expected += run["count"].as_i64().unwrap_or(1);
        let last = run.get("last_scheduled_at").unwrap_or(&run["scheduled_at"]);
        assert_eq!(instant(last).as_second() + 1, expected, "miscounted: {run}");
    }
}

#[test]
fn the_checks_refuse_evidence_of_each_fault() {
    use std::panic::catch_unwind;

    let at = |second: u8| format!("2030-01-01T00:00:0{second}Z");
    let run = serde_json::json!({
        "id": "j-1", "scheduled_at": at(0), "attempts": [{"node": "a", "exit_code": 0}],
    });
    let skip = |first, count, last| serde_json::json!({"scheduled_at": at(first), "count": count, "last_scheduled_at": at(last)});
    let start = |attempt, server| Start::parse(&format!("j j-1 - {attempt} {} {server} 1", at(0)));
    let [good, unrecorded, elsewhere] =
        [start(1, "a"), start(2, "a"), start(1, "b")].map(Option::unwrap);

    let accepts = |starts: &[&Start]| {
        let starts: Vec<_> = starts.iter().copied().cloned().collect();
        let runs = std::slice::from_ref(&run);
        catch_unwind(|| check_recorded(&starts, runs)).is_ok()
            && catch_unwind(|| check_witnessed(&starts, runs)).is_ok()
    };
    assert!(accepts(&[&good]));
    assert!(!accepts(&[&good, &good]) && !accepts(&[&good, &unrecorded]));
    assert!(!accepts(&[&elsewhere]) && !accepts(&[]));

    let follows = |next: Value| catch_unwind(|| check_each_second(&[run.clone(), next])).is_ok();
    assert!(follows(skip(1, 2, 2)));
    assert!(!follows(skip(2, 1, 2)) && !follows(skip(0, 2, 1)) && !follows(skip(1, 2, 3)));
}
