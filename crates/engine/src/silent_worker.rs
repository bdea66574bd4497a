//! A worker that holds an attempt and no longer speaks for it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DateTime;

/// A worker that has an attempt, and has fallen silent or lost its token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SilentWorker {
    /// Its name.
    pub name: String,
    /// When it last polled.
    #[schemars(with = "DateTime")]
    pub last_contact: Timestamp,
    /// Whether its token has been revoked.
    pub revoked: bool,
    /// When the attempt counts as lost, at the earliest. Null if it never does.
    #[schemars(with = "Option<DateTime>")]
    pub lost_at: Option<Timestamp>,
}
