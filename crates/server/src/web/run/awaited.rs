//! What a run waits for of other jobs, with the buttons that mend it.

use jiff::tz::TimeZone;
use serde_json::json;
use tocsin_api::words;
use tocsin_engine::{Awaited, Mend, Run};

/// Occurrences that stand alike.
pub(super) struct Row {
    /// The page of their run, or else of their job.
    pub(super) path: String,
    pub(super) subject: String,
    pub(super) fate: String,
    pub(super) button: Option<Button>,
}

/// A request to the API.
pub(super) struct Button {
    pub(super) label: String,
    pub(super) path: String,
    pub(super) body: Option<String>,
    pub(super) question: Option<&'static str>,
    pub(super) done: String,
}

impl Row {
    pub(super) fn of(awaited: &Awaited, waiter: &Run, zone: &TimeZone) -> Self {
        let more = if awaited.more {
            ", and there are more"
        } else {
            ""
        };
        Self {
            path: (awaited.run.as_ref()).map_or_else(
                || format!("/jobs/{}", awaited.job),
                |run| format!("/runs/{run}"),
            ),
            subject: words::awaited_subject(awaited, zone),
            fate: words::awaited_fate(awaited, waiter) + more,
            button: awaited.mend.as_ref().map(|mend| Button::of(awaited, mend)),
        }
    }
}

impl Button {
    fn of(Awaited { job, .. }: &Awaited, mend: &Mend) -> Self {
        const FORCED: &str =
            "This was acknowledged, or its record has been pruned. Run it all the same?";
        match mend {
            Mend::Retry { run, force } => Self {
                label: format!("Retry {run}"),
                path: format!("/runs/{run}/retry"),
                body: force.then(|| json!({ "force": true }).to_string()),
                question: force.then_some(FORCED),
                done: format!("Run {run} is queued again."),
            },
            Mend::Backfill { from, to, force } => Self {
                label: format!("Backfill {job}"),
                path: format!("/jobs/{job}/backfill"),
                body: Some(json!({ "from": from, "to": to, "force": force }).to_string()),
                question: force.then_some(FORCED),
                done: format!("The backfill of {job} is queued."),
            },
            Mend::Resume => Self {
                label: format!("Resume {job}"),
                path: format!("/jobs/{job}/resume"),
                body: None,
                question: None,
                done: format!("{job} is resumed."),
            },
        }
    }
}
