//! Schedules made of windows, each of which another schedule may refine.
//!
//! An element is asked with an instant and its parent's window. It answers with the first window
//! that has not ended, and the instant at which to ask next.

mod counters;
mod cycle;
mod describe;
pub(crate) mod model;
mod search;
mod wall;
mod window;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use self::counters::Counters;
use self::model::{DAY, Day, HOUR, Millis, Node};
use self::search::{HORIZON, Search};
use self::wall::WallClock;
pub(crate) use self::wall::day_number;
use self::window::{Answer, BEGINNING, END, Window, millis};
use crate::calendar::repeated_time;
use crate::{ClockChange, DstFold, DstGap, Occurrence};

/// A tree of windows in a zone.
#[derive(Clone, Debug)]
pub(crate) struct Windows {
    root: Node,
    clock: WallClock,
    last_named_day: Option<Day>,
}

/// A place in the sequence of a [`Windows`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WindowsCursor {
    /// The instant of the next ask, or `None` once finished.
    next: Option<Millis>,
    /// A retry has none, since it may answer the same instant again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    listed: Option<Listed>,
    #[serde(default, skip_serializing_if = "Counters::is_empty")]
    counters: Counters,
}

/// What a listing has put behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Listed {
    /// Nothing is listed yet: whatever has ended by this instant is past.
    Since(Millis),
    /// Whatever starts at or before this instant is past.
    UpTo(Millis),
}

impl Listed {
    fn is_past(self, window: Window) -> bool {
        match self {
            Self::Since(at) => window.end() <= at,
            Self::UpTo(start) => window.from <= start,
        }
    }
}

impl WindowsCursor {
    /// Lists what ends after `at`, which leaves out a point exactly there.
    pub(crate) fn listing(at: Timestamp) -> Self {
        Self {
            listed: Some(Listed::Since(millis(at))),
            ..Self::retrying(at)
        }
    }

    /// Like [`Self::listing`], with a point exactly at `at`.
    pub(crate) fn listing_from(at: Timestamp) -> Self {
        Self {
            listed: Some(Listed::Since(millis(at) - 1)),
            ..Self::retrying(at)
        }
    }

    /// Gives every answer as it comes, with fresh counters.
    pub(crate) fn retrying(at: Timestamp) -> Self {
        Self {
            next: Some(millis(at)),
            listed: None,
            counters: Counters::default(),
        }
    }

    /// Sets the instant of the next ask. Moving forward never lists an open window again.
    pub(crate) fn move_to(&mut self, to: Timestamp) {
        let to = millis(to);
        self.next = Some(to);
        self.listed = self.listed.map(|listed| match listed {
            Listed::UpTo(start) if start <= to => listed,
            _ => Listed::Since(to),
        });
    }

    /// Like [`Self::move_to`], unless that would move it back or it is finished.
    pub(crate) fn move_up_to(&mut self, to: Timestamp) {
        if self.next.is_some_and(|next| next < millis(to)) {
            self.move_to(to);
        }
    }
}

impl Windows {
    pub(crate) fn new(root: Node, zone: TimeZone, gap: DstGap, fold: DstFold) -> Self {
        Self {
            last_named_day: root.last_named_day(),
            root,
            clock: WallClock { zone, gap, fold },
        }
    }

    pub(crate) fn advance(
        &self,
        cursor: &mut WindowsCursor,
        parent: Option<Occurrence>,
    ) -> Option<Occurrence> {
        let at = cursor.next?;
        let parent = parent.map(Window::from_occurrence);
        let mut search = Search::new(self, &mut cursor.counters);
        let answer = first_unlisted(&mut search, at, parent, cursor.listed);
        cursor.next = answer.and_then(|answer| answer.next);
        cursor
            .counters
            .forget_ended(cursor.next.unwrap_or(Millis::MAX));
        let window = answer?.window;
        cursor.listed = cursor.listed.and(Some(Listed::UpTo(window.from)));
        Some(window.to_occurrence())
    }

