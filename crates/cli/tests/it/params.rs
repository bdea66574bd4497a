//! Parameters and dates reach each kind of action as data.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::server::{Server, folder_with};
use crate::site::{Site, answer, server_with};

const AWKWARD: &str = r#"a"b\ $(touch x) ${SECRET} &/<é>"#;

const WEEKDAYS: &str = "schedule = '0 5 * JAN MON-FRI'
    timezone = 'Asia/Tokyo'
    until = '2021-01-01'
    params = { text = 'plain', rows = 10 }";

/// Runs Monday's occurrence of `job` with an awkward value, and gives its log.
fn monday(server: &Server, job: &str) -> String {
    let text = format!("text={AWKWARD}");
    let args = [
        "trigger",
        job,
        "--occurrence",
        "2020-01-06",
        "--param",
        &text,
        "--wait",
    ];
    server.client(&args).exits(0);
    server.log_text(&format!("{job}-1"))
}

#[test]
fn commands_scripts_and_steps_get_values_and_dates_as_they_are() {
    let jobs = format!(
        r#"[jobs.shell]
        {WEEKDAYS}
        env = {{ API_TOKEN = '${{params.text}}', DAY = '${{run.job}} ${{run.date}}' }}
        command = 'printf "%s|" "$TOCSIN_PARAM_TEXT" "$API_TOKEN" "$TOCSIN_PARAM_ROWS" "$DAY" "$TOCSIN_PREVIOUS_AT" "$TOCSIN_PREVIOUS_DATE" "$TOCSIN_PARAM_OUTER"'
        [jobs.flow]
        {WEEKDAYS}
        steps.a.command = 'echo "$TOCSIN_DATE"'
        steps.b = {{ needs = ['a'], javascript.source = 'console.log(run.params.text, run.params.rows + 1, run.date, run.previousDate)' }}
        [jobs.east]
        timezone = 'Pacific/Kiritimati'
        command = 'echo "$TOCSIN_DATE ${{TOCSIN_PREVIOUS_AT-none}}"'"#
    );
    let outer = [
        ("SECRET", "hidden-value"),
        ("TOCSIN_PARAM_OUTER", "1"),
        ("TOCSIN_PREVIOUS_AT", "1"),
    ];
    let server = server_with(folder_with(&jobs), &outer);
    assert_eq!(
        monday(&server, "shell"),
        format!("{AWKWARD}|{AWKWARD}|10|shell 2020-01-06|2020-01-02T20:00:00Z|2020-01-03||")
    );
    assert!(!server.path("x").exists());
    let log = monday(&server, "flow");
    assert!(
        log.contains(&format!(
            "2020-01-06\n\n==> b <==\n{AWKWARD} 11 2020-01-06 2020-01-03\n"
        )),
        "{log}"
    );
    server.client(&["runs", "flow-1"]).prints("rows=10");

    let ended = server.carry_out("east").succeeds();
    let at: jiff::Timestamp = ended.run["scheduled_at"].as_str().unwrap().parse().unwrap();
    let date = jiff::tz::offset(14).to_datetime(at).date();
    assert_eq!(ended.log, format!("{date} none\n"));
    let twice = ["trigger", "shell", "--param", "rows=1", "--param", "rows=2"];
    server.client(&twice).exits(2).says("given twice");
    let wrong = ["trigger", "shell", "--param", "rows=x"];
    server.client(&wrong).exits(2).says("a whole number");
}

