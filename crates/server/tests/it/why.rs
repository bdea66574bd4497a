//! The sentence for each thing that can become of an occurrence.

use serde_json::{Value, json};

use crate::support::{HELD, Server, at};

fn hourly(mut job: Value) -> Server {
    let server = Server::start();
    job["schedule"] = "0 * * * *".into();
    server.add("a", job);
    server
}

/// The sentence about `time`, or about the latest occurrence if that is empty, with today's UTC times cut to `09:00:00`.
fn why(server: &Server, time: &str) -> String {
    let query = if time.is_empty() {
        String::new()
    } else {
        format!("?at={}", at(time))
    };
    let answer = server.get(&format!("/jobs/a/why{query}")).is(200);
    answer["sentence"]
        .as_str()
        .unwrap()
        .replace("Mon 2026-03-02 ", "")
        .replace(" UTC", "")
}

#[track_caller]
fn check(server: &Server, cases: &[(&str, &str)]) {
    for (time, sentence) in cases {
        assert_eq!(why(server, time), *sentence);
    }
}

#[test]
fn runs_misses_and_instants_in_between() {
    let server = hourly(json!({}));
    check(
        &server,
        &[(
            "",
            "Job a has not run yet; the next run is due at 09:00:00.",
        )],
    );
    server.pass_to("09:00");
    server.pass_to("13:05");
    check(
        &server,
        &[
            (
                "08:00",
                "Nothing ran at 08:00:00, because the job was only added at 08:30:00.",
            ),
            (
                "09:00",
                "The occurrence at 09:00:00 started on time as a-1, and succeeded in 0ms.",
            ),
            (
                "11:00",
                "The occurrence at 11:00:00 was skipped, because it could not be started at its time, and `catch_up = \"latest\"` runs only the newest (one of 3 skipped from 10:00:00 to 12:00:00).",
            ),
            (
                "11:30",
                "The schedule has no occurrence at 11:30:00; the nearest are at 11:00:00 and 12:00:00.",
            ),
            (
                "15:00",
                "The occurrence at 15:00:00 is not due for another 1h 55m.",
            ),
            (
                "",
                "The occurrence at 13:00:00 started 5m late as a-3, and succeeded in 0ms; the next run is due at 14:00:00.",
            ),
        ],
    );
    server
        .send(
            "POST",
            "/jobs/a/backfill",
            json!({"from": at("11:00"), "to": at("11:00")}),
        )
        .is(200);
    server.settle();
    assert!(
        why(&server, "11:00").ends_with(
            "; it was backfilled, and started at 13:05:00 as a-4, and succeeded in 0ms."
        )
    );
}

#[test]
fn the_sentence_is_in_the_jobs_zone() {
    let server = hourly(json!({"timezone": "Asia/Tokyo"}));
    check(
        &server,
        &[(
            "09:00",
            "The occurrence at 18:00:00 JST is not due for another 30m.",
        )],
    );
}

#[test]
fn running_queued_and_skipped_for_overlap() {
    let server = hourly(json!({"command": HELD, "overlap": "queue"}));
    server.set_clock("09:00");
    server.set_clock("10:00");
    server.set_clock("11:00");
    check(
        &server,
        &[
            (
                "09:00",
                "The occurrence at 09:00:00 started on time as a-1, and it has been running for 2h.",
            ),
            (
                "10:00",
                "The occurrence at 10:00:00 is queued as a-2, behind a-1, which is running.",
            ),
            (
                "11:00",
                "The occurrence at 11:00:00 was skipped, because a-1 had not finished.",
            ),
        ],
    );
}

#[test]
fn waiting_for_a_pool() {
    let server = hourly(json!({"pool": "narrow"}));
    server.add("b", json!({"pool": "narrow", "command": HELD}));
    server.post("/jobs/b/runs").is(201);
    server.set_clock("09:00");
    check(
        &server,
        &[(
            "09:00",
            "The occurrence at 09:00:00 is queued as a-1, waiting for a place in the pool `narrow`.",
        )],
    );
    server.set_clock("10:00");
    assert_eq!(
        why(&server, "10:00"),
        "The occurrence at 10:00:00 was skipped, because a-1 was still waiting for a place to start."
    );
}

#[test]
fn retrying_then_failed_then_paused() {
    let server = hourly(
        json!({"command": "exit 3", "retry": {"attempts": 2, "backoff": "10m"}, "on_failure": "pause"}),
    );
    server.pass_to("09:00");
    check(
        &server,
        &[(
            "09:00",
            "The occurrence at 09:00:00 started on time as a-1; attempt 1 failed (it exited with status 3), and the next is due at 09:10:00.",
        )],
    );
    server.pass_to("09:10");
    server.pass_to("10:00");
    check(
        &server,
        &[
            (
                "09:00",
                "The occurrence at 09:00:00 started on time as a-1, and failed after 2 attempts, of which the last failed (it exited with status 3).",
            ),
            (
                "10:00",
                "The occurrence at 10:00:00 was skipped, because a failed run paused the job at 09:10:00.",
            ),
            (
                "11:00",
                "The occurrence at 11:00:00 will not run, because a failed run paused the job at 09:10:00.",
            ),
        ],
    );
}

