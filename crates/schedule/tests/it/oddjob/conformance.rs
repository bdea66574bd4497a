//! Windows recorded from Oddjob 1.7.0.

use serde_json::Value;
use tocsin_schedule::{Dialect, Occurrence};

use crate::support::{at, parse_in};

const RECORDS: &str = include_str!("../../conformance/oddjob.jsonl");

#[test]
fn every_record_gives_its_windows() {
    crate::conformance::run(RECORDS);
}

#[test]
fn every_record_is_detected_and_reads_backwards_if_it_has_a_past() {
    let mut read = 0;
    for line in RECORDS.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let [text, zone, after] =
            ["schedule", "tz", "after"].map(|key| record[key].as_str().unwrap());
        let schedule = parse_in(zone, text);
        assert_eq!(schedule.dialect(), Dialect::Oddjob);
        let forwards: Vec<Occurrence> = schedule.after(at(after)).take(6).collect();
        if let Some((last, rest)) = forwards.split_last()
            && let Ok(earlier) = schedule.before(last.start)
        {
            let mut backwards: Vec<_> = earlier.take(rest.len()).collect();
            backwards.reverse();
            assert_eq!(backwards, rest, "{line}");
            read += 1;
        }
    }
    assert!(read > 300, "only {read} records could be read backwards");
}
