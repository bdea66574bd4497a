//! `next`, `prev`, `explain` and `check`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Finished, as_saved, command, finish, tocsin};

const OFFICE_HOURS: &str = r#"<dayofweek from="mon" to="fri">
  <time from="10:00" to="17:00"/>
</dayofweek>
"#;

/// Runs `tocsin COMMAND SCHEDULE FLAGS`, with `flags` split at spaces.
fn inspect(name: &str, schedule: &str, flags: &str) -> Finished {
    let args: Vec<_> = [name, schedule]
        .into_iter()
        .chain(flags.split_whitespace())
        .collect();
    tocsin(&args)
}

fn starts(finished: Finished) -> Vec<Value> {
    let list = finished.exits(0).json();
    let list = list.as_array().expect("a list");
    list.iter().map(|each| each["start"].clone()).collect()
}

#[test]
fn next_lists_points_as_json() {
    let listed = inspect(
        "next",
        "0 9 * * 1-5",
        "--after 2026-03-06T09:00:00Z -n 2 --json",
    );
    let expected = json!([
        {"start": "2026-03-09T09:00:00Z", "end": "2026-03-09T09:00:00Z"},
        {"start": "2026-03-10T09:00:00Z", "end": "2026-03-10T09:00:00Z"},
    ]);
    assert_eq!(listed.exits(0).json(), expected);
}

#[test]
fn an_open_window_comes_first() {
    let listed = inspect("next", OFFICE_HOURS, "--after 2026-03-03T12:00 -n 1 --json").exits(0);
    let expected = json!([{"start": "2026-03-03T10:00:00Z", "end": "2026-03-03T17:00:00Z"}]);
    assert_eq!(listed.json(), expected);
    inspect("next", OFFICE_HOURS, "--after 2026-03-03T12:00")
        .prints("Tue 2026-03-03 10:00:00 UTC  until Tue 2026-03-03 17:00:00 UTC");
}

#[test]
fn a_schedule_with_nothing_to_come_gives_an_empty_list() {
    for (schedule, note) in [
        ("0 0 30 2 *", "no later occurrences"),
        ("on 2018/08/01 @08:00", "no later occurrences"),
        ("on new file arrives", "waits for events"),
    ] {
        assert_eq!(inspect("next", schedule, "--json").exits(0).stdout, "[]\n");
        assert_eq!(inspect("next", schedule, "").exits(0).says(note).stdout, "");
    }
}

#[test]
fn people_see_local_time_the_distance_and_clock_changes() {
    let flags = "--tz America/New_York --after 2025-03-08 -n 2";
    let listed = inspect("next", "30 2 * * *", flags).exits(0);
    let lines: Vec<_> = listed.stdout.lines().collect();
    assert!(
        lines[0].starts_with("Sat 2025-03-08 02:30:00 EST  "),
        "{lines:?}"
    );
    assert!(lines[0].ends_with(" ago"), "{lines:?}");
    assert!(
        lines[1].starts_with("Sun 2025-03-09 03:30:00 EDT  "),
        "{lines:?}"
    );
    assert!(lines[1].contains("clock change"), "{lines:?}");

    inspect("next", "for Asia/Tokyo on 9000/01/01 @09:00", "")
        .prints("Wed 9000-01-01 09:00:00 JST  (Wed 9000-01-01 00:00:00 UTC)  in ");
}

#[test]
fn clock_change_rules_can_be_overridden() {
    let new_york = |schedule, flags: &str| {
        starts(inspect(
            "next",
            schedule,
            &format!("--tz America/New_York --json {flags}"),
        ))
    };
    assert_eq!(
        new_york("30 2 * * *", "--after 2026-03-08 -n 1 --dst-gap jump"),
        ["2026-03-08T07:00:00Z"]
    );
    assert_eq!(
        new_york("30 1 * * *", "--after 2026-11-01 -n 2 --dst-fold both"),
        ["2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z"]
    );
}

#[test]
fn the_zone_comes_from_the_text_then_the_flag_then_the_host() {
    for (schedule, flags, first) in [
        ("0 0 9 * * *", "", "2026-01-02T00:00:00Z"),
        ("0 0 9 * * *", "--tz Europe/Berlin", "2026-01-01T08:00:00Z"),
        (
            "0 0 9 * * *",
            "--dialect cassiopeia",
            "2026-01-01T09:00:00Z",
        ),
        (
            "0 0 9 * * *",
            "--dialect cassiopeia --tz Europe/Berlin",
            "2026-01-01T08:00:00Z",
        ),
        (
            "for America/Chicago Su-Sa @09:00",
            "--tz Europe/Berlin",
            "2026-01-01T15:00:00Z",
        ),
    ] {
        let mut next = command(&[
            "next",
            schedule,
            "--after=2026-01-01T00:00:00Z",
            "-n1",
            "--json",
        ]);
        next.args(flags.split_whitespace()).env("TZ", "Asia/Tokyo");
        assert_eq!(starts(finish(&mut next)), [first], "{schedule} {flags}");
    }
}

#[test]
fn a_mistyped_host_zone_is_an_error_unless_the_flag_replaces_it() {
    let with_tz = |tz, args: &[&str]| finish(command(args).env("TZ", tz));
    with_tz("Europe/Londn", &["next", "@daily"])
        .exits(2)
        .says("TZ:1:1")
        .says("Europe/London");
    with_tz("Europe/Londn", &["next", "@daily", "--tz", "UTC"]).exits(0);
    with_tz("EST5EDT,M3.2.0,M11.1.0", &["explain", "@daily"])
        .exits(0)
        .prints("EST5EDT,M3.2.0,M11.1.0");
}

