//! An occurrence that comes while its job is busy.

use tocsin_engine::{MAX_UNFINISHED_SCHEDULED, Overlap};

use crate::world::{World, attempts, job};

#[test]
fn each_policy_deals_with_a_slow_run_in_its_own_way() {
    for (overlap, starts, history) in [
        (
            Overlap::Skip,
            &["01:00"][..],
            &["01:00 succeeded", "02:00 overlap x2"][..],
        ),
        (
            Overlap::Queue,
            &["01:00", "03:30"],
            &["01:00 succeeded", "02:00 running", "03:00 overlap x1"],
        ),
        (
            Overlap::Allow,
            &["01:00", "02:00", "03:00"],
            &["01:00 succeeded", "02:00 running", "03:00 running"],
        ),
        (
            Overlap::Replace,
            &["01:00", "02:00", "03:00"],
            &["01:00 cancelled", "02:00 cancelled", "03:00 running"],
        ),
    ] {
        let mut world = World::with("00:30", job("0 * * * *", |job| job.overlap = overlap));
        world.takes("150m").until("03:45");
        assert_eq!(world.starts(), starts, "{overlap:?}");
        assert_eq!(world.history(), history, "{overlap:?}");
    }
}

#[test]
fn a_run_that_waits_to_retry_counts_as_busy() {
    for (overlap, history) in [
        (Overlap::Skip, ["01:00 retrying", "02:00 overlap x1"]),
        (Overlap::Queue, ["01:00 retrying", "02:00 queued"]),
        (Overlap::Replace, ["01:00 cancelled", "02:00 retrying"]),
    ] {
        let job = job("0 * * * *", |job| {
            (job.overlap, job.retry) = (overlap, attempts(2, "90m"))
        });
        assert_eq!(
            World::with("00:30", job)
                .fails(true)
                .until("02:15")
                .history(),
            history
        );
    }
}

#[test]
fn a_run_that_ends_just_as_the_next_is_due_is_no_overlap() {
    let mut world = World::with("00:30", job("0 * * * *", |_| {}));
    assert_eq!(
        world.takes("1h").until("03:00").starts(),
        ["01:00", "02:00", "03:00"]
    );
}

#[test]
fn only_neighbouring_skips_for_one_reason_fold() {
    let mut world = World::with("00:30", job("0 * * * *", |_| {}));
    world.takes("150m").until("05:30").ask(|job| job.pause());
    assert_eq!(
        world.until("07:00").history(),
        [
            "01:00 succeeded",
            "02:00 overlap x2",
            "04:00 succeeded",
            "05:00 overlap x1",
            "06:00 paused x2"
        ]
    );
}

#[test]
fn even_allow_has_a_bound() {
    let mut settings = tocsin_runtime::Settings::new("here", 7);
    settings.max_running = 2 * MAX_UNFINISHED_SCHEDULED;
    let mut world = World::with_settings("00:00", settings);
    world
        .define("job", job("0 * * * *", |job| job.overlap = Overlap::Allow))
        .takes("1d")
        .ask(|job| (0..MAX_UNFINISHED_SCHEDULED).for_each(|_| drop(job.trigger(None, None))));
    assert_eq!(
        world.until("01:00").history().last().unwrap(),
        "01:00 overlap x1"
    );
}
