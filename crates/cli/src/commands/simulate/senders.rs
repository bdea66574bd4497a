//! Pretend senders for the jobs that run elsewhere. They keep their own time, whatever the server does.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_config::JobsFile;
use tocsin_engine::{Job, JobName, earlier, later};
use tocsin_runtime::Behaviour;
use tocsin_schedule::Cursor;

use super::script::Script;

/// Each sender, by the time of its next report.
pub(super) struct Senders(BTreeMap<(Timestamp, JobName), Sender>);

struct Sender {
    job: Arc<Job>,
    from: Timestamp,
    cursor: Cursor,
    takes: Duration,
    left: u64,
}

impl Senders {
    /// A job that is told to fail has none, and so stays silent.
    pub(super) fn new(file: &JobsFile, script: &Script, from: Timestamp) -> Self {
        let mut senders = Self(BTreeMap::new());
        for (name, defined) in &file.jobs {
            let job = &defined.job;
            let Behaviour { takes, fails, .. } = script.of_job(name);
            if let Some(schedule) = &job.schedule
                && job.heartbeat().is_some()
                && job.enabled
                && !fails
            {
                let from = job.start.map_or(from, |start| start.max(from));
                let sender = Sender {
                    job: job.clone(),
                    from,
                    cursor: schedule.cursor_from(from),
                    takes,
                    left: job.repeat.map_or(u64::MAX, u64::from),
                };
                senders.plan(name.clone(), sender);
            }
        }
        senders
    }

    /// The next report that falls in `uptime`. Earlier ones found nobody listening.
    pub(super) fn next_in(
        &mut self,
        uptime: &RangeInclusive<Timestamp>,
    ) -> Option<(Timestamp, JobName)> {
        loop {
            let first = self.0.first_entry();
            let first = first.filter(|first| first.key().0 <= *uptime.end())?;
            let ((at, name), mut sender) = first.remove_entry();
            let is_heard = uptime.contains(&at);
            if is_heard {
                sender.left -= 1;
            } else {
                let lead = sender.takes + Duration::from_nanos(1);
                sender.cursor.move_up_to(earlier(*uptime.start(), lead));
            }
            self.plan(name.clone(), sender);
            if is_heard {
                return Some((at, name));
            }
        }
    }

    fn plan(&mut self, name: JobName, mut sender: Sender) {
        if let Some(schedule) = &sender.job.schedule
            && let Some(next) = schedule.advance(&mut sender.cursor)
            && sender.job.until.is_none_or(|until| next.start <= until)
            && sender.left > 0
        {
            let at = later(next.start.max(sender.from), sender.takes);
            self.0.insert((at, name), sender);
        }
    }
}
