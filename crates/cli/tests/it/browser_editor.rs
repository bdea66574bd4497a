//! The job editor, in a real browser.

use reqwest::Method;
use serde_json::{Value, json};

use crate::browser::{Browser, VIEWER_ZONE};
use crate::server::Server;

fn editor_at(path: &str, server: &Server) -> Browser {
    let browser = Browser::as_admin(&server.url);
    browser.open(path);
    browser
}

fn definition(server: &Server, name: &str) -> Value {
    let mut job = server.get(&format!("/jobs/{name}"));
    let table = job.as_object_mut().expect("a table");
    table.retain(|key, _| !tocsin_server::READ_ONLY_JOB_KEYS.contains(&key.as_str()));
    job
}

#[test]
fn the_preview_explains_a_schedule_and_underlines_its_error() {
    let server = Server::start("");
    let browser = editor_at("/new", &server);
    browser.shows("#preview", "only when triggered");

    let request = json!({ "schedule": "on 2099/01/05 @09:30", "timezone": "America/New_York" });
    let answer = server.post("/schedules/preview", request);
    browser.fill("#timezone", "America/New_York");
    browser.fill("#schedule", "on 2099/01/05 @09:30");
    for key in ["sentence", "dialect", "clock_changes"] {
        browser.shows("#preview", answer[key].as_str().unwrap());
    }
    browser.until("document.querySelector('#preview').ariaBusy === 'false'");
    assert_eq!(
        browser.all("#preview :is(th, td)", "textContent"),
        json!([
            "America/New_York",
            format!("{VIEWER_ZONE} (yours)"),
            "Mon 2099-01-05 09:30:00",
            "Mon 2099-01-05 23:30:00"
        ])
    );

    browser.fill("#schedule", "on Fr-Mo @09:00");
    browser.shows("#preview .caution", "Fr-Mo");

    // Spans count bytes, and the browser counts UTF-16 units.
    for (schedule, faulty) in [
        ("0 25 * * *", "25"),
        (r#"<!-- é€ --><dayofweek on="noday"/>"#, "noday"),
        (r#"["0 9 * * *", "61 9 * * *"]"#, "61"),
    ] {
        browser.fill("#schedule", schedule);
        browser.until("document.querySelector('#preview').ariaBusy === 'false'");
        browser.shows("#preview .fault", faulty);
        assert_eq!(browser.all("mark", "textContent"), json!([faulty]));
    }
    browser.has_no_errors_but(&[422]);
}

#[test]
fn a_late_preview_of_older_text_is_dropped() {
    let server = Server::start("");
    let browser = editor_at("/new", &server);
    browser.evaluate(
        "void (window.fetch = ((send) => async (url, options) => {
            const answer = await send(url, options);
            if (!options.body?.includes('every 5m')) return answer;
            const body = await answer.text();
            await new Promise((release) => window.release = release);
            return new Response(body, answer);
        })(fetch))",
    );
    browser.fill("#schedule", "every 5m");
    browser.until("'release' in window");
    browser.fill("#schedule", "@daily");
    browser.shows("#preview .badge", "cron");
    browser.evaluate("(release(), new Promise((done) => setTimeout(done, 200)))");
    let dialect = browser.all("#preview .badge", "textContent");
    assert_eq!(dialect, json!(["cron"]));
}

#[test]
fn each_cleo_form_writes_the_string_that_the_api_returns() {
    let server = Server::start("");
    let browser = Browser::as_admin(&server.url);
    let pick = |value: &str| browser.click(&format!("#cleo [value='{value}']"));
    let enter = |name: &str, text: &str| {
        browser.fill(
            &format!("#cleo :is(.pair, .slot:last-child) [name={name}]"),
            text,
        );
    };
    let check = |name: &str, kind: &str, expected: &str, choose: &dyn Fn()| {
        browser.open("/new");
        browser.fill("#name", name);
        browser.fill("#command", "true");
        pick(kind);
        choose();
        assert_eq!(browser.all("#schedule", "value"), json!([expected]));
        browser.shows("#preview .badge", "cleo");
        browser.press("Create job");
        browser.arrives_at(&format!("/jobs/{name}"));
        assert_eq!(definition(&server, name)["schedule"], expected);
    };

    let once = "for Europe/Paris on 2099/08/01 @08:15";
    check("once", "once", once, &|| {
        // How a date is typed depends on the browser's locale.
        browser.evaluate("document.querySelector('[name=date]').value = '2099-08-01'");
        enter("time", "08:15");
        enter("zone", "Europe/Paris");
    });
    let weekly = "on MoWe-Fr @09:00/00:30-17:00,20:00";
    check("weekly", "weekly", weekly, &|| {
        pick("Tu");
        enter("interval", "00:30");
        enter("stop", "17:00");
        browser.press("Add a time");
        enter("start", "19:00");
        browser.click(".slot:last-child button");
        browser.press("Add a time");
        enter("start", "20:00");
    });
    let numbered = "in JanApr-Dec on day 1,8-15 @09:00";
    check("numbered", "monthly", numbered, &|| {
        pick("Feb");
        pick("Mar");
        enter("days", "1, 8-15");
    });
    let ordinal = "in Jan-Dec on the last friday @09:00";
    check("ordinal", "monthly", ordinal, &|| {
        pick("on the last");
        pick("friday");
    });
    check("every", "monthly", "in Jan-Dec every day @09:00", &|| {
        pick("every");
    });
    let polling = "on file polling continuously";
    check("polling", "continuous", polling, &|| {
        pick("on file polling");
        browser.fill("#watch", "inbox/*");
    });
    check("event", "event", "on user session ends failure", &|| {
        pick("user session ends");
        pick("failure");
        browser.click("[name=action][value=javascript]");
        browser.fill("#javascript-source", "console.log(run.id)");
    });
    browser.has_no_errors_but(&[422]);
}

