//! A job without a schedule of its own, which keeps in step with its leader.

use crate::after::Taken;
use crate::machine::Machine;
use crate::{Job, JobName, JobState, Lane, Period, RunNotes, Trigger};

/// One pass makes no more runs than this for a leader's successes.
const MOST_AT_ONCE: u64 = 128;

impl Machine {
    /// Whether it must be [shown its leader](Self::follow).
    pub fn must_follow(&self) -> bool {
        self.state.links.must_follow
    }

    /// Takes word that there is news of its leader.
    pub fn follow_again(&mut self) {
        self.state.links.must_follow = self.job.leader().is_some();
    }

    /// The job whose successes it has been counting, if that is not its leader's name any more.
    pub fn earlier_leader(&self) -> Option<&JobName> {
        let taken = self.state.links.taken.as_ref()?;
        Some(&taken.leader).filter(|&it| Some(it) != self.job.leader())
    }

    /// Takes word that the [earlier leader](Self::earlier_leader) is the present one, renamed.
    pub fn leader_was_renamed(&mut self) {
        if let (Some(taken), Some(name)) = (&mut self.state.links.taken, self.job.leader()) {
            taken.leader = name.clone();
        }
    }

    /// Takes its leader as that is stored. With `None` it waits for the leader's next news.
    pub fn follow(&mut self, leader: Option<(&Job, &JobState)>) {
        let has_more = match leader.filter(|_| !self.state.is_given_up()) {
            Some((_, state)) if self.job.schedule.is_none() => self.take_successes(state),
            Some((job, state)) => {
                self.keep_in_step(job, state);
                false
            }
            None => false,
        };
        self.state.links.must_follow = has_more;
    }

    /// Forgets what an edit or a removal has made untrue.
    pub(in crate::machine) fn review_leader(&mut self) {
        let has_leader = self.job.leader().is_some() && !self.state.is_removed();
        let links = &mut self.state.links;
        links.must_follow = has_leader;
        links
            .taken
            .take_if(|_| !has_leader || self.job.schedule.is_some());
        links.leader_ended_at.take_if(|_| !has_leader);
    }

    /// The stored schedule is the leader's, but where its intervals count from and its `repeat` are in its state.
    fn keep_in_step(&mut self, leader: &Job, state: &JobState) {
        let ended_at = state.ended_at(leader);
        let before = std::mem::replace(&mut self.state.links.leader_ended_at, ended_at);
        let (anchor, handled) = (state.anchor(leader), self.state.last_handled());
        let has_yet_to_start = self.job.start > Some(anchor.max(handled));
        let is_off_grid = self.job.counts_with_leader()
            && (anchor != self.state.anchor(&self.job) || has_yet_to_start);
        // The time since an end is not caught up.
        if is_off_grid || (before.is_some() && ended_at.is_none()) {
            let anchor = self.job.counts_with_leader().then_some(anchor);
            self.position_on_grid(self.moment.now.max(handled), anchor);
        }
    }

    /// Adds a run for each success that has not had one. Returns whether some are left.
    fn take_successes(&mut self, leader: &JobState) -> bool {
        let (now, successes) = (self.moment.now, leader.links.successes);
        let Some(name) = self.job.leader().cloned() else {
            return false;
        };
        let known = self.state.links.taken.take();
        let known = known.filter(|it| it.leader == name && it.successes <= successes);
        let mut taken = known.unwrap_or_else(|| {
            // One may have come between the definition and this look.
            let since = self.state.scheduled_since();
            let is_new = leader.last_success().is_some_and(|it| it.at > since);
            Box::new(Taken {
                leader: name,
                successes: successes.saturating_sub(is_new.into()),
                at: since,
            })
        });
        for _ in 0..(successes - taken.successes).min(MOST_AT_ONCE) {
            taken.successes += 1;
            if self.state.is_in_bounds(&self.job, now) {
                self.state.counters.add_scheduled(1);
                let mut notes = RunNotes {
                    lane: Lane::Event,
                    ..RunNotes::default()
                };
                if self.job.after.len() > 1 {
                    notes.block.get_or_insert_default().period = Some(Period {
                        previous: taken.at,
                        due: now,
                        is_backfill: false,
                    });
                }
                self.enqueue(Trigger::Event, now, notes);
            }
            taken.at = now;
        }
        let has_more = taken.successes < successes;
        self.state.links.taken = Some(taken);
        has_more
    }
}
