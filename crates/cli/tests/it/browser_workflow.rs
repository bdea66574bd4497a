//! A workflow on the pages, in a real browser.

use serde_json::json;

use crate::browser::Browser;
use crate::server::Server;
use crate::workflow_client::EXAMPLE;

#[test]
fn a_click_approves_and_the_graph_follows() {
    let server = Server::start(EXAMPLE);
    server.post("/jobs/sales/runs", json!({}));
    let browser = Browser::as_admin(&server.url);
    browser.click("#approvals a");
    browser.arrives_at("/runs/sales-1");
    browser.shows("#step-review", "waiting");
    browser.shows("#step-publish", "pending");
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.line.ahead').length"),
        1
    );

    browser.press("Approve review");
    browser.shows("#step-review", "succeeded");
    browser.shows("#step-publish", "succeeded");
    browser.shows("#log", "==> publish <==\n14 orders");
    browser.until("!document.querySelector('.line.ahead, [data-step]')");

    browser.click("#step-total");
    browser.shows("#result", "14");
    browser.click("#step-count");
    browser.click("//a[normalize-space()='count[1]']");
    browser.until("document.querySelector('#log').innerText === 'counting south\\n'");
    browser.has_no_errors_but(&[]);
}

#[test]
fn the_editor_leaves_steps_as_they_are() {
    let server = Server::start("");
    let steps = json!({
        "z": {"command": ["echo", "</textarea>"], "retry": {"attempts": 2}},
        "a": {"approval": true, "needs": ["z"]},
    });
    server.post("/jobs", json!({"name": "w", "steps": steps, "cwd": "/"}));
    let browser = Browser::as_admin(&server.url);
    browser.open("/jobs/w/edit");
    browser.fill("#description", "edited");
    browser.press("Save");
    browser.arrives_at("/jobs/w");
    browser.shows("#step-a", "approval");
    let job = server.get("/jobs/w");
    assert_eq!([&job["description"], &job["cwd"]], ["edited", "/"]);
    assert_eq!(job["steps"].to_string(), steps.to_string());
    browser.has_no_errors_but(&[]);
}

#[test]
fn a_run_takes_the_parameters_of_the_form_and_runs_again_from_a_step() {
    let server = Server::start(
        r#"[jobs.w]
        params = { rows = 1, region = { choices = ["north", "south"], default = "north" } }
        steps.a.command = 'echo "$TOCSIN_PARAM_REGION $TOCSIN_PARAM_ROWS"'
        steps.b = { needs = ["a"], command = "true" }"#,
    );
    let browser = Browser::as_admin(&server.url);
    browser.open("/jobs/w");
    browser.click("//summary[contains(., 'Trigger with parameters')]");
    browser.fill("[name='param.rows']", "7");
    browser.click("option[value=south]");
    browser.press("Trigger");
    browser.arrives_at("/runs/w-1");
    browser.shows("#log", "south 7");
    server.ended("w-1");

    browser.open("/runs/w-1?step=b");
    browser.press("Run again from here");
    browser.confirm();
    browser.shows("#toasts", "queued again");
    server.ended("w-1");
    let run = server.get("/runs/w-1");
    let attempts = run["attempts"].as_array().expect("a list").iter();
    assert_eq!(
        Vec::from_iter(attempts.map(|it| &it["step"])),
        ["a", "b", "b"]
    );
    browser.has_no_errors_but(&[]);
}

#[test]
fn only_the_button_that_stops_a_clean_up_says_so() {
    let server = Server::start(
        "[jobs.w]\ntimeout = '1s'\nsteps.work.command = 'sleep 600'\n\
         steps.tidy = { needs = ['work'], run_if = 'always', command = 'sleep 600' }",
    );
    let browser = Browser::as_admin(&server.url);
    server.post("/jobs/w/runs", json!({}));
    browser.open("/runs/w-1");
    browser.shows("#step-tidy", "running");
    for label in ["Cancel", "Cancel the clean-up"] {
        assert_eq!(server.get("/runs/w-1")["steps"][1]["state"], "running");
        browser.press(label);
        browser.confirm();
    }
    browser.shows("#step-tidy", "cancelled");
    browser.has_no_errors_but(&[]);
}
