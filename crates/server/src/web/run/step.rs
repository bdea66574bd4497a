//! The step that is chosen in a workflow's graph.

use jiff::tz::TimeZone;
use serde_json::Value;
use tocsin_api::words;
use tocsin_engine::{Run, RunIf, StepRecord, StepSkip, StepState};
use tocsin_runtime::service::View;
use tocsin_runtime::service::steps::chosen::{Contents, Selection};

use super::items::Items;
use crate::problem::Result;

/// The page is fetched every few seconds, so a larger output is only linked to.
const MAX_SHOWN_BYTES: u64 = 16 << 10;

pub(super) struct Chosen {
    pub(super) record: StepRecord,
    /// The step's, or that of its item if one is chosen. So is `output`.
    pub(super) state: StepState,
    pub(super) facts: Vec<(&'static str, String)>,
    /// The chosen item.
    pub(super) value: Option<Output>,
    /// Set once it has succeeded.
    pub(super) output: Option<Output>,
    /// Set for a fan-out, unless an item is chosen.
    pub(super) items: Option<Items>,
}

pub(super) enum Output {
    Shown(String),
    /// It has this many KiB.
    Large(u64),
}

impl Output {
    fn of(value: Value) -> Self {
        match value.to_string().len() as u64 {
            bytes if bytes > MAX_SHOWN_BYTES => Self::Large(bytes.div_ceil(1024)),
            _ => Self::Shown(format!("{value:#}")),
        }
    }

    fn unless_null(value: Option<Value>) -> Option<Self> {
        value.filter(|value| !value.is_null()).map(Self::of)
    }
}

impl Chosen {
    pub(super) async fn read(
        view: &View,
        run: &Run,
        step: &StepRecord,
        selection: Selection,
        zone: &TimeZone,
    ) -> Result<Self> {
        let (step, contents) = view
            .step(
                run.id.clone(),
                step.name.clone(),
                selection,
                MAX_SHOWN_BYTES,
            )
            .await?;
        let mut chosen = Self {
            record: step.clone(),
            state: step.state,
            facts: facts(run, &step, zone),
            value: None,
            output: None,
            items: None,
        };
        match contents {
            Contents::Item(item) => {
                if let Some(item) = item {
                    let not_kept = item.last_attempt.and_then(|last| last.message);
                    chosen.facts = super::known([("Output", not_kept)]);
                    chosen.state = item.state;
                    chosen.value = Some(Output::of(item.value));
                    chosen.output = Output::unless_null(item.output);
                }
            }
            Contents::Items(table) => {
                chosen.items = Some(Items::of(table));
                // The rows show it item by item.
                let size = step.output_bytes.div_ceil(1024);
                chosen.output = (step.has_output() && size > 0).then_some(Output::Large(size));
            }
            _ if step.has_output() && step.output_bytes > MAX_SHOWN_BYTES => {
                chosen.output = Some(Output::Large(step.output_bytes.div_ceil(1024)));
            }
            Contents::Output(output) => chosen.output = Output::unless_null(output),
        }
        Ok(chosen)
    }
}

fn facts(run: &Run, step: &StepRecord, zone: &TimeZone) -> Vec<(&'static str, String)> {
    let (tasks, approval) = (step.tasks, step.approval.clone().unwrap_or_default());
    let items = step.for_each.as_ref().map(|source| match tasks.total {
        0 => format!("those that {source} gives"),
        total => format!("{total} from {source}"),
    });
    let time = |at| words::instant(at, zone);
    let waits = step.state == StepState::Waiting;
    let approved = approval.by.zip(approval.at);
    let when = step.when.as_ref().map(|when| match when.verdict {
        Some(verdict) => format!("`{}`, which was {verdict}", when.expression),
        None => format!("`{}`", when.expression),
    });
    super::known([
        ("Skipped because", words::why_skipped(run, step)),
        ("Error", step.error.clone()),
        (
            "Failure",
            step.failure_allowed
                .then(|| "allowed, so the run goes on".into()),
        ),
        (
            "When",
            when.filter(|_| step.skip_reason != Some(StepSkip::When)),
        ),
        (
            "Runs if",
            (step.run_if != RunIf::Succeeded).then(|| step.run_if.to_string()),
        ),
        ("Output not kept", step.output_not_kept.clone()),
        ("Items", items),
        ("Waiting since", step.started_at.filter(|_| waits).map(time)),
        ("Until", approval.deadline.filter(|_| waits).map(time)),
        (
            "Approved",
            approved.map(|(by, at)| format!("by {by}, {}", time(at))),
        ),
    ])
}
