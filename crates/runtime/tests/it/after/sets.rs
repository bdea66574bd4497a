//! The occurrences that a run waits for, against a reading that lists and places each one by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tocsin_engine::{
    After, HolidayRule, Job, JobHolidays, JobState, Machine, Match, Moment, Overlap, Period,
    Timetable, WorkingDays,
};
use tocsin_schedule::Parser;

use crate::world::{World, name};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Cron, Quartz, systemd, Cleo, a recurrence rule and an interval. Some fall in the hours that clocks change in.
const SCHEDULES: &[&str] = &[
    "0 * * * *",
    "30 2 * * *",
    "15 1,2,3 * * *",
    "0 0 * * *",
    "0 5 * * MON-FRI",
    "0 0 9 ? * SAT,SUN",
    "0 40 */5 * * ?",
    "Mon,Thu,Sun *-*-* 01:30:00",
    "*-*-* 00/6:10:00",
    "at 23:30",
    "DTSTART:20260101T013000\nRRULE:FREQ=DAILY;INTERVAL=2",
    "every 7h",
    "rate(100 minutes)",
];

const ZONES: &[&str] = &[
    "UTC",
    "Europe/London",
    "America/New_York",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
    "America/Santiago",
];

/// Some days before one of those zones changes its clocks.
const STARTS: &[&str] = &[
    "03-04", "03-25", "04-01", "09-02", "09-30", "10-21", "10-28",
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

struct Side {
    job: Job,
    created_at: Timestamp,
    days_off: BTreeSet<Date>,
    has_weekends: bool,
}

impl Side {
    fn random(random: &mut Rng, start: Timestamp) -> Self {
        let zone = TimeZone::get(pick(random, ZONES)).expect("a zone");
        let (text, mut job) = (pick(random, SCHEDULES), Job::default());
        job.schedule = Some(Parser::new().zone(zone).parse(text).expect(text));
        let mut within = |days: i64| start + SignedDuration::from_mins(random.i64(0..days * 1440));
        let days_off =
            BTreeSet::from_iter((0..3).map(|_| TimeZone::UTC.to_datetime(within(9)).date()));
        let (created_at, from, until) = (within(3), within(4), within(5) + DAY * 4);
        let has_weekends = random.bool();
        let rules = [HolidayRule::Skip, HolidayRule::Next, HolidayRule::Previous];
        job.holidays = (random.u8(..3) > 0).then(|| {
            let weekend = [Weekday::Saturday, Weekday::Sunday]
                .into_iter()
                .filter(|_| has_weekends);
            let mut holidays = JobHolidays::new("days".into(), pick(random, &rules));
            holidays.days = Some(Arc::new(WorkingDays::new(days_off.clone(), weekend)));
            holidays
        });
        (job.start, job.until) = (
            (random.u8(..4) == 0).then_some(from),
            (random.u8(..4) == 0).then_some(until),
        );
        job.overlap = Overlap::Allow;
        Self {
            job,
            created_at,
            days_off,
            has_weekends,
        }
    }

    fn state(&self) -> JobState {
        let (now, job) = (self.created_at, Arc::new(self.job.clone()));
        Machine::create(name("job"), job, Moment { now, seed: 1 })
            .finish()
            .state
    }

    fn works_on(&self, day: Date) -> bool {
        let is_weekend = matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday);
        !(self.days_off.contains(&day) || (self.has_weekends && is_weekend))
    }

    /// Where the calendar puts a nominal time. A wall time that is skipped becomes the first that is not.
    fn place(&self, at: Timestamp) -> Option<Timestamp> {
        let zone = self.job.zone();
        let wall = zone.to_datetime(at);
        let step = match self.job.holidays.as_ref().map(|it| it.rule) {
            Some(_) if self.works_on(wall.date()) => return Some(at),
            None => return Some(at),
            Some(HolidayRule::Skip) => return None,
            Some(HolidayRule::Next) => Date::tomorrow,
            Some(HolidayRule::Previous) => Date::yesterday,
        };
        let mut days = std::iter::successors(Some(wall.date()), |&day| step(day).ok());
        let mut wall = days
            .find(|&day| self.works_on(day))?
            .to_datetime(wall.time());
        while zone.to_datetime(zone.to_timestamp(wall).ok()?) != wall {
            wall += SignedDuration::from_mins(1);
        }
        zone.to_timestamp(wall).ok()
    }

    /// The nominal time of each occurrence within a month of `around`, by when it falls due.
    fn listed(&self, around: Timestamp, is_bounded: bool) -> BTreeMap<Timestamp, Timestamp> {
        let schedule = self.job.schedule.as_ref().expect("a schedule");
        let (start, until) = (
            self.job.start.filter(|_| is_bounded),
            self.job.until.filter(|_| is_bounded),
        );
        let from = match schedule.interval() {
            Some(_) => self
                .job
                .start
                .map_or(self.created_at, |it| it.max(self.created_at)),
            None => around - DAY * 30,
        };
        let all = schedule
            .after(from)
            .map(|it| it.start)
            .take_while(|&at| at < around + DAY * 30);
        let mut listed = BTreeMap::new();
        for nominal in all.filter(|&at| Some(at) >= start) {
            let Some(due) = self.place(nominal) else {
                continue;
            };
            // Of those that land on one instant, the day's own is kept, or else the earliest.
            if due == nominal || !listed.contains_key(&due) {
                listed.insert(due, nominal);
            }
        }
        listed.retain(|&due, _| Some(due) >= start && until.is_none_or(|until| due <= until));
        listed
    }
}

