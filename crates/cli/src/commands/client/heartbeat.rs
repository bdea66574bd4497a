//! `tocsin heartbeat`.

use clap::Args;
use reqwest::Method;
use serde_json::json;
use tocsin_engine::JobName;

use super::session::Session;
use crate::client::{Answer, Run};
use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct Heartbeat {
    /// A job that has `heartbeat`
    job: JobName,

    /// Report that the work failed
    #[arg(long)]
    fail: bool,

    /// Text to keep with the run, and to send in an alert
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

impl Heartbeat {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let outcome = if self.fail { "failure" } else { "success" };
        let request = session
            .client
            .request(Method::POST, &["jobs", self.job.as_str(), "heartbeat"])
            .json(&json!({ "outcome": outcome, "message": self.message }));
        let run: Answer<Run> = session.client.fetch(request)?;
        session.say(&run, &format!("{} {}", run.id, run.state))
    }
}
