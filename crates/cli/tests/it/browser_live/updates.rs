//! What a live update leaves alone.

use serde_json::json;

use super::{Mouse, gated, narrow, signed_in_at};
use crate::browser::{Browser, ENTER};
use crate::server::Server;

const JOB: &str = "[jobs.a]\ncommand = 'true'\n";

/// Makes run `number` of `a`, and waits until the history shows it.
fn add_run(server: &Server, browser: &Browser, number: u32) {
    server.carry_out("a").succeeds();
    browser.shows("#history tbody a", &format!("#{number}"));
}

fn select(browser: &Browser, selector: &str) {
    let selector = json!(selector);
    browser.evaluate(&format!(
        "((text) => getSelection().setBaseAndExtent(text, 0, text, text.length))
            (document.querySelector({selector}).firstChild)"
    ));
}

#[test]
fn a_selected_word_stays_selected_and_its_section_updates() {
    let server = Server::start(&gated("report", "gate never"));
    server.post("/jobs/report/runs", json!({}));
    server.run_in("report", "running");
    let browser = signed_in_at(&server, "/runs/report-1");
    select(&browser, "h1 a");
    server.post("/runs/report-1/cancel", json!({}));
    browser.shows("#run-status .state", "cancelled");
    assert_eq!(browser.evaluate("String(getSelection())"), "report");
}

#[test]
fn focus_and_selection_stay_with_their_run_as_rows_come_and_go() {
    let server = Server::start(JOB);
    for _ in 0..25 {
        server.carry_out("a").succeeds();
    }
    let browser = signed_in_at(&server, "/jobs/a");
    select(&browser, "#history [href$='/a-20']");
    browser.evaluate("document.querySelector('#history [href$=\"/a-20\"]').focus()");
    let top = "document.activeElement.getBoundingClientRect().top";
    let before = browser.evaluate(top);
    add_run(&server, &browser, 26);
    assert_ne!(browser.evaluate(top), before, "its row has moved down");
    assert_eq!(browser.evaluate("document.activeElement.innerText"), "#20");
    assert_eq!(browser.evaluate("String(getSelection())"), "#20");
    let numbers: Vec<_> = (2..=26).rev().map(|number| format!("#{number}")).collect();
    assert_eq!(browser.all("#history tbody a", "innerText"), json!(numbers));
    browser.has_no_errors_but(&[]);
}

#[test]
fn typed_text_open_details_and_selected_words_stay_when_all_around_them_changes() {
    let server = Server::start("");
    let browser = signed_in_at(&server, "/timeline");
    let kept = browser.evaluate(
        "import('/assets/patch.js').then(({ identify, patch }) => {
            const row = (run) => `<li><a href='/${run}'>${run}</a><details><summary>Note</summary>
                <input name=note><input type=checkbox name=all></details></li>`;
            const make = (sentence, runs) => {
                const section = Object.assign(document.createElement('section'), { id: 's' });
                section.innerHTML = `<p>${sentence}</p><ul>${runs.map(row).join('')}</ul>`;
                identify(section);
                return section;
            };
            const section = document.body.appendChild(make('For 9s on north-1.', ['b', 'a']));
            const all = (selector) => [...section.querySelectorAll(selector)];
            const [note, tick] = all('li:last-child input');
            all('details')[1].open = tick.checked = true;
            note.value = 'known';
            note.focus();
            note.setSelectionRange(1, 3);
            patch(section, make('For 9s on north-1.', ['a', 'c', 'b']));
            const caret = [document.activeElement === note, note.selectionStart, note.selectionEnd];
            note.blur();
            const text = all('p')[0].firstChild;
            getSelection().setBaseAndExtent(text, 10, text, 17);
            patch(section, make('For 11s on north-1.', ['d', 'a']));
            return [
                caret,
                all('li').map((li) => [li.firstChild.text, li.lastChild.open, li.querySelector('input').value, li.querySelector('[name=all]').checked]),
                text.data,
                String(getSelection()),
            ];
        })",
    );
    let rows = json!([["d", false, "", false], ["a", true, "known", true]]);
    assert_eq!(
        kept,
        json!([[true, 1, 3], rows, "For 11s on north-1.", "north-1"])
    );
}

#[test]
fn a_tables_sideways_scroll_stays() {
    let server = Server::start(&gated("a", "gate never"));
    let browser = signed_in_at(&server, "/servers");
    narrow(&browser);
    browser.evaluate("document.querySelector('.scrolls').scrollLeft = 60");
    server.post("/jobs/a/runs", json!({}));
    browser.shows("tbody td:nth-child(4)", "1");
    assert_eq!(browser.all(".scrolls", "scrollLeft"), json!([60]));
}

#[test]
fn a_click_in_progress_reaches_what_was_pressed() {
    let server = Server::start(JOB);
    server.carry_out("a").succeeds();
    let browser = signed_in_at(&server, "/jobs/a");
    let mouse = Mouse::over(&browser, "#history tbody a");
    mouse.send("mousePressed", 1);
    server.carry_out("a").succeeds();
    // The new row would push the pressed one from under the mouse.
    browser.evaluate(
        "import('/assets/tocsin.js').then(({ refresh }) =>
            Promise.race([refresh(), new Promise((resolve) => setTimeout(resolve, 1000))]))",
    );
    mouse.send("mouseReleased", 1);
    browser.arrives_at("/runs/a-1");
}

#[test]
fn the_search_box_and_the_table_agree_through_the_history() {
    let jobs = ["apple", "berry"].map(|name| format!("[jobs.{name}]\ncommand = 'true'\n"));
    let server = Server::start(&jobs.concat());
    let browser = Browser::as_admin(&server.url);
    let agree_on = |text: &str, found: &str| {
        browser.until(&format!(
            "document.querySelector('[name=q]').value === '{text}'
                && [...document.querySelectorAll('#found a.name')].map((it) => it.text).join() === '{found}'"
        ));
    };
    browser.fill("[name=q]", &format!("app{ENTER}"));
    agree_on("app", "apple");
    browser.fill("[name=q]", "ber");
    agree_on("ber", "berry");
    for (way, text, found) in [
        ("/back", "app", "apple"),
        ("/back", "", "apple,berry"),
        ("/forward", "app", "apple"),
        ("/forward", "ber", "berry"),
    ] {
        browser.must(way, json!({}));
        agree_on(text, found);
    }
    browser.click("#found a.name");
    browser.arrives_at("/jobs/berry");
    browser.must("/back", json!({}));
    agree_on("ber", "berry");
    browser.has_no_errors_but(&[]);
}

#[test]
fn the_navigation_fits_320_pixels() {
    let server = Server::start(JOB);
    let browser = Browser::as_admin(&server.url);
    narrow(&browser);
    let hidden = browser.evaluate(
        "[...document.querySelectorAll('.masthead :is(nav a, button)')].filter((it) => {
            const { left, right, y, height } = it.getBoundingClientRect();
            return [left + 1, right - 1].some((x) => document.elementFromPoint(x, y + height / 2) !== it);
        }).map((it) => it.innerText)",
    );
    assert_eq!(hidden, json!([]));
    assert_eq!(
        browser.all(".masthead nav a", "tagName"),
        json!(["A", "A", "A", "A", "A", "A"])
    );
    browser.until("document.documentElement.scrollWidth <= document.documentElement.clientWidth");
}
