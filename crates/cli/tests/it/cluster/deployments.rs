//! Servers that each have their own copy of the jobs file.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use super::harness::{Cluster, listening, text};
use super::pager::PAGER;
use crate::process::Running;
use crate::server::{Server, TOKEN, folder_with};
use crate::support::command;

const LOADED: &str = "jobs loaded";
const SUPERSEDED: &str = "has been superseded through another server";

fn release(number: u32) -> String {
    format!(
        "{PAGER}[pools]\ndb = {number}\n[jobs.report]\nnoop = true\ndescription = 'v{number}'\n"
    )
}

fn serve_in(cluster: &Cluster, name: &str, folder: TempDir) -> Server {
    let process = Running::start(cluster.command(name).current_dir(&folder));
    Server::attach(process, folder)
}

fn restart(cluster: &Cluster, name: &str, server: Server) -> Server {
    serve_in(cluster, name, server.stop(Signal::TERM).1)
}

fn replace(file: &Path, text: &str) {
    let draft = file.with_extension("new");
    fs::write(&draft, text).expect("the file is written");
    fs::rename(draft, file).expect("it is put in place");
}

/// Changes one of a server's files, and waits until the server says `outcome` of it.
#[track_caller]
fn deploy(server: &Server, file: &str, text: &str, outcome: &str) {
    let before = server.process.stderr().matches(outcome).count();
    replace(&server.path(file), text);
    server.has_logged(outcome, before + 1);
}

fn in_force(server: &Server) -> String {
    text(&server.get("/jobs/report")["description"]).to_owned()
}

#[test]
fn a_new_file_rolls_over_three_servers_and_restarts_revert_nothing() {
    let cluster = Cluster::new("");
    let [a, b, c] = ["a", "b", "c"].map(|name| serve_in(&cluster, name, folder_with(&release(1))));
    deploy(&a, "jobs.toml", &release(2), LOADED);
    assert_eq!(in_force(&c), "v2");

    let b = restart(&cluster, "b", b);
    b.has_logged(SUPERSEDED, 1);
    assert_eq!(a.node("b").unwrap()["superseded_file"], "the jobs file");
    assert_eq!(a.node("a").unwrap()["superseded_file"], json!(null));
    a.client(&["jobs"])
        .exits(0)
        .says("the jobs file on b is not in force");
    assert!(
        a.page("/")
            .contains("The jobs file on b, c is not in force")
    );
    deploy(&c, "jobs.toml", &release(1), SUPERSEDED);
    assert_eq!(in_force(&b), "v2");
    assert_eq!(cluster.sql("SELECT size FROM pools"), [["2"]]);

    // The next release overtakes this one.
    deploy(&a, "jobs.toml", &release(3), LOADED);
    deploy(&b, "jobs.toml", &release(2), SUPERSEDED);
    assert_eq!(in_force(&b), "v3");
    deploy(&b, "jobs.toml", &release(3), LOADED);
    let folder = c.stop(Signal::TERM).1;
    replace(&folder.path().join("jobs.toml"), &release(3));
    let c = serve_in(&cluster, "c", folder);
    c.has_logged(LOADED, 1);
    assert_eq!(in_force(&a), "v3");
}

#[test]
fn a_file_that_changes_back_and_a_hangup_are_rollbacks() {
    let cluster = Cluster::new("");
    let [a, b] = ["a", "b"].map(|name| serve_in(&cluster, name, folder_with(&release(1))));
    deploy(&a, "jobs.toml", &release(2), LOADED);
    deploy(&a, "jobs.toml", &release(1), LOADED);
    assert_eq!(in_force(&b), "v1");
    deploy(&a, "jobs.toml", &release(2), LOADED);
    assert_eq!(in_force(&b), "v2");

    b.process.signal(Signal::HUP);
    b.has_logged(LOADED, 2);
    assert_eq!(in_force(&a), "v1");
    let a = restart(&cluster, "a", a);
    a.has_logged(SUPERSEDED, 1);
    assert_eq!(in_force(&a), "v1");
}

#[test]
fn a_restart_on_an_older_file_than_its_last_is_a_rollback() {
    let cluster = Cluster::new("");
    let [a, b] = ["a", "b"].map(|name| serve_in(&cluster, name, folder_with(&release(1))));
    deploy(&a, "jobs.toml", &release(2), LOADED);
    let folder = a.stop(Signal::TERM).1;
    replace(&folder.path().join("jobs.toml"), &release(1));
    let _a = serve_in(&cluster, "a", folder);
    assert_eq!(in_force(&b), "v1");
}

