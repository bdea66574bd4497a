//! The troubles. Each returns once it has been dealt with.

use jiff::civil::date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde_json::json;

use super::{PAUSE, Trial};
use crate::process::tethered;
use crate::server::{PROGRAM, Server};
use crate::{Result, scaled};

type Case = fn(&mut Trial) -> Result<()>;

const OTHERS_FINISHED: &str =
    "SELECT count(*) FROM job_states WHERE finished > 0 AND name <> 'tick'";

pub(super) const ALL: [(&str, Case); 11] = [
    ("nothing", nothing),
    ("a `cwd` on a mount that hangs", hung_mount),
    ("a fan-out of 3,000 `sleep 8`", fan_out),
    ("10,000 jobs being added to the file", added_jobs),
    ("a dense `rrule` after a year's outage", dense_rule),
    ("a dense job with holidays after a year's outage", holidays),
    ("a new date in a calendar of 2,000 jobs", shared_calendar),
    ("a posted body that nests 125 deep", deep_body),
    ("a workflow of 100,000 steps", long_workflow),
    ("10,000 commands due in the same second", crowd),
    ("an event that 10,000 jobs wait for", event),
];

fn nothing(trial: &mut Trial) -> Result<()> {
    trial.serve("")?;
    trial.await_ticks(3)
}

fn hung_mount(trial: &mut Trial) -> Result<()> {
    trial.serve_with("", |site, node| {
        let [program, args @ ..] = tocsin_testing::with_hung_mount();
        let mut command = tethered(program);
        command.args(args).arg(PROGRAM);
        let args = ["jobs.toml", "--db", &site.address()];
        Server::launch(command, &site.folder, node, &args)
    })?;
    trial.deploy(
        "[jobs.stuck]\nschedule = '* * * * * *'\ncommand = ['true']\ncwd = 'hung/work'\n\
         overlap = 'allow'\ntimeout = '4s'",
    )?;
    let timed_out = "SELECT count(*) FROM runs WHERE job = 'stuck' AND record LIKE '%timed_out%'";
    trial.await_count(timed_out, 3)
}

fn fan_out(trial: &mut Trial) -> Result<()> {
    trial.serve(&format!(
        "[jobs.wide]\nsteps.list.javascript.source = 'export default [...Array({}).keys()]'\n\
         steps.each = {{ for_each = 'list', command = ['sleep', '8'] }}",
        scaled(3000)
    ))?;
    trial.server().post("/jobs/wide/runs", &json!({}))?;
    let ended = "SELECT count(*) FROM runs WHERE job = 'wide' AND state = 'succeeded'";
    trial.await_count(ended, 1)
}

/// Jobs that are next due at noon on 1 January 2090.
fn idle_jobs(count: usize, keys: &str) -> String {
    let job = |n| {
        format!(
            "[jobs.job-{n}]\nschedule = '0 12 * * *'\ntimezone = 'UTC'\nstart = 2090-01-01T00:00:00Z\n\
             command = ['true']\n{keys}\n"
        )
    };
    (0..count).map(job).collect()
}

fn added_jobs(trial: &mut Trial) -> Result<()> {
    let count = scaled(10_000);
    trial.serve("")?;
    trial.deploy(&idle_jobs(count, ""))?;
    trial.await_count("SELECT count(*) FROM job_states", count + 1)
}

fn dense_rule(trial: &mut Trial) -> Result<()> {
    let rule = "DTSTART:20200101T000000Z RRULE:FREQ=SECONDLY;BYDAY=MO,TU,WE,TH,FR,SA,SU";
    after_a_year(trial, &format!("schedule = '{rule}'"))
}

fn holidays(trial: &mut Trial) -> Result<()> {
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    let dates = (1..12).map(|months| (today - months.months()).to_string());
    let keys = format!(
        "schedule = '* * * * * *'\nholidays.calendar = 'bank'\n[calendars.bank]\ndates = [{}]",
        Vec::from_iter(dates).join(", ")
    );
    after_a_year(trial, &keys)
}

fn after_a_year(trial: &mut Trial, keys: &str) -> Result<()> {
    let then = Timestamp::now() - SignedDuration::from_hours(365 * 24);
    trial.serve_after_outage(&format!("[jobs.dense]\nnoop = true\n{keys}"), then)?;
    let ran = "SELECT count(*) FROM runs WHERE job = 'dense' AND state = 'succeeded'";
    trial.await_count(ran, 3)
}

/// The new date is the day of every job's next run.
fn shared_calendar(trial: &mut Trial) -> Result<()> {
    let (count, new_date) = (scaled(2000), date(2090, 1, 1));
    let jobs = idle_jobs(count, "holidays.calendar = 'bank'");
    let with_dates = |dates: usize| {
        let dates = new_date.series(-23.days()).take(1001).skip(1001 - dates);
        let dates = Vec::from_iter(dates.map(|it| it.to_string())).join(", ");
        format!("{jobs}[calendars.bank]\ndates = [{dates}]")
    };
    trial.serve(&with_dates(1000))?;
    trial.await_count("SELECT count(*) FROM job_states", count + 1)?;
    trial.deploy(&with_dates(1001))?;
    let next_day = TimeZone::UTC.to_timestamp(new_date.tomorrow()?.at(0, 0, 0, 0))?;
    let moved = format!(
        "SELECT count(*) FROM job_states WHERE next_run > {}",
        next_day.as_millisecond()
    );
    trial.await_count(&moved, count)
}

fn deep_body(trial: &mut Trial) -> Result<()> {
    trial.serve("")?;
    let body = (0..125).fold(json!(1), |inner, _| json!([inner]));
    let http = json!({ "url": "http://127.0.0.1/", "method": "POST", "body": body });
    let job = json!({ "name": "deep", "http": http });
    match trial.server().post("/jobs", &job) {
        Ok(()) => return Err("the job was accepted".into()),
        Err(problem) if problem.to_string().contains("\"status\":422") => {}
        Err(error) => return Err(error),
    }
    trial.server().items("/jobs").map(drop)
}

fn long_workflow(trial: &mut Trial) -> Result<()> {
    let step = |n| format!("steps.s{n} = {{ needs = ['s{}'], noop = true }}\n", n - 1);
    let steps: String = (1..100_000).map(step).collect();
    trial.serve("")?;
    trial.deploy(&format!("[jobs.long]\nsteps.s0.noop = true\n{steps}"))?;
    trial.servers[0].wait_until(PAUSE, |server| {
        Ok(server.log()?.contains("at most 1000 steps"))
    })
}

fn crowd(trial: &mut Trial) -> Result<()> {
    let (count, due) = (scaled(10_000), Timestamp::now().as_second() + 12);
    let start = Timestamp::from_second(due)?;
    let job = |n| {
        format!(
            "[jobs.job-{n}]\nschedule = '{} * * * * *'\nstart = {start}\nrepeat = 1\ncommand = ['true']\n",
            due % 60
        )
    };
    trial.serve(&(0..count).map(job).collect::<String>())?;
    trial.await_count(OTHERS_FINISHED, count)
}

fn event(trial: &mut Trial) -> Result<()> {
    let count = scaled(10_000);
    let job = |n| format!("[jobs.job-{n}]\nschedule = 'on new file arrives'\nnoop = true\n");
    trial.serve(&(0..count).map(job).collect::<String>())?;
    trial.await_count("SELECT count(*) FROM job_states", count + 1)?;
    (trial.server()).post("/events", &json!({ "type": "file_arrives" }))?;
    trial.await_count(OTHERS_FINISHED, count)
}
