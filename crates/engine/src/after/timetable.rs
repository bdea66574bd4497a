//! A job's occurrences in any stretch of time, where its calendar puts them.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{
    Alike, Cursor, Handover, HolidayCursor, HolidayRule, Holidays, Kind, Occurrence, Placed,
    Schedule, Skipped,
};

use crate::{Job, JobState, earlier, later};

pub(super) const INSTANT: Duration = Duration::from_nanos(1);

const LONGEST_MOVE: Duration = Duration::from_hours(24 * 367);

/// No occurrence is looked for further back than this.
const LONGEST_GAP: Duration = Duration::from_hours(24 * 366 * 100);

/// A calendar may drop every occurrence that there will ever be.
const MOST_DROPPED: Duration = Duration::from_hours(4000 * 24);

/// The instants from `first` to `last`, with both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Window {
    /// The earliest.
    pub first: Timestamp,
    /// The latest.
    pub last: Timestamp,
}

impl Window {
    /// All time.
    pub const ALL: Self = Self::new(Timestamp::MIN, Timestamp::MAX);

    /// It is empty if `last` is before `first`.
    pub const fn new(first: Timestamp, last: Timestamp) -> Self {
        Self { first, last }
    }

    /// One instant.
    pub const fn at(at: Timestamp) -> Self {
        Self::new(at, at)
    }

    /// Whether it has this instant.
    pub fn contains(self, at: Timestamp) -> bool {
        self.first <= at && at <= self.last
    }

    /// What it has in common with `other`.
    pub fn within(self, other: Self) -> Self {
        Self::new(self.first.max(other.first), self.last.min(other.last))
    }

    /// The shortest that has both.
    pub fn joined(self, other: Self) -> Self {
        Self::new(self.first.min(other.first), self.last.max(other.last))
    }
}

/// Some of a job's occurrences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// At least one.
    pub count: u64,
    /// From the earliest nominal time to the latest.
    pub nominal: Window,
    /// From when the first falls due to when the last does.
    pub due: Window,
}

impl Tally {
    fn of(count: u64, first: Placed, last: Placed) -> Self {
        Self {
            count,
            nominal: Window::new(first.nominal.start, last.nominal.start),
            due: Window::new(first.due.start, last.due.start),
        }
    }

    /// With `other`, which has none of the same.
    #[must_use]
    pub fn joined(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            nominal: self.nominal.joined(other.nominal),
            due: self.due.joined(other.due),
        }
    }
}

/// A job's schedule under its calendar and bounds. It finds occurrences by when they fall due, before jitter.
#[derive(Clone, Debug)]
pub struct Timetable {
    schedule: Schedule,
    holidays: Option<(Holidays, HolidayRule)>,
    bounds: Window,
    /// Where a schedule that anchors or counts began, and whether an occurrence may be exactly there.
    origin: Option<(Timestamp, bool)>,
    handovers: Vec<Handover>,
}

impl Timetable {
    /// `None` if the job has no timed schedule.
    pub fn of(job: &Job, state: &JobState) -> Option<Self> {
        let schedule = job.timed_schedule()?;
        let anchor = state.anchor(job);
        Some(Self {
            holidays: (job.holiday_rules()).zip(job.holidays.as_ref().map(|it| it.rule)),
            bounds: Window::new(
                job.start.unwrap_or(Timestamp::MIN),
                job.until.unwrap_or(Timestamp::MAX),
            ),
            origin: (!schedule.kind().is_reversible())
                .then_some((anchor, job.start == Some(anchor))),
            handovers: state.cursor.handovers().to_vec(),
            schedule,
        })
    }

    /// The same without `start` and `until`.
    #[must_use]
    pub(crate) fn unbounded(self) -> Self {
        Self {
            bounds: Window::ALL,
            ..self
        }
    }

    /// When the occurrence with this nominal time falls due; `None` if it is on a day off and stays there.
    pub fn due_of(&self, nominal: Timestamp) -> Option<Timestamp> {
        let Some((holidays, _)) = &self.holidays else {
            return Some(nominal);
        };
        let placed = holidays.place(Occurrence::point(nominal), self.schedule.zone());
        (!placed.is_dropped).then_some(placed.due.start)
    }

