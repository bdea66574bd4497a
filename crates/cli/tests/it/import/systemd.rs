//! `tocsin import systemd`.

mod runs;
mod search;
mod settings;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{import_files, story};
use crate::support::{Finished, as_saved, command, finish};

const DAILY: &str = "[Timer]\nOnCalendar=daily\n";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const SERVICE: &str = "[Service]\nExecStart=/bin/true\n";

fn tree(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        fs::write(path, content).expect("a written file");
    }
    folder
}

/// Writes all the files, and imports those that are `given`.
fn import(files: &[(&str, &str)], given: &[&str]) -> Finished {
    import_in(&tree(files), given)
}

/// `folder` is the user's home too.
fn import_in(folder: &TempDir, given: &[&str]) -> Finished {
    finish(
        command(&["import", "systemd", "--json"])
            .args(given)
            .env("HOME", folder.path())
            .current_dir(folder),
    )
}

fn pair(timer: &str, service: &str) -> Finished {
    import(&[("a.timer", timer), ("a.service", service)], &["a.timer"])
}

fn job(done: &Finished) -> Value {
    done.json()["jobs"]["a"].clone()
}

#[test]
fn what_a_service_leaves_running_is_treated_as_systemd_would() {
    for (setting, rule) in [
        ("KillMode=mixed", "stop"),
        ("KillMode=process", "keep"),
        ("Type=forking", "wait"),
    ] {
        let done = pair(DAILY, &format!("{SERVICE}{setting}\n")).exits(0);
        assert_eq!(job(&done)["background"], rule);
    }
}

#[test]
fn a_timer_and_its_service_make_one_job_however_they_were_saved() {
    let timer = "[Timer]\nOnBootSec=5\nOnCalendar=\nOnCalendar=Mon 06:00\nOnCalendar=Tue \\\n# why\n 07:00\nPersistent=yes\n";
    let service = "[Unit]\nDescription=Café %p\n[Service]\nType=oneshot\nUser=root\nWorkingDirectory=/tmp\n\
        Environment=\"A=1 2\" B=${x}\nTimeoutStartSec=1.5min\nExecStart=/bin/echo 'a b' c\\x21 100%%\n";
    let expected = json!({
        "description": "Café a", "schedule": ["Mon 06:00", "Tue   07:00"], "dialect": "systemd",
        "overlap": "queue", "catch_up": "latest", "user": "root", "cwd": "/tmp", "timeout": "1m 30s",
        "background": "stop",
        "env": { "A": "1 2", "B": "$${x}", "PATH": PATH },
        "inherit_env": false, "command": ["/bin/echo", "a b", "c!", "100%"],
    });
    for (timer, service) in as_saved(timer).iter().zip(as_saved(service)) {
        let files = [("a.service", &service[..]), ("a.timer", &timer[..])];
        assert_eq!(
            job(&import_files(&files, &["systemd", "--json"]).exits(0)),
            expected
        );
    }
    let files = [
        ("a.timer", timer.as_bytes()),
        ("a.service", SERVICE.as_bytes()),
    ];
    let done = import_files(&files, &["systemd", "--tz", "UTC"]).exits(0);
    let runs = story(&done, "--from @01T00:00Z --to @05T00:00Z");
    assert_eq!(runs, ["02T06:00: 02T06:00", "03T07:00: 03T07:00"]);
}

#[test]
fn several_lines_run_in_order_with_systemd_s_arguments() {
    let service = r#"[Service]
Type=oneshot
ExecStopPost=printf <%%s> end
ExecStart=printf <%%s> $TWO ${TWO}! a$TWO $$x "it's" \; * ; :printf <%%s> ${TWO}
ExecStart=false
ExecStart=printf never
ExecStartPre=-false
"#;
    let job = job(&pair(DAILY, service).exits(0));
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", job["command"].as_str().expect("a shell line")]);
    let done = finish(shell.env("TWO", "1 *")).exits(1);
    assert_eq!(
        done.stdout,
        "<1><*><1 *!><a$TWO><$x><it's><;><*><${TWO}><end>"
    );
}

