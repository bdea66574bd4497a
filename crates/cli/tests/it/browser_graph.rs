//! The graph of jobs, in the API and in a real browser.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::server::Server;

/// A warehouse's night: each job, and those that it waits for.
const NIGHT: &str = "
    fetch-orders; fetch-customers; fetch-products; fetch-payments; fetch-refunds; fetch-shipments
    fetch-exchange-rates; fetch-web-sessions; fetch-ad-spend; fetch-support-tickets
    stage-orders fetch-orders; stage-customers fetch-customers; stage-products fetch-products
    stage-payments fetch-payments fetch-exchange-rates; stage-refunds fetch-refunds fetch-exchange-rates
    stage-shipments fetch-shipments; stage-sessions fetch-web-sessions; stage-ads fetch-ad-spend
    stage-tickets fetch-support-tickets
    dim-customer stage-customers; dim-product stage-products
    fact-sales stage-orders stage-payments dim-customer dim-product; fact-returns stage-refunds stage-orders
    fact-delivery stage-shipments stage-orders; fact-traffic stage-sessions stage-ads
    mart-finance fact-sales fact-returns; mart-marketing fact-traffic fact-sales; mart-logistics fact-delivery
    mart-support stage-tickets dim-customer; churn-features fact-sales stage-tickets; churn-model churn-features
    report-daily-revenue mart-finance; report-vat mart-finance; export-ledger mart-finance
    reconcile-card-settlements-with-the-acquiring-bank mart-finance stage-payments
    report-campaigns mart-marketing; report-late-parcels mart-logistics; report-support-load mart-support
    refresh-dashboards mart-finance mart-marketing mart-logistics; mail-board report-daily-revenue report-campaigns
    push-scores-to-crm churn-model
    backup-dump; backup-verify backup-dump; backup-upload backup-verify; backup-prune backup-upload
    crawl-catalogue; index-search crawl-catalogue; build-sitemap crawl-catalogue
    renew-certificates; reload-proxy renew-certificates";

fn night() -> String {
    let mut text = String::new();
    for job in NIGHT.split([';', '\n']) {
        if let [name, after @ ..] = &Vec::from_iter(job.split_whitespace())[..] {
            let when = match after {
                [] => "schedule = '0 0 29 2 *'".into(),
                _ => format!("after = {after:?}"),
            };
            let _ = writeln!(text, "[jobs.{name}]\ncommand = 'test -e mended'\n{when}");
        }
    }
    text
}

/// What is wrong with the boxes, as the browser has drawn them.
const FLAWS: &str = "(() => {
    const boxes = [...document.querySelectorAll('.graph .step')];
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const within = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
    const whole = document.querySelector('.graph svg').getBoundingClientRect();
    return boxes.flatMap((box) => {
        const place = box.getBoundingClientRect();
        const texts = [...box.querySelectorAll('b, .state')];
        const extent = (text) => {
            const range = document.createRange();
            range.selectNodeContents(text);
            return range.getBoundingClientRect();
        };
        const size = (text) => parseFloat(getComputedStyle(text).fontSize) * place.width / box.offsetWidth;
        return Object.entries({
            overlaps: boxes.some((other) => other !== box && meet(place, other.getBoundingClientRect())),
            outside: !within(place, whole),
            cut: texts.some((text) => !within(extent(text), place) || text.scrollWidth > text.clientWidth + 1),
            small: texts.some((text) => size(text) < 11.9),
        }).filter(([, is]) => is).map(([flaw]) => `${box.id} ${flaw}`);
    });
})()";

fn names(graph: &Value) -> Vec<&str> {
    let jobs = graph["jobs"].as_array().expect("a list").iter();
    jobs.map(|job| job["name"].as_str().expect("a name"))
        .collect()
}

#[test]
fn fifty_jobs_can_be_read_and_their_verdicts_are_live() {
    let server = Server::start(&night());
    let browser = Browser::as_admin(&server.url);
    browser.must("/window/rect", json!({"width": 1920, "height": 1080}));
    browser.click("//nav//a[.='Graph']");
    browser.shows("#job-fetch-orders", "ok");
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.graph .step').length"),
        50
    );
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.graph .line').length"),
        53
    );

    server.post("/jobs/fetch-orders/runs", json!({}));
    server.post(
        "/maintenance",
        json!({"jobs": ["backup-dump", "report-vat"]}),
    );
    browser.shows("#job-fetch-orders", "failing");
    browser.shows("#job-report-vat", "maintenance");
    assert_eq!(browser.evaluate(FLAWS), json!([]));
    let frame = "document.querySelector('.graph')";
    assert_eq!(
        browser.evaluate(&format!("{frame}.scrollWidth <= {frame}.clientWidth")),
        true
    );
    browser.must("/window/rect", json!({"width": 500, "height": 800}));
    assert_eq!(browser.evaluate(FLAWS), json!([]));
    browser.must("/window/rect", json!({"width": 1920, "height": 1080}));

    browser.click("#job-stage-orders");
    browser.arrives_at("/jobs/stage-orders");
    browser.shows("#job-neighbours", "failing");
    assert_eq!(
        browser.all("#job-neighbours li a", "innerText"),
        json!([
            "fetch-orders",
            "fact-delivery",
            "fact-returns",
            "fact-sales"
        ])
    );
    browser.click("//a[.='Show the graph']");
    browser.shows(".step[aria-current]", "stage-orders");
    browser.until("!document.querySelector('#job-fetch-customers, #job-backup-dump')");
    browser.has_no_errors_but(&[]);
}

#[test]
fn the_longest_name_is_not_cut() {
    let long = "W".repeat(128);
    let server = Server::start(&format!(
        "jobs.{long}.noop = true\njobs.m = {{ noop = true, after = ['{long}'] }}"
    ));
    let browser = Browser::as_admin(&server.url);
    browser.open("/graph");
    browser.shows("#job-m", "ok");
    assert_eq!(browser.evaluate(FLAWS), json!([]));
}

#[test]
fn the_api_gives_a_jobs_line_without_its_cousins() {
    let server = Server::start(&night());
    let graph = server.get("/graph?job=stage-ads");
    let line = [
        "fact-traffic",
        "fetch-ad-spend",
        "mail-board",
        "mart-marketing",
        "refresh-dashboards",
        "report-campaigns",
        "stage-ads",
    ];
    assert_eq!(
        (names(&graph), &graph["truncated"]),
        (line.to_vec(), &json!(false))
    );
    assert_eq!(
        graph["jobs"][0]["after"],
        json!(["stage-sessions", "stage-ads"])
    );
    assert_eq!(
        server.send(reqwest::Method::GET, "/graph?job=none", None).0,
        404
    );
}

#[test]
fn ten_thousand_jobs_give_a_graph_of_two_hundred() {
    let mut text = String::from("[jobs.hub]\nnoop = true\n");
    for index in 1..10_000 {
        let _ = writeln!(text, "[jobs.job{index}]\nnoop = true\nafter = ['hub']");
    }
    let server = Server::start(&text);
    for query in ["", "?job=hub"] {
        let graph = crate::process::eventually("they are loaded", || {
            let (status, body) = server.send(reqwest::Method::GET, &format!("/graph{query}"), None);
            let graph: Value = serde_json::from_str(&body).ok()?;
            (status == 200 && graph["truncated"] == true).then_some(graph)
        });
        assert_eq!(names(&graph).len(), 200);
        let page = server.page(&format!("/graph{query}"));
        assert!(
            page.contains("too many to draw") && page.len() < 200_000,
            "{}",
            page.len()
        );
    }
}
