//! `[defaults]`, templates, and the importers' use of them.

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tocsin_config::{Import, ImportFormat, ImportOptions, JobsFile, Source};

use crate::jobs_file::{load, load_folder, underlined};

fn tables(file: JobsFile) -> Value {
    let table = |spec: &str| serde_json::from_str::<Value>(spec).expect("JSON");
    let jobs = file.jobs.iter();
    jobs.map(|(name, it)| (name.to_string(), table(&it.spec)))
        .collect()
}

#[test]
fn the_nearest_key_wins_and_env_and_params_merge_by_name() {
    let jobs = "
[defaults]
timeout = '1h'
priority = 1
retry = { attempts = 3, backoff = '1m' }
env = { A = 'default', B = 'default', C = 'default' }
params = { day = 1 }

[jobs.full]
extends = 'nightly'
retry = { attempts = 2 }
env.A = 'own'

[jobs.bare]
extends = 'base'
unset = ['retry', 'env.B', 'params']
http.url = 'https://example.org'
";
    let templates = "
[templates.base]
command = 'work'
priority = 2
env = { A = 'base', B = 'base' }

[templates.nightly]
extends = 'base'
schedule = '@daily'
unset = ['timeout', 'env.C']
params.region = 'north'

[jobs.other]
extends = 'base'
";
    let file = load_folder(&[("a.toml", jobs), ("b.toml", templates)]).expect("good files");
    assert!(file.warnings.is_empty(), "{:?}", file.warnings);
    let expected = json!({
        "full": {
            "command": "work", "schedule": "@daily", "priority": 2, "retry": { "attempts": 2 },
            "env": { "A": "own", "B": "base" }, "params": { "region": "north", "day": 1 },
        },
        "bare": { "http": { "url": "https://example.org" }, "priority": 2, "timeout": "1h" },
        "other": { "command": "work", "priority": 2, "env": { "A": "base", "B": "base" } },
    });
    assert_eq!(tables(file), expected);
}

/// Each key that makes sense as a default.
const EVERYTHING: &str = "
[pools]
p = 1
[calendars.c]
[defaults]
background = 'stop'
catch_up = 'all'
catch_up_limit = 5
cwd = '.'
deadline = '1h'
env = { A = '1' }
env_file = 'env'
exit_codes.skip = [3]
first_run = 'now'
holidays.calendar = 'c'
inherit_env = false
jitter = '1s'
lost_after = '1h'
nodes = ['n']
notify_output = true
on_lost = 'rerun'
overlap = 'queue'
params.a = 1
pool = 'p'
priority = 1
retry.attempts = 2
secrets = ['A']
settle = '1s'
shell = 'bash'
source = 's'
stdin = 'text'
timeout = '1m'
user = 'root'
watch = '*.csv'
";

#[test]
fn a_key_that_a_job_cannot_take_is_left_out() {
    let actions = [
        "command = 'x'",
        "command = ['x']\nnotify = []",
        "http.url = 'https://example.org'",
        "javascript.source = '1'",
        "handler = 'h'",
        "noop = true\ncatch_up = 'none'",
        "steps.a.command = 'x'",
    ];
    let times = [
        "",
        "schedule = '@daily'",
        "schedule = 'on new file arrives'",
    ];
    let bodies = actions
        .iter()
        .flat_map(|action| times.map(|time| format!("{action}\n{time}")));
    let beat = "heartbeat.grace = '1m'\nschedule = '@daily'".to_owned();
    let jobs = bodies.chain([beat]).enumerate();
    let jobs: String = jobs
        .map(|(index, body)| format!("[jobs.j{index}]\n{body}\n"))
        .collect();
    let file = load(&(EVERYTHING.to_owned() + &jobs)).expect("a good file");
    assert!(file.warnings.is_empty(), "{:?}", file.warnings);
    let tables = tables(file);
    for (job, has, lacks) in [
        ("j0", "shell", "catch_up"),
        ("j1", "holidays", "settle"),
        ("j2", "settle", "extends"),
        ("j3", "stdin", "shell"),
        ("j7", "retry", "env"),
        ("j10", "env", "user"),
        ("j16", "jitter", "catch_up_limit"),
        ("j19", "user", "exit_codes"),
        ("j21", "holidays", "retry"),
    ] {
        assert!(
            tables[job].get(has).is_some() && tables[job].get(lacks).is_none(),
            "{}",
            tables[job]
        );
    }
    let own = "[defaults]\nenv.A = '1'\n[jobs.a]\nnoop = true\nenv.B = '2'";
    assert_eq!(underlined(own), ["env"]);
}