#[test]
fn on_sqlite_the_file_always_wins() {
    let server = Server::start(&release(1));
    deploy(&server, "jobs.toml", &release(2), LOADED);
    let folder = server.stop(Signal::TERM).1;
    replace(&folder.path().join("jobs.toml"), &release(1));
    assert_eq!(in_force(&Server::start_in(folder, |_| {})), "v1");
}

#[test]
fn a_server_without_a_file_changes_nothing_and_runs_the_jobs() {
    let cluster = Cluster::new(&release(1));
    cluster.serve("a").stop(Signal::TERM).0.exits(0);
    let mut serve = command(&["serve", "--listen", "127.0.0.1:0", "--db", &cluster.url]);
    let b = listening(Running::start(serve.env("TOCSIN_TOKEN", TOKEN)));
    b.trigger_run("report");
    b.run_in("report", "succeeded");
    assert_eq!(cluster.sql("SELECT name FROM pools"), [["db"]]);
    assert_eq!(cluster.sql("SELECT name FROM notifiers"), [["pager"]]);
}

#[test]
fn an_old_calendar_file_does_not_come_back_with_a_new_jobs_file() {
    let holiday = |day: &str| {
        format!(
            "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nSUMMARY:Off\nDTSTART;VALUE=DATE:{day}\nEND:VEVENT\nEND:VCALENDAR\n"
        )
    };
    let jobs = |number| format!("{}[calendars.bank]\nics = 'bank.ics'\n", release(number));
    let cluster = Cluster::new("");
    let [a, b] = ["a", "b"].map(|name| {
        let folder = folder_with(&jobs(1));
        fs::write(folder.path().join("bank.ics"), holiday("20900103")).unwrap();
        serve_in(&cluster, name, folder)
    });
    let days = || cluster.sql("SELECT days FROM calendars JOIN calendar_days USING (digest)");
    let old = days();
    deploy(&a, "bank.ics", &holiday("20900104"), LOADED);
    let new = days();
    assert_ne!(new, old);

    let b = restart(&cluster, "b", b);
    let refusal = format!("the calendar file bank.ics {SUPERSEDED}");
    deploy(&b, "jobs.toml", &jobs(2), &refusal);
    assert_eq!(days(), new);
    deploy(&b, "bank.ics", &holiday("20900104"), LOADED);
    assert_eq!((in_force(&a), days()), ("v2".into(), new));
}

#[test]
fn a_refused_file_shows_on_every_server_until_that_one_is_mended() {
    let cluster = Cluster::new("");
    let [a, b] = ["a", "b"].map(|name| serve_in(&cluster, name, folder_with(&release(1))));
    replace(&b.path("jobs.toml"), "[jobs.report");
    a.alerted("reload_refused");
    deploy(&a, "jobs.toml", &release(2), LOADED);
    assert_eq!(a.alerts_of("reloaded"), [""; 0]);
    let jobs = a.client(&["jobs"]).exits(0);
    jobs.says("the jobs file on b was refused");
    assert!(a.page("/").contains("The jobs file on b has an error"));

    deploy(&b, "jobs.toml", &release(2), LOADED);
    assert_eq!(a.alerted("reloaded").len(), 1);
    assert_eq!(a.client(&["jobs"]).exits(0).stderr, "");
    assert!(a.page("/").contains("All is well"));
}

#[test]
fn tokens_and_sign_ins_from_one_server_hold_on_another() {
    let cluster = Cluster::new(&release(1));
    let (a, b) = (cluster.serve("a"), cluster.serve("b"));
    let made = a.post("/tokens", json!({"name": "ada", "role": "viewer"}));
    let http = reqwest::blocking::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    let http = http.build().unwrap();
    for token in [text(&made["token"]), TOKEN] {
        let sign_in = (http.post(format!("{}/sign-in", a.url)))
            .header("origin", &a.url)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("token={token}"));
        let answer = sign_in.send().unwrap();
        let cookie = answer.headers()["set-cookie"].to_str().unwrap();
        let cookie = cookie.split(';').next().unwrap();
        let page = http.get(format!("{}/", b.url)).header("cookie", cookie);
        assert_eq!(page.send().unwrap().status(), 200);
    }

    let mut serve = cluster.command("c");
    let c = listening(Running::start(serve.env_remove("TOCSIN_TOKEN")));
    c.has_logged("give every server the same TOCSIN_TOKEN", 1);
}