    /// Moves past at most `limit` back-to-back slots that start by `until`, and gives the last.
    pub(crate) fn leap(
        &self,
        cursor: &mut WindowsCursor,
        until: Timestamp,
        limit: u64,
    ) -> Option<(u64, Occurrence)> {
        let mut counters = cursor.counters.clone();
        let mut search = Search::new(self, &mut counters);
        let at = cursor.next?;
        let answer = first_unlisted(&mut search, at, None, cursor.listed)?;
        let Window { from, to } = answer.window;
        let length = to - from;
        // The slot that ends its window may end the schedule too, so it is left to `advance`.
        let room = (answer.slots_until? - 1 - from).div_euclid(length);
        let due = (millis(until) - from).div_euclid(length) + 1;
        let count = room.min(due).min(limit.try_into().unwrap_or(i64::MAX));
        // An ask that had to look ahead may have counted what those after it will not.
        if count < 1 || (from != at && !counters.is_empty()) {
            return None;
        }
        (cursor.counters).repeat(&counters, count.try_into().unwrap_or(u32::MAX))?;
        let last = Window::new(from + (count - 1) * length, from + count * length);
        cursor.next = Some(last.to);
        cursor.counters.forget_ended(last.to);
        cursor.listed = cursor.listed.and(Some(Listed::UpTo(last.from)));
        Some((count.unsigned_abs(), last.to_occurrence()))
    }

    pub(crate) fn root(&self) -> &Node {
        &self.root
    }

    pub(crate) fn is_reversible(&self) -> bool {
        !self.root.counts() && !self.root.anchors()
    }

    /// The last occurrence that starts before `before`.
    ///
    /// Elements can only be asked forwards. So this steps back ever further until an answer starts
    /// early enough, then closes in from there by halves. It never jumps to a substitute, since
    /// asking in the middle of a break can give one that asking from before it would not.
    pub(crate) fn previous(&self, before: Timestamp) -> Option<Occurrence> {
        let limit = millis(before) + Millis::from(before.subsec_nanosecond() % 1_000_000 != 0);
        let mut counters = Counters::default();
        let mut search = Search::new(self, &mut counters);
        if self.last_named_day.is_none() {
            // With no date in it a tree repeats, so one that has no future had no past.
            search.answer(limit.min(END - HORIZON), None)?;
        }
        let mut early = |at, listed| {
            first_unlisted(&mut search, at, None, listed).filter(|it| it.window.from < limit)
        };
        let mut steps = std::iter::successors(Some(HOUR), |&step| {
            (limit - step > BEGINNING).then_some(step * 4)
        });
        let mut best = steps.find_map(|step| {
            early(limit - step, None).filter(|it| !it.is_substitute || step > 366 * DAY)
        })?;
        let mut ceiling = limit;
        while let Some(at) = best.next
            && let Some(later) = early(at, Some(Listed::UpTo(best.window.from)))
        {
            best = later;
            let middle = best.window.to.midpoint(ceiling);
            if middle > best.window.to {
                match early(middle, None)
                    .filter(|it| !it.is_substitute && it.window.from > best.window.from)
                {
                    Some(later) => best = later,
                    None => ceiling = middle,
                }
            }
        }
        Some(best.window.to_occurrence())
            .filter(|found| found.start < before && !search.has_given_up())
    }

    /// The tree in English, starting in lowercase.
    pub(crate) fn describe(&self) -> String {
        describe::phrase(&self.root, false)
    }

    /// What clock changes do, unless the tree counts only elapsed time.
    pub(crate) fn dst(&self) -> Option<(DstGap, DstFold)> {
        self.root
            .reads_the_clock()
            .then_some((self.clock.gap, self.clock.fold))
    }

    /// How a clock change touched the window that starts at `at`, if one does.
    pub(crate) fn clock_change_at(&self, at: Timestamp) -> Option<ClockChange> {
        let starts = |windows: &Self| {
            let found = windows.advance(&mut WindowsCursor::retrying(at), None);
            found.is_some_and(|found| found.start == at)
        };
        if !self.root.reads_the_clock() || !starts(self) {
            return None;
        }
        let mut strict = self.clone();
        strict.clock.gap = DstGap::Skip;
        if starts(&strict) {
            repeated_time(&self.clock.zone, at)
        } else {
            Some(ClockChange::Moved)
        }
    }
}

fn first_unlisted(
    search: &mut Search<'_>,
    mut at: Millis,
    parent: Option<Window>,
    listed: Option<Listed>,
) -> Option<Answer> {
    loop {
        let answer = search.answer(at, parent)?;
        if !listed.is_some_and(|listed| listed.is_past(answer.window)) {
            return Some(answer);
        }
        at = answer
            .next
            .filter(|&next| next > at || search.has_counted())?;
    }
}
