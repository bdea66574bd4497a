//! Checks that the peers give our answers, from every start that is timed.

use std::collections::BTreeMap;

use tocsin_schedule::Parser;
use tocsin_schedule::jiff::Timestamp;
use tocsin_schedule::jiff::tz::TimeZone;

use crate::EXPRESSIONS;
use crate::libraries::{self, Finder, Starts, new_york};
use crate::race::CALLS;

type Peer = for<'a> fn(&str, &'a Starts) -> Option<Finder<'a>>;

/// Prints every difference in kind, and returns whether each has a known reason.
pub fn check(starts: &Starts) -> bool {
    let peers: [(&str, Peer, TimeZone); 5] = [
        ("`saffron`", libraries::saffron, TimeZone::UTC),
        ("`cronexpr`", libraries::cronexpr, TimeZone::UTC),
        ("`cron`", libraries::cron, new_york()),
        (
            "`croner` on chrono",
            libraries::croner_on_chrono,
            new_york(),
        ),
        ("`croner` on jiff", libraries::croner_on_jiff, new_york()),
    ];
    println!("### Answers\n");
    println!(
        "Each peer is asked from {CALLS} starts for each expression. The answers equal ours, except:\n"
    );
    let mut is_explained = true;
    for (name, peer, zone) in peers {
        let parser = Parser::new().zone(zone.clone());
        for expression in EXPRESSIONS {
            let schedule = parser.parse(expression).expect("a valid expression");
            let ours = libraries::tocsin(schedule, starts);
            let Some(theirs) = peer(expression, starts) else {
                println!("- {name} cannot parse `{expression}`.");
                continue;
            };
            let mut by_reason = BTreeMap::<_, Vec<_>>::new();
            for difference in differences(&ours, &theirs, starts) {
                let reason = difference.reason(name, expression, &zone);
                by_reason.entry(reason).or_default().push(difference);
            }
            for (reason, group) in by_reason {
                is_explained &= reason.is_some();
                println!(
                    "- {name} differs on `{expression}` from {} starts, {}: {}.",
                    group.len(),
                    reason.unwrap_or("FOR NO KNOWN REASON"),
                    group[0].describe(&zone)
                );
            }
        }
    }
    println!();
    is_explained
}

struct Difference {
    start: Timestamp,
    ours: Option<Timestamp>,
    theirs: Option<Timestamp>,
}

fn differences(
    ours: &Finder<'_>,
    theirs: &Finder<'_>,
    starts: &Starts,
) -> impl Iterator<Item = Difference> {
    let ask = |finder: &Finder<'_>, call| Some(Timestamp::constant((finder.answer)(call)?, 0));
    (0..CALLS)
        .map(move |call| Difference {
            start: starts.timestamps[call],
            ours: ask(ours, call),
            theirs: ask(theirs, call),
        })
        .filter(|it| it.ours != it.theirs)
}

impl Difference {
    /// The peer's known fault that this is a case of.
    fn reason(&self, peer: &str, expression: &str, zone: &TimeZone) -> Option<&'static str> {
        let (ours, theirs) = (self.ours?, self.theirs?);
        let wall = zone.to_datetime(ours);
        match (peer, expression) {
            ("`cron`", _) if theirs <= self.start && zone.to_datetime(theirs) == wall => {
                Some("since in a repeated hour it goes back to the first showing")
            }
            ("`cron`", _)
                if zone.to_offset(ours) < zone.to_offset(self.start) && wall.hour() == 1 =>
            {
                Some("since it passes over the second showing of a repeated hour")
            }
            ("`cronexpr`", "0 0 L * *") if (wall.month(), wall.day()) == (12, 31) => {
                Some("since it misses 31 December")
            }
            _ => None,
        }
    }

    fn describe(&self, zone: &TimeZone) -> String {
        let show = |at: Option<Timestamp>| match at {
            Some(at) => at.display_with_offset(zone.to_offset(at)).to_string(),
            None => "nothing".into(),
        };
        let [start, theirs, ours] = [Some(self.start), self.theirs, self.ours].map(show);
        format!("after {start} it gives {theirs}, and we give {ours}")
    }
}
