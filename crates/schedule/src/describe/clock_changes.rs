//! What clock changes do to a schedule, in English.

use jiff::Timestamp;

use crate::calendar::changes_after;
use crate::model::Rule;
use crate::schedule::Single;
use crate::{DstFold, DstGap, Schedule};

/// The library has no clock, so "no longer changes its clocks" is judged from this fixed instant:
/// the start of 2026.
const PRESENT_RULES: Timestamp = Timestamp::constant(1_767_225_600, 0);

const ELAPSED: &str = "It counts elapsed time, so clock changes do not affect it.";

impl Schedule {
    /// One or more sentences on what clock changes do to this schedule in its zone.
    pub fn clock_changes(&self) -> String {
        let mut accounts: Vec<(&Single, String)> = self
            .singles()
            .map(|single| (single, single.clock_changes()))
            .collect();
        if accounts
            .iter()
            .all(|(_, account)| *account == accounts[0].1)
        {
            return accounts.swap_remove(0).1;
        }
        let each = accounts
            .iter()
            .map(|(single, account)| format!("For \"{}\": {account}", single.phrase()));
        each.collect::<Vec<_>>().join(" ")
    }
}

impl Single {
    fn clock_changes(&self) -> String {
        let rules: Vec<(DstGap, DstFold)> = match &self.rule {
            Rule::Interval(_) => return ELAPSED.into(),
            Rule::Recurrence(set) => vec![(set.gap, set.fold)],
            Rule::Windows(windows) => match windows.dst() {
                Some(rules) => vec![rules],
                None => return ELAPSED.into(),
            },
            Rule::Calendars(calendars) => calendars
                .iter()
                .map(|calendar| (calendar.gap, calendar.fold))
                .collect(),
        };
        let Some(&usual) = rules.first() else {
            let at_start = self.notes.as_ref().is_some_and(|notes| notes.at_start);
            let cause = if at_start {
                "a server to start"
            } else {
                "events"
            };
            return format!("It waits for {cause}, so clock changes do not affect it.");
        };
        if !changes_after(&self.zone, PRESENT_RULES) {
            return format!(
                "{} has no clock changes.",
                self.zone.iana_name().unwrap_or("Its zone")
            );
        }
        if rules.iter().all(|rule| *rule == usual) {
            return format!("A time {}.", effects(usual));
        }
        let mut sentences = Vec::new();
        let parts = self.calendars().unwrap_or_default();
        for alike in parts.chunk_by(|a, b| (a.gap, a.fold) == (b.gap, b.fold)) {
            let named = super::list(
                alike
                    .iter()
                    .map(|part| format!("\"{}\"", super::calendar(part))),
                "and",
            );
            sentences.push(format!(
                "In {named}, a time {}.",
                effects((alike[0].gap, alike[0].fold))
            ));
        }
        sentences.join(" ")
    }
}

fn effects((gap, fold): (DstGap, DstFold)) -> String {
    let (skipped, repeated) = (on_skipped_time(gap), on_repeated_time(fold));
    format!("that the clocks skip {skipped}; one that they repeat fires {repeated}")
}

pub(crate) fn on_skipped_time(gap: DstGap) -> &'static str {
    match gap {
        DstGap::Skip => "does not fire",
        DstGap::Jump => "fires at the moment of the change",
        DstGap::Shift => "fires later by the length of the gap",
    }
}

pub(crate) fn on_repeated_time(fold: DstFold) -> &'static str {
    match fold {
        DstFold::First => "the first time only",
        DstFold::Last => "the second time only",
        DstFold::Both => "both times",
    }
}
