//! A draft says what saving it would do, and stores nothing.

use serde_json::{Value, json};

use crate::support::Server;

fn draft(server: &Server, request: Value) -> Value {
    server.send("POST", "/drafts", request).is(200)
}

/// Saves `job`, lets time pass, and asserts that its runs are those that its draft foretold.
#[track_caller]
fn runs_as_foretold(server: &Server, replaces: Option<&str>, mut job: Value, count: usize) {
    job["noop"] = true.into();
    let foretold = draft(
        server,
        json!({"name": "a", "replaces": replaces, "job": job}),
    );
    assert_eq!(foretold["errors"], json!([]));
    let next = foretold["outlook"]["next"].as_array().unwrap();
    let times: Vec<&str> = next
        .iter()
        .map(|run| run["start"].as_str().unwrap())
        .collect();
    assert_eq!(times.len(), count, "{job}: {times:?}");
    let made = || {
        let runs = server.get("/runs").is(200);
        let runs = runs["items"].as_array().unwrap().iter().rev();
        let due = |run: &Value| run.get("due_at").unwrap_or(&run["scheduled_at"]).clone();
        runs.filter(|run| run["state"] != "skipped")
            .map(due)
            .collect::<Vec<_>>()
    };
    let before = made().len();
    server
        .send("PUT", "/jobs/a", job.clone())
        .is(if replaces.is_some() { 200 } else { 201 });
    for time in &times {
        server.set_instant(time);
        server.settle();
    }
    assert_eq!(made()[before..], times[..], "{job}");
    let has_more = server.get("/jobs/a").is(200)["next_run"].is_string();
    assert_eq!(has_more, count == 5, "{job}");
}

#[test]
fn a_new_job_runs_when_its_draft_said() {
    for (job, count) in [
        (json!({"schedule": "0 * * * *", "jitter": "20m"}), 5),
        (
            json!({"schedule": "every 90m", "start": "2026-03-04T10:10"}),
            5,
        ),
        (
            json!({"schedule": "every 1h", "first_run": "now", "repeat": 3}),
            3,
        ),
        (
            json!({"schedule": "0 9 * * *", "until": "2026-03-03", "timezone": "Europe/Paris"}),
            1,
        ),
        (
            json!({"schedule": ["at 06:00", "every 7h"], "catch_up": "all"}),
            5,
        ),
        (json!({"schedule": "@hourly", "enabled": false}), 0),
    ] {
        runs_as_foretold(&Server::start(), None, job, count);
    }
}

#[test]
fn an_edited_job_runs_when_its_draft_said() {
    for (job, count) in [
        (json!({"schedule": "every 1h", "repeat": 4}), 3),
        (json!({"schedule": ["every 1h", "at 10:00"]}), 5),
        (json!({"schedule": "every 2h"}), 5),
        (json!({"schedule": "every 1h", "jitter": "10m"}), 5),
        (json!({"schedule": "every 1h", "repeat": 1}), 0),
    ] {
        let server = Server::start();
        server.add("a", json!({"schedule": "every 1h"}));
        server.pass_to("09:30");
        server.pass_to("09:47");
        runs_as_foretold(&server, Some("a"), job, count);
    }
}

#[test]
fn a_pause_outlasts_an_edit_and_a_draft_changes_nothing() {
    let server = Server::start();
    server.add("a", json!({"schedule": "@hourly"}));
    let before = server.post("/jobs/a/pause").is(200);
    let answer = draft(
        &server,
        json!({"replaces": "a", "job": {"schedule": "@daily", "noop": true}}),
    );
    assert_eq!(answer["outlook"]["next"], json!([]));
    assert!(
        answer["outlook"]["note"]
            .as_str()
            .unwrap()
            .contains("paused")
    );
    assert_eq!(server.get("/jobs/a").is(200), before);
    server
        .send("POST", "/drafts", json!({}))
        .refuses(422, "`toml`");
}

