//! What a job will do next, or what keeps it from running.

use tocsin_api::words;
use tocsin_engine::PauseCause;

use super::Case;

impl Case<'_> {
    /// What comes next, without repeating what has been `said`.
    pub(super) fn outlook(&self, said: &str) -> String {
        let state = &self.stored.state;
        if let Some(hold) = self.hold() {
            let ends = state.pause().is_some_and(|pause| pause.until.is_some())
                && self.job.enabled
                && state.is_defined();
            return match (ends, said.contains(&hold)) {
                (true, true) => "the pause ends by itself".into(),
                (true, false) => hold,
                (false, true) => "nothing more is scheduled".into(),
                (false, false) => format!("nothing more is scheduled, because {hold}"),
            };
        }
        if self.maintenance_now().is_some_and(|it| said.contains(&it)) {
            return "nothing starts meanwhile".into();
        }
        if let Some(outlook) = self.maintenance_outlook() {
            return outlook;
        }
        if let Some(until) = state.ahead_of(self.now) {
            return words::clock_set_back(until, &self.zone);
        }
        match state.next_run(self.job) {
            None if let Some(watch) = self.job.inbox()
                && state.takes_files(self.job, self.now) =>
            {
                format!("the job waits for a file to settle under `{}`", watch.glob)
            }
            Some(due) if state.is_catching_up() && due <= self.now => {
                format!(
                    "the next to be caught up is the one due at {}",
                    self.time(due)
                )
            }
            Some(due) if self.job.heartbeat().is_some() => {
                format!("the next report is due at {}", self.time(due))
            }
            Some(due) => format!("the next run is due at {}", self.time(due)),
            None if let Some(awaited) = self.awaited() => awaited,
            None if let Some(leader) = self.job.leader().filter(|_| self.timeline.is_none()) => {
                format!("the job runs once for each success of {leader}")
            }
            None if self.timeline.is_none() => {
                "the job has no schedule, and runs only when triggered".into()
            }
            None => match (self.repeats_made(), self.job.until) {
                (Some(made), _) => format!("nothing more is scheduled, because {made}"),
                (None, Some(until)) => format!(
                    "nothing more is scheduled before its `until`, {}",
                    self.time(until)
                ),
                (None, None) => "the schedule has no further occurrence".into(),
            },
        }
    }

    /// What the job waits for, if its schedule names events.
    pub(super) fn awaited(&self) -> Option<String> {
        let events = self.job.events();
        let events = events
            .map(|event| event.to_string())
            .reduce(|all, one| format!("{all} or {one}"))?;
        let source = self
            .job
            .source
            .as_ref()
            .map(|source| format!(", as told by `{source}`"));
        Some(format!(
            "the job runs when {events}{}",
            source.unwrap_or_default()
        ))
    }

    /// What keeps the job from running by itself at present.
    pub(super) fn hold(&self) -> Option<String> {
        let state = &self.stored.state;
        if let Some(new) = state.renamed_to() {
            return Some(format!("the job has been renamed to {new}"));
        }
        if state.is_removed() {
            return Some("the job has been removed".into());
        }
        if let Some(absence) = state.absence() {
            let since = self.time(absence.since);
            return Some(format!(
                "the job has been absent from its file since {since}"
            ));
        }
        if !self.job.enabled {
            return Some("the job is disabled".into());
        }
        let pause = state.pause()?;
        let until = pause.until.map(|at| format!(", until {}", self.time(at)));
        let note = pause.note.as_ref().map(|note| format!(" ({note})"));
        let start = match pause.cause {
            PauseCause::Operator | PauseCause::TimeUp => {
                format!("the job has been paused since {}", self.time(pause.since))
            }
            PauseCause::Failure => {
                format!("a failed run paused the job at {}", self.time(pause.since))
            }
        };
        Some(start + &until.unwrap_or_default() + &note.unwrap_or_default())
    }

    pub(super) fn repeats_made(&self) -> Option<String> {
        let repeat = self.job.repeat?.get();
        (self.stored.state.scheduled_runs() >= repeat).then(|| {
            format!(
                "the job has made the {} that `repeat` allows",
                words::counted(repeat, "run")
            )
        })
    }
}