#[test]
fn prev_lists_the_latest_first_and_refuses_an_interval() {
    let listed = inspect("prev", "0 0 L * *", "--before 2024-03-31 -n 2 --json");
    assert_eq!(
        starts(listed),
        ["2024-02-29T00:00:00Z", "2024-01-31T00:00:00Z"]
    );
    inspect("prev", "every 5m", "").exits(2).says("^^^");
}

#[test]
fn explain_names_the_dialect_and_the_zone() {
    let explained = inspect("explain", "0 0 9 * * 1-5 *", "--json")
        .exits(0)
        .json();
    assert_eq!(explained["schedule"], "0 0 9 * * 1-5 *");
    assert_eq!(explained["dialect"], "cassiopeia");
    assert_eq!(explained["timezone"], "UTC");
    assert_eq!(
        explained["warnings"][0]["span"],
        json!({"start": 10, "end": 13})
    );

    let mut shown = inspect("explain", "0 0 9 * * 1-5 *", "")
        .exits(0)
        .prints("Thursday");
    for key in ["description", "dialect", "timezone", "clock_changes"] {
        shown = shown.prints(explained[key].as_str().unwrap());
    }
    shown.prints("warning: ");
}

#[test]
fn check_fails_on_errors_and_not_on_warnings() {
    inspect("check", "0 9 * * 1-5", "").exits(0).prints("ok: ");
    inspect("check", "on new file arrives", "").exits(0);
    inspect("check", "on Fr-Mo @09:00", "")
        .exits(0)
        .says("warning: ");
    for schedule in ["0 0 30 2 *", "on 2018/08/01 @08:00", "61 * * * *", ""] {
        assert_eq!(
            inspect("check", schedule, "")
                .exits(1)
                .says("error: ")
                .says("^")
                .stdout,
            ""
        );
    }

    let report = inspect("check", "0 25 * * *", "--json").exits(1).json();
    assert_eq!(report["ok"], false);
    assert_eq!(report["diagnostics"][0]["severity"], "error");
    assert_eq!(report["diagnostics"][0]["column"], 3);
    let report = inspect("check", "@daily", "--json").exits(0).json();
    assert_eq!(report, json!({"ok": true, "diagnostics": []}));
}

#[test]
fn bad_input_is_underlined_and_exits_2() {
    for name in ["next", "prev", "explain"] {
        let refused = inspect(name, "0 25 * * *", "--json").exits(2);
        assert_eq!(refused.says("1 | 0 25 * * *\n  |   ^^").stdout, "");
    }
    inspect("next", "@daily", "--after soon")
        .exits(2)
        .says("--after:1:1")
        .says("^^^^");
    inspect("check", "@daily", "--tz Asia/Tokio")
        .exits(2)
        .says("Asia/Tokyo");
    inspect("next", "@daily", "--dialect chron")
        .exits(2)
        .says("cron");
    inspect("next", "0", "9 * * *").exits(2).says("in quotes");
    inspect("next", "@daily", "--file also")
        .exits(2)
        .says("cannot be used with");
    tocsin(&["check"]).exits(2).says("SCHEDULE");
}

#[test]
fn files_read_alike_however_they_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("schedule");
    let manifest = "// daily\n{\n  schedule: { mode: 'at', value: ['10:00'] },\n}\n";
    for text in ["0 10 * * *\n", "on Mo-Fr @10:00\n", OFFICE_HOURS, manifest] {
        for bytes in as_saved(text) {
            fs::write(&path, bytes).unwrap();
            let next = || command(&["next", "--after=2026-03-03", "-n1", "--json", "--file"]);
            let named = finish(next().arg(&path));
            let piped = finish(next().arg("-").stdin(File::open(&path).unwrap()));
            assert_eq!(starts(named), ["2026-03-03T10:00:00Z"], "{text}");
            assert_eq!(starts(piped), ["2026-03-03T10:00:00Z"], "{text}");
        }
    }
}

#[test]
fn a_faulty_file_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("job");
    let check = || finish(command(&["check", "--file"]).arg(&path));
    check().exits(2).says("cannot read");
    fs::write(&path, b"0 9 * * \xe9").unwrap();
    check().exits(2).says("job:1:9").says("not valid UTF-8");
    fs::write(
        &path,
        "{schedule: {\n  mode: 'cron', value: '0 0 0 30 2 *'}}",
    )
    .unwrap();
    check().exits(1).says("job:2:");
    fs::write(&path, "0,".repeat(200_000)).unwrap();
    assert!(check().exits(1).says("256 KiB").stderr.len() < 2000);
}

#[test]
fn an_endless_list_streams_and_a_closed_pipe_is_no_error() {
    for format in [&["--json"][..], &[]] {
        let mut next = command(&["next", "* * * * * *", "-n", "1000000000000"]);
        next.args(format)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = next.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(lines.take(3000).count(), 3000);
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    finish(command(&["next", "@daily"]).stdout(full))
        .exits(1)
        .says("cannot write");
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    let coloured = |settings: &[&str]| {
        let mut next = command(&["next", "0 0 9 * * 1 *"]);
        let shown = finish(next.envs(settings.iter().map(|name| (name, "1"))));
        [shown.stdout, shown.stderr].map(|text| text.contains('\x1b'))
    };
    assert_eq!(coloured(&[]), [false; 2]);
    assert_eq!(coloured(&["CLICOLOR_FORCE"]), [true; 2]);
    assert_eq!(coloured(&["CLICOLOR_FORCE", "NO_COLOR"]), [false; 2]);
}

#[test]
fn each_command_has_help_with_examples() {
    for name in ["next", "prev", "explain", "check"] {
        tocsin(&["--help"]).exits(0).prints(name);
        tocsin(&[name, "--help"])
            .exits(0)
            .prints(&format!("Examples:\n  tocsin {name} "));
    }
}
