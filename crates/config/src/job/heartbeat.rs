//! `heartbeat`: a job that runs elsewhere.

use tocsin_engine::Heartbeat;

use super::spec::{JobSpec, refuse_without};
use crate::fault::Faults;
use crate::shape::{Positive, table};

table! {
    HeartbeatSpec, "`heartbeat`" {
        /// How long after an occurrence, or a window's end, a report may come.
        grace: Positive,
    }
}

pub(super) fn resolve(spec: &JobSpec, faults: &mut Faults) -> Option<Heartbeat> {
    let keys = [
        ("env_file", spec.env_file.is_written()),
        ("secrets", spec.secrets.is_written()),
        ("params", spec.params.is_written()),
        ("after", spec.after.is_written()),
        ("watch", spec.watch.is_written()),
        ("timeout", spec.timeout.is_written()),
        ("deadline", spec.deadline.is_written()),
        ("jitter", spec.jitter.is_written()),
        ("retry", spec.retry.is_written()),
        ("on_lost", spec.on_lost.is_written()),
        ("lost_after", spec.lost_after.is_written()),
        ("overlap", spec.overlap.is_written()),
        ("max_running", spec.max_running.is_written()),
        ("catch_up", spec.catch_up.is_written()),
        ("first_run", spec.first_run.is_written()),
        ("pool", spec.pool.is_written()),
        ("nodes", spec.nodes.is_written()),
        ("priority", spec.priority.is_written()),
    ];
    refuse_without("an action that runs here, not `heartbeat`", &keys, faults);
    if !spec.schedule.is_written() {
        faults
            .error_at("heartbeat", "`heartbeat` needs `schedule`")
            .blame_key()
            .help("say when reports are due, as in `schedule = \"every 1h\"`");
    }
    let grace = &spec.heartbeat.get()?.grace;
    if !grace.is_written() {
        faults
            .error_at("heartbeat", "`heartbeat` needs `grace`")
            .help("say how late a report may be, as in `heartbeat = { grace = \"10m\" }`");
    }
    Some(Heartbeat::new(grace.get()?.0))
}
