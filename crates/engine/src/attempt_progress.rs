//! How far a handler says that it has come.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A handler's latest word on how far it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Unchecked")]
#[schemars(!from)]
pub struct AttemptProgress {
    /// From 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    fraction: Option<f64>,
    /// Up to 200 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    /// While the attempt runs: grows with each report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) number: Option<u64>,
}

// The fraction is never NaN.
impl Eq for AttemptProgress {}

#[derive(Deserialize)]
struct Unchecked {
    fraction: Option<f64>,
    message: Option<String>,
    number: Option<u64>,
}

impl From<Unchecked> for AttemptProgress {
    fn from(read: Unchecked) -> Self {
        Self {
            number: read.number,
            ..Self::new(read.fraction, read.message.as_deref())
        }
    }
}

impl AttemptProgress {
    /// The most of a message that is kept.
    pub const MAX_MESSAGE_BYTES: usize = 200;

    /// Brings both within their bounds, since a report of progress is no reason to fail the work.
    pub fn new(fraction: Option<f64>, message: Option<&str>) -> Self {
        let cut = |text: &str| text[..text.floor_char_boundary(Self::MAX_MESSAGE_BYTES)].into();
        Self {
            fraction: (fraction.filter(|it| !it.is_nan())).map(|it| it.clamp(0.0, 1.0).abs()),
            message: message.filter(|it| !it.is_empty()).map(cut),
            number: None,
        }
    }

    /// From 0 to 1.
    pub fn fraction(&self) -> Option<f64> {
        self.fraction
    }

    /// What it is doing.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }
}
