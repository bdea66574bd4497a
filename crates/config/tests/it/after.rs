//! `after` in jobs files.

use tocsin_engine::{Job, Match};

use crate::jobs_file::{load, load_folder, underlined};

fn job(text: &str, name: &str) -> Job {
    let file = load(text).expect("a good file");
    Job::clone(&file.jobs[&name.parse().expect("a name")].job)
}

fn said(text: &str) -> Vec<String> {
    let found = load(text).expect_err("errors");
    let words =
        (found.iter()).map(|it| format!("{}; {}", it.message(), it.help().unwrap_or_default()));
    words.collect()
}

#[test]
fn an_entry_is_a_name_or_a_table() {
    let text = "jobs.a.noop = true\njobs.b.noop = true\n\
        jobs.c = { after = ['a', { job = 'b', match = 'latest', wait = '2h' }], noop = true }";
    let after = job(text, "c").after;
    let read = after
        .iter()
        .map(|it| (it.job.as_str(), it.rule, it.wait.map(|it| it.as_secs())));
    let expected = [
        ("a", Match::SincePrevious, None),
        ("b", Match::Latest, Some(7200)),
    ];
    assert_eq!(Vec::from_iter(read), expected);
}

#[test]
fn each_mistake_is_located() {
    for (keys, place) in [
        ("after = 'load'", "'load'"),
        ("after = [3]", "3"),
        ("after = ['lode']", "'lode'"),
        ("after = ['load', { job = 'lode' }]", "'lode'"),
        ("after = ['report']", "'report'"),
        ("after = ['load', \"load\"]", "\"load\""),
        ("after = [{ wait = '1h' }]", "{ wait = '1h' }"),
        ("after = [{ job = 'load', match = 'last' }]", "'last'"),
        ("after = [{ job = 'load', wait = '0s' }]", "'0s'"),
        ("after = ['load']\nschedule = '@reboot'", "after"),
    ] {
        let text = format!("[jobs.load]\nnoop = true\n[jobs.report]\nnoop = true\n{keys}");
        assert_eq!(underlined(&text), [place], "{keys}");
    }
}

#[test]
fn an_unknown_name_gets_a_suggestion_and_a_faulty_job_is_not_unknown() {
    let report = "jobs.report = { after = ['lode'], noop = true }\n";
    let help = |other: &str| said(&format!("{report}{other}"));
    assert_eq!(
        help("jobs.load.noop = true"),
        ["unknown job `lode`; did you mean `load`?"]
    );
    assert_eq!(
        help("jobs.fetch = { renamed_from = 'lode', noop = true }"),
        ["unknown job `lode`; it is now called `fetch`"]
    );
    assert_eq!(help("jobs.lode = { noop = true, timeout = 3 }").len(), 1);
}

#[test]
fn a_loop_across_files_is_named_once() {
    let job = |name, after| format!("[jobs.{name}]\nnoop = true\nafter = ['{after}']\n");
    let (first, second) = (
        job("a", "b") + &job("b", "c"),
        job("c", "a") + &job("d", "c"),
    );
    let found = load_folder(&[("1.toml", &first), ("2.toml", &second)]).unwrap_err();
    assert_eq!(found.len(), 1);
    let message = "these jobs wait for each other in a loop: `c` → `a` → `b` → `c`";
    assert_eq!(found[0].message(), message);
    assert_eq!(&second[found[0].span().unwrap()], "'a'");
}

#[test]
fn a_long_chain_takes_the_timed_schedule_and_the_narrowest_bounds() {
    let links = (1..=5000).map(|n| format!("[jobs.j{n}]\nnoop = true\nafter = ['j{}']\n", n - 1));
    let text = String::from_iter(links)
        + "start = '2026-04-01'\n\
        [jobs.j0]\nnoop = true\nschedule = ['@reboot', '0 5 * * *']\nstart = '2026-03-09'\nuntil = '2026-12-31'";
    let last = job(&text, "j5000");
    assert_eq!(last.schedule.as_ref().unwrap().text(), "0 5 * * *");
    let dates = [last.start, last.until].map(|it| it.unwrap().to_string()[..10].to_owned());
    assert_eq!(dates, ["2026-04-01", "2026-12-31"]);
}
