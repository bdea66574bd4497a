//! `[Timer]`: when the job runs.

use serde_json::Value;
use tocsin_schedule::{Dialect, Parser};

use super::unit::{Setting, Unit};
use super::values::{boolean, time_span};
use crate::import::Draft;

/// They form one list, which an empty value of any of them resets.
const TRIGGERS: [&str; 6] = [
    "OnCalendar",
    "OnUnitActiveSec",
    "OnUnitInactiveSec",
    "OnBootSec",
    "OnStartupSec",
    "OnActiveSec",
];

/// Returns whether the job has a schedule.
pub(super) fn read(unit: &mut Unit, draft: &mut Draft, parser: &Parser) -> bool {
    let parser = parser.clone().dialect(Dialect::Systemd);
    let (mut events, mut others, mut starts) = (Vec::new(), Vec::new(), Vec::new());
    for setting in unit.list("Timer", &TRIGGERS) {
        match setting.key.as_str() {
            "OnCalendar" => events.extend(event(unit, &setting, &parser)),
            "OnUnitActiveSec" | "OnUnitInactiveSec" => others.extend(interval(unit, &setting)),
            _ => starts.extend(unit.parse(&setting, time_span).map(|_| setting)),
        }
    }
    let has_interval = !others.is_empty();
    for setting in &starts {
        let (predicate, help) = if has_interval {
            (
                "is approximated: the first run starts as soon as the job is new",
                "the interval then carries on across restarts, and a missed run is made up",
            )
        } else {
            (
                "is approximated by `@reboot`: a run at each start of the server, with no delay",
                "if the delay matters, start the command with `sleep`",
            )
        };
        unit.warn(setting, predicate, help);
    }
    let restarts = has_interval && !starts.is_empty();
    draft.set("first_run", restarts.then_some("now"));
    others.extend((!has_interval && !starts.is_empty()).then(|| "@reboot".into()));

    let catches_up = flag(unit, "Persistent") || restarts;
    draft.set("catch_up", if catches_up { "latest" } else { "none" });
    // A time that passes while the service runs starts it again as soon as it ends.
    draft.set(
        "overlap",
        if flag(unit, "DeferReactivation") {
            "skip"
        } else {
            "queue"
        },
    );
    if let Some(delay) = unit.last("Timer", "RandomizedDelaySec") {
        draft.set("jitter", unit.parse(&delay, time_span).flatten());
    }

    draft.set(
        "dialect",
        others.is_empty().then_some(Dialect::Systemd.name()),
    );
    events.append(&mut others);
    let has_schedule = !events.is_empty();
    let schedule: Value = match &events[..] {
        [only] => only.as_str().into(),
        _ => events.into(),
    };
    draft.set("schedule", schedule);
    has_schedule
}

fn event(unit: &mut Unit, setting: &Setting, parser: &Parser) -> Option<String> {
    let text = unit.name.expand(&setting.value).0;
    let fault = match parser.parse(&text) {
        Ok(schedule) if schedule.next_after(jiff::Timestamp::MIN).is_some() => return Some(text),
        Ok(_) => ("it names no time that exists".into(), None),
        Err(error) => (error.message().to_owned(), error.help().map(String::from)),
    };
    unit.refuse(setting, &fault.0, fault.1.as_deref());
    None
}

fn interval(unit: &mut Unit, setting: &Setting) -> Option<String> {
    let span = unit.parse(setting, |text| {
        time_span(text)?.ok_or_else(|| format!("expected a finite time above zero, found `{text}`"))
    })?;
    if setting.key == "OnUnitInactiveSec" {
        let predicate = "is approximated: `every` counts from a run's start, not from its end";
        unit.warn(
            setting,
            predicate,
            "lengthen the interval by the time that a run takes",
        );
    }
    Some(format!("every {span}"))
}

fn flag(unit: &mut Unit, key: &str) -> bool {
    let setting = unit.last("Timer", key);
    setting.and_then(|setting| unit.parse(&setting, boolean)) == Some(true)
}
