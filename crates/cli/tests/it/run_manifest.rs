//! `tocsin run --manifest`, and the examples that use it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::process::Running;
use crate::support::{as_saved, command, finish};

fn example(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../examples")
        .join(path)
}

/// `tocsin run --manifest FILE ARGS` in `folder`, where the file holds `content`.
fn with_manifest(folder: &TempDir, content: impl AsRef<[u8]>, args: &[&str]) -> Command {
    fs::write(folder.path().join("manifest"), content).expect("the manifest is written");
    let mut run = command(&["run", "--manifest", "manifest"]);
    run.args(args).current_dir(folder);
    run
}

/// A zone in which it is now between 12:00 and 13:00.
fn midday_zone() -> String {
    format!(
        "<LOC>{}",
        TimeZone::UTC.to_datetime(Timestamp::now()).hour() - 12
    )
}

#[test]
fn the_air_quality_example_polls_at_once() {
    let mut run = command(&["run", "--manifest"]);
    run.arg(example("air-quality/manifest.json5"))
        .arg("--")
        .arg(example("air-quality/poll.sh"));
    let running = Running::start(&mut run);
    running.shows("hillside   PM10   9.8  PM2.5   5.1\n");
    running.signal(Signal::INT);
    assert_eq!(
        running
            .wait()
            .exits(0)
            .says("Every 5 minutes")
            .stdout
            .lines()
            .count(),
        3
    );
}

#[test]
fn the_air_quality_example_outlasts_a_feed_that_is_down() {
    let folder = TempDir::new().unwrap();
    let manifest = fs::read_to_string(example("air-quality/manifest.json5")).unwrap();
    let quick = manifest
        .replace("\"5m\"", "\"200ms\"")
        .replace("\"15s\"", "\"10ms\"");
    fs::copy(
        example("air-quality/poll.sh"),
        folder.path().join("poll.sh"),
    )
    .unwrap();

    let running = Running::start(&mut with_manifest(&folder, quick, &["--", "sh", "poll.sh"]));
    running.shows("attempt 3 of sh-1 failed");
    fs::copy(
        example("air-quality/feed.csv"),
        folder.path().join("feed.csv"),
    )
    .unwrap();
    running.shows("old-town");
    running.signal(Signal::INT);
    running.wait().exits(0).says("giving up");
}

#[test]
fn the_oddjob_example_runs_an_open_window_at_once_and_retries_inside_it() {
    let folder = TempDir::new().unwrap();
    let document = fs::read_to_string(example("oddjob/report.xml")).unwrap();
    // No zone makes every moment of a weekend a working day.
    let quick = document
        .replace("\"fri\"", "\"sun\"")
        .replace("\"00:15\"", "\"00:00:00.100\"");
    let script = "echo $TOCSIN_JOB $TOCSIN_SCHEDULED_AT; [ $TOCSIN_ATTEMPT = 3 ]";
    let zone = midday_zone();
    for saved in as_saved(&quick) {
        let mut run = with_manifest(&folder, saved, &["--repeat", "1", "--", "sh", "-c", script]);
        let done = finish(run.env("TZ", &zone)).exits(0);
        let lines: Vec<_> = done.stdout.lines().collect();
        assert_eq!(lines, [lines[0]; 3]);
        let scheduled: Timestamp = lines[0].strip_prefix("report ").unwrap().parse().unwrap();
        assert_eq!(
            TimeZone::posix(&zone)
                .unwrap()
                .to_datetime(scheduled)
                .time()
                .to_string(),
            "10:00:00"
        );
    }
}

#[test]
fn the_oddjob_example_starts_as_it_stands() {
    let mut run = command(&["run", "--first-run", "now", "--repeat", "1", "--manifest"]);
    run.arg(example("oddjob/report.xml"))
        .args(["--", "echo", "report"]);
    assert_eq!(finish(&mut run).exits(0).says("10:00").stdout, "report\n");
}

#[test]
fn an_oddjob_timer_brings_its_own_job_and_goes_on_after_a_failure_unless_it_halts() {
    let folder = TempDir::new().unwrap();
    for (attribute, runs) in [("", 3), ("haltOnFailure=\"true\"", 1)] {
        let document = format!(
            r#"<scheduling:timer {attribute}>
                 <schedule><schedules:count count="3"><refinement><schedules:interval interval="00:00:00.500"/></refinement></schedules:count></schedule>
                 <job><exec>sh -c "echo ran; false"</exec></job>
               </scheduling:timer>"#
        );
        let done = finish(&mut with_manifest(&folder, document, &[])).exits(1);
        assert_eq!(done.stdout, "ran\n".repeat(runs));
    }
}

