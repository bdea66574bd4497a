//! The conformance records. Their answers come from a model of our own reading, not from Cleo.

use jiff::Timestamp;
use serde::Deserialize;
use tocsin_schedule::{Dialect, Parser, find_zone};

#[derive(Deserialize)]
struct Record {
    schedule: String,
    /// Absent if the text must be refused.
    #[serde(flatten)]
    answer: Option<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    tz: String,
    after: Timestamp,
    next: Vec<Timestamp>,
}

#[test]
fn every_record_passes_with_the_dialect_named_or_detected() {
    let records = include_str!("../../conformance/cleo.jsonl").lines();
    assert_eq!(records.clone().count(), 385);
    for line in records {
        let Record { schedule, answer } = serde_json::from_str(line).unwrap();
        for parser in [Parser::new().dialect(Dialect::Cleo), Parser::new()] {
            let Some(Answer { tz, after, next }) = &answer else {
                assert!(parser.parse(&schedule).is_err(), "{line}");
                continue;
            };
            let parsed = parser
                .zone(find_zone(tz).unwrap())
                .parse(&schedule)
                .expect(line);
            let starts: Vec<_> = parsed
                .after(*after)
                .take(8)
                .map(|each| each.start)
                .collect();
            assert_eq!(&starts, next, "{line}");
        }
    }
}
