//! `tocsin calendar`.

use serde_json::json;

use crate::support::{Finished, tocsin};

fn calendar(schedule: &str, from: &str, more: &[&str]) -> Finished {
    tocsin(&[&["calendar", schedule, "--from", from], more].concat())
}

#[test]
fn run_days_are_marked_without_colour() {
    let drawn = calendar("0 0 1,15 * *", "2030-02-01", &["--months", "2"]).exits(0);
    let expected = "
February 2030                 March 2030
Mo  Tu  We  Th  Fr  Sa  Su    Mo  Tu  We  Th  Fr  Sa  Su
                 1*  2   3                     1*  2   3
 4   5   6   7   8   9  10     4   5   6   7   8   9  10
11  12  13  14  15* 16  17    11  12  13  14  15* 16  17
18  19  20  21  22  23  24    18  19  20  21  22  23  24
25  26  27  28                25  26  27  28  29  30  31

* 4 runs on 4 days, in UTC
";
    drawn.prints(expected);
}

#[test]
fn days_are_the_schedules_own_and_follow_its_clock_changes() {
    let flags = ["--tz", "America/New_York", "--months", "1", "--json"];
    let report = calendar("* * * * * *", "2030-03-10", &flags)
        .exits(0)
        .json();
    let short_day = json!({
        "date": "2030-03-10",
        "runs": 23 * 3600,
        "first": "2030-03-10T05:00:00Z",
        "last": "2030-03-11T03:59:59Z",
    });
    assert_eq!(report["days"][0], short_day);
    assert_eq!(report["days"].as_array().unwrap().len(), 22);
    assert_eq!(report["until"], "2030-04-01T04:00:00Z");
}

#[test]
fn a_calendar_file_is_folded_and_escaped() {
    let schedule = "5 9,11,17 1,4,9,15,22 JAN,MAR,JUL,OCT *";
    let file = calendar(schedule, "2030-01-01", &["--ics"]).exits(0).stdout;
    let lines: Vec<_> = file.split_terminator("\r\n").collect();
    assert!(lines.iter().all(|line| line.len() <= 75));
    assert!(lines.iter().any(|line| line.starts_with(' ')));
    assert_eq!(lines.last(), Some(&"END:VCALENDAR"));
    assert_eq!(file.matches("BEGIN:VEVENT").count(), 30);
    assert!(file.contains("DTSTART:20300101T090500Z\r\n") && !file.contains("DTEND"));
    let unfolded = file.replace("\r\n ", "");
    assert!(unfolded.contains("\\,") && !unfolded.replace("\\,", "").contains(','));
}

#[test]
fn a_window_is_an_event_with_an_end_and_counts_where_it_opens() {
    let nights = r#"<daily from="22:00" to="02:00"/>"#;
    let file = calendar(nights, "2030-01-31", &["--months", "1", "--ics"])
        .prints("DTSTART:20300131T220000Z\r\nDTEND:20300201T020000Z\r\n");
    assert_eq!(file.stdout.matches("BEGIN:VEVENT").count(), 1);
}

#[test]
fn what_cannot_be_shown_is_refused() {
    let ics = |schedule| calendar(schedule, "2030-01-01", &["--ics"]);
    ics("* * * * *").exits(2).says("at most 10000 runs");
    ics("0 0 1 7 *").exits(1).says("no run falls");
    calendar("@daily", "9999-11-01", &[]).exits(2).says("9999");
    calendar("@daily", "now", &["--months", "0"]).exits(2);
}