#[test]
fn an_edit_keeps_everything_that_it_does_not_touch() {
    let server = Server::start("");
    let jobs = [
        json!({
            "name": "listed", "schedule": ["0 9 1 1 *", "at 06:00"], "enabled": false,
            "command": ["echo", "a b"], "tags": ["a, b"], "env": { "A": "\"</textarea>" },
            "retry": { "attempts": 3, "factor": 1.5 }, "overlap": "queue", "priority": -2,
        }),
        json!({
            "name": "request", "tags": ["a", "b"],
            "http": { "url": server.url, "body": { "id": 9_007_199_254_740_993_u64 } },
        }),
        json!({ "name": "script", "javascript": { "source": "\nlet a;\n", "memory": "8MiB" } }),
        json!({ "name": "shell", "command": "[ -f x ]\r\n" }),
        json!({ "name": "idle", "noop": true }),
    ];
    let browser = Browser::as_admin(&server.url);
    for mut job in jobs {
        server.post("/jobs", job.clone());
        let name = job["name"].as_str().unwrap().to_owned();
        browser.open(&format!("/jobs/{name}/edit"));
        browser.fill("#description", "Edited");
        browser.press("Save");
        browser.arrives_at(&format!("/jobs/{name}"));
        job["description"] = "Edited".into();
        assert_eq!(definition(&server, &name), job);
    }
    browser.has_no_errors_but(&[]);
}

#[test]
fn faults_stand_beside_their_fields() {
    let server = Server::start("[jobs.taken]\nnoop = true\n");
    let browser = editor_at("/new", &server);
    browser.press("Create job");
    browser.shows("#name-fault", "128");

    browser.fill("#name", "taken");
    browser.fill("#command", "true");
    browser.press("Create job");
    browser.shows("#name-fault", "already a job");

    browser.fill("#name", "fresh");
    browser.fill("#timeout", "soon");
    browser.fill("#retry-attempts", "many");
    browser.fill("#further", r#"{"colour": 1}"#);
    browser.press("Create job");
    browser.shows("#summary", "3 faults");
    browser.shows("#retry-attempts-fault", "many");
    browser.shows("#further-fault", "colour");
    assert_eq!(
        browser.all("[aria-invalid=true]", "id"),
        json!(["timeout", "retry-attempts", "further"])
    );
    assert_eq!(browser.evaluate("document.activeElement.id"), "timeout");

    browser.fill("#further", r#"{"timeout": "1m"}"#);
    browser.press("Create job");
    browser.shows("#timeout-fault", "also set under Further keys");
    browser.fill("#further", "{");
    browser.press("Create job");
    browser.shows("#further-fault", "not JSON");
    assert_eq!(server.send(Method::GET, "/jobs/fresh", None).0, 404);
    browser.has_no_errors_but(&[409, 422]);
}

#[test]
fn a_stale_page_changes_nothing_and_a_fresh_one_deletes() {
    let server = Server::start("");
    server.post("/jobs", json!({ "name": "shared", "command": "true" }));
    let browser = editor_at("/jobs/shared/edit", &server);
    let theirs = json!({ "name": "shared", "command": "false" });
    server.send(Method::PUT, "/jobs/shared", Some(theirs.clone()));

    browser.press("Save");
    browser.shows("#summary", "someone else");
    assert_eq!(definition(&server, "shared"), theirs);

    browser.open("/jobs/shared/edit");
    browser.press("Delete");
    browser.confirm();
    browser.arrives_at("/");
    assert_eq!(server.send(Method::GET, "/jobs/shared", None).0, 404);
    browser.has_no_errors_but(&[412]);
}

#[test]
fn a_job_from_the_file_is_read_only() {
    let server = Server::start("[jobs.filed]\nschedule = '@yearly'\ncommand = 'true'\n");
    let browser = editor_at("/jobs/filed/edit", &server);
    browser.shows("#read-only", "edit [jobs.filed] there");
    browser.shows("#preview .badge", "cron");
    assert_eq!(browser.all("#command", "value"), json!(["true"]));
    let usable = "#editor :is(input, select, textarea, button):enabled";
    assert_eq!(browser.all(usable, "id"), json!([]));
    browser.has_no_errors_but(&[]);
}
