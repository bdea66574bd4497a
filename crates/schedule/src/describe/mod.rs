//! English sentences, made from the model alone.

mod clock_changes;
mod dates;
mod times;
mod words;

pub(crate) use self::clock_changes::{on_repeated_time, on_skipped_time};
pub(crate) use self::dates::weekdays;
pub(crate) use self::words::{
    MONTHS, WEEKDAYS, every, items, list, ordinal, runs, spans, time_of_day,
};
use crate::Schedule;
use crate::calendar::Calendar;
use crate::model::Rule;
use crate::schedule::Single;

const PART_SEPARATOR: &str = "; and ";

impl Schedule {
    /// The schedule in English, without its zone or a full stop. The wording may improve between
    /// releases.
    ///
    /// ```
    /// let schedule: tocsin_schedule::Schedule = "0 0 0 * * 5L".parse()?;
    /// assert_eq!(schedule.describe(), "At 00:00 on the last Friday of every month");
    /// # Ok::<(), tocsin_schedule::Error>(())
    /// ```
    pub fn describe(&self) -> String {
        let phrases: Vec<_> = self.singles().map(Single::phrase).collect();
        let mut sentence = phrases.join(PART_SEPARATOR);
        if let Some(initial) = sentence.get_mut(..1) {
            initial.make_ascii_uppercase();
        }
        sentence
    }
}

impl Single {
    /// The description, starting in lowercase.
    pub(crate) fn phrase(&self) -> String {
        let rule = match &self.rule {
            Rule::Calendars(calendars) => calendars
                .chunk_by(|a, b| a.dates == b.dates)
                .map(on_shared_dates)
                .collect::<Vec<_>>()
                .join(PART_SEPARATOR),
            Rule::Interval(interval) => words::every(interval.length()),
            Rule::Recurrence(set) => set.describe(&self.zone),
            Rule::Windows(windows) => windows.describe(),
        };
        match self.notes.as_deref() {
            Some(notes) if !notes.events.is_empty() => list(
                notes.events.iter().map(|event| format!("when {event}")),
                "or",
            ),
            Some(notes) if notes.at_start => "each time the server starts".into(),
            Some(notes) if notes.polls_files => format!("if files are waiting, {rule}"),
            _ => rule,
        }
    }
}

pub(crate) fn calendar(calendar: &Calendar) -> String {
    on_shared_dates(std::slice::from_ref(calendar))
}

/// One or more calendars with the same dates, which are said once.
fn on_shared_dates(calendars: &[Calendar]) -> String {
    let phrases: Vec<_> = calendars
        .iter()
        .map(|each| times::describe(&each.times))
        .collect();
    let needs_a_day = phrases.iter().any(|phrase| phrase.needs_a_day);
    let times = list(phrases.into_iter().map(|phrase| phrase.text), "and");
    match dates::describe(&calendars[0].dates, needs_a_day) {
        dates if dates.is_empty() => times,
        dates => format!("{times} {dates}"),
    }
}
