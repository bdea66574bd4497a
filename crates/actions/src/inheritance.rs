//! Which of this process's variables an attempt does not inherit.

use parking_lot::RwLock;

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

pub(crate) fn not_inherited() -> Vec<&'static str> {
    [NEVER, &WITHHELD.read()].concat()
}
