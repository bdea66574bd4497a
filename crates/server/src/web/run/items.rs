//! One page of a fan-out's items.

use serde_json::Value;
use tocsin_api::{Item, words};
use tocsin_engine::{StepState, Straggler};
use tocsin_runtime::service::steps::chosen::ItemTable;

use super::ending;

pub(super) const ROWS: usize = 25;
/// A row shows this much of a value or an output. The item's own view has the rest.
const EXCERPT_CHARS: usize = 120;

pub(super) struct Items {
    pub(super) rows: Vec<Row>,
    pub(super) counts: Vec<(StepState, usize)>,
    pub(super) total: usize,
    pub(super) number: usize,
    pub(super) pages: usize,
}

pub(super) struct Row {
    pub(super) item: u32,
    pub(super) value: String,
    pub(super) state: StepState,
    /// Empty if it gave none.
    pub(super) output: String,
    pub(super) note: String,
}

impl Items {
    pub(super) fn of(table: ItemTable) -> Self {
        Self {
            rows: table.items.iter().map(Row::of).collect(),
            total: table.counts.iter().map(|(_, count)| count).sum(),
            counts: table.counts,
            number: table.number,
            pages: table.pages,
        }
    }
}

impl Row {
    fn of(item: &Item) -> Self {
        let cause = item.last_attempt.as_ref().and_then(|last| {
            let cause = ending(last).or_else(|| last.message.clone());
            (cause.or_else(|| Straggler::awaited(&last.background)))
                .or_else(|| words::progress(last))
        });
        let attempts = (item.attempts > 1).then(|| words::counted(item.attempts.into(), "attempt"));
        let output = item.output.as_ref().filter(|output| !output.is_null());
        Self {
            item: item.item,
            value: excerpt(&item.value),
            state: item.state,
            output: output.map(excerpt).unwrap_or_default(),
            note: Vec::from_iter(cause.into_iter().chain(attempts)).join(" · "),
        }
    }
}

fn excerpt(value: &Value) -> String {
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(EXCERPT_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}
