//! Asking a tree for its window at an instant.

use super::Windows;
use super::counters::Counters;
use super::model::{Cycle, DAY, Day, HOUR, Millis, Node, Times, Until};
use super::wall::WallClock;
use super::window::{Answer, BEGINNING, END, Window};
use crate::Budget;

/// How far a search runs past the last date that it knows of. Every kind of year, by length and
/// first weekday, comes round within 40.
pub(super) const HORIZON: Millis = 50 * 366 * DAY;
/// How many elements one search may ask. Nesting multiplies loops, so a horizon is not enough.
const MAX_ASKS: u32 = 1_000_000;

/// One bounded search through a tree.
pub(super) struct Search<'a> {
    windows: &'a Windows,
    clock: &'a WallClock,
    counters: &'a mut Counters,
    asks_left: u32,
    /// The instant that the question is about. A parent moves the instant at which its children
    /// are asked, but only what has ended by this one is past.
    present: Millis,
    horizon: Millis,
    /// Whether a recurring element ran into the horizon, rather than out of windows.
    met_horizon: bool,
}

impl<'a> Search<'a> {
    pub(super) fn new(windows: &'a Windows, counters: &'a mut Counters) -> Self {
        Self {
            windows,
            clock: &windows.clock,
            counters,
            asks_left: MAX_ASKS,
            present: BEGINNING,
            horizon: END,
            met_horizon: false,
        }
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.asks_left == 0
    }

    /// Whether asking again at the same instant might give something else.
    pub(super) fn has_counted(&self) -> bool {
        !self.counters.is_empty()
    }

    /// The whole tree's answer. A search that was cut short has none, rather than a wrong one.
    pub(super) fn answer(&mut self, at: Millis, parent: Option<Window>) -> Option<Answer> {
        let at = at.clamp(BEGINNING, END);
        let named = self.windows.last_named_day.map_or(at, |day| day * DAY);
        self.horizon = (at.max(named) + HORIZON).min(END);
        let answer = self.ask_afresh(&self.windows.root, at, parent)?;
        (!self.has_given_up() && answer.window.from < END).then_some(answer)
    }

    fn ask_afresh(&mut self, node: &Node, at: Millis, parent: Option<Window>) -> Option<Answer> {
        let outer = std::mem::replace(&mut self.present, at);
        let answer = self.ask(node, at, parent);
        self.present = outer;
        answer
    }

    fn ask(&mut self, node: &Node, at: Millis, parent: Option<Window>) -> Option<Answer> {
        self.asks_left = self.asks_left.checked_sub(1)?;
        Budget::charge(1);
        if at >= END {
            return None;
        }
        let mut answer = self.evaluate(node, at, parent)?;
        answer.slots_until = match node {
            Node::Interval(_) => Some(END),
            Node::Recurring(..)
            | Node::Dates { .. }
            | Node::Once(..)
            | Node::Count { .. }
            | Node::List(_)
            | Node::Broken { .. } => answer.slots_until,
            _ => None,
        }
        .map(|until| until.min(parent.map_or(END, |parent| parent.to)));
        Some(answer)
    }

    fn evaluate(&mut self, node: &Node, at: Millis, parent: Option<Window>) -> Option<Answer> {
        match node {
            Node::Recurring(cycle, refinement) => {
                self.recurring(*cycle, refinement.as_deref(), at, parent)
            }
            Node::Dates {
                from,
                to,
                refinement,
            } => {
                let midnight = |day: Day| self.clock.instant(day * DAY);
                let to = to.map_or(END, |day| midnight(day + 1));
                let window = Window::new(from.map_or(BEGINNING, midnight), to);
                if at >= window.to || !window.is_admitted(parent) {
                    return None;
                }
                self.refine(window, refinement.as_deref(), at)
                    .map(Answer::continued)
            }
            Node::Once(times, refinement) => self.once(*times, refinement.as_deref(), at, parent),
            Node::Interval(length) => {
                let origin = parent.map_or(at, |parent| parent.from);
                let from = origin + (at - origin).max(0) / length * length;
                let slot = Window::new(from, from.saturating_add(*length));
                slot.is_admitted(parent).then(|| slot.into())
            }
            Node::Now => {
                let now = Window::point(at);
                now.is_admitted(parent)
                    .then(|| Answer::from(now).then_at(Some(at)))
            }
            Node::Count {
                limit,
                counter,
                per_parent: true,
                of,
            } => {
                let left = limit.saturating_sub(self.counters.tally(*counter, parent));
                Some(
                    (left > 0)
                        .then(|| self.ask(of, at, parent))??
                        .slots_at_most(left),
                )
            }
            // A tally that is never reset must not be spent on asks that find nothing.
            Node::Count {
                limit,
                counter,
                per_parent: false,
                of,
            } => {
                let left = limit.saturating_sub(self.counters.total(*counter));
                let answer = (left > 0).then(|| self.ask(of, at, parent))??;
                self.counters.tally(*counter, None);
                Some(answer.slots_at_most(left))
            }
            Node::List(members) => self.earliest(members, at, parent),
            Node::Broken {
                schedule,
                breaks,
                alternative,
            } => self.broken(schedule, breaks, alternative.as_deref(), at, parent),
            Node::After(of, refinement) => {
                let first = self.ask(of, at, parent)?.window;
                let second = self.ask_afresh(of, first.to, parent);
                let window = Window::new(first.end(), second.map_or(END, |it| it.window.end()));
                let answer = self.refine(window, refinement.as_deref(), window.from)?;
                Some(answer.then_at(Some(first.to)))
            }
            Node::EndOf(of) => {
                let ended = self.ask(of, at, parent)?;
                Some(Answer::from(Window::point(ended.window.end())).then_at(ended.next))
            }
            Node::Last(of) => self.last(of, at, parent),
            Node::Nth(nth, of) => {
                let mut answer = self.ask_afresh(of, parent.map_or(at, |it| it.from), parent)?;
                for _ in 1..*nth {
                    answer = self.ask_afresh(of, answer.next?, parent)?;
                }
                (answer.window.to > at).then_some(answer)
            }
            Node::DayAfter(refinement) => {
                let day = self.clock.last_day(parent.unwrap_or(Window::point(at)));
                self.whole_day(day + 1, refinement.as_deref())
            }
            Node::DayBefore(refinement) => {
                let day = self.clock.day(parent.map_or(at, |parent| parent.from));
                let answer = self.whole_day(day - 1, refinement.as_deref())?;
                Some(answer.then_at(Some(parent.map_or(at, |parent| parent.to))))
            }
            Node::DayLater(of) => self.day_later(of, at, parent),
        }
    }