#[test]
fn a_manifest_sets_the_bounds_and_failure_policy_however_it_was_saved() {
    let folder = TempDir::new().unwrap();
    let manifest = "{\n// twice\nonFailure: 'continue',\nschedule: {mode: 'every', value: '10ms', repeat: 2, jiter: '1s',\nretry: {maxAttempts: 2, backoff: '1ms'}}}\n";
    for saved in as_saved(manifest) {
        let mut run = with_manifest(
            &folder,
            saved,
            &["--", "sh", "-c", "echo $TOCSIN_ATTEMPT; false"],
        );
        assert_eq!(
            finish(&mut run).exits(1).says("`jitter`").stdout,
            "1\n2\n1\n2\n"
        );
    }
}

#[test]
fn a_manifest_without_a_schedule_runs_once() {
    let folder = TempDir::new().unwrap();
    assert_eq!(
        finish(&mut with_manifest(&folder, "{}", &["--", "echo", "ran"]))
            .exits(0)
            .stdout,
        "ran\n"
    );
    finish(&mut with_manifest(&folder, "{}", &["--", "false"])).exits(1);
}

#[test]
fn every_schedule_and_failure_flag_conflicts_with_a_cassiopeia_manifest() {
    let folder = TempDir::new().unwrap();
    let flags = "--every=1s --cron=@daily --at=06:00 --schedule=@daily --repeat=1 --schedule-duration=1s --jitter=1s \
        --retry=2 --on-failure=ignore --first-run=now";
    for flag in flags.split(' ') {
        finish(&mut with_manifest(&folder, "{}", &[flag, "--", "true"]))
            .exits(2)
            .says("cannot be used with");
    }
}

#[test]
fn without_a_command_each_attempt_calls_cassiopeia_on_a_private_copy() {
    let folder = TempDir::new().unwrap();
    let manifest = "{inputs: [{source: '${FEED}'}], onFailure: 'ignore', schedule: {mode: 'every', value: '10ms', repeat: 2}}";
    let mut run = with_manifest(&folder, manifest, &[]);
    run.env("PATH", folder.path()).env("FEED", "expanded");
    finish(&mut run)
        .exits(2)
        .says("`cassiopeia`, which is not on the path");

    let stand_in = folder.path().join("cassiopeia");
    let script = "#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$1 $2\"; ls -l \"$3\" | cut -c1-10; cat \"$3\"; echo \"$3\" > copy\n";
    fs::write(&stand_in, script).unwrap();
    fs::set_permissions(&stand_in, fs::Permissions::from_mode(0o755)).unwrap();
    let done = finish(&mut run).exits(0).prints("'${FEED}'");
    assert_eq!(
        done.stdout.matches("map --manifest\n-rw-------\n").count(),
        2
    );
    assert!(!done.stdout.contains("schedule") && !done.stdout.contains("onFailure"));
    let copy = fs::read_to_string(folder.path().join("copy")).unwrap();
    assert!(!Path::new(copy.trim()).exists());
}

#[test]
fn a_faulty_oddjob_file_gets_a_located_error() {
    let folder = TempDir::new().unwrap();
    let document = fs::read_to_string(example("oddjob/report.xml")).unwrap();
    let timer = &document[document.find("<ojschedule").unwrap()..];
    for (faulty, expected) in [
        (document.replace("</schedule>", "<schedule>"), "manifest:"),
        (
            format!("<scheduler><schedules>{timer}{timer}</schedules></scheduler>"),
            "this is a second",
        ),
        ("<time on=\"10:00\"/>".to_owned(), "--schedule"),
    ] {
        finish(&mut with_manifest(&folder, faulty, &["--", "true"]))
            .exits(2)
            .says(expected);
    }
    finish(&mut with_manifest(&folder, &document, &[]))
        .exits(2)
        .says("after `--`");
}

#[test]
fn an_oddjob_execs_environment_holds_no_references() {
    let document = r#"<scheduling:timer>
        <schedule><schedules:count count="1"><refinement><schedules:interval interval="00:00:00.500"/></refinement></schedules:count></schedule>
        <job><exec command="printenv TEXT"><environment><value key="TEXT" value="VALUE"/></environment></exec></job>
      </scheduling:timer>"#;
    let folder = TempDir::new().unwrap();
    let done = finish(&mut with_manifest(
        &folder,
        document.replace("VALUE", "$${HOME}"),
        &[],
    ))
    .exits(0);
    assert_eq!(done.stdout, "${HOME}\n");
}
