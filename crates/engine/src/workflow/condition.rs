//! What decides whether a step runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::StepName;
use crate::secrecy::hide_literals;
use crate::words::words;

/// A step's `when`. A worker evaluates it, in an attempt of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Condition {
    /// In CEL.
    pub expression: String,
    /// The steps whose outputs it reads; unset if it may read any.
    pub inputs: Option<Vec<StepName>>,
    /// What a run's record shows in its place, if it holds a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    masked: Option<String>,
}

impl Condition {
    /// `inputs` must have every step whose output `expression` reads.
    pub fn new(expression: String, inputs: Option<Vec<StepName>>) -> Self {
        let mut table = serde_json::json!({ "when": expression });
        hide_literals(&mut table, &[].into());
        let masked = table["when"].as_str().filter(|&it| it != expression);
        Self {
            masked: masked.map(Into::into),
            expression,
            inputs,
        }
    }

    /// Whether it reads the output of any step.
    pub fn reads_outputs(&self) -> bool {
        self.inputs.as_ref().is_none_or(|names| !names.is_empty())
    }

    /// Whether it reads the output of `source`, which is upstream of it.
    pub(crate) fn reads(&self, source: &StepName) -> bool {
        self.inputs.as_ref().is_none_or(|it| it.contains(source))
    }

    pub(super) fn record(&self) -> When {
        When {
            expression: self.masked.as_ref().unwrap_or(&self.expression).clone(),
            verdict: None,
        }
    }
}

/// A step's `when` in one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct When {
    /// In CEL.
    pub expression: String,
    /// Unset until it has been evaluated.
    pub verdict: Option<bool>,
}

words! {
    /// What must have become of the steps before a step.
    #[derive(Default)]
    RunIf {
        /// One of its needs has succeeded, and none has failed.
        #[default]
        Succeeded = "succeeded",
        /// Some step upstream has failed.
        Failed = "failed",
        /// Anything, even a cancel or the run's timeout.
        Always = "always",
    }
}

impl RunIf {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

words! {
    /// The condition by which a step was skipped.
    StepSkip {
        /// Its `when` was false.
        When = "when",
        /// The exit status of each of its tasks said that there was nothing to do.
        ExitCode = "exit_code",
        /// All that it needs was skipped.
        NeedsSkipped = "needs_skipped",
        /// The step that it iterates over did not succeed.
        NoList = "no_list",
        /// It runs only after a failure, and there was none.
        NoFailure = "no_failure",
    }
}