    /// The first of the members' answers. Its slots go on until another member's answer starts.
    fn earliest(&mut self, members: &[Node], at: Millis, parent: Option<Window>) -> Option<Answer> {
        // With the instant until which its member is sure to give nothing else.
        let (mut first, mut others_from) = (None::<(Answer, Millis)>, self.horizon);
        for member in members {
            let answer = self.ask(member, at, parent);
            let mut quiet_until = match member.is_steady(parent.is_some()) {
                true => answer.map_or(END, |it| it.window.from),
                false => BEGINNING,
            };
            if let Some(answer) = answer
                && first.is_none_or(|(first, _)| answer.window.from < first.window.from)
            {
                quiet_until = (first.replace((answer, quiet_until))).map_or(END, |it| it.1);
            }
            others_from = others_from.min(quiet_until);
        }
        first.map(|(answer, _)| answer.slots_before(others_from))
    }

    fn refine(&mut self, window: Window, refinement: Option<&Node>, at: Millis) -> Option<Answer> {
        match refinement {
            Some(refinement) => self.ask(refinement, at.max(window.from), Some(window)),
            None => Some(window.into()),
        }
    }

    fn recurring(
        &mut self,
        cycle: Cycle,
        refinement: Option<&Node>,
        at: Millis,
        parent: Option<Window>,
    ) -> Option<Answer> {
        let bounds = parent.unwrap_or(Window::new(BEGINNING, END));
        let ahead = self.first_within(bounds, cycle, refinement, at);
        if refinement.is_none() || ahead.is_some_and(|answer| answer.window.from <= at) {
            return ahead.map(Answer::continued);
        }
        // What began in the previous window may outlast it: Friday's night shift, on Saturday.
        cycle
            .window_before(self.clock, at)
            .filter(|window| window.is_admitted(parent))
            .and_then(|window| self.refine(window, refinement, at))
            .filter(|answer| answer.window.to > at)
            .or(ahead)
            .map(Answer::continued)
    }

    /// The first answer from any window that starts inside `bounds`.
    fn first_within(
        &mut self,
        bounds: Window,
        cycle: Cycle,
        refinement: Option<&Node>,
        at: Millis,
    ) -> Option<Answer> {
        let mut window = cycle.window_at(self.clock, at.max(bounds.from))?;
        while window.from < bounds.to.min(self.horizon) && !self.has_given_up() {
            if window.from >= bounds.from
                && let Some(answer) = self.refine(window, refinement, at)
            {
                return Some(answer);
            }
            window = cycle.window_at(self.clock, window.to)?;
        }
        self.met_horizon |= window.from < bounds.to;
        None
    }

    fn once(
        &mut self,
        times: Times,
        refinement: Option<&Node>,
        at: Millis,
        parent: Option<Window>,
    ) -> Option<Answer> {
        let mut day = self.clock.day(parent.map_or(at, |parent| parent.from));
        // With no parent to hold its date, last night's window must not be lost at midnight.
        if parent.is_none()
            && let [Some(last_night), _] = self.times_on(day - 1, times, None)
            && (at + 1..END).contains(&last_night.to)
        {
            day -= 1;
        }
        let windows = self.times_on(day, times, parent);
        let last = windows[1].or(windows[0])?;
        windows.into_iter().flatten().find_map(|window| {
            let answer = window
                .is_admitted(parent)
                .then(|| self.refine(window, refinement, at))?
                .filter(|answer| at < window.to || at < answer.window.to)?
                .continued();
            Some(answer.then_at(answer.next.filter(|_| answer.window.to < last.to)))
        })
    }

