//! Recurring maintenance in jobs files.

use crate::jobs_file::{load, load_folder, underlined};

const JOB: &str = "[jobs.load]\nnoop = true\ntags = ['DB']\n";
const TIMES: &str = "schedule = '0 2 * * SUN'\nduration = '2h'\n";

#[test]
fn a_window_has_its_files_zone_and_may_cover_another_files_jobs() {
    let own = format!(
        "timezone = 'Asia/Tokyo'\n[maintenance.weekly]\n{TIMES}tags = ['db']\njobs = ['load']"
    );
    let file = load_folder(&[("a.toml", &own), ("b.toml", JOB)]).expect("a good folder");
    let recurrence = file.maintenance["weekly"]
        .recurrence
        .as_ref()
        .expect("a series");
    assert_eq!(recurrence.schedule.zone().iana_name(), Some("Asia/Tokyo"));
    let twice = load_folder(&[("a.toml", &own), ("b.toml", &format!("{own}\n{JOB}"))]);
    assert!(twice.is_err());
}

#[test]
fn each_mistake_is_located() {
    for (name, keys, place) in [
        ("m", format!("{TIMES}jobs = ['load', 'lode']"), "'lode'"),
        ("m", format!("{TIMES}tags = ['web']"), "'web'"),
        ("m", format!("{TIMES}all = true\ntags = ['db']"), "true"),
        ("m", format!("{TIMES}all = true\nrule = 'drop'"), "'drop'"),
        (
            "m",
            "schedule = '@reboot'\nduration = '2h'\nall = true".into(),
            "'@reboot'",
        ),
        (
            "m",
            "schedule = '@daily'\nduration = '0s'\nall = true".into(),
            "'0s'",
        ),
        ("7", format!("{TIMES}all = true"), "7"),
    ] {
        assert_eq!(
            underlined(&format!("{JOB}[maintenance.{name}]\n{keys}")),
            [place]
        );
    }
    for keys in [
        TIMES,
        "schedule = '@daily'\nall = true",
        "duration = '1h'\nall = true",
    ] {
        let errors = load(&format!("{JOB}[maintenance.m]\n{keys}")).expect_err("an error");
        assert!(
            matches!(&errors[..], [only] if only.span().is_some()),
            "{errors:?}"
        );
    }
}
