//! Our times in every dialect. No peer reads most of them.

use tocsin_schedule::{Dialect, Parser};

use crate::libraries::{self, Starts, new_york};
use crate::race::race;
use crate::tables::{cells, heading};

/// 09:00 on working days, where the dialect can say that.
const SCHEDULES: [(Dialect, &str); 11] = [
    (Dialect::Cron, "0 0 9 * * MON-FRI"),
    (Dialect::Cassiopeia, "0 0 9 * * MON-FRI *"),
    (Dialect::Crontab, "0 9 * * 1-5"),
    (Dialect::Quartz, "0 0 9 ? * MON-FRI"),
    (Dialect::Every, "every 90m"),
    (Dialect::At, "at 09:00"),
    (Dialect::Cleo, "on Mo-Fr @09:00"),
    (
        Dialect::Oddjob,
        r#"<schedules:weekly from="MONDAY" to="FRIDAY"><refinement><schedules:daily at="09:00"/></refinement></schedules:weekly>"#,
    ),
    (
        Dialect::Rrule,
        "DTSTART:20200106T090000 RRULE:FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR",
    ),
    (Dialect::Systemd, "Mon..Fri 09:00"),
    // It never fires, which the search has to prove.
    (Dialect::Cron, "0 0 30 2 *"),
];

pub fn table(starts: &Starts) {
    heading(
        "Every dialect",
        &[
            "Next, UTC",
            "Next, America/New_York",
            "Parse, dialect named",
        ],
    );
    for (dialect, text) in SCHEDULES {
        let parser = Parser::new().dialect(dialect);
        let [in_utc, in_new_york] = [parser.clone(), parser.clone().zone(new_york())]
            .map(|parser| libraries::tocsin(parser.parse(text).expect("a valid schedule"), starts));
        let parsing = libraries::parsing(text, |text| parser.parse(text).ok());
        let times = race([
            Some(&in_utc.batch),
            Some(&in_new_york.batch),
            parsing.as_deref(),
        ]);
        println!("| {dialect}: `{text}` | {} |", cells(&times));
    }
    println!();
}