    fn times_on(&self, day: Day, times: Times, parent: Option<Window>) -> [Option<Window>; 2] {
        let midnight = day * DAY;
        let from = times.from.unwrap_or(0);
        let last_day = parent.map(|parent| self.clock.last_day(parent));
        let to = match (times.to, last_day) {
            (Until::TimeOnLastDay(to), Some(last_day)) if last_day > day => last_day * DAY + to,
            (Until::Time(to) | Until::TimeOnLastDay(to), _) => {
                midnight + if to < from { to + DAY } else { to }
            }
            (Until::ParentEnds, Some(last_day)) => (last_day + 1) * DAY,
            (Until::ParentEnds, None) => END + DAY,
        };
        match (times.from, parent) {
            (None, None) => [Some(Window::new(BEGINNING, self.clock.instant(to))), None],
            _ => self.clock.between(midnight + from, to),
        }
    }

    fn whole_day(&mut self, day: Day, refinement: Option<&Node>) -> Option<Answer> {
        let window = self.clock.days(day, day + 1);
        self.refine(window, refinement, window.from)
            .filter(|answer| answer.window.to > self.present)
    }

    fn day_later(&mut self, of: &Node, at: Millis, parent: Option<Window>) -> Option<Answer> {
        // Whatever began up to two days ago, give or take a clock change, is still current.
        let mut cursor = (at - 2 * DAY - 2 * HOUR).max(parent.map_or(BEGINNING, |it| it.from));
        loop {
            let answer = self.ask_afresh(of, cursor, parent)?;
            let start = self.clock.wall(answer.window.from) + DAY;
            let window = Window::new(self.clock.instant(start), self.clock.instant(start + DAY));
            if window.to > at {
                return Some(Answer::from(window).then_at(answer.next.and(Some(window.to))));
            }
            cursor = answer.next?;
        }
    }

    fn last(&mut self, of: &Node, mut at: Millis, parent: Option<Window>) -> Option<Answer> {
        if let Node::Interval(_) = of {
            at = at.max(parent.filter(|parent| parent.to < END)?.to - 1);
        }
        let mut answer = self.ask(of, at, parent)?;
        let mut latest = answer;
        while let Some(next) = answer.next.filter(|&next| next > at) {
            at = next;
            self.met_horizon = false;
            answer = match self.ask(of, at, parent) {
                Some(later) if at < self.horizon => later,
                None if !self.met_horizon => break,
                // What never ends has no last.
                _ => return None,
            };
            if answer.window.from > latest.window.from {
                latest = answer;
            }
        }
        Some(latest)
    }

    fn broken(
        &mut self,
        schedule: &Node,
        breaks: &Node,
        alternative: Option<&Node>,
        mut at: Millis,
        parent: Option<Window>,
    ) -> Option<Answer> {
        // Only an alternative can care where a break ends once the parent has.
        let far = match (parent, alternative) {
            (Some(parent), None) => parent.to.min(self.horizon),
            _ => self.horizon,
        };
        while at < self.horizon {
            let due = self.ask(schedule, at, parent)?;
            let start = due.window.from;
            let next = self.ask_afresh(breaks, start, None).map(|it| it.window);
            let Some(mut pause) = next.filter(|it| (it.from..it.to).contains(&start)) else {
                return Some(due.slots_before(match breaks.is_steady(false) {
                    true => next.map_or(self.horizon, |it| it.from),
                    false => BEGINNING,
                }));
            };
            while pause.to < far
                && let Some(more) = self.break_at(breaks, pause.to)
            {
                pause.to = more.to;
            }
            if pause.to >= self.horizon {
                pause.to = END;
            }
            let resume = due.next.map(|next| next.max(pause.to));
            if let Some(instead) = alternative.and_then(|it| self.substitute(it, breaks, at, pause))
            {
                return Some(Answer {
                    is_substitute: true,
                    slots_until: None,
                    ..instead.then_at(resume)
                });
            }
            at = resume?;
        }
        None
    }

    /// The break that covers `at`. Breaks get no parent, or one that began before it would be missed.
    fn break_at(&mut self, breaks: &Node, at: Millis) -> Option<Window> {
        let pause = self.ask_afresh(breaks, at, None)?.window;
        (pause.from..pause.to).contains(&at).then_some(pause)
    }

    /// The alternative's answer. One that steps back into an earlier break steps back over that too.
    fn substitute(
        &mut self,
        alternative: &Node,
        breaks: &Node,
        at: Millis,
        mut pause: Window,
    ) -> Option<Answer> {
        loop {
            let answer = self.ask(alternative, at.max(pause.from), Some(pause))?;
            let start = answer.window.from;
            match (start < pause.from).then(|| self.break_at(breaks, start)) {
                Some(Some(earlier)) => pause.from = earlier.from,
                _ => return Some(answer),
            }
        }
    }
}
