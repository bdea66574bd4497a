//! What a command's exit status means.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Ending, Outcome};

/// The statuses that are no ordinary failure. None is in two sets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExitCodes {
    /// The work is done.
    pub success: BTreeSet<u8>,
    /// There was nothing to do.
    pub skip: BTreeSet<u8>,
    /// It has failed, and no retry can help.
    pub fatal: BTreeSet<u8>,
}

impl Default for ExitCodes {
    fn default() -> Self {
        Self {
            success: [0].into(),
            skip: BTreeSet::new(),
            fatal: BTreeSet::new(),
        }
    }
}

impl crate::Command {
    /// The ending of an attempt in which it exited with `code`.
    pub fn ending(&self, code: i32) -> Ending {
        let mut ending = Ending::new(Outcome::Failed);
        ending.exit_code = Some(code);
        let is_in = |set: &BTreeSet<u8>| u8::try_from(code).is_ok_and(|it| set.contains(&it));
        let because = |what| Some(format!("it exited with status {code}, which {what}"));
        match self.exit_codes.as_deref() {
            None if code == 0 => ending.outcome = Outcome::Succeeded,
            Some(codes) if is_in(&codes.success) => ending.outcome = Outcome::Succeeded,
            Some(codes) if is_in(&codes.skip) => {
                (ending.outcome, ending.is_skip) = (Outcome::Succeeded, true);
            }
            Some(codes) if is_in(&codes.fatal) => {
                (ending.error, ending.is_permanent) = (because("is fatal"), true);
            }
            Some(_) if code == 0 => ending.error = because("is not in `exit_codes.success`"),
            _ => {}
        }
        ending
    }
}
