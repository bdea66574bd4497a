//! Both kinds of retry, and Oddjob's windows.

use std::num::NonZeroU32;

use tocsin_engine::{Backoff, Job, Retry, RetryAt, RetryLimit, RetrySchedule};
use tocsin_schedule::{Parser, oddjob};

use crate::world::{World, at, job, short, span};

pub(crate) const EXAMPLE: &str = include_str!("../../../../examples/oddjob/report.xml");

pub(crate) fn timer(document: &str) -> Job {
    let timer = oddjob::timers(&Parser::new(), document)
        .expect("a timer")
        .remove(0);
    job("", |job| {
        (job.schedule, job.retry) = (Some(timer.schedule), timer.retry.map(Retry::from))
    })
}

fn failing(now: &str, job: Job) -> World {
    let mut world = World::empty(now);
    world.fails(true).define("job", job);
    world
}

fn retried(schedule: &str, retry: &str) -> Job {
    let retry = Parser::new().parse_retry(retry).expect("a retry schedule");
    let retry = RetrySchedule {
        schedule: retry,
        at: RetryAt::End,
        limit: RetryLimit::Window,
    };
    job(schedule, |job| job.retry = Some(Retry::Schedule(retry)))
}

#[test]
fn the_oddjob_example_runs_at_ten_and_retries_each_quarter_until_five() {
    let mut world = failing("09:00", timer(EXAMPLE));
    let quarters: Vec<_> = (0..=28)
        .map(|n| short(at("10:00") + span("15m") * n))
        .collect();
    assert_eq!(quarters[..3], ["10:00", "10:15", "10:30"]);
    assert_eq!(world.until("Tue 09:00").starts(), quarters);

    world.fails(false).until("Tue 18:00");
    assert_eq!(world.history(), ["10:00 failed", "Tue 10:00 succeeded"]);
}

#[test]
fn a_retry_that_succeeds_does_not_run_the_open_window_again() {
    let mut world = failing("09:00", timer(EXAMPLE));
    world.until("10:20").fails(false).until("Tue 10:00");
    assert_eq!(world.starts(), ["10:00", "10:15", "10:30", "Tue 10:00"]);
}

#[test]
fn an_open_window_runs_at_once_as_of_its_start_and_a_point_that_has_passed_waits() {
    let mut world = World::with("13:00", timer(EXAMPLE));
    assert_eq!(world.until("Tue 11:00").starts(), ["13:00", "Tue 10:00"]);
    assert_eq!(world.history(), ["10:00 succeeded", "Tue 10:00 succeeded"]);

    let point = EXAMPLE.replace(r#"from="10:00" to="17:00""#, r#"on="10:00""#);
    assert_eq!(
        World::with("13:00", timer(&point))
            .until("Tue 11:00")
            .starts(),
        ["Tue 10:00"]
    );
}

#[test]
fn retries_after_a_late_start_keep_to_the_windows_own_grid() {
    assert_eq!(
        failing("13:07", timer(EXAMPLE)).until("13:40").starts(),
        ["13:07", "13:15", "13:30"]
    );
}

#[test]
fn a_run_whose_window_has_closed_gets_no_retry() {
    let mut world = World::empty("16:00");
    world
        .takes("2h")
        .fails(true)
        .define("job", timer(EXAMPLE))
        .until("Tue 09:00");
    assert_eq!(world.starts(), ["16:00"]);
}

#[test]
fn an_old_count_means_that_many_extra_attempts() {
    let counted = retried(
        "0 10 * * *",
        r#"<count count="3"><interval interval="00:05"/></count>"#,
    );
    let starts = failing("09:00", counted).until("Tue 10:06").starts();
    assert_eq!(
        starts,
        ["10:00", "10:05", "10:10", "10:15", "Tue 10:00", "Tue 10:05"]
    );

    let at_once = retried("0 10 * * *", r#"<count count="2"/>"#);
    let mut world = failing("09:00", at_once);
    assert_eq!(
        world.takes("1s").until("11:00").starts(),
        ["10:00", "10:00:01", "10:00:02"]
    );
}

#[test]
fn todays_retry_counts_the_first_attempt_and_is_bounded_only_by_limits() {
    let document = |limits: &str, retry: &str| {
        timer(&format!(
            r#"<scheduling:timer id="t"><schedule><schedules:daily from="10:00" to="10:20"/></schedule><job>
                 <scheduling:retry {limits}><schedule>{retry}</schedule><job><exec>true</exec></job></scheduling:retry>
               </job></scheduling:timer>"#
        ))
    };
    let interval = r#"<schedules:interval interval="00:15"/>"#;
    let counted = format!(
        r#"<schedules:count count="3"><refinement>{interval}</refinement></schedules:count>"#
    );
    let starts = |job| failing("09:00", job).until("10:50").starts();

    assert_eq!(starts(document("", &counted)), ["10:00", "10:15", "10:30"]);
    assert_eq!(
        starts(document("", interval)),
        ["10:00", "10:15", "10:30", "10:45"]
    );
    assert_eq!(
        starts(document(r#"limits="${t.current}""#, interval)),
        ["10:00", "10:15"]
    );
}

#[test]
fn a_retry_schedule_may_be_in_any_language_and_does_not_burst_after_a_slow_attempt() {
    let mut world = failing("09:00", retried("0 10 * * *", "*/10 * * * *"));
    assert_eq!(
        world.takes("25m").until("11:10").starts(),
        ["10:00", "10:30", "11:00"]
    );
}

#[test]
fn backoff_grows_by_its_factor_up_to_its_limit() {
    let growing = |factor, max_backoff| {
        let backoff = Backoff {
            factor,
            max_backoff,
            ..Backoff::fixed(NonZeroU32::new(5).unwrap(), span("1m"))
        };
        failing(
            "09:00",
            job("0 10 * * *", |job| {
                job.retry = Some(Retry::Backoff(backoff))
            }),
        )
        .until("23:00")
        .starts()
    };
    assert_eq!(
        growing(2.0, Some(span("5m"))),
        ["10:00", "10:01", "10:03", "10:07", "10:12"]
    );
    assert_eq!(growing(1e300, None), ["10:00", "10:01"]);
}

#[test]
fn a_run_that_someone_asks_for_is_retried_only_inside_a_window() {
    let mut world = World::with("10:00", timer(EXAMPLE));
    world
        .until("16:40")
        .fails(true)
        .ask(|job| job.trigger(None, None));
    let past = tocsin_schedule::Occurrence {
        start: at("2026-02-27T10:00Z"),
        end: Some(at("2026-02-27T17:00Z")),
    };
    world
        .until("18:00")
        .ask(|job| (job.trigger(None, None), job.backfill(past)));
    assert_eq!(
        world.until("Tue 09:00").starts(),
        ["10:00", "16:40", "16:45", "17:00", "18:00", "18:00"]
    );
}
