//! Which of this process's variables an attempt inherits.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use parking_lot::RwLock;
use tocsin_engine::Inherit;

/// What even a clean environment has.
const BASIC: &[&str] = &["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ"];

/// The server's own secrets, and the details of a run that started Tocsin itself.
const NEVER: &[&str] = &[
    "TOCSIN_TOKEN",
    "TOCSIN_DB",
    "TOCSIN_EVENT",
    "TOCSIN_EVENT_TYPE",
    "TOCSIN_EVENT_OUTCOME",
    "TOCSIN_EVENT_SOURCE",
    "TOCSIN_EVENT_USER",
    "TOCSIN_FILE",
    "TOCSIN_PAYLOAD",
    "TOCSIN_DATE",
    "TOCSIN_PREVIOUS_AT",
    "TOCSIN_PREVIOUS_DATE",
    "TOCSIN_STEP",
    "TOCSIN_INPUTS",
    "TOCSIN_OUTPUT",
    "TOCSIN_ITEM",
    "TOCSIN_ITEM_INDEX",
    "NOTIFY_SOCKET",
    "WATCHDOG_PID",
    "WATCHDOG_USEC",
];

/// One list for the process, as there is one environment.
static WITHHELD: RwLock<Vec<&str>> = RwLock::new(Vec::new());

/// Keeps one more of this process's variables from commands and scripts. `${NAME}` still reads it.
pub fn withhold_variable(name: &'static str) {
    WITHHELD.write().push(name);
}

/// The variables that `rule` lets through. No rule does so for those in `withheld`.
pub(crate) fn inherited(
    rule: &Inherit,
    withheld: &BTreeSet<String>,
) -> BTreeMap<OsString, OsString> {
    let own = WITHHELD.read();
    let passes = |name: &str| {
        let is_wanted = match rule {
            Inherit::All => true,
            Inherit::Only(names) => BASIC.contains(&name) || names.contains(name),
        };
        is_wanted
            && !NEVER.contains(&name)
            && !name.starts_with(crate::run_data::PARAM_PREFIX)
            && !own.contains(&name)
            && !withheld.contains(name)
    };
    std::env::vars_os()
        .filter(|(name, _)| passes(&name.to_string_lossy()))
        .collect()
}
