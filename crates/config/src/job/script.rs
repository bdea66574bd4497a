//! The `javascript` table, and the schedules that depend on it.

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use tocsin_engine::{Code, JavaScript};
use tocsin_schedule::{EventKind, Schedule};

use super::action::{Setting, absolute};
use super::spec::{JobSpec, Text};
use crate::fault::Faults;
use crate::shape::{Shape, expected, table};

const MEMORY: RangeInclusive<u64> = (4 << 20)..=(4 << 30);

table! {
    ScriptSpec, "`javascript`" {
        /// The script's file, read at each attempt.
        file: Text,
        /// The script itself, in place of `file`.
        source: Text,
        /// The most memory that the script may use. The default is 64MiB.
        memory: Memory,
    }
}

pub(super) fn resolve(
    table: &ScriptSpec,
    setting: Setting<'_>,
    faults: &mut Faults,
) -> Option<JavaScript> {
    let code = match (table.file.is_written(), table.source.is_written()) {
        (true, false) => Code::File(absolute(setting.base_dir, &table.file.get()?.0).into()),
        (false, true) => Code::Source(table.source.get()?.0.clone()),
        (both, _) => {
            let found = if both { "both" } else { "neither" };
            faults.error_at(
                "javascript",
                format!("expected `file` or `source`, found {found}"),
            );
            return None;
        }
    };
    let mut script = JavaScript::new(code, setting.cwd);
    script.env = setting.env;
    script.inherit_env = setting.inherit_env;
    script.memory = table
        .memory
        .get()
        .map_or(JavaScript::MEMORY, |memory| memory.0);
    Some(script)
}

/// Cleo's two rules.
pub(super) fn check_schedule(spec: &JobSpec, schedule: Option<&Schedule>, faults: &mut Faults) {
    let Some(schedule) = schedule else { return };
    let is_script = spec.javascript.is_written();
    if is_script && schedule.polls_files() {
        faults
            .error_at(
                "schedule",
                "`on file polling` cannot start a `javascript` action",
            )
            .help("use `on new file arrives`, or give the times alone and call `fs.list`");
    }
    if !is_script
        && schedule
            .events()
            .iter()
            .any(|event| event.kind == EventKind::SessionEnds)
    {
        faults
            .error_at(
                "schedule",
                "`user session ends` can start only a `javascript` action",
            )
            .help("make the action a script, such as `javascript = { file = \"session.js\" }`");
    }
}

/// Bytes, written as a number or with `MiB` or `GiB`.
pub(crate) struct Memory(u64);

impl Shape for Memory {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match super::limits::bytes(value) {
            Some(bytes) if MEMORY.contains(&bytes) => Some(Self(bytes)),
            _ => expected("a size from \"4MiB\" to \"4GiB\"", value, faults),
        }
    }

    fn schema() -> Value {
        json!({ "type": ["string", "integer"], "examples": ["64MiB", "1GiB"] })
    }
}
