//! A notifier that writes down what it is told, and by whom.

use std::fs;

use super::harness::{Cluster, list, text};
use crate::process::eventually;
use crate::server::Server;

/// The start of a jobs file. Each delivery is a line `KIND JOB SERVER` in the file `pages`.
pub(crate) const PAGER: &str = r#"
notify = ["pager"]
[notifiers.pager]
command = 'echo "$TOCSIN_ALERT_KIND $TOCSIN_JOB $SERVER" >> pages'
"#;

impl Server {
    /// The summaries of the alerts of one kind that have been raised, oldest first.
    pub(crate) fn alerts_of(&self, kind: &str) -> Vec<String> {
        let alerts = self.get("/alerts");
        let of_kind = (list(&alerts["items"]).iter().rev()).filter(|alert| alert["kind"] == kind);
        of_kind.map(|it| text(&it["summary"]).to_owned()).collect()
    }

    /// Waits for the first of them.
    #[track_caller]
    pub(crate) fn alerted(&self, kind: &str) -> Vec<String> {
        eventually(&format!("an alert of the kind {kind} is raised"), || {
            Some(self.alerts_of(kind)).filter(|alerts| !alerts.is_empty())
        })
    }

    /// Waits until its log holds `part` that many `times`.
    #[track_caller]
    pub(crate) fn has_logged(&self, part: &str, times: usize) {
        eventually(&format!("the log says {part:?} {times} times"), || {
            (self.process.stderr().matches(part).count() >= times).then_some(())
        });
    }
}

impl Cluster {
    /// Waits until a file in the working folder has `count` lines, and returns all that it has.
    #[track_caller]
    pub(crate) fn lines_in(&self, file: &str, count: usize) -> Vec<String> {
        eventually(&format!("{file} has {count} lines"), || {
            let text = fs::read_to_string(self.path(file)).ok()?;
            let lines: Vec<String> = text.lines().map(Into::into).collect();
            (lines.len() >= count).then_some(lines)
        })
    }
}
