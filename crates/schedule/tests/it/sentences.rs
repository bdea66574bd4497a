//! Schedules in English.

use crate::support::{parse, parse_in};

#[test]
fn descriptions() {
    for (text, sentence) in [
        ("* * * * * *", "Every second"),
        ("* * * * *", "Every minute"),
        ("*/5 * * * *", "Every 5 minutes"),
        ("@hourly", "Every hour"),
        ("0 */6 * * *", "Every 6 hours"),
        ("15 * * * *", "At minute 15 of every hour"),
        ("30 * * * * *", "At second 30 of every minute"),
        ("*/25 * * * *", "At minutes 0, 25 and 50 of every hour"),
        ("@daily", "At 00:00 every day"),
        ("@weekends", "At 00:00 on Saturday and Sunday"),
        ("@yearly", "At 00:00 on 1 January"),
        (
            "0 9-17 * * 1-5",
            "Every hour from 09:00 to 17:00 on Monday to Friday",
        ),
        (
            "*/15 9-11,14-16 * * *",
            "Every 15 minutes from 09:00 to 11:45 and from 14:00 to 16:45",
        ),
        (
            "30 9 1,15 * *",
            "At 09:30 on the 1st and 15th of every month",
        ),
        (
            "0 0 1-3,L 6-8 *",
            "At 00:00 on the 1st to 3rd and last day of June to August",
        ),
        (
            "0 0 * * 2#1,5L",
            "At 00:00 on the first Tuesday and the last Friday of every month",
        ),
        (
            "0 0 13 * FRI",
            "At 00:00 on the 13th of every month, and also on Friday",
        ),
        (
            "0 0 0 13 * FRI *",
            "At 00:00 on the 13th of every month, if that is Friday",
        ),
        ("0 0 9 1 8 * 2030", "At 09:00 on 1 August 2030"),
        (
            "0 0 9 * DEC * 2030-2035",
            "At 09:00 every day in December, in 2030 to 2035",
        ),
        ("at 06:00,18:00", "At 06:00 and 18:00 every day"),
        ("every 90m", "Every 1 hour and 30 minutes"),
    ] {
        assert_eq!(parse(text).describe(), sentence);
    }
}

#[test]
fn accounts_of_clock_changes() {
    assert_eq!(
        parse_in("Asia/Tokyo", "30 2 * * *").clock_changes(),
        "Asia/Tokyo has no clock changes."
    );
    assert!(
        parse_in("Europe/London", "every 1h")
            .clock_changes()
            .contains("elapsed time")
    );
    assert_eq!(
        parse_in("Europe/London", "at 01:30").clock_changes(),
        "A time that the clocks skip fires at the moment of the change; \
         one that they repeat fires the first time only."
    );
}