struct Pair {
    upstream: Side,
    dependent: Side,
    start: Timestamp,
    theirs: BTreeMap<Timestamp, Timestamp>,
    own: BTreeMap<Timestamp, Timestamp>,
}

impl Pair {
    fn random(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let start = format!("2026-{}T00:00:30Z", pick(random, STARTS))
            .parse()
            .expect("a time");
        let (upstream, dependent) = (Side::random(random, start), Side::random(random, start));
        Self {
            theirs: upstream.listed(start, true),
            own: dependent.listed(start, false),
            upstream,
            dependent,
            start,
        }
    }

    /// Some of the dependent's occurrences that have one before them, as due and nominal times.
    fn occurrences(&self, most: usize) -> Vec<(Timestamp, Timestamp)> {
        let first = self.own.keys().next();
        let all = self
            .own
            .range(self.start..self.start + DAY * 8)
            .filter(|it| Some(it.0) > first);
        let step = all.clone().count().div_ceil(most).max(1);
        all.step_by(step)
            .map(|(&due, &nominal)| (due, nominal))
            .collect()
    }

    /// The nominal times that the occurrence which is `due` then waits for, in the order in which they fall due.
    fn expected(&self, due: Timestamp, rule: Match, is_backfill: bool) -> Vec<Timestamp> {
        let previous = self
            .own
            .keys()
            .rfind(|&&at| at < due)
            .expect("an earlier one");
        let latest = self.theirs.keys().rfind(|&&at| at <= due);
        let date = |at| self.dependent.job.zone().to_datetime(at).date();
        let set = self.theirs.iter().filter(|&(at, _)| match rule {
            Match::SincePrevious => previous < at && *at <= due,
            Match::SameDate => date(*at) == date(due),
            Match::Latest => Some(at) == latest,
        });
        let existed = set.filter(|it| is_backfill || *it.0 > self.upstream.created_at);
        existed.map(|(_, &nominal)| nominal).collect()
    }

    fn describe(&self) -> String {
        let side = |it: &Side| format!("{} {}", it.created_at, serde_json::json!(it.job));
        format!(
            "upstream {}\ndependent {}",
            side(&self.upstream),
            side(&self.dependent)
        )
    }
}