    /// Whether it has an occurrence with this nominal time, which its calendar does not drop.
    pub fn has(&self, nominal: Timestamp) -> bool {
        let found = (self.due_of(nominal)).and_then(|due| self.first(Window::at(due)));
        found.is_some_and(|it| it.nominal.first == nominal)
    }

    /// The first that falls due in `window`.
    pub fn first(&self, window: Window) -> Option<Tally> {
        self.occurrences(window).next()
    }

    /// Each that falls due in `window`, in that order.
    pub fn occurrences(&self, window: Window) -> impl Iterator<Item = Tally> + use<'_> {
        let mut walk = self.walk(window);
        std::iter::from_fn(move || walk.next_kept(1))
    }

    /// All that fall due in `window`. It counts a day at a time, but for those that are moved.
    pub fn tally(&self, window: Window) -> Option<Tally> {
        let mut walk = self.walk(window);
        std::iter::from_fn(|| walk.next_kept(u64::MAX)).reduce(Tally::joined)
    }

    /// The first `most` in `window`, or as many as come before one that is dropped.
    pub fn unbroken(&self, window: Window, most: u64) -> Option<Tally> {
        let mut walk = self.walk(window);
        let mut all = walk.next_kept(most)?;
        while let Some((more, false)) = walk.next(most - all.count) {
            all = all.joined(more);
        }
        Some(all)
    }

    /// When the last one that falls due by `at` does.
    pub fn latest(&self, at: Timestamp) -> Option<Timestamp> {
        let at = at.min(self.bounds.last);
        if self.holidays.is_none()
            && self.handovers.is_empty()
            && let Ok(mut before) = self.schedule.before(later(at, INSTANT))
        {
            let found = before.next().map(|it| it.start);
            return found.filter(|&at| self.bounds.contains(at));
        }
        // It can be read only forwards, so look ever further back.
        let floor = (self.origin).map_or(self.bounds.first, |it| it.0.max(self.bounds.first));
        let floor = match self.holidays {
            // Its first occurrences may have moved to before its origin.
            Some((_, HolidayRule::Previous)) => earlier(floor, LONGEST_MOVE),
            _ => floor,
        };
        let mut reach = match self.schedule.kind() {
            Kind::Counting => LONGEST_GAP,
            _ => self.schedule.interval().unwrap_or(Duration::from_mins(1)),
        };
        let mut last = at;
        loop {
            let first = earlier(at, reach);
            if let Some(found) = self.tally(Window::new(first, last)) {
                return Some(found.due.last);
            } else if first <= floor || reach >= LONGEST_GAP {
                return None;
            }
            (last, reach) = (first, reach * 8);
        }
    }

    /// The last nominal time before `nominal` that its calendar does not drop.
    ///
    /// Holidays may move occurrences past each other, so this need not be the one that fell due last.
    pub fn previous(&self, nominal: Timestamp) -> Option<Timestamp> {
        let Some((holidays, _)) = &self.holidays else {
            return self.latest(earlier(nominal, INSTANT));
        };
        let (zone, mut plain) = (self.schedule.zone(), self.clone());
        plain.holidays = None;
        let newest = plain.previous(nominal)?;
        let mut found = newest;
        while later(found, MOST_DROPPED) >= newest {
            // Of those that land on one instant, the day's own is kept, or else the earliest.
            let is_displaced = |due| {
                let origins = || holidays.origins(due, zone).into_iter();
                plain.has(due) || origins().any(|at| at < found && plain.has(at))
            };
            found = plain.previous(match self.due_of(found) {
                Some(due) if due == found || !is_displaced(due) => return Some(found),
                Some(_) => found,
                None => {
                    let day = zone.to_datetime(found).date();
                    zone.to_timestamp(day.into()).ok()?.min(found)
                }
            })?;
        }
        None
    }

    fn walk(&self, window: Window) -> Walk<'_> {
        let window = window.within(self.bounds);
        let place = match &self.holidays {
            _ if window.last < window.first => Place::Nowhere,
            None => Place::Plain(self.cursor(window.first)),
            Some((holidays, rule)) => {
                Place::OnCalendar(self.holiday_cursor(holidays, *rule, window.first), holidays)
            }
        };
        Walk {
            schedule: &self.schedule,
            window,
            place,
        }
    }

    /// A cursor that stands before the first occurrence that starts at or after `from`.
    fn cursor(&self, from: Timestamp) -> Cursor {
        let past = earlier(from, INSTANT);
        let cursor = match self.origin {
            None => self.schedule.cursor(past),
            Some((origin, true)) => self.schedule.cursor_from(origin),
            Some((origin, false)) => self.schedule.cursor(origin),
        };
        let mut cursor = cursor.with_handovers(&self.handovers);
        if self.schedule.kind() != Kind::Counting {
            cursor.move_up_to(past);
        }
        self.schedule.skip(&mut cursor, past, u64::MAX);
        cursor
    }

    /// A cursor that has all that falls due from `from` on, and little else.
    fn holiday_cursor(
        &self,
        holidays: &Holidays,
        rule: HolidayRule,
        from: Timestamp,
    ) -> HolidayCursor {
        let (schedule, zone) = (&self.schedule, self.schedule.zone());
        if rule == HolidayRule::Skip {
            return HolidayCursor::new(schedule, self.cursor(from));
        }
        let midnight = |at| zone.to_timestamp(zone.to_datetime(at).date().into()).ok();
        let mut earliest = midnight(from).map_or(from, |it| it.min(from));
        while rule == HolidayRule::Next
            && let eve = earlier(earliest, INSTANT)
            && self.due_of(eve).is_some_and(|due| due > eve)
            && let Some(midnight) = midnight(eve).filter(|&it| it < earliest)
        {
            earliest = midnight;
        }
        let earliest = earliest.max(self.bounds.first);
        let mut cursor = HolidayCursor::new(schedule, self.cursor(earliest));
        // Moved occurrences come one by one, so each day's earlier hours are passed in bulk. A change
        // of the clock may put those before it out of order, so they are left to the walk.
        let past = earlier(from, INSTANT);
        let mut days = holidays.origins(past, zone);
        days.push(past);
        let is_plain = |&at: &Timestamp| {
            let day = Duration::from_hours(26);
            let change = zone.following(earlier(at, day)).next();
            change.is_none_or(|it| it.timestamp() > later(at, day))
        };
        if self.due_of(past) == Some(past) && days.iter().all(is_plain) {
            (days.into_iter()).for_each(|at| cursor.pass_day_until(schedule, at));
        }
        cursor
    }
}