#[test]
fn templates_take_an_instance_and_drop_ins_override() {
    let files = [
        ("a@.timer", "[Timer]\nOnCalendar=daily\nUnit=b@.service\n"),
        (
            "a@.timer.d/late.conf",
            "[Timer]\nOnCalendar=\nOnCalendar=23:00\n",
        ),
        (
            "lib/b@.service",
            "[Service]\nExecStart=/bin/echo %i %I %n\n",
        ),
    ];
    let done = import(&files, &["lib/b@.service", "a@x-y.timer"]).exits(0);
    let instance = &done.json()["jobs"]["a-x-y"];
    assert_eq!(
        instance["command"],
        json!(["/bin/echo", "x-y", "x/y", "b@x-y.service"])
    );
    assert_eq!(instance["schedule"], "23:00");
    let bare = import(&files, &["lib/b@.service", "a@.timer"])
        .exits(0)
        .says("template");
    assert_eq!(job(&bare)["enabled"], false);
}

#[test]
fn an_interval_is_enabled_only_if_a_boot_sets_it_going() {
    for (lines, reason) in [
        ("OnBootSec=15min", "delays a run"),
        ("OnUnitActiveSec=1h", "never fires until"),
        ("OnUnitInactiveSec=1h", "never fires until"),
    ] {
        let done = pair(&format!("[Timer]\n{lines}\n"), SERVICE).exits(0);
        let job = job(&done.says(reason));
        assert_eq!(job["enabled"], false, "{lines}");
        assert_eq!(job["command"], json!(["/bin/true"]));
    }
    let timer = "[Timer]\nOnBootSec=15min\nOnUnitActiveSec=2 h\nRandomizedDelaySec=90\n";
    let job = job(&pair(timer, SERVICE)
        .exits(0)
        .says("`OnBootSec=` sets the interval going"));
    assert_eq!(job["enabled"], Value::Null);
    let found = ["schedule", "first_run", "jitter"].map(|key| job[key].clone());
    assert_eq!(found, ["every 2h", "now", "1m 30s"]);
}

#[test]
fn losses_and_bad_lines_are_located() {
    let timer = "[Timer]\nOnCalendar=25:00\nOnCalendar=daily\nstray\n";
    let service = format!("{SERVICE}PrivateTmp=yes\nIOWeight=5\nUser=1000\n");
    let done = (pair(timer, &service).exits(1))
        .says("a.timer:2:")
        .says("a.timer:4:")
        .says("`User=` is a number")
        .says("a.service:3:")
        .says("without this sandbox setting")
        .says("`IOWeight=` is not carried over");
    assert_eq!(job(&done)["schedule"], "daily");
    assert_eq!(job(&done)["enabled"], false);

    let broken = pair(DAILY, &format!("{SERVICE}ExecStartPre=echo 'x\n")).exits(1);
    assert_eq!(job(&broken.says("a.service:3:"))["enabled"], false);
    let alone = import(&[("a.timer", DAILY)], &["a.timer"]).exits(0);
    assert_eq!(job(&alone.says("`a.service` is neither"))["enabled"], false);
    import(&[("a.service", SERVICE)], &["a.service"])
        .exits(1)
        .says("no timer");
    assert_eq!(job(&pair("[Timer]\n", SERVICE).exits(1)), Value::Null);
    pair("{}", SERVICE).exits(2).says("found neither");
}

#[test]
fn a_carriage_return_alone_ends_a_line() {
    let service = "# Echoes.\r[Service]\rExecStart=/bin/echo \\\ra\r";
    let done = pair(&DAILY.replace('\n', "\r"), service).exits(0);
    assert_eq!(job(&done)["command"], json!(["/bin/echo", "a"]));
}

#[test]
fn an_instant_may_name_a_zone() {
    let timer = b"[Timer]\nOnCalendar=@1900000000 UTC\n";
    let service = b"[Service]\nExecStart=/bin/true\n";
    let imported =
        import_files(&[("a.timer", timer), ("a.service", service)], &["systemd"]).exits(0);
    let runs = story(&imported, "--from 2030-03-01 --to 2030-04-01");
    assert_eq!(runs, ["17T17:46: 17T17:46"]);
}
