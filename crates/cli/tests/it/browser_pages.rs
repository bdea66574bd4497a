//! An operator's way through the pages, in a real browser.

use std::fs;

use serde_json::json;

use crate::browser::Browser;
use crate::process::eventually;
use crate::server::{Server, folder_with};

const MARKUP: &str = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>";

/// The page's links to its own server that lead to an error.
const DEAD_LINKS: &str = "Promise.all([...document.querySelectorAll('a[href^=\"/\"]')]
    .map((link) => fetch(link.getAttribute('href'), { method: 'HEAD' })))
    .then((answers) => answers.filter(({ ok }) => !ok).map(({ url }) => url))";

#[track_caller]
fn assert_markup_is_text(browser: &Browser, selector: &str) {
    browser.shows(selector, MARKUP);
    let made = browser.all("script:not([src]), img[onerror]", "outerHTML");
    assert_eq!(made, json!([]));
    assert_eq!(browser.evaluate("'ran' in window"), false);
}

/// Creates a job, runs it, follows its log and pauses it, with the pages under `prefix`.
fn work_through_the_pages(server: &Server, prefix: &str) {
    let browser = Browser::as_admin(&format!("{}{prefix}", server.url));
    browser.click(&format!("a[href='{prefix}/new']"));
    browser.arrives_at("/new");
    browser.fill("#name", "report");
    browser.fill("#description", MARKUP);
    browser.fill("#schedule", "on 2099/01/01 @09:00");
    let wait = "until [ -e go ] || [ ! -e jobs.toml ]; do sleep 0.05; done";
    let command = format!("echo first; {wait}; echo \"{MARKUP}\"; rm go; {wait}; echo last");
    browser.fill("#command", &command);
    browser.press("Create job");
    browser.arrives_at("/jobs/report");
    assert_markup_is_text(&browser, "main");

    browser.press("Run now");
    server.run_in("report", "running");
    browser.open("/jobs/report");
    browser.click(&format!("table a[href='{prefix}/runs/report-1']"));
    browser.arrives_at("/runs/report-1");
    browser.shows("#log", "first");
    fs::write(server.path("go"), "").expect("the gate opens");
    assert_markup_is_text(&browser, "#log");
    assert_eq!(server.get("/runs/report-1")["state"], "running");
    eventually("the gate closes", || {
        (!server.path("go").exists()).then_some(())
    });
    fs::write(server.path("go"), "").expect("the gate opens");
    browser.shows("#log", "last");
    browser.until("document.querySelector('main .state-succeeded') !== null");

    browser.open("/jobs/report");
    browser.press("Pause");
    browser.shows("main", "Resume");
    assert_eq!(server.get("/jobs/report")["paused"], true);

    for path in pages("report") {
        browser.open(&path);
        browser.arrives_at(&path);
        let strays = format!(
            ":is([href^='/'], [src^='/'], [action^='/'])\
             :not([href^='{prefix}/'], [src^='{prefix}/'], [action^='{prefix}/'])"
        );
        assert_eq!(browser.all(&strays, "outerHTML"), json!([]), "{path}");
        assert_eq!(browser.evaluate(DEAD_LINKS), json!([]), "{path}");
    }
    browser.has_no_errors_but(&[422]);
}

fn pages(job: &str) -> [String; 6] {
    [
        "/",
        "/timeline",
        "/new",
        "/jobs/JOB",
        "/jobs/JOB/edit",
        "/runs/JOB-1",
    ]
    .map(|path| path.replace("JOB", job))
}

#[test]
fn an_admin_creates_a_job_follows_its_log_and_pauses_it() {
    work_through_the_pages(&Server::start(""), "");
}

#[test]
fn the_pages_work_behind_a_path_prefix() {
    let server = Server::start_in(folder_with(""), |serve| {
        serve.args(["--public-url", "http://127.0.0.1/ops/tocsin"]);
    });
    work_through_the_pages(&server, "/ops/tocsin");
}

#[test]
fn a_viewer_sees_no_buttons() {
    let server = Server::start("");
    server.post("/jobs", json!({ "name": "broken", "command": "false" }));
    server.post("/jobs/broken/runs", json!({}));
    server.run_in("broken", "failed");
    let token = server.post("/tokens", json!({ "name": "guest", "role": "viewer" }));
    let browser = Browser::start(&server.url);
    browser.sign_in(token["token"].as_str().unwrap());

    let changes = "[data-post], [data-trigger], [data-backfill], #editor button, \
                   a[href='/new'], a[href$='/edit']";
    for path in pages("broken") {
        browser.open(&path);
        browser.arrives_at(&path);
        assert_eq!(browser.all(changes, "outerHTML"), json!([]), "{path}");
    }
    browser.has_no_errors_but(&[]);
}

#[test]
fn an_inline_script_is_blocked_and_reaches_the_console() {
    let server = Server::start("");
    let browser = Browser::as_admin(&server.url);
    browser.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), { text: 'ran = 1' }))",
    );
    assert_eq!(browser.evaluate("'ran' in window"), false);
    let errors = browser.take_errors().concat();
    assert!(errors.contains("Content Security Policy"), "{errors}");
}