#[test]
fn a_table_comes_back_from_its_toml() {
    let server = Server::start();
    let through = |job: &Value| {
        let toml = draft(&server, json!({"name": "a.b", "job": job}))["toml"].take();
        let back = draft(&server, json!({"toml": toml}));
        assert_eq!(
            [&back["name"], &back["errors"]],
            [&json!("a.b"), &json!([])],
            "{toml}"
        );
        serde_json::from_str::<Value>(back["json"].as_str().unwrap()).unwrap()
    };
    let job = json!({
        "description": "'''\"\"\"\r\n\\ é\u{7f}", "env": {"a b": "\nx\n"}, "priority": -1,
        "steps": {
            "z": {"http": {"url": "http://127.0.0.1/", "body": {"": [1.5, 1e300, {}, []]}}},
            "a": {"approval": true, "needs": ["z"]},
        },
    });
    assert_eq!(through(&job).to_string(), job.to_string());

    let job = json!({"http": {"url": "http://127.0.0.1/", "body": [null]}, "timeout": null});
    let headers = json!({"Content-Type": "application/json"});
    assert_eq!(
        through(&job),
        json!({"http": {"url": "http://127.0.0.1/", "body": "[null]", "headers": headers}})
    );
}

#[test]
fn a_job_whose_script_has_broken_can_still_be_disabled() {
    let server = Server::start();
    let script = server.folder.path().join("a.js");
    let job = json!({"javascript": {"file": "a.js"}});
    std::fs::write(&script, "1").unwrap();
    server.send("PUT", "/jobs/a", job.clone()).is(201);
    std::fs::write(&script, "1 +").unwrap();
    server
        .send("PUT", "/jobs/a", job)
        .refuses(422, "syntax error in line 1");
    server
        .send("PATCH", "/jobs/a", json!({"enabled": false}))
        .is(200);
}

#[test]
fn a_preview_a_draft_and_the_saved_job_choose_h_from_the_same_name() {
    let server = Server::start();
    let job = json!({"schedule": "H 17 * * *", "timezone": "UTC", "noop": true});
    let due = crate::support::at("17:56");
    let request = json!({"name": "stuff", "schedule": "H 17 * * *", "timezone": "UTC"});
    let preview = server.send("POST", "/schedules/preview", request).is(200);
    assert_eq!(preview["next"][0]["start"], due);
    let foretold = draft(&server, json!({"name": "stuff", "job": job}));
    assert_eq!(foretold["outlook"]["next"][0]["start"], due);
    assert_eq!(server.add("stuff", job)["next_run"], due);
    let edited = server.send("PATCH", "/jobs/stuff", json!({"tags": ["x"]}));
    assert_eq!(edited.is(200)["next_run"], due);
}

#[test]
fn an_interval_in_any_dialect_goes_on_counting_when_another_schedule_joins_it() {
    for interval in ["every 1h", "rate(1 hour)", "@every 1h"] {
        let server = Server::start();
        server.set_clock("10:00");
        let due = server.add("a", json!({"schedule": interval}))["next_run"].clone();
        server.set_clock("10:20");
        let edit = json!({"schedule": [interval, "0 0 1 1 *"]});
        assert_eq!(
            server.send("PATCH", "/jobs/a", edit).is(200)["next_run"],
            due,
            "{interval}"
        );
    }
}

#[test]
fn past_the_limit_of_steps_no_step_is_looked_at() {
    let server = Server::start();
    let step =
        json!({"javascript": {"source": "("}, "needs": ["none"], "env": {"PASSWORD": "***"}});
    let steps = (0..1001).map(|n| (format!("s{n}"), step.clone()));
    let job = json!({"steps": serde_json::Map::from_iter(steps)});
    let from_table = draft(&server, json!({"name": "a", "job": job}));
    let from_text = draft(&server, json!({"toml": from_table["toml"]}));
    let from_saving = server.send("PUT", "/jobs/a", job).is(422);
    for answer in [from_table, from_text, from_saving] {
        let errors = answer["errors"].as_array().unwrap();
        assert_eq!(errors.len(), 1, "{}", errors[0]);
        assert!(errors[0].to_string().contains("at most 1000 steps"));
    }
}
