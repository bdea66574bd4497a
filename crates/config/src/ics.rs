//! The days that the events of an iCalendar (`.ics`) file cover.

mod content;
mod event;
mod time;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use jiff::civil::{Date, date};
use tocsin_schedule::find_zone;

use self::content::Line;
use self::event::{Event, Exceptions};
use self::time::Time;
use crate::{Diagnostic, Source};

/// Events are followed up to this day.
pub const HORIZON: Date = date(2199, 12, 31);

/// The most days that the chosen events may cover, where each event's days count apart.
const MAX_EVENT_DAYS: usize = 1_000_000;

/// What a calendar file says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IcsDays {
    /// Every day that a chosen event touches, in order, up to [`HORIZON`].
    pub days: Vec<Date>,
    /// The last of those days. `None` if an event recurs for ever, or past the horizon.
    pub covers_until: Option<Date>,
    /// What is valid, and probably not what was meant.
    pub warnings: Vec<Diagnostic>,
}

/// Reads the days of the events that `matching` chooses.
///
/// A pattern is a part of an event's summary, in any case. An event is chosen if it matches any
/// plain pattern, or there is none, and matches no pattern that starts with `!`.
///
/// # Errors
/// If the file is not a whole calendar, a chosen event is faulty, or no day is left.
pub fn read(source: &Source, matching: &[String]) -> Result<IcsDays, Diagnostic> {
    let mut patterns: Vec<_> = matching.iter().map(|text| Pattern::new(text)).collect();
    let (days, endless) = expand(&source.text, &mut patterns)
        .map_err(|Flaw(diagnostic, span)| diagnostic.at(source, span))?;
    let name = &source.name;
    let Some(&last) = days.last() else {
        return Err(if matching.is_empty() {
            Diagnostic::error(format!("`{name}` has no event that takes place"))
        } else {
            Diagnostic::error(format!("`match` chooses no event of `{name}`"))
                .with_help("a pattern is a part of an event's `SUMMARY`; a leading `!` excludes")
        });
    };
    let unused = matching
        .iter()
        .zip(patterns)
        .filter(|(_, pattern)| !pattern.used);
    Ok(IcsDays {
        days: days.into_iter().collect(),
        covers_until: (!endless).then_some(last),
        warnings: unused
            .map(|(text, _)| Diagnostic::warning(format!("`{text}` matches no event of `{name}`")))
            .collect(),
    })
}

/// An error, and the bytes of the file that it is about.
struct Flaw(Diagnostic, Range<usize>);

struct Pattern {
    text: String,
    excludes: bool,
    used: bool,
}

impl Pattern {
    fn new(text: &str) -> Self {
        Self {
            text: folded(text.strip_prefix('!').unwrap_or(text)),
            excludes: text.starts_with('!'),
            used: false,
        }
    }
}

/// Calendars print a curly apostrophe where people type a straight one.
fn folded(text: &str) -> String {
    text.to_lowercase().replace('’', "'")
}

fn chooses(patterns: &mut [Pattern], summary: &str) -> bool {
    let summary = folded(summary);
    let mut included = patterns.iter().all(|pattern| pattern.excludes);
    let mut excluded = false;
    for pattern in patterns
        .iter_mut()
        .filter(|pattern| summary.contains(&pattern.text))
    {
        pattern.used = true;
        included |= !pattern.excludes;
        excluded |= pattern.excludes;
    }
    included && !excluded
}

/// The days of the chosen events, and whether any goes on past the horizon.
fn expand(text: &str, patterns: &mut [Pattern]) -> Result<(BTreeSet<Date>, bool), Flaw> {
    let calendar = content::read(text)?;
    let home = calendar.zone.and_then(|name| find_zone(&name).ok());
    let mut replaced: HashMap<&str, Vec<&Line>> = HashMap::new();
    let mut summaries = HashMap::new();
    for event in &calendar.events {
        let Some(uid) = event.get("UID") else {
            continue;
        };
        match event.get("RECURRENCE-ID") {
            Some(instance) => replaced.entry(&uid.value).or_default().push(instance),
            None => drop(summaries.insert(&uid.value, event.get("SUMMARY"))),
        }
    }
    let (mut days, mut endless, mut budget) = (BTreeSet::new(), false, MAX_EVENT_DAYS);
    for component in &calendar.events {
        let uid = component.get("UID").map(|uid| &uid.value);
        let summary = component.get("SUMMARY").or_else(|| *summaries.get(uid?)?);
        let status = component.get("STATUS");
        if !chooses(patterns, &summary.map(Line::text).unwrap_or_default())
            || status.is_some_and(|status| status.value.eq_ignore_ascii_case("CANCELLED"))
        {
            continue;
        }
        let too_many = || {
            let message = format!("the events cover more than the limit of {MAX_EVENT_DAYS} days");
            component.begin.flaw(message)
        };
        let event = Event::new(component)?;
        let instances = uid.filter(|_| component.get("RECURRENCE-ID").is_none());
        let instances = instances.and_then(|uid| replaced.get(uid.as_str()));
        let mut exceptions = Exceptions::default();
        for line in component
            .all("EXDATE")
            .chain(instances.into_iter().flatten().copied())
        {
            budget = budget.checked_sub(1).ok_or_else(too_many)?;
            if line.parameter("RANGE").is_some() {
                return Err(
                    line.flaw("a change to all later occurrences (`RANGE`) is not supported")
                );
            }
            for item in line.value.split(',') {
                exceptions.add(&Time::new(line, item)?, &event);
            }
        }
        endless |= event.each_occurrence(|start, length| {
            budget = budget.checked_sub(1).ok_or_else(too_many)?;
            if !exceptions.contains(start) {
                let (first, last) = event.days(start, length, home.as_ref());
                let covered = std::iter::successors(Some(first), |day| day.tomorrow().ok());
                for day in covered.take_while(|day| *day <= last.min(HORIZON)) {
                    budget = budget
                        .checked_sub(usize::from(day != first))
                        .ok_or_else(too_many)?;
                    days.insert(day);
                }
            }
            Ok(())
        })?;
    }
    Ok((days, endless))
}
