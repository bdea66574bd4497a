//! Jobs files and folders.

use std::fs;

use jiff::tz::TimeZone;
use tocsin_config::{Diagnostic, JobsFile, MAX_DIAGNOSTICS};

pub(crate) fn load_folder(files: &[(&str, &str)]) -> Result<JobsFile, Vec<Diagnostic>> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, text) in files {
        fs::write(folder.path().join(name), text).expect("a written file");
    }
    let now = "2026-03-02T00:00Z".parse().expect("an instant");
    JobsFile::load(folder.path(), &TimeZone::UTC, now)
}

pub(crate) fn load(text: &str) -> Result<JobsFile, Vec<Diagnostic>> {
    load_folder(&[("jobs.toml", text)])
}

pub(crate) fn underlined(text: &str) -> Vec<&str> {
    let found = load(text).expect_err("errors");
    let spans = found.iter().map(|each| each.span().expect("a location"));
    spans.map(|span| &text[span]).collect()
}

fn spec(text: &str) -> String {
    let (_, job) = load(text)
        .expect("a good file")
        .jobs
        .pop_first()
        .expect("a job");
    job.spec
}

#[test]
fn a_file_may_define_nothing() {
    for text in ["", "# nothing yet\n", "[jobs]"] {
        assert!(load(text).unwrap().jobs.is_empty());
    }
}

#[test]
fn every_way_to_write_a_table_gives_the_same_job() {
    for text in [
        "[jobs.a]\ncommand = 'x'\n[pools]\n[jobs.b]\nnoop = true\n  [ jobs . \"a\".env ] # late\nK = 'v'",
        "[jobs]\na = { command = 'x', env = { K = 'v' } }",
        "[jobs]\na.command = 'x'\n[jobs.a.env]\nK = 'v'",
        "jobs.a.command = 'x'\njobs.a.env.K = 'v'",
    ] {
        assert_eq!(spec(text), r#"{"command":"x","env":{"K":"v"}}"#, "{text}");
    }
}

#[test]
fn a_multi_line_string_holds_no_headers_and_no_carriage_returns() {
    let text = "\u{feff}[jobs.a]\r\ncommand = '''\r\n[jobs.b]\r\nx'''\r\n";
    assert_eq!(spec(text), r#"{"command":"[jobs.b]\nx"}"#);
}

#[test]
fn a_schedules_fault_is_underlined_in_every_kind_of_string() {
    for string in [
        "'0 9 * * FRI-MON'",
        r#""0\t9\u0020*\x20* FRI-MON""#,
        "'''\n0 9 * * FRI-MON\n'''",
        "\"\"\"\n0 9 \\\n    * * \\\n  FRI-MON\"\"\"",
        "['@daily', '0 9 * * FRI-MON']",
    ] {
        let text = format!("# é\n[jobs.a]\nnoop = true\nschedule = {string}\n");
        assert_eq!(underlined(&text), ["FRI-MON"], "{string}");
    }
}

#[test]
fn errors_are_gathered_in_the_order_of_the_text() {
    let text = "timezon = 'UTC'\n[jobs.a]\nnoop = true\npool = 'bd'\njitter = inf\n\
        [jobs.b]\nnoop = yes\n[jobs.'c d']\nnoop = true\n[jobs.e]\n[pools]\ndb = 0\n\
        [jobs.a.retry]\nattempts = -1\n";
    let expected = ["timezon", "'bd'", "inf", "yes", "'c d'", "e", "0", "-1"];
    assert_eq!(underlined(text), expected);
}

#[test]
fn a_misshapen_file_is_refused() {
    for text in [
        "jobs = 1",
        "[[jobs]]\nnoop = true",
        "[[jobs.a]]\nnoop = true",
        "[jobs.a]\nnoop = true\n[jobs.a]\njitter = '1s'",
        "[jobs.a\nnoop = true",
        "[jobs.a]\nnoop = true\nstart = 2030-02-01\nuntil = 2030-01-01",
        &format!("[jobs.a]\ntags = {}", "[".repeat(100_000)),
    ] {
        assert!(!underlined(text).is_empty());
    }
}

#[test]
fn toml_dates_are_read_in_the_files_zone() {
    let text = "timezone = 'Asia/Tokyo'\n[jobs.a]\nnoop = true\n\
        start = 2030-01-01 09:00:00\nuntil = 2030-02-01T00:00:00-01:00";
    let job = load(text).unwrap().jobs.pop_first().unwrap().1.job;
    assert_eq!(job.start, "2030-01-01T00:00Z".parse().ok());
    assert_eq!(job.until, "2030-02-01T01:00Z".parse().ok());
}

#[test]
fn a_folder_shares_its_pools_and_ignores_other_files() {
    let loaded = load_folder(&[
        ("a.toml", "[jobs.a]\nnoop = true\npool = 'db'"),
        ("b.toml", "[pools]\ndb = 2"),
        (".#a.toml", "?"),
        ("a.toml~", "?"),
    ]);
    assert_eq!(loaded.unwrap().pools["db"].get(), 2);
}

#[test]
fn files_that_disagree_are_both_named() {
    let found = load_folder(&[
        ("a.toml", "[jobs.x]\nnoop = true\n[pools]\ndb = 1"),
        ("b.toml", "\n[jobs.x]\nnoop = true\n[pools]\ndb = 2"),
    ]);
    let found: Vec<_> = found.unwrap_err().iter().map(ToString::to_string).collect();
    assert!(
        found[0].contains("a.toml:1:7: job `x` is also defined in"),
        "{found:?}"
    );
    assert!(
        found[1].contains("b.toml:2:7: job `x` is also defined in"),
        "{found:?}"
    );
    assert!(
        found[2].contains("b.toml:5:6: pool `db` has the limit 1"),
        "{found:?}"
    );
}

#[test]
fn errors_past_the_limit_are_counted() {
    let text: String = (0..250).map(|n| format!("[jobs.j{n}]\n")).collect();
    let found = load(&text).unwrap_err();
    assert_eq!(
        found[MAX_DIAGNOSTICS].message(),
        "only 100 of 250 errors are shown"
    );
}

#[test]
fn names_that_the_database_indexes_have_a_limit() {
    for (form, most) in [
        ("jobs.a = { noop = true, tags = ['ok', 'NAME'] }", 255),
        (
            "jobs.a = { noop = true, schedule = 'on new file arrives success', source = 'NAME' }",
            255,
        ),
        ("pools.'NAME' = 1", 255),
        ("calendars.'NAME'.weekend = ['sun']", 255),
        ("notifiers.'NAME'.command = 'true'", 128),
    ] {
        let longest = "x".repeat(most);
        load(&form.replace("NAME", &longest)).expect(form);
        let text = form.replace("NAME", &format!("{longest}x"));
        assert_eq!(underlined(&text), [format!("'{longest}x'")], "{form}");
    }
    let labels = |count| {
        let labels: Vec<_> = (0..count).map(|n: u8| n.to_string()).collect();
        load(&format!("jobs.a = {{ noop = true, nodes = {labels:?} }}"))
    };
    labels(32).unwrap();
    assert_eq!(
        labels(33).unwrap_err()[0].message(),
        "expected at most 32 labels, found 33"
    );
}