struct Walk<'a> {
    schedule: &'a Schedule,
    window: Window,
    place: Place<'a>,
}

enum Place<'a> {
    Nowhere,
    Plain(Cursor),
    OnCalendar(HolidayCursor, &'a Holidays),
}

impl Walk<'_> {
    /// Up to `most` neighbours, and whether they are dropped.
    fn next(&mut self, most: u64) -> Option<(Tally, bool)> {
        let (schedule, Window { first, last }) = (self.schedule, self.window);
        match &mut self.place {
            Place::Nowhere => None,
            Place::Plain(cursor) => {
                let Skipped { count, first, last } = schedule.skip(cursor, last, most)?;
                let nominal = Window::new(first.start, last.start);
                let due = nominal;
                Some((
                    Tally {
                        count,
                        nominal,
                        due,
                    },
                    false,
                ))
            }
            Place::OnCalendar(cursor, holidays) => loop {
                let is_early = cursor.peek(schedule, holidays)?.due.start < first;
                if is_early {
                    cursor.advance_alike(schedule, holidays, earlier(first, INSTANT), u64::MAX);
                    continue;
                }
                let is_dropped = cursor.peek(schedule, holidays)?.is_dropped;
                let most = if is_dropped { u64::MAX } else { most };
                let Alike {
                    count, first, last, ..
                } = cursor.advance_alike(schedule, holidays, last, most)?;
                break Some((Tally::of(count, first, last), is_dropped));
            },
        }
    }

    fn next_kept(&mut self, most: u64) -> Option<Tally> {
        let mut since = None;
        loop {
            let (found, is_dropped) = self.next(most)?;
            if !is_dropped {
                return Some(found);
            } else if later(*since.get_or_insert(found.due.first), MOST_DROPPED) < found.due.last {
                return None;
            }
        }
    }
}