#[test]
fn waiting_in_a_backlog() {
    let server = hourly(json!({"command": HELD, "catch_up": "all"}));
    server.set_clock("11:30");
    check(
        &server,
        &[
            (
                "10:00",
                "The occurrence at 10:00:00 is next in the catch-up backlog, which runs one at a time.",
            ),
            (
                "11:00",
                "The occurrence at 11:00:00 is waiting in the catch-up backlog, which has reached 10:00:00.",
            ),
        ],
    );
}

#[test]
fn waiting_for_jitter() {
    let server = hourly(json!({"jitter": "50m"}));
    server.pass_to("09:00");
    let due = server.get("/jobs/a").is(200)["next_run"].as_str().unwrap()[11..19].to_owned();
    let sentence = why(&server, "09:00");
    assert!(
        sentence.ends_with(&format!("by jitter, and is due at {due}.")),
        "{sentence}"
    );
}

#[test]
fn outside_the_bounds() {
    let server = hourly(json!({"start": at("10:00"), "until": at("12:00"), "repeat": 1}));
    server.pass_to("10:00");
    check(
        &server,
        &[
            (
                "09:00",
                "The occurrence at 09:00:00 did not run, because it is before the job's `start`, 10:00:00.",
            ),
            (
                "11:00",
                "The occurrence at 11:00:00 will not run, because the job has made the 1 run that `repeat` allows.",
            ),
            (
                "13:00",
                "The occurrence at 13:00:00 will not run, because it is after the job's `until`, 12:00:00.",
            ),
        ],
    );
}

#[test]
fn paused_disabled_and_removed() {
    let server = hourly(json!({}));
    server.post("/jobs/a/pause").is(200);
    server.pass_to("09:00");
    check(
        &server,
        &[(
            "09:00",
            "The occurrence at 09:00:00 was skipped, because the job has been paused since 08:30:00.",
        )],
    );
    server.post("/jobs/a/resume").is(200);
    server
        .send("PATCH", "/jobs/a", json!({"enabled": false}))
        .is(200);
    server.pass_to("10:30");
    check(
        &server,
        &[(
            "10:00",
            "The occurrence at 10:00:00 did not run, because the job is disabled.",
        )],
    );
    server.send("DELETE", "/jobs/a", json!({})).is(204);
    check(
        &server,
        &[(
            "11:00",
            "The occurrence at 11:00:00 will not run, because the job has been removed.",
        )],
    );
    server.get("/jobs/b/why").refuses(404, "no job b");
}

#[test]
fn before_the_schedule_changed() {
    let server = hourly(json!({}));
    server.pass_to("09:00");
    server.pass_to("09:45");
    server
        .send("PATCH", "/jobs/a", json!({"schedule": "30 * * * *"}))
        .is(200);
    check(
        &server,
        &[
            (
                "09:00",
                "The occurrence at 09:00:00 started on time as a-1, and succeeded in 0ms.",
            ),
            (
                "09:30",
                "Nothing is recorded for 09:30:00, which is before the job's schedule was changed or reset at 09:45:00.",
            ),
        ],
    );
}

#[test]
fn pruned_and_a_clock_set_back() {
    let server = Server::start();
    server.add("a", json!({"schedule": "every 1m", "keep": {"runs": 20}}));
    for minute in 31..=55 {
        server.pass_to(&format!("08:{minute}"));
    }
    check(
        &server,
        &[
            (
                "08:33",
                "What happened at 08:33:00 is no longer known: the history up to 08:35:00 has been pruned.",
            ),
            (
                "08:40:30",
                "The schedule has no occurrence at 08:40:30; the nearest are at 08:40:00 and 08:41:00.",
            ),
        ],
    );
    server.pass_to("07:00");
    assert!(why(&server, "").ends_with("; the clock was set back, so nothing is scheduled until after 08:55:00 unless the job is reset."));
}

#[test]
fn inside_a_window() {
    let server = Server::start();
    server.add(
        "a",
        json!({"schedule": r#"<time from="08:00" to="17:00"/>"#}),
    );
    server.settle();
    check(
        &server,
        &[(
            "12:00",
            "The window that opened at 08:00:00 started when it fell due, at 08:30:00, as a-1, and succeeded in 0ms.",
        )],
    );
}

#[test]
fn without_a_schedule() {
    let server = Server::start();
    server.add("a", json!({}));
    server.post("/jobs/a/runs").is(201);
    server.settle();
    check(
        &server,
        &[
            (
                "09:00",
                "Nothing is recorded for 09:00:00: the job has no schedule, and runs only when triggered.",
            ),
            (
                "",
                "The trigger for 08:30:00 started on time as a-1, and succeeded in 0ms; the job has no schedule, and runs only when triggered.",
            ),
        ],
    );
}

#[test]
fn the_ends_of_time_get_an_answer() {
    let server = Server::start();
    let counting = r#"<interval interval="00:15"/>"#;
    for (name, schedule, status) in [
        ("a", "0 * * * *", 200),
        ("b", "every 1s", 200),
        ("c", counting, 400),
    ] {
        server.add(name, json!({"schedule": schedule}));
        let ask = |instant: &str| server.get(&format!("/jobs/{name}/why?at={instant}"));
        ask("0000-01-01T00:00:00Z").is(200);
        ask("2027-03-02T00:00:00Z").is(200);
        ask("9999-12-30T21:59:59Z").is(status);
    }
}