#[test]
fn an_inherited_fault_is_reported_once_where_it_was_written() {
    let jobs: String = (0..300)
        .map(|it| format!("[jobs.j{it}]\nextends = 't'\nenv.OWN = '1'\n"))
        .collect();
    let templates = "[templates.t]\ncommand = 'x'\nschedule = '0 25 * * *'\ntimout = '1m'\n\
        pool = 'none'\nenv = { A = '${1}' }\n[templates.unused]\njitter = 5";
    let found = load_folder(&[("a.toml", &jobs), ("b.toml", templates)]).expect_err("errors");
    let marked = found
        .iter()
        .map(|it| &templates[it.span().expect("a place")]);
    assert_eq!(
        Vec::from_iter(marked),
        ["25", "timout", "'none'", "${1}", "5"]
    );
    assert!(found.iter().all(|it| it.render(false).contains("b.toml")));
    assert!(
        found[0]
            .help()
            .is_some_and(|it| it.contains("job `j0` inherits this"))
    );
}

#[test]
fn a_faulty_direction_is_located() {
    let job = "[jobs.a]\nnoop = true\n";
    for (text, marked) in [
        ("[jobs.a]\nextends = 'none'".to_owned(), vec!["'none'"]),
        (format!("{job}extends = ['t']"), vec!["['t']"]),
        (
            format!("{job}unset = ['retri', 'keep.runs']"),
            vec!["'retri'", "'keep.runs'"],
        ),
        (
            format!("{job}extends = 't'\n[templates.t]\nextends = 'u'"),
            vec!["'u'"],
        ),
        (
            format!("{job}extends = 't'\n[templates]\nt.extends = 'u'\nu.extends = 't'"),
            vec!["'u'", "'t'"],
        ),
        (
            format!("{job}[defaults]\nextends = 't'\nrenamed_from = 'b'"),
            vec!["extends", "renamed_from"],
        ),
        (
            format!("defaults = 1\ntemplates.t = 2\n{job}"),
            vec!["1", "2"],
        ),
    ] {
        assert_eq!(underlined(&text), marked, "{text}");
    }
    let idle = load(&format!("{job}unset = ['retry']")).expect("a good file");
    assert_eq!(idle.warnings[0].message(), "the job inherits no `retry`");
    let twice = load_folder(&[("a.toml", "[templates.t]"), ("b.toml", "[templates.t]")]);
    assert!(
        twice.expect_err("an error")[0]
            .message()
            .contains("also defined in")
    );
}

#[test]
fn a_default_after_spares_the_job_that_it_names_and_is_checked_once() {
    let text = "[defaults]\nafter = ['load']\nnoop = true\n[jobs]\nload.schedule = '@daily'\na = {}\nb = {}";
    let tables = tables(load(text).expect("a good file"));
    assert_eq!(tables["load"].get("after"), None);
    assert_eq!(tables["a"]["after"], json!(["load"]));
    assert_eq!(underlined(&text.replace("'load'", "'laod'")), ["'laod'"]);
}

#[test]
fn what_jobs_inherit_is_limited() {
    let jobs: String = (0..100)
        .map(|it| format!("[jobs.j{it}]\nnoop = true\n"))
        .collect();
    let found = load(&format!(
        "[defaults]\nstdin = '{}'\n{jobs}",
        "x".repeat(1 << 20)
    ));
    let found = found.expect_err("an error");
    assert!(found.len() == 1 && found[0].message().contains("limit of 64 MiB"));
}

#[test]
fn an_import_is_shorter_and_means_the_same() {
    let variables = [
        "",
        "",
        "",
        "",
        "A=1\n",
        "A=2\n",
        "SHELL=/bin/bash\n",
        "MAILTO=a@example.org\n",
        "MAILTO=\n",
        "RANDOM_DELAY=5\n",
        "CRON_TZ=Asia/Tokyo\n",
    ];
    let lines = [
        "@daily root a",
        "@reboot root b",
        "0 1 * * * nobody -s c%in",
        "5 * * * * root [ -f x ] && d",
    ];
    let now = "2026-03-02T00:00Z".parse().expect("an instant");
    let (mut has_templates, mut has_defaults) = (false, false);
    for seed in 0..60 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let line = |it| {
            format!(
                "{}{}{it}\n",
                variables[rng.usize(..variables.len())],
                lines[rng.usize(..lines.len())]
            )
        };
        let crontab: String = (0..=seed % 30).map(line).collect();
        let mut options = ImportOptions::new(TimeZone::UTC, now);
        options.system = true;
        let mut import = Import::new(options);
        let source = Source::from_reader("tab", crontab.as_bytes()).expect("a text");
        (import.add(ImportFormat::Crontab, &source, None)).expect("a crontab");
        let (text, jobs) = (import.to_toml(), import.jobs());
        assert_eq!(tables(load(&text).expect(&text)), json!(jobs), "{text}");
        let keys: usize = jobs
            .values()
            .filter_map(Value::as_object)
            .map(|it| it.len())
            .sum();
        let written = text.lines().filter(|it| it.contains(" = ")).count();
        assert!(jobs.len() < 10 || written * 4 < keys * 3, "{text}");
        has_templates |= text.contains("extends = ");
        has_defaults |= text.contains("[defaults]");
    }
    assert!(has_templates && has_defaults);
}
