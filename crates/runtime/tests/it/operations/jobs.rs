//! The jobs of a history, and what their operator knows of them.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use tocsin_engine::{CatchUp, Job, JobName, OnLost, Overlap, Watch};
use tocsin_schedule::Schedule;
use tocsin_store::{Definition, Origin};

use crate::positions::ahead_by;
use crate::world::{attempts, definition, job, name};

pub(super) const POOL: &str = "pair";
pub(super) const FOLDER: &str = "/in";

/// Each has some occurrences in common with the others.
const SCHEDULES: [&[&str]; 4] = [
    &["*/5 * * * *"],
    &["*/10 * * * *"],
    &["*/10 * * * *", "3,33 * * * *"],
    &["*/15 * * * *"],
];

pub(super) fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub(super) fn frequent(random: &mut Rng) -> Option<Schedule> {
    let texts = pick(random, &SCHEDULES).iter();
    Schedule::union(texts.map(|text| text.parse().expect("a schedule")))
}

pub(super) fn daily(hours_ahead: u8) -> Option<Schedule> {
    ahead_by(hours_ahead, "0 9 * * *")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Frequent,
    /// In a zone whose rules change.
    Daily,
    Files,
}

/// One job, under whatever name. Its tag is its index, by which its assignments are known.
pub(super) struct Known {
    pub(super) kind: Kind,
    pub(super) name: JobName,
    pub(super) job: Job,
    pub(super) is_absent: bool,
    pub(super) is_paused: bool,
    /// Each schedule that it has had, and the stretch of true time in which that was in force.
    pub(super) schedules: Vec<(Schedule, Timestamp, Timestamp)>,
    /// Its schedule changed while the clock was ahead. It then cannot tell which schedule ran what
    /// in that stretch, and runs nothing there.
    pub(super) was_edited_ahead: bool,
    /// The numbers of the runs that were triggered.
    pub(super) triggered: Vec<i64>,
}

impl Known {
    pub(super) fn new(index: usize, kind: Kind, now: Timestamp, random: &mut Rng) -> Self {
        let few = CatchUp::All {
            window: CatchUp::WINDOW,
            limit: NonZeroU64::new(3).expect("not zero"),
        };
        let job = job("", |job| {
            job.schedule = match kind {
                Kind::Frequent => frequent(random),
                Kind::Daily => daily(2),
                Kind::Files => "on new file arrives".parse().ok(),
            };
            job.watch = (kind == Kind::Files).then(|| Watch {
                base: FOLDER.into(),
                glob: "*".into(),
                settle: Watch::SETTLE,
            });
            job.tags = vec![index.to_string()];
            job.overlap = pick(random, &[Overlap::Skip, Overlap::Queue, Overlap::Allow]);
            // Without a draw, which would change every seed's history.
            job.max_running =
                NonZeroU32::new(index as u32 % 3).filter(|_| job.overlap == Overlap::Allow);
            job.catch_up = pick(random, &[CatchUp::Latest, CatchUp::None, few]);
            job.on_lost = pick(random, &[OnLost::Fail, OnLost::Rerun]);
            job.retry = attempts(random.u32(..3), pick(random, &["0s", "4m"]));
            job.jitter = Duration::from_secs(pick(random, &[0, 45, 3600]));
            job.pool = random.bool().then(|| POOL.into());
            job.keep.runs = pick(random, &[1, 1000]);
        });
        let schedules = job.schedule.iter().filter(|_| kind == Kind::Frequent);
        Self {
            kind,
            name: name(&format!("job{index}")),
            schedules: schedules
                .map(|it| (it.clone(), now, Timestamp::MAX))
                .collect(),
            job,
            is_absent: false,
            is_paused: false,
            was_edited_ahead: false,
            triggered: Vec::new(),
        }
    }

    /// Its table in the file, which says nothing of a zone's rules.
    pub(super) fn definition(&self) -> Definition {
        let mut written = self.job.clone();
        written.schedule.take_if(|_| self.kind == Kind::Daily);
        Definition {
            origin: Origin::File,
            spec: serde_json::json!(written).to_string(),
            ..definition(self.job.clone())
        }
    }
}