#[test]
fn a_request_escapes_each_value_as_its_place_needs() {
    let site = Site::start(|_, _| answer(200, "", ""));
    let request = |name: &str, kind: &str, body: &str| {
        format!(
            "[jobs.{name}]\n{WEEKDAYS}
            http.url = '{}/${{params.text}}?since=${{run.previous_at}}'
            http.headers = {{ X-Rows = '${{params.rows}}', Content-Type = '{kind}' }}
            http.body = {body}\n",
            site.url
        )
    };
    let jobs = [
        request(
            "table",
            "application/json",
            "{ text = '${params.text}', rows = '${params.rows}' }",
        ),
        request(
            "text",
            "application/json",
            r#"'{"text": "${params.text}", "bare": ${params.text}}'"#,
        ),
        request(
            "form",
            "application/x-www-form-urlencoded",
            "'text=${params.text}'",
        ),
        request("xml", "text/xml", "'<a>${params.text}</a>'"),
        format!(
            "[jobs.payload]\nhttp.url = '{}/${{run.payload.ids.1}}'",
            site.url
        ),
    ];
    let server = server_with(folder_with(&jobs.concat()), &[("SECRET", "hidden-value")]);
    for job in ["table", "text", "form", "xml"] {
        monday(&server, job);
    }
    server
        .ended(&server.begin("payload", json!({ "ids": [1, 2] })))
        .succeeds();
    server
        .carry_out("payload")
        .is("failed", "the run has no `payload`");

    let sent = site.requests();
    let encoded = "a%22b%5C%20%24%28touch%20x%29%20%24%7BSECRET%7D%20%26%2F%3C%C3%A9%3E";
    let json = |index: usize| serde_json::from_str::<Value>(&sent[index].body).unwrap();
    assert_eq!(
        sent[0].target,
        format!("/{encoded}?since=2020-01-02T20%3A00%3A00Z")
    );
    assert_eq!(sent[0].headers["x-rows"], "10");
    assert_eq!(json(0), json!({ "text": AWKWARD, "rows": 10 }));
    assert_eq!(json(1), json!({ "text": AWKWARD, "bare": AWKWARD }));
    assert_eq!(sent[2].body, format!("text={encoded}"));
    assert_eq!(
        sent[3].body,
        r"<a>a&quot;b\ $(touch x) ${SECRET} &amp;/&lt;é&gt;</a>"
    );
    assert_eq!((sent.len(), sent[4].target.as_str()), (5, "/2"));
}

#[test]
fn the_forms_of_a_jobs_page_send_its_parameters() {
    let server = Server::start(
        "[jobs.a]
        schedule = '0 9 1 JAN *'
        timezone = 'UTC'
        noop = true
        params.region = { choices = ['north', 'south'], default = 'north', description = 'Whose <b>sales</b>' }
        params.rows = 10
        params.dry = false
        [jobs.b]
        noop = true
        params.note = {}",
    );
    let browser = Browser::as_admin(&server.url);
    let set = |field: &str, value: &str| {
        browser.evaluate(&format!(
            "document.querySelector('{field}').value = '{value}'"
        ));
    };
    browser.open("/jobs/a");
    browser.click("//summary[contains(., 'Trigger with parameters')]");
    browser.shows("[data-trigger]", "Whose <b>sales</b>");
    browser.click("[data-trigger] option[value=south]");
    browser.fill("[data-trigger] [name='param.rows']", "9007199254740993");
    set("[name=occurrence]", "2020-01-02T09:00");
    browser.press("Trigger");
    browser.shows("[data-trigger] .problem", "no occurrence then");
    set("[name=occurrence]", "2020-01-01T09:00");
    browser.press("Trigger");
    browser.arrives_at("/runs/a-1");
    browser.shows("#run-params", "rows = 9007199254740993");
    let run = server.get("/runs/a-1");
    assert_eq!(run["scheduled_at"], "2020-01-01T09:00:00Z");
    assert_eq!(
        run["params"],
        json!({ "region": "south", "rows": 9007199254740993_u64, "dry": false })
    );

    browser.open("/jobs/a");
    browser.click("//summary[contains(., 'Backfill')]");
    set("#range [name=from]", "2020-01-01T00:00");
    set("#range [name=to]", "2021-06-01T00:00");
    browser.click("#range option[value=true]");
    browser.press("Preview");
    browser.shows("#plan", "Queue 2 runs");
    browser.press("Queue 2 runs");
    browser.arrives_at("/jobs/a");
    let backfilled = server.get("/runs/a-3");
    assert_eq!(
        backfilled["params"],
        json!({ "region": "north", "rows": 10, "dry": true })
    );

    browser.open("/jobs/b");
    browser.click("#run-now");
    browser.fill("[name='param.note']", "<i>`x`</i>");
    browser.press("Trigger");
    browser.arrives_at("/runs/b-1");
    browser.shows("#run-params", "note = <i>`x`</i>");
    browser.has_no_errors_but(&[422]);
}