#[test]
fn the_set_is_what_a_brute_force_reading_gives() {
    let (mut sets, mut members) = (0, 0);
    for seed in 0..400 {
        let pair = Pair::random(seed);
        let (job, state) = (&pair.dependent.job, pair.dependent.state());
        let upstream = (&pair.upstream.job, &pair.upstream.state());
        let timetable = Timetable::of(upstream.0, upstream.1).unwrap();
        for (due, nominal) in pair.occurrences(8) {
            for (&rule, is_backfill) in Match::ALL.iter().flat_map(|it| [(it, false), (it, true)]) {
                let window =
                    Period::of(job, &state, nominal, is_backfill).window(job, rule, upstream);
                let found = window.iter().flat_map(|&it| timetable.occurrences(it));
                let found = Vec::from_iter(found.map(|it| it.nominal.first));
                let count = window
                    .and_then(|it| timetable.tally(it))
                    .map_or(0, |it| it.count);
                let expected = pair.expected(due, rule, is_backfill);
                assert_eq!(
                    (&found, count),
                    (&expected, expected.len() as u64),
                    "seed {seed}: {rule} at {nominal}, in {window:?}\n{}",
                    pair.describe()
                );
                (sets, members) = (sets + 1, members + count);
            }
        }
    }
    assert!(sets > 10_000 && members > sets, "{sets} {members}");
}

/// The real scheduler runs the upstream, which fails, succeeds and is paused by turns.
#[test]
fn the_unsatisfied_are_those_of_the_set_that_have_not_succeeded() {
    let mut unsatisfied = 0;
    for seed in 0..40 {
        let (mut pair, mut random) = (Pair::random(seed), Rng::with_seed(seed));
        let mut world = World::empty(&pair.upstream.created_at.to_string());
        pair.upstream.job.keep.runs = 1;
        world.define("job", pair.upstream.job.clone());
        world.define(
            "other",
            crate::world::job("0 0 1 1 *", |it| it.after = vec![After::new(name("job"))]),
        );
        let mut succeeded = BTreeSet::new();
        while world.simulation.now() < pair.start + DAY * 10 {
            let (fails, pauses) = (random.u8(..3) == 0, random.u8(..4) == 0);
            world.fails(fails).ask(if pauses {
                Machine::pause
            } else {
                Machine::resume
            });
            let end = world.simulation.now() + SignedDuration::from_mins(random.i64(0..1500));
            world.simulation.run_until(end).unwrap();
            let started = world.assignments.take().into_iter().filter(|_| !fails);
            succeeded.extend(started.map(|it| it.1.scheduled_at));
        }
        let (mut job, state) = (pair.dependent.job.clone(), pair.dependent.state());
        for ((due, nominal), &rule) in pair
            .occurrences(12)
            .into_iter()
            .zip(Match::ALL.iter().cycle())
        {
            job.after = vec![After::new(name("job"))];
            job.after[0].rule = rule;
            let period = Period::of(&job, &state, nominal, false);
            let found = world
                .simulation
                .store()
                .read(|db| db.waiting_for(&job, period, usize::MAX));
            let found = found.unwrap();
            let mut expected = pair.expected(due, rule, false);
            // Nor is one waited for that has only been moved to after the job was added.
            expected.retain(|at| !succeeded.contains(at) && *at > pair.upstream.created_at);
            let covers = |at| {
                found
                    .iter()
                    .any(|it| (it.scheduled_at..=it.last_scheduled_at).contains(at))
            };
            let count: u64 = found.iter().map(|it| it.count).sum();
            assert!(
                count == expected.len() as u64 && expected.iter().all(covers),
                "seed {seed}: {rule} at {nominal}: {expected:?} {found:#?}\n{}",
                pair.describe()
            );
            unsatisfied += count;
        }
    }
    assert!(unsatisfied > 200, "{unsatisfied}");
}
