//! How many runs start in each hour of the coming week, and where they pile up.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_engine::{JobName, later};
use tocsin_runtime::service::BlockingView;

use super::round_down;
use crate::problem::Result;
use crate::web::charts::brief;

const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const HOURS: usize = 7 * 24;
const SHADES: u64 = 4;
const PILE_UPS: usize = 3;
const JOBS_NAMED: usize = 5;

/// Steps through schedules, after which the jobs read so far must serve as a sample.
const MAX_STEPS: u64 = 200_000;
/// An hour with more occurrences than this is counted in bulk, at about this cost.
const STEPS_AN_HOUR: u64 = 64;

pub(super) struct Load {
    /// Each weekday's name and hours.
    pub(super) days: Vec<(&'static str, Vec<Hour>)>,
    pub(super) pile_ups: Vec<PileUp>,
    /// How many jobs were counted.
    pub(super) counted: usize,
    /// The runs in the median hour, and in the busiest.
    pub(super) usual: u64,
    pub(super) most: u64,
}

pub(super) struct Hour {
    pub(super) runs: u64,
    pub(super) text: String,
    /// From 0, for no run, to [`SHADES`].
    pub(super) shade: u64,
}

pub(super) struct PileUp {
    pub(super) hour: String,
    pub(super) runs: u64,
    /// Those that add most to it, beyond what they add to any hour.
    pub(super) named: Vec<JobName>,
    pub(super) others: usize,
}

/// Jobs with the same occurrences, and the runs that each has in every hour from Monday's first.
struct Group {
    names: Vec<JobName>,
    runs: [u64; HOURS],
}

impl Load {
    pub(super) fn of(
        view: &BlockingView,
        names: Vec<JobName>,
        zone: &TimeZone,
        now: Timestamp,
    ) -> Result<Self> {
        let (groups, counted) = sample(view, names, zone, now)?;
        let in_hour = |hour: usize| {
            let runs = |group: &Group| group.runs[hour] * group.names.len() as u64;
            groups.iter().map(runs).sum()
        };
        let runs: [u64; HOURS] = std::array::from_fn(in_hour);
        let mut ranked: [usize; HOURS] = std::array::from_fn(|hour| hour);
        ranked.sort_by_key(|&hour| Reverse(runs[hour]));
        let [most, usual, least] = [0, HOURS / 2, HOURS - 1].map(|rank| runs[ranked[rank]]);
        // Shades start at the quietest hour, so that a job that runs all the time hides nothing.
        let hour = |&runs: &u64| Hour {
            runs,
            text: brief(runs),
            shade: match runs {
                0 => 0,
                _ => 1 + (runs - least) * (SHADES - 1) / (most - least).max(1),
            },
        };
        let days = runs.chunks(24).map(|day| day.iter().map(hour).collect());
        let busy = ranked.into_iter().take_while(|&hour| runs[hour] > usual);
        let pile_ups = busy.filter_map(|hour| PileUp::at(hour, runs[hour], &groups));
        Ok(Self {
            days: DAYS.into_iter().zip(days).collect(),
            pile_ups: pile_ups.take(PILE_UPS).collect(),
            counted,
            usual,
            most,
        })
    }
}

impl PileUp {
    /// `None` if one job has the hour to itself.
    fn at(hour: usize, runs: u64, groups: &[Group]) -> Option<Self> {
        let mut jobs = Vec::new();
        for group in groups.iter().filter(|group| group.runs[hour] > 0) {
            let excess = group.runs[hour] - group.runs.iter().min()?;
            jobs.extend(group.names.iter().map(|name| (Reverse(excess), name)));
        }
        jobs.sort_unstable();
        let adding = jobs.iter().take_while(|(excess, _)| excess.0 > 0);
        let named: Vec<_> = adding
            .take(JOBS_NAMED)
            .map(|&(_, name)| name.clone())
            .collect();
        (jobs.len() > 1).then(|| Self {
            hour: format!("{} {:02}:00", DAYS[hour / 24], hour % 24),
            runs,
            others: jobs.len() - named.len(),
            named,
        })
    }
}

/// Counts the coming week of as many jobs as the bounds allow, and says how many those were.
fn sample(
    view: &BlockingView,
    names: Vec<JobName>,
    zone: &TimeZone,
    now: Timestamp,
) -> Result<(Vec<Group>, usize)> {
    let start = round_down(now, zone, 3600);
    let edge = |hours| later(start, Duration::from_hours(hours));
    let edges: Vec<_> = (1..=HOURS as u64 + 1).map(edge).collect();
    let place = |&edge: &Timestamp| {
        let wall = zone.to_datetime(edge);
        wall.weekday().to_monday_zero_offset() as usize * 24 + wall.hour() as usize
    };
    let places: Vec<_> = edges.iter().map(place).collect();

    let mut groups = HashMap::new();
    let (mut counted, mut steps) = (0, 0);
    for name in names {
        if steps > MAX_STEPS {
            break;
        }
        counted += 1;
        let stored = view.job(&name)?;
        let Some((likeness, stored)) =
            stored.and_then(|stored| Some((stored.likeness(now, edges[HOURS])?, stored)))
        else {
            continue;
        };
        let group = groups.entry(likeness).or_insert_with(|| {
            let mut runs = [0; HOURS];
            for (count, &place) in stored.coming(&edges, now).iter().zip(&places) {
                runs[place] += count;
                steps += STEPS_AN_HOUR.min(*count);
            }
            Group {
                names: Vec::new(),
                runs,
            }
        });
        group.names.push(name);
    }
    Ok((groups.into_values().collect(), counted))
}
